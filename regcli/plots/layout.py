"""A cell of a figure, and the text around it, which is fitted to the figure's size whenever it is drawn.

matplotlib's constrained layout positions the axes. This module adds what that lacks: it scales and wraps
the text, chooses the columns of legends, and puts labels on the curves. Lengths are in points.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import Transform, offset_copy

from regcli.plots.placing import Label, Places, beside, place
from regcli.plots.scales import linear_scale
from regcli.plots.text import typeset, width_of, wrap
from regcli.plots.theme import GREY, PALETTE, Look
from regcli.tables.table import Floats

LegendEntries = dict[str, Artist]
# Type keeps its size while the figure is between these multiples of its design, and scales beyond them.
SMALLEST, LARGEST = 1 / 1.2, 1.5
MOST_PASSES = 6  # of the layout; one or two usually serve
LINE = 1.2  # the height of a line of text, in ems
HANDLE = {"handlelength": 1.6, "handletextpad": 0.5, "columnspacing": 1.3}  # a legend's entry less its text
LEGEND: Any = {"loc": "upper center", "borderaxespad": 0, "borderpad": 0.1, "labelspacing": 0.3} | HANDLE


class Cell:
    """One axes and the text around it. Text is drawn as typed, but for the symbols marked by `maths`."""

    def __init__(self, axes: Axes) -> None:
        self.axes = axes
        self.title = self.subtitle = self.xlabel = self.ylabel = ""
        self.key: LegendEntries = {}  # marks, which are explained once for all cells
        self.table: list[tuple[str, list[str]]] = []  # under the axes: each row's colour and texts
        self.names: list[Label] = []
        self.notes: list[Label] = []
        # Takes the two limits of `ylim`. A cell that shows another quantity than the main one has none.
        self.zoom: Callable[[float, float], object] | None = self._set_ylim
        # Adds what the cell shares with others, such as a colour bar, when it becomes a figure of its own.
        self.alone: Callable[[], object] | None = None
        linear_scale(axes, "x")
        linear_scale(axes, "y")

    def plot(self, x: Any, y: Any, look: Look, key: str = "") -> Line2D:
        """Draw one line or set of marks, and explain it in the key if it is given words for that."""
        (line,) = self.axes.plot(x, y, **look)
        if key:
            self.key[key] = line
        return line

    def explain(self, words: str, look: Look) -> None:
        """Add to the key a look that several lines share, in grey."""
        grey: Look = look | {"color": GREY}
        self.key[words] = Line2D([], [], **grey)

    def name(self, line: Line2D, text: str, at: float = 0.9) -> None:
        """Label a curve near a share `at` of the way across or, if there is no room, in the legend."""
        self.names.append(Label(text, self._text(text, color=line.get_color()), beside(line, at), line))

    def note(
        self, text: str, places: Places, handle: Artist | None = None, key: str = "", **style: Any
    ) -> None:
        """Write a few words in the first free place or, failing that, in the key beside their `handle`.

        `key` gives fuller words for that case.
        """
        artist = self._text(text, **{"color": GREY, "size": "small"} | style)
        self.notes.append(Label(key or text, artist, places, handle))

    def _text(self, text: str, **style: Any) -> Text:
        style |= {"ha": "center", "va": "center", "in_layout": False, "zorder": 6}
        return self.axes.text(0.5, 0.5, text, transform=self.axes.transAxes, **style)

    def _set_ylim(self, low: float, high: float) -> None:
        if low <= 0 and self.axes.get_yscale() == "log":
            self.axes.set_yscale("linear")
            linear_scale(self.axes, "y")
        self.axes.set_ylim(low, high)


class TextLayout(ConstrainedLayoutEngine):
    """Constrained layout, in turn with fitting the text to the axes that it gives."""

    def __init__(self, figure: Figure, cells: list[Cell], note: str, designed: Floats) -> None:
        """Write the cells' text, at the size that suits a figure of the `designed` inches."""
        super().__init__(wspace=0, hspace=0)
        self.figure, self.cells, self.designed, self.scale = figure, cells, designed, 1.0
        self.note = figure.text(0.5, 0, note, size="x-small", color=GREY, ha="center", va="bottom")
        self.subtitles: dict[Cell, Text] = {}
        self.tables: dict[Cell, list[list[Text]]] = {}
        self.wrapped: dict[Text, tuple[str, str]] = {}  # each text as it was given and as it is drawn
        self.legends: dict[Artist, tuple[object, Legend | None]] = {}  # by owner, each with its plan
        for cell in cells:
            axes = cell.axes
            axes.set(title=cell.title, xlabel=cell.xlabel, ylabel=cell.ylabel)
            self.subtitles[cell] = axes.text(0.5, 1, cell.subtitle, size="small", color=GREY, ha="center")
            self.tables[cell] = [
                [axes.text(0.5, 0, text, size="small", color=colour) for text in row]
                for colour, row in cell.table
            ]
        self.titles = list(figure.texts)  # the note, and any title of the whole figure
        written = list(figure.texts)
        for axes in figure.axes:
            written += [*axes.texts, axes.title, axes.xaxis.label, axes.yaxis.label]
        for text in written:
            text.set(
                text=typeset(text.get_text(), text.get_fontproperties()), parse_math=True, linespacing=LINE
            )

    @property
    def em(self) -> float:
        return float(rcParams["font.size"] * self.scale)

    def execute(self, fig: Figure) -> None:
        """Lay the figure out, and again if that changes a line break or sends a label to a legend."""
        self._scale_type()
        self.set(w_pad=0.5 * self.em / 72, h_pad=0.4 * self.em / 72)
        in_legend = {label for cell in self.cells for label in cell.names[len(PALETTE) :]}
        self._fit_text(in_legend)
        for _ in range(MOST_PASSES):
            before = dict(self.wrapped), dict(self.legends)
            super().execute(fig)
            self._round_positions()
            for cell in self.cells:
                in_legend.update(_place_labels(cell, in_legend))
            self._fit_text(in_legend)
            if before == (self.wrapped, self.legends):
                break

    def _scale_type(self) -> None:
        """Scale type, lines and markers by the factor that the figure's size now calls for."""
        size = min(self.figure.get_size_inches() / self.designed)
        scale = size / min(max(size, SMALLEST), LARGEST)
        ratio, self.scale = scale / self.scale, scale
        if ratio == 1:
            return
        for text in set(self.figure.findobj(Text)):
            text.set_fontsize(ratio * float(text.get_fontsize()))
        handles = [each for cell in self.cells for each in cell.key.values()]
        handles += [note.handle for cell in self.cells for note in cell.notes if note.handle]
        for line in {line for each in (self.figure, *handles) for line in each.findobj(Line2D)}:
            line.set(linewidth=ratio * line.get_linewidth(), markersize=ratio * line.get_markersize())
            line.set_markeredgewidth(ratio * line.get_markeredgewidth())
        for axes in self.figure.findobj(Axes):
            for axis in axes.xaxis, axes.yaxis:
                tick: Any = axis.majorTicks[0]
                axis.set_tick_params(labelsize=tick.label1.get_fontsize(), pad=ratio * tick.get_pad())
                axis.labelpad *= ratio

    def _round_positions(self) -> None:
        """The solver's last digits differ from run to run, and would change the bytes of an SVG file."""
        for axes in filter(Axes.get_in_layout, self.figure.axes):
            axes.set_position(tuple(np.round(axes.get_position(original=True).bounds, 5)))
            axes.set_in_layout(True)  # which `set_position` clears
            axes.apply_aspect()

    def _fit_text(self, in_legend: set[Label]) -> None:
        for axes in self.figure.axes:
            width, height = self._size(axes) + self.em
            self._wrap(axes.title, width)
            self._wrap(axes.xaxis.label, width)
            self._wrap(axes.yaxis.label, height, most=3)
        self._fit_titles()
        legends = [_entries(cell.names, in_legend) for cell in self.cells]
        key: LegendEntries = {}
        for cell in self.cells:
            key |= _entries(cell.notes, in_legend) | cell.key
        # A legend that all cells have in common joins the key, so that it is drawn once.
        needed = list(filter(None, legends))
        looks = {str([(name, line.get_color()) for name, line in each.items()]) for each in needed}
        if len(looks) == 1 and (len(self.cells) == 1 or len(needed) > 1):
            key, legends = needed[0] | key, [{}] * len(legends)
        for cell, entries in zip(self.cells, legends, strict=True):
            self._fit_below(cell, entries)
        self._fit_foot(key)

    def _fit_titles(self) -> None:
        """Put each subtitle above its axes, and all titles above the tallest subtitle."""
        for cell, subtitle in self.subtitles.items():
            self._wrap(subtitle, self._size(cell.axes)[0])
            subtitle.set_transform(self._shifted(cell.axes, 0, 0.5 * self.em))
        for cell in self.cells:
            level = cell.axes.get_position().y1
            in_row = (text for each, text in self.subtitles.items() if each.axes.get_position().y1 == level)
            rise = max(map(_height, in_row))
            title = cell.axes.title
            title.set_transform(self._shifted(cell.axes, 0, rise + 0.65 * float(title.get_fontsize())))

    def _fit_below(self, cell: Cell, entries: LegendEntries) -> None:
        """Put a cell's table, and then its own legend, under its x axis."""
        axes = cell.axes
        legend = self._legend(axes, entries, self._size(axes)[0])
        if legend or cell.table:
            axis = axes.xaxis.get_tightbbox() or axes.bbox
            bottom = self._fit_table(cell, (axis.y0 - axes.bbox.y0) * 72 / self.figure.dpi)
            if legend:
                legend.set_bbox_to_anchor((0.5, 0), self._shifted(axes, 0, bottom - 0.5 * self.em))

    def _fit_table(self, cell: Cell, top: float) -> float:
        """Align the names at the left and the numbers at the right, and return the table's lower edge."""
        rows, em, room = self.tables[cell], self.em, self._size(cell.axes)[0]
        if not rows:
            return top
        widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
        for name, *numbers in rows:
            self._wrap(name, max(room - sum(widths[1:]) - 0.8 * em * len(numbers), 5 * em), most=3)
        widths[0] = max(_width(row[0]) for row in rows)
        gap = np.clip((room - sum(widths)) / (len(widths) - 1), 0.6 * em, 1.6 * em)
        rights = np.cumsum(np.add(widths, gap)) - gap
        for row in rows:
            top -= 0.2 * em + max(map(_height, row))
            for text, x in zip(row, [0, *rights[1:]], strict=True):
                text.set_transform(self._shifted(cell.axes, x - rights[-1] / 2, top))
                text.set_horizontalalignment("right" if x else "left")
        return top

    def _fit_foot(self, key: LegendEntries) -> None:
        """Put the note at the very bottom and the key above it, and leave the rest to the axes."""
        (width, height), pad = self._size(self.figure), 0.4 * self.em
        for text in self.titles:
            self._wrap(text, width - 2 * pad)
        self.note.set_y(pad / height)
        foot = _height(self.note) + pad
        if legend := self._legend(self.figure, key, width - 2 * pad):
            foot += legend.get_window_extent().height * 72 / self.figure.dpi
            legend.set_bbox_to_anchor((0.5, foot / height))
        share = min(foot / height, 0.5)
        self.set(rect=(0, share, 1, 1 - share))

    def _legend(self, owner: Axes | Figure, entries: LegendEntries, room: float) -> Legend | None:
        """Return a legend of as few rows as fit, which is the last one made unless it has to change."""
        plan, legend = self.legends.get(owner, (None, None))
        removed_by_user = legend and legend not in owner.get_children()
        if removed_by_user or not (legend or entries):
            return None
        font = FontProperties(size=rcParams["legend.fontsize"])
        font.set_size(size := font.get_size_in_points() * self.scale)
        handle = size * sum(HANDLE.values())
        texts = [wrap(typeset(label, font), room - handle / 2, font, most=3) for label in entries]
        widths = np.array([width_of(text, font) + handle for text in texts])
        counts = (math.ceil(len(texts) / rows) for rows in range(1, len(texts) + 1))
        fitting = (n for n in counts if sum(map(max, np.array_split(widths, n))) <= room + handle / 3)
        columns = next(fitting, 1)
        if plan != (texts, columns, size):
            if legend:
                legend.remove()
            legend = (
                owner.legend(entries.values(), texts, ncols=columns, prop=font, **LEGEND) if texts else None
            )
            for text in legend.get_texts() if legend else ():
                text.set_parse_math(True)
            self.legends[owner] = (texts, columns, size), legend
        return legend

    def _wrap(self, text: Text, room: float, most: int = 4) -> None:
        given, drawn = self.wrapped.get(text, ("", ""))
        if text.get_text() != drawn:  # The text is new, or the user has edited it.
            given = text.get_text()
        text.set_text(wrap(given, room, text.get_fontproperties(), most))
        self.wrapped[text] = given, text.get_text()

    def _size(self, owner: Axes | Figure) -> Floats:
        return np.asarray(np.multiply(owner.bbox.size, 72 / self.figure.dpi))

    def _shifted(self, axes: Axes, x: float, y: float) -> Transform:
        """Return the axes' own coordinates, moved by some points."""
        return offset_copy(axes.transAxes, self.figure, x, y, units="points")


def _place_labels(cell: Cell, in_legend: set[Label]) -> list[Label]:
    """Place a cell's labels, and return those that need a legend. Its curves all do, or none."""
    labels = [*cell.notes, *cell.names]
    for label in labels:
        label.text.set_visible(False)
    crowded = not in_legend.isdisjoint(cell.names)
    wanted = cell.notes if crowded else labels
    unplaced = place(cell.axes, [label for label in wanted if label not in in_legend])
    if crowded or any(label in cell.names for label in unplaced):
        for label in cell.names:
            label.text.set_visible(False)
        unplaced += cell.names
    return unplaced


def _width(text: Text) -> float:
    return width_of(text.get_text(), text.get_fontproperties())


def _height(text: Text) -> float:
    return len(text.get_text().splitlines()) * LINE * float(text.get_fontsize())


def _entries(labels: list[Label], in_legend: set[Label]) -> dict[str, Any]:
    return {label.words.replace("\n", " "): label.handle for label in labels if label in in_legend}
