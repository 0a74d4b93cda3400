"""Fit the candidates, cross-validate them under each question, choose one fit, and answer the questions."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from regcli.config.errors import InputError
from regcli.fitting.candidate import Candidate, Fits
from regcli.fitting.fitter import TermFits, padded_weights
from regcli.fitting.irregular import FEWEST_ROWS, MOST_OUTLIERS
from regcli.fitting.job import MOST_STRENGTHS, Job, candidates
from regcli.fitting.questions import SHOWN, Question
from regcli.fitting.schema import Rows, class_of
from regcli.fitting.scores import ClusteredMean, HeldOut, auc, cross_validate, wilson
from regcli.fitting.splits import FOLDS, Folds
from regcli.learners.base import Data, Fault, Learner, LinearModel, WeightPath
from regcli.selection.candidates import Candidates
from regcli.selection.scores import Score
from regcli.selection.splits import Holdout, LeaveOneOut, Split
from regcli.tables.table import Bools, Floats, Ints

EXACT = 1e-14  # of the constant's error: residuals in the eighth digit are the rounding of a file
OUTLYING = 25  # times the other rows' squared error: five standard deviations
WANDERING = 2.3  # times the standard error of independent rows, which four folds pass once in 1,000
LEAD = 0.05  # by which splines that nobody asked for must beat the best line, under every question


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


@dataclass(frozen=True, eq=False)
class Search:
    """Every fit's errors, the fit that was chosen, and its error on new rows."""

    job: Job
    fitted: list[Fitted]
    scores: Score  # held-out errors as the selector takes them, (measures, fits)
    constant: Floats  # the same for a constant, (measures,)
    compared: Floats  # what the selector minimised, (fits,)
    index: int  # the chosen fit's place among all the fits
    answers: list[Answer]  # to each of the job's questions
    deciding: list[Answer]  # to those by which the fit was chosen

    @property
    def places(self) -> list[tuple[Fitted, int]]:
        """Each fit, as its candidate and its place among that one's strengths."""
        return [(each, at) for each in self.fitted for at in range(each.learner.fits)]

    @property
    def chosen(self) -> tuple[Fitted, int]:
        return self.places[self.index]

    @property
    def shown(self) -> list[Answer]:
        return list(dict.fromkeys([self.answers[0], *self.deciding]))

    def worst(self, answers: Sequence[Answer]) -> Answer:
        return max(answers, key=lambda each: np.nan_to_num(each.errors[self.job.measure].mean(), nan=np.inf))

    @property
    def main(self) -> Answer:
        """The answer that the figures show."""
        return self.worst(self.deciding)

    def signal(self, rows: Rows, index: int) -> Floats:
        """Return one fit's signal, (rows, 1, outputs)."""
        fitted, at = self.places[index]
        return fitted.fits.signal(rows, slice(at, at + 1))


def run_search(job: Job, most_strengths: int = MOST_STRENGTHS) -> Search:
    fitted = _fit_all(job, candidates(job, most_strengths))
    trials = [_trial(job, fitted, question) for question in job.questions]
    deciding = [each for each in trials if each.question in job.asked] or _differing(job, fitted, trials)
    scores, constants = zip(*(_selector_scores(job, fitted, each) for each in deciding), strict=True)
    choice = _Choice(job, fitted, deciding, scores)
    # The evidence has a score for each output, and they are independent.
    score = job.selector.score(choice)
    score = Score(score.mean.mean(axis=0, keepdims=True), score.se[:1])
    index = int(job.selector.pick(choice, score)[0])
    answers = {each: _answer(job, each, choice.for_folds(each, index)) for each in trials}
    joint = Score(
        _geometric_mean([each.mean for each in scores]), _geometric_mean([each.se for each in scores])
    )
    chosen_by = [answers[each] for each in deciding]
    return Search(
        job, fitted, joint, _geometric_mean(constants), score.mean[0], index, [*answers.values()], chosen_by
    )


def _fit_all(job: Job, unfitted: list[Candidate]) -> list[Fitted]:
    fitted = [Fitted(each, fits := each.fit(), job.scorer.mean(fits, job.data.train)) for each in unfitted]
    if any(each.valid.any() for each in fitted):
        return fitted
    first = fitted[0]
    if (first.fits.fault == Fault.SEPARABLE).any():
        raise InputError(
            "no finite fit exists: some or all training rows are separable by class, so unregularised "
            "weights grow without end; give --lambda a value above 0, or leave it out to have one chosen"
        )
    if first.linear:
        raise InputError(
            f"--learner: {first.learner.name} did not converge; raise --lambda, or use --scale both"
        )
    raise InputError(
        f"--learner: {first.learner.name} predicts NaN for its own training rows; check its steps"
    )


def _on_folds(job: Job, fitted: list[Fitted], folds: Folds) -> HeldOut:
    refits = [(each.candidate.on_folds(folds), bool(each.linear)) for each in fitted]
    return cross_validate(job.scorer, job.data.train, folds, refits)


