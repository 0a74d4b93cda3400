"""Choosing by the marginal likelihood of ridge's Gaussian prior (empirical Bayes; MacKay, 1992)."""

from collections.abc import Sequence

import numpy as np

from regcli.config.learner import LearnerSettings
from regcli.learners.base import LAMBDA, Data, Learner
from regcli.learners.solvers.spectrum import decompose
from regcli.selection.base import Selector
from regcli.selection.candidates import Candidates
from regcli.selection.scores import Score
from regcli.tables.table import Floats


class Evidence(Selector):
    label = "evidence"
    phrase = "the evidence"
    fallible = False  # it never takes λ = 0
    column = "log_evidence"

    def refusal(self, settings: LearnerSettings, learners: Sequence[type[Learner]]) -> str:
        ridge = all(learner.is_ridge for learner in learners) and not settings.processed
        # An empty grid is one that `regcli fit` will make from the data.
        has_prior = not settings.budget and (any(settings.lambda_) or not settings.lambda_)
        if not (ridge and has_prior and settings.loss == "squared"):
            return "evidence is for ridge with squared loss and a lambda above 0; use cv"
        if isinstance(settings.penalty, tuple) and settings.degree:
            added_terms = settings.penalty[settings.degree[0] + 1 : settings.degree[-1] + 1]
            if 0 in added_terms:
                return "evidence cannot compare degrees whose free terms differ; use cv"
        return ""

    def score(self, candidates: Candidates) -> Score:
        scores = [
            negative_log_evidence(each.data, each.learner.grid[LAMBDA.key]) for each in candidates.members
        ]
        return Score.exact(np.hstack(scores))

    def tabulated(self, score: Floats, chosen: int, points: int) -> Floats:
        """Return the log of each fit's evidence over that of the chosen one."""
        log_evidence = -points / 2 * score
        relative: Floats = log_evidence - log_evidence[chosen]
        return relative


def negative_log_evidence(data: Data, lam: Floats) -> Floats:
    """Return −2·log(evidence)/N up to a constant, (trials, lambdas); NaN at λ = 0, which is no prior.

    The prior is w_q ~ N(0, σ²/(λγ_q)), flat for free terms, and σ² takes its most likely value.
    Then y has the variance σ²·(1 + s²/λ) along each penalised mode, and σ² outside the modes.
    """
    spectrum, y = decompose(data.z, data.gamma), data.y[..., None]
    along, penalised = spectrum.left.mT @ y, spectrum.penalised[..., None]
    outside = np.square(y - spectrum.left @ along).sum(axis=1)
    signal = np.square(spectrum.singular[..., None] * penalised) / np.where(lam > 0, lam, np.nan)
    objective = outside + (np.square(along * penalised) / (1 + signal)).sum(axis=1)
    spare = data.points - (~penalised).sum(axis=1)
    floor = np.finfo(float).tiny  # for a y that the free terms fit exactly
    total: Floats = spare * np.log(np.maximum(objective, floor)) + np.log1p(signal).sum(axis=1)
    return total / data.points
