"""Minimising loss + λ·Ω(w) along a grid of λ: the penalty, and the default grid.

Effective parameters are Σ ∂ŷ/∂y, which for the lasso is the number of weights that are not 0 (Zou, Hastie
and Tibshirani, 2007).
"""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from regcli.config.learner import LearnerSettings
from regcli.learners.base import (
    LAMBDA,
    Data,
    LinearModel,
    Strength,
    TailTheory,
    WeightPath,
    concatenate_paths,
)
from regcli.learners.solvers.algebra import (
    cholesky,
    column_norms,
    count_true,
    diagonal,
    in_use,
    is_wide,
    largest,
    reciprocal,
    times,
    triangular_inverse,
)
from regcli.learners.solvers.quadratic import JITTER
from regcli.learners.solvers.spectrum import decompose, least_squares
from regcli.tables.table import Bools, Floats

# Fits one batch at positive λ, given as (trials, strengths) and falling along each row.
Solver = Callable[[Floats], WeightPath]
BUDGET = Strength("budget", "Budget, C", log=True)
MOST_LAMBDAS = 60  # in a grid made from the data


@dataclass(frozen=True)
class Penalty:
    """Ω(w) = Σ γ·(l1_share·|w| + (1 − l1_share)·|w|^exponent)."""

    l1_share: float = 0.0
    exponent: float = 2.0

    def omega(self, weights: Floats, gamma: Floats) -> Floats:
        sizes = np.abs(weights)
        return self.l1_share * (sizes @ gamma) + (1 - self.l1_share) * (sizes**self.exponent @ gamma)

    def curvature(self, weights: Floats) -> Floats:
        """Return half the second derivative of each term's penalty at γ = 1, away from w = 0."""
        power = self.exponent
        return (1 - self.l1_share) * power * (power - 1) / 2 * np.abs(weights) ** (power - 2)


class Penalised(LinearModel):
    """A learner that minimises loss + λ·Ω(w). A subclass gives the `solver` for positive λ."""

    strengths: tuple[Strength, ...] = (LAMBDA, BUDGET)
    keys: tuple[str, ...] = ("penalty",)
    needs_only_gram = True

    def __init__(self, name: str, settings: LearnerSettings, penalty: Penalty, loss: str = "squared") -> None:
        self.name, self.penalty = name, penalty
        self.prior = {Penalty(): "Gaussian", Penalty(l1_share=1): "Laplace"}.get(penalty, "")
        super().__init__(settings, loss)

    @classmethod
    def grids_for(cls, settings: LearnerSettings, data: Data) -> dict[str, tuple[float, ...]]:
        given = settings.lambda_ or settings.budget
        return {} if given else {"lambda": lambda_grid(cls.penalty_of(settings), settings, data)}

    @staticmethod
    def penalty_of(settings: LearnerSettings) -> Penalty:
        """Return the penalty that this class has under these settings."""
        return Penalty()

    def _grid(self) -> dict[str, Floats]:
        return {"lambda": np.array(self.settings.lambda_ or (0,), float)}

    @abstractmethod
    def solver(self, data: Data) -> Solver:
        """Do the work that every positive λ shares."""

    def unpenalised(self, data: Data) -> WeightPath:
        """Fit at λ = 0."""
        return least_squares(data)

    def free_terms_alone(self, data: Data) -> WeightPath:
        """Fit with every penalised weight at 0, and give the least λ that does so; only L1's is finite."""
        z, free, share = data.z, data.gamma == 0, self.penalty.l1_share
        weights, fault = np.zeros((len(z), 1, len(free))), np.zeros((len(z), 1), np.int8)
        if free.any():
            alone = self.unpenalised(replace(data, z=z[..., free], gamma=data.gamma[free]))
            weights[..., free], fault = alone.weights, alone.fault
        slope = times(z.mT, self.residuals(data, times(z, weights[:, 0])))
        steepest = 2 * largest(slope * reciprocal(data.gamma))[:, None]
        return WeightPath(weights, np.where(steepest > 0, steepest / share, 0), fault)

    def residuals(self, data: Data, fitted: Floats) -> Floats:
        """Return minus half the derivative of each row's loss by its fitted value."""
        return data.y - fitted

    def hessian(self, data: Data, fitted: Floats) -> Floats:
        """Return half the Hessian of the loss."""
        return data.z.mT @ data.z

    def fit(self, data: Data) -> WeightPath:
        """Fit the distinct λ in falling order, and put the fits back in the order of the grid."""
        negated, places = np.unique(-self.grid["lambda"], return_inverse=True)
        positive, parts = -negated[negated < 0], []
        if len(positive):
            parts.append(self.solver(data)(np.tile(positive, (len(data.z), 1))))
        if len(positive) < len(negated):
            parts.append(self.unpenalised(data))
        path = concatenate_paths(parts, axis=1)
        return WeightPath(path.weights.take(places, axis=1), path.lam[:, places], path.fault[:, places])

    def omega(self, weights: Floats, gamma: Floats) -> Floats:
        return self.penalty.omega(weights, gamma)

    def tail_theory(self, gamma: Floats, points: int, row_bound: float | None) -> TailTheory:
        """For y of length 1, weights are at most λ^(−1/p), and those of ridge at most 1/(2√λ)."""
        lam, share, power = self.grid["lambda"], self.penalty.l1_share, self.penalty.exponent
        quadratic = (1 - share) * lam + (share * lam) ** 2 / 4
        return TailTheory(quadratic if power == 2 else lam ** (2 / power) / 4)

    def cost(self, points: int, terms: int) -> float:
        return self.fits * (5 + terms**2 / 12)

    def effective_parameters(self, data: Data, path: WeightPath) -> Floats:
        """Count the terms in use, less the share of each that the penalty's curvature shrinks away."""
        free, wide = data.gamma == 0, is_wide(*data.z.shape[1:])
        counts, z = count_true((path.weights != 0) | free), data.z
        if self.penalty.l1_share == 1:
            return np.minimum(counts, data.points)
        for place, weights in enumerate(path.weights.swapaxes(0, 1)):
            used = (weights != 0) | free
            with np.errstate(all="ignore"):
                damping = path.lam[:, place, None] * data.gamma * self.penalty.curvature(weights)
                damping = np.where(used & ~free, damping, 0)
                if wide:
                    z, damping = _fewer_columns(data.z * used[:, None], damping, free)
                    used = np.asarray(z.any(axis=1))
                # Under squared loss, the same columns have the same Hessian at every λ.
                if wide or place == 0 or self.loss != "squared":
                    hessian = self.hessian(replace(data, z=z), times(data.z, weights))
                counts[:, place] = count_true(used) - _shrinkage(hessian, damping, used)
        return np.minimum(counts, data.points)


