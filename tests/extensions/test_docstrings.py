"""The examples in the docstrings of the base classes run, and fit what they say."""

import inspect
import textwrap

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.neighbors import KNeighborsRegressor

import regcli
from regcli.learners import base

DATA = {"target": "3*x", "n": 30, "sigma2": 1, "trials": 32, "jobs": 1}


def example(kind):
    names = vars(base) | {"np": np}
    exec(textwrap.dedent(inspect.getdoc(kind).partition("::\n")[2]), names)
    return list(names.values())[-1]


def e_out(**settings):
    return regcli.run("lambda-sweep", **DATA, **settings).tables["lambda-sweep"]["e_out"]


def test_the_learner_is_nearest_neighbours():
    expected = e_out(learner=KNeighborsRegressor(), params={"n_neighbors": "1:4"})
    assert_allclose(e_out(learner=example(base.Learner), params={"k": "1:4"}), expected)


@pytest.mark.parametrize(
    ("kind", "params"),
    [(base.LinearModel, {"threshold": "0,1"}), (base.LinearSmoother, {"components": "1,4"})],
)
def test_the_linear_models_are_least_squares_at_one_end(kind, params):
    settings = {"degree": 3, "method": "plain"}
    matches = np.isclose(
        e_out(learner=example(kind), params=params, **settings), e_out(lambda_=0, **settings)
    )
    assert matches.sum() == 1
