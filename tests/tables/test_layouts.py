"""However a table is laid out, it reads as the clean file does, or the message names the cause."""

import random

import numpy as np
import pytest

from regcli import InputError
from regcli.tables.read import read_sheet

CLEAN = "x,kind,y\n1.5,a,10\n-2,b,20.25\n3,a,30\n"
TABLE = {"x": [1.5, -2, 3], "kind": ["a", "b", "a"], "y": [10, 20.25, 30]}
NUMBERS = {"x1": [1.5, -2, 3], "x2": [10, 20.25, 30]}

SAME = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "doubled returns": CLEAN.replace("\n", "\r\r\n"),
    "no last newline": CLEAN.strip(),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs, decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "spaces": CLEAN.replace(",", "   "),
    "spaces, decimal commas": CLEAN.replace(",", " ").replace(".", ","),
    "tabs and spaces": "x kind\ty\n1.5\ta 10\n-2\t\tb  20.25\n  3 a\t30 \n",
    "padded": CLEAN.replace(",", " , "),
    "quoted": '"x","kind","y"\n"1.5","a","10"\n"-2","b","20.25"\n"3","a","30"\n',
    "quoted and padded": '"x" , "kind" , "y"\n1.5 , "a" , 10\n-2 , "b" , 20.25\n3 , "a" , 30\n',
    "quoted decimal commas": 'x,kind,y\n"1,5",a,10\n-2,b,"20,25"\n3,a,30\n',
    "title": "Results\n\n" + CLEAN,
    "padded title": "Results for 2024,,\n,,\n" + CLEAN,
    "title with commas": "Sales, costs, and all that\n" + CLEAN,
    "export details": "Exported,2024-03-01\nRows,3\n\n" + CLEAN,
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "group names": "inputs,,\n" + CLEAN,
    "units": CLEAN.replace("y\n", "y\n(cm),,(kg)\n"),
    "no units": CLEAN.replace("y\n", "y\n-,,-\n"),
    "comments": "# made by hand, today\n" + CLEAN.replace("-2", "# checked, twice, really\n-2"),
    "header in a comment": "# " + CLEAN,
    "header in a comment, spaces": "# " + CLEAN.replace(",", " "),
    "empty rows": CLEAN.replace("\n-2", "\n\n,,\n   \n-2") + ",,\n\n",
    "last delimiter": CLEAN.replace("\n", ",\n"),
    "last delimiter, rows only": CLEAN.replace("\n", ",\n").replace("y,\n", "y\n"),
    "last delimiter, header only": CLEAN.replace("y\n", "y,\n"),
    "margin": "".join(f",{line}\n" for line in CLEAN.split()),
    "joined files": CLEAN.replace("3,a", "x,kind,y\n3,a"),
    "markdown": "| x | kind | y |\n|---|---|---|\n| 1.5 | a | 10 |\n| -2 | b | 20.25 |\n| 3 | a | 30 |\n",
    "fenced": f"```csv\n{CLEAN}```\n",
    "total": CLEAN + "Total,,60.25\n",
    "total among categories": CLEAN + "2.5,TOTAL:,60.25\n",
    "footer": CLEAN + "\nMean,,20.08\nSource: our own planner,,\n(3 rows)\n",
    "long preamble": "Some words about the data.\n" * 250 + CLEAN,
    "survey": CLEAN.replace(
        "y\n", "y\nHow far?,Which one?,How much?\n" + ",".join(['{"ImportId":"Q"}'] * 3) + "\n"
    ),
    "categories in two cases": CLEAN.replace("3,a", "3, A "),
}


@pytest.mark.parametrize("block", [1, 1000], ids=["as a long file", "as a short one"])
@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_table_reads_as_the_clean_file(columns, monkeypatch, content, block):
    monkeypatch.setattr("regcli.tables.read._BLOCK_CHARACTERS", block)
    monkeypatch.setattr("regcli.tables.read._LEAST_ROWS", block)
    assert columns(content) == TABLE


