"""Candidates that have been fitted, their cross-validation under one question, and its answer."""

from dataclasses import dataclass
from itertools import repeat

import numpy as np

from regcli.config.errors import InputError
from regcli.fitting.candidate import Candidate, Fits
from regcli.fitting.fitter import TermFits, padded_weights
from regcli.fitting.irregular import FEWEST_ROWS, MOST_OUTLIERS
from regcli.fitting.job import Job
from regcli.fitting.questions import Question
from regcli.fitting.schema import class_of
from regcli.fitting.scores import ClusteredMean, HeldOut, auc, cross_validate, wilson
from regcli.fitting.splits import FOLDS, Folds
from regcli.learners.base import Data, Fault, Learner, WeightPath
from regcli.tables.table import Bools, Floats, Ints

EXACT = 1e-14  # of the constant's error: residuals in the eighth digit are the rounding of a file
OUTLYING = 25  # times the other rows' squared error: five standard deviations


@dataclass(frozen=True, eq=False)
class Fitted:
    """A candidate with its fits to all the training rows."""

    candidate: Candidate
    fits: Fits
    training: Floats  # its errors there, (measures, strengths)

    @property
    def learner(self) -> Learner:
        return self.candidate.learner

    @property
    def data(self) -> Data:
        """The rows as the learner sees them. Of an estimator's, only y and the number of inputs are known."""
        if isinstance(self.fits, TermFits):
            return self.fits.scaled.data
        x, y = self.candidate.train.x, self.candidate.train.y
        return Data(x[None], y.T[:1], np.ones(x.shape[1]), len(y))

    @property
    def valid(self) -> Bools:
        """A fit that failed predicts NaN. Collinear columns are common, and do not make one fail."""
        return ~np.isnan(self.training[:1])

    @property
    def basis(self) -> str | tuple[str, ...]:
        return self.learner.settings.basis

    @property
    def linear(self) -> tuple[TermFits, WeightPath] | None:
        """The fits and their path, if they are weighted sums of terms."""
        fits = self.fits
        return (fits, fits.path) if isinstance(fits, TermFits) and isinstance(fits.path, WeightPath) else None

    @property
    def weights(self) -> Floats | None:
        """The learner's own weights, (strengths, outputs, terms), with 0 for an intercept that it lacks."""
        return padded_weights(self.linear[0].scaled, self.linear[1]).swapaxes(0, 1) if self.linear else None

    @property
    def strengths(self) -> dict[str, Floats]:
        """The learner's grid. A linear model's always has λ: under a budget, the equivalent one."""
        return ({"lambda": self.linear[1].lam[0]} if self.linear else {}) | self.learner.grid


@dataclass(frozen=True, eq=False)
class Trial:
    """Every fit, cross-validated under one question."""

    question: Question
    held: HeldOut
    constant: Floats  # the signal of the best constant for each held-out row
    outliers: dict[int, float]  # the few rows that carry most of the best fit's error, with the error at each
    totals: Floats  # (folds, fits): the total errors by which fits are chosen


@dataclass(frozen=True, eq=False)
class Answer:
    """Predictions for the rows that were held out, by fits that neither saw them nor were chosen on them."""

    trial: Trial
    rows: Ints  # of the training rows, or of the validation rows if there are any
    y: Floats  # (rows, outputs)
    signal: Floats  # with the predicted class appended
    errors: Floats  # (measures, rows)
    constant: Floats  # the same, for the model that ignores the inputs
    clusters: Ints

    @property
    def question(self) -> Question:
        return self.trial.question

    @property
    def ranking(self) -> Floats:
        """The signal by which rows of all the folds can be ranked together, (rows, outputs).

        A fold of whole groups takes its classes out of its training rows, which would rank it against them.
        """
        signal, folds = self.signal[:, :-1], self.trial.held.folds
        if folds.by == "rows":
            return signal
        return np.asarray(signal - _training_means(self.trial.held.rows.y, folds, logistic=True)[self.rows])

    @property
    def summary(self) -> dict[str, float]:
        """The usual figures of merit. Only classes have a second measure."""
        if len(self.errors) == 1:
            return {"rmse_new": np.sqrt(self.errors.mean())}
        actual, predicted = class_of(self.y), self.signal[:, -1]
        wrong = np.where(np.isnan(predicted), np.nan, actual != predicted)
        rates = np.bincount(actual, wrong, 2) / np.bincount(actual, minlength=2)
        found = {"error_rate": wrong.mean(), "balanced_error": rates[np.unique(actual)].mean()}
        if self.y.shape[1] == 1:
            found |= {"auc": auc(self.ranking[:, 0], actual > 0), "recall": 1 - rates[1]}
            found["precision"] = 1 - wrong[predicted > 0].sum() / predicted.sum()
        return found

    def mean(self, measure: int) -> ClusteredMean:
        return ClusteredMean.of(self.errors[measure], self.clusters)

    def range(self, measure: int) -> tuple[float, float]:
        """Return where the error on new rows is likely to lie.

        Later rows need not be like earlier ones, so no standard error holds for them. On public series,
        half the best fold's error to twice the worst's covered 67 of 72 cuts, and ±2 errors only 40.
        """
        mean, errors = self.mean(measure), self.errors[measure]
        if self.question.kind == "time":
            by_fold = np.array([errors[self.clusters == each].mean() for each in np.unique(self.clusters)])
            return by_fold.min() / 2, min(2 * by_fold.max(), 1 if measure else np.inf)
        if not measure:
            return max(mean.value - 2 * mean.se, 0), mean.value + 2 * mean.se
        # An error rate gets Wilson's interval, on as many rows as would give its standard error.
        spread = mean.value * (1 - mean.value)
        return wilson(
            mean.value, min(len(errors), spread / mean.se**2) if spread * mean.se > 0 else mean.clusters
        )


