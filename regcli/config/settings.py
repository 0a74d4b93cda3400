"""Every setting, declared once: its key, flag, help, check and reference entry all come from here."""

from dataclasses import dataclass
from typing import Annotated, Literal, get_args

from regcli.config.declaration import (
    CONTESTS,
    EXPERIMENTS,
    SIMULATIONS,
    SWEEPS,
    Need,
    Setting,
    declared,
    other_than,
)
from regcli.config.grids import Grid
from regcli.config.kinds import Columns, File, Mappings, Number, Switch, Text, Word, WordOrNumbers, Words
from regcli.config.spelling import listing

LearnerName = Literal["ridge", "lasso", "elastic-net", "bridge", "subset", "descent"]
SelectorName = Literal["holdout", "cv", "loo", "one-se", "evidence", "in-sample", "oracle"]
Loss = Literal["squared", "logistic"]
Task = Literal["regression", "classification"]
Intercept = Literal["penalised", "free", "none"]
Penalty = Literal["uniform", "low-order", "high-order"]

MAX_QF = 1_000
MAX_DEGREE = 200
MAX_N = 100_000
MAX_TRIALS = 10**9
PENALISED = ("ridge", "lasso", "elastic-net", "bridge")

_ANY_LEARNER = other_than("early-stopping")
_AVERAGED = other_than("weight-paths", among=SIMULATIONS)


def _whole(low: int, high: int) -> Number:
    return Number(low, high, whole=True)


def _learner(*names: str) -> Need:
    return Need(f"learner {listing(names)}", lambda section: not set(names).isdisjoint(section.learner))


def _selector(*names: str) -> Need:
    return Need(f"selector {listing(names)}", lambda panel: not set(names).isdisjoint(panel.selector))


def _fit_selector(*names: str) -> Need:
    words = f"selector {listing(names)}, and no validation file"
    return Need(words, lambda fit: fit.selector in (None, *names) and not fit.validation)


_PENALTY = Need("a learner other than subset", lambda section: section.learner != ("subset",))
_LAMBDA = Need(f"{_PENALTY.words}, and no budget", lambda s: _PENALTY.holds(s) and not s.budget)
_RANDOM_TARGET = Need("target legendre", lambda panel: panel.target == "legendre")
_NOISE = Need("sigma2 above 0", lambda panel: any(panel.sigma2))
_CLASSES = Need("task classification", lambda panel: panel.task == "classification")


@dataclass(frozen=True, kw_only=True)
class LearnerSettings:
    """What is fitted. An empty grid is one that does not apply or, in `fit`, is made from the data."""

    learner: Annotated[
        tuple[LearnerName, ...], Setting(Words(get_args(LearnerName)), "How the weights are fitted.")
    ] = ("ridge",)
    degree: Annotated[
        tuple[int, ...],
        Setting(
            Grid(_whole(0, MAX_DEGREE)),
            "Degree of the polynomial. If unset in fit, 1:10 for one input and 1 for more.",
        ),
    ] = ()
    lambda_: Annotated[
        tuple[float, ...],
        Setting(
            Grid(Number(0, 1e100)),
            "λ in loss + λ·Ω(w). If unset in fit, a grid made from the data.",
            need=_LAMBDA,
        ),
    ] = ()
    budget: Annotated[
        tuple[float, ...],
        Setting(Grid(Number(0, 1e100)), "C in Ω(w) ≤ C, in place of λ.", _ANY_LEARNER, _learner(*PENALISED)),
    ] = ()
    l1_share: Annotated[
        float, Setting(Number(0, 1), "Lasso's share of the penalty.", _ANY_LEARNER, _learner("elastic-net"))
    ] = 0.5
    exponent: Annotated[
        float, Setting(Number(1, 10, above=True), "p in Ω = Σ γ·|w|^p.", _ANY_LEARNER, _learner("bridge"))
    ] = 1.5
    subset_size: Annotated[
        tuple[int, ...],
        Setting(Grid(_whole(1, MAX_DEGREE + 1)), "Non-zero weights.", _ANY_LEARNER, _learner("subset")),
    ] = ()
    rate: Annotated[
        float | None,
        Setting(
            Number(0, 1e12, above=True), "Learning rate; a stable one if unset.", need=_learner("descent")
        ),
    ] = None
    steps: Annotated[
        tuple[int, ...],
        Setting(
            Grid(_whole(1, 10**7)),
            "Steps of gradient descent; in most commands 1,000 if unset.",
            need=_learner("descent"),
        ),
    ] = ()
    penalty: Annotated[
        Penalty | tuple[float, ...],
        Setting(
            WordOrNumbers(get_args(Penalty), Number(0, 1e100), MAX_DEGREE + 1),
            "Penalty weights γ by degree q, from 0: low-order is 2^q, high-order 2^-q.",
            need=_PENALTY,
        ),
    ] = "uniform"
    basis: Annotated[
        Literal["legendre", "monomial"],
        Setting(Word(("legendre", "monomial")), "The terms that the weights multiply.", SIMULATIONS),
    ] = "legendre"
    intercept: Annotated[Intercept, Setting(Word(get_args(Intercept)), "The constant term.")] = "penalised"
    # Resolved in a Panel; in `fit` it follows the task.
    loss: Annotated[
        Loss | None,
        Setting(Word(get_args(Loss)), "If unset, logistic for classes, except in twolearners and heatmap."),
    ] = None


