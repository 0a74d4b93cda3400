"""What the pilot and the control variates gain, in standard errors at the default trials."""

import numpy as np
import pytest

from regcli.experiments.resolve import resolve
from regcli.montecarlo.planner import Planner
from regcli.montecarlo.query import Query, Status
from regcli.problems.draws import Draws


def plan_of(**settings):
    config = resolve("lambda-sweep", None, {"qf": 20, "sigma2": 1, "lambda": 0} | settings)
    plan = Planner([Query(config.panels[0], ("e_out",))], config).plans[0]
    plan.pilot.run()
    return plan


@pytest.mark.parametrize(
    ("settings", "most"),
    [
        ({"degree": 10, "n": 84}, 0.0075),  # version 0.1.0 gave this
        ({"degree": 10, "n": 33}, 0.08),
        ({"degree": 2, "n": 6}, 0.04),  # all the inputs in one narrow stretch, anywhere
        (
            {"degree": 6, "n": 18, "qf": 6, "lambda_": 100, "penalty": [0, 1] * 3 + [0]},
            0.06,
        ),  # both ends empty
    ],
)
def test_relative_errors(ask, settings, most):
    runs = [
        ask("e_out", seed=seed, **{"qf": 20, "sigma2": 1} | settings).estimates["e_out"] for seed in range(5)
    ]
    assert np.median([run.se / run.value for run in runs]) < most


def test_each_fit_of_a_long_grid_takes_the_verdict_of_its_own_stand_in(ask):
    e_out = ask("e_out", degree=10, n=24, qf=10, sigma2=1, lambda_="0:2:0.05").estimates["e_out"]
    assert e_out.status.ravel().tolist() == [Status.AT_LEAST, *[Status.OK] * 40]


def test_a_scaled_lasso_is_importance_sampled():
    assert plan_of(degree=4, n=20, learner="lasso", scale="terms", **{"lambda": 0.001}).pilot.proposal


def test_a_firm_penalty_needs_no_importance_sampling():
    assert plan_of(degree=15, n=30, **{"lambda": 1}).pilot.proposal is None


@pytest.mark.parametrize(
    ("settings", "share"), [({}, 0.1), ({"trials": 128}, 0.5), ({"learner": "lasso", "trials": 1000}, 0.4)]
)
def test_a_share_of_uniform_designs_bounds_the_weights(settings, share):
    plan = plan_of(degree=10, n=40, **settings)
    weights = plan.designs(Draws(0, 0, 1024))[1].weights
    assert 0.7 / share < weights.max() <= 1 / share + 1e-9


def test_a_fit_out_of_reach_does_not_take_the_others_with_it(ask):
    e_out = ask("e_out", degree=[2, 6, 9], n=20, qf=5, sigma2=0.1).estimates["e_out"]
    assert e_out.status.ravel().tolist() == [Status.OK, Status.OK, Status.AT_LEAST]


def test_plans_that_part_the_scenarios_share_one_proposal():
    config = resolve("heatmap", None, {"learner": "lasso", "n": 60, "qf": 20, "sigma2": "0:2:0.001"})
    plans = Planner([Query(config.panels[0], ("overfit",))], config).plans
    plans[0].pilot.run()
    assert len(plans) > 1
    assert all(plan.pilot.proposal is plans[0].pilot.proposal is not None for plan in plans)
