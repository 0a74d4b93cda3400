"""What a learner takes, gives and declares.

`Learner` promises only predictions. Each subclass and each declaration below it allows one shortcut, and
whatever a learner does not declare is not assumed of it.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import product

import numpy as np
from numpy.typing import NDArray

from regcli.config.errors import InputError
from regcli.config.learner import LearnerSettings
from regcli.learners.solvers.algebra import compressed
from regcli.tables.table import Bools, Floats, Ints

EPS = float(np.finfo(float).eps)
Faults = NDArray[np.int8]
# Trials are fitted in blocks of about this many matrix entries, which bounds memory and stays in cache.
BLOCK = 2**19


class Fault(IntEnum):
    """Why a fit is not the solution of its objective."""

    NONE = 0
    # Float64 cannot tell the columns apart; the weights are the minimum-norm fit of what it can.
    SINGULAR = 1
    # No finite logistic fit exists; the weights are a unit vector that separates the classes.
    SEPARABLE = 2
    # The solver gave up, or the data set holds numbers that are not finite.
    UNCONVERGED = 3


def faults(where: Bools, fault: Fault) -> Faults:
    """Return this fault where the condition holds, and `Fault.NONE` elsewhere."""
    return np.where(where, np.int8(fault), np.int8(Fault.NONE))


@dataclass(frozen=True)
class Data:
    """A batch of data sets of one shape, which a learner fits together.

    The first axis of every array is the trial, so that one NumPy call serves the whole batch. Most learners
    read only `z`, `y` and `gamma`, and none may change them.
    """

    z: Floats  # (trials, rows, terms); the inputs themselves for a learner that `takes_inputs`
    y: Floats  # (trials, rows); ±1 for classes
    gamma: Floats  # (terms,) penalty weights; 0 leaves a term free
    points: int  # N, which exceeds `rows` only for a learner that `needs_only_gram`
    row_bound: float | None = None  # in simulations, a bound on ‖row‖² over every possible design
    seeds: Ints | None = None  # (trials,), for a learner that draws random numbers
    row_weights: Floats | None = None  # (trials, rows) with mean 1, only for a learner that `weighs_rows`
    # For screening, (terms, degree): the inputs that each term multiplies, then −1. None if terms are inputs.
    factors: Ints | None = None
    start: Floats | None = None  # (trials, strengths, terms): a guess at the fits, which affects only speed

    def take(self, trials: Ints | Bools | slice) -> "Data":
        """Return the batch of these trials alone."""
        by_trial = {name: getattr(self, name) for name in ("z", "y", "seeds", "row_weights", "start")}
        return replace(self, **{name: each[trials] for name, each in by_trial.items() if each is not None})


def finite(values: Floats) -> tuple[Floats, Bools]:
    """Return the values with 0 for each trial whose squares are not finite, and which trials those are.

    One such trial would otherwise make LAPACK fail for the whole batch.
    """
    flat = values.reshape(len(values), -1)
    with np.errstate(all="ignore"):
        bad = ~np.isfinite(np.vecdot(flat, flat))
    if bad.any():
        values = values.copy()
        values[bad] = 0
    return values, bad


class Path(ABC):
    """The fits to a batch of data sets at every strength.

    `WeightPath` holds fits that have weights, and `FunctionPath` any others.
    """

    fault: Faults  # (trials, strengths); a path that cannot fail need not set it

    @abstractmethod
    def predict(self, z: Floats) -> Floats:
        """Return the fits at (trials or 1, points, terms), as (trials, strengths, points).

        For classes the sign is the class and, under logistic loss, the value is its log-odds.
        """


class FunctionPath(Path):
    """The path of a learner that has no weights.

    Parameters
    ----------
    function
        Does the work of `Path.predict`.
    fault
        The `Fault` of each fit, as (trials, strengths); all 0 if the learner cannot fail.
    """

    def __init__(self, function: Callable[[Floats], Floats], fault: Faults) -> None:
        self.function, self.fault = function, fault

    def predict(self, z: Floats) -> Floats:
        return self.function(z)


@dataclass(frozen=True)
class WeightPath(Path):
    """Fits that are weighted sums of the terms. `WeightPath.of(weights)` is the usual way to make one."""

    weights: Floats  # (trials, strengths, terms)
    lam: Floats  # (trials, strengths): λ, or under a budget the equivalent λ; 0 for a learner with neither
    fault: Faults

    @classmethod
    def of(cls, weights: Floats, lam: Floats | float = 0.0) -> "WeightPath":
        """Return the path of a learner that cannot fail, from its weights and the λ of each, if any."""
        shape = weights.shape[:2]
        return cls(weights, np.full(shape, lam), np.zeros(shape, np.int8))

    def predict(self, z: Floats) -> Floats:
        if len(z) == 1:  # all the trials share these points, so one matrix product serves them
            values: Floats = self.weights.reshape(-1, z.shape[2]) @ z[0].T
            return values.reshape(*self.lam.shape, -1)
        return (z @ self.weights.mT).mT


def concatenate_paths(paths: list[WeightPath], axis: int) -> WeightPath:
    """Join paths along the trials (axis 0) or the strengths (axis 1)."""
    if len(paths) == 1:
        return paths[0]
    return WeightPath(
        np.concatenate([path.weights for path in paths], axis),
        np.concatenate([path.lam for path in paths], axis),
        np.concatenate([path.fault for path in paths], axis),
    )


@dataclass(frozen=True)
class Smoother:
    """A fit that is linear in y: weights = right · diag(filters) · leftᵀ · y."""

    left: Floats  # (trials, rows, modes)
    right: Floats  # (trials, terms, modes)
    filters: Floats  # (trials, strengths, modes)
    fault: Faults  # (trials, strengths)

    def weights(self, y: Floats) -> Floats:
        """Return the fits to y, as (trials, strengths, terms)."""
        return (self.filters * (y[:, None] @ self.left)) @ self.right.mT

    def path(self, y: Floats, lam: Floats | float) -> WeightPath:
        """Return the fits to y as a path, labelled with the λ of each strength."""
        return WeightPath(self.weights(y), np.broadcast_to(lam, self.fault.shape), self.fault)

    def effective_parameters(self, z: Floats) -> Floats:
        """Return the trace of the hat matrix, as (trials, strengths)."""
        gains: Floats = np.vecdot(self.left.mT, (z @ self.right).mT)
        return (self.filters @ gains[..., None])[..., 0]


@dataclass(frozen=True)
class Strength:
    """A setting whose whole grid a learner fits in one call, such as λ or a number of steps.

    Sweeps vary it, selectors choose it, and tables give it a column.

    Parameters
    ----------
    key
        One of regcli's settings, or else a name whose values the user gives in `params`.
    label
        Its name on an axis; the key if empty.
    whole
        Whether its values are whole numbers.
    restrains
        Whether a larger value gives a simpler fit, as with λ. If None, the training errors decide.
    log
        Whether its values usually span decades.
    """

    key: str
    label: str = ""
    whole: bool = False
    restrains: bool | None = False
    log: bool = False


LAMBDA = Strength("lambda", "Regularisation, λ", restrains=True, log=True)


@dataclass(frozen=True)
class TailTheory:
    """How a learner's fits relate to least squares, whose moments are known. One entry a strength."""

    effective_lambda: Floats  # the ridge λ that damps weak directions about as much; 0 is least squares
    most_terms: Floats | None = None  # the penalised terms that a fit may use, if not all


