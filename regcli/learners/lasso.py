"""The lasso (Tibshirani, 1996) and the elastic net (Zou and Hastie, 2005).

Minimise ‖Zw − y‖² + λ·Σ γ·(r·|w| + (1 − r)·w²), with r > 0. All weights are 0 for λ ≥ 2·max|Zᵀy|/(r·γ).
"""

from dataclasses import replace

import numpy as np

from regcli.config.learner import LearnerSettings
from regcli.learners.base import Data, Faults, LinearModel, WeightPath
from regcli.learners.budget import constrained
from regcli.learners.logistic import Logistic
from regcli.learners.penalised import Penalised, Penalty, Solver
from regcli.learners.ridge import Ridge
from regcli.learners.solvers.active_set import minimise_l1
from regcli.learners.solvers.algebra import compressed, largest, reciprocal
from regcli.learners.solvers.continuation import descend_to, warm_path
from regcli.learners.solvers.dual import minimise_each
from regcli.learners.solvers.homotopy import lasso_path
from regcli.learners.solvers.quadratic import reduce
from regcli.tables.table import Floats, Ints


class Lasso(Penalised):
    """The lasso follows its exact path. Any fit that the path cannot prove goes to the active-set method."""

    name = "lasso"
    losses = ("squared", "logistic")

    @classmethod
    def make(cls, settings: LearnerSettings, loss: str) -> LinearModel:
        penalty = cls.penalty_of(settings)
        kind: type[Penalised] = cls
        if loss == "logistic":
            kind = Logistic
        elif not penalty.l1_share:
            kind = Ridge
        return constrained(kind(cls.name, settings, penalty, loss))

    @staticmethod
    def penalty_of(settings: LearnerSettings) -> Penalty:
        return Penalty(l1_share=1)

    def cost(self, points: int, terms: int) -> float:
        if self.penalty.l1_share < 1:
            return super().cost(points, terms)
        knots = min(points, terms)
        return terms * (knots**2 / 2500 + knots / 25 + self.fits / 50)

    def paths(self, data: Data, ys: Floats) -> WeightPath:
        """At one λ, try the dual method first. A whole grid is quicker along the path."""
        (_, scenarios, rows), lam, share = ys.shape, self.grid["lambda"], self.penalty.l1_share
        # The lasso needs ZᵀZ to have an inverse, and one y alone is quicker by homotopy.
        suitable = scenarios > 1 and len(data.gamma) < rows
        if share < 1:
            # The ridge part provides an inverse, and even a fit that the dual leaves open is a good start.
            suitable = len(data.gamma) < 2 * rows
        if not (suitable and len(lam) == 1 and lam[0] > 0 and data.gamma.any()):
            return super().paths(data, ys)
        (z, ys), strength = compressed(data.z, ys), lam * data.gamma
        with np.errstate(all="ignore"):
            weights, proved = minimise_each(z, ys, (1 - share) * strength, share / 2 * strength)
        path = WeightPath.of(weights.reshape(proved.size, 1, -1), lam)
        if not proved.all():
            guess = np.nan_to_num(weights[~proved, None], posinf=0, neginf=0)
            unsolved = Data(z[np.nonzero(~proved)[0]], ys[~proved], data.gamma, data.points, start=guess)
            rest = self.path(unsolved)
            path.weights[~proved.ravel()], path.fault[~proved.ravel()] = rest.weights, rest.fault
        return path

    def solver(self, data: Data) -> Solver:
        reduced, share = reduce(data), self.penalty.l1_share
        quadratic = reduced.quadratic
        l1 = share / 2 * reduced.gamma * reduced.units
        damping = (1 - share) * reduced.gamma * reduced.units**2
        top = largest(quadratic.zty * reciprocal(l1))  # from here up every weight is 0

        def step(trials: Ints, lam: Floats, start: Floats) -> tuple[Floats, Faults]:
            damped = replace(quadratic.take(trials), damping=lam[:, None] * damping[trials])
            return minimise_l1(damped, lam[:, None] * l1[trials], start, dual=l1.shape[1] >= data.points)

        def by_active_set(lam: Floats) -> WeightPath:
            start, above = np.zeros(l1.shape), top
            if data.start is not None and self.fits == 1:
                start, above = data.start[:, 0, ~reduced.free] * reciprocal(reduced.units), np.zeros(len(top))
            path = warm_path(step, start, above, lam, sparse=True)
            return reduced.restore(path.weights, lam, path.fault)

        def by_homotopy(lam: Floats) -> WeightPath:
            weights, proved = lasso_path(quadratic, l1, lam)
            fault, start, above = np.zeros(lam.shape, np.int8), np.zeros(l1.shape), top
            for place, target in enumerate(lam.T):
                redo = np.flatnonzero(~proved[:, place])
                if len(redo):
                    found = descend_to(step, redo, start[redo], above[redo], target[redo])
                    weights[redo, place], fault[redo, place] = found
                start, above = weights[:, place], np.minimum(top, target)
            return reduced.restore(weights, lam, fault)

        return by_homotopy if share == 1 and l1.size else by_active_set


class ElasticNet(Lasso):
    """The ridge part curves the path, so the active-set method fits one λ after another."""

    name = "elastic-net"
    keys = ("penalty", "l1_share")

    @staticmethod
    def penalty_of(settings: LearnerSettings) -> Penalty:
        return Penalty(l1_share=settings.l1_share)
