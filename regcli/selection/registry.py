"""From settings to selectors. They are registered in `config/catalogue.py`."""

from collections.abc import Sequence
from importlib import import_module

import numpy as np

from regcli.config.catalogue import SELECTORS
from regcli.config.errors import InputError
from regcli.config.learner import LearnerSettings
from regcli.config.settings import Panel
from regcli.learners.registry import learner_class
from regcli.selection.base import Selector
from regcli.selection.splits import Holdout
from regcli.tables.table import Ints, Table

# The settings that give a selector several rows in a table.
SIZE_KEYS = ("validation_size", "folds")


def make_selector(name: str, size: int | None = None) -> Selector:
    """Return a selector. `size` is the value of the setting that it reads, such as its number of folds."""
    module, title = SELECTORS[name].place.split(".")
    selector: Selector = getattr(import_module(f"regcli.selection.{module}"), title)(name, size)
    return selector


def selectors_of(panel: Panel) -> tuple[Selector, ...]:
    """Return a panel's selectors, each once for every value of the setting that it reads."""
    selectors: list[Selector] = []
    for name in panel.selector:
        key = SELECTORS[name].reads
        sizes = getattr(panel, key) if key else ()
        selectors += [make_selector(name, size) for size in sizes or [None]]
    return tuple(selectors)


def selector_table(selectors: Sequence[Selector]) -> Table:
    """Name each selector in a row. A size that it does not read, or leaves at its default, is NaN."""
    table: Table = {"selector": np.array([each.name for each in selectors])}
    for key in SIZE_KEYS:
        sizes = [each.size if SELECTORS[each.name].reads == key else None for each in selectors]
        table[key] = np.array(sizes, float)
    return table


def refusal(name: str, settings: LearnerSettings) -> str:
    """Say why a selector cannot choose among these settings' fits, or return "" if it can."""
    learners = [kind for kind in map(learner_class, settings.learner) if kind]
    # A saved run has only the name of a learner that was a Python object, and passed this check before.
    return make_selector(name).refusal(settings, learners) if len(learners) == len(settings.learner) else ""


def check_points(selectors: Sequence[Selector], n: int) -> None:
    """Raise InputError if data sets of n points are too small for these selectors."""
    if selectors and n < 2:
        raise InputError("n: choosing by validation needs at least 2 points")
    held = max((each.split.held(n) for each in selectors if isinstance(each.split, Holdout)), default=0)
    if held >= n:
        raise InputError(
            f"validation_size: {held} leaves nothing to train on at n = {n}; use at most {n - 1}"
        )


def training_rows(selectors: Sequence[Selector], n: int) -> dict[tuple[int, ...], list[Ints]]:
    """Return the rows that each refit trains on, for each group of selectors (by number) with one split."""
    splits = [each.split for each in selectors]
    return {
        tuple(number for number, other in enumerate(splits) if other == split): split.training_rows(n)
        for split in dict.fromkeys(splits)
        if split
    }
