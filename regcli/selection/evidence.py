"""The marginal likelihood of ridge."""

import numpy as np

from regcli.learners.base import Problem
from regcli.tables.table import Floats


def surprise(problem: Problem, lam: Floats) -> Floats:
    """Return −2·log(evidence)/N up to a constant, (trials, lambdas); NaN at λ = 0, which is no prior.

    The prior is w_q ~ N(0, σ²/(λγ_q)), flat for free terms, and σ² takes its most likely value.
    With the free terms projected out, y then has the variance σ²·(1 + s²/λ) along each singular
    direction of z/√γ and σ² along the others.
    """
    free = problem.gamma == 0
    z, y = problem.z[..., ~free] / np.sqrt(problem.gamma[~free]), problem.y[..., None]
    basis = np.linalg.qr(problem.z[..., free]).Q
    z, y = z - basis @ (basis.mT @ z), y - basis @ (basis.mT @ y)
    left, singular, _ = np.linalg.svd(z, full_matrices=False)
    along = left.mT @ y
    outside = np.square(y - left @ along).sum(axis=1)
    signal = np.square(singular)[..., None] / np.where(lam > 0, lam, np.nan)  # (trials, modes, lambdas)
    objective = outside + (np.square(along) / (1 + signal)).sum(axis=1)
    spare = problem.points - free.sum()
    floor = np.finfo(float).tiny  # a y that the free terms fit exactly
    total: Floats = spare * np.log(np.maximum(objective, floor)) + np.log1p(signal).sum(axis=1)
    return total / problem.points
