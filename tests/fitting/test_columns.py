"""Which columns and rows a fit uses, what it refuses, and how predict finds them again."""

import numpy as np
import pytest
from pytest import approx

from regcli import InputError
from tests.fitting.small_tables import KIND, MIXED, PLAIN, A, B


def test_terms_are_ordered_by_degree_and_column(fit):
    run = fit(PLAIN | {"y": 1 + A * B - B**2}, "--degree 2 --lambda 0")
    assert list(run.weights) == ["intercept", "a", "b", "a^2", "a*b", "b^2"]
    assert list(run.weights.values()) == approx([1, 0, 0, 0, 1, -1], abs=1e-12)


def test_indicators_are_not_multiplied_by_their_own_column(fit):
    run = fit(MIXED, "--degree 2 --lambda 0")
    assert list(run.weights) == ["intercept", "a", "kind=elm", "kind=oak", "a^2", "a*kind=elm", "a*kind=oak"]
    assert run.weights["kind=oak"] == approx(3)
    assert "kind, with the baseline Ash" in run.summary


@pytest.mark.parametrize("flags", ["--y A --x y,B", "--y 1 --x 3,2", "--y a --exclude z"])
def test_columns_by_name_or_number(fit, flags):
    run = fit(PLAIN | {"z": A * B}, f"--lambda 0 {flags}")
    assert run.weights == approx({"intercept": -0.5, "b": 0.5, "y": 0.5})


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("", range(30)),
        ("Id", np.random.default_rng(1).permutation(1000)[:30]),
        ("customer_id", [f"C{at}" for at in range(30)]),
        ("No.", range(1, 31)),
        ("Order No", range(1001, 1091, 3)),
        ("town", [f"town {chr(97 + at % 26)}{chr(97 + at // 26)}" for at in range(30)]),
    ],
)
def test_identifiers_are_left_out_and_named(fit, name, cells):
    run = fit({name: cells} | PLAIN, "--lambda 0")
    assert list(run.weights) == ["intercept", "a", "b"]
    assert f"left out: {name}" in run.summary


def test_a_column_that_counts_is_never_used_in_silence(fit):
    assert '"seat" counts the rows' in fit({"seat": range(30)} | PLAIN).err
    run = fit({"id": range(30), "acid": B**2, "index": A**2} | PLAIN, "--x id,acid --degree 1")
    assert (list(run.weights), run.err) == (["intercept", "id", "acid"], "")
    assert len(fit({"acid": B**2, "index": A**2} | PLAIN, "--degree 1").weights) == 5


def test_missing_cells_are_named_or_counted(fit):
    holed = PLAIN | {"b": ["" if at == 4 else value for at, value in enumerate(B.tolist())]}
    with pytest.raises(InputError, match=r':6: column "b" holds "oops"'):
        fit(holed | {"b": [cell or "oops" for cell in holed["b"]]})
    assert "missing cells of b (1)" in fit(holed).out
    assert "dropped 1 row with" in fit(holed, "--drop-missing").out


@pytest.mark.parametrize(
    ("name", "cells"), [("seen by", ["", "", "", "Ann", "", "Bo"] * 5), ("Remarks", ["checked"] * 30)]
)
def test_remarks_are_neither_inputs_nor_y_and_cost_no_rows(fit, name, cells):
    for columns in {name: cells} | PLAIN, PLAIN | {name: cells}:
        run = fit(columns, "--lambda 0 --drop-missing")
        assert run.weights == approx({"intercept": 1, "a": 2, "b": -1})
        assert "Read 30 training rows" in run.summary
        assert f"left out: {name} (remarks" in run.summary


def test_a_column_that_costs_most_rows_is_named(fit):
    holed = {"c": [value if at % 3 == 0 else "" for at, value in enumerate((A * B).tolist())]} | PLAIN
    run = fit(holed, "--drop-missing")
    assert 'dropped 20 rows with missing cells (20 in "c")' in run.summary
    assert "dropped most of the rows" in run.err


def test_a_category_of_one_row_is_noted(fit):
    assert '"oka" occurs in only one row' in fit(MIXED | {"kind": ["oka", *KIND[1:]]}).out


def test_test_rows_have_no_say(fit, data):
    noisy = PLAIN | {"y": PLAIN["y"] + np.sin(np.arange(30))}
    alone = fit({name: values[:20] for name, values in noisy.items()})
    split = fit(noisy | {"part": [1.0] * 20 + [2.0] * 10}, "--split part=1")
    tested = fit(
        {name: values[:20] for name, values in noisy.items()},
        "--test",
        data({name.upper(): values[20:] for name, values in reversed(noisy.items())}, "test.csv"),
    )
    assert alone.weights == approx(split.weights) == tested.weights
    assert split["fit"]["e_test"] == approx(tested["fit"]["e_test"])
    assert "e_test" not in alone["fit"]
