"""`heatmap`: where the complex model does worse than the simple one."""

import math
from collections import Counter
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regcli.config.settings import Config, Panel
from regcli.experiments.base import Report, Study
from regcli.experiments.columns import key_columns, task_measures
from regcli.experiments.curves import crossings, direction, holds_from
from regcli.experiments.estimates import Estimates, Interval, bare_values, headline
from regcli.experiments.simulation import Inquiry, simulate
from regcli.experiments.wording import (
    CAUSES,
    left_out,
    named,
    rival_names,
    shared_by_rivals,
    span,
    with_median,
)
from regcli.montecarlo.query import Answer, Query
from regcli.tables.table import Floats, Row, Table, evenly, labelled, length, only, row, stack, take
from regcli.tables.words import aligned, counted, listed, number, setting

MEASURES = {"mean": "overfit", "median": "overfit_median", "win-rate": "win_rate"}
# The value at which neither model is better.
LEVELS = {"mean": 0.0, "median": 0.0, "win-rate": 0.5}
# Two exact fits differ by rounding alone: some tens of ε, since exact averaging subtracts terms near 1.
TIE = 1e-14
MOST_ROWS = 6  # of the finding's table, along one grid
AVERAGE = "overfit_average"
# What each verdict says of the complex model against the simple one.
CLAIMS = {
    "simple": "does worse than",
    "complex": "does better than",
    "a tie": "ties with",
    "too close to call": "is too close to call against",
    "unknown": "cannot be compared with",
}


def prepare(config: Config, save_trials: bool) -> Study:
    inquiries = []
    for panel in config.panels:
        names = [MEASURES[panel.statistic], *_measures_of_each(panel)]
        if panel.statistic == "mean":
            names.append(AVERAGE)
        queries = [Query(pair, tuple(names)) for pair in _pairs(panel)]
        if save_trials and len(queries) > 1:
            # trials.csv comes from the first query, and needs every model.
            queries.insert(0, Query(panel, ()))
        inquiries.append(Inquiry(tuple(queries), partial(_report, panel)))
    return simulate(config, inquiries, save_trials)


def _pairs(panel: Panel) -> list[Panel]:
    """Set the smallest model against each of the others."""
    if panel.contenders:
        return [panel]
    smallest, *others = panel.values(panel.model_key)
    return [panel.with_values({panel.model_key: (smallest, size)}) for size in others]


def map_grids(panel: Panel) -> dict[str, tuple[float, ...]]:
    """Return the columns that vary, from the slowest to the fastest."""
    grids = {"n": panel.n, "complex": () if panel.contenders else panel.values(panel.model_key)[1:]}
    grids |= {panel.target_key: panel.target_sizes, "sigma2": panel.sigma2}
    return {key: grid for key, grid in grids.items() if len(grid) > 1}


def pair_names(panel: Panel) -> list[str]:
    simple, *others = rival_names(panel, short=True)
    return [simple, others[0] if len(others) == 1 else "the larger model"]


def place_of(panel: Panel, cell: Row) -> str:
    """Name a row by the columns that vary."""
    keys = (key for key in map_grids(panel) if key in cell)
    return ", ".join(named(panel, panel.model_key if key == "complex" else key, cell[key]) for key in keys)


def _measures_of_each(panel: Panel) -> list[str]:
    """Name the measures that are given for each of the two models."""
    if panel.statistic == "mean":
        return ["e_out", *task_measures(panel)]
    return task_measures(panel)


def _table(panel: Panel, answer: Answer) -> Table:
    keys = key_columns(panel, {})
    rivals = dict(zip(("simple", "complex"), answer.fits[panel.model_key], strict=True))
    if panel.contenders:
        rivals |= dict(zip(("simple_name", "complex_name"), rival_names(panel), strict=True))
    # The win rate has two fits, of which the simple one is first.
    table = keys | labelled(rivals, take(headline(answer, MEASURES[panel.statistic]), slice(length(keys))))
    table |= bare_values(answer, [AVERAGE])
    for name, values in bare_values(answer, _measures_of_each(panel)).items():
        table[f"{name}_simple"], table[f"{name}_complex"] = values.reshape(2, -1)
    return table


