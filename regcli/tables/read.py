"""The one reader of users' data files."""

import csv
import io
import os
import re
import struct
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, pairwise, repeat
from operator import eq
from pathlib import Path
from typing import TextIO

import numpy as np

from regcli.config.errors import InputError
from regcli.config.fit import DateOrder
from regcli.tables.cells import Cells, Store
from regcli.tables.layout import Layout, is_prose
from regcli.tables.saved import unguard
from regcli.tables.sheet import Sheet
from regcli.tables.spelling import NO_NUMBER, QUOTED_NA, SWAP_MARKS, folded, is_number, number, tidy
from regcli.tables.table import Floats
from regcli.tables.text import SPACES, Record, TextFile, records, split
from regcli.tables.words import counted

_BLOCK_CHARACTERS = 1 << 17  # about 15,000 numbers, whose Python objects take 0.5 MB
_LEAST_ROWS = 200  # in one loop over the columns, so that parsing them takes longer than the loop
_MOST_FOOTER = 20  # rows; each is compared with all the rows above it
_SUMMARY = re.compile(
    r"(?:(?:grand |sub-? ?)?total(?:s|e)?(?: \(.*\))?|sum|summe|gesamt|totaal|average|avg|mean|median):?"
)
_ROW_COUNT = re.compile(r"\(\d+ rows?\)")


def read_sheet(
    path: str | os.PathLike[str],
    *,
    skip_rows: int | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    dates: DateOrder | None = None,
) -> Sheet:
    file = TextFile(Path(path), encoding or "utf-8-sig")
    layout = Layout(file, skip_rows or 0, header)
    body = Body(layout)
    if not body.lines:
        remedy = "; if that line is data, give --no-header" if layout.header_guessed else ""
        raise InputError(f"{file.name}: there are no rows of data below line {layout.start - 1}{remedy}")
    footer = _footer(body.columns, layout)
    length = len(body.lines) - len(footer)
    columns, lines = [cells.head(length) for cells in body.columns], np.asarray(body.lines)[:length]
    names = [tidy(unguard(name)) for name in layout.header.cells] if layout.header else [""] * layout.width
    # A margin, or a delimiter at the end of each line, is no column.
    blank = [len(cells.rows) == length and not any(map(tidy, cells.texts)) for cells in columns]
    real = [at for at, name in enumerate(names) if name or not blank[at]]
    # Empty lines after the last row are padding, and not rows that were lost.
    body.left_out["empty"] = [line for line in body.left_out["empty"] if line < lines[-1]]
    left_out = {"above the table": layout.skipped} | body.left_out
    notes = [_left_out(numbers, reason) for reason, numbers in left_out.items() if numbers]
    for line, words in zip(body.lines[length:], footer, strict=True):
        notes.append(f'line {line} ("{words[:40]}") is not data, and is left out')

    def rows() -> Iterator[list[str]]:
        wanted = iter(lines)
        line = next(wanted)
        with file.lines(layout.start) as rest:
            for record in records(rest, layout.delimiter, layout.start):
                if record.line == line:
                    cells = record.cells + [""] * (layout.width - len(record.cells))
                    yield cells if len(real) == len(cells) else [cells[at] for at in real]
                    line = int(next(wanted, 0))

    def bare_lines() -> Iterator[str]:
        with file.lines(layout.start) as rest:
            yield from map(str.rstrip, islice(rest, length), repeat("\n"))

    bare = body.bare and len(real) == layout.width and lines[-1] == layout.start + length - 1
    stem = "column " if any(names) else "x"
    return Sheet(
        source=file.name,
        names=tuple(names[at] or f"{stem}{place}" for place, at in enumerate(real, 1)),
        headed=layout.header is not None,
        lines=lines,
        cells=[columns[at] for at in real],
        rows=rows,
        bare_lines=bare_lines if bare else None,
        notes=tuple(f"{file.path.name}: {note}" for note in notes),
        ragged={row: problem for row, problem in body.ragged.items() if row < length},
        unnamed=frozenset(place for place, at in enumerate(real) if layout.header and not names[at]),
        decimal=layout.decimal,
        delimiter=layout.delimiter,
        one_column=layout.split.is_single,
        dates=dates,
        header_guessed=layout.header_guessed,
    )


