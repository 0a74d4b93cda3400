"""A user's own estimator as a candidate, judged exactly as it is.

It is given the user's own rows and labels, so on the same folds it predicts what scikit-learn's
`cross_val_predict` does. Only an estimator that refuses them gets numbers in their place, with a note.
"""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regcli.config.entries import Supplied
from regcli.config.errors import InputError
from regcli.config.fit import FitSettings
from regcli.fitting.candidate import EVERY, Candidate
from regcli.fitting.schema import Rows, Schema, class_of
from regcli.learners.base import Data, Fault, Faults, Path, Wrapper
from regcli.learners.estimator import Estimator, counting_warnings, is_classifier
from regcli.learners.registry import learner_class, make_learner
from regcli.tables.columns import Column
from regcli.tables.table import Floats, Ints

MOST_INDICATORS = 100  # for a column with many labels; the rarer labels share one

Inputs = Callable[[Rows], Any]  # turns rows into what the estimator is given


def estimator_candidate(
    name: str, settings: FitSettings, schema: Schema, train: Rows, seed: int
) -> Candidate:
    """Return the candidate for a learner that `takes_inputs`.

    An estimator is tried on all the training rows in the user's own form, and then in plainer ones.
    """
    learner = make_learner(name, settings, str(settings.loss))
    if learner_class(name) is not Estimator or (schema.target.levels and not is_classifier(name)):
        return InputsCandidate(name, learner, train, schema, seed)
    must_encode = bool(settings.screen) or settings.scale == "terms"
    if not isinstance(name, Supplied) and any(each.levels for each in schema.inputs):
        must_encode = True  # the estimators that a name can give take no text
    encodings = [True] if must_encode else [False, True]
    numberings = [False, True] if schema.target.levels else [False]
    refusals = []
    for encoded, numbered in product(encodings, numberings):
        candidate = EstimatorCandidate(name, learner, train, schema, seed, encoded, numbered)
        try:
            candidate.fit()
            return candidate
        except InputError as error:
            refusals.append(error)
    raise refusals[0]


@dataclass(frozen=True, eq=False)
class EstimatorCandidate(Candidate):
    schema: Schema
    seed: int
    encoded: bool  # whether it gets an array of numbers in place of the user's inputs
    numbered: bool  # whether it gets 0, 1, … in place of the user's labels

    @property
    def notes(self) -> list[str]:
        notes = []
        plain = all(each.kind == "numbers" and not each.gaps for each in self.schema.inputs)
        if self.encoded and not plain:
            notes.append(
                "the estimator cannot take the inputs as they are, so they were encoded: indicators for "
                "categories, days for dates, and the mean with an indicator for a missing number"
            )
        if self.numbered:
            notes.append("the estimator refused the labels, so the classes were numbered from 0")
        return notes

    @cached_property
    def labels(self) -> NDArray[Any]:
        """Each class as the user gave it, such as True, 2 or "yes", in the order of the target's levels."""
        assert self.train.origin
        sheet, taken, target = self.train.origin.sheet, self.train.origin.taken, self.schema.target
        if target.levels and sheet.given:
            first_rows = taken.kept[np.unique(target.places(taken.columns[-1]), return_index=True)[1]]
            return np.array(np.ravel(sheet.given.columns[sheet.find(target.name)])[first_rows].tolist())
        labels = np.array(target.levels)
        return labels.astype(int) if labels.dtype.kind == "f" and not (labels % 1).any() else labels

    @cached_property
    def fitted_labels(self) -> NDArray[Any]:
        return np.unique(self.labels, return_inverse=True)[1] if self.numbered else self.labels

    @property
    def estimator(self) -> Estimator:
        """The learner without its processing, which `fit` does itself."""
        learner = self.learner
        while isinstance(learner, Wrapper):
            learner = learner.inner
        assert isinstance(learner, Estimator)
        return learner

    def fit(self, rows: Ints | None = None) -> "EstimatorFits":
        return self._whole if rows is None else self._fit(self.train[rows])

    @cached_property
    def _whole(self) -> "EstimatorFits":
        return self._fit(self.train)

    def _fit(self, train: Rows) -> "EstimatorFits":
        from sklearn.utils.class_weight import compute_sample_weight

        estimator, settings = self.estimator, self.learner.settings
        inputs = self._inputs(train)
        y = self.fitted_labels[class_of(train.y)] if estimator.classifies else train.y[:, 0]
        weights = compute_sample_weight("balanced", class_of(train.y)) if settings.class_weight else None
        # Where the number of iterations is what varies, stopping early is the point.
        stops_early = any(key.endswith("max_iter") and np.ptp(each) for key, each in estimator.grid.items())
        fitted, fault = [], np.zeros(estimator.fits, np.int8)
        for strength in range(estimator.fits):
            with counting_warnings() as warned, estimator.running():
                fitted.append(estimator.fit_one(strength, inputs(train), y.copy(), self.seed, weights))
            self.warnings.update(warned)
            if not stops_early and any(text.startswith("ConvergenceWarning") for text in warned):
                fault[strength] = Fault.UNCONVERGED
        return EstimatorFits(self, inputs, fitted, fault)

    def _inputs(self, train: Rows) -> Inputs:
        settings, given = self.learner.settings, partial(_as_given, self.schema)
        if self.encoded:
            return _encoder(self.schema, train, settings.scale == "terms", settings.screen)
        if self.estimator.takes_kernel:  # its columns are rows too, of which it may see only these
            assert train.origin
            columns = train.origin.taken.kept[train.origin.at]
            return lambda rows: np.asarray(given(rows))[:, columns]
        if isinstance(self.name, Supplied):
            return lambda rows: given(rows) if rows.origin else _like(given(self.train[:1]), rows.x)
        # A name must give the same fits when its run is repeated from a file, so it gets an array.
        complete, mean = ~np.isnan(self.train.x).any(axis=0), self.train.x.mean(axis=0)
        return lambda rows: np.where(np.isnan(rows.x) & complete, mean, rows.x)[:, self.schema.numbers]


