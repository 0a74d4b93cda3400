"""Errors along one key, with each curve's best point; their parts; and the deterministic noise."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.lines import Line2D

from regcli.config.settings import Config, Panel
from regcli.experiments.columns import status_of
from regcli.experiments.simulation import PanelTables, by_panel
from regcli.experiments.sweep import Sweep, check_shown, named_curves
from regcli.experiments.wording import best_phrase
from regcli.plots.curves import (
    COLOURS,
    Curve,
    draw_band,
    draw_curve,
    draw_statuses,
    draw_target,
    frame,
    frame_errors,
    frame_log,
    peaks,
)
from regcli.plots.labels import axis_label, caption, error_label, joined, selection_note, title_of, words
from regcli.plots.layout import Cell
from regcli.plots.placing import around, between
from regcli.plots.scales import grid_scale
from regcli.plots.slide import Painters, Slide
from regcli.plots.text import maths
from regcli.plots.theme import (
    BACKGROUND,
    DASHED,
    DOTTED,
    E_IN,
    E_OUT,
    GREY,
    INK,
    PALETTE,
    colours,
    dot,
    marks,
    pen,
    thick,
)
from regcli.tables.table import (
    Row,
    Table,
    Tables,
    evenly,
    length,
    matching,
    only,
    row,
    split,
    starts,
    take,
    varying,
)

MOST_CURVES = 21  # on one axes
MOST_APART = 6  # of a panel's curves, when each has axes of its own
# The measures that share an axis with E_out, with their names and colours.
BESIDE = {
    "e_in": (E_IN, COLOURS["e_in"]),
    "e_aug": (maths("E_aug"), PALETTE[4]),
    "bias": ("bias", COLOURS["bias"]),
    "variance": ("variance", COLOURS["variance"]),
    "balanced_error": ("balanced error", PALETTE[3]),
    "e_out_median": (f"median {E_OUT}", PALETTE[3]),
    "e_out_sd": (f"sd of {E_OUT}", PALETTE[5]),
}


class CurveGroup(NamedTuple):
    """Curves of one panel that are drawn together."""

    sweep: Sweep
    panel: Panel
    rows: list[Table]
    bests: list[Row]
    names: list[str]
    subtitle: str
    total: int  # of the curves that these stand for

    @classmethod
    def of(cls, config: Config, part: PanelTables) -> "CurveGroup":
        sweep, best = Sweep(config.experiment, part.panel), part.tables["optimum"]
        rows = sweep.curves.split(part.tables[config.experiment], MOST_CURVES)
        keys, shown = sweep.curves.keys(best), evenly(length(best), MOST_CURVES)
        names = [words(part.panel, row(keys, index), varying(keys)) for index in shown]
        subtitle = caption(part.panel, row(keys, 0), (key for key in keys if key not in varying(keys)))
        return cls(sweep, part.panel, rows, [row(best, at) for at in shown], names, subtitle, length(best))

    def one(self, at: int) -> "CurveGroup":
        subtitle = joined(self.names[at], self.subtitle)
        return CurveGroup(self.sweep, self.panel, [self.rows[at]], [self.bests[at]], [""], subtitle, 1)

    def up_to(self, end: float) -> "CurveGroup":
        return self._replace(rows=[take(rows, ~(rows[self.sweep.along] > end)) for rows in self.rows])

    @property
    def colours(self) -> list[str]:
        return colours(len(self.rows)) if len(self.rows) > 1 else [COLOURS["e_out"]]

    def has(self, column: str) -> bool:
        """Say whether a measure applies, even if it could not be estimated."""
        return column in self.rows[0] and any((status_of(rows, column) != "").any() for rows in self.rows)

    def read(self, column: str) -> list[Curve]:
        """A learner that lacks the swept strength is drawn as a level, at its best."""
        along, measure, found = self.sweep.along, self.sweep.measure, []
        for rows, best in zip(self.rows, self.bests, strict=True):
            level = take(rows, np.argmax(rows[measure] == best[measure], keepdims=True))
            found.append(Curve.of(level if np.isnan(rows[along][0]) else rows, along, column))
        return found

    @property
    def errors(self) -> list[Curve]:
        """E_out or, under `method: plain`, its sample average, which has a band only where it is ok."""
        estimates = self.read(self.sweep.measure)
        if not self.has("e_out_average"):
            return estimates
        averages = self.read("e_out_average")
        return [each._replace(se=own.se) for each, own in zip(averages, estimates, strict=True)]

    def name(self, cell: Cell, line: Line2D, text: str) -> None:
        cell.name(line, text, 0.65 if self.sweep.along == "n" else 0.88)  # learning curves end together

    def label(self, cell: Cell, ylabel: str) -> None:
        cell.title, cell.subtitle = title_of(self.panel), self.subtitle
        cell.xlabel, cell.ylabel = axis_label(self.panel, self.sweep.along), ylabel
        grid_scale(cell.axes, np.concatenate([rows[self.sweep.along] for rows in self.rows]))


def figures(config: Config, tables: Tables) -> Painters:
    check_shown(config)
    groups = [CurveGroup.of(config, part) for part in by_panel(config, tables)]
    found: Painters = {config.experiment: partial(_figure, config, tables, groups)}
    if beginnings := [group.up_to(end) for group in groups if (end := _even_start(group))]:
        found["linear-axis"] = partial(_figure, config, tables, beginnings, True)
    if config.experiment == "learning-curve" and (biased := [each for each in groups if each.has("bias")]):
        found["bias-variance"] = partial(_parts_figure, biased)
    if "target" in tables:
        found["deterministic-noise"] = partial(_target_figure, config, tables)
    return found


def _apart(groups: list[CurveGroup]) -> list[CurveGroup]:
    """Give each of a few curves a group of its own."""
    return [group.one(index) for group in groups for index in evenly(len(group.rows), MOST_APART)]


def _even_start(group: CurveGroup) -> float:
    """Return the end of the even steps with which a grid of λ starts, if it then goes on in larger ones."""
    grid = np.array(group.panel.lambda_ if group.sweep.along == "lambda" else ())
    steps = np.diff(grid)
    even = int(np.argmin(np.isclose(steps, steps[:1], rtol=1e-6, atol=0))) if len(steps) else 0
    return float(grid[even]) if even >= 10 and grid[-1] > 5 * grid[even] else 0


def _figure(config: Config, tables: Tables, groups: list[CurveGroup], start: bool = False) -> Slide:
    """Draw each panel's E_out, and beside or under it each measure that needs an axis of its own."""
    shown, count = () if start else config.drawing.show, sum(group.total for group in groups)
    beside = [name for name in shown if name in BESIDE]
    if beside or "vc_bound" in shown:
        groups = _apart(groups)
    others = [name for name in shown if name not in BESIDE]
    slide = Slide(len(groups) * (1 + len(others)), len(groups) if others and len(groups) > 1 else 0)
    slide.note = selection_note(sum(len(group.rows) for group in groups), count, "curves")
    for index, group in enumerate(groups):
        first, *rest = slide.cells[index :: len(groups)]
        _draw_errors(first, group, groups, beside, whole=not start)
        if "crossings" in tables and len(group.rows) == 1:
            _draw_crossing(first, group, config, tables)
        for cell, name in zip(rest, others, strict=True):
            cell.zoom = None
            _draw_column(cell, group, name)
    slide.share_subtitles()
    return slide


