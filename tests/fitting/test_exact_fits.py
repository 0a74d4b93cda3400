"""Fits that are small enough for their weights and errors to be known exactly."""

import numpy as np
import pytest
from pytest import approx

import regcli
from regcli import InputError
from tests.fitting.samples import E, U, V, W

X, Y = np.array([-1, -1, 1, 1]), np.array([8, 8, 12, 12])
NUMBERS = "--task regression"  # y has two values
SEPARABLE = {"x": [-2, -1, 1, 2], "y": [0, 0, 1, 1]}


@pytest.mark.parametrize(("lam", "offset", "slope"), [(1, 0, 1.6), (4, 0, 1), (4, 1000, 1)])
def test_ridge_leaves_the_intercept_free(fit, lam, offset, slope):
    run = fit({"x": X, "y": Y + offset}, f"{NUMBERS} --lambda {lam}")
    assert run.weights == approx({"intercept": 10 + offset, "x": slope})


@pytest.mark.parametrize(("lam", "slope"), [(4, 1.5), (15.92, 0.01), (24, 0)])
def test_lasso(fit, lam, slope):
    run = fit({"x": X, "y": Y}, f"{NUMBERS} --learner lasso --lambda {lam}")
    assert run.weights["x"] == approx(slope, rel=1e-9, abs=0)


@pytest.mark.parametrize("unit", [1e-12, 1e-300, 1e300])
def test_units_do_not_matter(fit, predict, unit):
    rows = predict(fit({"x": X * unit, "y": Y}, f"{NUMBERS} --lambda 1"), {"x": X * unit})
    assert [float(row["prediction"]) for row in rows] == approx([8.4, 8.4, 11.6, 11.6])


def test_duplicate_columns_share_their_weight(fit):
    x = np.arange(1, 5)
    run = fit({"x1": x, "x2": x, "y": 2 * x + 1}, "--lambda 0")
    assert run.weights == approx({"intercept": 1, "x1": 1, "x2": 1})
    assert "x1 and x2 are linearly dependent" in run.summary


def test_a_total_of_rounded_parts_is_dependent(fit):
    rng = np.random.default_rng(0)
    a, b = (5000 + rng.normal(size=(2, 60))).round(2)
    run = fit({"a": a, "b": b, "total": (a + b).round(2), "y": a - b + rng.normal(size=60)}, "--lambda 0")
    assert max(abs(run.weights[name]) for name in ("a", "b", "total")) < 2
    assert "a, b and total are linearly dependent" in run.summary


@pytest.mark.parametrize("flags", ["", "--lambda 0", "--scale none", "--degree 2 --lambda 1"])
@pytest.mark.parametrize("flat", [[0.1] * 7, [0.3] * 4 + [0.1 + 0.2] * 3])
def test_a_constant_column_has_no_weight(fit, flat, flags):
    run = fit({"flat": flat, "x": [3, 1, 4, 1, 5, 9, 2], "y": [2, 7, 1, 8, 2, 8, 1]}, flags)
    assert all(weight == 0 for term, weight in run.weights.items() if "flat" in term)
    assert "Note: flat" in run.summary
    assert not run.err


@pytest.mark.parametrize("scale", ["both", "terms", "none"])
def test_a_cubic_in_years(fit, predict, scale):
    x = np.arange(2000, 2021)
    run = fit({"x": x, "y": (x - 2010) ** 3}, f"--degree 3 --lambda 0 --scale {scale}")
    assert float(predict(run, "x\n2021\n")[0]["prediction"]) == approx(1331, rel=1e-12)


@pytest.mark.parametrize("lam", [0, 1e-15])
def test_leave_one_out_on_three_points(fit, lam):
    run = fit({"x": [0, 1, 2], "y": [0, 1, 3]}, f"--degree 1 --selector loo --lambda {lam}")
    assert run.chosen["e_val"] == approx(0.75)


