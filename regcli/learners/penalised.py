"""What the learners that minimise loss + λ·Ω share."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from regcli.learners.algebra import back_substitute, cholesky, count_true, diagonal, reciprocal
from regcli.learners.base import Learner, Path, Problem, joined
from regcli.learners.least_squares import least_squares
from regcli.learners.quadratic import JITTER
from regcli.tables.table import Floats

# Fits one batch at positive λ, given as (trials, strengths) and falling along each row.
Solver = Callable[[Floats], Path]


@dataclass(frozen=True)
class Penalty:
    """Ω(w) = Σ γ·(l1_share·|w| + (1 − l1_share)·|w|^exponent)."""

    l1_share: float = 0.0
    exponent: float = 2.0

    def omega(self, weights: Floats, gamma: Floats) -> Floats:
        sizes = np.abs(weights)
        parts = (self.l1_share, 1.0), (1 - self.l1_share, self.exponent)
        return sum((share * (sizes**power @ gamma) for share, power in parts if share), np.zeros(()))

    def curvature(self, weights: Floats) -> Floats:
        """Return half the second derivative of each term's penalty at γ = 1, away from w = 0."""
        power = self.exponent
        return (1 - self.l1_share) * power * (power - 1) / 2 * np.abs(weights) ** (power - 2)


class Penalised(Learner):
    loss = "squared"

    def __init__(self, name: str, lam: Floats, penalty: Penalty) -> None:
        self.name, self.grid, self.penalty = name, {"lambda": lam}, penalty

    @abstractmethod
    def solver(self, problem: Problem) -> Solver:
        """Do the work that every positive λ shares."""

    def unpenalised(self, problem: Problem) -> Path:
        """Fit at λ = 0."""
        return least_squares(problem)

    def residuals(self, y: Floats, fitted: Floats) -> Floats:
        """Return minus half the derivative of each row's loss by its fitted value."""
        return y - fitted

    def hessian(self, problem: Problem, weights: Floats) -> Floats:
        """Return half the Hessian of the loss."""
        return problem.z.mT @ problem.z

    def fit(self, problem: Problem) -> Path:
        values, places = np.unique(-self.grid["lambda"], return_inverse=True)
        positive = -values[values < 0]
        parts = [self.solver(problem)(np.tile(positive, (len(problem.z), 1)))] if len(positive) else []
        if len(positive) < len(values):
            parts.append(self.unpenalised(problem))
        path = joined(parts, axis=1)
        return Path(path.weights.take(places, axis=1), path.lam[:, places], path.fault[:, places])

    def omega(self, weights: Floats, gamma: Floats) -> Floats:
        return self.penalty.omega(weights, gamma)

    def brake(self, gamma: Floats, points: int, reach: float | None) -> Floats:
        lam, share, power = self.grid["lambda"], self.penalty.l1_share, self.penalty.exponent
        return (1 - share) * lam + (share * lam) ** 2 / 4 if power == 2 else lam ** (2 / power) / 4

    def effective_parameters(self, problem: Problem, path: Path) -> Floats:
        """Count the terms in use, less the share of each that the penalty's curvature holds back."""
        counts = count_true((path.weights != 0) | (problem.gamma == 0))
        if self.penalty.l1_share < 1:
            with np.errstate(all="ignore"):
                for place, weights in enumerate(path.weights.swapaxes(0, 1)):
                    if place == 0 or self.loss != "squared":
                        hessian = self.hessian(problem, weights)
                    counts[:, place] -= self._held(problem, hessian, weights, path.lam[:, place])
        capped: Floats = np.minimum(counts, problem.points)
        return capped

    def _held(self, problem: Problem, hessian: Floats, weights: Floats, lam: Floats) -> Floats:
        damped = (weights != 0) & (problem.gamma > 0)
        damping = np.where(damped, lam[:, None] * problem.gamma * self.penalty.curvature(weights), 0)
        used = damped | (problem.gamma == 0)
        units = used * np.sqrt(reciprocal(diagonal(hessian) + damping))
        hessian = np.einsum("tpq,tp,tq->tpq", hessian, units, units)
        diagonal(hessian)[:] = 1 + JITTER
        inverse = back_substitute(cholesky(hessian), np.broadcast_to(np.eye(weights.shape[1]), hessian.shape))
        held: Floats = np.vecdot(np.vecdot(inverse, inverse), np.nan_to_num(damping * units**2, nan=1))
        return held
