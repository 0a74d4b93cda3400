"""The remarks below a fit's tables, its warnings, and the account of its columns in summary.md."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from regcli.bases.base import Domain
from regcli.bases.registry import make_basis
from regcli.config.errors import InputError
from regcli.fitting.diagnosis import Diagnosis
from regcli.fitting.job import plan
from regcli.fitting.schema import class_of
from regcli.fitting.scores import ClusteredMean, wilson
from regcli.fitting.search import Search, run_search
from regcli.fitting.trials import EXACT, Fitted
from regcli.learners.base import Fault
from regcli.selection.splits import Holdout, KFold
from regcli.tables.words import counted, listed, number, percent, setting, symbol

WIDE_GAP = 1.5  # one error over another, from which it is worth a remark
MOST_NAMED = 40  # columns in one list of summary.md
_ASKED_FOR = ("excluded", "not named by --x", "it splits the rows", "it groups the rows")


def shown(value: float, rate: int, digits: int = 3) -> str:
    """The second measure is a rate, so a measure's place will do for `rate`."""
    return "none" if math.isnan(value) else percent(value) if rate else number(value, digits)


def described(fitted: Fitted) -> str:
    """Name a candidate, as in "ridge of degree 2" or "lasso on splines of 8 knots"."""
    name, settings = setting("learner", fitted.learner.name), fitted.learner.settings
    if fitted.learner.takes_inputs:
        return name
    basis = make_basis(settings, fitted.candidate.degree, Domain())
    if basis.polynomial:
        return f"{name} of {basis.describe()}{' with products' if getattr(settings, 'products', 0) else ''}"
    if isinstance(settings.basis, tuple):
        return f"{name} on {counted(basis.size, 'formula')}"
    return f"{name} on {f'{basis.unit}s of ' if basis.smooths else ''}{basis.describe()}"


def notes(diagnosis: Diagnosis) -> Iterator[str]:
    """Yield the lines below the tables, the most urgent first."""
    search, data = diagnosis.search, diagnosis.search.job.data
    (fitted, at), found = search.chosen, search.main.summary
    yield from _leak(diagnosis)
    yield _model(search)
    if math.isfinite(found.get("auc", math.nan)):
        auc, recall, precision = (shown(found[key], key != "auc") for key in ("auc", "recall", "precision"))
        positive = data.schema.target.labels[1]
        yield f'For "{positive}" on new rows: AUC {auc}, recall {recall}, precision {precision}.'
    if diagnosis.verdict not in ("nothing-to-learn", "predicts-nan"):
        yield from _gap(search)
    yield from _absent_classes(search)
    yield from (f"{kind.capitalize()}: {detail}." for kind, _, detail in diagnosis.checks if kind != "leak")
    if _test_is_unlike(search):
        yield "The test error is far above the range, so the test rows are unlike the training rows."
    for key, value in ({"degree": fitted.candidate.degree} | fitted.candidate.strength(at)).items():
        given, floors = search.job.given.values(key), (0, 1) if key == "degree" else (0,)
        if len(given) > 1 and value in (min(given), max(given)) and value not in floors:
            end = "upper" if value == max(given) else "lower"
            yield f"The best {symbol(key)} lies at the {end} end of its grid, so a better one may lie beyond."
    yield from (f"{names}: {remark}." for names, remark in _by_value(data.remarks, 4) if "missing" in remark)
    for names, why in _by_value(data.left_out, 4):
        if why not in _ASKED_FOR:
            yield f"Left out: {names} ({why.partition(';')[0]})."
    yield from (f"Note: {note}." for note in (*getattr(fitted.candidate, "notes", ()), *data.notes))


