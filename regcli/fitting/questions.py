"""The questions that "the error on new rows" may mean, each with the folds that answer it.

A new row may be like the others, or belong to a new patient, or come later. Shuffled folds answer only the
first question (Roberts et al., 2017, "Cross-validation strategies for data with temporal, spatial,
hierarchical, or phylogenetic structure"). Only the user knows which one is meant, so the rules here merely
propose questions, from the residuals of a quick additive model. Every candidate is scored under each.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from regcli.config.errors import InputError
from regcli.fitting.dataset import Dataset, is_sorted
from regcli.fitting.irregular import FEWEST_ROWS, runs
from regcli.fitting.products import linear_terms, standardised
from regcli.fitting.schema import Rows, Schema, pieces, sample
from regcli.fitting.splits import Folds, Splitter, ranks
from regcli.tables.columns import FEW_VALUES, Column
from regcli.tables.table import Floats, Ints
from regcli.tables.words import counted

SHOWN = 1.2  # a question matters if its error is so many times that of shuffled rows
MOST_ROWS = 5000  # that are searched for evidence
MOST_GROUPINGS, LEAST_SHARE = 2, 0.05  # columns that are proposed as groups, and what each must explain
DRIFTING, ALIKE, TWINS = 0.8, 0.3, 0.5  # correlations: of an input along the file, and of residuals
_PERIODS = ("year", "quarter", "month", "week", "day", "hour")


@dataclass(frozen=True, eq=False)
class Question:
    folds: Folds
    words: str  # completes "the error for …"
    column: str = ""

    @property
    def kind(self) -> str:
        return self.folds.by


@dataclass(frozen=True)
class Probe:
    """What a quick additive model leaves of y, on runs of adjacent rows."""

    rows: Rows
    z: Floats  # the numeric inputs, standardised
    residuals: Floats  # (rows, outputs), in standard deviations of y
    shares: dict[int, float]  # of the residuals, that the levels of a column of x explain


def probe(data: Dataset, first_equal: Ints | None) -> Probe:
    """Fit ridge to the inputs and to broken lines in them, with λ chosen by generalised cross-validation.

    The fit has at most one parameter for ten rows, so that it cannot learn groups of rows by heart.
    """
    distinct = np.arange(len(data.train)) if first_equal is None else np.unique(first_equal)
    schema, rows = data.schema, data.train[distinct[runs(len(distinct), MOST_ROWS)]]
    z, y = standardised(rows.x), standardised(rows.y)
    z[:, [span.start for span, each in zip(schema.spans, schema.inputs, strict=True) if each.is_label]] = 0
    terms = linear_terms(z, y)[0][:, 1:]
    bent = linear_terms(z[:, schema.numbers], y, most=20)[0][:, 1:, None]
    if bent.size:
        knots = np.quantile(bent[..., 0], np.arange(1, 6) / 6, axis=0).T
        terms = np.c_[terms, standardised(np.maximum(bent - knots, 0).reshape(len(z), -1))]
    squares, directions = np.linalg.eigh(terms.T @ terms)
    modes = terms @ directions
    inverse = 1 / (np.abs(squares) + len(z) * np.logspace(-5, 3, 17)[:, None])
    along, parameters = modes.T @ y, inverse @ squares
    left = y.size - (inverse * (2 - inverse * squares)) @ np.square(along).sum(axis=1)
    scores = np.where(parameters <= max(8, len(z) / 10), left / (len(z) - parameters) ** 2, np.inf)
    residuals = y - modes @ (inverse[scores.argmin(), :, None] * along)
    return Probe(rows, z[:, schema.numbers], residuals, _grouping_inputs(schema, rows.x, residuals))


def _grouping_inputs(schema: Schema, x: Floats, residuals: Floats) -> dict[int, float]:
    """Choose columns one at a time, each by what its levels explain beyond those of the earlier ones."""
    found: dict[int, float] = {}
    columns = [span.start for span in schema.spans if span.stop - span.start == 1]
    residuals = standardised(residuals).clip(-3, 3)  # so that no single row makes a group
    for _ in range(MOST_GROUPINGS):
        left = {at: _beyond_levels(x[:, at], residuals) for at in columns if at not in found}
        shares = {at: 1 - each.var() / residuals.var() for at, each in left.items() if each is not residuals}
        if max(shares.values(), default=0) < LEAST_SHARE:
            break
        best = max(shares, key=shares.__getitem__)
        found[best], residuals, columns = shares[best], left[best], list(shares)
    return found


def _beyond_levels(values: Floats, residuals: Floats) -> Floats:
    """Take from each row the shrunken mean of the other rows of its level.

    The levels must be many, repeat, and have an adjusted R² beyond chance. That R² also gives the shrinkage.
    """
    counts = np.bincount(levels := _levels(values))
    rows, spare = len(values), len(values) - len(counts)
    if len(counts) <= FEW_VALUES or counts[counts > 1].sum() < rows / 2 or not residuals.any():
        return residuals
    sums = np.array([np.bincount(levels, each) for each in residuals.T]).T
    unexplained = (
        np.square(residuals - (sums / counts[:, None])[levels]).sum()
        / spare
        * rows
        / np.square(residuals).sum()
    )
    if 1 - unexplained < 3 * math.sqrt(2 * len(counts) / rows / spare):
        return residuals
    others = counts[levels, None] - 1 + unexplained / (1 - unexplained) + 1e-9
    return np.asarray(residuals - (sums[levels] - residuals) / others)


def _levels(values: Floats) -> Ints:
    """Number the groups. A row whose group is missing is a group of its own."""
    return np.asarray(np.unique(values, return_inverse=True, equal_nan=False)[1])


def with_pooled_numbers(data: Dataset, found: Probe, max_levels: int) -> Dataset:
    """Give offsets to the values of a numeric input too, if they explain so much that they are its labels."""
    schema, inputs = data.schema, list(data.schema.inputs)
    for at in found.shares if len(inputs) > 1 else ():
        if found.shares[at] > 1 - 1 / SHOWN and len(np.unique(found.rows.x[:, at])) > max_levels:
            inputs[schema.owners[at]] = replace(inputs[schema.owners[at]], pooled=True)
    return replace(data, schema=replace(schema, inputs=tuple(inputs)))


def ask(splitter: Splitter, found: Probe) -> tuple[list[Question], list[Question]]:
    """Return all the questions, that of shuffled rows first, and those that the settings ask for."""
    settings, data = splitter.settings, splitter.data
    rows = Question(splitter.shuffled("rows", np.arange(len(data.train))), "a row like these")
    if data.validation is not None:
        rows = replace(rows, words="the validation rows")
        return [rows], [rows]
    asked = [rows] if settings.folds_by == "rows" else []
    if settings.group or settings.folds_by == "groups":
        if not (groupings := _groupings(data, found)):
            raise InputError("--folds-by: groups needs a column that names them; give --group COLUMN")
        asked.append(_by_group(splitter, *groupings[0]))
    if settings.time or settings.folds_by == "time":
        asked.append(_by_time(splitter, data.time))
    if settings.folds_by == "blocks":
        asked.append(_by_twins(splitter))
    others = asked or (list(_proposals(splitter, found)) if settings.shuffle else [])
    return list(dict.fromkeys([rows, *others])), asked


def _proposals(splitter: Splitter, found: Probe) -> Iterator[Question]:
    """A question whose folds cannot be cut is passed over, since nobody asked it."""
    data, groupings = splitter.data, _groupings(splitter.data, found)[:MOST_GROUPINGS]
    for name, groups in groupings:
        with suppress(InputError):
            yield _by_group(splitter, name, groups)
    if len(data.train) < FEWEST_ROWS:
        return
    # A file that lists one unit after another drifts along its rows, but not in time.
    stacked = any(
        np.count_nonzero(np.diff(groups)) == groups.max()
        for name, groups in groupings
        if _names_units(data, name)
    )
    with suppress(InputError):
        if data.time or (not stacked and _drifts(found)):
            yield _by_time(splitter, data.time)
    with suppress(InputError):
        if not groupings and splitter.first_equal is None and _has_twins(found):
            yield _by_twins(splitter)


def _names_units(data: Dataset, name: str) -> bool:
    return all(each.levels for each in data.schema.inputs if each.name == name)


def _groupings(data: Dataset, found: Probe) -> list[tuple[str, Ints]]:
    """Return the columns that are named as groups, and then those that explain most of the residuals."""
    columns = {key.name: np.where(key.missing, np.nan, ranks(key.values)) for key in data.keys}
    for at in found.shares:
        columns.setdefault(data.schema.input_names[at], data.train.x[:, at])
    return [(name, _levels(values)) for name, values in columns.items()]


def _by_group(splitter: Splitter, name: str, groups: Ints) -> Question:
    words = f"a new {name}" if _names_units(splitter.data, name) else f"a new value of {name}"
    return Question(splitter.shuffled("groups", groups), words, name)


def _by_time(splitter: Splitter, column: Column | None) -> Question:
    times = np.arange(float(len(splitter.data.train))) if column is None else column.values.astype(float)
    folds = splitter.cut("time", ranks(np.nan_to_num(times, nan=-np.inf)))
    # The horizon is the length of one fold, in the column's own unit where that is known.
    scored, unit = times[folds.labels >= 0], column.name.lower() if column else ""
    length = (scored.max() - np.nanmax(times[times < scored.min()], initial=-np.inf)) / len(folds.held)
    if column and column.format.kind == "dates":
        days = {"year": 365.25, "month": 30.44, "day": 1, "hour": 1 / 24}
        unit = next((name for name, each in days.items() if length >= 2 * each), "")
        length /= days.get(unit, 1)
    if unit not in _PERIODS or not 1 <= length < math.inf:
        length, unit = len(scored) / len(folds.held), "row"
    return Question(
        folds, f"the next {counted(round(length), unit).removeprefix('1 ')}", column.name if column else ""
    )


def _by_twins(splitter: Splitter) -> Question:
    """Group each row with the nearest of some random rows: one in ten, but few enough to be quick."""
    z = standardised(splitter.data.train.x)
    centres = z[sample(len(z), int(np.clip(len(z) // 10, 2, 500)))]
    # Two centres that are twins of each other would cut their group in two.
    apart = _distances(centres, centres)
    centres = centres[~np.tril(apart < np.quantile(apart, 0.25) / 16, -1).any(axis=1)]
    nearest = np.hstack(
        [_distances(z[piece], centres).argmin(axis=1) for piece in pieces(len(z), len(centres))]
    )
    return Question(splitter.shuffled("blocks", ranks(nearest)), "a row unlike its near twins")


def _distances(rows: Floats, others: Floats) -> Floats:
    """Return the squared distances, (rows, others)."""
    return np.asarray(
        np.square(rows).sum(axis=1)[:, None] - 2 * rows @ others.T + np.square(others).sum(axis=1)
    )


def _lag_one(values: Floats) -> Floats:
    """Return each column's lag-1 correlation as 1 − η/2, where η is the ratio of von Neumann (1941)."""
    z = standardised(values)
    return np.asarray(z.any(axis=0) - np.square(np.diff(z, axis=0)).mean(axis=0) / 2)


