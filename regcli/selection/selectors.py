"""Model selection: score every fit of every candidate, and take the simplest of the best.

Scores are errors on held-out rows (cross-validation; Stone, 1974), or the marginal likelihood (MacKay, 1992).
The one-standard-error rule is that of Breiman, Friedman, Olshen and Stone (1984).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from regcli.learners.base import LAMBDA, Data, Learner, Strength
from regcli.selection.evidence import negative_log_evidence
from regcli.selection.scores import Error as Error
from regcli.selection.scores import Score as Score
from regcli.selection.scores import pointwise as pointwise
from regcli.tables.table import Bools, Floats, Ints

# Scores tie when rounding alone could part them: by this share of themselves,
TIE = 1e-12
# or, for fits that are exact, by this share of the mean of y².
EXACT = 1e-28


def default_validation_size(points: int) -> int:
    return max(1, round(points / 5))


def cut(order: Ints, folds: int) -> list[Ints]:
    return np.array_split(order, folds)


def last(order: Ints, size: int) -> Ints:
    return order[len(order) - size :]


def rest(points: int, part: Ints) -> Ints:
    """Return the rows that are not in this part."""
    return np.delete(np.arange(points), part)


class Candidate(Protocol):
    """One learner on one set of terms, at all of its strengths."""

    @property
    def learner(self) -> Learner: ...

    @property
    def data(self) -> Data:
        """All the rows, as the learner sees them."""

    @property
    def valid(self) -> Bools:
        """Which fits to all the rows may be chosen, (trials, strengths)."""


@dataclass(frozen=True)
class Choice:
    index: Ints  # (trials,) among the fits: candidates in their order, each with all its strengths
    estimate: Floats  # (trials,) the selector's own idea of that fit's error; NaN where it has none
    score: Score  # what it compared


class Chooser:
    """Candidates for the same data sets. Where no valid fit has a score, the simplest is chosen."""

    def __init__(self, candidates: Sequence[Candidate]) -> None:
        self.candidates = candidates

    def one_se(self, best: Choice) -> Choice:
        """Take the simplest fit whose error is within one standard error of the best one's."""
        return self.lowest(best.score, slack=np.nan_to_num(_at(best.score.se, best.index)))

    def evidence(self) -> Choice:
        values = [negative_log_evidence(each.data, each.learner.grid[LAMBDA.key]) for each in self.candidates]
        return self._without_estimate(np.hstack(values), slack=TIE)

    def oracle(self, e_out: Floats) -> Choice:
        return self._without_estimate(e_out, slack=0.0)

    def lowest(self, score: Score, slack: Floats | float = 0.0) -> Choice:
        """Choose by an estimate of the error."""
        data = self.candidates[0].data
        exact = EXACT * np.square(data.y).sum(axis=1) / data.points
        index = self._simplest_best(score.mean, slack + exact, TIE)
        return Choice(index, _at(score.mean, index), score)

    def _without_estimate(self, values: Floats, slack: float) -> Choice:
        index = self._simplest_best(values, slack, 0.0)
        return Choice(index, np.full(len(index), np.nan), Score.exact(values))

    def _simplest_best(self, values: Floats, slack: Floats | float, share: float) -> Ints:
        valid = np.hstack([each.valid for each in self.candidates])
        values = np.where(valid & np.isfinite(values), values, np.inf)
        bar = values.min(axis=1) * (1 + share) + slack
        good = (values <= bar[:, None]) & (valid | ~valid.any(axis=1, keepdims=True))
        index: Ints = self._simplest_first[good[:, self._simplest_first].argmax(axis=1)]
        return index

    @cached_property
    def _simplest_first(self) -> Ints:
        """Order the fits by their number of terms, and then by each strength from its simple end."""
        learners = [each.learner for each in self.candidates]
        terms = np.hstack([np.full(each.learner.fits, len(each.data.gamma)) for each in self.candidates])
        strengths = {strength.key: strength for each in learners for strength in each.strengths}
        # A cap on the fit, such as a number of steps, comes before a penalty.
        keys = [
            np.hstack([_flexibility(each, strength) for each in learners])
            for strength in sorted(strengths.values(), key=lambda strength: strength.restrains)
        ]
        order: Ints = np.lexsort([terms, *keys][::-1])
        return order


def _flexibility(learner: Learner, strength: Strength) -> Floats:
    """Rank a learner's fits along one strength. One that lacks it has no such restraint."""
    if strength.key not in learner.grid:
        return np.full(learner.fits, 0 if strength.restrains else np.inf)
    return learner.grid[strength.key] * (-1 if strength.restrains else 1)


def _at(values: Floats, index: Ints) -> Floats:
    picked: Floats = values[np.arange(len(index)), index]
    return picked
