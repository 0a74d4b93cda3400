"""Medians that stand in for means, and differences that are taken trial by trial."""

import numpy as np
import pytest
from numpy.polynomial import legendre

from regcli.montecarlo.query import Status, paired_se


def literal_errors(degrees, n, qf, sigma2, trials=20_000):
    """Return least squares' E_out in each trial of the textbook's experiment: (degrees, trials)."""
    rng, squares = np.random.default_rng(0), 1 / (2 * np.arange(qf + 1) + 1)
    targets = rng.normal(size=(trials, qf + 1, 1)) / np.sqrt(squares.sum())
    terms = legendre.legvander(rng.uniform(-1, 1, (trials, n)), qf)
    y = terms @ targets + np.sqrt(sigma2) * rng.normal(size=(trials, n, 1))
    errors = []
    for degree in degrees:
        q, r = np.linalg.qr(terms[..., : degree + 1])
        weights = np.pad(np.linalg.solve(r, q.mT @ y), ((0, 0), (0, qf - degree), (0, 0)))
        errors.append(sigma2 + (weights - targets)[..., 0] ** 2 @ squares)
    return np.array(errors)


def assert_median(estimate, errors):
    assert estimate.status.item() == Status.OK
    assert abs(estimate.value.item() - np.median(errors)) < 4 * estimate.se.item() < np.median(errors)


@pytest.mark.parametrize("learner", ["ridge", "lasso"])
def test_a_median_stands_in_only_where_the_mean_has_no_interval(ask, learner):
    scenario = {"degree": [1, 3], "n": [7, 40], "qf": 4, "sigma2": 0.2, "lambda_": [0, 1, 2]}
    estimates = ask("e_out", learner=learner, **scenario).estimates
    mean, median = estimates["e_out"], estimates["e_out_median"]
    assert np.array_equal(median.status == Status.ABSENT, mean.status == Status.OK)
    assert np.isnan(median.value[mean.status == Status.OK]).all()
    assert mean.status[3, 0].item() == Status.INFINITE
    assert_median(median.take(np.s_[3, 0]), literal_errors([3], 7, 4, 0.2))


def test_overfit_has_a_median_beside_an_infinite_mean(ask):
    estimates = ask("e_out overfit", degree=[1, 4], n=8, qf=4, sigma2=0.2).estimates
    assert estimates["overfit"].status.item() == Status.INFINITE
    assert_median(estimates["overfit_median"], np.diff(literal_errors([1, 4], 8, 4, 0.2), axis=0))


def test_a_median_that_is_named_is_given_everywhere_from_plain_trials(ask):
    """Most of these designs are crowded by the importance sampler, and must be left out of a median."""
    estimates = ask("e_out e_out_median", learner="lasso", degree=4, n=14, qf=4, sigma2=0.2).estimates
    assert estimates["e_out"].status.item() == Status.OK
    assert_median(estimates["e_out_median"], literal_errors([4], 14, 4, 0.2))


def test_choosing_the_degree_gives_medians_for_every_selector(ask):
    """The truths come from a literal simulation, and are good to 0.001."""
    scenario = {"degree": "0:10", "n": 30, "qf": 5, "sigma2": 0.25, "selector": "holdout,cv,oracle"}
    estimates = ask("e_out e_out_median regret optimism", trials=1024, **scenario).estimates
    assert estimates["e_out"].status.ravel().tolist() == [Status.AT_LEAST, Status.AT_LEAST, Status.OK]
    median = estimates["e_out_median"]
    assert (np.abs(median.value.ravel() - [0.377, 0.336, 0.300]) < 4 * median.se.ravel()).all()
    for name in "regret_median", "optimism_median":
        assert estimates[name].status.ravel().tolist() == [Status.OK, Status.OK, Status.ABSENT]


def test_saving_the_trials_changes_no_estimate(ask):
    scenario = {"learner": "lasso", "degree": 3, "n": 7, "qf": 4, "sigma2": 0.2, "lambda_": [0, 1]}
    without, saved = (ask(f"e_out e_out_median {more}", trials=128, **scenario) for more in ("", "trials"))
    for name, estimate in without.estimates.items():
        np.testing.assert_array_equal(estimate.value, saved.estimates[name].value)


def test_a_paired_error_is_that_of_the_trials_differences(ask):
    scenario = {"degree": 5, "n": 40, "qf": 9, "sigma2": 0.5, "lambda_": [1, 1.5, 2], "method": "plain"}
    answer = ask("e_out influence trials", trials=2048, **scenario)
    influence, errors = answer.influence["e_out"], answer.samples["e_out"]
    expected = (errors[:, 1:] - errors[:, :1]).std(axis=0) / np.sqrt(2048)
    np.testing.assert_allclose(paired_se(influence[1:], influence[:1]), expected, rtol=0.35)


@pytest.mark.parametrize("measure", ["e_out", "e_out_median"])
def test_two_queries_are_paired_as_their_seeds_spread(ask, measure):
    scenario = {"degree": 4, "n": 30, "qf": 6, "sigma2": 0.5, "trials": 256}
    differences, paired, alone = [], [], []
    for seed in range(20):
        ridge = ask(f"{measure} influence", lambda_=1, seed=seed, **scenario)
        descent = ask(f"{measure} influence", learner="descent", steps=100, seed=seed, **scenario)
        differences.append(ridge.estimates[measure].value - descent.estimates[measure].value)
        paired.append(paired_se(ridge.influence[measure], descent.influence[measure]))
        alone.append(ridge.estimates[measure].se + descent.estimates[measure].se)
    assert 0.7 < np.median(paired) / np.std(differences) < 1.7
    assert np.median(paired) < np.median(alone) / 2
