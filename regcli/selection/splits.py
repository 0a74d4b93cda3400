"""The ways in which a selector holds rows out.

`parts` cuts rows that are already in random order, as simulated ones are. `regcli fit` reads only the kind
of split and its size, because it must keep groups together and respect time.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from regcli.tables.table import Ints


class Split(ABC):
    """Selectors with equal splits share their refits."""

    @abstractmethod
    def parts(self, points: int) -> list[Ints]:
        """Return the rows that are held out together, for each refit."""

    def training_rows(self, points: int) -> list[Ints]:
        """Return the rows that each refit trains on."""
        return [np.delete(np.arange(points), part) for part in self.parts(points)]


@dataclass(frozen=True)
class Holdout(Split):
    """One validation set: the last `size` rows, or a fifth of them."""

    size: int | None = None

    def held(self, points: int) -> int:
        """Return the number of rows that are held out."""
        return self.size or max(1, round(points / 5))

    def parts(self, points: int) -> list[Ints]:
        return [np.arange(points - self.held(points), points)]


@dataclass(frozen=True)
class KFold(Split):
    """Folds of nearly equal size. With fewer points than folds, each point is a fold."""

    folds: int = 10

    def parts(self, points: int) -> list[Ints]:
        return np.array_split(np.arange(points), min(self.folds, points))


@dataclass(frozen=True)
class LeaveOneOut(Split):
    def parts(self, points: int) -> list[Ints]:
        return list(np.arange(points)[:, None])

    def training_rows(self, points: int) -> list[Ints]:
        """The refits are all alike, so one stands for them."""
        return Holdout(1).training_rows(points)
