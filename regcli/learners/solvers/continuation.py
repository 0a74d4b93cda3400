"""Follow a path of fits down a grid of λ, starting each from a prediction.

The predictor extends the line in log λ through the latest two fits, and the corrector is the learner's own
iteration (predictor-corrector continuation). No constant here changes a fit.
"""

from collections.abc import Callable

import numpy as np

from regcli.learners.base import Fault, Faults, WeightPath
from regcli.tables.table import Floats, Ints

# Takes some trials, with the λ and the starting point of each, and returns their fits and faults.
Step = Callable[[Ints, Floats, Floats], tuple[Floats, Faults]]


def descend_to(step: Step, trials: Ints, start: Floats, above: Floats, lam: Floats) -> tuple[Floats, Faults]:
    """Fit at `lam` from a fit at `above`, through a λ in each of at most 40 decades between them."""
    start, between = start.copy(), np.minimum(above, lam * 1e40) / 10
    while (far := between > 2 * lam).any():
        start[far], fault = step(trials[far], between[far], start[far])
        between[far] = np.where(fault == Fault.UNCONVERGED, 0, between[far] / 10)
    return step(trials, lam, start)


def warm_path(step: Step, start: Floats, top: Floats, lam: Floats, sparse: bool = False) -> WeightPath:
    """Fit at each column of λ, given that `start` is close to the fit at λ = `top`, or at any if that is 0.

    If the fits are `sparse`, a predicted weight stops at 0 and does not change its sign.
    """
    trials, guess = np.arange(len(lam)), start
    fits, fault = np.empty((*lam.shape, start.shape[1])), np.empty(lam.shape, np.int8)
    above, gaps = np.where(top > 0, top, lam[:, 0]), np.diff(np.log(lam))
    for place, target in enumerate(lam.T):
        fit, fault[:, place] = descend_to(step, trials, guess, above, target)
        fits[:, place], above, guess = fit, np.minimum(above, target), fit
        if 0 < place < gaps.shape[1]:
            # A line is not trusted further ahead than the gap that it was drawn through.
            ahead = np.fmin(gaps[:, place] / gaps[:, place - 1], 1)
            guess = fit + ahead[:, None] * (fit - fits[:, place - 1])
        if sparse:
            guess = np.where(guess * fit > 0, guess, 0)
    return WeightPath(fits, lam, fault)
