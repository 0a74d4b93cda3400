"""Logistic refits that start from a guess."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from regcli.learners.base import Data, Fault
from regcli.learners.solvers import newton

NAMES = ("ridge", "lasso", "elastic-net")


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "factor", [1.1, 1 + 1e-5, 0, -1e3, np.nan], ids=["near", "very near", "zero", "far", "broken"]
)
@pytest.mark.parametrize("width", [1, 0.03], ids=["plain", "nearly dependent"])
def test_a_guess_changes_no_fit(learner, polynomial, name, factor, width):
    subject = learner(name, "logistic", lambda_=(1, 0, 30, 1e-9, 1))
    problem = polynomial(200, 4, 1, "logistic", gamma=[0, 1, 1, 1, 1])
    problem = replace(problem, z=np.polynomial.legendre.legvander(width * problem.z[..., 1], 4))
    plain = subject.path(problem)
    guided = subject.path(replace(problem, start=factor * plain.weights))
    assert_array_equal(guided.fault, plain.fault)
    assert_array_equal(guided.weights == 0, plain.weights == 0)
    assert_allclose(guided.weights, plain.weights, rtol=1e-6, atol=1e-7)
    assert_allclose(guided.predict(problem.z), plain.predict(problem.z), atol=1e-7)


@pytest.mark.parametrize("name", NAMES)
def test_the_fit_to_more_rows_is_guess_enough(learner, polynomial, violation, monkeypatch, name):
    subject = learner(name, "logistic", lambda_=np.geomspace(0.1, 1e3, 9))
    whole = polynomial(3000, 8, 2, "logistic")
    fold = replace(
        whole, z=whole.z[:, 300:], y=whole.y[:, 300:], points=2700, start=subject.path(whole).weights
    )
    monkeypatch.setattr(newton.Newton, "minimise", None)
    assert violation(subject, fold, subject.path(fold)).max() < 1e-9


def test_a_guess_hides_no_separation(learner):
    x = np.append(np.linspace(-1, 1, 40), 0)
    problem = Data(np.vander(x, 2)[None], np.append(np.sign(x[:-1]), 1)[None], np.ones(2), 41)
    for slope in (1, 1e3, 1e5):
        path = learner("ridge", "logistic").path(replace(problem, start=np.array([[[slope, 0.0]]])))
        assert path.fault[0, 0] == Fault.SEPARABLE
