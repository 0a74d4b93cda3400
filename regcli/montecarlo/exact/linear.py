"""Linear smoothers fitted to many columns at once: weights = right · diag(filters) · leftᵀ · y."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from regcli.learners.base import Faults, LinearSmoother
from regcli.montecarlo.exact.columns import Columns
from regcli.montecarlo.exact.nested import HIDES, Nested, Projection
from regcli.montecarlo.exact.vectors import MOST_FORMED, RIGHT_ANGLE, Vectors
from regcli.montecarlo.job import Model
from regcli.tables.table import Floats


class OneSize:
    """Any linear smoother at one N. Its results are (trials, strengths, …).

    If the learner allows it and that halves them, the rows are rotated so that `terms` hold all that it sees.
    """

    def __init__(self, model: Model, columns: Columns, n: int) -> None:
        assert isinstance(model.learner, LinearSmoother)
        self._model, self._learner, self._columns, self._n = model, model.learner, columns, n
        self._rotation, z, problem = None, model.features(columns.x[:, :n]), columns.problem
        if model.learner.needs_only_gram and n > 2 * z.shape[2]:
            self._rotation, z = np.linalg.qr(z)
            self._values = columns.summed(self._rotation.mT)
        else:
            self._values = np.hstack([columns.values(points) for points in columns.slabs(n)])
        self._z, self._smoother = z, model.learner.smoother(model.data(z, np.zeros(z.shape[:2]), n))
        self._left, self._right = self._smoother.left, self._smoother.right
        # Products run along the strengths, so those lie last in memory.
        self._filters = np.ascontiguousarray(self._smoother.filters.mT).mT
        self._modes = self._left.mT @ self._values
        self.fault = self.noiseless_fault = self._smoother.fault
        # With more terms than points no fit is near its target, so an expanded square loses no digits.
        span = problem.span(model.basis)
        wide = columns.targets is None and model.size > n and span * problem.last > MOST_FORMED
        truth = problem.covariances if wide else columns.inside(span)
        self.pool, self.beyond = columns.pool, columns.beyond(-1 if wide else span)
        right = problem.orthonormal(problem.coefficients(model.basis, self._right.mT)).mT
        self.error = Vectors(right, self._filters, self._modes, truth)

    @property
    def gain(self) -> Floats:
        """The mean square of the fit to noise of variance 1."""
        return self._of_noise(self.error.right)

    def residual_squares(self) -> Floats:
        """Return the sum of squared residuals in each scenario: (trials, strengths, scenarios)."""
        vectors, outside = self._residuals()
        return vectors.squares(self._columns) + self._columns.squares(outside)

    def residuals(self) -> tuple[Floats, Floats]:
        """Return the sums of squared residuals: for each target size, and for noise of variance 1."""
        (vectors, outside), (_, rows, modes) = self._residuals(), self._left.shape
        if vectors.truth is None:
            noise = np.einsum("tsm,tsm->ts", vectors.filters, vectors.filters) + (self._n - modes)
        else:
            noise = self._of_noise(vectors.right, np.eye(rows)[None]) + (self._n - rows)
        return vectors.dot(vectors, self.pool) + outside[0] @ self.pool, noise

    def penalties(self, lam: Floats) -> tuple[Floats, Floats]:
        """Return the same for λ·Ω(w); NaN unless Ω = Σ γ·w²."""
        gamma = self._model.gamma
        probe = np.arange(2.0, len(gamma) + 2)
        if not np.isclose(self._learner.omega(probe, gamma), probe**2 @ gamma):
            lam = np.where(lam > 0, np.nan, 0.0)
        roots = Vectors(np.sqrt(gamma)[:, None] * self._right, self._filters, self._modes)
        return lam[:, None] * roots.dot(roots, self.pool), lam * self._of_noise(roots.right)

    def effective_parameters(self) -> Floats:
        return self._smoother.effective_parameters(self._z)

    def _of_noise(self, right: Floats, truth: Floats | None = None) -> Floats:
        """Unit noise has the mean square ‖right·diag(filters)·leftᵀ − truth‖², as has the transpose."""
        vectors = Vectors(self._left, self._filters, right.mT, truth)
        return vectors.dot(vectors, np.ones((right.shape[1], 1)))[..., 0]

    def _residuals(self) -> tuple[Vectors, Floats]:
        """Return the residuals within some span, and the `products` of what lies outside it."""
        left, fitted, columns = self._left, self._z @ self._right, self._columns
        if self._rotation is None:
            outside = columns.products(self._values[:, None, :0])
        else:
            outside = columns.residual_products(self._rotation, self._values)[:, :, None]
        gains = np.vecdot(left.mT, fitted.mT)[:, None]
        skew = np.abs(left.mT @ left - np.eye(left.shape[2])).max()
        if not max(skew, np.abs(fitted - left * gains).max() / np.abs(gains).max()) < RIGHT_ANGLE:
            return Vectors(fitted, self._filters, self._modes, self._values), outside
        # `left` holds singular vectors, as for ridge, so each mode leaves a share of itself.
        unfitted = self._filters * gains
        outside += columns.products((self._values - left @ self._modes)[:, None])
        return Vectors(left, np.subtract(1, unfitted, out=unfitted), self._modes), outside


Fit = OneSize | Nested


class LinearFits:
    """One batch of designs, and the factorisation that its least-squares models share."""

    def __init__(self, columns: Columns) -> None:
        self.columns, self._job = columns, columns.job

    def of(self, model: Model) -> Iterator[tuple[slice, Fit]]:
        """Yield some of the sizes at a time, and the fits at them."""
        if self._job.nested(model):
            yield slice(None), Nested(model.size, self._projection)
            return
        for place, n in enumerate(self._job.sizes.tolist()):
            yield slice(place, place + 1), OneSize(model, self.columns, n)

    def faults(self, fit: Fit) -> Faults:
        """Return a fit's faults at each noise level, or once if they are the same at all."""
        noisy, noiseless = fit.fault[..., None], fit.noiseless_fault[..., None]
        return (
            noisy
            if np.array_equal(noisy, noiseless)
            else np.where(self._job.sigma2 > HIDES, noisy, noiseless)
        )

    @cached_property
    def _projection(self) -> Projection:
        return Projection(
            self.columns, max(model.size for model in self._job.models if self._job.nested(model))
        )
