"""Two classes and more, against scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import regcli
from tests.fitting.samples import (
    IN_ORDER,
    INPUTS,
    A,
    B,
    X,
    Y,
    chosen,
    said,
)


def logistic(**settings):
    return make_pipeline(
        StandardScaler(), LogisticRegression(solver="newton-cholesky", tol=1e-12, **settings)
    )


def test_three_classes_are_one_against_the_rest(fit, predict):
    y = np.array(["low", "mid", "top"])[np.digitize(Y, [-1, 1])]
    run, model = fit(INPUTS | {"y": y}, "--lambda 1 --folds 4 --no-shuffle"), OneVsRestClassifier(logistic())
    chances = cross_val_predict(model, X, y, cv=KFold(4), method="predict_proba")
    assert run.chosen["e_val"] == approx(2 * metrics.log_loss(y, chances))
    rows = pd.DataFrame(predict(run, INPUTS))
    assert rows["prediction"].tolist() == model.fit(X, y).predict(X).tolist()
    assert rows.filter(like="probability_").to_numpy(float) == approx(model.predict_proba(X), abs=1e-7)


@pytest.mark.parametrize("loss", ["logistic", "squared"])
def test_separation_is_said_of_the_training_rows_alone(loss):
    run = regcli.fit(np.c_[A + 3 * np.sign(A), B] @ [[1, 1], [9, -9]], A > 0, loss=loss)
    assert "all training rows without error" in run.summary
    assert ("keeps the weights finite" in run.summary) == (loss == "logistic")


@pytest.mark.parametrize("weight", [{}, {"class_weight": "balanced"}])
def test_measures_of_two_classes(weight):
    y = Y > 1.5
    run = regcli.fit(X, np.where(y, "ill", "well"), positive="ill", lambda_=1, **IN_ORDER, **weight)
    chances = cross_val_predict(logistic(**weight), X, y, cv=KFold(4), method="predict_proba")[:, 1]
    expected = {
        "auc": metrics.roc_auc_score(y, chances),
        "recall": metrics.recall_score(y, chances > 0.5),
        "precision": metrics.precision_score(y, chances > 0.5),
        "balanced_error": 1 - metrics.balanced_accuracy_score(y, chances > 0.5),
    }
    assert {key: run.tables["diagnosis"][key].item() for key in expected} == approx(expected)


def test_held_out_rows_without_a_positive_prove_little(fit):
    run = fit(
        INPUTS | {"y": np.arange(100) % 50 < 2 * (np.arange(100) < 60)}, "--validation-size 10 --no-shuffle"
    )
    assert 'No held-out row is "True"' in run.out
    assert "0 % errors in 10 rows allow up to 27.8 %" in run.out  # Wilson's 1.96²/(10 + 1.96²)


@pytest.mark.parametrize("settings", [{"learner": logistic()}, {"score": "error-rate"}])
def test_a_rare_class_that_is_ranked_well_has_been_learnt(settings):
    x = np.random.default_rng(0).normal(size=(400, 3))
    y = x[:, 0] + x[:, 2] > 2.1
    run = regcli.fit(x[:, :2], y, **settings)
    assert run.tables["diagnosis"]["verdict"] != "nothing-to-learn"
    assert "may be chance" not in run.summary.partition("rival")[0]
    assert metrics.roc_auc_score(y, run.model.probability(x[:, :2])) > 0.8


def test_splines_let_a_class_lie_between_two_others():
    x, clusters = np.random.default_rng(0).normal(size=(300, 2)), np.arange(300) % 3
    run = regcli.fit(x + 4 * clusters[:, None] * [1, 0], clusters, task="classification")
    assert (chosen(run, "basis"), said(run)) == ("spline", "well-fitted")
    assert said(run, "error_rate") < 0.06  # the best possible is 3 %


def test_folds_of_whole_groups_do_not_rank_against_their_own_class():
    """The inputs are noise, and a few subjects have the positive class in all their rows."""
    subject, rng = np.arange(200) // 5, np.random.default_rng(0)
    run = regcli.fit({"subject": subject, "x": rng.normal(size=200)}, subject < 4, lambda_=1e4)
    assert said(run, "folds_by") == "groups"
    assert said(run, "auc") == approx(0.5, abs=0.2)


def test_the_baseline_for_groups_of_one_class_each_is_honest():
    patient = np.arange(96) % 8
    run = regcli.fit({"patient": patient, "x": A[:96]}, patient % 2, lambda_=1)
    assert (said(run, "e_constant"), said(run, "folds_by")) == (approx(2 * np.log(2)), "groups")
