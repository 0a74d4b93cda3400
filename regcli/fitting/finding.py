"""What a fit found, in plain words: one screen to print, and the rest for summary.md."""

import math
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from regcli.config.declaration import attribute, declared
from regcli.config.dump import PATHS
from regcli.config.fit import FitSettings
from regcli.config.grids import Grid
from regcli.fitting.diagnosis import Diagnosis
from regcli.fitting.schema import class_of, listed
from regcli.fitting.scores import MEASURES, ClusteredMean, wilson
from regcli.fitting.search import EXACT, NewRows, Search, plan, run_search, validation_rows
from regcli.fitting.splits import FOLDS
from regcli.learners.base import Fault
from regcli.learners.penalised import Penalised
from regcli.tables.table import Floats, Ints
from regcli.tables.words import aligned, counted, number, percent, plus_minus, shown_path, symbol

LINES, COLUMNS = 22, 80  # of a terminal, less the folder's name and the prompt
WIDE_GAP = 1.5  # one error over another, from which it is worth a remark
MOST_NAMED = 40  # columns in one list of summary.md
VERDICTS = {
    "overfitting": "Overfitting: a more restrained model does clearly better on new rows.",
    "underfitting": "Underfitting: a more flexible model does clearly better on new rows.",
    "nothing-to-learn": "Nothing to learn: on new rows no model tried is clearly better than a constant.",
    "well-fitted": "Well fitted: no simpler or more flexible model tried does better on new rows.",
    "cannot-tell": "Cannot tell: {}.",
}
_ASKED_FOR = ("excluded", "not named by --x", "it splits the rows", "it groups the rows")
_COMMAND = "    regcli fit "


def finding(diagnosis: Diagnosis) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the paragraphs that are printed, and those that follow them in summary.md."""
    search, notes = diagnosis.search, list(_notes(diagnosis))
    printed = [*_verdict(diagnosis), _errors(search)]
    room = LINES - sum(_height(each) + 1 for each in printed) - 1
    shown = int(np.count_nonzero(np.cumsum(list(map(_height, notes))) <= room))
    more = f"{counted(len(notes) - shown, 'more note')} and the" if notes[shown:] else "The"
    printed.append("\n".join([*notes[:shown], f"{more} details are in summary.md."]))
    columns, terms = "\n".join(_columns(search)), "\n".join(_terms(search))
    details = "\n".join(notes[shown:]), *_rivals(diagnosis), columns, terms
    return tuple(printed), tuple(filter(None, details))


def as_typed(paragraph: str, settings: FitSettings) -> str:
    """Give a command's files their paths from the working folder. A saved finding has only their names."""
    if not paragraph.startswith(_COMMAND):
        return paragraph
    words = shlex.split(paragraph.removeprefix(_COMMAND))
    for key in PATHS:
        if path := getattr(settings, key):
            words[0 if key == "file" else words.index(f"--{key}") + 1] = shown_path(Path(path))
    return _COMMAND + shlex.join(words)


def warnings(search: Search) -> Iterator[str]:
    yield from search.job.data.warnings
    faults, scaled = np.hstack([each.fits.fault for each in search.fitted]), search.chosen[0].fits.scaled
    if unconverged := np.count_nonzero(faults == Fault.UNCONVERGED):
        yield f"{counted(int(unconverged), 'fit')} did not converge and could not be chosen; see fit.csv"
    has_note = scaled.whole.points < len(scaled.terms) or len(scaled.constant) or scaled.collinear.any()
    if faults[search.index] == Fault.SINGULAR and not has_note:
        yield "float64 cannot tell the terms apart, so weights are unsure; raise --lambda or lower --degree"


def _height(text: str) -> int:
    return sum(math.ceil(max(len(line), 1) / COLUMNS) for line in text.split("\n"))


def _shown(value: float, rate: int, digits: int = 3) -> str:
    """The second measure is a rate, so a measure's place will do for `rate`."""
    return "none" if math.isnan(value) else percent(value) if rate else number(value, digits)


