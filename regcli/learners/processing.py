"""Steps before a fit that are learnt from its own rows, so that cross-validation repeats them in each fold.

Screening keeps the inputs of largest |correlation| with y (sure independence screening; Fan and Lv, 2008).
Scaling replaces each term by (z − mean)/sd. Balancing weighs a row by N/(classes × its class's count).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regcli.config.errors import InputError
from regcli.learners.base import (
    EPS,
    Data,
    FunctionPath,
    Learner,
    LinearModel,
    LinearSmoother,
    Path,
    Smoother,
    WeightPath,
    Wrapper,
)
from regcli.learners.solvers.algebra import column_norms, reciprocal, times
from regcli.tables.table import Bools, Floats, Ints


def processed(learner: Learner) -> Learner:
    """Return the learner with the processing that its settings ask for, declaring only what still holds."""
    settings = learner.settings
    if settings.class_weight == "balanced":
        if not (learner.weighs_rows or learner.needs_only_gram):
            raise InputError(f"class_weight: {learner.name} cannot weigh its rows; leave class_weight out")
        learner = _BalancedModel(learner) if isinstance(learner, LinearModel) else _Balanced(learner)
    if not (settings.screen or settings.standardises):
        return learner
    # Screening reads y, so the fit is no longer linear in it. Scaling does not.
    if isinstance(learner, LinearSmoother) and not (settings.screen or learner.takes_inputs):
        return _ScaledSmoother(learner)
    linear = isinstance(learner, LinearModel) and not learner.takes_inputs
    return _TransformedModel(learner) if linear else Transformed(learner)


class _Balanced(Wrapper):
    """A learner in whose loss the two classes have the same total weight."""

    def path(self, data: Data) -> Path:
        return self.inner.path(self._weighted(data))

    def _weighted(self, data: Data) -> Data:
        if (np.abs(data.y) != 1).any():
            raise InputError("class_weight: y is not two classes; leave class_weight out, or fit classes")
        positives = np.count_nonzero(data.y > 0, axis=1, keepdims=True)
        counts = np.where(data.y > 0, positives, data.points - positives)
        classes = np.where(counts < data.points, 2, 1)
        weights = data.points / (classes * counts)
        if self.inner.weighs_rows:
            return replace(data, row_weights=weights)
        roots = np.sqrt(weights)  # which give the weighted ZᵀZ and Zᵀy
        return replace(data, z=data.z * roots[..., None], y=data.y * roots)


class _BalancedModel(LinearModel, _Balanced):
    inner: LinearModel

    def fit(self, data: Data) -> WeightPath:
        return self.inner.path(self._weighted(data))

    def omega(self, weights: Floats, gamma: Floats) -> Floats:
        return self.inner.omega(weights, gamma)


class Transform(NamedTuple):
    """Each trial's map of the terms: (z[columns] − centre)·gain."""

    columns: Ints  # (trials, kept terms)
    centre: Floats
    gain: Floats

    def __call__(self, z: Floats) -> Floats:
        if self.columns.shape[1] < z.shape[2]:
            z = np.take_along_axis(z, self.columns[:, None], axis=2)
        return (z - self.centre[:, None]) * self.gain[:, None]

    def restore(self, weights: Floats, terms: int) -> Floats:
        """Return the same fits, (trials, fits, kept terms), as weights of the original terms."""
        weights = weights * self.gain[:, None]
        weights[..., :1] -= weights @ self.centre[..., None]  # the intercept absorbs the centring
        whole = np.zeros((*weights.shape[:2], terms))
        np.put_along_axis(whole, self.columns[:, None], weights, axis=2)
        return whole