def _trial(job: Job, fitted: list[Fitted], question: Question) -> Trial:
    if (rows := job.data.validation) is None:
        held = _on_folds(job, fitted, question.folds)
    else:  # the validation rows are dealt into folds, so that the choice can be allowed for
        folds = Folds("rows", np.arange(len(rows)) % FOLDS, np.arange(len(rows)))
        held = cross_validate(job.scorer, rows, folds, [(repeat(each.fits), True) for each in fitted])
    constant, totals = _constant(job, held.folds), held.errors[job.score] * held.sizes[:, None]
    outliers = {} if job.splitter.plain or job.data.classes is not None else _outliers(held, totals, constant)
    # An outlier counts only beyond twice the best fit's error there. So it does not choose among the fits,
    # and yet it rules out those that explode.
    for row, error in outliers.items():
        fold, losses = held.losses_at(row)
        totals[fold] -= np.minimum(losses, 2 * error)
    return Trial(question, held, constant, outliers, np.nan_to_num(totals.clip(0), nan=np.inf, posinf=np.inf))


def _constant(job: Job, folds: Folds) -> Floats:
    """Return for each held-out row the signal of the best constant for its training rows.

    Holding out a whole group of one class would make that class the rarest, and the constant always wrong.
    So there the classes have their shares of all the rows.
    """
    y, logistic = job.data.train.y, job.settings.loss == "logistic"
    if job.scorer.balanced:
        return np.zeros((len(folds.labels), y.shape[1]))
    if job.data.validation is not None or (job.data.classes is not None and folds.by in ("groups", "blocks")):
        mean = y.mean(axis=0)
        return np.tile(2 * np.arctanh(mean) if logistic else mean, (len(folds.labels), 1))
    return _training_means(y, folds, logistic)


def _training_means(y: Floats, folds: Folds, logistic: bool) -> Floats:
    """Return for each row the mean of y, or its log-odds, in the rows that train for its fold."""
    own = np.array([np.bincount(folds.labels + 1, each) for each in (*y.T, None)]).T
    sums = (np.cumsum(own, axis=0) if folds.by == "time" else own.sum(axis=0)) - own
    rows = np.maximum(sums[:, -1:], 1)
    mean = sums[:, :-1] / rows
    if logistic:  # a class that is absent counts as half a row
        mean = 2 * np.arctanh(np.clip(mean, 1 / rows - 1, 1 - 1 / rows))
    return np.asarray(mean[folds.labels + 1])


def _outliers(held: HeldOut, totals: Floats, constant: Floats) -> dict[int, float]:
    """Find the few rows that carry most of the error of the best fit, or of a better constant."""
    if (rows := held.sizes.sum()) < FEWEST_ROWS:
        return {}
    best = int(np.nan_to_num(totals.sum(axis=0), nan=np.inf).argmin())
    own, baseline = (
        np.square(each[:, 0] - held.rows.y[:, 0]) for each in (held.signal(repeat(best)), constant)
    )
    errors = np.where(
        held.folds.labels >= 0, min(own, baseline, key=lambda each: each[held.folds.labels >= 0].sum()), 0
    )
    worst = np.argpartition(-errors, MOST_OUTLIERS)[:MOST_OUTLIERS]
    worst = worst[errors[worst] > OUTLYING * np.delete(errors, worst).sum() / (rows - MOST_OUTLIERS)]
    carry_most = errors[worst].sum() > errors.sum() / 2 > EXACT * baseline.sum()
    return {row: errors[row] for row in worst.tolist()} if carry_most else {}


def _differing(job: Job, fitted: list[Fitted], trials: list[Trial]) -> list[Trial]:
    """Return the trial of shuffled rows, and those under which the fit that it chooses does worse."""
    if len(trials) == 1:
        return trials
    best = _Choice(job, fitted, trials[:1], []).best([trials[0].totals.sum(axis=0, keepdims=True)])
    shuffled, *others = (_answer(job, each, best.repeat(len(each.totals))) for each in trials)
    differing = [each.trial for each in others if _differs(each, shuffled, job.measure)]
    # Once the answers differ, a reader wants that for later dates too, even if it is no worse.
    if differing and job.data.time and job.data.time.format.kind == "dates":
        differing += [each for each in trials if each.question.kind == "time"]
    return [each for each in trials if each in (trials[0], *differing)]


def _differs(answer: Answer, shuffled: Answer, measure: int) -> bool:
    _, ours, theirs = np.intersect1d(shuffled.rows, answer.rows, assume_unique=True, return_indices=True)
    errors, rounding = answer.errors[measure], EXACT * answer.constant[measure].mean()
    if errors[theirs].mean() > SHOWN * shuffled.errors[measure, ours].mean() + rounding:
        return True
    # An error that wanders from one period to the next has a wider range than shuffled rows suggest.
    wanders = answer.mean(measure).se > WANDERING * errors.std() / np.sqrt(len(errors)) + rounding
    return bool(wanders) and answer.question.kind == "time"


