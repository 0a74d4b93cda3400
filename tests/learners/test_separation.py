"""Classes that can be separated, and so have no finite logistic fit."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import brentq, linprog

from regcli.learners import logistic
from regcli.learners.base import Data, Fault

NAMES = ("ridge", "lasso", "elastic-net")


LINE = Data(np.array([[[-2.0], [-1], [1], [2]]]), np.array([[-1.0, -1, 1, 1]]), np.ones(1), 4)


def separable(z, y):
    """Whether a linear program finds margins that are all at least 0, and not all 0."""
    signed = z * y[:, None] / np.maximum(np.abs(z).max(axis=0), 1e-300)
    limits = np.append(np.zeros(len(y)), np.ones(len(y)))
    return linprog(-signed.sum(axis=0), np.vstack([-signed, signed]), limits, bounds=(None, None)).fun < -0.5


def test_separation_is_found_exactly_where_a_linear_program_finds_it(learner, awkward, violation):
    subject, verdicts = learner("ridge", "logistic"), []
    for seed in range(120):
        path = subject.path(problem := awkward(seed, "logistic", most_terms=8))
        errors = violation(subject, problem, path)
        for z, y, (w,), (fault,), (error,) in zip(
            problem.z, problem.y, path.weights, path.fault, errors, strict=True
        ):
            verdicts.append(separable(z, y))
            assert (fault == Fault.SEPARABLE) == verdicts[-1], seed
            if verdicts[-1]:
                assert np.linalg.norm(w) == pytest.approx(1) and (y * (z @ w)).min() > -1e-9, seed
            else:
                assert error < 1e-8 and fault != Fault.UNCONVERGED, seed
    assert 0.2 < np.mean(verdicts) < 0.8


def test_a_tie_on_the_boundary_is_still_separable(learner):
    z = np.array([[[1.0, -1], [1, 0], [1, 0], [1, 1]]])
    path = learner("ridge", "logistic").path(replace(LINE, z=z, gamma=np.ones(2)))
    assert path.fault[0, 0] == Fault.SEPARABLE
    assert_allclose(path.weights[0, 0], [0, 1], atol=1e-12)


@pytest.mark.parametrize("name", NAMES)
def test_no_lambda_helps_where_the_free_terms_separate(learner, polynomial, name):
    problem = replace(polynomial(9, 2, gamma=[0, 1, 1]), y=np.ones((4, 9)))
    path = learner(name, "logistic", lambda_=(0.1, 100)).path(problem)
    assert (path.fault == Fault.SEPARABLE).all()
    assert_allclose(path.weights, np.tile([1, 0, 0], (4, 2, 1)))


@pytest.mark.parametrize("lam", [1e-15, 1e-6, 1, 1e12])
def test_any_positive_lambda_gives_separable_data_its_finite_fit(learner, lam):
    expected = brentq(lambda w: 2 / (1 + np.exp(w)) + 4 / (1 + np.exp(2 * w)) - lam * w, 0, 99, xtol=1e-30)
    path = learner("ridge", "logistic", lambda_=(0, lam)).path(LINE)
    assert path.fault.tolist() == [[Fault.SEPARABLE, Fault.NONE]]
    assert_allclose(path.weights.ravel(), [1, expected], rtol=1e-8)


def test_a_loss_that_rounding_has_flattened_is_not_taken_for_a_minimum(learner, monkeypatch):
    monkeypatch.setattr(logistic, "FIRST_ROUNDS", 200)
    x, y = np.append(np.ones(300), 2), np.append(np.arange(300) % 3 == 0, True)
    problem = Data(np.vander(x, 2)[None], 2.0 * y[None] - 1, np.ones(2), len(x))
    assert learner("ridge", "logistic").path(problem).fault[0, 0] == Fault.SEPARABLE
