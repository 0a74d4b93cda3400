"""Errors along one key, with each curve's best point."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from regcli.config.settings import Config
from regcli.experiments.curves import curve_keys, curve_starts
from regcli.experiments.panels import Part, parts
from regcli.experiments.presets import Sweep, check_shown
from regcli.experiments.rows import Row, evenly, length, row, split, varying
from regcli.experiments.wording import number, settings, symbol
from regcli.plots.estimates import Curve, draw_curve, frame
from regcli.plots.labels import LABELS, caption, error_label, selection_note
from regcli.plots.learning_curve import split_figure, target_figure
from regcli.plots.scales import grid_scale
from regcli.plots.sheet import Cell, Sheet
from regcli.plots.theme import E_IN, GREY, INK, colours
from regcli.tables.table import Table

MOST_CURVES = 21
DASHED, DOTTED, RIDGE = (0, (4, 2)), (0, (1, 1.2)), (0, (6, 2, 1, 2))
BEST = {"marker": "o", "markersize": 9, "markeredgecolor": INK, "markeredgewidth": 1.2, "linestyle": ""}


def figures(config: Config, tables: dict[str, Table]) -> dict[str, Callable[[], Figure]]:
    check_shown(config)
    drawings: dict[str, Callable[[], Figure]] = {config.experiment: partial(_figure, config, tables)}
    if "target" in tables:
        if "bias" in tables[config.experiment]:
            drawings["bias-variance"] = partial(split_figure, config, tables)
        drawings["deterministic-noise"] = partial(target_figure, config, tables)
    return drawings


def _figure(config: Config, tables: dict[str, Table]) -> Figure:
    """Draw each panel's E_out, and beside or under it each column that `show` names."""
    panels = [Bundle(config, part) for part in parts(config, tables)]
    shown = config.drawing.show
    columns = len(panels) if shown and len(panels) > 1 else 0
    sheet = Sheet(len(panels) * (1 + len(shown)), columns)
    for place, bundle in enumerate(panels):
        first, *others = sheet.cells[place :: len(panels)]
        bundle.draw_errors(first)
        for cell, name in zip(others, shown, strict=True):
            bundle.draw_column(cell, name)
    notes = (selection_note(len(bundle.curves), bundle.count, "curves") for bundle in panels)
    sheet.note = " ".join(dict.fromkeys(filter(None, notes)))
    return sheet.finish()


class Bundle:
    """The curves of one panel."""

    def __init__(self, config: Config, part: Part) -> None:
        self.part, self.sweep = part, Sweep(config.experiment, part.panel)
        table, best = part.tables[config.experiment], part.tables["optimum"]
        self.grid, self.count = table[self.sweep.along].astype(float), length(best)
        self.curves = split(table, curve_starts(table, self.sweep.along), MOST_CURVES)
        self.bests = [row(best, index) for index in evenly(self.count, MOST_CURVES)]
        self.colours = colours(len(self.curves))
        keys = curve_keys(best, self.sweep.along)
        self.varying = varying(keys)
        self.subtitle = caption(part, row(keys, 0), (key for key in keys if key not in self.varying))

    def draw_errors(self, cell: Cell) -> None:
        sweep = self.sweep
        errors = self._read(sweep.measure, headline=True)
        thin = {}
        if sweep.experiment != "lambda-sweep":
            thin[E_IN] = (self._read(sweep.e_in), DASHED)
        if "e_out_median" in sweep.further:
            thin[LABELS["e_out_median"]] = (self._read("e_out_median"), DOTTED)
        frame(cell, errors + thin.get(LABELS["e_out_median"], ([],))[0])
        self._label(cell, error_label(sweep.panel, sweep.measure))
        for curve, best, colour in zip(errors, self.bests, self.colours, strict=True):
            line = draw_curve(cell, curve, colour)
            cell.legend[self._name(best, len(curve.x) > 1)] = line
            self._mark_best(cell, best, colour, len(curve.x) > 1)
        for name, (curves, style) in thin.items():
            for curve, colour in zip(curves, self.colours, strict=True):
                draw_curve(cell, curve, colour, style, 1.6)
            cell.legend[name] = Line2D([], [], color=GREY, linestyle=style, linewidth=1.6)
        if thin:
            cell.ylabel = cell.ylabel.replace(LABELS[sweep.measure].split()[1], "error")

    def draw_column(self, cell: Cell, name: str) -> None:
        column = self.sweep.column(name)
        self._label(cell, error_label(self.sweep.panel, column or name))
        if column not in self.curves[0] or all(np.isnan(curve[column]).all() for curve in self.curves):
            cell.axes.text(0.5, 0.5, "does not apply", color=GREY, ha="center", transform=cell.axes.transAxes)
            return
        assert column is not None
        curves = self._read(column)
        frame(cell, curves)
        for curve, best, colour in zip(curves, self.bests, self.colours, strict=True):
            line = draw_curve(cell, curve, colour)
            if self.varying:
                cell.legend[settings(best, self.varying)] = line

    def _read(self, column: str, headline: bool = False) -> list[Curve]:
        return [Curve.of(curve, self.sweep.along, column, headline) for curve in self.curves]

    def _label(self, cell: Cell, ylabel: str) -> None:
        cell.title, cell.subtitle = self.part.name, self.subtitle
        cell.xlabel, cell.ylabel = LABELS[self.sweep.along], ylabel
        grid_scale(cell.axes, self.grid)

    def _name(self, best: Row, swept: bool) -> str:
        along = self.sweep.along
        name = settings(best, self.varying) or LABELS[self.sweep.measure]
        if along == "n" or not swept or best["status"] != "ok":
            return name
        place = number(best[along], 3 + (along != "lambda"))
        claim = f"λ* = {place}" if along == "lambda" else f"best {symbol(along)} {place}"
        return f"{name}: {claim}{' (edge)' * best['at_edge']}"

    def _mark_best(self, cell: Cell, best: Row, colour: str, swept: bool) -> None:
        along, measure = self.sweep.along, self.sweep.measure
        if along != "n" and swept and best["status"] == "ok":
            height = max(best[measure], cell.axes.get_ylim()[0])
            cell.axes.plot(best[along], height, color=colour, zorder=5, clip_on=False, **BEST)
        if np.isfinite(best.get(f"ridge_{measure}", np.nan)):
            cell.axes.axhline(best[f"ridge_{measure}"], color=colour, linestyle=RIDGE, linewidth=1.1)
            cell.key["ridge at its best λ"] = Line2D([], [], color=GREY, linestyle=RIDGE, linewidth=1.1)
