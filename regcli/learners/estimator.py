"""Any estimator with scikit-learn's interface as a learner: one fit for each data set and strength.

scikit-learn is imported only when such a learner is made, so a saved run opens without it.
"""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from importlib import import_module
from inspect import signature
from itertools import product
from typing import Any

import numpy as np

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
# Parameters of which a larger value gives a simpler fit. Ties and one-se go to the low end of any other.
RESTRAINING = """
    alpha ccp_alpha epsilon l2_regularization min_impurity_decrease min_samples_leaf min_samples_split
    min_weight_fraction_leaf n_neighbors radius reg_param shrink_threshold shrinkage tol var_smoothing
"""


def strength_of(key: str, values: tuple[float, ...]) -> Strength:
    """Describe a grid in `params` from its name and values alone."""
    return Strength(
        column_of(key),
        whole=all(isinstance(value, int) for value in values),
        restrains=key.rpartition("__")[2] in RESTRAINING.split(),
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
    try:
        base = import_module("sklearn.base")
    except ImportError:
        raise InputError(f"learner: {name} needs scikit-learn; run pip install 'regcli[sklearn]'") from None
    given = name.object if isinstance(name, Supplied) else _class_named(name)
    with blamed_on(name):
        return given() if isinstance(given, type) else base.clone(given, safe=False)


def _parameters(estimator: Any) -> dict[str, Any]:
    return dict(estimator.get_params()) if hasattr(estimator, "get_params") else {}


@contextmanager
def _running(name: str) -> Iterator[None]:
    """Warnings are off, since thousands of fits would each repeat them."""
    unchecked = import_module("sklearn").config_context(assume_finite=True)
    with blamed_on(name), warnings.catch_warnings(action="ignore"), unchecked:
        yield


class Estimator(Learner):
    keys = ("params",)
    losses = ("squared", "logistic")
    takes_inputs = True

    def __init__(self, name: str, settings: LearnerSettings, loss: str) -> None:
        self.name, template = str(name), _template(name)
        with blamed_on(name):
            known = _parameters(template)
            own = {key: value for key, value in settings.params if key in known}
            grids = {key: value for key, value in own.items() if isinstance(value, tuple)}
            chosen = [own | dict(zip(grids, values, strict=True)) for values in product(*grids.values())]
            self._unfitted = [_configured(template, parameters) for parameters in chosen]
            first = self._unfitted[0][0]
            self.classifies = _is_classifier(first)
            self.gives_log_odds = hasattr(first, "predict_proba")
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
        for estimator, _ in self._unfitted:
            given = {key.rpartition("__")[2]: value for key, value in _parameters(estimator).items()}
            epochs = given.get("max_iter") if "n_iter_no_change" in given else 0
            repeats = [count for count in (given.get("n_estimators"), epochs) if isinstance(count, int)]
            total += max([1, *repeats]) * (600 + points * terms / 5)
        return total

    def path(self, data: Data) -> Path:
        if self.classifies and (np.abs(data.y) != 1).any():
            raise InputError(
                f"learner: {self.name} is a classifier, but y is not two classes; use a regressor"
            )
        frame, shape = data.frame or np.asarray, (len(data.z), self.fits)
        with _running(self.name):
            signals = {cell: self._fit(data, *cell) for cell in np.ndindex(shape)}

        def predict(z: Floats) -> Floats:
            fits = np.empty((*shape, z.shape[1]))
            with _running(self.name):
                for (trial, strength), signal in signals.items():
                    fits[trial, strength] = signal(frame(z[trial % len(z)].copy()))
            return fits

        return FunctionPath(predict, np.zeros(shape, np.int8))

    def _fit(self, data: Data, trial: int, strength: int) -> Callable[[Any], Any]:
        """Return the function that predicts. An estimator gets copies, since it may overwrite its input."""
        x, y = (data.frame or np.asarray)(data.z[trial].copy()), data.y[trial]
        if self.classifies and (y == y[0]).all():  # which many classifiers refuse
            certain = -np.log(EPS) if self.gives_log_odds and self.loss == "logistic" else 1
            return lambda x: y[0] * certain
        # A deep copy is several times faster than clone and set_params, which inspect signatures.
        estimator, unseeded = deepcopy(self._unfitted[strength])
        for place, part in enumerate(unseeded):
            part.random_state = (place + (0 if data.seeds is None else int(data.seeds[trial]))) % 2**32
        weights = {} if data.row_weights is None else {self._weight_key: data.row_weights[trial]}
        estimator.fit(x, y.astype(int if self.classifies else float), **weights)
        return partial(self._signal, estimator)

    def _signal(self, estimator: Any, x: Any) -> Any:
        """Return the log-odds under logistic loss, and the expected label under squared loss, if known."""
        if self.gives_log_odds:
            negative, positive = np.transpose(estimator.predict_proba(x))
            if self.loss == "squared":
                return positive - negative
            return np.log(np.maximum(positive, EPS) / np.maximum(negative, EPS))
        scores = self.classifies and hasattr(estimator, "decision_function")
        return np.ravel((estimator.decision_function if scores else estimator.predict)(x))


def _configured(template: Any, parameters: dict[str, Any]) -> tuple[Any, list[Any]]:
    """Return a copy with these parameters, and it or those of its parts whose random_state is unset."""
    estimator = deepcopy(template)
    if parameters:
        plain = {
            key: value.items if isinstance(value, Several) else value for key, value in parameters.items()
        }
        estimator.set_params(**plain)
    parts = {"": estimator} | _parameters(estimator)
    unset = [key.rpartition("__") for key, value in parts.items() if value is None]
    return estimator, [parts[owner] for owner, _, key in unset if key == "random_state"]


def is_classifier(name: str) -> bool:
    with blamed_on(name):
        return _is_classifier(_template(name))


def _is_classifier(estimator: Any) -> bool:
    if hasattr(estimator, "__sklearn_tags__"):
        return bool(import_module("sklearn.base").is_classifier(estimator))
    return hasattr(estimator, "predict_proba") or hasattr(estimator, "decision_function")


def _weight_key(estimator: Any) -> str:
    """Return the keyword by which `fit` takes a weight for each row, if it does."""
    if steps := getattr(estimator, "steps", None):
        name, last = steps[-1]
        return f"{name}__{key}" if (key := _weight_key(last)) else ""
    return "sample_weight" if "sample_weight" in signature(estimator.fit).parameters else ""
