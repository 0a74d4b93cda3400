"""Arrays and data frames read as a file of the same rows does."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from regcli import InputError
from regcli.tables.frames import sheet_text, sheet_with

COLUMNS = {"a": [0.5, None, 3.0, 4.0], "g": ["u", "v", None, "NA"], "n": [1, 2, 3, None]}


@pytest.mark.parametrize(
    ("library", "maker"),
    [("pandas", "DataFrame"), ("polars", "DataFrame"), ("polars", "LazyFrame"), ("pyarrow", "table")],
)
def test_every_library_gives_the_same_cells(library, maker):
    found, _ = sheet_with(getattr(pytest.importorskip(library), maker)(COLUMNS), [1, 2, 3, 4])
    assert sheet_text(found) == 'a,g,n,y\n0.5,u,1.0,1\n,v,2.0,2\n3.0,,3.0,3\n4.0,"NA",,4\n'


def test_categorical_types_are_categories_even_if_they_hold_digits():
    polars, arrow = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
    codes = ["1", "2", None]
    for frame in (
        pd.DataFrame({"g": pd.Categorical(codes), "a": [1, 2, 3]}),
        pd.DataFrame({"g": pd.Categorical(codes, ordered=True), "a": [1, 2, 3]}),
        polars.DataFrame({"g": polars.Series(codes, dtype=polars.Enum(["1", "2"])), "a": [1, 2, 3]}),
        arrow.table({"g": arrow.array(codes).dictionary_encode(), "a": [1, 2, 3]}),
    ):
        found, _ = sheet_with(frame, None)
        assert found.categorical == ("g",)
        assert [row[0] for row in found.rows()] == ["1", "2", ""]


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.coo_array])
def test_a_sparse_matrix_reads_as_the_dense_one(kind):
    x = np.array([[0, 1.5], [2, 0], [0, 0]])
    assert sheet_text(sheet_with(kind(x), [1, 2, 3])[0]) == sheet_text(sheet_with(x, [1, 2, 3])[0])


def test_a_data_frame_reads_as_its_file_does(sheet):
    frame = pd.DataFrame({"a": np.float32([0.1, 2, 3]), "=g": ["-", "v", None], "b": [True, False, True]})
    direct, _ = sheet_with(frame, pd.Series([1, 2, 3], name="price"))
    for found in direct, sheet(sheet_text(direct)):
        assert found.names == ("a", "=g", "b", "price")
        assert [column.values.tolist() for column in found.take(range(4), drop_missing=True).columns] == [
            [float(np.float32(0.1)), 2],
            ["-", "v"],
            [1, 0],
            [1, 2],
        ]


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([1, 2, 3], [1, 2], '"x1" has 3 but "y" has 2 rows'),
        ([[1, 2], [3]], [1, 2], "differ in length"),
        (np.zeros((2, 2, 2)), [1, 2], r"shape \(2, 2, 2\)"),
        ([1, 2], np.zeros((2, 2)), r'"y" has the shape \(2, 2\)'),
        ([], [], "no rows"),
        ([1, np.nan], [1, 2], 'X, row 2: column "x1" is empty'),
        (np.ma.array([1, 2], mask=[0, 1]), [1, 2], "X, row 2"),
        (sparse.eye_array(100_000), None, "a sparse matrix may have up to"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), None, "the same name"),
        ([1j, 2], [1, 2], "real numbers"),
        ({"y": [1, 2]}, [1, 2], 'has a column "y"'),
        (pd.DataFrame({"a": [1, 2]}), pd.Series([1, 2], index=[5, 6]), "different indexes"),
    ],
)
def test_bad_arrays_are_refused(x, y, message):
    with pytest.raises(InputError, match=message):
        sheet_with(x, y)[0].take([0, 1])
