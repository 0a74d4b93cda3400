"""Gradient descent from 0 on ridge's objective: w ← w − (rate/N)·(Zᵀ(Zw − y) + λΓw).

Under squared loss this is Landweber's iteration (1951). With step size η, t steps scale a mode of
curvature c by (1 − (1 − ηc)^t)/c, so stopping early acts like ridge with λ ≈ 1/(ηt).
"""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from decimal import ROUND_FLOOR, Context

import numpy as np

from regcli.config.errors import InputError
from regcli.config.learner import LearnerSettings
from regcli.learners.base import (
    LAMBDA,
    Data,
    LinearModel,
    LinearSmoother,
    Smoother,
    Strength,
    TailTheory,
    WeightPath,
    concatenate_paths,
)
from regcli.learners.penalised import Penalty
from regcli.learners.solvers.algebra import is_wide, largest
from regcli.tables.table import Floats

MOST_LOGISTIC_STEPS = 1_000_000  # about ten seconds for the smallest data set
MOST_DEFAULT_STEPS = 10_000  # in `regcli fit`


class _Descent(LinearModel):
    name = "descent"
    strengths = (LAMBDA, Strength("steps", "Steps of gradient descent", whole=True, log=True))
    keys = ("penalty", "rate")
    losses = ("squared", "logistic")
    loss_curvature = 1.0  # the most that half a row's loss curves with its fitted value

    @classmethod
    def make(cls, settings: LearnerSettings, loss: str) -> LinearModel:
        return (LogisticDescent if loss == "logistic" else Descent)(settings, loss)

    @classmethod
    def grids_for(cls, settings: LearnerSettings, data: Data) -> dict[str, tuple[float, ...]]:
        steps = np.unique(np.geomspace(1, MOST_DEFAULT_STEPS, 33).round().astype(int))
        return {} if settings.steps else {"steps": tuple(steps.tolist())}

    def __init__(self, settings: LearnerSettings, loss: str) -> None:
        super().__init__(replace(settings, lambda_=settings.lambda_ or (0.0,)), loss)
        self.lam: Floats = np.array(self.settings.lambda_, float)
        self.steps: Floats = np.array(settings.steps, float)
        self.rate = settings.rate

    def fit(self, data: Data) -> WeightPath:
        return _in_row_space(self._descend, data)

    @abstractmethod
    def _descend(self, data: Data) -> WeightPath: ...

    def omega(self, weights: Floats, gamma: Floats) -> Floats:
        return Penalty().omega(weights, gamma)

    def check(self, gamma: Floats, points: int, row_bound: float | None) -> None:
        if row_bound is not None:
            self._sizes_for_every_design(gamma, points, row_bound)

    def tail_theory(self, gamma: Floats, points: int, row_bound: float | None) -> TailTheory:
        sizes = self._sizes_for_every_design(gamma, points, len(gamma) if row_bound is None else row_bound)
        with np.errstate(divide="ignore"):
            stopping = 1 / np.outer(sizes, self.steps).ravel()
        return TailTheory(self.grid["lambda"] + stopping, shrinks_free_terms=True)

    def step_sizes(self, data: Data, lipschitz: Floats | None = None) -> Floats:
        """Return rate/N, as (trials, λ). `lipschitz` is the Hessians' top eigenvalue, if already known."""
        if data.row_bound is not None:
            sizes = self._sizes_for_every_design(data.gamma, data.points, data.row_bound)
            return np.tile(sizes, (len(data.z), 1))
        if lipschitz is None:
            gram = self.loss_curvature * (data.z.mT @ _weighted_rows(data))
            tops = [largest(np.linalg.eigvalsh(gram + np.diag(lam * data.gamma))) for lam in self.lam]
            lipschitz = np.stack(tops, axis=1)
        return self._stable_sizes(lipschitz, data.points, "this data")

    def _sizes_for_every_design(self, gamma: Floats, points: int, row_bound: float) -> Floats:
        """The trace of ZᵀZ bounds its top eigenvalue."""
        lipschitz = self.loss_curvature * points * row_bound + self.lam * float(gamma.max(initial=0))
        return self._stable_sizes(lipschitz, points, "every design")

    def _stable_sizes(self, lipschitz: Floats, points: int, scope: str) -> Floats:
        """Descent is stable up to 2/lipschitz. The default is half that, so it never overshoots."""
        if self.rate is None:
            return 1 / np.where(lipschitz > 0, lipschitz, 1)
        if self.rate * lipschitz.max() > 2 * points * (1 + 1e-12):  # the limit itself may be rounded up
            stable = Context(4, ROUND_FLOOR).create_decimal(f"{2 * points / lipschitz.max():.14g}")
            raise InputError(
                f"rate: {self.rate:g} can make descent diverge; the largest rate that is stable for {scope} "
                f"is {float(stable):g}. Lower it, or leave it out for a safe one"
            )
        return np.full(lipschitz.shape, self.rate / points)


