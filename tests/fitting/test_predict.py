"""`regcli predict`, and the saved model that it reads."""

import json

import numpy as np
import pytest
from pytest import approx

import regcli
from regcli import InputError
from regcli.fitting.model import Saved
from tests.fitting.samples import X, Y
from tests.fitting.small_tables import CLASSES, MIXED, PLAIN, A, B


def test_predict_keeps_the_rows_and_matches_by_name(fit, predict):
    rows = predict(fit(MIXED, "--lambda 0"), 'note,KIND,a\n"=1+1",OAK,0.5\n"x, y", ash ,1\n')
    assert [float(row.pop("prediction")) for row in rows] == approx([5, 3])
    assert [list(row) for row in rows] == [["note", "KIND", "a"]] * 2
    assert [row["note"] for row in rows] == ["'=1+1", "x, y"]


def test_predict_gives_classes_and_probabilities(fit, predict):
    run = fit(CLASSES)
    rows = predict(run, CLASSES)
    signal = run.weights["intercept"] + run.weights["a"] * A + run.weights["b"] * B
    assert [float(row["probability"]) for row in rows] == approx(1 / (1 + np.exp(-signal)))
    assert [row["prediction"] for row in rows] == np.where(signal > 0, "yes", "No").tolist()
    assert "yes is positive" in run.summary


@pytest.mark.parametrize("text", ["1,2\n", "1,2,99\n"])
def test_a_file_with_no_header_is_matched_by_position(fit, predict, text):
    assert float(predict(fit(PLAIN, "--lambda 0"), text)[0]["prediction"]) == approx(1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,sort\n1,oak\n", 'needs a column "kind"'),
        ("a,kind\n1,oak\n2,oak\ntwo,elm\n", ':4: column "a" holds "two"'),
    ],
)
def test_predict_names_what_it_cannot_use(fit, predict, text, message):
    with pytest.raises(InputError, match=message):
        predict(fit(MIXED, "--lambda 0"), text)


CURVE = {"inputs": [0], "means": [0.0], "size": 2, "domain": {"quantiles": [0.0, 1.0], "variables": ["a"]}}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 4}, "its format is 4"),
        ({"weights": [1.0]}, "do not belong together"),
        ({"weights": [1.0, float("nan"), 1.0]}, "model.json"),
        ({"scale": [0.0, 1.0]}, "do not belong together"),
        ({"degree": 10**9}, "do not belong together"),
        ({"products": [[0, 7]], "weights": [1.0] * 4}, "do not belong together"),
        ({"mean": [0.0]}, "do not belong together"),
        ({"expansion": {"basis": "os.system", "curves": [CURVE]}}, "do not belong together"),
        ({"offsets": [{"input": 7, "values": [0.0], "offsets": [1.0]}]}, "do not belong together"),
        ({"degree": "two"}, "degree is damaged"),
        ({"schema": {}}, "damaged"),
    ],
)
def test_a_damaged_model_is_refused(fit, change, message):
    run = fit(PLAIN, "--lambda 0")
    text = json.dumps(json.loads((run.folder / "model.json").read_text()) | change)
    with pytest.raises(InputError, match=message):
        Saved.loads(text, "model.json")


def test_python_warns_of_rows_far_outside_the_range():
    with pytest.warns(UserWarning, match="1 of 2 rows lies far outside"):
        regcli.fit(X, Y, lambda_=1).model.predict([[3, 0, 0], [50, 0, 0]])


def test_predict_advises_only_what_it_can_do(fit, predict):
    with pytest.raises(regcli.InputError, match=r"\(the first of 2 such cells\); correct it") as error:
        predict(fit({"a": X[:, 0], "y": Y}, "--lambda 1"), {"a": ["one", "two"]})
    assert not any(flag in str(error.value) for flag in ("--exclude", "--missing", "--categories"))
