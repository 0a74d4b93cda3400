"""`explore`: the tables behind a web page with sliders. The page itself computes no estimate and no fit."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import prod
from statistics import median_high

import numpy as np

from regcli.bases.registry import basis_class
from regcli.config.errors import InputError
from regcli.config.settings import Config, Panel
from regcli.experiments import heatmap
from regcli.experiments.base import Report, Study
from regcli.experiments.columns import key_columns
from regcli.experiments.estimates import headline, measures
from regcli.experiments.explore_fits import CURVE_POINTS, DATA_SETS, data_set_tables
from regcli.experiments.simulation import Inquiry, simulate
from regcli.experiments.wording import HEADINGS, with_median
from regcli.learners.base import LinearModel
from regcli.learners.penalised import Penalised
from regcli.montecarlo.job import models_of
from regcli.montecarlo.query import REASON_WORDS, Answer, Query
from regcli.problems.registry import make_problem
from regcli.tables.table import Arrays, Row, Table, Tables, length, matching, only, row, stack, take
from regcli.tables.words import aligned, settings

SLIDERS = ("degree", "lambda", "n", "qf", "sigma2")  # in the order of the rows
MEASURES = ("e_in", "e_out", "bias", "variance")
SHARP = 0.05  # the largest standard error, as a share of E_out, at which learners can be compared by eye
DEFAULT_TRIALS = 256  # fewer than a sweep takes, since a page has many more settings and is read by eye
MOST_BYTES = 25e6  # the largest attachment that common mail services accept
# The size of the plotting library, and of one number after compression. A test checks both on a real page.
LIBRARY_BYTES, NUMBER_BYTES = 1.45e6, 1.45


def prepare(config: Config, save_trials: bool) -> Study:
    for panel in config.panels:
        _check(panel, config.panels[0])
    if (size := page_bytes(config)) > MOST_BYTES:
        raise InputError(
            f"the page would take about {size / 1e6:,.0f} MB, and the limit is {MOST_BYTES / 1e6:.0f} MB; "
            "give degree, lambda, n, qf or sigma2 fewer values, or the map coarser grids"
        )
    inquiries = [_inquiry(panel, config.seed) for panel in config.panels]
    trials = config.trials
    if not trials and not config.max_se:
        trials = DEFAULT_TRIALS
    sliders = simulate(replace(config, trials=trials), inquiries, save_trials, _with_findings)
    the_map = heatmap.prepare(replace(config, experiment="heatmap", panels=(map_panel(config),)), False)

    def report(results: Sequence[Arrays]) -> Report:
        count = len(sliders.plans)
        of_sliders, of_map = sliders.report(results[:count]), the_map.report(results[count:])
        tables = of_sliders.tables | {"heatmap": of_map.tables["heatmap"]}
        return replace(of_sliders, tables=tables, precise=of_sliders.precise and of_map.precise)

    return Study([*sliders.plans, *the_map.plans], report)


def map_panel(config: Config) -> Panel:
    """Return least squares on the map's grids, for the first panel's target, inputs and noise.

    `sparsity` is left out: it keeps the coefficients' mean squares, and so the means of a linear learner.
    """
    first = config.panels[0]
    problem = {
        key: getattr(first, key) for key in ("title", "target", "domain", "spacing", "problem", "noise")
    }
    return Panel(
        **problem,
        degree=first.map_degree,
        n=first.map_n,
        qf=first.map_qf or (0,),
        sigma2=first.map_sigma2,
        lambda_=(0.0,),
        loss="squared",
    )


def _check(panel: Panel, first: Panel) -> None:
    """Refuse a panel that the page cannot show."""
    models = models_of(panel)
    if panel.many_inputs or not make_problem(panel, panel.qf).polynomial:
        raise InputError("features: the page draws fits along one input; for many inputs, use lambda-sweep")
    if not basis_class(panel).polynomial:
        raise InputError("basis: the page draws polynomials only; for this basis, use lambda-sweep")
    if panel.task != "regression":
        raise InputError("task: the page shows bias and variance, which need regression; use lambda-sweep")
    for learner in (model.learner for model in models):
        if not isinstance(learner, LinearModel) or learner.takes_inputs:
            raise InputError(f"learner: the page draws polynomials, which {learner.name} does not fit")
        if sorted(learner.grid.get("lambda", ())) != sorted(panel.lambda_) or not panel.lambda_:
            # Name the strength that varies most, preferring any other to λ.
            other = max(learner.grid, key=lambda key: (key != "lambda", len(set(learner.grid[key]))))
            raise InputError(f"{other}: the page has a slider for lambda, but none for this; use a sweep")
    if len(panel.map_degree) != 2:
        raise InputError(f"map_degree: the map compares two degrees, not {len(panel.map_degree)}; give 2,10")
    for key in ("map_degree", "map_n", "map_qf", "map_sigma2"):
        if getattr(panel, key) and getattr(first, key) not in ((), getattr(panel, key)):
            raise InputError(f"{key}: a page has one map; set this at the top level, not in a panel")


def page_bytes(config: Config) -> float:
    """Estimate the size of index.html from the count of its numbers."""
    first = config.panels[0]
    cells = len(first.map_n) * len(first.map_sigma2) * max(len(first.map_qf), 1)
    numbers = 3 * cells  # a value, an error and a shade
    for panel in config.panels:
        scenarios = len(panel.qf) * len(panel.sigma2)
        fits_per_degree = prod((len(panel.learner), len(panel.lambda_), len(panel.n), scenarios))
        errors = 2 * len(MEASURES) + 2 * DATA_SETS  # each mean with its error; each data set's E_in and E_out
        coefficients = [(DATA_SETS + 1) * (degree + 1) for degree in panel.degree]
        points = 2 * DATA_SETS * sum(panel.n) * scenarios
        curves = CURVE_POINTS * (max(panel.degree) + 2 + len(panel.qf))  # x, the terms and the targets
        numbers += fits_per_degree * sum(errors + each for each in coefficients) + points + curves
    return LIBRARY_BYTES + NUMBER_BYTES * numbers


def _inquiry(panel: Panel, seed: int) -> Inquiry:
    """Ask for a panel's means and, if its learners are all least squares at λ = 0, for those of ridge too.

    Those of ridge are averaged exactly, so they replace the lasso's at λ = 0. The planner runs equal queries
    only once, so they cost nothing if the page has a panel of ridge.
    """
    queries = [Query(panel, MEASURES)]
    if 0 in panel.lambda_ and all(isinstance(model.learner, Penalised) for model in models_of(panel)):
        queries.append(Query(replace(panel, learner=Panel.learner), MEASURES))
    return Inquiry(tuple(queries), partial(_report, panel, seed))


def _report(panel: Panel, seed: int, answer: Answer, ridge: Answer | None = None) -> Report:
    """Make a panel's tables. Its finding waits for the opening setting, which depends on all the panels."""
    keys, means = only(key_columns(panel, answer.fits), ("learner", *SLIDERS)), _means(answer)
    if ridge:
        unpenalised = key_columns(panel, ridge.fits)["lambda"] == 0
        for name, column in _means(ridge).items():
            means[name][keys["lambda"] == 0] = np.tile(column[unpenalised], len(panel.learner))
    return Report({"explore": keys | means} | data_set_tables(panel, seed, keys), finding=())


