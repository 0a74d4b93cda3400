"""`explore`: the tables behind a web page with sliders. The page itself computes no estimate and no fit."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from math import prod

import numpy as np

from regcli.bases.registry import basis_class
from regcli.config.errors import InputError
from regcli.config.settings import Config, Panel
from regcli.experiments import heatmap
from regcli.experiments.base import Report, Study
from regcli.experiments.columns import headline, key_columns
from regcli.experiments.explore_fits import CURVE_POINTS, DATA_SETS, data_set_tables
from regcli.experiments.simulation import Inquiry, simulate
from regcli.experiments.wording import stated
from regcli.learners.base import LinearModel
from regcli.montecarlo.job import models_of
from regcli.montecarlo.query import Answer, Query
from regcli.problems.registry import make_problem
from regcli.tables.table import Arrays, Row, Table, matching, only, row, stack, take
from regcli.tables.words import aligned, settings

SLIDERS = ("degree", "lambda", "n", "qf", "sigma2")  # in the order of the rows
MEASURES = {"e_in": "E_in", "e_out": "E_out", "bias": "bias²", "variance": "variance"}  # and their labels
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
    inquiries = [
        Inquiry((Query(panel, tuple(MEASURES)),), partial(_report, panel, config.seed))
        for panel in config.panels
    ]
    trials = config.trials
    if not trials and not config.max_se:
        trials = DEFAULT_TRIALS
    sliders = simulate(replace(config, trials=trials), inquiries, save_trials)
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


def _report(panel: Panel, seed: int, answer: Answer) -> Report:
    keys = only(key_columns(panel, answer.fits), ("learner", *SLIDERS))
    table = dict(keys)
    for name in MEASURES:
        columns = headline(answer, name)
        if name != "e_out":  # which the row's own status and reason describe
            columns[f"{name}_status"], columns[f"{name}_reason"] = (
                columns.pop("status"),
                columns.pop("reason"),
            )
        table |= columns
    tables = {"explore": table} | data_set_tables(panel, seed, keys)
    return Report(tables, _finding(table, opening(tables)))


def opening(tables: dict[str, Table]) -> Row:
    """Choose the setting at which the page opens, from one panel's tables.

    It has the first learner, the highest degree, and the middle target and noise. A setting overfits if its
    E_in is below that of the best setting for its N. Of those, the one is chosen whose E_out is furthest
    above that best, both on average and on the first data set. If none overfits, it has the least λ and N.
    """
    table = tables["explore"] | {"first_e_out": tables["fits"]["e_out"][::DATA_SETS]}
    grids = {key: np.unique(table[key]) for key in SLIDERS}
    fixed = {key: grids[key][len(grids[key]) // 2] for key in ("qf", "sigma2")}
    rows = matching(table, fixed | {"learner": table["learner"][0]})
    e_out = np.where(rows["status"] == "ok", rows["e_out"], np.nan)  # NaN sorts last
    best_for_n = np.array([np.lexsort([e_out, rows["n"] != n])[0] for n in grids["n"]])
    best = best_for_n[grids["n"].searchsorted(rows["n"])]
    overfits = rows["e_in"] < rows["e_in"][best]
    excess = np.where(overfits, np.minimum(e_out, rows["first_e_out"]) - e_out[best], np.nan)
    order = np.lexsort([rows["n"], rows["lambda"], -excess, -rows["degree"]])
    return row(only(rows, ("learner", *SLIDERS)), order[0])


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
    lines = [[name, *(stated(found, each, at) for each in MEASURES)] for at, name in enumerate(names)]
    keys = ["learner", *SLIDERS]
    if not table["qf"].any():  # only a random target has a degree
        keys.remove("qf")
    sentence = f"these are the expected errors at {settings(start, keys)}."
    if len(rows) > 1:
        sentence += " Each further row moves one slider to its lowest E_out."
    return sentence, aligned([["", *MEASURES.values()], *lines])
