"""Choosing one fit under several questions, by the sum of its log errors."""

from collections.abc import Sequence

import numpy as np

from regcli.fitting.job import Job
from regcli.fitting.questions import SHOWN
from regcli.fitting.trials import Fitted, Trial, worst_if_nan
from regcli.learners.base import LinearModel
from regcli.selection.candidates import Candidates
from regcli.selection.scores import Score
from regcli.selection.splits import Holdout, LeaveOneOut, Split
from regcli.tables.table import Floats, Ints

LEAD = 0.05  # by which splines that nobody asked for must beat the best line, under every question


def geometric_mean(values: Sequence[Floats]) -> Floats:
    roots = [each ** (1 / len(values)) for each in np.broadcast_arrays(*values)]
    return np.asarray(np.prod(roots, axis=0))


class FileCandidates(Candidates):
    """A file's fits as a selector sees them.

    `trials` are those of the questions that decide, and `scores` the selector's held-out errors under each.
    """

    def __init__(self, job: Job, fitted: list[Fitted], trials: list[Trial], scores: Sequence[Score]) -> None:
        super().__init__(fitted)
        self.job, self.fitted, self.trials, self.scores = job, fitted, trials, scores
        # The fits on splines that regcli added of its own accord.
        added = [each.basis != job.given.basis for each in fitted]
        self.unasked = np.repeat(added, [each.learner.fits for each in fitted])
        # Four periods are too few for their mean alone, so a spline's worst period counts as well.
        self.erratic = np.zeros(len(self.unasked), bool)
        for trial in trials:
            if trial.question.kind == "time":
                worst = (trial.totals / trial.held.sizes[:, None]).max(axis=0)
                self.erratic |= worst > SHOWN * worst[~self.unasked].min()

    def held_out(self, split: Split) -> Score:
        if isinstance(split, Holdout | LeaveOneOut):
            measure = [self.job.score]
            scores = [Score(each.mean[measure], each.se[measure]) for each in self.scores]
        else:  # the folds' totals, in which outliers have no say
            scores = [
                Score.of(each.totals[None] / each.held.sizes[:, None], each.held.sizes)
                for each in self.trials
            ]
        mean = self._joint([each.mean for each in scores])
        return Score(mean, geometric_mean([each.se for each in scores]))

    def training_loss(self) -> Floats:
        losses = np.hstack([each.training[:1] for each in self.fitted])
        return losses / 2 if self.logistic else losses  # the deviance is twice the log-loss

    def effective_parameters(self) -> Floats:
        """The deviances of the classes add up, and so do their parameters. Squared errors are averaged."""
        counts = []
        for each in self.fitted:
            assert isinstance(each.learner, LinearModel) and each.linear
            counts.append(each.learner.effective_parameters(each.data, each.linear[1]))
        by_output = np.hstack(counts)
        total: Floats = by_output.sum(axis=0, keepdims=True)
        return total if self.logistic else total / len(by_output)

    def best(self, totals: Sequence[Floats]) -> Ints:
        """Choose a fit for each row of the total errors, which are (rows or 1, fits) for each question."""
        return self.simplest_best(self._joint(totals), self.rounding[:1] * self.points)

    def for_folds(self, trial: Trial, chosen: int) -> Ints:
        """Choose for each fold by the other folds alone, which allows for the choice with no refit.

        The selector's own choice may be worse than that, and is then taken as it is.
        """
        totals = trial.totals
        fixed = np.full(len(totals), chosen)
        if trial not in self.trials or len(totals) == 1:
            return fixed
        # Sums before and after each fold, since a total less one huge error would have lost its digits.
        others = np.zeros(totals.shape)
        others[1:] += np.cumsum(totals[:-1], axis=0)
        others[:-1] += np.cumsum(totals[:0:-1], axis=0)[::-1]
        others[:, np.isinf(totals).any(axis=0)] = np.inf
        by_question = [others if each is trial else each.totals.sum(axis=0)[None] for each in self.trials]
        choices = self.best(by_question)
        nested_error = totals[np.arange(len(totals)), choices].sum()
        return fixed if totals[:, chosen].sum() > nested_error else choices

    def _joint(self, errors: Sequence[Floats]) -> Floats:
        """Join the questions' errors. Splines that nobody asked for count only if they clearly lead."""
        joint = worst_if_nan(geometric_mean(errors))
        for each in errors:
            best_line = np.fmin.reduce(each[:, ~self.unasked], axis=1, keepdims=True)
            leads = (each < (1 - LEAD) * best_line) & ~self.erratic
            joint = np.where(self.unasked & ~leads, np.inf, joint)
        return joint
