"""A grid of axes with titles above and legends below.

The geometry is worked out in inches, because matplotlib's layout engines draw the figure a second time.
"""

import math
import textwrap
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.transforms import ScaledTranslation, Transform

from regcli.plots.saving import Slide
from regcli.plots.theme import GREY

# Inches.
LEFT, RIGHT, BELOW, EDGE, BAR = 1.05, 0.35, 0.68, 0.15, 1.6
LEGEND_HANDLE = 0.56
# Points.
TITLE, LABEL, SMALL = 14, 13, 11
LINE = 1.25 / 72  # inches a line for each point of font size


@dataclass
class Cell:
    """One axes and the text around it, all of which is drawn as typed."""

    axes: Axes
    title: str = ""
    subtitle: str = ""
    xlabel: str = ""
    ylabel: str = ""
    legend: dict[str, Artist] = field(default_factory=dict)
    key: dict[str, Artist] = field(default_factory=dict)  # marks, which the legend explains last
    bar: Axes | None = None
    bar_label: str = ""


class Sheet:
    def __init__(
        self, count: int, columns: int = 0, size: tuple[float, float] | None = None, indent: float = 0
    ) -> None:
        """Make `count` cells, row by row. In inches, `size` is of one axes and `indent` a left margin."""
        self.indent = indent
        self.columns = columns or (count if count <= 3 else 2 if count == 4 else 3 if count <= 9 else 4)
        self.width, self.height = size or {1: (7.4, 4.4), 2: (5.0, 3.9)}.get(self.columns, (3.9, 3.1))
        self.figure = Slide()
        self.cells = [Cell(self.figure.add_axes((0, 0, 1, 1))) for _ in range(count)]
        self.note = ""  # a line under the whole figure

    def add_bar(self, cell: Cell, label: str = "") -> Axes:
        """Return narrow axes at the right of a cell, for a colour bar."""
        cell.bar, cell.bar_label = self.figure.add_axes((0, 0, 1, 1)), label
        return cell.bar

    def finish(self) -> Figure:
        """Write the text of every cell, and size the figure so that all of it fits."""
        rows = [self.cells[start : start + self.columns] for start in range(0, len(self.cells), self.columns)]
        lefts = [LEFT + self.indent]
        for column in range(self.columns):
            barred = any(cell.bar for cell in self.cells[column :: self.columns])
            lefts.append(lefts[-1] + self.width + (BAR if barred else RIGHT) + LEFT)
        width = lefts[-1] - LEFT
        bottoms, top = [], self._write_note(width)
        for row in reversed(rows):
            bottoms.append(top + max(self._write_below(cell) for cell in row))
            top = bottoms[-1] + self.height + max(self._write_above(cell) for cell in row) + EDGE
        self.figure.set_size_inches(width, top)
        for row, bottom in zip(reversed(rows), bottoms, strict=True):
            for cell, left in zip(row, lefts, strict=False):
                self._place(cell.axes, left, bottom, self.width)
                if cell.bar:
                    self._place(cell.bar, left + self.width + 0.2, bottom, 0.18)
        return self.figure

    def _place(self, axes: Axes, left: float, bottom: float, width: float) -> None:
        across, up = self.figure.get_size_inches()
        axes.set_position((left / across, bottom / up, width / across, self.height / up))

    def _shifted(self, axes: Axes, right: float, up: float) -> Transform:
        return axes.transAxes + ScaledTranslation(right, up, self.figure.dpi_scale_trans)

    def _write_note(self, width: float) -> float:
        if not self.note:
            return EDGE / 2
        lines = wrap(self.note, width - 2 * EDGE, SMALL)
        inches = self.figure.dpi_scale_trans
        self.figure.text(EDGE, EDGE, "\n".join(lines), size=SMALL, color=GREY, va="bottom", transform=inches)
        return EDGE + len(lines) * SMALL * LINE

    def _write_above(self, cell: Cell) -> float:
        """Write the subtitle and the title, and return the height that they take."""
        height = 0.12
        for text, size, colour in ((cell.subtitle, SMALL, GREY), (cell.title, TITLE, None)):
            if lines := wrap(text, self.width + RIGHT / 2, size):
                place = self._shifted(cell.axes, 0, height)
                cell.axes.text(0, 1, "\n".join(lines), size=size, color=colour, va="bottom", transform=place)
                height += len(lines) * size * LINE + 0.03
        # A title that has a place of its own spares matplotlib a search for one.
        cell.axes.set_title("", y=1)
        return height

    def _write_below(self, cell: Cell) -> float:
        """Write the axis labels and the legend, and return the height that they take under the axes."""
        axes = cell.axes
        lines = wrap(cell.xlabel, self.width + RIGHT, LABEL)
        axes.set_xlabel("\n".join(lines))
        axes.xaxis.set_label_coords(0.5, 0, self._shifted(axes, 0, -0.34))
        axes.set_ylabel("\n".join(wrap(cell.ylabel, self.height + BELOW, LABEL, most=2)), va="center")
        ticks = axes.yaxis.get_major_formatter().format_ticks(list(axes.yaxis.get_majorticklocs()))
        gap = 0.3 + 0.1 * max(map(len, ticks), default=0) + 0.1 * axes.get_ylabel().count("\n")
        axes.yaxis.set_label_coords(0, 0.5, self._shifted(axes, -min(gap, LEFT - 0.2), 0))
        if cell.bar and cell.bar_label:
            cell.bar.set_ylabel(
                "\n".join(wrap(cell.bar_label, self.height + BELOW, LABEL, most=2)), va="center"
            )
            cell.bar.yaxis.set_label_coords(0, 0.5, self._shifted(cell.bar, BAR - 0.48, 0))
            cell.bar.set_title("", y=1)
        height = BELOW + (len(lines) - 1) * LABEL * LINE
        return height + self._write_legend(cell, height) if cell.legend or cell.key else height

    def _write_legend(self, cell: Cell, drop: float) -> float:
        room, entries = self.width + LEFT / 2, cell.legend | cell.key
        labels = ["\n".join(wrap(label, room - LEGEND_HANDLE, SMALL)) for label in entries]
        widths = [max(text_width(line, SMALL) for line in label.split("\n")) for label in labels]
        even = (math.ceil(len(labels) / rows) for rows in range(1, len(labels) + 1))
        columns = next(count for count in even if count == 1 or _legend_width(widths, count) <= room)
        rows = math.ceil(len(labels) / columns)
        legend = cell.axes.legend(
            entries.values(),
            ["-"] * len(labels),  # some versions drop a label that starts with an underscore
            ncols=columns,
            loc="upper center",
            bbox_to_anchor=(0.5, 0),
            bbox_transform=self._shifted(cell.axes, -LEFT / 8, -drop),
            borderaxespad=0,
            borderpad=0.1,
            columnspacing=1.3,
            handlelength=1.8,
            handleheight=1.1,
            handletextpad=0.5,
            labelspacing=0.3,
        )
        for text, label in zip(legend.get_texts(), labels, strict=True):
            text.set_text(label)
        return (rows + sum(label.count("\n") for label in labels)) * SMALL * 1.4 / 72 + EDGE / 2


def _legend_width(widths: list[float], columns: int) -> float:
    """Return the width of a legend that matplotlib fills column by column."""
    return sum(column.max() + LEGEND_HANDLE for column in np.array_split(widths, columns))


@lru_cache(1024)
def text_width(text: str, size: float) -> float:
    """Return the width of one line in inches."""
    return text_to_path.get_text_width_height_descent(text, FontProperties(size=size), False)[0] / 72


def wrap(text: str, inches: float, size: float, most: int = 6) -> list[str]:
    """Break text into lines that fit a width, ending with an ellipsis after `most` of them."""
    lines = [text] if text else []
    # No letter is wider than about 1.1 times the font size, so short text needs no measuring.
    if "\n" not in text and len(text) * 1.1 * size / 72 <= inches:
        return lines
    letters = len(text)
    while True:
        lines = textwrap.wrap(text, letters, max_lines=most, placeholder="…")
        widest = max((text_width(line, size) for line in lines), default=0)
        if widest <= inches or letters <= 2:
            return lines
        letters = max(2, min(letters - 1, int(max(map(len, lines)) * inches / widest)))
