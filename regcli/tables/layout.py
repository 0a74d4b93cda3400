"""The layout of a user's file, learnt from its head.

The head is cut at each possible delimiter, and the cut that puts the most digits into numbers wins.
The header is then sought upwards from the first row that is surely data.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, filterfalse, islice, pairwise

from regcli.config.errors import InputError
from regcli.tables.spelling import (
    NO_NUMBER,
    PLAIN,
    SWAP_MARKS,
    commonest_mark,
    folded,
    is_date,
    is_number,
    is_prose,
    number,
)
from regcli.tables.text import SPACES, Record, TextFile, records

# The head is longer than any usual preamble (NIST's have 60 lines). Of a wide file it has fewer lines.
_HEAD_LINES, _HEAD_CHARACTERS, _LEAST_LINES = 300, 1 << 16, 12
_UNIT = re.compile(r"|[(\[].*[)\]]|[-%$€£]|°[CF]?|[kcmµ]?[gms][23²³]?|\w{1,3}/\w{1,3}|units?|years?|USD|EUR")


class Split:
    """The head, cut at one delimiter into several columns or, with none, left as one."""

    def __init__(self, head: dict[int, str], delimiter: str | None) -> None:
        self.delimiter = delimiter
        found = records(head.values(), delimiter or "\t", min(head, default=0))
        self.records = [record for record in found if not record.is_blank()]
        rows = [each.cells for each in self.records if not each.is_comment()]
        rows = [cells for cells in rows if (len(cells) > 1) == bool(delimiter)]
        # Rows with numbers give the width, since prose above the table may have any. Later rows win a tie.
        with_numbers = [cells for cells in rows if any(map(is_number, cells))]
        widths = Counter(map(len, reversed(with_numbers or rows)))
        self.width = max(widths, key=widths.__getitem__, default=1)
        self.rows = [cells for cells in rows if len(cells) == self.width]
        self.not_plain = set(filterfalse(PLAIN.fullmatch, chain(*self.rows)))
        self.words = set(filterfalse(number, self.not_plain))
        self.numbers = list(filterfalse(self.words.__contains__, chain(*self.rows)))
        # As a single column, "1,5" and "1 2" earn no digits: they are more likely two cells than one.
        whole = self.numbers if delimiter else filterfalse(re.compile(r",|\S \S").search, self.numbers)
        self.digits = sum(map("".join(whole).count, "0123456789"))
        self.is_table = not delimiter or 2 * len(self.rows) > len(self.records)


def _best_split(head: dict[int, str]) -> Split:
    """Choose the delimiter that puts the most digits into numbers."""
    text, single = "".join(head.values()), Split(head, None)
    splits = [Split(head, mark) for mark in "\t;|," if mark in text]
    best = max([*splits, single], key=lambda each: (each.digits, each.is_table))
    spaced = Split(head, SPACES)
    # Spaces also stand inside cells such as "Route 66", so they must explain the file better in two ways.
    wholly_numeric = len(spaced.numbers) >= spaced.width * (len(spaced.rows) - 1)
    fits_better = best is single or not best.digits or len(spaced.rows) > len(best.rows) or wholly_numeric
    if spaced.digits <= best.digits or not fits_better:
        return best
    # A column of "Jan 2026" is not two, unless it has two names.
    lacks_names = best is single and len(spaced.records[0].cells) != spaced.width
    return single if lacks_names and all(is_date(cell) for (cell,) in single.rows[1:]) else spaced


class Layout:
    """The delimiter, the decimal mark, the header and the columns that hold numbers."""

    def __init__(self, file: TextFile, skip_rows: int, headed: bool | None) -> None:
        self.file, self.head = file, _head(file, skip_rows + 1)
        self.split = split = _best_split(self.head)
        if not split.records:
            if long := [line for line, text in self.head.items() if len(text) > csv.field_size_limit()]:
                raise file.long_cell(long[0])
            after = f" after --skip-rows {skip_rows}" if skip_rows else ""
            raise InputError(f"{file.name}: the file is empty{after}")
        self.delimiter, self.columns = split.delimiter or "\t", list(zip(*split.rows, strict=True))
        # The decimal mark is put to a vote among the first 200 numbers that have a point or a comma.
        marked = islice((cell for cell in split.numbers if "." in cell or "," in cell), 200)
        self.decimal = commonest_mark(filter(None, map(number, marked)))  # None if either could be meant
        self.numeric = [at for at, cells in enumerate(self.columns) if self._mostly_numbers(cells)]
        # Numbers with no unit or grouping, which a library can parse.
        self.plain = {at for at in self.numeric if self._is_plain(self.columns[at])}
        self.start, self.header = self._top()
        # Where every cell is a word, the names look like any other row.
        self.header_guessed = headed is None and self.header is not None and not self.numeric
        if self.header_guessed and self._recurs():
            headed, self.header_guessed = False, False
        if headed and not self.header:
            self.header = next(each for each in split.records if each.line >= self.start)
            self.start = self.header.below
        elif headed is False and self.header:
            self.start, self.header = self.header.line, None
        self.width = len(self.header.cells) if self.header else split.width
        header_line = self.header.line if self.header else None
        # Where even the numbers are quoted, a quoted "NA" means no more than a bare one.
        self.quotes_all = bool(self.numeric) and self.head.get(self.start, "").count('"') == 2 * self.width
        self.skipped = [line for line, _ in split.records if line < self.start and line != header_line]

    def _recurs(self) -> bool:
        """Say whether most would-be names are also values of their columns.

        Copies of the whole row do not count, since files that were joined repeat their header.
        """
        names = self.header.cells if self.header else []
        others = zip(*(row for row in self.split.rows if row != names), strict=True)
        recurring = [name for name, column in zip(names, others, strict=False) if name and name in column]
        return 2 * len(recurring) >= len(names)

    def _mostly_numbers(self, cells: Sequence[str]) -> bool:
        words = list(filter(self.split.words.__contains__, cells))
        return len(cells) - len(words) >= max(1, _present(words) - 1)  # one word may be the name

    def _is_plain(self, cells: Sequence[str]) -> bool:
        if self.decimal is None and self.delimiter == ";" and any("." in cell for cell in cells[1:]):
            return False  # 2.104 may be 2104, and only the rest of the column can tell
        others = filter(self.split.not_plain.__contains__, cells)
        if self.decimal == ",":
            others = filter(lambda cell: not PLAIN.fullmatch(cell.translate(SWAP_MARKS)), cells)
        return 2 * _present(others) < len(cells)

    def _top(self) -> tuple[int, Record | None]:
        """Return the line at which data may begin, and the header. Look upwards from a sure row of data."""
        records = self.split.records
        first = next((at for at, record in enumerate(records) if self._is_data(record)), None)
        if first is None:  # nothing but words, so the first full row names them
            names = next((each for each in records if len(each.cells) == self.split.width), records[0])
            return names.below, names
        for at in reversed(range(first)):
            if header := self._as_header(records[at]):
                if at + 1 < first and self._is_dashes(records[at + 1]):
                    return records[at + 1].below, header
                return self._under(header, records[:at])
            if len(records[at].cells) != self.split.width and not self._is_row(records[at]):
                self._refuse_misfit(records[at], records[at + 1])
                break
        while first and self._is_row(records[first - 1]):
            first -= 1
        if self._numbers_are_names(*records[first : first + 50]):
            return records[first].below, records[first]
        return records[first].line, None

    def _count(self, cells: list[str]) -> tuple[int, int]:
        """Count the numbers and the words that stand in the numeric columns."""
        cells = [cells[at] for at in self.numeric if at < len(cells)]
        words = list(filterfalse(is_number, cells))
        return len(cells) - len(words), _present(words)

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
        if numbers and not is_prose(record.cells[0]):
            return True
        return not words and len(record.filled) > 1

    def _is_dashes(self, record: Record) -> bool:
        """Say whether this is a row of units in which most columns have none."""
        return all(
            _UNIT.fullmatch(cell.strip()) if at in self.numeric else cell.strip() in ("", "-")
            for at, cell in enumerate(record.cells)
        )

    def _as_header(self, record: Record) -> Record | None:
        cells = self._aligned(record)
        if cells is None:
            return None
        numbers, words = self._count(cells)
        used = [name for name, below in zip(cells, self.columns, strict=False) if any(map(str.strip, below))]
        # A title, or the names of groups of columns, leaves most cells empty, and the last one too.
        named = 2 * len(list(filter(str.strip, used))) > len(used) or used[-1].strip()
        return Record(record.line, cells) if named and words > numbers else None

    def _aligned(self, record: Record) -> list[str] | None:
        """Return the cells of a would-be header, one a column, if there is a way to line them up."""
        cells, width, spaced = record.cells, self.split.width, self.delimiter == SPACES
        line = self.head[record.line].strip()
        # The names may stand in a comment, or after a label such as "Data:".
        if spaced and len(cells) == width + 1 and (cells[0] == "#" or cells[0].endswith(":")):
            return cells[1:]
        if cells[0].startswith("# ") and not cells[0].startswith("# of "):
            cells = [cells[0][2:], *cells[1:]]
        if len(cells) == width and not (spaced and cells[0] == "#"):
            return cells
        if spaced and len(wide := re.split(r"\s{2,}|\t", line)) == width:  # names with spaces in them
            return wide
        from_r = line.startswith('"') or (self.delimiter in " \t" and _counts_up(self.columns[0]))
        if len(cells) == width - 1 and from_r and (width > 2 or " " not in line):
            return ["", *cells]  # R writes no name over its row names
        if spaced or len(cells) == 1:
            return None
        if len(cells) > width:  # the rows leave out empty cells at their ends
            return None if is_prose(cells[0]) else cells
        spare = self.columns[len(cells) :]
        return None if any(cell.strip() for column in spare for cell in column) else cells + [""] * len(spare)

    def _under(self, header: Record, above: list[Record]) -> tuple[int, Record]:
        """Settle two rows of words: a title and names, names and units, or names and a stray word."""
        if len(above) > 1 and all(cell.startswith('{"ImportId"') for cell in header.filled):
            # A Qualtrics survey has names, then questions, then these.
            return header.below, self._as_header(above[-2]) or header
        if above and above[-1].below == header.line and (upper := self._as_header(above[-1])):
            words = header.filled
            # Units repeat where names do not.
            repeats = len(set(words)) < len(words) and len(set(upper.filled)) == len(upper.filled)
            in_units = all(map(_UNIT.fullmatch, words)) or len(set(words)) == 1 or repeats
            if in_units and len(set(upper.filled)) > 1 and len(self.numeric) > 1:
                return header.below, upper
            lone = len(self.numeric) == 1 and len(upper.cells) == self.split.width
            if lone and not above[-1].is_comment() and not any(map(is_prose, upper.cells)):
                return header.line, upper
        return header.below, header

    def _refuse_misfit(self, record: Record, below: Record) -> None:
        """Names that do not match the rows mean that some cell has been split in two."""
        names, width = record.filled, self.split.width
        source, skip = self.file.name, f"give --skip-rows {record.line}"
        if self.delimiter == SPACES or record.is_comment() or any(map(is_prose, names)):
            return
        if len(names) > 1 and not any(map(is_number, names)):
            raise InputError(
                f"{source}:{record.line}: {len(names)} names, but line {below.line} has {width} cells; "
                f"put quotes around cells that hold a {self.delimiter!r}, or {skip} if this line is a title"
            )
        whole = all(re.fullmatch(r"-?\d+,\d+", ",".join(cells)) for cells in self.split.rows)
        if self.delimiter == "," and whole and " " not in names[0] and below.line == record.line + 1:
            raise InputError(
                f'{source}:{below.line}: "{",".join(below.cells)}" is two cells, or one with a decimal '
                f"comma; write decimal points, or {skip} if there are two columns"
            )

    def _numbers_are_names(self, first: Record, *rest: Record) -> bool:
        """Recognise years as names, and the 0, 1, 2, … of a data frame whose columns have none."""
        top = list(filter(is_number, first.filled))
        if len(top) < 2 or not rest or not _counts_up(top):
            return False
        below = [cell for each in rest for cell in list(filter(is_number, each.filled))[-len(top) :]]
        if 1900 <= int(top[0]) <= 2100:
            return not any(re.fullmatch(r"(19|20)\d\d", cell) for cell in below)
        unnamed_index = not first.cells[0].strip() and _counts_up(self.columns[0][1:])
        return top[0] == "0" and (unnamed_index or (len(top) > 2 and all("." in cell for cell in below)))


def _present(cells: Iterable[str]) -> int:
    """Count the cells that are not missing."""
    return sum(folded(cell) not in NO_NUMBER for cell in cells)


def _counts_up(cells: Sequence[str]) -> bool:
    if not all(re.fullmatch(r"[0-9]{1,9}", cell.strip()) for cell in cells):
        return False
    return all(int(after) == int(before) + 1 for before, after in pairwise(cells))


def _head(file: TextFile, first: int) -> dict[int, str]:
    """Return the first lines by their numbers."""
    with file.lines(first) as lines:
        head = lines.readlines(_HEAD_CHARACTERS)
        head += islice(lines, max(_LEAST_LINES - len(head), 0))
    return dict(enumerate(head[:_HEAD_LINES], first))
