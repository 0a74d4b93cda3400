"""Fit every learner, degree and strength to a user's rows, choose one, and estimate its error on new rows."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import repeat

import numpy as np

from regcli.config.errors import InputError
from regcli.config.fit import FitSettings
from regcli.fitting.dataset import Dataset
from regcli.fitting.dependence import FEWEST_ROWS, MOST_OUTLIERS
from regcli.fitting.design import Design
from regcli.fitting.fitter import Fitter, TermFits
from regcli.fitting.scaling import ScaledDesign
from regcli.fitting.schema import Rows, class_of
from regcli.fitting.scores import ClusteredMean, HeldOut, Scorer, auc, cross_validate
from regcli.fitting.splits import FOLDS, Folds
from regcli.learners.base import Data, Fault, Learner, WeightPath
from regcli.learners.penalised import Penalised
from regcli.learners.registry import learner_class, make_learner
from regcli.selection.selectors import Choice, Chooser, Error, Score
from regcli.tables.table import Bools, Floats, Ints

MOST_DEFAULT_DEGREE = 10  # for one input; the rivals try two more, and say so if those do better
EXACT = 1e-14  # of the constant's error: residuals in the eighth digit are the rounding of a file
OUTLYING = 25  # times the other rows' squared error: five standard deviations
MOST_REFIT_WORK = 2e11  # the documented limit on the multiplications in all the refits of one learner


@dataclass(frozen=True)
class NewRows:
    """Predictions for the rows that were held out, by fits that neither saw them nor were chosen on them."""

    rows: Ints  # of the training rows, or of the validation rows if there are any
    y: Floats  # (rows, outputs)
    signal: Floats
    errors: Floats  # (measures, rows)
    constant: Floats  # the same, for the model that ignores the inputs
    clusters: Ints | None

    def mean(self, measure: int) -> ClusteredMean:
        return ClusteredMean.of(self.errors[measure], self.clusters)

    @cached_property
    def summary(self) -> dict[str, float]:
        """The usual figures of merit. Only classes have a second measure."""
        if len(self.errors) == 1:
            return {"rmse_new": np.sqrt(self.errors.mean())}
        actual, predicted = class_of(self.y), class_of(self.signal)
        wrong = np.where(np.isnan(self.signal[:, 0]), np.nan, actual != predicted)
        rates = np.bincount(actual, wrong, 2) / np.bincount(actual, minlength=2)
        found = {"error_rate": wrong.mean(), "balanced_error": rates[np.unique(actual)].mean()}
        if self.y.shape[1] == 1:
            found |= {"auc": auc(self.signal[:, 0], actual > 0), "recall": 1 - rates[1]}
            found["precision"] = 1 - wrong[predicted > 0].sum() / predicted.sum()
        return found


@dataclass(frozen=True, eq=False)
class Job:
    """Settings and data that have been checked against each other. Nothing has been fitted."""

    given: FitSettings
    settings: FitSettings  # the same, with the loss and the degrees settled
    kinds: list[type[Learner]]
    data: Dataset
    folds: Folds
    seed: int
    selector: str
    holdout: Folds | None
    scorer: Scorer
    score: int  # the place of the measure by which a fit is chosen
    measure: int  # and of the one by which it is diagnosed


def plan(
    given: FitSettings,
    data: Dataset,
    folds: Folds,
    seed: int,
    selector: str = "cv",
    holdout: Folds | None = None,
) -> Job:
    kinds = list(map(_kind, given.learner))
    settings = _completed(given, data, kinds)
    logistic = settings.loss == "logistic"
    loss: Error = "log-loss" if logistic else "squared"
    measures: tuple[Error, ...] = (loss,) if data.classes is None else (loss, "error-rate")
    classifier = data.classes is not None and any(kind.takes_inputs for kind in kinds)
    # A tree's probability of 0 counts as half a row, so that one mistake does not outweigh the file.
    certain = np.log(2 * len(data.train)) if classifier and logistic else 0
    scorer = Scorer(measures, bool(settings.class_weight), certain).among(data.train.y)
    # Squared error on ±1 says little about classes, and nothing if an estimator gives no probabilities.
    score = int(settings.score == "error-rate" or (classifier and not logistic))
    measure = score if logistic else len(measures) - 1
    _check_terms(settings, kinds)
    if selector == "evidence":
        _check_evidence(settings, kinds, data.schema.outputs)
    job = Job(given, settings, kinds, data, folds, seed, selector, holdout, scorer, score, measure)
    _check_work(job)
    return job


def candidates(job: Job, most_strengths: int | None = None) -> list[Fitter]:
    """Return each learner on each set of terms, with grids thinned to `most_strengths` values."""
    settings, data, found, on_terms = job.settings, job.data, [], list[ScaledDesign]()
    design = Design(data.train, data.schema, settings, job.kinds, job.folds, data.framing)
    for name, kind in zip(settings.learner, job.kinds, strict=True):
        if kind.takes_inputs:
            own = replace(settings, intercept="free", products=None)
            own = replace(own, scale="none") if own.scale == "both" else own
            designs = [ScaledDesign(design, 1, own, raw=True)]
        else:
            designs = on_terms = on_terms or [_scaled(design, degree) for degree in settings.degree]
        grids = kind.grids_for(settings, designs[-1].data.take(slice(1)))
        if most_strengths:
            grids = {key: grid[:: math.ceil(len(grid) / most_strengths)] for key, grid in grids.items()}
        learner = make_learner(name, settings.with_values(grids), str(settings.loss))
        straight = not job.given.degree
        found += [
            Fitter(name, learner, data.train, each, job.seed, straight, degree=each.degree)
            for each in designs
        ]
    return found


@dataclass(frozen=True, eq=False)
class Fitted:
    """A candidate with its fits to all the training rows."""

    candidate: Fitter
    fits: TermFits
    oscillates: Bools

    @property
    def learner(self) -> Learner:
        return self.candidate.learner

    @property
    def data(self) -> Data:
        return self.fits.scaled.data.take(slice(1))

    @property
    def valid(self) -> Bools:
        """Collinear columns are common in files, and their minimum-norm fit is the one that is meant."""
        return (self.fits.fault[None] <= Fault.SINGULAR) & ~self.oscillates

    @property
    def strengths(self) -> dict[str, Floats]:
        """The learner's grid. A linear model's always has λ: under a budget, the equivalent one."""
        path = self.fits.path
        return ({"lambda": path.lam[0]} if isinstance(path, WeightPath) else {}) | self.learner.grid


@dataclass(frozen=True, eq=False)
class Search:
    """Every fit's errors, the fit that was chosen, and its error on new rows."""

    job: Job
    fitted: list[Fitted]
    training: Floats  # (measures, fits)
    test: Floats | None  # (measures, fits)
    held_out: HeldOut
    scores: Score  # the selector's held-out errors, (measures, fits)
    outliers: dict[int, float]
    evidence: Choice | None
    index: int  # the chosen fit's place among all the fits
    new: NewRows

    @property
    def places(self) -> list[tuple[Fitted, int]]:
        """Each fit, as its candidate and its place among that one's strengths."""
        return [(each, at) for each in self.fitted for at in range(each.learner.fits)]

    @property
    def chosen(self) -> tuple[Fitted, int]:
        return self.places[self.index]

    @property
    def path_training(self) -> Floats:
        """The training errors of the chosen learner and degree, (measures, strengths)."""
        fitted, at = self.chosen
        return self.training[:, self.index - at :][:, : fitted.learner.fits]

    def signal(self, rows: Rows, index: int) -> Floats:
        """Return one fit's signal, (rows, 1, outputs)."""
        fitted, at = self.places[index]
        return fitted.fits.signal(rows, slice(at, at + 1))