def _draw_errors(
    cell: Cell, group: CurveGroup, every: list[CurveGroup], beside: list[str], whole: bool
) -> None:
    """Draw E_out and the measures `beside` it, over the `whole` grid or only its start."""
    sweep, errors, averaged = group.sweep, group.errors, group.has("e_out_average")
    if sweep.along not in ("lambda", "budget"):
        beside = ["e_in", *beside]
    further = {name: group.read(each) for name in beside if (each := sweep.column(name)) and group.has(each)}
    estimates = group.read(sweep.measure)
    # The median goes on where the mean cannot.
    gaps = any((curve.status != "ok").any() for curve in estimates)
    medians = group.read("e_out_median") if gaps and "e_out_median" in sweep.further else []
    peers = [curve for other in every if _comparable(group, other) for curve in other.errors]
    if (balanced := "balanced_error") in further:
        peers = [curve for other in every if other.has(balanced) for curve in other.read(balanced)] + errors
    others = [curve for curves in further.values() for curve in curves]
    frame_errors(cell, medians + peers, others, 3 if whole else 1.5)
    label = error_label(group.panel, "" if further else sweep.measure)
    group.label(cell, f"Sample average of {'the error' if further else E_OUT}" if averaged else label)
    for index, (curve, colour) in enumerate(zip(errors, group.colours, strict=True)):
        line = draw_curve(cell, curve, colour)
        if len(errors) > 1 or further:
            group.name(cell, line, group.names[index] or "sample average of " * averaged + E_OUT)
        _draw_levels(cell, group, index)
    draw_statuses(cell, estimates, group.colours)
    for name, curves in further.items():
        _draw_companions(cell, group, curves, name)
        if name != "e_in":
            _draw_own_statuses(cell, name, curves[0], estimates[0])
    if medians:
        _draw_companions(cell, group, medians, "e_out_median")
    if sweep.along != "n":
        _draw_bests(cell, group)
        if whole:
            _name_sides(cell, group)


