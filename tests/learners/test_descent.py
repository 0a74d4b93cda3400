"""Gradient descent against the literal loop."""

import re
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import root
from scipy.special import expit

import regcli
from regcli.config.errors import InputError

LOSSES = ("squared", "logistic")


def loop(problem, loss, lam, rate, steps):
    z, y, w, free = problem.z[0], problem.y[0], np.zeros(len(problem.gamma)), problem.gamma == 0

    def gradient(w):
        residuals = -y * expit(-y * (z @ w)) if loss == "logistic" else z @ w - y
        return residuals @ z + lam * problem.gamma * w

    def with_free_terms_fitted(w):
        if not free.any():
            return w
        columns = np.eye(len(w))[:, free]
        return w + columns @ root(lambda v: gradient(w + columns @ v)[free], w[free], tol=1e-14).x

    w = with_free_terms_fitted(w)
    for _ in range(steps):
        w = w - rate / len(y) * gradient(w)
        w = with_free_terms_fitted(w) if loss == "squared" else w
    return w


def named_rate(subject, problem):
    with pytest.raises(InputError, match="largest rate that is stable") as refusal:
        subject.path(problem)
    return float(re.search(r"is ([\d.e-]+)\. Lower", str(refusal.value))[1])


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(
    ("points", "gamma"), [(3, [1] * 5), (3, [1, 1, 2, 1, 3]), (30, [0, 2, 2, 2, 2]), (30, [0, 1, 2, 0, 0.5])]
)
def test_agrees_with_the_loop_up_to_the_largest_stable_rate(learner, polynomial, loss, points, gamma):
    problem, keys = polynomial(points, 4, 1, loss, gamma), {"lambda_": (0, 0.5), "steps": (1, 2, 7, 60)}
    for rate in (1e-9, 0.1, named_rate(learner("descent", loss, rate=1e3, **keys), problem)):
        subject = learner("descent", loss, rate=rate, **keys)
        cells = zip(subject.grid["lambda"], subject.grid["steps"], strict=True)
        expected = [loop(problem, loss, lam, rate, int(steps)) for lam, steps in cells]
        assert_allclose(subject.path(problem).weights[0], expected, atol=1e-10 * rate + 1e-9 * (0 in gamma))


@pytest.mark.parametrize(
    ("loss", "lam", "points"), [("squared", 0, 4), ("squared", 1, 30), ("logistic", 1, 30)]
)
def test_the_default_rate_converges_to_ridge(learner, polynomial, loss, lam, points):
    problem, steps = polynomial(points, 6, loss=loss), 10**7 if loss == "squared" else 3000
    descent, ridge = (learner(name, loss, lambda_=(lam,), steps=(steps,)) for name in ("descent", "ridge"))
    assert_allclose(descent.path(problem).weights, ridge.path(problem).weights, atol=1e-6)


@pytest.mark.parametrize("loss", LOSSES)
def test_an_early_stop_leaves_the_free_intercept_where_a_strong_ridge_does(learner, polynomial, loss):
    problem = polynomial(30, 4, loss=loss, gamma=[0, 1, 1, 1, 1])
    problem.y[:, :12] = 1
    stopped = learner("descent", loss, steps=(1,), rate=1e-9).path(problem).weights
    assert np.abs(stopped[..., 0]).min() > 0.05
    assert_allclose(stopped, learner("ridge", loss, lambda_=(1e12,)).path(problem).weights, atol=1e-8)


def test_the_named_rate_is_the_edge_of_stability(learner, polynomial):
    problem = polynomial(20, 4, 1)
    rate = named_rate(learner("descent", lambda_=(2,), steps=(10,), rate=50), problem)
    assert np.abs(loop(problem, "squared", 2, rate, 3000)).max() < 10
    assert np.abs(loop(problem, "squared", 2, rate * 1.003, 3000)).max() > 1e3


def test_in_simulations_the_bound_holds_for_the_worst_design(learner, polynomial):
    problem = replace(polynomial(20, 4, 1), row_bound=5)
    worst = replace(problem, z=np.ones_like(problem.z), row_bound=None)  # every input at x = 1
    subject = learner("descent", lambda_=(10,), steps=(10,), rate=0.4)
    assert named_rate(subject, problem) == named_rate(subject, worst) == 0.3636


@pytest.mark.parametrize("loss", LOSSES)
def test_the_default_rate_never_raises_the_objective(learner, awkward, loss):
    subject = learner("descent", loss, lambda_=(0.5,), steps=range(1, 30))
    for seed in range(60):
        w = subject.path(problem := awkward(seed, loss)).weights
        fitted, y = w @ problem.z.mT, problem.y[:, None]
        losses = 2 * np.logaddexp(0, -y * fitted) if loss == "logistic" else (y - fitted) ** 2
        objective = losses.sum(axis=2) + 0.5 * subject.omega(w, problem.gamma)
        assert (np.diff(objective) <= 1e-12 * np.square(y).sum(axis=2)).all(), seed


def test_with_unbounded_inputs_a_rate_is_judged_on_the_designs_that_are_drawn():
    settings = {"features": 100, "n": 60, "steps": "1,10", "trials": 32, "jobs": 1}
    assert (regcli.run("early-stopping", rate=0.1, **settings).tables["early-stopping"]["e_out"] < 2).all()
    with pytest.raises(InputError, match="can make descent diverge"):
        regcli.run("early-stopping", rate=1, **settings)


def test_too_many_logistic_steps_are_refused(learner):
    with pytest.raises(InputError, match="past the limit"):
        learner("descent", "logistic", steps=(10**7,)).check(np.ones(3), 10, None)
