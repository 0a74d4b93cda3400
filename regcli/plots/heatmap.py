"""The overfit measure as a point, a curve, a map or small multiples of maps."""

import math
from functools import partial
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.image import AxesImage
from matplotlib.patches import Patch

from regcli.config.settings import Config, Panel
from regcli.experiments.chart import MOST_PLOTS, some_combinations
from regcli.experiments.columns import scenario_grids, scenario_keys
from regcli.experiments.heatmap import AVERAGE, LEVELS, MEASURES, TIE, excess, map_grids, pair_names, place_of
from regcli.experiments.simulation import by_panel
from regcli.experiments.wording import shared_by_rivals, with_median
from regcli.montecarlo.query import Z95
from regcli.plots.curves import Curve, draw_curve, draw_medians, draw_statuses
from regcli.plots.labels import (
    axis_label,
    caption,
    joined,
    rival_labels,
    selection_note,
    title_of,
    typed_title,
)
from regcli.plots.layout import Cell
from regcli.plots.scales import edges_of, grid_scale, symmetric_log_scale, tick_label
from regcli.plots.slide import Painters, Slide
from regcli.plots.text import maths
from regcli.plots.theme import DIVERGING, E_OUT, GREY, PALETTE, pen, thick
from regcli.tables.table import Bools, Floats, Table, Tables, matching, row

# How far the colours reach: a fifth of a random target's variance, which is 1; for win rates, to 0 and 1.
LIMITS = {"mean": 0.2, "median": 0.2, "win-rate": 0.5}
# The map has the same colours in every style, and so has what is drawn on it.
UNKNOWN, HATCH, DARK = "#a6a6a6", "#8c8c8c", "#1a1a1a"
HATCHES = {
    "infinite": ("the mean is infinite", "xx"),
    "at-least": ("the mean has only a lower bound", "//"),
    "unresolved": ("the mean is unknown", ".."),
}
AVERAGES = "Sample averages may be far from the true means; the table has the status of each."
SQUARES: dict[str, Any] = {"origin": "lower", "aspect": "auto", "interpolation": "none"}
BACKING = {"facecolor": "white", "alpha": 0.9, "linewidth": 0, "boxstyle": "round,pad=0.2"}


class MapView:
    """The rows that one axes shows, the keys that they vary (none, x, or x and y), and their words."""

    def __init__(self, panel: Panel, table: Table, keys: list[str], title: str) -> None:
        self.panel, self.table, self.keys, self.title = panel, table, keys, title
        # `method: plain` gives sample averages, which are then drawn.
        self.averages = AVERAGE in table and bool(np.isfinite(table[AVERAGE]).any())
        first, *others = rival_labels(panel, short=True)
        names = [first, others[0] if len(others) == 1 else "larger model"]
        self.notes = []
        if len("".join(pair_names(panel))) > 26:  # too long for an axis
            self.notes, names = [f"A is {names[0]}.", f"B is {names[1]}."], ["A", "B"]
        if self.averages and (table["status"] != "ok").any():
            self.notes.append(AVERAGES)
        simple, complex_ = self.names = names
        kind = "Sample average" if self.averages else panel.statistic.title()
        self.label = f"{kind} of {E_OUT}({complex_}) − {E_OUT}({simple})"
        if panel.statistic == "win-rate":
            self.label = f"Win rate of {simple} against {complex_}"

    def axis(self, key: str) -> str:
        if key == "complex":
            size = axis_label(self.panel, self.panel.model_key).removeprefix("Number of ")
            return f"{size.capitalize()} of the larger model"
        return axis_label(self.panel, key)

    @property
    def subtitle(self) -> str:
        panel, grids = self.panel, scenario_grids(self.panel)
        fixed = caption(panel, row(self.table, 0), (key for key in scenario_keys(panel) if key not in grids))
        shared = [word for word in shared_by_rivals(panel) if word not in fixed.split(", ")]
        if self.keys:
            return joined(*shared, fixed)
        estimate = f"the estimate is {with_median(self.table, MEASURES[panel.statistic])}"
        return joined(joined(*shared, fixed), estimate, by="; ")


def figures(config: Config, tables: Tables) -> Painters:
    return {"heatmap": partial(_figure, config, tables)}


