"""Linear algebra on batches of small matrices, whose first axis is the trial.

NumPy has no triangular solver, and SciPy's takes the matrices of a batch one at a time.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regcli.tables.table import Bools, Floats, Ints

SPARE_TERMS = 128  # with fewer to spare, the plain methods are as quick
SMALL_TRIANGLE, FEW_TERMS = 16, 12  # too small to split, and too few to leave out; they affect only speed
WELL_CONDITIONED = 10  # for unit columns; squaring it costs two digits


def is_wide(rows: int, terms: int) -> bool:
    """Say whether to avoid any matrix of terms × terms."""
    return terms > 2 * rows + SPARE_TERMS


def times(a: Floats, x: Floats) -> Floats:
    """Return each trial's matrix times its vector."""
    return (a @ x[..., None])[..., 0]


def some_of(trials: Ints, *arrays: NDArray[Any]) -> Sequence[NDArray[Any]]:
    """Return these trials of each array. They are in rising order, so all of them need no copy."""
    return arrays if len(trials) == len(arrays[0]) else [array.take(trials, axis=0) for array in arrays]


def in_use(used: Bools, matrix: Floats) -> tuple[Any, Floats]:
    """Leave out terms that are not used, as far as all trials can keep the same number.

    Return an index that picks the rest from an array of (trials, terms), and their part of each matrix.
    """
    (trials, terms), count = used.shape, max(1, int(count_true(used).max()))
    if count > terms - FEW_TERMS:
        return np.s_[:, :], matrix
    each, places = np.arange(trials)[:, None], np.argsort(~used, axis=1, kind="stable")[:, :count]
    row_starts = (each * terms + places) * terms
    return (each, places), matrix.take(row_starts[..., None] + places[:, None])


def largest(values: Floats) -> Floats:
    """Return the largest magnitude along the last axis, or 0 if that is empty."""
    sizes: Floats = np.abs(values).max(axis=-1, initial=0)
    return sizes


def count_true(used: Bools) -> Floats:
    """Count along the last axis, which NumPy's own sums do slowly when it is short."""
    counts: Floats = used @ np.ones(used.shape[-1])
    return counts


def column_norms(z: Floats) -> Floats:
    """Return the length of each column, as (trials, columns)."""
    norms: Floats = np.sqrt(np.einsum("trq,trq->tq", z, z))
    return norms


def reciprocal(values: Floats) -> Floats:
    """Return 1/values, with 0 for 0."""
    inverse: Floats = np.divide(1, values, out=np.zeros(values.shape), where=values != 0)
    return inverse


def diagonal(a: Floats) -> Floats:
    """Return a view of each trial's diagonal that can be written to."""
    view = a.diagonal(axis1=1, axis2=2)
    view.flags.writeable = a.flags.writeable
    return view


def diagonal_matrices(values: Floats) -> Floats:
    """Return a diagonal matrix for each trial's values."""
    return values[..., None] * np.eye(values.shape[-1])


@cache
def probe(size: int) -> Floats:
    """Return a fixed vector with no pattern or small entry. Solving for it estimates an inverse's norm."""
    waves: Floats = np.sin(np.arange(1.0, size + 1) ** 2 + 0.5)
    return (waves + np.copysign(1, waves)) / 2


def cholesky(a: Floats) -> Floats:
    """Return R with RᵀR = A from A's lower half, and NaN for a trial that would fail NumPy's whole batch."""
    try:
        return np.asarray(np.linalg.cholesky(a), float).mT
    except np.linalg.LinAlgError:
        half = len(a) // 2
        return np.concatenate([cholesky(a[:half]), cholesky(a[half:])]) if half else np.full(a.shape, np.nan)


def back_substitute(upper: Floats, b: Floats) -> Floats:
    """Solve R·X = B for upper triangular R, with B as (trials, size, columns)."""
    x, (trials, size, columns) = np.empty(b.shape), b.shape
    # A row at a time is the least arithmetic, but only many trials make up for its Python loop.
    width = 1 if trials > 40 else 16
    if width > 1 and not diagonal(upper).all():  # NumPy would refuse the batch
        upper = upper + diagonal_matrices(1e-300 * (diagonal(upper) == 0))
    for end in range(size, 0, -width):
        rows = slice(max(0, end - width), end)
        rest, corner = b[:, rows] - upper[:, rows, end:] @ x[:, end:], upper[:, rows, rows]
        if width == 1:
            np.divide(rest, corner, out=x[:, rows])
        elif columns > width:
            x[:, rows] = np.linalg.inv(corner) @ rest
        else:
            x[:, rows] = np.linalg.solve(corner, rest)
    return x


def forward_substitute(lower: Floats, b: Floats) -> Floats:
    """Solve L·X = B for lower triangular L."""
    return back_substitute(lower[:, ::-1, ::-1], b[:, ::-1])[:, ::-1]


def triangular_inverse(upper: Floats) -> Floats:
    """Return the inverse of each trial's upper triangular matrix. A large one is done by halves."""
    size, half = upper.shape[1], upper.shape[1] // 2
    if size <= SMALL_TRIANGLE:
        return back_substitute(upper, np.broadcast_to(np.eye(size), upper.shape))
    inverse = np.zeros(upper.shape)
    first = inverse[:, :half, :half] = triangular_inverse(upper[:, :half, :half])
    second = inverse[:, half:, half:] = triangular_inverse(upper[:, half:, half:])
    inverse[:, :half, half:] = -first @ (upper[:, :half, half:] @ second)
    return inverse


def tall_qr(z: Floats) -> tuple[Floats, Floats]:
    """Return the thin QR factors. Where Z is well conditioned, R is the Cholesky factor of ZᵀZ.

    That is two to four times as fast as Householder's method, but loses orthogonality as ε·condition².
    """
    if z.shape[1] <= z.shape[2]:
        return np.linalg.qr(z)
    with np.errstate(all="ignore"):
        upper = cholesky(z.mT @ z)
        inverse = triangular_inverse(upper)
        basis = z @ inverse
        doubtful = ~(largest(column_norms(upper) * column_norms(inverse.mT)) < WELL_CONDITIONED)
        doubtful |= (diagonal(upper) < 1e-150).any(axis=1)  # smaller squares lose digits to underflow
    if doubtful.any():
        basis[doubtful], upper[doubtful] = np.linalg.qr(z[doubtful])
    return basis, upper


def compressed(z: Floats, ys: Floats) -> tuple[Floats, Floats]:
    """Return no more rows than terms with the same ZᵀZ and Zᵀy, where ys is (trials, scenarios, rows)."""
    basis, upper = tall_qr(z)
    return upper, ys @ basis


def triangle(z: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Return Z's and y's columns of the R in [Z y] = QR, by blocks of rows to save a copy of Z."""
    step = max(2048, 8 * z.shape[2])
    factors = [
        np.linalg.qr(np.dstack([z[:, start : start + step], y[:, start : start + step]]), "r")
        for start in range(0, z.shape[1], step)
    ]
    upper = np.asarray(factors[0] if len(factors) == 1 else np.linalg.qr(np.hstack(factors), "r"))
    return upper[..., :-1], upper[..., -1]
