import doctest
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import regcli
from regcli.experiments.resolve import resolve
from regcli.runs.execute import Options, execute, redraw
from regcli.runs.saved import saved_model
from regcli.runs.verify import verify

SMALL = {"degree": [1, 3], "n": range(30, 32), "qf": 4, "sigma2": 0.1, "trials": 200, "jobs": 1}


def test_a_run_stays_in_memory_until_it_is_saved_as_the_command_line_would(save, contents):
    run = regcli.run("heatmap", **SMALL)
    assert not list(Path().iterdir())
    assert run.tables["heatmap"]["n"].tolist() == [30, 31]
    assert "H3" in run.summary
    assert run.figures["heatmap"] is run.figures["heatmap"]
    assert run._repr_png_().startswith(b"\x89PNG")
    assert contents(run.save("mine")) == contents(save().folder)
    with pytest.raises(regcli.InputError, match="other settings"):
        regcli.run("heatmap", **SMALL, seed=1).save("mine")


@pytest.mark.parametrize("title", ["=1+1", "010", "inf"])
def test_a_loaded_run_is_the_run_that_was_saved(contents, title):
    run = regcli.run("heatmap", {"panels": [{"title": title}]}, **SMALL)
    loaded = regcli.load(run.save("a"))
    assert loaded.tables["heatmap"]["panel"].tolist() == [title] * 2
    np.testing.assert_equal(loaded.tables, run.tables)
    assert (loaded.summary, loaded.config) == (run.summary, run.config)
    assert contents(loaded.save("b")) == contents(Path("a"))


@pytest.mark.parametrize("name", ["run", "fit", "load", "Run"])
def test_the_example_in_a_docstring_gives_what_it_shows(name):
    examples = doctest.DocTestParser().get_doctest(getattr(regcli, name).__doc__, {}, name, None, 0)
    outcome = doctest.DocTestRunner().run(examples)
    assert outcome.attempted > 0 and outcome.failed == 0


def test_bad_input_is_an_input_error():
    for settings in {"trails": 5}, {"jobs": 0}, {"lambda_": -1}, {"scheduler": ""}:
        with pytest.raises(regcli.InputError):
            regcli.run("heatmap", **settings)
    with pytest.raises(regcli.InputError, match=r"config='a\.yaml'"):
        regcli.run(Path("a.yaml"))
    with pytest.raises(regcli.InputError, match=r"no manifest\.json"):
        regcli.load(".")


def test_a_script_needs_no_main_guard_and_pays_only_for_what_it_uses(start):
    Path("script.py").write_text(
        "import sys, regcli\n"
        "print('numpy' in sys.modules)\n"
        "import regcli.parallel.workers as workers\n"
        "workers.START_AFTER_SECONDS = 0\n"
        "regcli.run('heatmap', jobs=2)\n"
        "print('matplotlib' in sys.modules)\n"
    )
    assert start("script.py").communicate() == ("False\nFalse\n", "")


@pytest.mark.parametrize(
    ("command", "shown"), [("heatmap --n=60 --qf=5 --trials=64", b" chunks"), ("fit points.csv", b"Fitting")]
)
def test_a_terminal_gets_a_progress_bar(regcli, points, command, shown):
    import termios

    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    assert regcli(*command.split(), capture_output=False, stderr=theirs).returncode == 0
    os.close(theirs)
    assert shown in os.read(ours, 1000)
    os.close(ours)


def test_a_fit_of_arrays_predicts():
    run = regcli.fit([-1, -1, 1, 1], [8, 8, 12, 12], degree=1, lambda_=4, task="regression")
    np.testing.assert_allclose(run.model.predict([0, 1]), [10, 11])


def test_a_saved_fit_of_a_data_frame_verifies_and_predicts(contents):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"price": rng.normal(size=40), "a": rng.normal(size=40), "g": ["u", "v"] * 20})
    run = regcli.fit(frame, "price")
    folder = run.save("fit")
    assert verify(folder, Options()).problems == ()
    loaded = regcli.load(folder)
    np.testing.assert_array_equal(loaded.model.predict(frame), run.model.predict(frame))
    assert verify(loaded.save("copy"), Options()).problems == ()
    np.testing.assert_equal(regcli.fit(frame[["a", "g"]], frame["price"]).tables, run.tables)


def test_frames_as_test_and_validation_rows_are_saved_with_their_categories():
    rng = np.random.default_rng(0)
    kinds, a = rng.integers(3, size=90), rng.normal(size=90)
    frame = pd.DataFrame(
        {"kind": pd.Categorical(kinds), "a": a, "y": a + (kinds == 1) + rng.normal(0, 0.1, 90)}
    )
    train, held, test = frame[:50], frame[50:70], frame[70:]
    run = regcli.fit(train, "y", validation=held, test=(test[["a", "kind"]], test["y"]))
    fits = run.tables["fit"]
    assert fits["e_test"][fits["chosen"]] == pytest.approx(
        np.mean((run.model.predict(test) - test["y"]) ** 2)
    )
    checked = verify(run.save("fit"), Options())
    assert (checked.problems, checked.note) == ((), "identical")
    assert pd.read_csv("fit/data-test.csv").shape == (20, 3)


