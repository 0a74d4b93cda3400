"""The cells of a column as they were written, before it is known what they mean."""

import math
from array import array
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from regcli.tables.spelling import folded
from regcli.tables.table import Bools, Floats, Ints


class Cells(NamedTuple):
    """A whole column: its plain numbers, and every other cell as an index into `texts`."""

    plain: Floats  # not finite at the other cells
    rows: Ints  # of the other cells, in order
    codes: Ints
    texts: list[str]  # in order of first use

    def first_row(self, code: int) -> int:
        return int(self.rows[np.argmax(self.codes == code)])

    def counts(self) -> list[int]:
        counts: list[int] = np.bincount(self.codes, minlength=len(self.texts)).tolist()
        return counts

    def holds_only(self, words: Collection[str]) -> bool:
        return len(self.rows) == len(self.plain) and all(folded(text) in words for text in self.texts)

    def filled_with(self, values: Floats) -> Floats:
        """Return the plain numbers, and at each other cell the value of its text."""
        filled = self.plain.copy()
        filled[self.rows] = values[self.codes]
        return filled

    def among(self, words: Collection[str], unread: Bools) -> Bools:
        """Mark the rows that hold one of these words. Only the texts marked as `unread` are looked up."""
        listed = unread.copy()
        listed[unread] = [folded(self.texts[code]) in words for code in np.flatnonzero(unread)]
        rows = np.zeros(len(self.plain), bool)
        rows[self.rows] = listed[self.codes]
        return rows

    def text_at(self, row: int) -> str:
        at = int(self.rows.searchsorted(row))
        if at < len(self.rows) and self.rows[at] == row:
            return self.texts[int(self.codes[at])]
        return repr(float(self.plain[row]))

    def head(self, length: int) -> "Cells":
        if length == len(self.plain):
            return self
        count = int(np.searchsorted(self.rows, length))
        codes = self.codes[:count]
        return Cells(self.plain[:length], self.rows[:count], codes, self.texts[: codes.max(initial=-1) + 1])


class Store:
    """Gathers a column's `Cells`, block by block. Unless it is `numeric`, every cell is kept as text."""

    def __init__(self, numeric: bool) -> None:
        self.numeric = numeric
        self._plain, self._rows, self._codes = array("d"), array("q"), array("q")
        self._known: dict[str, int] = {}  # the code of each text

    def cells(self) -> Cells:
        rows, codes, texts = np.asarray(self._rows), np.asarray(self._codes), list(self._known)
        if self.numeric:
            return Cells(np.asarray(self._plain), rows, codes, texts)
        return Cells(np.broadcast_to(np.nan, len(codes)), np.arange(len(codes)), codes, texts)

    @property
    def clean(self) -> bool:
        """Whether it has had only finite numbers."""
        return self.numeric and not self._codes

    def add(self, cells: Sequence[str]) -> None:
        if self.numeric:
            self.add_numbers(np.fromiter(map(_float, cells), float, len(cells)), cells.__getitem__)
        else:
            self._add_texts(cells)

    def add_numbers(self, values: Floats, cell: Callable[[int], object]) -> None:
        """Add parsed numbers. Where one is not finite, `cell(row)` gives the text that is kept for it."""
        if rows := (~np.isfinite(values)).nonzero()[0].tolist():
            self._rows.extend(len(self._plain) + row for row in rows)
            self._add_texts([str(cell(row)) for row in rows])
        self._plain.frombytes(values.tobytes())

    def _add_texts(self, cells: Sequence[str]) -> None:
        for cell in dict.fromkeys(cells):
            self._known.setdefault(cell, len(self._known))
        self._codes.extend(map(self._known.__getitem__, cells))


def text_cells(cells: Sequence[str]) -> Cells:
    store = Store(numeric=False)
    store.add(cells)
    return store.cells()


def _float(cell: str) -> float:
    try:
        return math.nan if "_" in cell else float(cell)  # Python reads 2024_01 as a number
    except ValueError:
        return math.nan
