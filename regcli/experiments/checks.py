"""Checks of settings that are valid one by one, but may not fit together or may be too many."""

from collections.abc import Iterable, Sequence
from math import prod

from regcli.config.declaration import declared
from regcli.config.experiments import Experiment, Trait
from regcli.config.grids import Grid
from regcli.config.layers import Layer, refuse
from regcli.config.learner import LearnerSettings
from regcli.config.settings import Panel
from regcli.experiments.columns import grid_of
from regcli.learners.registry import keys_of, mismatch, strengths_of
from regcli.selection.registry import refusal, selectors_of

MAX_CELLS = 5_000_000


def check_learner(experiment: Experiment, section: LearnerSettings, task: str | None, layer: Layer) -> None:
    if section.loss == "logistic" and task == "regression":
        raise refuse(layer, ["loss"], "logistic loss is for classes; set task to classification")
    for name in section.learner:
        if problem := mismatch(name, section, section.loss or "squared"):
            raise refuse(layer, ["budget", "learner"] if "budget" in problem else ["learner"], problem)
        if experiment.varies == "steps" and "steps" not in keys_of(name):
            problem = f"{name} takes no steps, so it cannot stop early; use lambda-sweep"
            raise refuse(layer, ["learner"], problem)
    if experiment.has(Trait.COMPARES_RIVALS):
        sizes = ["degree", "features"] if "contenders" in layer else []
        reason = "each rival is one fit; give one value, or set it for each of the contenders"
        _check_single(section, ["learner", *sizes, *strengths_of(section)], layer, reason)


def check_panel(experiment: Experiment, panel: Panel, layer: Layer) -> None:
    if experiment.has(Trait.COMPARES_RIVALS):
        _check_rivals(experiment, panel, layer)
    elif panel.statistic == "win-rate":
        raise refuse(layer, ["statistic"], "win-rate needs the two rivals of heatmap; use mean or median")
    if not experiment.has(Trait.AVERAGES):
        reason = f"{experiment.name} looks at one data set and one model; give one value"
        _check_single(panel, ["n", panel.target_key, "sigma2", panel.model_key], layer, reason)
    for name in panel.selector:
        if problem := refusal(name, panel):
            raise refuse(layer, ["selector"], problem)


def _check_rivals(experiment: Experiment, panel: Panel, layer: Layer) -> None:
    rivals = len(panel.contenders or panel.values(panel.model_key))
    if rivals < 2:
        wanted = "two or more rivals"
    elif experiment.has(Trait.DRAWS_MAP) and len(panel.contenders) > 2:
        wanted = "exactly two contenders"
    else:
        return
    remedy = f"set {panel.model_key} to two values such as 2,10, or list contenders"
    if isinstance(panel.basis, tuple):
        remedy = "a list of formulas is one model, so list contenders with a basis for each in a config file"
    problem = f"{experiment.name} takes {wanted}, not {rivals}; {remedy}"
    raise refuse(layer, ["contenders", panel.model_key, "basis", "learner"], problem)


def _check_single(section: LearnerSettings, keys: Iterable[str], layer: Layer, reason: str) -> None:
    for key in keys:
        count = len(grid_of(section, key))
        if count > 1:
            raise refuse(layer, [key, "params", "contenders"], f"{count:,} values of {key}, but {reason}")


def check_size(experiment: Experiment, panels: Sequence[Panel], layers: Sequence[Layer]) -> None:
    """Refuse a run with too many cells, and blame the longest grid of its largest panel."""
    sizes = [count_cells(experiment, panel) for panel in panels]
    if sum(sizes) > MAX_CELLS:
        layer = layers[sizes.index(max(sizes))]
        grids = [key for key, setting in declared(Panel).items() if isinstance(setting.kind, Grid)]
        longest = sorted((key for key in grids if key in layer), key=lambda key: -len(layer[key].value))
        problem = f"the run has {sum(sizes):,} cells, and the limit is {MAX_CELLS:,}; use coarser grids"
        raise refuse(layer, longest, problem)


def count_cells(experiment: Experiment, panel: Panel) -> int:
    """Count the rows of a panel's main table or, with selectors, the candidates behind them."""
    scenarios = len(panel.n) * len(panel.target_sizes) * len(panel.sigma2)
    sizes = len(panel.values(panel.model_key))
    if experiment.has(Trait.COMPARES_RIVALS | Trait.DRAWS_MAP):
        return scenarios * max(sizes - 1, 1)
    fits = len(panel.contenders) or sizes * sum(_count_strengths(name, panel) for name in panel.learner)
    return scenarios * fits * max(len(selectors_of(panel)), 1)


def _count_strengths(learner: str, panel: Panel) -> int:
    read = keys_of(learner)
    own = [key for key in strengths_of(panel) if (key if panel.has(key) else "params") in read]
    return prod(len(panel.values(key)) for key in own)