def test_a_learner_without_weights_is_refitted_from_its_checked_data(points):
    x, y = np.loadtxt(points, delimiter=",", skiprows=1).T
    tree = {"learner": "sklearn.tree.DecisionTreeRegressor", "params": {"max_depth": [1, 2]}}
    expected = regcli.fit(x, y, **tree).model.predict(x)
    folder = regcli.fit(points, **tree).save("fit")
    np.testing.assert_allclose(regcli.load(folder).model.predict(x), expected)
    np.testing.assert_allclose(saved_model(folder).predict(x), expected)
    points.write_text(points.read_text() + "0,0\n")
    with pytest.raises(regcli.InputError, match="this input file has changed"):
        saved_model(folder).predict(x)


def test_the_data_of_a_saved_fit_outlives_any_later_run(contents, save):
    run = regcli.fit(np.random.default_rng(0).normal(size=(30, 3)))
    folder = run.save("fit")
    before = contents(folder)
    assert contents(run.save("fit")) == before
    execute(resolve(None, folder / "config.yaml", {}), Options(out=folder))
    assert (folder / "fit.csv").read_bytes() == before["fit.csv"]
    save(out=folder, force=True)
    assert (folder / "data.csv").read_bytes() == before["data.csv"]


def test_what_is_drawn_can_be_chosen_in_a_run_in_plot_and_in_python():
    settings = {"degree": "1:3", "n": 30, "trials": 64}
    run = regcli.run("degree-sweep", **settings)
    variance = run.tables["degree-sweep"]["variance"]
    lines = [line.get_ydata() for line in run.plot(y_axis="2*variance").axes[0].lines]
    assert any(np.array_equal(line, 2 * variance) for line in lines)

    (printed,) = redraw(run.save("run"), {"y_axis": "2*variance"}).finding
    assert "2·variance" in printed and printed.splitlines()[-1] in Path("run/summary.md").read_text()
    assert (
        regcli.run("degree-sweep", y_axis="2*variance", **settings).summary == f"{run.summary}\n\n{printed}"
    )
    assert verify(Path("run"), Options()).note == "identical"
    for wrong in {"y_axis": "varience"}, {"n": 40}:
        with pytest.raises(regcli.InputError):
            run.plot(**wrong)


def test_an_estimators_warning_is_counted_and_given_once():
    hurried = {"learner": "sklearn.svm.SVR", "params": {"max_iter": 1}, "target": "sin"}
    with pytest.warns(UserWarning) as caught:
        regcli.run("learning-curve", n=[20, 30], trials=32, jobs=1, **hurried)
    (warning,) = caught
    assert "this warning 64 times: ConvergenceWarning" in str(warning.message)


def test_a_missed_precision_is_a_warning():
    with pytest.warns(UserWarning, match="max_se"):
        regcli.run("heatmap", **SMALL | {"jobs": np.int64(1)}, max_se=1e-9)


SCRIPT = """
import glob, os, time, numpy as np, regcli, regcli.parallel.workers
from sklearn.base import BaseEstimator, RegressorMixin

class Mean(RegressorMixin, BaseEstimator):
    def fit(self, X, y):
        open(f"pid-{os.getpid()}", "w").close()
        while len(glob.glob("pid-*")) < 2:  # Wait for a worker to take part.
            time.sleep(0.01)
        os.write(1, b"" if os.getpid() == PARENT else b".")  # as C code prints
        self.mean_ = np.mean(y)
        return self

    def predict(self, X):
        return np.full(len(X), self.mean_)

PARENT = os.getpid()
regcli.parallel.workers.START_AFTER_SECONDS = 0
settings = dict(learner=Mean(), n=[10, 20], qf=2, trials=16)
run = regcli.run("learning-curve", jobs=2, **settings)
np.testing.assert_equal(run.tables, regcli.run("learning-curve", jobs=1, **settings).tables)
run.save("own")
run.save("own")
Mean.predict = lambda self, X: np.zeros(len(X))
try:
    regcli.run("learning-curve", jobs=1, **settings).save("own")
except regcli.InputError as error:
    print(error)
"""


def test_a_scripts_own_learner_runs_in_workers_and_its_folder_needs_no_code(start, contents):
    Path("script.py").write_text(SCRIPT)
    out, errors = start("script.py").communicate()
    assert ("add --force" in out, errors) == (True, "")
    assert {Path(name).suffix for name in contents(Path("own"))} == {".csv", ".json", ".md", ".png", ".yaml"}
    assert regcli.load("own").figures["learning-curve"]
    checked = verify(Path("own"), Options())
    assert checked.problems == ()
    assert "only its hashes can be checked" in checked.note and "python:Mean" in checked.note
