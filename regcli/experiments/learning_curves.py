"""What `learning-curve` adds to a sweep: the deterministic noise, and where one curve overtakes another."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from regcli.config.declaration import declared
from regcli.config.learner import LearnerSettings
from regcli.config.settings import Config, Panel
from regcli.experiments.base import Report
from regcli.experiments.columns import grid_places, main_measure, scenario_keys
from regcli.experiments.curves import Curves, crossings
from regcli.experiments.estimates import Estimates
from regcli.experiments.pictures import Probe
from regcli.experiments.simulation import PanelTables
from regcli.experiments.wording import described, takes_degree
from regcli.montecarlo.trial import single_trial
from regcli.problems.registry import make_problem
from regcli.tables.table import Floats, Row, Table, evenly, labelled, length, only, row, stack, take, varying
from regcli.tables.words import settings

MOST_TARGETS = 3  # degrees whose deterministic noise is drawn, in each panel
MOST_CROSSED = 8  # curves of a panel that are compared


def deterministic_noise(panel: Panel, table: Table) -> Floats:
    """Return, for each row, the expected square of the part of the target that its model cannot represent."""
    problem, sizes = make_problem(panel, panel.target_sizes), panel.values(panel.model_key)
    sized = np.isin(table["learner"], [name for name in panel.learner if takes_degree(name, panel)])
    if not sized.any():
        return np.full(length(table), np.nan)
    by_size = np.array([problem.deterministic_noise(problem.basis(panel, int(size))) for size in sizes])
    noise = by_size[grid_places(panel, table, panel.model_key), grid_places(panel, table, panel.target_key)]
    return np.where(sized, noise, np.nan)


def target_table(panel: Panel, seed: int) -> Table:
    """Return the first trial's target, beside the closest that each model can come to it."""
    degrees = tuple(panel.degree[index] for index in evenly(len(panel.degree), MOST_TARGETS))
    light = replace(panel, learner=Panel.learner, degree=degrees, budget=(), params=())  # no fit is used
    trial = single_trial(light, seed, 0, panel.n[0], panel.qf[-1], panel.sigma2[0])
    probe, pieces = Probe.of(trial), []
    for model in (fitted.model for fitted in trial.fitted):
        curves = {"target": trial.target_at(probe.at), "best": trial.best_approximation(model, probe.at)}
        pieces.append(labelled({"degree": model.size, "qf": panel.qf[-1]}, {"x": probe.x} | curves))
    return stack(pieces)


class NamedCurve(NamedTuple):
    panel: Panel
    name: str  # tells it from the curves of every panel
    rows: Table

    @property
    def scenario(self) -> Row:
        return row(only(self.rows, [self.panel.target_key, "sigma2"]), 0)

    @property
    def problem(self) -> tuple[object, ...]:
        """Everything that two curves must share to be compared: all but the learner."""
        keys = declared(Panel).keys() - {*declared(LearnerSettings), "title", *self.scenario}
        return *(getattr(self.panel, key) for key in sorted(keys)), *self.scenario.values()


def named_curves(panels: Iterable[PanelTables]) -> list[NamedCurve]:
    """Return a few learning curves of each panel."""
    found = [
        (panel, rows)
        for panel, tables in panels
        for rows in Curves(panel, "n").split(tables["learning-curve"], MOST_CROSSED)
    ]
    firsts = stack([take(Curves(panel, "n").keys(rows), slice(1)) for panel, rows in found])
    keys = [key for key in varying(firsts) if key not in scenario_keys(found[0][0])]
    return [
        NamedCurve(panel, described(panel, row(rows, 0), keys) or panel.title, rows) for panel, rows in found
    ]


def with_crossings(config: Config, reports: list[Report]) -> list[Report]:
    """Add where each curve overtakes the one before it on the same problem, which may be in another panel."""
    by_problem: dict[object, list[NamedCurve]] = {}
    for curve in named_curves(map(PanelTables, config.panels, (report.tables for report in reports))):
        if length(curve.rows) > 1:
            by_problem.setdefault(curve.problem, []).append(curve)
    pairs = [pair for curves in by_problem.values() for pair in pairwise(curves)]

    extended = []
    for panel, report in zip(config.panels, reports, strict=True):
        if found := [_crossing(simple, complex_) for simple, complex_ in pairs if complex_.panel is panel]:
            sentences = [_sentence(panel, row(each, 0), with_place=len(by_problem) > 1) for each in found]
            tables = report.tables | {"crossings": stack(found)}
            report = replace(report, tables=tables, finding=(*report.finding, " ".join(sentences)))
        extended.append(report)
    return extended


def _crossing(simple: NamedCurve, complex_: NamedCurve) -> Table:
    measure = main_measure(simple.panel)
    gap = Estimates.of(complex_.rows, measure).minus(Estimates.of(simple.rows, measure))
    names = {"simple_name": simple.name, "complex_name": complex_.name}
    return labelled(complex_.scenario | names, crossings(simple.panel.n, gap))


def _sentence(panel: Panel, crossing: Row, with_place: bool) -> str:
    simple, complex_ = crossing["simple_name"], crossing["complex_name"]
    low, high = crossing["complex_wins_from_n_low"], crossing["complex_wins_from_n_high"]
    if math.isnan(low):
        claim = f"{complex_} has not overtaken {simple} by N = {panel.n[-1]}"
    elif math.isnan(high):
        claim = f"This run cannot tell whether {complex_} has overtaken {simple} by N = {panel.n[-1]}"
    elif low == panel.n[0]:
        claim = f"{complex_} is better than {simple} from N = {high:.0f} on"
    else:
        before = panel.n[panel.n.index(low) - 1]
        claim = f"{complex_} overtakes {simple} between N = {before} and N = {high:.0f}"
    return f"{claim} ({settings(crossing, [panel.target_key, 'sigma2'])})." if with_place else f"{claim}."
