"""Bridge regression (Frank and Friedman, 1993): minimise ‖Zw − y‖² + λ·Σ γ·|w|^p, with p > 1.

The minimum has Zᵀ(y − Zw) = g, where g = scale·sign(w)·|w|^(p − 1) is half the penalty's gradient.
Newton's method in w fails where g is steep, and in g where it is flat, so it works in w + g.
"""

from dataclasses import replace

import numpy as np

from regcli.config.learner import LearnerSettings
from regcli.learners.base import EPS, Data, Fault, Faults, LinearModel, WeightPath, faults
from regcli.learners.budget import constrained
from regcli.learners.penalised import Penalised, Penalty, Solver
from regcli.learners.ridge import Ridge
from regcli.learners.solvers.algebra import largest, reciprocal, times
from regcli.learners.solvers.continuation import warm_path
from regcli.learners.solvers.quadratic import Quadratic, reduce
from regcli.learners.solvers.spectrum import FLAG_SHARE
from regcli.tables.table import Floats, Ints

# Converged means that a step lands this close to where it aimed, as a share of the largest weight.
TOLERANCE = 1e-10
Pair = tuple[Floats, Floats]  # w and g


class Bridge(Penalised):
    name = "bridge"
    keys = ("penalty", "exponent")

    @classmethod
    def make(cls, settings: LearnerSettings, loss: str) -> LinearModel:
        kind = Ridge if settings.exponent == 2 else cls
        return constrained(kind(cls.name, settings, cls.penalty_of(settings)))

    @staticmethod
    def penalty_of(settings: LearnerSettings) -> Penalty:
        return Penalty(exponent=settings.exponent)

    def solver(self, data: Data) -> Solver:
        reduced, power = reduce(data), self.penalty.exponent
        quadratic = reduced.quadratic
        # Logarithms, since a unit to a high power can overflow. A zero column gets any scale.
        units = np.where(reduced.units > 0, reduced.units, 1)
        log_scale = np.log(power / 2 * reduced.gamma) + power * np.log(units)

        def step(trials: Ints, lam: Floats, start: Floats) -> tuple[Floats, Faults]:
            return _newton(quadratic.take(trials), log_scale[trials] + np.log(lam)[:, None], power, start)

        # Below p = 2 the path is followed down from a λ at which the weights are tiny. Above, any λ will do.
        top = np.zeros(len(units))
        if power < 2:
            top = largest(np.abs(quadratic.zty) ** (2 - power) * reciprocal(np.exp(log_scale)))

        def at(lam: Floats) -> WeightPath:
            sums = warm_path(step, quadratic.zty, top, lam)
            weights, _ = _split(sums.weights, log_scale[:, None] + np.log(lam)[..., None], power)
            return reduced.restore(weights, lam, sums.fault)

        return at


def _split(sums: Floats, log_scale: Floats, power: float) -> tuple[Floats, Floats]:
    """Return w and g from their sum. In log|w| the equation is convex, so Newton falls to its root."""
    log_sum = np.log(np.maximum(np.abs(sums), 1e-300))
    offset = log_scale - log_sum
    log_w = np.minimum(log_sum, -offset / (power - 1))
    for _ in range(100):
        own, gradient = np.exp(log_w - log_sum), np.exp(offset + (power - 1) * log_w)
        change = (own + gradient - 1) / (own + (power - 1) * gradient)
        log_w -= change
        if not (np.abs(change) * max(1, power - 1) > 1e-8).any():  # the error is its square
            break
    return sums * np.exp(log_w - log_sum), sums * np.exp(offset + (power - 1) * log_w)


