"""Minimise ‖Zw − y‖² + Σ damping·w² + 2·Σ threshold·|w| for many y on each tall design.

With H = (ZᵀZ + diag(damping))⁻¹ the minimum is w = H·(Zᵀy − u), where u minimises a quadratic in H over the
box |u| ≤ threshold (the dual problem; Osborne, Presnell and Turlach, 2000). A weight is 0 where u is inside
the box. All the y share H, so a sweep of coordinate descent on u is cheap, and under a light penalty a few
sweeps solve most of the fits exactly. That makes a lasso heat map twice as fast as the homotopy does.
"""

import numpy as np

from regcli.learners.base import EPS
from regcli.learners.solvers.algebra import cholesky, diagonal, largest, triangular_inverse
from regcli.learners.solvers.quadratic import GRAM_CONDITION
from regcli.tables.table import Bools, Floats

SWEEPS = 4  # it affects only speed


def minimise_each(z: Floats, ys: Floats, damping: Floats, threshold: Floats) -> tuple[Floats, Bools]:
    """Return the fits to ys, which is (trials, scenarios, rows), and which of them are proved right."""
    gram, zty = z.mT @ z, z.mT @ ys.mT  # the scenarios lie last, so that each step runs along them
    root = triangular_inverse(cholesky(gram + np.diag(damping)))
    inverse, bound = root @ root.mT, threshold[:, None]
    smooth = root @ (root.mT @ zty)  # more accurate than by the inverse itself
    pivots = diagonal(inverse)[..., None]
    aims, coupling = smooth / pivots, inverse / pivots - np.eye(len(bound))
    dual = np.copysign(bound, smooth)
    for _ in range(SWEEPS):
        for term, limit in enumerate(threshold):
            np.clip(aims[:, term] - (coupling[:, term, None] @ dual)[:, 0], -limit, limit, out=dual[:, term])

    weights = smooth - inverse @ dual
    in_use = (np.abs(dual) >= bound) & (weights * dual >= 0)
    solved = (in_use | (np.abs(weights) <= 64 * EPS * np.abs(smooth))).all(axis=1)
    solved &= (largest(diagonal(gram) * diagonal(inverse)) < GRAM_CONDITION)[:, None]
    return np.where(in_use, weights, 0).mT, solved
