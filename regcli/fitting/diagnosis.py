"""The verdict. Overfitting and underfitting each need a rival that does better on new rows.

benchmarks/verdicts.py counts the verdicts on data of known laws.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from regcli.config.entries import Supplied
from regcli.fitting.checks import Check, checks
from regcli.fitting.products import bound
from regcli.fitting.rivals import Gain, Rival, linear_rivals, tree_rivals
from regcli.fitting.schema import class_of
from regcli.fitting.scores import auc
from regcli.fitting.search import Search
from regcli.fitting.trials import EXACT, Answer
from regcli.learners.base import Fault

Verdict = Literal[
    "overfitting",
    "underfitting",
    "nothing-to-learn",
    "well-fitted",
    "cannot-tell",
    "not-converged",
    "predicts-nan",
]
# Why the verdict is cannot-tell.
Doubt = Literal["", "trade-off", "slight", "future", "rows", "chance", "grid"]

# Gains are shares of the model's error. Between each pair of limits the verdict is cannot-tell, so that
# another shuffle does not turn one firm verdict into another.
SLIGHT, MATERIAL = 0.04, 0.08
HINTED, SIGNIFICANT = 1.3, 2.0  # normal scores of a rival's gain
DOUBTFUL, SURE = 1.7, 3.0  # and of a gain over the constant: one-sided, 1 in 20 and 1 in 700
NEGLIGIBLE = 0.01  # a gain or a loss that another shuffle would explain
UNSEEN = 0.3  # the largest gain that may go unnoticed under a firm verdict


@dataclass(frozen=True)
class Diagnosis:
    """All that is said of a search: the checks of its data, its rivals and the verdict."""

    search: Search
    checks: list[Check]
    rivals: list[Rival]
    verdict: Verdict
    doubt: Doubt = ""
    best: Rival | None = None  # the rival on which the verdict rests


def diagnose(search: Search) -> Diagnosis:
    found, (fitted, at) = checks(search), search.chosen
    if not fitted.linear and any(np.isnan(each.errors).any() for each in search.shown):
        return Diagnosis(search, found, [], "predicts-nan")
    if fitted.fits.fault[at] == Fault.UNCONVERGED:
        return Diagnosis(search, found, [], "not-converged")
    measure, main = search.job.measure, search.main
    if main.errors[measure].mean() <= EXACT * main.constant[measure].mean():
        return Diagnosis(search, found, [], "well-fitted")
    rivals = list(linear_rivals(search))
    if not fitted.linear or not any(_wins(search, each) for each in rivals):
        rivals += tree_rivals(search)
    return Diagnosis(search, found, rivals, *_verdict(search, rivals))


def _verdict(search: Search, rivals: list[Rival]) -> tuple[Verdict, Doubt, Rival | None]:
    judged, winners = strict_answers(search), [each for each in rivals if _wins(search, each)]
    # A model that loses to a rival has overfitted something, unless that rival is only the constant again.
    unlearnt = [
        each
        for each in search.answers
        if _is_unlearnt(search, each, rivals, NEGLIGIBLE if winners else MATERIAL)
    ]
    # A gain g on n rows has a normal score of about √(n·g).
    if (
        set(judged) <= set(unlearnt)
        and max(_independent_rows(search, each) for each in unlearnt) * UNSEEN > 4
    ):
        return "nothing-to-learn", "", None
    if winners:
        lowest = min(_ratio(search, each) for each in winners)
        best = next(each for each in winners if _ratio(search, each) <= lowest * (1 + MATERIAL))
        return "underfitting" if best.more_flexible else "overfitting", "", best
    for rival in sorted(rivals, key=lambda each: _ratio(search, each)):
        if _leads(search, rival, MATERIAL, rival.bar) and not _is_safe(rival):
            return "cannot-tell", "trade-off", rival
        if _leads(search, rival, SLIGHT, HINTED) and _is_safe(rival):
            return "cannot-tell", "slight", rival
    doubts: dict[Doubt, bool] = {
        "future": any(each.question.kind == "time" for each in search.deciding),
        "rows": not _has_power(search),
        "chance": max(_evidence(search, each) for each in judged) < SURE,
        "grid": not _is_bracketed(search),
    }
    doubt = next((name for name, holds in doubts.items() if holds), None)
    return ("cannot-tell", doubt, None) if doubt else ("well-fitted", "", None)


def strict_answers(search: Search) -> list[Answer]:
    """Return the answers by which learning is judged. Shuffled rows may merely reward recognising a group."""
    shown = [each for each in search.deciding if each is not search.answers[0]]
    return (
        shown or [each for each in search.answers[1:] if each.question.kind != "time"] or search.answers[:1]
    )


def _is_unlearnt(search: Search, answer: Answer, rivals: list[Rival], share: float) -> bool:
    leads = [_over_constant(search, answer), *(each.contests[answer].lead for each in rivals)]
    return _evidence(search, answer) < DOUBTFUL and all(
        each.share < share and each.z < SIGNIFICANT for each in leads
    )


def _leads(search: Search, rival: Rival, share: float, z: float) -> bool:
    gains = (rival.contests[each].gain for each in search.deciding)
    return any(gain.share > share and gain.z > z for gain in gains)


def _is_safe(rival: Rival) -> bool:
    """Say whether it loses under no question, shown or not, by more than another shuffle would explain."""
    return all(each.gain.share > -NEGLIGIBLE for each in rival.contests.values())


def _wins(search: Search, rival: Rival) -> bool:
    if not _is_safe(rival):
        return False
    if rival.more_flexible:
        learns = any(rival.contests[each].lead.z > rival.bar for each in strict_answers(search))
        return learns and _leads(search, rival, MATERIAL, rival.bar)
    # An overfit's error lies in a few rows, which no test of chance will accept; halving it is enough.
    return _leads(search, rival, MATERIAL, rival.bar) or _leads(search, rival, 0.5, -math.inf)


def _ratio(search: Search, rival: Rival) -> float:
    """Return the geometric mean of its errors over the model's."""
    return float(
        np.prod([1 - rival.contests[each].gain.share for each in search.deciding])
        ** (1 / len(search.deciding))
    )


