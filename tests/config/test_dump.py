"""A dumped config repeats its run, and a run's identity follows its numbers alone."""

from contextlib import suppress

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from regcli.config.declaration import declared
from regcli.config.dump import dump
from regcli.config.errors import InputError
from regcli.config.experiments import EXPERIMENTS
from regcli.config.grids import Grid
from regcli.config.kinds import (
    ColumnNames,
    Mappings,
    Number,
    PythonObject,
    Switch,
    Text,
    Word,
    WordOrNumbers,
    Words,
)
from regcli.config.layers import settings_taken_by
from regcli.config.learner import LearnerSettings, Params
from regcli.config.settings import Panel
from regcli.experiments.resolve import resolve
from regcli.runs.inputs import identity

TEXT = st.text(" ab1:#,'\"\\\n-[{*&!|>%@`~=.σ\xa0\u2028\ufeff🙂", min_size=1, max_size=6)


def seeded(examples):
    return settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


def values(key, kind, experiment):
    match kind:
        case Number(whole=True):
            return st.integers(kind.low, min(kind.high, 12))
        case Number():
            return st.floats(kind.low, kind.high)
        case Grid():
            return st.lists(values(key, kind.number, experiment), min_size=1, max_size=3) | st.just("2:9")
        case Words():
            return st.lists(st.sampled_from(kind.choices), min_size=1, max_size=2)
        case WordOrNumbers():
            return st.sampled_from(kind.choices) | st.lists(values(key, kind.number, experiment), max_size=3)
        case Word():
            return st.sampled_from(kind.choices)
        case Params():
            return st.dictionaries(
                st.sampled_from(["a", "b"]), st.sampled_from(["1:3", 0.5, "word"]), min_size=1
            )
        case PythonObject():
            return st.just("python:Mine")
        case Switch():
            return st.booleans()
        case ColumnNames():
            return st.lists(TEXT, min_size=1, max_size=2)
        case Text():
            return TEXT
        case Mappings() if key == "panels":
            return st.lists(some(declared(Panel, experiment), experiment, 2), min_size=1, max_size=3)
        case Mappings():
            rival = some(declared(LearnerSettings), experiment, 1).map(lambda own: {"degree": 3} | own)
            return st.lists(rival, min_size=2, max_size=2)
        case _:
            return st.sampled_from(["0,1", "-2, 3.5", "8x5", "slide"])


@st.composite
def some(draw, declarations, experiment, most):
    keys = draw(st.lists(st.sampled_from(list(declarations)), max_size=most, unique=True))
    return {key: draw(values(key, declarations[key].kind, experiment)) for key in keys}


@pytest.mark.parametrize("experiment", EXPERIMENTS)
@seeded(25)
@given(data=st.data())
def test_settings_are_refused_or_round_trip(load, experiment, data):
    # Keys are added one at a time, so that one refusal does not waste the example.
    accepted, config = {}, resolve(experiment, None, {})
    for key, value in data.draw(some(settings_taken_by(experiment), experiment, 10)).items():
        with suppress(InputError):
            config = resolve(experiment, accepted | {key: value}, {})
            accepted[key] = value
    assert load(dump(config), None) == config


@seeded(150)
@given(text=TEXT.filter(lambda text: text.strip() not in ("", "-")))
@example(text="null")
def test_users_text_round_trips(load, text):
    config = resolve("fit", None, {"name": text, "x": [text, text], "file": text})
    assert load(dump(config), None) == config


def test_shared_keys_are_hoisted_and_grids_are_ranges():
    lines = dump(resolve("heatmap", None, {})).splitlines()
    assert {
        'n: "60:130"',
        "degree: [2, 10]",
        '    sigma2: "0:2.5:0.05"',
        "  - title: Stochastic noise",
    } < set(lines)
    assert 'steps: "log:1:1000:30"' in dump(resolve("early-stopping", None, {"steps": "log:1:1e3:30"}))


def test_even_values_with_no_decimal_step_are_written_with_a_count():
    config = resolve("lambda-sweep", None, {"lambda": {"from": 0, "to": 1, "count": 100}})
    assert "lambda: {from: 0, to: 1, count: 100}\n" in dump(config)


def test_a_long_irregular_grid_round_trips(load):
    squares = [value**2 for value in range(1, 300)]
    config = resolve("lambda-sweep", None, {"n": squares, "lambda": [value * 1e-9 for value in squares]})
    assert load(dump(config), None) == config


def test_an_automatic_title_follows_edits(load):
    text = dump(resolve("heatmap", None, {"qf": 5}))
    assert load(text.replace("qf: 5", "qf: 6"), None).panels[0].title == "Q_f = 6"


def test_paths_are_written_relative_to_a_folder(tmp_path):
    config = resolve("fit", None, {"file": tmp_path / "data.csv"})
    (tmp_path / "scratch/runs/data").mkdir(parents=True)
    (tmp_path / "results").symlink_to(tmp_path / "scratch/runs")
    folder = tmp_path / "results/data"
    (folder / "config.yaml").write_text(dump(config, folder))
    assert "file: ../../../data.csv\n" in dump(config, folder)
    assert resolve(None, folder / "config.yaml", {}) == config


def test_identity_follows_numbers_alone():
    def of(experiment="heatmap", **given):
        return identity(resolve(experiment, None, given))

    assert of(qf=3) == of(qf="3.0", name="x", title="y", format="svg", limit=1, degree="10,2", lambda_="-0")
    assert len({of(), of(seed=1), of(trials=9), of(n=60), of(lambda_=1e-300), of("twolearners")}) == 6
    assert of("fit", file="a.csv") == of("fit", file="b.csv") != of("fit", file="a.csv", test="b.csv")
