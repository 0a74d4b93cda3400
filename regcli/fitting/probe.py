"""Evidence that rows are not independent, taken from the residuals of a quick additive model.

The residuals may be alike within groups, along the file, or between near neighbours.
"""

import math
from dataclasses import dataclass

import numpy as np

from regcli.fitting.dataset import Dataset, is_sorted
from regcli.fitting.irregular import runs
from regcli.fitting.products import linear_terms, standardised
from regcli.fitting.schema import Rows, Schema, sample
from regcli.tables.columns import FEW_VALUES
from regcli.tables.table import Floats, Ints

# These bound the time: the rows that are fitted, the inputs that may bend, and rows whose twins are sought.
MOST_ROWS, MOST_BENT, MOST_TWINNED = 5000, 20, 300
KNOTS = np.arange(1, 6) / 6  # the quantiles at which an input may bend
LAMBDAS = np.logspace(-5, 3, 17)  # for each row: from no shrinkage to a constant fit
# With more parameters the model could learn groups of rows by heart. A single curve needs about eight.
ROWS_PER_PARAMETER, FEWEST_PARAMETERS = 10, 8
MOST_GROUPINGS, LEAST_SHARE = 2, 0.05  # columns that are proposed as groups, and what each must explain
BEYOND_CHANCE = 3  # standard deviations
DRIFTING, ALIKE = 0.8, 0.3  # lag-1 correlations along the file: of an input, and of the residuals
FEWEST_DRIFTING_VALUES = 5  # an input with fewer is a category by which the file is sorted
MISFIT = 1e-3  # of y's variance: smaller residuals are the model's own misfit to a smooth law
TWINS = 0.5  # the correlation of residuals with the nearest neighbour's
# Among points spread evenly in p dimensions, the median ratio of the nearest to the tenth-nearest distance is
# EVEN_RATIO^(1/p). Twins are at under half of that, and at most at TWIN_RATIO.
EVEN_RATIO, TWIN_RATIO = 0.07, 0.25


@dataclass(frozen=True)
class Probe:
    """What the model leaves of y, on runs of adjacent rows."""

    rows: Rows
    z: Floats  # the numeric inputs, standardised
    residuals: Floats  # (rows, outputs), in standard deviations of y
    shares: dict[int, float]  # of the residuals, that the levels of a column of x explain


def probe(data: Dataset, first_equal: Ints | None) -> Probe:
    """Fit ridge to the inputs and to linear splines in them. Copies of a row count once."""
    schema = data.schema
    distinct = np.arange(len(data.train)) if first_equal is None else np.unique(first_equal)
    rows = data.train[distinct[runs(len(distinct), MOST_ROWS)]]
    z = standardised(rows.x)
    y = standardised(rows.y)
    labels = [span.start for span, each in zip(schema.spans, schema.inputs, strict=True) if each.is_label]
    z[:, labels] = 0
    numbers = z[:, schema.numbers]
    terms = z[:, linear_terms(z, y)[1]]
    bent = numbers[:, linear_terms(numbers, y, MOST_BENT)[1]]
    if bent.size:
        hinges = np.maximum(bent[..., None] - np.quantile(bent, KNOTS, axis=0).T, 0)
        terms = np.c_[terms, standardised(hinges.reshape(len(z), -1))]
    residuals = _ridge_residuals(terms, y)
    return Probe(rows, numbers, residuals, _grouping_inputs(schema, rows.x, residuals))


def _ridge_residuals(terms: Floats, y: Floats) -> Floats:
    """Choose λ by generalised cross-validation (Craven and Wahba, 1979), with a cap on the parameters."""
    rows = len(y)
    squares, directions = np.linalg.eigh(terms.T @ terms)
    modes = terms @ directions
    along = modes.T @ y
    inverses = 1 / (np.abs(squares) + rows * LAMBDAS[:, None])  # (lambdas, modes)
    parameters = inverses @ squares
    explained = (inverses * (2 - inverses * squares)) @ np.square(along).sum(axis=1)
    scores = (y.size - explained) / (rows - parameters) ** 2
    allowed = parameters <= max(FEWEST_PARAMETERS, rows / ROWS_PER_PARAMETER)
    best = np.where(allowed, scores, np.inf).argmin()
    return np.asarray(y - modes @ (inverses[best, :, None] * along))


