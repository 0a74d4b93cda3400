"""The experiments: for each, its name, help, defaults, traits and the module that holds its code.

Other code asks an experiment what it does, and never tests its name. Nothing here imports NumPy, so that
`--help` stays quick.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Flag, auto
from typing import Literal

Defaults = Mapping[str, str]  # settings by key, written as they would be on the command line


class Trait(Flag):
    """Something that an experiment does. A setting names the trait that an experiment needs to take it."""

    NONE = 0
    SIMULATES = auto()  # draws its own data sets, in one or more panels
    AVERAGES = auto()  # summarises many trials
    OFFERS_METHOD = auto()  # can average exactly, or by plain Monte Carlo
    OFFERS_STATISTIC = auto()  # can lead with the median instead of the mean
    COMPARES_RIVALS = auto()  # sets single fits against each other
    SELECTS = auto()  # compares ways of choosing among fits
    SHOWS_TRIAL = auto()  # pictures one data set
    DRAWS_CURVES = auto()  # draws any measure against any setting
    DRAWS_MAP = auto()  # draws the difference between two rivals in colour
    WRITES_PAGE = auto()  # writes a web page
    ANY_LEARNER = auto()  # is not limited to learners that take steps


def _no_changes(_features: Sequence[int]) -> Defaults:
    return {}


@dataclass(frozen=True, kw_only=True, eq=False)
class Description:
    """What a command's help says about it."""

    name: str
    summary: str  # one line
    usual_flags: str = ""  # the keys that are listed first, separated by spaces
    examples: tuple[str, ...]  # the arguments of each example


@dataclass(frozen=True, kw_only=True, eq=False)
class Experiment(Description):
    """A command that produces a run folder.

    `module` names two modules: `regcli.experiments.<module>` has its `prepare` function, and
    `regcli.plots.<module>` has its `figures`.
    """

    module: str
    traits: Trait
    # What it varies: the learner's strength, the size of the model, N, or the steps of gradient descent.
    varies: Literal["strength", "size", "n", "steps"] | None = None
    flag_help: Mapping[str, str] = field(default_factory=dict)  # replaces a setting's general help
    defaults: Defaults = field(default_factory=dict)
    panels: tuple[Defaults, ...] = ({},)  # drawn unless the user sets one of their keys
    # Further defaults for the problem with many inputs, from the numbers of features that are compared.
    many_input_defaults: Callable[[Sequence[int]], Defaults] = _no_changes

    def has(self, trait: Trait) -> bool:
        return trait in self.traits


def _past_peak(features: Sequence[int]) -> int:
    """Return the least N at which least squares has a mean E_out with a standard error."""
    return max(features) + 6


def _few_points(features: Sequence[int]) -> Defaults:
    return {"n": f"{_past_peak(features) + max(features) // 4}"}


def _map_of_features(features: Sequence[int]) -> Defaults:
    first = _past_peak(features)
    step = (first + 9) // 10
    return {
        "n": f"{first}:{first + 30 * step}:{step}",
        "sigma2": "1" if len(features) > 2 else "0:2:0.1",
        "relevant": f"{max(features)}",
    }


def _fits_to_picture(features: Sequence[int]) -> Defaults:
    """A single model is shown at three strengths, so that there is something to compare."""
    strengths = {"lambda": "0,5,500"} if len(features) == 1 else {}
    return {**_few_points(features), **strengths}


def _wide_lambda(_features: Sequence[int]) -> Defaults:
    return {"lambda": "log:0.01:10000:37"}


_AVERAGED = Trait.SIMULATES | Trait.AVERAGES | Trait.ANY_LEARNER
_COMPARISON = _AVERAGED | Trait.OFFERS_METHOD | Trait.COMPARES_RIVALS
_SWEEP = _AVERAGED | Trait.OFFERS_METHOD | Trait.OFFERS_STATISTIC | Trait.DRAWS_CURVES

_RIVALS_HELP = {
    "degree": "The degrees of the models to compare. The smallest is the simple model.",
    "lambda": "The weight decay of every model: one value.",
    "learner": "The learner of every model: ridge, lasso, elastic-net, bridge, subset, descent, "
    "or a name such as sklearn.svm.SVR.",
}
_STATISTIC_HELP = {"statistic": "Summarise the trials by their mean or their median."}

