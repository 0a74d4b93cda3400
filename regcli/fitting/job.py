"""What a fit is to do: its settings checked against its data, and the candidates that they give."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from regcli.bases.registry import basis_class
from regcli.config.errors import InputError
from regcli.config.fit import BASIS_SIZE, CURVED_BASIS, FOLDS_SELECTOR, HOLDOUT_SELECTOR, FitSettings
from regcli.config.learner import LearnerSettings
from regcli.fitting import irregular
from regcli.fitting.candidate import Candidate
from regcli.fitting.dataset import Dataset
from regcli.fitting.design import Design
from regcli.fitting.estimators import estimator_candidate
from regcli.fitting.fitter import Fitter
from regcli.fitting.probe import probe
from regcli.fitting.questions import Question, ask, with_pooled_numbers
from regcli.fitting.scaling import ScaledDesign
from regcli.fitting.scores import Scorer
from regcli.fitting.splits import FOLDS, Splitter
from regcli.learners.base import Learner
from regcli.learners.penalised import BUDGET, Penalised
from regcli.learners.registry import keys_of, learner_class, make_learner
from regcli.parallel.workload import Workload
from regcli.selection.base import Selector
from regcli.selection.registry import make_selector
from regcli.selection.scores import Error
from regcli.selection.splits import Holdout, KFold, LeaveOneOut

MOST_REFIT_WORK = 2e11  # the documented limit on the multiplications in all the refits of one learner
# What regcli adds of its own accord, such as splines or a fine grid, may take about so long for a question.
SPARE_SECONDS = 1.5
FEWEST_STRENGTHS, MOST_STRENGTHS = 7, 100  # of a default grid; seven are about one value a decade


@dataclass(frozen=True, eq=False)
class Job:
    """Settings and data that have been checked against each other. No candidate has been fitted."""

    given: FitSettings
    settings: FitSettings  # the same, with the loss and the degrees settled
    kinds: list[type[Learner]]
    data: Dataset
    splitter: Splitter
    questions: list[Question]  # that of shuffled rows first
    asked: list[Question]  # those that the settings name
    selector: Selector
    scorer: Scorer
    score: int  # the place of the measure by which a fit is chosen
    measure: int  # and of the one by which it is diagnosed


def plan(given: FitSettings, data: Dataset, seed: int) -> Job:
    """Find the questions that the data raise, and check that the settings can answer them."""
    plain = given.folds_by == "rows" or not given.shuffle or data.validation is not None
    first_equal = None if plain else irregular.first_equal(data.train)
    far = {} if plain else irregular.far_rows(data.train.x, data.schema.numbers)
    found = probe(data, first_equal)
    strict = not isinstance(_selector(given, data).split, Holdout | LeaveOneOut)
    data = with_pooled_numbers(data, found, given.max_levels)
    splitter = Splitter(given, data, seed, plain, first_equal, far, strict)
    return job_for(given, data, splitter, *ask(splitter, found))


def job_for(
    given: FitSettings, data: Dataset, splitter: Splitter, questions: list[Question], asked: list[Question]
) -> Job:
    kinds, selector = list(map(_kind, given.learner)), _selector(given, data)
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
    job = Job(given, settings, kinds, data, splitter, questions, asked, selector, scorer, score, measure)
    _check_terms(job)
    _check_work(job)
    if refusal := selector.refusal(settings, kinds):
        raise InputError(f"--selector: {refusal}")
    return job


def _kind(name: str) -> type[Learner]:
    if kind := learner_class(name):
        return kind
    raise InputError(f"learner: {name} was a Python object; pass it to regcli.fit again")


def _selector(settings: FitSettings, data: Dataset) -> Selector:
    if settings.folds and settings.validation_size:
        raise InputError("--folds is for cv and --validation-size for holdout; leave one of them out")
    default = HOLDOUT_SELECTOR if data.validation or settings.validation_size else FOLDS_SELECTOR
    selector = make_selector(settings.selector or default, settings.validation_size)
    if data.validation is not None and not isinstance(selector.split, Holdout):
        raise InputError(f"--selector: {selector.name} has no use for --validation; leave one of them out")
    return selector


def _completed(settings: FitSettings, data: Dataset, kinds: list[type[Learner]]) -> FitSettings:
    degrees = settings.degree or (1 if basis_class(settings).polynomial else BASIS_SIZE,)
    estimators = [name for name, kind in zip(settings.learner, kinds, strict=True) if kind.takes_inputs]
    if not (data.schema.has_terms or estimators):
        degrees = (0,)
    loss = settings.loss or ("squared" if data.classes is None else "logistic")
    if loss == "logistic" and not all(make_learner(e, settings, loss).gives_log_odds for e in estimators):
        loss = "squared"
    return replace(settings, degree=degrees, loss=loss)


def _check_terms(job: Job) -> None:
    settings = job.settings
    is_line = settings.degree == (1,) and basis_class(settings).polynomial
    if settings.intercept == "none" and settings.degree[0] == 0:
        raise InputError("--intercept none: at degree 0 no term is left; raise --degree")
    if settings.products and not is_line:
        raise InputError("--products are added to a line; leave out --degree and --basis, or --products")
    if all(kind.takes_inputs for kind in job.kinds) and (settings.products or not is_line):
        name = settings.learner[0]
        raise InputError(f"{name} takes the inputs themselves; leave out --degree, --basis and --products")
    degree = max(settings.degree)
    job.data.schema.check_size(len(job.data.train), degree, count_terms(job.data, settings, degree))


def _check_work(job: Job) -> None:
    """A refit costs the SVD of a factor, or ten Hessians of the rows. Padding stands for overheads."""
    rows = len(job.data.train)
    refits = max(_refits(job, each) for each in job.asked or job.questions)
    terms = np.array([count_terms(job.data, job.settings, degree) for degree in job.settings.degree], float)
    by_rows = job.settings.loss == "logistic" or not all(kind.needs_only_gram for kind in job.kinds)
    if by_rows or not basis_class(job.settings).polynomial or len(job.data.schema.pooled):
        work = 10 * rows * (terms + 8) ** 2
    else:
        work = 4 * (terms.clip(0, rows) + 16) ** 2 * (terms + 16)
    if refits > (most := max(FOLDS, int(MOST_REFIT_WORK / work.sum()))):
        flag = "--folds" if isinstance(job.selector.split, KFold) else f"--selector {job.selector.name}"
        raise InputError(
            f"{flag}: {refits:,} refits of {terms.max():,.0f} terms on {rows:,} rows are past the limit, "
            f"which here is {most:,}; use --selector {FOLDS_SELECTOR} with --folds {FOLDS}"
        )


def _refits(job: Job, question: Question) -> int:
    folds = question.folds
    return int(folds.rank.max()) + 1 if isinstance(job.selector.split, LeaveOneOut) else len(folds.held)


def count_terms(data: Dataset, settings: FitSettings, degree: int) -> int:
    """Count a model's terms without building them. A basis may turn out to need fewer."""
    schema = data.schema
    if basis_class(settings).polynomial:
        return schema.count(degree) + (settings.products or 0)
    if isinstance(settings.basis, tuple):
        return degree + 1
    some = np.sort(data.train.x[irregular.runs(len(data.train), 1000)][:, schema.numbers], axis=0)
    steps = np.count_nonzero(np.diff(some, axis=0) > 0, axis=0)
    return schema.count(1) + int(np.clip(steps - 1, 0, degree - 1).sum())


