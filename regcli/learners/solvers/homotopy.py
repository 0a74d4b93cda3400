"""The lasso's whole path, by homotopy (Osborne, Presnell and Turlach, 2000; LARS in Efron et al., 2004).

The minimum of ‖Zw − y‖² + 2λ·Σ l1·|w| is linear in λ between the knots at which a term joins or leaves.
Each knot applies the sweep operator (Goodnight, 1979) to one term of G = ZᵀZ, whose diagonal is 1. The swept
matrix is never formed: it is G − 2·diag(active) − Σ v·vᵀ/pivot over the knots so far, and a knot needs only
one of its rows. Rounding builds up, so every fit is checked against its optimality (KKT) conditions.

With far more terms than rows, the path is traced in stages on a working set: the active terms and those
nearest to joining. A stage counts as far as no other term's slope passes its threshold.
"""

from typing import NamedTuple

import numpy as np

from regcli.learners.solvers.algebra import (
    cholesky,
    diagonal,
    forward_substitute,
    largest,
    reciprocal,
    some_of,
)
from regcli.learners.solvers.quadratic import Narrow, Quadratic, Wide
from regcli.tables.table import Bools, Floats, Ints

# A column with less than this of its square outside the active ones is taken to depend on them.
DEPENDENT = 1e-11
# A weight below this share of max|Zᵀy| is what rounding left of a 0, at a knot or in a tie.
ZERO = 1e-13
KKT = 1e-12  # the error in a slope, as such a share, that is taken for rounding
# The knots in a stage, and the terms of its working set that are not active. They affect only speed.
STAGE, CANDIDATES = 28, 64
BARRED = 1e300  # the threshold of a term that may not join


class Segments(NamedTuple):
    """Above each knot, and below the one before, the weights are level − λ·rate where a sign is not 0."""

    knots: Floats  # (trials, segments)
    states: Floats  # (segments, 3, trials, terms): level, rate and signs
    condition: Floats  # (trials, segments): a bound on the norm of the inverse of the active part of G

    def at(self, places: Ints, lam: Floats) -> Floats:
        """Return the weights at λ, (trials, fits), on these segments."""
        rows, trials = self.states.reshape(-1, self.states.shape[3]), len(lam)
        first = 3 * trials * places + np.arange(trials)[:, None]
        weights = rows.take(first + trials, axis=0)
        weights *= -lam[..., None]
        weights += rows.take(first, axis=0)
        weights *= rows.take(first + 2 * trials, axis=0) != 0
        return weights

    def fits(self, quadratic: Narrow, l1: Floats, lam: Floats) -> tuple[Floats, Bools]:
        """Return the weights at each λ, and which of them are proved right."""
        places = (self.knots.T[:-1, :, None] > lam).sum(axis=0, dtype=np.int32)
        weights, top = self.at(places, lam), largest(quadratic.zty)[:, None]
        weights *= np.abs(weights) >= ZERO * top[..., None]
        error, size = _violation(quadratic, l1, lam, weights), np.sqrt(np.vecdot(weights, weights)) + top
        condition = np.take_along_axis(self.condition, places, axis=1)
        # The first test bounds the error of the optimality conditions, the second that of the weights.
        return weights, (error <= KKT * size) & (error * condition <= 1e-8 * size)


def _violation(quadratic: Quadratic, l1: Floats, lam: Floats, weights: Floats) -> Floats:
    """At a minimum, each slope is what the slope plus its weight gives when clipped to ±λ·l1."""
    slope = quadratic.product(weights)
    np.subtract(quadratic.zty[:, None], slope, out=slope)
    clipped, bound = slope + weights, np.einsum("ts,tq->tsq", lam, l1)
    np.minimum(clipped, bound, out=clipped)
    np.maximum(clipped, np.negative(bound, out=bound), out=clipped)
    clipped -= slope
    norms: Floats = np.sqrt(np.vecdot(clipped, clipped))
    return norms


def lasso_path(quadratic: Quadratic, l1: Floats, lam: Floats) -> tuple[Floats, Bools]:
    """Return the weights at each λ, which falls along each row, and which of them are proved right."""
    if isinstance(quadratic, Wide):
        return _in_stages(quadratic, l1, lam)
    assert isinstance(quadratic, Narrow)
    state = np.array([quadratic.zty, np.zeros(l1.shape), np.zeros(l1.shape)])
    # In a large batch, the few trials with the most knots would hold up the others, so they are traced apart.
    stragglers = len(l1) // 8 if len(l1) > 500 else 0
    above, most = np.full(len(l1), np.inf), 20 + 10 * l1.shape[1]
    segments = _trace(quadratic.gram, state, l1, above, lam[:, -1], most, stragglers)
    weights, proved = segments.fits(quadratic, l1, lam)
    late = np.flatnonzero(segments.knots[:, -1] > lam[:, -1])
    if 0 < len(late) <= stragglers:
        weights[late], proved[late] = lasso_path(quadratic.take(late), l1[late], lam[late])
    return weights, proved