def _verdict(diagnosis: Diagnosis) -> list[str]:
    search, best = diagnosis.search, diagnosis.best
    lines = [_leak(diagnosis)] if diagnosis.leaks else []
    lines.append(VERDICTS[diagnosis.verdict].format(diagnosis.doubt))
    # Drifting series are apt to favour more terms by chance, so a doubtful lead is no advice there.
    if not best or (search.job.folds.by == "time" and not best.wins):
        return ["\n".join(lines)]
    error, own = _shown(best.error, search.job.measure), _shown(best.own, search.job.measure)
    sample = f" on {best.sample:,} rows" if best.sample else ""
    lines.append(f"{best.words[0].upper()}{best.words[1:]} has an error of {error}{sample}, against {own}")
    if best.wins or (best.doubt and best.gain.sure):
        return ["\n".join(lines) + ":", _command(best.settings, search.job.seed)]
    return ["\n".join(lines) + "."]


def _leak(diagnosis: Diagnosis) -> str:
    search, names, without = diagnosis.search, [each.column for each in diagnosis.leaks], ""
    what = diagnosis.leaks[0].detail if len(names) == 1 else f"{listed(names, 4)} each all but give y away"
    if data := search.job.data.without(names):
        new = run_search(plan(search.job.given, data, search.job.folds, search.job.seed)).new
        rate = len(new.errors) - 1
        measure, error = "error rate" if rate else "error", _shown(new.mean(rate).value, rate)
        without = f" Without {listed(names, 4)} the {measure} on new rows is {error}."
    return f"Leak: {what}.{without} Unless that is a law of nature, use --exclude."


def _command(settings: FitSettings, seed: int) -> str:
    """Return the command, or for arrays the call, that has these settings."""
    default, words = FitSettings(), {}
    for key, setting in declared(FitSettings, "fit").items():
        value: Any = getattr(settings, attribute(key))
        if value != getattr(default, attribute(key)) and setting.applies(settings):
            if isinstance(value, tuple):
                value = ",".join(
                    setting.kind.pieces(value) if isinstance(setting.kind, Grid) else map(str, value)
                )
            words[key] = Path(value).name if key in PATHS else value
    words |= {"seed": seed} if seed else {}
    if "file" not in words:
        spelt = {key: key if key in PATHS else repr(value) for key, value in words.items()}
        spelt |= {"degree": words["degree"]} if words.get("degree", "").isdecimal() else {}
        keywords = [f"{attribute(key)}={value}" for key, value in spelt.items()]
        return f"    regcli.fit({', '.join(['X' if 'y' in words else 'X, y', *keywords])})"
    flags = [words.pop("file")]
    for key, value in words.items():
        flag = ("--no-" if value is False else "--") + key.replace("_", "-")
        flags += [flag] if isinstance(value, bool) else [flag, str(value)]
    return _COMMAND + shlex.join(flags)


def _errors(search: Search) -> str:
    rows, new = [["", "training", "new rows", "test", "a constant"]], search.new
    for at, measure in enumerate(search.job.scorer.measures):
        if measure == "squared" and search.job.data.classes is not None:
            continue
        name = "Balanced error" if at and search.job.scorer.balanced else MEASURES[measure].partition(" (")[0]
        training = _shown(search.training[at, search.index], at)
        test = "" if search.test is None else _shown(search.test[at, search.index], at, 5)
        rows.append([name, training, _uncertain(new, at), test, _shown(new.constant[at].mean(), at)])
    return aligned(rows)


def _uncertain(new: NewRows, rate: int) -> str:
    if math.isnan((mean := new.mean(rate)).value):
        return "none"
    if not rate:
        return plus_minus(mean.value, mean.se)
    low, high = _interval(new.errors[rate], new.clusters)
    return f"{percent(mean.value)} ({percent(round(low, 3)).removesuffix(' %')} to {percent(high)})"


