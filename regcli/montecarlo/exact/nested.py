"""Polynomial least squares at every degree and at several N, from one factorisation of each design.

The first N points give a basis that is orthonormal on them. Each later point then moves the fit by its gain
vector times its innovation, the part of its value that the earlier points did not predict (recursive least
squares). With U the basis at the later points, the Q factor of [U; I] holds both.
"""

from functools import cached_property

import numpy as np

from regcli.bases.polynomials import polynomials
from regcli.learners.base import Fault, faults
from regcli.learners.solvers.algebra import cholesky, diagonal, triangular_inverse
from regcli.montecarlo.exact.columns import Columns
from regcli.montecarlo.exact.vectors import Vectors
from regcli.problems.base import resized
from regcli.problems.legendre import orthogonal
from regcli.tables.table import Floats

# A target's rounding has a variance near ε² = 5e-32. Past this gain it shows in the eighth digit of E_out,
# unless noise of variance above `HIDES`, which has the same gain, is a hundred billion times as large.
ROUGH, HIDES = 1e24, 1e-20
# The square of a larger gain overflows, and a running sum that falls further has under four digits left.
GAIN_LIMIT, FALL = 1e140, 1e-12
MOST_LEVERAGE = 1e4  # bounds the condition of I + UᵀU, so that its Cholesky factor keeps twelve digits


def nests(degree: int, n: int) -> bool:
    """Say whether designs of n points are well enough conditioned for later points to be added as updates.

    Under 3 points a term the designs that carry the mean are nearly singular. Past degree 20 even typical
    ones are, since the gain grows as exp(4·d/√N), which this keeps under e^10.
    """
    return n >= max(3 * (degree + 1), 0.15 * degree**2)


class Projection:
    """The columns in the polynomials up to the top degree that are orthonormal on the first points.

    Least squares reproduces the orders up to its degree, so each degree fits only those above it.
    """

    def __init__(self, columns: Columns, top: int) -> None:
        self.columns, self.terms, sizes = columns, top + 1, columns.job.sizes
        self.values, self.coefficients = orthogonal(columns.x, int(sizes[0]), top)
        self._basis, self._later = self.values[..., : sizes[0]], slice(sizes[0], sizes[-1])
        # Functions stay apart, so those that the top degree reproduces can be dropped at any time.
        self._first = 0 if columns.targets is None else self.terms
        self._table = columns.summed(self._basis, self._later, self._first)

    def table(self, terms: int) -> Floats:
        """Return the modes of the columns' orders from `terms` up, and then their values at later points."""
        targets = self.columns.targets
        if targets is None:
            return self._table[..., terms:]
        if terms >= min(self.terms, targets.shape[1]):
            return self._table
        between = resized(targets[:, terms : self.terms], self._table.shape[2])
        return self._table + self._low[..., terms : targets.shape[1]] @ between

    def residual_products(self, terms: int, table: Floats) -> Floats:
        """Return `products` of the residuals at the first points: the top degree's, and the modes between."""
        products = self.columns.products(table[:, terms : self.terms])
        products[..., products.shape[-1] - self._residuals.shape[-1] :] += self._residuals
        return products

    @cached_property
    def _residuals(self) -> Floats:
        return self.columns.residual_products(
            self._basis.mT, self.table(self.terms)[:, : self.terms], self.terms
        )

    @cached_property
    def _low(self) -> Floats:
        """The table of the orders up to the top degree, each on its own."""
        orders = polynomials(self.columns.x, self.terms - 1)
        return np.hstack([self._basis @ orders[:, : self._later.start], orders[:, self._later]])


