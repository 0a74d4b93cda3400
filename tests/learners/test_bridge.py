"""Bridge regression against SciPy and its optimality conditions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

from regcli.learners.base import Data, Fault

LAMBDAS = (0, 1e-12, 1e-8, 1e-4, 0.01, 0.3, 1, 2, 4, 30, 1e6)


@pytest.mark.parametrize("exponent", [1.1, 1.5, 4])
def test_bridge_meets_the_optimality_conditions(learner, awkward, violation, exponent):
    subject = learner("bridge", lambda_=LAMBDAS[3:], exponent=exponent)
    for seed in range(30):
        path = subject.path(problem := awkward(seed))
        assert violation(subject, problem, path).max() < 1e-8, seed
        assert (path.fault <= Fault.SINGULAR).all(), seed


@pytest.mark.parametrize("exponent", [1.3, 2, 3, 10])
def test_bridge_agrees_with_scipy(learner, polynomial, exponent):
    problem = polynomial(25, 5, 1, gamma=[0, 1, 2, 1, 0.5, 1])
    z, y = problem.z[0], problem.y[0]

    def objective(w):
        return np.sum((z @ w - y) ** 2) + 0.8 * problem.gamma @ np.abs(w) ** exponent

    expected = minimize(objective, np.zeros(6), jac="3-point", tol=1e-12).x
    weights = learner("bridge", lambda_=(0.8,), exponent=exponent).path(problem).weights[0, 0]
    assert_allclose(weights, expected, atol=1e-6)


@pytest.mark.parametrize("exponent", [1.001, 1.01, 1.1, 10])
def test_bridge_converges_at_the_ends_of_its_range(learner, polynomial, exponent):
    problem, grid = polynomial(30, 15), np.array([1e-15, 1e-3, 1, 10, 1e3, 1e12])
    subject = learner("bridge", lambda_=grid, exponent=exponent)
    path = subject.path(problem)
    assert not path.fault.any()
    for rival in (learner("lasso", lambda_=grid), learner("ridge", lambda_=grid)):
        ours, theirs = (
            np.square(w @ problem.z.mT - problem.y[:, None]).sum(axis=2)
            + grid * subject.omega(w, problem.gamma)
            for w in (path.weights, rival.path(problem).weights)
        )
        assert (ours <= theirs * (1 + 1e-10)).all()


def test_bridge_converges_in_a_narrow_valley(learner, violation):
    """Squares and products of inputs that are far from 0 are all but dependent."""
    rng = np.random.default_rng(0)
    x = np.array([50, -3, 2000]) + rng.normal(size=(36, 3)) * [0.01, 0.1, 5]
    z = np.column_stack([x, *(x[:, a] * x[:, b] for a in range(3) for b in range(a + 1))])
    problem = Data(z[None] / z.std(axis=0), 300 + rng.normal(size=(1, 36)), np.ones(9), 36)
    subject = learner("bridge", lambda_=np.geomspace(1e-6, 1e3, 10))
    path = subject.path(problem)
    assert (path.fault <= Fault.SINGULAR).all() and violation(subject, problem, path).max() < 1e-8
