"""Gradient descent from 0 on ridge's objective: w ← w − (rate/N)·(Zᵀ(Zw − y) + λΓw).

Under squared loss this is Landweber's iteration (1951). With step size η, t steps scale a mode of
curvature c by (1 − (1 − ηc)^t)/c, so stopping early acts like ridge with λ ≈ 1/(ηt).

Stopping is the penalty here, so it must not shrink a free term (γ = 0) any more than ridge does. Under
squared loss the free terms are refitted exactly after every step, and under logistic loss descent starts from
their own best fit.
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
from regcli.learners.logistic import Logistic
from regcli.learners.penalised import Penalty
from regcli.learners.solvers.algebra import column_norms, is_wide, largest
from regcli.learners.solvers.spectrum import pseudo_inverse
from regcli.tables.table import Floats

MOST_LOGISTIC_STEPS = 1_000_000  # about ten seconds for the smallest data set
MOST_DEFAULT_STEPS = 10_000  # in `regcli fit`
SPANNED = 1e-12  # if the free terms leave less than this share of a column, what they leave is rounding


class _Descent(LinearModel):
    """What descent is under either loss: its grids, and step sizes that are sure to be stable."""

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
        if self.rate is None:  # with no bound on the rows, a typical row will do for a rough λ
            sizes = self._sizes_for_every_design(gamma, points, row_bound or len(gamma))
        else:
            sizes = np.full(len(self.lam), self.rate / points)
        with np.errstate(divide="ignore"):
            stopping = 1 / np.outer(sizes, self.steps).ravel()
        return TailTheory(self.grid["lambda"] + stopping)

    def _step_sizes(self, data: Data, lipschitz: Callable[[], Floats]) -> Floats:
        """Return rate/N, as (trials, λ). `lipschitz` gives the largest curvature of each objective."""
        if data.row_bound is None:
            return self._stable_sizes(lipschitz(), data.points, "this data")
        sizes = self._sizes_for_every_design(data.gamma, data.points, data.row_bound)
        return np.tile(sizes, (len(data.z), 1))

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
        """Descend on what the free terms leave of the columns, and add the free terms' own modes."""
        z, free = data.z, data.gamma == 0
        alone = pseudo_inverse(z[..., free], data.gamma[free])
        explained = (alone.right * alone.filters) @ (alone.left.mT @ z)
        rest = z - z[..., free] @ explained
        rest *= (column_norms(rest) > SPANNED * column_norms(z))[:, None]
        right, filters = self._modes(replace(data, z=rest))
        left = rest @ right
        right[:, free] -= explained @ right
        free_right = np.eye(len(free))[:, free] @ alone.right
        return Smoother(
            np.dstack([alone.left, left]),
            np.dstack([free_right, right]),
            np.dstack([alone.filters.repeat(self.fits, axis=1), filters]),
            alone.fault.repeat(self.fits, axis=1),
        )

    def _modes(self, data: Data) -> tuple[Floats, Floats]:
        """Return the eigenvectors, and the filter of each at every λ and number of steps."""
        gamma, gram = data.gamma, data.z.mT @ data.z
        if _shared_modes(gamma):
            values, right = np.linalg.eigh(gram)
            curvature = values[:, None] + self.lam[:, None] * gamma.max(initial=0)
            owners = np.ones((len(self.lam), 1))
        else:
            values, vectors = np.linalg.eigh(gram[:, None] + self.lam[:, None, None] * np.diag(gamma))
            # Each λ has modes of its own, and filters out those of the others.
            curvature, right = values, np.dstack(list(vectors.swapaxes(0, 1)))
            owners = np.eye(len(self.lam))
        step_size = self._step_sizes(data, lambda: largest(curvature))[..., None, None]
        filters = step_size * _geometric_sum(step_size * curvature[:, :, None], self.steps[:, None])
        filters = filters[:, :, :, None] * owners[:, None, :, None]  # (trials, λ, steps, owner, terms)
        return right, filters.reshape(len(gram), self.fits, right.shape[2])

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


def _shared_modes(gamma: Floats) -> bool:
    """Say whether the eigenvectors are the same at every λ, once the free terms are out."""
    return len(np.unique(gamma[gamma > 0])) <= 1


def _geometric_sum(decay: Floats, count: Floats) -> Floats:
    """Return Σ (1 − decay)^k over k < count, accurately also for a tiny decay."""
    decay = np.clip(decay, 1e-200, 2)  # the lower end avoids 0/0, and the −800 below avoids 0·∞
    power = count * np.maximum(np.log1p(np.where(decay < 1, -decay, decay - 2)), -800)
    flipped = (decay > 1) & (count % 2 == 1)
    gone = np.expm1(power)
    return np.where(flipped, 2 + gone, -gone) / decay


class LogisticDescent(_Descent):
    """This loss has no closed form, so every step is taken."""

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
        z = data.z
        rows = z if data.row_weights is None else z * data.row_weights[..., None]

        def lipschitz() -> Floats:
            gram = self.loss_curvature * (z.mT @ rows)
            tops = [largest(np.linalg.eigvalsh(gram + np.diag(lam * data.gamma))) for lam in self.lam]
            return np.stack(tops, axis=1)

        step_size = self._step_sizes(data, lipschitz)[..., None]
        alone = Logistic(self.name, self.settings, Penalty(), self.loss).free_terms_alone(data)
        # With labels ±1, half the gradient of the loss is Zᵀ(tanh(Zw/2) − y)/2.
        keep, drift = 1 - step_size * self.lam[:, None] * data.gamma, step_size / 2 * (data.y[:, None] @ rows)
        weights, taken = alone.weights, 0
        stops = np.empty((len(z), len(self.lam), len(self.steps), z.shape[2]))
        for place in np.argsort(self.steps):
            for _ in range(int(self.steps[place]) - taken):
                fitted = (weights / 2) @ z.mT
                weights = keep * weights + drift - step_size / 2 * (np.tanh(fitted, out=fitted) @ rows)
            stops[:, :, place], taken = weights, int(self.steps[place])
        path = WeightPath.of(stops.reshape(len(z), self.fits, z.shape[2]), self.grid["lambda"])
        path.fault[:] = alone.fault
        return path


def _in_row_space(fit: Callable[[Data], WeightPath], data: Data) -> WeightPath:
    """Fit with N columns in place of each far larger set of terms that share one γ.

    Within such a set the weights stay a combination of the rows, so a rotation loses nothing.
    """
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
