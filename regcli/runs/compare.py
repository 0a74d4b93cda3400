"""Naming the first place at which a saved result differs from a fresh one."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regcli.tables.table import Bools, Table


@dataclass(frozen=True)
class Tolerance:
    relative: float = 0.0
    absolute: float = 0.0

    def differs(self, saved: NDArray[Any], fresh: NDArray[Any]) -> Bools:
        if saved.dtype.kind not in "fi" or fresh.dtype.kind not in "fi":
            return np.array(
                [_shown(a) != _shown(b) for a, b in zip(saved.tolist(), fresh.tolist(), strict=True)]
            )
        if fresh.dtype.kind == "i":
            return np.asarray(saved != fresh)
        return ~np.isclose(saved, fresh, rtol=self.relative, atol=self.absolute, equal_nan=True)


def table_difference(saved: Table, fresh: Table, tolerance: Tolerance) -> str | None:
    for name in (*fresh, *saved):
        if name not in saved or name not in fresh:
            return f"the column {name} is {'missing' if name in fresh else 'not in the rerun'}"
    if list(saved) != list(fresh):
        return "its columns are in another order"
    lengths = [len(next(iter(table.values()))) for table in (saved, fresh)]
    shared = min(lengths)
    wrong = {name: tolerance.differs(saved[name][:shared], fresh[name][:shared]) for name in fresh}
    firsts = {name: int(np.argmax(cells)) for name, cells in wrong.items() if cells.any()}
    sizes = f"it has {lengths[0]:,} rows, but the rerun has {lengths[1]:,}"
    if not firsts:
        return f"row {shared + 1} (line {shared + 2}): {sizes}" if lengths[0] != lengths[1] else None
    name = min(firsts, key=firsts.__getitem__)
    row, count = firsts[name], sum(int(cells.sum()) for cells in wrong.values())
    extent = f"; {sizes}" if lengths[0] != lengths[1] else f"; {count:,} cells differ" * (count > 1)
    values = _both(*(table[name][row : row + 1].tolist()[0] for table in (saved, fresh)))
    return f"row {row + 1} (line {row + 2}), column {name}: {values}{extent}"


def json_difference(saved: str, fresh: str, tolerance: Tolerance) -> str | None:
    try:
        old, new = dict(_leaves(json.loads(saved), "")), dict(_leaves(json.loads(fresh), ""))
    except (ValueError, RecursionError):
        return "it is no longer JSON"
    for key in (*new, *old):
        if key not in old or key not in new:
            return f"{key} is {'missing' if key in new else 'not in the rerun'}"
        if old[key] != new[key] and tolerance.differs(np.array([old[key]]), np.array([new[key]]))[0]:
            return f"{key}: {_both(old[key], new[key])}"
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


def _both(saved: object, fresh: object) -> str:
    return f"saved {_shown(saved)}, but the rerun gives {_shown(fresh)}"


def _shown(value: object) -> str:
    return "an empty cell" if value == "" or value != value else repr(value)
