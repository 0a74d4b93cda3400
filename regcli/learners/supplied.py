"""A user's own learner: its declarations are tried on random data, and its failures become one message."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from regcli.config.errors import InputError
from regcli.config.learner import LearnerSettings
from regcli.learners.base import (
    LAMBDA,
    Data,
    FunctionPath,
    Learner,
    LinearModel,
    LinearSmoother,
    Path,
    Smoother,
    TailTheory,
    WeightPath,
    Wrapper,
)
from regcli.learners.solvers.algebra import triangle
from regcli.tables.table import Floats

# Two fits are the same within this share of their largest value, which leaves room for an iterative solver.
AGREEMENT = 1e-4
MOST_TRIED_TERMS = 30  # which keeps the trial quick


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    """Report an exception in other people's code as bad input. In Python it remains the cause."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        reason = " ".join(str(error).strip().partition("\n")[0].split())[:400]
        raise InputError(f"learner: {name} raised {type(error).__name__}: {reason}") from error


def checked(kind: type[Learner], name: str, settings: LearnerSettings, loss: str) -> Learner:
    """Return the learner, or raise InputError if it declares something that its fits contradict."""
    with blamed_on(name):
        inner = kind.make(settings, loss)
    inner.name = str(name)
    if not isinstance(inner, kind) and _definer(kind, "make").__module__.startswith("regcli."):
        raise InputError(
            f"learner: with these settings, the class that {name} extends fits without its methods; "
            "subclass LinearModel instead"
        )
    # A class that overrides the fit of a smoother, and not its factorisation, is no longer one.
    kind = type(inner)
    smooths = isinstance(inner, LinearSmoother) and all(
        issubclass(_definer(kind, "factorise"), _definer(kind, method)) for method in ("path", "fit")
    )
    if smooths:
        learner: Learner = _CheckedSmoother(inner)
    elif isinstance(inner, LinearModel):
        learner = _CheckedModel(inner)
    else:
        learner = _Checked(inner)
    if claim := _false_claim(learner):
        raise InputError(f"learner: {name} {claim}, but its fits to random data say otherwise; drop that")
    return learner


def _definer(kind: type, method: str) -> type:
    """Return the class from which `kind` gets this method."""
    return next(each for each in kind.__mro__ if method in vars(each))


def _false_claim(learner: Learner) -> str:
    """Name a declaration that the learner's fits to random data contradict, if there is one."""
    if not (isinstance(learner, LinearSmoother) or learner.needs_only_gram or learner.is_ridge):
        return ""
    data = _random_data(learner)
    fits = learner.path(data).predict(data.z)

    def differ(others: Floats) -> bool:
        return not (np.abs(others - fits).max(axis=(1, 2)) <= AGREEMENT * np.abs(fits).max(axis=(1, 2))).all()

    if isinstance(learner, LinearSmoother):
        blind = learner.smoother(replace(data, y=np.zeros_like(data.y)))
        if differ(blind.weights(data.y) @ data.z.mT):
            return "is a LinearSmoother"
    if learner.needs_only_gram:
        z, y = triangle(data.z, data.y)
        if differ(learner.path(replace(data, z=z, y=y)).predict(data.z)):
            return "declares needs_only_gram"
    if learner.is_ridge:
        lam = learner.grid.get(LAMBDA.key, np.full(learner.fits, np.nan))
        gram = (data.z.mT @ data.z)[:, None] + lam[:, None, None] * np.diag(data.gamma)
        if differ(np.linalg.solve(gram, (data.z.mT @ data.y[..., None])[:, None])[..., 0] @ data.z.mT):
            return "declares is_ridge"
    return ""


def _random_data(learner: Learner) -> Data:
    """Return data sets with outliers and of several scales, and with terms enough for a strength to count."""
    whole = {each.key for each in learner.strengths if each.whole}
    counts = [column.max() for key, column in learner.grid.items() if key in whole]
    terms = int(min(max([3, *counts]) + 1, MOST_TRIED_TERMS))
    rng, scales = np.random.default_rng(0), np.array([[1e-3], [1], [1e3]])
    z = rng.uniform(-1, 1, (len(scales), 3 * terms, terms))
    y = scales * (z.sum(axis=2) + rng.standard_cauchy(z.shape[:2]))
    y = np.sign(y) if learner.loss == "logistic" else y
    return Data(z, y, np.ones(terms), z.shape[1], seeds=np.arange(len(z)))


class _Checked(Wrapper):
    """Passes each call on to the user's learner, and checks the type and shape of what comes back."""

    def __init__(self, inner: Learner) -> None:
        super().__init__(inner)
        self.needs_only_gram, self.is_ridge = inner.needs_only_gram, inner.is_ridge
        self.weighs_rows, self.prior = inner.weighs_rows, inner.prior

    def path(self, data: Data) -> Path:
        with blamed_on(self.name):
            path = self.inner.path(data)
        if not isinstance(path, Path):
            raise InputError(f"learner: {self.name} gave a {type(path).__name__} from path; return a Path")
        fault = getattr(path, "fault", np.zeros((len(data.z), self.fits), np.int8))
        self._require("faults", fault, trials=len(data.z), strengths=self.fits)

        def predict(z: Floats) -> Floats:
            with blamed_on(self.name):
                fits = path.predict(z)
            self._require("predictions", fits, trials=len(fault), strengths=self.fits, points=z.shape[1])
            return fits

        return FunctionPath(predict, fault)

    def _require(self, what: str, values: object, **axes: int) -> None:
        """Refuse anything but an array with these axes."""
        shape = tuple(axes.values())
        if not isinstance(values, np.ndarray) or values.shape != shape:
            given = f"shape {values.shape}" if type(values) is np.ndarray else f"a {type(values).__name__}"
            raise InputError(
                f"learner: {self.name} gave {given} for its {what}; "
                f"return an array of ({', '.join(axes)}), here {shape}"
            )

    def tail_theory(self, gamma: Floats, points: int, row_bound: float | None) -> TailTheory | None:
        with blamed_on(self.name):
            return self.inner.tail_theory(gamma, points, row_bound)


class _CheckedModel(LinearModel, _Checked):
    inner: LinearModel

    def fit(self, data: Data) -> WeightPath:
        own_path = type(self.inner).path is not LinearModel.path
        with blamed_on(self.name):
            path = self.inner.path(data) if own_path else self.inner.fit(data)
        if not isinstance(path, WeightPath):
            raise InputError(
                f"learner: {self.name} gave a {type(path).__name__} from fit; return WeightPath.of(weights)"
            )
        trials, _, terms = data.z.shape
        self._require("weights", path.weights, trials=trials, strengths=self.fits, terms=terms)
        self._require("faults", path.fault, trials=trials, strengths=self.fits)
        return path

    def omega(self, weights: Floats, gamma: Floats) -> Floats:
        with blamed_on(self.name):
            return self.inner.omega(weights, gamma)

    def effective_parameters(self, data: Data, path: WeightPath) -> Floats:
        with blamed_on(self.name):
            return self.inner.effective_parameters(data, path)


class _CheckedSmoother(_CheckedModel, LinearSmoother):
    inner: LinearSmoother

    def factorise(self, data: Data) -> Smoother:
        with blamed_on(self.name):
            smoother = self.inner.factorise(data)
            modes = smoother.filters.shape[-1]
        trials, rows, terms = data.z.shape
        self._require("left factor", smoother.left, trials=trials, rows=rows, modes=modes)
        self._require("right factor", smoother.right, trials=trials, terms=terms, modes=modes)
        self._require("filters", smoother.filters, trials=trials, strengths=self.fits, modes=modes)
        return smoother
