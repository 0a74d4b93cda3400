"""What linear smoothers are fitted to, many columns at once.

A fit is linear in y, so the fit to a target plus σ times noise is the sum of the fits to its parts.
"""

from functools import cached_property

import numpy as np

from regcli.montecarlo.job import Job
from regcli.problems.base import resized
from regcli.tables.table import Floats

SLAB = 1 << 21  # the most values of the functions that are held at once: 16 MB


class Columns:
    """Each of the problem's functions or, given their coefficients, each target; then the noise, if given.

    Where a method takes `first`, it leaves out the functions before that one.
    """

    def __init__(self, job: Job, x: Floats, targets: Floats | None = None, noise: Floats | None = None):
        self.job, self.problem, self.x = job, job.problem, x
        self.targets = targets  # (trials or 1, functions, target sizes)
        self.noise = np.empty((*x.shape[:2], 0)) if noise is None else noise[..., None]
        # A target's mean square is that of its columns times these: (columns, target sizes).
        self.pool = job.problem.squares if targets is None else np.eye(targets.shape[2])
        self._step = max(1, SLAB // (len(x) * (job.problem.last + 1)))
        self._values: dict[int, Floats] = {}

    def slabs(self, n: int) -> list[slice]:
        """Cut the first n points into runs whose function values fit in memory."""
        return [slice(start, min(start + self._step, n)) for start in range(0, n, self._step)]

    def functions(self, points: slice) -> Floats:
        """Return the problem's functions at some points: (trials, points, functions)."""
        whole = self._step >= self.x.shape[1]
        return self._functions[:, points] if whole else self.problem.functions(self.x[:, points])

    def values(self, points: slice, first: int = 0) -> Floats:
        """Return the columns at some points: (trials, points, columns)."""
        if self._step < self.x.shape[1]:
            return self._of(self.functions(points), self.noise[:, points], first)
        if first not in self._values:
            self._values[first] = self._of(self._functions, self.noise, first)
        return self._values[first][:, points]

    def summed(self, weights: Floats, later: slice = slice(0, 0), first: int = 0) -> Floats:
        """Return the columns summed with each row of weights, (trials, rows, points), and then at `later`."""
        # Few targets are cheaper to add up from their functions before the sums, and many after them.
        before = self.targets is None or self.targets.shape[2] < weights.shape[1]
        values = (lambda points: self.values(points, first)) if before else self.functions
        head, *rest = (weights[..., points] @ values(points) for points in self.slabs(weights.shape[2]))
        sums = sum(rest, head)
        if later.start < later.stop:
            sums = np.hstack([sums, values(later)])
        if before:
            return sums
        noise = np.hstack([weights @ self.noise[:, : weights.shape[2]], self.noise[:, later]])
        return self._of(sums, noise, first)

    def residual_products(self, basis: Floats, modes: Floats, first: int = 0) -> Floats:
        """Return `products` of the residuals r = column − basis·modes over the basis's points."""
        slabs = self.slabs(basis.shape[1])
        head, *rest = (self.products(basis[:, each] @ modes - self.values(each, first)) for each in slabs)
        return sum(rest, head)

    def products(self, vectors: Floats) -> Floats:
        """Return u·u and, with noise, u·v, for each column's vector u and the last one's v.

        (…, rows, columns) becomes (1 or 2, …, columns).
        """
        own = np.ones(vectors.shape[-2]) @ np.square(vectors)
        return np.array([own, (vectors[..., -1:].mT @ vectors)[..., 0, :]]) if self.noise.size else own[None]

    def observed(self, values: Floats) -> Floats:
        """Turn columns into each scenario's y = f + σε, along the last axis."""
        targets: Floats = values.take(self.job.columns, axis=-1)
        return targets + np.sqrt(self.job.sigma2) * values[..., -1:]

    def squares(self, products: Floats | tuple[Floats, Floats]) -> Floats:
        """Turn `products` into each scenario's ‖u + σv‖²."""
        (own, with_noise), job = products, self.job
        squares: Floats = with_noise.take(job.columns, axis=-1)
        squares *= 2 * np.sqrt(job.sigma2)
        squares += own.take(job.columns, axis=-1)
        squares += job.sigma2 * own[..., -1:]
        return squares

    def inside(self, size: int) -> Floats:
        """Return the first `size` + 1 orthonormal coefficients: (trials or 1, size + 1, columns)."""
        if self.targets is None:
            return self.problem.covariances(np.eye(size + 1))[None]
        return resized(resized(self._orthonormal, size + 1).mT, len(self.pool) + self.noise.shape[2])

    def beyond(self, size: int) -> Floats:
        """Return the mean square of what lies beyond those: (trials or 1, target sizes)."""
        if self.targets is None:
            return self.problem.unexplained(size)[None] @ self.pool
        outside = self._orthonormal[..., size + 1 :]
        return np.asarray(np.vecdot(outside, outside))

    def _of(self, functions: Floats, noise: Floats, first: int) -> Floats:
        """Turn the functions and the noise, or any linear map of them, into the same for the columns."""
        if self.targets is None:
            return functions[..., first:]
        return np.hstack([self.targets[:, first:].mT @ functions[..., first:].mT, noise.mT]).mT

    @cached_property
    def _orthonormal(self) -> Floats:
        assert self.targets is not None
        return self.problem.orthonormal(self.targets.mT)

    @cached_property
    def _functions(self) -> Floats:
        return self.problem.functions(self.x)
