"""Files that are easily misread, through `regcli fit` and `regcli predict`."""

import csv
import io
from datetime import date
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from pytest import approx

from regcli import InputError
from regcli.cli.commands import build


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Run a command on a file with this text, and return what it prints."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("regcli.plots.fit.figures", lambda config, tables: {})

    def run(name, text, flags=""):
        Path(f"{name}.csv").write_text(text, encoding="utf-8")
        arguments = ["fit.csv", "--out", "run", "--force"] if name == "fit" else ["run", "predict.csv"]
        result = CliRunner().invoke(build(), [name, *arguments, *flags.split()], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


def predictions(output):
    return [float(row["prediction"]) for row in csv.DictReader(io.StringIO(output))]


def line_in_time(days, spelling):
    return "day,y\n" + "".join(f"{day:{spelling}},{day.toordinal() / 1000}\n" for day in days)


LINE = "--degree 1 --lambda 0"
BIRTHDAYS = [date(year, 1 + year % 12, 1 + year % 28) for year in range(1950, 1999, 2)]


def test_a_model_remembers_the_century_of_two_digit_years(command):
    command("fit", line_in_time(BIRTHDAYS, "%d/%m/%y"), LINE)
    expected = [date(1941, 2, 1).toordinal() / 1000, date(1968, 2, 1).toordinal() / 1000]
    assert predictions(command("predict", "day\n01/02/41\n01/02/68\n")) == approx(expected)
    assert predictions(command("predict", "day\n01/02/41\n")) == approx(expected[:1])


@pytest.mark.parametrize(
    ("order", "spelling"), [("mdy", "%m/%d/%Y"), ("dmy", "%d/%m/%Y"), ("ymd", "%y/%m/%d")]
)
def test_the_order_of_a_date_can_be_stated_and_is_remembered(command, order, spelling):
    text = line_in_time([date(2015 + month // 12, 1 + month % 12, 1) for month in range(24)], spelling)
    if order != "ymd":
        with pytest.raises(InputError, match="--dates dmy, mdy or ymd"):
            command("fit", text)
    command("fit", text, f"{LINE} --dates {order}")
    later = date(2017, 2, 3)
    assert predictions(command("predict", f"day\n{later:{spelling}}\n")) == approx([later.toordinal() / 1000])


@pytest.mark.parametrize(
    ("text", "delimiter", "mark"),
    [
        ("x;note\n2,075;a\n7,779;b\n", ";", ","),
        ("x;note\n2.5;a\n7.25;b\n", ";", "."),
        ("x\tnote\n2,5\ta\n7,25\tb\n", "\t", ","),
        ("x note\n2.5 a\n7.25 b\n", " ", "."),
        ("x\n2.5\n7.25\n", ",", "."),
    ],
)
def test_predict_writes_as_its_input_is_written(command, columns, text, delimiter, mark):
    command("fit", "x,y\n" + "".join(f"{x},{2 * x + 0.125}\n" for x in range(10)), LINE)
    output = command("predict", text)
    assert all(mark in line.split(delimiter)[-1] for line in output.splitlines()[1:])
    again = columns(output)
    assert again["x"] == columns(text)["x"]
    assert again["prediction"] == approx(2 * np.array(again["x"]) + 0.125)


WORDS = "".join(
    f"{colour},{size},{'yes' if colour == 'red' else 'no'}\n"
    for colour in ("green", "red", "blue") * 10
    for size in ("small", "large")
)


def test_a_file_of_words_without_a_header_keeps_every_row(command):
    command("fit", WORDS)
    assert "60 training rows" in Path("run/summary.md").read_text(encoding="utf-8")
    assert len(command("predict", WORDS).splitlines()) == 61
    with pytest.raises(InputError, match="--header or --no-header"):
        command("predict", "red,small\nblue,large\n")
    assert len(command("predict", "red,small\nblue,large\n", "--no-header").splitlines()) == 3


def test_an_only_input_that_differs_in_every_row_is_refused(command):
    text = "Month,Sales\n" + "".join(f"{1 + at // 12}-{1 + at % 12:02},{at**2}\n" for at in range(36))
    with pytest.raises(InputError, match='the only input, "Month", is text that differs'):
        command("fit", text)


def test_grouping_by_the_last_column_says_what_is_predicted(command):
    text = "a,b,y\n" + "".join(f"{at},{at * at % 17},{at % 6}\n" for at in range(30))
    assert 'the column to predict is "b"' in " ".join(command("fit", text, "--group y").split())
