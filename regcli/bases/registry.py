"""From settings to bases. They are registered in `config/catalogue.py`."""

from collections.abc import Mapping
from importlib import import_module

import numpy as np

from regcli.bases.base import Basis, Domain
from regcli.bases.formulas import Formulas
from regcli.config.catalogue import BASES
from regcli.config.errors import InputError, quote, suggest
from regcli.config.formula import CONSTANTS, names_in, parse
from regcli.config.learner import LearnerSettings
from regcli.tables.table import Floats


def basis_class(settings: LearnerSettings) -> type[Basis]:
    if isinstance(settings.basis, tuple):
        return Formulas
    module, title = BASES[settings.basis].place.split(".")
    kind: type[Basis] = getattr(import_module(f"regcli.bases.{module}"), title)
    return kind


def make_basis(settings: LearnerSettings, size: int, domain: Domain | None = None) -> Basis:
    """Return the basis that the settings name, by default on [−1, 1]."""
    return basis_class(settings)(settings, size, domain or Domain())


def bases_for_columns(settings: LearnerSettings, size: int, columns: Mapping[str, Floats]) -> list[Basis]:
    """Lay the basis out on a file's numeric columns: one for each column, or one list of formulas for all.

    A column gets no more terms than its distinct quantiles allow, so a constant one gets no basis. The terms
    of some rows are `basis.expand(*(columns[name] for name in basis.domain.variables))`.
    """
    if isinstance(settings.basis, tuple):
        return [Formulas(settings, size, Domain(variables=_named_columns(settings.basis, columns)))]
    bases = []
    for name, values in columns.items():
        quantiles = np.unique(np.nanquantile(values, np.linspace(0, 1, size + 1)))
        if len(quantiles) > 1:
            bases.append(make_basis(settings, len(quantiles) - 1, Domain(tuple(quantiles.tolist()), (name,))))
    return bases


def _named_columns(formulas: tuple[str, ...], columns: Mapping[str, Floats]) -> tuple[str, ...]:
    names = [name for text in formulas for name in names_in(parse(text, columns=True))]
    for name in names:
        if name not in columns and name not in CONSTANTS:
            remedy = suggest(name, columns) if columns else "the file has none"
            raise InputError(f"basis: {quote(name)} is not a numeric input; {remedy}")
    if columns.keys().isdisjoint(names):
        raise InputError("basis: the formulas name no column; write them like abs(x1-x2)")
    return tuple(name for name in columns if name in names)
