"""No infinite mean is finite, and no error bar is `ok` unless it holds."""

from functools import reduce

import numpy as np
import pytest
from scipy.stats import binom

import regcli
from regcli.experiments.resolve import resolve
from regcli.learners.base import Fault
from regcli.montecarlo.planner import Planner
from regcli.montecarlo.plans import Result
from regcli.montecarlo.query import STATUS_WORDS, Query, Reason, Status


@pytest.mark.parametrize("method", ["auto", "plain"])
@pytest.mark.parametrize("degree", [0, 1, 4])
def test_the_mean_is_infinite_from_two_points_to_twice_the_degree_and_one(ask, method, degree):
    n = np.arange(1, 12)
    estimate = ask("e_out", degree=degree, n=n, qf=6, sigma2=[0, 0.1], method=method, trials=64).estimates[
        "e_out"
    ]
    infinite = (n >= 2) & (n <= 2 * degree + 1)
    assert np.array_equal(estimate.status[0, :, 0, 1] == Status.INFINITE, infinite)
    assert np.array_equal(np.isinf(estimate.value[0, :, 0, 1]), infinite)
    assert np.isfinite(estimate.value[..., 0]).all()
    assert np.isnan(estimate.se[estimate.status != Status.OK]).all()


@pytest.mark.parametrize(
    ("settings", "sizes"),
    [
        ({"degree": 1, "intercept": "none"}, [1, 2]),
        ({"degree": 2, "intercept": "none"}, [2, 3]),
        ({"degree": 2, "intercept": "none", "basis": "monomial"}, [1, 2, 3, 4]),
        ({"degree": 4, "lambda_": 1, "penalty": [0, 0, 0, 1, 1]}, [2, 3, 4, 5]),
        ({"degree": 4, "lambda_": 1, "intercept": "free"}, []),
        ({"degree": 2, "learner": "descent", "steps": 1000}, []),
        ({"degree": 2, "learner": "lasso"}, [2, 3, 4, 5]),
        ({"degree": 1, "learner": "subset", "subset_size": 1}, [2]),
        ({"degree": 2, "learner": "descent", "steps": 50, "scale": "terms"}, [2, 3]),
        ({"degree": 3, "basis": "monomial", "lambda_": 100, "scale": "terms"}, [2, 3, 4, 5, 6]),
        ({"degree": 2, "basis": "monomial", "lambda_": 1, "penalty": [1, 1, 0]}, [1, 2, 3, 4]),
        ({"degree": 2, "basis": "gaussian"}, []),
        ({"degree": 2, "task": "classification", "loss": "squared"}, []),
    ],
)
def test_where_the_boundary_moves(ask, settings, sizes):
    estimate = ask("e_out", n="1:8", qf=3, sigma2=0.1, trials=16, **settings).estimates["e_out"]
    assert list(np.flatnonzero(estimate.status == Status.INFINITE) + 1) == sizes


def test_a_parabola_through_two_points_of_a_sine_has_no_mean(ask):
    """The mean of h = ax² diverges only as a logarithm, so no run would show it."""
    scenario = {"degree": 2, "basis": "monomial", "penalty": [1e30, 1e30, 0], "lambda_": 1}
    e_out = ask("e_out", target="sin", n=[2, 3], sigma2=0, trials=64, **scenario).estimates["e_out"]
    assert (e_out.status == Status.INFINITE).ravel().tolist() == [True, False]


@pytest.mark.parametrize(
    "settings",
    [
        {"features": 3, "relevant": 3, "n": 5, "lambda_": 1e-4},
        {"features": 4, "relevant": 4, "screen": 3, "n": 5, "lambda_": [1e-4, 10], "selector": "holdout"},
        {"degree": 3, "basis": "spline", "qf": 3, "n": 12},
        {"degree": 5, "basis": "gaussian", "qf": 12, "sparsity": 2, "n": 14, "sigma2": 0},
        {"degree": 10, "scale": "terms", "qf": 3, "n": 23},
        {"features": 1, "relevant": 1, "n": 6, "lambda_": 0.01, "sigma2": 0},
    ],
)
def test_a_fit_that_is_nearly_least_squares_on_few_points_has_no_interval(ask, settings):
    assert (
        ask("e_out", trials=256, **{"sigma2": 0.5} | settings).estimates["e_out"].status.item()
        == Status.AT_LEAST
    )