def test_scaling_never_sees_the_held_out_row(fit):
    run = fit({"x": [0, 1, 2, 3, 100], "y": range(5)}, "--degree 1 --selector loo --lambda 1 --folds-by rows")
    assert run.chosen["e_val"] == approx(1166.01, abs=0.005)


def test_separable_classes(fit):
    with pytest.raises(InputError, match="no finite fit exists"):
        fit(SEPARABLE, "--scale none --degree 1 --lambda 0")
    run = fit(SEPARABLE, "--scale none --degree 1 --lambda 0,1")
    assert run.weights["x"] == approx(1.006594, abs=1e-6)
    assert np.isnan(run["fit"]["e_in"][0])
    assert "separable" in run["fit"]["reason"][0]


def test_a_class_of_one_is_refused(fit):
    with pytest.raises(InputError, match='only one training row has the class "1"'):
        fit({"x": range(10), "y": [0] * 9 + [1]}, "--folds 5")


@pytest.mark.parametrize(
    "flags", ["--folds 2", "--folds 2 --no-shuffle", "--validation-size 10 --no-shuffle"]
)
def test_sorted_classes_are_stratified(fit, flags):
    run = fit({"x": np.sin(np.arange(20)), "y": [0] * 10 + [1] * 10}, f"--degree 0 {flags}")
    assert run.chosen["e_val"] == approx(2 * np.log(2))


def test_lasso_on_nearly_dependent_powers(fit):
    x = np.linspace(0, 1, 20)
    run = fit({"x": x, "y": np.sin(2 * np.pi * x)}, "--degree 9 --scale terms --learner lasso --lambda 4e-4")
    assert run.chosen["objective"] == approx(0.01649574, abs=1e-8)


@pytest.mark.parametrize(("cell", "unit"), [('"${},200"', 1000), ("{}%", 0.01)])
def test_formatted_numbers_are_numbers(fit, cell, unit):
    text = "x,y\n" + "".join(f"{cell.format(value)},{2 * value}\n" for value in (1, 2, 4, 7))
    assert fit(text, "--degree 1 --lambda 0").weights["x"] == approx(2 / unit)


def test_a_total_row_is_not_fitted(fit):
    run = fit("x,y\n1,3\n2,5\n4,9\n7,15\nTotal,32\n", "--degree 1 --lambda 0")
    assert run.weights == approx({"intercept": 1, "x": 2})
    assert "Total" in run.summary


def test_a_workbook_is_refused(fit, tmp_path):
    (tmp_path / "book.xlsx").write_bytes(b"PK\x03\x04" + bytes(100))
    with pytest.raises(InputError, match="CSV"):
        fit(tmp_path / "book.xlsx")


def test_the_ends_of_the_grid(fit):
    rng = np.random.default_rng(0)
    x = rng.normal(size=50)
    line = {"x": x, "y": x + rng.normal(size=50) / 10}
    assert "at the lower end of its grid" in fit(line, "--degree 1 --lambda 100,1000").out
    errors = fit(line, "--degree 1")["fit"]["e_in"]
    assert errors[1] == approx(errors[0], rel=1e-3)
    assert errors[-1] == approx(line["y"].var(), rel=3e-3)


def test_weights_give_the_predictions_far_from_zero():
    time = 1_700_000_000 + 120 * np.arange(30)
    run = regcli.fit({"time": time}, np.cos(np.arange(30) / 9), degree=5)
    terms, weights = run.tables["weights"].values()
    centre = float(terms[1].removeprefix("(time-").removesuffix(")"))
    assert np.polyval(weights[::-1], time - centre) == approx(run.model.predict(time))


@pytest.mark.parametrize("size", [1e-16, 1e-14])
def test_only_rounding_makes_columns_constant_or_collinear(fit, size):
    constant = fit({"a": 1 + size * U, "b": V, "y": V + E}, "--lambda 0").summary
    collinear = fit({"a": U, "b": V, "sum": U + V + 10 * size * W, "y": V + E}, "--lambda 0").summary
    assert ("is constant" in constant) == ("linearly dependent" in collinear) == (size < 1e-15)
