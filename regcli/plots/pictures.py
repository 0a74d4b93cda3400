"""One data set: its target, its points and fits to them."""

import numpy as np
from matplotlib.lines import Line2D

from regcli.plots.scales import linear_scale, tamed
from regcli.plots.sheet import Cell
from regcli.plots.theme import GREY, INK
from regcli.tables.table import Floats, Table


def frame_picture(cell: Cell, *values: Floats) -> None:
    """Frame the given values with room to spare; a wild fit leaves the picture."""
    low, high = min(map(np.min, values)), max(map(np.max, values))
    room = 0.2 * (high - low) if high - low > 1e-9 else 1
    linear_scale(cell.axes, "x")
    linear_scale(cell.axes, "y")
    cell.axes.set(xlim=(-1.02, 1.02), ylim=(low - room, high + room), xticks=(-1, -0.5, 0, 0.5, 1))
    cell.xlabel, cell.ylabel = "x", "y"


def draw_target(cell: Cell, x: Floats, target: Floats) -> None:
    (cell.legend["target"],) = cell.axes.plot(x, target, color=GREY, linewidth=1.4)


def draw_data(cell: Cell, fit: Table, points: Table) -> None:
    """Frame and draw the target of a table of fits, and the points."""
    # A target of high degree shoots up at the very ends.
    frame_picture(cell, fit["target"][np.abs(fit["x"]) < 0.98], points["y"])
    draw_target(cell, fit["x"], fit["target"])
    if (np.abs(points["y"]) == 1).all():  # classes, which the sign of a curve decides
        cell.axes.axhline(0, color=GREY, linewidth=0.8, linestyle=":")
    (dots,) = cell.axes.plot(points["x"], points["y"], "o", color=INK, markerfacecolor="white", zorder=4)
    if len(points["x"]) > 200:
        dots.set(markersize=2, zorder=1, rasterized=True)
    cell.legend["data"] = dots


def draw_fit(cell: Cell, fit: Table, colour: str) -> Line2D:
    return cell.axes.plot(fit["x"], tamed(cell.axes, fit["fit"]), color=colour, zorder=3)[0]
