"""A figure as a grid of cells, and its bytes."""

import math
import warnings
from collections.abc import Callable
from io import BytesIO
from typing import Any

import numpy as np
from matplotlib import rcParams, rcParamsDefault
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec

from regcli.plots.layout import Cell, TextLayout
from regcli.plots.text import in_common
from regcli.plots.theme import TYPE, styled
from regcli.tables.table import Floats

Pair = tuple[float, float]
# A cell's width and height in inches, with its text, by the number of columns.
SIZES = {1: (9.6, 6.0), 2: (6.7, 5.6), 3: (5.0, 4.7), 4: (4.3, 4.2)}
COLUMNS = {1: 1, 2: 2, 3: 3, 4: 2} | dict.fromkeys(range(5, 10), 3)  # by the number of cells
ALONE = (8.04, 5.6)  # the least for a cell that becomes a figure of its own
MOST_PIXELS = 25e6  # of one figure, which takes up to 20 bytes a pixel to draw
# Files hold no date, so that their bytes repeat. Light compression is three times as fast as the default.
SAVING: dict[str, dict[str, Any]] = {
    "png": {"pil_kwargs": {"compress_level": 1}},
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
}


class Slide(Figure):
    """A figure that is always drawn in the style that it was made in. A notebook shows it without pyplot."""

    def __init__(self, count: int = 1, columns: int = 0, size: Pair | None = None) -> None:
        """Make `count` cells, row by row. Unless `columns` is given, they are arranged to suit the figure."""
        super().__init__(layout="constrained")
        FigureCanvasAgg(self)
        self.flows = not columns
        self.columns = columns or COLUMNS.get(count, 4)
        self.cell_size = np.array(size or SIZES[min(self.columns, 4)])
        self.cells = [Cell(self.add_subplot(place)) for place in self._places(count)]
        self.title = self.note = ""  # lines above and under the whole figure
        self.zooms = False  # whether `ylim` applies although this is not the command's own figure
        self.style: dict[Any, Any] = {}

    def share_subtitles(self, cells: list[Cell], letters: int = 45) -> None:
        """If one of these cells' subtitles has more letters, move the settings that all list to the note."""
        subtitles = [cell.subtitle for cell in cells if cell.subtitle]
        if len(subtitles) > 1 and max(map(len, subtitles)) > letters:
            common = in_common(subtitles)
            for cell in cells:
                cell.subtitle = ", ".join(item for item in cell.subtitle.split(", ") if item not in common)
            self.note = ". ".join(filter(None, (", ".join(common), self.note)))

    def share_y(self) -> None:
        ends = np.array([cell.axes.get_ylim() for cell in self.cells])
        for cell in self.cells:
            cell.axes.set_ylim(ends.min(), ends.max())

    def keep(self, index: int) -> None:
        """Drop all cells but one."""
        kept = self.cells.pop(index)
        for cell in self.cells:
            for image in cell.axes.images:
                if image.colorbar:
                    image.colorbar.remove()
            cell.axes.remove()
        if kept.alone:
            kept.alone()
        self.cells, self.columns, self.cell_size = [kept], 1, np.maximum(self.cell_size, ALONE)

    def finish(self, style: dict[Any, Any], size: Pair | None, ylim: Pair | None) -> None:
        """Apply the drawing options, and write the cells' text."""
        self.style = style
        if not size and style["figure.figsize"] != rcParamsDefault["figure.figsize"]:
            size = style["figure.figsize"]
        if size and self.flows:
            self.columns = max(range(1, len(self.cells) + 1), key=lambda n: min(size / self._inches(n)))
        for cell, place in zip(self.cells, self._places(len(self.cells)), strict=True):
            cell.axes.set_subplotspec(place)
            if ylim and cell.zoom:
                cell.zoom(*ylim)
            cell.zoom = cell.alone = None  # They have served, and may be closures, which do not pickle.
        designed = self._inches(self.columns)
        self.set_size_inches(*size or designed)
        if self.title:
            self.suptitle(self.title)
        self.set_layout_engine(TextLayout(self, self.cells, self.note, designed))
        self._limit_pixels(self.get_size_inches())
        if style["savefig.bbox"] == "tight":  # The file may then be larger than the figure.
            self.draw_without_rendering()
            self._limit_pixels(np.array(self.get_tightbbox().padded(style["savefig.pad_inches"]).size))

    def _places(self, count: int) -> list[SubplotSpec]:
        grid = self.add_gridspec(math.ceil(count / self.columns), self.columns)
        return [grid[index] for index in range(count)]

    def _limit_pixels(self, inches: Floats) -> None:
        if self.dpi > (most := math.sqrt(MOST_PIXELS / inches.prod())):
            warnings.warn(
                f"a figure may have {MOST_PIXELS / 1e6:g} million pixels, so its resolution was lowered "
                f"from {self.dpi:g} dpi; use a smaller size, or the format svg or pdf",
                stacklevel=2,
            )
            self.set_dpi(most)
            self.style = self.style | {"savefig.dpi": most}

    def _inches(self, columns: int) -> Floats:
        """Return the size that the figure is designed for, with room for the legend of many curves."""
        legend = 0.1 * min(columns, 2) * max(max(len(cell.names) for cell in self.cells) - 4, 0)
        grid = np.array([columns, math.ceil(len(self.cells) / columns)])
        return np.asarray(grid * np.add(self.cell_size, (0, legend)) * rcParams["font.size"] / TYPE)

    def draw(self, renderer: Any) -> None:
        with styled(self.style), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # `add_fonts` has said so, once
            # `Figure.draw` lists the artists before it lays them out, which is too late to add a legend.
            if engine := self.get_layout_engine():
                engine.execute(self)
            self.set_layout_engine("none")
            try:
                super().draw(renderer)
            finally:
                self.set_layout_engine(engine)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with styled(self.style):
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> bytes:
        return render(self, "png")


Painter = Callable[[], Slide]
Painters = dict[str, Painter]


def render(figure: Figure, format: str) -> bytes:
    """Return the figure as a png, svg or pdf file."""
    file = BytesIO()
    figure.savefig(file, format=format, **SAVING[format])
    return file.getvalue()
