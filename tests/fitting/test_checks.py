"""The checks for leaks, overlap, outliers and rare classes, with data on both sides of each limit."""

import numpy as np
import pytest
from pytest import approx

from regcli.fitting.irregular import far_rows
from tests.fitting.samples import (
    INPUTS,
    KIND,
    LEVEL,
    NOISE,
    A,
    B,
    C,
    E,
    U,
    V,
    W,
    Y,
    fit_of,
    orthogonal,
)


def details(inputs, y):
    table = fit_of(inputs, y, lambda_=1e-3, max_levels=30).tables["checks"]
    return dict(zip(table["check"], table["detail"], strict=True))


@pytest.mark.parametrize(
    ("columns", "found"),
    [
        ({"kind": KIND, "count": LEVEL, "y": Y + LEVEL}, {}),
        ({"y": Y > 0}, {}),
        ({"y_cents": 100 * Y, "y": Y}, {"leak": "y_cents"}),
        ({"logy": -Y, "y": np.exp(Y)}, {"leak": "logy", "outlier": "y", "negative": "y"}),
        ({"today": Y, "y": Y > 0}, {"leak": "today"}),
        ({"kind": KIND, "y": np.where(LEVEL > 1, "up", "down")}, {"leak": "kind", "separable": "y"}),
        ({"total": 3 * C + Y, "y": Y}, {"leak": "total"}),
        ({"y": np.r_[60, Y[1:]]}, {"outlier": "y"}),
        ({"y": A + B > 0}, {"separable": "y"}),
        ({"y": np.sort(NOISE)[-7] < NOISE}, {"imbalance": "y"}),
        ({"y": LEVEL}, {"codes": "y"}),
    ],
)
def test_checks(fit, columns, found):
    run = fit(INPUTS | columns, "--lambda 0.01,1")
    assert run.checks == found
    assert ("Possible leak" in run.out) == ("leak" in found)


def test_test_rows_that_were_trained_on(fit, data):
    file = data(INPUTS | {"y": Y})
    assert "test-overlap" in fit(file, "--test", file).checks
    assert not fit(file, "--test", data(INPUTS | {"y": -Y}, "other.csv")).checks
    rounded = {"a": A.round(2), "y": Y > 0, "part": np.arange(100) % 3 > 0}
    assert not fit(rounded, "--split part=True --degree 1").checks


@pytest.mark.parametrize(("factor", "expected"), [(0.6, True), (1.5, False)])
def test_what_a_leak_may_leave(factor, expected):
    assert ("leak" in details([U, V], U + (0.002 * factor) ** 0.5 * E)) == expected
    assert ("leak" in details([U, V], U + V + (2e-4 * factor) ** 0.5 * E)) == expected
    labels = U > 0  # a random order has 500 changes of class, and each wrong label adds two
    labels[: round(5 * factor)] ^= True
    assert ("leak" in details([U, V], labels)) == expected


@pytest.mark.parametrize("rows", [19, 20])
def test_a_leak_needs_twenty_rows(rows):
    assert ("leak" in details([U[:rows], V[:rows]], U[:rows])) == (rows == 20)


@pytest.mark.parametrize("levels", [25, 26])
def test_a_category_leaks_only_with_four_rows_a_level(levels):
    level = np.arange(100) % levels
    inputs = {"a": U[:100], "kind": [f"kind_{each}" for each in level]}
    assert details(inputs, V[level]).get("leak", "").startswith("kind predicts") == (levels == 25)


@pytest.mark.parametrize("weight", [0.08, 0.12])
def test_a_leaking_sum_names_inputs_with_a_tenth_of_the_weight(weight):
    assert ("x3" in details([U, V, W], U + V + weight * W)["leak"]) == (weight > 0.1)


@pytest.mark.parametrize("count", [29, 31])
def test_a_rare_class_has_a_fifth_of_an_equal_share(count):
    assert ("imbalance" in details([U[:300], V[:300]], np.arange(300) % 290 < count - 10)) == (count < 30)


@pytest.mark.parametrize(("second", "expected"), [(4.4, "row 1 carries"), (5.6, "row 1 and row 2 carry")])
def test_an_outlier_is_five_deviations_out(second, expected):
    noise = np.r_[40, second, np.sign(E[2:])]
    assert details([U, V], U + noise)["outlier"].startswith(expected)


def test_one_far_row_does_not_choose_lambda(fit):
    run = fit(INPUTS | {"refund": np.r_[5, 2000, [0] * 98], "y": Y}, "--degree 1")
    assert run.chosen["e_in"] == approx(run["fit"]["e_in"][0], rel=0.01)
    assert "refund in line 3 (2000)" in run.out


@pytest.mark.parametrize(("count", "distance", "far"), [(1, 0.9, 0), (1, 1.1, 1), (3, 9, 3), (4, 9, 0)])
def test_a_far_row_would_weigh_a_quarter_of_the_file(count, distance, far):
    x = np.r_[U, [distance * (1000 * 1000 / 4) ** 0.5] * count]
    assert len(far_rows(x[:, None], np.arange(1))) == far


@pytest.mark.parametrize(("squares", "far"), [(19, 0), (21, 1)])
def test_in_a_short_file_a_far_row_weighs_twenty(squares, far):
    x = np.r_[np.arange(16) % 2 * 2.0 - 1, (squares * 16) ** 0.5]
    assert len(far_rows(x[:, None], np.arange(1))) == far


@pytest.mark.parametrize(("inputs", "far"), [(5, 5), (6, 0)])
def test_far_rows_are_at_most_one_in_twenty(inputs, far):
    x = orthogonal(100, inputs).T + 1000 * np.eye(100, inputs)
    assert len(far_rows(x, np.arange(inputs))) == far


@pytest.mark.parametrize(("values", "rows", "codes"), [(3, 15, True), (3, 14, False), (13, 100, False)])
def test_codes_are_few_and_repeat_five_times(values, rows, codes):
    assert ("codes" in details([U[:rows]], np.arange(rows) % values)) == codes


def test_a_leak_is_a_note_beside_the_verdict_and_gives_the_error_without_it(fit):
    run, without = fit(INPUTS | {"copy": Y, "y": Y}), fit(INPUTS | {"y": Y})
    assert (run.weights["copy"], run.diagnosis["verdict"]) == (approx(1), "well-fitted")
    assert f"Without it the error on new rows is {without.diagnosis['e_new']:.3g}" in run.out
    assert "--exclude" not in run.out


def test_negative_predictions_of_a_positive_y_are_counted(fit):
    y = np.exp(A)
    run = fit({"a": A, "y": y}, "--degree 1 --lambda 0")
    share = np.mean(run["points"]["held_out"] < 0)
    assert f"{round(100 * share)} % of the predictions are below 0" in run.out
    assert "log(y)" in run.out
