"""A fitted model: its predictions, and its form as model.json."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from regcli.config.errors import InputError
from regcli.config.learner import Loss
from regcli.fitting.candidate import Model
from regcli.fitting.design import Statistics, Units
from regcli.fitting.fitter import Polynomial
from regcli.fitting.schema import MOST_DEGREE, Rows, Schema, class_of, listed, pieces
from regcli.fitting.scores import log_probabilities
from regcli.fitting.search import Fitted
from regcli.tables.frames import sheet_of
from regcli.tables.sheet import Sheet, Taken
from regcli.tables.table import Floats
from regcli.tables.words import counted

FORMAT = 2
MODEL = "model.json"


@dataclass(frozen=True, kw_only=True)
class Saved:
    """model.json: signal = Σ weight·term(u), where u = (x − centre)/scale. Format 1 ends at the weights.

    Weights in the file's own units can cancel to no digits at all, so predictions never use them.
    """

    format: int = FORMAT
    schema: Schema
    loss: Loss
    degree: int
    centre: tuple[float, ...]
    scale: tuple[float, ...]
    weights: tuple[float, ...]  # output by output; none for a learner that has to be refitted
    products: tuple[tuple[int, ...], ...] = ()  # further terms, by their inputs
    slopes: tuple[float, ...] = ()  # of the straight line beyond the training range, by output and input
    mean: tuple[float, ...] = ()  # of each input in training
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    learner: str = ""
    strength: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, fitted: Fitted, at: int) -> "Saved":
        scaled, fits = fitted.fits.scaled, fitted.fits.polynomial
        schema, units, training = scaled.design.schema, scaled.design.units, scaled.whole.statistics
        arrays = vars(units) | {"mean": training.mean, "low": training.low, "high": training.high}
        arrays["weights"] = ()
        if isinstance(fits, Polynomial):
            arrays |= {"weights": fits.weights[at], "slopes": () if fits.slopes is None else fits.slopes[at]}
        numbers: dict[str, Any] = {key: tuple(np.nan_to_num(v).ravel().tolist()) for key, v in arrays.items()}
        return cls(
            schema=schema,
            loss="logistic" if fitted.learner.loss == "logistic" else "squared",
            degree=scaled.degree,
            products=scaled.terms.monomials[schema.count(scaled.degree) :],
            learner=str(fitted.learner.name),
            strength=fitted.candidate.strength(at),
            **numbers,
        )

    def dumps(self) -> str:
        return to_json(self, indent=1).decode() + "\n"

    @classmethod
    def loads(cls, text: str, place: str) -> "Saved":
        from pydantic import TypeAdapter, ValidationError  # slow to import, and a fit does not need it

        remedy = "run regcli fit again"
        try:
            version = TypeAdapter(dict[str, Any]).validate_json(text).get("format")
            if version not in (1, FORMAT):
                raise InputError(f"{place}: its format is {version}, and not 1 or {FORMAT}; {remedy}")
            saved = TypeAdapter(cls).validate_json(text, strict=True)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"][:3])) or "the model"
            raise InputError(f"{place}: {key} is damaged ({first['msg']}); {remedy}") from error
        if not saved._is_whole():
            raise InputError(f"{place}: its columns, degree and weights do not belong together; {remedy}")
        return saved

    def polynomial(self) -> Polynomial:
        schema, unknown = self.schema, np.full(len(self.scale), np.nan)
        mean, low, high = (np.array(each) if each else unknown for each in (self.mean, self.low, self.high))
        return Polynomial(
            schema.terms(self.degree, self.products),
            Units(np.array(self.centre), np.array(self.scale)),
            Statistics(mean, np.ones(len(mean)), low, high, schema.categories),
            np.reshape(self.weights, (1, schema.outputs, -1)),
            np.reshape(self.slopes, (1, schema.outputs, -1)) if self.slopes else None,
        )

    def _is_whole(self) -> bool:
        schema, products = self.schema, self.products
        inputs, classes = len(schema.input_names), len(schema.target.levels)
        known = [self.centre, self.scale, *([self.mean, self.low, self.high] if self.format > 1 else [])]
        if not (0 <= self.degree <= MOST_DEGREE and {*map(len, known)} == {inputs} != {0}):
            return False
        weights = schema.outputs * (schema.count(self.degree) + len(products))
        return (
            (len(self.weights) == weights if self.weights else self.learner != "")
            and len(self.slopes) in (0, schema.outputs * inputs)
            and (not products or (self.degree == 1 and list(products) == sorted(products, key=len)))
            and all(0 <= each < inputs for term in products for each in term)
            and all(len(term) == 2 or (term == term[:1] * 3 and term[:2] in products) for term in products)
            and (classes >= 2 or (classes == 0 and self.loss == "squared"))
            and {each.name for each in (*schema.inputs, schema.target)} <= set(schema.columns)
            and all(np.isfinite(each).all() for each in (*known, self.weights, self.slopes))
            and min(self.scale) > 0
        )


@dataclass(frozen=True)
class FittedModel:
    saved: Saved
    fits: Model  # at one strength

    @property
    def schema(self) -> Schema:
        return self.saved.schema

    def predict(self, X: object) -> NDArray[Any]:
        """Return the predicted value or class for each row of an array or a data frame."""
        return self.decide(self._signal_at(X))

    def probability(self, X: object) -> Floats:
        """Return the probability of the positive class, or for more than two a column for each class.

        `schema.target.levels` has the classes in order; of two, the second is positive.
        """
        if self.saved.loss != "logistic":
            raise InputError("only a logistic fit gives probabilities; use predict")
        probabilities = np.exp(log_probabilities(self._signal_at(X)))
        return probabilities[:, 0] if self.schema.outputs == 1 else probabilities

    def read(self, sheet: Sheet, drop_missing: bool | None) -> tuple[Taken, Floats, Floats]:
        """Return the rows that were read, their inputs and their signal. Format 1 has no means to fill in."""
        fills = bool(self.saved.mean)
        taken = self.schema.take(sheet, labelled=False, drop_missing=drop_missing, fill=fills)
        x = self.schema.x(taken)
        if not fills and np.isnan(x).any():
            row, at = np.argwhere(np.isnan(x))[0]
            column = taken.columns[self.schema.owners[at]]
            raise InputError(
                f'{sheet.place(taken.kept[row])}: "{column.values[row]}" in column "{column.name}" '
                "was not in the training data; correct the row, or run regcli fit again"
            )
        with np.errstate(over="ignore", invalid="ignore"):
            signal = np.concatenate(
                [self.fits.signal(Rows(x, x)[piece])[:, 0] for piece in pieces(len(x), 1)]
            )
        if not (finite := np.isfinite(signal).all(axis=1)).all():
            raise InputError(
                f"{sheet.place(taken.kept[finite.argmin()])}: this row lies so far from the "
                "training data that its prediction is beyond float64; correct or remove it"
            )
        return taken, x, signal

    def decide(self, signal: Floats) -> NDArray[Any]:
        levels = np.array(self.schema.target.levels)
        if levels.dtype.kind == "f" and (levels % 1 == 0).all() and (np.abs(levels) < 2**53).all():
            levels = levels.astype(int)
        return levels[class_of(signal)] if len(levels) else signal[:, 0]

    def outside(self, x: Floats, margin: float = 0) -> Iterator[str]:
        """Count the rows that lie outside the training range by more than `margin` times its width."""
        low, high, numbers = np.array(self.saved.low), np.array(self.saved.high), self.schema.numbers
        if not len(low):
            return
        beyond = (np.maximum(low - x, x - high) > margin * (high - low))[:, numbers]
        if rows := int(beyond.any(axis=1).sum()):
            names = listed([self.schema.input_names[at] for at in numbers[beyond.any(axis=0)]], 4)
            how = "goes on there as a straight line" if self.saved.slopes else "was not checked there"
            lie = f"{'lies' if rows == 1 else 'lie'} {'far outside' if margin else 'outside'}"
            yield f"{rows:,} of {counted(len(x), 'row')} {lie} the training range of {names}; the model {how}"

    def _signal_at(self, X: object) -> Floats:
        _, x, signal = self.read(sheet_of(X), None)
        # Any test set has rows just outside the range, which are not worth a warning in Python.
        for note in (*self.schema.unknown(x), *self.outside(x, margin=1)):
            warnings.warn(note, stacklevel=3)
        return signal


def fitted(signal: Floats, loss: str | None) -> Floats:
    """Return the value, the probability or, among more than two classes, the place of the predicted one."""
    if signal.shape[-1] > 1:
        return np.where(np.isnan(signal[..., 0]), np.nan, class_of(signal))
    return (np.exp(log_probabilities(signal)) if loss == "logistic" else signal)[..., 0]
