"""A user's table written out again, with further columns, in the table's own conventions."""

import csv
from collections.abc import Iterable
from itertools import compress, islice
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from regcli.tables.saved import guard, quoted
from regcli.tables.sheet import Sheet
from regcli.tables.table import Arrays, Ints
from regcli.tables.text import SPACES


def write_extended(sheet: Sheet, kept: Ints, added: Arrays, out: TextIO) -> None:
    """Write the `kept` rows as they were, each followed by its `added` cells."""
    mark = sheet.decimal_mark
    delimiter = sheet.delimiter or (";" if mark == "," else ",")
    writer = csv.writer(out, delimiter=delimiter, lineterminator="\n")
    writer.writerow(map(guard, [*sheet.names, *added]))
    columns = [_spelt(column, mark) for column in added.values()]
    unsafe = [at for at, cells in enumerate(sheet.cells) if any(guard(text) != text for text in cells.texts)]
    labels = [text for each in added.values() if each.dtype.kind == "U" for text in np.unique(each).tolist()]
    needs_quotes = any(quoted(label) != label for label in labels)
    if sheet.bare_lines and len(kept) == len(sheet) and not unsafe and not needs_quotes:
        # Copying the file's own lines makes `predict` three times as fast on a million rows.
        lines = map(",".join, zip(sheet.bare_lines(), *columns, strict=True))
        while block := list(islice(lines, 4096)):
            out.write("\n".join(block) + "\n")
        return
    rows = compress(sheet.rows(), np.isin(np.arange(len(sheet)), kept).tolist())
    for row, *cells in zip(rows, *columns, strict=True):
        for at in unsafe:
            row[at] = guard(row[at])
        if sheet.delimiter == SPACES:  # between spaces, an empty cell would vanish
            row = [cell or "NA" for cell in row]
        writer.writerow(row + cells)


def _spelt(column: NDArray[Any], decimal_mark: str) -> Iterable[str]:
    if column.dtype.kind in "UO":
        return map(guard, map(str, column.tolist()))
    return (repr(value).replace(".", decimal_mark) for value in column.tolist())
