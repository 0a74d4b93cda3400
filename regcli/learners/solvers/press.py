"""Ridge's residuals on held-out rows, from its fit to all the rows.

Write the hat matrix as H = U·diag(s)·Uᵀ. If a block b of rows has the residuals e in the whole fit, then in
the fit to the other rows it has

    (I − U_b·diag(s)·U_bᵀ)⁻¹·e  =  e + U_b·(diag(1/s) − U_bᵀ·U_b)⁻¹·U_bᵀ·e.

The left side solves for the block's rows, and the right side (Woodbury's identity) for the modes. With one
row this is e/(1 − h), for leverage h (PRESS; Allen, 1974). For blocks see Cook and Weisberg (1982).
"""

from collections.abc import Callable

import numpy as np

from regcli.tables.table import Floats, Ints

# Where an eigenvalue of I − H_bb is smaller, the closed form divides one rounding error by another.
LEAST_SLACK = 1e-6


@np.errstate(all="ignore")
def held_out_residuals(u: Floats, shrinkage: Floats, y: Floats, blocks: Ints, lam: Floats) -> Floats:
    """Return the residuals of each block when it is left out, or NaN for a block that must be refitted.

    `u` is (trials, rows, modes), `shrinkage` is s at each `lam`, as (trials, strengths, modes), and `y` is
    (trials, rows, 1). `blocks` lists each block's rows. The result is (trials, blocks, rows, strengths).
    """
    # One further strength shrinks less than any other, so that its matrix is positive definite only if all
    # of theirs have the least slack.
    s = np.hstack([shrinkage, shrinkage.max(axis=1, keepdims=True) / (1 - LEAST_SLACK)]).mT
    e = y - u @ (s * (u.mT @ y))
    # Least squares is a projection. Applying it again removes the rounding that a small slack would magnify,
    # so that exact fits still tie.
    if not lam.all():
        e -= u @ (s * np.append(lam == 0, False) * (u.mT @ e))
    u, e = u[:, blocks], e[:, blocks]
    if u.shape[2] <= u.shape[3]:
        rows = np.moveaxis(u, 2, 0)
        held_out = _solve(np.ones(len(rows)), lambda j: (rows[j:] * rows[j]) @ s, e)
    else:
        gram = (u.mT @ u).T.mT[..., None]  # (modes, modes, trials, blocks, 1)
        held_out = e + u @ _solve(1 / s.swapaxes(0, 1)[:, :, None], lambda j: gram[j, j:], u.mT @ e)
    return np.where(np.isfinite(held_out[..., -1:]), held_out[..., :-1], np.nan)


def _solve(diagonal: Floats, column: Callable[[int], Floats], b: Floats) -> Floats:
    """Solve (diag(d) − A)·x = b by Cholesky's method, with NaN where that is not positive definite.

    `column(j)` gives column j of A from its diagonal down, and b is (trials, blocks, size, strengths). The
    systems are many and small, so each step treats them all at once, along the last three axes.
    """
    x = np.moveaxis(b, 2, 0).copy()
    lower, roots = np.empty((len(x), *x.shape)), np.empty_like(x)  # L is diag(roots) less `lower`
    for j, row in enumerate(lower):
        sums = column(j) + np.einsum("ik...,k...->i...", lower[j:, :j], row[:j])
        roots[j] = np.sqrt(diagonal[j] - sums[0])
        lower[j:, j] = sums / roots[j]
        x[j] = (x[j] + np.einsum("k...,k...", row[:j], x[:j])) / roots[j]
    for j in reversed(range(len(x))):
        x[j] /= roots[j]
        x[:j] += lower[j, :j] * x[j]
    return np.moveaxis(x, 0, 2)
