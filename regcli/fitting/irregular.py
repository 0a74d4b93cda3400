"""Rows that would distort a held-out error under any folds: copies of other rows, and rows far from all."""

import math

import numpy as np

from regcli.fitting.schema import Rows, pieces
from regcli.tables.table import Floats, Ints

FEWEST_ROWS = 20  # for any evidence: a correlation of fewer has a standard error above 0.22
MOST_OUTLIERS = 3  # rows of one column


def runs(rows: int, most: int) -> Ints:
    """Return all the rows or, of more than `most`, ten runs of adjacent ones."""
    if rows <= most:
        return np.arange(rows)
    return (np.linspace(0, rows - most // 10, 10, dtype=int)[:, None] + np.arange(most // 10)).ravel()


def row_hashes(rows: Rows) -> Ints:
    odd = np.random.default_rng(0).integers(2**62, size=rows.x.shape[1] + rows.y.shape[1]) * 2 + 1
    hashes = np.empty(len(rows), np.intp)
    for piece in pieces(len(rows), len(odd)):
        bits = (np.hstack([rows.x[piece], rows.y[piece]]) + 0.0).view(np.int64)  # adding 0 turns −0 into 0
        hashes[piece] = (bits ^ (bits >> 32)) @ odd
    return hashes


def _equal_pairs(values: Floats | Ints) -> float:
    ordered = np.sort(values)
    counts = np.diff(np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1], True]))
    return float(counts @ (counts - 1) / 2)


def tie_chances(rows: Rows) -> Floats:
    """Return the chance that two rows agree, for each input and then for y."""
    rows = rows[runs(len(rows), 1000)]
    columns = np.c_[np.nan_to_num(rows.x, nan=np.inf), rows.y @ np.arange(1.0, rows.y.shape[1] + 1)].T
    return np.array([(1 + _equal_pairs(each)) / (1 + math.comb(len(rows), 2)) for each in columns])


def first_equal(rows: Rows) -> Ints | None:
    """Return the first row that equals each row, if more are equal than discrete columns explain.

    Rows that agree by chance in all but the most varied column seldom agree in that one too. Copies do.
    """
    if not _equal_pairs(rows.y[:, 0]) or not (pairs := _equal_pairs(hashes := row_hashes(rows))):
        return None
    _, firsts, inverse = np.unique(hashes, return_index=True, return_inverse=True)
    if len(rows) - len(firsts) < max(3, len(rows) / 50):  # so few can hide only 4 % of the error
        return None
    chances = tie_chances(rows)
    chance, varied = chances.min(), int(chances[:-1].argmin())
    in_y = chances[-1] == chance
    others = Rows(rows.x, rows.y[:, :0]) if in_y else Rows(np.delete(rows.x, varied, axis=1), rows.y)
    # Either nearly all such pairs are equal, or five times more than chance would make so.
    copied = pairs / _equal_pairs(row_hashes(others)) > min((1 + chance) / 2, 5 * chance + 0.1)
    return firsts[inverse] if copied and pairs > 5 * math.comb(len(rows), 2) * chances.prod() else None


def far_rows(x: Floats, numbers: Ints) -> dict[int, int]:
    """Return the rows of high leverage, which lie far from all the others in some input, with that input.

    A line's variance at a distance d from rows whose squared deviations sum to S is σ²·d²/S. Held out, a row
    with d²/S above n/4 would weigh as much as a quarter of the file, and choose the strength alone.
    """
    points, most = len(x), min(MOST_OUTLIERS, (len(x) - 1) // 4)
    sample = np.sort(x[:: max(1, points // 100)], axis=0)
    median = np.take_along_axis(sample, np.isfinite(sample).sum(axis=0, keepdims=True) // 2, axis=0)[0]
    top, total = np.zeros((2, x.shape[1]))
    for piece in pieces(points, x.shape[1]):
        squares = np.fmax(np.square(np.subtract(x[piece], np.nan_to_num(median), order="F")), 0)
        top, total = np.maximum(top, squares.max(axis=0)), total + squares.sum(axis=0)
    far: dict[int, int] = {}
    # Only a column in which one row has a large share of the squares needs sorting.
    for column in numbers[(top * (most + 1) > total)[numbers]].tolist():
        present = np.flatnonzero(~np.isnan(x[:, column]))
        order = present[np.argsort(-np.abs(x[present, column] - median[column]), kind="stable")]
        for count in range(min(most, len(order) - 2), 0, -1):
            rest = x[order[count:], column]
            spread = np.square(rest - rest.mean()).sum() * (np.ptp(rest) > 1e-12 * abs(rest[0]))
            if (x[order[count - 1], column] - rest.mean()) ** 2 > max(20, points / 4) * spread > 0:
                far |= dict.fromkeys(order[:count].tolist(), column)
                break
    return far if len(far) <= max(MOST_OUTLIERS, points / 20) else {}  # else new rows will be like that too