# A subclass that overrides one of the first set loses the declarations in the second.
_FITTING = {"path", "fit", "smoother", "factorise", "solver"}
_DECLARED = {"needs_only_gram", "is_ridge", "weighs_rows", "tail_theory", "effective_parameters"}


class Learner(ABC):
    """An algorithm, together with the strengths at which it is fitted.

    Subclass this for a learner that can only predict, and `LinearModel` for one that has weights. A subclass
    sets `name` and `strengths`, writes `path`, and is passed as `learner=` to `regcli.run` or `regcli.fit`,
    which make the instances. The class attributes below are optional declarations.

    Parameters
    ----------
    settings
        The learner's settings, which include the values of each strength.
    loss
        One of the class's `losses`: "squared" or "logistic".

    Attributes
    ----------
    grid
        Every combination of the strengths' values, as one array for each key, with one entry for each fit.

    Examples
    --------
    Nearest neighbours, to be run with ``params={"k": "1:10"}``::

        class Neighbours(Learner):
            name = "neighbours"
            strengths = (Strength("k", "Neighbours", whole=True, restrains=True),)
            takes_inputs = True

            def path(self, data):
                k = self.grid["k"].astype(int)

                def predict(x):
                    distances = np.linalg.norm(x[:, :, None] - data.z[:, None], axis=3)
                    nearest = np.take_along_axis(data.y[:, None], distances.argsort(axis=2), axis=2)
                    return (nearest.cumsum(axis=2)[..., k - 1] / k).mT

                return FunctionPath(predict, np.zeros((len(data.z), self.fits), np.int8))
    """

    name = ""
    strengths: tuple[Strength, ...] = ()
    keys: tuple[str, ...] = ()  # the other settings that it reads
    losses: tuple[str, ...] = ("squared",)

    takes_inputs = False  # it is given the inputs themselves, not their polynomial terms
    needs_only_gram = False  # the fit depends on the rows only through ZᵀZ and Zᵀy, so R of a QR will do
    is_ridge = False  # it minimises ‖Zw − y‖² + λ·Σ γ·w², so validation and evidence have closed forms
    weighs_rows = False  # it multiplies each row's loss by `Data.row_weights`
    gives_log_odds = True  # under logistic loss; if not, only the sign of a prediction has a meaning
    prior = ""  # the law of the weights under which its fit is the posterior mode, if it has a name

    def __init__(self, settings: LearnerSettings, loss: str) -> None:
        self.settings, self.loss = settings, loss
        self.grid = self._grid()

    def __init_subclass__(cls) -> None:
        """A user's class that fits in a way of its own inherits no declaration."""
        if cls.__module__.startswith("regcli.") or vars(cls).keys().isdisjoint(_FITTING):
            return
        for name in _DECLARED - vars(cls).keys():
            if hasattr(cls, name):
                setattr(cls, name, getattr(LinearModel, name))

    @classmethod
    def make(cls, settings: LearnerSettings, loss: str) -> "Learner":
        """Return the learner for these settings, which may be of another class."""
        return cls(settings, loss)

    @classmethod
    def grids_for(cls, settings: LearnerSettings, data: Data) -> dict[str, tuple[float, ...]]:
        """Return grids that suit one data set, for the strengths that `regcli fit` was not given."""
        return {}

    @classmethod
    def parameters(cls, name: str) -> list[str]:
        """Return the keys that it takes from `params`: those that are not settings of regcli's own."""
        keys = (*(strength.key for strength in cls.strengths), *cls.keys)
        return [key for key in keys if not LearnerSettings.has(key)]

    @property
    def fits(self) -> int:
        """The number of strengths."""
        return len(next(iter(self.grid.values()), [0]))

    @abstractmethod
    def path(self, data: Data) -> Path:
        """Fit every data set at every strength."""

    def check(self, gamma: Floats, points: int, row_bound: float | None) -> None:  # noqa: B027
        """Raise InputError if data of this shape cannot be fitted. The parameters are those of `Data`."""

    def tail_theory(self, gamma: Floats, points: int, row_bound: float | None) -> TailTheory | None:
        """Return what the theorems on infinite means may assume, if anything."""
        return None

    def cost(self, points: int, terms: int) -> float:
        """Guess the microseconds for one data set's path. The engine plans its work by this."""
        return self.fits * (200 + points * terms**2 / 200)

    def _grid(self) -> dict[str, Floats]:
        """Return every combination of the strengths' values; the last key varies fastest."""
        grids = {strength.key: self.settings.values(strength.key) for strength in self.strengths}
        for key, values in grids.items():
            if not values:
                form = f"{key}: 1:5" if hasattr(self.settings, key) else f"params: {{{key}: '1:5'}}"
                raise InputError(f"learner: {self.name} needs {key}; give a number or a grid, such as {form}")
        return dict(zip(grids, np.array(list(product(*grids.values())), float).T.copy(), strict=True))