def _leak(diagnosis: Diagnosis) -> Iterator[str]:
    job, leaks = diagnosis.search.job, [each for each in diagnosis.checks if each.check == "leak"]
    if not leaks:
        return
    names = [each.column for each in leaks]
    what = leaks[0].detail if len(names) == 1 else f"{listed(names, 4)} each predict y almost perfectly"
    line = f"Possible leak: {what}. That is fine if it is known before {job.data.schema.target.name} is."
    with suppress(InputError):  # the model may need the column
        if data := job.data.without(names):
            search = run_search(plan(job.given, data, job.splitter.seed))
            rate, errors = len(job.scorer.measures) - 1, search.worst(search.shown).errors
            measure = "error rate" if rate else "error"
            line += f" Without it the {measure} on new rows is {shown(errors[rate].mean(), rate)}."
    yield line


def _model(search: Search) -> str:
    (fitted, at), job = search.chosen, search.job
    words, split = [described(fitted)], job.selector.split
    if (weights := fitted.weights) is not None:
        zeros = np.count_nonzero(~weights[at, :, 1:].any(axis=0))
        words[0] += (
            f" ({counted(len(fitted.data.gamma), 'term')}{f', {zeros:,} with weight 0' if zeros else ''})"
        )
        words[0] = f"logistic {words[0]}" if fitted.learner.loss == "logistic" else words[0]
    words += [f"{symbol(key)} = {number(value, 6)}" for key, value in fitted.candidate.strength(at).items()]
    if (
        (lam := fitted.strengths.get("lambda")) is not None
        and lam[at]
        and "lambda" not in fitted.learner.grid
    ):
        words.append(f"which acts as λ = {number(lam[at], 6)}")
    if (
        pooled := [each.name for each in job.data.schema.inputs if each.pooled]
    ) and not fitted.learner.takes_inputs:
        words.append(f"with an offset for each {listed(pooled, 4)}")
    model = f"Model: {', '.join(words)}, on {counted(len(job.data.train), 'row')}."
    phrase = job.selector.phrase
    if isinstance(split, Holdout):
        phrase += f" on {counted(len(job.data.validation or ()) or split.held(len(job.data.train)), 'row')}"
    elif isinstance(split, KFold) and len(search.deciding) == 1:
        phrase += f" on {len(search.main.question.folds.held)} folds"
    by = f"{phrase}, by the error rate" if job.score else phrase
    return f"{model} It was chosen from {len(search.places):,} fits by {by}." if search.places[1:] else model


def _gap(search: Search) -> Iterator[str]:
    """Compare the training error with that on rows like these.

    With d parameters and n rows, a linear model's two errors are about σ²·(1 ∓ d/n). So with endless rows
    both would end halfway between them.
    """
    (fitted, at), measure, answer = search.chosen, search.job.measure, search.answers[0]
    training, new = fitted.training[measure, at], answer.errors[measure].mean()
    if not EXACT * answer.constant[measure].mean() < new < math.inf:
        return
    gap = f"The held-out error is {shown(max(new - training, 0), measure, 2)} above the training error"
    share = round(max(1 - training / new, 0) / 2, 2)
    gain = f"about {percent(share)}" if share else "under 1 %"
    yield f"{gap}; more rows could lower it by {gain}." if fitted.linear else f"{gap}."


def _absent_classes(search: Search) -> Iterator[str]:
    job, labels, held = search.job, search.job.data.schema.target.labels, search.job.data.validation
    if isinstance(split := job.selector.split, Holdout) and held is None:
        held = job.data.train[
            job.splitter.holdout(search.main.question.folds, split.held(len(job.data.train))).held[0]
        ]
    if held and labels and len(absent := np.setdiff1d(np.arange(len(labels)), class_of(held.y))):
        which = listed([f'"{labels[at]}"' for at in absent], 3).replace(" and ", " or ")
        rate = search.scores.mean[1, search.index]
        yield (
            f"No held-out row is {which}, so the choice never saw that class; {percent(rate)} errors in "
            f"{counted(len(held), 'row')} allow up to {percent(wilson(rate, len(held))[1])}."
        )


