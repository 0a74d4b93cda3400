"""A fitted model: its predictions, and its form as model.json."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic_core import to_json

from regcli.config.errors import InputError
from regcli.config.learner import Loss
from regcli.fitting.candidate import Model
from regcli.fitting.design import Statistics, Units
from regcli.fitting.estimators import EstimatorFits
from regcli.fitting.expansion import Expansion
from regcli.fitting.fitter import Polynomial
from regcli.fitting.offsets import WithOffsets, layers
from regcli.fitting.schema import MOST_DEGREE, Origin, Rows, Schema, pieces
from regcli.fitting.scores import decided, log_probabilities
from regcli.fitting.search import Search
from regcli.tables.frames import sheet_of
from regcli.tables.sheet import Sheet, Taken
from regcli.tables.table import Floats
from regcli.tables.words import counted, listed

FORMAT = 3
MODEL = "model.json"


@dataclass(frozen=True)
class Levels:
    """The offsets of one input. A label's value is its place among the variable's levels."""

    input: int
    values: tuple[float, ...]
    offsets: tuple[float, ...]  # by value and output


@dataclass(frozen=True, kw_only=True)
class Saved:
    """model.json: signal = Σ weight·term(u) + offsets, where u = (expansion(x) − centre)/scale.

    Weights in the file's own units can cancel to no digits at all, so predictions never use them.
    Format 1 ends at the weights, and format 2 at the strength.
    """

    format: int = FORMAT
    schema: Schema
    loss: Loss
    degree: int
    centre: tuple[float, ...] = ()
    scale: tuple[float, ...] = ()
    weights: tuple[float, ...] = ()  # output by output; none for a learner that has to be refitted
    products: tuple[tuple[int, ...], ...] = ()  # further terms, by their inputs
    slopes: tuple[float, ...] = ()  # of the line beyond the training range, by output and input
    mean: tuple[float, ...] = ()  # of each expanded input in training
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    learner: str = ""
    strength: dict[str, float] = field(default_factory=dict)
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)  # of the numeric inputs in training
    expansion: Expansion = field(default_factory=Expansion)
    offsets: tuple[Levels, ...] = ()

    @classmethod
    def of(cls, search: Search) -> "Saved":
        (fitted, at), schema = search.chosen, search.job.data.schema
        seen = Statistics.of(search.job.data.train.x, ())
        ends = np.nan_to_num([seen.low, seen.high]).T.tolist()
        saved = cls(
            schema=schema,
            loss="logistic" if fitted.learner.loss == "logistic" else "squared",
            degree=fitted.candidate.degree,
            learner=str(fitted.candidate.name),
            strength=fitted.candidate.strength(at),
            ranges={schema.input_names[each]: tuple(ends[each]) for each in schema.numbers},
        )
        if not fitted.linear:
            return saved
        model, offsets = layers(fitted.linear[0].model)
        assert isinstance(model, Polynomial)
        degree = fitted.linear[0].scaled.degree
        return replace(
            saved,
            degree=degree,
            centre=_numbers(model.units.centre),
            scale=_numbers(model.units.scale),
            weights=_numbers(model.weights[at]),
            products=model.terms.monomials[model.expansion.schema(schema).count(degree) :],
            mean=_numbers(model.training.mean),
            low=_numbers(model.training.low),
            high=_numbers(model.training.high),
            slopes=() if model.slopes is None else _numbers(model.slopes[at]),
            expansion=model.expansion,
            offsets=tuple(
                Levels(each.input, _numbers(each.values), _numbers(each.offsets[:, at])) for each in offsets
            ),
        )

    def dumps(self) -> str:
        return to_json(self, indent=1).decode() + "\n"

    @classmethod
    def loads(cls, text: str, place: str) -> "Saved":
        from pydantic import TypeAdapter, ValidationError  # slow to import, and a fit does not need it

        remedy = "run regcli fit again"
        try:
            version = TypeAdapter(dict[str, Any]).validate_json(text).get("format")
            if version not in range(1, FORMAT + 1):
                raise InputError(f"{place}: its format is {version}, and not 1 to {FORMAT}; {remedy}")
            saved = TypeAdapter(cls).validate_json(text, strict=True)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"][:3])) or "the model"
            raise InputError(f"{place}: {key} is damaged ({first['msg']}); {remedy}") from error
        if not saved._is_whole():
            raise InputError(f"{place}: its columns, degree and weights do not belong together; {remedy}")
        if saved.format != 2:
            return saved
        ranges = {
            saved.schema.input_names[at]: (saved.low[at], saved.high[at]) for at in saved.schema.numbers
        }
        return replace(saved, ranges=ranges)

    def model(self) -> Model:
        """Return the model that the weights give."""
        expanded, outputs = self.expansion.schema(self.schema), self.schema.outputs
        unknown = np.full(len(self.scale), np.nan)
        mean, low, high = (np.array(each) if each else unknown for each in (self.mean, self.low, self.high))
        model: Model = Polynomial(
            self.schema,
            self.expansion,
            expanded.terms(self.degree, self.products),
            Units(np.array(self.centre), np.array(self.scale)),
            Statistics(mean, np.ones(len(mean)), low, high, expanded.categories),
            np.reshape(self.weights, (1, outputs, -1)),
            np.reshape(self.slopes, (1, outputs, -1)) if self.slopes else None,
        )
        for each in self.offsets:
            offsets = np.reshape(each.offsets, (len(each.values), 1, outputs))
            model = WithOffsets(model, each.input, np.array(each.values), offsets)
        return model

    def _is_whole(self) -> bool:
        """Check the sizes that bound the work. The other parts fit together if they can predict a row."""
        schema, classes = self.schema, len(self.schema.target.levels)
        if not (
            all(
                0 <= size <= MOST_DEGREE
                for size in (self.degree, *(each.size for each in self.expansion.curves))
            )
            and (classes >= 2 or (classes == 0 and self.loss == "squared"))
            and {each.name for each in (*schema.inputs, schema.target)} <= set(schema.columns)
            and (self.format != 2 or len(self.low) == len(self.high) == len(schema.input_names))
            and all(len(term) <= 3 for term in self.products)
            and np.isfinite([*self.centre, *self.scale, *self.weights, *self.slopes, *self.mean]).all()
        ):
            return False
        if not self.weights:
            return self.learner != ""
        try:
            expanded, x = self.expansion.schema(schema), np.zeros((1, len(schema.input_names)))
            if len(self.weights) != schema.outputs * (expanded.count(self.degree) + len(self.products)):
                return False
            with np.errstate(all="ignore"):
                self.model().signal(Rows(x, x))
        except (InputError, LookupError, TypeError, ValueError):
            return False
        return {*map(len, (self.centre, self.scale, self.mean or self.scale))} == {
            len(expanded.input_names)
        } and min(self.scale) > 0


def _numbers(values: Floats) -> tuple[float, ...]:
    return tuple(np.nan_to_num(values).ravel().tolist())


@dataclass(frozen=True)
class FittedModel:
    """The model that `regcli.fit` chose, which is `run.model`.

    It reads new rows as the training rows were read. Columns are matched by name or, for an array, by
    position. A missing number gets the training mean, and a new category the average level. A user's own
    estimator is given the rows as they are.

    Attributes
    ----------
    schema
        The inputs and the target. `schema.target.levels` has the classes in order. Of two, the second is
        positive.
    saved
        What model.json holds.

    Examples
    --------
    >>> import regcli
    >>> model = regcli.fit({"x": [1, 2, 3, 5]}, [3, 5, 7, 11], degree=1, lambda_=0).model
    >>> model.predict({"x": [4]}).round(6)
    array([9.])
    """

    saved: Saved
    fits: Model  # at one strength

    @property
    def schema(self) -> Schema:
        return self.saved.schema

    def predict(self, X: object) -> NDArray[Any]:
        """Predict y.

        Parameters
        ----------
        X
            An array, a data frame or a dict of columns, which holds the inputs.

        Returns
        -------
        The predicted value or class of each row.
        """
        return self.decide(self._signal_at(X))

    def probability(self, X: object) -> Floats:
        """Predict the probabilities of the classes, for a model that was fitted under logistic loss.

        Parameters
        ----------
        X
            As for `predict`.

        Returns
        -------
        The probability of the positive class in each row or, for more than two classes, a column for each.
        """
        if self.saved.loss != "logistic":
            raise InputError("only a logistic fit gives probabilities; use predict")
        probabilities = np.exp(log_probabilities(self._signal_at(X)[:, : self.schema.outputs]))
        return probabilities[:, 0] if self.schema.outputs == 1 else probabilities

    def read(self, sheet: Sheet, drop_missing: bool | None) -> tuple[Taken, Floats, Floats]:
        """Return the rows that were read, their inputs and their signal. Format 1 has no means to fill in."""
        fills = self.saved.format > 1
        taken = self.schema.take(sheet, labelled=False, drop_missing=drop_missing, fill=fills)
        x = self.schema.x(taken)
        if not fills and np.isnan(x).any():
            row, at = np.argwhere(np.isnan(x))[0]
            column = taken.columns[self.schema.owners[at]]
            raise InputError(
                f'{sheet.place(taken.kept[row])}: "{column.values[row]}" in column "{column.name}" '
                "was not in the training data; correct the row, or run regcli fit again"
            )
        rows = Rows(x, x[:, :0], Origin.of(sheet, taken))
        with np.errstate(over="ignore", invalid="ignore"):
            signal = np.concatenate([self.fits.signal(rows[piece])[:, 0] for piece in pieces(len(x), 1)])
        if not (finite := np.isfinite(signal).all(axis=1)).all():
            raise InputError(
                f"{sheet.place(taken.kept[finite.argmin()])}: the prediction for this row is not a number or "
                "is beyond float64, since it lies far from the training data; correct or remove it"
            )
        return taken, x, signal

    def decide(self, signal: Floats) -> NDArray[Any]:
        """Turn the signal into values of y."""
        levels = np.array(self.schema.target.levels)
        if isinstance(self.fits, EstimatorFits):
            levels = self.fits.candidate.labels
        elif levels.dtype.kind == "f" and (levels % 1 == 0).all() and (np.abs(levels) < 2**53).all():
            levels = levels.astype(int)
        return levels[decided(signal, self.schema.outputs).astype(int)] if len(levels) else signal[:, 0]

    def doubts(self, x: Floats, margin: float = 0) -> Iterator[str]:
        """Count the cells that were filled in, and rows over `margin` widths outside the training range."""
        if not isinstance(self.fits, EstimatorFits) or self.fits.candidate.encoded:
            yield from self.schema.unknown(x)
        beyond = {
            name: np.maximum(ends[0] - values, values - ends[1]) > margin * (ends[1] - ends[0])
            for name, values in zip(self.schema.input_names, x.T, strict=True)
            if (ends := self.saved.ranges.get(name))
        }
        if rows := np.count_nonzero(np.any(list(beyond.values()), axis=0)):
            names = listed([name for name, outside in beyond.items() if outside.any()], 4)
            lie = f"{'lies' if rows == 1 else 'lie'} {'far outside' if margin else 'outside'}"
            where = f"the training range of {names}, where the model was not checked"
            yield f"{rows:,} of {counted(len(x), 'row')} {lie} {where}"

    def _signal_at(self, X: object) -> Floats:
        _, x, signal = self.read(sheet_of(X), None)
        # Any test set has rows just outside the range, which are not worth a warning in Python.
        for note in self.doubts(x, margin=1):
            warnings.warn(note, stacklevel=3)
        return signal


def fitted_value(signal: Floats, outputs: int, loss: str | None) -> Floats:
    """Return the value, the probability or, among more than two classes, the place of the predicted one."""
    if outputs > 1:
        return decided(signal, outputs)
    return (np.exp(log_probabilities(signal[..., :1])) if loss == "logistic" else signal)[..., 0]
