"""Follow a path of fits down a grid of λ, starting each from a prediction.

The predictor extends the line in log λ through the latest two fits, and the corrector is the learner's own
iteration (predictor-corrector continuation). No constant here changes a fit.
"""

from collections.abc import Callable

import numpy as np

from regcli.learners.base import Fault, Faults, WeightPath, concatenate_paths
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


class WarmPath:
    """Fits at each column of λ, given that `start` is close to the fit at λ = `top`, or at any if that is 0.

    The fits are kept, so that a later call, as in the search for a budget, starts from the nearest ones.
    If the fits are `sparse`, a predicted weight stops at 0 and does not change its sign.
    """

    def __init__(self, step: Step, start: Floats, top: Floats, sparse: bool = False) -> None:
        self.step, self.start, self.top, self.sparse = step, start, top, sparse
        self.known: WeightPath | None = None

    def __call__(self, lam: Floats) -> WeightPath:
        path = self._between(self.known, lam) if self.known else self._first(lam)
        self.known = concatenate_paths([self.known, path], axis=1) if self.known else path
        return path

    def _first(self, lam: Floats) -> WeightPath:
        trials, guess = np.arange(len(lam)), self.start
        fits, fault = np.empty((*lam.shape, guess.shape[1])), np.empty(lam.shape, np.int8)
        above, gaps = np.where(self.top > 0, self.top, lam[:, 0]), np.diff(np.log(lam))
        for place, target in enumerate(lam.T):
            fit, fault[:, place] = descend_to(self.step, trials, guess, above, target)
            fits[:, place], above, guess = fit, np.minimum(above, target), fit
            if 0 < place < gaps.shape[1]:
                # A line is not trusted further ahead than the gap that it was drawn through.
                ahead = np.fmin(gaps[:, place] / gaps[:, place - 1], 1)
                guess = fit + ahead[:, None] * (fit - fits[:, place - 1])
            if self.sparse:
                guess = np.where(guess * fit > 0, guess, 0)
        return WeightPath(fits, lam, fault)

    def _between(self, known: WeightPath, lam: Floats) -> WeightPath:
        """Interpolate in log λ between the known fits on either side, or descend from the lowest."""
        each, gaps = np.arange(len(lam))[:, None], np.log(known.lam[:, None] / lam[..., None])
        upwards, downwards = np.where(gaps >= 0, gaps, np.inf), np.where(gaps < 0, -gaps, np.inf)
        upper, lower = (each, upwards.argmin(axis=2)), (each, downwards.argmin(axis=2))
        up, down = upwards.min(axis=2), downwards.min(axis=2)
        share = np.nan_to_num(up / (up + down), nan=1)[..., None]
        fits = (1 - share) * known.weights[upper] + share * known.weights[lower]
        above, fault = np.where(down < np.inf, lam, known.lam[upper]), known.fault[upper]
        for place in np.flatnonzero(up.any(axis=0)):
            new = np.flatnonzero(up[:, place])
            at = new, place
            fits[at], fault[at] = descend_to(self.step, new, fits[at], above[at], lam[at])
        return WeightPath(fits, lam, fault)
