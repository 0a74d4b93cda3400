"""The proposal, the merging of chunks, the test of a tail, and single trials."""

from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.polynomial import legendre
from scipy import stats

from regcli.experiments.resolve import resolve
from regcli.montecarlo.importance.pilot import starting_laws
from regcli.montecarlo.importance.proposal import Proposal
from regcli.montecarlo.intervals import Regression, tail_index
from regcli.montecarlo.quantiles import quantile
from regcli.montecarlo.query import Status
from regcli.montecarlo.tally import BATCHES, Tally, dealt
from regcli.montecarlo.trial import single_trial
from regcli.problems.draws import Draws


def assert_means(values, truth, group=16):
    groups = values.reshape(-1, group, len(truth)).mean(axis=1)
    assert (np.abs(groups.mean(axis=0) - truth) < 4.5 * groups.std(axis=0) / len(groups) ** 0.5).all()


@pytest.mark.parametrize("paired", [False, True])
def test_weighted_designs_are_uniform_at_every_size(paired):
    laws, sizes = starting_laws(8, 2), np.array([8, 9, 12])
    proposal = Proposal((laws,))
    x, _ = proposal.inputs(Draws(0, 0, 16_000), sizes, 16, paired)
    for n, weights in zip(sizes, proposal.weights(x, sizes).T, strict=True):
        ordered = np.sort(x[:, :n] + 1) / 2
        values = np.c_[np.ones(len(x)), ordered, ordered[:, 0] > 0.6, np.ptp(ordered, axis=1) < 0.1]
        truth = [1, *np.arange(1, n + 1) / (n + 1), 0.4**n, n * 0.1 ** (n - 1) - (n - 1) * 0.1**n]
        if n == sizes[0]:  # the size at which points may also be told apart by position, as folds do
            values, truth = np.c_[values, x[:, :n] ** 2], truth + [1 / 3] * n
        assert_means(weights[:, None] * values, truth)
        if paired:
            assert_means(weights[0::2] * weights[1::2], [1], group=8)


def test_crowding_the_rows_of_each_fold_leaves_the_design_uniform():
    laws, sizes = starting_laws(5, 2), np.array([10])
    proposal = Proposal(tuple(replace(laws, shares=laws.shares * 0.4, rows=np.arange(5) + k) for k in (0, 5)))
    x, _ = proposal.inputs(Draws(0, 0, 16_000), sizes, 16, False)
    crowded = (x[:, :5] > 0.6).all(axis=1)
    values = np.c_[np.ones(len(x)), x**2, crowded, crowded * (x[:, 7] < 0)]
    assert_means(proposal.weights(x, sizes) * values, [1, *[1 / 3] * 10, 0.2**5, 0.2**5 / 2])


def tally_of(controls, values):
    rows = {"e_out": values[:, None, None], "controls": controls[:, None]}
    batches = {name: dealt(each[:0], 0, each) for name, each in rows.items()}
    return Tally(len(values), np.zeros(1, int), {}, len(values), batches)


def mean_of(tally):
    with np.errstate(all="ignore"):
        return Regression(tally.batches["controls"]).mean(tally.batches["e_out"])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 699), max_size=8, unique=True))
def test_any_cut_into_chunks_gives_the_same_batches(cuts):
    values = np.random.default_rng(len(cuts)).exponential(size=(700, 3))
    chunks = [tally_of(np.ones((len(rows), 1)), rows) for rows in np.split(values, sorted(cuts))]
    tally = reduce(Tally.merge, (Tally.unpacked(chunk.packed()) for chunk in chunks))
    expected = [values[batch::BATCHES].sum(axis=0) for batch in range(BATCHES)]
    np.testing.assert_allclose(tally.batches["e_out"][:, 0, 0], expected)
    np.testing.assert_allclose(mean_of(tally).value.ravel(), values.mean(axis=0))


@pytest.mark.parametrize("offset", [0, 1e6])
def test_the_estimate_is_the_intercept_with_the_jackknifes_error(offset):
    rng = np.random.default_rng(0)
    design, values = np.c_[np.ones(40), rng.normal(size=(40, 2))], rng.uniform(size=(40, 3))
    tally = tally_of(design, values + offset)
    found = mean_of(tally)
    whole = np.linalg.lstsq(design, values)[0][0]
    without = [np.linalg.lstsq(np.delete(design, k, 0), np.delete(values, k, 0))[0][0] for k in range(40)]
    np.testing.assert_allclose(found.value.ravel() - offset, whole, atol=1e-8)
    second, third = (np.sum((without - whole) ** power, axis=0) for power in (2, 3))
    error = np.sqrt(second) * (1 + 2 * np.abs(third) / second**1.5)
    np.testing.assert_allclose(found.se.ravel(), error, rtol=2e-3)


@pytest.mark.parametrize("index", [0.5, 1, 2])
def test_the_tail_index_of_a_pareto_law(index):
    samples = np.random.default_rng(0).random((50, 1000)) ** -index * (np.arange(1000) >= 600)
    assert abs(tail_index(samples).mean() - index) < 4 * index / np.sqrt(50 * 200)


@pytest.mark.parametrize(
    ("draw", "truth", "withheld"),
    [
        (lambda rng, shape: rng.exponential(size=shape), 1, (0, 0.002)),
        (lambda rng, shape: rng.random(shape) < 0.1, 0.1, (0, 0.05)),
        (lambda rng, shape: rng.lognormal(0, 1.2, shape), np.exp(0.72), (0, 0.25)),
        (lambda rng, shape: rng.pareto(2.2, shape), 1 / 1.2, (0, 0.25)),
        (lambda rng, shape: rng.pareto(0.8, shape), None, (0.9, 1)),
    ],
)
def test_intervals_hold_or_are_withheld_under_known_laws(draw, truth, withheld):
    tally = tally_of(np.ones((256, 1)), 1.0 * draw(np.random.default_rng(0), (256, 4000)))
    found = mean_of(tally)
    assert withheld[0] <= found.heavy.mean() <= withheld[1]
    if truth:
        assert (np.abs(found.value - truth) <= 1.96 * found.se)[~found.heavy].mean() > 0.93
        assert np.median(found.se) < 1.6 * found.value.std()


