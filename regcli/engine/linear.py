"""Linear learners fitted to many columns at once: the parts of a target, and noise."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from regcli.engine.model import Model
from regcli.engine.vectors import Filtered, Running, Vectors
from regcli.learners.base import Fault, Faults, LinearLearner, faults
from regcli.tables.table import Floats, Ints
from regcli.world.legendre import norms, polynomials

SLAB = 1 << 22  # the most values of the columns that are held at once
# A noise gain past this has fewer than three digits; so has a running sum that falls by `FALL`.
GAIN_LIMIT, FALL = 1e24, 1e-12


@dataclass(frozen=True)
class Columns:
    """Functions of x: every L_q up to `degree` or, with `mix`, sums of them; then `noise`, if given."""

    x: Floats  # (trials, points)
    degree: int
    mix: Floats | None = None  # (trials or 1, orders, columns)
    noise: Floats | None = None  # (trials, points)

    def at(self, start: int, stop: int) -> Floats:
        """Return the values at some of the points: (trials, points, columns)."""
        return self._all[:, start:stop] if self._small else self._evaluate(slice(start, stop))

    def slabs(self, n: int) -> Iterator[tuple[slice, Floats]]:
        step = n if self._small else max(1, SLAB // (len(self.x) * (self.degree + 1)))
        for start in range(0, n, step):
            stop = min(start + step, n)
            yield slice(start, stop), self.at(start, stop)

    def split(self, degree: int) -> tuple[Floats, Floats]:
        """Return the orthonormal coefficients up to a degree, and the mean square of what lies beyond."""
        mix = np.eye(self.degree + 1)[None] if self.mix is None else self.mix
        padding = (0, 0), (0, max(degree - self.degree, 0)), (0, int(self.noise is not None))
        coefficients = np.pad(mix * norms(self.degree)[:, None], padding)
        inside, outside = coefficients[:, : degree + 1], coefficients[:, degree + 1 :]
        return np.broadcast_to(inside, (len(self.x), *inside.shape[1:])), np.square(outside).sum(axis=1)

    @property
    def _small(self) -> bool:
        return self.x.size * (self.degree + 1) <= SLAB

    @cached_property
    def _all(self) -> Floats:
        return self._evaluate(slice(None))

    def _evaluate(self, points: slice) -> Floats:
        values = polynomials(self.x[:, points], self.degree)
        values = values if self.mix is None else values @ self.mix
        return values if self.noise is None else np.concatenate([values, self.noise[:, points, None]], axis=2)


class Reduced:
    """The first n points, rotated so that at most `terms` rows say all that a squared loss can see."""

    def __init__(self, z: Floats, columns: Columns) -> None:
        self._columns, self.points = columns, z.shape[1]
        if self.points <= z.shape[2]:
            self.z, self.values = z, columns.at(0, self.points)
            return
        basis, self.z = np.linalg.qr(z)
        parts = (basis[:, rows].mT @ values for rows, values in columns.slabs(self.points))
        self.values = sum(parts, next(parts))

    @property
    def outside(self) -> Floats:
        """Each column's sum of squares in the rows that were dropped: (trials, columns)."""
        total = sum(
            np.einsum("trc,trc->tc", values, values) for _, values in self._columns.slabs(self.points)
        )
        outside = total - np.einsum("trc,trc->tc", self.values, self.values)
        return np.where(outside > 1e-14 * total, outside, 0.0)