def test_a_selector_that_finds_the_exact_fit_has_no_error(ask):
    scenario = {"features": 6, "relevant": 3, "n": 25, "sigma2": 0, "lambda_": [0, 1], "selector": "cv"}
    for estimate in ask("e_out e_out_median", trials=64, **scenario).estimates.values():
        assert (estimate.status.item(), estimate.value.item()) == (Status.OK, 0)


def test_a_fit_through_every_noisy_point_has_no_known_bias(ask):
    bias = ask("e_out bias", degree=6, n=5, qf=3, sigma2=0.5, trials=64).estimates["bias"]
    assert bias.status.item() == Status.UNRESOLVED


def test_a_training_error_that_is_mostly_zero_is_given(ask):
    tree = {"learner": "sklearn.tree.DecisionTreeRegressor", "params": {"max_depth": 9}}
    e_in = ask("e_in", features=3, relevant=1, n=24, sigma2=0.5, trials=100, **tree).estimates["e_in"]
    assert e_in.status.item() == Status.OK
    assert 0 < e_in.value.item() < e_in.se.item() < 0.002


def test_a_measure_that_does_not_apply_is_absent(ask):
    scenario = {"degree": 2, "n": 30, "qf": 3, "sigma2": 0.5, "lambda_": [1, 2], "trials": 64}
    estimates = ask("optimism e_val_sd", selector="cv,oracle", **scenario).estimates
    for name in "optimism", "e_val", "e_val_sd":
        assert estimates[name].status.ravel().tolist() == [Status.OK, Status.ABSENT]


def test_differences_of_heavy_tails(ask):
    overfit = ask("overfit", degree=[4, 6], n=[5, 8, 12, 14, 40], qf=9, sigma2=0.1).estimates["overfit"]
    expected = [Status.UNRESOLVED, Status.INFINITE, Status.INFINITE, Status.AT_LEAST, Status.OK]
    assert list(overfit.status.ravel()) == expected
    assert overfit.reason.flat[0] == Reason.TWO_TAILS
    assert overfit.value.flat[1] == np.inf


def test_a_noiseless_target_in_the_model_is_fitted_exactly(ask):
    estimates = ask(
        "e_out e_out_median win_rate tie_rate", degree=[5, 30], n=[31, 100], qf=4, sigma2=0, trials=200
    ).estimates
    for name in "e_out", "e_out_median":
        assert not estimates[name].value.any()
        assert (estimates[name].status == Status.OK).all()
    assert (estimates["win_rate"].value == 0.5).all()
    assert (estimates["tie_rate"].value == 1).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"degree": 10, "n": 15, "qf": 50, "sigma2": 0},
        {"degree": 15, "n": 30, "qf": 30, "sigma2": 0},
        {"degree": 10, "n": 22, "qf": 10, "sigma2": 1},
        {"degree": 10, "n": 40, "qf": 20, "sigma2": 1, "method": "plain"},
        {"degree": 2, "n": 100, "qf": 20, "sigma2": 1, "trials": 3},
        {"degree": 50, "n": 60, "qf": 60, "sigma2": 0},
    ],
)
def test_what_cannot_be_settled_is_not_ok(ask, settings):
    assert ask("e_out", **settings).estimates["e_out"].status.item() in (Status.AT_LEAST, Status.UNRESOLVED)


@pytest.mark.parametrize("degree", [1, 3, 7, 12, 15])
def test_six_points_a_degree_are_enough(ask, degree):
    estimates = ask(
        "overfit", degree=[0, degree], n=f"{6 * degree}:{6 * degree + 20}", qf=[3, 40], sigma2=[0, 1]
    ).estimates
    assert (estimates["overfit"].status == Status.OK).all()


def test_separable_data_is_counted_and_never_averaged_in(ask):
    scenario = {"task": "classification", "degree": 5, "n": 12, "qf": 3, "sigma2": 0.05, "trials": 200}
    estimates = ask("e_out log_loss separable", lambda_=[0, 1], **scenario).estimates
    assert estimates["separable"].value.flat[0] > 0.5
    assert estimates["separable"].value.flat[1] == 0
    for name in "e_out", "log_loss":
        assert list(estimates[name].reason.ravel()) == [Reason.SEPARABLE, Reason.NONE]


