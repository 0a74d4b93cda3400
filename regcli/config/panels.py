"""Resolving one panel: the defaults that depend on other settings, and its contenders."""

from dataclasses import replace
from typing import Any

from regcli.config import rules
from regcli.config.declaration import CONTESTS, declared
from regcli.config.layers import Layer, Ledger, Section, arguments, is_set, overlay, read_layer, refuse
from regcli.config.settings import LearnerSettings, Panel

LOGISTIC_LAMBDA = (0.1,)  # at λ = 0, most cells of these sweeps would be separable and have no fit
LOGISTIC_STEPS = 10_000  # the most by default: this loss has no closed form, so every step costs time
DEFAULT_STEPS = (1_000,)
SELECTED_STEPS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1_000, 2_000, 5_000, 10_000)
# Where the learner's strength is what the experiment varies.
_PATHS = ("lambda-sweep", "weight-paths", "select")


def resolve_panel(experiment: str, layer: Layer, ledger: Ledger) -> Panel:
    if "contenders" in layer:
        panel = _contest(experiment, layer, ledger)
    else:
        draft = Panel(**arguments(layer, Panel))
        panel = _complete(draft, experiment, draft.task, layer)
        if not is_set(layer, "selector") and not rules.has_evidence(panel):
            panel = replace(panel, selector=tuple(name for name in panel.selector if name != "evidence"))
        panel = ledger.prune(panel, layer)
        rules.check_learner(panel, experiment, panel.task, layer)
    panel = replace(panel, qf=panel.qf or (0,))
    rules.check_panel(panel, experiment, layer)
    return panel


def _contest(experiment: str, layer: Layer, ledger: Ledger) -> Panel:
    inherited = {key: value for key, value in layer.items() if key in declared(LearnerSettings)}
    world = {key: value for key, value in layer.items() if key not in inherited}
    panel = ledger.prune(Panel(**arguments(world, Panel)), world)
    contenders = []
    for entries in layer["contenders"].value:
        own = overlay(inherited, read_layer(entries, experiment, LearnerSettings))
        draft = _complete(LearnerSettings(**arguments(own, LearnerSettings)), experiment, panel.task, own)
        contenders.append(ledger.prune(draft, own))
        rules.check_learner(contenders[-1], experiment, panel.task, world | own)
    for value in inherited.values():
        ledger.pass_over(value, "every contender sets its own")
    logistic = all(contender.loss == "logistic" for contender in contenders)
    return replace(panel, contenders=tuple(contenders), loss="logistic" if logistic else "squared")


def _complete(section: Section, experiment: str, task: str, layer: Layer) -> Section:
    """Fill in the defaults that follow from the learner and the task."""
    filled: dict[str, Any] = {}
    if section.loss is None:
        filled["loss"] = "logistic" if task == "classification" and experiment not in CONTESTS else "squared"
    logistic = filled.get("loss", section.loss) == "logistic"
    unbraked = section.lambda_ == (0,) and not is_set(layer, "lambda") and section.learner != ("descent",)
    if logistic and unbraked and experiment in ("learning-curve", "degree-sweep"):
        filled["lambda_"] = LOGISTIC_LAMBDA
    if not section.steps:
        stops_early = experiment == "select" and section.learner == ("descent",)
        filled["steps"] = SELECTED_STEPS if stops_early else DEFAULT_STEPS
        if stops_early and not is_set(layer, "lambda"):
            filled["lambda_"] = (0.0,)
    elif logistic and not is_set(layer, "steps"):
        filled["steps"] = tuple(steps for steps in section.steps if steps <= LOGISTIC_STEPS)
    if "subset" in section.learner and not section.subset_size:
        if experiment not in _PATHS:
            raise refuse(layer, ("learner",), "subset needs to know how many terms to keep; set subset_size")
        filled["subset_size"] = tuple(range(1, max(section.degree[0], 1) + 1))
    return replace(section, **filled)
