"""From layers of settings to the checked sections of a run: the panels of a simulation, or a fit."""

from dataclasses import replace

from regcli.config.declaration import declared
from regcli.config.dump import with_titles
from regcli.config.experiments import Experiment
from regcli.config.fit import FitSettings
from regcli.config.layers import Layer, Ledger, Section, arguments, is_set, overlay, read_layer, refuse
from regcli.config.learner import Contender, LearnerSettings
from regcli.config.settings import Panel
from regcli.experiments.checks import check_learner, check_panel, check_size
from regcli.experiments.defaults import (
    features_of,
    panel_layers,
    with_learner_defaults,
    with_problem_defaults,
)
from regcli.learners.registry import keys_of
from regcli.selection.registry import refusal


def resolve_fit(experiment: Experiment, layer: Layer) -> FitSettings:
    ledger = Ledger()
    fit = ledger.prune(_section(FitSettings, layer), layer)
    check_learner(experiment, fit, fit.task, layer)
    ledger.refuse_unused()
    return fit


def resolve_panels(experiment: Experiment, from_file: Layer, from_flags: Layer) -> tuple[Panel, ...]:
    ledger = Ledger()
    layers = [
        with_problem_defaults(experiment, each) for each in panel_layers(experiment, from_file, from_flags)
    ]
    panels = [_panel(experiment, layer, ledger) for layer in layers]
    check_size(experiment, panels, layers)
    ledger.refuse_unused()
    return with_titles(panels, experiment.name)


def _section(section_class: type[Section], layer: Layer) -> Section:
    section = section_class(**arguments(layer, section_class))
    return replace(section, learner_keys=frozenset().union(*map(keys_of, section.learner)))


def _panel(experiment: Experiment, layer: Layer, ledger: Ledger) -> Panel:
    if "contenders" in layer:
        panel = _with_contenders(experiment, layer, ledger)
    else:
        draft = _section(Panel, layer)
        panel = with_learner_defaults(experiment, draft, draft.task, layer)
        if not is_set(layer, "selector"):
            usable = tuple(name for name in panel.selector if not refusal(name, panel))
            panel = replace(panel, selector=usable)
        panel = ledger.prune(panel, layer)
        check_learner(experiment, panel, panel.task, layer)
    # Every panel has a size of its target, even where the target is fixed.
    if not panel.many_inputs:
        panel = replace(panel, qf=panel.qf or (0,))
    elif isinstance(panel.target, tuple):
        panel = replace(panel, relevant=(len(panel.target),))
    check_panel(experiment, panel, layer)
    return panel


def _with_contenders(experiment: Experiment, layer: Layer, ledger: Ledger) -> Panel:
    """Hand the panel's learner settings down to its contenders, and keep only the scenario in the panel."""
    inherited = {key: value for key, value in layer.items() if key in declared(LearnerSettings)}
    scenario = {key: value for key, value in layer.items() if key not in inherited}
    panel = Panel(**arguments(scenario, Panel))
    contenders = []
    for entries in layer["contenders"].value:
        own = overlay(inherited, read_layer(entries, experiment.name, Contender))
        draft = with_learner_defaults(experiment, _section(Contender, own), panel.task, own)
        contenders.append(ledger.prune(draft, own))
        check_learner(experiment, contenders[-1], panel.task, scenario | own)
        if features_of(experiment, layer) and (draft.degree or not draft.features):
            problem = "give every contender features, and none a degree"
            raise refuse(own | scenario, ["degree", "contenders"], problem)
    for value in inherited.values():
        ledger.pass_over(value, "every contender sets its own")
    logistic = all(contender.loss == "logistic" for contender in contenders)
    panel = ledger.prune(replace(panel, contenders=tuple(contenders)), scenario)
    return replace(panel, loss="logistic" if logistic else "squared")
