"""Inner products of linear fits, without forming more of the fits than the products need.

Each column has a vector at each strength, such as the orthonormal coefficients of the error of its fit.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from regcli.learners.solvers.algebra import diagonal
from regcli.montecarlo.exact.columns import Columns
from regcli.tables.table import Floats

CANCELLED = 1e-8  # √ε: below this share of its largest term, an expanded square has lost half its digits
MOST_FORMED = 1 << 16  # entries of one trial's vectors, past which they are never formed: half a megabyte
RIGHT_ANGLE = 1e-12  # a cosine that counts as 0 moves no product by more than its twelfth digit


@dataclass(frozen=True)
class Vectors:
    """The vectors right · diag(filter) · modes − truth, for each strength's filter and each column."""

    right: Floats  # (trials, rows, modes)
    filters: Floats  # (trials, strengths, modes)
    modes: Floats  # (trials, modes, columns)
    # (trials or 1, rows, columns), or None for 0. A truth that is too large to hold is given as the map from
    # vectors to their products with it, and its own square is then left out of every product.
    truth: Floats | Callable[[Floats], Floats] | None = None

    @property
    def entries(self) -> int:
        return int(self.filters.shape[1] * self.right.shape[1] * self.modes.shape[2])

    def take(self, trials: slice) -> "Vectors":
        own = isinstance(self.truth, np.ndarray) and len(self.truth) > 1
        truth = np.asarray(self.truth)[trials] if own else self.truth
        return Vectors(self.right[trials], self.filters[trials], self.modes[trials], truth)

    def formed(self, shares: Floats | None = None) -> Floats:
        """Return the vectors, (trials, strengths, rows, columns).

        Given shares (groups, strengths, trials of a group), return each group's sum of them instead.
        """
        (trials, strengths, count), rows = self.filters.shape, self.right.shape[1]
        groups, columns = trials if shares is None else len(shares), self.modes.shape[2]
        filters: Floats = self.filters.mT.reshape(groups, -1, count, strengths)
        filters = filters if shares is None else filters * shares.mT[:, :, None]
        # The modes of a group's trials, end to end, make one matrix product.
        lead = groups, trials // groups * count
        filters, modes = filters.reshape(*lead, strengths), self.modes.reshape(*lead, columns)
        right = self.right.mT.reshape(*lead, 1, rows)
        truth = np.zeros((1, 1, 1)) if self.truth is None else np.asarray(self.truth, float)
        total = np.ones((groups, strengths)) if shares is None else shares.sum(axis=2)
        if columns >= strengths:  # whichever outer product is smaller
            outer = (filters[..., None] * right).reshape(*lead, strengths * rows)
            vectors: Floats = (outer.mT @ modes).reshape(groups, strengths, rows, columns)
            vectors -= truth[:, None] if shares is None else total[..., None, None] * truth
            return vectors
        outer = np.empty((groups, lead[1] + 1, columns, rows))  # with the truth as one more mode
        np.multiply(modes[..., None], right, out=outer[:, 1:])
        outer[:, 0] = truth.mT
        vectors = outer.reshape(groups, lead[1] + 1, -1).mT @ np.hstack([-total[:, None], filters])
        return vectors.reshape(groups, columns, rows, strengths).swapaxes(1, 3)

    def squares(self, columns: Columns) -> Floats:
        """Return the squared length of each scenario's vector, (trials, strengths, scenarios), in full."""
        if self.filters.shape[1] <= columns.job.scenarios:
            return columns.squares(columns.products(self.formed()))
        truth = None if self.truth is None else columns.observed(np.asarray(self.truth, float))
        mixed = Vectors(self.right, self.filters, columns.observed(self.modes), truth)
        if truth is None:
            return mixed.dot(mixed, np.eye(columns.job.scenarios))
        step = 1 + 2 * MOST_FORMED // mixed.entries  # so that the vectors stay in the cache
        parts = (mixed.take(slice(start, start + step)) for start in range(0, len(self.right), step))
        return np.concatenate([part._formed_dot(part).mT for part in parts]).mT

    def dot(self, other: Self, pool: Floats) -> Floats:
        """Return the columns' inner products, added up by `pool` (columns, sums): (trials, strengths, sums).

        With many strengths it is cheaper to expand them as a quadratic form in the filters.
        """
        (strengths, count), (columns, sums) = self.filters.shape[1:], pool.shape
        small = self.right.shape[1] * columns <= MOST_FORMED and not callable(self.truth)
        if small and strengths == 1:
            return self._formed_dot(other) @ pool
        angles, mine, theirs = self.right.mT @ other.right, self.filters.mT, other.filters.mT
        if _at_right_angles(angles):  # as for ridge's residuals, its penalty and its fit to noise
            forms = (self.modes * other.modes) @ pool * diagonal(angles)[..., None]
            products: Floats = forms.mT @ (mine * theirs)
        elif small and 2 * strengths * (columns - sums) < sums * (columns + count):  # counts of operations
            return self._formed_dot(other) @ pool
        else:
            products = np.empty((len(angles), sums, strengths))
            for weights, product in zip(pool.T, products.swapaxes(0, 1), strict=True):
                used = np.s_[..., : len(np.trim_zeros(weights, "b"))]  # a small target has only the first
                form = (self.modes[used] * weights[used]) @ other.modes[used].mT * angles
                np.einsum("tms,tms->ts", mine, form @ theirs, out=product)
        if self.truth is None or other.truth is None:
            return products.mT
        towards = self._towards(other.truth, pool)
        products -= towards
        products -= towards if other is self else other._towards(self.truth, pool)
        if isinstance(self.truth, np.ndarray):
            constant = (np.einsum("trc,trc->tc", self.truth, np.asarray(other.truth)) @ pool)[..., None]
            products += constant
            cancelled = np.abs(products).mean(axis=0) < CANCELLED * constant.mean(axis=0)
            for strength in np.flatnonzero(cancelled.any(axis=0)):
                a, b = (replace(each, filters=each.filters[:, strength, None]) for each in (self, other))
                products[..., strength] = a._formed_dot(b)[:, 0] @ pool
        return products.mT

    def _formed_dot(self, other: Self) -> Floats:
        mine = self.formed()
        return np.asarray(np.einsum("tsrc,tsrc->tsc", mine, mine if other is self else other.formed()))

    def _towards(self, truth: Floats | Callable[[Floats], Floats], pool: Floats) -> Floats:
        """Return the fits' products with a truth: (trials, sums, strengths)."""
        along = truth(self.right.mT) if callable(truth) else self.right.mT @ truth
        return ((along * self.modes) @ pool).mT @ self.filters.mT


def _at_right_angles(angles: Floats) -> bool:
    """Say whether every trial's matrix of inner products is diagonal, by its sum of squared cosines."""
    squares, scales = np.square(angles), 1 / np.maximum(np.abs(diagonal(angles)), 1e-150)
    diagonal(squares)[...] = 0.0
    return bool((scales[:, None] @ squares @ scales[..., None] < RIGHT_ANGLE**2).all())
