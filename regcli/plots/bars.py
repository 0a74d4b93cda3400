"""One measure of a few named things, such as selectors, as bars with their values."""

from functools import partial
from textwrap import fill

import numpy as np

from regcli.experiments.chart import Plot
from regcli.experiments.columns import main_measure
from regcli.experiments.select import QUANTILES
from regcli.experiments.wording import stated
from regcli.montecarlo.query import Z95
from regcli.plots.curves import Curve, draw_box
from regcli.plots.labels import axis_label, measures_label, name_of
from regcli.plots.layout import Cell
from regcli.plots.scales import grid_scale, log_scale, named_ticks
from regcli.plots.theme import BACKGROUND, DOTTED, GREY, INK, PALETTE, marks, pen
from regcli.selection.registry import make_selector
from regcli.tables.table import Table, stack

TITLES = {"e_out": "Error after choosing", "optimism": "Optimism", "regret": "Regret"}


def draw_bars(cell: Cell, plot: Plot, measure: str, named: bool, log: bool) -> None:
    """Draw a bar for each series or, for what selectors chose, a box. A cell that is `named` lists them."""
    table, places = stack([each.rows for each in plot.series]), range(len(plot.series))
    names = [fill(name_of(plot, each), 18, break_on_hyphens=False) for each in plot.series]
    cell.axes.set_ylim(len(places) - 0.4, -0.6)
    cell.axes.set_yticks(places, [""] * len(places))
    cell.alone = partial(named_ticks, cell.axes, places, names)
    if named:
        cell.alone()
    selectors = [make_selector(name) for name in table.get("selector", ())]
    colours = [GREY if each.yardstick else PALETTE[0] for each in selectors] or [PALETTE[0]] * len(places)

    key = measure.removesuffix("_median")
    if key != measure and f"{key}_q05" in table:
        _draw_boxes(cell, table, key, colours)
        cell.title, cell.xlabel = "What was chosen", axis_label(plot.panel, key)
        return
    _draw_lengths(cell, table, measure, colours, log)
    cell.title = TITLES.get(key, "") if selectors else ""
    cell.xlabel = measures_label(plot.panel, [measure])
    cell.zoom = cell.axes.set_xlim
    if measure == "e_out" and "optimism" in table:
        own_estimate = Curve.of(table, "n", measure).ok - Curve.of(table, "n", "optimism").ok
        if (own_estimate > 0).any():
            cell.plot(own_estimate, places, marks(PALETTE[4], "D", markeredgecolor=INK), "its own estimate")
    if measure == main_measure(plot.panel) and selectors:
        oracles = np.array([each.sees_target for each in selectors])
        for least in table[measure][oracles & (table["status"] == "ok")]:
            line = cell.axes.axvline(least, **pen(INK, 0.55, DOTTED))
            cell.key["the oracle's error; the rest is regret"] = line


def _draw_boxes(cell: Cell, table: Table, key: str, colours: list[str]) -> None:
    quantiles = np.array([table[f"{key}_{name}"] for name in QUANTILES])  # (quantiles, selectors)
    grid_scale(cell.axes, quantiles.ravel())
    for place, colour in enumerate(colours):
        draw_box(cell, place, np.delete(quantiles[:, place], 2), colour, 3.6)
    cell.plot(quantiles[2], range(len(colours)), marks(INK, markerfacecolor=BACKGROUND), "median")


def _draw_lengths(cell: Cell, table: Table, measure: str, colours: list[str], log: bool) -> None:
    """Draw the bars, with their values at the right. One far longer than the rest runs off the axes."""
    axes, places = cell.axes, np.arange(len(colours))
    mean = Curve.of(table, "n", measure)
    curve, is_median = mean.filled, mean.replaced
    sizes = (np.abs(curve.ok) + Z95 * np.nan_to_num(curve.se))[np.isfinite(curve.ok)]
    reach = 1.0  # of the axis, which on a linear scale is at most six times the typical bar
    if sizes.any():
        reach = 1.05 * (sizes.max() if log else min(sizes.max(), 6 * np.median(sizes[sizes > 0])))
    lengths = np.clip(np.nan_to_num(curve.value), -reach, reach)
    bars = axes.barh(places, lengths, 0.6, color=colours, alpha=0.75)
    for place in np.flatnonzero(is_median).tolist():
        bars[place].set(facecolor="none", edgecolor=colours[place], hatch="//")
        cell.key["median, where the mean is infinite or uncertain"] = bars[place]
    if (cut := curve.ok > reach).any():
        cell.plot(0.97 * lengths[cut], places[cut], marks(INK, ">"), "goes on beyond the axis")
    axes.hlines(places, *curve.band, **pen(INK, 0.5))
    axes.axvline(0, **pen(GREY, 0.3))
    for place in range(len(colours)):
        text = stated(table, measure, place) or ("makes no estimate" if "selector" in table else "")
        if is_median[place]:
            text = f"median {stated(table, f'{measure}_median', place)}\nmean {text}"
        axes.text(1.03, place, text, size="x-small", va="center", transform=axes.get_yaxis_transform())
    if log and (lengths > 0).any():
        log_scale(axes, "x")
        axes.set_xlim(lengths[lengths > 0].min() / 2, reach)
    else:
        axes.set_xlim(min(1.05 * lengths.min(), 0), reach)
