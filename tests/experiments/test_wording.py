"""Findings are true of their tables, over random small runs."""

import re

import numpy as np
import pandas as pd
import pytest

import regcli
from regcli.tables.words import plus_minus, setting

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
        assert (printed_as(value, scale * values) & printed_as(se, scale * errors)).any(), value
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
    assert ("cannot tell" in text) == ((table.status != "ok") & (low <= 0) & (high >= 0)).any()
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
        if claim := re.search(r"goes to (H\d+) on", text):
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


def test_exact_fits_tie():
    assert (
        "H2 and H10 tie on every one of the" in regcli.run("twolearners", qf=2, sigma2=0, trials=200).summary
    )
    assert "H2 and H10 tie." in regcli.run("heatmap", qf=2, sigma2=0, n=80).summary


def test_the_plain_method_gives_the_sample_averages_beside_the_statuses():
    settings = {"qf": 20, "sigma2": [0, 1], "n": [15, 30, 200], "method": "plain", "trials": 200}
    run = regcli.run("heatmap", save_trials=True, **settings)
    table, trials = (pd.DataFrame(run.tables[name]) for name in ("heatmap", "trials"))
    means = trials.pivot_table(index=["n", "sigma2"], columns="degree", values="e_out")
    np.testing.assert_allclose(table.overfit_average, means[10] - means[2], rtol=1e-6)
    assert (table.status != "ok").any()
    assert "by the sample averages" in run.summary
    axes = run.figures["heatmap"].axes[0]
    red, _, blue, _ = axes.images[0].get_array().astype(int).T
    np.testing.assert_array_equal((red > blue).ravel(), table.overfit_average > 0)
    assert axes.child_axes[0].get_ylabel().startswith("Sample average")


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


def test_the_average_fit_of_the_sine_example_is_the_books():
    run = regcli.run("bias-variance", target="sin", n=2, sigma2=0, degree=[0, 1], trials=2500)
    for degree, slope in ((0, 0), (1, 0.78)):
        curve = pd.DataFrame(run.tables["average-fit"]).query(f"degree == {degree}")
        # The slope is published to two decimals.
        assert (abs(curve.fit_average - slope * curve.x) < 0.01 + 4 * curve.fit_sd / 50).all()
        np.testing.assert_allclose(curve.target, np.sin(np.pi * curve.x), atol=1e-9)


def test_the_vc_bound_is_the_books_and_lies_above_the_gap():
    settings = {"task": "classification", "degree": 2, "n": [30, 1000], "lambda_": 1, "trials": 64}
    table = pd.DataFrame(regcli.run("learning-curve", **settings).tables["learning-curve"])
    for column, dimension in (("vc_bound", 3), ("vc_bound_effective", table.d_eff)):
        growth = (2.0 * table.n) ** dimension + 1
        np.testing.assert_allclose(table[column], np.sqrt(8 / table.n * np.log(4 * growth / 0.05)))
    assert (table.vc_bound > table.vc_bound_effective).all()
    assert (table.vc_bound_effective > table.e_out - table.e_in).all()


def test_each_learner_has_its_own_constraint_set_on_which_the_gradients_balance():
    run = regcli.run("weight-paths", learner="elastic-net", l1_share=0.3, degree=4, lambda_=1)
    parts = pd.DataFrame(run.tables["two-weights"]).groupby("part")
    boundary, optimum, descent = (
        parts.get_group(name)[["weight_a", "weight_b"]].to_numpy()
        for name in ("boundary", "constrained", "descent")
    )
    omega = (0.3 * abs(np.vstack([boundary, optimum])) + 0.7 * np.vstack([boundary, optimum]) ** 2).sum(
        axis=1
    )
    np.testing.assert_allclose(omega, omega[0], rtol=1e-6)
    # No point of the set lies further downhill than the optimum.
    assert ((boundary - optimum) @ descent.T < 1e-6).all()


def test_on_fixed_inputs_the_picture_still_averages_over_the_noise():
    settings = {"target": "sin", "spacing": "even", "n": 10, "sigma2": 0.09, "degree": 0, "trials": 64}
    average = regcli.run("bias-variance", **settings).tables["average-fit"]
    # A constant fit is the mean of N noisy values, and a sample's sd has a relative error of 1/√(2·count).
    np.testing.assert_allclose(average["fit_sd"], np.sqrt(0.09 / 10), rtol=4 / np.sqrt(2 * 2500))


