"""The figures of the sweeps: the general one, with its best points marked, and three further ones."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.lines import Line2D

from regcli.config.drawing import Drawing
from regcli.config.settings import Config, Panel
from regcli.experiments.chart import Chart, Plot, Series, chart_of
from regcli.experiments.columns import main_measure
from regcli.experiments.learning_curves import named_curves
from regcli.experiments.simulation import by_panel
from regcli.experiments.sweep import Sweep
from regcli.experiments.wording import best_phrase
from regcli.plots.chart import Scales, main_figure, paint, series_colours
from regcli.plots.curves import Curve, draw_band, draw_curve, draw_target, peaks
from regcli.plots.labels import caption, joined, name_of, title_of
from regcli.plots.layout import Cell
from regcli.plots.placing import around, between
from regcli.plots.slide import Painters, Slide
from regcli.plots.text import maths
from regcli.plots.theme import BACKGROUND, DOTTED, E_OUT, GREY, INK, PALETTE, dot, marks, pen, thick
from regcli.tables.table import Row, Tables, length, matching, only, row, split, starts, take, varying

MOST_TARGETS = 6  # pictures of the deterministic noise, for each panel


def figures(config: Config, tables: Tables) -> Painters:
    found: Painters = {
        config.experiment: partial(main_figure, config, tables, partial(_annotate, config, tables))
    }
    swept = {Sweep(config.experiment, panel).along for panel in config.panels}
    if swept == {"lambda"} and any(map(_even_start, config.panels)):
        found["linear-axis"] = partial(_start_figure, config, tables)
    if swept == {"n"} and "bias" in tables[config.experiment]:
        found["bias-variance"] = partial(_parts_figure, config, tables)
    if "target" in tables:
        found["deterministic-noise"] = partial(_target_figure, config, tables)
    return found


def _even_start(panel: Panel) -> float:
    """Return the end of the even steps with which a grid of λ starts, if it then goes on in larger ones."""
    grid = np.array(panel.lambda_)
    steps = np.diff(grid)
    even = int(np.argmin(np.isclose(steps, steps[:1], rtol=1e-6, atol=0))) if len(steps) else 0
    return float(grid[even]) if even >= 10 and grid[-1] > 5 * grid[even] else 0


def _start_figure(config: Config, tables: Tables) -> Slide:
    """Draw the even start of the grid of λ on a linear axis, as *Learning From Data* does."""
    chart, plots = chart_of(config, tables, Drawing()), []
    for plot in chart.plots:
        if end := _even_start(plot.panel):
            cut = (replace(each, rows=take(each.rows, ~(each.rows["lambda"] > end))) for each in plot.series)
            plots.append(replace(plot, series=tuple(cut)))
    return paint(Chart(plots, chart.total), Scales(rise=1.5), partial(_draw_bests, tables))


def _parts_figure(config: Config, tables: Tables) -> Slide:
    """Draw bias² and variance on a log axis, where one of them may be a thousand times the other."""
    chart = chart_of(config, tables, Drawing(y_axis=("e_out", "bias", "variance", "sigma2")))
    plots = [plot for plot in chart.plots if (Curve.of(plot.series[0].rows, "n", "bias").status != "").any()]
    slide = paint(Chart(plots, chart.total), Scales(log_y=True))
    slide.zooms = True
    return slide


def _annotate(config: Config, tables: Tables, cell: Cell, plot: Plot) -> None:
    """Add what the run found about each curve, if the curves are the ones that it swept."""
    if plot.tuned or plot.along != Sweep(config.experiment, plot.panel).along:
        return
    for series, colour in zip(plot.series, series_colours(plot), strict=True):
        _draw_levels(cell, series, _best(tables, series), colour if len(plot.series) > 1 else GREY)
    if plot.along != "n":
        _draw_bests(tables, cell, plot)
        _name_sides(cell, plot, tables)
    elif "crossings" in tables and len(plot.series) == 1 and plot.x == "n":
        _draw_crossing(cell, plot.series[0], config, tables)


def _best(tables: Tables, series: Series) -> Row:
    return row(matching(tables["optimum"], series.settings | {"panel": series.panel.title}), 0)


def _x_at(plot: Plot, series: Series, value: Any) -> float:
    """Return the place on the x axis of one value of the swept setting."""
    return float(np.interp(value, series.rows[plot.along], series.rows[plot.x]))


def _draw_levels(cell: Cell, series: Series, best: Row, colour: str) -> None:
    rows = series.rows
    levels = {
        "σ² + deterministic noise": rows["sigma2"][0] + rows.get("deterministic_noise", [np.nan])[0],
        "ridge at its best λ": best.get(f"ridge_{main_measure(series.panel)}", np.nan),
    }
    for name, level in levels.items():
        if np.isfinite(level):
            cell.axes.axhline(level, **pen(colour, 0.55, DOTTED))
            cell.explain(name, pen(GREY, 0.55, DOTTED))


def _draw_bests(tables: Tables, cell: Cell, plot: Plot) -> None:
    """Mark each curve's lowest point, with a bar over the points that cannot be told from it."""
    along, bottom = plot.along, cell.axes.get_ylim()[0]
    for series, colour in zip(plot.series, series_colours(plot), strict=True):
        best = _best(tables, series)
        if length(series.rows) == 1 or best["status"] != "ok" or not best[along] <= series.rows[along][-1]:
            continue
        places = (best.get(along + end, best[along]) for end in ("", "_low", "_high"))  # Format 1 lacks them.
        x, low, high = (_x_at(plot, series, place) for place in places)
        y = max(best[main_measure(series.panel)], bottom)
        _draw_range(cell, low, high, y, colour)
        cell.plot(x, y, marks(colour, size=1.4, mec=BACKGROUND, mew=thick(0.5), zorder=5, clip_on=y > bottom))
        text = best_phrase(series.panel, best, along, ranged=len(plot.series) == 1)
        if along != "lambda":
            text = f"best: {text}"
            if best["at_edge"] or any(text == note.text.get_text() for note in cell.notes):
                continue
        key = joined(text, name_of(plot, series), by=" for ")
        if varying(only(tables["optimum"], ["panel"])):  # All panels share one key.
            key = f"{title_of(series.panel)}: {key}"
        cell.note(text, around(cell.axes, x, y), Line2D([], [], **marks(colour)), key, color=colour)