def _trace(
    matrix: Floats, state: Floats, l1: Floats, above: Floats, floor: Floats, most: int, stragglers: int = 0
) -> Segments:
    """Follow the path down from λ = `above` to `floor` in all but `stragglers` trials, or for `most` knots.

    `state` holds level, rate and signs, and is overwritten. For a term that is not active, level − λ·rate is
    its slope. The term that joins or leaves at a knot is that knot's pivot.
    """
    trials, terms = l1.shape
    level, rate, signs = state
    bound = np.where(l1 > 0, l1 * (signs == 0), BARRED)
    row_starts, rows = terms * np.arange(trials)[:, None], matrix.reshape(-1, terms)
    room, knots = min(most, terms + terms // 4 + 16), []
    history = np.empty((room, *state.shape))
    vectors, inverses = np.empty((room, trials, terms)), np.empty((room, trials, 1))
    for turn in range(most):
        if turn == len(history):
            history, vectors, inverses = (np.concatenate([x, x]) for x in (history, vectors, inverses))
        history[turn] = state

        # The next knot is the largest λ at which a weight reaches 0, or a slope reaches ±λ·l1.
        due = level / (np.copysign(bound, level) + rate)
        due *= level * signs <= 0
        pivots = row_starts + due.argmax(axis=1, keepdims=True)  # their places in the flattened arrays
        knots.append(due.take(pivots))
        live = knots[-1] > floor[:, None]
        if turn == most - 1 or np.count_nonzero(live) <= stragglers:
            break

        # Form the pivot's row of the swept matrix.
        shares = vectors.reshape(-1, l1.size)[:turn, pivots] * inverses[:turn]
        vector = (rows[pivots] - shares.transpose(1, 2, 0) @ vectors[:turn].swapaxes(0, 1))[:, 0]
        own_level, own_l1, old_sign = level.take(pivots), l1.take(pivots), signs.take(pivots)
        leaves = old_sign != 0
        pivot = vector.take(pivots) - 2 * leaves
        vector.put(pivots, vector.take(pivots) - 1)

        # Sweep. A trial that is finished, or whose pivot is dependent, gets an inverse of 0 and stays put.
        moves = live & (np.abs(pivot) > DEPENDENT)
        inverse, new_sign = np.where(moves, 1 / pivot, 0), np.where(leaves, 0, np.sign(own_level))
        vectors[turn], inverses[turn] = vector, inverse
        level -= own_level * inverse * vector
        rate -= (rate.take(pivots) + own_l1 * new_sign) * inverse * vector
        change = (new_sign - old_sign) * moves
        rate.put(pivots, rate.take(pivots) + own_l1 * change)
        signs.put(pivots, old_sign + change)
        bound.put(pivots, np.where(moves, own_l1 * leaves, BARRED))

    falling = np.minimum.accumulate(np.minimum(np.hstack(knots), above[:, None]), axis=1)
    # The swept diagonal is 2 less that of the inverse of G on the active terms, and from 0 to 1 elsewhere.
    changes = np.vecdot(vectors[:turn], vectors[:turn]) * inverses[:turn, :, 0]
    traces = np.vstack([(2 - diagonal(matrix)).sum(axis=1), changes]).cumsum(axis=0)
    return Segments(np.fmax(falling, floor[:, None]), history[: turn + 1], traces.T)


def _sweep_in(quadratic: Narrow, l1: Floats, signs: Floats) -> tuple[Floats, Floats]:
    """Sweep the active terms, which come first, all at once. Return the matrix and state for `_trace`."""
    count = np.count_nonzero(signs, axis=1).max()
    active, sides = signs[:, :count] != 0, np.stack([quadratic.zty, l1 * signs], axis=2)
    rows = np.dstack([quadratic.gram[:, :count], sides[:, :count]]) * active[..., None]
    block = rows[..., :count] * active[:, None]
    diagonal(block)[:], diagonal(rows[..., :count])[:] = 1, 0
    rows = forward_substitute(cholesky(block).mT, rows)
    vectors = rows[..., :-2]
    level, rate = np.moveaxis(sides - vectors.mT @ rows[..., -2:], 2, 0)
    swept = vectors.mT @ vectors
    return np.subtract(quadratic.gram, swept, out=swept), np.array([level, rate, signs])


def _in_stages(wide: Wide, l1: Floats, lam: Floats) -> tuple[Floats, Bools]:
    """Trace the path on working sets, which makes a sweep of 2,000 inputs on 60 points four times as fast.

    Each stage starts at λ = `above` from the signs there. A fit that no stage reaches is left unproved.
    """
    trials, terms, rows = wide.columns.shape
    weights, solved = np.zeros((*lam.shape, terms)), np.zeros(lam.shape, bool)
    live, signs, above = np.arange(trials), np.zeros(l1.shape), np.full(trials, np.inf)
    inverse_l1, slack, spare = reciprocal(l1), KKT * largest(wide.zty), CANDIDATES
    nearness = np.abs(wide.zty) * inverse_l1
    for _ in range(20 + 10 * rows):
        # Trace a stage on the active terms and the nearest candidates.
        each, grid, y = np.arange(len(live)), lam[live], wide.y[live]
        width = np.count_nonzero(signs, axis=1).max() + spare
        chosen = np.argsort(np.where(signs != 0, -np.inf, -nearness), axis=1)[:, :width]
        columns, own_l1 = wide.columns[live[:, None], chosen], l1[live[:, None], chosen]
        narrow = Narrow.of(columns.mT, y)
        swept, start = _sweep_in(narrow, own_l1, signs[each[:, None], chosen])
        segments = _trace(swept, start, own_l1, above, grid[:, -1], STAGE)
        knots, still = segments.knots, (segments.states[0, 2] == segments.states[-1, 2]).all(axis=1)
        # Once the rows are fitted exactly, all other terms are dependent and their knots are rounding.
        knots[still, -1] = grid[still, -1]

        # Keep the fits down to the knot at which some other term should have joined.
        residuals = y[:, None] - segments.at(np.arange(knots.shape[1])[None], knots) @ columns
        others = (wide.columns[trial] for trial in live)
        found = map(_check_others, others, inverse_l1[live], chosen, residuals, knots, slack[live])
        good, nearness = map(np.array, zip(*found, strict=True))
        bounds = np.column_stack([above, knots])  # the path is right down to bounds[good]
        reached = (grid >= bounds[each, good, None]) & (grid < above[:, None])
        # Each trial's fits are packed to the left, since the trials are at different λ.
        places = np.argsort(~reached, axis=1, kind="stable")[:, : reached.sum(axis=1).max()]
        fits, proved = segments.fits(narrow, own_l1, grid[each[:, None], places])
        trial, fit = np.nonzero(reached[each[:, None], places])
        weights[live[trial, None], places[trial, fit, None], chosen[trial]] = fits[trial, fit]
        solved[live[trial], places[trial, fit]] = proved[trial, fit]

        # Carry on from there, with more candidates if some trial made no progress.
        last = np.minimum(good, knots.shape[1] - 1)
        kept = np.flatnonzero((bounds[each, good] > grid[:, -1]) & np.isfinite(start[0]).all(axis=1))
        spare = CANDIDATES if good[kept].all() else 2 * spare
        if not len(kept) or spare > 16 * CANDIDATES + 2 * rows:  # which bounds the memory
            break
        signs[each[:, None], chosen] = segments.states[last, 2, each]
        live, signs, above, nearness = some_of(kept, live, signs, bounds[each, last], nearness)
    return weights, solved


def _check_others(
    columns: Floats, inverse_l1: Floats, chosen: Ints, residuals: Floats, knots: Floats, slack: float
) -> tuple[int, Floats]:
    """Count the knots before a term outside the working set passes its threshold, and rank all terms.

    A term is ranked by the largest share of its threshold that its slope reaches from that knot on. If no
    term passes, the slopes are extrapolated over one more stage.
    """
    slopes = (residuals / knots[:, None]) @ columns.T
    heading = np.abs(2 * slopes[-1] - slopes[0]) * inverse_l1
    shares = np.abs(slopes, out=slopes)
    shares -= slack / knots[:, None]
    shares *= inverse_l1
    passed = shares > 1
    passed[:, chosen] = False
    good = int(np.append(passed.any(axis=1), True).argmax())
    return good, shares[good:].max(axis=0) if good < len(knots) else np.maximum(shares[-1], heading)
