"""The one reader of users' data files."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from regcli.config.errors import InputError
from regcli.tables.body import Body
from regcli.tables.footer import data_rows
from regcli.tables.formulas import unguard
from regcli.tables.layout import Layout, learn_layout
from regcli.tables.paths import shown_path
from regcli.tables.records import SPACES, TextFile, records
from regcli.tables.sheet import Sheet
from regcli.tables.spelling import tidy
from regcli.tables.stores import Cells
from regcli.tables.table import Ints


def read_sheet(
    path: str | os.PathLike[str], *, skip_rows: int | None = None, encoding: str | None = None
) -> Sheet:
    file = TextFile(Path(path), encoding or "utf-8-sig", shown_path(Path(path)))
    layout = learn_layout(file, skip_rows or 0)
    body = Body(file, layout)
    if not body.lines:
        raise InputError(f"{file.name}: there are no rows of data below line {layout.start - 1}")
    columns = [store.cells() for store in body.stores]
    if layout.swapped:
        columns = [replace(cells, texts=list(map(body.restore, cells.texts))) for cells in columns]
    length, footer = data_rows(columns, layout.numeric)
    columns = [cells.head(length) for cells in columns]
    names = [tidy(unguard(name)) for name in layout.header.cells] if layout.header else [""] * layout.width
    # A margin, or a delimiter at the end of each line, is no column.
    real = [at for at, cells in enumerate(columns) if names[at] or not _is_blank(cells)]
    lines = np.frombuffer(body.lines, dtype=np.int64)
    notes = [
        *_skipped(layout.skipped),
        *_comments(body.comments),
        *(f'line {lines[row]} ("{words[:40]}") is not data, and is left out' for row, words in footer),
    ]
    return Sheet(
        source=file.name,
        names=_named([names[at] for at in real]),
        headed=layout.header is not None,
        lines=lines[:length],
        cells=[columns[at] for at in real],
        rows=partial(_rows, file, layout, lines[:length], real),
        notes=tuple(f"{file.path.name}: {note}" for note in notes),
        ragged={row: _ragged(count, layout) for row, count in body.ragged.items() if row < length},
        unnamed=frozenset(number for number, at in enumerate(real) if layout.header and not names[at]),
        decimal=layout.decimal,
        delimiter=layout.delimiter,
    )


def _is_blank(cells: Cells) -> bool:
    return len(cells.rows) == len(cells.plain) and not any(map(tidy, cells.texts))


def _named(names: Sequence[str]) -> tuple[str, ...]:
    stem = "column " if any(names) else "x"
    return tuple(name or f"{stem}{number}" for number, name in enumerate(names, 1))


def _skipped(lines: Sequence[int]) -> list[str]:
    if len(lines) > 1:
        return [f"the text in lines {lines[0]} to {lines[-1]} is not data, and is left out"]
    return [f"line {line} is not data, and is left out" for line in lines]


def _comments(lines: Sequence[int]) -> list[str]:
    if len(lines) > 1:
        return [f"{len(lines):,} lines that start with #, from line {lines[0]}, are left out"]
    return [f"line {line} starts with #, and is left out" for line in lines]


def _ragged(count: int, layout: Layout) -> str:
    held = "a space" if layout.delimiter == SPACES else f"a {layout.delimiter!r}"
    remedy = f"put quotes around any cell that holds {held}" if count > layout.width else "complete it"
    return f"this row has {count} cell{'s' * (count != 1)} where the others have {layout.width}; {remedy}"


def _rows(file: TextFile, layout: Layout, lines: Ints, columns: list[int]) -> Iterator[list[str]]:
    wanted = iter(lines)
    line = next(wanted)
    with file.lines(layout.start) as rest:
        for record in records(rest, layout.delimiter, layout.start):
            if record.line == line:
                cells = record.cells + [""] * (layout.width - len(record.cells))
                yield cells if len(columns) == len(cells) else [cells[at] for at in columns]
                line = int(next(wanted, 0))