def run_search(job: Job, most_strengths: int | None = None) -> Search:
    """Fit the candidates, cross-validate them, choose a fit and estimate its error on new rows."""
    data, scorer, fitted = job.data, job.scorer, []
    for candidate in candidates(job, most_strengths):
        fits = candidate.fit()
        fitted.append(Fitted(candidate, fits, candidate.oscillates(fits)))
    if not any(each.valid.any() for each in fitted):
        raise _no_fit(fitted[0])
    design = fitted[0].fits.scaled.design
    training = np.hstack([scorer.mean_on(each.fits, design, None, each.fits.scaled.whole) for each in fitted])
    test = (
        np.hstack([scorer.among(data.test.y).mean(each.fits, data.test) for each in fitted])
        if data.test
        else None
    )
    if (rows := data.validation) is None:
        held = on_folds(job, fitted, job.folds)
    else:
        folds = Folds("rows", np.arange(len(rows)) % FOLDS, np.arange(len(rows)))
        held = cross_validate(scorer, rows, folds, [repeat(each.fits) for each in fitted])
    scores, outliers = _scores(job, fitted, held), _outliers(job, held)
    evidence = Chooser(fitted).evidence() if job.selector == "evidence" else None
    index = int(evidence.index[0]) if evidence else _choose(job, fitted, held, scores, outliers)
    new = new_rows(job, fitted, held, outliers, None if job.selector == "cv" else index)
    return Search(job, fitted, training, test, held, scores, outliers, evidence, index, new)


