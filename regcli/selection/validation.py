"""Choosing by the error on rows that were held out: validation and cross-validation (Stone, 1974)."""

import numpy as np

from regcli.selection.base import Selector
from regcli.selection.candidates import Candidates
from regcli.selection.scores import Score
from regcli.selection.splits import Holdout, KFold, LeaveOneOut, Split
from regcli.tables.table import Ints


class Validation(Selector):
    """Choose on one validation set, and then fit the choice to all the rows."""

    label = "holdout"
    phrase = "validation"
    why_pessimistic = (
        "Holdout's estimate can be too high because it scores a fit to fewer points than the refitted one; "
        "holdout-no-refit delivers the fit that was scored."
    )
    estimates_error = True

    @property
    def split(self) -> Split:
        return Holdout(self.size)

    def score(self, candidates: Candidates) -> Score:
        return candidates.held_out(self.split)


class ValidationWithoutRefit(Validation):
    """Deliver the very fit that was validated, which is g⁻ in Learning From Data, section 4.3."""

    label = "holdout, no refit"
    why_pessimistic = ""
    refits = False


class CrossValidation(Validation):
    label = "CV"
    phrase = "cross-validation"
    why_pessimistic = (
        "Cross-validation's estimate can be too high because each fold's fit has fewer than N points."
    )

    @property
    def split(self) -> Split:
        return KFold(self.size) if self.size else KFold()


class LeaveOneOutValidation(Validation):
    label = phrase = "leave-one-out"
    why_pessimistic = CrossValidation.why_pessimistic

    @property
    def split(self) -> Split:
        return LeaveOneOut()


class OneStandardError(CrossValidation):
    """Take the simplest fit within one standard error of the best (Breiman and others, 1984)."""

    label = "one-SE rule"
    phrase = "the one-standard-error rule"

    def pick(self, candidates: Candidates, score: Score) -> Ints:
        best = super().pick(candidates, score)
        standard_error = np.nan_to_num(np.take_along_axis(score.se, best[:, None], axis=1))
        return candidates.simplest_best(score.mean, standard_error + candidates.rounding)
