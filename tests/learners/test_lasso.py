"""The lasso and the elastic net under squared loss."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linprog
from sklearn.linear_model import ElasticNet, LassoLars

from regcli.learners.base import Data, Fault

LAMBDAS = (0, 1e-12, 1e-8, 1e-4, 0.01, 0.3, 1, 2, 4, 30, 1e6)


@pytest.mark.parametrize("share", [1, 0.9, 0.5, 0.05])
@pytest.mark.parametrize("points", [8, 30, 200])
@pytest.mark.parametrize("free", [False, True])
def test_agrees_with_scikit_learn_down_to_the_zeros(learner, polynomial, share, points, free):
    problem, grid = polynomial(points, 12, 1, gamma=[not free] + [1] * 12), (0.2, 1, 5)
    fits = learner("elastic-net", l1_share=share, lambda_=grid).path(problem).weights[0]
    for lam, weights in zip(grid, fits, strict=True):
        alpha, ratio = lam * (2 - share) / (2 * points), share / (2 - share)
        model = ElasticNet(alpha, l1_ratio=ratio, fit_intercept=free, tol=1e-14, max_iter=10**6)
        model.fit(problem.z[0, :, int(free) :], problem.y[0])
        expected = np.array([model.intercept_] * free + list(model.coef_))
        assert_allclose(weights, expected, atol=1e-9)
        assert_array_equal(weights == 0, expected == 0)


@pytest.mark.parametrize(("rows", "terms"), [(300, 120), (40, 400)])
def test_large_problems_are_solved_exactly(learner, violation, rows, terms):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(2, rows, terms)) + rng.normal(size=(2, rows, 1))
    problem = Data(z, z[..., :10].sum(axis=2) + rng.normal(size=(2, rows)), np.ones(terms), rows)
    for name in ("elastic-net", "lasso"):
        subject = learner(name, lambda_=np.geomspace(0.1, 1e4, 25))
        path = subject.path(problem)
        assert not path.fault.any() and violation(subject, problem, path).max() < 1e-10
    expected = LassoLars(0.1 / (2 * rows), fit_intercept=False, max_iter=10**4).fit(z[0], problem.y[0]).coef_
    assert_allclose(path.weights[0, 0], expected, atol=1e-8)


@pytest.mark.parametrize("name", ["lasso", "elastic-net"])
def test_awkward_problems_meet_the_optimality_conditions(learner, awkward, violation, name):
    subject = learner(name, lambda_=LAMBDAS)
    for seed in range(150):
        path = subject.path(problem := awkward(seed))
        assert violation(subject, problem, path).max() < 1e-10, seed
        assert (path.fault <= Fault.SINGULAR).all(), seed


@pytest.mark.parametrize("name", ["lasso", "elastic-net"])
@pytest.mark.parametrize("lam", [1e-9, 0.1, 3, 1e4])
def test_many_y_on_one_design_meet_the_optimality_conditions(learner, awkward, violation, name, lam):
    subject = learner(name, lambda_=(lam,))
    for seed in range(40):
        problem = awkward(seed, most_terms=8)
        ys = np.stack([problem.y, problem.y[:, ::-1], 0 * problem.y], axis=1)
        each = replace(problem, z=problem.z.repeat(3, axis=0), y=ys.reshape(9, -1))
        path = subject.paths(problem, ys)
        assert violation(subject, each, path).max() < 1e-10 and (path.fault <= Fault.SINGULAR).all(), seed


def test_a_broken_design_is_flagged_for_each_of_its_y(learner, polynomial):
    problem = polynomial(20, 3, 2)
    problem.z[0, 0, 0] = np.nan
    path = learner("lasso", lambda_=(0.1,)).paths(problem, np.stack([problem.y] * 2, axis=1))
    assert path.fault.ravel().tolist() == [Fault.UNCONVERGED] * 2 + [Fault.NONE] * 2


def test_one_term_is_soft_thresholded(learner):
    problem = Data(np.array([[[-1.0], [-1], [1], [1]]]), np.array([[-2.0, -2, 2, 2]]), np.ones(1), 4)
    weights = learner("lasso", lambda_=(4, 15.92, 16, 24)).path(problem).weights.ravel()
    assert_allclose(weights, [1.5, 0.01, 0, 0], rtol=1e-12, atol=0)


def test_tied_terms_join_together(learner):
    problem = Data(np.eye(4)[None], np.array([[3.0, -3, 3, 1]]), np.ones(4), 4)
    weights = learner("lasso", lambda_=(1, 2, 6)).path(problem).weights[0]
    assert_allclose(weights, [[2.5, -2.5, 2.5, 0.5], [2, -2, 2, 0], [0, 0, 0, 0]], rtol=1e-12, atol=0)


def test_duplicates_share_one_weight(learner, polynomial):
    problem = polynomial(30, 5)
    doubled = replace(problem, z=np.tile(problem.z, 2), gamma=np.ones(12))
    lasso, net = (learner(name, lambda_=(1e-3, 0.5)) for name in ("lasso", "elastic-net"))
    first, second = np.split(lasso.path(doubled).weights, 2, axis=2)
    assert_allclose(first + second, lasso.path(problem).weights, atol=1e-10)
    assert_allclose(*np.split(net.path(doubled).weights, 2, axis=2), atol=1e-9)


def test_a_tiny_lambda_with_more_weights_than_points_gives_the_sparse_interpolant(learner, polynomial):
    problem = polynomial(6, 15)
    fits = learner("lasso", lambda_=(1e-12,)).path(problem).weights[:, 0]
    for z, y, weights in zip(problem.z, problem.y, fits, strict=True):
        parts = linprog(np.ones(32), A_eq=np.hstack([z, -z]), b_eq=y).x
        assert_allclose(weights, parts[:16] - parts[16:], rtol=1e-6, atol=1e-8)
        assert np.count_nonzero(weights) == 6


def test_nearly_dependent_powers_reach_the_known_objective(learner):
    x = np.linspace(0, 1, 20)
    powers, y = x[:, None] ** np.arange(1, 10), np.sin(2 * np.pi * x)
    z = np.column_stack([np.ones(20), (powers - powers.mean(axis=0)) / powers.std(axis=0)])
    problem = Data(z[None], y[None], np.sign(np.arange(10.0)), 20)
    w = learner("lasso", lambda_=(4e-4,)).path(problem).weights[0, 0]
    assert np.sum((z @ w - y) ** 2) + 4e-4 * np.abs(w[1:]).sum() == pytest.approx(0.01649574, abs=5e-9)


@pytest.mark.parametrize("factor", [1e-12, 1e12])
def test_lasso_has_no_favourite_units(learner, polynomial, factor):
    problem, grid = polynomial(12, 15), np.array([0.01, 1])
    expected = learner("lasso", lambda_=grid).path(problem).weights
    subject = learner("lasso", lambda_=grid * factor)
    assert_allclose(
        subject.path(replace(problem, z=problem.z * factor)).weights * factor, expected, rtol=1e-7
    )
    assert_allclose(
        subject.path(replace(problem, y=problem.y * factor)).weights / factor, expected, rtol=1e-7
    )


def test_a_weight_at_a_knot_is_exactly_zero(learner):
    rng = np.random.default_rng(0)
    z, y = rng.integers(-1, 2, (50, 6, 5)), rng.integers(-2, 3, (50, 6))
    weights = learner("lasso", lambda_=(1, 2, 4)).path(Data(1.0 * z, 1.0 * y, np.ones(5), 6)).weights
    assert np.abs(weights[weights != 0]).min() > 1e-6


def test_the_homotopy_finishes_every_trial_of_a_large_batch(learner, polynomial, violation, monkeypatch):
    monkeypatch.setattr("regcli.learners.lasso.minimise_l1", None)  # the fallback would hide a fault
    subject, problem = learner("lasso", lambda_=(0.05, 1)), polynomial(40, 6, 1100)
    assert violation(subject, problem, subject.path(problem)).max() < 1e-12
