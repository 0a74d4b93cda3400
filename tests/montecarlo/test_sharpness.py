"""Posterior averaging, bias² and variance from drawn fits, and the default number of trials."""

import gc

import numpy as np
import pytest

from regcli.config.settings import Panel
from regcli.experiments.resolve import resolve
from regcli.montecarlo.planner import Planner
from regcli.montecarlo.posterior import posterior
from regcli.montecarlo.query import Query, Status
from regcli.montecarlo.simulate import DataSets
from regcli.problems.draws import Draws
from regcli.problems.registry import make_problem

POLYNOMIALS, INPUTS = {"degree": 6, "qf": 8, "n": 14}, {"features": 6, "relevant": 9, "n": 14}


def assert_agree(first, second):
    assert (first.status == Status.OK).all()
    assert (np.abs(first.value - second.value) <= 4 * np.hypot(first.se, second.se)).all()


@pytest.mark.parametrize("n", [3, 12])
def test_the_posterior_is_that_of_the_textbooks_formula(n):
    problem = make_problem(Panel(features=(5,), relevant=(5,), target="random", correlation=0.6), (5,))
    functions, variances = problem.functions(problem.inputs(Draws(0, 0, 1), n)), problem.squares[:, 0]
    y = np.random.default_rng(0).normal(size=(1, n))
    found, x = posterior(problem, functions, variances, 0.3, y), functions[0, :, 1:]
    covariance = np.linalg.inv(x.T @ x / 0.3 + 5 * np.eye(5))
    np.testing.assert_allclose(found.mean[0], [0, *covariance @ x.T @ y[0] / 0.3], atol=1e-12)
    correlations = 0.6 ** np.abs(np.subtract.outer(np.arange(5), np.arange(5)))
    assert found.spread.item() == pytest.approx(np.trace(covariance @ correlations))


@pytest.mark.parametrize("problem", [POLYNOMIALS, INPUTS | {"correlation": 0.5}])
def test_a_drawn_learner_agrees_with_exact_averages(ask, problem):
    """An elastic net with next to no L1 part is ridge, but declares nothing of the kind."""
    scenario = problem | {"sigma2": [0, 0.5], "lambda_": [1, 30]}
    exact = ask("e_out bias", **scenario).estimates
    drawn = ask("e_out bias", learner="elastic-net", l1_share=1e-9, seed=1, **scenario).estimates
    for name in "e_out", "bias", "variance":
        assert_agree(drawn[name], exact[name])


def test_averaging_over_the_posterior_halves_the_error(ask):
    scenario = {"learner": "lasso", "lambda_": "0.5:2:0.25", "degree": 15, "qf": 15, "n": 30, "sigma2": 0.5}
    runs = (ask("e_out", method=method, trials=1024, **scenario) for method in ("auto", "plain"))
    averaged, plain = (run.estimates["e_out"] for run in runs)
    assert_agree(averaged, plain)
    assert np.median(averaged.se / plain.se) < 0.5


def test_selectors_keep_their_distance_from_the_oracle(ask):
    scenario = POLYNOMIALS | {"sigma2": 0.5, "lambda_": [0.3, 1, 3], "selector": "loo,oracle"}
    estimates = ask("e_out regret", trials=512, **scenario).estimates
    e_out = estimates["e_out"].value
    np.testing.assert_allclose(estimates["regret"].value, e_out - e_out[1], atol=1e-12)
    errors = ask("trials", trials=10_000, seed=1, **scenario).samples["e_out"]
    assert (
        np.abs(e_out - errors.mean(axis=0)) < 4 * np.hypot(estimates["e_out"].se, errors.std() / 100)
    ).all()


