"""Everything that is derived from factors, against refits from the rows with scikit-learn."""

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import least_squares
from sklearn.decomposition import TruncatedSVD
from sklearn.linear_model import LassoLars, LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import log_loss, mean_squared_error, zero_one_loss
from sklearn.model_selection import KFold, LeaveOneOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import regcli
from tests.extensions.examples import Huber, PrincipalComponents, WrappedRidge


def sample(rows, inputs, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, inputs)) * rng.uniform(0.5, 2, inputs) + rng.uniform(-2, 2, inputs)
    return x, np.sin(x[:, 0]) + x[:, -1] + rng.normal(size=rows)


def pipeline(learner, degree, scale="both", centred=True):
    before, after = (StandardScaler(with_mean=centred) for _ in range(2))
    expand = PolynomialFeatures(degree, include_bias=False)
    return make_pipeline(
        *{"both": [before, expand, after], "terms": [expand, after], "none": [expand]}[scale], learner
    )


def held_out(make, x, y, splits, error=mean_squared_error):
    """Return each fold's error and size."""
    folds = [(error(y[b], make(len(a)).fit(x[a], y[a]).predict(x[b])), len(b)) for a, b in splits]
    return np.transpose(folds)


@pytest.mark.parametrize("intercept", ["free", "none"])
@pytest.mark.parametrize("scale", ["both", "terms", "none"])
@pytest.mark.parametrize(("rows", "inputs"), [(203, 2), (17, 4)])
def test_cross_validation_and_weights(rows, inputs, scale, intercept):
    x, y = sample(rows, inputs)
    run = regcli.fit(
        x, y, degree=[1, 3], lambda_=[0.1, 30], folds=4, shuffle=False, scale=scale, intercept=intercept
    )
    table, free = run.tables["fit"], intercept == "free"
    for at, (degree, lam) in enumerate(zip(table["degree"], table["lambda"], strict=True)):
        model = pipeline(Ridge(lam, fit_intercept=free, solver="svd"), degree, scale, free)
        errors, sizes = held_out(lambda _, model=model: model, x, y, KFold(4).split(x))
        mean = np.average(errors, weights=sizes)
        assert table["e_val"][at] == approx(mean, rel=1e-9)
        assert table["e_val_se"][at] == approx(np.sqrt(np.average((errors - mean) ** 2, weights=sizes) / 3))
        fitted = model.fit(x, y).predict(x)
        assert table["e_in"][at] == approx(mean_squared_error(y, fitted))
        assert table["e_aug"][at] == approx(table["e_in"][at] + lam * np.sum(model[-1].coef_ ** 2) / rows)
        if table["chosen"][at]:
            raw = PolynomialFeatures(degree, include_bias=free).fit_transform(x)
            assert raw @ run.tables["weights"]["weight"] == approx(fitted)
            assert run.model.predict(x) == approx(fitted)


def test_a_far_outlier_costs_no_digits():
    x, y = sample(200, 1)
    x[0] = 1e7
    run = regcli.fit(x, y, degree=6, lambda_=1, folds=4, shuffle=False)
    errors, _ = held_out(lambda _: pipeline(Ridge(1, solver="svd"), 6), x, y, KFold(4).split(x))
    assert run.tables["fit"]["e_val"][0] == approx(errors.mean(), rel=1e-8)


@pytest.mark.parametrize("learner", ["ridge", "lasso"])
@pytest.mark.parametrize(("rows", "inputs", "degree"), [(70, 2, 2), (12, 20, 1), (60, 3, 1)])
def test_leave_one_out(learner, rows, inputs, degree):
    x, y = sample(rows, inputs)
    x[:, 1] = np.arange(rows) == 3  # constant without that row
    makers = {"ridge": lambda n: Ridge(2), "lasso": lambda n: LassoLars(2 / (2 * n))}
    if degree > 1:
        x[:, 1] += np.cos(np.arange(rows))
    run = regcli.fit(x, y, learner=learner, degree=degree, lambda_=2, selector="loo")
    errors, _ = held_out(lambda n: pipeline(makers[learner](n), degree), x, y, LeaveOneOut().split(x))
    assert run.tables["fit"]["e_val"][0] == approx(errors.mean(), rel=1e-8)


def test_holdout_refits_on_all_the_rows():
    x, y = sample(80, 2)
    run = regcli.fit(x, y, lambda_=3, validation_size=25, shuffle=False)
    model = pipeline(Ridge(3), 1)
    errors = (model.fit(x[:55], y[:55]).predict(x[55:]) - y[55:]) ** 2
    assert run.tables["fit"]["e_val"][0] == approx(errors.mean())
    assert run.tables["fit"]["e_val_se"][0] == approx(errors.std(ddof=1) / 5)
    assert run.model.predict(x) == approx(model.fit(x, y).predict(x))


