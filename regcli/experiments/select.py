"""`select`: ways of choosing a model without knowing the target, tried on the same data sets."""

from dataclasses import replace
from functools import partial

import numpy as np

from regcli.config.settings import Config, Panel
from regcli.experiments.base import Report, Study
from regcli.experiments.columns import (
    key_columns,
    main_measure,
    scenario_keys,
    strength_keys,
    tidy,
)
from regcli.experiments.estimates import Estimates, headline, lowest, measures
from regcli.experiments.simulation import Inquiry, simulate
from regcli.experiments.wording import (
    comparison,
    estimates_table,
    in_scenario,
    left_out,
    noun,
    stated,
    with_median,
)
from regcli.montecarlo.query import Answer, Query
from regcli.montecarlo.samples import choice_quantiles
from regcli.selection.registry import SIZE_KEYS, make_selector
from regcli.tables.table import (
    Bools,
    Floats,
    Row,
    Table,
    evenly,
    length,
    only,
    row,
    split,
    starts,
    take,
    varying,
)
from regcli.tables.words import percent, setting

MOST_SCENARIOS = 3  # that the finding describes
MOST_ROWS = 40  # of one printed table
QUANTILES = {"q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q95": 0.95}
# The measures that follow the statistic, beside E_out, with their headings.
OF_SELECTOR = {"regret": "regret", "e_val": "own estimate", "optimism": "optimism"}
# If this share of the choices is at the ends of a grid, one end has 5 %, which cuts off the quantiles above.
OFTEN = 0.1


def prepare(config: Config, save_trials: bool) -> Study:
    return simulate(config, list(map(_inquiry, config.panels)), save_trials)


def choices(panel: Panel) -> tuple[str, ...]:
    """Name the keys among whose values a selector may choose."""
    return *strength_keys(panel), panel.model_key


def selector_name(one: Row) -> str:
    """Name a row's selector, as in "loo", "holdout of 6" or "cv with 5 folds"."""
    if np.isfinite(one.get("validation_size", np.nan)):
        return f"{one['selector']} of {one['validation_size']:.0f}"
    if np.isfinite(one.get("folds", np.nan)):
        return f"{one['selector']} with {one['folds']:.0f} folds"
    return str(one["selector"])


def _inquiry(panel: Panel) -> Inquiry:
    queries = [Query(panel, (main_measure(panel), *_further_measures(panel), "chosen", "influence"))]
    if panel.loss == "logistic" and 0 in panel.lambda_:
        # Selectors pass over a candidate with no finite fit, so such data sets are counted apart.
        unpenalised = replace(panel, selector=(), validation_size=(), lambda_=(0.0,))
        queries.append(Query(unpenalised, ("separable",)))
    return Inquiry(tuple(queries), partial(_report, panel))


def _suffix(panel: Panel) -> str:
    """Return what follows a measure's name under the panel's statistic."""
    return main_measure(panel).removeprefix("e_out")


def _further_measures(panel: Panel) -> list[str]:
    """Name the measures beside the main one. Medians cost nothing more, so they come with the means."""
    names = []
    if panel.statistic == "mean":
        names += ["e_out_median", *OF_SELECTOR]
    names += [*(f"{name}_median" for name in OF_SELECTOR), "e_val_sd"]
    if panel.task == "classification":
        names.append("balanced_error")
    if panel.loss == "logistic":
        names.append("log_loss")
    return names


def _report(panel: Panel, answer: Answer, unpenalised: Answer | None = None) -> Report:
    assert answer.chosen is not None
    keys = key_columns(panel, answer.fits)
    keys = only(keys, scenario_keys(panel)) | keys
    shares = answer.chosen.reshape(length(keys), -1)  # (rows, candidates)
    table = keys | headline(answer, main_measure(panel))
    table |= measures(answer, _further_measures(panel))
    if unpenalised is not None:
        table["separable"] = np.resize(unpenalised.estimates["separable"].value.max(axis=0), length(keys))
    table |= _spread_of_choices(only(answer.candidates, choices(panel)), shares)
    if len(panel.learner) > 1:
        table |= {_share(name): shares @ (answer.candidates["learner"] == name) for name in panel.learner}

    # The engine's rows go selector by selector, and the table has a scenario's selectors side by side.
    order = np.arange(length(keys)).reshape(length(answer.fits), -1).T.ravel()
    table, keys, shares = take(table, order), take(keys, order), shares[order]
    rows, candidates = shares.nonzero()
    chosen = take(keys, rows) | take(tidy(panel, answer.candidates), candidates)
    chosen["share"] = shares[rows, candidates]
    tables = {"select": table, "chosen": chosen}
    if length(answer.candidates) == 1:  # with nothing to choose from, there is no regret to speak of
        table = {name: column for name, column in table.items() if not name.startswith("regret")}
    return Report(tables, _finding(panel, table), notes=_notes(panel, table))


def _share(learner: str) -> str:
    return f"{learner.replace('-', '_')}_share"


