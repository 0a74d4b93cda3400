"""The means of least squares on Gaussian inputs, which need no designs at all.

Let the model have p inputs, let r be N less one for an intercept, and let s² be σ² plus the mean square τ² of
the part of the target that the inputs do not explain. That part is Gaussian and independent of them, so it
acts as noise. The mean of an inverse Wishart matrix then gives the mean square error e of the slopes:

    r > p + 1:   e = s²·p/(r − p − 1),                  bias² = τ²
    p > r + 1:   e = (1 − r/p)·B + s²·r/(p − r − 1),    bias² = τ² + (1 − r/p)²·B

where B is the mean square of the part that they do explain. The second line is for the fit of least norm, and
needs independent inputs that are penalised alike. E_out is s² + e, times 1 + 1/N if there is an intercept.
"""

import numpy as np

from regcli.montecarlo.job import Job, Model
from regcli.tables.table import Arrays


def has_closed_form(job: Job, model: Model) -> bool:
    """Say whether the formulas hold for this model at every size of the job."""
    learner, problem = model.learner, job.problem
    if not (job.exact(model) and problem.gaussian_inputs and learner.is_ridge):
        return False
    is_input = model.basis.terms > 0
    on_inputs = model.gamma[is_input]
    if learner.grid["lambda"].any() or not len(on_inputs):
        return False
    spare = job.sizes - len(model.gamma)  # r − p
    alike = on_inputs.min() == on_inputs.max() > 0 and not model.gamma[~is_input].any()
    if spare.min() < 0 and not (problem.isotropic_inputs and alike and job.sizes[0] > 1):
        return False
    # Where r and p are within 1, noise makes the mean infinite, and without noise no formula is known.
    return bool(np.abs(spare).min() > 1 or job.sigma2.all())


def closed_form_means(job: Job, model: Model) -> Arrays:
    """Return the mean of each measure, in arrays that broadcast to (sizes, fits, scenarios)."""
    n, inputs, terms = job.sizes[:, None, None], model.size, len(model.gamma)
    intercepts = terms - inputs
    rows = n - intercepts
    unexplained = job.problem.deterministic_noise(model.basis)[job.columns]
    whole = job.problem.deterministic_noise(job.problem.basis(model.basis.settings, 0))[job.columns]
    noise, missed = job.sigma2 + unexplained, np.maximum(1 - rows / inputs, 0)
    # A mean that is infinite gets its status from `Theory`, so any finite number can stand for it here.
    gain = np.minimum(rows, inputs) / np.maximum(np.abs(rows - inputs) - 1, 1)
    slopes = missed * (whole - unexplained) + noise * gain
    e_in = noise * np.maximum(n - terms, 0) / n
    return {
        "e_out": (noise + slopes) * (1 + intercepts / n),
        "bias": unexplained + missed**2 * (whole - unexplained),
        "e_in": e_in,
        "e_aug": e_in,
        "d_eff": np.minimum(n, terms),
        "nonzero": np.array(terms),
        "lambda": np.zeros(()),
    }