def _report(panel: Panel, *answers: Answer) -> Report:
    table = stack([_table(panel, answer) for answer in answers[-len(_pairs(panel)) :]])
    if len(answers) > 1:
        table = take(table, np.argsort(table["n"], kind="stable"))
    sentences = [_overview(panel, table), _median_sentence(panel, table)]
    tables, rows, lay_out = {"heatmap": table}, table, _values_table
    if len(panel.n) > 1:
        rows, lay_out = _crossings(panel, table), _crossings_table
        tables["crossings"] = rows
        sentences += [_lesson(panel, rows, key) for key in ("sigma2", panel.target_key)]
    if shared := shared_by_rivals(panel):
        sentences.append(f"Both use {listed(shared)}.")
    shown = _sample(panel, rows)
    summary = lay_out(panel, shown) + left_out(length(shown), length(rows), "settings")
    return Report(tables, (" ".join(filter(None, sentences)), summary))


def _crossings(panel: Panel, table: Table) -> Table:
    """Return, for each setting but N, the N from which the complex model wins."""
    found = crossings(panel.n, excess(panel, table))
    if AVERAGE in table:
        found["average_wins_from_n"] = holds_from(panel.n, table[AVERAGE] < -TIE)
    keys = [panel.target_key, "sigma2"]
    if "complex" in map_grids(panel):
        keys.append("complex")
    return take(only(table, keys), slice(length(found))) | found


