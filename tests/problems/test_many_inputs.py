"""Many Gaussian inputs, against closed forms, dense covariance matrices and the reference values."""

import csv
import json

import numpy as np
import pytest
from scipy import integrate, stats

import regcli
from regcli.config.settings import Panel
from regcli.experiments.resolve import resolve
from regcli.montecarlo.trial import single_trial
from regcli.problems.base import Fits
from regcli.problems.draws import Draws
from regcli.problems.many_inputs import ManyInputs
from regcli.problems.tasks import make_task


def sweep(**keys):
    return regcli.run("lambda-sweep", jobs=1, **{"lambda_": 0} | keys).tables["lambda-sweep"]


def covariance(rho, count):
    return rho ** np.abs(np.subtract.outer(np.arange(count), np.arange(count)))


def close(table, truth, column="e_out"):
    return (np.abs(table[column] - truth) < 4 * table[f"{column}_se"]).all()


@pytest.mark.parametrize("rho", [0, 0.8, -0.5])
def test_inputs_have_the_stated_covariance(rho):
    problem = ManyInputs(Panel(features=(7,), target="random", correlation=rho), (3,), 7)
    x = problem.inputs(Draws(0, 0, 4), 10_000).reshape(-1, 7)
    np.testing.assert_allclose(x.T @ x / len(x), covariance(rho, 7), atol=4.5 * (2 / len(x)) ** 0.5)


@pytest.mark.parametrize("target", ["random", "equal"])
@pytest.mark.parametrize(("features", "relevant"), [(4, 9), (9, 4)])
def test_one_trials_error_is_the_quadratic_form(features, relevant, target):
    keys = {"features": features, "relevant": relevant, "target": target, "correlation": 0.6, "units": 30}
    one = single_trial(resolve("lambda-sweep", None, keys | {"lambda": 2}).panels[0], 0, 5, 20, relevant, 0.3)
    units = np.where(np.arange(features) % 2, 30, 1)
    z = np.c_[np.ones(20), one.x[:, :features] * units]
    w = np.linalg.solve(z.T @ z + np.diag([0] + [2] * features), z.T @ one.y)
    beta, sigma = np.pad(one.target[1:], (0, 9 - relevant)), covariance(0.6, 9)
    miss = np.pad(w[1:] * units, (0, 9 - features)) - beta
    assert one.fitted[0].e_out.item() == pytest.approx(0.3 + w[0] ** 2 + miss @ sigma @ miss)
    assert target == "random" or beta @ sigma @ beta == pytest.approx(1)


@pytest.mark.parametrize(
    ("keys", "truth"),
    [
        ({"features": 10, "n": 30, "intercept": "none", "correlation": 0.7}, 0.5 * (1 + 10 / 19)),
        ({"features": 60, "n": 20, "intercept": "none"}, 0.5 * (1 + 20 / 39) + 1 - 20 / 60),
        ({"features": 10, "n": 30, "units": 100}, 0.5 * (1 + 1 / 30) * 28 / 18),
        (
            {"features": 5000, "relevant": 5000, "n": 10, "intercept": "none", "trials": 64},
            0.5 * (1 + 10 / 4989) + 0.998,
        ),
    ],
)
def test_least_squares_meets_its_closed_forms(keys, truth):
    keys = {"sigma2": 0.5, "relevant": 5, "trials": 512} | keys
    assert sweep(**keys)["e_out"].item() == pytest.approx(truth)
    assert close(sweep(**keys, method="plain"), truth)


@pytest.mark.parametrize("keys", [{"features": 6, "relevant": 10}, {"features": 300, "relevant": 400}])
def test_exact_averaging_agrees_with_the_literal_experiment(keys):
    keys = keys | {"correlation": 0.7, "n": 15, "sigma2": 0.5, "lambda_": 3, "units": 3}
    exact, plain = sweep(**keys, trials=256), sweep(**keys, method="plain", trials=1000)
    for name in "e_out", "e_in", "bias", "variance":
        assert abs(exact[name] - plain[name]) < 4 * np.hypot(exact[f"{name}_se"], plain[f"{name}_se"])


