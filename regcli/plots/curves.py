"""What several figures draw: estimates along a grid with their bands and statuses, and one data set."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from numpy.typing import NDArray

from regcli.experiments.estimates import status_of
from regcli.montecarlo.query import Z95
from regcli.plots.layout import Cell
from regcli.plots.placing import between
from regcli.plots.scales import linear_scale, log_scale, tamed
from regcli.plots.theme import BACKGROUND, DASHED, DOTTED, GREY, INK, PALETTE, Look, dot, marks, pen, thick
from regcli.tables.table import Bools, Floats, Table, starts, take

COLOURS = {
    **dict.fromkeys(["e_in", "e_in_median"], PALETTE[0]),
    **dict.fromkeys(["e_out", "e_out_median"], PALETTE[1]),
    **{"bias": PALETTE[2], "variance": PALETTE[6], "sigma2": GREY},
}
# For each status but ok: a few words, the marker of a single estimate, and the shade of a run of them.
STATUSES: dict[str, tuple[str, dict[str, Any], float]] = {
    "infinite": ("the mean\nis infinite", {"marker": "^"}, 0.2),
    "at-least": ("only a\nlower bound", {"marker": "^", "markerfacecolor": BACKGROUND}, 0.09),
    "unresolved": ("no\nestimate", {"marker": "x"}, 0.045),
}
ROUNDING = 1e-12  # errors below this are 0 on a log axis
FEW_POINTS = 12  # on a curve, each of which then gets a dot


class Curve(NamedTuple):
    x: Floats
    value: Floats
    se: Floats
    status: NDArray[Any]
    skewed: bool = False  # a median of errors, whose interval lies mostly above it
    signed: bool = True  # whether the measure can be negative
    median: "Curve | None" = None  # stands in for a mean that is not ok

    @classmethod
    def of(cls, table: Table, along: str, measure: str) -> "Curve":
        x, value = table[along].astype(float), table[measure].astype(float)
        se = table.get(f"{measure}_se", np.full(len(value), np.nan))
        signed = measure not in ("bias", "variance")
        if not signed:  # Earlier versions saved negative estimates of them.
            value = np.maximum(value, 0)
        skewed = measure in ("e_in_median", "e_out_median")
        median = cls.of(table, along, f"{measure}_median") if f"{measure}_median" in table else None
        return cls(x, value, se, status_of(table, measure), skewed, signed, median)

    @property
    def ok(self) -> Floats:
        """The values that are ok, with gaps for the others."""
        return np.where(self.status == "ok", self.value, np.nan)

    @property
    def replaced(self) -> Bools:
        """Where the median stands in for the mean."""
        known = self.median is not None and self.median.status == "ok"
        return np.asarray((self.status != "ok") & known)

    @property
    def filled(self) -> "Curve":
        """The curve with the median in the places where it stands in."""
        if self.median is None:
            return self
        pick: Any = partial(np.where, self.replaced)
        value, se = pick(self.median.value, self.value), pick(self.median.se, self.se)
        return self._replace(value=value, se=se, status=pick("ok", self.status), median=None)

    @property
    def lowest(self) -> float:
        return float(np.fmin.reduce(self.ok, initial=np.inf))

    @property
    def band(self) -> tuple[Floats, Floats]:
        """The 95 % interval. A skewed one has the same width, but is symmetric on a log axis."""
        margin = Z95 * self.se
        middle = np.hypot(self.ok, margin) if self.skewed else self.ok
        return np.maximum(middle - margin, -np.inf if self.signed else 0), middle + margin


class Stretch(NamedTuple):
    """A part of the x axis in which estimates have one status."""

    status: str
    left: float
    right: float
    negative: bool  # an infinite mean is −∞


def peaks(values: Floats) -> bool:
    """Say whether a curve rises to twice its ends between them, as in a double descent."""
    return bool((values > 2 * values[[0, -1]].max()).any())


def frame_errors(
    cell: Cell,
    errors: Sequence[Curve],
    others: Sequence[Curve] = (),
    rise: float = 3,
    may_be_log: bool = True,
) -> None:
    """Set the y axis so that the lowest point of each curve of errors can be read, up to `rise` times that.

    It is logarithmic if most of a curve would otherwise be out of view.
    """
    values = _known(errors)
    floor = max(map(np.min, values))  # the highest of the curves' lowest points
    most = max(map(np.max, values))
    # A U is in view up to the lower of its two ends.
    shoulder = max(min(each[: each.argmin() + 1].max(), each[each.argmin() :].max()) for each in values)
    # At least 60 % of each curve is in view. If that takes over a decade, a linear axis would flatten the U.
    bulk = max(np.quantile(each, 0.6, method="higher") for each in values)
    if may_be_log and bulk > 12 * floor > ROUNDING:
        peak = max((each.max() for each in values if peaks(each)), default=0)  # It is shown whole.
        ceiling = max(peak, min(most, 1e6 * max(floor, 1e-3), 100 * bulk))
        frame_log(cell, [*errors, *others], ceiling, floor / 100)  # E_in may fall without end
        return
    top = max(rise * floor, 1.25 * min(shoulder, 6 * floor), 1.1 * bulk)
    edges = [edge[np.isfinite(edge)].clip(0) for curve in errors for edge in curve.band]
    least, most = (pick(np.concatenate([*_known([*errors, *others]), *edges])) for pick in (np.min, np.max))
    top = min(top, most) if top > ROUNDING else most
    # The axis starts at 0, unless that would leave most of it empty.
    _frame_linear(cell, 0 if 0 <= least < 0.6 * top else least, top)


def frame(cell: Cell, curves: Sequence[Curve], may_be_log: bool = True) -> None:
    """Set the y axis over all but outliers; it is logarithmic for values that are far apart."""
    values = _known(curves)
    least, most = min(map(np.min, values)), max(map(np.max, values))
    middles = [np.median(each) for each in values]
    bulk = max(np.quantile(each, 0.85, method="lower") for each in values)
    far_apart = max(middles) > 300 * min(middles) > 1e-9 or bulk > 1e4
    if may_be_log and least >= 0 and far_apart:
        frame_log(cell, curves, 100 * bulk)
    else:
        top = min(most, max(3 * bulk, 1))
        _frame_linear(cell, 0 if 0 <= least < 0.5 * top else least, top)


def frame_log(cell: Cell, curves: Sequence[Curve], ceiling: float = 1e100, floor: float = 0) -> None:
    """Set a logarithmic y axis over all values between a floor and a ceiling."""
    values = np.concatenate(_known(curves))
    top = float(np.clip(values.max(), 10 * ROUNDING, max(ceiling, 10 * ROUNDING)))
    bottom = max(values[values > ROUNDING].min(initial=top / 2), min(floor, top / 2))
    log_scale(cell.axes, "y")
    cell.axes.set_ylim(bottom / (top / bottom) ** 0.05, top * (top / bottom) ** 0.1)


def _frame_linear(cell: Cell, bottom: float, top: float) -> None:
    margin = 0.12 * (top - bottom) if top - bottom > ROUNDING else 0.1 * abs(top) + 1e-3
    cell.axes.set_ylim(bottom - margin if bottom else 0, top + margin)


def _known(curves: Sequence[Curve]) -> list[Floats]:
    """Return each curve's ok values; failing any, its bounds; failing those, something to frame."""
    for columns in ([curve.ok for curve in curves], [curve.value for curve in curves]):
        if values := [known for column in columns if len(known := column[np.isfinite(column)])]:
            return values
    return [np.array([0.0, 1.0])]


