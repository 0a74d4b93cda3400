"""The constrained form: minimise the loss subject to Ω(w) ≤ C.

Ω of the penalised fit falls as λ rises, so a root-finder (Chandrupatla, 1997) finds the Lagrange
multiplier λ at which Ω(w) = C.
"""

import numpy as np

from regcli.learners.base import Data, Fault, LinearModel, TailTheory, WeightPath, Wrapper
from regcli.learners.penalised import BUDGET, Penalised, Solver
from regcli.tables.table import Bools, Floats, Ints

# The search ends when Ω is this close to C, as a ratio, or λ is pinned a thousand times as tightly.
TOLERANCE = 1e-10
# How far log λ is lowered, step by step, from a λ that surely meets the budget. The last step reaches 1e-26
# of it, and less is lost in rounding.
DEPTHS = (2, 5, 9.5, 16, 26, 42, 60)


def constrained(learner: Penalised) -> LinearModel:
    """Return the learner in the form that its settings ask for."""
    return Budget(learner) if learner.settings.budget else learner


class Budget(Wrapper, LinearModel):
    """A penalised learner whose λ is found anew for each data set, so that it spends its budget."""

    inner: Penalised

    def __init__(self, inner: Penalised) -> None:
        super().__init__(inner)
        self.strengths = (BUDGET,)
        self.grid = self._grid()
        self.needs_only_gram, self.weighs_rows = inner.needs_only_gram, inner.weighs_rows
        self.prior = inner.prior

    def omega(self, weights: Floats, gamma: Floats) -> Floats:
        return self.inner.omega(weights, gamma)

    def tail_theory(self, gamma: Floats, points: int, row_bound: float | None) -> TailTheory:
        """Weights are at most C^(1/p), and ridge's, for y of length 1, at most 1/(2√λ)."""
        power = 1 if self.inner.penalty.l1_share == 1 else self.inner.penalty.exponent
        with np.errstate(divide="ignore"):
            return TailTheory(0.25 / self.grid["budget"] ** (2 / power))

    def cost(self, points: int, terms: int) -> float:
        return self.fits * self.inner.cost(points, terms)

    def effective_parameters(self, data: Data, path: WeightPath) -> Floats:
        return self.inner.effective_parameters(data, path)

    def fit(self, data: Data) -> WeightPath:
        budgets, unconstrained = self.grid["budget"], self.inner.unpenalised(data)
        unbounded = unconstrained.fault == Fault.SEPARABLE
        overspent = unbounded | (self.omega(unconstrained.weights, data.gamma) > budgets)
        binding = overspent & (budgets > 0)
        found = self._search(data, binding, unbounded) if binding.any() else unconstrained
        path = _where(binding, found, unconstrained)
        return path if budgets.all() else _where(budgets == 0, self.inner.free_terms_alone(data), path)

    def _search(self, data: Data, wanted: Bools, unbounded: Bools) -> WeightPath:
        """Return the fits that spend each wanted budget. A cell is one trial and one budget."""
        from scipy.optimize.elementwise import find_root

        budgets, solver = self.grid["budget"], self.inner.solver(data)
        # λ·Ω(w) is at most the loss at w = 0, which for either loss is below 2·‖y‖².
        ceiling = np.log(2 * np.vecdot(data.y, data.y)[:, None] / np.where(budgets > 0, budgets, 1) + 1e-250)
        path = WeightPath.of(np.zeros((*wanted.shape, len(data.gamma))), np.exp(ceiling))

        def excess(log_lam: Floats, trial: Ints, budget: Ints) -> Floats:
            """Refit these cells, and return how far each overspends, from −1 to 1."""
            cells, lam = (trial, budget), np.zeros(wanted.shape)
            lam[cells] = np.exp(log_lam)
            _refit(solver, lam, path)
            spent = self.omega(path.weights[cells], data.gamma)
            ratio = (spent - budgets[budget]) / (spent + budgets[budget])
            return np.where(path.fault[cells] == Fault.SEPARABLE, 0, ratio)

        low, high, slack = ceiling.copy(), ceiling.copy(), wanted.copy()
        for depth in DEPTHS:
            if slack.any():
                high[slack], low[slack] = low[slack], ceiling[slack] - depth
                slack[slack] = excess(low[slack], *slack.nonzero()) < 0
        bracketed = wanted & ~slack
        if bracketed.any():
            tolerances = {"fatol": TOLERANCE, "xatol": TOLERANCE / 1000}
            ends = low[bracketed], high[bracketed]
            root = find_root(excess, ends, args=bracketed.nonzero(), tolerances=tolerances)
            excess(np.where(root.success, root.x, ends[1]), *bracketed.nonzero())
            path.fault[bracketed] = np.where(root.success, path.fault[bracketed], Fault.UNCONVERGED)
        # At the lowest λ many fits are perfect and the budget is slack, unless the loss can fall for ever.
        path.lam[slack] = 0
        path.fault[slack & unbounded & (path.fault == Fault.NONE)] = Fault.UNCONVERGED
        return path


def _where(chosen: Bools, first: WeightPath, second: WeightPath) -> WeightPath:
    """Return the first path's fit in the chosen cells, and the second's elsewhere."""
    lam, fault = np.where(chosen, first.lam, second.lam), np.where(chosen, first.fault, second.fault)
    return WeightPath(np.where(chosen[..., None], first.weights, second.weights), lam, fault)


def _refit(solver: Solver, lam: Floats, path: WeightPath) -> None:
    """Fit the cells whose λ is positive, and write them into `path`.

    A solver takes the same number of λ for every trial, in falling order. So a trial with fewer cells repeats
    its last λ, which costs little, and one with none repeats its highest so far.
    """
    order = np.argsort(-lam, axis=1)[:, : np.count_nonzero(lam, axis=1).max()]
    falling = np.take_along_axis(lam, order, axis=1)
    used = falling > 0
    filler = np.where(used[:, 0], falling.min(axis=1, where=used, initial=np.inf), path.lam.max(axis=1))
    found = solver(np.where(used, falling, filler[:, None]))
    cells = np.nonzero(used)[0], order[used]
    path.weights[cells], path.lam[cells] = found.weights[used], found.lam[used]
    path.fault[cells] = found.fault[used]
