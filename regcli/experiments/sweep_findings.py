"""What the tables of a sweep say. A finding's first sentence follows its panel's title and a colon."""

import math
from functools import partial
from itertools import groupby

import numpy as np

from regcli.config.settings import Panel
from regcli.experiments.columns import main_measure, scenario_grids, scenario_keys
from regcli.experiments.curves import Curves, direction
from regcli.experiments.estimates import Estimates, rounding
from regcli.experiments.wording import (
    CAUSES,
    HEADINGS,
    best_key,
    best_phrase,
    comparison,
    described,
    estimates_table,
    left_out,
    named,
    noun,
    span,
    stated,
    value_of_key,
    with_median,
)
from regcli.tables.table import Bools, Table, evenly, length, row, take, varying
from regcli.tables.words import aligned, number, setting

MOST_ROWS = 8  # of a finding's table
MOST_COMPARED = 25  # scenarios in each of which the best fit is named
SAMPLED_ROWS = 4  # of a single curve, beside its best point
BESIDE = ("e_out_average", "balanced_error")  # shown beside E_out, where a run has them
SUBJECTS = {"e_out": "E_out", "e_out_median": "the median E_out"}


def e_in_of(measure: str) -> str:
    """Name the in-sample counterpart of e_out or e_out_median."""
    return measure.replace("out", "in")


def _names(panel: Panel, table: Table, keys: list[str]) -> list[str]:
    return [described(panel, row(table, index), keys) for index in range(length(table))]


def _rows_table(panel: Panel, table: Table, keys: list[str], columns: list[str]) -> str:
    """Lay out some measures of a few rows, which are named by these keys."""
    shown = take(table, evenly(length(table), MOST_ROWS))
    printed = estimates_table(_names(panel, shown, keys), shown, {name: HEADINGS[name] for name in columns})
    return printed + left_out(MOST_ROWS, length(table), "rows")


def _verdict(panel: Panel, table: Table, keys: list[str]) -> str:
    """Give the E_out of a single row, or say which of several rows has the lowest."""
    measure = main_measure(panel)
    if length(table) == 1:
        return f"{SUBJECTS[measure]} is {with_median(table, measure)}"
    # In a sentence, commas within the names would run together with those between them.
    heads, tails = _names(panel, table, keys[:1]), _names(panel, table, keys[1:])
    names = [
        f"{head} ({tail})" if head and tail else head or tail for head, tail in zip(heads, tails, strict=True)
    ]
    return _winners(panel, table, keys) or comparison(table, measure, names, HEADINGS[measure])


def _winners(panel: Panel, table: Table, keys: list[str]) -> str:
    """Say which fit is best along a grid of scenarios, if the rows are several fits along one short grid."""
    grids = [key for key in keys if key in scenario_keys(panel)]
    fits = [key for key in keys if key not in grids]
    if not fits or len(grids) != 1 or len(values := np.unique(table[grids[0]])) > MOST_COMPARED:
        return ""
    claims = []
    for verdict, run in groupby(values, lambda at: _verdict(panel, take(table, table[grids[0]] == at), fits)):
        first, *others = (setting(grids[0], value) for value in run)
        claims.append(f"from {first} to {others[-1]}, {verdict}" if others else f"at {first}, {verdict}")
    return "; ".join(claims)


def optimum_finding(curves: Curves, table: Table, best: Table) -> tuple[str, ...]:
    """Say where each curve is lowest, and what moves that point."""
    panel, along, measure = curves.panel, curves.along, main_measure(curves.panel)
    keys = varying(curves.keys(best))
    if length(table) == length(best):  # nothing was swept
        summary = _rows_table(panel, table, keys, [measure, *BESIDE]) if length(table) > 1 else ""
        return f"{_verdict(panel, table, keys)}.", summary

    pieces, swept = curves.split(table, MOST_ROWS), _swept(curves, table)
    shown = take(best, evenly(length(best), MOST_ROWS))
    names = _names(panel, shown, keys)
    if not (best["status"] == "ok").any():
        doubt = (
            "is infinite at every"
            if (best["status"] == "infinite").all()
            else "could not be estimated at any"
        )
        lead = f"the {panel.statistic} E_out {doubt} {swept} on the grid."
    elif length(best) == 1:
        lead = _one_optimum(curves, best)
    else:
        lead = _many_optima(curves, best, swept)
    sentences = [lead, _median_sentence(curves, best), _ridge_sentence(best)]
    if along == panel.model_key:
        peaks = (_double_descent(curves, piece, name) for piece, name in zip(pieces, names, strict=True))
        sentences.append(next(filter(None, peaks), ""))

    if length(best) == 1 and "ridge_lambda" not in best:
        marked = (table[measure] == best[measure]) & (table["status"] == "ok")
        if _median_differs(along, best)[0]:
            marked |= table[along] == best[f"{along}_by_median"]
        rows = take(table, np.union1d(evenly(length(table), SAMPLED_ROWS), np.flatnonzero(marked)[:2]))
        key = best_key(panel, row(table, 0), along)
        summary = _rows_table(panel, rows, [key], [e_in_of(measure), measure, *BESIDE])
    else:
        cells = [
            _best_point(curves, take(shown, slice(at, at + 1)), each, swept) for at, each in enumerate(pieces)
        ]
        lines = [[name, *line.values()] for name, line in zip(names, cells, strict=True)]
        summary = aligned([["", *cells[0]], *lines]) + left_out(MOST_ROWS, length(best), "curves")
        if length(best) > 1 and (shown[f"{along}_low"] < shown[f"{along}_high"]).any():
            sentences.append("Values in brackets cannot be told from the best.")
    return " ".join(filter(None, sentences)), summary