@dataclass(frozen=True)
class EstimatorFits:
    candidate: EstimatorCandidate
    inputs: Inputs
    estimators: list[Any]  # one for each strength
    fault: Faults

    def signal(self, rows: Rows, at: slice = EVERY) -> Floats:
        learner, labels = self.candidate.estimator, self.candidate.fitted_labels
        with counting_warnings() as warned, learner.running():
            signals = [learner.signal(each, self.inputs(rows), labels) for each in self.estimators[at]]
        self.candidate.warnings.update(warned)
        return np.stack(signals, axis=1)


def _as_given(schema: Schema, rows: Rows) -> Any:
    """Return these rows of the user's own frame, array or sparse matrix."""
    from sklearn.utils import _safe_indexing, indexable  # both are public, despite the underscore

    assert rows.origin
    sheet, taken, at = rows.origin.sheet, rows.origin.taken, rows.origin.at
    columns = taken.columns[: len(schema.inputs)]
    if sheet.given is None or isinstance(sheet.given.table, Mapping):
        return _framed([column[at] for column in columns])
    table = sheet.given.table
    table = np.asarray(table) if isinstance(table, list | tuple) else indexable(table)[0]
    table, places = _safe_indexing(table, taken.kept[at]), [sheet.find(each.name) for each in columns]
    if len(getattr(table, "shape", ())) < 2 or places == list(range(table.shape[1])):
        return table
    return _safe_indexing(table, places, axis=1)


def _like(table: Any, x: Floats) -> Any:
    """Return numbers that regcli made, such as the grid of a figure, as the same kind of table."""
    import narwhals as nw

    if not hasattr(table, "columns"):
        return x[:, : table.shape[1]] if np.ndim(table) > 1 else x[:, 0]
    frame = nw.from_native(table, eager_only=True)
    columns = dict(zip(frame.columns, x.T, strict=False))
    return nw.from_dict(columns, backend=frame.implementation).to_native()


def _framed(columns: list[Column]) -> Any:
    """Return columns of a file as a pandas frame, or as an array where pandas is not installed."""
    cells = {
        each.name: each.values if each.numeric else np.where(each.missing, np.nan, each.values.astype(object))
        for each in columns
    }
    if find_spec("pandas"):
        return import_module("pandas").DataFrame(cells)
    return np.column_stack(list(cells.values()))


def _encoder(schema: Schema, train: Rows, standardise: bool, screen: int | None) -> Inputs:
    """Learn from these rows alone how to turn inputs into an array of numbers with no gaps."""
    from sklearn.compose import make_column_transformer
    from sklearn.feature_selection import SelectKBest, f_classif, f_regression
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    # A column with many labels is one input, which holds the number of its label.
    many = [span.start for each, span in zip(schema.inputs, schema.spans, strict=True) if each.is_label]
    indicators = OneHotEncoder(handle_unknown="ignore", max_categories=MOST_INDICATORS, sparse_output=False)
    steps = [make_column_transformer((indicators, many), remainder=SimpleImputer(keep_empty_features=True))]
    if screen:
        steps.append(SelectKBest(f_classif if schema.target.levels else f_regression, k=screen))
    if standardise:
        steps.append(StandardScaler())
    with warnings.catch_warnings(action="ignore"):  # about constant columns, which screening ranks last
        pipeline = make_pipeline(*steps).fit(
            train.x, class_of(train.y) if schema.target.levels else train.y[:, 0]
        )
    return lambda rows: pipeline.transform(rows.x)


@dataclass(frozen=True, eq=False)
class InputsCandidate(Candidate):
    """A learner that takes encoded inputs, and is fitted to each class against the rest.

    This serves a user's `Learner`, a regressor on classes, and the estimators that version 0.2.0 saved.
    """

    schema: Schema
    seed: int

    def fit(self, rows: Ints | None = None) -> "PathFits":
        train = self.train if rows is None else self.train[rows]
        inputs = _encoder(self.schema, train, self.learner.settings.scale == "terms", screen=None)
        z = np.tile(inputs(train), (self.schema.outputs, 1, 1))
        seeds = np.full(len(z), self.seed % 2**32)
        with counting_warnings() as warned:
            path = self.learner.path(Data(z, train.y.T.copy(), np.ones(z.shape[2]), len(train), seeds=seeds))
        self.warnings.update(warned)
        return PathFits(inputs, path, path.fault.max(axis=0))


@dataclass(frozen=True)
class PathFits:
    inputs: Inputs
    path: Path  # one trial for each output
    fault: Faults

    def signal(self, rows: Rows, at: slice = EVERY) -> Floats:
        return self.path.predict(self.inputs(rows)[None]).T[:, at]
