"""Labels inside the axes, put where they cover no curve and no other text. All geometry is in pixels."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.path import Path
from matplotlib.text import Text

from regcli.tables.table import Floats, Ints

# From half a label's width and height to its possible centres, (places, 2), the best first.
Places = Callable[[Floats], Floats]
SIDES = np.array([(0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1), (1, 0), (-1, 0)])


class Label(NamedTuple):
    words: str
    text: Text
    places: Places
    handle: Artist | None = None  # stands for it in the legend if there is no room; else it is left out


def beside(line: Line2D, at: float) -> Places:
    """Offer places that touch a line, starting from a share `at` of the way across the axes."""
    return partial(_beside, line, at)


def _beside(line: Line2D, at: float, half: Floats) -> Floats:
    assert line.axes is not None
    points = _trace(line, half[1] / 4)
    across = (points[:, 0] - line.axes.bbox.x0) / line.axes.bbox.width
    points = points[np.argsort(np.abs(across - at), kind="stable")][:: 1 + len(points) // 60]
    reach = [half + gap * half[1] for gap in (0.15, 0.6)]
    centres: Floats = points[:, None, None] + SIDES[:, None] * reach
    return centres.reshape(-1, 2)


def around(axes: Axes, x: float, y: float) -> Places:
    """Offer places close to a point, those below and above it first."""
    return partial(_around, axes, (x, y))


def _around(axes: Axes, point: tuple[float, float], half: Floats) -> Floats:
    reach = np.array([half + gap * half[1] for gap in (0.5, 1, 1.6)])
    centres: Floats = axes.transData.transform(point) + reach[:, None] * SIDES * (1, -1)
    return centres.reshape(-1, 2)


def between(axes: Axes, left: float, right: float, height: float, loose: bool = False) -> Places:
    """Offer places between two values of x, starting from their middle and a share of the axes' height.

    A `loose` label that is too wide reaches past them.
    """
    return partial(_between, axes, [(left, 0), (right, 0)], height, loose)


def _between(axes: Axes, ends: Any, height: float, loose: bool, half: Floats) -> Floats:
    x = np.clip(axes.get_xaxis_transform().transform(ends)[:, 0], *axes.bbox.intervalx)
    spare = np.ptp(x) / 2 - half[0]
    if spare < 0:
        if not loose:
            return np.empty((0, 2))
        spare -= 1  # a pixel further, against rounding
    shifts, heights = np.reshape(np.meshgrid(np.linspace(-1, 1, 9), np.linspace(0, 1, 51)), (2, -1))
    centres = np.column_stack([x.mean() + spare * shifts, axes.bbox.y0 + axes.bbox.height * heights])
    return centres[np.argsort(np.abs(heights - height) + 0.1 * np.abs(shifts), kind="stable")]


def place(axes: Axes, labels: list[Label]) -> list[Label]:
    """Move each hidden label to its best free place and show it. Return those that need a legend instead."""
    if not labels:
        return []
    step = 0.2 * float(labels[0].text.get_fontsize()) * axes.figure.dpi / 72  # also a label's margin
    traces: dict[Any, Floats] = {line: _trace(line, step) for line in axes.lines if line.get_visible()}
    taken = [text.get_window_extent().get_points() for text in axes.texts if text.get_visible()]
    for label in labels:
        label.text.set_visible(True)
        half = np.divide(label.text.get_window_extent().size, 2) + step
        centres = label.places(half)
        free = ((centres - half >= axes.bbox.min) & (centres + half <= axes.bbox.max)).all(axis=1)
        for low, high in taken:
            free &= ((centres + half <= low) | (centres - half >= high)).any(axis=1)
        centres = centres[free]
        gaps = partial(_gaps, axes, centres, half, step)
        far = gaps([points for line, points in traces.items() if line is not label.handle])
        merit = np.sign(far)
        if label.handle in traces:
            # Take the first place that is well clear of other curves, or else the first nearer to its own.
            near = gaps([traces[label.handle]])
            merit = (near > 0) * np.clip(far - near + 1, 0, 3)
        if merit.max(initial=0) > 0:
            centre = centres[merit.argmax()]
            label.text.set_position(tuple((centre - axes.bbox.min) / axes.bbox.size))
            taken.append(np.array([centre - half, centre + half]))
        else:
            label.text.set_visible(False)
    return [label for label in labels if label.handle and not label.text.get_visible()]


def _gaps(axes: Axes, centres: Floats, half: Floats, step: float, traces: list[Floats]) -> Ints:
    """Count the steps, up to 6, by which each box can grow before it covers a point. It is 0 if it does now.

    The points in a box are counted from four corners of a summed-area table.
    """
    size = np.divide(axes.bbox.size, step).astype(int) + 1

    def square(points: Floats) -> Ints:
        return ((points - axes.bbox.min) / step).round().astype(int).T

    table, grown = np.zeros(size + 1, np.int32), np.arange(6)[:, None, None]
    x, y = square(np.concatenate([np.empty((0, 2)), *traces]) + step / 2).clip(0, size[:, None])
    table[x, y] = 1
    table = table.cumsum(axis=0, out=table).cumsum(axis=1, out=table)
    left, bottom = np.maximum(square(centres - half) - grown, 0).swapaxes(0, 1)
    right, top = np.minimum(square(centres + half) + grown, size[:, None]).swapaxes(0, 1)
    inside = table[right, top] - table[left, top] - table[right, bottom] + table[left, bottom]
    return np.asarray(np.count_nonzero(inside == 0, axis=0))


def _trace(line: Line2D, step: float) -> Floats:
    """Return points all along the visible part of a line, or the corners of its markers if it has no line."""
    assert line.axes is not None
    path, box = line.get_transform().transform_path(line.get_path()), line.axes.bbox
    if line.get_linestyle() == "None":
        radius, points = line.get_markersize() * line.axes.figure.dpi / 144, np.asarray(path.vertices)
        inside = ((box.min <= points) & (points <= box.max)).all(axis=1)
        return np.reshape(points[inside, None] + radius * SIDES[2:6], (-1, 2))
    path = path.cleaned(remove_nans=True, clip=(box.x0, box.y0, box.x1, box.y1), simplify=True)
    corners, drawn = np.asarray(path.vertices), np.asarray(path.codes) == Path.LINETO
    lengths = np.hypot(*np.diff(corners, axis=0, prepend=0).T)
    distances = np.where(drawn, lengths, 0).cumsum()  # A gap in the line has no length.
    along = np.arange(0, distances[-1], step)
    return np.column_stack([np.interp(along, distances, side) for side in corners.T])
