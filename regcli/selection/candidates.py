"""The fits among which a selector chooses, and what it may ask about them.

Arrays are (trials, fits). The fits are those of each candidate in turn, with all its strengths. A file is a
single trial.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from regcli.learners.base import Data, Learner, Strength
from regcli.selection.scores import Score
from regcli.selection.splits import Split
from regcli.tables.table import Bools, Floats, Ints

# Two scores tie if rounding alone could separate them. That is this share of the scores themselves,
TIE = 1e-12
# or, for fits that are exact, this share of the mean of y².
EXACT = 1e-28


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


class Candidates(ABC):
    """Candidates for the same data sets. Simulations and `regcli fit` each have a subclass.

    A selector calls only the methods that it needs, so nothing should be computed before it is asked for.
    """

    judged_by_loss = True  # False where fits are judged by their error rate

    def __init__(self, members: Sequence[Candidate]) -> None:
        self.members = members
        self.points = members[0].data.points
        self.logistic = members[0].learner.loss == "logistic"

    @abstractmethod
    def held_out(self, split: Split) -> Score:
        """Return each fit's error on the rows that were held out of its refits; NaN where one failed."""

    @abstractmethod
    def training_loss(self) -> Floats:
        """Return each fit's mean squared error on its own rows or, under logistic loss, its mean log-loss."""

    @abstractmethod
    def effective_parameters(self) -> Floats:
        """Return each fit's d_eff."""

    def training_error(self) -> Floats:
        """Return each fit's error on its own rows, by the measure that `held_out` uses."""
        return self.training_loss()

    def true_error(self) -> Floats:
        """Return each fit's E_out, which only a simulation knows."""
        raise NotImplementedError

    @cached_property
    def valid(self) -> Bools:
        """Which fits may be chosen."""
        return np.hstack([each.valid for each in self.members])

    @cached_property
    def rounding(self) -> Floats:
        """The squared error below which a fit counts as exact, (trials, 1)."""
        y = self.members[0].data.y
        return np.asarray(EXACT * np.square(y).sum(axis=1, keepdims=True) / self.points)

    def simplest_best(self, scores: Floats, slack: Floats | float = 0.0) -> Ints:
        """Return for each trial the simplest fit whose score is within `slack`, (trials, 1), of the lowest.

        Where no valid fit has a score, this is the simplest valid fit.
        """
        valid = self.valid
        scores = np.where(valid & np.isfinite(scores), scores, np.inf)
        lowest = scores.min(axis=1, keepdims=True)
        eligible = valid | ~valid.any(axis=1, keepdims=True)
        good = eligible & (scores <= lowest + TIE * np.abs(lowest) + slack)
        index: Ints = np.where(good, self._complexity, np.inf).argmin(axis=1)
        return index

    @cached_property
    def _complexity(self) -> Ints:
        """Rank the fits by their number of terms, and then by each strength: (trials or 1, fits)."""
        terms = np.hstack([np.full(each.learner.fits, len(each.data.gamma)) for each in self.members])
        strengths = {strength.key: strength for each in self.members for strength in each.learner.strengths}
        # A cap on the fit, such as a number of steps, counts before a penalty.
        caps_first = sorted(strengths.values(), key=lambda strength: bool(strength.restrains))
        keys = np.broadcast_arrays(terms[None], *map(self._flexibility, caps_first))
        ranks: Ints = np.lexsort(keys[::-1]).argsort(axis=1)
        return ranks

    def _flexibility(self, strength: Strength) -> Floats:
        """Order the fits along one strength, simplest lowest: (trials or 1, fits)."""
        learners = [each.learner for each in self.members]
        values = np.hstack([each.grid.get(strength.key, np.full(each.fits, np.nan)) for each in learners])
        restrains = np.array([strength.restrains])
        if strength.restrains is None:
            restrains = _larger_is_simpler(values, self.training_loss())
        # A learner that lacks the strength has no such penalty, or no such cap.
        as_penalty, as_cap = -np.nan_to_num(values), np.nan_to_num(values, nan=np.inf)
        return np.where(restrains[:, None], as_penalty, as_cap)


def _larger_is_simpler(values: Floats, training_errors: Floats) -> Bools:
    """Say whether the high end of a parameter's grid is the simple one: the end that fits its rows worse.

    `values` is (fits,), with NaN for a fit that lacks the parameter, and `training_errors` is (…, fits).
    """
    low, high = (training_errors[..., values == end] for end in (np.nanmin(values), np.nanmax(values)))
    return np.asarray(high.mean(axis=-1) > low.mean(axis=-1))
