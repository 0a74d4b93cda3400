"""Folders saved by each release still load whole, plot, predict and verify.

Each archive has the script that made it.
"""

import csv
import io
import json
import re
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import regcli
from regcli.cli.commands import build
from regcli.experiments.resolve import resolve
from regcli.runs import verify as verifying
from regcli.runs.execute import Options, execute, redraw

# For each saved simulation, a table and a main estimate in it.
SIMULATIONS = {
    "0.1.0/twolearners": ("twolearners", "e_out_median"),
    "0.1.0/heatmap": ("heatmap", "overfit"),
    "0.1.0/heatmap-median": ("heatmap", "overfit_median"),
    "0.1.0/heatmap-classes": ("heatmap", "win_rate"),
    "0.1.0/lambda-sweep": ("optimum", "e_out"),
    "0.1.0/budget-sweep": ("lambda-sweep", "e_out"),
    "0.1.0/learning-curve": ("learning-curve", "e_out"),
    "0.1.0/degree-sweep": ("degree-sweep", "e_in"),
    "0.1.0/early-stopping": ("early-stopping", "e_out"),
    "0.1.0/weight-paths": ("weight-paths", "e_out"),
    "0.1.0/select": ("select", "e_out"),
    "0.2.0/twolearners": ("twolearners", "e_out_median"),
    "0.2.0/heatmap": ("heatmap", "overfit"),
    "0.2.0/heatmap-median": ("heatmap", "overfit_median"),
    "0.2.0/lambda-sweep": ("optimum", "e_out"),
    "0.2.0/features-sweep": ("lambda-sweep", "e_out"),
    "0.2.0/tree-sweep": ("lambda-sweep", "e_out"),
    "0.2.0/learning-curve": ("learning-curve", "e_out"),
    "0.2.0/degree-sweep": ("degree-sweep", "e_in"),
    "0.2.0/early-stopping": ("early-stopping", "e_out"),
    "0.2.0/bias-variance": ("bias-variance", "e_out"),
    "0.2.0/weight-paths": ("weight-paths", "e_out"),
    "0.2.0/select": ("select", "e_out"),
}
# For each saved fit, the arguments with which the release predicted.
FITS = {
    "0.1.0/fit-categories": ["data/shop.csv"],
    "0.1.0/fit-curve": ["data/curve-test.csv"],
    "0.1.0/fit-logistic": ["data/classes.csv"],
    "0.1.0/fit-squared-classes": ["data/classes.csv"],
    "0.1.0/fit-lasso-gaps": ["data/gaps.csv", "--drop-missing"],
    "0.1.0/fit-series": ["data/series.csv"],
    "0.2.0/fit-categories": ["data/shop.csv"],
    "0.2.0/fit-curve": ["data/wide-range.csv"],
    "0.2.0/fit-logistic": ["data/classes.csv"],
    "0.2.0/fit-three-classes": ["data/three.csv"],
    "0.2.0/fit-lasso-gaps": ["data/gaps.csv"],
    "0.2.0/fit-series": ["data/series.csv"],
    "0.2.0/fit-groups": ["data/visits.csv"],
    "0.2.0/fit-dated": ["data/dated.csv"],
    "0.2.0/fit-tree": ["data/shop.csv"],
    "0.2.0/fit-forest-gaps": ["data/gaps.csv"],
    "0.2.0/fit-neighbours": ["data/three.csv"],
    "0.2.0/fit-logistic-estimator": ["data/classes.csv"],
}


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    home = tmp_path_factory.mktemp("releases")
    for version in "0.1.0", "0.2.0":
        with tarfile.open(Path(__file__).with_name(f"release-{version}.tar.xz")) as archive:
            archive.extractall(home / version, filter="data")
    return home


@pytest.fixture
def release(releases, name):
    return releases / Path(name).parent


@pytest.fixture
def folder(release, name):
    shutil.copytree(release / "data", "data")
    run = Path("results", Path(name).name)
    return shutil.copytree(release / run, run)


def verify(folder):
    return verifying.verify(folder, Options(jobs=1))


def rows_of(text):
    """Read a table. Predictions for a file with semicolons have semicolons and decimal commas too."""
    if ";" in text.partition("\n")[0]:
        return list(csv.DictReader(io.StringIO(text.replace(",", ".")), delimiter=";"))
    return list(csv.DictReader(io.StringIO(text)))


