"""Estimates and fits in words, for findings and figures alike."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import fields
from functools import partial
from typing import Any

import numpy as np

from regcli.bases.registry import basis_class, make_basis
from regcli.config.learner import LearnerSettings
from regcli.config.settings import Panel
from regcli.experiments.columns import scenario_grids, strength_keys
from regcli.experiments.estimates import ROUNDING, Estimates, lowest, rounding
from regcli.learners.registry import learner_class, strengths_of
from regcli.tables.table import Row, Table, only, row, take
from regcli.tables.words import aligned, distinct, listed, number, plus_minus, setting, symbol

MOST_NAMED = 4  # rows that a sentence lists by name
NEVER_NEGATIVE = ("bias", "variance", "e_in")  # given as an upper bound where they cannot be told from 0
HEADINGS = {
    "e_in": "E_in",
    "e_out": "E_out",
    "e_in_median": "median E_in",
    "e_out_median": "median E_out",
    "e_out_average": "sample average",
    "bias": "bias²",
    "variance": "variance",
    "balanced_error": "balanced error",
}
# What a larger value of a scenario's key means.
CAUSES = {
    "sigma2": "more noise",
    "qf": "a more complex target",
    "relevant": "a target with more inputs",
    "n": "more data",
}


def stated(table: Table, measure: str, index: int | np.integer = 0) -> str:
    """Give one row's estimate with its error, or as much as its status allows."""
    estimate = Estimates.of(take(table, slice(index, index + 1)), measure)
    value, low, high = (float(column[0]) for column in estimate.interval)
    if estimate.status[0] == "at-least":
        return f"≥ {number(value)}"
    if math.isnan(value):
        return "unknown" if estimate.status[0] else ""
    if max(-low, high) < ROUNDING:
        return "0"
    if measure in NEVER_NEGATIVE and low < 0:
        return f"< {number(high, 2)}"
    return plus_minus(value, estimate.se[0]) if f"{measure}_se" in table else number(value)


def with_median(table: Table, measure: str, index: int | np.integer = 0) -> str:
    """Give one row's estimate and, if it is a mean that is infinite or uncertain, the median beside it."""
    one, median = take(table, slice(index, index + 1)), f"{measure}_median"
    if median in one and Estimates.of(one, median).ok[0] and not Estimates.of(one, measure).ok[0]:
        return f"{stated(one, measure)} (median {stated(one, median)})"
    return stated(one, measure)


def estimates_table(
    names: Iterable[str], table: Table, headings: Mapping[str, str], cell: Callable[..., str] = with_median
) -> str:
    """Lay out the named rows of a table, with a column for each of these measures that it has."""
    shown = only(table, headings)
    lines = [[name, *(cell(table, measure, index) for measure in shown)] for index, name in enumerate(names)]
    return aligned([["", *(headings[measure] for measure in shown)], *lines])


def left_out(shown: int, total: int, things: str) -> str:
    """Return the last line of a printed table that shows only some rows."""
    return f"\n    ({shown} of the {total:,} {things})" if shown < total else ""


def in_scenario(panel: Panel, rows: Table, sentence: str, first: bool) -> str:
    """Say which of a panel's scenarios a sentence is about. The first sentence follows a colon."""
    place = described(panel, row(rows, 0), scenario_grids(panel))
    return f"{'at' if first else 'At'} {place}, {sentence}" if place else sentence


def comparison(table: Table, measure: str, names: Sequence[str], what: str) -> str:
    """Say which row is lowest, or which cannot be told apart. Add the median's verdict if it is another."""
    claim, median = _ranking(table, measure, names, what), f"{measure}_median"
    if median not in table or not Estimates.of(table, median).ok.all():
        return claim
    by_median = _ranking(table, median, names, f"median {what.removeprefix('mean ')}")
    if not Estimates.of(table, measure).ok[lowest(table, measure)].any():
        return by_median
    agree = set(lowest(table, measure)) & set(lowest(table, median))
    return claim if agree and Estimates.of(table, measure).ok.all() else f"{claim}, and {by_median}"


def _ranking(table: Table, measure: str, names: Sequence[str], what: str) -> str:
    rows = lowest(table, measure)
    leaders = Estimates.of(table, measure).take(rows)
    who = listed([names[index] for index in sorted(rows)]) if len(rows) <= MOST_NAMED else "several"
    if len(rows) == 1:
        return f"{who} has the lowest {what}"
    if not leaders.ok.all():
        return f"this run cannot tell which has the lowest {what}"
    tied = np.ptp(leaders.value) <= rounding(leaders.value).max()
    return f"{who} {'tie' if tied else 'are too close to call'} for the lowest {what}"