class Running(Vectors):
    """Vectors whose filters keep ever more of the modes, so that their squares are running sums."""

    def squares(self, columns: Columns) -> Floats:
        if self.filters.shape[1] == 1:
            return columns.squares(columns.products((self.right @ self.modes)[:, None]))
        kept = self.filters[0]
        with_noise = ((kept * self.modes[:, None, :, -1]) @ self._angles * kept) @ self.modes
        return columns.squares((kept @ self._steps(), with_noise))

    def mean_squares(self, shares: Floats) -> Floats:
        """Add up each group's squares with shares (groups, sizes, trials): (groups, sizes, columns)."""
        groups, sizes, size = shares.shape
        if sizes == 1:
            vectors = (self.right @ self.modes).reshape(
                groups, size, self.right.shape[1], self.modes.shape[2]
            )
            return np.asarray(shares @ np.einsum("gtrc,gtrc->gtc", vectors, vectors))
        weighted = (shares[..., None] * self.filters[0, :, None]).reshape(groups, sizes, -1)
        return np.asarray(weighted @ self._steps().reshape(groups, weighted.shape[2], self.modes.shape[2]))

    def _steps(self) -> Floats:
        """Return what each mode adds to the square."""
        count = self.modes.shape[1]
        steps: Floats = (self._angles * (2 * np.tri(count) - np.eye(count))) @ self.modes
        steps *= self.modes
        return steps

    @cached_property
    def _angles(self) -> Floats:
        return self.right.mT @ self.right


class Nested:
    """One degree of a projection. Its results are (trials, sizes, …)."""

    def __init__(self, degree: int, projection: Projection) -> None:
        self._projection, self._terms = projection, degree + 1
        self.lam, self.terms = np.zeros(1), np.array([degree + 1])
        columns, terms, sizes = projection.columns, degree + 1, projection.columns.job.sizes
        self._table = projection.table(terms)
        right, modes = projection.coefficients[:, :terms, :terms], self._table[:, :terms]
        added = sizes[-1] - sizes[0]
        if added:
            top, bottom = stacked_q(projection.values[:, :terms, sizes[0] :])
            update = np.zeros((len(right), added, self._table.shape[1]))
            update[..., :terms], update[..., -added:] = -top.mT, bottom.mT
            right = np.dstack([right, right @ top])
            modes = np.empty((len(right), terms + added, modes.shape[2]))
            modes[:, :terms] = self._table[:, :terms]
            np.matmul(update, self._table, out=modes[:, terms:])
        self._kept: Floats = (np.arange(terms + added) < (terms + sizes - sizes[0])[:, None]).astype(float)
        self.error = Running(right, np.broadcast_to(self._kept, (len(right), *self._kept.shape)), modes)
        self.pool = columns.pool[terms:] if columns.targets is None else columns.pool
        self.beyond = columns.beyond(degree)
        # The first modes add to the mean square of the fit to unit noise, and each later point takes away.
        steps = np.einsum("trk,trk->tk", right, right)
        steps[:, terms:] *= -1
        self.gain: Floats = steps @ self._kept.T
        start = self.gain[:, :1]
        self.fault = faults(~((start < GAIN_LIMIT) & (self.gain > FALL * start)), Fault.SINGULAR)
        self.noiseless_fault = self.fault | faults(start > ROUGH, Fault.SINGULAR)

    def residual_squares(self) -> Floats:
        return self._projection.columns.squares(self._residual_products())

    def residuals(self) -> tuple[Floats, Floats]:
        freedom = self._projection.columns.job.sizes - self.effective_parameters()
        return self._residual_products()[0] @ self.pool, freedom

    def effective_parameters(self) -> Floats:
        return np.full_like(self.gain, self._terms)

    def _residual_products(self) -> Floats:
        """Each later point adds its innovation to the residuals."""
        terms, projection = self._terms, self._projection
        first = projection.residual_products(terms, self._table)[:, :, None]
        if len(self._kept) == 1:
            return first
        return first + self._kept[:, terms:] @ projection.columns.products(self.error.modes[:, terms:, None])


def stacked_q(later: Floats) -> tuple[Floats, Floats]:
    """Return the two blocks of the Q factor of [U; I], which are U·R⁻¹ and R⁻¹ for RᵀR = I + UᵀU.

    Cholesky is three times as fast as Householder's method, which is kept for a point of high leverage.
    """
    trials, terms, added = later.shape
    identity, gram = np.broadcast_to(np.eye(added), (trials, added, added)), later.mT @ later
    high = ~(diagonal(gram).sum(axis=1) < MOST_LEVERAGE)
    gram[high] = 0.0
    bottom = triangular_inverse(cholesky(gram + identity))
    top = later @ bottom
    if high.any():
        factor = np.linalg.qr(np.concatenate([later[high], identity[high]], axis=1)).Q
        top[high], bottom[high] = factor[:, :terms], factor[:, terms:]
    return top, bottom