def fit_all(job: Job, candidates: list[Candidate]) -> list[Fitted]:
    """Fit every candidate to all the training rows, and refuse if no fit at all is usable."""
    fitted = []
    for candidate in candidates:
        fits = candidate.fit()
        fitted.append(Fitted(candidate, fits, job.scorer.mean(fits, job.data.train)))
    if not any(each.valid.any() for each in fitted):
        raise InputError(_why_no_fit(fitted[0]))
    return fitted


def _why_no_fit(fitted: Fitted) -> str:
    if (fitted.fits.fault == Fault.SEPARABLE).any():
        return (
            "no finite fit exists: some or all training rows are separable by class, so unregularised "
            "weights grow without end; give --lambda a value above 0, or leave it out to have one chosen"
        )
    if fitted.linear:
        return f"--learner: {fitted.learner.name} did not converge; raise --lambda, or use --scale both"
    return f"--learner: {fitted.learner.name} predicts NaN for its own training rows; check its steps"


def on_folds(job: Job, fitted: list[Fitted], folds: Folds) -> HeldOut:
    refits = [(each.candidate.on_folds(folds), bool(each.linear)) for each in fitted]
    return cross_validate(job.scorer, job.data.train, folds, refits)


def run_trial(job: Job, fitted: list[Fitted], question: Question) -> Trial:
    validation = job.data.validation
    if validation is None:
        held = on_folds(job, fitted, question.folds)
    else:  # the validation rows are dealt into folds, so that the choice can be allowed for
        places = np.arange(len(validation))
        folds = Folds("rows", places % FOLDS, places)
        held = cross_validate(job.scorer, validation, folds, [(repeat(each.fits), True) for each in fitted])
    constant = constant_signal(job, held.folds)
    totals = held.errors[job.score] * held.sizes[:, None]
    seeks_outliers = job.data.classes is None and not job.splitter.plain
    outliers = _outliers(held, totals, constant) if seeks_outliers else {}
    # An outlier counts only beyond twice the best fit's error there. So it does not choose among the fits,
    # and yet it rules out those that explode.
    for row, error in outliers.items():
        fold, losses = held.losses_at(row)
        totals[fold] -= np.minimum(losses, 2 * error)
    return Trial(question, held, constant, outliers, worst_if_nan(totals.clip(0)))


def worst_if_nan(errors: Floats) -> Floats:
    return np.where(np.isnan(errors), np.inf, errors)


def constant_signal(job: Job, folds: Folds) -> Floats:
    """Return for each held-out row the signal of the best constant for its training rows.

    Holding out a whole group of one class would make that class the rarest, and the constant always wrong.
    So there the classes have their shares of all the rows.
    """
    y = job.data.train.y
    logistic = job.settings.loss == "logistic"
    if job.scorer.balanced:
        return np.zeros((len(folds.labels), y.shape[1]))
    grouped_classes = job.data.classes is not None and folds.by in ("groups", "blocks")
    if grouped_classes or job.data.validation is not None:
        mean = y.mean(axis=0)
        return np.tile(2 * np.arctanh(mean) if logistic else mean, (len(folds.labels), 1))
    return _training_means(y, folds, logistic)


def _training_means(y: Floats, folds: Folds, logistic: bool) -> Floats:
    """Return for each row the mean of y, or its log-odds, in the rows that train for its fold."""
    parts = folds.labels + 1  # part 0 only trains

    def training_sums(values: Floats) -> Floats:
        own = np.bincount(parts, values)
        up_to_own = np.cumsum(own) if folds.by == "time" else own.sum()
        return np.asarray(up_to_own - own, float)

    rows = np.maximum(training_sums(np.ones(len(y))), 1)[:, None]
    mean = np.column_stack([training_sums(each) for each in y.T]) / rows
    if logistic:  # a class that is absent counts as half a row
        mean = 2 * np.arctanh(np.clip(mean, 1 / rows - 1, 1 - 1 / rows))
    return np.asarray(mean[parts])


def _outliers(held: HeldOut, totals: Floats, constant: Floats) -> dict[int, float]:
    """Find the few rows that carry most of the error of the best fit, or of a better constant."""
    scored = held.folds.labels >= 0
    if scored.sum() < FEWEST_ROWS:
        return {}
    y = held.rows.y[:, 0]
    best = int(worst_if_nan(totals.sum(axis=0)).argmin())
    of_best = np.where(scored, np.square(held.signal(repeat(best))[:, 0] - y), 0)
    of_constant = np.where(scored, np.square(constant[:, 0] - y), 0)
    errors = of_constant if of_constant.sum() < of_best.sum() else of_best
    largest = np.argpartition(-errors, MOST_OUTLIERS)[:MOST_OUTLIERS]
    usual = np.delete(errors, largest).sum() / (scored.sum() - MOST_OUTLIERS)
    outliers = largest[errors[largest] > OUTLYING * usual]
    half = errors.sum() / 2
    if errors[outliers].sum() > half > EXACT * of_constant.sum():
        return {row: errors[row] for row in outliers.tolist()}
    return {}


def answer_of(trial: Trial, choices: Ints) -> Answer:
    """Predict each fold by the fit that is chosen for it."""
    held = trial.held
    rows = np.flatnonzero(held.folds.labels >= 0)
    y = held.rows.y[rows]
    signal = held.signal(choices)[rows]
    errors = held.scorer.errors(signal[:, None], y)[..., 0]
    constant = held.scorer.errors(trial.constant[rows, None], y)[..., 0]
    return Answer(trial, rows, y, signal, errors, constant, held.folds.clusters[rows])
