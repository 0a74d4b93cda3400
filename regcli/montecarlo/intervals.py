"""A mean and its standard error from independent batches of trials (the method of batch means).

The batch means are regressed on control variates whose expectation is 0, such as the importance weight
less 1. The intercept is the estimate, so a constant comes out exactly. The residuals give its standard error,
by the jackknife (HC3; MacKinnon and White, 1985), and show whether its tail is too heavy for any interval.
"""

from typing import NamedTuple

import numpy as np

from regcli.tables.table import Bools, Floats

LEAST_TRIALS = 24  # below this, the top fifth is under four values, too few to show a tail
RESOLUTION = 1e-24  # a squared error below this is mostly rounding: its root is 4,500·ε
HEAVY_TAIL = 0.8  # the tail index past which no interval is given; at 1 the mean itself is infinite
SUSPECT = 1.8  # the widening past which the tail is examined: about six batches then carry the variance
CACHED = 1 << 17  # batch means that are regressed at once: a megabyte, which stays in the cache


class Mean(NamedTuple):
    """One measure's estimate, as (sizes, fits, scenarios)."""

    value: Floats
    se: Floats
    heavy: Bools  # whether the tail is too heavy for any interval
    lumpy: Bools  # whether a few batches carry the variance


def standard_error(parts: Floats) -> Floats:
    """Return √Σr² over the last axis, for the batches' parts r in an error, times 1 + 2·|Σr³|/(Σr²)^1.5.

    A skewed sample that lacks its rare large values has both a low mean and a low spread, which the plain
    error ignores. The factor is 3 if one batch has all the variance. For normal batches it averages
    1 + 4/batches, which is more than Student's t asks for.
    """
    variance, third = (
        np.einsum("...b,...b->...", parts, parts),
        np.einsum("...b,...b,...b->...", parts, parts, parts),
    )
    return np.asarray(np.sqrt(variance) + 2 * np.abs(third) / np.where(variance > 0, variance, 1))


def tail_index(samples: Floats) -> Floats:
    """Return Hill's (1975) estimate of k in P(|X − median| > t) ~ t^(−1/k), from each row's top fifth."""
    ordered, top = np.sort(samples), samples.shape[1] // 5
    median = ordered[:, samples.shape[1] // 2, None]
    # The furthest values lie at the two ends. Pairing them in opposite orders picks them out.
    furthest = np.maximum(median - ordered[:, : top + 1], ordered[:, -top - 1 :] - median)
    index: Floats = np.log(furthest / furthest.min(axis=1, keepdims=True)).sum(axis=1) / top
    return np.nan_to_num(index, nan=np.inf)


class Regression:
    """The regression of batch totals, (batches, sizes, fits, scenarios), on the controls."""

    def __init__(self, controls: Floats) -> None:
        """`controls` is (batches, sizes, controls). The first control counts each batch's groups."""
        if len(controls) < LEAST_TRIALS:
            controls = controls[..., :1]
        # The variance of a batch's total is in proportion to its number of groups.
        self._scale = controls[:, 0, :1] ** -0.5
        self._controls = controls.swapaxes(0, 1) * self._scale  # (sizes, batches, controls)
        self._inverse = np.linalg.pinv(self._controls)
        leverage = np.vecdot(self._controls, self._inverse.mT)
        self._jackknife = (self._inverse[:, 0] / (1 - leverage))[..., None]

    def mean(self, totals: Floats) -> Mean:
        step = 1 + CACHED // max(totals[:, 0].size, 1)
        pieces = (self._mean(totals, slice(at, at + step)) for at in range(0, totals.shape[1], step))
        return Mean(*(np.concatenate(each).reshape(totals.shape[1:]) for each in zip(*pieces, strict=True)))

    def influence(self, totals: Floats) -> Floats:
        """Return each batch's part in the error of the mean: (sizes, fits, scenarios, batches)."""
        return self._fit(totals, slice(None))[1].reshape(*totals.shape[1:], -1)

    def residuals(self, totals: Floats) -> Floats:
        """Return what the controls leave of the totals."""
        left = self._fit(totals, slice(None))[1].mT / (self._jackknife * self._scale)
        return np.asarray(left.swapaxes(0, 1).reshape(totals.shape))

    def _fit(self, totals: Floats, sizes: slice) -> tuple[Floats, Floats]:
        """Return the intercepts, (sizes, cells), and the batches' parts in their errors, on one more axis."""
        values = totals[:, sizes].reshape(len(totals), -1, totals[0, 0].size).swapaxes(0, 1)
        if (self._scale != 1).any():
            values = values * self._scale
        coefficients = self._inverse[sizes] @ values
        parts = self._controls[sizes] @ coefficients
        np.subtract(values, parts, out=parts)
        parts *= self._jackknife[sizes]
        return coefficients[:, 0], parts.mT

    def _mean(self, totals: Floats, sizes: slice) -> Mean:
        value, parts = self._fit(totals, sizes)
        se = standard_error(parts)
        lumpy = se > SUSPECT * np.sqrt(np.einsum("scb,scb->sc", parts, parts))
        heavy = lumpy.copy()
        if heavy.any():
            # Hill's estimate k from m values errs by k/√m, and 1.28 errors give 90 % confidence.
            heavy[heavy] = tail_index(parts[heavy]) * (1 - 1.28 / np.sqrt(len(totals) // 5)) > HEAVY_TAIL
        return Mean(value, se, heavy, lumpy)
