"""Means for linear smoothers, averaged exactly over targets and noise: only the inputs are drawn.

The coefficients of a random target are uncorrelated, so each measure is a sum over its functions, plus σ²
times the same measure for unit noise.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regcli.learners.base import Faults
from regcli.montecarlo.decomposition import LEAST_GROUPS, pseudo_values, unweighted
from regcli.montecarlo.exact.columns import Columns
from regcli.montecarlo.exact.linear import Fit, LinearFits
from regcli.montecarlo.exact.nested import HIDES, Running
from regcli.montecarlo.exact.one_size import OneSize
from regcli.montecarlo.exact.vectors import MOST_FORMED
from regcli.montecarlo.exact.wishart import closed_form_means, has_closed_form
from regcli.montecarlo.job import Job, Model
from regcli.montecarlo.tally import Groups
from regcli.tables.table import Arrays, Floats, Ints


def fits_to_functions(job: Job, x: Floats) -> LinearFits:
    """Return the fits, at these inputs, to the fixed targets or else to each function of a random one."""
    fixed = job.problem.fixed
    return LinearFits(Columns(job, x, None if fixed is None else fixed[None]))


def exact_means(model: Model, fits: LinearFits, groups: Groups) -> Iterator[Arrays]:
    """Yield each trial's `fault` and the group means, (groups, sizes, fits, scenarios), for a few sizes."""
    job = fits.columns.job
    if has_closed_form(job, model):
        ones, wanted = groups.ones[..., None, None], job.measures | {"e_out"}
        means = {name: ones * mean for name, mean in closed_form_means(job, model).items() if name in wanted}
        return iter([means | {"fault": np.zeros((1, len(job.sizes), model.fits, 1), np.int8)}])

    def measure(fit: Fit, sizes: slice) -> Arrays:
        means = _means(job, fit, job.sizes[sizes, None, None], Groups(groups.weights[:, sizes], groups.size))
        return dict(means, fault=_by_size(fits.faults(fit), fit))

    return fits.measured(model, measure)


def drawn_errors(model: Model, fits: LinearFits) -> Iterator[Arrays]:
    """Yield each trial's `fault`, E_out and E_in, as (trials, sizes, fits, scenarios), for a few sizes.

    With u the error of the fit to the target and v the fit to the noise, E_out = σ² + ‖u + σv‖².
    """
    job = fits.columns.job

    def measure(fit: Fit, sizes: slice) -> Arrays:
        found: Arrays = {"e_out": fit.error.squares(fits.columns), "fault": fits.faults(fit)}
        found["e_out"] += fit.beyond[:, None, job.columns] + job.sigma2
        if "e_in" in job.measures:
            found["e_in"] = fit.residual_squares() / job.sizes[sizes, None]
        return {name: _by_size(values, fit) for name, values in found.items()}

    return fits.measured(model, measure)


def _by_size(values: NDArray[Any], fit: Fit) -> NDArray[Any]:
    """Split the second axis, which runs over either sizes or strengths, into one for each."""
    return values.reshape(len(values), -1, len(fit.lam), values.shape[2])


def _means(job: Job, fit: Fit, n: Ints, groups: Groups) -> Iterator[tuple[str, Floats]]:
    """Yield the group means of each measure that the job wants."""
    ones = groups.ones[..., None, None]

    def of_targets(estimate: Callable[[Fit, Groups, Faults], Floats]) -> Floats:
        """Estimate an error of the fits to the noiseless targets, in each scenario."""
        means = (estimate(fit, groups, fit.fault) + ones * fit.beyond).take(job.columns, axis=3)
        if np.array_equal(fit.fault, fit.noiseless_fault):
            return means
        noiseless = estimate(fit, groups, fit.noiseless_fault) + ones * fit.beyond
        return np.where(job.sigma2 > HIDES, means, noiseless.take(job.columns, axis=3))

    def by_scenario(target: Floats, noise: Floats) -> Floats:
        return groups.mean(target).take(job.columns, axis=3) + job.sigma2 * groups.mean(noise[..., None])

    e_out = of_targets(_mean_square)
    e_out += job.sigma2 * (groups.mean(_valid(fit.gain[..., None], fit.fault)) + ones)
    yield "e_out", e_out
    if "bias" in job.measures:
        yield "bias", of_targets(_squared_mean)
    if job.measures & {"e_in", "e_aug"}:
        e_in = by_scenario(*fit.residuals()) / n
        yield "e_in", e_in
    if "e_aug" in job.measures:
        penalty = by_scenario(*fit.penalties()) if isinstance(fit, OneSize) and fit.lam.any() else 0
        yield "e_aug", e_in + penalty / n
    if job.measures & {"d_eff", "nonzero"}:
        d_eff = fit.effective_parameters()[..., None]
        yield "d_eff", groups.mean(d_eff)
        yield "nonzero", groups.mean(np.where(d_eff > 0, fit.terms[:, None], 0.0))
    if "lambda" in job.measures:
        yield "lambda", ones * fit.lam[:, None]


def _mean_square(fit: Fit, groups: Groups, fault: Faults) -> Floats:
    """Return each group's mean of ‖g − f‖² within the model's span, for the fit g to the noiseless target."""
    error = fit.error
    # Pooling is cheaper once the groups are averaged, but a share of 0 would not cancel an overflow.
    if isinstance(error, Running) and not fault.any():
        return (error.mean_squares(groups.shares) @ fit.pool)[:, :, None]
    return groups.mean(_valid(error.dot(error, fit.pool), fault))


def _squared_mean(fit: Fit, groups: Groups, fault: Faults) -> Floats:
    """Estimate ‖E g − f‖² by the mean product of the average errors of two different groups.

    Where the average fit is too large to form, neighbouring trials are paired instead.
    """
    error, count = fit.error, len(groups.ones)
    if count < LEAST_GROUPS or error.entries > MOST_FORMED:
        products = error.take(slice(0, None, 2)).dot(error.take(slice(1, None, 2)), fit.pool)
        return groups.pairs().mean(_valid(products, fault[0::2] | fault[1::2]))
    means = error.formed(groups.shares * (fault == 0).reshape(count, groups.size, -1).mT)
    means = unweighted(means, groups.ones[..., None, None])
    own = np.einsum("gfrc,gfrc->gfc", means, means)
    products = (np.einsum("gfrc,frc->gfc", means, means.sum(axis=0)) - own) @ fit.pool / (count - 1)
    return pseudo_values(products).reshape(*groups.ones.shape, -1, products.shape[2])


def _valid(values: Floats, fault: Faults) -> Floats:
    """Count a fit that float64 cannot deliver as no error, which keeps lower bounds true."""
    return np.where(fault[..., None] > 0, 0.0, values) if fault.any() else values
