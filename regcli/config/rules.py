"""Combinations of settings that make no sense, or that are past a limit."""

from collections.abc import Sequence

from regcli.config.declaration import CONTESTS, attribute
from regcli.config.layers import Layer, refuse
from regcli.config.settings import LearnerSettings, Panel

MAX_CELLS = 5_000_000
_STRENGTHS = ("lambda", "budget", "subset_size", "steps")


def has_evidence(section: LearnerSettings) -> bool:
    return section.learner == ("ridge",) and section.loss == "squared" and any(section.lambda_)


def check_learner(section: LearnerSettings, experiment: str, task: str | None, layer: Layer) -> None:
    if section.loss == "logistic" and task == "regression":
        raise refuse(layer, ("loss",), "logistic loss is for classes; set task to classification")
    for name in ("bridge", "subset"):
        if section.loss == "logistic" and name in section.learner:
            raise refuse(layer, ("learner",), f"{name} has no logistic form; set loss to squared")
    if section.budget and "descent" in section.learner:
        raise refuse(layer, ("budget",), "descent takes no budget; set lambda")
    if experiment == "early-stopping" and section.learner != ("descent",):
        raise refuse(
            layer, ("learner",), "only descent can be stopped early; use lambda-sweep for the others"
        )
    if experiment in CONTESTS:
        own_degree = ("degree",) if "contenders" in layer else ()
        reason = "each rival is one fit; give one value, or set it for each of the contenders"
        _one_each(section, ("learner", *own_degree, *_STRENGTHS), layer, reason)


def check_panel(panel: Panel, experiment: str, layer: Layer) -> None:
    if experiment in CONTESTS:
        _check_rivals(panel, experiment, layer)
    if experiment == "weight-paths":
        reason = "weight-paths looks at one data set and one model; give one value"
        _one_each(panel, ("n", "qf", "sigma2", "degree"), layer, reason)
    if experiment != "heatmap" and panel.statistic == "win-rate":
        raise refuse(layer, ("statistic",), "win-rate needs the two rivals of heatmap; use mean or median")
    if "evidence" in panel.selector and not has_evidence(panel):
        raise refuse(
            layer, ("selector",), "evidence is for ridge with squared loss and a lambda above 0; use cv"
        )


def _check_rivals(panel: Panel, experiment: str, layer: Layer) -> None:
    rivals = len(panel.contenders or panel.degree)
    if rivals < 2 or (experiment == "heatmap" and rivals > 2):
        wanted = "exactly two rivals" if experiment == "heatmap" else "two or more rivals"
        remedy = "give degrees such as 2,10, or list contenders"
        raise refuse(layer, ("contenders", "degree"), f"{experiment} takes {wanted}, not {rivals}; {remedy}")


def _one_each(section: LearnerSettings, keys: tuple[str, ...], layer: Layer, reason: str) -> None:
    for key in keys:
        count = len(getattr(section, attribute(key)))
        if count > 1:
            raise refuse(layer, (key, "contenders"), f"{count:,} values of {key}, but {reason}")


def check_size(panels: Sequence[Panel], layers: Sequence[Layer], experiment: str) -> None:
    sizes = [count_cells(panel, experiment) for panel in panels]
    if sum(sizes) > MAX_CELLS:
        layer = layers[sizes.index(max(sizes))]
        grids = [key for key in ("n", "qf", "sigma2", "degree", *_STRENGTHS) if key in layer]
        longest = tuple(sorted(grids, key=lambda key: -len(layer[key].value)))
        problem = f"the run has {sum(sizes):,} cells, and the limit is {MAX_CELLS:,}; use coarser grids"
        raise refuse(layer, longest, problem)


def count_cells(panel: Panel, experiment: str) -> int:
    worlds = len(panel.n) * len(panel.qf) * len(panel.sigma2)
    if experiment == "heatmap":
        return worlds
    strengths = len(panel.lambda_ or panel.budget)
    own = {"subset": len(panel.subset_size), "descent": strengths * len(panel.steps)}
    fits = len(panel.contenders) or len(panel.degree) * sum(
        own.get(name, strengths) for name in panel.learner
    )
    return worlds * fits * max(len(panel.validation_size), 1)
