"""What someone else's folder or config cannot do: one test for each statement in docs/reproducibility.md.

Planted code only leaves a file named "marker".
"""

import json
import os
from pathlib import Path

import pytest
from joblib import parallel_config

import regcli
from regcli import InputError
from regcli.experiments.resolve import resolve
from regcli.runs.execute import Options, execute, redraw
from regcli.runs.saved import saved_model
from regcli.runs.verify import verify

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs links, pipes and devices")


@pytest.fixture
def fitted(points):
    return regcli.fit(points, degree=1).save("fit")


def test_no_process_imports_from_the_working_folder(regcli, points):
    bagging = {"learner": "sklearn.ensemble.BaggingRegressor", "params": {"n_jobs": 2, "n_estimators": 2}}
    with parallel_config(backend="threading"):
        execute(resolve("fit", None, {"file": points, "folds": 2, **bagging}), Options(Path("run")))
    for module in "joblib", "numpy", "multiprocessing", "click":
        Path(f"run/{module}.py").write_text("open('marker', 'w').close()")
    done = regcli("predict", ".", "../points.csv", cwd="run")
    assert done.returncode == 0, done.stderr
    assert not Path("run/marker").exists()


def test_a_matplotlibrc_in_the_working_folder_is_not_read(regcli, save):
    folder = save().folder
    (folder / "matplotlibrc").write_text("no.such.key: 1\n")  # matplotlib complains of it when it reads it.
    done = regcli("plot", ".", cwd=folder)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize(
    "learner", ["os.system", "sklearn.datasets.fetch_openml", "sklearn.pipeline.Pipeline", "python:os.system"]
)
def test_a_config_can_name_only_regressors_and_classifiers(points, learner):
    Path("run.yaml").write_text(f'experiment: fit\nfile: points.csv\nlearner: "{learner}"\n')
    with pytest.raises(InputError, match="learner"):
        regcli.run(config="run.yaml")


@pytest.mark.parametrize(
    "line",
    [
        "target: !!python/object/apply:os.mkdir [marker]",
        "target: \"__import__('os').mkdir('marker')\"",
        "learner: sklearn.neighbors.KNeighborsRegressor\nparams: {weights: os.mkdir}",
        'learner: sklearn.neighbors.KNeighborsRegressor\nparams: {weights: "python:os.mkdir"}',
        "out: marker",
        "scheduler: marker",
    ],
)
def test_a_config_holds_no_code_and_names_no_destination(line):
    Path("run.yaml").write_text(f"experiment: learning-curve\nn: 20\ntrials: 2\n{line}\n")
    with pytest.raises(InputError, match=r"run\.yaml:\d"):
        regcli.run(config="run.yaml")
    assert not Path("marker").exists()


@pytest.mark.parametrize("key", ["file", "test"])
@pytest.mark.parametrize("path", ["/dev/zero", "pipe", '"-"'])
def test_only_the_command_line_can_name_a_pipe_or_a_device(key, path):
    os.mkfifo("pipe")
    Path("run.yaml").write_text(f"experiment: fit\n{key}: {path}\n")
    with pytest.raises(InputError, match="only the command line can name a pipe or a device"):
        resolve(None, "run.yaml", {})


@pytest.mark.parametrize("planted", ["", "run.stage", "run.lock", "run.stage/heatmap.png", "checkpoint-0"])
def test_a_link_in_the_hidden_folder_is_not_followed(save, contents, planted):
    folder, elsewhere = save(out=Path("run")).folder, Path("elsewhere").absolute()
    elsewhere.mkdir()
    (elsewhere / "heatmap.png").write_text("precious")
    link = Path(".run.partial", planted)
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(elsewhere / "heatmap.png" if link.suffix in (".lock", ".png") else elsewhere)
    with pytest.raises(InputError, match="this is a link"):
        redraw(folder, {})
    assert contents(elsewhere) == {"heatmap.png": b"precious"}


def test_a_link_in_place_of_a_figure_is_set_aside_and_not_written_through(save):
    figure = save().folder / "heatmap.png"
    Path("precious").write_text("precious")
    figure.unlink()
    figure.symlink_to(Path("precious").absolute())
    assert "is not an ordinary file" in verify(figure.parent, Options()).problems[0]
    redraw(figure.parent, {})
    assert Path("precious").read_text() == "precious"
    assert figure.read_bytes().startswith(b"\x89PNG")


def test_a_link_under_results_is_followed_only_if_the_user_names_it(save):
    Path("elsewhere").mkdir()
    Path("results").mkdir()
    Path("results/heatmap").symlink_to("../elsewhere")
    with pytest.raises(InputError, match=r"this is a link.*--out"):
        save()
    assert not list(Path("elsewhere").iterdir())
    save(out=Path("results/heatmap"))
    assert Path("elsewhere/heatmap.csv").exists()


@pytest.mark.parametrize("name", ["manifest.json", "config.yaml", "summary.md", "heatmap.csv"])
def test_a_runs_own_files_must_be_ordinary_files(save, name):
    path = save().folder / name
    for plant in os.mkfifo, lambda path: path.symlink_to("/dev/zero"):
        path.unlink()
        plant(path)
        with pytest.raises(InputError, match="a link or a special file"):
            regcli.load(path.parent)
        assert "a link or a special file" in verify(path.parent, Options()).problems[0]


@pytest.mark.parametrize(
    "change",
    [
        {"texts": ["sitecustomize.py"]},
        {"tables": ["../heatmap"]},
        {"requested": ["../precious.png"]},
        {"setup": {"regcli": "\x1b[2J"}},
    ],
)
def test_a_manifest_names_only_results_inside_its_folder(save, change):
    path = save().folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match="regcli did not write it"):
        regcli.load(path.parent)


def test_an_edited_model_is_refused(regcli, fitted):
    model = json.loads((fitted / "model.json").read_text())
    model["weights"][0] += 1
    (fitted / "model.json").write_text(json.dumps(model))
    done = regcli("predict", fitted, "points.csv")
    assert (done.returncode, done.stdout) == (2, "")
    assert "model.json: it has changed since the run" in done.stderr


def test_a_model_is_not_refitted_from_edited_settings(fitted):
    config = fitted / "config.yaml"
    config.write_text(config.read_text().replace("seed: 0", "seed: 1"))
    with pytest.raises(InputError, match="a setting that changes the numbers has been edited"):
        saved_model(fitted)
