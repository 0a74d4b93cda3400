"""A fit as a run folder, as figures and from Python."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import regcli
from regcli.plots.slide import render

rng = np.random.default_rng(2)
X = rng.normal(size=(60, 3))
Y = X[:, 0] - X[:, 1] + rng.normal(size=60)


def test_the_example_is_fitted_verified_redrawn_and_used(regcli, root, tmp_path):
    shutil.copytree(root / "configs", tmp_path / "configs")
    done = regcli("run", "configs/fit.yaml")
    assert (done.returncode, done.stderr) == (0, "")
    folder = tmp_path / done.stdout.splitlines()[-1]
    figures = {file.name: file.read_bytes() for file in folder.glob("*.png")}
    assert set(figures) == {
        "fit.png",
        "learning-curve.png",
        "weight-paths.png",
        "effects.png",
        "predicted-actual.png",
    }
    assert regcli("verify", folder).returncode == 0
    assert regcli("plot", folder).returncode == 0
    assert figures == {file.name: file.read_bytes() for file in folder.glob("*.png")}
    lines = regcli("predict", folder, "configs/bakery.csv").stdout.splitlines()
    assert lines[0].endswith(",prediction")
    assert len(lines) == len((root / "configs/bakery.csv").read_text().splitlines())


def test_arrays_frames_and_files_agree(fit, tmp_path):
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    from_array, from_frame = regcli.fit(X, Y), regcli.fit(frame, Y)
    assert (
        list(fit(dict(frame.items()) | {"y": Y}).weights.values())
        == from_array.tables["weights"]["weight"].tolist()
    )
    weights = from_array.tables["weights"]["weight"]
    expected = approx(weights[0] + X @ weights[1:])
    assert from_array.model.predict(X) == expected
    assert from_frame.model.predict(X) == expected
    assert from_frame.model.predict(frame[["c", "a", "b"]]) == expected
    assert regcli.load(from_frame.save(tmp_path / "saved")).model.predict(frame) == expected


def test_a_model_gives_back_the_labels_it_was_given():
    model = regcli.fit(X, np.where(Y > 0, 7, 3)).model
    assert model.predict(X).tolist() == np.where(model.probability(X) > 0.5, 7, 3).tolist()
    with pytest.raises(regcli.InputError, match="columns"):
        model.predict(X[:, :2])


@pytest.mark.parametrize(
    ("inputs", "y", "settings", "last"),
    [
        (1, Y, {"learner": "descent", "lambda_": [0, 1]}, "fitted-curve"),
        (1, Y > 0, {"degree": 1, "lambda_": 1}, "fitted-curve"),
        (2, Y > 0, {"score": "error-rate", "budget": [0, 1, 2]}, "decision-boundary"),
        (3, Y > 0, {"loss": "squared", "learner": ["subset", "lasso"]}, "predicted-actual"),
        (3, Y, {"degree": 0}, "predicted-actual"),
    ],
)
def test_figures_suit_the_data_and_keep_names_as_text(inputs, y, settings, last):
    names = ["$5 & 10% $", "_x", "long " * 40]
    run = regcli.fit(dict(zip(names[:inputs], X.T, strict=False)), y, **settings)
    assert [name for name in run.figures if name != "effects"] == [
        *dict.fromkeys(["fit", "learning-curve", "weight-paths", last, "predicted-actual"])
    ]
    drawn = b"".join(render(figure, "svg") for figure in run.figures.values())
    assert b"$5 &amp; 10% $" in drawn


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_predict_keeps_every_piped_row(fit, regcli, name):
    folder = fit({"a": X[:, 0], "y": 1 + 2 * X[:, 0]}, "--degree 1 --lambda 0").folder
    done = regcli("predict", folder, name, input="a\n" + "".join(f"{row}\n" for row in range(30_000)))
    assert np.loadtxt(done.stdout.splitlines()[1:], delimiter=",")[:, 1] == approx(1 + 2 * np.arange(30_000))


def test_every_column_is_documented(root):
    gappy = np.where(X > 2, np.nan, X)
    runs = [
        regcli.fit({"a": X[:, 0], "kind": np.where(Y > 0, "u", "v")}, Y, selector="bic", lambda_=1),
        regcli.fit(gappy[:, :2], np.digitize(Y, [-1, 1]), task="classification", lambda_=1),
        regcli.fit(X, Y > 0, lambda_=1, test=(X, Y > 0)),
        regcli.fit(X, Y, selector="evidence"),
        *(regcli.fit(X, Y, selector=each, lambda_=1) for each in ("aic", "gcv")),
    ]
    found = {name for run in runs for table in run.tables.values() for name in table}
    page = (
        (root / "docs/fitting.md")
        .read_text(encoding="utf-8")
        .partition("## Tables")[2]
        .partition("## Limits")[0]
    )
    documented = set(re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| ([^|]*)", page, re.MULTILINE))))
    assert {re.sub(r"_val_se$", "_val", name) for name in found} == documented


def test_a_file_of_bare_lines_is_predicted_as_any_other(fit, command, data):
    folder, text = fit({"a": X[:, 0], "y": Y}, "--degree 1").folder, "a,note\n1.50,u\n,v\n-2,w"
    bare, other = (
        command("predict", folder, data(each, "new.csv")).stdout for each in (text, text.replace(",", "\t"))
    )
    assert bare == other.replace("\t", ",")
    assert [line.rpartition(",")[0] for line in bare.splitlines()] == text.splitlines()
