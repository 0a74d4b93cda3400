"""All monomials of the inputs up to a degree: the constant, then by degree in the order of the inputs."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regcli.tables.table import Floats, Ints

Monomial = tuple[int, ...]  # its inputs in rising order, repeated for powers


@dataclass(frozen=True)
class Terms:
    monomials: tuple[Monomial, ...]  # in order of degree, with every divisor of each
    orders: Ints  # (terms,) the degree of each
    factors: Ints  # (terms, degree) each factor of a term, and then −1
    lower: Ints  # (terms, degree) the term that is left without that factor

    @classmethod
    def up_to(cls, degree: int, partners: Ints, inputs: int, more: Sequence[Monomial] = ()) -> "Terms":
        """Multiply input i by the inputs from `partners[i]` on. The inputs after the partners stay alone."""
        terms: list[Monomial] = [(), *((each,) for each in range(inputs if degree else 0))]
        layer = terms[1 : 1 + len(partners)]
        for _ in range(1, degree):
            layer = [(*term, each) for term in layer for each in range(partners[term[-1]], len(partners))]
            terms += layer
        terms += more
        places = {term: place for place, term in enumerate(terms)}
        orders = np.array(list(map(len, terms)))
        used = np.arange(orders[-1]) < orders[:, None]
        factors, lower = np.full(used.shape, -1), np.zeros(used.shape, np.intp)
        # `combinations` leaves out the last factor first.
        factors[used] = [each for term in terms for each in reversed(term)]
        lower[used] = [places[less] for term in terms[1:] for less in combinations(term, len(term) - 1)]
        return cls(tuple(terms), orders, factors, lower)

    def __len__(self) -> int:
        return len(self.monomials)

    @property
    def degree(self) -> int:
        return len(self.monomials[-1])

    def below(self, degree: int) -> "Terms":
        """Return the leading terms, up to and including this degree."""
        size = self._start(degree + 1)
        factors, lower = self.factors[:size, :degree], self.lower[:size, :degree]
        return Terms(self.monomials[:size], self.orders[:size], factors, lower)

    def names(self, inputs: Sequence[str], among: Iterable[int]) -> list[str]:
        @cache
        def name(term: Monomial) -> str:
            power = term.count(term[-1])
            last = inputs[term[-1]] + (f"^{power}" if power > 1 else "")
            return last if power == len(term) else f"{name(term[:-power])}*{last}"

        return [name(self.monomials[at]) if at else "intercept" for at in among]

    def expand(self, u: Floats, spare: int = 0) -> Floats:
        """Return the terms of these rows, with `spare` unset columns after them."""
        by_column = self.degree > 1 and len(u) > len(self)  # which makes the products quicker
        z = np.empty((len(u), len(self) + spare), order="F" if by_column else "C")
        z[:, 0] = 1
        for order in range(1, self.degree + 1):
            layer = slice(self._start(order), self._start(order + 1))
            z[:, layer] = u if order == 1 else z[:, self.lower[layer, 0]] * u[:, self.factors[layer, 0]]
        return z

    def products(self, values: Floats) -> Floats:
        """Return each term's value at (…, inputs)."""
        return np.asarray(np.where(self.factors >= 0, values[..., self.factors], 1).prod(axis=-1))

    def shift(self, z: Floats, by: Floats) -> Floats:
        """Turn the terms of u, (batch, rows, terms), into those of u + by, (batch, inputs).

        The map is linear, so the rows may be a factor R.
        """
        if self.degree > 1:
            return self._binomial_theorem(z, by, transposed=False)
        moves: Floats = np.hstack([np.zeros((len(by), 1)), by[:, : len(self) - 1]])
        return z + z[..., :1] * moves[:, None]

    def unshift(self, weights: NDArray[Any], by: NDArray[Any]) -> NDArray[Any]:
        """Turn weights on the terms of u + by, (batch, fits, terms), into weights on the terms of u."""
        if self.degree > 1:
            return self._binomial_theorem(weights, by, transposed=True)
        constant = weights[..., :1] + weights[..., 1:] @ by[:, : len(self) - 1, None]
        return np.concatenate([constant, weights[..., 1:]], axis=-1)

    def _binomial_theorem(self, values: Floats, by: Floats, transposed: bool) -> Floats:
        """Apply (u + b)ᵉ = Σ C(e, k)·bᵏ·uᵉ⁻ᵏ, one input at a time."""
        total = values.transpose(2, 0, 1).copy()
        for each, steps in enumerate(self._binomials):
            before = [total.take(terms if transposed else lower, axis=0) for terms, lower, _ in steps]
            for power, ((terms, lower, ways), part) in enumerate(zip(steps, before, strict=True), 1):
                part *= (ways * by[:, each] ** power)[..., None]
                total[lower if transposed else terms] += part
        return np.ascontiguousarray(total.transpose(1, 2, 0))

    @cached_property
    def _binomials(self) -> list[list[tuple[Ints, Ints, Floats]]]:
        """For each input u and each k: the terms that hold uᵉ with e ≥ k, those over uᵏ, and C(e, k)."""
        found = []
        for each in range(self._start(2) - 1):
            holds = self.factors == each
            exponents = holds.sum(axis=1)
            less = self.lower[np.arange(len(self)), holds.argmax(axis=1)]
            terms = lower = np.flatnonzero(exponents)
            ways, steps = np.ones(len(terms)), []
            for power in range(1, exponents.max() + 1):
                live = exponents[terms] >= power
                terms, lower = terms[live], less[lower[live]]
                ways = np.round(ways[live] * (exponents[terms] - power + 1) / power)
                steps.append((terms, lower, ways[:, None]))
            found.append(steps)
        return found

    def _start(self, order: int) -> int:
        return bisect_left(self.monomials, order, key=len)
