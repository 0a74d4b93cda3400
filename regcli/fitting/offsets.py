"""Shrunken offsets for a column of many labels, such as shops or patients: a random intercept for each level.

A level with n rows gets its mean residual times n/(n + σ²within/σ²between), which is the best linear unbiased
predictor (Henderson, 1975). The variances are the one-way analysis of variance's. A new level gets 0. The
offsets cost no terms, so that thousands of levels are fitted as quickly as a few.
"""

from dataclasses import dataclass

import numpy as np

from regcli.fitting.candidate import EVERY, Model
from regcli.fitting.schema import Rows, pieces
from regcli.tables.table import Floats, Ints

# A level's share of a class is shrunk as if by at least half a further row, so that it stays inside (0, 1).
LEAST_PRIOR_ROWS = 0.5


@dataclass(frozen=True)
class WithOffsets:
    """A model, plus an offset for each value of one input."""

    model: Model
    input: int  # the column of x
    values: Floats  # (levels,), rising
    offsets: Floats  # (levels, fits, outputs)

    def signal(self, rows: Rows, at: slice = EVERY) -> Floats:
        values, signal = rows.x[:, self.input], self.model.signal(rows, at)
        places = np.searchsorted(self.values, values).clip(max=len(self.values) - 1)
        known = self.values[places] == values
        signal[known] += self.offsets[places[known], at]
        return signal


def with_offsets(model: Model, rows: Rows, inputs: Ints, logistic: bool) -> Model:
    """Add offsets for each of these inputs in turn, from what the model leaves of its training rows."""
    for column in inputs.tolist():
        if len(present := np.flatnonzero(~np.isnan(rows.x[:, column]))):
            values, levels = np.unique(rows.x[present, column], return_inverse=True)
            model = WithOffsets(model, column, values, _offsets(model, rows[present], levels, logistic))
    return model


def layers(model: Model) -> tuple[Model, list[WithOffsets]]:
    """Take a model apart into the one without offsets, and the offsets in the order in which they came."""
    found: list[WithOffsets] = []
    while isinstance(model, WithOffsets):
        found, model = [model, *found], model.model
    return model, found


def _offsets(model: Model, rows: Rows, levels: Ints, logistic: bool) -> Floats:
    """Residuals are taken on the scale of y, which for classes is that of the expected label, ±1."""
    counts = np.bincount(levels)[:, None, None]
    residuals, fitted, squares = np.zeros((3, 1))
    for piece in pieces(len(rows), 1, fewest=len(counts)):
        signal = model.signal(rows[piece])
        expected = np.tanh(signal / 2) if logistic else signal
        left = rows.y[piece, None] - expected
        residuals = residuals + _sums(levels[piece], left, len(counts))
        fitted = fitted + (_sums(levels[piece], expected, len(counts)) if logistic else 0)
        squares = squares + np.square(left).sum(axis=0)
    means = residuals / counts
    freedom = len(rows) - len(counts)
    if not freedom or len(counts) == 1:
        return np.zeros(means.shape)
    within = np.maximum(squares - (residuals * means).sum(axis=0), 0) / freedom
    means -= residuals.sum(axis=0) / len(rows)
    # The squares between the levels, less what the variance within them would give by itself.
    excess = (counts * means**2).sum(axis=0) - (len(counts) - 1) * within
    between = excess / (len(rows) - np.square(counts).sum() / len(rows))
    prior_rows = np.where(between > 0, within / between, np.inf)
    if not logistic:
        return np.asarray(means * counts / (counts + prior_rows))
    # The offset moves the log-odds of the level's mean prediction to those of its shrunken share.
    shrunken = means * counts / (counts + np.maximum(prior_rows, LEAST_PRIOR_ROWS))
    limit = 1 - 1 / len(rows)  # a class that is absent counts as half a row
    before = (fitted / counts).clip(-limit, limit)
    after = (before + shrunken).clip(-limit, limit)
    return np.asarray(2 * (np.arctanh(after) - np.arctanh(before)))


def _sums(levels: Ints, values: Floats, count: int) -> Floats:
    """Sum the rows of each level: (rows, fits, outputs) becomes (count, fits, outputs)."""
    width = values[0].size
    cells = levels[:, None] * width + np.arange(width)
    sums = np.bincount(cells.ravel(), values.ravel(), count * width)
    return np.asarray(sums, float).reshape(count, *values.shape[1:])
