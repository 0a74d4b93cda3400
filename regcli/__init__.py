"""Experiments on overfitting and regularisation: `run`, `fit` and `load` each return a `Run`."""

from importlib import import_module
from typing import TYPE_CHECKING

from regcli.config.errors import InputError, RunError

if TYPE_CHECKING:
    from regcli.api import Run, fit, load, run

__version__ = "0.3.0"
__all__ = ["InputError", "Run", "RunError", "fit", "load", "run"]


def __getattr__(name: str) -> object:
    # On first use, so that the command line's help and errors do not wait for NumPy.
    if name in __all__:
        return getattr(import_module("regcli.api"), name)
    raise AttributeError(f"module 'regcli' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
