"""What a basis gives and declares."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from regcli.config.learner import LearnerSettings
from regcli.tables.table import Floats, Ints


@dataclass(frozen=True)
class Domain:
    """The input on which a basis is laid out. With the settings and the size, it determines the terms.

    `quantiles` rise from the input's lowest value to its highest, with equal shares of it between them. For
    a simulated input they are just the two ends.
    """

    quantiles: tuple[float, ...] = (-1.0, 1.0)
    variables: tuple[str, ...] = ("x",)  # the names of the inputs; only formulas read more than one

    @property
    def middle(self) -> float:
        return (self.quantiles[0] + self.quantiles[-1]) / 2

    @property
    def half_width(self) -> float:
        return (self.quantiles[-1] - self.quantiles[0]) / 2

    def standardised(self, x: Floats) -> Floats:
        """Map the domain onto [−1, 1]."""
        return (x - self.middle) / self.half_width


class Basis(ABC):
    """The terms that a model is given, beside the intercept.

    A subclass needs only `expand`. Nothing else is assumed of it unless it is declared: E_out and its exact
    averages then come from quadrature. To add one, put it in a file of this folder, and give it a line in
    `BASES` in `config/catalogue.py`.

    Parameters
    ----------
    settings
        The learner's settings, of which it reads `intercept` and any of its own, such as `width`.
    size
        The number of terms beside the intercept, which the setting `degree` gives.
    domain
        The input's range and name.

    Examples
    --------
    A cosine series::

        class Cosines(Basis):
            unit = "cosine"

            def expand(self, x):
                angle = np.pi * (self.domain.standardised(x) + 1) / 2
                return np.cos(angle[..., None] * np.arange(1, self.size + 1))
    """

    unit = "term"  # what `size` counts
    # The terms span the problem's first `size` + 1 functions, or all but one direction if there is no
    # intercept, and `coefficients` says how. So a smaller basis lies within a larger one.
    nested = False
    # Term k is a polynomial of degree k in one input, as the theorems and the importance sampler need.
    polynomial = False
    # Term 1 is the line, and the squared weights of the others sum to a multiple of the roughness ∫f″².
    smooths = False
    powers: Ints | None = None  # if every term is a power of x, each one's exponent, by its number
    row_bound: float | None = None  # a bound on ‖z(x)‖², if one is known

    def __init__(self, settings: LearnerSettings, size: int, domain: Domain) -> None:
        self.settings, self.size, self.domain = settings, size, domain
        first = 1 if settings.intercept == "none" else 0
        self.terms: Ints = np.arange(first, size + 1)  # the number of each term; 0 is the intercept
        self.orders = self.terms  # the place of each term's weight in the setting `penalty`

    @abstractmethod
    def expand(self, x: Floats) -> Floats:
        """Return terms 1 to `size` along a new last axis, for inputs in the user's units."""

    def names(self) -> list[str]:
        """Name terms 1 to `size`."""
        return [f"{self.unit}{number}({self.domain.variables[0]})" for number in range(1, self.size + 1)]

    def describe(self) -> str:
        """Name the model in a sentence or a legend, as in "degree 3" or "24 bumps"."""
        return f"{self.size} {self.unit}" if self.size == 1 else f"{self.size} {self.unit}s"

    @classmethod
    def axis_label(cls) -> str:
        """Name an axis along which `size` varies."""
        return f"Number of {cls.unit}s"

    # A simulation works with its input mapped onto [−1, 1]. The methods below take that, as (trials, points).

    def inputs(self, x: Floats) -> Floats:
        """Return the inputs in the user's units: (trials, points, inputs)."""
        return self.domain.middle + self.domain.half_width * x[..., None]

    def features(self, x: Floats) -> Floats:
        """Return all the terms, with the intercept if there is one: (trials, points, terms)."""
        terms = self.expand(self.inputs(x)[..., 0])
        return terms if self.settings.intercept == "none" else after(1.0, terms)

    def coefficients(self, weights: Floats) -> Floats:
        """Turn weights into coefficients of the problem's functions, if the basis is `nested`."""
        raise NotImplementedError


def after(constant: float, values: Floats) -> Floats:
    """Put a constant before the entries of the last axis."""
    return np.concatenate([np.full((*values.shape[:-1], 1), constant), values], axis=-1)