def on_folds(job: Job, fitted: list[Fitted], folds: Folds) -> HeldOut:
    refits = [each.candidate.on_folds(folds, each.fits) for each in fitted]
    return cross_validate(job.scorer, fitted[0].fits.scaled.design, folds, refits)


def validation_rows(job: Job) -> Rows | None:
    """Return the rows on which the holdout selector chooses."""
    return job.data.train[job.holdout.held[0]] if job.holdout else job.data.validation


def _scores(job: Job, fitted: list[Fitted], held: HeldOut) -> Score:
    if job.selector == "loo":
        return on_folds(job, fitted, job.folds.one_at_a_time()).score
    if (rows := validation_rows(job)) is None:
        return held.score
    holdout, scorer = job.holdout, job.scorer.among(rows.y)
    fits = (next(each.candidate.on_folds(holdout, each.fits)) if holdout else each.fits for each in fitted)
    return Score.joined([Score.of(scorer.errors(each.signal(rows), rows.y)) for each in fits])


def constant_score(job: Job) -> Floats | None:
    """Return a constant's errors, (measures,), on the selector's rows, if they are not those of the folds."""
    if (folds := job.folds.one_at_a_time() if job.selector == "loo" else job.holdout) is None:
        return None
    y, signal = (each[folds.labels >= 0] for each in (job.data.train.y, _constant(job, folds)))
    return np.asarray(job.scorer.among(y).errors(signal[:, None], y).mean(axis=(1, 2)))


def _outliers(job: Job, held: HeldOut) -> dict[int, float]:
    """The few rows that carry most of the best fit's held-out error, with the error at each."""
    data = job.data
    rows = held.sizes.sum()
    if data.classes is not None or data.validation or job.folds.plain or rows < FEWEST_ROWS:
        return {}
    totals = np.nan_to_num(held.errors[0], nan=np.inf) * held.sizes[:, None]
    best, signal = int(totals.sum(axis=0).argmin()), _constant(job, held.folds)
    errors = np.square(signal - held.rows.y)[:, 0] * (job.folds.labels >= 0)
    if (total := totals[:, best].sum()) <= errors.sum():  # else the constant is the best fit
        if not np.sort(totals[:, best])[-MOST_OUTLIERS:].sum() > total / 2 > EXACT * errors.sum():
            return {}  # not even their folds carry so much
        errors = np.nan_to_num(np.square(held.signal(repeat(best)) - held.rows.y)[:, 0])
    worst = np.argpartition(-errors, MOST_OUTLIERS)[:MOST_OUTLIERS]
    worst = worst[errors[worst] > OUTLYING * np.delete(errors, worst).sum() / (rows - MOST_OUTLIERS)]
    return {row: errors[row] for row in worst.tolist()} if errors[worst].sum() > errors.sum() / 2 else {}


