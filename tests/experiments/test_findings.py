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
