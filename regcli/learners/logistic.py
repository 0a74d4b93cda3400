"""Penalised logistic regression: minimise 2·Σ log(1 + exp(−y·z·w)) + λ·Ω(w), with y = ±1.

With no penalty, a finite minimum exists unless some weights put no row on the wrong side and some on the
right side: complete or quasi-complete separation (Albert and Anderson, 1984).
"""

import numpy as np

from regcli.learners.base import Data, Fault, Faults, WeightPath
from regcli.learners.penalised import Penalised, Solver
from regcli.learners.solvers.algebra import column_norms, reciprocal, times, triangle
from regcli.learners.solvers.continuation import warm_path
from regcli.learners.solvers.newton import Newton, error_probabilities, weighted_gram
from regcli.learners.solvers.spectrum import decompose
from regcli.tables.table import Bools, Floats, Ints

# Rounds of Newton's method before the exact test of separation, which takes one trial at a time.
# It affects only speed.
FIRST_ROUNDS = 30
# Separation with ties flattens the loss until rounding mimics convergence, but only below this curvature.
FLAT = 1e-11


class Logistic(Penalised):
    """Ridge, the lasso or the elastic net under logistic loss."""

    needs_only_gram = False
    weighs_rows = True

    def cost(self, points: int, terms: int) -> float:
        return self.fits * (20 + points * terms**2 / 200)

    def residuals(self, data: Data, fitted: Floats) -> Floats:
        return _signed_weights(data) * error_probabilities(data.y * fitted)

    def hessian(self, data: Data, fitted: Floats) -> Floats:
        return weighted_gram(data.z.mT, _signed_weights(data), error_probabilities(np.abs(fitted)))

    def unpenalised(self, data: Data) -> WeightPath:
        """Fit in an orthonormal basis of the columns, so that their units do not matter."""
        z = data.z
        modes = decompose(triangle(z, data.y)[0] if z.shape[1] > z.shape[2] else z, data.gamma)
        to_terms = modes.right * reciprocal(modes.singular)[:, None]
        weights, fault = _fit_or_separate(z @ to_terms, _signed_weights(data))
        weights = times(to_terms, weights)
        separable = fault == Fault.SEPARABLE
        weights[separable] /= column_norms(weights[separable][..., None])
        faults = np.maximum(fault[:, None], modes.smoother(np.zeros(1)).fault)
        return WeightPath(weights[:, None], np.zeros(faults.shape), faults)

    def solver(self, data: Data) -> Solver:
        """The free terms are fitted first: if they alone separate the classes, no λ gives a finite fit."""
        alone, free, share = self.free_terms_alone(data), data.gamma == 0, self.penalty.l1_share
        separable = alone.fault[..., None] == Fault.SEPARABLE
        z = data.z * ~separable if separable.any() else data.z  # which leaves those trials nothing to fit
        start = (alone.weights * ~separable)[:, 0]
        gamma = np.broadcast_to(data.gamma, start.shape)

        # Dependent columns would leave Newton's steps undetermined, so their modes take their place. An L1
        # penalty allows that only for the free columns. Ridge allows it for all, and has at most N modes.
        rotate_all = share == 0 and (z.shape[1] < z.shape[2] or free.sum() > 1)
        rotated = free | rotate_all
        modes = decompose(z[..., rotated], data.gamma[rotated]) if rotated.sum() > 1 else None
        if modes:
            z = np.dstack([modes.left * modes.singular[:, None], z[..., ~rotated]])
            gamma = np.hstack([modes.penalised, gamma[:, ~rotated]])
            start = np.zeros(gamma.shape)
        newton = Newton(z, _signed_weights(data))

        def step(trials: Ints, lam: Floats, start: Floats) -> tuple[Floats, Faults]:
            strength = lam[:, None] * gamma[trials]
            return newton.minimise(trials, (1 - share) * strength, share / 2 * strength, start)

        # Ridge can start at any λ; an L1 penalty starts from the λ that zeroes every weight.
        top = alone.lam[:, 0] if share else np.zeros(len(z))

        def at(lam: Floats) -> WeightPath:
            found = warm_path(step, start, top, lam, sparse=share > 0)
            weights = found.weights
            if modes:
                weights, count = np.empty((*lam.shape, len(free))), modes.singular.shape[1]
                weights[..., rotated] = found.weights[..., :count] @ modes.right.mT
                weights[..., ~rotated] = found.weights[..., count:]
            fault = np.where(separable[..., 0], alone.fault, np.maximum(found.fault, alone.fault))
            return WeightPath(np.where(separable, alone.weights, weights), lam, fault)

        return at


def _signed_weights(data: Data) -> Floats:
    """Return each row's label times its weight. A data set that was not finite has y = 0."""
    labels = np.where(data.y > 0, 1.0, -1.0)
    return labels if data.row_weights is None else labels * data.row_weights


def _fit_or_separate(basis: Floats, signed: Floats) -> tuple[Floats, Faults]:
    """Return the unpenalised fit to orthonormal columns, or weights that separate the classes.

    Most trials soon converge or separate strictly, and either is a proof. The rest get the exact test.
    """
    newton, y, zeros = Newton(basis, signed), np.sign(signed), np.zeros((len(basis), basis.shape[2]))
    weights, fault = newton.minimise(np.arange(len(y)), zeros, zeros, zeros, FIRST_ROUNDS, _separated)
    unused = np.eye(zeros.shape[1]) * ~basis.any(axis=1, keepdims=True)
    flat = (np.linalg.eigvalsh(newton.gram + unused) < FLAT).any(axis=1)
    fault[flat | (fault != Fault.NONE)] = Fault.UNCONVERGED
    fault[_separated(y * times(basis, weights))] = Fault.SEPARABLE

    for trial in np.flatnonzero(fault == Fault.UNCONVERGED):
        direction = _separating_direction(basis[trial].T * y[trial])
        if direction is not None:
            weights[trial], fault[trial] = direction, Fault.SEPARABLE
    slow = np.flatnonzero(fault == Fault.UNCONVERGED)
    if len(slow):
        weights[slow], fault[slow] = newton.minimise(slow, zeros[slow], zeros[slow], weights[slow])
    return weights, fault


def _separated(margins: Floats) -> Bools:
    """Say whether every margin is positive by far more than its rounding."""
    clear: Bools = margins.min(axis=1) > 1e-12 * margins.max(axis=1)
    return clear


def _separating_direction(columns: Floats) -> Floats | None:
    """Return weights that separate the classes, or None, given the orthonormal columns of A = y·Z.

    Find the shortest r = Aᵀ(1 + β) with β ≥ 0, by non-negative least squares (Lawson and Hanson, 1974).
    There A·r ≥ 0, so r separates unless it is 0. And a separating unit vector v gives
    ‖r‖ ≥ vᵀr ≥ ‖Av‖₁ ≥ 1, so no tolerance decides the answer.
    """
    from scipy.optimize import nnls

    total = columns.sum(axis=1)
    beta, _ = nnls(columns, -total, maxiter=50 * max(columns.shape))
    # r is at right angles to the rows in use. Projecting is more accurate than adding huge β that cancel.
    boundary = np.linalg.qr(columns[:, beta > 0]).Q
    direction: Floats = total - boundary @ (total @ boundary)
    return direction if np.linalg.norm(direction) > 0.5 else None
