"""What every learner promises, whatever it minimises."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from regcli.config.learner import LEARNER_NAMES
from regcli.learners import base
from regcli.learners.base import Fault, LinearSmoother

LAMBDAS, BUDGETS = {"lambda_": (0, 0.1, 3)}, {"budget": (0, 0.5, 1e3)}

STEPS = {"lambda_": (0, 2), "steps": (1, 30)}


SHRINKERS = ("ridge", "lasso", "elastic-net")


CASES = [
    *((name, "squared", grid) for name in (*SHRINKERS, "bridge") for grid in (LAMBDAS, BUDGETS)),
    *((name, "logistic", grid) for name in SHRINKERS for grid in (LAMBDAS, BUDGETS)),
    ("subset", "squared", {"subset_size": (1, 2, 9)}),
    ("descent", "squared", STEPS),
    ("descent", "logistic", STEPS),
]


@pytest.fixture(params=CASES, ids=lambda case: "-".join([*case[:2], *case[2]]))
def subject(request, learner):
    name, loss, keys = request.param
    return learner(name, loss, **keys)


@pytest.fixture
def problem(subject, polynomial):
    return polynomial(60, 4, loss=subject.loss, gamma=[0, 1, 2, 0.5, 1])


def test_every_learner_is_under_contract():
    assert {case[0] for case in CASES} == set(LEARNER_NAMES)


def test_gives_one_sound_fit_for_each_trial_and_strength(subject, problem):
    path, (strengths,) = subject.path(problem), {len(column) for column in subject.grid.values()}
    assert path.weights.shape == (4, strengths, 5)
    assert path.lam.shape == path.fault.shape == subject.omega(path.weights, problem.gamma).shape
    assert subject.tail_theory(problem.gamma, 60, None).effective_lambda.shape == (strengths,)
    assert np.isfinite(path.weights).all() and not path.fault.any()


def test_leaves_the_data_alone_and_repeats_itself(subject, problem):
    problem.z.flags.writeable = problem.y.flags.writeable = problem.gamma.flags.writeable = False
    assert_array_equal(subject.path(problem).weights, subject.path(problem).weights)


def test_a_trial_does_not_depend_on_its_batch(subject, problem, monkeypatch):
    together = subject.path(problem).weights
    monkeypatch.setattr(base, "BLOCK", 1)
    assert_allclose(subject.path(problem).weights, together, atol=1e-7)


def test_several_y_on_one_design_get_the_fits_that_they_get_alone(subject, problem):
    ys = np.stack([problem.y, -problem.y, problem.y[:, ::-1]], axis=1)
    together = subject.paths(problem, ys).weights
    for place in range(3):
        assert_allclose(together[place::3], subject.path(replace(problem, y=ys[:, place])).weights, atol=1e-7)


def test_the_order_of_rows_and_terms_does_not_matter(subject, problem):
    flipped = replace(problem, z=problem.z[:, ::-1, ::-1], y=problem.y[:, ::-1], gamma=problem.gamma[::-1])
    assert_allclose(subject.path(flipped).weights[..., ::-1], subject.path(problem).weights, atol=1e-7)


def test_a_column_of_zeros_gets_no_weight_and_changes_nothing(subject, problem):
    padded = replace(problem, z=np.insert(problem.z, 2, 0, axis=2), gamma=np.insert(problem.gamma, 2, 1))
    expected = np.insert(subject.path(problem).weights, 2, 0, axis=2)
    assert_allclose(subject.path(padded).weights, expected, atol=1e-7)


@pytest.mark.parametrize("poison", [np.nan, np.inf, 1e200])
def test_a_broken_trial_is_flagged_and_spoils_no_other(subject, problem, poison):
    clean = subject.path(problem).weights
    problem.z[1, 3, 2] = problem.y[2, 0] = poison
    path = subject.path(problem)
    assert (path.fault[1:3] == Fault.UNCONVERGED).all() and not path.fault[[0, 3]].any()
    assert_allclose(path.weights[[0, 3]], clean[[0, 3]], atol=1e-7)


@pytest.mark.parametrize(("points", "terms"), [(1, 1), (1, 4), (3, 8), (5, 1), (5, 0)])
@pytest.mark.parametrize("weight", [0, 1])
def test_takes_the_smallest_shapes(subject, polynomial, points, terms, weight):
    whole = polynomial(points, 8, loss=subject.loss)
    path = subject.path(replace(whole, z=whole.z[..., :terms], gamma=np.full(terms, float(weight))))
    assert path.weights.shape[::2] == (4, terms) and np.isfinite(path.weights).all()


def test_a_smoother_gives_the_path(subject, problem):
    assert isinstance(subject, LinearSmoother) == (
        subject.name in ("ridge", "descent") and subject.loss == "squared" and "budget" not in subject.grid
    )
    if isinstance(subject, LinearSmoother):
        assert_allclose(
            subject.smoother(problem).weights(problem.y), subject.path(problem).weights, atol=1e-12
        )


@pytest.mark.parametrize("name", [*SHRINKERS, "bridge", "descent"])
def test_effective_parameters_are_how_far_the_fit_follows_y(learner, polynomial, name):
    subject, problem = (
        learner(name, lambda_=(0.2, 2), steps=(5,)),
        polynomial(8, 5, 1, gamma=[0, 1, 2, 1, 1, 3]),
    )
    z, nudges = problem.z.repeat(8, axis=0), 1e-4 * np.eye(8)
    up, down = (subject.path(replace(problem, z=z, y=problem.y + way * nudges)).weights for way in (1, -1))
    trace = np.einsum("rsq,rq->s", up - down, problem.z[0]) / 2e-4
    assert_allclose(subject.effective_parameters(problem, subject.path(problem))[0], trace, atol=1e-4)