def _selector_scores(job: Job, fitted: list[Fitted], trial: Trial) -> tuple[Score, Floats]:
    """Return every fit's errors on the rows that the selector holds out, and a constant's."""
    split, held, constant = job.selector.split, trial.held, trial.constant
    if job.data.validation is None and isinstance(split, Holdout | LeaveOneOut):
        folds = held.folds.one_at_a_time()
        if isinstance(split, Holdout):
            folds = job.splitter.holdout(held.folds, split.held(len(job.data.train)))
        held, constant = _on_folds(job, fitted, folds), _constant(job, folds)
    scored, score = held.folds.labels >= 0, held.score
    if len(held.folds.held) == 1:  # its rows, and not its one fold, give the standard error
        rows = held.rows[held.folds.held[0]]
        signals = (each if isinstance(each, np.ndarray) else each.signal(rows) for each in held.kept[0])
        score = Score.joined([Score.of(held.scorer.errors(each, rows.y)) for each in signals])
    return score, held.scorer.errors(constant[scored, None], held.rows.y[scored]).mean(axis=(1, 2))


def _geometric_mean(values: Sequence[Floats]) -> Floats:
    return np.asarray(np.prod([each ** (1 / len(values)) for each in np.broadcast_arrays(*values)], axis=0))


class _Choice(Candidates):
    """A file's fits as a selector sees them. Under several questions, it minimises the sum of log errors."""

    def __init__(self, job: Job, fitted: list[Fitted], trials: list[Trial], scores: Sequence[Score]) -> None:
        super().__init__(fitted)
        self.job, self.fitted, self.trials, self.scores = job, fitted, trials, scores
        self.unasked = np.hstack(
            [np.full(each.learner.fits, each.basis != job.given.basis) for each in fitted]
        )
        # Four periods are too few for their mean alone, so a spline's worst period counts as well.
        self.erratic = np.zeros(len(self.unasked), bool)
        for trial in (each for each in trials if each.question.kind == "time"):
            worst = (trial.totals / trial.held.sizes[:, None]).max(axis=0)
            self.erratic |= worst > SHOWN * worst[~self.unasked].min()

    def held_out(self, split: Split) -> Score:
        scores = [Score(each.mean[[self.job.score]], each.se[[self.job.score]]) for each in self.scores]
        for at, trial in enumerate(self.trials if not isinstance(split, Holdout | LeaveOneOut) else ()):
            scores[at] = Score.of(trial.totals[None] / trial.held.sizes[:, None], trial.held.sizes)
        return Score(
            self._joint([each.mean for each in scores]), _geometric_mean([each.se for each in scores])
        )

    def training_loss(self) -> Floats:
        return np.hstack([each.training[:1] for each in self.fitted]) / (2 if self.logistic else 1)

    def effective_parameters(self) -> Floats:
        """The deviances of the classes add up, and so do their parameters. Squared errors are averaged."""
        counts = []
        for each in self.fitted:
            assert isinstance(each.learner, LinearModel) and each.linear
            counts.append(each.learner.effective_parameters(each.data, each.linear[1]))
        return np.asarray((np.sum if self.logistic else np.mean)(np.hstack(counts), axis=0, keepdims=True))

    def best(self, errors: Sequence[Floats]) -> Ints:
        """Choose a fit for each row of the errors, which are (rows or 1, fits) for each question."""
        return self.simplest_best(self._joint(errors), self.rounding[:1] * self.points)

    def for_folds(self, trial: Trial, chosen: int) -> Ints:
        """Choose for each fold by the other folds alone, which allows for the choice with no refit.

        The selector's own choice may be worse than that, and is then taken as it is.
        """
        totals, fixed = trial.totals, np.full(len(trial.totals), chosen)
        if trial not in self.trials or len(totals) == 1:
            return fixed
        # Sums before and after each fold, since a total less one huge error would have lost its digits.
        others = np.zeros(totals.shape)
        others[1:] += np.cumsum(totals[:-1], axis=0)
        others[:-1] += np.cumsum(totals[:0:-1], axis=0)[::-1]
        others[:, np.isinf(totals).any(axis=0)] = np.inf
        choices = self.best(
            [others if each is trial else each.totals.sum(axis=0)[None] for each in self.trials]
        )
        return fixed if totals[:, chosen].sum() > totals[np.arange(len(totals)), choices].sum() else choices

    def _joint(self, errors: Sequence[Floats]) -> Floats:
        """Join the questions' errors. Splines that nobody asked for count only if they clearly lead."""
        joint = np.nan_to_num(_geometric_mean(errors), nan=np.inf, posinf=np.inf)
        for each in errors:
            line = np.fmin.reduce(each[:, ~self.unasked], axis=1, keepdims=True)
            joint = np.where(self.unasked & (self.erratic | ~(each < (1 - LEAD) * line)), np.inf, joint)
        return joint


def _answer(job: Job, trial: Trial, choices: Ints) -> Answer:
    held, rows = trial.held, np.flatnonzero(trial.held.folds.labels >= 0)
    y, signal = held.rows.y[rows], held.signal(choices)[rows]
    errors, constant = (
        held.scorer.errors(each[:, None], y)[..., 0] for each in (signal, trial.constant[rows])
    )
    return Answer(trial, rows, y, signal, errors, constant, held.folds.clusters[rows])
