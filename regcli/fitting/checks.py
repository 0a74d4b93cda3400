"""What in the data would make a held-out error mislead: leaks, repeated rows, outliers, classes and codes."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from regcli.fitting.dataset import Dataset
from regcli.fitting.irregular import FEWEST_ROWS, first_equal, row_hashes, tie_chances
from regcli.fitting.products import coefficients, linear_terms, standardised
from regcli.fitting.schema import class_of, sample
from regcli.fitting.search import Search
from regcli.fitting.splits import Splitter
from regcli.learners.base import Fault
from regcli.tables.columns import FEW_VALUES
from regcli.tables.table import Bools, Floats, Ints
from regcli.tables.words import counted, listed, number, percent

MOST_ROWS = 2000  # that are searched; they give a share of variance to about 3 % of itself
# A leak leaves less than this of y's variance: by one input, by a weighted sum; or of the changes of class.
LEFT_BY_ONE, LEFT_BY_SUM, LEFT_OF_CLASSES = 0.002, 1e-4, 0.02
NEGATIVE = 0.05  # of the predictions, from which negative ones are worth a note
RARE = 0.2  # of an equal share of the rows


class Check(NamedTuple):
    check: str
    column: str
    detail: str


def checks(search: Search) -> list[Check]:
    of_data = [*_leaks(search.job.data), *_repeats(search.job.splitter)]
    return [*of_data, *_outliers(search), *_classes(search), *_negatives(search), *_codes(search)]


def _leaks(data: Dataset) -> Iterator[Check]:
    schema, classes = data.schema, data.classes is not None
    if len(schema.inputs) < 2 or len(data.train) < FEWEST_ROWS:
        return
    rows = data.train[sample(len(data.train), MOST_ROWS)]  # in random order, so that ties show no pattern
    if not (y := standardised(rows.y)).any():
        return
    gives = np.zeros(len(schema.input_names), bool)
    order = np.argsort(rows.x.T[schema.numbers], axis=1)
    gives[schema.numbers] = _sorts_classes(order, class_of(rows.y)) if classes else _sorts(order, y[:, 0])
    for span in (span for span in schema.categories if 0 < span.stop - span.start < len(rows) / 4):
        levels = (rows.x[:, span] @ np.arange(1, 1 + span.stop - span.start)).astype(int)
        gives[span.start] = 1 - _explained(levels, y).mean() < (LEFT_OF_CLASSES if classes else LEFT_BY_ONE)
    gives_away = f'predicts "{schema.target.name}" almost perfectly'
    for at in schema.owners[gives]:
        yield Check("leak", schema.inputs[at].name, f"{schema.inputs[at].name} {gives_away}")
    terms, used = linear_terms(standardised(rows.x), y)
    weights = coefficients(terms, y)
    if not gives.any() and np.square(y - terms @ weights).mean() < LEFT_BY_SUM:
        sizes = np.abs(weights[1:]).max(axis=1)
        largest = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes > sizes.max() / 10)]
        names = list(dict.fromkeys(schema.inputs[at].name for at in schema.owners[used[largest]]))
        yield Check("leak", names[0], f"a weighted sum of {listed(names, 4)} {gives_away}")


def _explained(levels: Ints, y: Floats) -> Floats:
    """Return the mean square of each column's means by level."""
    sums = np.array([np.bincount(levels, each) for each in y.T])
    return np.asarray(np.square(sums) @ (1 / np.maximum(np.bincount(levels), 1)) / len(y))


def _sorts(orders: Ints, y: Floats) -> Bools:
    """Say which orders of the rows have a rank correlation with y of nearly ±1."""
    _, inverse, counts = np.unique(y, return_inverse=True, return_counts=True)
    ranks = standardised((np.cumsum(counts) - counts / 2)[inverse, None])[:, 0]
    ordered = np.sort(ranks)
    correlations = (ranks[orders] @ np.c_[ordered, ordered[::-1]]).max(axis=1) / len(y)
    return np.asarray(correlations > math.sqrt(1 - LEFT_BY_ONE))


def _sorts_classes(orders: Ints, labels: Ints) -> Bools:
    """Say which orders of the rows put each class in one run, or nearly."""
    rows, counts = len(labels), np.bincount(labels)
    extra = np.count_nonzero(np.diff(labels[orders]), axis=1) - (np.count_nonzero(counts) - 1)
    expected = rows - counts @ counts / rows  # changes of class, in a random order
    # Of the C(n, k) ways to place a class of k rows, under n leave it in one run: ask for odds of 1,000 to 1.
    beyond_chance = math.comb(rows, counts.max()) >= 1000 * rows * len(orders)
    return np.asarray((extra <= LEFT_OF_CLASSES * expected) & beyond_chance)