@dataclass(frozen=True, kw_only=True)
class Panel(LearnerSettings):
    """One panel of a simulation, fully resolved. With contenders, the learner's keys are theirs alone."""

    title: Annotated[str, Setting(Text(), "The panel's title; made from its settings if unset.")] = ""
    # For a fixed target, the one value 0.
    qf: Annotated[
        tuple[int, ...], Setting(Grid(_whole(0, MAX_QF)), "Q_f, the target's degree.", need=_RANDOM_TARGET)
    ] = ()
    sigma2: Annotated[tuple[float, ...], Setting(Grid(Number(0, 1e12)), "σ², the noise's variance.")] = ()
    n: Annotated[tuple[int, ...], Setting(Grid(_whole(1, MAX_N)), "N, the points in a data set.")] = ()
    target: Annotated[
        Literal["legendre", "sin"] | tuple[float, ...],
        Setting(
            WordOrNumbers(("legendre", "sin"), Number(-1e6, 1e6), MAX_QF + 1),
            "A random polynomial for each trial, sin(πx), or fixed Legendre coefficients.",
        ),
    ] = "legendre"
    sparsity: Annotated[
        int | None,
        Setting(
            _whole(1, MAX_QF + 1), "Non-zero coefficients of the target; all if unset.", need=_RANDOM_TARGET
        ),
    ] = None
    noise: Annotated[
        Literal["gaussian", "laplace", "student-t"],
        Setting(Word(("gaussian", "laplace", "student-t")), "The noise's law, scaled to σ².", need=_NOISE),
    ] = "gaussian"
    task: Annotated[Task, Setting(Word(get_args(Task)), "Learn y, or its sign.")] = "regression"
    flip: Annotated[float, Setting(Number(0, 0.5), "Share of labels that are wrong.", need=_CLASSES)] = 0.0
    method: Annotated[
        Literal["auto", "plain"],
        Setting(
            Word(("auto", "plain")),
            "Average exactly where possible, or draw every target and noise value.",
            (*CONTESTS, *SWEEPS),
        ),
    ] = "auto"
    statistic: Annotated[
        Literal["mean", "median", "win-rate"],
        Setting(
            Word(("mean", "median", "win-rate")),
            "How trials are summed up; win-rate is for heatmap.",
            ("heatmap", *SWEEPS, "select"),
        ),
    ] = "mean"
    # Each resolved, and exactly one fit.
    contenders: Annotated[
        tuple[LearnerSettings, ...],
        Setting(Mappings(24), "The rivals, simplest first, each with its own learner keys.", CONTESTS),
    ] = ()
    selector: Annotated[
        tuple[SelectorName, ...], Setting(Words(get_args(SelectorName)), "Ways of choosing.", ("select",))
    ] = ()
    folds: Annotated[
        int, Setting(_whole(2, MAX_N), "Folds of cross-validation.", ("select",), _selector("cv", "one-se"))
    ] = 10
    validation_size: Annotated[
        tuple[int, ...],
        Setting(
            Grid(_whole(1, MAX_N)), "Points held out; a fifth if unset.", ("select",), _selector("holdout")
        ),
    ] = ()