@pytest.mark.parametrize(
    "content",
    [
        "1.5,10\n-2,20.25\n3,30\n",
        "1,5;10\n-2;20,25\n3;30\n",
        "  1.5e0  1.0E+01\n -2.0e0  2.025E+01\n  3.0e0  3.0E+01\n",
        "1,5 10\n-2 20,25\n3 30\n",
        "Results of the second run\n1.5 10\n-2 20.25\n3 30\n",
        "Results\n1.5,10\n-2,20.25\n3,30\n",
        "1.5D0 1.0D1\n-2 20.25\n+3. 30\n",
    ],
)
def test_columns_without_a_header_are_numbered(columns, content):
    assert columns(content) == NUMBERS


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x\n1\n2.5\n", {"x": [1, 2.5]}),
        ("1\n2.5\n", {"x1": [1, 2.5]}),
        ("living area\n1\n2.5\n", {"living area": [1, 2.5]}),
        ("city\nNew York\nRome\n", {"city": ["New York", "Rome"]}),
        ("a,b,c\n-,-,min\n1,2,3\n", {"a": [1], "b": [2], "c": [3]}),
        ("Inputs,Inputs,Output\nm,s,price\n1,2,3\n", {"m": [1], "s": [2], "price": [3]}),
        ("a,b\n1,2\n", {"a": [1], "b": [2]}),
        ("1650,3\n", {"x1": [1650], "x2": [3]}),
        ("a,b\nu,v\nw,z\n", {"a": ["u", "w"], "b": ["v", "z"]}),
        ("u,1\nv,2\n", {"x1": ["u", "v"], "x2": [1, 2]}),
        ("0,1\n0.5,0.87\n", {"x1": [0, 0.5], "x2": [1, 0.87]}),
        ("road name\ty\nRoute 66\t1\nRoute 9\t2\n", {"road name": ["Route 66", "Route 9"], "y": [1, 2]}),
        ("subject id,y\nS 1,3\nS 2,4\n", {"subject id": ["S 1", "S 2"], "y": [3, 4]}),
        ("floor area  sale price\n50  1\n60  2\n", {"floor area": [50, 60], "sale price": [1, 2]}),
        ("Housing data\nx y\n1 2\n3 4\n", {"x": [1, 3], "y": [2, 4]}),
        ('"a" "b"\n"1" 5 6\n"2" 7 8\n', {"column 1": [1, 2], "a": [5, 7], "b": [6, 8]}),
        (",a,b\n0,5,6\n1,7,8\n", {"column 1": [0, 1], "a": [5, 7], "b": [6, 8]}),
        ("#,a\n1,5\n2,7\n", {"#": [1, 2], "a": [5, 7]}),
        ("# of rooms,a\n1,5\n2,7\n", {"# of rooms": [1, 2], "a": [5, 7]}),
        ("order,a\n#1,5\n#2,7\n", {"order": ["#1", "#2"], "a": [5, 7]}),
        ("0,1,2\n.5,.6,.7\n", {"0": [0.5], "1": [0.6], "2": [0.7]}),
        ("land,2019,2020\nu,1,2\nv,3,4\n", {"land": ["u", "v"], "2019": [1, 3], "2020": [2, 4]}),
        ('a,"b\n(kg)"\n1,2\n3,4\n', {"a": [1, 3], "b (kg)": [2, 4]}),
        ('a,b\n"u, v",2\n"w\nz",4\n', {"a": ["u, v", "w z"], "b": [2, 4]}),
        ('size,b\n5" wide,2\n6" wide,4\n', {"size": ['5" wide', '6" wide'], "b": [2, 4]}),
        ("a.b;c\nSt. Ives, UK;1,5\nu;2\n", {"a.b": ["St. Ives, UK", "u"], "c": [1.5, 2]}),
        ("'=a,b\n'-,1\n'+,2\n", {"=a": ["-", "+"], "b": [1, 2]}),
        ("x,grade\n1,good\n2,poor\n3,average\n", {"x": [1, 2, 3], "grade": ["good", "poor", "average"]}),
        ("grade,y\ngood,1\npoor,2\naverage,7\n", {"grade": ["good", "poor", "average"], "y": [1, 2, 7]}),
        ("g,y\nu,1\nv,3\naverage,2.05\n", {"g": ["u", "v", "average"], "y": [1, 3, 2.05]}),
        ("g,y\nu,1\nv,1\nu,2\nAverage,1.33\n", {"g": [*"uvu"], "y": [1, 1, 2]}),
        ("Inputs,,\n1,2,3\n4,5,6\n", {"x1": [1, 4], "x2": [2, 5], "x3": [3, 6]}),
        ("a,b,\n1,2,3\n4,5,6\n", {"a": [1, 4], "b": [2, 5], "column 3": [3, 6]}),
        ("g,y\nu,1\nv,3\nAverage,2\n", {"g": ["u", "v"], "y": [1, 3]}),
        ("g;y\nu;1.000,50 €\nv;3,25 €\nSumme;1.003,75 €\n", {"g": ["u", "v"], "y": [1000.5, 3.25]}),
        ("g,y\nu,$1\nv,$3\nAverage,$9\n", {"g": ["u", "v", "Average"], "y": [1, 3, 9]}),
        ("g,x,y\n" + "u,1,$2\n" * 4 + "Razem,4,$8\n", {"g": ["u"] * 4, "x": [1] * 4, "y": [2] * 4}),
        ("g,x,y\n" + "u,1,2\n" * 3 + "v,3,6\n", {"g": [*"uuuv"], "x": [1, 1, 1, 3], "y": [2, 2, 2, 6]}),
        ("Month\nJan 1970\nFeb 1970\n", {"Month": [0, 31]}),
        ("Month sales\nJan 1970\nFeb 1200\n", {"Month": ["Jan", "Feb"], "sales": [1970, 1200]}),
        (
            "g,x,y\nu,1,1\nv,2,1\nu,3,1\nv,4,2\n合計,10,5\n",
            {"g": [*"uvuv"], "x": [1, 2, 3, 4], "y": [1, 1, 1, 2]},
        ),
    ],
)
def test_awkward_tables(columns, content, expected):
    assert columns(content) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "data.csv: the file is empty"),
        ("x,y\n", "no rows of data"),
        ("x,y\n1,2\n3\n5,6\n", "data.csv:3: this row has 1 cell where the others have 2"),
        ("x,y\n1,2\n1,200,3\n5,6\n", "data.csv:3: this row has 3 cells .* quotes"),
        ("x,y\n1,200,3\n5,6\n7,8\n", "data.csv:2: this row has 3 cells"),
        ("1,2\n3,4,5\n6,7,8\n", "data.csv:1: this row has 2 cells"),
        ("x y z\n1 2\n3 4 5\n6 7 8\n", "data.csv:2: this row has 2 cells"),
        ("price,y\n$1,200,3\n$2,300,4\n", "data.csv:1: 2 names, but line 2 has 3 cells"),
        ("x\n1,5\n2,5\n", "data.csv:2: .* two cells, or one with a decimal comma"),
        ('g,y\nu,1\n"v,2\nw,3\n"z,4\n', "data.csv:3: a quote"),
        ('g,y\nu,1\nv,2\n"w,3\n', "data.csv:4: a quote"),
        ("x,y\noops,1\n2,3\n4,5\n", 'data.csv:2: column "x" holds "oops"'),
        ("g,y\nu,oops\nv,3\nu,5\n", 'data.csv:2: column "y" holds "oops"'),
        ("1,oops\n2,3\n4,5\n", 'data.csv:1: column "x2" holds "oops"'),
        ("g,y\nu,\nv,3\nu,5\n", 'data.csv:2: column "y" is empty'),
        ("g,y\nv,3\nu,5\nw,\n", 'data.csv:4: column "y" is empty'),
        ("x,y\n1,2\n3,4\noops,5\n", 'data.csv:4: column "x" holds "oops"'),
        ("x,y\n1,2\n#N/A,4\n5,6\n", 'data.csv:3: column "x" holds "#N/A"'),
        ("x,x,y\n1,2,3\n", 'columns 1 and 2 are both called "x"'),
        ("x,y\n1,é\n".encode("cp1252"), "not utf-8 text; .* --encoding"),
        ("x,y\n1,2\n".encode("utf-16"), "--encoding utf-16"),
    ],
)
def test_what_cannot_be_read_is_named(columns, content, message):
    with pytest.raises(InputError, match=message):
        columns(content)


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252", "utf-8"])
def test_an_encoding_can_be_named(columns, encoding):
    content = "größe,y\n1,2\n".encode("utf-8-sig" if encoding == "utf-8" else encoding)
    assert columns(content, encoding=encoding) == {"größe": [1], "y": [2]}


