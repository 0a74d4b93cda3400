"""A table as curves along one key: the lowest point of each, how that moves, and where two curves cross."""

from typing import Literal, NamedTuple

import numpy as np

from regcli.config.settings import Panel
from regcli.experiments.columns import all_keys, strength_keys
from regcli.experiments.estimates import Estimates, Interval, rounding, saved_columns
from regcli.tables.table import Bools, Floats, Ints, Table, length, only, split, starts, take, varying


class Curves(NamedTuple):
    """The way in which a panel's table divides into curves along one key."""

    panel: Panel
    along: str

    @classmethod
    def of_strength(cls, panel: Panel, table: Table) -> "Curves":
        """Follow the key along which one learner's strength varies or, if none does, was set."""
        strengths = only(table, (*strength_keys(panel)[1:], "lambda"))
        used = {key: column for key, column in strengths.items() if np.isfinite(column).any()}
        return cls(panel, next(iter(varying(used) or used), "lambda"))

    def keys(self, table: Table) -> Table:
        """Return the columns that tell curves apart."""
        keys = only(table, (key for key in all_keys(self.panel) if key != self.along))
        if "budget" in table and "lambda" in keys:  # under a budget, λ is a result
            keys["lambda"] = np.where(np.isnan(table["budget"]), table["lambda"], np.nan)
        # A learner that lacks the swept strength makes one curve along its own.
        if self.along in table and (lacking := np.isnan(table[self.along])).any():
            strengths = only(keys, strength_keys(self.panel))
            keys |= {key: np.where(lacking, np.nan, column) for key, column in strengths.items()}
        return keys

    def sorted(self, table: Table) -> Table:
        """Sort the rows so that each curve is one run of them. The learners keep their order."""
        keys = self.keys(table) | {self.along: table[self.along]}
        firsts = starts(only(keys, ["learner"]))
        keys["learner"] = np.repeat(firsts, np.diff(firsts, append=length(table)))
        return take(table, np.lexsort([keys[name] for name in reversed(varying(keys) or [self.along])]))

    def starts(self, table: Table) -> Ints:
        return starts(self.keys(table))

    def split(self, table: Table, most: int) -> list[Table]:
        return split(table, self.starts(table), most)

    def optimum(self, table: Table, measure: str) -> Table:
        """Return each sorted curve's lowest ok point, and the run of points that cannot be told from it."""
        along, keys, firsts = self.along, self.keys(table), self.starts(table)
        sizes = np.diff(firsts, append=length(table))
        estimates = Estimates.of(table, measure)
        best = _lowest_rows(estimates, firsts, sizes)
        found, own_best = estimates.ok[best], np.repeat(best, sizes)

        level = estimates.take(own_best)
        close = ~(estimates.minus(level).low > rounding(level.value))
        ceiling = np.where(level.ok, level.value, np.inf)
        doubt = np.logical_or.reduceat(~estimates.ok & (estimates.interval.low < ceiling), firsts)
        stretch = np.cumsum(~close)  # constant along each unbroken run of close points
        near = np.where(close & (stretch == stretch[own_best]), table[along], np.nan)

        result = take(keys, best)
        for key in (along, *only(keys, strength_keys(self.panel))):
            known = found | np.isfinite(result.get(key, np.nan))
            result[key] = _only_where(known, table[key][best])
        for end, pick in (("low", np.fmin), ("high", np.fmax)):
            ends = np.where(found, pick.reduceat(near, firsts), np.nan)
            result[f"{along}_{end}"] = ends.astype(result[along].dtype)
        if along in ("lambda", "budget"):
            result["lambda_over_n"] = result["lambda"] / result["n"]
        return result | {
            measure: np.select([found, doubt], [estimates.value[best], np.nan], np.inf),
            f"{measure}_se": np.where(found, estimates.se[best], np.nan),
            f"{measure}_influence": estimates.influence[best],
            "status": np.select([found, doubt], ["ok", "unresolved"], "infinite").astype(object),
            "at_edge": found & ((best == firsts) | (best == firsts + sizes - 1)),
            "could_be_lower": doubt,
        }

    def median_optimum(self, table: Table) -> Table:
        """Return the lowest median of each curve that has a median at every point, and where it lies."""
        # A sample median wiggles along a fine grid, which paired errors understate. So that the finding does
        # not take a wiggle for a disagreement with the mean, these ranges use the medians' own intervals.
        best = self.optimum(saved_columns(table), "e_out_median")
        complete = np.logical_and.reduceat(table["e_out_median_status"] != "", self.starts(table))
        columns = {
            f"{self.along}_by_median{end}": best[f"{self.along}{end}"] for end in ("", "_low", "_high")
        }
        columns |= only(best, ["e_out_median", "e_out_median_se"])
        return {name: _only_where(complete, column) for name, column in columns.items()}


def _lowest_rows(estimates: Estimates, firsts: Ints, sizes: Ints) -> Ints:
    """Return the row of each curve's lowest ok estimate, or its first row if none is ok."""
    value = np.where(estimates.ok, estimates.value, np.inf)
    least = np.repeat(np.minimum.reduceat(value, firsts), sizes)
    # Of points that differ by rounding alone, take the first, which does not depend on the processor.
    rows = np.where(value <= least + rounding(least), np.arange(len(value)), len(value))
    return np.minimum.reduceat(rows, firsts)


def _only_where(known: Bools, column: Floats) -> Floats:
    """Empty the other cells. Whole numbers keep their type if there are none to empty."""
    return column if known.all() else np.where(known, column, np.nan)


def direction(low: Floats, high: Floats) -> Literal["rises", "falls", "level", "mixed"]:
    """Say how some series move, given the ends of their ranges as (series, points).

    A move counts only between two points whose ranges do not overlap.
    """
    rises = (low > np.minimum.accumulate(high, axis=1)).any()
    falls = (high < np.maximum.accumulate(low, axis=1)).any()
    if rises:
        return "mixed" if falls else "rises"
    return "falls" if falls else "level"


def crossings(n: tuple[int, ...], gap: Interval) -> Table:
    """Find the N from which a difference stays below 0: by its estimate, at the earliest and at the latest.

    The differences are in the order N, series.
    """
    return {
        "complex_wins_from_n": holds_from(n, (gap.value < 0) & (gap.high < np.inf)),
        "complex_wins_from_n_low": holds_from(n, ~(gap.low >= 0)),
        "complex_wins_from_n_high": holds_from(n, gap.high < 0),
    }


def holds_from(n: tuple[int, ...], holds: Bools) -> Floats:
    """Return, for each series, the N from which something holds to the end of the grid; NaN if none."""
    streak = np.logical_and.accumulate(holds.reshape(len(n), -1)[::-1]).sum(axis=0)
    first: Floats = np.append(n, np.nan)[len(n) - streak]
    return first
