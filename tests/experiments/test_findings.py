"""Findings are true of their tables, over random small runs."""

import re

import numpy as np
import pandas as pd
import pytest

import regcli

NUMBER = r"−?\d+(?:\.\d+)?(?:e−?\d+)?"


def random_run(seed):
    rng = np.random.default_rng(seed)

    def one(*values):
        return values[rng.integers(len(values))]

    def some(*values, least=1):
        return sorted(rng.choice(values, rng.integers(least, len(values) + 1), replace=False).tolist())

    settings = {"qf": one(1, 2, 6), "sigma2": one(0, 0.1, 2), "n": one(6, 15, 60), "degree": one(2, 4)}
    method, rivals = {"method": one("auto", "auto", "plain")}, {"degree": one([1, 2], [2, 3], [2, 6])}
    own = {
        "twolearners": rivals | method,
        "heatmap": rivals
        | method
        | {"n": some(6, 15, 40, 90), "statistic": one("mean", "median", "win-rate")},
        "lambda-sweep": method
        | {"lambda_": some(0, 0.1, 0.2, 1, 30, least=2), "learner": one("ridge", "ridge,lasso")},
        "degree-sweep": method | {"degree": "0:7"},
        "learning-curve": rivals | {"n": some(5, 12, 30, 60, 200, least=3)},
        "bias-variance": {"degree": some(0, 1, 2, 5, least=2)},
        "select": {"lambda_": [0.1, 1, 10], "selector": "holdout,cv,loo"},
    }
    experiment = list(own)[seed % len(own)]
    return regcli.run(experiment, seed=seed, trials=one(64, 256), jobs=1, **settings | own[experiment])


def parsed(text):
    """Return a printed number, and half a unit of its last significant digit."""
    digits, _, power = text.replace("−", "-").partition("e")
    decimals = len(digits.partition(".")[2]) or len(digits.rstrip("0") or "0") - len(digits)
    return float(f"{digits}e{power or 0}"), 0.501 * 10.0 ** (int(power or 0) - decimals)


def printed_as(text, values):
    value, slack = parsed(text)
    return np.abs(values - value) <= slack


def ends(table, name):
    """Return the interval that a table's own columns give each main estimate."""
    value, margin = table[name], 1.96 * table[f"{name}_se"].fillna(0)
    known = value.notna()
    return (value - margin).where(known, -np.inf), (value + margin).where(
        known & (table.status != "at-least"), np.inf
    )


def names_of(table):
    if "selector" in table:
        return table.selector
    return table.learner if table.learner.nunique() > 1 else "H" + table.degree.astype(str)


def check_numbers(text, tables):
    pairs = [(t[name], t[f"{name}_se"]) for t in tables.values() for name in t if f"{name}_se" in t]
    values, errors = (np.concatenate(each).astype(float) for each in zip(*pairs, strict=True))
    for value, se, percent in re.findall(rf"({NUMBER}) ± ({NUMBER})( %)?", text):
        scale = 100 if percent else 1
        # An error below the value's last digit is rounded up to that digit.
        rounded_up = (scale * errors < parsed(se)[0]) & (se.lstrip("0.") == "1")
        error_matches = printed_as(se, scale * errors) | rounded_up
        assert (printed_as(value, scale * values) & error_matches).any(), value
    for bound in re.findall(rf"≥ ({NUMBER})", text):
        assert (printed_as(bound, values) & np.isnan(errors)).any(), bound


def check_lowest(text, table):
    low, high = ends(table, "e_out")
    if claim := re.search(r"(\S+) has the lowest (mean )?E_out", text.partition("\n\n    ")[0]):
        own = names_of(table) == claim[1]
        assert ("which" in claim[1]) or high[own].item() < low[~own].min()
    elif "for the lowest" in text:
        assert (low <= high.min() + 1e-12).sum() > 1


def check_heatmap(text, table):
    name = next(name for name in ("overfit", "overfit_median", "win_rate") if name in table)
    low, high = (end - 0.5 * (name == "win_rate") for end in ends(table, name))
    worse, better = (low > 1e-14).any(), (high < -1e-14).any()
    assert ("worse than" in text) == worse
    assert bool(re.search("does better than|and better", text)) == better
    assert "cannot be compared" not in text or ((table.status != "ok") & (low <= 0) & (high >= 0)).any()
    if " tie" in text:
        assert ((low.abs() < 1e-14) & (high.abs() < 1e-14)).any()


