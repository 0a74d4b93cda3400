"""Missing cells and new categories are filled in from the training rows of each fit."""

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import regcli
from tests.fitting.samples import (
    IN_ORDER,
    KIND,
    LEVEL,
    NOISE,
    A,
    B,
    U,
    V,
    X,
    Y,
)


def test_coded_gaps_are_missing_and_do_not_choose_lambda(fit):
    temp = 20 + 5 * A
    run = fit({"temp": np.r_[[-999] * 3, temp[3:]], "b": B, "y": 2 * temp + NOISE / 2})
    assert run.weights["temp"] == approx(2, abs=0.03)
    assert "-999 is read as a missing value in 3 rows" in run.out


@pytest.mark.parametrize("degree", [1, 2])
def test_missing_inputs_are_filled_inside_each_fold(degree):
    x = np.where(np.c_[A > 0.8, B > 9, NOISE > 1], np.nan, X)
    run = regcli.fit(np.r_[x, x[:2]], np.r_[Y, np.nan, np.nan], degree=degree, lambda_=20, **IN_ORDER)
    terms = make_pipeline(SimpleImputer(), StandardScaler(), PolynomialFeatures(degree, include_bias=False))
    model = make_pipeline(make_union(terms, MissingIndicator()), StandardScaler(), Ridge(20))
    assert run.tables["points"]["held_out"] == approx(cross_val_predict(model, x, Y, cv=4))
    assert run.tables["fit"]["e_val"] == approx(run.tables["diagnosis"]["e_new"])
    with pytest.warns(UserWarning, match="a missing value is scored as the average"):
        assert run.model.predict(x) == approx(model.fit(x, Y).predict(x))
    assert "dropped 2 rows" in run.summary


def test_a_new_category_is_scored_as_the_average_level(fit, data, predict):
    new = data({"kind": ["new"], "a": [0], "y": [0]}, "new.csv")
    run = fit({"kind": KIND, "a": A, "y": 2.0 * LEVEL + A}, "--lambda 0 --test", new)
    assert float(predict(run, new)[0]["prediction"]) == approx(2 * LEVEL.mean())
    assert run.chosen["e_test"] == approx(4 * LEVEL.mean() ** 2)
    assert "kind (1 row)" in run.summary
    # In a fold too, where it may be the baseline.
    kinds, y = np.r_[["first"], KIND[1:]], np.r_[50, 2.0 * LEVEL[1:]]
    held_out = regcli.fit({"kind": kinds}, y, lambda_=0, task="regression", **IN_ORDER).tables["points"][
        "held_out"
    ]
    assert held_out[0] == approx(y[25:].mean())


@pytest.mark.parametrize("dropped", [50, 51])
def test_dropping_most_rows_is_warned_of(fit, dropped):
    a = np.where(np.arange(100) < dropped, np.nan, U[:100])
    assert ("most of the rows" in fit({"a": a, "y": V[:100]}, "--drop-missing --lambda 1").err) == (
        dropped > 50
    )


def test_the_learning_curve_fills_in_the_mean_of_each_training_set():
    x = np.where(np.c_[A > 0.3, B > 9, NOISE > 1], np.nan, X)
    curve = regcli.fit(x, Y, lambda_=1, n=25, **IN_ORDER).tables["learning-curve"]
    model = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler(), Ridge(1))
    errors = [
        metrics.mean_squared_error(Y[a], model.fit(x[a], Y[a]).predict(x[a]))
        for a in np.split(np.arange(100), 4)
    ]
    assert curve["e_in"] == approx([np.mean(errors)])
