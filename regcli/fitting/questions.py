"""The questions that "the error on new rows" may mean, each with the folds that answer it.

A new row may be like the others, or belong to a new patient, or come later. Shuffled folds answer only the
first question (Roberts et al., 2017, "Cross-validation strategies for data with temporal, spatial,
hierarchical, or phylogenetic structure"). Only the user knows which one is meant, so the rules here merely
propose questions, from the evidence that `probe` finds. Every candidate is scored under each.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from regcli.config.errors import InputError
from regcli.fitting.dataset import Dataset
from regcli.fitting.irregular import FEWEST_ROWS
from regcli.fitting.probe import MOST_GROUPINGS, Probe, drifts, group_numbers, has_twins, squared_distances
from regcli.fitting.products import standardised
from regcli.fitting.schema import pieces, sample
from regcli.fitting.splits import Folds, Splitter, ranks
from regcli.tables.columns import Column
from regcli.tables.table import Floats, Ints
from regcli.tables.words import counted

SHOWN = 1.2  # a question matters if its error is so many times that of shuffled rows
ROWS_PER_BLOCK, MOST_BLOCKS = 10, 500  # more blocks would be slow to form
# Two centres of blocks are twins if they lie at under a quarter of the lower quartile of all their distances.
TWIN_CENTRES = 0.25
_PERIODS = ("year", "quarter", "month", "week", "day", "hour")  # names of columns that are also units
_DAYS = {"year": 365.25, "month": 30.44, "day": 1, "hour": 1 / 24}


@dataclass(frozen=True, eq=False)
class Question:
    folds: Folds
    words: str  # completes "the error for …"
    column: str = ""

    @property
    def kind(self) -> str:
        return self.folds.by


def with_pooled_numbers(data: Dataset, found: Probe, max_levels: int) -> Dataset:
    """Give offsets to the values of a numeric input too, if they explain so much that they are its labels."""
    schema = data.schema
    if len(schema.inputs) == 1:
        return data
    inputs = list(schema.inputs)
    for at, share in found.shares.items():
        # Without the offsets, the error would be 1/(1 − share) times as high.
        if share > 1 - 1 / SHOWN and len(np.unique(found.rows.x[:, at])) > max_levels:
            owner = schema.owners[at]
            inputs[owner] = replace(inputs[owner], pooled=True)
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
    data = splitter.data
    groupings = _groupings(data, found)[:MOST_GROUPINGS]
    for name, groups in groupings:
        with suppress(InputError):
            yield _by_group(splitter, name, groups)
    if len(data.train) < FEWEST_ROWS:
        return
    # A file that lists one unit after another drifts along its rows, but not in time.
    units = [groups for name, groups in groupings if _names_units(data, name)]
    stacked = any(np.count_nonzero(np.diff(groups)) == groups.max() for groups in units)
    with suppress(InputError):
        if data.time or (not stacked and drifts(found)):
            yield _by_time(splitter, data.time)
    with suppress(InputError):
        if not groupings and splitter.first_equal is None and has_twins(found):
            yield _by_twins(splitter)


def _names_units(data: Dataset, name: str) -> bool:
    """Say whether a column that groups the rows holds labels, and not measurements."""
    return all(each.levels for each in data.schema.inputs if each.name == name)


def _groupings(data: Dataset, found: Probe) -> list[tuple[str, Ints]]:
    """Return the columns that are named as groups, and then those that explain most of the residuals."""
    columns = {key.name: np.where(key.missing, np.nan, ranks(key.values)) for key in data.keys}
    for at in found.shares:
        columns.setdefault(data.schema.input_names[at], data.train.x[:, at])
    return [(name, group_numbers(values)) for name, values in columns.items()]


def _by_group(splitter: Splitter, name: str, groups: Ints) -> Question:
    words = f"a new {name}" if _names_units(splitter.data, name) else f"a new value of {name}"
    return Question(splitter.shuffled("groups", groups), words, name)


def _by_time(splitter: Splitter, column: Column | None) -> Question:
    """Train on earlier rows alone, by a column or else in the file's order. Missing times come first."""
    times = np.arange(float(len(splitter.data.train))) if column is None else column.values.astype(float)
    folds = splitter.cut("time", ranks(np.nan_to_num(times, nan=-np.inf)))
    return Question(folds, f"the next {_horizon(times, folds, column)}", column.name if column else "")


def _horizon(times: Floats, folds: Folds, column: Column | None) -> str:
    """Give the length of one fold, as in "5 years", or in rows where the column's unit is not known."""
    scored = times[folds.labels >= 0]
    start = np.nanmax(times[times < scored.min()], initial=-np.inf)
    length = (scored.max() - start) / len(folds.held)
    unit = column.name.lower() if column else ""
    if column and column.format.kind == "dates":
        unit = next((name for name, days in _DAYS.items() if length >= 2 * days), "")
        length /= _DAYS.get(unit, 1)
    if unit not in _PERIODS or not 1 <= length < math.inf:
        unit = "row"
        length = len(scored) / len(folds.held)
    return counted(round(length), unit).removeprefix("1 ")


def _by_twins(splitter: Splitter) -> Question:
    """Form blocks by giving each row to the nearest of some random rows, which are their centres."""
    z = standardised(splitter.data.train.x)
    count = int(np.clip(len(z) // ROWS_PER_BLOCK, 2, MOST_BLOCKS))
    centres = z[sample(len(z), count)]
    # Two centres that are twins would cut their group in two, so the later one is dropped.
    apart = squared_distances(centres, centres)
    twins = apart < TWIN_CENTRES**2 * np.quantile(apart, 0.25)
    centres = centres[~np.tril(twins, -1).any(axis=1)]
    nearest = [squared_distances(z[piece], centres).argmin(axis=1) for piece in pieces(len(z), len(centres))]
    return Question(splitter.shuffled("blocks", ranks(np.hstack(nearest))), "a row unlike its near twins")
