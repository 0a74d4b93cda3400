"""Averaging over the target's posterior (Rao–Blackwellisation).

If the target's coefficients and the noise are Gaussian, the target given one data set is Gaussian too, with
some mean m and covariance C. For any fit g that depends on the data alone,

    E[E_out | data] = σ² + ‖g − m‖² + tr(C),

where norms are mean squares over x. This has the same mean as E_out, and a smaller variance.
"""

from typing import NamedTuple

import numpy as np

from regcli.problems.base import Problem
from regcli.tables.table import Floats

# With less noise the posterior is either a point, which gains nothing, or badly conditioned.
LEAST_NOISE = 1e-4


class Posterior(NamedTuple):
    mean: Floats  # (trials, functions)
    spread: Floats  # (trials,): tr(C)


def posterior(problem: Problem, functions: Floats, variances: Floats, sigma2: float, y: Floats) -> Posterior:
    """Return the posterior of targets with these prior variances, from the functions at the inputs."""
    used = np.flatnonzero(variances)
    scales = np.eye(len(variances))[used] * np.sqrt(variances)  # from standard normals to coefficients
    design = functions[..., used] * np.sqrt(variances[used])
    points, count = design.shape[1:]
    if count <= points:
        gain = np.linalg.inv(design.mT @ design + sigma2 * np.eye(count)) @ design.mT
    else:
        gain = design.mT @ np.linalg.inv(design @ design.mT + sigma2 * np.eye(points))
    # The standard normals have the mean gain·y and the covariance I − gain·design.
    orthonormal = problem.orthonormal(scales)
    gram = orthonormal @ orthonormal.T
    explained = np.einsum("tkn,tnk->t", gain, design @ gram)
    return Posterior((gain @ y[..., None])[..., 0] @ scales, np.trace(gram) - explained)


def posterior_cost(points: int, functions: int) -> float:
    """Guess the microseconds for one data set."""
    return 2 + min(points, functions) ** 2 / 30 + points * functions**2 / 2000
