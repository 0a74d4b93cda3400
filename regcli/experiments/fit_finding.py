"""What a fit found, in plain words."""

from collections.abc import Iterator

import numpy as np

from regcli.experiments.fit_notes import edges
from regcli.experiments.fit_tables import prefix
from regcli.experiments.wording import counted, number, percent, symbol
from regcli.models.diagnosis import NOTICEABLE, WIDE_GAP, Diagnosis
from regcli.models.search import Search
from regcli.selection.errors import Error
from regcli.tables.table import Table

MEASURES: dict[Error, str] = {
    "squared": "Mean squared error",
    "log-loss": "Deviance (twice the log-loss)",
    "error-rate": "Error rate",
}


def finding(search: Search, fits: Table, diagnosis: Diagnosis) -> Iterator[str]:
    yield " ".join([_choice(search, fits), *edges(search)])
    yield "\n".join(_errors(search, len(fits["chosen"])))
    if search.data.test is not None:
        yield _test(search)
    sentences = _verdict(diagnosis, search), _unbraked(fits, diagnosis), _more_data(diagnosis)
    yield " ".join(filter(None, sentences))


def _choice(search: Search, fits: Table) -> str:
    fitter, at = search.chosen
    learner, count, scheme = fitter.learner, len(fits["chosen"]), search.scheme
    grid = [f"{symbol(key)} = {number(values[at], 6)}" for key, values in learner.grid.items()]
    if "budget" in learner.grid:
        grid.append(f"which acts as λ = {number(fits['lambda'][search.index], 6)}")
    terms = counted(len(fitter.problem.gamma), "term")
    if zeros := np.count_nonzero((fitter.solution.scaled[at] == 0)[1:]):
        terms += f", {zeros:,} of them with weight 0"
    model = (
        f"{'logistic ' * (learner.loss == 'logistic')}{learner.name}, degree {fitter.posed.degree} ({terms})"
    )
    if count == 1:
        return f"Fitted {', '.join([model, *grid])}."
    way = {"evidence": "the evidence", "one-se": f"the one-standard-error rule on {scheme.words}"}
    by = way.get(scheme.selector, scheme.words) + " on the error rate" * (search.score == "error-rate")
    return f"Chose {', '.join([model, *grid])}, from {count:,} fits, by {by}."


def _errors(search: Search, count: int) -> Iterator[str]:
    for error, errors in search.errors.items():
        held_out, se = errors.held_out[search.index], errors.held_out_se[search.index]
        spread = f" ± {_shown(se, error, 2)}" if np.isfinite(se) else ""
        yield (
            f"{MEASURES[error]}: {_shown(errors.training[search.index], error)} in training, "
            f"{_shown(held_out, error)}{spread} held out, {_shown(errors.constant, error)} for a constant model."
        )
    source = f"Held-out errors come from {search.scheme.words}"
    if count == 1 or search.scheme.selector == "evidence":
        yield f"{source}."
    else:
        remedy = "; --test or --split gives one" * (search.data.test is None)
        yield f"{source}. They chose the model, so they flatter it and are not a test error{remedy}."


def _test(search: Search) -> str:
    parts = [
        f"{MEASURES[error].split(' (')[0].lower()} {_shown(errors.test[search.index], error, 6)}"
        for error, errors in search.errors.items()
        if errors.test is not None
    ]
    return f"On the test rows, which had no say in the choice: {', '.join(parts)}."


def _verdict(diagnosis: Diagnosis, search: Search) -> str:
    better, degree = diagnosis.better, search.chosen[0].posed.degree
    if diagnosis.verdict == "overfitting":
        return f"Diagnosis: overfitting. {_gap(diagnosis)} {_cure(diagnosis, search)}".rstrip()
    if diagnosis.verdict == "underfitting":
        assert better is not None
        remedy = f"Try --degree 1:{better.degree}." if better.degree > degree else "Try a weaker brake."
        return (
            f"Diagnosis: underfitting. The model misses a pattern: {_rival(diagnosis)}, "
            f"below even this model's training error. {remedy}"
        )
    if diagnosis.verdict == "nothing learnt":
        tried = f", and rivals up to degree {diagnosis.tried} find no more" * (diagnosis.tried > degree)
        return (
            "Diagnosis: underfitting, or there is nothing to learn. On held-out rows the model is not clearly "
            f"better than a constant{tried}: these inputs may say nothing about y."
        )
    removed = percent(1 - diagnosis.held_out / diagnosis.constant)
    tried = f"Rivals up to degree {diagnosis.tried} do no better." if diagnosis.tried > degree else ""
    if diagnosis.tried <= degree and not diagnosis.exact:
        tried = "With so many inputs, higher degrees were not tried."
    return (
        f"Diagnosis: neither overfitting nor underfitting. On held-out rows the model removes {removed} of a "
        f"constant's error, and about as much as in training. {tried}"
    ).rstrip()


def _gap(diagnosis: Diagnosis) -> str:
    if np.isnan(diagnosis.held_out):
        return "Without a few of the rows no fit exists, so the model rests on those rows."
    worse = ", and worse than a constant's" * bool(diagnosis.held_out > diagnosis.constant)
    if diagnosis.held_out > 1000 * diagnosis.training:
        return f"The held-out error is far above the training error{worse}."
    return f"The held-out error is {number(diagnosis.held_out / diagnosis.training, 2)} times the training error{worse}."


def _cure(diagnosis: Diagnosis, search: Search) -> str:
    if diagnosis.better is None:
        return ""
    given = [
        f"--{key}"
        for key, values in (("lambda", search.given.lambda_), ("degree", search.given.degree))
        if values
    ]
    remedy = f"; leave out or widen {' and '.join(given)} to have such a model chosen" if given else ""
    return f"By contrast, {_rival(diagnosis)}{remedy}."


def _rival(diagnosis: Diagnosis) -> str:
    assert diagnosis.better is not None
    error = _shown(diagnosis.better.error, diagnosis.measure, 3)
    return f"a tuned ridge of degree {diagnosis.better.degree} has a held-out error of {error}"


def _unbraked(fits: Table, diagnosis: Diagnosis) -> str:
    """Say what the choice avoided, if the freest fit in the grid overfits."""
    name, measure = prefix(diagnosis.measure), diagnosis.measure
    freest = np.lexsort([-fits["degree"], fits["e_in"]])[0]
    training, held_out = fits[f"{name}_in"][freest], fits[f"{name}_val"][freest]
    if diagnosis.exact or not held_out > max(WIDE_GAP * training, (1 + 2 * NOTICEABLE) * diagnosis.held_out):
        return ""
    return (
        f"The least restrained fit, of degree {fits['degree'][freest]}, "
        f"overfits{' more' * (diagnosis.verdict == 'overfitting')}: "
        f"{_shown(training, measure, 3)} in training and {_shown(held_out, measure, 3)} held out."
    )


def _more_data(diagnosis: Diagnosis) -> str:
    if diagnosis.verdict == "overfitting":
        return "More data would help."
    if diagnosis.verdict == "underfitting":
        return "More data would not cure that."
    if diagnosis.verdict == "nothing learnt":
        return "More data would help only if there is a faint pattern to find."
    if diagnosis.data_gain < NOTICEABLE:
        return "More data would hardly help this model."
    share = f"{100 * diagnosis.data_gain:.0f} %"
    return f"More data would help a little: closing the gap to the training error is worth about {share}."


def _shown(value: float, error: Error, digits: int = 4) -> str:
    if np.isnan(value):
        return "none"
    return f"{number(100 * value, min(digits, 4))} %" if error == "error-rate" else number(value, digits)
