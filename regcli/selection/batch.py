"""One candidate on a batch of simulated data sets: its fits, and its refits without some of the rows.

For ridge, the residual of a row that is left out is r/(1 − h), with leverage h (PRESS; Allen, 1974).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, islice

import numpy as np

from regcli.learners.base import (
    LAMBDA,
    Data,
    Fault,
    Learner,
    LinearModel,
    LinearSmoother,
    Path,
    Smoother,
    WeightPath,
)
from regcli.learners.processing import Transformed
from regcli.selection.scores import Error, Score, pointwise
from regcli.selection.splits import LeaveOneOut, Split
from regcli.tables.table import Bools, Floats, Ints

# Where 1 − leverage is smaller, the closed form divides one rounding error by another.
LEAST_SLACK = 1e-6
# The most numbers in one batch of refits.
REFIT_CELLS = 1 << 20


@dataclass(frozen=True)
class Batch:
    """A candidate for a batch of data sets. Its errors are NaN where a refit failed."""

    learner: Learner
    data: Data
    error: Error = "squared"

    @cached_property
    def path(self) -> Path:
        """The fits to all the rows. Ridge shares their factorisation with leave-one-out."""
        smoother = self._ridge
        if smoother is None:
            return self.learner.path(self.data)
        return smoother.path(self.data.y, self.learner.grid[LAMBDA.key])

    @property
    def valid(self) -> Bools:
        valid: Bools = self.path.fault == Fault.NONE
        return valid

    def leaked(self) -> "Batch":
        """Return the candidate whose refits start from terms that were processed with all the rows."""
        if not isinstance(self.learner, Transformed):
            return self
        return Batch(self.learner.inner, self.learner.prepare(self.data)[1], self.error)

    def without(self, split: Split) -> "Batch":
        """Return the candidate on the training rows of a split that has one part."""
        data = self.data
        (rows,) = split.training_rows(data.points)
        return replace(self, data=replace(data, z=data.z[:, rows], y=data.y[:, rows], points=len(rows)))

    def training_errors(self, error: Error) -> Floats:
        """Return each fit's mean error on its own rows, (trials, strengths)."""
        errors: Floats = pointwise(error, self._fitted, self.data.y[..., None]).mean(axis=1)
        return errors

    @cached_property
    def effective_parameters(self) -> Floats:
        if self._ridge is not None:
            return self._ridge.effective_parameters(self.data.z)
        if isinstance(self.learner, LinearModel) and isinstance(self.path, WeightPath):
            return self.learner.effective_parameters(self.data, self.path)
        return np.full(self.valid.shape, np.nan)

    def held_out(self, split: Split) -> Score:
        """Return the mean error on the held-out rows, with its spread over the parts, or over one's rows."""
        if isinstance(split, LeaveOneOut):
            return Score.of(self.loo_errors())
        parts = split.parts(self.data.points)
        if len(parts) == 1:
            return Score.of(next(self._part_errors(parts)))
        return Score.of(self.fold_errors(parts), np.array([len(part) for part in parts], float))

    def fold_errors(self, folds: Sequence[Ints]) -> Floats:
        """Return the mean error on each fold, (trials, folds, strengths)."""
        return np.stack([errors.mean(axis=1) for errors in self._part_errors(folds)], axis=1)

    def _part_errors(self, parts: Sequence[Ints]) -> Iterator[Floats]:
        """Yield each part's errors, (trials, rows, strengths). Small refits share one call of the solver."""
        trials, rows, terms = self.data.z.shape
        step = 1  # fits that are not weights may be large, such as forests
        if isinstance(self.learner, LinearModel):
            step = max(1, REFIT_CELLS // (trials * max(rows, self.learner.fits) * max(terms, 1)))
        for _, alike in groupby(parts, len):
            while stack := list(islice(alike, step)):
                which = np.tile(np.arange(trials), len(stack))  # the trial of each refit
                held = np.repeat(stack, trials, axis=0)  # (refits, rows that it leaves out)
                y = self.data.y[which[:, None], held, None]
                errors = pointwise(self.error, self._refit(which, held), y)
                yield from np.split(errors, len(stack))

    def loo_errors(self) -> Floats:
        """Return the error at each row of the fit to all the others, (trials, rows, strengths)."""
        z, y, smoother = self.data.z, self.data.y[..., None], self._ridge
        if smoother is None:
            return self.fold_errors(LeaveOneOut().parts(self.data.points))
        slack = 1 - (z @ smoother.right * smoother.left) @ smoother.filters.mT
        # Rows with a leverage of nearly 1 are refitted instead.
        trials, rows = np.nonzero(slack.min(axis=2) < LEAST_SLACK)
        slack[trials, rows] = 1
        signal = y + (self._fitted - y) / slack
        step = max(1, REFIT_CELLS // z[0].size)
        for start in range(0, len(rows), step):
            pairs = trials[start : start + step], rows[start : start + step]
            signal[pairs] = self._refit(pairs[0], pairs[1][:, None])[:, 0]
        return pointwise(self.error, signal, y)

    @cached_property
    def _ridge(self) -> Smoother | None:
        """The factorisation, if the learner is ridge. Other linear fits have no closed form for a refit."""
        if isinstance(self.learner, LinearSmoother) and self.learner.is_ridge:
            return self.learner.smoother(self.data)
        return None

    @cached_property
    def _rows(self) -> Floats:
        return self.data.z.reshape(self.data.y.size, -1)

    @property
    def _fitted(self) -> Floats:
        return self.path.predict(self.data.z).mT

    def _refit(self, trials: Ints, held: Ints) -> Floats:
        """Fit each of these trials without its `held` rows, and return the fits there."""
        data, kept = self.data, np.ones((len(trials), self.data.points), bool)
        np.put_along_axis(kept, held, False, axis=1)
        rows = (np.arange(data.points) + data.points * trials[:, None])[kept].reshape(len(trials), -1)
        z, y = self._rows.take(rows, axis=0), data.y.take(rows)
        seeds = None if data.seeds is None else data.seeds[trials]
        path = self.learner.path(replace(data, z=z, y=y, points=rows.shape[1], seeds=seeds))
        signal = path.predict(data.z[trials[:, None], held]).mT
        # The minimum-norm fit to a singular fold is still a prediction.
        failed = path.fault > Fault.SINGULAR
        return np.where(failed[:, None], np.nan, signal) if failed.any() else signal
