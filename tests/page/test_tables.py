"""The tables of `explore` against independent truth, what it refuses, and its folder."""

import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest
from numpy.polynomial.legendre import legfit, leggauss, legval, legvander

import regcli
from regcli.experiments.explore import opening, page_bytes
from regcli.experiments.resolve import resolve
from regcli.page.build import library, page
from regcli.tables.table import length, matching, row

KEYS = ("panel", "learner", "degree", "lambda", "n", "qf", "sigma2", "trial")


def coefficients(cell):
    return np.array([cell[f"coefficient_{k}"] for k in range(cell["degree"] + 1)])


def test_each_fit_solves_its_objective_on_the_tabulated_points(tables):
    fits, (nodes, weights) = tables["fits"], leggauss(20)
    for index in np.random.default_rng(0).choice(length(fits), 300, replace=False):
        cell = row(fits, index)
        keys, lam = {key: cell[key] for key in KEYS}, cell["lambda"]
        points, target = matching(tables["points"], keys), matching(tables["target"], keys)
        z, y, found = legvander(points["x"], cell["degree"]), points["y"], coefficients(cell)
        if cell["learner"] == "lasso" and lam:
            # With the signs known, the weights that are not 0 solve a linear system.
            used = found != 0
            truth = np.zeros(len(found))
            truth[used] = np.linalg.solve(
                z[:, used].T @ z[:, used], z[:, used].T @ y - lam / 2 * np.sign(found[used])
            )
            slack = cell["resolution"] * len(y)  # for a weight that was rounded to 0
            assert (np.abs(z.T @ (y - z @ truth)) <= lam / 2 + slack).all()
            np.testing.assert_allclose(found, truth, atol=2 * cell["resolution"])
            continue
        identity = np.sqrt(lam) * np.eye(len(found))
        truth = np.linalg.lstsq(np.vstack([z, identity]), np.append(y, 0 * found))[0]
        np.testing.assert_allclose(found, truth, atol=0.501 * cell["resolution"])
        f = legval(nodes, legfit(target["x"], target["target"], cell["qf"]))
        e_out = cell["sigma2"] + weights @ (legval(nodes, truth) - f) ** 2 / 2
        assert [cell["e_in"], cell["e_out"]] == pytest.approx(
            [np.mean((z @ truth - y) ** 2), e_out], rel=1e-6
        )


def test_the_data_sets_share_a_target_and_the_average_is_theirs(tables):
    keys = {"panel": "Ridge", "degree": 6, "lambda": 0.01, "n": 16, "qf": 8}
    clean, noisy = (matching(tables["points"], keys | {"sigma2": sigma2}) for sigma2 in (0, 0.5))
    target = matching(tables["target"], keys)
    np.testing.assert_allclose(
        clean["y"], legval(clean["x"], legfit(target["x"], target["target"], 8)), atol=1e-9
    )
    assert len(np.unique(clean["x"])) == length(clean) == 160
    assert np.mean((noisy["y"] - clean["y"]) ** 2) == pytest.approx(0.5, abs=4 * 0.5 * np.sqrt(2 / 160))
    fits, average = (matching(tables[stem], keys | {"sigma2": 0.5}) for stem in ("fits", "average-fit"))
    each = [coefficients(row(fits, index)) for index in range(length(fits))]
    np.testing.assert_allclose(
        coefficients(row(average, 0)), np.mean(each, axis=0), atol=fits["resolution"][0]
    )


def test_the_means_are_those_of_the_other_commands(tables):
    sweep = regcli.run("lambda-sweep", degree=6, lambda_=1, n=[16, 40], qf=8, sigma2=0.5, seed=1, jobs=1)
    the_map = regcli.run("heatmap", degree=[1, 5], n=[50, 90], qf=4, sigma2=1, seed=1, jobs=1)
    pairs = [
        ("explore", sweep.tables["lambda-sweep"], name) for name in ("e_in", "e_out", "bias", "variance")
    ]
    for stem, theirs, name in [*pairs, ("heatmap", the_map.tables["heatmap"], "overfit")]:
        for cell in (row(theirs, index) for index in range(2)):
            ours = row(matching(tables[stem], {key: cell[key] for key in KEYS[1:] if key in cell}), 0)
            assert abs(ours[name] - cell[name]) <= 4 * np.hypot(ours[f"{name}_se"], cell[f"{name}_se"])