def test_other_kinds_of_file_get_advice(sheet):
    with pytest.raises(InputError, match=r"book\.XLSX: .* save it as CSV"):
        sheet(b"PK\x03\x04", "book.XLSX")
    with pytest.raises(InputError, match='--encoding: "klingon" is unknown'):
        sheet(CLEAN, encoding="klingon")
    with pytest.raises(InputError, match=r"absent\.csv: No such file"):
        read_sheet("absent.csv")


def test_lines_that_are_left_out_are_noted(sheet):
    found = sheet("Results\n" + CLEAN + "Total,,60.25\n")
    assert found.lines.tolist() == [3, 4, 5]
    assert found.notes == (
        "data.csv: line 1 (above the table) is not data, and is left out",
        'data.csv: line 6 ("Total") is not data, and is left out',
    )


def test_every_line_among_the_rows_is_kept_or_counted(sheet):
    found = sheet("a,b,c\n1,2,3\n\n,,\n-,-,-\n# checked\na,b,c\n4,5,6\n\n")
    assert found.lines.tolist() == [2, 8]
    assert [note.split(": ")[1].split(") ")[0] for note in found.notes] == [
        "2 lines from line 3 (empty",
        "line 5 (only dashes or the like",
        "line 6 (starting with #",
        "line 7 (the same as the header",
    ]


