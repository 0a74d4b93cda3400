"""The random numbers of a range of trials, and the laws of the noise, each scaled to variance 1.

Trial k has the same inputs, target and noise whatever else the run asks for. Each purpose and each pack of
trials has its own stream, which is drawn one point at a time. So a larger N or Q_f keeps the numbers of a
smaller one, and adds to them.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from regcli.tables.table import Floats

PACK = 64  # trials that share a generator; saved runs rest on this and on the numbers of the streams
Law = Callable[[np.random.Generator, tuple[int, int]], Floats]


class Stream(IntEnum):
    INPUTS = 0
    TARGET = 1
    SUPPORT = 2
    NOISE = 3
    FLIPS = 4
    STRATA = 5
    SHUFFLE = 6
    LEARNER = 7
    TEST = 8


def uniform(rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
    return rng.random(shape)


def normal(rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
    return rng.standard_normal(shape)


@dataclass(frozen=True)
class Draws:
    """The random numbers of trials `start` to `start` + `count` − 1."""

    seed: int
    start: int
    count: int

    def take(self, stream: Stream, width: int, law: Law = uniform) -> Floats:
        """Return `width` numbers for each trial: (trials, width)."""
        first, offset = divmod(self.start, PACK)
        last = (self.start + self.count - 1) // PACK
        packs = [law(self._generator(stream, pack), (width, PACK)).T for pack in range(first, last + 1)]
        drawn = np.concatenate(packs, out=np.empty((len(packs) * PACK, width)))
        return drawn[offset : offset + self.count]

    def matrices(self, stream: Stream, rows: int, columns: int) -> Floats:
        """Return standard normals, (trials, rows, columns). A pack of these would be too large to share."""
        drawn = np.empty((self.count, rows, columns))
        for trial, matrix in enumerate(drawn, self.start):
            self._generator(stream, trial).standard_normal(out=matrix)
        return drawn

    def _generator(self, stream: Stream, pack: int) -> np.random.Generator:
        return np.random.Generator(
            np.random.PCG64(np.random.SeedSequence(self.seed, spawn_key=(stream, pack)))
        )


# The fewest degrees of freedom at which a squared error has a variance, and so an error bar.
STUDENT_FREEDOM = 5
STUDENT_SCALE = math.sqrt(1 - 2 / STUDENT_FREEDOM)


class Noise(NamedTuple):
    draw: Law
    mean_sign: Callable[[Floats], Floats]  # t ↦ E sign(t + ε)


def _gaussian_sign(t: Floats) -> Floats:
    from scipy.special import erf

    return np.asarray(erf(t / math.sqrt(2)))


def _laplace_sign(t: Floats) -> Floats:
    return np.copysign(-np.expm1(-math.sqrt(2) * np.abs(t)), t)


def _student_sign(t: Floats) -> Floats:
    from scipy.special import stdtr

    return np.asarray(2 * stdtr(STUDENT_FREEDOM, t / STUDENT_SCALE) - 1)


NOISES = {
    "gaussian": Noise(normal, _gaussian_sign),
    "laplace": Noise(lambda rng, shape: rng.laplace(0.0, math.sqrt(0.5), shape), _laplace_sign),
    "student-t": Noise(
        lambda rng, shape: rng.standard_t(STUDENT_FREEDOM, shape) * STUDENT_SCALE,
        _student_sign,
    ),
}
