"""Splines, bumps and formulas as the terms of a fit."""

import json

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy.interpolate import CubicSpline, make_smoothing_spline
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold

import regcli
from tests.fitting.samples import (
    IN_ORDER,
    INPUTS,
    KIND,
    LEVEL,
    NOISE,
    A,
    B,
    C,
    E,
    U,
    X,
    Y,
    answers,
    chosen,
    fit_of,
)


def natural_splines(x, knots):
    return CubicSpline(knots, np.eye(len(knots)), bc_type="natural")(x)


def test_unpenalised_splines_are_the_additive_regression_spline_of_each_fold():
    def terms(rows, training):
        knots = np.quantile(X[training], np.linspace(0, 1, 5), axis=0).T
        return np.hstack([natural_splines(x, each) for x, each in zip(X[rows].T, knots, strict=True)])

    run = regcli.fit(X, Y, basis="spline", degree=4, lambda_=0, **IN_ORDER)
    for training, held in KFold(4).split(X):
        inside = held[((X[held] > X[training].min(axis=0)) & (X[held] < X[training].max(axis=0))).all(axis=1)]
        weights = np.linalg.lstsq(terms(training, training), Y[training], rcond=1e-10)[0]
        assert run.tables["points"]["held_out"][inside] == approx(terms(inside, training) @ weights)


def test_the_penalty_on_the_curve_is_its_roughness():
    """With a knot at every point, the curved part is that of SciPy's smoothing spline at some λ."""
    x = np.linspace(0, 1, 12)
    y = np.sin(6 * x) + NOISE[:12] / 5
    fitted = regcli.fit(x, y, basis="spline", degree=11, lambda_=0.05).model.predict(x)
    smooth = np.array([make_smoothing_spline(x, y, lam=lam)(x) for lam in np.geomspace(1e-5, 1e-1, 400)])
    assert np.abs(np.diff(smooth - fitted, 2)).max(axis=1).min() < 1e-3 * np.abs(np.diff(y, 2)).max()


def test_beyond_the_training_range_a_spline_goes_on_at_the_slope_of_its_line():
    x = np.linspace(-1, 1, 41)
    model = regcli.fit(x, x**3, basis="spline", lambda_=0).model
    with pytest.warns(UserWarning, match="1 of 2 rows lies far outside"):
        end, far = model.predict([1, 10])
    assert far - end == approx(9 * np.polyfit(x, x**3, 1)[0], rel=1e-6)


@pytest.mark.parametrize(("share", "basis"), [(0.03, "monomial"), (0.1, "spline")])
def test_splines_must_lead_by_a_twentieth(share, basis):
    bend = U**2 - np.polyval(np.polyfit(U, U**2, 1), U)
    assert chosen(fit_of([U], U + share**0.5 * bend / bend.std() + (1 - share) ** 0.5 * E), "basis") == basis


@pytest.mark.parametrize("settings", [{"degree": 1}, {"lambda_": 0}, {"learner": "lasso"}])
def test_splines_join_only_a_model_that_the_user_left_open(settings):
    assert set(regcli.fit(A, A**2, **settings).tables["fit"]["basis"]) == {"monomial"}


def test_a_file_that_is_sorted_by_its_input_still_gets_its_curve():
    x = np.linspace(0, 1, 100)
    run = regcli.fit(x, np.sin(2 * np.pi * x) + NOISE / 5)
    assert (chosen(run, "basis"), list(answers(run))) == ("spline", ["rows"])


@pytest.mark.parametrize("seed", range(3))
def test_a_chosen_curve_does_not_swing_across_a_gap(seed):
    rng = np.random.default_rng(seed)
    x = np.r_[rng.uniform(0, 1, 60), 2]
    y = np.sin(5 * x) + rng.normal(size=61) / 10
    assert np.abs(regcli.fit(x, y).model.predict(np.linspace(1, 2, 50))).max() < 3


def test_gaussian_bumps():
    bumps = np.exp(-np.square(A[:, None] - np.linspace(A.min(), A.max(), 5)) / (2 * 0.7**2))
    run = regcli.fit(A, Y, basis="gaussian", degree=5, width=0.7, lambda_=2, scale="none")
    assert run.model.predict(A) == approx(Ridge(2).fit(bumps, Y).predict(bumps))


def test_formulas_name_columns_and_are_the_only_terms(fit, predict):
    run = fit(INPUTS | {"y": 1 + 2 * np.abs(A - B) - A**2}, "--lambda 0 --basis abs(a-b),a^2")
    assert run.weights == approx({"intercept": 1, "abs(a-b)": 2, "a^2": -1})
    assert float(predict(run, "a,b,c\n1,-1,0\n")[0]["prediction"]) == approx(4)


@pytest.mark.parametrize(
    ("formula", "message"), [("log(a)", "not a number in every row"), ("d^2", '"d" is not a numeric')]
)
def test_a_formula_that_cannot_be_computed_is_refused(formula, message):
    with pytest.raises(regcli.InputError, match=message):
        regcli.fit(INPUTS, Y, basis=[formula, "b"])


def test_the_effects_of_an_additive_law_are_its_parts():
    run = regcli.fit({"a": A, "b": B, "kind": KIND}, 2 * A + B**2 + LEVEL)
    effects = pd.DataFrame(run.tables["effects"]).groupby("input")
    for name, law in ("a", lambda x: 2 * x), ("b", np.square):
        rows = effects.get_group(name)
        assert np.std(rows["effect"] - law(rows["value"])) < 0.05
    assert np.diff(effects.get_group("kind")["effect"]) == approx([1, 1, 1], abs=0.02)
    assert len(run.figures["effects"].axes) == 3


def test_a_saved_model_with_splines_and_offsets_predicts_the_same(tmp_path):
    shop = np.arange(100) % 20
    inputs = {"a": np.where(C > 1, np.nan, A), "kind": KIND, "shop": [f"s{each}" for each in shop]}
    run = regcli.fit(inputs, A**2 + B[shop], basis="spline")
    folder = run.save(tmp_path / "run")
    assert json.loads((folder / "model.json").read_text())["offsets"]
    with pytest.warns(UserWarning, match="missing value"):
        assert regcli.load(folder).model.predict(inputs) == approx(run.tables["points"]["fitted"], rel=1e-10)


def test_products_go_on_straight_beyond_the_training_range():
    model = regcli.fit({"a": A, "b": B}, A * B + NOISE / 10, products=1).model
    with pytest.warns(UserWarning, match="far outside"):
        assert np.diff(model.predict({"a": [10, 20, 30], "b": [10, 20, 30]}), 2) == approx([0], abs=1e-9)
