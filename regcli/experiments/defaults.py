"""The defaults of a simulation, which follow from its experiment, its problem, its learner and its task."""

from collections.abc import Sequence
from dataclasses import replace

from regcli.config.entries import from_python
from regcli.config.experiments import Defaults, Experiment, Trait
from regcli.config.layers import Layer, Section, is_set, overlay, read_layer, refuse
from regcli.config.learner import Contender
from regcli.config.settings import Panel
from regcli.learners.registry import keys_of, learner_class

LOGISTIC_LAMBDA = (0.1,)  # at λ = 0, most data sets of these sweeps would be separable and have no fit
LOGISTIC_STEPS = 10_000  # the most by default: this loss has no closed form, so every step costs time
DEFAULT_STEPS = (1_000,)
SELECTED_STEPS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1_000, 2_000, 5_000, 10_000)
MANY_INPUTS = {"target": "random", "intercept": "free", "n": "50", "sigma2": "0.5"}
MOST_RELEVANT = 5  # inputs that the target uses by default
# Early stopping is compared with this learner, at the best of these strengths.
STOPPING_RIVAL = "ridge"
RIVAL_LAMBDAS = tuple(float(f"{10 ** (tenths / 10):.3g}") for tenths in range(-40, 41))


def _default_layer(experiment: Experiment, defaults: Defaults) -> Layer:
    return read_layer(from_python(defaults), experiment.name, default=True)


def panel_layers(experiment: Experiment, from_file: Layer, from_flags: Layer) -> list[Layer]:
    """Return each panel's settings. The built-in panels stay unless the user changes what they vary."""
    built_in = [_default_layer(experiment, {**experiment.defaults, **own}) for own in experiment.panels]
    given = from_file | from_flags
    if _keys_affected(experiment, given).isdisjoint(["panels", *experiment.panels[0]]):
        return [overlay(defaults, from_file, from_flags) for defaults in built_in]
    defaults = _without(built_in[0], "title")
    panels = given["panels"].value if "panels" in given else [{}]
    return [
        overlay(defaults, from_file, read_layer(own, experiment.name, Panel), from_flags) for own in panels
    ]


def _without(layer: Layer, *keys: str) -> Layer:
    return {key: value for key, value in layer.items() if key not in keys}


def _keys_affected(experiment: Experiment, given: Layer) -> set[str]:
    """Return the keys that the user set, and those that the user's settings make meaningless."""
    keys = set(given)
    if features_of(experiment, given):
        keys |= {"qf", "degree"}
    if "target" in given and given["target"].value not in ("legendre", "random"):
        keys.add("qf")
    if "learner" in given and _take_inputs(given["learner"].value):
        keys.add("degree")
    if "basis" in given and isinstance(given["basis"].value, tuple):  # a list of formulas
        keys.add("degree")
    return keys


def features_of(experiment: Experiment, layer: Layer) -> list[int]:
    """Return the numbers of inputs that a panel or its contenders name."""
    rivals = layer["contenders"].value if "contenders" in layer else []
    layers = [layer, *(read_layer(entries, experiment.name, Contender) for entries in rivals)]
    return [count for each in layers if "features" in each for count in each["features"].value]


def _take_inputs(learners: Sequence[str]) -> bool:
    """Say whether all these learners are given x itself, and no terms."""
    return all(kind and kind.takes_inputs for kind in map(learner_class, learners))


def with_problem_defaults(experiment: Experiment, layer: Layer) -> Layer:
    """Put in the defaults of the panel's problem, and refuse the keys of the other problem."""
    if features := features_of(experiment, layer):
        return _for_many_inputs(experiment, layer, features)
    if "target" not in layer:
        return layer
    target = layer["target"]
    if target.value == "equal":
        raise refuse(layer, ["target"], "equal is for many inputs; set features, or give another target")
    describes_random_target = is_set(layer, "qf") or is_set(layer, "sparsity")
    if target.value == "random" or (target.default and describes_random_target):
        return layer | {"target": replace(target, value="legendre")}
    return layer


def _for_many_inputs(experiment: Experiment, layer: Layer, features: list[int]) -> Layer:
    if is_set(layer, "degree"):
        raise refuse(layer, ["degree"], "with features the model is linear in its inputs; remove it")
    relevant = min(max(features), MOST_RELEVANT)
    defaults = {**MANY_INPUTS, "relevant": str(relevant), **experiment.many_input_defaults(features)}
    given = {key: value for key, value in layer.items() if not value.default}
    layer = overlay(_without(layer, "degree", "title"), _default_layer(experiment, defaults), given)
    target = layer["target"].value
    if isinstance(target, str) and target not in ("random", "equal"):
        raise refuse(layer, ["target"], "with features, give random, equal or a list of β")
    return layer


def with_learner_defaults(experiment: Experiment, section: Section, task: str, layer: Layer) -> Section:
    """Fill in the defaults that follow from the learner and the task."""
    if section.loss is None:
        section = replace(section, loss="logistic" if task == "classification" else "squared")
    for fill in (_with_degree, _with_lambda_and_steps, _with_subset_size):
        section = fill(experiment, section, layer)
    return section


def _with_degree(experiment: Experiment, section: Section, layer: Layer) -> Section:
    if section.features or not _take_inputs(section.learner):
        return section
    degree_given = is_set(layer, "degree") and section.degree != (1,) and "contenders" not in layer
    if degree_given or experiment.varies == "size":
        problem = f"{section.learner[0]} takes x itself, and has no degree; sweep its params"
        raise refuse(layer, ["degree", "learner"], problem)
    return replace(section, degree=(1,))


def _with_lambda_and_steps(experiment: Experiment, section: Section, layer: Layer) -> Section:
    logistic = section.loss == "logistic"
    iterates = all("steps" in keys_of(name) for name in section.learner)
    follows_steps = experiment.varies == "strength" and experiment.has(Trait.SHOWS_TRIAL)
    stops_early = iterates and (experiment.has(Trait.SELECTS) or (follows_steps and len(section.steps) > 1))

    if not is_set(layer, "lambda"):
        if stops_early:
            section = replace(section, lambda_=(0.0,))
        elif logistic and not iterates and section.lambda_ == (0,) and experiment.varies in ("n", "size"):
            section = replace(section, lambda_=LOGISTIC_LAMBDA)
    if not section.steps:
        return replace(section, steps=SELECTED_STEPS if stops_early else DEFAULT_STEPS)
    if logistic and not is_set(layer, "steps"):
        return replace(section, steps=tuple(steps for steps in section.steps if steps <= LOGISTIC_STEPS))
    return section


def _with_subset_size(experiment: Experiment, section: Section, layer: Layer) -> Section:
    if "subset_size" not in section.learner_keys or section.subset_size:
        return section
    if experiment.varies != "strength":
        raise refuse(layer, ["learner"], "subset needs to know how many terms to keep; set subset_size")
    most = max((section.features or section.degree)[0], 1)
    return replace(section, subset_size=tuple(range(1, most + 1)))