@pytest.mark.parametrize(
    ("content", "header", "names", "rows"),
    [
        ("u,v\nw,v\nu,v\nu,z\n", None, ("x1", "x2"), 4),
        ("a,b\nu,v\na,b\nw,z\n", None, ("a", "b"), 2),
        ("u,v\nw,v\nu,z\n", True, ("u", "v"), 2),
        ("a,b\nu,v\n", False, ("x1", "x2"), 2),
        ("10,50\n1,2\n3,4\n", True, ("10", "50"), 2),
        ("0,1,2\n.5,.6,.7\n", False, ("x1", "x2", "x3"), 2),
    ],
)
def test_the_first_row_is_names_or_data(sheet, content, header, names, rows):
    found = sheet(content, header=header)
    assert (found.names, len(found)) == (names, rows)


@pytest.mark.parametrize("line", [1, 2, 400])
@pytest.mark.parametrize("quote", ["", '"'])
def test_a_cell_past_the_limit_is_named(sheet, line, quote):
    lines = ["u,1\n"] * 500
    lines[line - 1] = f"{quote}{'w' * 140_000}{quote},1\n"
    with pytest.raises(InputError, match=f":{line}: a cell is longer than the limit of 131,072"):
        sheet("".join(lines))


def test_skipped_rows_still_count_as_lines(sheet):
    found = sheet("1,2,3\n4,5,6\n" + CLEAN, skip_rows=2)
    assert (found.names, found.lines.tolist()) == (("x", "kind", "y"), [4, 5, 6])