class Body:
    """The rows below the header. Under a decimal comma they are parsed with points and commas swapped."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.stores = layout, [Store(at in layout.plain) for at in range(layout.width)]
        self.lines = array("q")  # of each row
        self.ragged: dict[int, str] = {}  # what is wrong with a row's number of cells
        self.left_out: dict[str, list[int]] = defaultdict(list)  # the lines that are no rows, by reason
        self.bare = layout.delimiter == "," and layout.decimal != ","  # whether each row is CSV as it stands
        self._delimiter, self._line = self._swap(layout.delimiter), layout.start
        self._names = [folded(self._swap(name)) for name in layout.header.cells] if layout.header else []
        self._waiting: list[Floats] = []  # blocks of plain numbers that are not yet in the stores
        self._long = False  # whether the file is worth the import that `_plain_numbers` needs
        with layout.file.lines(layout.start) as rest:
            while text := self._read(rest, _BLOCK_CHARACTERS):
                self._long |= len(text) >= _BLOCK_CHARACTERS
                if self._long and self._add_numbers(text):
                    continue
                self._store_numbers()
                if (count := text.count("\n")) < _LEAST_ROWS:
                    text += self._read(rest, len(text) * (_LEAST_ROWS - count) // count)
                self.bare &= '"' not in text
                text = text.replace('"NA"', f'"{QUOTED_NA}"')
                if not self._add_cells(text):
                    self._add_records(text, map(self._swap, rest))
        self._store_numbers()
        self.columns = [store.cells() for store in self.stores]
        for cells in self.columns:
            cells.texts[:] = map(self._swap, cells.texts)

    def _read(self, rest: TextIO, characters: int) -> str:
        """Read on to the end of a line."""
        text = self._swap(rest.read(characters) + rest.readline())
        return text if text[-1:] in "\n" else text + "\n"

    def _swap(self, text: str) -> str:
        return text.translate(SWAP_MARKS) if self.layout.decimal == "," else text

    def _add_numbers(self, text: str) -> bool:
        """Parse a block at once, if it has only full rows of plain numbers and empty cells."""
        width, count = self.layout.width, text.count("\n")
        if len(self.layout.plain) < width or (self._delimiter != "," and "," in text):
            return False
        if self._delimiter == SPACES:
            text = "".join(" ".join(line.split()) + "\n" for line in io.StringIO(text))
        values = _plain_numbers(text.replace(self._delimiter, ","))
        if values is None or len(values) != count * (width + 1):
            return False
        rows = values.reshape(count, -1)[:, :-1]
        if not np.isfinite(rows).all() and (np.isinf(rows).any() or np.isnan(rows).all(axis=1).any()):
            return False  # a line ends in the wrong place, or is blank
        self._waiting.append(rows)
        self._count_rows(count)
        if sum(map(len, self._waiting)) >= _LEAST_ROWS:
            self._store_numbers()
        return True

    def _store_numbers(self) -> None:
        if self._waiting:
            for store, column in zip(self.stores, np.concatenate(self._waiting).T, strict=True):
                store.add_numbers(column, lambda _: "")
            self._waiting.clear()

    def _count_rows(self, count: int) -> None:
        self.lines.frombytes(np.arange(self._line, self._line + count, dtype=np.int64).tobytes())
        self._line += count

    def _add_cells(self, text: str) -> bool:
        """Split a block at once, if each line is a full row that has numbers in the columns clean so far."""
        lines, delimiter = text.split("\n")[:-1], self._delimiter.strip(SPACES) or None
        clean = [store.clean for store in self.stores]
        # NumPy would take a padded quote for text, and with no number to parse it would accept any line.
        awkward = '"' in text and (lines[-1].count('"') % 2 or (delimiter and ' "' in text))
        too_long = not all(clean) and max(map(len, lines)) > csv.field_size_limit()
        if awkward or too_long or "#" in text or text.isspace() or not any(clean):
            return False
        dtype = np.dtype([("", float if each else object) for each in clean])
        try:
            rows = np.loadtxt(lines, dtype, comments=None, delimiter=delimiter, quotechar='"', ndmin=1)
        except ValueError:
            return False
        if len(rows) != len(lines):
            return False
        for store, column in zip(self.stores, map(rows.__getitem__, dtype.names or ()), strict=True):
            if store.clean:
                store.add_numbers(column, column.item)
            else:
                store.add(column.tolist())
        self._count_rows(len(lines))
        return True

    def _add_records(self, text: str, rest: Iterable[str]) -> None:
        """Split a block row by row. A quoted cell may run on past it, into the rest of the file."""
        reader, rows = split(chain(io.StringIO(text), rest), self._delimiter, strict=True), []
        first, end = self._line, self._line + text.count("\n")
        try:
            while self._line < end:
                if cells := self._checked(Record(self._line, next(reader))):
                    rows.append(cells)
                    self.lines.append(self._line)
                self._line = first + reader.line_num
        except csv.Error as error:  # a misplaced quote could swallow the rows after it
            if "field limit" in str(error) and first + reader.line_num == self._line + 1:
                raise self.layout.file.long_cell(self._line) from error
            raise InputError(
                f'{self.layout.file.name}:{self._line}: a quote (") opens a cell here and does not close it; '
                "remove it, or put the whole cell in quotes and double those inside"
            ) from error
        for store, column in zip(self.stores, zip(*rows, strict=True), strict=False):
            store.add(column)

    def _why_no_row(self, record: Record) -> str:
        if record.is_blank():
            return "only dashes or the like" if record.filled else "empty"
        if record.is_comment():
            return "starting with #"
        if len(record.cells) == len(self._names) and all(map(eq, map(folded, record.cells), self._names)):
            return "the same as the header"
        return ""

    def _checked(self, record: Record) -> list[str]:
        """Return one cell a column; or none for a blank, a comment or the repeated header of joined files."""
        layout, cells, count, width = self.layout, record.cells, len(record.cells), self.layout.width
        if reason := self._why_no_row(record):
            self.left_out[reason].append(record.line)
            return []
        if count == width:
            return cells
        self.bare = False
        problem = f"this row has {counted(count, 'cell')} where the others have {width}"
        if any(map(str.strip, cells[width:])):
            held = "a space" if layout.delimiter == SPACES else f"a {layout.delimiter!r}"
            self.ragged[len(self.lines)] = f"{problem}; put quotes around any cell that holds {held}"
        # Some programs leave out empty cells at the end, but a lost number could be any of them.
        elif count < width and (layout.delimiter == SPACES or count <= max(layout.numeric, default=width)):
            self.ragged[len(self.lines)] = f"{problem}; complete it"
        return [*cells, *[""] * width][:width]


def _plain_numbers(lines: str) -> Floats | None:
    """Parse cells between commas, if all are plain numbers or empty. These give NaN, and line ends infinity.

    They are read as a JSON list, in a third of the time of `np.loadtxt`.
    """
    from pydantic_core import from_json  # takes as long to import as to read 1 MB

    if any(letter in lines for letter in "ulNI"):  # true, false, null, NaN and Infinity are not numbers
        return None
    text = f"[0,{lines}0]".replace("\n", ",Infinity,").encode()
    for _ in range(2):  # as it is, and then with its gaps filled
        with suppress(ValueError, OverflowError, struct.error):
            cells = from_json(text)
            return np.frombuffer(struct.Struct(f"{len(cells)}d").pack(*cells))[1:-1]
        commas = np.frombuffer(text, np.uint8) == ord(",")
        gaps = (np.flatnonzero(commas[1:] & commas[:-1]) + 1).tolist()
        text = b"NaN".join([text[start:end] for start, end in pairwise([0, *gaps, len(text)])])
    return None


def _left_out(lines: list[int], reason: str) -> str:
    if len(lines) == 1:
        return f"line {lines[0]} ({reason}) is not data, and is left out"
    return f"{len(lines):,} lines from line {lines[0]} ({reason}) are not data, and are left out"


def _footer(columns: Sequence[Cells], layout: Layout) -> list[str]:
    """Return the words with which each row of totals or notes after the data starts."""
    footer: list[str] = []
    if any(column.texts for column in columns):
        for row in reversed(range(1, len(columns[0].plain))[-_MOST_FOOTER:]):
            cells = {at: tidy(column.text_at(row)) for at, column in enumerate(columns)}
            filled = {at: text for at, text in cells.items() if folded(text) not in NO_NUMBER}
            if not filled or not _is_footer(columns, layout, row, filled):
                break
            footer.insert(0, next(iter(filled.values())))
    return footer


@np.errstate(all="ignore")
def _is_footer(columns: Sequence[Cells], layout: Layout, row: int, filled: dict[int, str]) -> bool:
    words = [at for at, text in filled.items() if not is_number(text) or _ROW_COUNT.fullmatch(text)]
    # Read one by one, the quickest first, since a row of data fails at once.
    numbers = sorted((columns[at] for at in filled if at not in words), key=lambda each: len(each.texts))
    values = (_values(each, layout.decimal) for each in numbers)
    # A total in any language, or with no label. One column, or a few rows, could match by chance.
    may_total = len(numbers) > 1 and row >= 4
    if not words:
        return len(filled) < len(columns) and may_total and all(_is_total(each, row) for each in values)
    first = words[0]
    label = folded(filled[first])
    if _SUMMARY.fullmatch(label):
        # "average" is also a grade, so among categories it must be borne out by the numbers.
        meant = "total" in label or first in layout.numeric
        meant = meant or (first == min(filled) and all(_sums_up(each, row) for each in values))
    elif len(columns) > 1 and first == 0 and len(words) == len(filled):
        meant = bool(is_prose(" ".join(filled.values()))) or label.startswith(("*", "("))
    else:
        meant = may_total and all(_is_total(each, row) for each in values)
    return meant and _is_new(columns[first], row)


def _is_new(column: Cells, row: int) -> bool:
    """A label that earlier rows have too is a category like any other."""
    return folded(column.text_at(row)) not in map(folded, column.head(row).texts)


def _values(column: Cells, decimal: str | None) -> Floats:
    """Return its numbers, those with a currency or groups of digits too, and NaN for the other cells."""
    read = [each.values.get(decimal or ".", np.nan) if each else np.nan for each in map(number, column.texts)]
    values = column.plain.copy()
    values[column.rows] = np.array(read)[column.codes]
    return values


def _sums_up(values: Floats, row: int) -> bool:
    rest = values[:row][np.isfinite(values[:row])]
    summaries = [rest.sum(), rest.mean(), np.median(rest)] if len(rest) else []
    return bool(np.isclose(values[row], summaries, rtol=0.005).any())  # to three digits


def _is_total(values: Floats, row: int) -> bool:
    """A sum of a million terms is good to 1e6·ε, which is below 1e-9."""
    return bool(values[row] != 0 and abs(values[row] - np.nansum(values[:row])) <= 1e-9 * abs(values[row]))