def _grouping_inputs(schema: Schema, x: Floats, residuals: Floats) -> dict[int, float]:
    """Choose columns by forward selection, each by what its levels explain beyond the earlier ones'."""
    found: dict[int, float] = {}
    columns = [span.start for span in schema.spans if span.stop - span.start == 1]
    residuals = standardised(residuals).clip(
        -BEYOND_CHANCE, BEYOND_CHANCE
    )  # so that no one row makes a group
    for _ in range(MOST_GROUPINGS):
        effects = {at: _group_effects(x[:, at], residuals) for at in columns if at not in found}
        left = {at: residuals - each for at, each in effects.items() if each is not None}
        shares = {at: 1 - each.var() / residuals.var() for at, each in left.items()}
        if max(shares.values(), default=0) < LEAST_SHARE:
            break
        best = max(shares, key=shares.__getitem__)
        found[best] = shares[best]
        residuals = left[best]
        columns = list(shares)
    return found


def _group_effects(values: Floats, residuals: Floats) -> Floats | None:
    """Predict each residual by the shrunken mean of the other rows of its level (leave-one-out).

    Return None unless the levels are many, repeat, and pass a one-way analysis of variance.
    """
    levels = group_numbers(values)
    counts = np.bincount(levels)
    rows = len(values)
    if len(counts) <= FEW_VALUES or counts[counts > 1].sum() < rows / 2 or not residuals.any():
        return None
    sums = np.array([np.bincount(levels, each) for each in residuals.T]).T
    means = sums / counts[:, None]
    freedom = rows - len(counts)
    # The share of the variance that lies within the levels, which is 1 less the adjusted R².
    within = np.square(residuals - means[levels]).sum() / freedom * rows / np.square(residuals).sum()
    if 1 - within < BEYOND_CHANCE * math.sqrt(2 * len(counts) / rows / freedom):
        return None
    prior_rows = within / (1 - within) + 1e-9  # which must not be 0 for a level of one row
    return np.asarray((sums[levels] - residuals) / (counts[levels, None] - 1 + prior_rows))


def group_numbers(values: Floats) -> Ints:
    """Number the groups. A row whose group is missing is a group of its own."""
    return np.asarray(np.unique(values, return_inverse=True, equal_nan=False)[1])


def drifts(found: Probe) -> bool:
    """Say whether an input moves slowly along the file.

    That the file is sorted by an input is no evidence, unless neighbouring rows have similar residuals too.
    """
    y = found.rows.y
    has_classes = y.shape[1] > 1 or len(np.unique(y)) == 2
    if has_classes and is_sorted(y[:, 0]):
        return False
    slow = found.z.T[_lag_one(found.z) > DRIFTING]
    drifting = [each for each in slow if len(np.unique(each)) >= FEWEST_DRIFTING_VALUES]
    bar = max(ALIKE, BEYOND_CHANCE / math.sqrt(len(y)))
    alike = found.residuals.var() > MISFIT and _lag_one(found.residuals).mean() > bar
    return any(alike or not is_sorted(each) for each in drifting)


def _lag_one(values: Floats) -> Floats:
    """Return each column's lag-1 correlation as 1 − η/2, where η is the ratio of von Neumann (1941)."""
    z = standardised(values)
    return np.asarray(z.any(axis=0) - np.square(np.diff(z, axis=0)).mean(axis=0) / 2)


def has_twins(found: Probe) -> bool:
    """Say whether most rows have a neighbour that is unusually near, with a residual like their own."""
    rows, dimensions = found.z.shape
    if dimensions < 2:
        return False
    some = sample(rows, MOST_TWINNED)
    distances = squared_distances(found.z[some], found.z).clip(0)
    distances[np.arange(len(some)), some] = np.inf  # a row is not its own neighbour
    nearest, tenth = np.partition(distances, (0, 9), axis=1)[:, (0, 9)].T
    ratio = min(TWIN_RATIO, EVEN_RATIO ** (1 / dimensions) / 2)
    most_are_near = np.mean(nearest < ratio**2 * tenth) > 0.5
    own = standardised(found.residuals[some])
    neighbours = standardised(found.residuals[distances.argmin(axis=1)])
    return bool(most_are_near and np.mean(own * neighbours) > TWINS)


def squared_distances(rows: Floats, others: Floats) -> Floats:
    """Return (rows, others)."""
    own_squares = np.square(rows).sum(axis=1)[:, None]
    return np.asarray(own_squares - 2 * rows @ others.T + np.square(others).sum(axis=1))
