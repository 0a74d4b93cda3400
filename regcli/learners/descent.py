"""Gradient descent from 0 on ridge's objective: w ← w − (rate/N)·(half the gradient)."""

from abc import abstractmethod
from decimal import ROUND_FLOOR, Context

import numpy as np

from regcli.config.errors import InputError
from regcli.learners.algebra import largest
from regcli.learners.base import Learner, LinearLearner, Path, Problem, Smoother, joined
from regcli.learners.penalised import Penalty
from regcli.learners.wide import in_row_space
from regcli.tables.table import Floats

MOST_LOGISTIC_STEPS = 1_000_000


class _Descent(Learner):
    name = "descent"
    brakes_free_terms = True

    @property
    @abstractmethod
    def bend(self) -> float:
        """The most that half a row's loss curves with its fitted value."""

    def __init__(self, lam: Floats, steps: Floats, rate: float | None) -> None:
        self.lam, self.steps, self.rate = lam, steps, rate
        self.grid = {"lambda": np.repeat(lam, len(steps)), "steps": np.tile(steps, len(lam))}

    def fit(self, problem: Problem) -> Path:
        return in_row_space(self._descend, problem)

    @abstractmethod
    def _descend(self, problem: Problem) -> Path: ...

    def omega(self, weights: Floats, gamma: Floats) -> Floats:
        return Penalty().omega(weights, gamma)

    def check(self, gamma: Floats, points: int, reach: float | None) -> None:
        if reach is not None:
            self._strides(self._sharpest(gamma, points, reach), points, "every design")

    def brake(self, gamma: Floats, points: int, reach: float | None) -> Floats:
        sharpest = self._sharpest(gamma, points, len(gamma) if reach is None else reach)
        stride = np.repeat(self._strides(sharpest, points, "every design"), len(self.steps))
        with np.errstate(divide="ignore"):
            return self.grid["lambda"] + 1 / (stride * self.grid["steps"])

    def strides(self, problem: Problem, sharpest: Floats | None = None) -> Floats:
        """Return rate/N, as (trials, λ). `sharpest` is the Hessians' top eigenvalue, if already known."""
        if problem.reach is not None:
            bound = self._sharpest(problem.gamma, problem.points, problem.reach)
            return self._strides(np.tile(bound, (len(problem.z), 1)), problem.points, "every design")
        if sharpest is None:
            gram = self.bend * (problem.z.mT @ problem.z)
            tops = [largest(np.linalg.eigvalsh(gram + np.diag(lam * problem.gamma))) for lam in self.lam]
            sharpest = np.stack(tops, axis=1)
        return self._strides(sharpest, problem.points, "this data")

    def _sharpest(self, gamma: Floats, points: int, reach: float) -> Floats:
        """Bound the Hessian's top eigenvalue over every design, for each λ."""
        return self.bend * points * reach + self.lam * float(gamma.max(initial=0))

    def _strides(self, sharpest: Floats, points: int, scope: str) -> Floats:
        """Descent is stable up to 2/sharpest. The default is half that, so it never overshoots."""
        if self.rate is None:
            return 1 / np.where(sharpest > 0, sharpest, 1)
        if self.rate * sharpest.max() > 2 * points * (1 + 1e-12):
            stable = Context(4, ROUND_FLOOR).create_decimal(f"{2 * points / sharpest.max():.14g}")
            raise InputError(
                f"rate: {self.rate:g} can make descent diverge; the largest rate that is stable for {scope} "
                f"is {float(stable):g}. Lower it, or leave it out for a safe one"
            )
        return np.full(sharpest.shape, self.rate / points)


