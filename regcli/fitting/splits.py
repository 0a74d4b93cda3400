"""Cutting rows into folds, so that rows which belong together stay together and each class can be learnt."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regcli.config.errors import InputError
from regcli.config.fit import FitSettings
from regcli.fitting.dataset import Dataset
from regcli.tables.table import Ints

FOLDS = 10  # the usual number: each fit has nine tenths of the rows
TIME_FOLDS, FIRST_SHARE = 4, 0.2  # five equal parts, of which the earliest only trains


@dataclass(frozen=True, eq=False)
class Folds:
    by: str  # rows, groups, time or blocks
    labels: Ints  # each row's fold; −1 for a row that only trains
    rank: Ints  # the order in which the rows were cut, from 0; equal ranks share a fold

    @cached_property
    def parts(self) -> list[Ints]:
        """The rows that only train, if there are any, and then each fold's."""
        counts = np.bincount(self.labels + 1)
        order = np.argsort(self.labels.astype(np.min_scalar_type(-len(counts))), kind="stable")  # by radix
        return [part for part in np.split(order, np.cumsum(counts)) if len(part)]

    @cached_property
    def first(self) -> int:
        """The first part that is held out."""
        return int(self.labels.min() < 0)

    @cached_property
    def held(self) -> list[Ints]:
        return self.parts[self.first :]

    @property
    def clusters(self) -> Ints:
        """Label the sets of rows whose errors are independent of each other."""
        return self.labels if self.by == "time" else self.rank

    def training(self, part: Ints) -> Ints:
        label = self.labels[part[0]]
        return np.flatnonzero(self.labels < label if self.by == "time" else self.labels != label)

    def among(self, rows: Ints) -> "Folds":
        return replace(self, labels=self.labels[rows], rank=ranks(self.rank[rows]))

    def last(self, count: int) -> "Folds":
        """Return the folds of which only the last `count` are scored."""
        return replace(self, labels=np.where(self.labels > self.labels.max() - count, self.labels, -1))

    def one_at_a_time(self) -> "Folds":
        return replace(self, labels=np.where(self.labels < 0, -1, self.rank))


@dataclass(frozen=True)
class Splitter:
    """The rules by which every set of folds of one data set is cut."""

    settings: FitSettings
    data: Dataset
    seed: int
    plain: bool  # whether the user asked for folds in which no row is treated specially
    first_equal: Ints | None  # for each row, the first that equals it, if copies are to share a fold
    far: dict[int, int]  # rows that always train, with the input in which each lies far from the others
    strict: bool  # whether to refuse folds that hold out all of a class

    def shuffled(self, by: str, groups: Ints) -> Folds:
        """Deal groups, which are numbered from 0, into folds at random."""
        rank = np.arange(groups.max() + 1)
        if self.settings.shuffle:
            rank[np.random.Generator(np.random.PCG64(self.seed)).permutation(len(rank))] = rank.copy()
        return self.cut(by, rank[groups])

    def cut(self, by: str, rank: Ints) -> Folds:
        """Cut the rows into folds in the order of their ranks."""
        rank = rank if self.first_equal is None else ranks(rank[self.first_equal])
        count, strata = int(rank.max()) + 1, self._strata(by, rank)
        start = self._first_scored(rank) if by == "time" else 0
        if (folds := self.settings.folds or 2) > (most := count - start):
            noun = {"time": "later times"}.get(by, by)
            remedy = f"use at most {most}" if most > 1 else "use --folds-by rows"
            raise InputError(f"--folds: {folds} folds need more than {most} {noun}; {remedy}")
        folds = self.settings.folds or min(TIME_FOLDS if by == "time" else FOLDS, most)
        labels = np.full(count, -1)
        if strata is None:
            for label, members in enumerate(np.array_split(np.arange(start, count), folds)):
                labels[members] = label
        else:  # each class is dealt out in turn
            labels[np.argsort(strata, kind="stable")] = np.arange(count) % folds
        return self._trainable(Folds(by, labels[rank], rank), self.strict)

    def holdout(self, folds: Folds, size: int) -> Folds:
        """Hold out the last rows by rank or, with strata, the same last share of each."""
        order, points = np.argsort(folds.rank, kind="stable"), len(folds.rank)
        if (strata := self._strata(folds.by, folds.rank)) is not None:
            quantiles, classes = np.empty(points), strata[folds.rank[order]]
            for members in (np.flatnonzero(classes == each) for each in np.unique(classes)):
                quantiles[members] = (np.arange(len(members)) + 0.5) / len(members)
                quantiles[members[0]] = 0  # so that training keeps a row of each class
            order = order[np.argsort(quantiles, kind="stable")]
        labels = np.isin(folds.rank, folds.rank[order[-size:]]) - 1
        if labels.min() == 0:
            whole = "" if size >= points else f", in whole {folds.by},"
            raise InputError(
                f"--validation-size: {size} of {points} rows{whole} leaves none to train on; lower it"
            )
        return self._trainable(replace(folds, labels=labels), strict=True)

    def _first_scored(self, rank: Ints) -> int:
        """Return the first time that is scored, by which the two commonest classes must have been seen."""
        count, classes = int(rank.max()) + 1, self.data.classes
        start = math.ceil(FIRST_SHARE * count)
        if classes is None:
            return start
        common = np.argsort(-np.bincount(classes))[:2]
        start = max(start, *(int(rank[classes == each].min()) + 1 for each in common))
        if start > count - 2:
            raise InputError("folds by time need two classes among the earlier rows; use --folds-by rows")
        return start

    def _strata(self, by: str, rank: Ints) -> Ints | None:
        """Return the class of each rank. Rows in the file's order have none, unless sorted by class."""
        classes, levels = self.data.classes, len(self.data.schema.target.levels)
        if classes is None or by == "time":
            return None
        if not self.settings.shuffle and np.count_nonzero(np.diff(classes)) >= levels:
            return None
        strata = np.empty(rank.max() + 1, np.intp)
        strata[rank] = classes
        return strata

    def _trainable(self, folds: Folds, strict: bool) -> Folds:
        """Keep in training the rows that lie far out, and any class that would be held out all at once."""
        labels, classes, target = folds.labels.copy(), self.data.classes, self.data.schema.target
        labels[list(self.far)] = -1
        for each, name in enumerate(target.labels):
            own = labels[classes == each]
            if not len(own) or own.min() < 0 or (np.ptp(own) and folds.by != "time"):
                continue
            if len(target.levels) > 2:  # by time, it is the class's first fold that must not be scored
                labels[(classes == each) & (labels == own.min())] = -1
            elif self.data.validation is None and (strict or len(own) == 1):
                raise InputError(
                    f'column "{target.name}": only one training row has the class "{name}", so it cannot be '
                    "both held out and learnt from; add rows of that class, or give --validation FILE"
                    if len(own) == 1
                    else f'column "{target.name}": all {len(own)} rows of the class "{name}" would be '
                    "held out together; hold out fewer rows, or use shuffled rows (--folds-by rows)"
                )
        return replace(folds, labels=labels) if labels.max() >= 0 else folds


def ranks(values: NDArray[Any]) -> Ints:
    """Number the different values from 0, in rising order."""
    return np.asarray(np.unique(values, return_inverse=True)[1])
