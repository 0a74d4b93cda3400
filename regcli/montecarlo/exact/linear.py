"""The linear fits to one batch of designs, with the work that the models of a job can share."""

from collections.abc import Callable, Hashable, Iterator
from functools import cached_property

import numpy as np

from regcli.learners.base import Faults
from regcli.montecarlo.exact.chain import chain_among, chain_smoother
from regcli.montecarlo.exact.columns import Columns
from regcli.montecarlo.exact.nested import HIDES, Nested, Projection
from regcli.montecarlo.exact.one_size import OneSize, Rows
from regcli.montecarlo.job import Model
from regcli.tables.table import Arrays

Fit = OneSize | Nested
# Takes the fits at some of the job's sizes, and returns arrays of (trials or groups, sizes, fits, …).
Measure = Callable[[Fit, slice], Arrays]


class LinearFits:
    """Fits each model in the cheapest way that holds for it. One instance serves one `Measure`."""

    def __init__(self, columns: Columns) -> None:
        self.columns, self._job = columns, columns.job
        self._chained: dict[Hashable, dict[Model, Arrays]] = {}

    def measured(self, model: Model, measure: Measure) -> Iterator[Arrays]:
        """Yield the measures of one model, for some of the sizes at a time."""
        if self._job.nested(model):
            yield measure(Nested(model.size, self._projection), slice(None))
            return
        for place, n in enumerate(self._job.sizes.tolist()):
            sizes, key = slice(place, place + 1), _family(model, n)
            if key not in self._chained:
                models = [each for each in self._job.models if _family(each, n) == key]
                self._chained[key] = self._as_chain(models, n, measure, sizes)
            yield self._chained[key].get(model) or measure(OneSize.of(model, self.columns, n), sizes)

    def faults(self, fit: Fit) -> Faults:
        """Return a fit's faults at each noise level, or once if they are the same at all."""
        noisy, noiseless = fit.fault[..., None], fit.noiseless_fault[..., None]
        if np.array_equal(noisy, noiseless):
            return noisy
        return np.where(self._job.sigma2 > HIDES, noisy, noiseless)

    def _as_chain(self, models: list[Model], n: int, measure: Measure, sizes: slice) -> dict[Model, Arrays]:
        """Return the measures of those of these models that can be fitted as a chain."""
        models = chain_among(models, self.columns.x[:, :n])
        if not models:
            return {}
        top, terms = models[-1], np.array([len(model.gamma) for model in models])
        rows, by_lambda = Rows(top, self.columns, n), []
        for lam in top.learner.grid["lambda"]:
            smoother = chain_smoother(rows.z, top.gamma, lam, terms)
            if smoother is None:
                return {}
            by_lambda.append(measure(OneSize(rows, smoother, np.full(len(terms), lam), terms), sizes))
        whole = {name: np.stack([each[name] for each in by_lambda], axis=3) for name in by_lambda[0]}
        return {
            model: {name: values[:, :, place] for name, values in whole.items()}
            for place, model in enumerate(models)
        }

    @cached_property
    def _projection(self) -> Projection:
        top = max(model.size for model in self._job.models if self._job.nested(model))
        return Projection(self.columns, top)


def _family(model: Model, n: int) -> Hashable:
    """Return what the models of a chain share: N, their learner, and whether they have over N terms."""
    return n, model.learner, len(model.gamma) > n