def test_all_pairs_of_fits_give_a_fixed_targets_bias(ask):
    scenario = {"degree": 5, "target": "sin", "n": 35, "sigma2": [0.1, 0.3], "lambda_": 0.3}
    exact = ask("bias", **scenario).estimates
    drawn = ask("bias", learner="elastic-net", l1_share=1e-9, seed=1, **scenario).estimates
    for name in "bias", "variance":
        assert_agree(drawn[name], exact[name])
    # The products of 512 pairs would err by about variance/√(6 terms × 512).
    assert (drawn["bias"].se < drawn["variance"].value / np.sqrt(6 * 512) / 3).all()


def test_a_trees_bias_is_told_from_zero(ask):
    tree = {"learner": "sklearn.tree.DecisionTreeRegressor", "params": {"max_depth": 3}}
    bias = ask("bias", target="sin", n=35, sigma2=0.3, trials=512, **tree).estimates["bias"]
    assert abs(bias.value.item() - 0.00186) < 4 * bias.se.item() < 0.002


@pytest.mark.parametrize("target", [{"qf": 15}, {"target": "sin"}])
def test_fits_that_are_all_zero_have_no_variance(ask, target):
    scenario = {"learner": "lasso", "lambda_": [0.001, 1e4], "degree": 4, "n": 30, "sigma2": 0.5} | target
    for seed in range(4):
        estimates = ask("e_out bias", trials=128, seed=seed, **scenario).estimates
        assert 0 <= estimates["variance"].value[1].item() < 1e-12
        assert not (estimates["bias"].value < 0).any()
        assert estimates["bias"].value[1].item() == pytest.approx(estimates["e_out"].value[1].item() - 0.5)


def test_a_run_stops_once_e_out_is_known_to_half_a_per_cent(ask):
    scenario = {"features": 60, "relevant": 60, "sigma2": 0.5, "lambda_": 0.1}
    easy = ask("e_out", n=400, **scenario)
    hard = ask("e_out", features=4, relevant=4, n=6, sigma2=1, lambda_=0.1)
    assert (easy.trials < 256, hard.trials) == (True, 1024)
    easy_share, hard_share = (
        run.estimates["e_out"].se / run.estimates["e_out"].value for run in (easy, hard)
    )
    assert easy_share.item() <= 0.005 < hard_share.item()
    assert ask("e_out", n=400, trials=300, **scenario).trials == 300


@pytest.mark.parametrize(
    ("settings", "trials"),
    [
        ({"degree": 10, "n": 80}, 1024),
        ({"degree": 2, "method": "plain"}, 10_000),
        ({"degree": 60, "n": 300, "method": "plain"}, 1024),
        ({"learner": "lasso", "lambda": "1:500"}, 1024),
        ({"learner": "lasso", "lambda": "1:1000"}, 512),
        ({"learner": "lasso", "lambda": "1:5000"}, 128),
        ({"degree": 200, "n": 100_000}, 128),
    ],
)
def test_the_cap_on_trials_is_that_of_the_manual(settings, trials):
    config = resolve("lambda-sweep", None, {"qf": 20, "sigma2": 1, "lambda": 0} | settings)
    assert Planner([Query(config.panels[0], ("e_out",))], config).plans[0].most == trials


def test_a_run_of_medians_stops_at_the_same_precision(ask):
    scenario = {"features": 60, "relevant": 60, "sigma2": 0.5, "lambda_": 0.1, "n": 800}
    answer = ask("e_out_median", **scenario)
    median = answer.estimates["e_out_median"]
    assert answer.trials < 1024
    assert median.se.item() <= 0.005 * median.value.item()
    assert ask("e_out_median trials", **scenario).trials == 1024


@pytest.mark.parametrize("settings", [{"learner": "lasso"}, {"learner": "ridge", "selector": "cv"}])
def test_a_batch_of_trials_is_freed_without_the_garbage_collector(ask, settings):
    """A command seldom collects, so a cycle of references would keep every batch until it ends."""
    gc.collect()
    gc.disable()
    try:
        ask("e_out bias", lambda_=[1, 2], sigma2=0.5, trials=64, **POLYNOMIALS | settings)
        assert not any(isinstance(each, DataSets) for each in gc.get_objects())
    finally:
        gc.enable()
