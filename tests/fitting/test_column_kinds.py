"""Labels, dates and the columns of data frames become the right inputs."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import regcli
from tests.fitting.samples import (
    LEVEL,
    A,
    B,
    E,
    U,
    fit_of,
)


@pytest.mark.parametrize(
    ("labels", "flags"),
    [
        (["0", "1", "2+"], ""),
        (["1 Low", "2 Medium", "3 High"], ""),
        (["10", "20", "30"], "--categories v"),
        (["EU", "NA", "SA"], "--missing ?"),
    ],
)
def test_labels_are_categories(fit, labels, flags):
    run = fit(
        {"v": np.array(labels)[LEVEL % 3], "a": A, "y": np.array([0, 5, 1])[LEVEL % 3] + A},
        f"--lambda 0 {flags}",
    )
    assert [run.weights[f"v={label}"] for label in labels[1:]] == approx([5, 1])


def test_exports_of_r_spss_and_qualtrics(fit):
    rows = "".join(
        f"{a},{['EU', chr(34) + 'NA' + chr(34), '#NULL!'][at % 3]},{a + 4 * (at % 3)}\n"
        for at, a in enumerate(A[:30])
    )
    head = (
        "Q1,Q2,Q3\nYour score,Your region,Your result\n" + ",".join(['"{""ImportId"":""QID1""}"'] * 3) + "\n"
    )
    run = fit(head + rows, "--y Q3 --drop-missing --lambda 0")
    assert run.weights == approx({"intercept": 0, "Q1": 1, "Q2=NA": 4}, abs=1e-9)
    assert "dropped 10 rows" in run.out


def test_dates_give_a_trend_and_keep_their_order_of_day_and_month(fit, predict):
    days = pd.date_range("2024-01-01", periods=100)
    run = fit({"when": days.strftime("%d/%m/%Y"), "a": A, "y": np.arange(100) / 2 + A}, "--lambda 0")
    assert float(predict(run, "when,a\n01/02/2024,0\n")[0]["prediction"]) == approx(15.5)


def test_frames_are_matched_by_label_index_and_type(fit):
    frame = pd.DataFrame({2019: A, 2020: B, "site": pd.Categorical(LEVEL)})
    y = pd.Series(A + 3 * B + 5 * (LEVEL == 1))
    model = regcli.fit(frame, y.sample(frac=1, random_state=0), lambda_=0).model
    assert model.predict(frame[["site", 2020, 2019]]) == approx(y.to_numpy())
    years = regcli.fit(frame[[2019, 2020]], A + 3 * B, lambda_=0).model
    assert years.predict(frame[[2020, 2019]]) == approx(A + 3 * B)
    saved = regcli.load(fit({"a": A, "member": B > 0, "y": A + 2 * (B > 0)}, "--lambda 0").folder).model
    assert saved.predict(pd.DataFrame({"a": [1, 1], "member": [True, False]})) == approx([3, 1])


@pytest.mark.parametrize(("names", "role"), [(59, "input"), (60, "unused")])
def test_text_that_differs_in_most_rows_is_a_label(names, role):
    inputs = {"a": U[:100], "town": [f"town_{row % names}" for row in range(100)]}
    table = fit_of(inputs, E[:100], lambda_=1, folds_by="rows").tables["columns"]
    assert table["role"][table["column"] == "town"] == [role]