@pytest.mark.parametrize("seed", range(56))
def test_a_finding_is_true_of_its_tables(seed):
    run = random_run(seed)
    text, experiment = run.summary.partition("![")[0].replace("\\", ""), run.config.experiment
    tables = {name: pd.DataFrame(table) for name, table in run.tables.items()}
    table = tables[experiment]
    assert not re.search(r"\b(nan|inf|None|cells?)\b", text)
    check_numbers(text, tables)
    if experiment == "heatmap":
        check_heatmap(text, table)
    elif experiment == "twolearners":
        if claim := re.search(r"(H\d+) has the lowest E_out on", text):
            own = table.contender == claim[1]
            assert (table.win_rate - 1.96 * table.win_rate_se)[own].item() > 0.5
    elif experiment == "learning-curve":
        check_lowest(text, table[table.n == table.n.max()])
        if claim := re.search(r"overtakes H\d between N = (\d+) and N = (\d+)", text):
            (simple_low, simple_high), (low, high) = (
                ends(rows.set_index("n"), "e_out") for _, rows in table.groupby("degree")
            )
            assert low[int(claim[1])] >= simple_high[int(claim[1])]
            assert (high < simple_low).loc[int(claim[2]) :].all()
    elif claim := re.search(rf"lowest at (?:λ\* =|degree) ({NUMBER})", text):
        ok, key = table[table.status == "ok"], "lambda" if experiment == "lambda-sweep" else "degree"
        assert ok.e_out[printed_as(claim[1], ok[key])].item() <= ok.e_out.min() + 1e-12
        assert ("could be estimated" in text) == (
            (table.status != "ok") & (ends(table, "e_out")[0] < ok.e_out.min())
        ).any()
    elif "no best" not in text:
        check_lowest(text, tables.get("optimum", table))


def test_the_winner_is_named_along_a_grid_of_scenarios():
    """A cubic is best for a clean sine, and a line for a noisy one."""
    run = regcli.run("bias-variance", degree=[1, 3], sigma2=[0, 0.1, 30], spacing="even", n=10, trials=64)
    assert (
        "from σ² = 0 to σ² = 0.1, H3 has the lowest E_out; at σ² = 30, H1 has the lowest E_out."
        in run.summary
    )


def test_tuned_learners_are_compared_in_each_scenario(shipped):
    summary = shipped("subset-against-lasso", sigma2=[0.1, 10], trials=256).summary
    assert "at σ² = 0.1, subset has the lowest E_out; at σ² = 10, lasso has the lowest E_out." in summary


def test_a_best_value_at_the_end_of_the_grid_is_not_said_to_stay_there():
    run = regcli.run("lambda-sweep", qf=2, degree=2, sigma2=0, n=[10, 30], lambda_=[0.1, 1], trials=64)
    assert run.tables["optimum"]["at_edge"].all()
    assert "leaves" not in run.summary


def test_the_map_says_why_the_simplest_targets_need_many_points():
    summary = regcli.run("heatmap", qf=[2, 9, 100], sigma2=0.1, n="60:130:5").summary
    assert "From Q_f = 9 on, a more complex target means that H10 needs more points" in summary
    assert "A simpler target than that suits H2" in summary


def test_a_sweep_of_lambda_says_when_the_median_favours_another_value():
    """A quintic on ten points is good on most data sets, but with little penalty it is awful on a few."""
    sweep = {"target": "sin", "degree": 5, "n": 10, "sigma2": 0.01, "lambda_": [1e-4, 1], "trials": 2048}
    run = regcli.run("lambda-sweep", **sweep)
    assert "E_out is lowest at λ* = 1" in run.summary
    assert "The median E_out is lowest at λ* = 0.0001" in run.summary


@pytest.mark.parametrize("seed", range(4))
def test_a_wiggle_of_the_median_is_not_a_disagreement_with_the_mean(seed):
    """Here ridge is the posterior mean, and the errors near its best λ have a light tail."""
    run = regcli.run("lambda-sweep", sigma2=0.5, lambda_="0.9:1.5:0.01", trials=1024, seed=seed)
    assert "median E_out" not in run.summary


def test_medians_are_promised_only_where_the_file_has_them():
    run = regcli.run(
        "degree-sweep", task="classification", degree=[2, 9], lambda_=0, n=10, sigma2=0, trials=32
    )
    assert np.isnan(run.tables["degree-sweep"]["e_out_median"]).any()
    assert "the mean E_out is unknown" in run.summary
    assert "has the median" not in run.summary


def test_a_note_on_several_panels_is_given_once():
    run = regcli.run("bias-variance", {"panels": [{"degree": 1}, {"degree": 2}]}, trials=64)
    assert run.summary.count("σ² + bias² + variance") == 1


def test_a_fit_with_several_settings_is_named_without_commas_in_a_sentence():
    run = regcli.run("bias-variance", degree=[1, 3], lambda_=[0.1, 100], sigma2=0.1, trials=64)
    assert "λ = 0.1 (H3) has the lowest E_out" in run.summary
