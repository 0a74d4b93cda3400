"""What a column is taken to mean."""

from dataclasses import replace

import numpy as np
import pytest

from regcli import InputError
from regcli.tables.columns import Format


def file_of(cells, delimiter=","):
    return f"v{delimiter}y\n" + "".join(f'"{cell}"{delimiter}{row}\n' for row, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "delimiter", "values"),
    [
        (["$1,200", "$950", "-$3.50", "($20)"], ",", [1200, 950, -3.5, -20]),
        ([" $ (49.95)", "$(1,200.00)", " $ -   ", " $ 3.50 "], ",", [-49.95, -1200, 0, 3.5]),
        (["$1,200", "950"], "\t", [1200, 950]),
        (["1.200,50 €", "3 €"], ";", [1200.5, 3]),
        (["12%", "7.1 %", "0"], ",", [0.12, 0.071, 0]),
        (["1,200", "12,000"], ",", [1200, 12000]),
        (["1,200", "12,000"], ";", [1.2, 12]),
        (["1,200", "1,200,000"], ";", [1200, 1200000]),
        (["1.200", "3,5"], ";", [1200, 3.5]),
        (["1.200", "0.125"], ";", [1.2, 0.125]),
        (["1.200", "2.125"], "\t", [1.2, 2.125]),
        (["1 200", "1\u202f300", "1'400", "12,34,567"], ",", [1200, 1300, 1400, 1234567]),
        (["−1.5", "2.5-", "３"], ",", [-1.5, -2.5, 3]),
        (["12 kg", "7.5kg"], ",", [12, 7.5]),
        (["1 year", "2 years"], ",", [1, 2]),
        (["1st", "2nd", "1st"], ",", ["1st", "2nd", "1st"]),
        (["A", "B", "1", "A", "B"], ",", ["A", "B", "1", "A", "B"]),
        (["None", "Some", "-"], ",", ["None", "Some", "-"]),
        (["1 Low", "2 High"] * 2, ",", ["1 Low", "2 High"] * 2),
        (["1. Married", "2. Not so"] * 2, ",", ["1. Married", "2. Not so"] * 2),
        (["0", "1", "0", "1", "0", "2+"], ",", ["0", "1", "0", "1", "0", "2+"]),
        (["1", "2", "many"] * 3, ",", ["1", "2", "many"] * 3),
        (["1 year", "2 years"] * 3, ",", [1, 2] * 3),
        (["EU", "NA"], ",", ["EU", "NA"]),
        (["1970-01-02", "1970/02/01 12:00", "1970-01-01T06:00:00-06:00"], ",", [1, 31.5, 0.5]),
        (["01/02/1971", "13/01/1971"], ",", [396, 377]),
        (["01/02/1971", "01/13/1971 6:00 pm"], ",", [366, 377.75]),
        (["01.02.1970", "02.02.1970"], ";", [31, 32]),
        (
            ["2 Jan 1970", "March 1, 1970", "Feb 1970", "1970-Q2", "1970-02", "3/1970"],
            ",",
            [1, 59, 31, 90, 31, 59],
        ),
        (["12:00", "18:00"], ",", [0.5, 0.75]),
        (["May", "June"], ",", ["May", "June"]),
        (["café", "cafe\u0301", "CAFÉ.", "tea"], ",", ["café", "café", "café", "tea"]),
    ],
)
def test_cells_are_read_as_meant(columns, cells, delimiter, values):
    assert columns(file_of(cells, delimiter))["v"] == values


@pytest.mark.parametrize(
    ("cells", "delimiter", "message"),
    [
        (["01/02/2024", "03/02/2024"], ",", ':2: column "v" holds "01/02/2024", and no date shows'),
        (["13/02/2024", "02/14/2024"], ",", ':3: column "v" holds "02/14/2024", with the month first'),
        (["2024-03-01", "unknown", "2024-03-02"], ",", '"unknown", which is not a date'),
        (["2024-02-30", "2024-03-01"], ",", '"2024-02-30", which is not a date'),
        (["Jan-24", "Feb-24"], ",", "the day or the year"),
        (["1,200", "2,400"], "\t", "could be 1.2 or 1200"),
        (["2.104", "852"], ";", "could be 2.104 or 2104"),
        (["12%", "0.5"], ",", "one unit"),
        (["$5", "€6"], ",", "one unit"),
        (["1.2k", "900", "3M"], ",", "one unit"),
        (["1.5", "2,5", "3.5"], ",", ':3: column "v" holds "2,5"'),
        (["1", "2", "two", "1"], ",", ':4: column "v" holds "two", which is not a number'),
        (["1", "2", "12 approx", "1"], ",", ':4: column "v" holds "12 approx"'),
        (["1", "2", "1", "2", "1", "2", "oops", "oops"], ",", ':8: column "v" holds "oops"'),
        (["1", "2", "3 kg", "3 kg"], ",", "one unit"),
        (["1", "oops"], ",", ':3: column "v" holds "oops"'),
        (["1.5", "2.5", "3.5", *["n.d."] * 6], ",", r":5: .*\(the first of 6 such cells\)"),
        (["1", "inf", "3"], ",", ':3: column "v" holds "inf"'),
        (["a", "", "b"], ",", ':3: column "v" is empty'),
        (["a", "N/A", "b"], ",", '"N/A", which is a missing value'),
        (["", ""], ",", '"v" has no values'),
    ],
)
def test_what_is_ambiguous_is_refused(columns, cells, delimiter, message):
    with pytest.raises(InputError, match=message):
        columns(file_of(cells, delimiter))


