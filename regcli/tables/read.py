"""The one reader of users' data files.

`Layout` learns from the head of a file how it is written, `Body` splits the rest into columns of
cells, and `footer` finds the totals and notes below the data. Every line that is left out is noted.
"""

import csv
import io
import os
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from operator import eq
from pathlib import Path

import numpy as np

from regcli.config.errors import InputError
from regcli.config.fit import DateOrder
from regcli.tables.cells import Store
from regcli.tables.footer import footer
from regcli.tables.layout import Layout
from regcli.tables.saved import unguard
from regcli.tables.sheet import Sheet
from regcli.tables.spelling import QUOTED_NA, SWAP_MARKS, folded, tidy
from regcli.tables.text import SPACES, Record, TextFile, cell_reader, records
from regcli.tables.words import counted

_BLOCK_CHARACTERS = 1 << 17  # about 15,000 numbers, whose Python objects take 0.5 MB
_LEAST_ROWS = 200  # in one loop over the columns, so that parsing them takes longer than the loop


def read_sheet(
    path: str | os.PathLike[str],
    *,
    skip_rows: int | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    dates: DateOrder | None = None,
) -> Sheet:
    """Read a text table. The keywords are the settings of the same names."""
    file = TextFile(Path(path), encoding or "utf-8-sig")
    layout = Layout(file, skip_rows or 0, header)
    body = Body(layout)
    if not body.lines:
        remedy = "; if that line is data, give --no-header" if layout.header_guessed else ""
        raise InputError(f"{file.name}: there are no rows of data below line {layout.start - 1}{remedy}")
    footer_labels = footer(body.columns, layout)
    length = len(body.lines) - len(footer_labels)
    columns, lines = [cells.head(length) for cells in body.columns], np.asarray(body.lines)[:length]
    names = [tidy(unguard(name)) for name in layout.header.cells] if layout.header else [""] * layout.width
    # A margin, or a delimiter at the end of each line, is no column.
    real = [at for at, name in enumerate(names) if name or not columns[at].holds_only({""})]

    # Empty lines after the last row are padding, and not rows that were lost.
    body.left_out["empty"] = [line for line in body.left_out["empty"] if line < lines[-1]]
    left_out = {"above the table": layout.skipped} | body.left_out
    for line, label in zip(body.lines[length:], footer_labels, strict=True):
        left_out.setdefault(f'"{label[:40]}"', []).append(line)

    def rows() -> Iterator[list[str]]:
        wanted = iter(lines)
        line = next(wanted)
        with file.lines(layout.start) as rest:
            for record in records(rest, layout.delimiter, layout.start):
                if record.line == line:
                    cells = record.cells + [""] * (layout.width - len(record.cells))
                    yield [cells[at] for at in real]
                    line = int(next(wanted, 0))

    def bare_lines() -> Iterator[str]:
        with file.lines(layout.start) as rest:
            yield from (line.rstrip("\n") for line in islice(rest, length))

    unbroken = lines[-1] == layout.start + length - 1
    stem = "column " if any(names) else "x"
    return Sheet(
        source=file.name,
        names=tuple(names[at] or f"{stem}{place}" for place, at in enumerate(real, 1)),
        headed=layout.header is not None,
        lines=lines,
        cells=[columns[at] for at in real],
        rows=rows,
        bare_lines=bare_lines if body.bare and unbroken and len(real) == layout.width else None,
        notes=tuple(f"{file.path.name}: {_note(found, why)}" for why, found in left_out.items() if found),
        ragged={row: problem for row, problem in body.ragged.items() if row < length},
        unnamed=frozenset(place for place, at in enumerate(real) if layout.header and not names[at]),
        decimal=layout.decimal,
        delimiter=layout.split.delimiter,
        dates=dates,
        header_guessed=layout.header_guessed,
    )


def _note(lines: list[int], reason: str) -> str:
    if len(lines) == 1:
        return f"line {lines[0]} ({reason}) is not data, and is left out"
    return f"{len(lines):,} lines from line {lines[0]} ({reason}) are not data, and are left out"