def _figure(config: Config, tables: Tables) -> Slide:
    views = [view for part in by_panel(config, tables) for view in _views(part.panel, part.tables["heatmap"])]
    slide = Slide(len(views))
    slide.note = joined(*dict.fromkeys(note for view in views for note in view.notes), by=" ")
    for index, (cell, view) in enumerate(zip(slide.cells, views, strict=True)):
        cell.title, cell.subtitle = view.title, view.subtitle
        if len(view.keys) < 2:
            _draw_curve(cell, view, config.drawing.limit)
            continue
        limit = config.drawing.limit or LIMITS[view.panel.statistic]
        image = _draw_map(cell, view, limit)
        following = views[index + 1 : index + 2] if (index + 1) % slide.columns else []
        if any(len(other.keys) == 2 and other.label == view.label for other in following):
            cell.alone = partial(_draw_bar, image, view, limit)
        else:
            _draw_bar(image, view, limit)
    return slide


def _views(panel: Panel, table: Table) -> list[MapView]:
    keys = list(grids := map_grids(panel))
    if len(keys) < 3:
        return [MapView(panel, table, keys, title_of(panel))]
    # Slice along the shortest sides, and along N only if that leaves nothing out.
    sides = [key for key in reversed(keys) if key != "n" or len(panel.n) <= MOST_PLOTS]
    across = sorted(sides, key=lambda key: len(grids[key]))[: len(keys) - 2]
    sliced = {key: grids[key] for key in across}
    keys = [key for key in keys if key not in sliced]
    title = typed_title(panel)  # The axes already give an automatic one.
    views = [
        MapView(panel, matching(table, each), keys, joined(title, maths(place_of(panel, each)), by=": "))
        for each in some_combinations(sliced)
    ]
    views[-1].notes.append(selection_note(len(views), math.prod(map(len, sliced.values())), "slices"))
    return views


def _draw_curve(cell: Cell, view: MapView, limit: float | None) -> None:
    statistic, along = view.panel.statistic, next(iter(view.keys), "n")
    curve, level = Curve.of(view.table, along, MEASURES[statistic]), LEVELS[statistic]
    average = [Curve.of(view.table, along, AVERAGE)] if view.averages else []
    reached = np.concatenate([curve.filled.value, *curve.band, *(each.value for each in average), [0]])
    low, high = (extreme(reached[np.isfinite(reached)]) for extreme in (np.min, np.max))
    if not limit and statistic != "win-rate" and view.keys and high - low > 20:
        symmetric_log_scale(cell.axes, low, high)
    else:
        pad = 0.1 * (high - low) if high - low > 1e-12 else 0.1
        ends = (0, 1) if statistic == "win-rate" else (low - pad, high + pad)
        cell.axes.set_ylim((level - limit, level + limit) if limit else ends)
    cell.axes.axhline(level, **pen(GREY, 0.4))
    grid_scale(cell.axes, curve.x)
    for each in curve, *average:
        draw_curve(cell, each, PALETTE[0])
    draw_medians(cell, curve, PALETTE[0], "difference")
    draw_statuses(cell, [curve], [PALETTE[0]])
    cell.xlabel, cell.ylabel = view.axis(along), view.label
    if not view.keys:
        cell.axes.set_xticks(curve.x)


def shades(panel: Panel, table: Table) -> Floats:
    """Return each cell's excess over a tie. A bound at or below 0 leaves the sign unknown, and gives NaN."""
    value, low, _ = excess(panel, table)
    return np.where((table["status"] == "at-least") & (low <= 0), np.nan, value)


