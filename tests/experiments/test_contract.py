"""What every experiment promises of its tables, figures and folder, and that the manual names each column."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import regcli
from regcli.config.experiments import EXPERIMENTS, Trait, names_with

ROOT = Path(__file__).parents[2]
SCENARIO = {"qf": 4, "sigma2": 0.2}
FEW = SCENARIO | {"trials": 64}
CLASSES = {"task": "classification", "degree": 3, "n": 12}
MANY = {"features": 6, "trials": 64}
RIVALS = [{"degree": 2}, {"degree": 5, "learner": "lasso", "lambda": 0.5}]
MAP = {"map_n": [30, 60], "map_qf": [2, 5], "map_sigma2": [0, 1]}
RUNS = [
    ("twolearners", FEW | {"method": "plain", "save_trials": True, "degree": [1, 3, 8]}),
    ("twolearners", FEW | CLASSES | {"degree": [1, 3], "loss": "logistic"}),
    ("heatmap", FEW | {"n": "15:45:10", "sigma2": [0, 0.5], "method": "plain"}),
    ("heatmap", FEW | {"n": [20, 30], "qf": [3, 5], "sigma2": [0, 1], "statistic": "median"}),
    ("heatmap", FEW | {"n": [20, 30], "statistic": "win-rate", "contenders": RIVALS}),
    ("heatmap", FEW | CLASSES | {"degree": [1, 3], "loss": "logistic", "lambda_": 0.1}),
    ("lambda-sweep", FEW | {"degree": 5, "lambda_": [0, 0.1, 1], "learner": "ridge,lasso,subset,bridge"}),
    ("lambda-sweep", FEW | {"degree": 5, "budget": [0, 1, 9], "show": "bias,variance,d_eff"}),
    ("lambda-sweep", FEW | CLASSES | {"lambda_": [0, 0.1, 1], "show": "log_loss"}),
    ("learning-curve", FEW | {"degree": 2, "n": [2, 6, 30], "method": "plain"}),
    ("degree-sweep", FEW | {"degree": "0:9", "n": 7}),
    ("heatmap", FEW | {"degree": [1, 3, 4], "n": [30, 60], "save_trials": True}),
    ("twolearners", MANY | {"features": [2, 6]}),
    ("degree-sweep", MANY | {"features": [2, 4, 6]}),
    ("bias-variance", MANY),
    ("learning-curve", MANY | {"n": [20, 40]}),
    ("weight-paths", {"features": 4, "lambda_": [1, 30]}),
    ("early-stopping", FEW | {"degree": 5, "steps": [1, 30, 900]}),
    ("early-stopping", FEW | {"degree": 5, "steps": [1, 30], "statistic": "median"}),
    ("bias-variance", FEW | {"degree": 4, "lambda_": [0.1, 10], "target": "legendre"}),
    ("learning-curve", FEW | CLASSES | {"degree": [1, 3], "n": [12, 40], "show": "vc_bound,balanced_error"}),
    ("weight-paths", SCENARIO | {"degree": 4, "lambda_": [0, 0.1, 10]}),
    ("weight-paths", SCENARIO | CLASSES | {"lambda_": [0, 0.1, 10]}),
    ("select", FEW | {"degree": [2, 5], "lambda_": [0.1, 1], "validation_size": [3, 9]}),
    ("select", FEW | CLASSES | {"lambda_": [0, 1], "learner": "ridge,lasso", "selector": "holdout,oracle"}),
    ("explore", FEW | MAP | {"degree": [1, 4], "lambda_": [0, 1], "n": [8, 30]}),
    ("fit", {"x": "temperature", "split": "day=weekday", "selector": "evidence", "degree": "1:3"}),
    ("fit", {"x": "temperature,rain", "y": "busy", "split": "day=weekday"}),
]
KEYS = """
    panel learner degree features complex relevant qf sigma2 n lambda steps subset_size budget selector
    validation_size