# The truths are independent: 300,000 importance-sampled designs, or a million plain simulations.
@pytest.mark.parametrize(
    ("name", "truth", "settings"),
    [
        ("e_out", 1172.55, {"degree": 10, "n": 40, "qf": 20, "sigma2": 1, "trials": 256}),
        ("overfit", 0.861227, {"degree": [2, 10], "n": 80, "qf": 20, "sigma2": 1, "trials": 128}),
        ("overfit_median", 187.228, {"degree": [2, 10], "n": 15, "qf": 10, "sigma2": 0.1, "trials": 300}),
        ("win_rate", 0.981788, {"degree": [2, 10], "n": 15, "qf": 50, "sigma2": 0, "trials": 300}),
    ],
)
def test_ok_intervals_hold_the_truth_nine_times_in_ten(ask, name, truth, settings):
    runs = [ask(name, seed=seed, **settings).estimates[name] for seed in range(60)]
    value, se = np.array(
        [(run.value.flat[0], run.se.flat[0]) for run in runs if run.status.flat[0] == Status.OK]
    ).T
    assert len(value) >= 57
    assert binom.cdf(np.sum(np.abs(value - truth) <= 1.96 * se), len(value), 0.9) > 0.01
    assert value.std() > 0.5 * se.mean()


@pytest.mark.parametrize(
    ("truth", "settings"),
    [
        (1172.55, {"n": 40, "qf": 20, "method": "plain"}),
        (1.549, {"n": 100, "qf": 20, "trials": 4}),
    ],
)
def test_lower_bounds_hold(ask, truth, settings):
    runs = [
        ask("e_out", degree=10, sigma2=1, seed=seed, **{"trials": 128} | settings).estimates["e_out"]
        for seed in range(60)
    ]
    assert {run.status.item() for run in runs} == {Status.AT_LEAST}
    assert np.mean([1 <= run.value.item() <= truth for run in runs]) >= 0.95


def test_at_the_edge_of_the_samplers_reach_means_are_bounds_or_hold(ask):
    runs = [
        ask("e_out", degree=10, n=25, qf=10, sigma2=1, seed=seed).estimates["e_out"] for seed in range(20)
    ]
    value, se = np.array([(run.value.item(), run.se.item()) for run in runs]).T
    wrong = np.where(np.isnan(se), value > 8.9e7, np.abs(value - 8.9e7) > 1.96 * se)
    assert binom.sf(wrong.sum() - 1, len(runs), 0.05) > 0.01


def test_a_selector_that_can_take_a_wild_candidate_has_a_bound(ask):
    """A million trials give 0.953, where a typical run's average is about 0.86."""
    scenario = {"degree": 15, "n": 30, "qf": 15, "sigma2": 0.5, "selector": "cv,oracle", "folds": 5}
    for seed in range(4):
        e_out = ask("e_out", lambda_="log:1e-5:10:7", seed=seed, trials=512, **scenario).estimates["e_out"]
        assert e_out.status.ravel().tolist() == [Status.AT_LEAST, Status.OK]
        assert e_out.value.flat[1] < e_out.value.flat[0] < 0.953


def test_a_selectors_error_allows_for_one_choice_of_the_most_overfitted_candidate(ask):
    """Cross-validation all but never takes the small λ here, so the run itself shows no such trial."""
    scenario = {"features": 20, "relevant": 20, "n": 26, "sigma2": 4, "lambda_": [0.01, 100], "trials": 64}
    small, large = ask("e_out", **scenario).estimates["e_out"].value.ravel()
    regret = ask("regret", selector="one-se", **scenario).estimates["regret"]
    assert regret.se.item() > 0.8 * (small - large) / 64


def test_what_is_taken_from_e_out_shares_its_heavy_tail(ask):
    """No theorem settles this case, and about one run in three shows a heavy tail."""
    scenario = {"degree": "1:3", "n": 9, "qf": 3, "sigma2": 0.1, "intercept": "none", "trials": 1000}
    scenario |= {"selector": "holdout", "validation_size": 2}
    runs = [ask("e_out optimism", seed=seed, **scenario).estimates for seed in range(12)]
    heavy = [run for run in runs if run["e_out"].reason.item() == Reason.HEAVY_TAIL]
    assert 0 < len(heavy) < len(runs)
    assert {run["optimism"].status.item() for run in heavy} == {Status.UNRESOLVED}


