"""Minimise ‖Zw − y‖² + Σ damping·w² + 2·linearᵀw over some of the terms, once the free ones are out.

It uses Cholesky's factor of the normal equations where they are well conditioned, and Householder's QR
elsewhere. With far more terms than rows, Woodbury's identity avoids any matrix of terms × terms.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from regcli.learners.base import EPS, Data, Faults, WeightPath
from regcli.learners.solvers.algebra import (
    back_substitute,
    cholesky,
    column_norms,
    diagonal,
    diagonal_matrices,
    forward_substitute,
    in_use,
    is_wide,
    largest,
    probe,
    reciprocal,
    times,
    triangle,
)
from regcli.learners.solvers.spectrum import RESOLVED, decompose
from regcli.tables.table import Bools, Floats, Ints

# A proximal term of this size, about the starting point, keeps singular systems solvable. Along a direction
# that the data does not fix, a linear term then gives a huge step, which the caller shortens.
JITTER = 64 * EPS
# Normal equations are believed up to this condition, where JITTER·condition leaves about seven digits.
GRAM_CONDITION = 1e7
# A diagonal entry this large cuts its term off from the others.
DECOUPLED = 1e280
# JITTER changes a QR fit by (JITTER·condition)², which is 1 % at 7e12; the estimate can be a few times low.
QR_CONDITION = 2e12


class Minimum(NamedTuple):
    weights: Floats  # (trials, terms)
    slope: Floats  # (trials, terms): Zᵀ(y − Zw) there
    valid: Bools  # (trials,): the system was well enough conditioned for the method


@dataclass
class Quadratic(ABC):
    """‖Zw − y‖² + Σ damping·w², for each trial."""

    zty: Floats  # (trials, terms): Zᵀy
    damping: Floats  # (trials, terms)
    squares: Floats  # (trials, terms): the diagonal of ZᵀZ

    @abstractmethod
    def data(self) -> tuple[Floats, Floats]:
        """Return Z and y."""

    @abstractmethod
    def product(self, weights: Floats) -> Floats:
        """Return ZᵀZ·w for several fits, as (trials, fits, terms)."""

    @abstractmethod
    def solve(self, used: Bools, linear: Floats, start: Floats, by_qr: bool) -> Minimum:
        """Add 2·linearᵀw and minimise, holding at 0 the terms that are not `used`."""

    def take(self, trials: Ints) -> Self:
        """Keep some trials, given in rising order."""
        if len(trials) == len(self.zty):
            return self
        return type(self)(*(each if callable(each) else each[trials] for each in vars(self).values()))

    def slope(self, weights: Floats) -> Floats:
        return self.zty - self.product(weights[:, None])[:, 0]

    def minimum(self, used: Bools, linear: Floats, start: Floats) -> Minimum:
        """Solve by normal equations where they can be trusted, and by QR elsewhere."""
        found = self.solve(used, linear, start, by_qr=False)
        if len(hard := (~found.valid).nonzero()[0]):
            exact = self.take(hard).solve(used[hard], linear[hard], start[hard], by_qr=True)
            found.weights[hard], found.slope[hard], found.valid[hard] = exact
        return found


@dataclass
class Narrow(Quadratic):
    """A problem that is held as its Gram matrix."""

    gram: Floats  # (trials, terms, terms): ZᵀZ
    trials: Ints
    rows: Callable[[Ints], tuple[Floats, Floats]]  # Z and y of such trials, which only QR needs

    @staticmethod
    def of(z: Floats, y: Floats) -> "Narrow":
        zty, gram = times(z.mT, y), z.mT @ z

        @cache
        def few_rows() -> tuple[Floats, Floats]:
            """Many rows give way to their R factor, which is made only if it is needed."""
            return (z, y) if z.shape[1] <= 4 * z.shape[2] else triangle(z, y)

        def rows(some: Ints) -> tuple[Floats, Floats]:
            return few_rows()[0][some], few_rows()[1][some]

        return Narrow(zty, np.zeros_like(zty), diagonal(gram).copy(), gram, np.arange(len(z)), rows)

    def data(self) -> tuple[Floats, Floats]:
        return self.rows(self.trials)

    def product(self, weights: Floats) -> Floats:
        return weights @ self.gram

    def solve(self, used: Bools, linear: Floats, start: Floats, by_qr: bool) -> Minimum:
        return self._by_qr(used, linear, start) if by_qr else self._by_cholesky(used, linear, start)

    def _by_cholesky(self, used: Bools, linear: Floats, start: Floats) -> Minimum:
        """Solve the normal equations, which is over twice as fast as QR on a whole elastic-net sweep.

        The right-hand side and a probe of the condition are appended to the system as two more rows, so
        that the factorisation also does their forward substitution.
        """
        squares, weights = self.squares + self.damping, np.zeros(used.shape)
        used, aim = used & (squares > 0), self.zty - linear + JITTER * squares * start
        kept, gram = in_use(used, self.gram)
        used, squares, (trials, terms, _) = used[kept], squares[kept], gram.shape
        system = np.empty((trials, terms + 2, terms + 2))
        system[:, :terms, :terms] = gram
        diagonal(system)[:, :terms] = np.where(used, squares * (1 + JITTER), DECOUPLED)
        system[:, -2, :terms] = aim[kept]
        system[:, -1, :terms] = np.sqrt(squares) * probe(terms)
        system[:, terms:, terms:] = DECOUPLED * np.eye(2)
        factor = cholesky(system)[:, :terms]
        upper, right_side, probed = factor[..., :terms], factor[..., -2:-1], factor[..., -1]
        weights[kept] = np.where(used, back_substitute(upper, right_side)[..., 0], 0)
        condition = np.vecdot(probed, probed) + np.vecdot(squares, diagonal(upper) ** -2)
        return Minimum(weights, self.slope(weights), condition < GRAM_CONDITION)

    def _by_qr(self, used: Bools, linear: Floats, start: Floats) -> Minimum:
        """The damping is one more row for each term, and a term that is not used has that row alone."""
        z, y = self.data()
        lengths = np.sqrt(column_norms(z) ** 2 + self.damping)
        units = used * reciprocal(lengths)
        roots = np.sqrt(np.where(units > 0, self.damping * units**2 + JITTER**2, 1))
        basis, upper = np.linalg.qr(np.hstack([z * units[:, None], diagonal_matrices(roots)]))
        target = np.hstack([y, JITTER**2 * start * lengths / roots])
        offset = forward_substitute(upper.mT, (linear * units)[..., None])[..., 0]
        fitted = times(basis.mT, target) - offset
        solved = back_substitute(upper, np.stack(np.broadcast_arrays(fitted, probe(z.shape[2])), axis=2))
        # Residuals from the orthonormal basis stay accurate where large weights would cancel.
        residuals = y - times(basis[:, : y.shape[1]], fitted)
        return Minimum(solved[..., 0] * units, times(z.mT, residuals), largest(solved[..., 1]) < QR_CONDITION)


@dataclass
class Wide(Quadratic):
    """A problem that is held as its columns."""

    columns: Floats  # (trials, terms, rows)
    y: Floats

    @staticmethod
    def of(z: Floats, y: Floats) -> "Wide":
        columns = np.ascontiguousarray(z.mT)
        zty = times(columns, y)
        return Wide(zty, np.zeros_like(zty), np.vecdot(columns, columns), columns, y)

    def data(self) -> tuple[Floats, Floats]:
        return self.columns.mT, self.y

    def product(self, weights: Floats) -> Floats:
        return weights @ self.columns @ self.columns.mT

    def solve(self, used: Bools, linear: Floats, start: Floats, by_qr: bool) -> Minimum:
        """Solve for the least damped terms, one more than the rows at most, with the rest eliminated.

        Terms with damping D turn the square of a residual r into rᵀK⁻¹r, where K = I + Z·D⁻¹·Zᵀ.
        """
        trials, rows = np.arange(len(used))[:, None], self.y.shape[1]
        damped_share = np.where(used, self.damping * reciprocal(self.squares + self.damping), 2)
        order = np.argsort(damped_share, axis=1, kind="stable")[:, : used.sum(axis=1).max()]
        kept, rest = (trials, order[:, : rows + 1]), (trials, order[:, rows + 1 :])
        inverse_damping = used[rest] * reciprocal(self.damping[rest] + JITTER**2 * self.squares[rest])
        others = self.columns[rest]
        both = np.dstack([self.columns[kept].mT, self.y + times(others.mT, inverse_damping * linear[rest])])
        upper, valid = _root(others * np.sqrt(inverse_damping)[..., None], by_qr)
        both = forward_substitute(upper.mT, both) if others.size else both
        narrow = replace(Narrow.of(both[..., :-1], both[..., -1]), damping=self.damping[kept])
        found = narrow.solve(used[kept], linear[kept], start[kept], by_qr)
        residuals = both[..., -1:] - both[..., :-1] @ found.weights[..., None]
        residuals = back_substitute(upper, residuals) if others.size else residuals
        weights, slope = np.zeros(used.shape), times(self.columns, residuals[..., 0])
        weights[rest] = inverse_damping * (slope[rest] - linear[rest])
        weights[kept], slope[kept] = found.weights, found.slope
        return Minimum(weights, slope, found.valid & valid)


def _root(spread: Floats, by_qr: bool) -> tuple[Floats, Bools]:
    """Return R with RᵀR = I + spreadᵀ·spread, and whether it is well enough conditioned for the method."""
    trials, terms, rows = spread.shape
    upper = np.broadcast_to(np.eye(rows), (trials, rows, rows))
    if not terms:
        return upper, np.ones(trials, bool)
    if by_qr:
        upper = np.asarray(np.linalg.qr(np.hstack([spread, upper]), "r"), float)
    else:
        upper = cholesky(upper + spread.mT @ spread)
    condition = np.abs(upper).max(axis=(1, 2)) / np.abs(diagonal(upper)).min(axis=1)
    return upper, np.asarray(condition < (QR_CONDITION if by_qr else GRAM_CONDITION**0.5))


class Reduction(NamedTuple):
    """What the free terms leave of y and of the other columns, which are scaled to length 1 (or are 0)."""

    quadratic: Quadratic
    units: Floats  # (trials, penalised terms): a weight here times its unit is the original weight
    gamma: Floats  # (penalised terms,)
    free: Bools  # (terms,)
    fits: Floats  # (trials, penalised terms + 1, free terms): their fits to each other column, and to y
    fault: Faults  # (trials, 1)

    def restore(self, weights: Floats, lam: Floats, fault: Faults) -> WeightPath:
        """Return the path of the whole problem. `weights` is overwritten."""
        weights *= self.units[:, None]
        if self.free.any():
            whole = np.empty((*lam.shape, len(self.free)))
            whole[..., ~self.free] = weights
            whole[..., self.free] = self.fits[:, -1:] - weights @ self.fits[:, :-1]
            weights = whole
        return WeightPath(weights, lam, np.maximum(fault, self.fault))


def reduce(data: Data) -> Reduction:
    """Project the free terms out, which leaves the other weights unchanged."""
    z, y, free = data.z, data.y, data.gamma == 0
    fits, fault = np.zeros((len(z), 0, 0)), np.zeros((len(z), 1), np.int8)
    if free.any():
        columns, whole = z.compress(free, axis=2), np.dstack([z.compress(~free, axis=2), y])
        spectrum = decompose(columns, data.gamma[free])
        smoother, basis = spectrum.smoother(np.zeros(1)), spectrum.left * (spectrum.singular > 0)[:, None]
        shares, before = whole.mT @ basis, column_norms(whole)
        # NumPy's matrix product is slow along an axis of length 1, as for an intercept alone.
        rest = whole - (basis * shares.mT if basis.shape[2] == 1 else basis @ shares.mT)
        fits, fault = (shares * smoother.filters) @ smoother.right.mT, smoother.fault
        # What is left of a column that the free terms span is rounding, which must not be scaled up.
        # It is measured from their columns, since the basis has the SVD's own error.
        if (column_norms(rest) < RESOLVED**2 * before).any():
            left = whole - columns @ fits.mT
            sizes = before + column_norms(column_norms(columns)[..., None] * fits.mT)
            rounding = (16 + np.sqrt(z.shape[1])) * EPS * sizes
            rest *= (column_norms(left - basis @ (basis.mT @ left)) > rounding)[:, None]
        z, y = rest[..., :-1], rest[..., -1].copy()
    return Reduction(*_with_unit_columns(z, y), data.gamma[~free], free, fits, fault)


def _with_unit_columns(z: Floats, y: Floats) -> tuple[Quadratic, Floats]:
    """Return the problem with each column scaled to length 1 (or left at 0), and the factors that do so."""
    if is_wide(*z.shape[1:]):
        units = reciprocal(column_norms(z))
        return Wide.of(np.multiply(z.mT, units[..., None], order="C").mT, y), units
    plain = Narrow.of(z, y)
    units, gram = reciprocal(np.sqrt(plain.squares)), plain.gram
    gram *= units[:, None]
    gram *= units[..., None]

    def rows(some: Ints) -> tuple[Floats, Floats]:
        z, y = plain.rows(some)
        return z * units[some, None], y

    return replace(plain, zty=plain.zty * units, squares=diagonal(gram).copy(), rows=rows), units