def _newton(quadratic: Quadratic, log_scale: Floats, power: float, start: Floats) -> tuple[Floats, Faults]:
    """Solve with g(w) made linear, and project the answer onto g(w). Start and result are sums w + g."""
    result, fault = start.copy(), np.full(len(start), Fault.UNCONVERGED, np.int8)
    live, (weights, gradient) = np.arange(len(start)), _split(start, log_scale, power)
    expected = gradient
    for turn in range(500):
        curvature = _secant(weights, gradient, expected, power)
        damped = replace(quadratic, damping=curvature)
        found = damped.minimum(np.ones(curvature.shape, bool), gradient - curvature * weights, weights)
        move = found.weights - weights
        # Two equal expressions for g at the model's minimum, each used where it does not cancel.
        expected = np.where(curvature < 1, gradient + curvature * move, found.slope)
        # Under a light penalty w would swamp g in their sum, so it is scaled down, short of overflow.
        scale = np.clip(np.nan_to_num(largest(gradient) / largest(weights), nan=1), 1e-60, 1)[:, None]
        point = _project((found.weights, expected), scale, log_scale, power)
        # Weights too small to change the slope are fixed by g alone, and may even underflow.
        size = largest(point[0]) + EPS * largest(quadratic.zty)
        # A step of 1e-4 leaves an error of about its square. Where the columns are dependent the steps never
        # shrink below rounding, so after more turns than Newton needs they count only towards the fault.
        settled, moving = largest(move) <= 1e-4 * size, largest(move) > FLAG_SHARE * size
        done = (largest(point[0] - found.weights) <= TOLERANCE * size) & (settled | (turn > 30))
        result[live] = point[0] + point[1]
        fault[live[done]] = faults(moving | ~found.valid, Fault.SINGULAR)[done]
        kept = np.flatnonzero(~done & np.isfinite(size))
        if not len(kept):
            break
        live, quadratic, log_scale = live[kept], quadratic.take(kept), log_scale[kept]
        pairs = (weights, gradient), (found.weights, expected), point
        old, aim, point = ((w[kept], g[kept]) for w, g in pairs)
        weights, gradient, expected = _line_search(quadratic, log_scale, power, scale[kept], old, aim, point)
    return result, fault


def _project(point: Pair, scale: Floats, log_scale: Floats, power: float) -> Pair:
    """Return the w and g(w) that have the same scale·w + g as this point."""
    scaled, gradient = _split(scale * point[0] + point[1], log_scale - (power - 1) * np.log(scale), power)
    return scaled / scale, gradient


def _secant(weights: Floats, gradient: Floats, expected: Floats, power: float) -> Floats:
    """Return the slope of g(w) between here and where g is as expected; the tangent if those are close.

    A tangent sends a weight that should vanish far past 0, and the secant does not. Within 1e-6 they agree
    and the secant cancels. A slope of 1e30, against a curvature of 1 in the loss, stands for infinity.
    """
    ratio = np.clip(np.nan_to_num(expected / gradient, nan=1), -1, 1)
    secant = (1 - ratio) / (1 - np.copysign(np.abs(ratio) ** (1 / (power - 1)), ratio))
    slope = np.where(ratio < 1 - 1e-6, secant, power - 1) * gradient / weights
    curvature: Floats = np.minimum(np.nan_to_num(slope, nan=1e30 if power < 2 else 0), 1e30)
    return curvature


def _line_search(
    quadratic: Quadratic, log_scale: Floats, power: float, scale: Floats, old: Pair, aim: Pair, point: Pair
) -> tuple[Floats, Floats, Floats]:
    """Return w, g and the g to expect next, after a step from `old` towards `aim`.

    The projected `point` is kept unless it raises the objective by more than rounding. Otherwise the step is
    halved, and each length is tried with and without the scale. Without it the path is straight in w under a
    light penalty, as a narrow valley of the loss needs.
    """
    z, y = quadratic.data()

    def objective(weights: Floats, gradient: Floats, trials: Ints) -> tuple[Floats, Floats]:
        """Return the objective of these trials, and a bound on its rounding error."""
        residuals = y[trials] - times(z[trials], weights)
        loss = np.vecdot(residuals, residuals)
        value = loss + 2 / power * np.vecdot(weights, gradient)
        return value, 64 * EPS * (value + np.sqrt(loss) * (largest(weights) + largest(y[trials])))

    (weights, gradient), worse = point, np.arange(len(y))
    bar, expected = np.add(*objective(*old, worse)), gradient.copy()
    for attempt in range(1, 120):  # 60 halvings leave less than rounding
        worse = worse[~(objective(weights[worse], gradient[worse], worse)[0] <= bar[worse])]
        if not len(worse):
            break
        w, g = (a[worse] + (b[worse] - a[worse]) / 2 ** (attempt // 2) for a, b in zip(old, aim, strict=True))
        own_scale = np.ones_like(scale[worse]) if attempt % 2 else scale[worse]
        weights[worse], gradient[worse] = _project((w, g), own_scale, log_scale[worse], power)
        expected[worse] = aim[1][worse]
    return weights, gradient, expected