def test_a_selector_that_can_take_a_fit_with_no_mean_has_a_bound(ask):
    scenario = {"degree": 15, "n": 30, "qf": 15, "sigma2": 0.5, "folds": 3, "trials": 500}
    e_out = ask("e_out", selector="cv,evidence,oracle", lambda_="0:2:0.5", **scenario).estimates["e_out"]
    assert e_out.status.ravel().tolist() == [Status.AT_LEAST, Status.OK, Status.OK]


def test_optimism_has_the_tail_of_the_rows_trained_on(ask):
    scenario = {"n": 30, "sigma2": 0.5, "selector": "holdout"}
    endless = ask("optimism", degree="2:6", qf=15, validation_size=26, trials=64, **scenario)
    assert endless.estimates["optimism"].status.item() == Status.INFINITE
    assert endless.estimates["optimism"].value.item() == -np.inf
    heavy = ask("optimism", degree="3:5", qf=5, validation_size=20, trials=8000, **scenario).estimates[
        "optimism"
    ]
    assert abs(heavy.value.item() + 4.238) < 4 * np.hypot(heavy.se.item(), 0.079) < 1.5


@pytest.mark.parametrize(
    ("name", "truth", "truth_se", "settings"),
    [
        ("bias", 0.922, 0.007, {"degree": 10, "n": 38, "qf": 20, "sigma2": 0.1}),
        ("bias", 0.4638, 0.0037, {"degree": 10, "n": 44, "qf": 20, "sigma2": 0.1}),
        (
            "e_out",
            0.9308,
            0.0022,
            {"degree": 10, "n": 60, "qf": 10, "lambda_": 1, "penalty": [1e-6] * 9 + [1, 1]},
        ),
        ("e_out", 2.097, 0.009, {"degree": 6, "n": 18, "qf": 6, "lambda_": 100, "penalty": [0, 1] * 3 + [0]}),
        (
            "e_out",
            2.953e-6,
            3e-8,
            {"learner": "descent", "steps": 316, "degree": 3, "n": 60, "qf": 3, "sigma2": 0},
        ),
    ],
)
def test_the_sampler_adapts_to_each_fit_and_measure(ask, name, truth, truth_se, settings):
    """The truths come from an independent importance sampler."""
    runs = [ask(name, seed=seed, **{"sigma2": 0.5} | settings).estimates[name] for seed in range(10)]
    value, se = np.array([(run.value.item(), run.se.item()) for run in runs]).T
    assert np.median(se) < 0.06 * truth
    assert abs(value.mean() - truth) < 4 * np.hypot(np.sqrt(se @ se) / len(se), truth_se)


@pytest.mark.parametrize(
    ("intercept", "bias", "variance"), [("none", 0.2706, 0.2366), ("free", 0.2067, 1.676)]
)
def test_a_line_through_two_points_of_a_sine(ask, intercept, bias, variance):
    """The truths are Gauss–Legendre integrals over the two inputs."""
    estimates = ask("e_out bias", degree=1, n=2, target="sin", sigma2=0, intercept=intercept).estimates
    for name, truth in {"bias": bias, "variance": variance, "e_out": bias + variance}.items():
        assert abs(estimates[name].value.item() - truth) < 4 * estimates[name].se.item() < 0.2 * truth


def test_plain_averages_are_given_beside_an_infinite_mean(ask):
    scenario = {"degree": [2, 10], "n": 15, "qf": 10, "sigma2": 0.1, "trials": 300}
    answer = ask("e_out e_out_average overfit_average trials", method="plain", **scenario)
    averages = answer.samples["e_out"].mean(axis=0)
    assert answer.estimates["e_out"].status.flat[1] == Status.INFINITE
    np.testing.assert_allclose(answer.estimates["e_out_average"].value, averages)
    np.testing.assert_allclose(answer.estimates["overfit_average"].value, np.diff(averages, axis=0))
    assert "e_out_average" not in ask("e_out e_out_average", **scenario).estimates


def test_a_nearly_constant_measure_is_given_whatever_its_tail(ask):
    scenario = {"features": 2, "relevant": 2, "n": 4, "sigma2": 0.5, "intercept": "none", "lambda_": 1e-4}
    e_in = ask("e_in", **scenario).estimates["e_in"]
    assert e_in.status.item() == Status.OK
    # Least squares leaves σ²·(1 − 2/4), and so slight a penalty adds next to nothing.
    assert 0 < e_in.se.item() < 1e-5
    assert e_in.value.item() == pytest.approx(0.25, abs=1e-5)