@pytest.mark.parametrize("power", range(-12, 13, 3))
@pytest.mark.parametrize("share", [3, 0.3, 2e-2, 6e-4, 1e-5])
def test_a_value_is_printed_as_finely_as_its_error(power, share):
    value = -1.0293456 * 10.0**power
    printed, error = (parsed(text)[0] for text in plus_minus(value, -share * value).split(" ± "))
    assert abs(printed - value) <= 0.21 * error


def test_rivals_are_named_by_what_differs_and_a_sample_of_settings_says_so():
    grids = {"qf": [1, 3, 5, 7, 9], "sigma2": [0, 1, 2], "n": [20, 60]}
    run = regcli.run("heatmap", degree=[2, 6], lambda_=0.1, trials=64, **grids)
    assert run.summary.count("λ = 0.1") == 1
    assert "Here are 9 of the 15 settings." in run.summary
    assert re.findall(r"Q_f = (\d), σ² = (\S+)", run.summary) == [(qf, s) for qf in "159" for s in "012"]


def test_a_lone_selector_is_measured_against_the_oracle_and_descent_has_no_penalty():
    run = regcli.run("select", learner="descent", steps=[1, 30], selector="cv,in-sample,oracle", trials=64)
    assert re.search(r"of cv is .*, which is .* above the oracle's", run.summary)
    assert run.config.panels[0].lambda_ == (0,)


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


def test_learners_and_their_parameters_keep_their_names():
    assert setting("learner", "python:Kern(h=0.15)") == "python:Kern(h=0.15)"
    assert setting("learner", "sklearn.svm.SVR") == "SVR"
    assert setting("ridge__alpha", 2) == "ridge__alpha = 2"


LONG = {"qf": 2, "sigma2": 0.5, "n": 40, "degree": 2, "trials": 24, "jobs": 1}
WIDE = LONG | {"sigma2": "0.1:3:0.1"}


@pytest.mark.parametrize(
    ("experiment", "settings", "pictured"),
    [
        ("twolearners", WIDE | {"degree": [1, 2]}, {}),
        ("heatmap", WIDE | {"degree": [1, 2], "sigma2": "0.1:6:0.1"}, {}),
        ("lambda-sweep", WIDE | {"lambda_": [1, 2], "sigma2": "0.1:6:0.1"}, {}),
        ("select", WIDE | {"selector": "loo", "lambda_": [1, 2]}, {}),
        ("select", LONG | {"selector": "holdout", "n": 70, "validation_size": "1:60", "lambda_": [1, 2]}, {}),
        (
            "learning-curve",
            LONG | {"degree": "0:29", "n": [35, 40], "lambda_": 1},
            {"target": ("degree", 3), "crossings": ("complex_name", 7)},
        ),
        ("bias-variance", WIDE, {"average-fit": ("sigma2", 5)}),
        ("weight-paths", {"features": 90, "learner": "ridge", "lambda_": "1:9"}, {"fits": ("x", 60)}),
        ("weight-paths", {"learner": "ridge"}, {"fits": ("lambda", 4)}),
        ("weight-paths", {"learner": "descent", "steps": "1:20", "lambda_": "1:9"}, {"fits": ("lambda", 3)}),
    ],
)
def test_long_grids_give_a_finding_of_one_screen_and_few_pictures(experiment, settings, pictured):
    run = regcli.run(experiment, **settings)
    assert sum(1 + len(line) // 100 for line in run.summary.splitlines()) <= 36
    for table, (key, count) in pictured.items():
        assert len(set(run.tables[table][key])) == count


@pytest.mark.parametrize(
    ("settings", "words"),
    [({"trials": 3e6, "save_trials": True}, "5,000,000"), ({"trials": 2e7}, "20,000,000")],
)
def test_too_many_kept_trials_are_refused(settings, words):
    with pytest.raises(regcli.InputError, match=words):
        regcli.run("twolearners", qf=2, **settings)


def test_medians_count_against_the_limit_on_kept_trials():
    with pytest.raises(regcli.InputError, match="20,000,000"):
        regcli.run("lambda-sweep", trials=1e6, statistic="median")
