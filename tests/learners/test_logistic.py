"""Logistic fits against scikit-learn and their optimality conditions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LogisticRegression

from regcli.learners.base import Fault
from regcli.learners.solvers import newton

NAMES = ("ridge", "lasso", "elastic-net")


def scikit_learn(alpha, **keys):
    """Version 1.10 replaces C by its reciprocal."""
    if "alpha" in LogisticRegression().get_params():
        return LogisticRegression(alpha=alpha, **keys)
    return LogisticRegression(C=1 / alpha if alpha else np.inf, **keys)


@pytest.mark.parametrize(("points", "lam"), [(8, 0.5), (80, 0.01), (80, 0), (5000, 3)])
@pytest.mark.parametrize("free", [False, True])
def test_ridge_agrees_with_scikit_learn(learner, polynomial, points, lam, free):
    problem = polynomial(points, 9 if lam else 3, 1, "logistic")
    problem.gamma[0] = not free
    model = scikit_learn(lam, fit_intercept=free, solver="newton-cholesky", tol=1e-13)
    model.fit(problem.z[0, :, int(free) :], problem.y[0])
    weights = learner("ridge", "logistic", lambda_=(lam,)).path(problem).weights[0, 0]
    assert_allclose(weights, list(model.intercept_) * free + list(model.coef_[0]), atol=1e-7)


@pytest.mark.parametrize("share", [1, 0.5])
def test_sparse_penalties_agree_with_scikit_learn(learner, polynomial, share):
    problem, lam = polynomial(60, 9, 1, "logistic"), 3
    keys = {"l1_ratio": share / (2 - share), "fit_intercept": False}
    model = scikit_learn(
        lam * (2 - share) / 2, solver="saga", tol=1e-12, max_iter=10**6, random_state=0, **keys
    )
    expected = model.fit(problem.z[0], problem.y[0]).coef_[0]
    weights = learner("elastic-net", "logistic", lambda_=(lam,), l1_share=share).path(problem).weights[0, 0]
    assert_allclose(weights, expected, atol=1e-7)
    assert_array_equal(weights == 0, expected == 0)


@pytest.mark.parametrize("name", NAMES)
def test_awkward_problems_meet_the_optimality_conditions(learner, awkward, violation, name):
    subject = learner(name, "logistic", lambda_=(1e-5, 0.01, 0.3, 1, 2, 30, 1e6))
    for seed in range(60):
        path = subject.path(problem := awkward(seed, "logistic"))
        assert (violation(subject, problem, path)[path.fault != Fault.SEPARABLE] < 1e-8).all(), seed
        assert (path.fault != Fault.UNCONVERGED).all(), seed


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("points", "degree", "trials"), [(100, 27, 32), (15, 20, 32), (3000, 10, 1)])
def test_a_fine_grid_is_as_exact_as_single_fits(learner, polynomial, violation, name, points, degree, trials):
    problem, grid = polynomial(points, degree, trials, "logistic"), np.geomspace(1e-3, 100, 50)
    subject = learner(name, "logistic", lambda_=grid)
    path = subject.path(problem)
    assert not path.fault.any() and violation(subject, problem, path).max() < 1e-8
    single = learner(name, "logistic", lambda_=grid[:1]).path(problem).weights[:, 0]
    assert np.abs(path.weights[:, 0] - single).max() < 1e-6 * np.abs(single).max()


def test_a_solver_that_runs_out_of_rounds_says_so(learner, polynomial, monkeypatch):
    monkeypatch.setattr(newton, "TOLERANCE", -1)
    path = learner("ridge", "logistic", lambda_=(0, 1)).path(polynomial(60, 3, loss="logistic"))
    assert (path.fault == Fault.UNCONVERGED).all()