def test_ridge_and_the_lasso_share_their_points_and_agree_without_a_penalty(tables):
    for stem, keys in ("points", {}), ("explore", {"lambda": 0}):
        ridge, lasso = (
            matching(tables[stem], keys | {"panel": each}) for each in dict.fromkeys(tables[stem]["panel"])
        )
        for name in set(ridge) - {"panel", "learner"}:
            np.testing.assert_array_equal(ridge[name], lasso[name])
    penalised = matching(tables["explore"], {"lambda": 1, "degree": 6, "n": 8, "qf": 8, "sigma2": 0.5})
    assert len(set(penalised["e_out"])) == 2


def test_the_default_learners_share_their_grids():
    ridge, lasso = resolve("explore", None, {}).panels
    assert replace(lasso, title=ridge.title, learner=ridge.learner) == ridge


def test_every_withheld_mean_has_a_reason_and_e_out_has_its_median(tables):
    table = tables["explore"]
    for name in "e_in", "bias", "variance":
        np.testing.assert_array_equal(table[f"{name}_reason"] != "", table[f"{name}_status"] != "ok")
    withheld = table["status"] != "ok"
    assert withheld.any() and (table["e_out_median"][withheld] >= table["sigma2"][withheld]).all()


@pytest.mark.parametrize("seed", range(4))
def test_the_opening_overfits_even_where_underfitting_is_worse(seed):
    settings = {"target": "sin(2*pi*x)", "domain": [0, 1], "spacing": "even", "n": [10, 15], "sigma2": 0.09}
    settings |= {"degree": [3, 9], "lambda_": [0, 0.3, 1000], "map_n": 20, "map_sigma2": 0}
    start = opening([regcli.run("explore", seed=seed, jobs=1, **settings).tables])
    assert (start["degree"], start["lambda"]) == (9, 0)


def test_plot_rebuilds_the_page_and_verify_covers_it(folder, regcli, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "run")
    (copy / "index.html").unlink()
    assert regcli("plot", copy).returncode == 0
    assert (copy / "index.html").read_bytes() == (folder / "index.html").read_bytes()
    with (copy / "index.html").open("a") as file:
        file.write(" ")
    problems = regcli("verify", copy, "--jobs", 1).stdout.splitlines()[1:]
    assert len(problems) == 1 and "index.html: it has changed" in problems[0]


def test_the_forecast_of_the_size_holds():
    pytest.importorskip("bokeh")
    grids = {"n": [15, 40], "sigma2": [0.1, 0.5], "map_n": [60, 90], "map_qf": [5, 20]}
    run = regcli.run("explore", trials=16, jobs=1, **grids)
    fixed = len(library())
    assert page_bytes(run.config) - fixed == pytest.approx(
        len(page(run.config, run.tables)) - fixed, rel=0.25
    )
    assert page_bytes(resolve("explore", None, {})) < 10e6


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"n": "10:200"}, r"the page would take about \d+ MB, and the limit is 25 MB"),
        ({"map_n": "20:1000", "map_qf": "1:100", "map_sigma2": "0:2:0.02"}, "would take about"),
        ({"features": 5}, "one input"),
        ({"basis": "spline", "degree": [3, 5]}, "polynomials only"),
        ({"task": "classification"}, "need regression"),
        ({"learner": "subset", "subset_size": 2}, "subset_size: the page has a slider for lambda"),
        ({"learner": "descent", "steps": [1, 10]}, "steps: the page has a slider for lambda"),
        ({"budget": [1, 2]}, "budget: the page has a slider for lambda"),
        ({"map_degree": [1, 2, 3]}, "two degrees, not 3"),
        ({"panels": [{"map_n": 30}, {"map_n": 40}]}, "a page has one map"),
    ],
)
def test_what_makes_no_page_is_refused(settings, words):
    with pytest.raises(regcli.InputError, match=words):
        regcli.run("explore", **settings)


def test_a_missing_library_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "bokeh.util.paths", None)
    with pytest.raises(regcli.InputError, match=r"regcli\[web\]"):
        library()
