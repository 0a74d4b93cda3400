"""Control variates sharpen a mean, and never move it."""

from functools import reduce

import numpy as np
import pytest

from regcli.experiments.resolve import resolve
from regcli.montecarlo.controls import Controls
from regcli.montecarlo.planner import Planner
from regcli.montecarlo.query import Query


def controls_of(settings):
    """Return the batches of each cell's own controls, as (batches, controls)."""
    defaults = {"learner": "lasso", "lambda": 1, "n": 40, "sigma2": 0.3, "trials": 2048}
    config = resolve("lambda-sweep", None, defaults | settings)
    (plan,) = Planner([Query(config.panels[0], ("e_out",))], config).plans
    tally = reduce(plan.merge, (plan.task(chunk)() for chunk in range(plan.chunks)), {})
    batches = tally["batches/draw_controls"], tally["batches/ridge_control"]
    return np.hstack([each.reshape(len(each), -1) for each in batches])


@pytest.mark.parametrize(
    "settings",
    [
        {"degree": 4, "qf": 12},
        {"degree": 4, "qf": 12, "sparsity": 2, "noise": "student-t", "intercept": "none"},
        {"degree": 4, "qf": 6, "basis": "monomial", "penalty": "high-order", "sigma2": 0},
        {"degree": 4, "target": "sign(x)", "noise": "laplace"},
        {"degree": 4, "target": "exp(x)", "domain": [0, 1], "spacing": "even"},
        {"degree": 5, "target": "abs(x)", "basis": "spline"},
        {"features": 6, "relevant": 9, "correlation": 0.7, "units": 10},
        {"features": 6, "relevant": 3, "correlation": 0.5, "target": "equal"},
    ],
)
def test_every_control_has_a_mean_of_zero(settings):
    controls = controls_of(settings)
    assert controls[:, -1].any()
    assert (np.abs(controls.mean(axis=0)) <= 4 * controls.std(axis=0) / np.sqrt(len(controls))).all()


def test_rounding_is_not_taken_for_a_control():
    """With a fixed target and no noise, a ridge fit's error is its own mean on that design."""
    assert not controls_of({"degree": 5, "basis": "gaussian", "target": "sin", "sigma2": 0})[:, -1].any()


@pytest.mark.parametrize("problem", [{"degree": 4, "qf": 15}, {"features": 6, "relevant": 9}])
def test_a_ridge_fit_as_a_control_sharpens_a_light_lasso_and_does_not_move_it(ask, problem):
    """At so small a λ the lasso is all but least squares, whose mean is averaged exactly."""
    scenario = problem | {"n": 60, "sigma2": 0.5, "trials": 512}
    exact = ask("e_out", seed=1, **scenario | {"trials": 8192}).estimates["e_out"]
    runs = (ask("e_out", learner="lasso", lambda_=1e-4, method=m, **scenario) for m in ("auto", "plain"))
    controlled, plain = (run.estimates["e_out"] for run in runs)
    assert abs(controlled.value - exact.value) < 4 * np.hypot(controlled.se, exact.se)
    assert controlled.se < plain.se / 4


def test_a_control_leaves_a_mean_unbiased_however_few_the_batches():
    """The square of a control is skewed, so a slope that was fitted on the same batches would move it."""
    control = np.random.default_rng(0).exponential(size=(12, 1, 1, 20_000)) - 1
    values = control + control**2  # whose mean is 1
    means = (values - Controls([control]).explained(values - 1)).mean(axis=0).ravel()
    assert abs(means.mean() - 1) < 3 * means.std() / np.sqrt(means.size)