@pytest.mark.parametrize(("intercept", "peak"), [("none", 12), ("free", 11)])
@pytest.mark.parametrize(("sigma2", "relevant"), [(0.1, 2), (0, 30)])
def test_the_mean_is_infinite_at_the_interpolation_peak(intercept, peak, sigma2, relevant):
    keys = {"features": range(4, 21), "n": 12, "sigma2": sigma2, "relevant": relevant, "intercept": intercept}
    table = regcli.run("degree-sweep", jobs=1, trials=64, **keys).tables["degree-sweep"]
    distance = np.abs(table["features"] - peak)
    assert np.array_equal(table["status"] == "infinite", distance <= 1)
    # Close to the peak the variance is infinite, so only a closed form can give the mean.
    near = (distance <= 3) & (table["status"] == "ok")
    assert (table["e_out_se"][near] < 1e-12).all()


def test_ridges_best_lambda_is_the_noise_times_the_inputs():
    keys = {"features": 12, "relevant": 12, "correlation": 0.5, "n": 20, "sigma2": 0.5, "intercept": "none"}
    assert regcli.run("lambda-sweep", jobs=1, lambda_="1:12", **keys).tables["optimum"]["lambda"].item() == 6


@pytest.mark.parametrize(
    ("scale", "miss", "sigma2"), [(1, 0.5, 1), (40, 0.01, 0), (0.01, 2, 0.2), (-3, 0.3, 0.1)]
)
def test_class_errors_match_quadrature(scale, miss, sigma2):
    panel = Panel(
        features=(3,), target="random", correlation=0.4, task="classification", positives=0.1, flip=0.05
    )
    beta, sigma = np.array([1, -0.5, 0.3]), covariance(0.4, 3)
    w, b = scale * (beta + miss * np.array([0, 1, 1])), -1.1 * scale
    sd, spread = (w @ sigma @ w) ** 0.5, (beta @ sigma @ beta + sigma2) ** 0.5
    r, cut = w @ sigma @ beta / (sd * spread), stats.norm.isf(0.1)

    def mean(if_positive, if_negative):
        def at(u):
            positive = 0.05 + 0.9 * stats.norm.cdf((r * u - cut) / (1 - r * r) ** 0.5)
            score = b + sd * u
            return stats.norm.pdf(u) * (positive * if_positive(score) + (1 - positive) * if_negative(score))

        return integrate.quad(at, -9, 9, points=[-b / sd, cut / r], limit=200)[0]

    missed, alarms = mean(lambda s: s < 0, lambda s: 0), mean(lambda s: 0, lambda s: s > 0)
    log_loss = mean(lambda s: np.logaddexp(0, -s), lambda s: np.logaddexp(0, s))
    task = make_task(ManyInputs(panel, (3,), 3), np.r_[0, beta][None], sigma2, None)
    fits = Fits(None, np.r_[b, w][None, None], task.problem.basis(panel, 3))
    agreement = task.agreement(fits)
    found = task.error_rate(agreement), task.balanced_error(agreement), task.log_loss(fits)
    truth = missed + alarms, (missed / 0.14 + alarms / 0.86) / 2, log_loss
    np.testing.assert_allclose(np.ravel(found), truth, atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"features": 5, "degree": 2}, "degree: with features"),
        ({"features": 5, "qf": 2}, "qf: nothing in this run uses it"),
        ({"features": 5, "target": "sin"}, "give random, equal or a list"),
        ({"features": 5, "domain": "0,1"}, "needs one input"),
        ({"correlation": 0.5}, "needs features"),
        ({"target": "equal"}, "set features"),
        ({"features": 5000, "n": 100_000}, "the limit is"),
        ({"features": 5, "relevant": 0, "sigma2": 0, "task": "classification"}, "has no classes"),
    ],
)
def test_refusals(keys, message):
    with pytest.raises(regcli.InputError, match=message):
        sweep(**keys)


def test_the_reference_values(shared):
    with (shared / "reference/worlds.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    for text in dict.fromkeys(row["settings"] for row in rows):
        keys = json.loads(text)
        table = regcli.run(config=keys, jobs=1, trials=256).tables[keys["experiment"]]
        for row in (row for row in rows if row["settings"] == text):
            value, se, truth = (
                table[row["column"]].item(),
                table[f"{row['column']}_se"].item(),
                float(row["truth"]),
            )
            # The file gives five or six digits.
            assert abs(value - truth) <= 4 * np.hypot(se, float(row["truth_se"])) + 2e-5 * truth, row
