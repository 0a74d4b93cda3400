from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regcli.config.entries import from_python
from regcli.config.errors import InputError
from regcli.config.grids import Grid
from regcli.config.kinds import Number

REAL, WHOLE = Grid(Number(0, 1e100)), Grid(Number(0, 10**7, whole=True))
quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)


def read(value, grid=REAL):
    return grid.read(from_python({"key": value})["key"])


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("0:0.3:0.1", (0, 0.1, 0.2, 0.3)),
        ("5:5", (5,)),
        ("0,log:1e-2:10:4", (0, 0.01, 0.1, 1, 10)),
        ("3, 1:3, 1", (1, 2, 3)),
        ({"from": 0, "to": 1, "count": 5}, (0, 0.25, 0.5, 0.75, 1)),
        ({"From": 1, "to": 8, "count": 4, "scale": "LOG"}, (1, 2, 4, 8)),
        ([7, {"from": 1, "to": 2}, "4:5"], (1, 2, 4, 5, 7)),
        (range(2, 9, 3), (2, 5, 8)),
        (np.arange(0, 0.35, 0.1), (0, 0.1, 0.2, 0.3)),
        (np.array([0.1, 0.5], np.float32), (0.1, 0.5)),
        (np.array(3), (3,)),
        (np.int64(3), (3,)),
        (36 / 11, (36 / 11,)),
    ],
)
def test_forms(value, expected):
    assert read(value) == expected


def test_a_whole_log_grid_rounds_and_drops_repeats():
    assert read("log:1:1000:30", WHOLE) == tuple(np.unique(np.geomspace(1, 1000, 30).round()))


@pytest.mark.parametrize(
    "value",
    ["1:", "1:2:3:4", "log:1:2", "1,,2", "1,000", True, float("nan"), range(10**12), [[]], [None], "1:9:1.5"],
    ids=repr,
)
def test_refused(value):
    with pytest.raises(InputError, match=r"^key: "):
        read(value, WHOLE)


@quick
@given(st.integers(0, 10**4), st.integers(1, 999), st.integers(4, 200), st.integers(-8, 3))
def test_stepped_ranges_are_exact_decimals_and_are_written_as_ranges(start, step, steps, power):
    decimals = [Decimal(start + index * step).scaleb(power) for index in range(steps + 1)]
    values = read(f"{decimals[0]}:{decimals[-1]}:{Decimal(step).scaleb(power)}")
    assert values == tuple(map(float, decimals))
    assert len(REAL.pieces(values)) == 1


@quick
@given(st.floats(1e-12, 1), st.floats(2, 1e12), st.integers(5, 100))
def test_log_ranges_agree_with_numpy_and_are_written_as_ranges(start, end, count):
    values = read(f"log:{start!r}:{end!r}:{count}")
    assert (values[0], values[-1]) == (start, end)
    np.testing.assert_allclose(values, np.geomspace(start, end, count), rtol=1e-9)
    assert len(REAL.pieces((0.0, *values))) <= 2


@quick
@given(st.sets(st.integers(0, 40), min_size=1), st.sets(st.floats(0, 1e100), min_size=1))
def test_any_grid_reads_back(wholes, reals):
    for grid, values in ((WHOLE, wholes), (REAL, reals), (REAL, {whole / 10 for whole in wholes})):
        ordered = tuple(sorted(values))
        assert read(grid.pieces(ordered), grid) == ordered
