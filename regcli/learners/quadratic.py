"""One linear solve: the minimum of a damped, tilted sum of squares over some of its terms."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from regcli.learners.algebra import (
    back_substitute,
    column_norms,
    diagonal,
    diagonal_matrices,
    forward_substitute,
    largest,
    reciprocal,
    solve,
    times,
    with_probe,
)
from regcli.learners.base import EPS
from regcli.tables.table import Bools, Floats, Ints

# A pull of this size towards the starting point keeps singular systems solvable. Along a direction
# that the data does not fix, a tilt then gives a huge step, which the caller cuts short.
JITTER = 64 * EPS
# Normal equations are believed up to this condition, where they still give eight digits or more.
TRUSTED = 1e6
# Past this condition of the columns themselves, rounding could change even a QR fit by about 1 %.
HOPELESS = 1e13


@dataclass(frozen=True)
class Minimum:
    weights: Floats  # (trials, terms)
    slope: Floats  # (trials, terms): Zᵀ(y − Zw) there
    sound: Bools  # (trials,): the system was well enough conditioned for the method


@dataclass(frozen=True)
class Quadratic:
    """‖Zw − y‖² + Σ damping·w². Methods add 2·tiltᵀw, and hold at 0 the terms that are not `used`."""

    gram: Floats  # (trials, terms, terms): ZᵀZ
    pull: Floats  # (trials, terms): Zᵀy
    damping: Floats  # (trials, terms)
    rows: Callable[[Ints], tuple[Floats, Floats]]  # Z and y of some trials, which only QR needs

    @staticmethod
    def of(z: Floats, y: Floats) -> "Quadratic":
        pull = times(z.mT, y)
        return Quadratic(z.mT @ z, pull, np.zeros_like(pull), lambda trials: (z[trials], y[trials]))

    def take(self, trials: Ints) -> "Quadratic":
        """Keep some trials, given in rising order."""
        if len(trials) == len(self.gram):
            return self
        rows = self.rows
        return Quadratic(
            self.gram[trials], self.pull[trials], self.damping[trials], lambda some: rows(trials[some])
        )

    def slope(self, weights: Floats) -> Floats:
        return self.pull - times(self.gram, weights)

    def minimum(self, used: Bools, tilt: Floats, start: Floats) -> Minimum:
        """Solve by normal equations where they can be trusted, and by QR elsewhere."""
        found = self.by_gram(used, tilt, start)
        if len(hard := np.flatnonzero(~found.sound)):
            exact = self.take(hard).by_qr(used[hard], tilt[hard], start[hard])
            found.weights[hard], found.slope[hard] = exact.weights, exact.slope
            found.sound[hard] = exact.sound
        return found

    def by_gram(self, used: Bools, tilt: Floats, start: Floats) -> Minimum:
        squares = diagonal(self.gram) + self.damping
        units = used * np.sqrt(reciprocal(squares))
        force = units * (self.pull - tilt + JITTER * squares * start)
        terms = _worth_gathering(used)
        scale = units[:, terms]
        system = self.gram[:, terms][:, :, terms] * scale[:, None]
        system *= scale[..., None]
        diagonal(system)[:] = 1 + JITTER
        solved = np.zeros((*used.shape, 2))
        solved[:, terms] = solve(system, with_probe(force)[:, terms])
        weights = solved[..., 0] * units
        return Minimum(weights, self.slope(weights), largest(solved[..., 1]) < TRUSTED)

    def by_qr(self, used: Bools, tilt: Floats, start: Floats) -> Minimum:
        z, y = self.rows(np.arange(len(used)))
        lengths = np.sqrt(column_norms(z) ** 2 + self.damping)
        terms = _worth_gathering(used)
        units = (used * reciprocal(lengths))[:, terms]
        props = np.sqrt(np.where(units > 0, self.damping[:, terms] * units**2 + JITTER**2, 1))
        basis, upper = np.linalg.qr(np.hstack([z[..., terms] * units[:, None], diagonal_matrices(props)]))
        target = np.hstack([y, JITTER**2 * (start * lengths)[:, terms] / props])
        leaning = forward_substitute(upper.mT, (tilt[:, terms] * units)[..., None])[..., 0]
        fitted = times(basis.mT, target) - leaning
        solved = back_substitute(upper, with_probe(fitted))
        weights = np.zeros(used.shape)
        weights[:, terms] = solved[..., 0] * units
        # Residuals from the orthonormal basis stay accurate where large weights would cancel.
        residuals = y - times(basis[:, : y.shape[1]], fitted)
        return Minimum(weights, times(z.mT, residuals), largest(solved[..., 1]) < HOPELESS)


def _worth_gathering(used: Bools) -> Ints | slice:
    """Return the terms that any trial uses, if solving for those alone saves time."""
    terms = np.flatnonzero(used.any(axis=0))
    return terms if len(terms) < 0.85 * used.shape[1] else slice(None)
