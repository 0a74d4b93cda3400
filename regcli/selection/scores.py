"""Errors at single points, and their means with standard errors."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from regcli.tables.table import Floats

Error = Literal["squared", "log-loss", "error-rate"]


def pointwise(error: Error, signal: Floats, y: Floats) -> Floats:
    """Return the error at each point. Classes are ±1, and a signal of exactly 0 predicts −1."""
    if error == "error-rate":
        return np.where(np.isnan(signal), np.nan, (signal > 0) != (y > 0))
    if error == "log-loss":
        margin = y * signal
        losses: Floats = np.log1p(np.exp(-np.abs(margin))) - np.minimum(margin, 0)
        return losses
    return np.square(signal - y)


@dataclass(frozen=True)
class Score:
    """What a selector compares, for every fit."""

    mean: Floats  # (trials, fits); NaN where a fit cannot be scored
    se: Floats  # NaN where there is nothing to take a spread from

    @classmethod
    def of(cls, errors: Floats, sizes: Floats | None = None) -> "Score":
        """Average errors (trials, parts, fits) over parts of these sizes, so that every point counts once."""
        parts = errors.shape[1]
        shares = np.full(parts, 1 / parts) if sizes is None else sizes / sizes.sum()
        mean = shares @ errors
        if parts == 1:
            return cls.exact(mean)
        deviations = errors - mean[:, None]
        return cls(mean, np.sqrt(shares @ np.square(deviations, out=deviations) / (parts - 1)))

    @classmethod
    def exact(cls, values: Floats) -> "Score":
        return cls(values, np.full_like(values, np.nan))

    @classmethod
    def joined(cls, scores: "list[Score]") -> "Score":
        return cls(np.hstack([score.mean for score in scores]), np.hstack([score.se for score in scores]))
