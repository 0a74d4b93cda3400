"""Running totals of trials, which chunks add to and checkpoints save.

Trials come in independent groups, and the groups are dealt into a fixed number of batches, so that memory
does not grow with the trials.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from typing import Any, Self

import numpy as np

from regcli.learners.base import Fault, Faults
from regcli.tables.table import Arrays, Floats, Ints

BATCHES = 256  # the most that are kept
PAIRED_BATCHES = 64  # into which an influence is dealt, so that those of any two estimates line up


class Groups:
    """The importance weights of a batch of trials, (trials, sizes), which come in groups of one size."""

    def __init__(self, weights: Floats, size: int) -> None:
        self.weights, self.size = weights, size
        self.shares = (weights / size).reshape(-1, size, weights.shape[1]).mT  # (groups, sizes, trials)
        self.ones: Floats = self.shares.sum(axis=2)  # each group's average of the constant 1

    def pairs(self) -> "Groups":
        return Groups(self.weights[0::2] * self.weights[1::2], self.size // 2)

    def mean(self, values: Floats) -> Floats:
        """Turn (trials, sizes and fits on one axis or two, k) into (groups, sizes, fits, k)."""
        groups, sizes, size = self.shares.shape
        means: Floats = self.shares[:, :, None] @ values.reshape(groups, size, sizes, -1).swapaxes(1, 2)
        return means.reshape(groups, sizes, -1, values.shape[-1])


def joined(pieces: Iterable[Arrays], axis: int) -> Arrays:
    """Join arrays along an axis, for the measures that all the pieces have."""
    first, *rest = pieces
    if not rest:
        return first
    names = sorted(set(first).intersection(*rest))
    return {name: np.concatenate([each[name] for each in (first, *rest)], axis) for name in names}


def count_faults(fault: Faults, scenarios: int) -> Ints:
    """Turn (trials, sizes, fits, scenarios or 1) into the counts of a tally."""
    counts = np.zeros((len(Fault), *fault.shape[1:3], scenarios), np.int64)
    if fault.any():
        for kind in list(Fault)[1:]:
            counts[kind] = np.count_nonzero(fault == kind, axis=0)
    return counts


def lined_up(influence: Floats) -> Floats:
    """Deal the last axis into `PAIRED_BATCHES` sums."""
    padding = [(0, 0)] * (influence.ndim - 1) + [(0, -influence.shape[-1] % PAIRED_BATCHES)]
    rounds = np.pad(influence, padding).reshape(*influence.shape[:-1], -1, PAIRED_BATCHES)
    return np.asarray(rounds.sum(axis=-2))


@dataclass(frozen=True)
class Portable:
    """Fields that are numbers, arrays or mappings of arrays. The scheduler sends and saves them as one."""

    def packed(self) -> Arrays:
        arrays: Arrays = {}
        for name, value in vars(self).items():
            if isinstance(value, dict):
                arrays |= {f"{name}/{key}": array for key, array in value.items()}
            else:
                arrays[name] = np.asarray(value)
        return arrays

    @classmethod
    def unpacked(cls, arrays: Arrays) -> Self:
        values: dict[str, Any] = {each.name: {} for each in fields(cls)}
        for path, array in arrays.items():
            name, _, key = path.partition("/")
            if key:
                values[name][key] = array
            else:
                values[name] = array if array.ndim else array.item()
        return cls(**values)


@dataclass(frozen=True)
class Tally(Portable):
    """What every plan counts. The fields that only means need are empty for order statistics.

    Batch b holds the sum of the means of groups b, b + BATCHES, …
    """

    trials: int
    faults: Ints  # how many trials had each `Fault`: (kinds, sizes, fits, scenarios)
    kept: Arrays  # the errors of plain trials, by first trial: (measures, sizes, fits, scenarios, trials)
    groups: int = 0
    # By measure: (batches, sizes, fits, scenarios). `controls` is (batches, sizes, controls).
    batches: Arrays = field(default_factory=dict)
    sums: Arrays = field(default_factory=dict)  # totals over the trials, of what needs no error

    def merge(self, other: Self) -> "Tally":
        """Add the trials that follow these."""
        return Tally(
            self.trials + other.trials,
            self.faults + other.faults,
            self.kept | other.kept,
            self.groups + other.groups,
            {name: dealt(rows, self.groups, other.batches[name]) for name, rows in self.batches.items()},
            {name: total + other.sums[name] for name, total in self.sums.items()},
        )

    def samples(self) -> Floats:
        """Return a new array of all the errors that were kept."""
        pieces = [self.kept[first] for first in sorted(self.kept, key=int)]
        return np.ascontiguousarray(np.concatenate(pieces, axis=-1))


def dealt(batches: Floats, groups: int, rows: Floats) -> Floats:
    """Add rows to the batches that hold so many groups, starting at the batch whose turn it is."""
    room = BATCHES - len(batches)
    if not len(batches) and len(rows) <= room:
        return rows
    totals = np.concatenate([batches, rows[:room]])
    for start in range(room, len(rows), BATCHES):
        turn = rows[start : start + BATCHES]
        totals[(groups + start + np.arange(len(turn))) % BATCHES] += turn
    return totals