@pytest.mark.parametrize(
    ("singular", "expected"),
    [(1, ["ok", "ok"]), (5, ["at-least", "ok"]), (20, ["at-least", "unresolved"]), (600, ["unresolved"] * 2)],
)
def test_fits_lost_in_rounding_are_borne_only_while_they_cannot_move_a_mean(singular, expected):
    settings = {"degree": 3, "n": 30, "qf": 3, "sigma2": 0.1, "lambda": 1, "method": "plain", "trials": 1000}
    config = resolve("lambda-sweep", None, settings)
    (plan,) = Planner([Query(config.panels[0], ("e_out", "e_in"))], config).plans
    tally = reduce(plan.merge, (plan.task(chunk)() for chunk in range(plan.chunks)), {})
    tally["faults"][Fault.SINGULAR] = tally["sums/singular"][...] = singular
    result = plan.finish(tally)
    assert [
        STATUS_WORDS[Result.unpacked(result).estimates[name]["status"].item()] for name in ("e_out", "e_in")
    ] == expected


def test_a_count_that_seldom_varies_is_given(ask):
    nonzero = ask("nonzero", learner="lasso", lambda_=0.01, degree=3, n=70, qf=5, sigma2=0.25).estimates[
        "nonzero"
    ]
    assert nonzero.status.item() == Status.OK
    assert 3.98 < nonzero.value.item() < 4


@pytest.mark.parametrize("model", [{"features": 6, "relevant": 6}, {"degree": 3, "qf": 3, "lambda_": [0, 1]}])
def test_least_squares_has_no_bias_on_its_own_targets(ask, model):
    bias = ask("bias", n=40, sigma2=0.5, trials=64, **model).estimates["bias"].take(0)
    assert (bias.status.item(), bias.value.item(), bias.se.item()) == (Status.OK, 0, 0)


@pytest.mark.parametrize(("trials", "status"), [(22, Status.AT_LEAST), (24, Status.OK)])
def test_pairing_trials_for_the_bias_takes_no_more_of_them(ask, trials, status):
    e_out = ask("e_out bias", degree=2, n=50, qf=3, sigma2=0.5, lambda_=1, trials=trials).estimates["e_out"]
    assert e_out.status.item() == status


def test_an_error_rate_is_never_said_to_have_a_heavy_tail(ask):
    scenario = {"task": "classification", "degree": 1, "n": 6, "qf": 1, "sigma2": 0, "lambda_": 0.01}
    e_in = ask("e_in", trials=200, **scenario).estimates["e_in"]
    assert e_in.status.item() == Status.OK
    assert 0 < e_in.value.item() < 0.02
    assert e_in.se.item() >= 1 / (6 * 200)  # one more point of one trial


def test_a_target_of_zero_without_noise_has_no_error(ask):
    e_out = ask("e_out", features=3, relevant=0, n=10, sigma2=0, lambda_=1, trials=64).estimates["e_out"]
    assert (e_out.status.item(), e_out.value.item()) == (Status.OK, 0)


def test_a_fit_through_every_point_has_no_e_in_without_a_constant_too(ask):
    scenario = {"degree": 6, "n": 6, "qf": 9, "sigma2": 0.5, "penalty": [1, 0, 1e-6, 1e-6, 1e-6, 1, 1]}
    e_in = ask("e_in", intercept="none", trials=100, **scenario).estimates["e_in"]
    assert (e_in.status.item(), e_in.value.item(), e_in.se.item()) == (Status.OK, 0, 0)


def test_a_mean_that_one_trial_carries_is_a_close_bound(ask):
    """One of these trials has an E_out of 267. Runs that see nothing like it give 0.92 ± 0.02."""
    scenario = {"degree": 15, "n": 30, "qf": 15, "sigma2": 0.5, "lambda_": "log:0.01:100:41"}
    e_out = ask("e_out", learner="lasso", selector="cv", trials=1000, **scenario).estimates["e_out"]
    assert e_out.status.item() == Status.AT_LEAST
    assert 0.85 < e_out.value.item() < 0.92


