"""Ridge regression (Hoerl and Kennard, 1970): minimise ‖Zw − y‖² + λ·Σ γ·w².

With Z = U·diag(s)·Vᵀ and γ = 1, w = V·diag(s/(s² + λ))·Uᵀy, so one SVD serves every λ.
"""

import numpy as np

from regcli.config.learner import LearnerSettings
from regcli.learners.base import Data, LinearModel, LinearSmoother, Smoother, WeightPath
from regcli.learners.budget import constrained
from regcli.learners.logistic import Logistic
from regcli.learners.penalised import Penalised, Penalty, Solver
from regcli.learners.solvers.spectrum import decompose, pseudo_inverse
from regcli.tables.table import Floats


class Ridge(LinearSmoother, Penalised):
    name = "ridge"
    losses = ("squared", "logistic")
    is_ridge = True

    @classmethod
    def make(cls, settings: LearnerSettings, loss: str) -> LinearModel:
        return constrained((Logistic if loss == "logistic" else cls)(cls.name, settings, Penalty(), loss))

    def cost(self, points: int, terms: int) -> float:
        return terms * min(points, terms) / 10

    def factorise(self, data: Data) -> Smoother:
        lam = self.grid["lambda"]
        if len(lam) == 1:
            return pseudo_inverse(data.z, data.gamma, lam[0])
        return decompose(data.z, data.gamma).smoother(lam)

    def effective_parameters(self, data: Data, path: WeightPath) -> Floats:
        """Read λ from the path, since under a budget each trial has its own."""
        spectrum = decompose(data.z, data.gamma)
        fitted: Floats = (1 - spectrum.unfitted(np.minimum(path.lam, 1e300))).sum(axis=2)
        return fitted

    def solver(self, data: Data) -> Solver:
        spectrum = decompose(data.z, data.gamma)

        return lambda lam: spectrum.smoother(lam).path(data.y, lam)
