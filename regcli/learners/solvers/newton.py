"""Minimise 2·Σ c·log(1 + exp(−y·z·w)) + Σ damping·w² + 2·Σ threshold·|w|.

Proximal Newton (Lee, Sun and Saunders, 2014): each step minimises the loss's quadratic model plus the
penalty, with a backtracking line search. With no threshold it is iteratively reweighted least squares.
Rows carry their label y = ±1 and their weight c as one number, `signed` = c·y. A margin is y·z·w, and
`columns` is the design transposed, (trials, terms, rows).
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from regcli.learners.base import EPS, Fault, Faults
from regcli.learners.solvers.active_set import minimise_l1
from regcli.learners.solvers.algebra import diagonal, largest, some_of, times, triangle
from regcli.learners.solvers.quadratic import Narrow, Quadratic, Wide
from regcli.tables.table import Bools, Floats, Ints

# A row's curvature changes by at most the share e when its margin moves by e. So a step that moves no margin
# by more than d, with a Hessian that is e out of date, leaves an error of about d·(d + e): at most this.
TOLERANCE = 1e-8
# The e at which the Hessian is made again. Reusing it makes a default sweep of classes 1.7 times as fast.
STALE = 0.01
# Beyond this margin a row's loss is under 1e-26, so its movement counts only in proportion.
FAR_MARGIN = 60.0
MOST_STALLS = 5  # short steps that fail to halve, before they are taken for rounding


def error_probabilities(margins: Floats) -> Floats:
    """Return the probability that the model gives to the wrong label of each row."""
    probabilities: Floats = 1 / (1 + np.exp(margins))
    return probabilities


def weighted_gram(columns: Floats, signed: Floats, errors: Floats) -> Floats:
    """Return half the Hessian of the loss, given each row's error probability."""
    variances = errors * np.maximum(1 - errors, EPS)  # 1 − p may round to 0
    weighted: Floats = columns * np.sqrt(np.abs(signed) * variances)[..., None, :]
    return weighted @ weighted.mT


class Newton:
    """Fits one batch of data sets again and again, and keeps each trial's latest Hessian in `gram`."""

    def __init__(self, z: Floats, signed: Floats) -> None:
        trials, rows, terms = z.shape
        self.columns, self.signed, self.wide = np.ascontiguousarray(z.mT), signed, terms > rows
        self.gram = np.empty((0 if self.wide else trials, terms, terms))
        self.anchor = np.full(signed.shape, np.inf)  # the margins at which `gram` was made

    def minimise(
        self,
        trials: Ints,
        damping: Floats,
        threshold: Floats,
        start: Floats,
        rounds: int = 200,
        give_up: Callable[[Floats], Bools] | None = None,
    ) -> tuple[Floats, Faults]:
        """Return these trials' minima and faults. A trial stops early if `give_up` picks its margins."""
        result, fault = start.copy(), np.full(len(start), Fault.UNCONVERGED, np.int8)
        live, stalls, last_size = np.arange(len(start)), np.zeros(len(start)), np.full(len(start), np.inf)
        columns, signed = some_of(trials, self.columns, self.signed)
        weights, margins = start, np.sign(signed) * times(columns.mT, start)
        for _ in range(rounds):
            model, drift = self._quadratic_model(trials[live], columns, signed, margins, weights)
            aim, inner_fault = minimise_l1(replace(model, damping=damping), threshold, weights)
            step = aim - weights
            shift = np.sign(signed) * times(columns.mT, step)
            size = _movement(shift, margins)

            # While no margin moves by more than 1, the curvature changes too little for a step to overshoot.
            far = np.flatnonzero(~(size <= 1))
            if len(far):
                share = _backtrack(*some_of(far, signed, margins, shift, weights, step, damping, threshold))
                aim[far] = weights[far] + share * step[far]
                shift[far] *= share
            margins = margins + shift

            converged = size * (size + drift) < TOLERANCE
            result[live], fault[live[converged]] = aim, inner_fault[converged]
            # Short steps shrink fast unless they are rounding, which no further round will mend.
            stalls += ((size < 0.5) & (size > last_size / 2)) | (inner_fault == Fault.UNCONVERGED)
            going = ~converged & (stalls <= MOST_STALLS) & np.isfinite(size)
            if give_up:
                going &= ~give_up(margins)
            if not going.any():
                break
            live, stalls, last_size, weights, margins, columns, signed, damping, threshold = some_of(
                np.flatnonzero(going), live, stalls, size, aim, margins, columns, signed, damping, threshold
            )
        return result, fault

    def _quadratic_model(
        self, trials: Ints, columns: Floats, signed: Floats, margins: Floats, weights: Floats
    ) -> tuple[Quadratic, Floats | float]:
        """Return the quadratic that matches the loss here, and how far out of date its Hessian is."""
        if self.wide:
            return Wide.of(*_reweighted(columns, signed, margins)), 0.0
        errors = error_probabilities(margins)
        drift = _movement(self.anchor[trials] - margins, margins)
        stale = np.flatnonzero(~(drift < STALE))
        self.gram[trials[stale]] = weighted_gram(*some_of(stale, columns, signed, errors))
        self.anchor[trials[stale]], drift[stale] = margins[stale], 0
        (gram,) = some_of(trials, self.gram)

        def rows(some: Ints) -> tuple[Floats, Floats]:
            return triangle(*_reweighted(*some_of(some, columns, signed, margins)))

        zty = times(columns, signed * errors) + times(gram, weights)
        return Narrow(zty, np.zeros(zty.shape), diagonal(gram), gram, np.arange(len(gram)), rows), drift


def _reweighted(columns: Floats, signed: Floats, margins: Floats) -> tuple[Floats, Floats]:
    """Return the Z and y of the least-squares problem that matches the loss at these margins."""
    near = np.clip(margins, -FAR_MARGIN, 1000)  # cosh overflows at 710
    roots, scale = 0.5 / np.cosh(near / 2), np.sqrt(np.abs(signed))
    return columns.mT * (scale * roots)[..., None], signed / scale * (roots * margins + np.exp(-near / 2))


def _movement(shift: Floats, margins: Floats) -> Floats:
    """Return the size of each trial's step: the most that it moves a margin."""
    return largest(shift / np.maximum(1, margins - FAR_MARGIN))


def _backtrack(
    signed: Floats,
    margins: Floats,
    shift: Floats,
    weights: Floats,
    step: Floats,
    damping: Floats,
    threshold: Floats,
) -> Floats:
    """Return the share of each step, as (trials, 1), halved until it lowers the objective or is short."""

    def objective(share: Floats) -> Floats:
        moved = weights + share * step
        loss = np.vecdot(np.logaddexp(0, -margins - share * shift), np.abs(signed))
        values: Floats = 2 * loss + np.vecdot(damping * moved + 2 * threshold * np.sign(moved), moved)
        return values

    share = np.ones((len(step), 1))
    before, size = objective(0 * share), _movement(shift, margins)
    while True:
        worse = ~(objective(share) < before) & (share[:, 0] * size > 1) & np.isfinite(size)
        if not worse.any():
            return share
        share[worse] /= 2
