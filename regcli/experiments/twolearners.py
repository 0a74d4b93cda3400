"""`twolearners`: rivals on the same few points, in one trial and over all of them."""

from functools import partial

import numpy as np

from regcli.config.settings import Config, Panel
from regcli.experiments.base import Report, Study
from regcli.experiments.columns import key_columns, scenario_keys, task_measures
from regcli.experiments.estimates import bare_values, headline, lowest, measures, rounding
from regcli.experiments.pictures import data_points, errors, fit_curves, statuses, trial_in
from regcli.experiments.simulation import Inquiry, all_labelled, simulate, stacked
from regcli.experiments.wording import in_scenario, rival_names, stated
from regcli.montecarlo.query import Answer, Query
from regcli.montecarlo.samples import centile, histogram, running, typical_trial
from regcli.tables.table import (
    Floats,
    Table,
    Tables,
    evenly,
    length,
    only,
    row,
    split,
    starts,
    take,
)
from regcli.tables.words import aligned, listed, percent, plus_minus

MOST_SCENARIOS = 4  # of a panel's grids, that are pictured and described
# In the table's order. Only the median of E_out and the win rate are given with a standard error.
ORDER_STATISTICS = ("e_in_median", "e_out_q05", "e_out_q25", "e_out_median", "e_out_q75", "e_out_q95")
WITH_ERROR = ("e_out_median", "win_rate")
RANKS = (*ORDER_STATISTICS, "win_rate", "tie_rate")
HEADINGS = {
    "e_in_median": "median E_in",
    "e_out_median": "median E_out",
    "e_out": "mean E_out",
    "e_out_average": "sample average",
}


def prepare(config: Config, save_trials: bool) -> Study:
    inquiries = []
    for panel in config.panels:
        query = Query(panel, (*RANKS, "e_out", "trials", *task_measures(panel)))
        inquiries.append(Inquiry((query,), partial(_report, config, panel)))
    return simulate(config, inquiries, save_trials)


def _report(config: Config, panel: Panel, answer: Answer) -> Report:
    names = rival_names(panel)
    table = key_columns(panel, {"contender": np.array(names)} | answer.fits)
    table = only(table, scenario_keys(panel)) | table
    for name in RANKS:
        table |= measures(answer, [name]) if name in WITH_ERROR else bare_values(answer, [name])
    table |= headline(answer, "e_out") | measures(answer, task_measures(panel))
    table = take(table, np.arange(length(table)).reshape(len(names), -1).T.ravel())  # rivals side by side

    e_out = answer.samples["e_out"].reshape(*answer.samples["e_out"].shape[:2], -1)  # (trials, rivals, cells)
    scenarios = split(table, starts(only(table, scenario_keys(panel))), MOST_SCENARIOS)
    pictures = []
    finding: list[str] = []
    for rivals, index in zip(scenarios, evenly(e_out.shape[2], MOST_SCENARIOS), strict=True):
        trial = config.trial - 1 if config.trial else typical_trial(e_out[:, :, index])
        pictures.append(_picture(panel, config.seed, trial, rivals, e_out[:, :, index]))
        sentence = in_scenario(panel, rivals, _sentence(rivals, len(e_out)), first=not finding)
        rule = "" if config.trial else ", where the gap between the rivals is typical"
        finding += [f"{sentence}. The figure shows data set {trial + 1}{rule}.", _summary(rivals)]
    return Report({"twolearners": table} | stacked(pictures), tuple(finding))


def _picture(panel: Panel, seed: int, index: int, rivals: Table, e_out: Floats) -> Tables:
    """Tabulate one trial and the spread of all trials in one scenario; `e_out` is (trials, rivals)."""
    scenario = row(only(rivals, scenario_keys(panel)), 0)
    trial = trial_in(panel, scenario, seed, index)
    # Where too many data sets are separable for a median, there is no histogram either.
    e_out = np.where(np.isnan(rivals["e_out_median"]) & (rivals.get("separable", 0) > 0), np.nan, e_out)
    pieces = []
    for name, fitted, all_errors in zip(rivals["contender"], trial.fitted, e_out.T, strict=True):
        shown = {"trial": np.array([index + 1])} | errors(trial, fitted)
        tables = {
            "trial": shown | {"e_out_centile": centile(all_errors, shown["e_out"])} | statuses(fitted),
            "fits": fit_curves(trial, fitted, 0),
            "distribution": histogram(all_errors, log=panel.task == "regression"),
            "running": running(all_errors),
        }
        pieces.append(all_labelled({"contender": name}, tables))
    return all_labelled(scenario, stacked(pieces) | data_points(trial))


def win_rate(rivals: Table, index: int, error: bool = True) -> str:
    """Give a rival's win rate in per cent, with or without its error."""
    rival = row(rivals, index)
    if rival.get("tie_rate") == 1:
        return "ties"
    if np.isnan(rival["win_rate"]):
        return "unknown"
    if error and rival["win_rate_se"] > 0:
        return f"{plus_minus(100 * rival['win_rate'], 100 * rival['win_rate_se'])} %"
    return percent(rival["win_rate"])


def _sentence(rivals: Table, trials: int) -> str:
    data_sets, ties = f"{trials:,} data sets", rivals["tie_rate"].max()
    if np.isnan(rivals["win_rate"]).any():
        return f"the {data_sets} cannot tell which rival wins most often"
    leaders = lowest({"losses": -rivals["win_rate"], "losses_se": rivals["win_rate_se"]}, "losses")
    names = listed([rivals["contender"][index] for index in leaders])
    shared = f", where ties ({percent(ties)}) are shared" if ties else ""
    if len(leaders) == 1:
        rate = win_rate(rivals, leaders[0])
        return f"{names} has the lowest E_out on {rate} of {data_sets}{shared}{_lesson(rivals, leaders[0])}"
    if ties == 1:
        return f"{names} tie on every one of the {data_sets}"
    return f"which of {names} wins most of the {data_sets} is too close to call{shared}"


def _lesson(rivals: Table, winner: int) -> str:
    """Name the rival that loses although its E_in is the lowest, which is the definition of overfitting."""
    e_in = rivals["e_in_median"]
    closest = np.argmin(e_in)
    if e_in[closest] + rounding(e_in[closest]) < e_in[winner]:
        return (
            f". {rivals['contender'][closest]} fits the points more closely but predicts worse: it overfits"
        )
    return ""


def _summary(rivals: Table) -> str:
    columns = only(rivals, HEADINGS)
    lines = [["", "wins", *(HEADINGS[name] for name in columns)]]
    for index, name in enumerate(rivals["contender"]):
        lines.append([name, win_rate(rivals, index), *(stated(rivals, column, index) for column in columns)])
    return aligned(lines)