def spoil(path, column):
    """Make the last finite number of a column wrong."""
    rows = rows_of(path.read_text(encoding="utf-8"))
    row = next(row for row in reversed(rows) if row[column] not in ("", "inf"))
    row[column] = repr(3 * float(row[column]) + 1)
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([row, *map(dict.values, rows)])


@pytest.mark.parametrize("name", [*SIMULATIONS, *FITS])
def test_it_loads_whole_plots_and_verifies(folder):
    run, manifest = regcli.load(folder), json.loads((folder / "manifest.json").read_bytes())
    assert run.summary == "\n\n".join([*manifest["finding"], *run.drawn_numbers])
    assert list(run.tables) == manifest["tables"]
    for name, table in run.tables.items():
        header, *rows = csv.reader(io.StringIO((folder / f"{name}.csv").read_text(encoding="utf-8")))
        assert {key: len(column) for key, column in table.items()} == dict.fromkeys(header, len(rows))
    assert folder / f"{manifest['experiment']}.svg" in redraw(folder, {}).figures
    checked = verify(folder)
    assert checked.problems == ()
    assert "none of its" not in checked.note


@pytest.mark.parametrize("name", ["0.2.0/explore"])
def test_a_saved_page_is_built_again(folder):
    pytest.importorskip("bokeh")
    assert folder / "index.html" in redraw(folder, {}).figures
    assert verify(folder).problems == ()


@pytest.mark.parametrize("name", FITS)
def test_a_model_predicts_the_same_numbers(folder, release, name):
    done = CliRunner().invoke(build(), ["predict", str(folder), *FITS[name]], catch_exceptions=False)
    then, now = rows_of((release / f"predictions/{folder.name}.csv").read_text()), rows_of(done.stdout)
    assert len(then) == len(now)
    for column in [key for key in then[0] if key.startswith(("prediction", "probability"))]:
        old, new = ([row[column] for row in rows] for rows in (then, now))
        if old != new:
            np.testing.assert_allclose(np.array(new, float), np.array(old, float), rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("name", [name for name in SIMULATIONS if name.startswith("0.1.0")])
def test_a_wrong_estimate_fails_with_its_hash_mended(folder, name, rehash):
    table, column = SIMULATIONS[name]
    spoil(folder / f"{table}.csv", column)
    rehash(folder)
    (problem,) = verify(folder).problems
    assert f"{table}.csv: row" in problem and f"column {column}" in problem


@pytest.mark.parametrize("name", [name for name in SIMULATIONS if re.match("0.1.0/(?!weight-paths)", name)])
def test_other_random_numbers_pass(folder, monkeypatch):
    def reseeded(experiment, file, given):
        return resolve(experiment, file, {"seed": 1})

    monkeypatch.setattr(verifying, "resolve", reseeded)
    checked = verify(folder)
    assert checked.problems == ()
    assert "made by regcli 0.1.0" in checked.note and "within their combined errors" in checked.note


@pytest.mark.parametrize("name", ["0.1.0/heatmap"])
def test_a_lost_row_fails(folder, rehash):
    table = folder / "heatmap.csv"
    table.write_bytes(b"".join(table.read_bytes().splitlines(True)[:-1]))
    rehash(folder)
    assert "it has 7 rows, but the rerun has 8" in verify(folder).problems[0]


@pytest.mark.parametrize("name", ["0.1.0/fit-categories", "0.1.0/fit-logistic", "0.2.0/fit-curve"])
@pytest.mark.parametrize("wrong", ["model.json", "points.csv"])
def test_a_wrong_model_or_prediction_fails_with_its_hash_mended(folder, rehash, wrong):
    if wrong == "points.csv":
        spoil(folder / wrong, "fitted")
    else:
        model = json.loads((folder / wrong).read_bytes())
        model["weights"][1] *= 1.01
        (folder / wrong).write_text(json.dumps(model))
    rehash(folder)
    assert "which model.json predicts for no row" in verify(folder).problems[0]


@pytest.mark.parametrize("name", ["0.1.0/fit-squared-classes"])
def test_a_wrong_weight_fails_with_its_hash_mended(folder, rehash):
    spoil(folder / "weights.csv", "weight")
    rehash(folder)
    assert "weights.csv: row 3" in verify(folder).problems[0]


@pytest.mark.parametrize("name", ["0.1.0/heatmap", "0.1.0/fit-categories", "0.2.0/select"])
def test_the_same_command_refreshes_it_in_place(folder):
    execute(resolve(None, folder / "config.yaml", {}), Options(folder, jobs=1))
    assert (verify(folder).problems, verify(folder).note) == ((), "identical")