def _sample(panel: Panel, rows: Table) -> Table:
    """Keep a few values of each grid: its two ends and, if there is room, some between."""
    if length(rows) <= MOST_ROWS:
        return rows
    grids = {key: grid for key, grid in map_grids(panel).items() if key in rows}
    count = max(MOST_ROWS // len(grids), 2)
    for key, grid in grids.items():
        rows = take(rows, np.isin(rows[key], np.array(grid)[evenly(len(grid), count)]))
    return rows


def excess(panel: Panel, table: Table, statistic: str = "") -> Interval:
    """Return how far each row favours the simple model, by the panel's statistic unless one is named."""
    statistic = statistic or panel.statistic
    gaps = (end - LEVELS[statistic] for end in Estimates.of(table, MEASURES[statistic]).interval)
    return Interval(*(np.where(np.abs(gap) < TIE, 0, gap) for gap in gaps))


def verdicts(panel: Panel, table: Table, statistic: str = "") -> NDArray[Any]:
    """Say of each row which model is better, as far as its interval allows."""
    _, low, high = excess(panel, table, statistic)
    tests = [low > 0, high < 0, (low == 0) & (high == 0), np.isfinite(low) & np.isfinite(high)]
    return np.select(tests, list(CLAIMS)[:-1], "unknown")


def _overview(panel: Panel, table: Table) -> str:
    (simple, complex_), found = pair_names(panel), verdicts(panel, table)
    lead = "" if panel.statistic == "mean" else f"by the {panel.statistic.replace('-', ' ')}, "
    counts = Counter(found.tolist())
    if len(counts) == 1:
        return f"{lead}{complex_} {CLAIMS[found[0]]} {simple}{' at every setting' if len(found) > 1 else ''}."
    worse, better = (found.reshape(len(panel.n), -1) == kind for kind in ("simple", "complex"))
    overtaken = np.logical_or.accumulate(better)
    if (worse[0] & overtaken[-1]).any() and not (worse & overtaken).any():
        return f"{lead}{complex_} can do worse than {simple} with few points, and better with more."
    claims = [
        f"{CLAIMS[kind]} {simple} at {counted(counts[kind], 'setting')}" for kind in CLAIMS if counts[kind]
    ]
    return f"{lead}{complex_} {listed(claims)}."


def _median_sentence(panel: Panel, table: Table) -> str:
    """Say where the median gives a verdict that an infinite or uncertain mean does not."""
    if panel.statistic != "mean":
        return ""
    by_median = verdicts(panel, table, "median")
    counts = Counter(by_median[by_median != verdicts(panel, table)].tolist())
    names = dict(zip(("simple", "complex"), pair_names(panel), strict=True))
    claims = [f"{name} at {counted(counts[kind], 'setting')}" for kind, name in names.items() if counts[kind]]
    return f"Unlike the mean, the median favours {listed(claims)}." if claims else ""


def _lesson(panel: Panel, found: Table, key: str) -> str:
    """Say that the complex model needs more points as a key grows, if it does so from its easiest value."""
    grids = {name: grid for name, grid in map_grids(panel).items() if name != "n"}
    if key not in grids:
        return ""

    def needed(end: str) -> Floats:
        """Return the points needed as (series, values of the key); infinite beyond the grid of N."""
        points = np.nan_to_num(found[f"complex_wins_from_n{end}"], nan=np.inf)
        cube = points.reshape(*map(len, grids.values()))
        return np.moveaxis(cube, list(grids).index(key), -1).reshape(-1, len(grids[key]))

    low, high = needed("_low"), needed("_high")
    simple, complex_ = pair_names(panel)
    lesson = f"{CAUSES[key]} means that {complex_} needs more points to win."
    if direction(low, high) == "rises":
        return lesson[0].upper() + lesson[1:]
    start = needed("").argmin(axis=1).max()
    if direction(low[:, start:], high[:, start:]) != "rises":
        return ""
    lesson = f"From {setting(key, grids[key][start])} on, {lesson}"
    if key == panel.target_key and direction(low[:, : start + 1], high[:, : start + 1]) == "falls":
        lesson += f" A simpler target than that suits {simple}, so {complex_} wins later or never."
    return lesson


def _values_table(panel: Panel, table: Table) -> str:
    simple, complex_ = pair_names(panel)
    heading = f"{panel.statistic} E_out({complex_}) − E_out({simple})"
    if panel.statistic == "win-rate":
        heading = f"win rate of {simple}"
    lines = [["", heading, "better", "sample average"]]
    for index, verdict in enumerate(verdicts(panel, table)):
        value = with_median(table, MEASURES[panel.statistic], index)
        better = {"simple": simple, "complex": complex_}.get(verdict, verdict)
        average = number(table[AVERAGE][index]) if AVERAGE in table else ""
        lines.append([place_of(panel, row(table, index)), value, better, average])
    return aligned(lines)


def _crossings_table(panel: Panel, table: Table) -> str:
    lines = [["", f"points that {pair_names(panel)[1]} needs to win", "by the sample averages"]]
    for cell in (row(table, index) for index in range(length(table))):
        average = ""
        if "average_wins_from_n" in cell:
            needed = cell["average_wins_from_n"]
            average = f"more than {panel.n[-1]}" if math.isnan(needed) else f"{needed:.0f}"
        lines.append([place_of(panel, cell), _points_needed(cell, panel.n), average])
    return aligned(lines)


def _points_needed(cell: Row, n: tuple[int, ...]) -> str:
    """Give the N from which the complex model wins, as far as it is known."""
    first, low, high = (cell[f"complex_wins_from_n{end}"] for end in ("", "_low", "_high"))
    if math.isnan(low):
        return f"more than {n[-1]}"
    if math.isnan(high) and low == n[-1]:
        return f"about {n[-1]}"
    if math.isnan(high):
        return "unknown" if low == n[0] else f"{low:.0f} or more"
    if high == n[0]:
        return f"{n[0]} or fewer"
    if low < first == high:  # The means below may be mere bounds, so the top of the range is no estimate.
        return f"{low:.0f} to {high:.0f}"
    return f"{first:.0f}{span(cell, 'complex_wins_from_n')}"