def _swept(curves: Curves, table: Table) -> str:
    """Name what is swept. Learners with different kinds of strength have no common name for it."""
    return "strength" if np.isnan(table[curves.along]).any() else noun(curves.panel, curves.along)


def _best_point(curves: Curves, best: Table, curve: Table, swept: str) -> dict[str, str]:
    """Return the cells that describe one curve's best point, by their headings."""
    panel, along, measure, point = curves.panel, curves.along, main_measure(curves.panel), row(best, 0)
    key, known = best_key(panel, row(curve, 0), along), point["status"] == "ok"
    notes = {"end of the grid": point["at_edge"], "may be lower elsewhere": point["could_be_lower"]}
    place = by_median = balanced = ridge = average = ""
    if known:
        spell = partial(value_of_key, panel, key)
        place = named(panel, key, point[key], 3) if swept == "strength" else spell(point[key])
        place += span(point, key, spell)
    if known and "balanced_error" in curve:
        balanced = stated(curve, "balanced_error", np.argmax(curve[key] == point[key]))
    if _median_differs(along, best)[0]:
        by_median = f"{stated(best, 'e_out_median')} at {named(panel, along, point[f'{along}_by_median'])}"
    if math.isfinite(point.get("ridge_lambda", math.nan)):
        ridge = f"{stated(best, f'ridge_{measure}')} at λ = {number(point['ridge_lambda'])}"
        notes["ridge is at the end of its grid"] = point["ridge_at_edge"]
    if not np.isnan(curve.get("e_out_average", np.nan)).all():
        index = np.nanargmin(curve["e_out_average"])
        average = f"{stated(curve, 'e_out_average', index)} at {named(panel, key, curve[key][index])}"
    return {
        f"best {swept}": place,
        f"{HEADINGS[measure]} there": stated(best, measure),
        "balanced error there": balanced,
        "lowest median": by_median,
        "ridge's best": ridge,
        "lowest sample average": average,
        "note": "; ".join(words for words, holds in notes.items() if holds and known),
    }


def _one_optimum(curves: Curves, best: Table) -> str:
    panel, along, measure, point = curves.panel, curves.along, main_measure(curves.panel), row(best, 0)
    sentence = f"{SUBJECTS[measure]} is lowest at {best_phrase(panel, point, along, ranged=False)}"
    if point["could_be_lower"]:
        sentence += ", among the values where it could be estimated"
    if point["at_edge"]:
        sentence += ". That is an end of the grid"
    if span(point, along):
        first, last = (value_of_key(panel, along, point[f"{along}_{end}"]) for end in ("low", "high"))
        sentence += f". Values from {first} to {last} cannot be told from it"
    return f"{sentence}."


def _many_optima(curves: Curves, best: Table, swept: str) -> str:
    """Say which curve is lowest and, along each grid of scenarios, how the best point moves."""
    panel, keys = curves.panel, varying(curves.keys(best))
    # The lowest median of a curve may lie at another point, and is reported apart.
    means = {name: column for name, column in best.items() if name != f"{main_measure(panel)}_median"}
    verdict = _winners(panel, means, keys) if scenario_grids(panel) else _verdict(panel, means, keys)
    trends = "; ".join(filter(None, (_trend(curves, best, key) for key in scenario_grids(panel))))
    if not verdict:
        return f"{trends or f'the best {swept} of each curve is in the table'}."
    among = " among those that could be estimated" if best["could_be_lower"].any() else ""
    sentence = f"with each at its best {swept}{among}, {verdict}."
    return f"{sentence} {trends[0].upper()}{trends[1:]}." if trends else sentence