def _interval(errors: Floats, clusters: Ints | None) -> tuple[float, float]:
    """Wilson's interval, on as many rows as would give the standard error that was found."""
    mean = ClusteredMean.of(errors, clusters)
    if (spread := mean.value * (1 - mean.value)) > 0 and mean.se > 0:
        return wilson(mean.value, min(len(errors), spread / mean.se**2))
    return wilson(mean.value, mean.clusters if mean.clusters > FOLDS else len(errors))


def _notes(diagnosis: Diagnosis) -> Iterator[str]:
    """Yield the lines below the table of errors, the most urgent first."""
    search, data, found = diagnosis.search, diagnosis.search.job.data, diagnosis.search.new.summary
    target, (fitter, at) = data.schema.target, search.chosen
    if math.isfinite(rmse := found.get("rmse_new", math.nan)):
        yield f"New predictions of {target.name} are off by about {number(rmse)} (root mean square)."
    if math.isfinite(found.get("auc", math.nan)):
        auc, recall, precision = (_shown(found[key], key != "auc") for key in ("auc", "recall", "precision"))
        yield f'For "{target.labels[1]}" on new rows: AUC {auc}, recall {recall}, precision {precision}.'
    if diagnosis.shuffled:
        shuffled = _shown(diagnosis.shuffled.errors[search.job.measure].mean(), search.job.measure)
        yield f"Folds: {diagnosis.splitter.why}. Shuffled rows (--folds-by rows) read {shuffled}."
    yield from _absent_classes(search)
    yield from (f"{kind.capitalize()}: {detail}." for kind, _, detail in diagnosis.checks if kind != "leak")
    if _test_is_unlike(search):
        yield "The test error is far above that, so the test rows are unlike the training rows."
    yield _model(search)
    for key, value in ({"degree": fitter.fits.scaled.degree} | fitter.candidate.strength(at)).items():
        given, floors = search.job.given.values(key), (0, 1) if key == "degree" else (0,)
        if len(given) > 1 and value in (min(given), max(given)) and value not in floors:
            end = "upper" if value == max(given) else "lower"
            yield f"The best {symbol(key)} lies at the {end} end of its grid, so a better one may lie beyond."
    yield from (f"{names}: {remark}." for names, remark in _by_value(data.remarks, 4) if "missing" in remark)
    for names, why in _by_value(data.left_out, 4):
        if why not in _ASKED_FOR:
            yield f"Left out: {names} ({why.partition(';')[0]})."
    yield from (f"Note: {note}." for note in data.notes)
    training, new = search.training[search.job.measure, search.index], search.new.mean(search.job.measure)
    wide = new.value - 2 * new.se > training and new.value > WIDE_GAP * training and not diagnosis.exact
    learns = fitter.fits.weights is not None and diagnosis.verdict != "nothing-to-learn"
    if wide and learns and search.job.folds.by != "time":
        yield "The error on new rows is well above that in training, so more rows would help."


def _absent_classes(search: Search) -> Iterator[str]:
    held, labels = validation_rows(search.job), search.job.data.schema.target.labels
    if held and labels and len(absent := np.setdiff1d(np.arange(len(labels)), class_of(held.y))):
        which = listed([f'"{labels[at]}"' for at in absent], 3).replace(" and ", " or ")
        which = "positive" if len(labels) == 2 and absent[0] else which
        rate = search.scores.mean[1, search.index]
        yield (
            f"No held-out row is {which}, so the choice never saw that class; {percent(rate)} errors in "
            f"{counted(len(held), 'row')} allow up to {percent(wilson(rate, len(held))[1])}."
        )


def _test_is_unlike(search: Search) -> bool:
    """Say whether the test error is far above that on new rows, beyond the chance of both."""
    if (rows := search.job.data.test) is None:
        return False
    errors = search.job.scorer.among(rows.y).errors(search.signal(rows, search.index), rows.y)[-1, :, 0]
    if search.job.data.classes is not None:
        return _interval(errors, None)[0] > WIDE_GAP * _interval(search.new.errors[1], search.new.clusters)[1]
    test, new = ClusteredMean.of(errors, None), search.new.mean(0)
    rounding = EXACT * search.new.constant.mean()
    return bool(test.value > WIDE_GAP * new.value + 2 * math.hypot(test.se, new.se) + rounding)


