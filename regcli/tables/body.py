"""Parsing the rows of a file whose layout is known, a block of lines at a time.

NumPy parses them. It cannot say which rows it skipped or what was wrong with one, so a block that holds
a blank row, a comment or a fault is split into records, as the head was, to keep each row's line.
"""

from array import array
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from regcli.tables.layout import Layout
from regcli.tables.records import SPACES, Record, TextFile, records
from regcli.tables.spelling import SWAP_MARKS, folded
from regcli.tables.stores import Numbers, Store, Texts

_BLOCK_CHARACTERS = 1 << 18
_CHARACTERS_PER_COLUMN = 2000  # so that a block of a wide file has enough rows to be worth its loop


class Body:
    """The parsed rows. If the layout is `swapped`, so are the points and commas in their text."""

    def __init__(self, file: TextFile, layout: Layout) -> None:
        self.stores: list[Store] = [
            Numbers() if at in layout.plain else Texts() for at in range(layout.width)
        ]
        self.lines = array("q")
        self.ragged: dict[int, int] = {}  # the number of cells, by row, where it is wrong
        self.comments: list[int] = []  # their lines
        self._layout, self._source = layout, file.name
        self._delimiter = self.restore(layout.delimiter)
        self._names = [folded(self.restore(name)) for name in layout.header.cells] if layout.header else []
        self._line = layout.start
        size = max(_BLOCK_CHARACTERS, _CHARACTERS_PER_COLUMN * layout.width)
        with file.lines(layout.start) as rest:
            while block := list(self._swapped(rest.readlines(size))):
                if self._add_regular(block):
                    self.lines.extend(range(self._line, self._line + len(block)))
                    self._line += len(block)
                else:
                    self._add_records(block, self._swapped(rest))

    def restore(self, text: str) -> str:
        return text.translate(SWAP_MARKS) if self._layout.swapped else text

    def _swapped(self, lines: Iterable[str]) -> Iterable[str]:
        return map(self.restore, lines) if self._layout.swapped else lines

    def _add_regular(self, block: list[str]) -> bool:
        parsed = [isinstance(store, Numbers) and not store.odd for store in self.stores]
        text = "".join(block)
        # NumPy would take a padded quote for text, and with no number to parse it would accept any line.
        awkward = '"' in text and (block[-1].count('"') % 2 or (self._delimiter != SPACES and ' "' in text))
        if awkward or "#" in text or not any(parsed) or text.isspace():
            return False
        dtype = np.dtype([("", float if is_parsed else object) for is_parsed in parsed])
        try:
            delimiter = self._delimiter.strip(SPACES) or None
            rows = np.loadtxt(block, dtype, comments=None, delimiter=delimiter, quotechar='"', ndmin=1)
        except ValueError:
            return False
        if len(rows) != len(block):
            return False
        for store, field in zip(self.stores, dtype.names or (), strict=True):
            if isinstance(store, Numbers) and dtype[field].kind == "f":
                store.add_values(rows[field])
            else:
                store.add_cells(rows[field].tolist())
        return True

    def _add_records(self, block: list[str], rest: Iterable[str]) -> None:
        """A quoted cell may run on past the block, into the rest of the file."""
        first, end = self._line, self._line + len(block)
        rows = []
        for record in records(self._counted(chain(block, rest)), self._delimiter, first, self._source):
            if not (record.is_blank() or self._is_aside(record)):
                rows.append(self._fitted(record.cells))
                self.lines.append(record.line)
            if self._line >= end:
                break
        for store, cells in zip(self.stores, zip(*rows, strict=True), strict=False):
            store.add_cells(cells)

    def _counted(self, lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            self._line += 1
            yield line

    def _is_aside(self, record: Record) -> bool:
        """A comment, or the header again, as where files were joined."""
        if record.is_comment():
            self.comments.append(record.line)
            return True
        if [folded(record.cells[-1])] != self._names[-1:]:  # which settles nearly every row
            return False
        return list(map(folded, record.cells)) == self._names

    def _fitted(self, cells: list[str]) -> list[str]:
        width = self._layout.width
        if len(cells) == width:
            return cells
        if len(cells) > width:
            harmless = not "".join(cells[width:]).strip()
        else:  # some programs leave out empty cells at the end; a lost number could be any of them
            harmless = self._delimiter != SPACES and len(cells) > max(self._layout.numeric, default=width)
        if not harmless:
            self.ragged[len(self.lines)] = len(cells)
        return [*cells, *[""] * width][:width]
