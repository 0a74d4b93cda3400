"""Sweeps along λ and the degree, and the best point of each curve."""

import re

import numpy as np
import pandas as pd
import pytest

import regcli
from regcli.experiments.curves import Curves
from regcli.tables.words import plus_minus


@pytest.fixture(scope="module")
def book_sweep(frames):
    return frames(regcli.run("lambda-sweep"))


def test_the_u_curves_have_the_books_minima(book_sweep):
    best = book_sweep["optimum"].drop_duplicates(["qf", "sigma2"]).set_index(["qf", "sigma2"])
    published = {
        (15, 0.25): (0.59, 0.439),
        (15, 0.5): (1.18, 0.749),
        (30, 0): (0.55, 0.271),
        (100, 0): (1.1, 0.452),
    }
    for scenario, (lam, e_out) in published.items():
        assert best["lambda"][scenario] == pytest.approx(lam, abs=0.05)
        assert best.e_out[scenario] == pytest.approx(e_out, abs=0.0005 + 4 * best.e_out_se[scenario])
    assert best.at_edge.tolist() == [True, False, False, False, False]


def test_the_u_curves_are_honest_at_zero(book_sweep):
    at_zero = book_sweep["lambda-sweep"].query("`lambda` == 0")
    assert at_zero.status.tolist() == ["ok", "infinite", "infinite", "ok", "at-least", "at-least"]


def test_the_u_curves_meet_the_reference(book_sweep, shared, assert_within_errors):
    reference = pd.read_csv(shared / "reference/ridge.csv")
    keys = ["degree", "qf", "sigma2", "n", "lambda"]
    assert_within_errors(book_sweep["lambda-sweep"], reference, keys, "e_out", len(reference))


def test_the_summary_says_how_the_best_lambda_moves_with_n(shipped):
    summary = shipped("lambda-against-n").summary
    assert "more data leaves the best λ at 0.6, while λ/N falls" in summary
    assert "more data raises the best λ" in summary


def test_lasso_wins_on_sparse_targets_only(shipped):
    run = shipped("lasso-against-ridge", learner="ridge,lasso", trials=500)
    sparse_ridge, sparse_lasso, dense_ridge, dense_lasso = run.tables["optimum"]["e_out"]
    assert sparse_lasso < sparse_ridge
    assert dense_ridge < dense_lasso


def test_the_range_of_an_optimum_holds_the_true_one():
    """With degree = Q_f, ridge is the posterior mean at λ = σ²·Σ 1/(2q + 1)."""
    truth = 0.5 * sum(1 / (2 * q + 1) for q in range(4))
    grid = truth * np.geomspace(0.25, 4, 41)
    settings = {"degree": 3, "qf": 3, "n": 10, "sigma2": 0.5, "lambda_": grid, "method": "plain", "jobs": 1}
    ranges = [
        regcli.run("lambda-sweep", seed=seed, trials=1000, **settings).tables["optimum"] for seed in range(20)
    ]
    low, high = (np.concatenate([each[f"lambda_{end}"] for each in ranges]) for end in ("low", "high"))
    assert ((low <= grid[20]) & (grid[20] <= high)).sum() >= 18
    assert np.median(high / low) < 8  # half of the grid's own span


def test_rows_are_named_by_the_swept_key_where_none_is_best():
    run = regcli.run("degree-sweep", degree="1:3", n=3, lambda_=1e-6, trials=2)
    assert "ok" not in run.tables["degree-sweep"]["status"]
    assert re.findall(r"^    (H\d) ", run.summary, re.MULTILINE) == ["H1", "H2", "H3"]


@pytest.mark.parametrize("n", [40, [40, 60]])
def test_a_sweep_of_classes_gives_the_balanced_error_at_its_best_point(n):
    settings = {"task": "classification", "features": 2, "positives": 0.2, "lambda_": [1, 100], "n": n}
    run = regcli.run("lambda-sweep", trials=200, **settings)
    best = pd.DataFrame(run.tables["lambda-sweep"]).query("n == 40").nsmallest(1, "e_out").iloc[0]
    assert plus_minus(best.balanced_error, best.balanced_error_se) in run.summary


def test_the_finding_says_where_the_mean_and_the_median_disagree():
    settings = {"target": "sin(2*pi*x)", "domain": [0, 1], "n": 10, "sigma2": 0.09, "degree": "0:9"}
    run = regcli.run("degree-sweep", **settings)
    assert run.tables["optimum"]["degree_by_median"].tolist() == [3]
    assert re.search(r"E_out is lowest at degree 1.*median E_out is lowest at degree 3", run.summary)
    assert re.search(r"H9 .* ∞ \(median \d", run.summary)


def test_where_every_mean_is_infinite_the_median_names_the_best_point():
    run = regcli.run("lambda-sweep", degree=8, n=14, lambda_=0, sigma2=[0.1, 10], qf=3, trials=2000)
    assert set(run.tables["lambda-sweep"]["status"]) == {"infinite"}
    assert "σ² = 0.1 has the lowest median E_out" in run.summary


def test_the_range_of_an_optimum_is_one_unbroken_run():
    panel = regcli.run("lambda-sweep", lambda_="1:6", sigma2=1, trials=2).config.panels[0]
    table = {
        "learner": np.full(6, "ridge", object),
        "n": np.full(6, 30),
        "lambda": np.arange(1.0, 7),
        "e_out": np.array([3, 1.01, 1, 2, 1.02, 1.02]),
        "e_out_se": np.full(6, 0.01),
        "status": np.full(6, "ok", object),
    }
    best = Curves(panel, "lambda").optimum(table, "e_out")
    assert (best["lambda_low"].item(), best["lambda"].item(), best["lambda_high"].item()) == (2, 3, 3)


def test_the_default_finding_states_the_lesson():
    summary = regcli.run("lambda-sweep", lambda_="0:2:0.1").summary
    assert "more noise raises the best λ" in summary
    assert "a more complex target raises the best λ" in summary


def test_no_trend_is_claimed_while_some_curves_have_no_best_point():
    # With noise, least squares has an infinite mean at N = 3 for both degrees.
    run = regcli.run("degree-sweep", degree=[2, 3], qf=1, n=[3, 40], sigma2=[0.5, 1], trials=64)
    assert run.tables["optimum"]["status"].tolist().count("infinite") == 2
    assert "the best degree of each curve is in the table" in run.summary