def _draw_map(cell: Cell, view: MapView, limit: float) -> AxesImage:
    """Draw from blue at −limit to red at +limit, and grey where even the sign is unknown."""
    axes, panel, table = cell.axes, view.panel, view.table
    x, y = (np.array(map_grids(panel)[key], float) for key in view.keys)
    across, up = edges_of(axes, "x", x), edges_of(axes, "y", y)
    centres = [(edges[1:] + edges[:-1]) / 2 for edges in (across, up)]
    cell.xlabel, cell.ylabel = map(view.axis, view.keys)
    cell.zoom = lambda *ends: axes.set_ylim(*np.interp(ends, y, centres[1]) + up[:2] - centres[1][0])

    estimate = Curve.of(table, "n", MEASURES[panel.statistic])
    if view.averages:
        value = np.where(np.abs(table[AVERAGE]) <= TIE, 0, table[AVERAGE])
        estimate = estimate._replace(se=0 * value, median=None)
    else:
        value = shades(panel, table)
    columns: Any = value, estimate.se, estimate.status, estimate.replaced, estimate.filled.value
    value, se, status, replaced, median = (column.reshape(len(x), len(y)).T for column in columns)
    shown = np.where(replaced, median, value)

    colours = matplotlib.colormaps[DIVERGING].with_extremes(bad=UNKNOWN)
    extent = across[0], across[-1], up[0], up[-1]
    image = axes.imshow(np.clip(shown / limit, -1, 1), colours, vmin=-1, vmax=1, extent=extent, **SQUARES)
    axes.spines[:].set_visible(True)
    axes.grid(False)
    if np.isnan(shown).any():
        cell.key["sign unknown"] = Patch(facecolor=UNKNOWN)
    for word, (label, hatch) in HATCHES.items():
        marked = (status == word) & ~np.isnan(shown)
        if marked.any() and (word == "infinite" or not view.averages):
            _hatch(axes, marked, across, up, hatch)
            words = f"median; {label}" if replaced[marked].any() else label
            cell.key[words] = Patch(hatch=hatch, hatchcolor=HATCH, linewidth=0, fill=False)

    # The line of ties and the names of the winners go by the main statistic alone.
    value = np.where(replaced, np.nan, value)
    if not view.averages:
        _draw_ties(cell, centres, value, se, limit)
    margin = Z95 * np.nan_to_num(se)
    simple, complex_ = (f"{name} {'win' if _is_plural(name) else 'wins'}" for name in view.names)
    if not panel.contenders:
        simple = f"overfitting:\n{simple}"
    for words, region in (simple, (value > margin) | replaced & (shown > 0)), (complex_, value < -margin):
        places = partial(_within, axes, region, across, up)
        cell.note(words, places, color=DARK, size="medium", bbox=BACKING)
    return image


def _is_plural(name: str) -> bool:
    return name.endswith(("features", "bumps", "knots", "terms"))


def _draw_ties(cell: Cell, centres: list[Floats], value: Floats, se: Floats, limit: float) -> None:
    """Draw the line on which the rivals tie, and shade where they cannot be told apart."""
    finite = np.where(np.isinf(value), np.nan, np.clip(value, -3 * limit, 3 * limit))
    if (finite < 0).any() and (finite > 0).any():
        cell.axes.contour(*centres, finite, levels=[0], colors=DARK, linewidths=thick(0.6))
        errors = np.clip(value / np.maximum(se, 1e-300 + np.abs(value) / 1e3), -1e3, 1e3)
        cell.axes.contourf(*centres, errors, levels=[-Z95, Z95], colors=DARK, alpha=0.22)
        cell.key["too close to call"] = Patch(color="#cdcdcd", linewidth=0)


def _within(axes: Axes, region: Bools, across: Floats, up: Floats, half: Floats) -> Floats:
    """Offer the places where a label lies wholly on a region of the map, from the middle of them outwards."""
    shares = np.reshape(np.meshgrid(*[np.linspace(0, 1, 17)] * 2), (2, -1)).T
    centres = axes.transAxes.transform(shares)
    around = np.reshape(np.meshgrid(*[np.linspace(-1.1, 1.1, 5)] * 2), (2, -1)).T * half
    x, y = axes.transData.inverted().transform((centres[:, None] + around).reshape(-1, 2)).T
    inside = np.pad(region, 1)[np.searchsorted(up, y), np.searchsorted(across, x)]
    centres = centres[inside.reshape(len(centres), -1).all(axis=1)]
    middle = centres.sum(axis=0) / max(len(centres), 1)
    return np.asarray(centres[np.argsort(np.abs(centres - middle).sum(axis=1))])


def _draw_bar(image: AxesImage, view: MapView, limit: float) -> None:
    level = LEVELS[view.panel.statistic]
    labels = [tick_label(round(level + limit * place, 12)) for place in (-1, 0, 1)]
    if not level or limit < level:  # Values may lie beyond the ends of the scale.
        labels[0], labels[-1] = f"≤ {labels[0]}", f"≥ {labels[-1]}"
    bar = image.figure.colorbar(image, pad=0.04)
    bar.set_ticks((-1, 0, 1), labels=labels)
    bar.set_label(view.label, size="small")
    bar.ax.axhline(0, **pen(DARK, 0.6))


def _hatch(axes: Axes, marked: Bools, across: Floats, up: Floats, hatch: str) -> None:
    """Hatch the marked squares. With a value at each corner of a square, the contour follows their edges."""
    x, y = across.repeat(2)[1:-1], up.repeat(2)[1:-1]
    corners = marked.repeat(2, axis=0).repeat(2, axis=1)
    axes.contourf(x, y, corners, [0.5, 1], colors="none", hatches=[hatch]).set_hatchcolor(HATCH)
