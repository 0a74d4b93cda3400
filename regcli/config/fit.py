"""The settings of `regcli fit`."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, get_args

from regcli.config.catalogue import SELECTORS, offered_in_fit, reading
from regcli.config.declaration import Need, Setting, declared
from regcli.config.errors import listing
from regcli.config.grids import Grid
from regcli.config.kinds import ColumnNames, File, Switch, Text, Word, whole
from regcli.config.learner import FIT_BASIS, MAX_N, Intercept, LearnerSettings, Task

FoldsBy = Literal["auto", "rows", "groups", "time", "blocks"]
DateOrder = Literal["dmy", "mdy", "ymd"]
READING = ("skip_rows", "encoding", "header", "dates")  # the settings that `read_sheet` takes
MOST_PRODUCTS = 100
# What `fit` uses where the settings say nothing.
SPARSE_LEARNER = "lasso"  # for a rival among many inputs
CURVED_BASIS, BASIS_SIZE = "spline", 7  # which is compared with a line; it has 8 knots
FOLDS_SELECTOR, HOLDOUT_SELECTOR = "cv", "holdout"
_DEGREE = "Degree of the polynomial, or size of another basis. If unset, a line is compared with splines."


class Values(ColumnNames):
    metavar = "VALUES"

    def describe(self) -> str:
        return "a list of words or numbers"


def _read_by_selector(key: str) -> Need:
    names = reading(SELECTORS, key, fit=True)
    words = f"selector {listing(names)}, and no validation file"
    return Need(words, lambda fit: fit.selector in (None, *names) and not fit.validation)


@dataclass(frozen=True, kw_only=True)
class FitSettings(LearnerSettings):
    """The settings of `regcli fit`. Paths are absolute."""

    file: Annotated[str | None, Setting(File(), "The data.")] = None
    y: Annotated[str | None, Setting(Text(), "The column to predict; the last if unset.")] = None
    x: Annotated[tuple[str, ...], Setting(ColumnNames(), "The inputs; all other columns if unset.")] = ()
    exclude: Annotated[tuple[str, ...], Setting(ColumnNames(), "Columns that are not inputs.")] = ()
    categories: Annotated[
        tuple[str, ...], Setting(ColumnNames(), "Columns whose numbers are only labels.")
    ] = ()
    task: Annotated[
        Task | None,
        Setting(Word(get_args(Task)), "If unset, classification where y is text or has two values."),
    ] = None
    positive: Annotated[str | None, Setting(Text(), "The positive one of two classes.")] = None
    products: Annotated[
        int | None,
        Setting(
            whole(1, MOST_PRODUCTS), "Add up to so many squares, cubes and products, chosen inside each fold."
        ),
    ] = None
    folds_by: Annotated[
        FoldsBy, Setting(Word(get_args(FoldsBy)), "Which new rows to judge by; auto shows all that differ.")
    ] = "auto"
    group: Annotated[str | None, Setting(Text(), "Judge by new values of this column, such as patients.")] = (
        None
    )
    time: Annotated[str | None, Setting(Text(), "Judge by later rows, in the order of this column.")] = None
    selector: Annotated[
        str | None,
        Setting(Word(offered_in_fit(SELECTORS)), "How the model is chosen."),
    ] = None
    folds: Annotated[
        int | None,
        Setting(whole(2, MAX_N), "Folds of cross-validation.", need=_read_by_selector("folds")),
    ] = None
    validation_size: Annotated[
        int | None, Setting(whole(1, 10**9), "Rows held out.", need=_read_by_selector("validation_size"))
    ] = None
    shuffle: Annotated[bool, Setting(Switch(), "Shuffle the rows before holding any out.")] = True
    score: Annotated[
        Literal["loss", "error-rate"], Setting(Word(("loss", "error-rate")), "What the selector minimises.")
    ] = "loss"
    validation: Annotated[str | None, Setting(File(), "Rows on which the model is chosen.")] = None
    test: Annotated[str | None, Setting(File(), "Rows on which the chosen model is tested.")] = None
    split: Annotated[str | None, Setting(Text(), "COLUMN=VALUE: those rows train, the others test.")] = None
    skip_rows: Annotated[int | None, Setting(whole(0, 10**6), "Lines to skip at the top of a file.")] = None
    encoding: Annotated[str | None, Setting(Text(), "The files' encoding, such as cp1252.")] = None
    header: Annotated[
        bool | None, Setting(Switch(), "Whether the first row holds the columns' names; judged if unset.")
    ] = None
    dates: Annotated[
        DateOrder | None,
        Setting(Word(get_args(DateOrder)), "The order of day, month and year in a date such as 01/02/24."),
    ] = None
    missing: Annotated[
        tuple[str, ...],
        Setting(Values(), "What marks a missing value, in place of NA, ?, -999 and the like."),
    ] = ()
    drop_missing: Annotated[bool, Setting(Switch(), "Drop rows with missing cells, and fill none in.")] = (
        False
    )
    scale: Annotated[
        Literal["both", "terms", "none"],
        Setting(Word(("both", "terms", "none")), "Standardise inputs and terms, only terms, or nothing."),
    ] = "both"
    basis: Annotated[str | tuple[str, ...], FIT_BASIS] = "monomial"
    degree: Annotated[tuple[int, ...], replace(declared(LearnerSettings)["degree"], help=_DEGREE)] = ()
    max_levels: Annotated[
        int,
        Setting(whole(1, 10**9), "A column with more labels gets shrunken offsets in place of indicators."),
    ] = 12
    n: Annotated[tuple[int, ...], Setting(Grid(whole(2, 10**9)), "Training rows of the learning curve.")] = ()
    intercept: Annotated[Intercept, declared(LearnerSettings)["intercept"]] = "free"

    @property
    def reading(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in READING}
