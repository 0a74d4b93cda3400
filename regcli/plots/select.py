"""For each selector: the E_out that it ends with, its optimism, and the spread of what it chose."""

from functools import partial
from textwrap import fill

import numpy as np

from regcli.config.settings import Config, Panel
from regcli.experiments.columns import grid_of, main_measure, scenario_grids, scenario_keys
from regcli.experiments.select import QUANTILES, YARDSTICKS, choices, selector_name
from regcli.experiments.simulation import by_panel
from regcli.experiments.wording import stated
from regcli.learners.registry import strengths_of
from regcli.montecarlo.query import Z95
from regcli.plots.curves import (
    Curve,
    draw_band,
    draw_box,
    draw_curve,
    draw_statuses,
    frame,
    frame_errors,
    frame_log,
)
from regcli.plots.labels import axis_label, caption, error_label, joined, selection_note, title_of
from regcli.plots.layout import Cell
from regcli.plots.scales import grid_scale, named_ticks
from regcli.plots.slide import Painters, Slide
from regcli.plots.theme import BACKGROUND, DOTTED, E_OUT, GREY, INK, PALETTE, colours, marks, pen
from regcli.tables.table import Table, Tables, length, only, row, split, starts, take
from regcli.tables.words import symbol

MOST_ROWS = 3  # of each panel
LEAST_POINTS = 4  # that make a grid worth a curve
NAMES = {"cv": "{folds}-fold CV", "loo": "leave-one-out", "one-se": "one-SE rule"}
OPTIMISM = f"{E_OUT} − own estimate"


class SelectorView:
    """One row of the figure: selectors side by side, or as curves along a key."""

    def __init__(self, panel: Panel, table: Table, along: str = "") -> None:
        self.panel, self.table, self.along = panel, table, along
        fixed = (key for key in scenario_keys(panel) if key != along)
        self.subtitle = joined(title_of(panel), caption(panel, row(table, 0), fixed))
        chosen = (key for key in choices(panel) if np.isfinite(table.get(f"{key}_median", np.nan)).any())
        self.choice = next(chosen, "")  # the first key of which there was a choice
        apart = only(table, ["selector"] + ["validation_size"] * (along != "validation_size"))
        names = np.array([selector_name(row(apart, index)) for index in range(length(apart))])
        self.series = {
            NAMES.get(name, name).format(folds=panel.folds): take(table, names == name)
            for name in dict.fromkeys(names.tolist())
        }
        self.names = list(self.series)


def figures(config: Config, tables: Tables) -> Painters:
    return {"select": partial(_figure, config, tables)}


def _figure(config: Config, tables: Tables) -> Slide:
    views, count = [], 0
    for part in by_panel(config, tables):
        table, along = part.tables["select"], _along(part.panel)
        fixed = only(table, (key for key in scenario_keys(part.panel) if key != along))
        order = np.lexsort(list(fixed.values()))
        firsts = starts(take(fixed, order))
        shown = split(take(table, order), firsts, MOST_ROWS)
        views += [SelectorView(part.panel, rows, along) for rows in shown]
        count += len(firsts)
    # Panels of one row each are compared side by side.
    alike = len({(view.panel.task, view.panel.statistic) for view in views}) == 1
    if alike and 1 < len(config.panels) == length(tables["select"]):
        views, count = [SelectorView(config.panels[0], tables["select"])], 1
        views[0].names, views[0].subtitle = [fill(each.title, 16) for each in config.panels], ""
    tallest = max(0 if view.along else len(view.names) for view in views)
    width = 3 if any(view.choice for view in views) else 2
    slide = Slide(width * len(views), width, (5.2, max(4.6, 2.2 + 0.5 * tallest)))
    slide.note = selection_note(len(views), count, "scenarios")
    for place, view in enumerate(views):
        error, optimism, *chosen = cells = slide.cells[width * place :][:width]
        error.title, error.subtitle = "Error after choosing", view.subtitle
        optimism.title, optimism.zoom = "Optimism", None
        for cell in chosen:
            cell.title, cell.zoom = "What was chosen" * bool(view.choice), None
            cell.axes.axison = bool(view.choice)
        (_draw_curves if view.along else _draw_side_by_side)(cells, view)
    return slide


def _along(panel: Panel) -> str:
    grids = ["validation_size", *sorted(scenario_grids(panel), key=lambda key: -len(grid_of(panel, key)))]
    return next((key for key in grids if len(grid_of(panel, key)) >= LEAST_POINTS), "")


