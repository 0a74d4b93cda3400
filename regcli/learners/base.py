"""What every learner takes and gives.

All minimise loss + λ·Ω(w), where loss is the sum of squared residuals or twice the sum of log-losses.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from regcli.tables.table import Floats


class Fault(IntEnum):
    """Why a fit is not the solution of its objective."""

    NONE = 0
    # Float64 cannot tell the columns apart; the weights are the minimum-norm fit of what it can.
    SINGULAR = 1
    # No finite logistic fit exists; the weights are a unit vector that separates the classes.
    SEPARABLE = 2
    UNCONVERGED = 3


@dataclass(frozen=True)
class Problem:
    """A batch of data sets."""

    z: Floats  # (trials, rows, terms)
    y: Floats  # (trials, rows); ±1 for classes
    gamma: Floats  # (terms,) penalty weights; 0 leaves a term free
    points: int  # N, which exceeds `rows` where the rows are a triangular factor of the data
    reach: float | None = None  # in simulations, a bound on ‖row‖² over every possible design


@dataclass(frozen=True)
class Path:
    weights: Floats  # (trials, strengths, terms)
    lam: Floats  # (trials, strengths): λ, or under a budget the equivalent λ
    fault: NDArray[np.int8]  # (trials, strengths)


@dataclass(frozen=True)
class Smoother:
    """A fit that is linear in y: weights = right · diag(filters) · leftᵀ · y."""

    left: Floats  # (trials, rows, modes)
    right: Floats  # (trials, terms, modes)
    filters: Floats  # (trials, strengths, modes)
    fault: NDArray[np.int8]  # (trials, strengths)


class Learner(ABC):
    """An algorithm together with the strengths at which it is fitted."""

    name: str
    loss: str
    # Parallel columns, one entry a strength: `lambda`, `budget`, `steps` or `subset_size`.
    grid: dict[str, Floats]

    @abstractmethod
    def path(self, problem: Problem) -> Path:
        """Fit every data set at every strength."""

    @abstractmethod
    def omega(self, weights: Floats, gamma: Floats) -> Floats:
        """Return Ω(w), summed over the last axis."""


class LinearLearner(Learner):
    @abstractmethod
    def smoother(self, problem: Problem) -> Smoother:
        """Return the map from y to the weights; `problem.y` is not read."""