def _totals(job: Job, held: HeldOut, outliers: dict[int, float]) -> Floats:
    """Return each fit's total error on each fold. An outlier counts only beyond twice the best fit's.

    So that row does not choose among the fits, and yet rules out those that explode there.
    """
    totals = held.errors[job.score] * held.sizes[:, None]
    for row, error in outliers.items():
        fold, losses = held.losses_at(row)
        totals[fold] -= np.minimum(losses, 2 * error)
    return np.asarray(np.maximum(totals, 0))


def _choose(job: Job, fitted: list[Fitted], held: HeldOut, scores: Score, outliers: dict[int, float]) -> int:
    score = Score(scores.mean[[job.score]], scores.se[[job.score]])
    if outliers and job.selector in ("cv", "one-se"):
        score = Score.of(_totals(job, held, outliers)[None] / held.sizes[:, None], held.sizes)
    chooser = Chooser(fitted)
    best = chooser.lowest(score)
    return int((chooser.one_se(best) if job.selector == "one-se" else best).index[0])


def new_rows(
    job: Job, fitted: list[Fitted], held: HeldOut, outliers: dict[int, float], index: int | None
) -> NewRows:
    """Score each fold by the fit that the other folds choose, which allows for the choice with no refit.

    Another selector's choice may be worse than that, and is then taken as it is.
    """
    totals = _totals(job, held, outliers)
    totals[np.isnan(totals)] = np.inf
    # Sums before and after each fold, since a total less one huge error would have lost its digits.
    others = np.zeros(totals.shape)
    others[1:] += np.cumsum(totals[:-1], axis=0)
    others[:-1] += np.cumsum(totals[:0:-1], axis=0)[::-1]
    others[:, np.isinf(totals).any(axis=0)] = np.inf
    choices = Chooser(fitted).lowest(Score.exact(others)).index
    total = totals[np.arange(len(totals)), choices].sum()
    if index is not None and totals[:, index].sum() > total:
        choices[:] = index
    rows, clusters = np.flatnonzero(held.folds.labels >= 0), held.folds.clusters
    scored = rows if held.folds.first else slice(None)
    y, signal = held.rows.y[scored], held.signal(choices)[scored]
    constant = _constant(job, held.folds)[scored]
    errors, baseline = (held.scorer.errors(each[:, None], y)[..., 0] for each in (signal, constant))
    return NewRows(rows, y, signal, errors, baseline, None if clusters is None else clusters[scored])


def _constant(job: Job, folds: Folds) -> Floats:
    """Return for each held-out row the signal of the best constant for its training rows."""
    y = job.data.train.y
    if job.data.validation is None:
        own = np.array([np.bincount(folds.labels + 1, each) for each in (*y.T, None)]).T
        sums = (np.cumsum(own, axis=0) if folds.by == "time" else own.sum(axis=0)) - own
    else:
        sums = np.tile([*y.sum(axis=0), len(y)], (FOLDS + 1, 1))
    rows = np.maximum(sums[:, -1:], 1)
    mean = sums[:, :-1] / rows * (not job.scorer.balanced)
    if job.settings.loss == "logistic":  # a class that is absent counts as half a row
        mean = 2 * np.arctanh(np.clip(mean, 1 / rows - 1, 1 - 1 / rows))
    return np.asarray(mean[folds.labels + 1])


def _scaled(design: Design, degree: int) -> ScaledDesign:
    """A unique least-squares or maximum-likelihood fit is the same under every scaling: use the best."""
    settings = design.settings
    unpenalised = settings.lambda_ == (0,) and all(issubclass(kind, Penalised) for kind in design.kinds)
    if settings.scale != "both" and unpenalised and not settings.processed:
        best = ScaledDesign(design, degree, replace(settings, scale="both"))
        if best.whole.points >= len(best.terms) and not (len(best.constant) or best.collinear.any()):
            return best
    return ScaledDesign(design, degree, settings)


