"""Ridge: minimise ‖Zw − y‖² + λ·Σ γ w²."""

import numpy as np

from regcli.learners.base import LinearLearner, Path, Problem, Smoother
from regcli.learners.least_squares import least_squares, pseudo_inverse
from regcli.learners.penalised import Penalised, Solver
from regcli.learners.spectrum import decompose
from regcli.tables.table import Floats


class Ridge(LinearLearner, Penalised):
    def factorise(self, problem: Problem) -> Smoother:
        lam, (_, rows, terms) = self.grid["lambda"], problem.z.shape
        if lam.tolist() == [0] and rows >= terms:
            return pseudo_inverse(problem.z, problem.gamma)
        return decompose(problem.z, problem.gamma).smoother(lam)

    def fit(self, problem: Problem) -> Path:
        lam = self.grid["lambda"]
        return least_squares(problem, lam[0]) if len(lam) == 1 else super().fit(problem)

    def effective_parameters(self, problem: Problem, path: Path) -> Floats:
        """Read λ from the path, since under a budget each trial has its own."""
        spectrum = decompose(problem.z, problem.gamma)
        fitted: Floats = (1 - spectrum.unfitted(np.minimum(path.lam, 1e300))).sum(axis=2)
        return fitted

    def solver(self, problem: Problem) -> Solver:
        spectrum = decompose(problem.z, problem.gamma)

        def at(lam: Floats) -> Path:
            smoother = spectrum.smoother(lam)
            return Path(smoother.weights(problem.y), lam, smoother.fault)

        return at
