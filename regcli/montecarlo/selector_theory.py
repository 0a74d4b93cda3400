"""What the theorems on each candidate imply for the selectors that choose among them."""

from dataclasses import replace

import numpy as np

from regcli.montecarlo.job import Job
from regcli.montecarlo.theory import MOMENTS, Known, Theory
from regcli.selection.base import Selector
from regcli.tables.table import Bools


class SelectorTheory(Theory):
    """Carries the candidates' theory over to the selectors that choose among them, at one N.

    A fallible selector's E_out has the tail of the worst candidate, and any other's has that of the best. A
    selector's own estimate has the tail of the best candidate on the rows that it trains on.
    """

    def of(self, measure: str) -> Known:
        known = [self._of_selector(selector, measure) for selector in self.job.selectors]
        return Known(
            *(np.array(np.broadcast_arrays(self.job.sigma2, *part)[1:]) for part in zip(*known, strict=True))
        )

    def _of_selector(self, selector: Selector, measure: str) -> Known:
        trained = self._trained(selector)
        delivered = self if selector.refits else trained
        heavy = delivered.no_variance()[0]
        if not selector.refits and self.job.candidates > 1:  # the sampler serves only the best on fewer rows
            heavy = heavy | trained.infinite(MOMENTS, cautious=True)[0]
        if selector.fallible and self.job.candidates > 1:
            # The sampler finds the designs on which a candidate runs wild, but not the rare choice of it.
            heavy = heavy | delivered.infinite(cautious=True)[0]
        heavy = heavy.any(axis=0) if selector.fallible else heavy.all(axis=0)

        def of_estimate(cells: Bools) -> Bools:
            return np.asarray(cells[0].all(axis=0) & (selector.split is not None))

        def heavy_estimate(power: int) -> Bools:
            # A candidate that holds a noiseless target errs so little that no other caps its tail.
            cells = trained.no_variance(power)
            far_ahead = cells & trained.recoverable & (self.job.sigma2 == 0)
            return of_estimate(cells | far_ahead.any(axis=1, keepdims=True))

        if measure == "e_out":
            return Known(heavy, delivered.infinite()[0].all(axis=0) * 1)
        if measure == "regret":
            always_best = selector.sees_target or (selector.refits and self.job.candidates == 1)
            # The oracle fits all the rows, so it may have a tail that a fit to fewer of them lacks.
            return Known(heavy | self.no_variance()[0].all(axis=0), zero=always_best)
        if measure == "optimism":
            endless = of_estimate(trained.infinite()) & delivered.finite[0].all(axis=0)
            return Known(heavy | heavy_estimate(1), endless * -1)
        if measure in ("e_val", "e_val_sd"):
            power = 1 if measure == "e_val" else 2
            # A candidate that is exact on the training rows scores 0, which none can beat.
            exact = trained.perfect[0].any(axis=0) & (selector.split is not None)
            return Known(heavy_estimate(power), of_estimate(trained.infinite(power)) * 1, exact)
        return Known()

    def _trained(self, selector: Selector) -> Theory:
        if selector.split is None:
            return self
        rows = min(map(len, selector.split.training_rows(int(self.job.sizes[0]))))
        sampled = self.importance_sampled and rows < self.job.sizes[0] - 1  # no law serves leaving one out
        return Theory(replace(self.job, sizes=np.array([rows])), sampled)


def theory_of(job: Job, importance_sampled: bool = False, unreached: Bools | None = None) -> Theory:
    """Return the theory of a job's rows, which are its selectors if it has any, and else its fits."""
    return (SelectorTheory if job.selectors else Theory)(job, importance_sampled, unreached)