def _over_constant(search: Search, answer: Answer) -> Gain:
    measure = search.job.measure
    return Gain.of(
        answer.constant[measure], answer.errors[measure], answer.clusters, search.job.data.classes is None
    )


def _evidence(search: Search, answer: Answer) -> float:
    """Return a normal score for the model's having learnt something.

    The paired test is weak on few rows however close the fit, so the likelihood ratio is asked too. For
    classes it is the Mann–Whitney test of the AUC, which a rare class does not weaken.
    """
    gain, clusters = _over_constant(search, answer), answer.mean(0).clusters
    if search.job.data.classes is None:
        return max(gain.z, math.sqrt(-clusters * math.log(np.clip(1 - gain.share, 1e-300, 1))))
    scores = []
    for signal, positive in zip(answer.ranking.T, answer.y.T > 0, strict=True):
        if (pairs := int(positive.sum()) * int((~positive).sum())) and not np.isnan(signal).any():
            se = (len(signal) + 1) / math.sqrt(12 * pairs * clusters)
            scores.append((auc(signal, positive) - 0.5) / se)
    return max(gain.z, float(np.mean(scores or 0)))


def _independent_rows(search: Search, answer: Answer) -> float:
    """A rare class limits what can be seen, as groups do."""
    rows = len(answer.rows) if answer.question.kind == "time" else answer.mean(0).clusters
    if search.job.data.classes is None:
        return rows
    return min(rows, 2 * int(len(answer.y) - np.bincount(class_of(answer.y)).max()))


def _has_power(search: Search) -> bool:
    """Say whether a term that explains a share UNSEEN of the error would pass `select_products`."""
    schema = search.job.data.schema
    spare = len(search.job.data.train) - 2 * schema.count(1)
    rows = min(_independent_rows(search, search.answers[0]), spare)
    return rows * -math.log(1 - UNSEEN) > bound(len(schema.partners))


def _is_bracketed(search: Search) -> bool:
    """The rivals are more and less flexible than regcli's own learners. Any other needs a grid for that."""
    fitted, at = search.chosen
    foreign = isinstance(fitted.candidate.name, Supplied) or fitted.learner.takes_inputs
    errors = fitted.training[0]
    return not foreign or bool(errors.min() < errors[at] < errors.max())
