"""The columns of a panel's tables. The engine's rows are in the order fit, N, the target's size, σ²."""

import numpy as np

from regcli.config.declaration import attribute
from regcli.config.learner import LearnerSettings
from regcli.config.settings import Panel
from regcli.learners.base import Fault
from regcli.learners.registry import strengths_of
from regcli.montecarlo.query import Reason
from regcli.tables.table import Ints, Table, length, take

REASONS = {
    Fault.NONE: Reason.NONE,
    Fault.SINGULAR: Reason.FLOAT64,
    Fault.SEPARABLE: Reason.SEPARABLE,
    Fault.UNCONVERGED: Reason.UNCONVERGED,
}


def scenario_keys(panel: Panel) -> tuple[str, str, str]:
    """Name the keys that say what the data is like."""
    return panel.target_key, "sigma2", "n"


def scenario_grids(panel: Panel) -> list[str]:
    """Name the scenario's keys that have several values."""
    return [key for key in scenario_keys(panel) if len(grid_of(panel, key)) > 1]


def grid_of(settings: LearnerSettings, key: str) -> tuple[float, ...]:
    """Return the values of a key of the learner or, in a panel, of the scenario."""
    return settings.values(key) or getattr(settings, attribute(key))


def grid_places(panel: Panel, table: Table, key: str) -> Ints:
    """Return where on its grid each row's value of a key is."""
    return np.searchsorted(grid_of(panel, key), table[key])


def strength_keys(panel: Panel) -> tuple[str, ...]:
    """Name the columns of strengths. Every table of fits has a λ, which may be empty."""
    return tuple(dict.fromkeys(["lambda", *strengths_of(panel)]))


def all_keys(panel: Panel) -> tuple[str, ...]:
    return "learner", panel.model_key, *scenario_keys(panel), *strength_keys(panel)


def key_columns(panel: Panel, fits: Table) -> Table:
    """Name each estimate by its fit and its scenario."""
    shape = (length(fits) if fits else 1, len(panel.n), len(panel.target_sizes), len(panel.sigma2))
    fit, n, size, sigma2 = np.indices(shape).reshape(4, -1)
    return take(tidy(panel, fits), fit) | {
        panel.target_key: np.array(panel.target_sizes)[size],
        "sigma2": np.array(panel.sigma2, float)[sigma2],
        "n": np.array(panel.n)[n],
    }


def tidy(panel: Panel, fits: Table) -> Table:
    """Hold text by reference, and counts as integers where none is missing."""
    strengths = (each for rival in panel.contenders or (panel,) for each in strengths_of(rival).values())
    counts = {"validation_size", "folds", *(each.key for each in strengths if each.whole)}
    table = dict(fits)
    for name, column in fits.items():
        if column.dtype.kind == "U":
            table[name] = column.astype(object)
        elif name in counts and not np.isnan(column).any():
            table[name] = column.astype(int)
    return table


def main_measure(panel: Panel) -> str:
    """Name the column that `status` describes in a table of fits or selectors."""
    return "e_out_median" if panel.statistic == "median" else "e_out"


def task_measures(panel: Panel) -> list[str]:
    """Name the measures that a panel's task, loss and method add to any experiment."""
    names = []
    if panel.task == "classification":
        names.append("balanced_error")
    if any(fit.loss == "logistic" for fit in panel.contenders or (panel,)):
        names += ["log_loss", "separable"]
    if panel.method == "plain":
        names += ["e_out_sd", "e_out_average"]
    # All but the share of separable data sets are means, which a run under another statistic does not take.
    return [name for name in names if panel.statistic == "mean" or name == "separable"]