def _draw_own_statuses(cell: Cell, name: str, curve: Curve, error: Curve) -> None:
    """Mark where a further measure is not ok although E_out is."""
    (label, colour), own = BESIDE[name], np.where(error.status == "ok", curve.status, "")
    draw_statuses(cell, [curve._replace(status=own)], [colour], label)


def _comparable(group: CurveGroup, other: CurveGroup) -> bool:
    """Say whether two groups' errors are near enough in size to share the range of their axes."""
    floors = [max(curve.lowest for curve in each.errors) for each in (group, other)]
    return other is group or (group.panel.task == other.panel.task and max(floors) < 3 * min(floors))


def _draw_companions(cell: Cell, group: CurveGroup, curves: list[Curve], measure: str) -> None:
    """One curve's companion has its own colour; among several, each has its curve's and a dash."""
    (name, ink), dash = BESIDE[measure], DOTTED if measure == "e_out_median" else DASHED
    if len(curves) == 1:
        group.name(cell, draw_curve(cell, curves[0], ink), name)
        return
    for curve, colour in zip(curves, group.colours, strict=True):
        draw_curve(cell, curve, colour, dash, 0.65)
    cell.key[name] = Line2D([], [], **pen(GREY, 0.65, dash))


def _draw_levels(cell: Cell, group: CurveGroup, index: int) -> None:
    rows, colour = group.rows[index], group.colours[index] if len(group.rows) > 1 else GREY
    levels = {
        "σ² + deterministic noise": rows["sigma2"][0] + rows.get("deterministic_noise", [np.nan])[0],
        "ridge at its best λ": group.bests[index].get(f"ridge_{group.sweep.measure}", np.nan),
    }
    for name, level in levels.items():
        if np.isfinite(level):
            cell.axes.axhline(level, **pen(colour, 0.55, DOTTED))
            cell.key[name] = Line2D([], [], **pen(GREY, 0.55, DOTTED))


def _draw_bests(cell: Cell, group: CurveGroup) -> None:
    """Mark each curve's lowest point, with a bar over the points that cannot be told from it."""
    axes, along, bottom = cell.axes, group.sweep.along, cell.axes.get_ylim()[0]
    for rows, best, colour in zip(group.rows, group.bests, group.colours, strict=True):
        if length(rows) == 1 or best["status"] != "ok" or not best[along] <= rows[along][-1]:
            continue
        x, y = best[along], max(best[group.sweep.measure], bottom)
        low, high = (float(best.get(f"{along}_{end}") or 0) for end in ("low", "high"))
        if low < high:
            _draw_range(cell, low, high, y, colour)
        cell.plot(x, y, marks(colour, size=1.4, mec=BACKGROUND, mew=thick(0.5), zorder=5, clip_on=y > bottom))
        text = best_phrase(group.panel, best, along, ranged=len(group.rows) == 1)
        if "*" in text or not (best["at_edge"] or any(text in note.words for note in cell.notes)):
            cell.note(text if "*" in text else f"best: {text}", around(axes, x, y), color=colour)


def _draw_range(cell: Cell, low: float, high: float, y: float, colour: str) -> None:
    cell.plot([low, high], [y, y], pen(colour, 0.5, marker="|", ms=dot(1.8), mew=thick(0.5), zorder=5))


def _name_sides(cell: Cell, group: CurveGroup) -> None:
    """Name the two sides of a U. The one on which E_in is lower is the one that overfits."""
    along, lowest, rising = group.sweep.along, [], set()
    for best, e_in in zip(group.bests, group.read(group.sweep.e_in), strict=True):
        if best["status"] == "ok" and not best["at_edge"] and np.isfinite(best[along]):
            lowest.append(best[along])
            if len(known := e_in.ok[np.isfinite(e_in.ok)]):
                rising.add(bool(known[0] < known[-1]))
    if len(rising) != 1 or any(peaks(each.value) for each in group.errors):
        return
    (left, right), names = cell.axes.get_xlim(), ["overfitting", "underfitting"][:: 1 if rising.pop() else -1]
    cell.note(f"← {names[0]}", between(cell.axes, left, min(lowest), 0.96, loose=True), color=INK)
    cell.note(f"{names[1]} →", between(cell.axes, max(lowest), right, 0.96, loose=True), color=INK)


