"""The settings of `regcli fit`."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args

from regcli.config.declaration import Need, Setting, declared
from regcli.config.errors import listing
from regcli.config.kinds import ColumnNames, File, Switch, Text, Word, whole
from regcli.config.learner import MAX_N, Intercept, LearnerSettings, SelectorName, Task

FoldsBy = Literal["auto", "rows", "groups", "time", "blocks"]
DateOrder = Literal["dmy", "mdy", "ymd"]
READING = ("skip_rows", "encoding", "header", "dates")  # the settings that `read_sheet` takes
MOST_PRODUCTS = 100
SPARSE_LEARNER = "lasso"  # the default for a rival among many inputs


class Values(ColumnNames):
    metavar = "VALUES"

    def describe(self) -> str:
        return "a list of words or numbers"


def _fit_selector(*names: str) -> Need:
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
        FoldsBy, Setting(Word(get_args(FoldsBy)), "What is held out together; auto asks the data.")
    ] = "auto"
    group: Annotated[str | None, Setting(Text(), "The column whose equal values share a fold.")] = None
    time: Annotated[str | None, Setting(Text(), "The column by which only earlier rows train.")] = None
    selector: Annotated[
        SelectorName | None,
        Setting(Word(("holdout", "cv", "loo", "one-se", "evidence")), "How the model is chosen."),
    ] = None
    folds: Annotated[
        int | None,
        Setting(whole(2, MAX_N), "Folds of cross-validation.", need=_fit_selector("cv", "one-se")),
    ] = None
    validation_size: Annotated[
        int | None, Setting(whole(1, 10**9), "Rows held out.", need=_fit_selector("holdout"))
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
    basis: Literal["legendre", "monomial"] = "monomial"
    intercept: Annotated[Intercept, declared(LearnerSettings)["intercept"]] = "free"

    @property
    def reading(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in READING}
