"""Lasso and elastic net: minimise ‖Zw − y‖² + λ·Σ γ·(r·|w| + (1 − r)·w²), with r > 0."""

from dataclasses import replace

import numpy as np

from regcli.learners.active_set import settle
from regcli.learners.algebra import largest, reciprocal
from regcli.learners.base import Faults, Path, Problem
from regcli.learners.continuation import approach
from regcli.learners.homotopy import lasso_path
from regcli.learners.penalised import Penalised, Solver
from regcli.learners.reduction import reduce
from regcli.learners.wide import quadratic_of
from regcli.tables.table import Floats, Ints


class Lasso(Penalised):
    def solver(self, problem: Problem) -> Solver:
        reduced, share = reduce(problem), self.penalty.l1_share
        quadratic = quadratic_of(reduced.z, reduced.y)
        price = share / 2 * reduced.gamma * reduced.units
        damping = (1 - share) * reduced.gamma * reduced.units**2
        top = largest(quadratic.pull * reciprocal(price))  # from here up every weight is 0

        def step(trials: Ints, lam: Floats, start: Floats) -> tuple[Floats, Faults]:
            damped = replace(quadratic.take(trials), damping=lam[:, None] * damping[trials])
            return settle(damped, lam[:, None] * price[trials], start)

        def at(lam: Floats) -> Path:
            if share == 1 and price.size:
                weights, solved = lasso_path(quadratic, price, lam)
            else:
                weights, solved = np.zeros((*lam.shape, price.shape[1])), lam >= top[:, None]
            fault = np.zeros(lam.shape, np.int8)
            for place in np.flatnonzero(~solved.all(axis=0)):
                trials = np.flatnonzero(~solved[:, place])
                start = weights[trials, place - 1] if place else np.zeros_like(price[trials])
                above = np.minimum(top, lam[:, place - 1] if place else np.inf)[trials]
                weights[trials, place], fault[trials, place] = approach(
                    step, trials, start, above, lam[trials, place]
                )
            return reduced.restore(weights, lam, fault)

        return at
