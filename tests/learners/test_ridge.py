"""Ridge against scikit-learn, and against mpmath where float64 is stretched."""

from dataclasses import replace

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from regcli.learners.base import Fault


def exact(problem, lam):
    """The first trial's normal equations in 250 digits; the tiny additions pick the minimum norm."""
    with mpmath.workdps(250):
        z, y = mpmath.matrix(problem.z[0].tolist()), mpmath.matrix(problem.y[0].tolist())
        damping = [mpmath.mpf(lam or 1e-80) * weight + 1e-160 for weight in problem.gamma.tolist()]
        return np.array(list(mpmath.lu_solve(z.T * z + mpmath.diag(damping), z.T * y)), float)


@pytest.fixture
def routes(learner):
    """One λ goes by QR, several by SVD, and a smoother has a route of its own."""

    def fits(problem, lam):
        one, several = learner("ridge", lambda_=(lam,)), learner("ridge", lambda_=(lam, 1e20))
        smoother = one.smoother(problem)
        found = [(path.weights, path.fault) for path in (one.path(problem), several.path(problem))]
        return [
            (w[0, 0], fault[0, 0]) for w, fault in [*found, (smoother.weights(problem.y), smoother.fault)]
        ]

    return fits


@pytest.mark.parametrize("points", [6, 40, 5000])
@pytest.mark.parametrize("free", [False, True])
def test_agrees_with_scikit_learn(routes, polynomial, points, free):
    problem = polynomial(points, 9, 1, gamma=[not free] + [1] * 9)
    model = Ridge(0.7, fit_intercept=free, solver="svd").fit(problem.z[0, :, int(free) :], problem.y[0])
    for weights, _ in routes(problem, 0.7):
        assert_allclose(weights, [model.intercept_] * free + list(model.coef_), atol=1e-11)


@pytest.mark.parametrize("seed", range(40))
def test_awkward_problems_match_mpmath(routes, awkward, seed):
    problem = awkward(seed, most_terms=9)
    for lam in (0, 1e-3, 1e12):
        truth = exact(problem, lam)
        for weights, _ in routes(problem, lam):
            assert_allclose(weights, truth, atol=1e-7 * np.abs(truth).max() + 1e-12)


@pytest.mark.parametrize("place", range(12))
def test_a_column_of_zeros_is_not_fitted_as_rounding(routes, polynomial, place):
    problem = polynomial(90, 11, 1)
    problem.z[..., place] = 0
    for weights, fault in routes(problem, 0):
        assert_allclose(weights, np.linalg.pinv(problem.z[0]) @ problem.y[0], atol=1e-12)
        assert fault == Fault.SINGULAR


@pytest.mark.parametrize("lam", [0, 1e-15, 1])
@pytest.mark.parametrize("seed", range(3))
def test_units_twenty_decades_apart_cost_no_digits(routes, polynomial, lam, seed):
    problem = polynomial(30, 6, 1, gamma=[0] + [1] * 6, seed=seed)
    problem = replace(problem, z=problem.z * np.random.default_rng(seed).permutation(np.logspace(-10, 10, 7)))
    truth = exact(problem, lam)
    for weights, fault in routes(problem, lam):
        assert_allclose(problem.z[0] @ weights, problem.z[0] @ truth, atol=1e-9)
        assert fault == Fault.NONE


@pytest.mark.parametrize(("width", "flagged"), [(1, False), (0.3, False), (0.01, True)])
def test_a_fit_beyond_float64_is_flagged_and_any_other_is_right(routes, polynomial, width, flagged):
    problem = polynomial(20, 10, 1)
    problem = replace(problem, z=np.polynomial.legendre.legvander(width * problem.z[..., 1], 10))
    truth = exact(problem, 0)
    for weights, fault in routes(problem, 0):
        assert (fault == Fault.SINGULAR) == flagged
        assert flagged or np.abs(weights - truth).max() < 1e-5 * np.abs(truth).max()
