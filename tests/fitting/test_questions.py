"""The questions that a fit answers, and their folds, against scikit-learn's splitters."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneGroupOut, TimeSeriesSplit, cross_val_predict

import regcli
from regcli.config.fit import FitSettings
from regcli.fitting.dataset import read_dataset
from regcli.fitting.job import plan
from regcli.tables.frames import sheet_with
from tests.fitting.samples import E, U
from tests.fitting.samples import answers as answers_of

rng = np.random.default_rng(3)
X, NOISE = rng.normal(size=(100, 3)), rng.normal(size=100)
PLAIN = pd.DataFrame(X, columns=[*"abc"]).assign(y=X[:, 0] + NOISE)
PATIENTS = pd.DataFrame(np.repeat(X[:10], 10, axis=0) + X / 10, columns=[*"abc"]).assign(
    y=np.repeat(NOISE[:10], 10) + NOISE / 10
)
WALKS = pd.DataFrame(np.c_[X, NOISE].cumsum(axis=0), columns=[*"abcy"])
DAYS = pd.date_range("2020-01-01", periods=100)


def diagnosis(frame, **settings):
    return {
        key: value.item() for key, value in regcli.fit(frame, "y", **settings).tables["diagnosis"].items()
    }


def error(frame, splits):
    x, y = frame.drop(columns="y").to_numpy(), frame["y"].to_numpy()
    return np.mean(
        np.square(np.hstack([LinearRegression().fit(x[a], y[a]).predict(x[b]) - y[b] for a, b in splits]))
    )


def answers(frame, **settings):
    return answers_of(regcli.fit(frame, "y", **settings))


WARDS = np.arange(100) // 10
FORWARD = list(TimeSeriesSplit(4).split(X))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("patient_id", {}),
        ("Subject", {"selector": "loo"}),
        ("ward", {"group": "ward"}),
        ("id", {"x": "a,b,c"}),
    ],
)
def test_a_new_group_is_answered_beside_a_known_one(name, settings):
    mixed = PATIENTS.assign(**{name: WARDS}).sample(frac=1, random_state=0)
    found = answers(mixed, lambda_=0, **settings)
    assert found["groups"] == approx(error(PATIENTS, LeaveOneGroupOut().split(X, groups=WARDS)))
    assert found["rows"] == approx(answers(mixed, lambda_=0, **settings | {"folds_by": "rows"})["rows"])
    assert found["rows"] < found["groups"] / 2


@pytest.mark.parametrize(
    "keys", [np.arange(100) // 5 + 7000, [f"{at // 5}@example.org" for at in range(100)]]
)
def test_groups_are_found_whatever_their_name(keys):
    frame = PLAIN.assign(ref=keys, y=X[:, 0] + np.repeat(NOISE[:20], 5) + NOISE / 5).sample(
        frac=1, random_state=0
    )
    table = regcli.fit(frame, "y").tables["new-rows"]
    assert table["column"].tolist() == ["", "ref"]
    assert table["e_new"][0] < 0.2 < 0.7 < table["e_new"][1]


def test_near_twins_are_held_out_together():
    found = answers(PATIENTS.sample(frac=1, random_state=0), degree=3, lambda_=1)
    assert found["blocks"] > 10 * found["rows"]


def test_only_earlier_rows_train():
    assert answers(WALKS, lambda_=0)["time"] == approx(error(WALKS, FORWARD))
    dated = answers(WALKS.assign(when=DAYS).sample(frac=1, random_state=0), lambda_=0)
    assert dated["time"] == approx(error(WALKS.assign(trend=range(100)), FORWARD))
    asked = answers(PLAIN.assign(k=range(100))[::-1], lambda_=0, time="k", exclude="k")
    assert asked["time"] == approx(error(PLAIN, FORWARD))


def test_later_rows_get_a_range_and_a_horizon_and_are_never_well_fitted():
    run = regcli.fit(PLAIN.assign(when=DAYS), "y", time="when", exclude="when", lambda_=0)
    by_fold, table = [error(PLAIN, [split]) for split in FORWARD], run.tables["new-rows"]
    assert (table["e_low"][1], table["e_high"][1]) == approx((min(by_fold) / 2, 2 * max(by_fold)))
    assert "the next 20 days" in run.summary
    assert run.tables["diagnosis"]["verdict"] == "cannot-tell"


def test_a_panel_is_answered_for_new_stores_and_for_later_weeks():
    store, week = np.divmod(np.arange(400), 20)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"store": store, "week": DAYS[week], "y": 10 * rng.normal(size=20)[store] + rng.normal(size=400)}
    )
    for settings in {}, {"group": "store", "time": "week"}:
        found = diagnosis(frame, **settings)
        assert (found["folds_by"], found["verdict"]) == ("groups", "cannot-tell")
        assert answers(frame, **settings) == approx(
            {"rows": 1, "groups": found["e_new"], "time": 1.1}, rel=0.2
        )


def test_a_holdout_by_time_is_the_latest_rows():
    table = regcli.fit(WALKS, lambda_=0, validation_size=30, folds_by="time").tables["fit"]
    assert table["e_val"] == approx(error(WALKS, [(np.arange(70), np.arange(70, 100))]))


def test_the_learning_curve_uses_the_same_folds():
    curve = regcli.fit(WALKS, lambda_=0, n=16).tables["learning-curve"]
    windows = [(np.arange(start - 16, start), np.arange(start, start + 20)) for start in (60, 80)]
    assert curve["e_val"] == approx([error(WALKS, windows)])


@pytest.mark.parametrize(
    "frame",
    [
        PLAIN.sort_values("y"),
        PLAIN.sort_values("a"),
        # In a short file the first period has so few rows to train on that its error really is higher.
        pd.DataFrame({"when": pd.date_range("2020-01-01", periods=1000), "a": U, "y": U + E}),
        pd.DataFrame({"age": np.arange(1000) % 20, "b": np.arange(1000) % 20 * 1.5, "y": E}),
        (PLAIN > 0).astype(int),
    ],
)
def test_independent_rows_have_one_answer_however_they_are_sorted(frame):
    assert list(answers(frame, lambda_=1)) == ["rows"]


def test_equal_rows_share_a_fold():
    run = regcli.fit(pd.concat([PLAIN[:8]] * 3, ignore_index=True), lambda_=0)
    alone = cross_val_predict(LinearRegression(), X[:8], PLAIN["y"][:8], cv=8)
    assert run.tables["points"]["held_out"] == approx(np.tile(alone, 3))
    assert "duplicates" in run.tables["checks"]["check"]


@pytest.mark.parametrize("seed", range(8))
def test_each_class_has_its_share_of_every_fold_and_of_the_holdout(seed):
    rng = np.random.default_rng(seed)
    counts, size = rng.integers(3, 30, 2 + seed % 2), int(rng.integers(2, 6))
    y = rng.permutation(np.repeat(np.arange(len(counts)), counts))
    settings = FitSettings(task="classification", folds_by="rows", validation_size=size)
    job = plan(settings, read_dataset(settings, {"file": sheet_with(X[: len(y)], y)[0]}), seed)
    shares = [np.bincount(y[fold], minlength=len(counts)) for fold in job.questions[0].folds.held]
    assert np.ptp(shares, axis=0).max() <= 1
    held = np.bincount(y[job.splitter.holdout(job.questions[0].folds, size).held[0]], minlength=len(counts))
    assert (held.sum(), held) == (size, approx(size * counts / len(y), abs=1))


@pytest.mark.parametrize("settings", [{"folds_by": "rows"}, {"shuffle": False}])
def test_an_explicit_choice_is_honoured(settings):
    assert diagnosis(WALKS, lambda_=0, **settings)["folds_by"] == "rows"
