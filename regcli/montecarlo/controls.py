"""Control variates: quantities with a known mean of 0, which explain part of a trial's error.

    of the design       the gaps between its inputs
    of the draws        the mean squares of the target, the noise and y
    of a ridge fit      its E_out in this trial, less its exact mean over targets and noise on this design

The first kind is the same in every cell, so `intervals.Regression` takes it. The others differ from cell to
cell, and `Controls` subtracts them beforehand. A control that explains nothing costs a little precision,
but cannot bias a mean.
"""

import math

import numpy as np

from regcli.learners.base import Data
from regcli.learners.solvers.algebra import diagonal, reciprocal
from regcli.montecarlo.exact.columns import Columns
from regcli.montecarlo.job import Model
from regcli.montecarlo.simulate import DataSets
from regcli.tables.table import Floats

# The share of its fitted part that a control removes. The rest keeps a twentieth of the plain error, which
# covers the rare trials in which a control that is otherwise exact fails.
TRUST = 0.95
JITTER = 1e-10  # on the unit diagonal of normal equations, so that they can always be solved
# A ridge fit has a heavier tail than fits with a stronger penalty, so it serves only up to this multiple.
RIDGE_REACH = 100
SORTED_EVERY = 4  # sizes; those between take the gaps of the fewer points, since sorting is slow


def gap_controls(u: Floats, sizes: list[int], powers: tuple[int, ...]) -> Floats:
    """Return powers of the gaps between inputs, each over its mean, less 1: (trials, sizes, controls).

    On [0, 1] a gap's mean p-th power is 1/C(N + p, p). The error grows steeply with the two gaps at the
    ends, which get these powers. The last control adds up all squared gaps, weighted by the arcsine density.
    """
    ends = np.minimum.accumulate([u, 1 - u], axis=2)[..., np.subtract(sizes, 1)]
    controls = [(ends**p).mean(axis=0) * [float(math.comb(n + p, p)) for n in sizes] for p in powers]
    closed = np.hstack([np.broadcast_to([0, 1], (len(u), 2)), u], dtype=np.float32)  # sorts twice as fast
    squared = np.empty((len(u), len(sizes)))
    for place in range(0, len(sizes), SORTED_EVERY):
        n = sizes[place]
        ordered, middles = np.sort(closed[:, : n + 2]), np.arange(0.5, n + 1)
        density, gaps = (middles * middles[::-1]) ** -0.5, ordered[:, 1:] - ordered[:, :-1]
        weights = density * (math.comb(n + 2, 2) / density.sum())
        squared[:, place:] = (np.square(gaps, out=gaps) @ weights)[:, None]
    return np.asarray(np.dstack([*controls, squared]) - 1)


def draw_controls(sets: DataSets) -> Floats:
    """Return the mean squares of f, ε and f + σε, each less its mean: (trials, sizes, 3, scenarios)."""
    job, problem = sets.job, sets.job.problem
    target = np.square(problem.orthonormal(sets.targets.mT)).sum(axis=2)  # over all x
    expected = problem.norms(problem.last) ** 2 @ problem.squares if problem.fixed is None else target

    def at_inputs(first: Floats, second: Floats) -> Floats:
        """Return the mean product over the first points: (trials, sizes, target sizes or 1)."""
        return np.stack([np.vecdot(first[..., :n], second[..., :n]) / n for n in job.sizes], axis=1)

    f, epsilon = sets.noiseless, sets.noise[:, None]
    noise = at_inputs(epsilon, epsilon) - 1
    y = 2 * np.sqrt(job.sigma2) * at_inputs(f, epsilon)[..., job.columns] + job.sigma2 * noise
    if problem.uniform_inputs or problem.gaussian_inputs:  # which follow the law that norms refer to
        y += (at_inputs(f, f) - expected[..., None, :])[..., job.columns]
    return np.stack(np.broadcast_arrays((target - expected)[:, None, job.columns], noise, y), axis=2)


class RidgeControl:
    """A ridge fit that errs much as a model's own fits do, on a batch of designs at one N.

    Any linear map from y to weights would give a valid control, so this one need not be accurate.
    """

    def __init__(self, model: Model, data: Data, columns: Columns) -> None:
        """`columns` holds the problem's functions. `data` may have further designs, which are ignored."""
        job, problem, z = columns.job, columns.problem, data.z[: len(columns.x)]
        theory = model.inner_theory(data.points)
        assert theory is not None
        strengths = np.minimum(theory.effective_lambda, 1e100)
        lam = np.quantile(strengths, 0.5, method="higher")
        self.serves = strengths <= RIDGE_REACH * lam  # (fits,)

        gram = z.mT @ z
        diagonal(gram)[:] = diagonal(gram) * (1 + JITTER) + lam * model.gamma + np.finfo(float).tiny
        self._gain = np.linalg.inv(gram) @ z.mT  # (trials, terms, points)

        def in_coefficients(weights: Floats) -> Floats:
            return problem.orthonormal(problem.coefficients(model.basis, weights.mT))

        span = problem.span(model.basis)
        misses = in_coefficients(columns.summed(self._gain)) - columns.inside(span).mT
        of_targets = np.vecdot(misses, misses) @ columns.pool + columns.beyond(span)
        of_noise = np.square(in_coefficients(self._gain)).sum(axis=(1, 2))
        self.mean_e_out: Floats = of_targets[:, job.columns] + job.sigma2 * (1 + of_noise[:, None])

    def weights(self, ys: Floats) -> Floats:
        """Fit y, given as (trials, scenarios, points). Trials beyond its own designs get weights of 0."""
        weights = np.zeros((*ys.shape[:2], self._gain.shape[1]))
        np.matmul(ys[: len(self._gain)], self._gain.mT, out=weights[: len(self._gain)])
        return weights


class Controls:
    """The batch totals of each cell's own controls, ready to be subtracted from those of any measure."""

    def __init__(self, totals: list[Floats]) -> None:
        """Each control broadcasts to (batches, sizes, fits, scenarios)."""
        # The batches and the controls go last, and each control gets the length 1.
        controls = np.stack([np.moveaxis(each, 0, -1) for each in np.broadcast_arrays(*totals)], axis=-2)
        controls[~np.isfinite(controls)] = 0
        controls *= reciprocal(np.sqrt(np.vecdot(controls, controls)))[..., None]
        self._controls = controls
        self._inverse = np.linalg.inv(controls @ controls.mT + JITTER * np.eye(len(totals))) @ controls
        self._leverage = np.einsum("...kb,...kb->...b", controls, self._inverse)

    def explained(self, residuals: Floats) -> Floats:
        """Return the part of each batch's residual that its controls predict, which has a mean of 0.

        Each batch's coefficients come from a regression on the other batches alone, so that they are
        independent of its controls (the leave-one-out formula; Allen, 1974).
        """
        residuals = np.moveaxis(residuals, 0, -1)
        fitted = ((self._inverse @ residuals[..., None]).mT @ self._controls)[..., 0, :]
        predicted = (fitted - self._leverage * residuals) / (1 - self._leverage)
        return np.moveaxis(np.where(np.isfinite(predicted), TRUST * predicted, 0.0), -1, 0)