def _drifts(found: Probe) -> bool:
    """Say whether an input moves slowly along the file.

    That the file is sorted by an input or by y is no evidence, unless neighbours have similar residuals too.
    """
    slow = [each for each in found.z.T[_lag_one(found.z) > DRIFTING] if len(np.unique(each)) >= 5]
    alike = _lag_one(found.residuals).mean() > max(ALIKE, 3 / math.sqrt(len(found.z)))
    # Residuals this small are the probe's own misfit to a smooth law.
    alike &= found.residuals.var() > 1e-3
    by_class = found.rows.y.shape[1] > 1 or len(np.unique(found.rows.y)) == 2
    return any(alike or not is_sorted(each) for each in slow) and not (
        by_class and is_sorted(found.rows.y[:, 0])
    )


def _has_twins(found: Probe) -> bool:
    """Say whether rows have neighbours that are unusually near, and whose residuals are like their own."""
    if found.z.shape[1] < 2:
        return False
    some = sample(len(found.z), 300)
    distances = _distances(found.z[some], found.z).clip(0)
    distances[np.arange(len(some)), some] = np.inf
    first, tenth = np.partition(distances, (0, 9), axis=1)[:, (0, 9)].T
    own = standardised(found.residuals[some])
    theirs = standardised(found.residuals[distances.argmin(axis=1)])
    # Among points that are spread evenly in p dimensions, the median of first/tenth is 0.07^(1/p).
    near = first < min(0.25, 0.07 ** (1 / found.z.shape[1]) / 2) ** 2 * tenth
    return bool(near.mean() > 0.5 and np.mean(own * theirs) > TWINS)
