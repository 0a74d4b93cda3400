"""Minimise ‖Zw − y‖² + Σ damping·w² + 2·Σ threshold·|w| exactly, by an active-set method.

Each round solves for the present signs, as in feature-sign search (Lee, Battle, Raina and Ng, 2007). If the
solution keeps them, the terms whose slope Zᵀ(y − Zw) exceeds their threshold join; if not, the weights move
towards it until some reach 0 and leave. The objective never rises.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from regcli.learners.base import EPS, Fault, Faults, faults
from regcli.learners.solvers.algebra import largest, reciprocal, some_of
from regcli.learners.solvers.quadratic import Quadratic
from regcli.tables.table import Bools, Floats

Search = Callable[[Quadratic, Floats, Floats], tuple[Floats, Faults]]
NEWTON_ROUNDS = 12  # after which a trial goes to the other searches; it affects only speed
STEP_LENGTHS = 0.5 ** np.arange(8)[:, None]


def minimise_l1(
    quadratic: Quadratic, threshold: Floats, start: Floats, dual: bool = False
) -> tuple[Floats, Faults]:
    """Return the minimum. Trials that are ill conditioned are redone a term at a time, and then by QR.

    With `dual`, the dual problem is tried first. It pays where there are more terms than rows.
    """
    if not threshold.any():
        found = quadratic.minimum(np.ones(start.shape, bool), threshold, start)
        return found.weights, faults(~found.valid, Fault.SINGULAR)
    searches: list[Search] = [partial(_search, block=True), _search, partial(_search, by_qr=True)]
    if dual and quadratic.damping.all():
        searches.insert(0, _dual_newton)
    weights, fault = searches[0](quadratic, threshold, start)
    for search in searches[1:]:
        if len(hard := np.flatnonzero(fault)):
            weights[hard], fault[hard] = search(quadratic.take(hard), threshold[hard], start[hard])
    return weights, fault


def _dual_newton(quadratic: Quadratic, threshold: Floats, start: Floats) -> tuple[Floats, Faults]:
    """Minimise the dual, which is smooth if every term is damped, by Newton's method with a line search.

    At the residuals y − Zv the dual is vᵀZᵀZv + Σ max(|slope| − threshold, 0)²/damping, and Newton's step
    solves for the signs of the slopes that pass their thresholds. Terms then join and leave in the same
    round, which makes an elastic net of 100 terms on 54 rows up to 1.8 times as fast.
    """
    result, fault = start.copy(), np.full(len(start), Fault.UNCONVERGED, np.int8)
    live, point, slope, signs = np.arange(len(start)), start, quadratic.slope(start), np.sign(start)
    limit = _limit(quadratic, threshold)
    for _ in range(NEWTON_ROUNDS):
        found = quadratic.solve(signs != 0, threshold * signs, point, by_qr=False)
        wrong = np.where(signs != 0, found.weights * signs <= 0, np.abs(found.slope) > limit).any(axis=1)
        result[live], fault[live[found.valid & ~wrong]] = found.weights, Fault.NONE
        kept = np.flatnonzero(found.valid & wrong)
        if not len(kept):
            break
        quadratic, aims = quadratic.take(kept), some_of(kept, found.weights, found.slope)
        live, point, slope, threshold, limit = some_of(kept, live, point, slope, threshold, limit)
        points, slopes = (
            here[:, None] + STEP_LENGTHS * (aim - here)[:, None]
            for here, aim in zip((point, slope), aims, strict=True)
        )
        excess = np.maximum(np.abs(slopes) - threshold[:, None], 0)
        duals = np.vecdot(points, quadratic.zty[:, None] - slopes)
        duals += np.vecdot(excess, excess / quadratic.damping[:, None])
        best = np.arange(len(live)), duals.argmin(axis=1)
        point, slope = points[best], slopes[best]
        signs = np.where(np.abs(slope) > limit, np.sign(slope), 0)
    return result, fault


def _limit(quadratic: Quadratic, threshold: Floats) -> Floats:
    """A term joins only if its slope is past the threshold by more than rounding."""
    lengths = np.sqrt(quadratic.squares)
    rounding = 32 * EPS * largest(quadratic.zty * reciprocal(lengths))[:, None] * lengths
    return np.where((threshold == 0) | (lengths == 0), np.inf, threshold + rounding)


def _search(
    quadratic: Quadratic, threshold: Floats, start: Floats, by_qr: bool = False, block: bool = False
) -> tuple[Floats, Faults]:
    """A block search admits many terms at once, and gives up when they turn out nearly dependent."""
    result, fault = start.copy(), np.full(len(start), Fault.UNCONVERGED, np.int8)
    live, weights, signs, free = np.arange(len(start)), start, np.sign(start), threshold == 0
    limit = _limit(quadratic, threshold)
    if block:
        signs += _joining(quadratic, limit, signs, quadratic.slope(start), block)
    for _ in range(50 + 10 * start.shape[1]):
        found = quadratic.solve((signs != 0) | free, threshold * signs, weights, by_qr)
        crossed = (found.weights * signs <= 0) & (signs != 0) & ~free
        joining = _joining(quadratic, limit, signs, found.slope, block)
        blocked = crossed.any(axis=1)
        hopeless = ~found.valid if block else np.isnan(found.slope).any(axis=1)
        done = ~(blocked | joining.any(axis=1)) | hopeless
        result[live], fault[live[done]] = found.weights, faults(~found.valid[done], Fault.SINGULAR)
        if done.all():
            break
        signs, moved = np.where(blocked[:, None], signs, signs + joining), found.weights
        some = np.flatnonzero(blocked)
        if len(some):
            moved[some], leaving = _advance(
                quadratic.take(some), threshold[some], weights[some], moved[some], crossed[some], block
            )
            signs[some] *= ~leaving
        kept = np.flatnonzero(~done)
        live, weights, signs, threshold, limit = some_of(kept, live, moved, signs, threshold, limit)
        quadratic, free = quadratic.take(kept), threshold == 0
    return result, fault


def _joining(quadratic: Quadratic, limit: Floats, signs: Floats, slope: Floats, block: bool) -> Floats:
    """Return the signs of the zero weights that should move: all that pass their limit, or the worst."""
    violating = (np.abs(slope) > limit) & (signs == 0)
    if not block:
        excess = np.where(violating, (np.abs(slope) - limit) ** 2 / quadratic.squares, -1)
        violating &= np.arange(signs.shape[1]) == excess.argmax(axis=1)[:, None]
    joining: Floats = np.copysign(violating, slope, dtype=float)
    return joining


def _advance(
    quadratic: Quadratic, threshold: Floats, weights: Floats, aim: Floats, crossed: Bools, block: bool
) -> tuple[Floats, Bools]:
    """Move towards `aim` until a weight reaches 0, and say which did; or, as a block, zero all that cross."""
    shares = np.where(crossed, np.fmax(weights / (weights - aim), 0), np.inf)
    first = shares.min(axis=1, keepdims=True)
    moved, leaving = weights + first * (aim - weights), shares == first
    if block:
        both = np.stack([np.where(crossed, 0, aim), moved], axis=1)
        smooth = quadratic.product(both) + quadratic.damping[:, None] * both - 2 * quadratic.zty[:, None]
        leap, walk = np.vecdot(smooth + 2 * threshold[:, None] * np.sign(both), both).T
        moved[leap < walk], leaving[leap < walk] = both[leap < walk, 0], crossed[leap < walk]
    return np.where(leaving, 0, moved), leaving
