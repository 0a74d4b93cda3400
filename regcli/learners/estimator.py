"""Any estimator with scikit-learn's interface as a learner: one fit for each data set and strength.

The estimator is used as it is. Its classes come from `predict`, and its probabilities from `predict_proba`.
scikit-learn is imported only when such a learner is made, since that takes longer than most runs.
"""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import deepcopy
from importlib import import_module
from inspect import signature
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regcli.config.entries import Supplied
from regcli.config.errors import InputError, quote, suggest
from regcli.config.learner import LearnerSettings, Several, column_of
from regcli.learners.base import EPS, Data, FunctionPath, Learner, Path, Strength
from regcli.learners.supplied import blamed_on
from regcli.tables.table import Floats

# Those of scikit-learn's modules that hold regressors or classifiers. A name imports nothing else.
MODULES = """
    calibration compose cross_decomposition discriminant_analysis dummy ensemble gaussian_process isotonic
    kernel_ridge linear_model naive_bayes neighbors neural_network semi_supervised svm tree
"""


def strength_of(key: str, values: tuple[float, ...]) -> Strength:
    """Describe a grid in `params` from its name and values alone."""
    return Strength(
        column_of(key),
        whole=all(isinstance(value, int) for value in values),
        restrains=None,  # the training errors will show which end is simpler
        log=min(values) > 0 and max(values) >= 100 * min(values),
    )


def _class_named(name: str) -> Any:
    _, module, title = name.split(".")
    if module not in MODULES.split():
        raise InputError(f"learner: sklearn.{module} has no estimators; {suggest(module, MODULES.split())}")
    base = import_module("sklearn.base")
    kinds = {
        key: kind
        for key, kind in vars(import_module(f"sklearn.{module}")).items()
        if isinstance(kind, type)
        and issubclass(kind, (base.RegressorMixin, base.ClassifierMixin))
        and kind.__module__.startswith(f"sklearn.{module}")
    }
    if title not in kinds:
        remedy = suggest(title, kinds)
        raise InputError(f"learner: sklearn.{module} has no regressor or classifier {quote(title)}; {remedy}")
    return kinds[title]


def _template(name: str) -> Any:
    """Return an estimator that is not fitted, and that the user's own object shares nothing with."""
    from sklearn.base import clone

    given = name.object if isinstance(name, Supplied) else _class_named(name)
    with blamed_on(name):
        return given() if isinstance(given, type) else clone(given, safe=False)


def _parameters(estimator: Any) -> dict[str, Any]:
    return dict(estimator.get_params()) if hasattr(estimator, "get_params") else {}


_WARNINGS: ContextVar[Counter[str] | None] = ContextVar("warnings", default=None)
_ZERO_ONE = np.array([0, 1])  # the labels of the classes −1 and 1 in a simulation


@contextmanager
def counting_warnings() -> Iterator[Counter[str]]:
    """Count the warnings that estimators give. None is shown, since thousands of fits may repeat one."""
    counts: Counter[str] = Counter()
    token = _WARNINGS.set(counts)
    try:
        yield counts
    finally:
        _WARNINGS.reset(token)