def _trend(curves: Curves, best: Table, key: str) -> str:
    """Say how the best point moves along one key of the scenario, if no series moves the other way."""
    along, across = curves.along, Curves(curves.panel, key)
    if np.isnan(best[along]).any():
        return ""
    ends = {end: best[f"{along}{end}"].astype(float) for end in ("", "_low", "_high")}
    series = across.sorted(curves.keys(best) | ends)
    value, low, high, n = (series[name].reshape(len(across.starts(series)), -1) for name in (*ends, "n"))
    move, swept = direction(low, high), f"the best {noun(curves.panel, along)}"
    # A best point that never leaves an end of the grid may well be moving beyond it.
    if move == "mixed" or (move == "level" and best["at_edge"].all()):
        return ""
    spell = partial(value_of_key, curves.panel, along)
    if move != "level":
        claim = f"{CAUSES[key]} {'raises' if move == 'rises' else 'lowers'} {swept}"
        if len(value) == 1:
            first, last = (f"{spell(value[0, at])} at {setting(key, series[key][at])}" for at in (0, -1))
            claim += f", from {first} to {last}"
    elif np.ptp(value):
        claim = f"{CAUSES[key]} does not clearly change {swept}"
    else:
        claim = f"{CAUSES[key]} leaves {swept} at {spell(value[0, 0])}"
    if (key, along) == ("n", "lambda") and direction(low / n, high / n) == "falls":
        claim += ", while λ/N falls"
    return claim


def _median_differs(along: str, best: Table) -> Bools:
    """Say of each curve whether the best values by the mean and by the median have none in common."""
    if f"{along}_by_median" not in best:
        return np.zeros(length(best), bool)
    low, high = best[f"{along}_by_median_low"], best[f"{along}_by_median_high"]
    overlap = (low <= best[f"{along}_high"]) & (best[f"{along}_low"] <= high)
    return np.asarray(np.isfinite(low) & ~overlap)


def _median_sentence(curves: Curves, best: Table) -> str:
    along = curves.along
    if not _median_differs(along, best).any():
        return ""
    sentence = "The median E_out favours another value, as the table shows."
    if length(best) == 1:
        place = best_phrase(curves.panel, {along: best[f"{along}_by_median"][0]}, along)
        sentence = f"The median E_out is lowest at {place}, where it is {stated(best, 'e_out_median')}."
    if (best["status"] == "ok").any():
        sentence += " The median describes a typical data set, while a few unlucky ones can raise the mean."
    return sentence


def _ridge_sentence(best: Table) -> str:
    if "ridge_gain" not in best or not np.isfinite(best["ridge_gain"]).all():
        return ""
    wins, loses = best["ridge_gain_low"] > 0, best["ridge_gain_high"] < 0
    if wins.all() or loses.all():
        return f"Ridge at its best λ {'beats' if wins.all() else 'loses to'} the best stop."
    return "" if (wins | loses).any() else "The best stop and ridge at its best λ are too close to call."


def _double_descent(curves: Curves, curve: Table, name: str) -> str:
    _, low, high = Estimates.of(curve, "e_out_median").interval
    peak = int(np.argmax(low))
    # The peak must be twice as high as both ends, so that a slow rise and fall is not called one.
    if not low[peak] > 2 * max(high[0], high[-1]):
        return ""
    place = named(curves.panel, curves.along, curve[curves.along][peak])
    lead = f"For {name}, the" if name else "The"
    return f"{lead} median E_out peaks near {place} and then falls again: a double descent."


def learning_finding(curves: Curves, table: Table) -> tuple[str, ...]:
    """Say where the learning curves end, and how low a single one can ever go."""
    panel, measure = curves.panel, main_measure(curves.panel)
    last, keys = take(table, table["n"] == panel.n[-1]), varying(curves.keys(table))
    columns = [e_in_of(measure), measure, *BESIDE, "bias", "variance"]
    sentence = f"at N = {panel.n[-1]}, {_verdict(panel, last, keys)}."
    if length(last) > 1:
        return sentence, _rows_table(panel, last, keys, columns)
    floor = last.get("deterministic_noise", [np.nan])[0] + panel.sigma2[0]
    if floor > rounding(1):  # the noise is a difference of two mean squares near 1
        sentence += f" No amount of data brings the mean below {number(floor)}, which is σ² plus the"
        sentence += " deterministic noise (the part of the target that the model cannot represent)."
    return sentence, _rows_table(panel, take(table, evenly(length(table), SAMPLED_ROWS)), ["n"], columns)


def bias_variance_finding(curves: Curves, table: Table) -> tuple[str, ...]:
    """Say which row has the lowest E_out, beside each row's bias² and variance."""
    panel = curves.panel
    keys = varying(curves.keys(table) | {curves.along: table[curves.along]})
    columns = ["bias", "variance", "e_out", "e_out_average"]
    return f"{_verdict(panel, table, keys)}.", _rows_table(panel, table, keys, columns)
