"""Bridge: minimise ‖Zw − y‖² + λ·Σ γ·|w|^p, with p > 1.

With unit columns the optimum has slope Zᵀ(y − Zw) = push, where push = price·sign(w)·|w|^(p − 1). Newton's
method in w fails where push is steep, and in push where it is flat, so it works in their sum.
"""

from dataclasses import replace

import numpy as np

from regcli.learners.algebra import largest, reciprocal, times
from regcli.learners.base import EPS, Fault, Faults, Path, Problem, faults
from regcli.learners.continuation import walk
from regcli.learners.penalised import Penalised, Solver
from regcli.learners.quadratic import Quadratic
from regcli.learners.reduction import reduce
from regcli.tables.table import Floats, Ints

# Convergence is quadratic, so a last step of this relative size leaves an error of about its square.
TOLERANCE = 1e-6


class Bridge(Penalised):
    def solver(self, problem: Problem) -> Solver:
        reduced, power = reduce(problem), self.penalty.exponent
        quadratic = Quadratic.of(reduced.z, reduced.y)
        # Logarithms, since a unit to a high power can overflow. A zero column gets any price.
        log_price = np.log(power / 2 * reduced.gamma) + power * np.log(reduced.units + (reduced.units == 0))

        def step(trials: Ints, lam: Floats, start: Floats) -> tuple[Floats, Faults]:
            return _newton(quadratic.take(trials), log_price[trials] + np.log(lam)[:, None], power, start)

        def at(lam: Floats) -> Path:
            top = largest(np.abs(quadratic.pull) ** max(0, 2 - power) * reciprocal(np.exp(log_price)))
            sums, fault = walk(step, lam, quadratic.pull, top if power < 2 else lam[:, 0])
            weights, _ = _split(sums, log_price[:, None] + np.log(lam)[..., None], power)
            return reduced.restore(weights, lam, fault)

        return at


def _split(sums: Floats, log_price: Floats, power: float) -> tuple[Floats, Floats]:
    """Return w and push from their sum. In log|w| the equation is convex, so Newton falls to its root."""
    log_sum = np.log(np.maximum(np.abs(sums), 1e-300))
    offset = log_price - log_sum
    log_w = np.minimum(log_sum, -offset / (power - 1))
    for _ in range(100):
        own, push = np.exp(log_w - log_sum), np.exp(offset + (power - 1) * log_w)
        change = (own + push - 1) / (own + (power - 1) * push)
        log_w -= change
        if not (np.abs(change) * max(1, power - 1) > 1e-8).any():
            break
    return sums * np.exp(log_w - log_sum), sums * np.exp(offset + (power - 1) * log_w)


def _newton(quadratic: Quadratic, log_price: Floats, power: float, start: Floats) -> tuple[Floats, Faults]:
    result, fault = start.copy(), np.full(len(start), Fault.UNCONVERGED, np.int8)
    live, (weights, push) = np.arange(len(start)), _split(start, log_price, power)
    for _ in range(200):
        sums = result[live]
        bend = np.minimum(np.nan_to_num((power - 1) * push / weights, nan=1e30 * (power < 2)), 1e30)
        found = replace(quadratic, damping=bend).minimum(
            np.ones(sums.shape, bool), push - bend * weights, weights
        )
        step = found.weights + found.slope - sums
        done = largest(step) <= TOLERANCE * largest(sums) / max(1, power - 1, 0.1 / (power - 1))
        result[live], fault[live[done]] = sums + step, faults(~found.sound[done], Fault.SINGULAR)
        kept = np.flatnonzero(~done & np.isfinite(step).all(axis=1))
        if not len(kept):
            break
        live, quadratic, log_price = live[kept], quadratic.take(kept), log_price[kept]
        weights, push = _backtrack(quadratic, log_price, power, weights[kept], push[kept], step[kept])
        result[live] = weights + push
    return result, fault


def _backtrack(
    quadratic: Quadratic, log_price: Floats, power: float, weights: Floats, push: Floats, step: Floats
) -> tuple[Floats, Floats]:
    """Halve each step until it does not raise the objective by more than rounding."""
    z, y = quadratic.rows(np.arange(len(step)))

    def objective(weights: Floats, push: Floats) -> tuple[Floats, Floats]:
        residuals = y - times(z, weights)
        loss = np.vecdot(residuals, residuals)
        value = loss + 2 / power * np.vecdot(weights, push)
        return value, 64 * EPS * (value + np.sqrt(loss) * (largest(weights) + largest(y)))

    before, rounding = objective(weights, push)
    for _ in range(60):
        moved = _split(weights + push + step, log_price, power)
        worse = ~(objective(*moved)[0] <= before + rounding)
        if not worse.any():
            break
        step[worse] /= 2
    return moved
