"""What all simulations share: one planner for their panels, and one report from the panels' own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from regcli.config.errors import InputError
from regcli.config.settings import Config, Panel
from regcli.experiments.base import Report, Study
from regcli.experiments.columns import key_columns
from regcli.experiments.estimates import MAIN_MEASURES, main_measure_of, saved_columns
from regcli.experiments.wording import rival_names
from regcli.montecarlo.planner import Planner
from regcli.montecarlo.quantiles import QuantilePlan
from regcli.montecarlo.query import Answer, Query
from regcli.tables.table import Arrays, Table, Tables, labelled, length, only, stack, take
from regcli.tables.words import counted, listed, percent

MOST_SAVED_TRIALS = 5_000_000  # rows of trials.csv: about 500 MB at 100 bytes a row
MOST_KEPT_TRIALS = 20_000_000  # trials × estimates in memory: 320 MB for E_in and E_out
SEPARABLE = ("separable", "separable_simple", "separable_complex")
DOUBTS = {"infinite": "infinite", "at-least": "only a lower bound", "unresolved": "unknown"}
SIGNS = {"±": "± is one standard error", "≥": "≥ is a 95 % lower bound", "<": "< is a 95 % upper bound"}


class Inquiry(NamedTuple):
    """One panel's queries, its main one first, and how their answers become its tables and finding."""

    queries: tuple[Query, ...]
    report: Callable[..., Report]  # takes one answer for each query


class PanelTables(NamedTuple):
    """One panel's rows of every table."""

    panel: Panel
    tables: Tables


def stacked(pieces: Sequence[Tables]) -> Tables:
    """Join the tables of the same name end to end."""
    stems = dict.fromkeys(stem for piece in pieces for stem in piece)
    return {stem: stack([piece[stem] for piece in pieces if stem in piece]) for stem in stems}


def all_labelled(labels: dict[str, object], tables: Tables) -> Tables:
    """Put the same constant columns before each table."""
    return {stem: labelled(labels, saved_columns(table)) for stem, table in tables.items()}


def combine(config: Config, reports: Sequence[Report]) -> Report:
    """Give the panels' reports the form that is saved: one table of each name, with a `panel` column."""
    pieces, finding = [], []
    for panel, report in zip(config.panels, reports, strict=True):
        pieces.append(all_labelled({"panel": panel.title}, report.tables))
        finding += [f"{panel.title}: {report.finding[0]}", *filter(None, report.finding[1:])]
    notes = dict.fromkeys(note for report in reports for note in report.notes)
    return Report(stacked(pieces), tuple(finding), notes=tuple(notes))


def by_panel(config: Config, tables: Tables) -> Iterator[PanelTables]:
    """Read a run's saved tables panel by panel. A table with no rows for a panel is left out."""
    for panel in config.panels:
        own = {}
        for stem, table in tables.items():
            rows = np.flatnonzero(table["panel"] == panel.title)
            if len(rows):
                own[stem] = take(table, slice(rows[0], rows[-1] + 1))
        yield PanelTables(panel, own)


def simulate(
    config: Config,
    inquiries: Sequence[Inquiry],
    save_trials: bool,
    compare_panels: Callable[[list[Report]], list[Report]] = list,
) -> Study:
    """Plan the panels together. `compare_panels` adds what takes more than one panel's report to see."""
    queries = []
    for inquiry in inquiries:
        main, *others = inquiry.queries
        if save_trials and "trials" not in main.measures:
            main = replace(main, measures=(*main.measures, "trials"))
        queries += [main, *others]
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
        return _with_notes(config, combine(config, compare_panels(reports)), answers)

    return Study(planner.plans, report)


def _check_size(planner: Planner, config: Config, save_trials: bool) -> None:
    remedy = "lower `trials` or use smaller grids"
    if save_trials and planner.kept > MOST_SAVED_TRIALS:
        problem = f"trials.csv would have {planner.kept:,} rows, and the limit is {MOST_SAVED_TRIALS:,}"
        raise InputError(f"--save-trials: {problem}; {remedy}")
    # A plan for quantiles holds every trial of its cells until it ends, even if none of them is saved.
    ranking = (plan for plan in planner.plans if isinstance(plan, QuantilePlan))
    kept = max([planner.kept, *(plan.job.cells * (config.trials or plan.trials) for plan in ranking)])
    if kept > MOST_KEPT_TRIALS:
        problem = f"this run would keep {kept:,} errors of single trials in memory"
        raise InputError(f"trials: {problem}, and the limit is {MOST_KEPT_TRIALS:,}; {remedy}")


def _trials(panel: Panel, answer: Answer) -> Table:
    names = {"contender": np.array(rival_names(panel))} if panel.contenders else {}
    keys = key_columns(panel, names | answer.fits)
    trial, row = np.indices((len(answer.samples["e_out"]), length(keys))).reshape(2, -1)
    errors = only(answer.samples, ["e_in", "e_out", "e_val"])
    return take(keys, row) | {"trial": trial + 1} | {name: each.ravel() for name, each in errors.items()}


def _with_notes(config: Config, report: Report, answers: Sequence[Answer]) -> Report:
    """End the finding with a paragraph that says how far its numbers can be trusted."""
    table, text = report.tables[config.experiment], "".join(report.finding)
    notes = _doubts(config, table)
    separable = np.fmax.reduce([0, *map(np.fmax.reduce, only(table, SEPARABLE).values())])
    if separable:
        notes.append(f"Up to {percent(separable)} of the data sets are separable, and need a penalty")
    precise, trials = all(each.precise for each in answers), max(each.trials for each in answers)
    if config.max_se and precise:
        notes.append(f"Every ok estimate reached max_se = {config.max_se:g}, in at most {trials:,} trials")
    elif config.max_se:
        notes.append(f"The run stopped at {trials:,} trials, before every ok estimate reached max_se")
    notes.append(listed([words for sign, words in SIGNS.items() if f"{sign} " in text]))
    closing = " ".join([*report.notes, *(f"{note}." for note in notes if note)])
    return replace(report, finding=tuple(filter(None, (*report.finding, closing))), precise=precise)


def _doubts(config: Config, table: Table) -> list[str]:
    """Count the rows whose main estimate is not ok, give the reasons, and point to their medians."""
    claims = []
    for status, doubt in DOUBTS.items():
        if reasons := table["reason"][table["status"] == status].tolist():
            claims.append(f"{doubt} in {len(reasons):,} ({', or '.join(dict.fromkeys(reasons))})")
    if not claims:
        return []
    measure = main_measure_of(table)
    rows = f"{counted(length(table), 'row')} in {config.experiment}.csv"
    sentences = [f"Of {rows}, {MAIN_MEASURES[measure]} is {listed(claims)}"]
    medians = table.get(f"{measure}_median")
    if medians is not None and np.isfinite(medians[table["status"] != "ok"]).all():
        sentences.append("The file has the median beside each such mean")
    return sentences
