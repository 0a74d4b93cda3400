"""Finding what separates the cells of a file: the split that leaves the most digits in whole numbers."""

from collections import Counter
from dataclasses import dataclass

from regcli.tables.records import SPACES, Record, records
from regcli.tables.spelling import is_number, number


@dataclass(frozen=True)
class Split:
    delimiter: str
    records: list[Record]  # those that are not blank
    width: int  # the commonest number of cells
    rows: list[list[str]]  # the records of that width
    numbers: list[str]  # their cells that are numbers

    @property
    def digits(self) -> int:
        return _digits(self.numbers)

    def decimal_mark(self) -> str | None:
        """Return the mark that the numbers show, or None if they could be read with either."""
        readings = (number(cell) for cell in self.numbers[:2000])
        votes = Counter(mark for each in readings if each and len(each.values) == 1 for mark in each.values)
        return max(".,", key=votes.__getitem__) if votes else None


def best_split(head: list[str], first: int) -> Split:
    text = "".join(head)
    splits = [_split(head, first, mark, range(2, 1 << 30)) for mark in "\t;|," if mark in text]
    single = _split(head, first, "\t", range(1, 2))
    best = max([*splits, single], key=lambda split: _merit(split, single))
    spaced = _split(head, first, SPACES, range(2, 1 << 30))
    # Spaces also stand inside cells such as "Route 66", so they must explain the file better in two ways.
    wholly_numeric = len(spaced.numbers) >= spaced.width * (len(spaced.rows) - 1)
    fits_better = best is single or not best.digits or len(spaced.rows) > len(best.rows) or wholly_numeric
    return spaced if spaced.digits > _merit(best, single)[0] and fits_better else best


def _merit(split: Split, single: Split) -> tuple[int, bool]:
    if split is single:  # "1,5" is two cells before it is one, and "1 2" likewise
        plain = [cell for cell in split.numbers if "," not in cell and " " not in cell.strip()]
        return _digits(plain), True
    return split.digits, 2 * len(split.rows) > len(split.records)


def _digits(cells: list[str]) -> int:
    return sum(map("".join(cells).count, "0123456789"))


def _split(head: list[str], first: int, delimiter: str, widths: range) -> Split:
    found = [record for record in records(head, delimiter, first) if not record.is_blank()]
    rows = [record.cells for record in found if len(record.cells) in widths and not record.is_comment()]
    # Rows with numbers speak for the table; prose above it may have any width.
    numeric = [cells for cells in rows if any(map(is_number, cells))]
    counts = Counter(len(cells) for cells in reversed(numeric or rows))
    width = counts.most_common(1)[0][0] if counts else 1
    rows = [cells for cells in rows if len(cells) == width]
    return Split(delimiter, found, width, rows, [cell for cells in rows for cell in cells if is_number(cell)])
