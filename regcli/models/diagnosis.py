"""Overfitting, underfitting or neither.

Training, held-out and constant errors show overfitting and a model that has learnt nothing. They cannot
tell a line through a curve from a line through noise, so well-braked rivals of nearby degrees are tried.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from regcli.config.settings import FitSettings
from regcli.learners.catalogue import make_learner
from regcli.models.design import Design, Rows, Units
from regcli.models.fitter import Fitter
from regcli.models.posed import Posed
from regcli.models.schema import Schema
from regcli.models.search import Search, reported
from regcli.models.strengths import lambda_grid
from regcli.models.terms import Terms, count_terms
from regcli.selection.contest import Contest
from regcli.selection.errors import Error
from regcli.selection.folds import cut

Verdict = Literal["overfitting", "underfitting", "nothing learnt", "neither"]

WIDE_GAP = 1.5  # held-out over training error
NOTICEABLE = 0.05  # of the constant's error; also the least gain from more data that counts as help
CLEARLY_LOWER = 0.9
BEYOND_LUCK = 10  # twice a log-likelihood ratio that the best of a grid seldom reaches on pure noise
EXACT = 1e-20  # of the constant's error
RIVAL_ROWS, RIVAL_TERMS, RIVAL_FOLDS, RIVAL_LAMBDAS = 2000, 130, 5, 10


@dataclass(frozen=True)
class Rival:
    degree: int
    error: float  # cross-validated
    ceiling: float  # two standard errors higher


@dataclass(frozen=True)
class Diagnosis:
    verdict: Verdict
    measure: Error
    training: float
    held_out: float
    constant: float
    better: Rival | None  # a rival that bears the verdict out
    tried: int  # the highest degree among the rivals; 0 if there were too many inputs for any
    data_gain: float  # the share of the held-out error that more data could remove
    exact: bool = False


def diagnose(search: Search, seed: int) -> Diagnosis:
    classes_by_sign = search.loss == "squared" and len(search.measures) > 1
    measure = "error-rate" if classes_by_sign else search.score
    errors, (fitter, at) = search.errors[measure], search.chosen
    training, held_out = float(errors.training[search.index]), float(errors.held_out[search.index])
    constant = errors.constant
    if held_out <= EXACT * constant:
        return Diagnosis("neither", measure, training, held_out, constant, None, 0, 0.0, exact=True)
    rows = _sample(search, seed)
    rivals = list(_rivals(search, rows, measure))
    best = min(rivals, key=lambda rival: rival.ceiling, default=Rival(0, np.inf, np.inf))
    own = reported(measure) * fitter.judged_by(measure).mean_errors_on(fitter.solution.weights[[at]], rows)[0]
    gap = held_out - training
    wide = not held_out <= WIDE_GAP * training  # a held-out error that does not exist is wide too
    verdict: Verdict = "neither"
    better = None
    if own > EXACT * constant and best.ceiling < CLEARLY_LOWER * min(own, held_out):
        verdict = "underfitting"
        better = next(
            rival for rival in sorted(rivals, key=lambda rival: rival.degree) if rival.error <= best.ceiling
        )
    elif wide and (not gap <= NOTICEABLE * constant or best.ceiling < held_out / 2):
        verdict, better = "overfitting", best if best.ceiling < CLEARLY_LOWER * held_out else None
    elif not _beats_constant(measure, held_out, constant, search.scheme.scored):
        verdict = "nothing learnt"
    # With more rows the two errors meet, about half way for a fit that is linear in y.
    gain = gap / 2 / held_out if held_out > 0 else 0.0
    tried = max((rival.degree for rival in rivals), default=0)
    return Diagnosis(verdict, measure, training, held_out, constant, better, tried, gain)


def _beats_constant(measure: Error, held_out: float, constant: float, rows: int) -> bool:
    if measure == "squared":
        return bool(rows * np.log(constant / held_out) > BEYOND_LUCK)
    if measure == "log-loss":
        return rows * (constant - held_out) > BEYOND_LUCK
    return (
        held_out < constant
        and rows * (constant - held_out) ** 2 > BEYOND_LUCK * constant * (1 - constant) / 2
    )


def _sample(search: Search, seed: int) -> Rows:
    train, rng = search.data.train, np.random.Generator(np.random.PCG64(seed))
    return train[rng.choice(len(train), min(len(train), RIVAL_ROWS), replace=False)]


def _rivals(search: Search, rows: Rows, measure: Error) -> Iterator[Rival]:
    schema, degree, loss = search.data.schema, search.chosen[0].posed.degree, search.settings.loss
    settings, units = FitSettings(loss=loss), Units.of(rows.x, centred=True)
    folds = cut(
        np.arange(len(rows)), min(RIVAL_FOLDS, len(rows)), rows.y > 0 if schema.target.levels else None
    )
    for terms, degrees in _rival_terms(schema, degree):
        design = Design(rows, terms, units, loss == "squared", folds)
        for each in degrees:
            posed = Posed(design, each, settings)
            grid = FitSettings(lambda_=lambda_grid("ridge", settings, posed.problem, RIVAL_LAMBDAS))
            choice = Contest([Fitter(posed, make_learner("ridge", grid, str(loss)), measure)], folds).cv()
            error, se = (
                reported(measure) * float(v[0, choice.index[0]]) for v in (choice.score.mean, choice.score.se)
            )
            if np.isfinite(error):
                yield Rival(each, error, error + 2 * se)


def _rival_terms(schema: Schema, degree: int) -> Iterator[tuple[Terms, list[int]]]:
    """Use all monomials while they are few, and then the powers of single inputs."""
    wanted = sorted({1, 2, 3, max(degree, 1), degree + 1, degree + 2})
    numbers, indicators = schema.widths
    crossed = [each for each in wanted if count_terms(numbers, indicators, each) <= RIVAL_TERMS]
    powers = [each for each in wanted[len(crossed) :] if numbers * each + sum(indicators) < RIVAL_TERMS]
    for degrees, cross in ((crossed, True), (powers, False)):
        if degrees:
            yield Terms.up_to(degrees[-1], schema.partners, cross), degrees