def _spread_of_choices(candidates: Table, shares: Floats) -> Table:
    """Describe the values chosen, for every key of which there was a choice."""
    table: Table = {}
    for key in varying(candidates):
        values = candidates[key]
        if len(np.unique(values[~np.isnan(values)])) > 1:
            quantiles = choice_quantiles(values, shares, list(QUANTILES.values()))
            table |= {f"{key}_{name}": column for name, column in zip(QUANTILES, quantiles, strict=True)}
            table[f"{key}_at_edge"] = shares @ np.isin(values, (np.nanmin(values), np.nanmax(values)))
    return table


def _finding(panel: Panel, table: Table) -> tuple[str, ...]:
    if len(panel.folds) == 1:  # it is then left out of the selectors' names
        table = {name: column for name, column in table.items() if name != "folds"}
    finding: list[str] = []
    firsts = starts(only(table, scenario_keys(panel)))
    for rows in split(table, firsts, MOST_SCENARIOS):
        finding.append(in_scenario(panel, rows, " ".join(_verdict(panel, rows)), first=not finding))
        finding += _printed_tables(panel, rows)
    if len(firsts) > MOST_SCENARIOS:
        finding.append(f"These are {MOST_SCENARIOS} of the {len(firsts)} scenarios in select.csv.")
    return tuple(finding)


def _names(rows: Table) -> list[str]:
    return [selector_name(row(rows, index)) for index in range(length(rows))]


def _contestants(rows: Table) -> Bools:
    """Say which rows to rank: the usable selectors, or else the yardsticks that read only the data."""
    selectors = [make_selector(name) for name in rows["selector"]]
    usable = np.array([not each.yardstick for each in selectors])
    blind = np.array([not each.sees_target for each in selectors])
    return next(each for each in (usable, blind, ~blind) if each.any())


def _verdict(panel: Panel, scenario: Table) -> list[str]:
    """Say which selector does best in one scenario, and what the reader should know of the choices."""
    rows = take(scenario, _contestants(scenario))
    names = _names(rows)
    measure, what = main_measure(panel), f"{panel.statistic} E_out"
    if len(names) > 1:
        sentences = [f"of the ways of choosing from the data, {comparison(rows, measure, names, what)}."]
    else:
        sentences = [f"the {what} of {names[0]} is {with_median(rows, measure)}."]

    if len(panel.learner) > 1:
        best = lowest(rows, measure)[0]
        learner = max(panel.learner, key=lambda name: rows[_share(name)][best])
        share = percent(rows[_share(learner)][best])
        sentences.append(f"In {share} of trials {names[best]} chooses {setting('learner', learner)}.")
    for key in choices(panel):
        at_edge = rows.get(f"{key}_at_edge", np.zeros(1))
        if at_edge.max() >= OFTEN and len(panel.values(key)) > 2:
            name, share = names[at_edge.argmax()], percent(at_edge.max())
            sentences.append(
                f"In {share} of trials {name} takes the lowest or highest {noun(panel, key)} offered."
            )
    return sentences


def _printed_tables(panel: Panel, rows: Table) -> list[str]:
    """Tabulate one scenario under the panel's statistic, and by medians too if a mean is not known."""
    total = length(rows)
    # A grid of sizes is read in its own order, and other selectors from the best down.
    if not any(len(getattr(panel, key)) > 1 for key in SIZE_KEYS):
        rows = take(rows, np.lexsort([rows[main_measure(panel)], rows["status"] != "ok"]))
    rows = take(rows, evenly(total, MOST_ROWS))
    paragraphs = [_printed_table(rows, panel.statistic, _suffix(panel))]
    if panel.statistic == "mean" and (rows["status"] != "ok").any():
        paragraphs.append(_printed_table(rows, "median", "_median"))
    return [paragraph + left_out(MOST_ROWS, total, "selectors") for paragraph in paragraphs]


def _printed_table(rows: Table, statistic: str, suffix: str) -> str:
    headings = {f"e_out{suffix}": f"{statistic} E_out"}
    headings |= {name + suffix: heading for name, heading in OF_SELECTOR.items()}
    if statistic == "mean":
        headings["e_val_sd"] = "SD of the estimate"
    return estimates_table(_names(rows), rows, headings, stated)


def _notes(panel: Panel, table: Table) -> tuple[str, ...]:
    """Define the table's columns, and give the reason for an estimate that is clearly too high."""
    sentences = []
    if f"regret{_suffix(panel)}" in table:
        sentences.append("Regret is E_out minus that of the best candidate.")
    optimism = Estimates.of(table, f"optimism{_suffix(panel)}")
    if (optimism.status != "").any():
        sentences.append("Optimism is E_out minus the selector's own estimate of it.")
    too_high = (optimism.interval.high < 0) | np.isneginf(optimism.value)
    sentences += [make_selector(name).why_pessimistic for name in table["selector"][too_high]]
    if (table["folds"] > table["n"]).any():
        sentences.append("Where N is below the number of folds, each point is a fold of its own.")
    return tuple(filter(None, sentences))