@pytest.mark.parametrize(
    ("cells", "listed", "missing"),
    [
        ([21, 17, -999, 24], None, [2]),
        ([21, ".a", 17, ".z"], None, [1, 3]),
        (["red", ".a", "blue"], None, [1]),
        ([".c", ".h", ".py"], ("NA",), []),
        ([30_000, 0, -999, 90_000], None, [2]),
        ([1, 5, 99, 99], None, [2, 3]),
        ([10, 20, 999, 30], None, []),
        ([-1200, 300, -999, -99], None, []),
        ([18, 65, 99, 99], None, []),
        ([21, -1, -999, "n.d."], ("-1", "N.D."), [1, 3]),
        (["EU", "NA", "", "?"], ("?",), [2, 3]),
    ],
)
def test_missing_values(sheet, cells, listed, missing):
    found = replace(sheet("v,y\n" + "".join(f"{cell},1\n" for cell in cells)), missing=listed)
    assert np.flatnonzero(found.take([0], may_lack=[0]).columns[0].missing).tolist() == missing


def test_quotes_make_na_a_category_unless_every_cell_has_them(sheet):
    assert sheet('g,y\n"EU",1\n"NA",2\n').column(0).missing.tolist() == [False, False]
    assert sheet('g,y\n"EU","1"\n"NA","2"\n').column(0).missing.tolist() == [False, True]


def test_a_reading_that_is_not_obvious_is_noted(sheet):
    taken = sheet("p,g,y\n12%,Yes,1\n5%,yes,2\n1%,yes,3\n").take(range(3))
    assert [column.note for column in taken.columns] == [
        '"12%" is read as 0.12',
        '"Yes" is read as "yes"',
        "",
    ]


@pytest.mark.parametrize(
    ("name", "cells", "remark"),
    [
        ("v", "a,,,", True),
        ("v", "a,b,a,,", False),
        ("Notes", "a,b,c,1", True),
        ("Notes", "$1,$2,$3,a", False),
    ],
)
def test_remarks_are_words_that_most_rows_lack_or_that_are_named_so(sheet, name, cells, remark):
    found = sheet(f"y,{name}\n" + "".join(f"1,{cell}\n" for cell in cells.split(",")))
    assert found.is_remark(1) == remark


def test_only_the_columns_that_are_taken_are_checked(sheet):
    found = sheet("day,x,junk,y\n2024-03-01,1,5,2\n2024-03-02,3,oops,4\n")
    assert [column.values.tolist() for column in found.take([1, 3]).columns] == [[1, 3], [2, 4]]


def test_rows_with_gaps_can_be_dropped_and_are_counted(sheet):
    taken = sheet("x,g,y\n1,a,2\n,a,3\n4,b\n5,,6\n7,b,8\n9,a,oops\n").take(range(3), drop_missing=True)
    assert (taken.kept.tolist(), taken.dropped) == ([0, 4], 4)
    assert [column.values.tolist() for column in taken.columns] == [[1, 7], ["a", "b"], [2, 8]]


def test_a_column_that_is_empty_in_the_head_is_still_read(columns):
    assert columns("x,y\n" + ",1\n" * 400 + "2.5,1\n", drop_missing=True) == {"x": [2.5], "y": [1]}


def test_a_kind_can_be_forced(sheet):
    found = sheet("a,b\n01,u\n1.0,v\n")
    assert found.take([0], formats={0: Format("categories")}).columns[0].values.tolist() == ["01", "1.0"]
    with pytest.raises(InputError, match=r'holds "u", which is not a number .*; correct it$'):
        found.take([1], formats={1: Format("numbers")}, drop_missing=None)


def test_columns_are_found_by_name_or_number(sheet):
    found = sheet("Price,price,Floor  Area,1\n1,2,3,4\n")
    assert [found.find(name) for name in ("Price", "price", " floor area", "1", "2")] == [0, 1, 2, 3, 1]
    with pytest.raises(InputError, match='did you mean "Floor Area"'):
        found.find("flor area")
    with pytest.raises(InputError, match="both called"):
        found.find("PRICE")
