"""What all simulations share: one planner for their panels, and one report from the panels' own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regcli.config.errors import InputError
from regcli.config.settings import Config, Panel
from regcli.experiments.base import Report, Study
from regcli.experiments.columns import key_columns
from regcli.experiments.wording import rival_names
from regcli.montecarlo.planner import Planner
from regcli.montecarlo.quantiles import QuantilePlan
from regcli.montecarlo.query import Answer, Query
from regcli.tables.table import Arrays, Table, labelled, length, stack, take
from regcli.tables.words import listed, percent

MOST_SAVED_TRIALS = 5_000_000  # rows of trials.csv: about 500 MB at 100 bytes a row
MOST_KEPT_TRIALS = 20_000_000  # trials × estimates in memory: 320 MB for E_in and E_out
SEPARABLE = ("separable", "separable_simple", "separable_complex")
DOUBTS = {
    "infinite": "infinite",
    "at-least": "only bounded from below",
    "unresolved": "unknown",
}
SIGNS = {"±": "± is one standard error", "≥": "≥ is a 95 % lower bound"}


class Inquiry(NamedTuple):
    """One panel's queries, its own first, and how their answers become its tables and finding."""

    queries: tuple[Query, ...]
    report: Callable[..., Report]  # takes one answer a query


class PanelTables(NamedTuple):
    """One panel's rows of every table."""

    panel: Panel
    tables: dict[str, Table]


def combine(config: Config, reports: Sequence[Report]) -> Report:
    """Stack the tables under a `panel` column, and head each panel's first sentence with its title."""
    pieces: dict[str, list[Table]] = {}
    finding: list[str] = []
    for panel, report in zip(config.panels, reports, strict=True):
        for stem, table in report.tables.items():
            pieces.setdefault(stem, []).append(labelled({"panel": panel.title}, table))
        finding += [f"{panel.title}: {report.finding[0]}", *filter(None, report.finding[1:])]
    return Report({stem: stack(tables) for stem, tables in pieces.items()}, tuple(finding))


def by_panel(config: Config, tables: dict[str, Table]) -> Iterator[PanelTables]:
    """Read a run's saved tables panel by panel. A table with no rows for a panel is left out."""
    for panel in config.panels:
        own = {}
        for stem, table in tables.items():
            rows = (table["panel"] == panel.title).nonzero()[0]
            if len(rows):
                own[stem] = take(table, slice(rows[0], rows[-1] + 1))
        yield PanelTables(panel, own)


Part, parts = PanelTables, by_panel


def simulate(
    config: Config,
    inquiries: Sequence[Inquiry],
    save_trials: bool,
    across: Callable[[Report], Report] = lambda whole: whole,
) -> Study:
    """Plan the panels together. `across` adds to the report what takes more than one panel to see."""
    queries = []
    for inquiry in inquiries:
        own, *others = inquiry.queries
        if save_trials and "trials" not in own.measures:
            own = replace(own, measures=(*own.measures, "trials"))
        queries += [own, *others]
    planner = Planner(queries, config)
    _check_size(planner, config, save_trials)

    def report(results: Sequence[Arrays]) -> Report:
        answers = planner.answers(results)
        remaining = iter(answers)
        reports = []
        for panel, inquiry in zip(config.panels, inquiries, strict=True):
            answered = [next(remaining) for _ in inquiry.queries]
            reports.append(inquiry.report(*answered))
            if save_trials:
                reports[-1].tables["trials"] = _trials(panel, answered[0])
        whole = across(combine(config, reports))
        precise = all(answer.precise for answer in answers)
        trials = max(answer.trials for answer in answers)
        table, text = whole.tables[config.experiment], "".join(whole.finding)
        signs = listed([words for sign, words in SIGNS.items() if f"{sign} " in text])
        notes = (_doubts(config, table), _separable(table), _precision(config, trials, precise), signs)
        closing = " ".join(f"{note}." for note in notes if note)
        return replace(whole, finding=tuple(filter(None, (*whole.finding, closing))), precise=precise)

    return Study(planner.plans, report)


def _check_size(planner: Planner, config: Config, save_trials: bool) -> None:
    remedy = "lower `trials` or use smaller grids"
    if save_trials and planner.kept > MOST_SAVED_TRIALS:
        problem = f"trials.csv would have {planner.kept:,} rows, and the limit is {MOST_SAVED_TRIALS:,}"
        raise InputError(f"--save-trials: {problem}; {remedy}")
    # A plan for quantiles holds every trial of its cells until it ends, even if none of them is saved.
    held = [
        plan.job.cells * (config.trials or plan.trials)
        for plan in planner.plans
        if isinstance(plan, QuantilePlan)
    ]
    if (kept := max([planner.kept, *held])) > MOST_KEPT_TRIALS:
        problem = f"this run would keep {kept:,} errors of single trials in memory"
        raise InputError(f"trials: {problem}, and the limit is {MOST_KEPT_TRIALS:,}; {remedy}")


def _trials(panel: Panel, answer: Answer) -> Table:
    names = {"contender": np.array(rival_names(panel))} if panel.contenders else {}
    keys = key_columns(panel, names | answer.fits)
    trial, row = np.indices((len(answer.samples["e_out"]), length(keys))).reshape(2, -1)
    errors = {name: answer.samples[name].ravel() for name in ("e_in", "e_out")}
    return take(keys, row) | {"trial": trial + 1} | errors


def _doubts(config: Config, table: Table) -> str:
    """Say which kinds of main estimate are not ok, and why."""
    doubtful = table["status"] != "ok"
    kinds = dict.fromkeys(zip(table["status"][doubtful], table["reason"][doubtful], strict=True))
    reasons: dict[str, list[str]] = {}
    for status, reason in kinds:
        reasons.setdefault(DOUBTS[status], []).append(reason)
    claims = [f"{doubt} ({'; or '.join(words)})" for doubt, words in reasons.items()]
    share = "every main estimate is" if doubtful.all() else "some main estimates are"
    return f"In {config.experiment}.csv, {share} {', or '.join(claims)}" if claims else ""


def _separable(table: Table) -> str:
    shares = [np.fmax.reduce(column) for name, column in table.items() if name in SEPARABLE]
    most = np.fmax.reduce([0, *shares])
    return f"Up to {percent(most)} of the data sets are separable, and need a penalty" if most else ""


def _precision(config: Config, trials: int, precise: bool) -> str:
    if config.max_se is None:
        return ""
    if precise:
        return f"Every ok estimate reached max_se = {config.max_se:g}, in at most {trials:,} trials"
    return (
        f"The run stopped at {trials:,} trials, before every ok estimate reached max_se = {config.max_se:g}"
    )
