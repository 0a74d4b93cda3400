"""Public data and the reported cases, where they are at hand."""

import numpy as np
import pytest
from pytest import approx

import regcli

REAL = {
    "Hitters": ("Salary", "rows", {}),
    "Smarket": ("Direction", "rows", {"leak": "Today"}),
    "Wage": ("wage", "rows", {"leak": "logwage", "outlier": "wage"}),
    "engel": ("foodexp", "rows", {}),
    "iris": ("Species", "rows", {}),
    "macrodata": ("unemp", "time", {}),
    "penguins": ("body_mass_g", "rows", {}),
    "seattle-weather": ("temp_max", "time", {}),
    "sleepstudy": ("Reaction", "groups", {}),
}


@pytest.mark.parametrize("name", REAL)
def test_real_files(fit, shared, name):
    y, folds, found = REAL[name]
    run = fit(shared / f"data/real/{name}.csv", f"--y {y}")
    assert folds in run["new-rows"]["kind"]
    assert (run.checks, run.err) == (found, "")


@pytest.mark.filterwarnings("ignore:.*far outside")
def test_a_chosen_degree_never_explodes_on_engel(shared):
    x, y = np.loadtxt(shared / "data/real/engel.csv", delimiter=",", skiprows=1).T
    for seed in range(5):
        a, b = np.array_split(np.random.default_rng(seed).permutation(len(x)), 2)
        line = np.mean((np.polyval(np.polyfit(x[a], y[a], 1), x[b]) - y[b]) ** 2)
        assert np.mean((regcli.fit(x[a], y[a]).model.predict(x[b]) - y[b]) ** 2) < 2 * line


@pytest.mark.parametrize(
    ("name", "flags", "expected"),
    [
        ("repeated-patients", "", {"verdict": "nothing-to-learn", "folds_by": "groups"}),
        ("rows-twice", "", {"verdict": "nothing-to-learn", "e_new": approx(1, abs=0.2)}),
        ("random-walks", "", {"folds_by": "time"}),
        ("sparse-amount", "", {"e_in": approx(1.2, abs=0.05), "outlier": "refund"}),
        ("panel-shared-dates", "", {"verdict": "nothing-to-learn", "e_new": approx(1.13, abs=0.02)}),
        (
            "panel-country-not-a-group",
            "",
            {"e_new": approx(1.04, abs=0.03), "e_shuffled": approx(0.1, abs=0.01)},
        ),
        ("subjects-shuffled-no-id", "", {"verdict": "nothing-to-learn", "folds_by": "blocks"}),
        ("year-and-month-columns", "", {"verdict": "cannot-tell", "folds_by": "time"}),
        ("dated-walk", "--lambda 1 --products 3 --folds 10", {"e_new": approx(7.7, abs=0.1)}),
        ("grouped-rare-class-auc", "", {"auc": approx(0.5, abs=0.1)}),
        ("eight-patients", "--learner sklearn.tree.DecisionTreeClassifier", {"verdict": "nothing-to-learn"}),
        ("target-copy", "", {"leak": "y_cents"}),
        ("code-999", "", {"temp": approx(2, abs=0.005)}),
        (
            "top-coded",
            "--degree 1",
            {"children=1": approx(4.91, abs=0.01), "children=2+": approx(0.95, abs=0.01)},
        ),
        ("numbered-labels", "--degree 1", {"grade=2 Medium": approx(4.91, abs=0.01)}),
        (
            "region-na",
            "--drop-missing --degree 1",
            {"region=NA": approx(3.96, abs=0.01), "region=EU": approx(-0.95, abs=0.01)},
        ),
        ("survey-three-headers", "--y Q3", {"folds_by": "rows"}),
        ("separable", "", {"separable": "up"}),
        (
            "../data/real/sleepstudy",
            "--y Reaction --categories Subject --folds-by rows --max-levels 20 --degree 1",
            {"e_val": approx(1090, rel=0.05)},
        ),
    ],
)
def test_shared_cases(fit, shared, name, flags, expected):
    run = fit(shared / f"files/{name}.csv", flags)
    weights = run.weights if "--learner" not in flags else {}
    found = weights | run.chosen | run.diagnosis | run.checks
    assert {key: found.get(key) for key in expected} == expected