class LinearModel(Learner):
    """A learner whose fit is a weighted sum of the terms, so that its E_out is an exact integral.

    A subclass writes `fit`, and may add `omega` for the augmented error and `effective_parameters` for
    `d_eff`. Its parameters are those of `Learner`.

    Examples
    --------
    Least squares with every small weight set to 0, to be run with ``params={"threshold": "0:2:0.2"}``::

        class Thresholded(LinearModel):
            name = "thresholded"
            strengths = (Strength("threshold", restrains=True),)

            def fit(self, data):
                weights = data.y[:, None] @ np.linalg.pinv(data.z).mT  # (trials, 1, terms)
                return WeightPath.of(weights * (np.abs(weights) > self.grid["threshold"][:, None]))
    """

    def path(self, data: Data) -> WeightPath:
        trials, rows, terms = data.z.shape
        in_cache = BLOCK // max(1, max(rows, terms) * terms)
        # A solver's Python loop needs a few dozen trials to share it, even at the cost of the cache.
        in_memory = 4 * BLOCK // max(1, rows * terms)
        blocks = math.ceil(trials / max(in_cache, min(32, in_memory), 1))
        paths = []
        for place in range(blocks):
            block = data.take(slice(place * trials // blocks, (place + 1) * trials // blocks))
            (z, bad_z), (y, bad_y) = finite(block.z), finite(block.y)
            with np.errstate(all="ignore"):
                path = self.fit(replace(block, z=z, y=y))
            weights, overflowed = finite(path.weights)
            path.fault[bad_z | bad_y | overflowed] = Fault.UNCONVERGED
            paths.append(replace(path, weights=weights))
        return concatenate_paths(paths, axis=0)

    def paths(self, data: Data, ys: Floats) -> WeightPath:
        """Fit each design to several y, given as (trials, scenarios, rows) in place of `data.y`.

        The result's first axis runs over the scenarios of each trial in turn.
        """
        (trials, scenarios, rows), z = ys.shape, data.z
        if scenarios == 1:
            return self.path(replace(data, y=ys[:, 0]))
        if self.needs_only_gram and rows > z.shape[2]:
            z, ys = compressed(z, ys)
        repeated = replace(data, z=z).take(np.repeat(np.arange(trials), scenarios))
        return self.path(replace(repeated, y=ys.reshape(trials * scenarios, -1)))

    @abstractmethod
    def fit(self, data: Data) -> WeightPath:
        """Return the weights for each data set and strength, as (trials, strengths, terms), in a path.

        `path` calls this with blocks of finite data sets, and with NumPy's warnings off. It flags any
        weights that are not finite.
        """

    def omega(self, weights: Floats, gamma: Floats) -> Floats:
        """Return the penalty Ω(w) in loss + λ·Ω(w), summed over the last axis."""
        return np.zeros(weights.shape[:-1])

    def effective_parameters(self, data: Data, path: WeightPath) -> Floats:
        """Return Σ ∂ŷ/∂y at fixed λ, as (trials, strengths); NaN where no formula gives it."""
        return np.full(path.lam.shape, np.nan)


class LinearSmoother(LinearModel):
    """A model whose weights are linear in y, so that targets and noise are averaged exactly.

    A subclass writes `factorise` in place of `fit`. Its parameters are those of `Learner`.

    Examples
    --------
    Principal components regression, to be run with ``params={"components": "1:8"}``::

        class Components(LinearSmoother):
            name = "components"
            strengths = (Strength("components", whole=True),)

            def factorise(self, data):
                u, s, vt = np.linalg.svd(data.z, full_matrices=False)
                kept = np.arange(s.shape[1]) < self.grid["components"][:, None]
                return Smoother(u, vt.mT, kept / s[:, None], np.zeros((len(s), self.fits), np.int8))
    """

    def smoother(self, data: Data) -> Smoother:
        """Return the map from y to the weights; `data.y` is not read."""
        z, bad = finite(data.z)
        with np.errstate(all="ignore"):
            smoother = self.factorise(replace(data, z=z))
        smoother.fault[bad] = Fault.UNCONVERGED
        return smoother

    @abstractmethod
    def factorise(self, data: Data) -> Smoother:
        """Return the smoother for a batch of finite designs, without reading `data.y`."""

    def fit(self, data: Data) -> WeightPath:
        return self.factorise(data).path(data.y, self.grid.get(LAMBDA.key, 0.0))


class Wrapper(Learner):
    """A learner that is built on another and has its strengths, but none of its shortcuts."""

    def __init__(self, inner: Learner) -> None:
        self.inner, self.name, self.settings, self.loss = inner, inner.name, inner.settings, inner.loss
        self.strengths, self.grid, self.takes_inputs = inner.strengths, inner.grid, inner.takes_inputs
        self.gives_log_odds = inner.gives_log_odds

    def check(self, gamma: Floats, points: int, row_bound: float | None) -> None:
        self.inner.check(gamma, points, row_bound)

    def cost(self, points: int, terms: int) -> float:
        return self.inner.cost(points, terms)