class OneSize:
    """Any linear learner at one N. Its results are (trials, strengths, …)."""

    def __init__(self, model: Model, columns: Columns, n: int) -> None:
        assert isinstance(model.learner, LinearLearner)
        self._model, self._data = model, Reduced(model.features(columns.x[:, :n]), columns)
        z = self._data.z
        self._smoother = model.learner.smoother(model.problem(z, z[..., :0].sum(axis=2), n))
        self._modes = self._smoother.left.mT @ self._data.values
        self.fault = self._smoother.fault
        inside, self.beyond = columns.split(model.degree)
        self.error: Vectors = self._vectors(model.to_orthonormal, self._modes, inside)

    def gain(self) -> Floats:
        """Return the mean square of the fit to noise of variance 1."""
        return self._white(self._model.to_orthonormal, 0.0)

    def residuals(self, pool: Floats) -> tuple[Floats, Floats]:
        """Return the sums of squared residuals: for the pooled columns, and for noise of variance 1."""
        data = self._data
        vectors = self._vectors(data.z, self._modes, data.values)
        target = vectors.pooled_dot(vectors, pool) + (data.outside @ pool)[:, None]
        return target, self._white(data.z, 1.0) + (data.points - data.z.shape[1])

    def penalties(self, pool: Floats) -> tuple[Floats, Floats]:
        """Return λ·Σ γ w²: for the pooled columns, and for noise of variance 1."""
        roots, lam = np.diag(np.sqrt(self._model.gamma)), self._model.learner.grid["lambda"]
        vectors = self._vectors(roots, self._modes, np.zeros((1, 1, 1)))
        return lam[:, None] * vectors.pooled_dot(vectors, pool), lam * self._white(roots, 0.0)

    def effective_parameters(self) -> Floats:
        return self._smoother.effective_parameters(self._data.z)

    def _white(self, view: Floats, truth: float) -> Floats:
        """Noise of variance 1 is one unit column for each row."""
        left = self._smoother.left
        vectors = self._vectors(view, left.mT, truth * np.eye(view.shape[-2], left.shape[1]))
        return vectors.pooled_dot(vectors, np.ones((left.shape[1], 1)))[..., 0]

    def _vectors(self, view: Floats, modes: Floats, truth: Floats) -> Filtered:
        shape = len(modes), view.shape[-2], modes.shape[2]
        return Filtered(
            view @ self._smoother.right, self._smoother.filters, modes, np.broadcast_to(truth, shape)
        )


class ManySizes:
    """Least squares at several N, from one factorisation. Its results are (trials, sizes, …).

    Each later point moves the fit by its gain vector times its innovation, the part of its value that the
    earlier points did not predict. With U = Z_later·R⁻¹, the Q factor of [Uᵀ; I] holds both.
    """

    def __init__(self, model: Model, columns: Columns, sizes: Ints) -> None:
        first, last, terms = int(sizes[0]), int(sizes[-1]), model.degree + 1
        z = polynomials(columns.x[:, :last], model.degree) / norms(model.degree)
        self._data, self._sizes = Reduced(z[:, :first], columns), sizes
        inverse = np.linalg.inv(self._data.z)
        later = z[:, first:] @ inverse
        identity = np.broadcast_to(np.eye(last - first), (len(z), last - first, last - first))
        factor = np.linalg.qr(np.concatenate([later.mT, identity], axis=1)).Q
        self._innovations = factor[:, terms:].mT @ (columns.at(first, last) - later @ self._data.values)
        inside, self.beyond = columns.split(model.degree)
        right: Floats = np.concatenate([inverse, inverse @ factor[:, :terms]], axis=2)
        modes = np.concatenate([self._data.values - self._data.z @ inside, self._innovations], axis=1)
        stops = terms + sizes - first
        self.error: Vectors = Running(right, modes, stops)
        signs = np.where(np.arange(right.shape[2]) < terms, 1.0, -1.0)
        self._gain: Floats = (np.einsum("trk,trk->tk", right, right) * signs).cumsum(axis=1)[:, stops - 1]
        start = self._gain[:, :1]
        self.fault: Faults = faults(~((start < GAIN_LIMIT) & (self._gain > FALL * start)), Fault.SINGULAR)

    def gain(self) -> Floats:
        return self._gain

    def residuals(self, pool: Floats) -> tuple[Floats, Floats]:
        seen = np.arange(self._innovations.shape[1]) < (self._sizes - self._sizes[0])[:, None]
        target = seen.astype(float) @ np.square(self._innovations) + self._data.outside[:, None]
        return target @ pool, self._sizes - self.effective_parameters()

    def penalties(self, pool: Floats) -> tuple[Floats, Floats]:
        return np.zeros((*self._gain.shape, pool.shape[1])), np.zeros_like(self._gain)

    def effective_parameters(self) -> Floats:
        return np.full_like(self._gain, self._data.z.shape[2])


def nests(degree: int, n: int) -> bool:
    """Say whether designs of n points are sound enough for later points to be added as updates."""
    return n >= max(3 * (degree + 1), 0.3 * degree**2)


def linear_fits(model: Model, columns: Columns, sizes: Ints) -> Iterator[OneSize | ManySizes]:
    """Yield fits whose second axes, end to end, run over sizes and then strengths."""
    if model.least_squares and nests(model.degree, sizes[0]):
        yield ManySizes(model, columns, sizes)
    else:
        yield from (OneSize(model, columns, int(n)) for n in sizes)