def _draw_curves(cells: list[Cell], view: SelectorView) -> None:
    measure, inks = main_measure(view.panel), colours(len(view.series))
    columns = {measure: error_label(view.panel, measure), "optimism": OPTIMISM}
    if view.choice:
        columns[f"{view.choice}_median"] = f"Median and quartiles of {symbol(view.choice)}"
    for place, (cell, (column, label)) in enumerate(zip(cells, columns.items(), strict=False)):
        curves = {name: Curve.of(rows, view.along, column) for name, rows in view.series.items()}
        framed = [curve for name, curve in curves.items() if name != "in-sample" or len(curves) == 1]
        if place == 2:
            _draw_quartiles(cell, view)
        else:
            (frame if place else frame_errors)(cell, framed)
        grid_scale(cell.axes, view.table[view.along])
        cell.xlabel, cell.ylabel = axis_label(view.panel, view.along), label
        for (name, curve), colour in zip(curves.items(), inks, strict=True):
            if (curve.status != "").any():
                cell.name(draw_curve(cell, curve, colour), name, 0.6)
        draw_statuses(cell, list(curves.values()), inks)


def _draw_quartiles(cell: Cell, view: SelectorView) -> None:
    low, high = f"{view.choice}_q25", f"{view.choice}_q75"
    strength = strengths_of(view.panel).get(view.choice)
    quartiles = [Curve.of(view.table, view.along, each) for each in (low, high)]
    (frame_log if strength and strength.log else frame)(cell, quartiles)
    for rows, colour in zip(view.series.values(), colours(len(view.series)), strict=True):
        draw_band(cell, rows[view.along], rows[low], rows[high], colour, 0.15)


def _draw_side_by_side(cells: list[Cell], view: SelectorView) -> None:
    error, optimism = cells[:2]
    measure, table, places = main_measure(view.panel), view.table, range(len(view.names))
    for cell in cells:
        cell.axes.set_ylim(len(places) - 0.4, -0.6)
        cell.axes.set_yticks(places, [""] * len(places))
        cell.alone = partial(named_ticks, cell.axes, places, view.names)
    named_ticks(error.axes, places, view.names)
    shades = np.where(np.isin(table["selector"], YARDSTICKS), GREY, PALETTE[0]).tolist()
    for cell, column in (error, measure), (optimism, "optimism"):
        texts = [stated(table, column, index) or "makes no estimate" for index in places]
        _draw_bars(cell, Curve.of(table, "n", column), texts, shades)
    error.xlabel, optimism.xlabel = error_label(view.panel, measure), OPTIMISM
    error.zoom = error.axes.set_xlim
    reported = Curve.of(table, "n", measure).ok - Curve.of(table, "n", "optimism").ok
    if measure == "e_out" and (reported > 0).any():
        error.plot(reported, places, marks(PALETTE[4], "D", markeredgecolor=INK), "its own estimate")
    for least in table[measure][(table["selector"] == "oracle") & (table["status"] == "ok")]:
        line = error.axes.axvline(least, **pen(INK, 0.55, DOTTED))
        error.key["the oracle's error; the rest is regret"] = line
    if view.choice:
        cell, quantiles = cells[2], np.array([table[f"{view.choice}_{name}"] for name in QUANTILES])
        grid_scale(cell.axes, quantiles.ravel())
        for place in places:
            draw_box(cell, place, np.delete(quantiles[:, place], 2), shades[place], 3.6)
        cell.plot(quantiles[2], places, marks(INK, markerfacecolor=BACKGROUND), "median")
        cell.xlabel = axis_label(view.panel, view.choice)


def _draw_bars(cell: Cell, curve: Curve, texts: list[str], shades: list[str]) -> None:
    """Draw a bar a selector, with its value at the right; one far longer than the rest runs off the axes."""
    axes, places = cell.axes, np.arange(len(texts))
    sizes = (np.abs(curve.ok) + Z95 * np.nan_to_num(curve.se))[np.isfinite(curve.ok)]
    reach = 1.05 * min(sizes.max(), 6 * np.median(sizes)) if len(sizes) and np.median(sizes) > 0 else 1
    lengths = np.clip(np.nan_to_num(curve.value), -reach, reach)
    axes.barh(places, lengths, 0.6, color=shades, alpha=0.75)
    if (cut := curve.ok > reach).any():
        cell.plot(0.97 * lengths[cut], places[cut], marks(INK, ">"), "goes on beyond the axis")
    axes.hlines(places, *curve.band, **pen(INK, 0.5))
    axes.axvline(0, **pen(GREY, 0.3))
    for place, text in enumerate(texts):
        axes.text(1.03, place, text, size="x-small", va="center", transform=axes.get_yaxis_transform())
    axes.set_xlim(min(1.05 * lengths.min(), 0), reach)