class Transformed(Wrapper):
    """A learner on screened or standardised terms."""

    @property
    def _constants(self) -> int:
        """The number of leading terms that are the constant."""
        return int(self.settings.intercept != "none" and not self.takes_inputs)

    def path(self, data: Data) -> Path:
        transform, prepared = self.prepare(data)
        path = self.inner.path(prepared)
        return FunctionPath(lambda z: path.predict(transform(z)), path.fault)

    def check(self, gamma: Floats, points: int, row_bound: float | None) -> None:
        bound = None if self.settings.standardises else row_bound
        self.inner.check(gamma[: self._kept(len(gamma))], points, bound)

    def cost(self, points: int, terms: int) -> float:
        return points * terms / 100 + self.inner.cost(points, self._kept(terms))

    def _kept(self, terms: int) -> int:
        return min(terms, self._constants + (self.settings.screen or terms))

    def prepare(self, data: Data) -> tuple[Transform, Data]:
        """Learn the transform from these rows, and return it with what the inner learner is to fit."""
        mean = data.z.mean(axis=1)
        centred = data.z - mean[:, None]
        norms = column_norms(centred)
        # The mean of N equal numbers is off by up to N·ε of them, which is no spread.
        norms[norms <= data.points**1.5 * EPS * np.abs(mean)] = 0
        kept = np.ones(mean.shape, bool)
        if self.settings.screen:
            kept = self._screened(np.abs(times(centred.mT, data.y)) * reciprocal(norms), data.factors)
        gain, centre = kept.astype(float), np.zeros(mean.shape)
        if self.settings.standardises:
            gain *= np.where(norms > 0, np.sqrt(data.points) * reciprocal(norms), 1)
            if self._constants or self.takes_inputs:
                centre[:, self._constants :] = mean[:, self._constants :]
                gain[:, self._constants :] *= norms[:, self._constants :] > 0
        columns = _gathered(kept, data.gamma)
        transform = Transform(columns, *(np.take_along_axis(each, columns, 1) for each in (centre, gain)))
        bound = None if self.settings.standardises else data.row_bound
        data = replace(data, z=transform(data.z), gamma=data.gamma[columns[0]], row_bound=bound)
        return transform, replace(data, factors=None, start=None)

    def _screened(self, scores: Floats, factors: Ints | None) -> Bools:
        """Keep the terms that are products of the best inputs alone. A tie goes to the earlier input."""
        if factors is None:
            factors = np.arange(scores.shape[1])[:, None] - self._constants
        inputs = np.flatnonzero((factors >= 0).sum(axis=1) == 1)
        best = np.argsort(-scores[:, inputs], axis=1, kind="stable")[:, : self.settings.screen]
        chosen = np.zeros((len(scores), factors.max(initial=-1) + 2), bool)
        np.put_along_axis(chosen, factors[inputs, :1].ravel()[best], True, axis=1)
        chosen[:, -1] = True  # for the −1 that pads `factors`
        return np.asarray(chosen[:, factors].all(axis=2))


def _gathered(kept: Bools, gamma: Floats) -> Ints:
    """Return each trial's kept terms if they have the same γ in all trials, and else every term."""
    counts = kept.sum(axis=1)
    if (counts == counts[0]).all():
        columns = np.nonzero(kept)[1].reshape(len(kept), counts[0])
        if (gamma[columns] == gamma[columns[0]]).all():
            return columns
    return np.broadcast_to(np.arange(len(gamma)), kept.shape)


class _TransformedModel(LinearModel, Transformed):
    """A transformed linear model, which reports its weights for the original terms."""

    inner: LinearModel

    def fit(self, data: Data) -> WeightPath:
        transform, prepared = self.prepare(data)
        path = self.inner.path(prepared)
        return replace(path, weights=transform.restore(path.weights, len(data.gamma)))

    def omega(self, weights: Floats, gamma: Floats) -> Floats:
        """The penalty is on the standardised weights, which the original ones do not determine."""
        if self.settings.standardises:
            return np.full(weights.shape[:-1], np.nan)
        return self.inner.omega(weights, gamma)

    def effective_parameters(self, data: Data, path: WeightPath) -> Floats:
        """No formula allows for the screening's own use of y."""
        if self.settings.screen:
            return super().effective_parameters(data, path)
        transform, prepared = self.prepare(data)
        weights = path.weights * reciprocal(transform.gain)[:, None]
        weights[..., :1] += path.weights @ transform.centre[..., None]
        return self.inner.effective_parameters(prepared, replace(path, weights=weights))


class _ScaledSmoother(_TransformedModel, LinearSmoother):
    inner: LinearSmoother

    def factorise(self, data: Data) -> Smoother:
        transform, prepared = self.prepare(data)
        smoother = self.inner.smoother(prepared)
        return replace(smoother, right=transform.restore(smoother.right.mT, len(data.gamma)).mT)
