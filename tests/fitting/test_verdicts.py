"""Verdicts and remedies on data of known laws. benchmarks/verdicts.py counts them over many seeds."""

import runpy
import shlex

import numpy as np
import pytest
from pytest import approx
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

import regcli
from regcli.fitting.rivals import Gain
from tests.conftest import ROOT
from tests.fitting.samples import E, U, V, fit_of, orthogonal, said

LAWS = runpy.run_path(ROOT / "benchmarks/verdicts.py")["LAWS"]
MAY_BE_UNSURE = (
    "by default",
    "line through",
    "1,000",
    "walks",
    "named groups",
    "skewed",
    "50 × 35",
    "logistic, 60",
)


def verdict(run):
    return run.tables["diagnosis"]["verdict"].item()


@pytest.mark.parametrize("name", LAWS)
def test_known_laws(name, with_trees):
    draw, settings, right = LAWS[name]
    run = regcli.fit(*draw(np.random.default_rng(0)), **settings)
    assert verdict(run) in [*right, *["cannot-tell"] * any(word in name for word in MAY_BE_UNSURE)]
    assert run.summary.lower().startswith(verdict(run).replace("-", " "))
    assert run.summary.splitlines()[1].startswith("Next step: ")


def test_rounding_is_no_gain():
    """A lasso whose weights are all 0 is the constant, but for rounding that may favour it in every row."""
    errors = np.random.default_rng(0).exponential(size=100)
    assert Gain.of(errors, errors * (1 - 1e-13), np.arange(100), squared=False) == (0, 0)
    assert Gain.of(errors, errors * 0.999, np.arange(100), squared=False).z > 5


def test_too_few_rows_are_no_evidence():
    x = np.random.default_rng(0).normal(size=(12, 3))
    assert verdict(regcli.fit(x[:, :2], x @ [1, 1, 0.2])) == "cannot-tell"


@pytest.mark.parametrize(
    ("signal", "flags"),
    [
        (lambda x: x[0] + x[1] * x[2], "--seed 3 --exclude x3"),
        (lambda x: x[0], "--degree 3 --lambda 0 --no-shuffle"),
        (lambda x: x[0] + x[1], "--learner lasso --lambda 120"),
        (lambda x: x[0] + x[1], "--learner sklearn.tree.DecisionTreeRegressor --param min_samples_leaf=1"),
    ],
)
def test_the_remedy_runs_and_gives_the_error_that_it_promises(fit, command, signal, flags):
    *x, noise = np.random.default_rng(0).normal(size=(5, 90))
    run = fit({f"x{at}": each for at, each in enumerate(x)} | {"y": signal(x) + noise / 2}, flags)
    _, promise, _, remedy, *_ = run.out.splitlines()
    better = regcli.load(command(*shlex.split(remedy)[1:]).stdout.splitlines()[-1]).tables["diagnosis"]
    assert better["e_new"] < 0.9 * run.diagnosis["e_new"]
    assert better["e_new"] == approx(float(promise.split("error of about ")[1].split(",")[0]), rel=0.05)
    assert better["verdict"] in ("well-fitted", "cannot-tell")


def test_the_headline_error_allows_for_the_choice():
    x, y = np.random.default_rng(1).normal(size=(2, 40))
    run = regcli.fit(x, y, degree=range(6), lambda_=0, folds=5, shuffle=False)
    folds = np.arange(40).reshape(5, 8)
    fits = [
        [np.polyfit(np.delete(x, fold), np.delete(y, fold), degree) for degree in range(6)] for fold in folds
    ]
    errors = np.array(
        [[np.mean((np.polyval(w, x[f]) - y[f]) ** 2) for w in ws] for f, ws in zip(folds, fits, strict=True)]
    )
    expected = errors[range(5), (errors.sum(axis=0) - errors).argmin(axis=1)].mean()
    assert run.tables["diagnosis"]["e_new"] == approx(expected)
    assert run.tables["diagnosis"]["rmse_new"] == approx(expected**0.5)


def test_products_are_chosen_inside_each_fold():
    x = np.random.default_rng(0).normal(size=(150, 8))
    y = x[:, 2] + 2 * x[:, 0] * x[:, 1] + x[:, 7] / 4
    run = regcli.fit(x[:, :7], y, products=3, lambda_=0)
    weights = dict(zip(*run.tables["weights"].values(), strict=True))
    assert weights["x1*x2"] == approx(2, abs=0.1)
    assert np.std(run.model.predict(x[:, :7]) - y) == approx(0.25, rel=0.2)
    # A product that only the last fold shows is found on all the rows, but must not predict that fold.
    x[120:, 3:5] *= 3
    y = np.r_[x[:120, 7], (x[:, 3] * x[:, 4])[120:]]
    run = regcli.fit(x[:, :7], y, products=3, lambda_=1e4, folds=5, shuffle=False)
    assert "x4*x5" in run.tables["weights"]["term"]
    assert np.abs(run.tables["points"]["held_out"][120:]).max() < 0.5


@pytest.mark.parametrize("shift", [0, 3])
def test_test_rows_of_another_kind_are_pointed_out(shift):
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    later = np.arange(200) >= 100
    run = regcli.fit({"x": x, "later": later}, x + noise + shift * later, split="later=0")
    assert ("unlike the training rows" in run.summary) == bool(shift)


