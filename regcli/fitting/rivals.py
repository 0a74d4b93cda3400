"""Rivals: other settings of `regcli fit`, searched on the same folds and compared with the model row by row.

So the remedy for a model that loses is the rival's own command.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from regcli.config.entries import Supplied
from regcli.config.errors import InputError
from regcli.config.fit import (
    BASIS_SIZE,
    CURVED_BASIS,
    FOLDS_SELECTOR,
    MOST_PRODUCTS,
    SPARSE_LEARNER,
    FitSettings,
)
from regcli.fitting.estimators import MOST_INDICATORS
from regcli.fitting.job import (
    SPARE_SECONDS,
    Job,
    count_terms,
    default_model,
    job_for,
    seconds_to_fit,
    with_learner,
)
from regcli.fitting.products import select_products
from regcli.fitting.schema import sample
from regcli.fitting.scores import ClusteredMean
from regcli.fitting.search import Search, run_search
from regcli.fitting.trials import EXACT, Answer
from regcli.learners.penalised import Penalised
from regcli.parallel.machine import steady_arithmetic
from regcli.tables.table import Floats, Ints

# Chance passes these normal scores 2.3 and 0.6 times in 100. The linear rivals are about four.
TREE_BAR, LINEAR_BAR = 2.0, 2.5
# The size of a rival: its products, its terms if it has all those of a degree, and its values of λ.
PRODUCTS, MOST_TERMS, MOST_STRENGTHS = 12, {"squared": 130, "logistic": 40}, {"squared": 30, "logistic": 10}
# Its sample of the rows. With p terms on n rows, least squares errs by p/n more than it need, here 5 %.
LEAST_ROWS, ROWS_PER_TERM = 3000, 20
# Restrained boosted trees. Their leaves hold 20 rows or more, so they need a hundred rows to say anything.
TREES = (("max_iter", (50,)), ("max_depth", (4,)), ("max_bins", (63,)))
MOST_CLASSES = 10  # for trees and products, which are found class by class
TREE_SECONDS, TREE_SECONDS_A_CELL = 0.04, 7e-7  # of one fit, as measured on one core
TREE_FOLDS, TREE_ROWS, TREE_INPUTS = 5, 100, 50


class Gain(NamedTuple):
    """How much lower one model's error is than another's."""

    share: float  # of the other's error
    z: float  # the normal score of a paired t-test

    @classmethod
    def of(cls, other: Floats, own: Floats, clusters: Ints, squared: bool) -> "Gain":
        """Compare errors on the same rows.

        Squared errors are tested by their roots, since one huge gain has a standard error as large as itself.
        """
        if not np.isfinite(own).all():
            return cls(-math.inf, -math.inf)
        if not np.isfinite(other).all():  # a refit has no solution
            return cls(1.0, math.inf)
        if abs(gain := np.mean(other - own)) <= EXACT**0.5 * other.mean():  # rounding, however regular
            return cls(0, 0)
        differences = np.sqrt(other) - np.sqrt(own) if squared else other - own
        z = ClusteredMean.of(differences, clusters).z
        # On few rows a small gain can be very regular by chance, so the likelihood ratio must agree.
        if squared and gain > 0:
            z = min(z, math.sqrt(len(own) * np.log(other.mean() / own.mean())))
        return cls(gain / other.mean(), z)


class Contest(NamedTuple):
    """A rival against the model under one question."""

    error: float  # the rival's
    own: float  # the model's, on the same rows
    gain: Gain  # over the model
    lead: Gain  # over a constant


@dataclass(frozen=True)
class Rival:
    settings: FitSettings
    words: str
    contests: dict[Answer, Contest]  # by the model's answers
    more_flexible: bool
    bar: float  # the normal score beyond which its gain is not chance
    partial: bool  # whether it was scored on only some of the rows


def linear_rivals(search: Search) -> Iterator[Rival]:
    """Yield the rivals that are weighted sums of terms, the simplest first."""
    job, loss = search.job, search.job.settings.loss
    for settings, words in _other_settings(search):
        terms = count_terms(job.data, settings, max(settings.degree, default=1))
        rows = np.sort(sample(len(job.data.train), max(LEAST_ROWS, ROWS_PER_TERM * terms)))
        data = replace(job.data, train=job.data.train[rows])
        folds = int(SPARE_SECONDS / seconds_to_fit(data, replace(settings, loss=loss)) / len(job.questions))
        # If all the rows show no further product, the folds are spared the search.
        products, own = settings.products or 0, job.settings.products or 0
        if folds < 3 or products > own >= len(
            select_products(data.train, data.schema.partners, products, str(loss))
        ):
            continue
        yield from _rival(search, settings, words, rows, folds - 1)


def tree_rivals(search: Search) -> Iterator[Rival]:
    """Yield scikit-learn's gradient boosting (Friedman, 2001), which finds steps and interactions."""
    job, data = search.job, search.job.data
    if len(data.train) < TREE_ROWS or data.schema.outputs > MOST_CLASSES:
        return
    name = f"sklearn.ensemble.HistGradientBoosting{'Regressor' if data.classes is None else 'Classifier'}"
    screen = TREE_INPUTS if data.schema.count(1) > 2 * TREE_INPUTS else None
    settings = replace(with_learner(default_model(job), name), params=TREES, screen=screen)
    rows = np.sort(sample(len(data.train), LEAST_ROWS))
    # Each class has trees of its own, and a column of many labels becomes many indicators.
    inputs = screen or data.schema.count(1) + MOST_INDICATORS * sum(
        each.is_label for each in data.schema.inputs
    )
    seconds = (
        data.schema.outputs * (TREE_SECONDS + TREE_SECONDS_A_CELL * inputs * len(rows)) * len(job.questions)
    )
    folds = int(np.clip(SPARE_SECONDS / seconds, 2, TREE_FOLDS))
    import_module("sklearn.ensemble")  # whose threads can be limited only once it is loaded
    with steady_arithmetic():
        found = list(_rival(search, settings, "boosted trees", rows, folds, merged=TREE_FOLDS))
    yield from found


