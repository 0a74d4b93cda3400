"""The contract with a user's estimator: on the same folds, regcli predicts what scikit-learn alone does.

A sample of scikit-learn's estimators is tried by default, and all of them with REGCLI_ALL_ESTIMATORS=1.
"""

import os
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import ClassifierMixin, clone, is_classifier
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LassoCV, LogisticRegression, Ridge
from sklearn.model_selection import (
    FixedThresholdClassifier,
    KFold,
    PredefinedSplit,
    cross_val_predict,
    cross_validate,
)
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MaxAbsScaler, OneHotEncoder
from sklearn.svm import SVC, SVR
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import all_estimators

import regcli
from regcli import InputError

rng = np.random.default_rng(0)
ROWS = 90
X = rng.uniform(1, 3, (ROWS, 3))  # positive, as some estimators require
Y = X[:, 0] + rng.uniform(size=ROWS)
THREE = np.array(["low", "mid", "high"])[np.digitize(Y, np.quantile(Y, [1 / 3, 2 / 3]))]
TWO = (np.quantile(Y, 0.7) < Y).astype(int)
FRAME = pd.DataFrame(
    {
        "id": rng.permutation(ROWS),
        "a": np.where(rng.random(ROWS) < 0.2, np.nan, X[:, 0]),
        "colour": pd.Categorical(rng.choice(["red", "green", "blue"], ROWS)),
        "review": [f"order{at} was {'good' if each else 'poor'}" for at, each in enumerate(TWO)],
    },
    index=rng.permutation(ROWS),
)


def fit(x, y, estimator, /, **settings):
    return regcli.fit(x, y, learner=estimator, folds=3, folds_by="rows", **settings)


@pytest.fixture(autouse=True)
def quietly():
    with warnings.catch_warnings(action="ignore"):
        yield


def assert_contract(x, y, estimator):
    """Compare the held-out predictions and the final model with scikit-learn's own."""
    run, alone = fit(x, y, estimator), clone(estimator).fit(x, y)
    points = run.tables["points"]
    folds = PredefinedSplit(points["fold"])
    expected = np.ravel(cross_val_predict(estimator, x, y, cv=folds))
    if not is_classifier(estimator):
        assert_allclose(points["held_out"], expected, rtol=1e-12)
        assert_allclose(run.model.predict(x), np.ravel(alone.predict(x)), rtol=1e-12)
        return run
    assert run.tables["fit"]["error_rate_val"][0] == pytest.approx(np.mean(expected != y))
    assert run.model.predict(x).tolist() == alone.predict(x).tolist()
    if len(alone.classes_) > 2:
        assert_array_equal(alone.classes_[points["held_out"].astype(int)], expected)
    if hasattr(alone, "predict_proba"):
        positive = 1 if len(alone.classes_) == 2 else slice(None)
        # XGBoost's probabilities are float32, and sum to 1 only to that precision.
        assert_allclose(run.model.probability(x), alone.predict_proba(x)[:, positive], atol=1e-6)
        if len(alone.classes_) == 2:
            # For probabilities cross_val_predict would renumber the labels, which class_weight names.
            fits = cross_validate(estimator, x, y, cv=folds, return_estimator=True)["estimator"]
            for each, (_, held) in zip(fits, folds.split(), strict=True):
                assert_allclose(points["held_out"][held], each.predict_proba(x)[held, 1], atol=1e-6)
    return run


# These keep a fit quick and repeatable, or let it take a single y.
PARAMETERS = {
    "random_state": 0,
    "n_estimators": 3,
    "n_components": 1,
    "min_samples": 20,
    "out_of_bounds": "clip",
}
LISTED = all_estimators(["regressor", "classifier"])


@pytest.mark.parametrize(
    "kind", [kind for _, kind in (LISTED if os.environ.get("REGCLI_ALL_ESTIMATORS") else LISTED[::12])]
)
def test_scikit_learns_own_estimators(kind):
    classifies = issubclass(kind, ClassifierMixin)
    inner = LogisticRegression() if classifies else Ridge()
    # Meta-estimators need something to wrap, and a few estimators take one input or two classes only.
    needed = {"estimator": inner, "final_estimator": inner, "estimators": [("inner", inner)]}
    takes = kind._get_param_names()
    wraps = {key: value for key, value in needed.items() if key in takes and "n_estimators" not in takes}
    small = {key: value for key, value in PARAMETERS.items() if key in takes}
    estimator = kind(**wraps, **small)
    for x in X, X[:, :1]:
        for y in (THREE, TWO) if classifies else (Y,):
            try:
                cross_val_predict(estimator, x, y, cv=3)
            except (ValueError, IndexError) as error:
                refusal = error
            else:
                assert_contract(x, y, estimator)
                return
    pytest.skip(f"cross_val_predict refuses it: {refusal}")


def imputing(estimator):
    return make_pipeline(SimpleImputer(add_indicator=True), estimator)


