"""Ridge: minimise ‖Zw − y‖² + λ·Σ γ w²."""

import numpy as np

from regcli.learners.base import LinearLearner, Problem, Smoother
from regcli.learners.spectrum import decompose
from regcli.tables.table import Floats


class Ridge(LinearLearner):
    name = "ridge"
    loss = "squared"

    def __init__(self, lam: Floats) -> None:
        self.grid = {"lambda": lam}

    def smoother(self, problem: Problem) -> Smoother:
        return decompose(problem.z, problem.gamma).smoother(self.grid["lambda"])

    def omega(self, weights: Floats, gamma: Floats) -> Floats:
        return np.square(weights) @ gamma

    def brake(self, gamma: Floats, points: int, reach: float | None) -> Floats:
        return self.grid["lambda"]
