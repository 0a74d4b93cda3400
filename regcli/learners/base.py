"""What every learner takes and gives.

All minimise loss + λ·Ω(w), where loss is the sum of squared residuals or twice the sum of log-losses.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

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
    return where * np.int8(fault)


@dataclass(frozen=True)
class Problem:
    """A batch of data sets."""

    z: Floats  # (trials, rows, terms)
    y: Floats  # (trials, rows); ±1 for classes
    gamma: Floats  # (terms,) penalty weights; 0 leaves a term free
    points: int  # N, which exceeds `rows` where the rows are a triangular factor of the data
    reach: float | None = None  # in simulations, a bound on ‖row‖² over every possible design

    def take(self, trials: Ints | Bools | slice) -> "Problem":
        return replace(self, z=self.z[trials], y=self.y[trials])


def finite(data: Floats) -> tuple[Floats, Bools]:
    """Zero the trials whose squares are not finite, since one fails a whole LAPACK batch; say which."""
    flat = data.reshape(len(data), -1)
    with np.errstate(all="ignore"):
        bad = ~np.isfinite(np.vecdot(flat, flat))
    return np.where(bad, 0, data.T).T if bad.any() else data, bad


@dataclass(frozen=True)
class Path:
    weights: Floats  # (trials, strengths, terms)
    lam: Floats  # (trials, strengths): λ, or under a budget the equivalent λ
    fault: Faults  # (trials, strengths)


def joined(paths: list[Path], axis: int) -> Path:
    """Join paths along the trials (axis 0) or the strengths (axis 1)."""
    if len(paths) == 1:
        return paths[0]
    return Path(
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

    def effective_parameters(self, z: Floats) -> Floats:
        """Return the trace of the hat matrix, as (trials, strengths)."""
        gains: Floats = np.vecdot(self.left.mT, (z @ self.right).mT)
        return (self.filters @ gains[..., None])[..., 0]


class Learner(ABC):
    """An algorithm together with the strengths at which it is fitted."""

    name: str
    loss: str
    # Parallel columns, one entry a strength: `lambda`, `budget`, `steps` or `subset_size`.
    grid: dict[str, Floats]
    brakes_free_terms = False

    def path(self, problem: Problem) -> Path:
        """Fit every data set at every strength."""
        trials, rows, terms = problem.z.shape
        blocks = min(trials, 1 + trials * max(rows, terms) * terms // BLOCK)
        edges = np.linspace(0, trials, blocks + 1).astype(int)
        paths = [self._guarded(problem.take(slice(*ends))) for ends in pairwise(edges)]
        return joined(paths, axis=0)

    def _guarded(self, problem: Problem) -> Path:
        (z, bad_z), (y, bad_y) = finite(problem.z), finite(problem.y)
        with np.errstate(all="ignore"):
            path = self.fit(replace(problem, z=z, y=y))
        weights, overflowed = finite(path.weights)
        path.fault[bad_z | bad_y | overflowed] = Fault.UNCONVERGED
        return replace(path, weights=weights)

    @abstractmethod
    def fit(self, problem: Problem) -> Path:
        """Do the work of `path` for a block of finite data sets, with NumPy's warnings off."""

    @abstractmethod
    def omega(self, weights: Floats, gamma: Floats) -> Floats:
        """Return Ω(w), summed over the last axis."""

    @abstractmethod
    def brake(self, gamma: Floats, points: int, reach: float | None) -> Floats:
        """Return, for each strength, the ridge λ that damps weak directions about as much; 0 is no brake."""

    def check(self, gamma: Floats, points: int, reach: float | None) -> None:  # noqa: B027
        """Raise InputError if problems of this shape cannot be fitted."""

    def effective_parameters(self, problem: Problem, path: Path) -> Floats:
        """Return Σ ∂ŷ/∂y at fixed λ, as (trials, strengths); NaN where no formula gives it."""
        return np.full(path.lam.shape, np.nan)


class LinearLearner(Learner):
    def smoother(self, problem: Problem) -> Smoother:
        """Return the map from y to the weights; `problem.y` is not read."""
        z, bad = finite(problem.z)
        with np.errstate(all="ignore"):
            smoother = self.factorise(replace(problem, z=z))
        smoother.fault[bad] = Fault.UNCONVERGED
        return smoother

    @abstractmethod
    def factorise(self, problem: Problem) -> Smoother:
        """Do the work of `smoother` for finite designs, with NumPy's warnings off."""

    def fit(self, problem: Problem) -> Path:
        smoother = self.factorise(problem)
        lam = np.broadcast_to(self.grid["lambda"], smoother.fault.shape)
        return Path(smoother.weights(problem.y), lam, smoother.fault)