"""
every_run = pytest.mark.parametrize("index", range(len(RUNS)), ids=[name for name, _ in RUNS])


@cache
def run_of(index):
    experiment, settings = RUNS[index]
    if experiment != "fit":
        return regcli.run(experiment, jobs=1, **settings)
    rows = np.genfromtxt(ROOT / "configs/bakery.csv", delimiter=",", names=True, dtype=None, encoding="utf-8")
    columns = {"busy": rows["loaves"] > 200} | {name: rows[name] for name in rows.dtype.names}
    return regcli.fit(columns, **settings)


def test_every_experiment_is_here():
    assert {name for name, _ in RUNS} == set(EXPERIMENTS)


@every_run
def test_a_run_draws_saves_and_loads_whole(index, tmp_path):
    run = run_of(index)
    again = regcli.load(run.save(tmp_path / "run"))
    assert again.summary == run.summary
    assert not re.search(r"\b(nan|None)\b", run.summary)
    assert {path.stem for path in tmp_path.glob("run/*.png")} == set(run.figures) >= {RUNS[index][0]}
    assert {name: list(table) for name, table in again.tables.items()} == {
        name: list(table) for name, table in run.tables.items()
    }
    for name, table in run.tables.items():
        for column, values in table.items():
            np.testing.assert_array_equal(again.tables[name][column], values, f"{name}.{column}")


@pytest.mark.parametrize("index", [i for i, (_, settings) in enumerate(RUNS) if "trials" in settings])
def test_each_cell_is_one_row_and_its_status_matches_its_numbers(index):
    table = run_of(index).tables[RUNS[index][0]]
    names = list(table)
    value, se = (table[names[names.index("status") - back]] for back in (2, 1))
    status = table["status"]
    assert np.array_equal(np.isfinite(se), status == "ok")
    assert np.array_equal(np.isinf(value), status == "infinite")
    assert np.array_equal(np.isnan(value), status == "unresolved")
    assert np.array_equal(table["reason"] == "", status == "ok")
    cells = set(zip(*(map(str, table[key]) for key in KEYS.split() if key in table), strict=True))
    assert len(cells) == len(status)


@pytest.mark.parametrize("experiment", names_with(Trait.SIMULATES))
@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"qf": 3, "sparsity": 5}, "more than the number of coefficients at qf 3"),
        ({"qf": 0, "task": "classification"}, "at least 1"),
        ({"intercept": "none", "degree": 0}, "no terms"),
    ],
)
def test_a_scenario_or_model_that_cannot_exist_is_refused(experiment, settings, words):
    words = "only squared error" if experiment == "bias-variance" and "task" in settings else words
    rivals = {"degree": [0, 2]} if experiment in ("twolearners", "heatmap") and "degree" in settings else {}
    with pytest.raises(regcli.InputError, match=words):
        regcli.run(experiment, **settings | rivals)


def test_the_manual_names_every_table_and_column_and_no_others():
    found = set()
    # The other two have pages of their own.
    for index in (index for index, (name, _) in enumerate(RUNS) if name not in ("explore", "fit")):
        for name, table in run_of(index).tables.items():
            found |= {f"{name}.csv", *table}
    # The page gives these endings once, as rules.
    endings = r"(?<=.)_(se|status|simple|complex)$"
    found = {re.sub(r"^(ridge|lasso)_share$", "LEARNER_share", re.sub(endings, "", name)) for name in found}
    found = {
        re.sub(r"^(lambda|degree|features|budget|steps|n|complex_wins_from_n)_(low|high)$", r"KEY_\2", name)
        for name in found
    }
    found = {re.sub(r"^\w+_by_median(_low|_high)?$", "KEY_by_median", name) for name in found}
    found = {re.sub(r"^(lambda|degree)_(q\d\d|median|at_edge)$", r"KEY_\2", name) for name in found}
    page = (ROOT / "docs/columns.md").read_text(encoding="utf-8")
    firsts = re.findall(r"^(?:#+ |\| )([^|\n]*)", page, re.MULTILINE)
    assert set(re.findall(r"`([A-Za-z][^`]*)`", " ".join(firsts))) == found
