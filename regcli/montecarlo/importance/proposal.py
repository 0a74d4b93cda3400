"""Importance sampling of designs: E[f] = E_q[f/r], where r is the proposal's density over the uniform one.

A fit errs most where its inputs leave part of the interval empty, so the proposal is a mixture of laws
that crowd them together. A share of uniform designs bounds the weights 1/r (a defensive mixture;
Hesterberg, 1995). Inputs are written u in [0, 1] here.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regcli.problems.draws import Draws, Stream
from regcli.tables.table import Bools, Floats, Ints

# Densities are constant on bins that narrow towards the ends, where polynomials change fastest.
BINS = 256
EDGES = (1 - np.cos(np.linspace(0.0, np.pi, BINS + 1))) / 2
WIDTHS = np.diff(EDGES)


@dataclass(frozen=True)
class Mixture:
    """Laws of some rows of a design, each with its share of the designs. The other rows stay uniform.

    The first laws draw the rows independently from a density, or all from its mirror image. The others
    draw the rows' range from Beta(a, 2) in place of Beta(N − 1, 2), which reaches any width at any place.
    """

    densities: Floats  # (laws, bins)
    shapes: Floats  # (laws,): each a
    shares: Floats  # of the densities, then of the shapes
    rows: Ints | None = None  # all, if None

    def used(self) -> "Mixture":
        """Drop the laws that have no share."""
        kept, count = self.shares > 0, len(self.densities)
        return Mixture(self.densities[kept[:count]], self.shapes[kept[count:]], self.shares[kept], self.rows)

    def transform(self, u: Floats, law: Ints, spare: Floats, first: int) -> Floats:
        """Give each uniform design its law, using three more uniform numbers, for every N from `first` up."""
        ranged = law >= len(self.densities)
        drawn = np.empty_like(u)
        drawn[~ranged] = self._quantiles(u[~ranged], law[~ranged])
        a, inner, spare = self.shapes[law[ranged] - len(self.densities), None], u[ranged], spare[ranged]
        lead = inner[:, :first]  # stretched to span [0, 1], and then shrunk onto the drawn range
        lead -= lead.min(axis=1, keepdims=True)
        lead /= lead.max(axis=1, keepdims=True)
        width = spare[:, :1] ** (1 / a) * spare[:, 1:2] ** (1 / (a + 1))
        drawn[ranged] = (1 - width) * spare[:, 2:] + width * inner
        return drawn

    def ratios(self, u: Floats, sizes: Ints, shares: Floats) -> Floats:
        """Return the density over the uniform one of each design's first points: (trials, sizes, mixtures).

        `shares` is (laws, mixtures).
        """
        if self.rows is not None:
            u, sizes = u[:, self.rows], np.array([len(self.rows)])
        bins = np.minimum((np.arccos(1 - 2 * u) * (BINS / np.pi)).astype(np.intp), BINS - 1)
        places = bins[:, : sizes[0]] + BINS * np.arange(len(u))[:, None]
        counts = np.bincount(places.ravel(), minlength=len(u) * BINS).reshape(-1, BINS).astype(float)
        # A density and its mirror image each have half of their law's share.
        halves = np.tile(shares[: len(self.densities)], (2, 1)) / 2
        products = _exp(counts @ self._logs)  # of each density over the first points, and then point by point
        running = [products @ halves]
        for later in bins.T[sizes[0] :]:
            products *= self._mirrored[later]
            running.append(products @ halves)
        ratios: Floats = np.stack(running, axis=1)[:, sizes - sizes[0]]
        if len(self.shapes):  # the density of Beta(a, 2) over that of Beta(N − 1, 2), at the range
            a, n = self.shapes, sizes[:, None]
            widths = (np.maximum.accumulate(u, axis=1) - np.minimum.accumulate(u, axis=1))[:, sizes - 1, None]
            ratios += a * (a + 1) / (n * (n - 1)) * _exp((a - n + 1) * np.log(widths)) @ shares[-len(a) :]
        return ratios

    def _quantiles(self, u: Floats, law: Ints) -> Floats:
        """Invert each row's distribution function, by a bisection that is twice as fast as `np.interp`."""
        masses = self.densities * WIDTHS
        below, place = (masses.cumsum(axis=1) - masses).ravel(), np.broadcast_to(BINS * law[:, None], u.shape)
        for step in BINS >> np.arange(1, BINS.bit_length()):
            place = place + step * (below[step:].take(place) <= u)
        quantiles: Floats = EDGES.take(place % BINS) + (u - below.take(place)) / self.densities.take(place)
        return np.minimum(quantiles, 1.0)

    @cached_property
    def _mirrored(self) -> Floats:
        """The densities and then their mirror images: (bins, laws)."""
        return np.ascontiguousarray(np.vstack([self.densities, self.densities[:, ::-1]]).T)

    @cached_property
    def _logs(self) -> Floats:
        return np.log(self._mirrored)


class Proposal(NamedTuple):
    """What the mixtures' shares leave of 1 is the share of uniform designs."""

    mixtures: tuple[Mixture, ...]

    def inputs(self, draws: Draws, sizes: Ints, group: int, paired: bool) -> tuple[Floats, Bools]:
        """Draw designs on [−1, 1], with the laws stratified in each group, and say which were left uniform.

        Under `paired`, the even trials of a group are independent of the odd ones.
        """
        u, spare = draws.take(Stream.INPUTS, int(sizes[-1])), draws.take(Stream.STRATA, 6)
        # Of the spare numbers, three place a range, two pick a stratum and a law in it, and one mirrors.
        sets = 2 if paired else 1
        strata = spare[:, 3].reshape(-1, group // sets, sets).argsort(axis=1).ravel()
        place = (strata + spare[:, 4]) / (group // sets)
        laws = np.concatenate([mixture.shares for mixture in self.mixtures]).cumsum().searchsorted(place)
        for mixture in self.mixtures:
            mine = np.flatnonzero((laws >= 0) & (laws < len(mixture.shares)))
            where = mine if mixture.rows is None else np.ix_(mine, mixture.rows)
            u[where] = mixture.transform(u[where], laws[mine], spare[mine, :3], int(sizes[0]))
            laws -= len(mixture.shares)
        return (2 * u - 1) * np.where(spare[:, 5:] < 0.5, 1.0, -1.0), laws >= 0

    def weights(self, x: Floats, sizes: Ints) -> Floats:
        """Return the weight of each design's first points: (trials, sizes)."""
        uniform = 1 - sum(mixture.shares.sum() for mixture in self.mixtures)
        ratios = (each.ratios((1 + x) / 2, sizes, each.shares[:, None])[..., 0] for each in self.mixtures)
        return np.asarray(1 / (uniform + sum(ratios)))


def _exp(logs: Floats) -> Floats:
    """Keep clear of overflow, and of subnormal numbers, which are slow."""
    return np.exp(np.clip(logs, -300.0, 300.0))
