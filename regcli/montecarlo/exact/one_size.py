"""A linear smoother fitted to many columns at once: weights = right · diag(filters) · leftᵀ · y."""

from functools import cached_property

import numpy as np

from regcli.learners.base import LinearSmoother, Smoother
from regcli.learners.solvers.algebra import tall_qr
from regcli.montecarlo.exact.columns import Columns
from regcli.montecarlo.exact.vectors import MOST_FORMED, RIGHT_ANGLE, Vectors
from regcli.montecarlo.job import Model
from regcli.tables.table import Floats, Ints


class Rows:
    """A model's terms `z` and the columns' `values` at the first n points.

    If the learner needs only ZᵀZ and Zᵀy, and there are many points, both are rotated onto the span of Z.
    """

    def __init__(self, model: Model, columns: Columns, n: int) -> None:
        self.model, self.columns, self.n = model, columns, n
        self.rotation, self.z = None, model.features(columns.x[:, :n])
        if model.learner.needs_only_gram and n > 2 * self.z.shape[2]:
            self.rotation, self.z = tall_qr(self.z)
            self.values = columns.summed(self.rotation.mT)
        else:
            self.values = np.hstack([columns.values(points) for points in columns.slabs(n)])

    @cached_property
    def outside(self) -> Floats:
        """The `Columns.products` of what the rotation left out."""
        if self.rotation is None:
            return self.columns.products(self.values[:, None, :0])
        return self.columns.residual_products(self.rotation, self.values)[:, :, None]


class OneSize:
    """Any linear smoother at one N, with the λ and the number of terms of each of its strengths.

    Its results are (trials, strengths, …).
    """

    def __init__(self, rows: Rows, smoother: Smoother, lam: Floats, terms: Ints) -> None:
        model, columns, problem = rows.model, rows.columns, rows.columns.problem
        self._rows, self._smoother, self.lam, self.terms = rows, smoother, lam, terms
        self._left, self._right = smoother.left, smoother.right
        # Products run along the strengths, so those lie last in memory.
        self._filters = np.ascontiguousarray(smoother.filters.mT).mT
        self._modes = self._left.mT @ rows.values
        self.fault = self.noiseless_fault = smoother.fault
        # With more terms than points no fit is near its target, so an expanded square loses no digits.
        span = problem.span(model.basis)
        wide = columns.targets is None and model.size > rows.n and span * problem.last > MOST_FORMED
        truth = problem.covariances if wide else columns.inside(span)
        self.pool, self.beyond = columns.pool, columns.beyond(-1 if wide else span)
        right = problem.orthonormal(problem.coefficients(model.basis, self._right.mT)).mT
        self.error = Vectors(right, self._filters, self._modes, truth)

    @classmethod
    def of(cls, model: Model, columns: Columns, n: int) -> "OneSize":
        """Fit a model by its own learner."""
        rows, learner = Rows(model, columns, n), model.learner
        assert isinstance(learner, LinearSmoother)
        smoother = learner.smoother(model.data(rows.z, np.zeros(rows.z.shape[:2]), n))
        lam = learner.grid.get("lambda", np.zeros(model.fits))
        return cls(rows, smoother, lam, np.full(model.fits, len(model.gamma)))

    @property
    def gain(self) -> Floats:
        """The mean square of the fit to noise of variance 1."""
        return self._of_noise(self.error.right)

    def residual_squares(self) -> Floats:
        """Return the sum of squared residuals in each scenario: (trials, strengths, scenarios)."""
        (vectors, outside), columns = self._residuals(), self._rows.columns
        return vectors.squares(columns) + columns.squares(outside)

    def residuals(self) -> tuple[Floats, Floats]:
        """Return the sums of squared residuals: for each target size, and for noise of variance 1."""
        (vectors, outside), (_, rows, modes) = self._residuals(), self._left.shape
        if vectors.truth is None:
            within = np.einsum("tsm,tsm->ts", vectors.filters, vectors.filters)
            noise = within + max(self._rows.n - modes, 0)
        else:
            noise = self._of_noise(vectors.right, np.eye(rows)[None]) + (self._rows.n - rows)
        return vectors.dot(vectors, self.pool) + outside[0] @ self.pool, noise

    def penalties(self) -> tuple[Floats, Floats]:
        """Return the same for λ·Ω(w); NaN unless Ω = Σ γ·w²."""
        gamma, learner, lam = self._rows.model.gamma, self._rows.model.learner, self.lam
        assert isinstance(learner, LinearSmoother)
        probe = np.arange(2.0, len(gamma) + 2)
        if not np.isclose(learner.omega(probe, gamma), probe**2 @ gamma):
            lam = np.where(lam > 0, np.nan, 0.0)
        roots = Vectors(np.sqrt(gamma)[:, None] * self._right, self._filters, self._modes)
        return lam[:, None] * roots.dot(roots, self.pool), lam * self._of_noise(roots.right)

    def effective_parameters(self) -> Floats:
        return self._smoother.effective_parameters(self._rows.z)

    def _of_noise(self, right: Floats, truth: Floats | None = None) -> Floats:
        """Unit noise has the mean square ‖right·diag(filters)·leftᵀ − truth‖², as has the transpose."""
        vectors = Vectors(self._left, self._filters, right.mT, truth)
        return vectors.dot(vectors, np.ones((right.shape[1], 1)))[..., 0]

    def _residuals(self) -> tuple[Vectors, Floats]:
        """Return the residuals within some span, and the `products` of what lies outside it."""
        rows, left = self._rows, self._left
        through = rows.model.learner.is_ridge and not self.lam.any() and self.terms.min() > rows.n
        if through and left.shape[2] > rows.n:  # a chain of fits that pass through every point
            return Vectors(left, 0 * self._filters, self._modes), rows.outside
        fitted = rows.z @ self._right
        gains = np.vecdot(left.mT, fitted.mT)[:, None]
        skew = np.abs(left.mT @ left - np.eye(left.shape[2])).max()
        if not max(skew, np.abs(fitted - left * gains).max() / np.abs(gains).max()) < RIGHT_ANGLE:
            return Vectors(fitted, self._filters, self._modes, rows.values), rows.outside
        # `left` holds singular vectors, as for ridge, so each mode leaves a share of itself.
        beside = rows.columns.products((rows.values - left @ self._modes)[:, None])
        return Vectors(left, 1 - self._filters * gains, self._modes), rows.outside + beside
