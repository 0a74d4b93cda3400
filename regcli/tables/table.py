"""The array types that every layer shares, and picking, joining and grouping the rows of a table."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]
Arrays = dict[str, NDArray[Any]]
Table = Arrays  # columns of one length: float (NaN is an empty cell), int, bool or str
Tables = dict[str, Table]  # by file stem
Row = dict[str, Any]


def length(table: Table) -> int:
    return len(next(iter(table.values())))


def take(table: Table, rows: NDArray[Any] | slice) -> Table:
    return {name: column[rows] for name, column in table.items()}


def row(table: Table, index: int | np.integer[Any]) -> Row:
    return {name: column.item(int(index)) for name, column in table.items()}


def matching(table: Table, keys: Mapping[str, Any]) -> Table:
    """Return the rows that have these values. A value of NaN, or a key that the table lacks, is ignored."""
    tests = [table[key] == value for key, value in keys.items() if key in table and value == value]
    return take(table, np.logical_and.reduce([np.ones(length(table), bool), *tests]))


def labelled(labels: Mapping[str, Any], table: Table) -> Table:
    """Put constant columns before a table. Text is held by reference, so that it costs 8 bytes a row."""
    kinds = {name: object if isinstance(value, str) else None for name, value in labels.items()}
    return {
        name: np.array([labels[name]], kind).repeat(length(table)) for name, kind in kinds.items()
    } | table


def stack(tables: Sequence[Table]) -> Table:
    """Join tables end to end; a column that one of them lacks is empty there."""
    if len(tables) == 1:
        return tables[0]
    names: list[str] = []
    for table in tables:
        place = 0
        for name in table:
            if name not in names:
                names.insert(place, name)
            place = names.index(name) + 1
    return {name: _joined(name, tables) for name in names}


def _joined(name: str, tables: Sequence[Table]) -> NDArray[Any]:
    text = any(table[name].dtype.kind in "OU" for table in tables if name in table)
    blank = np.array([""], object) if text else np.array([np.nan])
    return np.concatenate([table[name] if name in table else blank.repeat(length(table)) for table in tables])


def starts(keys: Table) -> Ints:
    """Return the first row of each run of equal keys. Empty cells equal each other."""
    changed = np.zeros(length(keys), bool)
    changed[:1] = True
    for column in keys.values():
        before, after = column[:-1], column[1:]
        both_empty = (before != before) & (after != after)  # only NaN differs from itself
        changed[1:] |= (before != after) & ~both_empty
    return np.flatnonzero(changed)


def split(table: Table, firsts: Ints, most: int) -> list[Table]:
    """Cut a table before the given rows, and return at most `most` pieces, evenly chosen."""
    ends = np.append(firsts[1:], length(table))
    return [take(table, slice(firsts[index], ends[index])) for index in evenly(len(firsts), most)]


def only(table: Table, names: Iterable[str]) -> Table:
    return {name: table[name] for name in names if name in table}


def varying(keys: Table) -> list[str]:
    """Name the columns that hold more than one value."""
    return [name for name, column in keys.items() if len(starts({name: column})) > 1]


def evenly(count: int, most: int) -> Ints:
    """Choose at most `most` of `count` places, the first and last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)
