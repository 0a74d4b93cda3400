"""Minimise ‖Zw − y‖² + Σ damping·w² + 2·Σ threshold·|w| exactly, by an active-set method.

Each round solves for the present signs, as in feature-sign search (Lee, Battle, Raina and Ng, 2007). If the
solution keeps them, the terms whose slope Zᵀ(y − Zw) exceeds their threshold join; if not, the weights move
towards it until some reach 0 and leave. The objective never rises.
"""

import numpy as np

from regcli.learners.base import EPS, Fault, Faults, faults
from regcli.learners.solvers.algebra import largest, reciprocal, some_of
from regcli.learners.solvers.quadratic import Quadratic
from regcli.tables.table import Bools, Floats


def minimise_l1(quadratic: Quadratic, threshold: Floats, start: Floats) -> tuple[Floats, Faults]:
    """Return the minimum. Trials that are ill conditioned are redone a term at a time, and then by QR."""
    if not threshold.any():
        found = quadratic.minimum(np.ones(start.shape, bool), threshold, start)
        return found.weights, faults(~found.valid, Fault.SINGULAR)
    weights, fault = _search(quadratic, threshold, start, block=True)
    for by_qr in (False, True):
        hard = np.flatnonzero(fault)
        if len(hard):
            weights[hard], fault[hard] = _search(quadratic.take(hard), threshold[hard], start[hard], by_qr)
    return weights, fault


def _search(
    quadratic: Quadratic, threshold: Floats, start: Floats, by_qr: bool = False, block: bool = False
) -> tuple[Floats, Faults]:
    """A block search admits many terms at once, and gives up when they turn out nearly dependent."""
    result, fault = start.copy(), np.full(len(start), Fault.UNCONVERGED, np.int8)
    live, weights, signs, free = np.arange(len(start)), start, np.sign(start), threshold == 0
    # A term joins only if its slope is past the threshold by more than rounding.
    lengths = np.sqrt(quadratic.squares)
    rounding = 32 * EPS * largest(quadratic.zty * reciprocal(lengths))[:, None] * lengths
    limit = np.where(free | (lengths == 0), np.inf, threshold + rounding)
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