def in_view(cell: Cell, values: Floats) -> Bools:
    bottom, top = cell.axes.get_ylim()
    return (bottom <= values) & (values <= top)


def draw_curve(cell: Cell, curve: Curve, colour: str, style: Any = "-", width: float = 1) -> Line2D:
    """Draw the ok estimates as a line in its 95 % band, and bounds as triangles. Set the y limits first."""
    axes, x, y = cell.axes, curve.x, tamed(cell.axes, curve.ok)
    low, high = curve.band
    if np.isnan(x).all():  # a fit to which the swept key does not apply
        if np.isfinite(low[0]):
            axes.axhspan(low[0], high[0], color=colour, alpha=0.1, linewidth=0)
        return axes.axhline(y[0], **pen(colour, width, style))
    dots = np.isfinite(y)
    if len(x) > FEW_POINTS:  # Only a point between two gaps needs a dot, since no line shows it.
        known = np.pad(dots, 1)
        dots &= ~known[:-2] & ~known[2:]
    line = cell.plot(x, y, pen(colour, width, style))
    if dots.any():
        line.set(marker="o", markersize=dot(0.8 * width), markevery=dots.tolist())
    if len(x) == 1:
        axes.vlines(x, tamed(axes, low), tamed(axes, high), **pen(colour, width))
    elif np.isfinite(low).any():
        draw_band(cell, x, low, high, colour, 0.25 if style == "-" else 0.1)
    rows = np.flatnonzero((curve.status == "at-least") & in_view(cell, curve.value))
    if len(rows):
        rows = rows[:: 1 + len(x) // 25]  # so that the triangles do not run together
        _mark(cell, "at-least", x[rows], curve.value[rows], colour)
    return line


def draw_medians(cell: Cell, curve: Curve, colour: str, name: str) -> None:
    """Draw the median, as open squares on a dotted line, where the mean is infinite or withheld."""
    replaced = curve.replaced
    if curve.median is None or not in_view(cell, curve.median.value[replaced]).any():
        return
    y, marked = tamed(cell.axes, curve.median.ok), np.flatnonzero(replaced)
    look = pen(colour, 0.7, DOTTED, marker="s", ms=dot(0.8), mfc=BACKGROUND, mew=thick(0.45))
    cell.explain(f"median {name}", look)
    if np.isnan(curve.x).all():  # a fit to which the swept key does not apply
        cell.axes.axhline(y[0], **look)
        return
    # A median that stands in for much of a curve is drawn wherever it is known, to show its shape.
    shown = y if replaced.mean() > 0.2 else np.where(replaced, y, np.nan)
    cell.plot(curve.x, shown, look | {"markevery": marked[:: 1 + len(marked) // 15].tolist()})


def draw_statuses(cell: Cell, curves: Sequence[Curve], colours: Sequence[str], of: str = "") -> None:
    """Shade each run of estimates that are not ok, with a few words; one alone gets a mark at the edge.

    `of` names the measure, unless it is the main one.
    """
    axes = cell.axes
    owners: dict[Stretch, list[str]] = {}
    for curve, colour in zip(curves, colours, strict=True):
        for stretch in _stretches(axes, curve):
            owners.setdefault(stretch, []).append(colour)
    worded = set()
    for stretch in sorted(owners, key=lambda each: each.left - each.right):  # The widest gets the words.
        status, left, right, negative = stretch
        # Grey stands for the only curve, or for several at once.
        colour = owners[stretch][0] if of or len(owners[stretch]) == 1 < len(curves) else GREY
        if left == right:
            at_edge: Look = {"transform": axes.get_xaxis_transform(), "clip_on": False}
            if negative:
                at_edge["marker"] = "v"
            _mark(cell, status, left, 0 if negative else 1, colour, **at_edge)
            continue
        words, _, shade = STATUSES[status]
        look: Look = {"color": colour, "alpha": shade, "linewidth": 0}
        axes.axvspan(left, right, zorder=0, **look)
        if status not in worded:
            worded.add(status)
            cell.note(f"{of}: {words}" if of else words, between(axes, left, right, 0.6), Patch(**look))


def _stretches(axes: Axes, curve: Curve) -> Iterator[Stretch]:
    """Find the runs of estimates that are not ok. Each reaches halfway to its neighbours."""
    firsts, x, scale = starts({"status": curve.status}), curve.x, axes.xaxis.get_transform()
    places = scale.transform(x)
    edges = np.concatenate([x[:1], scale.inverted().transform((places[1:] + places[:-1]) / 2), x[-1:]])
    for first, end in zip(firsts, [*firsts[1:], len(x)], strict=True):
        left, right = (x[first], x[first]) if end - first == 1 else sorted([edges[first], edges[end]])
        if curve.status[first] in STATUSES and np.isfinite(left + right):
            yield Stretch(curve.status[first], left, right, curve.value[first] == -np.inf)


def _mark(cell: Cell, status: str, x: Any, y: Any, colour: str, **options: Any) -> None:
    words, marker, _ = STATUSES[status]
    look = marks(colour, size=1.1, markeredgewidth=thick(0.5), zorder=4) | marker
    cell.explain(words.replace("\n", " "), look)
    cell.plot(x, y, look | options)


def draw_target(cell: Cell, table: Table, values: Floats, by_input: bool = False) -> None:
    """Draw a table's target, in a frame that has room for some values too; a wild fit leaves the picture.

    With many inputs, x numbers the input and y is its effect.
    """
    x, target = table["x"], table["target"]
    # A target of high degree shoots up at the very ends.
    inner = by_input | (np.abs(x - (x.min() + x.max()) / 2) <= 0.49 * np.ptp(x))
    shown = np.concatenate([target[inner], values])
    low, high = np.nanmin(shown), np.nanmax(shown)
    room = 0.18 * (high - low) if high - low > 1e-9 else 1
    margin = 0.7 if by_input else 0.015 * np.ptp(x)
    linear_scale(cell.axes, "x", whole=by_input)
    cell.axes.set(xlim=(x.min() - margin, x.max() + margin), ylim=(low - room, high + room))
    cell.xlabel, cell.ylabel = ("Input", "Its effect on y") if by_input else ("x", "y")
    look = marks(INK, "_", 1.6, markeredgewidth=thick(0.8)) if by_input else pen(INK, 0.65, DASHED)
    cell.plot(x, target, look | {"zorder": 3.5}, "target")


def draw_data(cell: Cell, fits: Table, points: Table | None, dots: bool = True) -> None:
    """Frame and draw the target of a table of fits, and the points, which only one input has."""
    reach = 3 * (np.abs(fits["target"]).max() or 1)
    values = points["y"] if points else np.clip(np.nan_to_num(fits["fit"]), -reach, reach)
    draw_target(cell, take(fits, slice(np.argmax(fits["x"]) + 1)), values, by_input=not points)
    if not points or (np.abs(values) == 1).all():  # effects or classes, whose sign matters
        cell.axes.axhline(0, **pen(GREY, 0.3))
    if points and dots:
        look = marks(INK, markerfacecolor=BACKGROUND, markeredgewidth=thick(0.45), zorder=4)
        if len(values) > 200:
            look.update(markersize=dot(0.3), zorder=1, rasterized=True)
        cell.plot(points["x"], values, look, "data")


def draw_fit(cell: Cell, x: Floats, fit: Floats, colour: str, by_input: bool = False) -> Line2D:
    look = marks(colour, size=0.75) if by_input else pen(colour)
    return cell.plot(x, tamed(cell.axes, fit), look | {"zorder": 3})


def draw_band(cell: Cell, x: Floats, low: Floats, high: Floats, colour: str, alpha: float) -> Artist:
    low, high = tamed(cell.axes, low), tamed(cell.axes, high)
    return cell.axes.fill_between(x, low, high, color=colour, alpha=alpha, linewidth=0)


def draw_box(cell: Cell, place: int, quantiles: Floats, colour: str, width: float) -> None:
    """Draw a level box plot from the quantiles at 5, 25, 75 and 95 %."""
    for name, ends, share in ("5 to 95 %", quantiles[::3], 0.6), ("quartiles", quantiles[1:3], width):
        look = pen(colour, share, solid_capstyle="butt")
        cell.plot(ends, [place, place], look)
        cell.explain(name, look)
