"""The errors of fits on rows and on held-out folds, and the uncertainty of their means."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from regcli.fitting.candidate import EVERY, Model
from regcli.fitting.schema import Rows, class_of, pieces
from regcli.fitting.splits import Folds
from regcli.learners.base import EPS
from regcli.parallel.progress import tracked
from regcli.selection.scores import Error, Score, pointwise
from regcli.tables.table import Bools, Floats, Ints

MEASURES = {
    "squared": "Mean squared error",
    "log-loss": "Deviance (twice the log-loss)",
    "error-rate": "Error rate",
}
PIECE = 2048  # rows that are scored together


def log_probabilities(signal: Floats) -> Floats:
    """Return each output's log-probability. One against the rest, they are scaled to sum to 1."""
    logs: Floats = np.minimum(signal, 0) - np.log1p(np.exp(-np.abs(signal)))
    if signal.shape[-1] > 1:
        logs -= logs.max(axis=-1, keepdims=True)
        logs -= np.log(np.exp(logs).sum(axis=-1, keepdims=True))
    return logs


def decided(signal: Floats, outputs: int) -> Floats:
    """Return the place of the predicted class, or NaN. A model with a rule of its own has appended it."""
    if signal.shape[-1] > outputs:
        return signal[..., -1]
    return np.where(np.isnan(signal[..., 0]), np.nan, class_of(signal))


@dataclass(frozen=True)
class Scorer:
    """Measures the loss and, for classes, the error rate. Log-loss is doubled, as it is in the objective."""

    measures: tuple[Error, ...]
    balanced: bool  # whether each class weighs the same
    certain: float  # the log-odds that stand for a probability of exactly 0 or 1, if there may be such
    weights: Floats | None = None  # of a row of each class

    def among(self, y: Floats) -> "Scorer":
        """Return the scorer whose classes weigh the same in these rows."""
        if not self.balanced:
            return self
        counts = np.bincount(class_of(y), minlength=max(2, y.shape[1]))
        return replace(self, weights=len(y) / np.count_nonzero(counts) / np.maximum(counts, 1))

    @property
    def columns(self) -> list[str]:
        return ["e", "balanced_error" if self.balanced else "error_rate"][: len(self.measures)]

    def errors(self, signal: Floats, y: Floats) -> Floats:
        """Return (measures, rows, fits), for a signal of (rows, fits, outputs)."""
        errors = self._loss(signal[..., : y.shape[1]], y)[None]
        if len(self.measures) > 1:
            wrong = np.abs(np.sign(decided(signal, y.shape[1]) - class_of(y)[:, None]))  # which keeps NaN
            errors = np.concatenate([errors, wrong[None]])
        return errors if self.weights is None else errors * self.weights[class_of(y), None]

    def mean(self, model: Model, rows: Rows) -> Floats:
        """Return (measures, fits)."""
        some = (rows[piece] for piece in pieces(len(rows), PIECE, fewest=PIECE))
        totals = np.array([self.errors(model.signal(each), each.y).sum(axis=1) for each in some])
        return np.asarray(totals.sum(axis=0) / len(rows))

    def _loss(self, signal: Floats, y: Floats) -> Floats:
        if self.measures[0] == "squared":
            errors = np.square(signal - y[:, None])
            return np.asarray(errors.mean(axis=-1) if y.shape[1] > 1 else errors[..., 0])
        if self.certain:
            signal = np.where(np.abs(signal) > -np.log(2 * EPS), np.sign(signal) * self.certain, signal)
        if y.shape[1] == 1:
            return 2 * pointwise("log-loss", signal[..., 0], y)
        return -2 * log_probabilities(signal)[np.arange(len(y)), :, class_of(y)]


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Every candidate's fits for each fold, scored on that fold."""

    scorer: Scorer
    rows: Rows
    folds: Folds
    errors: Floats  # (measures, folds, fits)
    places: list[tuple[int, int]]  # of each fit: its candidate, and its strength
    kept: list[list[Model | Floats]]  # by fold and candidate: the fits, or their predictions

    @property
    def sizes(self) -> Floats:
        return np.array(list(map(len, self.folds.held)), float)

    @property
    def score(self) -> Score:
        return Score.of(self.errors, self.sizes)

    def signal(self, choices: Iterable[int]) -> Floats:
        """Return the signal of one fit for each fold, with the class appended; NaN outside the folds."""
        outputs = self.rows.y.shape[1]
        signal = np.full((len(self.rows), outputs + 1), np.nan)
        for fold, (part, choice) in enumerate(zip(self.folds.held, choices, strict=False)):
            candidate, at = self.places[choice]
            own = self._signal(fold, self.kept[fold][candidate], EVERY, slice(at, at + 1))[:, 0]
            signal[part, :outputs], signal[part, outputs] = own[:, :outputs], decided(own, outputs)
        return signal

    def losses_at(self, row: int) -> tuple[int, Floats]:
        """Return a row's fold, and every fit's loss at it."""
        fold = next(fold for fold, part in enumerate(self.folds.held) if row in part)
        place = np.flatnonzero(self.folds.held[fold] == row)
        signal = np.hstack([self._signal(fold, fits, place, EVERY) for fits in self.kept[fold]])
        return fold, self.scorer.errors(signal, self.rows.y[[row]])[0, 0]

    def _signal(self, fold: int, kept: Model | Floats, places: Ints | slice, at: slice) -> Floats:
        if isinstance(kept, np.ndarray):
            return kept[places, at]
        return kept.signal(self.rows[self.folds.held[fold][places]], at)


