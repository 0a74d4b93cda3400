"""Penalised fits to nearly dependent columns, against arithmetic in 100 digits."""

from dataclasses import replace

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose

from regcli.learners.base import Fault
from regcli.learners.solvers.algebra import tall_qr


def minimum_in_many_digits(z, y, lam, penalty, weights):
    """Polish a fit by Newton's method in 100 digits, and check that its zeros are optimal too."""
    used, share, power = np.flatnonzero(weights), penalty.l1_share, penalty.exponent
    with mpmath.workdps(100):
        whole, part, y, w = (mpmath.matrix(each.tolist()) for each in (z, z[:, used], y, weights[used]))
        for _ in range(1 if power == 2 else 6):
            smooth = [lam * (1 - share) * power * abs(each) ** (power - 2) for each in w]
            push = [
                lam * share * mpmath.sign(each) + rate * each for each, rate in zip(w, smooth, strict=True)
            ]
            gradient = 2 * part.T * (part * w - y) + mpmath.matrix(push)
            w -= mpmath.lu_solve(2 * part.T * part + (power - 1) * mpmath.diag(smooth), gradient)
        slopes = np.array(list(2 * whole.T * (y - part * w)), float)
    assert (np.abs(slopes[weights == 0]) <= lam * share + 1e-13).all()
    return np.array(list(w), float)


@pytest.mark.parametrize(
    ("name", "lam"), [("lasso", 1e-12), ("elastic-net", 1e-12), ("elastic-net", 1e-30), ("bridge", 1e-8)]
)
@pytest.mark.parametrize("width", [0.3, 0.05, 0.01])
def test_on_nearly_dependent_columns_a_fit_is_right_or_flagged(learner, polynomial, name, lam, width):
    problem, subject = polynomial(12, 9, 3), learner(name, lambda_=(lam,))
    problem = replace(problem, z=np.polynomial.legendre.legvander(width * problem.z[..., 1], 9))
    path = subject.path(problem)
    assert (path.fault <= (Fault.SINGULAR if lam < 1e-20 else Fault.NONE)).all()
    for trial in np.flatnonzero(path.fault == Fault.NONE):
        weights = path.weights[trial, 0]
        truth = minimum_in_many_digits(problem.z[trial], problem.y[trial], lam, subject.penalty, weights)
        # An unflagged fit is always within 1 %. It is within verify's 1e-6, or else as close as the
        # backward error of QR, rows·terms·ε, allows at the condition of the damped columns that it uses.
        damping = np.diag(np.sqrt(lam * subject.penalty.curvature(truth)))
        used = np.vstack([problem.z[trial][:, weights != 0], damping])
        share = np.clip(used.size * np.finfo(float).eps * np.linalg.cond(used), 1e-6, 0.01)
        assert_allclose(weights[weights != 0], truth, atol=share * np.abs(truth).max())


@pytest.mark.parametrize("closeness", [1, 0.1, 1e-4, 1e-12, 0])
def test_the_factors_of_a_tall_design_are_orthonormal_whatever_its_condition(closeness):
    z = np.random.default_rng(0).normal(size=(5, 60, 12)) * np.geomspace(1e-6, 1e6, 12)
    z[1:, :, 1] = z[1:, :, 0] + closeness * z[1:, :, 1]
    z[0, :, 5] *= 1e-160
    basis, upper = tall_qr(z)
    np.testing.assert_allclose(basis.mT @ basis, np.tile(np.eye(12), (5, 1, 1)), atol=1e-13)
    assert (np.abs(basis @ upper - z).max(axis=1) < 1e-13 * np.abs(z).max(axis=1)).all()
