"""What an experiment asks of the engine, and what it gets back."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from regcli.config.settings import Panel
from regcli.montecarlo.intervals import LEAST_TRIALS, standard_error
from regcli.tables.table import Arrays, Floats, Table

Z95 = 1.96  # the 97.5th centile of the standard normal
# Where one of these means is infinite or withheld, the answer has its median too.
BACKED_BY_MEDIANS = frozenset({"e_out", "overfit", "regret", "optimism", "e_val"})


@dataclass(frozen=True)
class Query:
    """The measures wanted for every cell of a panel.

    means             e_out, e_in, e_aug, bias, variance, d_eff, nonzero, balanced_error, log_loss,
                      lambda (the λ equivalent to a budget), separable (a share) and, for two fits, overfit
    with selectors    also regret, optimism, e_val, e_val_sd, and chosen (see `Answer.chosen`)
    `method: plain`   also e_out_average, overfit_average and e_out_sd, which have no error
    order statistics  e_out_median, regret_median, e_out_q05 and the like; win_rate and tie_rate
    influence         keeps what `paired_se` needs, for e_out and e_out_median
    trials            keeps every trial's errors (see `Answer.samples`)

    A mean in `BACKED_BY_MEDIANS` brings its median along, in the cells where it has no interval. A median
    that is asked for by name is given in every cell.
    """

    panel: Panel
    measures: tuple[str, ...]


class Status(IntEnum):
    OK = 0
    INFINITE = 1
    AT_LEAST = 2
    UNRESOLVED = 3
    ABSENT = 4  # the measure does not apply to this cell, or was not needed there


class Reason(IntEnum):
    NONE = 0
    NO_MEAN = 1
    HEAVY_TAIL = 2
    TWO_TAILS = 3
    FEW_TRIALS = 4
    FLOAT64 = 5
    SEPARABLE = 6
    UNCONVERGED = 7


STATUS_WORDS = np.array(["ok", "infinite", "at-least", "unresolved", ""])
REASON_WORDS = np.array(
    [
        "",
        "the mean does not exist with so few points for this model",
        "a few unlucky data sets have huge errors",
        "both models have huge errors on a few unlucky data sets",
        f"there are too few trials; a mean needs {LEAST_TRIALS}",
        "rounding error is too large",
        "separable data has no finite fit",
        "a fit did not converge",
    ]
)


RECORD = np.dtype([("value", float), ("se", float), ("status", np.int8), ("reason", np.int8)], align=True)


class Estimate(NamedTuple):
    """Arrays of shape (fits, n, target sizes, sigma2); overfit and overfit_median have one fit."""

    value: Floats  # inf when infinite, a lower bound when at-least, and NaN when unresolved or absent
    se: Floats  # NaN unless ok
    status: NDArray[np.int8]
    reason: NDArray[np.int8]

    @property
    def arrays(self) -> tuple[NDArray[Any], ...]:
        return self.value, self.se, self.status, self.reason

    @classmethod
    def ok(cls, value: Floats, se: Floats) -> "Estimate":
        return cls(value, se, np.zeros(value.shape, np.int8), np.zeros(value.shape, np.int8))

    @classmethod
    def absent(cls, shape: tuple[int, ...]) -> "Estimate":
        return cls.ok(np.zeros(shape), np.zeros(shape)).but(True, Status.ABSENT)

    @classmethod
    def of(cls, records: NDArray[Any]) -> "Estimate":
        """Return a view of an array that `records` made."""
        return cls(*(records[name] for name in cls._fields))

    def records(self) -> NDArray[Any]:
        """Return the four arrays as one, with a record for each cell."""
        return np.asarray(np.rec.fromarrays(self.arrays, RECORD))

    def but(
        self,
        where: ArrayLike,
        status: Status,
        reason: ArrayLike = Reason.NONE,
        value: ArrayLike = np.nan,
        se: ArrayLike = np.nan,
    ) -> "Estimate":
        """Return a copy with another status in some cells."""
        if not np.any(where):
            return self
        changes = zip((value, se, status, reason), self.arrays, strict=True)
        return Estimate(*(np.where(where, new, old).astype(old.dtype) for new, old in changes))

    def take(self, index: Any) -> "Estimate":
        return Estimate(*(array[index] for array in self.arrays))


class Answer(NamedTuple):
    # One row a fit: learner, the model's size, lambda and every other strength in use (NaN where not).
    # The order is that of the contenders, or else learner, then degree, then strength.
    # With selectors the rows are selectors, with validation_size and folds (NaN where not read).
    fits: Table
    estimates: dict[str, Estimate]
    trials: int  # the most that any cell took
    precise: bool  # false when `max_se` was missed
    samples: Arrays  # e_in, e_out and e_val: (trials, fits, n, target sizes, sigma2); NaN for a faulty fit
    candidates: Table  # with selectors: what they choose among, laid out like `fits` without them
    chosen: Floats | None  # with selectors: the share of trials, (fits, n, target sizes, sigma2, candidates)
    # Each batch of trials' part in the error of an estimate: (fits, n, target sizes, sigma2, batches).
    influence: Arrays


def paired_se(first: Floats, second: Floats) -> Floats:
    """Return the standard error of the difference of two estimates, given their `Answer.influence`.

    All the queries of a run see the same data sets, so what they have in common cancels.
    """
    return standard_error(first - second)
