"""The settings of a simulation's panel and of a whole run."""

from dataclasses import dataclass, field
from typing import Annotated, Literal, get_args

from regcli.config.catalogue import SELECTORS, reading
from regcli.config.declaration import Need, Setting
from regcli.config.drawing import Drawing
from regcli.config.errors import listing
from regcli.config.experiments import EXPERIMENTS, Trait
from regcli.config.fit import FitSettings
from regcli.config.formula import Target
from regcli.config.grids import Grid
from regcli.config.kinds import (
    Interval,
    Mappings,
    Number,
    PythonObject,
    Switch,
    Text,
    Word,
    Words,
    whole,
)
from regcli.config.learner import MAX_DEGREE, MAX_N, Contender, LearnerSettings, Task

MAX_QF = 1_000
MAX_RELEVANT = 20_000
MAX_TRIALS = 10**9


class NoiseLaw(Word):
    """Newcomers take this setting for the amount of noise, so a refusal points to the right one."""

    def describe(self) -> str:
        return f"{super().describe()} (sigma2 sets the amount of noise)"


def _selector_reading(key: str) -> Need:
    names = reading(SELECTORS, key)
    return Need(f"selector {listing(names)}", lambda panel: not set(names).isdisjoint(panel.selector))


_RANDOM_TARGET = Need("target legendre", lambda panel: panel.target == "legendre")
_ONE_INPUT = Need("one input", lambda panel: not panel.many_inputs)
_MANY_INPUTS = Need("features", lambda panel: panel.many_inputs)
_NOISE = Need("sigma2 above 0", lambda panel: any(panel.sigma2))
_CLASSES = Need("task classification", lambda panel: panel.task == "classification")


