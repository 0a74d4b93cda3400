"""The figures of a run."""

from collections.abc import Callable
from functools import partial
from importlib import import_module

from matplotlib.figure import Figure

from regcli.config.settings import Config
from regcli.experiments.catalogue import MODULES
from regcli.plots.theme import look
from regcli.tables.table import Table


def figures(config: Config, tables: dict[str, Table]) -> dict[str, Callable[[], Figure]]:
    """Return a way to draw each figure, by file stem; the first is the command's own."""
    module = import_module(f"regcli.plots.{MODULES[config.experiment]}")
    return {stem: partial(_themed, draw) for stem, draw in module.figures(config, tables).items()}


def _themed(draw: Callable[[], Figure]) -> Figure:
    with look():
        return draw()
