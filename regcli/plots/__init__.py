"""Figures drawn from tables: the only package that knows matplotlib."""

from contextlib import chdir
from importlib import import_module
from pathlib import Path

from regcli.parallel.interrupts import interruptible


def import_matplotlib() -> None:
    """Import matplotlib away from the working folder, since it obeys a matplotlibrc that it finds there."""
    with interruptible(), chdir(Path(__file__).parent):
        import_module("matplotlib")
