"""Naming the first place at which a saved result differs from a fresh one."""

import csv
import io
import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import numpy as np

from regcli.tables.table import Table
from regcli.tables.write import csv_blocks

RELATIVE = 1e-6
_ABSOLUTE = 1e-10
_OF_ERROR = 1e-3  # of a standard error, for the error itself and for its estimate
_OF_COLUMN = 1e-12  # in a fit, whose units are the user's, of the largest number in a column
# Lower bounds and enormous errors come from nearly singular designs, which leave only a few digits.
_ENORMOUS, _OF_ENORMOUS = 1e9, 1e-2


@dataclass(frozen=True)
class Tolerance:
    """How far another CPU or BLAS may move a number."""

    simulated: bool

    def floors(self, table: Table) -> dict[str, float]:
        """Return, for each float column, the size below which a number is only rounding."""
        floats = {name: column for name, column in table.items() if column.dtype.kind == "f"}
        share = 0.0 if self.simulated else _OF_COLUMN
        return {
            name: max(_ABSOLUTE, share * np.abs(column[np.isfinite(column)]).max(initial=0))
            for name, column in floats.items()
        }

    def allows(self, saved: str, row: dict[str, str], name: str, floor: float) -> bool:
        fresh, error = _float(row[name]), row.get(f"{name}_se")
        relative = _OF_ERROR if name.endswith("_se") else RELATIVE
        if self.simulated and (abs(fresh) > _ENORMOUS or error == ""):
            relative = _OF_ENORMOUS
        slack = _OF_ERROR * float(error) if error and math.isfinite(float(error)) else 0.0
        return math.isclose(_float(saved), fresh, rel_tol=relative, abs_tol=max(floor, slack))


def table_difference(saved: Iterable[str], fresh: Table, tolerance: Tolerance | None) -> str | None:
    """Compare the lines of a CSV file with a table. With no tolerance, each cell must be spelt alike."""
    old = csv.reader(saved)
    new = csv.reader(line for block in csv_blocks(fresh) for line in io.StringIO(block, newline=""))
    names = next(new)
    if (header := next(old, [])) != names:
        return _header_difference(header, names)
    floors = tolerance.floors(fresh) if tolerance else {}
    first, wrong, rows = None, 0, 0
    for number, (was, now) in enumerate(zip_longest(old, new), 1):
        rows += was is not None
        if was != now and (found := _row_difference(was, now, names, floors, tolerance)):
            first, wrong = first or f"row {number} (line {number + 1}){found}", wrong + 1
    if first is None:
        return None
    if rows != (wanted := len(next(iter(fresh.values())))):
        return f"{first}; it has {rows:,} rows, but the rerun has {wanted:,}"
    return first + f"; {wrong:,} rows differ" * (wrong > 1)


def json_difference(saved: str, fresh: str, tolerance: Tolerance | None) -> str | None:
    old, new = dict(_leaves(json.loads(saved), "")), dict(_leaves(json.loads(fresh), ""))
    for key in (*new, *old):
        if key not in old or key not in new:
            return f"{key} is {'missing' if key in new else 'not in the rerun'}"
        was, now = json.dumps(old[key]), json.dumps(new[key])
        if was != now and not (tolerance and tolerance.allows(was, {key: now}, key, _ABSOLUTE)):
            return f"{key}: {_both(was, now)}"
    return None


def _header_difference(saved: list[str], fresh: list[str]) -> str:
    for name in (*fresh, *saved):
        if name not in saved or name not in fresh:
            return f"the column {name} is {'missing' if name in fresh else 'not in the rerun'}"
    return "its columns are in another order"


def _row_difference(
    saved: list[str] | None,
    fresh: list[str] | None,
    names: list[str],
    floors: dict[str, float],
    tolerance: Tolerance | None,
) -> str | None:
    if saved is None or fresh is None:
        return " is missing" if saved is None else " is not in the rerun"
    if len(saved) != len(fresh):
        return f" has {len(saved)} cells, not {len(fresh)}"
    row = dict(zip(names, fresh, strict=True))
    for name, was in zip(names, saved, strict=True):
        if was != row[name] and not (
            tolerance and name in floors and tolerance.allows(was, row, name, floors[name])
        ):
            return f", column {name}: {_both(was, row[name])}"
    return None


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _leaves(item, f"{path}[{index}]")
    else:
        yield path, value


def _float(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan


def _both(saved: str, fresh: str) -> str:
    return f"saved {saved or 'an empty cell'}, but the rerun gives {fresh or 'an empty cell'}"