def _draw_range(cell: Cell, low: float, high: float, y: float, colour: str) -> None:
    """Draw a bar whose caps are small enough for a best point's dot to hide a very narrow one."""
    cell.plot([low, high], [y, y], pen(colour, 0.5, marker="|", ms=dot(1.1), mew=thick(0.5), zorder=5))


def _name_sides(cell: Cell, plot: Plot, tables: Tables) -> None:
    """Name the two sides of a U. The one on which E_in is lower is the one that overfits."""
    lowest, overfits_at_left = [], set()
    for series in plot.series:
        best, measure = _best(tables, series), main_measure(series.panel)
        if peaks(Curve.of(series.rows, plot.x, measure).filled.value):
            return
        if best["status"] == "ok" and not best["at_edge"] and np.isfinite(best[plot.along]):
            lowest.append(_x_at(plot, series, best[plot.along]))
            e_in = Curve.of(series.rows, plot.x, measure.replace("out", "in"))
            known = np.isfinite(e_in.ok + e_in.x)
            if known.any():
                values = e_in.ok[known][np.argsort(e_in.x[known])]
                overfits_at_left.add(bool(values[0] < values[-1]))
    if len(overfits_at_left) != 1:
        return
    names = ["overfitting", "underfitting"] if overfits_at_left.pop() else ["underfitting", "overfitting"]
    left, right = cell.axes.get_xlim()
    cell.note(f"← {names[0]}", between(cell.axes, left, min(lowest), 0.96, loose=True), color=INK)
    cell.note(f"{names[1]} →", between(cell.axes, max(lowest), right, 0.96, loose=True), color=INK)


def _draw_crossing(cell: Cell, series: Series, config: Config, tables: Tables) -> None:
    """Repeat the simpler model's curve faintly, and mark the stretch in which this one overtakes it."""
    panel, own, measure = series.panel, series.rows, main_measure(series.panel)
    scenario = row(only(own, [panel.target_key, "sigma2"]), 0)
    found = matching(tables["crossings"], scenario | {"panel": panel.title})
    in_panel = matching(tables[config.experiment], {"panel": panel.title})
    if length(found) != 1 or length(in_panel) != length(own):
        return
    crossing, name = row(found, 0), found["simple_name"][0]
    namesakes = (rows for _, each, rows in named_curves(by_panel(config, tables)) if each == name)
    rows = next(rows for rows in namesakes if length(matching(rows, scenario)))
    typed = name in {each.title for each in config.panels}
    line = draw_curve(cell, Curve.of(rows, "n", measure), GREY, width=0.55)
    cell.name(line, f"{E_OUT} of {name if typed else maths(name)}")
    low, high = (crossing[f"complex_wins_from_n_{end}"] for end in ("low", "high"))
    if own["n"][0] < low <= high:
        before = own["n"][own["n"] < low][-1]
        level = np.interp(high, rows["n"], rows[measure])
        _draw_range(cell, before, high, level, INK)
        cell.note(f"they cross at\nN = {before} to {high:.0f}", around(cell.axes, high, level), color=INK)


def _target_figure(config: Config, tables: Tables) -> Slide:
    """Shade the gap between one target and the closest function in each model."""
    shown = []
    for part in by_panel(config, tables):
        if (table := part.tables.get("target")) is not None:
            degrees = split(table, starts(only(table, ["degree"])), MOST_TARGETS)
            shown += [(part.panel, rows) for rows in degrees]
    slide = Slide(len(shown))
    for cell, (panel, rows) in zip(slide.cells, shown, strict=True):
        x, best = rows["x"], rows["best"]
        cell.title, cell.subtitle = title_of(panel), caption(panel, row(rows, 0), ["degree", "qf"])
        draw_target(cell, rows, best)
        cell.plot(x, best, pen(PALETTE[0]), "the model's closest function")
        cell.key["deterministic noise"] = draw_band(cell, x, rows["target"], best, PALETTE[1], 0.4)
    return slide
