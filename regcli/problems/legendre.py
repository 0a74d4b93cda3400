"""Gauss quadrature, and the orthogonal polynomials of a design's own points (Stieltjes procedure).

L_q is the plain Legendre polynomial, with L_q(1) = 1, and φ_q = √(2q+1)·L_q is orthonormal on [−1, 1]. A
design's own are the Q and the R⁻¹ of its QR factorisation at every degree at once, in time N·degree
(Forsythe, 1957). They stay accurate where its Legendre columns are dependent in float64.
"""

from functools import cache

import numpy as np

from regcli.bases.polynomials import polynomials, spaced_rows
from regcli.tables.table import Floats


def norms(degree: int) -> Floats:
    """Return the root mean square of L_0 … L_degree over [−1, 1]."""
    return 1.0 / np.sqrt(2.0 * np.arange(degree + 1) + 1.0)


def gauss_rule(edges: Floats) -> tuple[Floats, Floats]:
    """Return the nodes and weights of the eight-point Gauss–Legendre rule on each panel between the edges."""
    nodes, weights = np.polynomial.legendre.leggauss(8)
    halves = np.diff(edges)[:, None] / 2
    return (edges[:-1, None] + halves * (1 + nodes)).ravel(), (halves * weights).ravel()


# The loss of orthogonality that is tolerated, after the fit has amplified it: half of float64's digits.
DRIFT = 1e-8


def orthogonal(x: Floats, n: int, degree: int) -> tuple[Floats, Floats]:
    """Make polynomials up to a degree below n orthonormal on the first n points.

    Return their values at all the points, (trials, modes, points), and their coefficients of the φ_q,
    (trials, orders, modes), which follow from their values at the nodes of a Gauss rule.
    """
    nodes, transform = _transform(degree)
    points = x.shape[1]
    x = np.hstack([x, np.broadcast_to(nodes, (len(x), degree + 1))])
    with np.errstate(all="ignore"):
        rows = _recur(x, n, degree, thorough=False)
        overlaps = np.einsum("ktn,tn->kt", rows[:-1, :, :n], rows[-1, :, :n])
        drift = np.abs(overlaps).max(axis=0, initial=0) * np.abs(rows[-1, :, points:] @ transform).max(axis=1)
        again = np.flatnonzero(~(drift * np.sqrt(n) < DRIFT))  # a NaN counts as too much drift
        if again.size:
            rows[:, again] = _recur(x[again], n, degree, thorough=True)
        rows = np.ascontiguousarray(rows.swapaxes(0, 1))
        return rows[..., :points], (rows[..., points:] @ transform).mT


@cache
def _transform(degree: int) -> tuple[Floats, Floats]:
    """Return Gauss nodes, and the map from a polynomial's values there to its coefficients of the φ_q."""
    nodes, weights = np.polynomial.legendre.leggauss(degree + 1)
    return nodes, weights[:, None] / 2 * polynomials(nodes, degree) / norms(degree)


def _recur(x: Floats, n: int, degree: int, thorough: bool) -> Floats:
    """Return each polynomial's values: (modes, trials, points).

    Each is x times the last, less its parts along the last two (Stieltjes). A point far from the others
    lets rounding back in along earlier ones, which `thorough` then removes (Arnoldi).
    """
    trials, points = x.shape
    if trials > 2 * points and not thorough:  # NumPy's inner loops run along the last axis in memory
        rows, x = (
            spaced_rows((degree + 1) * points, trials).reshape(-1, points, trials).mT,
            np.asfortranarray(x),
        )
    else:
        rows = spaced_rows(degree + 1, x.size).reshape(-1, trials, points)
    rows[0] = n**-0.5
    part = np.empty_like(x)  # work space
    size = np.zeros((trials, 1))  # the norm by which the last polynomial was divided
    for k in range(degree):
        last, new = rows[k], rows[k + 1]
        np.multiply(x, last, out=new)
        new -= np.multiply(size, rows[max(k - 1, 0)], out=part)
        new -= np.multiply(np.einsum("tn,tn->t", new[:, :n], last[:, :n])[:, None], last, out=part)
        if thorough:
            known = rows[: k + 1].swapaxes(0, 1)
            new -= (new[:, None, :n] @ known[..., :n].mT @ known)[:, 0]
        size = np.sqrt(np.einsum("tn,tn->t", new[:, :n], new[:, :n]))[:, None]
        new *= 1 / size
    return rows