class Descent(_Descent, LinearLearner):
    """In the eigenvectors of ZᵀZ + λΓ each step is a scalar recurrence, which has a closed form."""

    loss = "squared"
    bend = 1.0

    def factorise(self, problem: Problem) -> Smoother:
        gamma, gram = problem.gamma, problem.z.mT @ problem.z
        if _shared_modes(gamma):
            values, right = np.linalg.eigh(gram)
            curvature = values[:, None] + self.lam[:, None] * gamma
        else:
            pairs = [np.linalg.eigh(gram + np.diag(lam * gamma)) for lam in self.lam]
            curvature = np.stack([values for values, _ in pairs], axis=1)
            right = np.dstack([vectors for _, vectors in pairs])
        stride = self.strides(problem, largest(curvature))[..., None, None]
        filters = stride * _geometric_sum(stride * curvature[:, :, None], self.steps[:, None])
        if not _shared_modes(gamma):
            # Each λ has modes of its own, and filters out those of the others.
            filters = filters[:, :, :, None] * np.eye(len(self.lam))[:, None, :, None]
        shape = (len(gram), len(self.grid["steps"]))
        return Smoother(
            problem.z @ right, right, filters.reshape(*shape, right.shape[2]), np.zeros(shape, np.int8)
        )

    def _descend(self, problem: Problem) -> Path:
        if len(self.lam) == 1 or _shared_modes(problem.gamma):
            return LinearLearner.fit(self, problem)
        # One λ at a time, since the joint smoother grows with the square of their number. The largest
        # goes first, so that a refusal names the rate that is stable for all.
        return joined([single._descend(problem) for single in self._singles()[::-1]][::-1], axis=1)

    def effective_parameters(self, problem: Problem, path: Path) -> Floats:
        return np.hstack(
            [single.smoother(problem).effective_parameters(problem.z) for single in self._singles()]
        )

    def _singles(self) -> list["Descent"]:
        return [Descent(lam, self.steps, self.rate) for lam in self.lam[:, None]]


def _shared_modes(gamma: Floats) -> bool:
    return bool((gamma == gamma[:1]).all())


def _geometric_sum(decay: Floats, count: Floats) -> Floats:
    """Return Σ (1 − decay)^k over k < count, accurately also for a tiny decay."""
    decay = np.clip(decay, 1e-200, 2)
    power = count * np.maximum(np.log1p(np.where(decay < 1, -decay, decay - 2)), -800)
    flipped = (decay > 1) & (count % 2 == 1)
    gone = np.expm1(power)
    return np.where(flipped, 2 + gone, -gone) / decay


class LogisticDescent(_Descent):
    loss = "logistic"
    bend = 0.25

    def check(self, gamma: Floats, points: int, reach: float | None) -> None:
        if self.steps.max() > MOST_LOGISTIC_STEPS:
            raise InputError(
                f"steps: {self.steps.max():,.0f} is past the limit of {MOST_LOGISTIC_STEPS:,} for logistic "
                "loss, where each step is taken; use fewer, or learner: ridge for where descent ends"
            )
        super().check(gamma, points, reach)

    def _descend(self, problem: Problem) -> Path:
        self.check(problem.gamma, problem.points, problem.reach)
        z, stride = problem.z, self.strides(problem)[..., None]
        # With labels ±1, half the gradient of the loss is Zᵀ(tanh(Zw/2) − y)/2.
        keep, pull = 1 - stride * self.lam[:, None] * problem.gamma, stride / 2 * (problem.y[:, None] @ z)
        weights, taken = np.zeros(keep.shape), 0
        stops = np.empty((len(z), len(self.lam), len(self.steps), z.shape[2]))
        for place in np.argsort(self.steps):
            for _ in range(int(self.steps[place]) - taken):
                fitted = (weights / 2) @ z.mT
                weights = keep * weights + pull - stride / 2 * (np.tanh(fitted, out=fitted) @ z)
            stops[:, :, place], taken = weights, int(self.steps[place])
        lam = np.tile(self.grid["lambda"], (len(z), 1))
        return Path(stops.reshape(*lam.shape, z.shape[2]), lam, np.zeros(lam.shape, np.int8))
