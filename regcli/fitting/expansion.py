"""The inputs that a learner's terms are made from: a file's own, and those that a basis derives from them.

An additive model gives each numeric input a basis of its own (Hastie and Tibshirani, 1990). A smoothing basis
keeps the input as its line, and adds curves from which that line is removed. Beyond the training range the
curves are frozen and only the line goes on, because the slope at the end of a spline is poorly known.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from regcli.bases.base import Basis, Domain
from regcli.bases.registry import bases_for_columns, basis_class, make_basis
from regcli.config.errors import InputError
from regcli.config.fit import FitSettings
from regcli.fitting.products import coefficients
from regcli.fitting.schema import Schema, Variable
from regcli.tables.table import Floats

# The standard deviation of an input's leading curve, where its line has 1. One λ penalises both, so this says
# how much bending is expected. The value was measured on 74 public data sets.
CURVATURE = 0.3


@dataclass(frozen=True)
class Curve:
    """One basis, as it was laid out on some training rows."""

    inputs: tuple[int, ...]  # the columns of x that it reads
    means: tuple[float, ...]  # which stand for their missing values
    size: int
    domain: Domain
    trend: tuple[tuple[float, ...], ...] = ()  # the intercepts and the slopes that are taken from its curves


@dataclass(frozen=True)
class Expansion:
    """A map from the inputs of a schema to those of a model. It is saved in model.json."""

    basis: str | tuple[str, ...] = "monomial"
    width: float | None = None
    curves: tuple[Curve, ...] = ()
    dropped: tuple[int, ...] = ()  # the variables that the model does not take as they are

    def schema(self, source: Schema) -> Schema:
        """Return the schema of the model's inputs: the variables that are kept, and then the derived ones."""
        if not (self.curves or self.dropped):
            return source
        kept = [each for at, each in enumerate(source.inputs) if at not in self.dropped]
        for curve in self.curves:
            kept += map(Variable, self._basis(curve).names()[1 if curve.trend else 0 :])
        return replace(source, inputs=tuple(kept))

    def apply(self, source: Schema, x: Floats) -> Floats:
        if not (self.curves or self.dropped):
            return x
        kept, first_gap = ~np.isin(source.owners, self.dropped), len(source.partners)
        own, gaps = x[:, :first_gap][:, kept[:first_gap]], x[:, first_gap:][:, kept[first_gap:]]
        return np.hstack([own, *(self.terms(curve, x) for curve in self.curves), gaps])

    def terms(self, curve: Curve, x: Floats) -> Floats:
        values = x[:, curve.inputs]
        values = np.where(np.isnan(values), curve.means, values)
        if not curve.trend:
            return self._basis(curve).expand(*values.T)
        terms = self._basis(curve).expand(
            values[:, 0].clip(curve.domain.quantiles[0], curve.domain.quantiles[-1])
        )
        intercepts, slopes = np.array(curve.trend)
        return np.asarray(terms[:, 1:] - terms[:, :1] * slopes - intercepts)

    def _basis(self, curve: Curve) -> Basis:
        return _basis(self.basis, self.width, curve.size, curve.domain)


@lru_cache(maxsize=1024)
def _basis(name: str | tuple[str, ...], width: float | None, size: int, domain: Domain) -> Basis:
    return make_basis(FitSettings(basis=name, width=width), size, domain)


def learn_expansion(schema: Schema, x: Floats, settings: FitSettings) -> tuple[Expansion, Floats]:
    """Lay the basis out on these rows.

    Also return the standard deviation that each derived input is to have once it is standardised.
    """
    kind = basis_class(settings)
    labels = [at for at, each in enumerate(schema.inputs) if each.is_label]
    if kind.polynomial or not max(settings.degree):
        # A model of labels alone has degree 0, and keeps them only so that it has some input.
        return Expansion(dropped=tuple(labels) if schema.has_terms else ()), np.ones(0)
    places = {schema.input_names[at]: at for at in schema.numbers.tolist() if not np.isnan(x[:, at]).all()}
    expansion, curves, spreads = Expansion(settings.basis, settings.width), [], [np.ones(0)]
    for basis in bases_for_columns(
        settings, max(settings.degree), {name: x[:, at] for name, at in places.items()}
    ):
        inputs = tuple(places[name] for name in basis.domain.variables)
        curve = Curve(inputs, tuple(np.nanmean(x[:, inputs], axis=0).tolist()), basis.size, basis.domain)
        terms = expansion.terms(curve, x)
        if not (finite := np.isfinite(terms).all(axis=0)).all():
            raise InputError(
                f"basis: {basis.names()[finite.argmin()]} is not a number in every row; change it"
            )
        if not kind.smooths:
            curves.append(curve)
            spreads.append(np.ones(basis.size))
        elif basis.size > 1:
            line = np.c_[np.ones(len(x)), terms[:, 0]]
            trend = coefficients(line, terms[:, 1:])
            bends = terms[:, 1:] - line @ trend
            gram = bends.T @ bends
            curves.append(replace(curve, trend=tuple(map(tuple, trend.tolist()))))
            spreads.append(CURVATURE * np.sqrt(gram.diagonal() / np.linalg.eigvalsh(gram)[-1]))
    if isinstance(settings.basis, tuple):
        labels = list(range(len(schema.inputs)))
    elif not kind.smooths:
        labels += [int(schema.owners[curve.inputs[0]]) for curve in curves]
    return replace(expansion, curves=tuple(curves), dropped=tuple(labels)), np.hstack(spreads)