class Body:
    """The rows below the header, read block by block.

    Under a decimal comma the text is parsed with its points and commas swapped, and swapped back after.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.lines = array("q")  # at which each row starts
        self.ragged: dict[int, str] = {}  # what is wrong with a row's number of cells
        self.left_out: dict[str, list[int]] = defaultdict(list)  # the lines that are no rows, by reason
        self.bare = layout.delimiter == "," and layout.decimal != ","  # whether each row is CSV as it stands
        self._stores = [Store(numeric=at in layout.plain) for at in range(layout.width)]
        self._delimiter, self._line = self._swap(layout.delimiter), layout.start
        self._names = [folded(self._swap(name)) for name in layout.header.cells] if layout.header else []
        with layout.file.lines(layout.start) as rest:
            while block := rest.readlines(_BLOCK_CHARACTERS):
                block += islice(rest, max(_LEAST_ROWS - len(block), 0))
                text = self._swap("".join(block)).removesuffix("\n") + "\n"
                self.bare &= '"' not in text
                if not layout.quotes_all:
                    text = text.replace('"NA"', f'"{QUOTED_NA}"')
                if not self._add_at_once(text):
                    self._add_row_by_row(text, map(self._swap, rest))
        self.columns = [store.cells() for store in self._stores]
        for cells in self.columns:
            cells.texts[:] = map(self._swap, cells.texts)

    def _swap(self, text: str) -> str:
        return text.translate(SWAP_MARKS) if self.layout.decimal == "," else text

    def _add_at_once(self, text: str) -> bool:
        """Have NumPy split a block, if each line is a full row with numbers in the columns clean so far."""
        lines, clean = text.split("\n")[:-1], [store.clean for store in self._stores]
        delimiter = None if self._delimiter == SPACES else self._delimiter
        # With no number to parse, NumPy would accept any line, such as a repeated header.
        if not any(clean) or "#" in text or text.isspace():
            return False
        # It would also take a padded quote for text, and end a quoted cell at the end of the block.
        if (delimiter and ' "' in text) or lines[-1].count('"') % 2:
            return False
        if not all(clean) and max(map(len, lines)) > csv.field_size_limit():
            return False
        dtype = np.dtype([(str(at), float if numbers else object) for at, numbers in enumerate(clean)])
        try:
            rows = np.loadtxt(lines, dtype, comments=None, delimiter=delimiter, quotechar='"', ndmin=1)
        except ValueError:
            return False
        if len(rows) != len(lines):
            return False
        for at, store in enumerate(self._stores):
            column = rows[str(at)]
            if store.clean:
                store.add_numbers(column, column.item)
            else:
                store.add(column.tolist())
        self.lines.frombytes(np.arange(self._line, self._line + len(lines), dtype=np.int64).tobytes())
        self._line += len(lines)
        return True

    def _add_row_by_row(self, text: str, rest: Iterable[str]) -> None:
        """A quoted cell may run on past the block, into the `rest` of the file."""
        reader, rows = cell_reader(chain(io.StringIO(text), rest), self._delimiter, strict=True), []
        first, end = self._line, self._line + text.count("\n")
        try:
            while self._line < end:
                record = Record(self._line, next(reader))
                if reason := self._why_no_row(record):
                    self.left_out[reason].append(record.line)
                else:
                    rows.append(self._to_width(record.cells))
                    self.lines.append(record.line)
                self._line = first + reader.line_num
        except csv.Error as error:
            within_one_line = first + reader.line_num == self._line + 1
            if within_one_line and "field limit" in str(error):
                raise self.layout.file.long_cell(self._line) from error
            raise InputError(
                f'{self.layout.file.name}:{self._line}: a quote (") opens a cell here and does not close it; '
                "remove it, or put the whole cell in quotes and double those inside"
            ) from error
        for store, column in zip(self._stores, zip(*rows, strict=True), strict=False):
            store.add(column)

    def _why_no_row(self, record: Record) -> str:
        if record.is_blank():
            return "only dashes or the like" if record.filled else "empty"
        if record.is_comment():
            return "starting with #"
        if len(record.cells) == len(self._names) and all(map(eq, map(folded, record.cells), self._names)):
            return "the same as the header"
        return ""

    def _to_width(self, cells: list[str]) -> list[str]:
        """Return one cell a column, and record what is wrong with a row that has more or fewer."""
        layout, count, width = self.layout, len(cells), self.layout.width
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
        return (cells + [""] * width)[:width]
