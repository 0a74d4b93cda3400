"""Refit a long logistic regression at every λ at once, from the fits to nearly the same rows.

This is the chord method: each λ keeps its Hessian while its steps shrink fivefold, so that a step is two
matrix products that all λ share. Single precision is enough for the Hessians and for the first steps. It
makes `regcli fit` 1.7 times as fast on 100,000 rows of 30 inputs. The objective is that of `newton`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from regcli.learners.base import Fault
from regcli.learners.solvers.active_set import minimise_l1
from regcli.learners.solvers.algebra import (
    cholesky,
    column_norms,
    diagonal_matrices,
    largest,
    times,
    triangular_inverse,
)
from regcli.learners.solvers.newton import TOLERANCE, error_probabilities, weighted_gram
from regcli.learners.solvers.quadratic import Narrow
from regcli.tables.table import Floats

ROUGH_STEPS, MOST_STEPS = 2, 16
MOST_CONDITION = 300  # up to this, single precision spoils a step by about 1e-7·300², or 1 %
CACHE = 2**16  # numbers that fit a core's cache


def from_guesses(
    z: Floats, signed: Floats, damping: Floats, threshold: Floats, guesses: Floats
) -> Floats | None:
    """Return one data set's fits, (strengths, terms), or None unless all of them converge quickly."""
    columns, row_weights = np.multiply(z.T, np.sign(signed), order="C"), np.abs(signed)
    single: NDArray[Any] = columns.astype(np.float32)
    (fits, terms), reach = guesses.shape, largest(columns)
    weights, hessians, last_size = guesses.copy(), np.empty((fits, terms, terms)), np.zeros(fits)
    live = stale = np.arange(fits)
    for turn in range(MOST_STEPS):
        for fit in stale:
            errors = error_probabilities(weights[fit].astype(np.float32) @ single)
            hessians[fit] = weighted_gram(single, row_weights.astype(np.float32), errors)
        upper = cholesky(hessians[live] + diagonal_matrices(damping[live]))
        inverse = triangular_inverse(upper)
        if not (column_norms(upper) * column_norms(inverse.mT) < MOST_CONDITION).all():
            return None

        old, rough = weights[live], turn < ROUGH_STEPS
        slope = _slopes(single if rough else columns, row_weights, old) - damping[live] * old
        model = Narrow.of(upper, times(upper, old) + times(inverse.mT, slope))
        weights[live], fault = minimise_l1(model, threshold[live], old)

        size = np.abs(weights[live] - old) @ reach  # no margin moved further
        rate = np.fmin(size / last_size[live], 1)
        last_size[live] = size
        # The error is about size·rate. A tenth of the tolerance allows for directions that converge slowly.
        converged = (size * rate <= TOLERANCE / 10) & (fault == Fault.NONE) & (not rough)
        if converged.all():
            return weights
        # Rough steps do not show the rate, so until they end only a long step renews the Hessian.
        slow = size > 1 if turn <= ROUGH_STEPS else rate > 0.2
        live, stale = live[~converged], live[~converged & slow]
    return None


def _slopes(columns: Floats, row_weights: Floats, weights: Floats) -> Floats:
    """Return minus half the loss's gradient at each fit, from columns of y·z and in their precision."""
    slopes, height = np.zeros(weights.shape), max(1, CACHE // len(weights))
    weights, row_weights = weights.astype(columns.dtype), row_weights.astype(columns.dtype)
    for top in range(0, len(row_weights), height):
        block = columns[:, top : top + height]
        slopes += (error_probabilities(weights @ block) * row_weights[top : top + height]) @ block.T
    return slopes