def _means(answer: Answer) -> Table:
    """Return the columns of the four measures, each with the reason for its own status."""
    table = headline(answer, "e_out")
    for name in ("e_in", "bias", "variance"):
        reasons = REASON_WORDS.astype(object)[answer.estimates[name].reason.ravel()]
        table |= measures(answer, [name]) | {f"{name}_reason": reasons}
    return table


def opening(panels: Sequence[Tables]) -> Row:
    """Choose the values of the sliders at which the page opens, from each panel's tables.

    It has the highest degree, and the middle target and noise. Its λ and N are chosen by these preferences,
    in order: the first learner overfits, in that its variance exceeds its bias² and its E_out is above the
    lowest; every learner's means are sharp enough to compare; and E_out is high. Both the mean E_out and that
    of the first data set must show this.
    """
    table = panels[0]["explore"] | {"first_e_out": panels[0]["fits"]["e_out"][::DATA_SETS]}
    fixed = {key: median_high(np.unique(table[key])) for key in ("qf", "sigma2")}
    fixed["degree"] = table["degree"].max()
    rows = matching(table, fixed | {"learner": table["learner"][0]})
    e_out = np.where(rows["status"] == "ok", rows["e_out"], np.nan)
    shown = np.minimum(e_out, rows["first_e_out"])
    overfits = (rows["variance"] > rows["bias"]) & (shown > np.fmin.reduce(e_out))

    every = matching(stack([tables["explore"] for tables in panels]), fixed)
    rough = take(every, ~(np.maximum(every["e_out_se"], every["bias_se"]) <= SHARP * every["e_out"]))
    rough_settings = set(zip(rough["lambda"], rough["n"], strict=True))
    is_rough = np.array([each in rough_settings for each in zip(rows["lambda"], rows["n"], strict=True)])

    # The last key sorts first.
    order = np.lexsort([-shown, is_rough, ~overfits])
    return row(only(rows, SLIDERS), order[0])


def _with_findings(reports: list[Report]) -> list[Report]:
    """Describe every panel at the opening setting. One whose grids lack it is described at its own."""
    shared, described = opening([report.tables for report in reports]), []
    for report in reports:
        table = report.tables["explore"]
        start = shared if length(matching(table, shared)) else opening([report.tables])
        described.append(replace(report, finding=_finding(table, {"learner": table["learner"][0]} | start)))
    return described


def _finding(table: Table, start: Row) -> tuple[str, str]:
    """Give the opening setting's errors, and those at the best place on each of three sliders."""
    names, rows = ["to start"], [matching(table, start)]
    for key in ("lambda", "degree", "n"):
        along = matching(table, {other: value for other, value in start.items() if other != key})
        best = take(along, np.argsort(np.where(along["status"] == "ok", along["e_out"], np.inf))[:1])
        if best["status"][0] == "ok" and best[key][0] != start[key]:
            names.append(f"at {settings(row(best, 0), [key])}")
            rows.append(best)
    found = stack(rows)
    lines = [[name, *(with_median(found, each, at) for each in MEASURES)] for at, name in enumerate(names)]
    keys = ["learner", *SLIDERS]
    if not table["qf"].any():  # only a random target has a degree
        keys.remove("qf")
    sentence = f"these are the expected errors for {settings(start, keys)}."
    if len(rows) > 1:
        sentence += " Each further row moves one slider to its lowest E_out."
    return sentence, aligned([["", *(HEADINGS[each] for each in MEASURES)], *lines])