@dataclass(frozen=True, kw_only=True)
class Panel(LearnerSettings):
    """One panel of a simulation, fully resolved. With contenders, the learner's keys are theirs alone."""

    title: Annotated[str, Setting(Text(), "The panel's title; made from its settings if unset.")] = ""
    # For a fixed target, the one value 0.
    qf: Annotated[
        tuple[int, ...],
        Setting(Grid(whole(0, MAX_QF)), "Q_f, the degree of the random target.", need=_RANDOM_TARGET),
    ] = ()
    sigma2: Annotated[
        tuple[float, ...], Setting(Grid(Number(0, 1e12)), "σ², the variance of the noise.")
    ] = ()
    n: Annotated[
        tuple[int, ...], Setting(Grid(whole(1, MAX_N)), "N, the number of points in each data set.")
    ] = ()
    relevant: Annotated[
        tuple[int, ...],
        Setting(
            Grid(whole(0, MAX_RELEVANT)),
            "How many of the inputs the target uses.",
            need=Need(
                "features, and target random or equal",
                lambda panel: panel.many_inputs and not isinstance(panel.target, tuple),
            ),
        ),
    ] = ()
    target: Annotated[
        str | tuple[float, ...],
        Setting(
            Target(("legendre", "sin", "random", "equal"), Number(-1e6, 1e6), MAX_RELEVANT),
            "The function to learn. legendre is a random polynomial for each trial, sin is sin πx, and a "
            "list holds Legendre coefficients. With features: random (the default), equal or a list of β.",
        ),
    ] = "legendre"
    domain: Annotated[
        tuple[float, float], Setting(Interval(Number(-1e9, 1e9)), "The range of x.", need=_ONE_INPUT)
    ] = (-1.0, 1.0)
    spacing: Annotated[
        Literal["random", "even"],
        Setting(
            Word(("random", "even")),
            "Whether x is drawn at random, or is the same evenly spaced points in every data set.",
            need=_ONE_INPUT,
        ),
    ] = "random"
    correlation: Annotated[
        float, Setting(Number(-0.999, 0.999), "ρ: inputs i and j correlate at ρ^|i−j|.", need=_MANY_INPUTS)
    ] = 0.0
    units: Annotated[
        float,
        Setting(
            Number(1e-9, 1e9),
            "Multiply every second input by this, as if it had other units.",
            need=_MANY_INPUTS,
        ),
    ] = 1.0
    problem: Annotated[str | None, Setting(PythonObject(), "A problem of your own.")] = None
    sparsity: Annotated[
        int | None,
        Setting(
            whole(1, MAX_QF + 1), "Non-zero coefficients of the target; all if unset.", need=_RANDOM_TARGET
        ),
    ] = None
    noise: Annotated[
        Literal["gaussian", "laplace", "student-t"],
        Setting(
            NoiseLaw(("gaussian", "laplace", "student-t")),
            "The distribution of the noise. Classes with features take only gaussian.",
            need=_NOISE,
        ),
    ] = "gaussian"
    task: Annotated[Task, Setting(Word(get_args(Task)), "Learn y, or its sign.")] = "regression"
    flip: Annotated[float, Setting(Number(0, 0.5), "Share of labels that are wrong.", need=_CLASSES)] = 0.0
    positives: Annotated[
        float,
        Setting(
            Number(0.001, 0.999),
            "Share of labels that are +1.",
            need=Need(
                "features, and task classification", lambda panel: panel.many_inputs and _CLASSES.holds(panel)
            ),
        ),
    ] = 0.5
    method: Annotated[
        Literal["auto", "plain"],
        Setting(
            Word(("auto", "plain")),
            "Average exactly where possible, or draw every target and noise value.",
            Trait.OFFERS_METHOD,
        ),
    ] = "auto"
    statistic: Annotated[
        Literal["mean", "median", "win-rate"],
        Setting(
            Word(("mean", "median", "win-rate")),
            "How the trials are summarised.",
            Trait.OFFERS_STATISTIC,
        ),
    ] = "mean"
    # Each resolved, and exactly one fit.
    contenders: Annotated[
        tuple[Contender, ...],
        Setting(
            Mappings(24), "The rivals, simplest first, each with its own learner keys.", Trait.COMPARES_RIVALS
        ),
    ] = ()
    selector: Annotated[
        tuple[str, ...],
        Setting(Words(tuple(SELECTORS)), "The ways of choosing that are compared.", Trait.SELECTS),
    ] = ()
    folds: Annotated[
        tuple[int, ...],
        Setting(
            Grid(whole(2, MAX_N)), "Folds of cross-validation.", Trait.SELECTS, _selector_reading("folds")
        ),
    ] = (10,)
    leak: Annotated[
        bool,
        Setting(
            Switch(),
            "Screen and scale with all the rows, before any is held out: the wrong way, on purpose.",
            Trait.SELECTS,
            Need("screen or scale terms", lambda panel: bool(panel.screen or panel.standardises)),
        ),
    ] = False
    validation_size: Annotated[
        tuple[int, ...],
        Setting(
            Grid(whole(1, MAX_N)),
            "Points held out; a fifth if unset.",
            Trait.SELECTS,
            _selector_reading("validation_size"),
        ),
    ] = ()

    # The map of `explore` has grids of its own, since least squares is cheap enough for much finer ones.
    map_degree: Annotated[
        tuple[int, ...],
        Setting(Grid(whole(0, MAX_DEGREE)), "The two degrees that the map compares.", Trait.WRITES_PAGE),
    ] = ()
    map_n: Annotated[tuple[int, ...], Setting(Grid(whole(1, MAX_N)), "N on the map.", Trait.WRITES_PAGE)] = ()
    map_sigma2: Annotated[
        tuple[float, ...], Setting(Grid(Number(0, 1e12)), "σ² on the map.", Trait.WRITES_PAGE)
    ] = ()
    map_qf: Annotated[
        tuple[int, ...], Setting(Grid(whole(0, MAX_QF)), "Q_f on the map.", Trait.WRITES_PAGE, _RANDOM_TARGET)
    ] = ()

    @property
    def many_inputs(self) -> bool:
        return any(each.features for each in self.contenders or (self,))

    @property
    def model_key(self) -> str:
        """The key that gives the size of the model."""
        return "features" if self.many_inputs else "degree"

    @property
    def target_key(self) -> str:
        """The key that gives the size of the target."""
        return "relevant" if self.many_inputs else "qf"

    @property
    def target_sizes(self) -> tuple[int, ...]:
        return self.relevant if self.many_inputs else self.qf


@dataclass(frozen=True, kw_only=True)
class Config:
    """A whole run, resolved."""

    experiment: Annotated[str, Setting(Word(tuple(EXPERIMENTS)), "What to run; needed by `regcli run`.")]
    name: Annotated[str, Setting(Text(), "The folder in results/; if unset, the file's stem or the command.")]
    seed: Annotated[int, Setting(whole(0, 2**64 - 1), "Seed of all random draws.")] = 0
    trials: Annotated[
        int | None,
        Setting(
            whole(1, MAX_TRIALS),
            "The number of data sets to draw; chosen automatically if unset.",
            Trait.AVERAGES,
        ),
    ] = None
    max_se: Annotated[
        float | None,
        Setting(
            Number(0, 1, above=True),
            "Add trials until every standard error is at most this × max(1, |value|).",
            Trait.AVERAGES,
        ),
    ] = None
    trial: Annotated[
        int | None,
        Setting(
            whole(1, MAX_TRIALS),
            "The trial to show, from 1; a typical one if unset.",
            Trait.SHOWS_TRIAL,
        ),
    ] = None
    panels: Annotated[
        tuple[Panel, ...],
        Setting(Mappings(24), "The figure's panels, each with its own keys.", Trait.SIMULATES),
    ] = ()
    fit: FitSettings | None = None
    drawing: Drawing = field(default_factory=Drawing)
