"""The errors of fits on rows and on held-out folds, and the uncertainty of their means."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from regcli.fitting.candidate import EVERY, Model
from regcli.fitting.design import Block, Design
from regcli.fitting.fitter import Polynomial, TermFits, weighted_sums
from regcli.fitting.schema import Rows, class_of, pieces
from regcli.fitting.splits import Folds
from regcli.learners.base import EPS
from regcli.parallel.schedule import tracked
from regcli.selection.selectors import Error, Score, pointwise
from regcli.tables.table import Bools, Floats, Ints

MEASURES = {
    "squared": "Mean squared error",
    "log-loss": "Deviance (twice the log-loss)",
    "error-rate": "Error rate",
}
WIDTH = 16  # a guess at the fits that are scored together, which sizes the pieces of rows


def log_probabilities(signal: Floats) -> Floats:
    """Return each output's log-probability. One against the rest, they are scaled to sum to 1."""
    logs: Floats = -np.logaddexp(0, -signal)
    return logs if signal.shape[-1] == 1 else logs - np.logaddexp.reduce(logs, axis=-1, keepdims=True)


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
        if self.certain:
            signal = np.where(np.abs(signal) > -np.log(2 * EPS), np.sign(signal) * self.certain, signal)
        each = [_pointwise(measure, signal, y) for measure in self.measures]
        errors = np.stack(each) if len(each) > 1 else each[0][None]
        return errors if self.weights is None else errors * self.weights[class_of(y), None]

    def mean(self, fits: Model, rows: Rows, among: Ints | None = None) -> Floats:
        """Return (measures, fits), on all these rows or on some of them."""
        count = len(rows if among is None else among)
        some = (rows[piece if among is None else among[piece]] for piece in pieces(count, WIDTH))
        return self._total((fits.signal(each), each.y) for each in some) / count

    def mean_on(self, fits: Model, design: Design, among: Ints | None, block: Block | None) -> Floats:
        """Score a design's rows, from their block if that is enough: a factor R keeps only squared errors."""
        fits = (fits.polynomial or fits) if isinstance(fits, TermFits) else fits
        enough = block and (len(self.measures) == 1 or len(block.matrix) == block.points)
        if not (block and enough and isinstance(fits, Polynomial) and fits.is_linear_in(block)):
            return self.mean(fits, design.rows, among)
        z, y = design.imputed(block, fits.training).matrix[:, : len(fits.terms)], block.y
        signals = ((weighted_sums(z[piece], fits.weights), y[piece]) for piece in pieces(len(z), WIDTH))
        return self._total(signals) / block.points

    def _total(self, signals: Iterable[tuple[Floats, Floats]]) -> Floats:
        return sum((self.errors(*each).sum(axis=1) for each in signals), np.zeros(()))


def _pointwise(measure: Error, signal: Floats, y: Floats) -> Floats:
    if y.shape[1] == 1:
        errors = pointwise(measure, signal[..., 0], y)
        return 2 * errors if measure == "log-loss" else errors
    if measure == "error-rate":
        return np.where(np.isnan(signal).any(axis=-1), np.nan, class_of(signal) != class_of(y)[:, None])
    if measure == "log-loss":
        return -2 * log_probabilities(signal)[np.arange(len(y)), :, class_of(y)]
    return np.asarray(np.square(signal - y[:, None]).mean(axis=-1))


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Every candidate's fits for each fold, scored on that fold."""

    scorer: Scorer
    rows: Rows
    folds: Folds
    errors: Floats  # (measures, folds, fits)
    places: list[tuple[int, int]]  # of each fit: its candidate, and its strength
    kept: list[list[Polynomial | Floats]]  # by fold and candidate: the fits, or their predictions

    @property
    def sizes(self) -> Floats:
        return np.array(list(map(len, self.folds.held)), float)

    @property
    def score(self) -> Score:
        return Score.of(self.errors, self.sizes)

    def signal(self, choices: Iterable[int]) -> Floats:
        """Return the signal at each row, (rows, outputs), of one fit for each fold; NaN outside the folds."""
        signal = np.full(self.rows.y.shape, np.nan)
        for fold, (part, choice) in enumerate(zip(self.folds.held, choices, strict=False)):
            candidate, at = self.places[choice]
            signal[part] = self._signal(fold, self.kept[fold][candidate], EVERY, slice(at, at + 1))[:, 0]
        return signal

    def losses_at(self, row: int) -> tuple[int, Floats]:
        """Return a row's fold, and every fit's loss at it."""
        fold = next(fold for fold, part in enumerate(self.folds.held) if row in part)
        place = np.flatnonzero(self.folds.held[fold] == row)
        signal = np.hstack([self._signal(fold, fits, place, EVERY) for fits in self.kept[fold]])
        return fold, self.scorer.errors(signal, self.rows.y[[row]])[0, 0]

    def _signal(self, fold: int, fits: Polynomial | Floats, places: Ints | slice, at: slice) -> Floats:
        if isinstance(fits, Polynomial):
            return fits.signal(self.rows[self.folds.held[fold][places]], at)
        return fits[places, at]


def cross_validate(
    scorer: Scorer, source: Design | Rows, folds: Folds, models: list[Iterator[Model]]
) -> HeldOut:
    """Score each candidate's refits on the folds, which are of a design's rows or of validation rows."""
    rows = source.rows if isinstance(source, Design) else source
    scorer = scorer.among(rows.y[folds.labels >= 0]) if scorer.balanced else scorer
    kept: list[list[Polynomial | Floats]] = [[] for _ in folds.held]
    errors = []
    for refits in tracked(models, "models"):
        found = []
        for fold, part in enumerate(tracked(folds.held, "folds")):
            model = next(refits)
            if not isinstance(model, Polynomial) or len(part) < len(model.terms):
                kept[fold].append(signal := model.signal(rows[part]))
                found.append(scorer.errors(signal, rows.y[part]).mean(axis=1))
                continue
            shared = isinstance(source, Design) and source.shares_blocks
            block = source.blocks(folds)[folds.first + fold] if shared else None
            found.append(
                scorer.mean_on(model, source, part, block) if shared else scorer.mean(model, rows, part)
            )
            kept[fold].append(model)
        errors.append(np.stack(found, axis=1))
    places = [(place, at) for place, each in enumerate(errors) for at in range(each.shape[2])]
    return HeldOut(scorer, rows, folds, np.concatenate(errors, axis=2), places, kept)


@dataclass(frozen=True)
class ClusteredMean:
    value: float
    se: float
    clusters: int

    @classmethod
    def of(cls, values: Floats, clusters: Ints | None) -> "ClusteredMean":
        """Average over rows, with the cluster-robust standard error where rows form clusters."""
        value, count = float(values.mean()), len(values)
        deviations = values - value
        if clusters is not None:
            deviations = np.bincount(clusters, deviations).astype(float)
            count = int(np.count_nonzero(np.bincount(clusters)))
        spread = float(deviations @ deviations) * count / (count - 1) if count > 1 else math.nan
        return cls(value, math.sqrt(spread) / len(values), count)

    @property
    def z(self) -> float:
        """Student's t as a normal score, by the approximation of Wallace (1959); 0 if it cannot be told."""
        if not self.se > 0:
            return math.copysign(math.inf, self.value) if self.se == 0 and self.value else 0.0
        dof = self.clusters - 1
        size = math.sqrt(dof * math.log1p((self.value / self.se) ** 2 / dof)) * (8 * dof + 1) / (8 * dof + 3)
        return math.copysign(size, self.value)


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
