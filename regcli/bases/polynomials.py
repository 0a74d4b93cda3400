"""Polynomials of one input: Legendre's, on the domain mapped onto [−1, 1], or powers of the input itself.

L_q is the plain Legendre polynomial, with L_q(1) = 1.
"""

from functools import cached_property

import numpy as np

from regcli.bases.base import Basis, Domain, after
from regcli.config.learner import LearnerSettings
from regcli.tables.table import Floats


class Polynomial(Basis):
    nested = True
    polynomial = True

    def describe(self) -> str:
        return f"degree {self.size}"

    @classmethod
    def axis_label(cls) -> str:
        return "Degree"


class Legendre(Polynomial):
    unit = "L"

    def __init__(self, settings: LearnerSettings, size: int, domain: Domain) -> None:
        super().__init__(settings, size, domain)
        self.row_bound = float(len(self.terms))

    def expand(self, x: Floats) -> Floats:
        return polynomials(self.domain.standardised(x), self.size)[..., 1:]

    def features(self, x: Floats) -> Floats:
        return np.ascontiguousarray(polynomials(x, self.size)[..., self.size + 1 - len(self.terms) :])

    def coefficients(self, weights: Floats) -> Floats:
        return after(0.0, weights) if self.terms[0] else weights


class Monomial(Polynomial):
    unit = "power"

    def __init__(self, settings: LearnerSettings, size: int, domain: Domain) -> None:
        super().__init__(settings, size, domain)
        self.powers = np.arange(size + 1)
        largest = abs(domain.middle) + domain.half_width
        with np.errstate(over="ignore"):
            self.row_bound = float(np.sum(largest ** (2.0 * self.terms)))

    def expand(self, x: Floats) -> Floats:
        return np.vander(x.ravel(), self.size + 1, increasing=True)[:, 1:].reshape(*x.shape, self.size)

    def coefficients(self, weights: Floats) -> Floats:
        return weights @ self._to_legendre.T

    @cached_property
    def _to_legendre(self) -> Floats:
        return powers(self.size, self.domain.middle, self.domain.half_width)[:, self.terms]


def polynomials(x: Floats, degree: int) -> Floats:
    """Return L_0 … L_degree at x, along a new last axis."""
    values = spaced_rows(degree + 1, x.size).reshape(degree + 1, *x.shape)
    values[0] = 1.0
    values[1:2] = x
    product = np.empty(x.shape)
    for q in range(1, degree):
        following = values[q + 1]
        np.multiply(x, values[q], out=product)
        np.subtract(product, values[q - 1], out=following)
        following *= q / (q + 1)
        following += product
    return np.moveaxis(values, 0, -1)


def spaced_rows(count: int, length: int) -> Floats:
    """Return empty rows an odd number of cache lines apart, so that a column does not crowd one cache set."""
    lines = (length // 8 + 1) | 1  # a cache line holds eight numbers
    return np.empty((count, 8 * lines))[:, :length]


def powers(degree: int, middle: float = 0.0, half: float = 1.0) -> Floats:
    """Return the matrix whose column k holds the Legendre coefficients of (middle + half·x)^k."""
    matrix = np.zeros((degree + 1, degree + 1))
    power = np.ones(1)
    for column in matrix.T:
        column[: len(power)] = power
        power = np.asarray(np.polynomial.legendre.legmul([middle, half], power), float)
    return matrix
