"""What a fit found, in plain words: one screen to print, and the rest for summary.md."""

import math
import shlex
from pathlib import Path
from typing import Any

import numpy as np

from regcli.config.declaration import attribute, declared
from regcli.config.dump import PATHS
from regcli.config.fit import FitSettings
from regcli.config.grids import Grid
from regcli.fitting.diagnosis import Diagnosis, strict_answers
from regcli.fitting.notes import described, details, notes, shown
from regcli.fitting.rivals import Rival
from regcli.fitting.scores import MEASURES
from regcli.fitting.search import Search
from regcli.fitting.trials import Answer
from regcli.tables.words import aligned, counted, percent, shown_path

NOTE_LINES, COLUMNS = 10, 80  # so that the finding fits a terminal
MOST_COMPARED = 3  # other models in the printed table
# Each verdict, and its next step. That of cannot-tell depends on the doubt.
WORDS = {
    "overfitting": (
        "Overfitting: a more restrained model does clearly better on new rows.",
        "Use {rival}, {gain}:",
    ),
    "underfitting": (
        "Underfitting: a more flexible model does clearly better on new rows.",
        "Use {rival}, {gain}:",
    ),
    "nothing-to-learn": (
        "Nothing to learn: for {strict}, no model tried is clearly better than {constant}.",
        "Look for inputs that say more about {y}.",
    ),
    "well-fitted": (
        "Well fitted: no simpler or more flexible model tried is clearly better on new rows.",
        "Use the model, with regcli predict. To do better, add new inputs.",
    ),
    "not-converged": (
        "Not converged: the estimator stopped before it had fitted, so it cannot be judged.",
        "Raise its number of iterations, or scale its inputs.",
    ),
    "predicts-nan": (
        "Predicts NaN: the estimator gives no number for some new rows, so it cannot be judged.",
        "Check how it treats values outside those that it was fitted to.",
    ),
    "trade-off": (
        "Cannot tell: the better model depends on which new rows you mean.",
        "Say which with --group, --time or --folds-by rows, to choose between this model and {rival}.",
    ),
    "slight": (
        "Cannot tell: another model leads, but by little or perhaps by chance.",
        "Keep this model, unless more rows confirm the lead of {rival}.",
    ),
    "future": (
        "Cannot tell: no other model is clearly better, but later rows need not be like earlier ones.",
        "Plan for the whole range below. If you only mean to fill in gaps, give --folds-by rows.",
    ),
    "rows": (
        "Cannot tell: there are too few rows to see if another model would do better.",
        "Add rows, or name fewer inputs with --x.",
    ),
    "chance": (
        "Cannot tell: the model's lead over {constant} may be chance.",
        "Add rows, or inputs that say more about {y}, before relying on it.",
    ),
    "grid": (
        "Cannot tell: no other model is clearly better, but this learner was not tried at other settings.",
        "Give --param a grid that has values on both sides of this one.",
    ),
}
_COMMAND = "    regcli fit "


def finding(diagnosis: Diagnosis) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the paragraphs that are printed, and those that follow them in summary.md."""
    search, lines, others = diagnosis.search, list(notes(diagnosis)), _other_models(diagnosis)
    heights = np.cumsum([math.ceil(len(line) / COLUMNS) for line in lines])
    room = int(np.count_nonzero(heights <= NOTE_LINES))
    more = f"{counted(len(lines) - room, 'more note')} and the" if lines[room:] else "The"
    closing = "\n".join([*lines[:room], f"{more} details are in summary.md."])
    printed = *_verdict(diagnosis), _errors(search), _comparison(search, others[:MOST_COMPARED]), closing
    rest = _comparison(search, others) if others[MOST_COMPARED:] else ""
    return printed, tuple(filter(None, ("\n".join(lines[room:]), rest, *details(search))))


def _verdict(diagnosis: Diagnosis) -> list[str]:
    search, best = diagnosis.search, diagnosis.best
    verdict, step = WORDS[diagnosis.doubt or diagnosis.verdict]
    words = {
        "y": search.job.data.schema.target.name,
        "strict": " or ".join(each.question.words for each in strict_answers(search)),
        "constant": _constant(search),
        "rival": best.words if best else "",
        "gain": _gain(search, best) if best else "",
    }
    step = step[0].lower() + step[1:]
    paragraphs = [f"{verdict}\nNext step: {step}".format(**words)]
    if best and not diagnosis.doubt:
        paragraphs.append(_command(best.settings, search.job.splitter.seed))
    return paragraphs


def _constant(search: Search) -> str:
    return "predicting the mean" if search.job.data.classes is None else "ignoring the inputs"


def _gain(search: Search, rival: Rival) -> str:
    answer = max(search.deciding, key=lambda each: rival.contests[each].gain.share)
    contest, rate = rival.contests[answer], search.job.measure
    where = f" for {answer.question.words}" if search.shown[1:] else ""
    where += " on a sample of the rows" if rival.partial else ""
    return f"with an error of about {shown(contest.error, rate)}, against {shown(contest.own, rate)}{where}"


def _errors(search: Search) -> str:
    """Tabulate the chosen model's errors in training, under each question and on the test rows."""
    (fitted, at), job = search.chosen, search.job
    measure, is_class = job.measure, job.data.classes is not None
    rate = "balanced error" if job.scorer.balanced else "error rate"
    name = rate if measure else MEASURES[job.scorer.measures[0]].partition(" (")[0].lower()
    explained = "errors avoided" if measure else "explained" if is_class else "variance explained"
    rows = [["", name, "likely range", explained, rate if is_class else "root"]]

    def add(label: str, errors: list[float], answer: Answer | None = None, digits: int = 3) -> None:
        likely = share = ""
        if answer and math.isfinite(errors[measure]):
            likely = " to ".join(shown(end, measure, 2) for end in answer.range(measure))
            gained = round(1 - errors[measure] / answer.constant[measure].mean(), 3)
            share = percent(min(gained, 0.9995)) if gained > 0 else "none"
        last = "" if measure else shown(errors[1] if is_class else math.sqrt(errors[0]), is_class)
        rows.append([label, shown(errors[measure], measure, digits), likely, share, last])

    add("training rows", fitted.training[:, at].tolist())
    for answer in search.shown:
        add(answer.question.words, answer.errors.mean(axis=1).tolist(), answer)
    if test := job.data.test:
        errors = job.scorer.among(test.y).errors(search.signal(test, search.index), test.y)
        add("test rows", errors.mean(axis=(1, 2)).tolist(), digits=5)
    return aligned(rows)