def seconds_to_fit(data: Dataset, settings: FitSettings, strengths: int = FEWEST_STRENGTHS) -> float:
    """Guess the CPU time of one fit to the rows. The factors were measured on one core, to within 2 or 3."""
    rows, terms = len(data.train), count_terms(data, settings, max(settings.degree, default=1))
    product = rows * (terms + 20) * min(terms + 20, rows)
    seconds = 2e-3 + 4e-10 * product
    if not basis_class(settings).polynomial:
        seconds += (terms - data.schema.count(1)) * (5e-4 + 3e-8 * rows)
    if settings.loss == "logistic":
        seconds += data.schema.outputs * strengths * (3e-4 + 1.5e-10 * product)
    return seconds


def default_model(job: Job) -> FitSettings:
    """Return the settings of the default model, on the same data and under the same loss."""
    default = FitSettings()
    keys = {each.name for each in fields(LearnerSettings)} | {"selector", "validation_size", "products"}
    unset: dict[str, Any] = {key: getattr(default, key) for key in keys - {"loss", "class_weight"}}
    if job.settings.loss == "squared" and job.data.classes is not None:
        unset["loss"] = "squared"
    return with_learner(replace(job.given, **unset), default.learner[0])


def with_learner(settings: FitSettings, name: str) -> FitSettings:
    return replace(settings, learner=(name,), learner_keys=frozenset(keys_of(name)))


