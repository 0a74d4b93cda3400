"""What `fit` compares: candidates, which can be fitted to any of the training rows, and their fits."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Protocol, Self

from regcli.fitting.schema import Rows
from regcli.fitting.splits import Folds
from regcli.learners.base import Faults, Learner
from regcli.learners.registry import at_strength
from regcli.tables.table import Floats, Ints

EVERY = slice(None)


class Model(Protocol):
    def signal(self, rows: Rows, at: slice = EVERY) -> Floats:
        """Return the predicted values or log-odds at some strengths, as (rows, strengths, outputs).

        A classifier with a decision rule of its own appends one more output: the place of its class.
        """


class Fits(Model, Protocol):
    """A candidate's fits to one set of rows, at every strength."""

    @property
    def fault(self) -> Faults:
        """Why each fit is not the solution of its objective, (strengths,)."""


@dataclass(frozen=True, eq=False)
class Candidate(ABC):
    """One learner on one set of terms, with the training rows from which its folds are taken."""

    name: str  # of the learner, as the settings give it; it may hold a Python object
    learner: Learner
    train: Rows
    degree: int = field(default=1, kw_only=True)
    warnings: Counter[str] = field(default_factory=Counter, kw_only=True)  # that its fits gave

    @abstractmethod
    def fit(self, rows: Ints | None = None) -> Fits:
        """Fit these training rows, or all of them, as if the file had no others."""

    def on_folds(self, folds: Folds) -> Iterator[Model]:
        """Yield the fits that predict each fold."""
        return map(self.fit, map(folds.training, folds.held))

    def alone(self, at: int) -> Self:
        """Return the candidate that has only one of this one's strengths."""
        return replace(self, learner=at_strength(self.learner, self.name, at))

    def strength(self, at: int) -> dict[str, float]:
        return {key: values[at].item() for key, values in self.learner.grid.items()}
