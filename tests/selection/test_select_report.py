"""The tables and the finding of `select`."""

import numpy as np
from pytest import approx

import regcli

SMALL = {"degree": (2, 5), "qf": 3, "n": 35, "sigma2": 0.4, "lambda_": 0.1}


def select(**keys):
    run = regcli.run("select", jobs=1, **{"trials": 512} | keys)
    return run.tables["select"], run.summary


def test_only_the_fit_that_was_validated_shows_the_textbooks_optimism():
    table, finding = select(selector="holdout,holdout-no-refit", validation_size=22, trials=2048, **SMALL)
    assert table["e_val"][0] == table["e_val"][1]
    assert table["optimism"][0] < 0 < table["optimism"][1]
    assert table["optimism"] == approx(table["e_out"] - table["e_val"], abs=4 * table["optimism_se"].max())
    assert "scores a fit to fewer points" in finding


def test_leave_one_out_for_a_mean_has_a_known_mean_and_spread():
    """For a constant fit to pure noise, it is N/(N − 1) times the sample variance."""
    table, _ = select(selector="loo", degree=0, lambda_=0, target="0*x", n=10, sigma2=1, trials=4096)
    assert abs(table["e_val"].item() - 10 / 9) < 4 * table["e_val_se"].item()
    assert abs(table["e_val_sd"].item() - 10 / 9 * np.sqrt(2 / 9)) < 4 * table["e_val_sd_se"].item()


def test_a_grid_of_folds_gives_a_row_each_and_ends_at_leave_one_out():
    table, finding = select(selector="cv,loo", folds=(2, 35), **SMALL)
    assert table["folds"] == approx([2, 35, np.nan], nan_ok=True)
    assert table["e_val"][0] > table["e_val"][1] == approx(table["e_val"][2])
    assert "cv with 2 folds" in finding


def test_every_validation_size_is_printed_or_said_to_be_left_out():
    _, finding = select(selector="holdout", validation_size="2:30:2", trials=64, **SMALL)
    assert all(f"holdout of {size} " in finding for size in range(2, 31, 2))
    constant = {"degree": 0, "lambda_": 1, "qf": 1, "trials": 64}
    _, finding = select(selector="holdout", validation_size="1:41", n=90, **constant)
    assert "40 of the 41 selectors" in finding
    _, finding = select(selector="holdout", n="20:23", **constant)
    assert "3 of the 4 scenarios" in finding


def test_medians_stand_beside_bounds():
    keys = {"degree": "0:10", "lambda_": 0, "qf": 5, "sigma2": 0.25, "trials": 1024}
    table, finding = select(selector="oracle,cv,holdout", **keys)
    assert "at-least" in table["status"]
    assert "median E_out" in finding
    assert (abs(table["e_out_median"] - [0.300, 0.336, 0.377]) < 4 * table["e_out_median_se"] + 0.0005).all()


def test_regret_and_optimism_follow_the_statistic():
    run = regcli.run("select", selector="cv,oracle", statistic="median", trials=301, save_trials=True, jobs=1)
    table, trials = run.tables["select"], run.tables["trials"]
    cv, oracle = (trials["selector"] == name for name in ("cv", "oracle"))
    assert "regret" not in table
    regret = trials["e_out"][cv] - trials["e_out"][oracle]
    optimism = trials["e_out"][cv] - trials["e_val"][cv]
    for name, values in ("regret_median", regret), ("optimism_median", optimism):
        assert abs(table[name][0] - np.median(values)) < 2 * table[f"{name}_se"][0]


def test_selectors_are_compared_trial_by_trial():
    table, finding = select(
        selector="evidence,cv", features=20, n=50, lambda_="log:0.01:1000:16", trials=1024
    )
    assert table["regret"][0] < table["regret"][1]
    assert "evidence has the lowest mean E_out" in finding
