"""What every learner takes and gives.

All minimise loss + λ·Ω(w), where loss is the sum of squared residuals or twice the sum of log-losses.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from regcli.tables.table import Bools, Floats, Ints

EPS = float(np.finfo(float).eps)
Faults = NDArray[np.int8]


class Fault(IntEnum):
    """Why a fit is not the solution of its objective."""

    NONE = 0
    # Float64 cannot tell the columns apart; the weights are the minimum-norm fit of what it can.
    SINGULAR = 1
    # No finite logistic fit exists; the weights are a unit vector that separates the classes.
    SEPARABLE = 2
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


@dataclass(frozen=True)
class Path:
    weights: Floats  # (trials, strengths, terms)
    lam: Floats  # (trials, strengths): λ, or under a budget the equivalent λ
    fault: Faults  # (trials, strengths)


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
        gains = np.vecdot(self.left, z @ self.right, axis=1)
        return (self.filters @ gains[..., None])[..., 0]


class Learner(ABC):
    """An algorithm together with the strengths at which it is fitted."""

    name: str
    loss: str
    # Parallel columns, one entry a strength: `lambda`, `budget`, `steps` or `subset_size`.
    grid: dict[str, Floats]
    brakes_free_terms = False

    @abstractmethod
    def path(self, problem: Problem) -> Path:
        """Fit every data set at every strength."""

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
    @abstractmethod
    def smoother(self, problem: Problem) -> Smoother:
        """Return the map from y to the weights; `problem.y` is not read."""

    def path(self, problem: Problem) -> Path:
        smoother = self.smoother(problem)
        lam = np.broadcast_to(self.grid["lambda"], smoother.fault.shape)
        return Path(smoother.weights(problem.y), lam, smoother.fault)

    def effective_parameters(self, problem: Problem, path: Path) -> Floats:
        return self.smoother(problem).effective_parameters(problem.z)
