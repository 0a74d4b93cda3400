"""`regcli fit`: is a model of a user's data overfitting, and how much should it be regularised?

The steps are in `regcli.fitting`, and each returns a frozen value:

    read_dataset → plan (the questions) → run_search (cross-validate, choose) → diagnose → finding, tables
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from regcli.config.errors import InputError
from regcli.config.learner import Task
from regcli.config.settings import Config
from regcli.experiments.base import Report, Study
from regcli.fitting.candidate import Candidate, Fits
from regcli.fitting.dataset import read_dataset
from regcli.fitting.diagnosis import diagnose
from regcli.fitting.estimators import InputsCandidate
from regcli.fitting.finding import finding
from regcli.fitting.job import Job, candidates, plan, workload
from regcli.fitting.model import MODEL, FittedModel, Saved
from regcli.fitting.notes import warnings
from regcli.fitting.schema import MOST_TERMS
from regcli.fitting.search import run_search
from regcli.fitting.tables import tables
from regcli.learners.registry import make_learner
from regcli.tables.sheet import Sheet

# An error beyond float64 loses the selection and leaves an empty or infinite cell.
_quietly = np.errstate(over="ignore", invalid="ignore", divide="ignore")


@_quietly
def prepare(config: Config, sheet: Sheet | None = None, further: Mapping[str, Sheet] = {}) -> Study:
    """Read and check the data, and find the questions that they raise. No candidate is fitted yet.

    `sheet` takes the place of the file, and `further` that of the "validation" and "test" files.
    """
    assert config.fit
    data = read_dataset(config.fit, {**further, **({"file": sheet} if sheet else {})})
    job = plan(config.fit, data, config.seed)
    return Study((), lambda _results: analyse(job), workload(job))


@_quietly
def analyse(job: Job) -> Report:
    search = run_search(job)
    diagnosis = diagnose(search)
    printed, details = finding(diagnosis)
    found, files = tables(diagnosis), {MODEL: Saved.of(search).dumps()}
    return Report(found, printed, files, tuple(warnings(search)), details=details)


def load_model(text: str, place: str, training: Callable[[], tuple[Config, Sheet | None]]) -> FittedModel:
    """Read model.json. A learner that has no weights is refitted, for which `training` gives its data."""
    saved = Saved.loads(text, place)
    return FittedModel(saved, saved.model() if saved.weights else _refit(saved, *training()))


@_quietly
def _refit(saved: Saved, config: Config, sheet: Sheet | None) -> Fits:
    assert config.fit
    names = tuple(name for name in config.fit.learner if str(name) == saved.learner) or config.fit.learner
    settings = replace(config.fit, learner=names, validation=None, test=None)
    given = {"file": sheet} if sheet else {}
    found: list[Candidate]
    if saved.format > 2:
        found = candidates(plan(settings, read_dataset(settings, given), config.seed))
    else:  # version 0.2.0 gave an estimator indicators for every category, and one class at a time
        inputs = tuple(each.name for each in saved.schema.inputs)
        task: Task = "classification" if saved.schema.target.levels else "regression"
        data = read_dataset(
            replace(settings, x=inputs, y=saved.schema.target.name, task=task, max_levels=MOST_TERMS), given
        )
        found = [
            InputsCandidate(
                names[0], make_learner(names[0], settings, saved.loss), data.train, data.schema, config.seed
            )
        ]
    for candidate in found:
        for at in range(candidate.learner.fits):
            if (candidate.degree, candidate.strength(at)) == (saved.degree, saved.strength):
                return (candidate.alone(at) if candidate.learner.fits > 1 else candidate).fit()
    raise InputError(f"{MODEL} names a fit that config.yaml does not give; run regcli fit again")
