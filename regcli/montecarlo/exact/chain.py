"""Ridge with every number of terms from one factorisation, where each model's terms extend the one before.

A further term changes the weights by one fixed vector times one linear function of y (Greville, 1960). So the
whole chain of models is a single smoother, whose filters keep ever more of its modes.

Up to N terms, the modes come from the QR factors of the largest design, since a prefix of its columns has a
prefix of its factors. Beyond N they update the smoother S of the smallest model. Its least objective is
λ·‖Ty‖², where T stacks √Γ·S on (I − ZS)/√λ. New columns A, in units where their penalty is ‖v‖², then get the
weights v that minimise ‖T(y − Av)‖² + ‖v‖², and the old ones get S(y − Av). That too is solved by one QR.
"""

from collections.abc import Sequence

import numpy as np

from regcli.learners.base import Smoother, finite
from regcli.learners.solvers.algebra import column_norms, largest, triangular_inverse
from regcli.learners.solvers.spectrum import damped_qr, pseudo_inverse
from regcli.montecarlo.exact.nested import stacked_q
from regcli.montecarlo.job import Model
from regcli.tables.table import Floats, Ints

# A squared error is a sum over the modes, so its rounding error can reach ε times the square of this.
MOST_CONDITION = 1e5
# An SVD and its sums take about this many times as long as a chain's matrix products of the same size.
SVD_COST = 8


def chain_among(models: Sequence[Model], x: Floats) -> list[Model]:
    """Return those of one learner's models, from the smallest up, that are best fitted as a chain, if any."""
    models = sorted(models, key=lambda model: model.size)
    learner, terms = models[0].learner, np.array([len(model.gamma) for model in models])
    separately = SVD_COST * np.cumsum(terms * np.minimum(terms, x.shape[1]) ** 2)
    savings = separately - learner.fits * terms**3
    chain = models[: savings.argmax() + 1]
    return chain if len(chain) > 2 and savings.max() > 0 and is_chain(chain, x) else []


def is_chain(models: Sequence[Model], x: Floats) -> bool:
    """Say whether these are one ridge learner on the first terms of the last. One design shows that."""
    top = models[-1]
    z = top.features(x[:1])
    return top.learner.is_ridge and all(
        model.learner is top.learner and np.array_equal(model.features(x[:1]), z[..., : len(model.gamma)])
        for model in models
    )


def chain_smoother(z: Floats, gamma: Floats, lam: float, terms: Ints) -> Smoother | None:
    """Return the smoother with one filter for each number of terms, or None if it would lose accuracy."""
    (trials, rows, _), (z, _) = z.shape, finite(z)
    if terms[-1] <= rows:
        left, upper = damped_qr(z, gamma, lam)
        right, kept = triangular_inverse(upper), terms
        condition = largest(column_norms(upper) * column_norms(right.mT))
    else:
        left, right, condition = _updates(z, gamma, lam, terms[0])
        kept = rows + terms - terms[0]
    if not (condition < MOST_CONDITION).all():
        return None
    filters = np.arange(kept[-1]) < kept[:, None]
    fault = np.zeros((trials, len(terms)), np.int8)
    return Smoother(left, right, np.tile(filters.astype(float), (trials, 1, 1)), fault)


def _updates(z: Floats, gamma: Floats, lam: float, first: int) -> tuple[Floats, Floats, Floats]:
    """Return `left`, `right` and the condition. N modes fit the `first` terms, and each other adds one."""
    (trials, rows, terms), old = z.shape, z[..., :first]
    base, units = pseudo_inverse(old, gamma[:first], lam), gamma[first:] ** -0.5
    smoother, new = (base.right * base.filters) @ base.left.mT, z[..., first:] * units
    root = np.sqrt(gamma[:first, None]) * smoother
    if lam:
        root = np.hstack([root, (np.eye(rows) - old @ smoother) / np.sqrt(lam)])
    scaled = root @ new
    basis, inverse = stacked_q(scaled)
    right = np.zeros((trials, terms, rows + terms - first))
    right[:, :first, :rows] = smoother
    right[:, :first, rows:] = -smoother @ new @ inverse
    right[:, first:, rows:] = units[:, None] * inverse
    left = np.dstack([np.tile(np.eye(rows), (trials, 1, 1)), root.mT @ basis])
    condition = largest(column_norms(old) * column_norms(smoother.mT)) + largest(column_norms(scaled))
    return left, right, np.where(base.fault[:, 0], np.inf, condition)