@dataclass(frozen=True, kw_only=True)
class FitSettings(LearnerSettings):
    """The settings of `regcli fit`. Paths are absolute."""

    file: Annotated[str | None, Setting(File(), "The data.")] = None
    y: Annotated[str | None, Setting(Text(), "The column to predict; the last if unset.")] = None
    x: Annotated[tuple[str, ...], Setting(Columns(), "The inputs; all other columns if unset.")] = ()
    exclude: Annotated[tuple[str, ...], Setting(Columns(), "Columns that are not inputs.")] = ()
    task: Annotated[
        Task | None, Setting(Word(get_args(Task)), "If unset, classification where y has two values.")
    ] = None
    selector: Annotated[
        SelectorName | None,
        Setting(Word(("holdout", "cv", "loo", "one-se", "evidence")), "How the model is chosen."),
    ] = None
    folds: Annotated[
        int | None,
        Setting(_whole(2, MAX_N), "Folds of cross-validation.", need=_fit_selector("cv", "one-se")),
    ] = None
    validation_size: Annotated[
        int | None, Setting(_whole(1, 10**9), "Rows held out.", need=_fit_selector("holdout"))
    ] = None
    shuffle: Annotated[bool, Setting(Switch(), "Shuffle the rows before holding any out.")] = True
    score: Annotated[
        Literal["loss", "error-rate"], Setting(Word(("loss", "error-rate")), "What the selector minimises.")
    ] = "loss"
    validation: Annotated[str | None, Setting(File(), "Rows on which the model is chosen.")] = None
    test: Annotated[str | None, Setting(File(), "Rows on which the chosen model is tested.")] = None
    split: Annotated[str | None, Setting(Text(), "COLUMN=VALUE: those rows train, the others test.")] = None
    skip_rows: Annotated[int | None, Setting(_whole(0, 10**6), "Lines to skip at the top of a file.")] = None
    encoding: Annotated[str | None, Setting(Text(), "The files' encoding, such as cp1252.")] = None
    drop_missing: Annotated[bool, Setting(Switch(), "Drop and count rows with missing cells.")] = False
    scale: Annotated[
        Literal["both", "terms", "none"],
        Setting(Word(("both", "terms", "none")), "Standardise inputs and terms, only terms, or nothing."),
    ] = "both"
    basis: Literal["legendre", "monomial"] = "monomial"
    intercept: Annotated[Intercept, declared(LearnerSettings)["intercept"]] = "free"


@dataclass(frozen=True, kw_only=True)
class Drawing:
    """Options that never change a number."""

    format: Annotated[
        tuple[Literal["png", "svg", "pdf"], ...], Setting(Words(("png", "svg", "pdf")), "Figure formats.")
    ] = ("png",)
    limit: Annotated[
        float | None,
        Setting(
            Number(0, 1e100, above=True),
            "How far the colours reach each way; 0.2 for means if unset.",
            ("heatmap",),
        ),
    ] = None
    show: Annotated[
        tuple[str, ...],
        Setting(
            Words(
                ("e_in", "e_aug", "bias", "variance", "d_eff", "nonzero", "log_loss", "separable", "e_out_sd")
            ),
            "Further columns to draw.",
            SWEEPS,
        ),
    ] = ()


@dataclass(frozen=True, kw_only=True)
class Config:
    """A whole run, resolved."""

    experiment: Annotated[str, Setting(Word(EXPERIMENTS), "What to run; needed by `regcli run`.")]
    name: Annotated[str, Setting(Text(), "The folder in results/; if unset, the file's stem or the command.")]
    seed: Annotated[int, Setting(_whole(0, 2**64 - 1), "Seed of all random draws.")] = 0
    trials: Annotated[
        int | None,
        Setting(_whole(1, MAX_TRIALS), "Data sets to draw; set by the method if unset.", _AVERAGED),
    ] = None
    max_se: Annotated[
        float | None,
        Setting(
            Number(0, 1, above=True),
            "Run until each ok cell's standard error is at most this × max(1, |value|); trials is the cap.",
            _AVERAGED,
        ),
    ] = None
    trial: Annotated[
        int | None,
        Setting(
            _whole(1, MAX_TRIALS),
            "The trial to show, from 1; a typical one if unset.",
            ("twolearners", "weight-paths"),
        ),
    ] = None
    panels: Annotated[
        tuple[Panel, ...], Setting(Mappings(24), "The figure's panels, each with its own keys.", SIMULATIONS)
    ] = ()
    fit: FitSettings | None = None
    drawing: Drawing = Drawing()