def test_no_interval_of_e_out_reaches_below_zero(ask):
    """Inputs that leave the last bumps bare give rare, huge errors, of which no theorem warns."""
    scenario = {"degree": 10, "basis": "gaussian", "target": "sin", "n": 42, "sigma2": 0.5, "trials": 256}
    runs = [ask("e_out", seed=seed, **scenario).estimates["e_out"] for seed in range(6)]
    assert not any(1.96 * run.se.item() > run.value.item() for run in runs)
    assert any(run.status.item() == Status.AT_LEAST for run in runs)


def test_a_count_that_never_varied_in_a_short_run_still_has_an_error(ask):
    scenario = {"learner": "lasso", "lambda_": 0.001, "degree": 3, "n": 70, "qf": 5, "sigma2": 0.25}
    short, long = (ask("nonzero", trials=trials, **scenario).estimates["nonzero"] for trials in (32, 20_000))
    assert short.value.item() == pytest.approx(4)
    assert 4 - 1.96 * short.se.item() < long.value.item() < 4


@pytest.mark.parametrize(
    "settings",
    [
        {"method": "plain", "target": "abs(x)", "sigma2": 0},
        {"basis": "gaussian", "target": "sin", "sigma2": 0.1},
    ],
)
def test_without_the_sampler_least_squares_needs_the_square_of_its_terms_in_points(settings):
    run = regcli.run("learning-curve", degree=9, n=[63, 300], trials=256, **settings)
    assert run.tables["learning-curve"]["status"].tolist() == ["at-least", "ok"]


def test_the_books_line_through_two_points_has_its_variance_without_the_sampler():
    run = regcli.run("bias-variance", target="sin", n=2, sigma2=0, basis=["x"], trials=4096)
    table = run.tables["bias-variance"]
    assert abs(table["variance"][0] - 1.676) < 4 * table["variance_se"][0]


def test_a_penalty_that_is_negligible_on_some_terms_is_judged_term_by_term(ask):
    """With one term free and another all but free, a few designs of five points carry a mean of about 43."""
    scenario = {"learner": "bridge", "degree": 3, "basis": "monomial", "qf": 3, "n": 5, "sigma2": 0.5}
    scenario |= {"lambda_": 0.38, "penalty": [1, 0, 1, 1e-6], "trials": 256}
    statuses = {ask("e_out", seed=seed, **scenario).estimates["e_out"].status.item() for seed in range(12)}
    assert statuses == {Status.AT_LEAST}


def test_the_constant_of_a_random_target_acts_as_noise_on_a_line_through_the_origin(ask):
    """The slope through two points within h of 0 is about 1/h, and such points have the probability h²."""
    scenario = {"degree": 1, "basis": "monomial", "intercept": "none", "qf": 3, "sigma2": 0, "trials": 64}
    e_out = ask("e_out", n=[2, 3], **scenario).estimates["e_out"]
    assert (e_out.status == Status.INFINITE).ravel().tolist() == [True, False]


def test_the_bias_of_unpenalised_splines_on_few_points_is_not_given(ask):
    bias = ask("bias", degree=3, basis="spline", target="sin", n=8, sigma2=0).estimates["bias"]
    assert bias.status.item() == Status.UNRESOLVED


def test_a_variance_that_no_trial_showed_allows_for_one_fit_that_differs(ask):
    """About one fit in a thousand is not 0 here, which makes the variance 2.2e-5."""
    scenario = {"learner": "lasso", "lambda_": 90, "degree": 5, "n": 57, "qf": 20, "sigma2": 0.5}
    for seed in range(6):
        variance = ask("e_out bias", intercept="none", seed=seed, **scenario).estimates["variance"]
        assert abs(variance.value.item() - 2.2e-5) < 1.96 * variance.se.item() < 0.005


def test_validation_scores_an_exact_candidate_as_zero(ask):
    scenario = {"degree": [1, 4], "qf": 4, "n": 6, "sigma2": 0, "selector": "loo", "trials": 64}
    e_val = ask("e_val", **scenario).estimates["e_val"]
    assert (e_val.status.item(), e_val.value.item(), e_val.se.item()) == (Status.OK, 0, 0)


def test_the_errors_of_importance_weights_do_not_lower_a_bias(ask):
    """The model lacks the target's constant, so every fit has much the same large error."""
    scenario = {"degree": 9, "basis": "monomial", "qf": 9, "n": 94, "sigma2": 0, "intercept": "none"}
    runs = [ask("bias", trials=100, seed=seed, **scenario).estimates["bias"] for seed in range(20)]
    values = np.array([run.value.item() for run in runs])
    long = ask("bias", trials=8192, seed=20, **scenario).estimates["bias"]
    assert abs(values.mean() - long.value.item()) < 3 * np.hypot(values.std() / np.sqrt(20), long.se.item())


