"""`regcli fit`: is a model of a user's data overfitting, and how much should it be regularised?"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from regcli.config.errors import InputError
from regcli.config.settings import Config
from regcli.experiments.base import Report, Study
from regcli.fitting.candidate import Fits
from regcli.fitting.dataset import read_dataset
from regcli.fitting.diagnosis import diagnose
from regcli.fitting.finding import finding, warnings
from regcli.fitting.model import MODEL, FittedModel, Saved
from regcli.fitting.search import Job, candidates, plan, run_search
from regcli.fitting.splits import Splitter
from regcli.fitting.tables import tables
from regcli.tables.sheet import Sheet
from regcli.tables.table import Arrays

# An error beyond float64 loses the selection and leaves an empty or infinite cell.
_quietly = np.errstate(over="ignore", invalid="ignore", divide="ignore")


def prepare(config: Config, sheet: Sheet | None = None, further: Mapping[str, Sheet] = {}) -> Study:
    """Read and check the data. Nothing is fitted yet.

    `sheet` takes the place of the file, and `further` that of the "validation" and "test" files.
    """
    job, splitter = _read(config, sheet, further)

    @_quietly
    def report(_results: Sequence[Arrays]) -> Report:
        search = run_search(job)
        diagnosis = diagnose(search, splitter)
        (printed, details), files = finding(diagnosis), {MODEL: Saved.of(*search.chosen).dumps()}
        return Report(tables(diagnosis), printed, files, tuple(warnings(search)), details=details)

    return Study((), report)


def load_model(text: str, place: str, training: Callable[[], tuple[Config, Sheet | None]]) -> FittedModel:
    """Read model.json. A learner that has no weights is refitted, for which `training` gives its data."""
    saved = Saved.loads(text, place)
    return FittedModel(saved, saved.polynomial() if saved.weights else _refit(saved, *training()))


def _refit(saved: Saved, config: Config, sheet: Sheet | None) -> Fits:
    assert config.fit
    names = tuple(name for name in config.fit.learner if str(name) == saved.learner)
    settings = replace(config.fit, learner=names or config.fit.learner, validation=None, test=None)
    job, _ = _read(replace(config, fit=settings), sheet, {})
    for candidate in candidates(job):
        for at in range(candidate.learner.fits):
            if (candidate.degree, candidate.strength(at)) == (saved.degree, saved.strength):
                return candidate.alone(at).fit()
    raise InputError(f"{MODEL} names a fit that config.yaml does not give; run regcli fit again")


@_quietly
def _read(config: Config, sheet: Sheet | None, further: Mapping[str, Sheet]) -> tuple[Job, Splitter]:
    assert config.fit
    data = read_dataset(config.fit, {**further, **({"file": sheet} if sheet else {})})
    split = Splitter(config.fit, data, config.seed)
    return plan(config.fit, data, split.folds, config.seed, split.selector, split.holdout), split
