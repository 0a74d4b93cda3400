"""Naming the first place at which a saved result differs from a fresh one.

Tables of one version are compared cell by cell. Those of two versions hold two Monte Carlo estimates of
each mean, which agree if |a − b| ≤ z·√(se_a² + se_b²), with Bonferroni's z for the number of comparisons.
"""

import csv
import io
import json
import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import zip_longest
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from regcli.tables.saved import csv_blocks
from regcli.tables.table import Floats, Table, length

# docs/reproducibility.md promises these tolerances, and tests/runs/test_verify.py tries both sides of each.
RELATIVE = 1e-6
_ABSOLUTE = 1e-10
_OF_ERROR = 1e-3  # of a standard error, for the error itself and for its estimate
_OF_COLUMN = 1e-12  # in a fit, whose units are the user's, of the largest number in a column
# Lower bounds and enormous errors come from nearly singular designs, which leave only a few digits.
_ENORMOUS, _OF_ENORMOUS = 1e9, 1e-2
_MAIN_ESTIMATES = ("overfit", "overfit_median", "e_out", "e_out_median", "e_in", "win_rate")
_FALSE_ALARM = 1e-6  # the chance that an honest table fails, if its estimates are normal
_OF_ITERATED = 1e-4  # of a value that has no Monte Carlo error: iterative solvers stop at different points


class Tolerance(NamedTuple):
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
        if name.startswith("coefficient_") and "resolution" in row:  # rounded, so it may move by a step
            slack = 1.5 * float(row["resolution"])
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
        if was is not None:
            rows += 1
        if was != now and (found := _row_difference(was, now, names, floors, tolerance)):
            first = first or f"row {number} (line {number + 1}){found}"
            wrong += 1
    if first is None:
        return None
    if rows != (wanted := length(fresh)):
        return f"{first}; it has {rows:,} rows, but the rerun has {wanted:,}"
    return f"{first}; {wrong:,} rows differ" if wrong > 1 else first


def estimates_difference(
    saved: Table, fresh: Table, keys: Collection[str], whole: bool
) -> tuple[str | None, int]:
    """Return the first disagreement between main estimates, and how many were compared.

    Rows are matched by these key columns. If `whole`, the saved table must have every row of the fresh one.
    """
    keys = [key for key in keys if key in saved and key in fresh]
    places = {key: at for at, key in enumerate(_row_keys(fresh, keys))}
    rows = [places.get(key, -1) for key in _row_keys(saved, keys)]
    if -1 in rows:
        return f"row {rows.index(-1) + 1} is not in the rerun", 0
    if whole and len(rows) != len(places):
        return f"it has {len(rows):,} rows, but the rerun has {len(places):,}", 0
    names = [name for name in _MAIN_ESTIMATES if name in saved and name in fresh]
    if "e_out_median" in names and "win_rate" in names:
        names.remove("win_rate")  # beside a better measure; versions count ties differently
    if texts := [name for name in names if saved[name].dtype.kind == "U"]:
        return f"the column {texts[0]} holds text", 0
    exact = not any(name.endswith("_se") for name in fresh)  # a table of one data set
    z, compared = NormalDist().inv_cdf(1 - _FALSE_ALARM / 2 / max(len(rows) * len(names), 1)), 0
    for name in names:
        was, now = saved[name], fresh[name][rows]
        was_se, now_se = _errors(saved, name, exact), _errors(fresh, name, exact)[rows]
        # A bound or an empty cell claims too little to be compared. An infinite mean is a theorem.
        both = (np.isfinite(was_se) | np.isinf(was)) & (np.isfinite(now_se) | np.isinf(now))
        error = np.nan_to_num(np.hypot(was_se, now_se))
        with np.errstate(invalid="ignore"):
            allowed = z * error + _OF_ITERATED * np.abs(np.nan_to_num(now, posinf=0, neginf=0)) + _ABSOLUTE
            wrong = both & (was != now) & ~(np.abs(was - now) <= allowed)
        if wrong.any():
            at = int(wrong.argmax())
            values = f"{_both(f'{was[at]:.6g}', f'{now[at]:.6g}')}, with a combined error of {error[at]:.2g}"
            return f"row {at + 1} (line {at + 2}), column {name}: {values}", 0
        compared += int(both.sum())
    return None, compared


def _row_keys(table: Table, keys: list[str]) -> Iterator[tuple[object, ...]]:
    """Yield each row's keys, and its number among the rows that share them."""
    columns = {key: table[key] for key in keys}
    if "budget" in columns and "lambda" in columns:  # under a budget, λ is itself an estimate
        columns["lambda"] = np.where(np.isnan(table["budget"]), table["lambda"], np.nan)
    seen: Counter[tuple[object, ...]] = Counter()
    for _, *cells in zip(range(length(table)), *(each.tolist() for each in columns.values()), strict=True):
        key = tuple(cell if cell == cell else None for cell in cells)
        seen[key] += 1
        yield (*key, seen[key])


def _errors(table: Table, name: str, exact: bool) -> Floats:
    if exact:
        return np.where(np.isnan(table[name]), np.nan, 0.0)
    errors = table.get(f"{name}_se")
    return np.full(len(table[name]), np.nan) if errors is None or errors.dtype.kind == "U" else errors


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