class Descent(_Descent, LinearSmoother):
    """In the eigenvectors of ZᵀZ + λΓ each step is a scalar recurrence, which has a closed form."""

    needs_only_gram = True

    def cost(self, points: int, terms: int) -> float:
        return terms**2 / 10

    def factorise(self, data: Data) -> Smoother:
        gamma, gram = data.gamma, data.z.mT @ data.z
        if _shared_modes(gamma):
            values, right = np.linalg.eigh(gram)
            curvature = values[:, None] + self.lam[:, None] * gamma
        else:
            pairs = [np.linalg.eigh(gram + np.diag(lam * gamma)) for lam in self.lam]
            curvature = np.stack([values for values, _ in pairs], axis=1)
            right = np.dstack([vectors for _, vectors in pairs])
        step_size = self.step_sizes(data, largest(curvature))[..., None, None]
        filters = step_size * _geometric_sum(step_size * curvature[:, :, None], self.steps[:, None])
        if not _shared_modes(gamma):
            # Each λ has modes of its own, and filters out those of the others.
            filters = filters[:, :, :, None] * np.eye(len(self.lam))[:, None, :, None]
        filters = filters.reshape(len(gram), self.fits, right.shape[2])
        return Smoother(data.z @ right, right, filters, np.zeros(filters.shape[:2], np.int8))

    def _descend(self, data: Data) -> WeightPath:
        if len(self.lam) == 1 or _shared_modes(data.gamma):
            return LinearSmoother.fit(self, data)
        # One λ at a time, since the joint smoother grows with the square of their number. The largest
        # goes first, so that a refusal names the rate that is stable for all.
        return concatenate_paths([single._descend(data) for single in self._singles()[::-1]][::-1], axis=1)

    def effective_parameters(self, data: Data, path: WeightPath) -> Floats:
        return np.hstack([single.smoother(data).effective_parameters(data.z) for single in self._singles()])

    def _singles(self) -> list["Descent"]:
        return [Descent(replace(self.settings, lambda_=(lam,)), self.loss) for lam in self.lam]


def _weighted_rows(data: Data) -> Floats:
    return data.z if data.row_weights is None else data.z * data.row_weights[..., None]


def _shared_modes(gamma: Floats) -> bool:
    return bool((gamma == gamma[:1]).all())


def _geometric_sum(decay: Floats, count: Floats) -> Floats:
    """Return Σ (1 − decay)^k over k < count, accurately also for a tiny decay."""
    decay = np.clip(decay, 1e-200, 2)  # the lower end avoids 0/0, and the −800 below avoids 0·∞
    power = count * np.maximum(np.log1p(np.where(decay < 1, -decay, decay - 2)), -800)
    flipped = (decay > 1) & (count % 2 == 1)
    gone = np.expm1(power)
    return np.where(flipped, 2 + gone, -gone) / decay


class LogisticDescent(_Descent):
    loss_curvature = 0.25
    weighs_rows = True

    def cost(self, points: int, terms: int) -> float:
        return float(self.steps.max() * len(self.lam)) * points * terms / 600

    def check(self, gamma: Floats, points: int, row_bound: float | None) -> None:
        if self.steps.max() > MOST_LOGISTIC_STEPS:
            raise InputError(
                f"steps: {self.steps.max():,.0f} is past the limit of {MOST_LOGISTIC_STEPS:,} for logistic "
                "loss, where each step is taken; use fewer, or learner: ridge for where descent ends"
            )
        super().check(gamma, points, row_bound)

    def _descend(self, data: Data) -> WeightPath:
        self.check(data.gamma, data.points, data.row_bound)
        z, rows, step_size = data.z, _weighted_rows(data), self.step_sizes(data)[..., None]
        # With labels ±1, half the gradient of the loss is Zᵀ(tanh(Zw/2) − y)/2.
        keep, drift = 1 - step_size * self.lam[:, None] * data.gamma, step_size / 2 * (data.y[:, None] @ rows)
        weights, taken = np.zeros(keep.shape), 0
        stops = np.empty((len(z), len(self.lam), len(self.steps), z.shape[2]))
        for place in np.argsort(self.steps):
            for _ in range(int(self.steps[place]) - taken):
                fitted = (weights / 2) @ z.mT
                weights = keep * weights + drift - step_size / 2 * (np.tanh(fitted, out=fitted) @ rows)
            stops[:, :, place], taken = weights, int(self.steps[place])
        lam = np.tile(self.grid["lambda"], (len(z), 1))
        return WeightPath(stops.reshape(*lam.shape, z.shape[2]), lam, np.zeros(lam.shape, np.int8))


def _in_row_space(fit: Callable[[Data], WeightPath], data: Data) -> WeightPath:
    """Fit a learner whose weights, within each set of terms of one γ, are a sum of the rows."""
    z, rows = data.z, data.z.shape[1]
    levels = [level for level in np.unique(data.gamma) if is_wide(rows, np.sum(data.gamma == level))]
    if not levels:
        return fit(data)
    plain = ~np.isin(data.gamma, levels)
    factors = [np.linalg.qr(z[..., data.gamma == level].mT) for level in levels]
    gamma = np.append(np.repeat(levels, rows), data.gamma[plain])
    path = fit(replace(data, z=np.dstack([*(each.R.mT for each in factors), z[..., plain]]), gamma=gamma))
    weights = np.empty((*path.lam.shape, len(plain)))
    *parts, weights[..., plain] = np.split(path.weights, rows * np.arange(1, len(levels) + 1), axis=2)
    for level, factor, part in zip(levels, factors, parts, strict=True):
        weights[..., data.gamma == level] = part @ factor.Q.mT
    return replace(path, weights=weights)
