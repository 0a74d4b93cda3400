"""The marginal likelihood of ridge."""

import numpy as np

from regcli.learners.base import Problem
from regcli.learners.spectrum import decompose
from regcli.tables.table import Floats


def surprise(problem: Problem, lam: Floats) -> Floats:
    """Return −2·log(evidence)/N up to a constant, (trials, lambdas); NaN at λ = 0, which is no prior.

    The prior is w_q ~ N(0, σ²/(λγ_q)), flat for free terms, and σ² takes its most likely value.
    Then y has the variance σ²·(1 + s²/λ) along each penalised mode, and σ² outside the modes.
    """
    spectrum, y = decompose(problem.z, problem.gamma), problem.y[..., None]
    along, penalised = spectrum.left.mT @ y, spectrum.penalised[..., None]
    outside = np.square(y - spectrum.left @ along).sum(axis=1)
    signal = np.square(spectrum.singular[..., None] * penalised) / np.where(lam > 0, lam, np.nan)
    objective = outside + (np.square(along * penalised) / (1 + signal)).sum(axis=1)
    spare = problem.points - (~penalised).sum(axis=1)
    floor = np.finfo(float).tiny  # for a y that the free terms fit exactly
    total: Floats = spare * np.log(np.maximum(objective, floor)) + np.log1p(signal).sum(axis=1)
    return total / problem.points