def _other_models(diagnosis: Diagnosis) -> list[tuple[str, list[float]]]:
    """Return the rivals and the other candidates, best first, with their errors over the model's."""
    search, found, first = diagnosis.search, [], 0
    totals = np.array([each.trial.held.score.mean[search.job.measure] for each in search.deciding])
    for fitted in search.fitted:
        ratios = totals[:, first : first + fitted.learner.fits] / totals[:, [search.index]]
        first += fitted.learner.fits
        if fitted is not search.chosen[0] and np.isfinite(joint := ratios.prod(axis=0)).any():
            found.append((described(fitted), ratios[:, np.nanargmin(joint)].tolist()))
    for rival in diagnosis.rivals:
        found.append((rival.words, [1 - rival.contests[each].gain.share for each in search.deciding]))
    return sorted(found, key=lambda pair: math.prod(pair[1]))


def _comparison(search: Search, others: list[tuple[str, list[float]]]) -> str:
    measure = search.job.measure
    rows = [["error, against this model's", *(each.question.words for each in search.deciding)]]
    constant = [each.constant[measure].mean() / each.errors[measure].mean() for each in search.deciding]
    for words, ratios in [*others, (_constant(search), constant)]:
        rows.append([words, *map(_change, ratios)])
    return aligned(rows)


def _change(ratio: float) -> str:
    if not ratio < 3:
        return (
            "unknown"
            if math.isnan(ratio)
            else f"{shown(ratio, 0, 2)} times"
            if ratio < 1000
            else "far higher"
        )
    points = round(100 * (ratio - 1))
    return f"{abs(points)} % {'higher' if points > 0 else 'lower'}" if points else "the same"


def _command(settings: FitSettings, seed: int) -> str:
    """Return the command, or for arrays the call, that has these settings."""
    default, words = FitSettings(), dict[str, Any]()
    for key, setting in declared(FitSettings, "fit").items():
        value: Any = getattr(settings, attribute(key))
        if value == getattr(default, attribute(key)) or not setting.applies(settings):
            continue
        if key == "params":
            value = {
                name: ",".join(map(str, each)) if isinstance(each, tuple) else each for name, each in value
            }
        elif isinstance(value, tuple):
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
    flags, params = [words.pop("file")], words.pop("params", {})
    for key, value in words.items():
        flag = ("--no-" if value is False else "--") + key.replace("_", "-")
        flags += [flag] if isinstance(value, bool) else [flag, str(value)]
    for name, value in params.items():
        flags += ["--param", f"{name}={value}"]
    return _COMMAND + shlex.join(flags)


def as_typed(paragraph: str, settings: FitSettings) -> str:
    """Give a command's files their paths from the working folder. A saved finding has only their names."""
    if not paragraph.startswith(_COMMAND):
        return paragraph
    words = shlex.split(paragraph.removeprefix(_COMMAND))
    for key in PATHS:
        if path := getattr(settings, key):
            words[0 if key == "file" else words.index(f"--{key}") + 1] = shown_path(Path(path))
    return _COMMAND + shlex.join(words)
