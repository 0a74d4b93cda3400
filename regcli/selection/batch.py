"""Selection on simulated data sets, whose rows are in random order and are not scaled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from regcli.config.settings import SelectorName
from regcli.learners.base import Fault, Learner, LinearLearner, Path, Problem, Smoother
from regcli.selection.contest import Choice, Contest
from regcli.selection.errors import Error, pointwise
from regcli.selection.folds import cut, default_validation_size, last, rest
from regcli.tables.table import Bools, Floats, Ints

# Where 1 − leverage is smaller, the closed form divides one rounding error by another.
LEAST_SLACK = 1e-6
# The most numbers in one batch of refits.
REFIT_CELLS = 1 << 20


@dataclass(frozen=True)
class Batch:
    """A candidate for a batch of data sets."""

    learner: Learner
    problem: Problem
    error: Error = "squared"

    @cached_property
    def path(self) -> Path:
        """The fits to all the rows. Ridge shares their factorisation with leave-one-out."""
        smoother = self._ridge
        if smoother is None:
            return self.learner.path(self.problem)
        weights = smoother.weights(self.problem.y)
        return Path(weights, np.broadcast_to(self.learner.grid["lambda"], weights.shape[:2]), smoother.fault)

    @property
    def sound(self) -> Bools:
        sound: Bools = self.path.fault == Fault.NONE
        return sound

    def training_errors(self) -> Floats:
        errors: Floats = pointwise(self.error, self._fitted, self.problem.y[..., None]).mean(axis=1)
        return errors

    def held_out_errors(self, part: Ints) -> Floats:
        z, y = self.problem.z, self.problem.y
        kept = rest(self.problem.points, part)
        return pointwise(self.error, self._refit(z[:, kept], y[:, kept], z[:, part]), y[:, part, None])

    def fold_errors(self, folds: Sequence[Ints]) -> Floats:
        return np.stack([self.held_out_errors(fold).mean(axis=1) for fold in folds], axis=1)

    def loo_errors(self) -> Floats:
        """For ridge, a residual without its row is the residual with it over 1 − leverage."""
        z, y, smoother = self.problem.z, self.problem.y[..., None], self._ridge
        if smoother is None:
            return self.fold_errors(cut(np.arange(self.problem.points), self.problem.points))
        slack = 1 - (z @ smoother.right * smoother.left) @ smoother.filters.mT
        trials, rows = np.nonzero(slack.min(axis=2) < LEAST_SLACK)
        slack[trials, rows] = 1
        signal = y + (self._fitted - y) / slack
        step = max(1, REFIT_CELLS // z[0].size)
        for start in range(0, len(rows), step):
            pairs = trials[start : start + step], rows[start : start + step]
            signal[pairs] = self._refit_without(*pairs)
        return pointwise(self.error, signal, y)

    @cached_property
    def _ridge(self) -> Smoother | None:
        """Descent is linear too, but its refits have no closed form."""
        if isinstance(self.learner, LinearLearner) and self.learner.name == "ridge":
            return self.learner.smoother(self.problem)
        return None

    @property
    def _fitted(self) -> Floats:
        return self.problem.z @ self.path.weights.mT

    def _refit_without(self, trials: Ints, rows: Ints) -> Floats:
        z, y = self.problem.z, self.problem.y
        others = np.arange(self.problem.points - 1)
        kept = trials[:, None], others + (others >= rows[:, None])
        return self._refit(z[kept], y[kept], z[trials, rows, None])[:, 0]

    def _refit(self, z: Floats, y: Floats, held: Floats) -> Floats:
        path = self.learner.path(replace(self.problem, z=z, y=y, points=y.shape[1]))
        signal = held @ path.weights.mT
        # The minimum-norm fit to a singular fold is still a prediction.
        failed = path.fault > Fault.SINGULAR
        return np.where(failed[:, None], np.nan, signal) if failed.any() else signal


def select(
    batches: Sequence[Batch],
    selectors: Sequence[SelectorName],
    folds: int,
    validation_sizes: Sequence[int],
    e_out: Floats,
) -> list[Choice]:
    """Run the selectors in their order: `holdout` once for each size, or on a fifth of the points.

    `e_out` is the truth that the oracle reads, (trials, fits). Fewer points than folds give a fold each.
    """
    rows = np.arange(batches[0].problem.points)
    contest = Contest(batches, cut(rows, min(folds, len(rows))))
    rules: dict[str, Callable[[], Choice]] = {
        "cv": contest.cv,
        "one-se": contest.one_se,
        "loo": contest.loo,
        "evidence": contest.evidence,
        "in-sample": contest.in_sample,
        "oracle": lambda: contest.oracle(e_out),
    }
    sizes = validation_sizes or [default_validation_size(len(rows))]
    choices: list[Choice] = []
    with np.errstate(over="ignore", invalid="ignore"):  # a score beyond float64 simply loses
        for name in selectors:
            if name == "holdout":
                choices += [contest.holdout(last(rows, size)) for size in sizes]
            else:
                choices.append(rules[name]())
    return choices