def cross_validate(
    scorer: Scorer, rows: Rows, folds: Folds, refits: list[tuple[Iterator[Model], bool]]
) -> HeldOut:
    """Score each candidate's refits on the folds.

    Each comes with whether its models are small. Those are kept in place of the predictions for a long fold.
    """
    scorer, errors = scorer.among(rows.y[folds.labels >= 0]), []
    kept: list[list[Model | Floats]] = [[] for _ in folds.held]
    for models, small in tracked(refits, "models"):
        found = []
        for fold, part in enumerate(tracked(folds.held, "folds")):
            model, held = next(models), rows[part]
            if small and len(part) > PIECE:
                kept[fold].append(model)
                found.append(scorer.mean(model, held))
            else:
                kept[fold].append(signal := model.signal(held))
                found.append(scorer.errors(signal, held.y).mean(axis=1))
        errors.append(np.stack(found, axis=1))
    places = [(place, at) for place, each in enumerate(errors) for at in range(each.shape[2])]
    return HeldOut(scorer, rows, folds, np.concatenate(errors, axis=2), places, kept)


@dataclass(frozen=True)
class ClusteredMean:
    value: float
    se: float
    clusters: int

    @classmethod
    def of(cls, values: Floats, clusters: Ints) -> "ClusteredMean":
        """Average over rows, with the cluster-robust standard error."""
        value, count = float(values.mean()), int(np.count_nonzero(np.bincount(clusters)))
        deviations = np.bincount(clusters, values - value)
        spread = float(deviations @ deviations) * count / (count - 1) if count > 1 else math.nan
        return cls(value, math.sqrt(spread) / len(values), count)

    @property
    def z(self) -> float:
        """Student's t as a normal score; 0 if it cannot be told."""
        from scipy.special import ndtri, stdtr

        if not self.se > 0:
            return math.copysign(math.inf, self.value) if self.se == 0 and self.value else 0.0
        return math.copysign(ndtri(stdtr(self.clusters - 1, -abs(self.value) / self.se)), self.value)


def wilson(rate: float, rows: float) -> tuple[float, float]:
    """Return the 95 % interval of Wilson (1927) for a share, which has a width even if no error was seen."""
    z2 = 1.96**2 / rows
    half = math.sqrt(z2 * max(rate * (1 - rate), 0) + z2**2 / 4)
    return max(0, (rate + z2 / 2 - half) / (1 + z2)), min(1, (rate + z2 / 2 + half) / (1 + z2))


def roc(signal: Floats, positive: Bools) -> tuple[Floats, Floats]:
    """Return the false and the true positive rate at every threshold."""
    order = np.argsort(-signal)
    ends = np.flatnonzero(np.diff(signal[order], append=-np.inf))
    hits = np.cumsum(positive[order])[ends]
    return np.r_[0, (ends + 1 - hits) / np.sum(~positive)], np.r_[0, hits / np.sum(positive)]


def auc(signal: Floats, positive: Bools) -> float:
    false, true = roc(signal, positive)
    return math.nan if np.isnan(signal).any() else float(np.trapezoid(true, false))