_DECLARED = (
    Experiment(
        name="twolearners",
        summary="Fit a simple and a complex model to the same few points.",
        module="twolearners",
        traits=_COMPARISON | Trait.SHOWS_TRIAL,
        usual_flags="degree n sigma2 qf trial",
        examples=("--degree 2,5,10 --n 30", "--trial 7"),
        flag_help=_RIVALS_HELP,
        # As in the book, the two comparisons fit even classes by least squares.
        defaults={"degree": "2,10", "n": "15", "lambda": "0", "loss": "squared"},
        panels=(
            {"title": "Noisy target", "qf": "10", "sigma2": "0.1"},
            {"title": "Noiseless complex target", "qf": "50", "sigma2": "0"},
        ),
        many_input_defaults=_few_points,
    ),
    Experiment(
        name="heatmap",
        summary="Map where a complex model overfits, by the number of points and the noise.",
        module="heatmap",
        traits=_COMPARISON | Trait.OFFERS_STATISTIC | Trait.DRAWS_MAP,
        usual_flags="degree n sigma2 qf lambda",
        examples=("--degree 1,5 --n 20:60", "--statistic median --qf 20 --sigma2 0:1:0.1"),
        flag_help=_RIVALS_HELP,
        defaults={"degree": "2,10", "n": "60:130", "lambda": "0", "loss": "squared"},
        panels=(
            {"title": "Stochastic noise", "qf": "20", "sigma2": "0:2.5:0.05"},
            {"title": "Deterministic noise", "qf": "1:100", "sigma2": "0.1"},
        ),
        many_input_defaults=_map_of_features,
    ),
    Experiment(
        name="lambda-sweep",
        summary="Draw the out-of-sample error against the penalty λ, and mark the best λ.",
        module="sweep",
        traits=_SWEEP,
        usual_flags="lambda learner degree n sigma2",
        examples=(
            "--lambda 0,log:1e-4:10:40 --n 30,60",
            "--learner ridge,lasso --sparsity 3 --sigma2 0.25",
            "--sigma2 0.5 --x-axis d_eff --y-axis e_in,e_out",
        ),
        varies="strength",
        flag_help=_STATISTIC_HELP,
        defaults={"degree": "15", "n": "30", "lambda": "0:2:0.01,log:2.2:1000:28"},
        panels=(
            {"title": "Stochastic noise", "qf": "15", "sigma2": "0,0.25,0.5"},
            {"title": "Deterministic noise", "qf": "15,30,100", "sigma2": "0"},
        ),
        many_input_defaults=_wide_lambda,
    ),
    Experiment(
        name="learning-curve",
        summary="Draw the errors, bias² and variance against the number of points.",
        module="sweep",
        traits=_SWEEP,
        usual_flags="n degree sigma2 target lambda",
        examples=("--degree 5 --n 30:200:10", "--lambda 0.5"),
        varies="n",
        flag_help=_STATISTIC_HELP,
        defaults={"n": "log:5:1000:40", "lambda": "0", "qf": "20", "sigma2": "0.1"},
        panels=({"title": "Simple model", "degree": "2"}, {"title": "Complex model", "degree": "10"}),
        many_input_defaults=lambda _features: {"n": "log:5:1000:30"},
    ),
    Experiment(
        name="degree-sweep",
        summary="Draw the errors against the size of the model.",
        module="sweep",
        traits=_SWEEP,
        usual_flags="degree n sigma2 target lambda",
        examples=("--degree 0:15 --n 100", "--basis spline --degree 1:12 --target sin"),
        varies="size",
        flag_help=_STATISTIC_HELP,
        defaults={"degree": "0:10", "n": "70", "lambda": "0", "qf": "5", "sigma2": "0.25"},
    ),
    Experiment(
        name="early-stopping",
        summary="Draw the errors against the steps of gradient descent.",
        module="sweep",
        traits=_SWEEP & ~Trait.ANY_LEARNER,
        usual_flags="steps rate degree n sigma2",
        examples=("--steps log:1:10000:30 --rate 0.05",),
        varies="steps",
        flag_help={
            **_STATISTIC_HELP,
            "steps": "The steps after which the errors are measured.",
            "learner": "A learner that takes steps.",
        },
        defaults={
            "learner": "descent",
            "degree": "15",
            "n": "30",
            "lambda": "0",
            "qf": "15",
            "sigma2": "0.25,0.5",
            "steps": "log:1:100000:51",
        },
        many_input_defaults=lambda _features: {"steps": "log:1:10000:41"},
    ),
    Experiment(
        name="bias-variance",
        summary="Show many fits to fresh data sets, and their bias² and variance.",
        module="bias_variance",
        traits=_AVERAGED | Trait.OFFERS_METHOD | Trait.SHOWS_TRIAL,
        usual_flags="degree n sigma2 target lambda trial",
        examples=("--n 40", "--degree 9 --lambda 0.001,1,100"),
        defaults={"degree": "1,3,7", "n": "35", "lambda": "0", "target": "sin", "sigma2": "0.3"},
        many_input_defaults=_fits_to_picture,
    ),
    Experiment(
        name="weight-paths",
        summary="Follow one data set's fits and weights as λ grows.",
        module="weight_paths",
        traits=Trait.SIMULATES | Trait.ANY_LEARNER | Trait.SHOWS_TRIAL,
        usual_flags="learner lambda degree n trial",
        examples=("--learner lasso --degree 6 --trial 3",),
        varies="strength",
        flag_help={"trial": "The data set to fit, counted from 1; the first if unset."},
        defaults={
            "learner": "ridge,lasso",
            "degree": "12",
            "n": "40",
            "lambda": "log:0.03:300:61",
            "qf": "6",
            "sigma2": "0.25",
        },
        many_input_defaults=_wide_lambda,
    ),
    Experiment(
        name="select",
        summary="Compare ways of choosing λ or the degree on the same data sets.",
        module="select",
        traits=_AVERAGED | Trait.OFFERS_STATISTIC | Trait.SELECTS | Trait.DRAWS_CURVES,
        usual_flags="selector folds lambda degree n",
        examples=("--selector cv,loo,oracle --folds 5", "--selector holdout --validation-size 2:20:2"),
        varies="strength",
        flag_help=_STATISTIC_HELP,
        defaults={
            "degree": "15",
            "n": "30",
            "lambda": "log:0.01:100:41",
            "qf": "15",
            "sigma2": "0.5",
            "selector": "holdout,holdout-no-refit,cv,loo,one-se,evidence,in-sample,oracle",
        },
        many_input_defaults=_wide_lambda,
    ),
    Experiment(
        name="explore",
        summary="Write one web page with sliders for the degree, λ, N and σ².",
        module="explore",
        traits=_AVERAGED | Trait.DRAWS_MAP | Trait.WRITES_PAGE,
        usual_flags="open degree lambda n sigma2 target",
        examples=("--open",),
        defaults={
            "degree": "0:10",
            "lambda": "0,log:1e-3:100:21",
            "qf": "3,10,20",
            "n": "12,15,20,30,60,100",
            "sigma2": "0,0.25,0.5,1",
            "map_degree": "2,10",
            "map_n": "20:180:4",
            "map_qf": "2:40:2",
            "map_sigma2": "0:2:0.1",
        },
        panels=({"title": "Ridge", "learner": "ridge"}, {"title": "Lasso", "learner": "lasso"}),
    ),
    Experiment(
        name="fit",
        summary="Fit a model to your own CSV file (or - for a pipe), and say whether it overfits.",
        module="fit",
        traits=Trait.ANY_LEARNER,
        usual_flags="y exclude group time test degree learner",
        examples=(
            "data.csv",
            "visits.csv --y weight --group patient",
            "data.csv --degree 1:3 --learner lasso",
        ),
    ),
)
EXPERIMENTS = {experiment.name: experiment for experiment in _DECLARED}


def names_with(trait: Trait) -> tuple[str, ...]:
    """Name the experiments that have a trait."""
    return tuple(name for name, experiment in EXPERIMENTS.items() if experiment.has(trait))