def _draw_crossing(cell: Cell, group: CurveGroup, config: Config, tables: Tables) -> None:
    """Repeat the simpler model's curve faintly, and mark the stretch in which this one overtakes it."""
    own, scenario = group.rows[0], row(only(group.rows[0], [group.panel.target_key, "sigma2"]), 0)
    found = matching(tables["crossings"], scenario | {"panel": group.panel.title})
    if length(found) != 1:
        return
    crossing, name = row(found, 0), found["simple_name"][0]
    namesakes = (rows for _, each, rows in named_curves(config, tables) if each == name)
    rows = next(rows for rows in namesakes if length(matching(rows, scenario)))
    if length(rows) != length(own) or group.total > 1:
        return
    typed = name in {panel.title for panel in config.panels}
    line = draw_curve(cell, Curve.of(rows, "n", group.sweep.measure), GREY, width=0.55)
    cell.name(line, f"{E_OUT} of {name if typed else maths(name)}")
    low, high = (crossing[f"complex_wins_from_n_{end}"] for end in ("low", "high"))
    if own["n"][0] < low <= high:
        before = own["n"][own["n"] < low][-1]
        level = np.interp(high, rows["n"], rows[group.sweep.measure])
        _draw_range(cell, before, high, level, INK)
        cell.note(f"they cross at\nN = {before} to {high:.0f}", around(cell.axes, high, level), color=INK)


def _draw_column(cell: Cell, group: CurveGroup, name: str) -> None:
    group.label(cell, error_label(group.panel, name))
    if not group.has(group.sweep.column(name) or ""):
        cell.note("does not apply", between(cell.axes, *cell.axes.get_xlim(), 0.5))
    elif name == "vc_bound":
        _draw_bounds(cell, group)
    else:
        curves = group.read(name)
        (frame_errors if name == "log_loss" else frame)(cell, curves)
        for curve, label, colour in zip(curves, group.names, group.colours, strict=True):
            line = draw_curve(cell, curve, colour)
            if label:
                cell.name(line, label)
        draw_statuses(cell, curves, group.colours)


def _draw_bounds(cell: Cell, group: CurveGroup) -> None:
    (e_in,), (e_out,) = group.read("e_in"), group.read("e_out")
    gap = e_out.ok - e_in.ok
    true = Curve(e_out.x, gap, gap * np.nan, np.where(np.isnan(gap), "", "ok"))
    looks: list[tuple[str, Curve, str, Any]] = [
        ("VC bound", group.read("vc_bound")[0], INK, "-"),
        (maths("with d_eff (a heuristic)"), group.read("vc_bound_effective")[0], GREY, DASHED),
        (f"true gap, {E_OUT} − {E_IN}", true, PALETTE[2], "-"),
    ]
    frame_log(cell, [curve for _, curve, _, _ in looks], floor=1e-4)
    for name, curve, colour, dash in looks:
        if np.isfinite(curve.ok).any():
            cell.name(draw_curve(cell, curve, colour, dash), name, 0.5)


def _parts_figure(groups: list[CurveGroup]) -> Slide:
    """Draw bias and variance on a log axis, where one of them may be a thousand times the other."""
    count, groups = sum(group.total for group in groups), _apart(groups)
    slide = Slide(len(groups))
    slide.note, slide.zooms = selection_note(len(groups), count, "curves"), True
    every = [group.read(name)[0] for group in groups for name in ("e_out", "bias", "variance")]
    for cell, group in zip(slide.cells, groups, strict=True):
        frame_log(cell, every, 1e3 * min(max(curve.lowest for curve in every[::3]), 1e9), 1e-6)
        group.label(cell, "Expected error, on a log axis")
        (error,) = group.read("e_out")
        cell.name(draw_curve(cell, error, COLOURS["e_out"], width=1.5), E_OUT)
        draw_statuses(cell, [error], [GREY])
        for name in ("bias", "variance"):
            (curve,) = group.read(name)
            cell.name(draw_curve(cell, curve, COLOURS[name]), name, 0.8)
            _draw_own_statuses(cell, name, curve, error)
        if (noise := group.rows[0]["sigma2"][0]) > cell.axes.get_ylim()[0]:
            cell.name(cell.axes.axhline(noise, **pen(GREY, 0.55, DOTTED)), "σ²", 0.45)
    return slide


def _target_figure(config: Config, tables: Tables) -> Slide:
    """Shade the gap between one target and the closest function in each model."""
    shown = []
    for part in by_panel(config, tables):
        if (table := part.tables.get("target")) is not None:
            degrees = split(table, starts(only(table, ["degree"])), MOST_APART)
            shown += [(part.panel, rows) for rows in degrees]
    slide = Slide(len(shown))
    for cell, (panel, rows) in zip(slide.cells, shown, strict=True):
        x, best = rows["x"], rows["best"]
        cell.title, cell.subtitle = title_of(panel), caption(panel, row(rows, 0), ["degree", "qf"])
        draw_target(cell, rows, best)
        cell.plot(x, best, pen(PALETTE[0]), "the model's closest function")
        cell.key["deterministic noise"] = draw_band(cell, x, rows["target"], best, PALETTE[1], 0.4)
    return slide
