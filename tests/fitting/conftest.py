"""The real commands, flags and folders, in this process and without figures, which cost most of a run."""

import csv
import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from regcli.cli.commands import build
from regcli.tables.saved import read_csv


@dataclass
class Fitted:
    folder: Path
    out: str
    err: str

    def __getitem__(self, name):
        return read_csv(self.folder / f"{name}.csv")

    @property
    def summary(self):
        return (self.folder / "summary.md").read_text(encoding="utf-8").replace("\\", "")

    @property
    def diagnosis(self):
        return {name: values.item() for name, values in self["diagnosis"].items()}

    @property
    def checks(self):
        return dict(zip(self["checks"]["check"].tolist(), self["checks"]["column"].tolist(), strict=True))

    @property
    def weights(self):
        return dict(zip(self["weights"]["term"].tolist(), self["weights"]["weight"].tolist(), strict=True))

    @property
    def chosen(self):
        table = self["fit"]
        return {name: values[table["chosen"]].item() for name, values in table.items()}


@pytest.fixture(autouse=True)
def without_trees(request, monkeypatch):
    """Boosted trees cost more than the rest of a small fit, so a test must ask for `with_trees`."""
    if "with_trees" not in request.fixturenames:
        monkeypatch.setattr("regcli.fitting.diagnosis.tree_rivals", lambda search: [])


@pytest.fixture
def with_trees():
    pass


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Bad input surfaces as the InputError that the process would print."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("regcli.plots.fit.figures", lambda config, tables: {})

    def run(*arguments):
        result = CliRunner().invoke(build(), list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result

    return run


@pytest.fixture
def data(tmp_path):
    """Save text, or columns, as a file."""

    def save(content, name="data.csv"):
        if isinstance(content, dict):
            columns = [np.asarray(column).tolist() for column in content.values()]
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows([content, *zip(*columns, strict=True)])
            content = text.getvalue()
        (tmp_path / name).write_text(content, encoding="utf-8")
        return tmp_path / name

    return save


@pytest.fixture
def fit(command, data):
    def run(source, flags="", *more):
        result = command("fit", source if isinstance(source, Path) else data(source), *flags.split(), *more)
        return Fitted(Path(result.stdout.splitlines()[-1]).absolute(), result.stdout, result.stderr)

    return run


@pytest.fixture
def predict(command, data):
    def run(fitted, source):
        file = source if isinstance(source, Path) else data(source, "new.csv")
        return list(csv.DictReader(io.StringIO(command("predict", fitted.folder, file).stdout)))

    return run