def named(settings: LearnerSettings, key: str, value: Any, digits: int = 4) -> str:
    """Put one setting into words, such as "λ = 0.5", "H10" or "24 bumps"."""
    if key == "degree" and not basis_class(settings).polynomial:
        return make_basis(settings, int(value)).describe()
    return setting(key, value, digits)


def noun(panel: Panel, key: str) -> str:
    """Name a key in a sentence, such as "λ", "degree" or "number of steps"."""
    if key == "degree" and not basis_class(panel).polynomial:
        return "size"
    return f"number of {key}" if key in ("steps", "features") else symbol(key)


def best_key(panel: Panel, best: Row, along: str) -> str:
    """Name the key of a curve's best point, which for a learner that lacks the swept strength is its own."""
    keys = (along, *reversed(strength_keys(panel)))
    return next((key for key in keys if math.isfinite(best.get(key, math.nan))), along)


def best_phrase(panel: Panel, best: Row, along: str, ranged: bool = True) -> str:
    """Name the best point of a curve, with the range of points that cannot be told from it."""
    key = best_key(panel, best, along)
    forms = {"lambda": "λ* = {}", "steps": "step {}"}
    if basis_class(panel).polynomial:
        forms["degree"] = "degree {}"
    phrase = forms[key].format(number(best[key])) if key in forms else named(panel, key, best[key], 3)
    return phrase + span(best, key, partial(value_of_key, panel, key)) if ranged else phrase


def value_of_key(panel: Panel, key: str, value: float) -> str:
    """Give a value where its key is already named: a bare number, unless it is a size such as "8 knots"."""
    return named(panel, key, value) if noun(panel, key) == "size" else number(value)


def span(point: Row, key: str, spell: Callable[[float], str] = number) -> str:
    """Give the range beside a value, unless it is that value alone."""
    low, high = (point.get(f"{key}_{end}", math.nan) for end in ("low", "high"))
    return f" ({spell(low)} to {spell(high)})" if low < high else ""


def takes_degree(learner: str, settings: LearnerSettings) -> bool:
    """Say whether a learner, named as in a table, is given the terms of a basis."""
    kind = next((learner_class(name) for name in settings.learner if name == learner), None)
    return not (kind and kind.takes_inputs)


def described(panel: Panel, point: Row, keys: Iterable[str]) -> str:
    """List some of a row's settings, leaving out a degree that means nothing to its learner."""
    sized = takes_degree(point.get("learner", panel.learner[0]), panel)
    words = (named(panel, key, point[key]) for key in keys if key in point and (sized or key != "degree"))
    return ", ".join(filter(None, words))


def rival_names(panel: Panel, short: bool = False) -> list[str]:
    """Name the fits of `twolearners` and `heatmap`; `short` names leave out `shared_by_rivals`."""
    shared, names = shared_by_rivals(panel) if short else [], []
    for rival in _rivals(panel):
        size = named(rival, panel.model_key, rival.values(panel.model_key)[0])
        if not panel.many_inputs and not takes_degree(rival.learner[0], rival):
            size = ""
        learner, *others = _traits_of(rival, panel)
        head = size if learner in shared else f"{size} {learner}".strip()
        tail = listed([word for word in others if word not in shared])
        title = getattr(rival, "title", "") if panel.contenders else ""
        names.append(title or " with ".join(filter(None, (head, tail))) or learner)
    return distinct(names)


def shared_by_rivals(panel: Panel) -> list[str]:
    """List the learner and the strengths that all rivals have in common."""
    first, *others = (_traits_of(rival, panel) for rival in _rivals(panel))
    return [word for word in first if word and all(word in other for other in others)]


def _rivals(panel: Panel) -> Sequence[LearnerSettings]:
    key = panel.model_key
    return panel.contenders or [panel.with_values({key: (size,)}) for size in panel.values(key)]


def _traits_of(rival: LearnerSettings, panel: Panel) -> list[str]:
    """Name a rival's learner unless it is the default, its strengths, and whatever else sets it apart."""
    words = ["" if rival.learner == LearnerSettings.learner else setting("learner", rival.learner[0])]
    for key in strengths_of(rival):
        if (key, rival.values(key)) != ("lambda", (0,)):
            words.append(setting(key, rival.values(key)[0]))
    for field in fields(LearnerSettings):
        value = getattr(rival, field.name)
        differs = any(getattr(other, field.name) != value for other in panel.contenders)
        is_option = field.compare and not isinstance(field.default, tuple)
        # A basis other than polynomials is already named with the rival's size.
        named_already = field.name == "basis" and not basis_class(rival).polynomial
        if is_option and differs and value != field.default and not named_already:
            words.append(setting(field.name, value))
    return words
