"""A measure's estimates in a table: their columns, their 95 % intervals and their differences.

A measure M has the columns M, M_se and M_status. The status of a table's main measure is simply `status`.
While a report is being made, the table also holds M_influence, with one row of the engine's batches for each
estimate. That column gives trial-by-trial comparisons, and is not saved.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regcli.montecarlo.query import REASON_WORDS, STATUS_WORDS, Z95, Answer, paired_se
from regcli.tables.table import Bools, Floats, Table

# An exact fit at a condition number of 1e6 leaves residuals near 1e-10, and so a squared error near this.
ROUNDING = 1e-20
# A table's main measure is the first of these that it has.
MAIN_MEASURES = {
    "e_out": "the mean E_out",
    "e_out_median": "the median E_out",
    "overfit": "the mean difference in E_out",
    "overfit_median": "the median difference in E_out",
    "win_rate": "the win rate",
}
SAMPLE_AVERAGES = ("e_out_average", "overfit_average")  # which claim nothing, and so have no error or status


def rounding(error: Any) -> Any:
    """Return how far rounding may move an error: a sum of 5,000 terms is good to 5,000·ε ≈ 1e-12."""
    return 1e-12 * np.abs(error) + ROUNDING


def measures(answer: Answer, names: Iterable[str]) -> Table:
    """Return the columns of those of these measures that the answer has."""
    table: Table = {}
    for name in filter(answer.estimates.__contains__, names):
        estimate = answer.estimates[name]
        status = STATUS_WORDS.astype(object)[estimate.status]
        table[name] = estimate.value.ravel()
        if name in SAMPLE_AVERAGES:
            continue
        table[f"{name}_se"] = estimate.se.ravel()
        table[f"{name}_status"] = status.ravel()
        if name in answer.influence:
            table[f"{name}_influence"] = answer.influence[name].reshape(status.size, -1)
    return table


def headline(answer: Answer, measure: str) -> Table:
    """Return the columns of a table's main measure, with the reason for its status and with its median."""
    table = measures(answer, [measure])
    table["status"] = table.pop(f"{measure}_status")
    table["reason"] = REASON_WORDS.astype(object)[answer.estimates[measure].reason.ravel()]
    return table | measures(answer, [f"{measure}_median"])


def bare_values(answer: Answer, names: Iterable[str]) -> Table:
    """Return measures without errors or statuses. A value that needs its status is left empty."""
    names = [name for name in names if name in answer.estimates]
    table = measures(answer, names)
    return {
        name: np.where(np.isin(status_of(table, name), ("ok", "infinite")), table[name], np.nan)
        for name in names
    }


def saved_columns(table: Table) -> Table:
    """Leave out the influences."""
    return {name: column for name, column in table.items() if column.ndim == 1}


def main_measure_of(table: Table) -> str:
    """Name the measure that a table's `status` describes."""
    return next((name for name in MAIN_MEASURES if name in table), "")


def status_of(table: Table, measure: str) -> NDArray[Any]:
    """Return a measure's statuses. One that has no column of them is ok, infinite or empty."""
    own = table.get(f"{measure}_status")
    if own is not None and own.dtype.kind in "OU":
        return own
    if "status" in table and measure == main_measure_of(table):
        return table["status"]
    value = table[measure].astype(float)
    return np.select([np.isinf(value), np.isnan(value)], ["infinite", ""], "ok")


class Interval(NamedTuple):
    """Estimates, with the least and the most that each may be at 95 % confidence."""

    value: Floats
    low: Floats
    high: Floats


class Estimates(NamedTuple):
    """One measure in some rows of a table."""

    value: Floats
    se: Floats  # 0 where there is none
    status: NDArray[Any]
    influence: Floats  # (rows, batches); a saved table has no batches

    @classmethod
    def of(cls, table: Table, measure: str) -> "Estimates":
        value = table[measure]
        se = np.nan_to_num(table.get(f"{measure}_se", np.zeros(len(value))))
        influence = table.get(f"{measure}_influence", np.empty((len(value), 0)))
        return cls(value, se, status_of(table, measure), influence)

    def take(self, rows: Any) -> "Estimates":
        return Estimates(*(column[rows] for column in self))

    @property
    def ok(self) -> Bools:
        return np.asarray(self.status == "ok")

    @property
    def interval(self) -> Interval:
        unknown = np.isnan(self.value)
        low = np.where(unknown, -np.inf, self.value - Z95 * self.se)
        high = np.where(unknown | (self.status == "at-least"), np.inf, self.value + Z95 * self.se)
        return Interval(self.value, low, high)

    def minus(self, other: "Estimates") -> Interval:
        """Return the differences, paired trial by trial wherever both estimates are ok.

        Elsewhere the interval runs between the ends of the two estimates' own, which holds however they are
        correlated. The difference of two infinite means has NaN for its ends.
        """
        ours, theirs = self.interval, other.interval
        with np.errstate(invalid="ignore"):
            value, low, high = ours.value - theirs.value, ours.low - theirs.high, ours.high - theirs.low
        if self.influence.size and other.influence.size:
            margin = Z95 * paired_se(self.influence, other.influence)
            paired = self.ok & other.ok & np.isfinite(margin)
            low, high = np.where(paired, value - margin, low), np.where(paired, value + margin, high)
        return Interval(value, low, high)


def lowest(table: Table, measure: str) -> list[int]:
    """Return the rows that may have the lowest value, from the lowest estimate up."""
    estimates = Estimates.of(table, measure)
    order = np.lexsort([estimates.value, ~np.isfinite(estimates.interval.high)])
    best = estimates.take(order[:1])
    above = estimates.take(order).minus(best).low > rounding(best.value)
    return [int(index) for index in order[~above]]
