import csv
import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from regcli import InputError
from regcli.tables.saved import csv_blocks, read_csv


def text_of(table):
    file = io.StringIO(newline="")
    file.writelines(csv_blocks(table))
    return file.getvalue()


def read_back(table, folder):
    path = folder / "table.csv"
    path.write_bytes(text_of(table).encode())
    return read_csv(path)


def test_each_type_has_one_spelling():
    table = {
        "x": np.array([0.1, np.nan, np.inf, -0.0, 1e-300]),
        "n": np.arange(5),
        "steps": np.array([1, np.nan, 100000, 3, 4]),
        "edge": np.arange(5) > 3,
        "reason": np.array(["", "a, b", 'the "mean"', "λ", ""], dtype=object),
    }
    assert text_of(table).splitlines() == [
        "x,n,steps,edge,reason",
        "0.1,0,1,false,",
        ',1,,false,"a, b"',
        'inf,2,100000,false,"the ""mean"""',
        "0.0,3,3,false,λ",
        "1e-300,4,4,true,",
    ]


def test_every_float_comes_back_exactly(tmp_path):
    values = np.random.default_rng(0).integers(0, 2**64, 20_000, dtype=np.uint64).view(float)
    values = np.append(values[np.isfinite(values)], [np.nan, np.inf, -np.inf, 5e-324, 1e16, 2.0])
    np.testing.assert_array_equal(read_back({"x": values}, tmp_path)["x"], values)
    cells = [row[0] or "nan" for row in csv.reader(io.StringIO(text_of({"x": values})))]
    assert cells[1:] == list(map(repr, values.tolist()))


def test_types_survive_long_runs_of_empty_cells(tmp_path):
    count = 10_000
    late = np.arange(count) == count - 1
    table = {
        "note": np.where(late, "at last", ""),
        "steps": np.where(late, np.nan, 7.0),
        "se": np.full(count, np.nan),
        "reason": np.full(count, ""),
        "lambda": np.zeros(count),
        "n": np.arange(count),
        "edge": late,
    }
    for name, column in read_back(table, tmp_path).items():
        assert column.dtype.kind == table[name].dtype.kind
        np.testing.assert_array_equal(column, table[name])


AWKWARD = [
    "=1+1",
    "+A1",
    "-x",
    "@SUM(1)",
    "\t=1",
    " =1",
    "'=1",
    "1",
    "010",
    "inf",
    "-inf",
    "true",
    "'1",
    "-1",
    "",
]
TEXTS = st.one_of(st.sampled_from(AWKWARD), st.text("'=+-@1.e ,;\"\n\rλa"))


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.lists(TEXTS, min_size=1, max_size=4).filter(any), TEXTS.filter(lambda name: name != "panel"))
def test_text_comes_back_as_typed(tmp_path_factory, texts, name):
    table = read_back({"panel": np.array(texts), name: np.array(texts)}, tmp_path_factory.getbasetemp())
    assert {key: column.tolist() for key, column in table.items()} == {"panel": texts, name: texts}


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(1)", "\t=1", "\r=1", " =1"])
def test_text_is_never_a_formula(text):
    rows = list(csv.reader(io.StringIO(text_of({text: np.array([text])}), newline="")))
    assert rows == [["'" + text]] * 2


def test_a_title_that_looks_like_a_number_is_written_as_typed():
    assert text_of({"panel": np.array(["1"]), "n": np.array([2])}) == "panel,n\n1,2\n"


def test_a_long_table_is_written_in_pieces():
    blocks = list(csv_blocks({"a": np.zeros(600_000, int), "b": np.ones(600_000)}))
    assert "".join(blocks) == "a,b\n" + "0,1.0\n" * 600_000
    assert max(map(len, blocks)) < 1_000_000


def test_a_damaged_table_gets_a_message(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n3\n")
    with pytest.raises(InputError, match="no longer the file that regcli wrote"):
        read_csv(tmp_path / "t.csv")


@pytest.mark.parametrize(
    "text", ["", "a,b\n1,2.5\n2,3.", "\ufeffa,b\r\n1,2\r\n", "a,b\n1\n", "a\ntrue\nTRUE\n"]
)
def test_a_damaged_table_is_named(tmp_path, text):
    (tmp_path / "fit.csv").write_bytes(text.encode())
    with pytest.raises(InputError, match=r"fit\.csv"):
        read_csv(tmp_path / "fit.csv")
