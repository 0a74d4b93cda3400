"""Columns as they are held between parsing and use. They grow in place, so a file is held only once."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import nan

import numpy as np

from regcli.tables.table import Floats, Ints


@dataclass(frozen=True)
class Cells:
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

    def text_at(self, row: int) -> str:
        at = int(np.searchsorted(self.rows, row))
        if at < len(self.rows) and self.rows[at] == row:
            return self.texts[int(self.codes[at])]
        return repr(float(self.plain[row]))

    def head(self, length: int) -> "Cells":
        count = int(np.searchsorted(self.rows, length))
        codes = self.codes[:count]
        return Cells(self.plain[:length], self.rows[:count], codes, self.texts[: codes.max(initial=-1) + 1])

    def pick(self, rows: Ints) -> "Cells":
        """Return these rows, which are in order."""
        kept = np.isin(self.rows, rows)
        others = text_cells([self.texts[code] for code in self.codes[kept].tolist()])
        return replace(others, plain=self.plain[rows], rows=np.searchsorted(rows, self.rows[kept]))


class Numbers:
    """A column of plain numbers, and the text of each cell that is not one."""

    def __init__(self) -> None:
        self._values = array("d")
        self.odd: dict[int, str] = {}  # by row

    def cells(self) -> Cells:
        odd = text_cells(list(self.odd.values()))
        return replace(odd, plain=np.frombuffer(self._values), rows=np.array(list(self.odd), dtype=np.intp))

    def add_values(self, values: Floats, cells: Sequence[str] | None = None) -> None:
        if not (finite := np.isfinite(values)).all():
            for row in np.flatnonzero(~finite).tolist():
                self.odd[len(self._values) + row] = cells[row] if cells else str(values[row])
        self._values.frombytes(values.tobytes())

    def add_cells(self, cells: Sequence[str]) -> None:
        self.add_values(np.fromiter(map(_float, cells), float, len(cells)), cells)


class Texts:
    """A column of any text: each distinct cell once, and a code for each row."""

    def __init__(self) -> None:
        self._codes = array("q")
        self._known: dict[str, int] = {}

    def cells(self) -> Cells:
        codes = np.frombuffer(self._codes, dtype=np.int64)
        return Cells(np.broadcast_to(nan, len(codes)), np.arange(len(codes)), codes, list(self._known))

    def add_cells(self, cells: Sequence[str]) -> None:
        for cell in dict.fromkeys(cells):
            self._known.setdefault(cell, len(self._known))
        self._codes.extend(map(self._known.__getitem__, cells))


Store = Numbers | Texts


def text_cells(cells: Sequence[str]) -> Cells:
    store = Texts()
    store.add_cells(cells)
    return store.cells()


def _float(cell: str) -> float:
    try:
        return nan if "_" in cell else float(cell)  # Python reads 2024_01 as a number
    except ValueError:
        return nan
