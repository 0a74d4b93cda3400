"""One candidate on a batch of simulated data sets: its fits, and its refits without some of the rows.

Ridge needs few refits, since its fit to all the rows gives the others in closed form.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np

from regcli.learners.base import (
    LAMBDA,
    Data,
    Fault,
    Learner,
    LinearModel,
    LinearSmoother,
    Path,
    WeightPath,
    finite,
)
from regcli.learners.processing import Transformed
from regcli.learners.solvers.algebra import column_norms, times
from regcli.learners.solvers.press import held_out_residuals
from regcli.learners.solvers.spectrum import Factors, RidgeSmoother, damped_qr, pseudo_inverse
from regcli.selection.scores import Error, Score, pointwise
from regcli.selection.splits import Split
from regcli.tables.table import Bools, Floats, Ints

# The closed form can get the sign of a smaller fitted class wrong: its rounding is ε over the least slack.
LEAST_SIGNAL = 1e-9
# A refit takes about this many times rows × modes², where the closed form takes size³ for each λ.
REFIT_COST = 8
# The most numbers in one batch of refits.
REFIT_CELLS = 1 << 20


@dataclass(frozen=True)
class Batch:
    """A candidate for a batch of data sets. Its errors are NaN where a refit failed."""

    learner: Learner
    data: Data
    error: Error = "squared"
    qr: Factors | None = None  # of a design that starts with these terms; see `chained`

    @cached_property
    def path(self) -> Path:
        """The fits to all the rows. Ridge shares their factorisation with validation."""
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
        return replace(
            self, data=replace(data, z=data.z[:, rows], y=data.y[:, rows], points=len(rows)), qr=None
        )

    def training_errors(self, error: Error) -> Floats:
        """Return each fit's mean error on its own rows, (trials, strengths)."""
        errors: Floats = pointwise(error, self._fitted, self.data.y[..., None]).mean(axis=1)
        return errors

    @cached_property
    def effective_parameters(self) -> Floats:
        if self._ridge:
            return times(self._ridge.shrinkage, column_norms(self._ridge.left) ** 2)
        if isinstance(self.learner, LinearModel) and isinstance(self.path, WeightPath):
            return self.learner.effective_parameters(self.data, self.path)
        return np.full(self.valid.shape, np.nan)

    def held_out(self, split: Split) -> Score:
        """Return the mean error on the held-out rows, with its spread over the parts, or over one's rows."""
        parts = split.parts(self.data.points)
        if len(parts) == 1:
            return Score.of(self._errors(np.array(parts))[:, 0])
        return Score.of(self.fold_errors(parts), np.array([len(part) for part in parts], float))

    def fold_errors(self, folds: Sequence[Ints]) -> Floats:
        """Return the mean error on each fold, (trials, folds, strengths)."""
        return np.hstack([self._errors(np.array([*alike])).mean(axis=2) for _, alike in groupby(folds, len)])

    def _errors(self, parts: Ints) -> Floats:
        """Return the errors on parts of one size, each left out in turn: (trials, parts, rows, strengths)."""
        signal, (step, rows, terms) = self._in_closed_form(parts), self.data.z.shape
        # Small refits share one call of the solver. Fits that are not weights may be large, such as forests.
        if isinstance(self.learner, LinearModel):
            step = max(step, REFIT_CELLS // (max(rows, signal.shape[3]) * max(terms, 1)))
        doubtful = np.isnan(signal)
        if self.error == "error-rate":
            doubtful |= np.abs(signal) < LEAST_SIGNAL
        places, trials = np.nonzero(doubtful.any(axis=(2, 3)).T)
        for start in range(0, len(trials), step):
            some = slice(start, start + step)
            signal[trials[some], places[some]] = self._refit(trials[some], parts[places[some]])
        return pointwise(self.error, signal, self.data.y[:, parts, None])

    def _in_closed_form(self, parts: Ints) -> Floats:
        """Return the fits at the rows that they leave out, and NaN for those that need a refit."""
        (trials, rows, terms), strengths, ridge = self.data.z.shape, self.learner.fits, self._ridge
        residuals, y = np.full((trials, *parts.shape, strengths), np.nan), self.data.y[..., None]
        size = min(parts.shape[1], terms)
        if ridge and strengths * size**3 < REFIT_COST * rows * terms**2:
            step = 1 + REFIT_CELLS // (parts.size * size * strengths)
            for start in range(0, trials, step):
                some = slice(start, start + step)
                residuals[some] = held_out_residuals(
                    ridge.left[some], ridge.shrinkage[some], y[some], parts, self.learner.grid[LAMBDA.key]
                )
        signal: Floats = y[:, parts] - residuals
        return signal

    @cached_property
    def _ridge(self) -> RidgeSmoother | None:
        """The factorisation, if the learner is ridge. Other linear fits have no closed form for a refit."""
        learner, data = self.learner, self.data
        if self.qr:
            return pseudo_inverse(data.z, data.gamma, learner.grid[LAMBDA.key][0], self.qr)
        if isinstance(learner, LinearSmoother) and learner.is_ridge:
            smoother = learner.smoother(data)
            if isinstance(smoother, RidgeSmoother):
                return smoother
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


def chained(batches: list[Batch]) -> list[Batch]:
    """Let ridge at one λ share one QR. The terms of each candidate must be the first terms of the last."""
    data, (lam, *others) = batches[-1].data, batches[-1].learner.grid[LAMBDA.key]
    if others or data.points < len(data.gamma) or finite(data.z)[1].any():
        return batches
    qr = damped_qr(data.z, data.gamma, lam)
    return [replace(each, qr=qr) for each in batches]
