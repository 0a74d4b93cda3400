"""Axis scales and their tick labels, which read 0.01 and 1000 even on a log axis."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import (
    FixedLocator,
    Formatter,
    FuncFormatter,
    Locator,
    MaxNLocator,
    NullLocator,
    SymmetricalLogLocator,
)

from regcli.plots.text import add_fonts
from regcli.tables.table import Floats

Side = Literal["x", "y"]
RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def tick_label(value: float) -> str:
    """Return 0.25, 1000, 10⁻⁴ or 2×10⁶."""
    plain = value == 0 or 1e-3 <= abs(value) < 1e5
    return f"{value + 0:.6g}".replace("-", "−") if plain else _power(value)


def _power(value: float) -> str:
    digits, power = f"{abs(value):.3e}".split("e")
    factor = "" if float(digits) == 1 else f"{float(digits):g}×"
    return f"{'−' if value < 0 else ''}{factor}10{str(int(power)).translate(RAISED)}"


class Numbers(Formatter):
    """Once one tick needs a power of ten, all but 0, 1 and 10 get one."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return tick_label(x)

    def format_ticks(self, values: list[float]) -> list[str]:
        labels = [tick_label(value) for value in values]
        if not any(label[-1] in "⁰¹²³⁴⁵⁶⁷⁸⁹" for label in labels):
            return labels
        return [tick_label(value) if abs(value) in (0, 1, 10) else _power(value) for value in values]


def _room(axis: Any) -> int:
    """Return the number of gaps between ticks that an axis has room for."""
    # matplotlib allows three ems for a label along x, and ours are up to four wide.
    return int(np.clip(axis.get_tick_space() * (0.75 if axis.axis_name == "x" else 0.9), 2, 6))


class Round(MaxNLocator):
    """As many round values as fit."""

    def __call__(self) -> list[float]:
        assert self.axis is not None
        self.set_params(nbins=_room(self.axis))
        low, high = sorted(self.axis.get_view_interval())
        slack = 1e-9 * (high - low)  # for rounding; a tick out of view would cost as much as one in it
        return [tick for tick in super().__call__() if low - slack <= tick <= high + slack]


class Thinned(FixedLocator):
    """Every so many of the given values, from the first, so that they fit."""

    def __call__(self) -> Sequence[float]:
        ticks = super().__call__()
        return ticks[:: math.ceil(len(ticks) / (_room(self.axis) + 1))]


class Decades(Locator):
    """As many round values as fit on a log axis."""

    def __call__(self) -> list[float]:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        span = math.log10(high) - math.log10(low)
        room = _room(self.axis)
        if span < 0.8:
            return list(MaxNLocator(max(room - 2, 2)).tick_values(low, high))
        stride = math.ceil(span / (room + 0.5))
        factors = next((each for each in ((1, 2, 5), (1, 3)) if len(each) * span < room), (1,))
        powers = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
        ticks = [factor * 10.0**power for power in powers if power % stride == 0 for factor in factors]
        return [tick for tick in ticks if low <= tick <= high]


def linear_scale(axes: Axes, side: Side, whole: bool = False) -> None:
    """Give an axis a few round ticks, at whole numbers only if `whole`."""
    _label(axes, side, Round(steps=[1, 2, 2.5, 5, 10], integer=whole, min_n_ticks=1 if whole else 2))


def log_scale(axes: Axes, side: Side) -> None:
    """Make an axis logarithmic. It gets round ticks even if it spans less than a decade."""
    axes.set(**{f"{side}scale": "log"})
    _label(axes, side, Decades())


def edges_of(axes: Axes, side: Side, grid: Floats) -> Floats:
    """Scale one axis of a map and return its squares' edges. An uneven grid gets even squares too."""
    steps = np.diff(grid)
    if len(grid) > 6 and np.allclose(steps, steps[0], rtol=1e-6, atol=0):
        linear_scale(axes, side, whole=bool(np.all(grid % 1 == 0)))
        return np.linspace(grid[0] - steps[0] / 2, grid[-1] + steps[0] / 2, len(grid) + 1, dtype=np.float64)
    labels = [tick_label(value if value % 1 == 0 else float(f"{value:.3g}")) for value in grid]
    _label(axes, side, Thinned(range(len(grid))), FuncFormatter(partial(_label_at, labels)))
    return np.arange(-0.5, len(grid), dtype=np.float64)


def _label_at(labels: list[str], place: float, _: int) -> str:
    return labels[round(place)]


def named_ticks(axes: Axes, places: Sequence[int], names: Sequence[str]) -> None:
    """Label places on the y axis with users' words."""
    axes.set_yticks(places, names)
    for label in axes.get_yticklabels():
        add_fonts(label.get_fontproperties(), label.get_text())


def grid_scale(axes: Axes, grid: Floats, log: bool | None = None) -> None:
    """Fit the x axis to a grid, by default on the scale that suits it. A log axis has a place for 0."""
    grid = np.unique(grid[np.isfinite(grid)]).astype(float)
    positive = grid[grid > 0]
    if log is None:
        log = _is_logarithmic(positive)
    if not log or not len(positive):
        linear_scale(axes, "x", whole=bool(np.all(grid % 1 == 0)))
    elif len(positive) == len(grid):
        log_scale(axes, "x")
        gaps = np.diff(np.log(grid))
        if np.all(grid % 1 == 0) and 2 < len(grid) < 8 and gaps.min() > gaps.sum() / 8:
            _label(axes, "x", Thinned(grid.tolist()))  # A few counts, well apart, are their own ticks.
    else:
        low, high = np.log10(positive[[0, -1]])
        axes.set_xscale("symlog", linthresh=positive[0], linscale=max(0.3, (high - low) / 7))
        powers = np.arange(math.ceil(low), math.floor(high) + 1)
        _label(axes, "x", Thinned([0, *10.0**powers]))


def symmetric_log_scale(axes: Axes, low: float, high: float) -> None:
    """Make the y axis linear within ±0.1 and logarithmic beyond, for values of either sign."""
    axes.set_yscale("symlog", linthresh=0.1)
    axes.set_ylim(2 * min(low, -0.05), 2 * max(high, 0.05))
    locator = SymmetricalLogLocator(linthresh=0.1, base=10)
    locator.set_params(numticks=7)
    _label(axes, "y", locator)


def tamed(axes: Axes, values: Floats) -> Floats:
    """Pull values far outside the axes nearer, since the renderer overflows on them."""
    bottom, top = axes.get_ylim()
    if axes.get_yscale() == "log":
        return np.clip(values, bottom / 1e12, top * 1e12)
    return np.clip(values, bottom - 1e3 * (top - bottom), top + 1e3 * (top - bottom))


def _is_logarithmic(grid: Floats) -> bool:
    """Say whether positive, sorted values are more evenly spread on a log axis than on a linear one."""
    if len(grid) < 3 or grid[-1] < 8 * grid[0]:
        return False
    even = np.linspace(0, 1, len(grid))
    linear, log = (np.abs((x - x[0]) / (x[-1] - x[0]) - even).mean() for x in (grid, np.log(grid)))
    return bool(log < linear)


def _label(axes: Axes, side: Side, locator: Locator, formatter: Formatter | None = None) -> None:
    axis = axes.xaxis if side == "x" else axes.yaxis
    axis.set_major_locator(locator)
    axis.set_major_formatter(formatter or Numbers())
    axis.set_minor_locator(NullLocator())