def _repeats(splitter: Splitter) -> Iterator[Check]:
    data, first = splitter.data, splitter.first_equal
    if splitter.plain:
        first = first_equal(data.train)
    if first is not None:
        copies = counted(int(np.count_nonzero(first != np.arange(len(first)))), "row")
        effect = "they flatter the held-out error" if splitter.plain else "they share its fold"
        yield Check("duplicates", "", f"{copies} repeat an earlier row, and {effect}")
    for name, rows in list(data.sets.items())[1:]:
        known, counts = np.unique(row_hashes(data.train), return_counts=True)
        # A new row equals a training row as often as independent columns would, or as training rows do.
        chance = -math.expm1(-len(data.train) * tie_chances(data.train).prod())
        chance = max(chance, counts[counts > 1].sum() / len(data.train) if first is None else 0)
        found, expected = int(np.isin(row_hashes(rows), known).sum()), chance * len(rows)
        # Four binomial standard deviations, and 2 % of the rows, which hide at most as much of the error.
        if found > expected + 4 * math.sqrt(expected * (1 - chance)) + len(rows) / 50:
            overlap = f"{found:,} of {counted(len(rows), f'{name} row')}"
            yield Check("test-overlap", "", f"{overlap} are training rows, and flatter the model")


def _outliers(search: Search) -> Iterator[Check]:
    data, splitter = search.job.data, search.job.splitter
    for column in dict.fromkeys(splitter.far.values()):
        rows = sorted(row for row, at in splitter.far.items() if at == column)
        places = listed([f"{data.place(row)} ({number(data.train.x[row, column], 6)})" for row in rows])
        name, effect = data.schema.input_names[column], "it trains, but is not scored"
        yield Check("outlier", name, f"{name} in {places} lies far from all other rows; {effect}")
    if outliers := search.main.trial.outliers:
        places = listed(list(map(data.place, sorted(outliers))))
        carry = "carries" if len(outliers) == 1 else "carry"
        yield Check("outlier", data.schema.target.name, f"{places} {carry} most of the held-out error")


def _classes(search: Search) -> Iterator[Check]:
    target, classes, new = search.job.data.schema.target, search.job.data.classes, search.main
    if classes is None:
        return
    counts = np.bincount(classes, minlength=len(target.levels))
    if counts[rarest := int(counts.argmin())] < RARE * counts.mean():
        detail = f'only {counts[rarest]:,} of {len(classes):,} rows are "{target.labels[rarest]}"'
        if len(found := new.signal[:, -1][class_of(new.y) == rarest] == rarest):
            detail += f"; recall {percent(found.mean())}"
        advice = "" if search.job.scorer.balanced else "; see --class-weight balanced"
        yield Check("imbalance", target.name, detail + advice)
    fitted, _ = search.chosen
    # With two rows a term, half of all labellings are separable, and with fewer most are (Cover, 1965).
    if not fitted.linear or len(search.job.data.schema.pooled) or len(classes) <= 2 * len(fitted.data.gamma):
        return
    if (complete := (fitted.training[1] == 0).any()) or (fitted.fits.fault == Fault.SEPARABLE).any():
        detail = f"a fit can tell the class of {'all' if complete else 'some'} training rows without error"
        if fitted.learner.loss == "logistic" and not (complete and len(target.levels) > 2):
            detail += ", so only regularisation keeps the weights finite"
        yield Check("separable", target.name, f"{detail}; new rows need not be separable")


def _negatives(search: Search) -> Iterator[Check]:
    """Count predictions below 0, by more than rounding, of a y that never is."""
    data, name = search.job.data, search.job.data.schema.target.name
    if data.classes is None and (lowest := data.train.y.min()) >= 0:
        share = np.mean(search.answers[0].signal[:, 0] < -1e-6 * data.train.y.std())
        if share > NEGATIVE:
            remedy = f"predict log({name if lowest else f'1 + {name}'}) instead, or count them as 0"
            detail = (
                f"{percent(round(share, 2))} of the predictions are below 0, though {name} never is; {remedy}"
            )
            yield Check("negative", name, detail)


def _codes(search: Search) -> Iterator[Check]:
    """Point out a y of a few whole values that repeat five times on average, as labels do."""
    data, name = search.job.data, search.job.data.schema.target.name
    if data.classes is None and not search.job.given.task and not (data.train.y[:MOST_ROWS] % 1).any():
        count = len(np.unique(data.train.y))
        if 3 <= count <= min(FEW_VALUES, len(data.train) / 5):
            remedy = "if they are labels, give --task classification"
            yield Check("codes", name, f"{name} has only {count} whole values; {remedy}")
