"""Tables as CSV: the shortest digits that give each float back, and an empty cell for NaN.

Text gets a leading apostrophe where a spreadsheet would run it as a formula, or where it looks like a number.
"""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from regcli.config.errors import InputError
from regcli.tables.table import Table

# Apostrophes that are already there are skipped, so that `unguard` can tell ours from the user's.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*(?:[=@]|[+-](?!(?:\d+[.,]?\d*|[.,]\d+)(?:[eE][+-]?\d+)?\s*\Z)))")
_FLOAT = re.compile(r"-?(?:inf|[0-9]+\.?[0-9]*(?:e[+-]?[0-9]+)?)")
_NOT_TEXT = re.compile(rf"'*(?:(?!-inf){_FLOAT.pattern}|true|false)")
# These hold text whatever it looks like, so a panel called 1 needs no mark.
_TEXTUAL = {"panel", "status", "reason", "term", "column", "baseline", "positive", "class", "check", "detail"}
_BLOCK_CELLS = 1 << 18  # that are text at one time, which takes about 20 MB


def guard(text: str) -> str:
    """Return the text in a form that no spreadsheet evaluates. Signed numbers stay as they are."""
    return f"'{text}" if _FORMULA.match(text) else text


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def _holds_text(column: str) -> bool:
    return column in _TEXTUAL or column.endswith(("_status", "_reason"))


def _spell(text: str, column: str) -> str:
    return f"'{text}" if not _holds_text(column) and _NOT_TEXT.fullmatch(text) else guard(text)


def _unspell(cell: str, column: str) -> str:
    return cell.removeprefix("'") if not _holds_text(column) and _NOT_TEXT.fullmatch(cell) else unguard(cell)


def csv_blocks(table: Table) -> Iterator[str]:
    """Yield the CSV in pieces of bounded size, for a file that does not translate line ends."""
    lengths = {len(column) for column in table.values()}
    if len(lengths) != 1:
        raise ValueError(f"a table needs columns of one length, not {sorted(lengths)}")
    yield ",".join(quoted(guard(name)) for name in table) + "\n"
    gappy = {name for name, column in table.items() if _counts_with_gaps(column)}
    step = max(1, _BLOCK_CELLS // len(table))
    for start in range(0, lengths.pop(), step):
        rows = slice(start, start + step)
        columns = [_cells(name, column[rows], name in gappy) for name, column in table.items()]
        if len(columns) == 1:  # readers skip blank lines
            columns = [[cell or '""' for cell in columns[0]]]
        yield "\n".join(map(",".join, zip(*columns, strict=True))) + "\n"


def _counts_with_gaps(column: NDArray[Any]) -> bool:
    """Say whether a column, of steps for example, holds whole numbers and is float only for its NaNs."""
    if column.dtype.kind != "f" or not np.isnan(column).any():
        return False
    present = column[~np.isnan(column)]
    return bool(((present == np.round(present)) & (np.abs(present) < 1e15)).all())


def _cells(name: str, column: NDArray[Any], whole: bool) -> list[str]:
    """Spell each distinct value once, since key columns repeat a few values many times."""
    if column.dtype.kind not in "fiub":
        texts = column.tolist()
        spelt = {text: quoted(_spell(str(text), name)) for text in set(texts)}
        return list(map(spelt.__getitem__, texts))
    if column.dtype.kind == "f":
        column = column + 0.0  # −0.0 and 0.0 are one value, so they need one spelling
    values, places = np.unique(column, return_inverse=True)
    words = np.array(list(map("{:.0f}".format if whole else repr, values.tolist())), dtype=object)
    if column.dtype.kind == "b":
        words[:] = np.where(values, "true", "false")
    words[values != values] = ""
    cells: list[str] = words[places].tolist()
    return cells


def quoted(text: str) -> str:
    # Spreadsheets in some locales also split at semicolons and tabs, which could start a new cell.
    if any(mark in text for mark in ',"\n\r;\t'):
        return '"' + text.replace('"', '""') + '"'
    return text


def read_csv(path: Path) -> Table:
    with _opened(Path(path)) as file:
        rows = csv.reader(map(_whole, file), strict=True)
        blocks: dict[str, list[NDArray[Any]]] = {unguard(name): [] for name in next(rows, [])}
        while block := list(islice(rows, 1 + _BLOCK_CELLS // (len(blocks) or 1))):
            for name, cells in zip(blocks, zip(*block, strict=True), strict=True):
                blocks[name].append(_typed(name, cells))
        if not blocks:
            raise ValueError("no header")
    return {name: _joined(parts or [_typed(name, ())]) for name, parts in blocks.items()}


def _whole(line: str) -> str:
    """Refuse a line that was cut short, and the byte-order mark that a spreadsheet adds when it saves."""
    if not line.endswith(("\n", "\r")) or line.startswith("\ufeff"):
        raise ValueError(line)
    return line


def read_text(path: Path) -> str:
    with _opened(path) as file:
        return file.read()


@contextmanager
def _opened(path: Path) -> Iterator[TextIO]:
    try:
        with path.open(encoding="utf-8", newline="") as file:
            yield file
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (ValueError, OverflowError, csv.Error) as error:
        raise InputError(f"{path}: this is no longer the file that regcli wrote; repeat the run") from error


def _typed(name: str, cells: Sequence[str]) -> NDArray[Any]:
    """Turn a block of cells into an array, whose type the first filled cell shows."""
    first = next(filter(None, cells), "0.0")
    if not _holds_text(name):
        if first in ("false", "true"):
            return np.array([("false", "true").index(cell) for cell in cells], dtype=bool)
        if all(map(re.compile(r"-?[0-9]+").fullmatch, cells)) and cells:
            return np.array(cells, dtype=np.int64)
        if _FLOAT.fullmatch(first):
            return np.array([cell or "nan" for cell in cells], dtype=np.float64)
    texts = {cell: _unspell(cell, name) for cell in set(cells)}
    return np.array([texts[cell] for cell in cells], dtype=str)


def _joined(parts: list[NDArray[Any]]) -> NDArray[Any]:
    if any(part.dtype.kind == "U" for part in parts):  # a block of empty text was taken for NaN
        parts = [part if part.dtype.kind == "U" else np.full(len(part), "") for part in parts]
    return np.concatenate(parts)
