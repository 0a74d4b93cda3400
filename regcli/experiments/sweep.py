"""`lambda-sweep`, `learning-curve`, `degree-sweep` and `early-stopping`: errors along one key."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from regcli.config.experiments import EXPERIMENTS
from regcli.config.settings import Config, Panel
from regcli.experiments import learning_curves
from regcli.experiments.base import Report, Study
from regcli.experiments.checks import count_cells
from regcli.experiments.columns import (
    all_keys,
    grid_of,
    grid_places,
    key_columns,
    main_measure,
    scenario_keys,
    task_measures,
)
from regcli.experiments.curves import Curves
from regcli.experiments.defaults import RIVAL_LAMBDAS, STOPPING_RIVAL
from regcli.experiments.estimates import Estimates, bare_values, headline, measures
from regcli.experiments.simulation import Inquiry, simulate
from regcli.experiments.sweep_findings import e_in_of, learning_finding, optimum_finding
from regcli.learners.base import LinearModel
from regcli.learners.registry import strengths_of
from regcli.montecarlo.job import models_of
from regcli.montecarlo.query import Answer, Query
from regcli.tables.table import Floats, Table, length, only, take

VC_DELTA = 0.05  # the chance that the VC bound fails
MOST_MEDIANS = 500  # rows of a panel; for the 687 of the default lambda-sweep they add 30 % to the time


class Sweep(NamedTuple):
    """One panel of a sweep."""

    experiment: str
    panel: Panel

    @property
    def along(self) -> str:
        """The key along which the curves run."""
        panel, varies = self.panel, EXPERIMENTS[self.experiment].varies
        keys = list(strengths_of(panel))
        if varies is None:
            keys = [panel.model_key, *keys, *reversed(scenario_keys(panel))]
        elif varies != "strength":
            return panel.model_key if varies == "size" else varies
        elif "lambda" in keys:
            return "lambda"
        return max(keys, key=lambda key: len(grid_of(panel, key)), default="lambda")

    @property
    def curves(self) -> Curves:
        return Curves(self.panel, self.along)

    @property
    def measure(self) -> str:
        return main_measure(self.panel)

    @property
    def e_in(self) -> str:
        return e_in_of(self.measure)

    @property
    def further(self) -> list[str]:
        """The measures beside E_in and E_out."""
        if self.panel.statistic == "median":
            return task_measures(self.panel)
        names = ["e_out_median", "e_aug"] if self._ranks_trials else ["e_aug"]
        if self.panel.task == "regression":
            names += ["bias", "variance"]
        return [*names, "d_eff", "nonzero", *task_measures(self.panel)]

    @property
    def _ranks_trials(self) -> bool:
        """Whether every row gets a median, so that the finding can say if it favours another setting.

        The mean and the median disagree most often on the size of the model. Other sweeps get medians where
        they cost little and the errors may have a heavy tail, which is with one input and few points.
        """
        experiment = EXPERIMENTS[self.experiment]
        cheap = self.along != "n" and count_cells(experiment, self.panel) <= MOST_MEDIANS
        return experiment.varies == "size" or (cheap and not self.panel.many_inputs)

    @property
    def query(self) -> Query:
        names = [self.e_in, self.measure, *self.further, "influence"]
        if self.panel.budget:
            names.append("lambda")
        return Query(self.panel, tuple(names))

    def table(self, answer: Answer) -> Table:
        """Return the table of errors, curve by curve."""
        panel = self.panel
        table = only(key_columns(panel, answer.fits), all_keys(panel))
        if panel.budget:
            equivalent = bare_values(answer, ["lambda"])["lambda"]
            table["lambda"] = np.where(np.isnan(table["budget"]), table["lambda"], equivalent)
        table |= measures(answer, [self.e_in]) | headline(answer, self.measure)
        table |= measures(answer, self.further)
        if panel.task == "classification" and "d_eff" in self.further:
            table |= _vc_bounds(panel, table)
        if self.along == "n" and panel.task == "regression":
            table["deterministic_noise"] = learning_curves.deterministic_noise(panel, table)
        return self.curves.sorted(table)


def prepare(config: Config, save_trials: bool) -> Study:
    varies, inquiries = EXPERIMENTS[config.experiment].varies, []
    for panel in config.panels:
        sweep = Sweep(config.experiment, panel)
        queries = [sweep.query]
        if varies == "steps":
            ridge = replace(
                panel, learner=(STOPPING_RIVAL,), lambda_=RIVAL_LAMBDAS, steps=(), rate=None, params=()
            )
            queries.append(Query(ridge, (sweep.measure, "influence")))
        inquiries.append(Inquiry(tuple(queries), partial(_report, sweep, config.seed)))
    if varies == "n":
        return simulate(config, inquiries, save_trials, partial(learning_curves.with_crossings, config))
    return simulate(config, inquiries, save_trials)


def _report(sweep: Sweep, seed: int, answer: Answer, ridge: Answer | None = None) -> Report:
    curves, table = sweep.curves, sweep.table(answer)
    best = curves.optimum(table, sweep.measure)
    if sweep.panel.statistic == "mean":
        best |= curves.median_optimum(table)
    if ridge is not None:
        best |= _ridge_beside(sweep, best, ridge)
    tables = {sweep.experiment: table, "optimum": best}
    if sweep.along != "n":
        return Report(tables, optimum_finding(curves, table, best))
    if np.isfinite(table.get("deterministic_noise", np.nan)).any() and not sweep.panel.many_inputs:
        tables["target"] = learning_curves.target_table(sweep.panel, seed)
    return Report(tables, learning_finding(curves, table))


def vc_bound(n: Floats, dimension: Floats) -> Floats:
    """Return √(8/N · ln(4·m(2N)/δ)), with m(2N) ≤ (2N)^d + 1 from Learning From Data, (2.10)."""
    growth = np.logaddexp(np.nan_to_num(dimension) * np.log(2 * n), 0)
    return np.where(np.isnan(dimension), np.nan, np.sqrt(8 / n * (np.log(4 / VC_DELTA) + growth)))


def _vc_bounds(panel: Panel, table: Table) -> Table:
    """The sign of a weighted sum of k terms has a VC dimension of k. The rows are in the engine's order."""
    models = models_of(panel)
    terms = [len(model.gamma) if isinstance(model.learner, LinearModel) else np.nan for model in models]
    by_fit = np.repeat(terms, [model.fits for model in models])
    nominal = by_fit.repeat(length(table) // len(by_fit))
    effective = np.where(table["d_eff_status"] == "ok", table["d_eff"], np.nan)
    return {"vc_bound": vc_bound(table["n"], nominal), "vc_bound_effective": vc_bound(table["n"], effective)}


def _ridge_beside(sweep: Sweep, best: Table, answer: Answer) -> Table:
    """Return ridge at its best λ in the scenario of each curve, and by how much the best stop is worse."""
    panel, measure, curves = sweep.panel, sweep.measure, Curves(sweep.panel, "lambda")
    table = curves.sorted(key_columns(panel, answer.fits) | headline(answer, measure))
    keys = [panel.model_key, *scenario_keys(panel)]
    places = [grid_places(panel, best, key) for key in keys]
    rows = np.ravel_multi_index(places, [len(grid_of(panel, key)) for key in keys])
    ridge = take(curves.optimum(table, measure), rows)
    columns = {f"ridge_{name}": ridge[name] for name in ("lambda", measure, f"{measure}_se", "at_edge")}
    gap = Estimates.of(best, measure).minus(Estimates.of(ridge, measure))
    return columns | {"ridge_gain": gap.value, "ridge_gain_low": gap.low, "ridge_gain_high": gap.high}