def _test_is_unlike(search: Search) -> bool:
    """Say whether the test error is far above the range of every answer, beyond its own chance."""
    if (rows := search.job.data.test) is None:
        return False
    errors = search.job.scorer.among(rows.y).errors(search.signal(rows, search.index), rows.y)[-1, :, 0]
    test = ClusteredMean.of(errors, np.arange(len(rows)))
    measure = len(search.job.scorer.measures) - 1
    highest = max(each.range(measure)[1] + EXACT * each.constant.mean() for each in search.shown)
    return bool(test.value - 2 * test.se > WIDE_GAP * highest)


def warnings(search: Search) -> Iterator[str]:
    yield from search.job.data.warnings
    warned = sum((each.candidate.warnings for each in search.fitted), Counter[str]())
    yield from (f"{text} ({counted(count, 'time')})" for text, count in warned.items())
    if failed := sum(
        np.count_nonzero(each.fits.fault == Fault.UNCONVERGED) for each in search.fitted if each.linear
    ):
        yield f"{counted(int(failed), 'fit')} did not converge and could not be chosen; see fit.csv"
    fitted, at = search.chosen
    if fitted.fits.fault[at] == Fault.SINGULAR and not any(_terms(search)):
        yield "float64 cannot tell the terms apart, so weights are unsure; raise --lambda or lower --degree"


def details(search: Search) -> tuple[str, str]:
    """Return paragraphs on how the columns were read, and on terms that need a remark."""
    return "\n".join(_columns(search)), "\n".join(_terms(search))


def _by_value(by_column: dict[str, str], most: int) -> Iterator[tuple[str, str]]:
    for value in dict.fromkeys(by_column.values()):
        yield listed([name for name, each in by_column.items() if each == value], most), value


def _columns(search: Search) -> Iterator[str]:
    data, schema, target = search.job.data, search.job.data.schema, search.job.data.schema.target
    yield f"Read {listed([counted(len(rows), f'{name} row') for name, rows in data.sets.items()])}."
    kind = f"classes: {listed(target.labels, MOST_NAMED)}" if target.levels else "numbers"
    if len(target.levels) == 2:
        kind = f"two classes: {target.labels[1]} is positive and {target.labels[0]} negative"
    if target.levels and not target.is_text and search.job.given.task is None:
        kind += "; --task regression fits them as numbers"
    yield f"y: {target.name}, {kind}"
    for dates, kind in (False, "numbers"), (True, "dates, as days since 1970"):
        if names := [each.name for each in schema.inputs if not each.levels and each.dates == dates]:
            yield f"{kind}: {listed(names, MOST_NAMED)}"
    for each in schema.inputs:
        if each.is_label:
            yield f"labels: {each.name}, with {counted(len(each.levels), 'level')}"
        elif each.levels:
            others = f", against {listed(each.labels[1:], 8)}" if len(each.levels) > 1 else ""
            yield f"categories: {each.name}, with the baseline {each.labels[0]}{others}"
    yield from (f"left out: {names} ({why})" for names, why in _by_value(data.left_out, MOST_NAMED))
    yield from (f"{names}: {remark}" for names, remark in _by_value(data.remarks, MOST_NAMED))


def _terms(search: Search) -> Iterator[str]:
    fitted, at = search.chosen
    if not fitted.linear:
        return
    scaled = fitted.linear[0].scaled
    inputs = scaled.design.schema.input_names
    if constant := scaled.terms.names(inputs, scaled.constant):
        verb = "is constant in the training rows, so its" if len(constant) == 1 else "are constant, so each"
        yield f"Note: {listed(constant, 8)} {verb} weight is 0."
    unpenalised = "lambda" in fitted.learner.grid and fitted.strengths["lambda"][at] == 0
    smallest = "; of the many weights that fit equally well, these are the smallest" if unpenalised else ""
    if collinear := scaled.terms.names(inputs, scaled.first + np.flatnonzero(scaled.collinear)):
        yield f"Note: the columns {listed(collinear, 8)} are linearly dependent{smallest}."
    elif len(scaled.terms) > scaled.whole.points:
        yield f"Note: there are more terms ({len(scaled.terms):,}) than rows{smallest}."