def _term_settings(job: Job) -> Iterator[FitSettings]:
    """Yield the settings of each design. Polynomials of all degrees share one."""
    settings, data = job.settings, job.data
    if not basis_class(settings).polynomial:
        yield from (replace(settings, degree=(degree,)) for degree in settings.degree)
        return
    yield settings
    # Splines join a model of which the user has said nothing, unless they would take long.
    curved = replace(settings, basis=CURVED_BASIS, degree=(BASIS_SIZE,))
    unspecified = replace(job.given, selector=None, validation_size=None) == default_model(job)
    if unspecified and count_terms(data, curved, BASIS_SIZE) > data.schema.count(1):
        refits = _refits(job, job.questions[0]) if job.selector.split == LeaveOneOut() else FOLDS
        if refits * seconds_to_fit(data, curved) < SPARE_SECONDS:
            yield curved


def candidates(job: Job, most_strengths: int = MOST_STRENGTHS) -> list[Candidate]:
    """Return each learner on each set of terms. A default grid is thinned to `most_strengths`."""
    data, seed, found = job.data, job.splitter.seed, list[Candidate]()
    on_terms = [kind for kind in job.kinds if not kind.takes_inputs]
    folds = (job.asked or job.questions)[0].folds
    designs = [
        Design(data.train, data.schema, each, on_terms, folds) for each in _term_settings(job) if on_terms
    ]
    scaled = [[_scaled(design, degree) for degree in design.settings.degree] for design in designs]
    for name, kind in zip(job.settings.learner, job.kinds, strict=True):
        if kind.takes_inputs:
            found.append(estimator_candidate(name, job.settings, data.schema, data.train, seed))
            continue
        for design, by_degree in zip(designs, scaled, strict=True):
            settings = design.settings
            most = min(most_strengths, _affordable_strengths(data, settings))
            grids = kind.grids_for(settings, by_degree[-1].data.take(slice(1)))
            thinned = {key: grid[:: math.ceil(len(grid) / most)] for key, grid in grids.items()}
            learner = make_learner(name, settings.with_values(thinned), str(settings.loss))
            for degree, each in zip(settings.degree, by_degree, strict=True):
                found.append(Fitter(name, learner, data.train, each, seed, degree=degree))
    return found


def _affordable_strengths(data: Dataset, settings: FitSettings) -> int:
    """Return the longest default grid. Under logistic loss each strength is a solve of its own."""
    if settings.loss != "logistic":
        return MOST_STRENGTHS
    return max(
        FEWEST_STRENGTHS, int(SPARE_SECONDS / FOLDS / 2 / seconds_to_fit(data, settings) * FEWEST_STRENGTHS)
    )


def _scaled(design: Design, degree: int) -> ScaledDesign:
    """A unique least-squares or maximum-likelihood fit is the same under every scaling: use the best."""
    settings, degree = design.settings, min(degree, design.terms.degree)
    unpenalised = settings.lambda_ == (0,) and all(issubclass(kind, Penalised) for kind in design.kinds)
    if settings.scale != "both" and unpenalised and not settings.processed:
        best = ScaledDesign(design, degree, replace(settings, scale="both"))
        if best.whole.points >= len(best.terms) and not (len(best.constant) or best.collinear.any()):
            return best
    return ScaledDesign(design, degree, settings)


def workload(job: Job) -> Workload:
    """Count the fits of the search. The rivals and the learning curve add a few seconds to its time."""
    data, fits, seconds, widest = job.data, 0, 0.0, 0
    refits = 1 + sum(_refits(job, each) for each in job.questions)
    for name, kind in zip(job.settings.learner, job.kinds, strict=True):
        for settings in [job.settings] if kind.takes_inputs else _term_settings(job):
            # A grid that is to be made from the data has about 30 values.
            grid = tuple(range(1, 1 + min(30, _affordable_strengths(data, settings))))
            keys = [each.key for each in kind.strengths if each is not BUDGET and not settings.budget]
            unset = {key: grid for key in keys if not settings.values(key)}
            learner = make_learner(name, settings.with_values(unset), str(settings.loss))
            for degree in settings.degree:
                terms = count_terms(data, settings, degree)
                one_fit = seconds_to_fit(data, replace(settings, degree=(degree,)), learner.fits)
                seconds += refits * max(one_fit, learner.cost(len(data.train), terms) / 1e6)
                fits += refits * learner.fits
                widest = max(widest, terms)
    return Workload(fits, 2 + 1.5 * seconds, 4 * 8 * len(data.train) * widest)
