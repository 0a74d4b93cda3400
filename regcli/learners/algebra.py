"""Batched linear algebra that NumPy lacks."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from regcli.tables.table import Floats


def times(a: Floats, x: Floats) -> Floats:
    """Return each trial's matrix times its vector."""
    return (a @ x[..., None])[..., 0]


def largest(values: Floats) -> Floats:
    """Return the largest magnitude along the last axis, or 0 if that is empty."""
    sizes: Floats = np.abs(values).max(axis=-1, initial=0)
    return sizes


def column_norms(z: Floats) -> Floats:
    norms: Floats = np.sqrt(np.einsum("trq,trq->tq", z, z))
    return norms


def reciprocal(values: Floats) -> Floats:
    """Return 1/values, with 0 for 0."""
    inverse: Floats = np.divide(1, values, out=np.zeros_like(values), where=values != 0)
    return inverse


def diagonal(a: Floats) -> Floats:
    """Return a view of each trial's diagonal that can be written to."""
    view: Floats = np.einsum("tqq->tq", a)
    return view


def diagonal_matrices(values: Floats) -> Floats:
    return values[..., None] * np.eye(values.shape[-1])


@cache
def probe(size: int) -> Floats:
    """Return a fixed vector with no pattern. Solving for it estimates the norm of an inverse."""
    return np.sin(np.arange(1.0, size + 1) ** 2 + 0.5)


def with_probe(b: Floats) -> Floats:
    """Return the right-hand sides [b, probe], as (trials, size, 2)."""
    both = np.empty((*b.shape, 2))
    both[..., 0], both[..., 1] = b, probe(b.shape[1])
    return both


def solve(a: Floats, b: Floats) -> Floats:
    """Solve A·X = B for positive definite A, with NaN for a trial that would fail NumPy's whole batch."""
    trials, size, _ = b.shape
    try:
        # Cholesky is half the work of LU, but its substitutions are a Python loop that must pay its way.
        if trials * size**2 < 20_000:
            return np.asarray(np.linalg.solve(a, b), float)
        lower = np.asarray(np.linalg.cholesky(a), float)
        return back_substitute(lower.mT, forward_substitute(lower, b))
    except np.linalg.LinAlgError:
        half = trials // 2
        if not half:
            return np.full(b.shape, np.nan)
        return np.concatenate([solve(a[:half], b[:half]), solve(a[half:], b[half:])])


def back_substitute(upper: Floats, b: Floats) -> Floats:
    """Solve R·X = B for upper triangular R, with B as (trials, size, columns)."""
    return _substitute(upper, b, ((row, slice(row + 1, None)) for row in reversed(range(b.shape[1]))))


def forward_substitute(lower: Floats, b: Floats) -> Floats:
    return _substitute(lower, b, ((row, slice(row)) for row in range(b.shape[1])))


def _substitute(a: Floats, b: Floats, order: Iterable[tuple[int, slice]]) -> Floats:
    x = np.empty(b.shape)
    for row, known in order:
        x[:, row] = (b[:, row] - (a[:, row, None, known] @ x[:, known])[:, 0]) / a[:, row, row, None]
    return x


def triangle(z: Floats, y: Floats) -> Floats:
    """Return the R of [Z y] = QR, a block of rows at a time so that tall data is never copied whole."""
    step = max(2048, 8 * z.shape[2])
    factors = [
        np.linalg.qr(np.dstack([z[:, start : start + step], y[:, start : start + step]]), "r")
        for start in range(0, z.shape[1], step)
    ]
    return np.asarray(factors[0] if len(factors) == 1 else np.linalg.qr(np.hstack(factors), "r"))