def test_rows_come_back_as_they_were_written(sheet):
    found = sheet('T\n\na;b;\n1,50;"u\nv";\n\n2;w;\nTotal;;\n')
    assert list(found.rows()) == [["1,50", "u\nv"], ["2", "w"]]
    assert found.lines.tolist() == [4, 7]


@pytest.mark.parametrize(("name", "rows"), [("Filip.dat", 82), ("Pontius.dat", 40), ("Wampler5.dat", 21)])
@pytest.mark.parametrize("skip_rows", [None, 60])
def test_a_long_preamble_is_passed_over(shared, name, rows, skip_rows):
    found = read_sheet(shared / "data" / name, skip_rows=skip_rows)
    values = np.column_stack([column.values for column in found.take([0, 1]).columns])
    assert len(values) == rows
    np.testing.assert_array_equal(values, np.loadtxt(shared / "data" / name, skiprows=60))


@pytest.mark.parametrize("seed", range(24))
def test_long_files_give_every_value_and_line(sheet, monkeypatch, seed):
    """Blocks are made tiny, so that every kind of row falls at the edge of one."""
    monkeypatch.setattr("regcli.tables.read._BLOCK_CHARACTERS", 200)
    monkeypatch.setattr("regcli.tables.read._LEAST_ROWS", 8)
    rng = random.Random(seed)
    delimiter, mark = [(",", "."), (";", ","), ("\t", "."), (" ", ".")][seed % 4]
    with_text = seed % 3 == 0
    text, rows, lines = delimiter.join("abg"[: 2 + with_text]) + "\n", [], []
    for _ in range(500):
        row = [rng.gauss(0, 1) * 10 ** rng.randint(-9, 20), rng.randint(-5, 5)]
        cells = [repr(value).replace(".", mark) for value in row]
        if rng.random() < 0.02 and len(rows) > 300:
            cells[1], row[1] = rng.choice(["true", "null", "NaN", "1_0", "[1]", "1e999"]), None
        if with_text:
            row.append(rng.choice(["u", "v. w, z", "two\nlines"] if rng.random() < 0.05 else ["u"]))
            cells.append(f'"{row[-1]}"')
        text += rng.choices(["", "\n", "# a note\n"], [50, 1, 1])[0]
        if row[1] is not None:
            rows.append(row)
            lines.append(text.count("\n") + 1)
        text += delimiter.join(cells) + "\n"
    found = sheet(text)
    taken = found.take(range(len(found.names)), drop_missing=True)
    assert found.lines[taken.kept].tolist() == lines
    for column, expected in zip(taken.columns, zip(*rows, strict=True), strict=True):
        assert column.values.tolist() == [v.replace("\n", " ") if isinstance(v, str) else v for v in expected]


def test_a_wide_file_is_judged_by_more_than_its_first_lines(sheet):
    names, numbers = (",".join([cell] * 9000) + "\n" for cell in ("long name", "1.234567"))
    assert sheet("Results\n" + names + numbers * 3).lines.tolist() == [3, 4, 5]


def test_empty_cells_among_plain_numbers(sheet, monkeypatch):
    monkeypatch.setattr("regcli.tables.read._BLOCK_CHARACTERS", 40)
    found = sheet("a,b,c\n" + "1,2.5,3\n" * 5 + ",,3\n1,,\n,2.5,")
    missing = [found.column(at).missing[5:].tolist() for at in range(3)]
    assert missing == [[True, False, True], [True, True, False], [False, True, True]]


def test_a_short_row_and_a_long_one_do_not_cancel_out(sheet, monkeypatch):
    monkeypatch.setattr("regcli.tables.read._BLOCK_CHARACTERS", 9000)
    found = sheet("a,b\n" + "1,2\n" * 1500 + "1\n1,2,3\n" + "1,2\n" * 1500)
    assert sorted(found.ragged) == [1500, 1501]
