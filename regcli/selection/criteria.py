"""Choosing by the training loss and a charge for d, the effective number of parameters.

    AIC = N·ln(RSS/N) + 2·d         (Akaike, 1974)
    BIC = N·ln(RSS/N) + d·ln N      (Schwarz, 1978)
    GCV = (RSS/N)/(1 − d/N)²        (Craven and Wahba, 1979)

Under logistic loss the deviance replaces N·ln(RSS/N), and the mean log-loss replaces RSS/N.
"""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np

from regcli.config.errors import InputError
from regcli.config.learner import LearnerSettings
from regcli.learners.base import Learner, LinearModel
from regcli.selection.base import Selector
from regcli.selection.candidates import Candidates
from regcli.selection.scores import Score
from regcli.tables.table import Floats

# A fit that leaves fewer degrees of freedom than this interpolates. It is well above the rounding of d.
LEAST_FREEDOM = 1e-6


class Criterion(Selector):
    """A score that needs no refits. It cannot judge a fit that interpolates, which leaves no residuals."""

    def refusal(self, settings: LearnerSettings, learners: Sequence[type[Learner]]) -> str:
        unknown = LinearModel.effective_parameters
        for name, learner in zip(settings.learner, learners, strict=True):
            if getattr(learner, "effective_parameters", unknown) is unknown:
                return self._lacking(name)
        return self._lacking("a learner that screens its inputs") if settings.screen else ""

    def _lacking(self, learner: str) -> str:
        return f"{self.name} needs the effective number of parameters, and {learner} has none; use cv"

    def score(self, candidates: Candidates) -> Score:
        # Exact fits all get the same loss, so that d decides among them and rounding does not.
        loss = np.maximum(candidates.training_loss(), candidates.rounding + np.finfo(float).tiny)
        d = candidates.effective_parameters()
        # Some learners have a formula for d under one loss only, which their class does not show.
        if (np.isnan(d) & candidates.valid).all(axis=0).any():
            raise InputError(f"selector: {self._lacking('the learner with these settings')}")
        d = np.where(d < candidates.points - LEAST_FREEDOM, d, np.nan)
        return Score.exact(self.criterion(loss, d, candidates))

    @abstractmethod
    def criterion(self, loss: Floats, d: Floats, candidates: Candidates) -> Floats: ...


def _deviance(loss: Floats, candidates: Candidates) -> Floats:
    """Return −2 times the log-likelihood, up to a constant."""
    return candidates.points * (2 * loss if candidates.logistic else np.log(loss))


class Akaike(Criterion):
    label = phrase = "AIC"
    column = "aic"

    def criterion(self, loss: Floats, d: Floats, candidates: Candidates) -> Floats:
        return _deviance(loss, candidates) + 2 * d


class Schwarz(Criterion):
    label = phrase = "BIC"
    column = "bic"

    def criterion(self, loss: Floats, d: Floats, candidates: Candidates) -> Floats:
        return _deviance(loss, candidates) + d * float(np.log(candidates.points))


class GeneralisedCrossValidation(Criterion):
    label = "GCV"
    phrase = "generalised cross-validation"
    column = "gcv"
    estimates_error = True

    def criterion(self, loss: Floats, d: Floats, candidates: Candidates) -> Floats:
        return loss / (1 - d / candidates.points) ** 2

    def has_estimate(self, candidates: Candidates) -> bool:
        """It estimates the loss, which says nothing of an error rate."""
        return candidates.judged_by_loss