def test_a_variance_that_diverges_only_as_a_logarithm_leaves_an_interval_that_holds(ask):
    """Least squares with three points to spare has the mean σ²·(1 + p/2), and a tail index of 2."""
    scenario = {"features": 4, "relevant": 4, "n": 7, "sigma2": 1, "intercept": "none", "method": "plain"}
    runs = [ask("e_out", trials=1000, seed=seed, **scenario).estimates["e_out"] for seed in range(60)]
    held = [
        abs(run.value.item() - 3) < 1.96 * run.se.item() for run in runs if run.status.item() == Status.OK
    ]
    assert len(held) >= 50
    assert binom.cdf(sum(held), len(held), 0.9) > 0.01


def test_a_rough_noiseless_target_on_two_points_is_bounded_or_held(ask):
    """Only the target's steep slopes limit the line's. An independent sampler gives 61.5 ± 1.3."""
    scenario = {"degree": 1, "n": 2, "qf": 50, "sigma2": 0, "trials": 256}
    runs = [ask("e_out", seed=seed, **scenario).estimates["e_out"] for seed in range(30)]
    value, se = np.array([(run.value.item(), run.se.item()) for run in runs]).T
    wrong = np.where(np.isnan(se), value > 61.5, np.abs(value - 61.5) > 1.96 * np.hypot(se, 1.3))
    assert binom.sf(wrong.sum() - 1, len(runs), 0.05) > 0.01


def test_least_squares_is_unbiased_even_where_its_variance_is_infinite(ask):
    """The average fit exists once there is a point to spare."""
    estimates = ask("e_out bias", degree=4, qf=4, n=[5, 6], sigma2=0.5, trials=64).estimates
    assert (estimates["variance"].status == Status.INFINITE).all()
    assert estimates["bias"].status.ravel().tolist() == [Status.UNRESOLVED, Status.OK]
    assert estimates["bias"].value.flat[1] == 0


def test_a_bias_is_withheld_where_the_run_shows_a_tail_in_e_out_alone(ask):
    """Scaling blows up a bump that no input is near. The bias² is 0.0063, and most runs see a tenth of it."""
    scenario = {"learner": "descent", "steps": 3100, "degree": 9, "basis": "gaussian", "scale": "terms"}
    scenario |= {"target": "exp(x)", "domain": [0, 1], "n": 14, "sigma2": 0.5, "intercept": "free"}
    runs = [ask("e_out bias", trials=256, seed=seed, **scenario).estimates["bias"] for seed in range(8)]
    assert {run.status.item() for run in runs} == {Status.UNRESOLVED}


def test_a_tiny_training_error_that_is_well_known_keeps_its_own_error(ask):
    """Ridge leaves residuals of about λ/N times the weights, in every trial."""
    e_in = ask("e_in", features=4, relevant=4, n=40, sigma2=0, lambda_=1e-6).estimates["e_in"]
    assert 0 < 10 * e_in.se.item() < e_in.value.item() < 1e-14


def test_a_variance_that_is_only_rounding_is_not_told_from_zero(ask):
    """Fixed inputs without noise give the same fit in every trial."""
    scenario = {"degree": 2, "basis": "spline", "target": "sin(2*pi*x)", "domain": [0, 1], "spacing": "even"}
    scenario |= {"n": 2, "sigma2": 0, "lambda_": 0.072, "method": "plain", "trials": 1000}
    variance = ask("e_out bias", **scenario).estimates["variance"]
    assert 0 <= variance.value.item() < variance.se.item() < 1e-13


def test_regret_has_the_oracles_tail_too(ask):
    """One row gives a constant, while scaled terms on both rows have no mean. So `max_se` must not wait."""
    scenario = {"degree": 6, "qf": 2, "learner": "elastic-net", "lambda_": [0.1, 5], "n": 2, "sigma2": 0}
    scenario |= {"selector": "holdout-no-refit", "scale": "terms", "max_se": 0.2}
    estimates = ask("e_out regret", **scenario).estimates
    assert estimates["e_out"].status.item() == Status.OK
    assert estimates["regret"].status.item() == Status.UNRESOLVED