def test_the_finding_fits_on_a_screen(fit):
    rng = np.random.default_rng(0)
    columns = {
        f"a rather long name {at}": np.where(rng.random(60) < 0.1, -999, rng.normal(size=60))
        for at in range(80)
    }
    kinds = {f"kind {at}": [f"only {at}", *"ab" * 29, ""] for at in range(12)}
    run = fit({"id": range(60)} | columns | kinds | {"y": rng.normal(size=60)}, "--lambda 0")
    assert sum(1 + (len(line) - 1) // 80 if line else 1 for line in run.out.splitlines()) <= 32
    assert '"only 11" occurs in only one row' in run.summary


@pytest.mark.parametrize("more", [{"degree": "1:2"}, {"degree": 2, "penalty": [1, 2, 3]}])
def test_the_remedy_for_arrays_is_a_call_that_runs(more):
    x, noise = np.random.default_rng(0).normal(size=(2, 100, 2))
    y = x[:, 0] + noise[:, 0] / 3
    names = {"regcli": regcli, "X": x[:80], "y": y[:80], "test": (x[80:], y[80:])}
    run = regcli.fit(x[:80], y[:80], learner="lasso", lambda_=1e4, test=names["test"], **more)
    (call,) = (line for line in run.summary.splitlines() if "regcli.fit(" in line)
    assert "lasso" in call
    promised = float(run.summary.partition("an error of about ")[2].partition(",")[0])
    assert eval(call, names).tables["diagnosis"]["e_new"] == approx(promised, rel=0.05)  # on a finer grid


@pytest.mark.parametrize(
    ("share", "verdict"), [(0.03, "well-fitted"), (0.06, "cannot-tell"), (0.1, "underfitting")]
)
def test_how_much_a_rival_must_gain(share, verdict):
    a, b, noise = orthogonal(3000, 3)
    noise -= a * b * (noise @ (a * b)) / np.sum((a * b) ** 2)
    assert said(fit_of([a, b], a + share**0.5 * a * b + (1 - share) ** 0.5 * noise)) == verdict


@pytest.mark.parametrize(
    ("t", "verdict"), [(2.3, "nothing-to-learn"), (3, "cannot-tell"), (4.2, "well-fitted")]
)
def test_how_far_a_model_must_lead_a_constant(t, verdict):
    """Held out, a weight whose statistic is t gains about t² less 2 for each of the two inputs."""
    assert said(fit_of([U, V], t * U / 1000**0.5 + E)) == verdict


@pytest.mark.parametrize(("rows", "verdict"), [(13, "cannot-tell"), (14, "nothing-to-learn")])
def test_nothing_to_learn_needs_rows(rows, verdict):
    kinds = np.array(["a", "b"])[np.arange(rows) % 2]
    assert said(fit_of({"kind": kinds}, np.arange(rows) // 2 % 4, task="regression")) == verdict


@pytest.mark.parametrize(("inputs", "learner"), [(29, "ridge"), (30, "lasso")])
def test_products_among_many_inputs_are_tried_with_lasso(fit, inputs, learner):
    """Many is more terms than a quarter of the rows."""
    x = orthogonal(120, inputs)
    run = fit({f"v{at}": each for at, each in enumerate(x)} | {"y": x[0] + 2 * x[1] * x[2] + E[:120] / 3})
    assert f"{learner} with up to 12" in run.summary


@pytest.mark.parametrize("inputs", [20, 80])
def test_what_more_rows_could_gain(inputs):
    """With endless rows least squares would err by σ² = 1, and with 360 it errs by about 1/(1 − p/360)."""
    *x, noise = np.random.default_rng(0).normal(size=(inputs + 1, 400))
    said = fit_of(x, np.sum(x, axis=0) + noise, lambda_=0).summary.partition("lower it by about ")[2]
    assert float(said.split()[0]) == approx(100 * inputs / 360, abs=4)


def test_trees_that_win_come_with_their_command(fit, command, with_trees):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 400))
    run = fit({"a": a, "b": b, "y": 4 * (a > 0.3) * (b < -0.2) + noise / 3})
    assert run.diagnosis["verdict"] == "underfitting"
    remedy = shlex.split(run.out.splitlines()[3])
    better = regcli.load(command(*remedy[1:]).stdout.splitlines()[-1])
    assert "HistGradientBoosting" in better.summary
    assert said(better, "e_new") < run.diagnosis["e_new"] / 2


def test_no_advice_is_given_that_loses_on_new_groups(with_trees):
    """Trees can recognise each patient from the inputs, which say nothing else."""
    patient, rng = np.arange(240) // 8, np.random.default_rng(0)
    x = rng.normal(size=(30, 4))[patient] + rng.normal(size=(240, 4)) / 20
    order = rng.permutation(240)
    run = regcli.fit(x[order, 1:], x[order, 0])
    assert "regcli.fit(" not in run.summary
    assert said(run, "folds_by") == "blocks"


@pytest.mark.parametrize(
    ("learner", "classes", "expected"),
    [(LogisticRegression(max_iter=1), True, "not-converged"), (IsotonicRegression(), False, "predicts-nan")],
)
@pytest.mark.filterwarnings("ignore")
def test_an_estimator_that_fails_gets_no_verdict_on_its_complexity(learner, classes, expected):
    y = U[:60] + E[:60]
    assert verdict(regcli.fit(U[:60, None], y > 0 if classes else y, learner=learner)) == expected