@pytest.mark.parametrize("law", [stats.lognorm(2), stats.uniform(), stats.cauchy()])
@pytest.mark.parametrize(("trials", "level"), [(16, 0.5), (50, 0.25), (200, 0.95), (500, 0.5)])
def test_a_quantiles_interval_holds(law, trials, level):
    found = quantile(np.sort(law.rvs((2000, trials), random_state=0)), level)
    held = np.sum(np.abs(found.value - law.ppf(level)) <= 1.96 * found.se)
    assert stats.binom.cdf(held, 2000, 0.93) > 0.01


def verdicts(values, controls=None):
    tally = tally_of(np.ones((len(values), 1)) if controls is None else controls, values)
    return [part.ravel() for part in mean_of(tally)[:3]]


def test_intervals_hold_nine_times_in_ten_for_a_long_tail_in_a_short_run():
    """Plain intervals hold about eight times in ten here."""
    value, se, heavy = verdicts(np.random.default_rng(0).lognormal(0, 1.5, (64, 4000)))
    assert 0.9 < (np.abs(value - np.exp(1.125)) <= 1.96 * se)[~heavy].mean() < 0.98


def test_intervals_hold_nine_times_in_ten_for_a_measure_that_is_mostly_zero():
    rng = np.random.default_rng(0)
    values = (rng.random((256, 4000)) < 0.02) * rng.exponential(size=(256, 4000))
    value, se, heavy = verdicts(values, np.c_[np.ones(256), rng.normal(size=256)])
    assert (~heavy).sum() > 500
    assert (np.abs(value - 0.02) <= 1.96 * se)[~heavy].mean() > 0.9


def test_one_outlier_among_normal_batches_widens_the_error_up_to_three_times():
    values = np.tile(stats.norm.ppf(np.arange(0.5, 256) / 256)[:, None], 3)
    values[0] = 0, 40, 400
    _, se, _ = verdicts(values)
    np.testing.assert_allclose(se[2], 3 * stats.sem(values[:, 2]), rtol=0.02)
    np.testing.assert_allclose(se[0], 1 / 16, rtol=0.02)
    assert se[1] > stats.sem(values[:, 1]) * stats.t.ppf(0.975, 3) / 1.96  # it rests on under two batches


@pytest.mark.parametrize("asks", ["trials", "trials e_out"])
def test_a_single_trial_is_the_trial_that_was_simulated(ask, asks):
    scenario = {"degree": [2, 6], "n": [25, 28], "qf": [3, 9], "sigma2": [0.1, 0.4], "lambda_": 0}
    answer = ask(asks, trials=300, seed=5, **scenario)
    one = single_trial(resolve("lambda-sweep", None, scenario).panels[0], 5, 277, 25, 3, 0.4)
    nodes, weights = legendre.leggauss(12)
    for index, degree in enumerate([2, 6]):
        fit = legendre.legfit(one.x, one.y, degree)
        e_in = np.mean((legendre.legval(one.x, fit) - one.y) ** 2)
        e_out = 0.4 + weights @ legendre.legval(nodes, legendre.legsub(fit, one.target)) ** 2 / 2
        assert (one.fitted[index].e_in.item(), one.fitted[index].e_out.item()) == pytest.approx((e_in, e_out))
        assert [answer.samples[name][277, index, 0, 0, 1] for name in ("e_in", "e_out")] == pytest.approx(
            [e_in, e_out]
        )


def test_ranks_and_plain_means_come_from_the_kept_trials(ask):
    scenario = {
        "degree": [2, 6],
        "n": [200, 203],
        "qf": [3, 9],
        "sigma2": [0.1, 0.4],
        "trials": 501,
        "method": "plain",
    }
    e_out = ask("trials", **scenario).samples["e_out"]
    estimates = ask("e_out e_out_sd e_out_q25 overfit_median win_rate", **scenario).estimates
    np.testing.assert_allclose(estimates["e_out"].value, e_out.mean(axis=0))
    np.testing.assert_allclose(estimates["e_out_sd"].value, e_out.std(axis=0, ddof=1))
    np.testing.assert_allclose(estimates["e_out_q25"].value, np.quantile(e_out, 0.25, axis=0))
    np.testing.assert_allclose(
        estimates["overfit_median"].value[0], np.median(e_out[:, 1] - e_out[:, 0], axis=0)
    )
    np.testing.assert_allclose(estimates["win_rate"].value[0], np.mean(e_out[:, 0] <= e_out[:, 1], axis=0))


def test_the_reference_quantiles(ask, shared):
    levels = [
        "e_out_q05",
        "e_out_q25",
        "e_out_median",
        "e_out_q75",
        "e_out_q95",
        "win_rate",
        "overfit_median",
    ]
    for (qf, sigma2, n), rows in pd.read_csv(shared / "reference/single-runs.csv").groupby(
        ["qf", "sigma2", "n"]
    ):
        estimates = ask(" ".join(levels), degree=[2, 10], qf=qf, sigma2=sigma2, n=n, trials=20_000).estimates
        for name in levels:
            assert (estimates[name].status == Status.OK).all()
            assert (
                np.abs(estimates[name].value.ravel() - rows[name].to_numpy()) < 4 * estimates[name].se.ravel()
            ).all()
