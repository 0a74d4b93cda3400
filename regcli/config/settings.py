"""Every setting, declared once."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

LearnerName = Literal["ridge", "lasso", "elastic-net", "bridge", "subset", "descent"]
SelectorName = Literal["holdout", "cv", "loo", "one-se", "evidence", "in-sample", "oracle"]
Loss = Literal["squared", "logistic"]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class LearnerSettings(Section):
    """What is fitted. An empty grid is one that does not apply or, in `fit`, is made from the data."""

    learner: tuple[LearnerName, ...] = ("ridge",)
    degree: tuple[int, ...] = ()
    lambda_: tuple[float, ...] = ()
    budget: tuple[float, ...] = ()
    l1_share: float = 0.5
    exponent: float = 1.5
    subset_size: tuple[int, ...] = ()
    rate: float | None = None
    steps: tuple[int, ...] = ()
    penalty: Literal["uniform", "low-order", "high-order"] | tuple[float, ...] = "uniform"
    basis: Literal["legendre", "monomial"] = "legendre"
    intercept: Literal["penalised", "free", "none"] = "penalised"
    loss: Loss | None = None  # resolved in a Panel; in `fit` it follows the task


class Panel(LearnerSettings):
    """One panel of a simulation, fully resolved."""

    title: str = ""
    method: Literal["auto", "plain"] = "auto"
    statistic: Literal["mean", "median", "win-rate"] = "mean"
    qf: tuple[int, ...] = ()  # for a fixed target, the one value 0
    sigma2: tuple[float, ...] = ()
    n: tuple[int, ...] = ()
    target: Literal["legendre", "sin"] | tuple[float, ...] = "legendre"
    sparsity: int | None = None
    noise: Literal["gaussian", "laplace", "student-t"] = "gaussian"
    task: Literal["regression", "classification"] = "regression"
    flip: float = 0.0
    contenders: tuple[LearnerSettings, ...] = ()  # each resolved, and exactly one fit
    selector: tuple[SelectorName, ...] = ()
    folds: int = 10
    validation_size: tuple[int, ...] = ()  # empty: a fifth of the points


class FitSettings(LearnerSettings):
    """The settings of `regcli fit`."""

    file: str | None = None
    y: str | None = None
    x: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    task: Literal["regression", "classification"] | None = None
    selector: SelectorName | None = None
    folds: int | None = None
    validation_size: int | None = None
    shuffle: bool = True
    score: Literal["loss", "error-rate"] = "loss"
    validation: str | None = None
    test: str | None = None
    split: str | None = None
    skip_rows: int | None = None
    encoding: str | None = None
    drop_missing: bool = False
    scale: Literal["both", "terms", "none"] = "both"
    intercept: Literal["penalised", "free", "none"] = "free"


class Drawing(Section):
    """Options that never change a number."""

    format: tuple[Literal["png", "svg", "pdf"], ...] = ("png",)
    limit: float | None = None  # of the heat map's colours
    show: tuple[str, ...] = ()  # further columns that a sweep draws


class Config(Section):
    """A whole run, resolved."""

    experiment: str
    name: str
    seed: int = 0
    trials: int | None = None  # None: the engine's default for each kind of plan
    max_se: float | None = None
    trial: int | None = None  # the data set that `twolearners` and `weight-paths` show, from 1
    panels: tuple[Panel, ...] = ()
    fit: FitSettings | None = None
    drawing: Drawing = Drawing()