@pytest.mark.parametrize(
    ("settings", "splitter"), [({"folds": 3}, KFold(3)), ({"selector": "loo"}, LeaveOneOut())]
)
def test_logistic(settings, splitter):
    x, y = sample(45, 2)
    y = (y > np.median(y)).astype(int)
    table = regcli.fit(x, y, degree=2, lambda_=2, shuffle=False, **settings).tables["fit"]
    model = pipeline(LogisticRegression(C=1 / 2, solver="newton-cholesky", tol=1e-12), 2)
    chances = np.hstack([model.fit(x[a], y[a]).predict_proba(x[b])[:, 1] for a, b in splitter.split(x)])
    assert table["e_val"][0] == approx(2 * log_loss(y, chances))
    assert table["error_rate_val"][0] == approx(zero_one_loss(y, chances > 0.5))


def test_descent_is_the_literal_loop_on_standardised_terms():
    x, y = sample(100, 2)
    z, w = np.c_[np.ones(100), StandardScaler().fit_transform(x)], np.array([y.mean(), 0, 0])
    for _ in range(7):
        w -= 0.3 / 100 * (z.T @ (z @ w - y) + 5 * np.array([0, 1, 1]) * w)
    assert regcli.fit(x, y, learner="descent", rate=0.3, steps=7, lambda_=5).model.predict(x) == approx(z @ w)


def test_the_learning_curve_takes_its_sizes_from_a_setting():
    x, y = sample(100, 2)
    run = regcli.fit(x, y, lambda_=1, folds=4, shuffle=False, n=[40, 500])
    curve, rows = run.tables["learning-curve"], np.arange(100)
    splits = [(np.roll(rows, -25 * turn)[-40:], rows[25 * turn :][:25]) for turn in range(4)]
    errors, _ = held_out(lambda _: pipeline(Ridge(1), 1), x, y, splits)
    assert curve["n"].tolist() == [40, 75]
    assert curve["e_val"] == approx([errors.mean(), run.tables["fit"]["e_val"][0]])


def test_evidence_and_one_se_on_a_file():
    x, y = sample(60, 8)
    evidence = regcli.fit(x, y, selector="evidence").tables["fit"]
    assert evidence["chosen"].argmax() == np.nanargmax(evidence["log_evidence"])
    table = regcli.fit(x, y, selector="one-se", degree=1).tables["fit"]
    best = table["e_val"].argmin()
    within = table["e_val"] <= table["e_val"][best] + table["e_val_se"][best]
    assert table["lambda"][table["chosen"]] == table["lambda"][within].max() > table["lambda"][best]


def test_a_huber_learner_is_given_the_rows():
    x, y = sample(120, 2)
    y[:8] += 40
    z = np.c_[np.ones(120), x]
    expected = least_squares(lambda w: z @ w - y, np.zeros(3), loss="huber", xtol=1e-14, ftol=1e-14).x
    run = regcli.fit(x, y, learner=Huber, lambda_=0)
    assert run.tables["weights"]["weight"] == approx(expected, abs=1e-6)


def test_a_learner_names_its_own_strength():
    x, y = sample(90, 4)
    grid = {"components": "1:4"}
    run = regcli.fit(x, y, learner=PrincipalComponents, params=grid, intercept="none", folds=3, shuffle=False)
    table = run.tables["fit"]
    assert table["components"].tolist() == [1, 2, 3, 4]
    for count, found in enumerate(table["e_val"], 1):
        steps = make_pipeline(TruncatedSVD(count, random_state=0), LinearRegression(fit_intercept=False))
        errors, _ = held_out(lambda _, s=steps: pipeline(s, 1, centred=False), x, y, KFold(3).split(x))
        assert found == approx(errors.mean())
    assert f"components = {table['e_val'].argmin() + 1}" in run.summary
    assert "λ" not in run.summary.split("Diagnosis")[0]


def test_a_ridge_that_declares_nothing_is_ridge():
    x, y = sample(150, 3)
    ours, theirs = (regcli.fit(x, y, learner=each, lambda_=[0.1, 30]) for each in ("ridge", WrappedRidge))
    for column in "e_in", "e_val", "chosen":
        assert theirs.tables["fit"][column] == approx(ours.tables["fit"][column])
    assert theirs.model.predict(x) == approx(ours.model.predict(x))