class Estimator(Learner):
    keys = ("params",)
    losses = ("squared", "logistic")
    takes_inputs = True

    def __init__(self, name: str, settings: LearnerSettings, loss: str) -> None:
        self.name, template = str(name), _template(name)
        self._is_named = not isinstance(name, Supplied)
        with blamed_on(name):
            known = _parameters(template)
            own = {key: value for key, value in settings.params if key in known}
            grids = {key: value for key, value in own.items() if isinstance(value, tuple)}
            chosen = [own | dict(zip(grids, values, strict=True)) for values in product(*grids.values())]
            self._unfitted = [_configured(template, parameters) for parameters in chosen]
            first = self._unfitted[0]
            self.classifies = _is_classifier(first)
            self.takes_kernel = _has_tags(first) and first.__sklearn_tags__().input_tags.pairwise
            self.gives_log_odds = self.classifies and hasattr(first, "predict_proba")
        self.strengths = tuple(strength_of(key, values) for key, values in grids.items())
        self._weight_key = _weight_key(first)
        self.weighs_rows = bool(self._weight_key)
        super().__init__(settings, loss)

    @classmethod
    def parameters(cls, name: str) -> list[str]:
        with blamed_on(name):
            return list(_parameters(_template(name)))

    def cost(self, points: int, terms: int) -> float:
        """Each member of an ensemble, and every few epochs, costs about as much as one tree."""
        total = 0.0
        for estimator in self._unfitted:
            given = {key.rpartition("__")[2]: value for key, value in _parameters(estimator).items()}
            epochs = given.get("max_iter") if "n_iter_no_change" in given else 0
            repeats = [count for count in (given.get("n_estimators"), epochs) if isinstance(count, int)]
            total += max([1, *repeats]) * (600 + points * terms / 5)
        return total

    def path(self, data: Data) -> Path:
        from sklearn import config_context

        # Simulated inputs are finite, but a step of a user's own pipeline may make NaN of them.
        finite = self._is_named
        if self.classifies and (np.abs(data.y) != 1).any():
            raise InputError(
                f"learner: {self.name} is a classifier, but y is not two classes; use a regressor"
            )
        labels = (data.y > 0).astype(int) if self.classifies else data.y
        fitted = {}
        with self.running(), config_context(assume_finite=finite):
            for trial, strength in np.ndindex(len(data.z), self.fits):
                seed = 0 if data.seeds is None else int(data.seeds[trial])
                weights = None if data.row_weights is None else data.row_weights[trial]
                # An estimator gets copies, since it may overwrite its input.
                x, y = data.z[trial].copy(), labels[trial].copy()
                with config_context(skip_parameter_validation=trial > 0):  # the first trial checks them
                    fitted[trial, strength] = self.fit_one(strength, x, y, seed, weights)

        def predict(z: Floats) -> Floats:
            fits = np.empty((len(data.z), self.fits, z.shape[1]))
            with self.running(), config_context(assume_finite=finite):
                for (trial, strength), estimator in fitted.items():
                    fits[trial, strength] = self._signed(estimator, z[trial % len(z)])
            if np.isnan(fits).any():
                raise InputError(f"learner: {self.name} predicted NaN; it must predict at every input")
            return fits

        return FunctionPath(predict, np.zeros((len(data.z), self.fits), np.int8))

    @contextmanager
    def running(self) -> Iterator[None]:
        """Turn the estimator's exceptions into one message, and count its warnings."""
        with blamed_on(self.name), warnings.catch_warnings(record=True, action="always") as caught:
            yield
        if (counts := _WARNINGS.get()) is not None:
            for each in caught:
                # Figures that vary from fit to fit, such as a duality gap, would keep like warnings apart.
                first_line = str(each.message).strip().partition("\n")[0]
                text = re.sub(r"\b\d+(\.\d+)?(e[+-]?\d+)?\b", "…", first_line)
                counts[f"{each.category.__name__}: {text[:200]}"] += 1

    def fit_one(self, strength: int, x: Any, y: NDArray[Any], seed: int, weights: Floats | None) -> Any:
        """Return a fitted copy of the estimator. Call this and `signal` while `running`."""
        if self.classifies and (y == y[0]).all():  # many classifiers refuse a single class
            return import_module("sklearn.dummy").DummyClassifier().fit(x, y)
        # A deep copy is several times faster than clone, and its memo lists every part, even a splitter.
        parts: dict[int, Any] = {}
        estimator = deepcopy(self._unfitted[strength], parts)
        unseeded = [part for part in parts.values() if getattr(part, "random_state", 0) is None]
        for place, part in enumerate(unseeded):
            part.random_state = (seed + place) % 2**32
        estimator.fit(x, y, **({} if weights is None else {self._weight_key: weights}))
        return estimator

    def signal(self, estimator: Any, x: Any, labels: NDArray[Any]) -> Floats:
        """Return a fit's predictions, as (rows, outputs).

        A regressor has one output. A classifier has a score for each of the `labels`, or of two for the
        second alone, and then the place of the class that it predicts. The score is the log-odds under
        logistic loss and the expected label of ±1 under squared loss.
        """
        predicted = np.reshape(np.asarray(estimator.predict(deepcopy(x))), (-1, 1))
        if not self.classifies:
            return predicted.astype(float)
        is_predicted = predicted == labels
        scores = np.where(is_predicted, 1.0, -1.0)
        learnt = np.asarray(getattr(estimator, "classes_", np.sort(labels)))
        to_labels = learnt[:, None] == labels  # a fold may lack a class
        if self.gives_log_odds:
            own = np.asarray(estimator.predict_proba(deepcopy(x)), float) @ to_labels
            others = own @ (1 - np.eye(len(labels)))  # unlike 1 − p, this keeps its digits near p = 1
            log_odds = np.log(np.maximum(own, EPS) / np.maximum(others, EPS))
            scores = log_odds if self.loss == "logistic" else own - others
        elif len(labels) == 2 and hasattr(estimator, "decision_function"):
            scores = np.outer(estimator.decision_function(deepcopy(x)), [-1, 1]) @ to_labels
        return np.column_stack([scores[:, 1:] if len(labels) == 2 else scores, is_predicted.argmax(axis=1)])

    def _signed(self, estimator: Any, x: Floats) -> Floats:
        """A simulation takes the sign for the class, so a score on the other side of 0 is moved to it."""
        signal = self.signal(estimator, x, _ZERO_ONE)
        if not self.classifies:
            return signal[:, 0]
        score, positive = signal.T
        return np.asarray(np.where(positive, np.maximum(score, EPS), np.minimum(score, 0)))


def _configured(template: Any, parameters: dict[str, Any]) -> Any:
    estimator = deepcopy(template)
    plain = {key: value.items if isinstance(value, Several) else value for key, value in parameters.items()}
    if plain:
        estimator.set_params(**plain)
    return estimator


def is_classifier(name: str) -> bool:
    with blamed_on(name):
        return _is_classifier(_template(name))


def _has_tags(estimator: Any) -> bool:
    """Any object with `fit` and `predict` will do, but only scikit-learn's kind describe themselves."""
    return hasattr(estimator, "__sklearn_tags__")


def _is_classifier(estimator: Any) -> bool:
    if _has_tags(estimator):
        return bool(import_module("sklearn.base").is_classifier(estimator))
    return hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")


def _weight_key(estimator: Any) -> str:
    """Return the keyword by which `fit` takes a weight for each row, if it does."""
    if steps := getattr(estimator, "steps", None):
        name, last = steps[-1]
        return f"{name}__{key}" if (key := _weight_key(last)) else ""
    return "sample_weight" if "sample_weight" in signature(estimator.fit).parameters else ""
