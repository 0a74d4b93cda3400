"""`bias-variance`: many fits of one target, each to a fresh data set, and how E_out divides."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from regcli.config.errors import InputError
from regcli.config.settings import Config, Panel
from regcli.experiments.base import Report, Study
from regcli.experiments.columns import all_keys, scenario_keys
from regcli.experiments.pictures import Probe, data_points, trial_in
from regcli.experiments.simulation import Inquiry, all_labelled, simulate, stacked
from regcli.experiments.sweep import Sweep
from regcli.experiments.sweep_findings import bias_variance_finding
from regcli.learners.base import LinearSmoother
from regcli.learners.registry import strengths_of
from regcli.montecarlo.query import Answer
from regcli.montecarlo.trial import refits
from regcli.tables.table import Floats, Row, Tables, evenly, labelled, length, only, row

MOST_PICTURES = 5  # of each panel; more would not fit across a slide
THIN_FITS = 25  # that are drawn one by one
POINTS = 101  # along x; at a slide's size, more would add only rows
# The most fits in a picture's average, whose error is then 1/√fits: 2 % or 7 % of the band's half-width.
SMOOTHER_FITS, OTHER_FITS = 2500, 200
SMOOTHER_ENTRIES = 2_000_000  # in all the design matrices of one picture, which bounds its time


class Picture(NamedTuple):
    """One row of the table, fitted to many data sets of the first trial's target."""

    keys: Row
    panel: Panel  # with this row's fit alone
    probe: Probe
    target: Floats  # (points,)
    fits: Floats  # (trials, points)


def prepare(config: Config, save_trials: bool) -> Study:
    if any(panel.task != "regression" for panel in config.panels):
        raise InputError("task: only squared error divides into bias and variance; use a sweep for classes")
    sweeps = [Sweep(config.experiment, panel) for panel in config.panels]
    inquiries = [Inquiry((sweep.query,), partial(_report, config, sweep)) for sweep in sweeps]
    return simulate(config, inquiries, save_trials)


def _report(config: Config, sweep: Sweep, answer: Answer) -> Report:
    table = sweep.table(answer)
    keys = only(table, all_keys(sweep.panel))
    pictures = [
        _picture(sweep.panel, row(keys, index), config.seed, answer.trials)
        for index in evenly(length(table), MOST_PICTURES)
    ]
    shown = config.trial - 1 if config.trial else _typical_trial(pictures)
    tables = stacked([_tables(picture, config.seed, shown) for picture in pictures])
    finding = bias_variance_finding(sweep.curves, table)
    return Report({sweep.experiment: table} | tables, finding, notes=("E_out is σ² + bias² + variance.",))


def _picture(panel: Panel, keys: Row, seed: int, trials: int) -> Picture:
    grids = {panel.model_key: (keys[panel.model_key],)}
    for key, strength in strengths_of(panel).items():
        if np.isfinite(keys[key]):
            grids[key] = (int(keys[key]) if strength.whole else keys[key],)
    learner = tuple(name for name in panel.learner if name == keys["learner"])
    single = replace(panel.with_values(grids), learner=learner)

    size, sigma2, n = (keys[key] for key in scenario_keys(panel))
    first = trial_in(single, keys, seed, 0, one_target=True)
    probe, count = Probe.of(first, POINTS), min(trials, OTHER_FITS)
    if isinstance(first.fitted[0].model.learner, LinearSmoother):
        # Its means are exact over the noise, so their trials, which may be as few as two, are no guide.
        count = min(SMOOTHER_ENTRIES // (n * (keys[panel.model_key] + 1)), SMOOTHER_FITS)
    fits = refits(single, seed, max(count, THIN_FITS), n, size, sigma2, probe.at)
    return Picture(keys, single, probe, probe.read(first.target_at(probe.at)), probe.read(fits))


@np.errstate(over="ignore", invalid="ignore")
def _typical_trial(pictures: list[Picture]) -> int:
    """Return the one data set on which every model's error is closest to that model's median."""
    count = min(len(picture.fits) for picture in pictures)
    errors = np.array([each.probe.total_square(each.fits[:count] - each.target) for each in pictures])
    # Errors that differ only by rounding tie, so that the choice does not depend on the processor.
    ranks = errors.round(12).argsort(axis=1, kind="stable").argsort(axis=1)
    return int(np.abs(ranks - count // 2).max(axis=0).argmin())


def _tables(picture: Picture, seed: int, shown: int) -> Tables:
    """Tabulate the data set that is shown, its fit among a few others, and the average of all the fits."""
    keys, panel, probe, target, fits = picture
    trial = trial_in(panel, keys, seed, shown, one_target=True)
    thin = dict(enumerate(fits[:THIN_FITS]))
    thin.setdefault(shown, probe.read(trial.fitted[0].predict(probe.at)[0]))
    with np.errstate(over="ignore", invalid="ignore"):
        average = {"x": probe.x, "target": target, "fit_average": fits.mean(0), "fit_sd": fits.std(0)}
    tables = {
        "average-fit": labelled({"trials": len(fits), "trial": shown + 1}, average),
        "fits": {
            "trial": np.repeat(list(thin), len(probe.x)) + 1,
            "x": np.tile(probe.x, len(thin)),
            "fit": np.concatenate(list(thin.values())),
        },
    }
    return all_labelled(keys, tables | data_points(trial))