def _check_work(job: Job) -> None:
    """A refit costs the SVD of a factor, or ten Hessians of the rows. Padding stands for overheads."""
    loo, rows = job.selector == "loo", len(job.data.train)
    refits = int(job.folds.rank.max()) + 1 if loo else len(job.folds.held)
    by_rows = job.settings.loss == "logistic" or not all(kind.needs_only_gram for kind in job.kinds)
    terms = np.array(list(map(job.data.schema.count, job.settings.degree)), float)
    work = 10 * rows * (terms + 8) ** 2 if by_rows else 4 * (terms.clip(0, rows) + 16) ** 2 * (terms + 16)
    if refits > (most := max(FOLDS, int(MOST_REFIT_WORK / work.sum()))):
        raise InputError(
            f"{'--selector loo' if loo else '--folds'}: {refits:,} refits of {terms.max():,.0f} terms "
            f"on {rows:,} rows are past the limit, which here is {most:,}; "
            f"use --selector cv with --folds {FOLDS}"
        )


def _kind(name: str) -> type[Learner]:
    if kind := learner_class(name):
        return kind
    raise InputError(f"learner: {name} was a Python object; pass it to regcli.fit again")


def _completed(settings: FitSettings, data: Dataset, kinds: list[type[Learner]]) -> FitSettings:
    """Settle the loss and the degrees. Through k different values of x, degree k − 1 is the highest."""
    degrees = settings.degree or (1,)
    estimators = [name for name, kind in zip(settings.learner, kinds, strict=True) if kind.takes_inputs]
    if data.schema.is_curve and not (settings.degree or settings.products) and len(estimators) < len(kinds):
        distinct = len(np.unique(data.train.x[:, 0]))
        degrees = tuple(range(1, max(1, min(MOST_DEFAULT_DEGREE, distinct - 1)) + 1))
    loss = settings.loss or ("squared" if data.classes is None else "logistic")
    if loss == "logistic" and not all(make_learner(e, settings, loss).gives_log_odds for e in estimators):
        loss = "squared"
    return replace(settings, degree=degrees, loss=loss)


def _check_terms(settings: FitSettings, kinds: list[type[Learner]]) -> None:
    if settings.intercept == "none" and settings.degree[0] == 0:
        raise InputError("--intercept none: at degree 0 no term is left; raise --degree")
    if settings.products and settings.degree != (1,):
        raise InputError("--products are added to degree 1; leave out --degree, or --products")
    if all(kind.takes_inputs for kind in kinds) and (settings.products or settings.degree != (1,)):
        name = settings.learner[0]
        raise InputError(f"{name} takes the inputs themselves; leave out --degree and --products")


def _check_evidence(settings: FitSettings, kinds: list[type[Learner]], outputs: int) -> None:
    ridge = all(kind.is_ridge for kind in kinds) and outputs == 1 and not settings.processed
    if not ridge or settings.loss != "squared" or settings.budget or not any(settings.lambda_ or (1,)):
        raise InputError("--selector: evidence is for ridge with squared loss and a lambda above 0; use cv")
    added = slice(settings.degree[0] + 1, settings.degree[-1] + 1)
    if isinstance(settings.penalty, tuple) and 0 in settings.penalty[added]:
        raise InputError("--selector: evidence cannot compare degrees whose free terms differ; use cv")


def _no_fit(fitted: Fitted) -> InputError:
    if (fitted.fits.fault == Fault.SEPARABLE).any():
        return InputError(
            "no finite fit exists: some or all training rows are separable by class, so unregularised "
            "weights grow without end; give --lambda a value above 0, or leave it out to have one chosen"
        )
    name = fitted.learner.name
    return InputError(f"--learner: {name} did not converge; raise --lambda, or use --scale both")