BY_COLUMN = make_column_transformer(
    (TfidfVectorizer(), "review"), (OneHotEncoder(), ["colour"]), (SimpleImputer(), ["a", "id"])
)
CASES = {
    "weights by label": (X, TWO + 1, LogisticRegression(class_weight={1: 8})),
    "labels that are digits": (X, TWO.astype(str), LogisticRegression()),
    "true and false": (X, TWO > 0, SVC()),
    "three classes, one against one": (X, THREE, SVC(kernel="linear")),
    "three classes as integers": (X, np.digitize(Y, [2.2, 2.8]), LogisticRegression()),
    "a threshold": (X, TWO, FixedThresholdClassifier(LogisticRegression(), threshold=0.15)),
    "a regressor on two values": (X, TWO, Ridge()),
    "its own imputer": (FRAME[["a"]], Y, imputing(Ridge())),
    "text, gaps and an identifier": (FRAME, TWO, make_pipeline(BY_COLUMN, LogisticRegression())),
    "only text": (list(FRAME["review"]), TWO, make_pipeline(TfidfVectorizer(), LogisticRegression())),
    "categories by dtype": (FRAME[["a", "colour"]], Y, HistGradientBoostingRegressor(max_iter=3)),
    "sparse": (sparse.coo_matrix(X * (X > 2)), Y, make_pipeline(MaxAbsScaler(), Ridge(solver="lsqr"))),
    "a kernel matrix": (X @ X.T, Y, SVR(kernel="precomputed")),
}


@pytest.mark.parametrize(("x", "y", "estimator"), CASES.values(), ids=CASES)
def test_an_estimator_gets_the_users_own_rows_and_labels(x, y, estimator):
    assert "encoded" not in assert_contract(x, y, estimator).summary


@pytest.mark.parametrize(
    ("library", "name", "y"),
    [
        ("xgboost", "XGBClassifier", TWO),
        ("xgboost", "XGBRegressor", Y),
        ("lightgbm", "LGBMClassifier", THREE),
    ],
)
def test_other_libraries(library, name, y):
    kind = getattr(pytest.importorskip(library), name)
    quiet = {"verbose": -1} if library == "lightgbm" else {}
    assert_contract(FRAME[["a", "id"]], y, kind(n_estimators=5, random_state=0, n_jobs=1, **quiet))


@pytest.mark.parametrize(("library", "maker"), [("polars", "DataFrame"), ("pyarrow", "table")])
def test_other_frames(library, maker):
    frame = getattr(pytest.importorskip(library), maker)({"a": FRAME["a"].to_numpy(), "b": X[:, 1]})
    assert_contract(frame, Y, imputing(Ridge()))


def test_inputs_are_encoded_only_for_an_estimator_that_refuses_them():
    x = FRAME[["a", "colour"]]
    run = fit(x, Y, Ridge())
    indicators = [x["colour"] == "green", x["colour"] == "red", x["a"].isna()]
    encoded = np.column_stack([x["a"].fillna(x["a"].mean()), *indicators])
    assert_allclose(run.model.predict(x), Ridge().fit(encoded, Y).predict(encoded))
    assert "they were encoded" in run.summary


def test_labels_are_numbered_only_for_an_estimator_that_refuses_them():
    estimator = pytest.importorskip("xgboost").XGBClassifier(n_estimators=5, n_jobs=1)
    run = fit(X, THREE, estimator)
    labels, numbers = np.unique(THREE, return_inverse=True)
    assert_array_equal(run.model.predict(X), labels[clone(estimator).fit(X, numbers).predict(X)])
    assert "numbered from 0" in run.summary


def test_a_pipeline_gets_the_columns_of_a_file_by_name(tmp_path):
    FRAME.assign(y=Y).to_csv(tmp_path / "rows.csv", index=False)
    estimator = make_pipeline(BY_COLUMN, Ridge(solver="lsqr", tol=1e-12))
    run = fit(tmp_path / "rows.csv", "y", estimator, x=list(FRAME))
    assert_allclose(run.model.predict(FRAME), clone(estimator).fit(FRAME, Y).predict(FRAME))


def test_the_model_does_not_follow_later_changes_to_the_data():
    x = X.copy()
    run = fit(x, Y, Ridge())
    x[:] = 0
    assert_allclose(run.model.predict(X), Ridge().fit(X, Y).predict(X))


def test_one_seed_gives_one_result():
    estimator = LassoCV(cv=KFold(3, shuffle=True), alphas=20)
    first, second = (fit(X, Y, estimator).tables["points"]["held_out"] for _ in range(2))
    assert_array_equal(first, second)


def test_a_model_that_did_not_converge_is_called_that_and_warned_of_once():
    run = fit(X * [1, 1e3, 1e4], TWO, LogisticRegression(solver="saga"))
    assert run.tables["diagnosis"]["verdict"][0] == "not-converged"
    assert sum("ConvergenceWarning" in each for each in run.warnings) == 1


def test_a_model_that_predicts_nan_is_called_that():
    assert fit(X[:, :1], Y, IsotonicRegression()).tables["diagnosis"]["verdict"][0] == "predicts-nan"


def test_an_estimators_own_refusal_is_passed_on():
    with pytest.raises(InputError, match="Input X contains NaN"):
        fit(X - 2, Y, make_pipeline(FunctionTransformer(np.log), Ridge()))


@pytest.mark.parametrize("estimator", [DecisionTreeRegressor(), KNeighborsRegressor(1)])
def test_a_model_that_interpolates_noise_is_overfitted_without_a_grid(estimator, with_trees):
    rng = np.random.default_rng(1)
    x = rng.uniform(-2, 2, (400, 3))
    y = 2 * np.sign(x[:, 0]) * (x[:, 1] > 0) + rng.normal(size=400)
    assert fit(x, y, estimator).tables["diagnosis"]["verdict"][0] == "overfitting"