def _rival(
    search: Search, settings: FitSettings, words: str, rows: Ints, folds: int, merged: int = 0
) -> Iterator[Rival]:
    """Yield the rival if it can be fitted. Its folds are `merged` into fewer, of which `folds` are scored."""
    job = search.job
    questions = {}
    for question in job.questions:
        own = question.folds.among(rows)
        count = own.labels.max() + 1
        if 0 < merged < count:
            own = replace(own, labels=own.labels * merged // count)
        questions[question] = replace(question, folds=own.last(folds))
    asked = [questions[each] for each in job.asked]
    data = replace(job.data, train=job.data.train[rows], test=None)
    try:
        rival_job = job_for(settings, data, job.splitter, list(questions.values()), asked)
        rival = run_search(rival_job, MOST_STRENGTHS[str(job.settings.loss)])
    except InputError:
        return
    pairs = zip(search.answers, rival.answers, strict=True)
    contests = {ours: _contest(job, ours, theirs, rows) for ours, theirs in pairs}
    yield Rival(
        settings,
        words,
        contests,
        more_flexible=_is_more_flexible(rival, search, min(each.error for each in contests.values())),
        bar=LINEAR_BAR if rival.chosen[0].linear else TREE_BAR,
        partial=len(rival.answers[0].rows) < len(search.answers[0].rows),
    )


def _contest(job: Job, ours: Answer, theirs: Answer, rows: Ints) -> Contest:
    """Compare the answers on the rows that the rival scored, which was given these training `rows`."""
    scored = theirs.rows if job.data.validation else rows[theirs.rows]
    own_errors = ours.errors[job.measure, np.searchsorted(ours.rows, scored)]
    errors = theirs.errors[job.measure]
    squared = job.data.classes is None
    gain = Gain.of(own_errors, errors, theirs.clusters, squared)
    lead = Gain.of(theirs.constant[job.measure], errors, theirs.clusters, squared)
    return Contest(errors.mean(), own_errors.mean(), gain, lead)


def _is_more_flexible(rival: Search, search: Search, rival_error: float) -> bool:
    """A model is too simple if it fits even its own rows worse than the rival predicts new ones.

    A tuned model is too simple also if the rival has terms that it lacks, or fits the training rows closer.
    """
    job = search.job
    theirs, their_place = rival.chosen
    ours, our_place = search.chosen
    training_error = ours.training[job.measure, our_place]
    if training_error > rival_error:
        return True
    more_products = (rival.job.given.products or 0) > (job.given.products or 0)
    richer = not theirs.linear or more_products or theirs.candidate.degree > ours.candidate.degree
    closer = theirs.training[job.measure, their_place] < training_error
    return _is_tuned(job) and bool(richer or closer)


def _is_tuned(job: Job, **freed: Any) -> bool:
    """Say whether the model is the default one but for its terms, and for the grids that are `freed`."""
    default = default_model(job)
    bare = replace(job.given, basis=default.basis, degree=(), products=None, selector=None, **freed)
    return bare == default and job.given.selector in (None, FOLDS_SELECTOR)


def _other_settings(search: Search) -> Iterator[tuple[FitSettings, str]]:
    """Yield each rival and its description, the simplest first."""
    job, schema, default = search.job, search.job.data.schema, default_model(search.job)
    given, name, chosen = job.given, default.learner[0], search.chosen[0]
    own, *more = given.learner
    penalised = issubclass(job.kinds[0], Penalised) and not isinstance(own, Supplied)
    if penalised and not more and (given.lambda_ or given.budget):
        freed = replace(
            given, lambda_=(), budget=(), degree=job.settings.degree, selector=None, validation_size=None
        )
        yield freed, f"{own} with λ chosen for it"
    if not schema.has_terms:
        return
    tuned = _is_tuned(job, lambda_=(), budget=()) and not given.products
    searched = {(each.basis, each.candidate.degree) for each in search.fitted if tuned}
    degree = chosen.candidate.degree if chosen.basis == default.basis else 1
    for other in sorted({1, 2, 3, degree - 1, degree + 1} - {-1, 0}):
        small = schema.count(other - 1) < schema.count(other) <= MOST_TERMS[str(job.settings.loss)]
        if (small or other == 1) and (default.basis, other) not in searched:
            yield replace(default, degree=(other,)), f"{name} of degree {other}"
    for size in (BASIS_SIZE, 3 * BASIS_SIZE) if schema.is_curve else (BASIS_SIZE,):
        curved = replace(default, basis=CURVED_BASIS, degree=(size,))
        if (CURVED_BASIS, size) not in searched and count_terms(job.data, curved, size) > schema.count(1):
            yield curved, f"{name} on splines of {size + 1} knots"
    products = max(PRODUCTS, 2 * (given.products or 0))
    if not schema.is_curve and products <= MOST_PRODUCTS and schema.outputs <= MOST_CLASSES:
        # Among many inputs for the rows, a penalty on squares would shrink a few products to nothing.
        if schema.count(1) > max(len(job.data.train) / 4, 2 * PRODUCTS):
            name = SPARSE_LEARNER
        yield (
            replace(with_learner(default, name), products=products),
            f"{name} with up to {products} products",
        )