def _fewer_columns(z: Floats, damping: Floats, free: Bools) -> tuple[Floats, Floats]:
    """Return columns and their damping with the same hat matrix, but only one damped column for each row."""
    spread = z * np.sqrt(reciprocal(damping + JITTER**2 * column_norms(z) ** 2) * ~free)[:, None]
    roots = np.asarray(np.linalg.qr(spread.mT, "r"), float).mT
    return np.dstack([roots, z[..., free]]), np.hstack([np.ones(z.shape[:2]), damping[:, free]])


def _shrinkage(hessian: Floats, damping: Floats, used: Bools) -> Floats:
    """Return the trace of (H + D)⁻¹·D over the used terms."""
    kept, hessian = in_use(used, hessian)
    damping = damping[kept]
    units = used[kept] * np.sqrt(reciprocal(diagonal(hessian) + damping))
    hessian = np.einsum("tpq,tp,tq->tpq", hessian, units, units)
    diagonal(hessian)[:] = 1 + JITTER
    inverse = triangular_inverse(cholesky(hessian))
    shrinkage: Floats = np.vecdot(np.vecdot(inverse, inverse), np.nan_to_num(damping * units**2, nan=1))
    return shrinkage


def lambda_grid(penalty: Penalty, settings: LearnerSettings, data: Data) -> tuple[float, ...]:
    """Return a grid for one data set whose ends are no regularisation and a constant fit."""
    spectrum, penalised = decompose(data.z, data.gamma), data.gamma > 0
    singular = spectrum.singular[spectrum.penalised & (spectrum.singular > 0)]
    if not len(singular):
        return (0.0,)
    logistic, ridge, scaled = settings.loss == "logistic", penalty == Penalty(), settings.scale != "none"
    # The least s² as a share of the largest. Among scaled terms, a weaker mode is not worth fitting.
    weakest = max(singular.min() / singular.max(), 1e-5 if scaled else 1e-15) ** 2
    ends: list[float] = []
    if penalty.l1_share < 1:
        # Ridge shrinks a mode by λ/(s² + λ): from 0.1 % to 99.9 %. Logistic loss curves far less.
        factors = (weakest / 1e5, 10) if logistic else (weakest / 1e3, 1e3)
        ends += [singular.max() ** 2 * factor for factor in factors]
    free = spectrum.left[0][:, ~spectrum.penalised[0]]
    slopes = (data.y[0] - free @ (free.T @ data.y[0])) @ data.z[0]
    if not ridge and (slope := np.abs(slopes[penalised] / data.gamma[penalised]).max()):
        # All lasso weights are 0 from λ = 2·slope up, which a fold may exceed. Below, they move by λ/(2s²).
        ends += [slope * min(1e-4, weakest / 100), 3 * slope / max(penalty.l1_share or 1, 1e-3)]
    low, high, most = min(ends, default=1), max(ends, default=1), MOST_LAMBDAS
    if logistic and scaled:
        # A prior sd of 30 on standardised log-odds restrains nothing, and each λ costs a Newton solve.
        low, most = max(low, min(1e-3, high / 1e4)), most // 2
    # Logistic fits may not exist at λ = 0, and with more terms than rows lasso's are not unique there.
    with_zero = not logistic and (ridge or data.points > len(data.gamma))
    values = _round_values(low, high, most)
    return (0.0, *values) if with_zero else values


def _round_values(low: float, high: float, most: int) -> tuple[float, ...]:
    """Return a log grid over whole decades, of values that are short to print and to type."""
    first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
    for leads in ("1 1.5 2 3 5 7", "1 2 3 5", "1 2 5", "1 3", "1"):
        values = [float(f"{lead}e{power}") for power in range(first, last) for lead in leads.split()]
        if len(values) <= most:
            break
    return (*values[:: math.ceil(len(values) / most) or 1], float(f"1e{last}"))