def _model(search: Search) -> str:
    fitter, at = search.chosen
    learner, scaled, words = fitter.learner, fitter.fits.scaled, [str(fitter.learner.name)]
    if not learner.takes_inputs:
        zeros = (
            0
            if fitter.fits.weights is None
            else np.count_nonzero(~fitter.fits.weights[at, :, 1:].any(axis=0))
        )
        terms = counted(len(scaled.gamma), "term") + (f", {zeros:,} with weight 0" if zeros else "")
        words[0] = f"logistic {learner.name}" if learner.loss == "logistic" else words[0]
        words.append(
            f"degree {scaled.degree}{' and products' if search.job.given.products else ''} ({terms})"
        )
    words += [f"{symbol(key)} = {number(value, 6)}" for key, value in fitter.candidate.strength(at).items()]
    if (lam := fitter.strengths.get("lambda")) is not None and lam[at] and "lambda" not in learner.grid:
        words.append(f"which acts as λ = {number(lam[at], 6)}")
    model = f"Model: {', '.join(words)}, on {counted(len(search.job.data.train), 'row')}."
    folds = f"{len(search.job.folds.held)}-fold cross-validation"
    kind = "held-out" if search.job.holdout else "validation"
    by = {
        "cv": folds,
        "one-se": f"the one-standard-error rule on {folds}",
        "loo": "leave-one-out",
        "holdout": counted(len(validation_rows(search.job) or ()), f"{kind} row"),
        "evidence": "the evidence",
    }[search.job.selector] + (" on the error rate" if search.job.score else "")
    return f"{model}\nIt was chosen from {len(search.places):,} fits by {by}." if search.places[1:] else model


def _rivals(diagnosis: Diagnosis) -> Iterator[str]:
    rows, rate = [["rival", "its error", "the model's", "rows"]], diagnosis.search.job.measure
    for each in diagnosis.rivals:
        sample = f"{each.sample:,}" if each.sample else ""
        rows.append([each.words, _shown(each.error, rate), _shown(each.own, rate), sample])
    if diagnosis.rivals:
        yield from ("The rivals, on the same folds:", aligned(rows))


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
    for each in (each for each in schema.inputs if each.levels):
        others = f", against {listed(each.labels[1:])}" if len(each.levels) > 1 else ""
        yield f"categories: {each.name}, with the baseline {each.labels[0]}{others}"
    yield from (f"left out: {names} ({why})" for names, why in _by_value(data.left_out, MOST_NAMED))
    yield from (f"{names}: {remark}" for names, remark in _by_value(data.remarks, MOST_NAMED))


def _terms(search: Search) -> Iterator[str]:
    fitter, at = search.chosen
    scaled, inputs = fitter.fits.scaled, search.job.data.schema.input_names
    if fitter.fits.weights is None:
        return
    if constant := scaled.terms.names(inputs, scaled.constant):
        verb = "is constant in the training rows, so its" if len(constant) == 1 else "are constant, so each"
        yield f"Note: {listed(constant)} {verb} weight is 0."
    unpenalised = fitter.strengths["lambda"][at] == 0 and isinstance(fitter.learner, Penalised)
    smallest = "; of the many weights that fit equally well, these are the smallest" if unpenalised else ""
    if collinear := scaled.terms.names(inputs, scaled.first + np.flatnonzero(scaled.collinear)):
        yield f"Note: the columns {listed(collinear)} are linearly dependent{smallest}."
    elif len(scaled.terms) > scaled.whole.points:
        yield f"Note: there are more terms ({len(scaled.terms):,}) than rows{smallest}."
    if fitter.candidate.straight and scaled.terms.degree > 1:
        yield "Note: the weights hold within the training range; beyond it the model goes on straight."
