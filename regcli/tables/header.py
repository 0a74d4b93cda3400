"""Finding where the table starts in the head of a file, and which row names its columns."""

import re
from dataclasses import dataclass
from itertools import pairwise

from regcli.config.errors import InputError
from regcli.tables.delimiter import Split
from regcli.tables.records import SPACES, Record
from regcli.tables.spelling import NO_NUMBER, folded, is_number

_UNIT = re.compile(r"|[(\[].*[)\]]|[-%$€£]|°[CF]?|[kcmµ]?[gms][23²³]?|\w{1,3}/\w{1,3}|units?|years?|USD|EUR")
_PROSE = re.compile(r"\S+\s+\S+\s+\S|:|^\(.*\)$")


@dataclass(frozen=True)
class Top:
    start: int  # the line at which data may begin
    header: Record | None  # with one cell a column
    numeric: list[int]  # the columns that hold mostly numbers


def is_prose(cell: str) -> bool:
    return _PROSE.search(cell) is not None


def find_top(split: Split, lines: dict[int, str], source: str) -> Top:
    return _Search(split, lines, source).top()


class _Search:
    """Finds the first row that is surely data, and looks upwards from it."""

    def __init__(self, split: Split, lines: dict[int, str], source: str) -> None:
        self.split, self.lines, self.source = split, lines, source
        self.columns = list(zip(*split.rows, strict=True))
        self.numeric = [at for at, cells in enumerate(self.columns) if _mostly_numbers(cells)]

    def top(self) -> Top:
        records = self.split.records
        first = next((at for at, record in enumerate(records) if self._is_data(record)), None)
        if first is None:  # nothing but words, so the first full row names them
            names = next((each for each in records if len(each.cells) == self.split.width), records[0])
            return Top(names.below, names, self.numeric)
        for at in reversed(range(first)):
            if header := self._as_header(records[at]):
                if at + 1 < first and self._is_dashes(records[at + 1]):
                    return Top(records[at + 1].below, header, self.numeric)
                return self._under(header, records[:at])
            if len(records[at].cells) != self.split.width and not self._is_row(records[at]):
                self._refuse_misfit(records[at], records[at + 1])
                break
        while first and self._is_row(records[first - 1]):
            first -= 1
        if self._numbers_are_names(records[first : first + 50]):
            return Top(records[first].below, records[first], self.numeric)
        return Top(records[first].line, None, self.numeric)

    def _count(self, cells: list[str]) -> tuple[int, int]:
        """Count the numbers and the words that stand in the numeric columns."""
        present = [cells[at] for at in self.numeric if at < len(cells) and folded(cells[at]) not in NO_NUMBER]
        numbers = sum(map(is_number, present))
        return numbers, len(present) - numbers

    def _is_data(self, record: Record) -> bool:
        numbers, words = self._count(record.cells)
        fits = len(record.cells) == self.split.width and not record.is_comment()
        return fits and not words and 2 * numbers > len(self.numeric)

    def _is_row(self, record: Record) -> bool:
        """Say whether this is data with a fault, which must be reported and not skipped as a title."""
        if record.is_comment():
            return False
        if len(record.cells) != self.split.width:
            numbers = sum(map(is_number, record.filled))
            return numbers == len(record.filled) or (numbers > 1 and not is_prose(record.cells[0]))
        numbers, words = self._count(record.cells)
        return (numbers > 0 and not is_prose(record.cells[0])) or (not words and len(record.filled) > 1)

    def _is_dashes(self, record: Record) -> bool:
        """A row of units in which most columns have none."""
        return all(
            _UNIT.fullmatch(cell.strip()) if at in self.numeric else cell.strip() in ("", "-")
            for at, cell in enumerate(record.cells)
        )

    def _as_header(self, record: Record) -> Record | None:
        cells = self._aligned(record)
        if cells is None:
            return None
        numbers, words = self._count(cells)
        used = [
            name for name, column in zip(cells, self.columns, strict=False) if any(map(str.strip, column))
        ]
        named = 2 * sum(bool(name.strip()) for name in used) > len(used) or bool(used[-1].strip())
        return Record(record.line, cells) if named and words > numbers else None

    def _aligned(self, record: Record) -> list[str] | None:
        """Return the cells of a would-be header, one a column, if there is a way to line them up."""
        cells, width, spaced = record.cells, self.split.width, self.split.delimiter == SPACES
        line = self.lines[record.line].strip()
        if spaced and len(cells) == width + 1 and (cells[0] == "#" or cells[0].endswith(":")):
            return cells[1:]
        if cells[0].startswith("# ") and not cells[0].startswith("# of "):
            cells = [cells[0][2:], *cells[1:]]
        if len(cells) == width and not (spaced and cells[0] == "#"):
            return cells
        if spaced and len(wide := re.split(r"\s{2,}|\t", line)) == width:  # names with spaces in them
            return wide
        from_r = line.startswith('"') or (self.split.delimiter in " \t" and _counts_up(self.columns[0]))
        if len(cells) == width - 1 and from_r and (width > 2 or " " not in line):
            return ["", *cells]  # R writes no name over its row names
        if spaced or len(cells) == 1:
            return None
        if len(cells) > width:  # the rows leave out empty cells at their ends
            return None if is_prose(cells[0]) else cells
        spare = self.columns[len(cells) :]
        return None if any(cell.strip() for column in spare for cell in column) else cells + [""] * len(spare)

    def _under(self, header: Record, above: list[Record]) -> Top:
        """Settle two rows of words: a title and names, names and units, or names and a stray word."""
        if above and above[-1].below == header.line and (upper := self._as_header(above[-1])):
            words = header.filled
            in_units = all(_UNIT.fullmatch(cell.strip()) for cell in header.cells) or len(set(words)) == 1
            if in_units and len(set(upper.filled)) > 1 and len(self.numeric) > 1:
                return Top(header.below, upper, self.numeric)
            lone = len(self.numeric) == 1 and len(upper.cells) == self.split.width
            if lone and not above[-1].is_comment() and not any(map(is_prose, upper.cells)):
                return Top(header.line, upper, self.numeric)
        return Top(header.below, header, self.numeric)

    def _refuse_misfit(self, record: Record, below: Record) -> None:
        """Names that do not match the rows mean that some cell has been split in two."""
        names, width = record.filled, self.split.width
        if self.split.delimiter == SPACES or record.is_comment() or any(map(is_prose, names)):
            return
        if len(names) > 1 and not any(map(is_number, names)):
            raise InputError(
                f"{self.source}:{record.line}: {len(names)} names, but line {below.line} has {width} cells; "
                f"put quotes around cells that hold a {self.split.delimiter!r}, "
                f"or give --skip-rows {record.line} if this line is a title"
            )
        whole = all(re.fullmatch(r"-?\d+,\d+", ",".join(cells)) for cells in self.split.rows)
        if self.split.delimiter == "," and whole and " " not in names[0] and below.line == record.line + 1:
            raise InputError(
                f'{self.source}:{below.line}: "{",".join(below.cells)}" is two cells, or one with a decimal '
                f"comma; write decimal points, or give --skip-rows {record.line} if there are two columns"
            )

    def _numbers_are_names(self, records: list[Record]) -> bool:
        """Recognise years as names, and the 0, 1, 2, … of a data frame whose columns have none."""
        top, *rest = [[cell.strip() for cell in record.cells if is_number(cell)] for record in records]
        if len(top) < 2 or not rest or not _counts_up(top):
            return False
        below = [cell for cells in rest for cell in cells[-len(top) :]]
        if 1900 <= int(top[0]) <= 2100:
            return not any(re.fullmatch(r"(19|20)\d\d", cell) for cell in below)
        unnamed_index = not records[0].cells[0].strip() and _counts_up(self.columns[0][1:])
        return top[0] == "0" and (unnamed_index or (len(top) > 2 and all("." in cell for cell in below)))


def _mostly_numbers(cells: tuple[str, ...]) -> bool:
    others = [cell for cell in cells if not is_number(cell)]
    return len(cells) - len(others) >= max(1, sum(folded(cell) not in NO_NUMBER for cell in others) - 1)


def _counts_up(cells: tuple[str, ...] | list[str]) -> bool:
    if not all(re.fullmatch(r"[0-9]{1,9}", cell.strip()) for cell in cells):
        return False
    return all(int(after) == int(before) + 1 for before, after in pairwise(cells))
