"""The figures of a run, and their bytes."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from io import BytesIO
from typing import Any

from matplotlib.figure import Figure

from regcli.config.settings import Config
from regcli.experiments.catalogue import MODULES
from regcli.plots.theme import look
from regcli.tables.table import Table

# No dates, so that the bytes repeat; light compression, which costs a third of the default's time.
SAVING: dict[str, dict[str, Any]] = {
    "png": {"metadata": {"Software": None}, "pil_kwargs": {"compress_level": 1}},
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
}


def figures(config: Config, tables: dict[str, Table]) -> dict[str, Callable[[], Figure]]:
    """Return a way to draw each figure, by file stem; the first is the command's own."""
    module = import_module(f"regcli.plots.{MODULES[config.experiment]}")
    return {stem: partial(_themed, draw) for stem, draw in module.figures(config, tables).items()}


def render(figure: Figure, format: str) -> bytes:
    """Return the figure as a png, svg or pdf file."""
    file = BytesIO()
    with look():
        figure.savefig(file, format=format, **SAVING[format])
    return file.getvalue()


def _themed(draw: Callable[[], Figure]) -> Figure:
    with look():
        return draw()
