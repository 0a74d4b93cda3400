"""Standardising the terms by the training rows alone, (z − mean)/sd with ddof 0, as a linear map of a block.

Standardised terms do not depend on the size of the inputs, so standardising those first only centres them.
Without an intercept nothing is centred, since that would bring one back.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from regcli.config.errors import InputError
from regcli.config.fit import FitSettings
from regcli.fitting.design import Block, Design, Units
from regcli.fitting.schema import LARGEST
from regcli.fitting.terms import Terms
from regcli.learners.base import EPS, Data
from regcli.learners.registry import gamma
from regcli.learners.solvers.algebra import column_norms
from regcli.learners.solvers.spectrum import decompose
from regcli.tables.table import Bools, Floats

# A term is constant, and a combination of terms is zero, within so many times its estimated rounding error.
CONSTANT, COLLINEAR = 100, 32


@dataclass(frozen=True)
class Scaling:
    """The learner sees factor·(the terms of u + shift), each less its mean if there is a `mean`."""

    terms: Terms
    shift: Floats  # (batch, inputs)
    mean: Floats | None  # (batch, terms): of the terms of u, and 0 for the constant
    factor: Floats  # (batch, terms); 0 for a term that is constant here
    rounding: Floats  # (batch, terms): about the norm of the rounding error in each scaled column

    def apply(self, z: Floats) -> Floats:
        """Scale the terms of further rows, (rows, terms), for a batch of one."""
        centred = z if self.mean is None else np.c_[np.zeros(len(z)), (z - self.mean)[:, 1:]]
        shifted = self.terms.shift(centred[None], self.shift)
        shifted[..., 0] = 1
        return shifted * self.factor

    def restore(self, weights: Floats) -> Floats:
        """Turn the learner's weights, (batch, fits, terms), into weights on the terms of u."""
        restored = self.terms.unshift(weights * self.factor[:, None], self.shift)
        if self.mean is not None:
            restored[..., 0] = weights[..., 0] - np.vecdot(restored, self.mean[:, None])
        return restored

    def in_file_units(self, weights: Floats, units: Units, centre: Floats) -> Floats:
        """Turn fits for a batch of one into weights on the terms of x − centre, in extended precision."""
        origin = ((units.centre - centre) / units.scale)[None].astype(np.longdouble)
        raw = self.terms.unshift(weights[None].astype(np.longdouble) * self.factor, self.shift - origin)
        if self.mean is not None:
            restored = self.restore(weights[None]).astype(np.longdouble)
            raw[..., 0] = self.terms.unshift(restored, -origin)[..., 0]
        return np.asarray(raw[0] / self.terms.products(units.scale), float)


class ScaledDesign:
    """The problems that a design sets a learner at one degree: one for each block and each output."""

    def __init__(
        self, design: Design, degree: int, settings: FitSettings, may_be_collinear: bool = True
    ) -> None:
        self.design, self.degree, self.settings = design, degree, settings
        self.terms = design.terms if settings.products else design.terms.below(degree)
        self.first = int(settings.intercept == "none")  # the first term that the learner sees
        self.gamma = gamma(settings, self.terms.orders[self.first :])
        self.whole = design.whole.leading(len(self.terms))
        z, y, self.scaling = self._scaled([self.whole])
        self.collinear = np.zeros(z.shape[2], bool)
        if may_be_collinear:
            self.collinear = _collinear(z, self.scaling.rounding[:, self.first :])
        self.constant = 1 + np.flatnonzero(self.scaling.factor[0, 1:] == 0)  # terms besides the first
        self.data = self._data(z, y, self.whole.points)

    def batch(self, blocks: Sequence[Block]) -> tuple[Data, Scaling]:
        """Return the problems of training sets that have equally many points."""
        z, y, scaling = self._scaled(blocks)
        if self.collinear.any():
            _collinear(z, scaling.rounding[:, self.first :])
        return self._data(z, y, blocks[0].points), scaling

    def further(self, x: Floats) -> Floats:
        """Return further rows as the learner sees them."""
        x = self.design.expansion.apply(self.design.source_schema, x)
        u = self.design.units(self.whole.statistics.imputed(x))
        return self.scaling.apply(self.terms.expand(u))[..., self.first :]

    def _data(self, z: Floats, y: Floats, points: int) -> Data:
        z = z if y.shape[2] == 1 else z.repeat(y.shape[2], axis=0)
        y = y.mT.reshape(len(z), -1).copy()
        return Data(z, y, self.gamma, points, factors=self.terms.factors[self.first :])

    def _scaled(self, blocks: Sequence[Block]) -> tuple[Floats, Floats, Scaling]:
        matrices = [self.design.imputed(block, block.statistics).matrix for block in blocks]
        stack, size = matrices[0][None], len(self.terms)
        if len(blocks) > 1:  # rows of zeros pad the factors to one shape
            stack = np.zeros((len(blocks), max(map(len, matrices)), stack.shape[2]))
            for layer, matrix in zip(stack, matrices, strict=True):
                layer[: len(matrix)] = matrix
        z, scaling = _standardise(stack[..., :size], self.terms, self.design, self.settings)
        return z[..., self.first :], stack[..., size:], scaling


def _standardise(z: Floats, terms: Terms, design: Design, settings: FitSettings) -> tuple[Floats, Scaling]:
    """Scale blocks of terms, (batch, rows, terms), by their own means and standard deviations."""
    ones, units = z[..., :1], design.units
    points = np.square(ones).sum(axis=1)
    mean = (ones.mT @ z)[:, 0] / points
    mean[:, 0] = 0
    origin = np.tile(units.centre / units.scale, (len(z), 1))  # u + origin is x, but for its scale
    about_mean = settings.scale == "both" and settings.intercept != "none" and terms.degree > 0
    shift = -mean[:, 1 : 1 + origin.shape[1]] if about_mean else origin
    holds_rows = (ones == 1).all()
    if terms.degree > 1 and about_mean and holds_rows:  # expanding u again is far quicker than a shift
        u = z[..., 1 : 1 + shift.shape[1]] + shift[:, None]
        scaled = terms.expand(u.reshape(-1, shift.shape[1])).reshape(z.shape)
        scaled -= scaled.mean(axis=1, keepdims=True)
    else:
        scaled = z - (mean[:, None] if holds_rows else ones * mean[:, None])
        scaled[..., 0] = 0
        scaled = terms.shift(scaled, shift) if terms.degree > 1 else scaled
    spread = column_norms(scaled) / np.sqrt(points)
    rounding = _rounding(column_norms(z) / np.sqrt(points), terms, shift, origin)
    varies = spread > CONSTANT * rounding
    centred = settings.scale != "none" and settings.intercept != "none"
    if not centred:
        scaled = terms.shift(z, shift)
        spread = np.where(varies, spread, column_norms(scaled) / np.sqrt(points))
        # Beside anything but a free intercept, a constant column is a term like any other.
        varies |= (spread > 0) & (settings.intercept != "free")
    factor = np.divide(design.spreads[: len(terms)], spread, out=np.zeros_like(spread), where=varies)
    if settings.scale == "none":
        factor = terms.products(units.scale) * varies
    if not (factor * spread < LARGEST).all():
        raise InputError(
            f"--scale {settings.scale}: at degree {terms.degree} the terms are too large for float64; "
            "use --scale both, or a lower degree"
        )
    factor[:, 0] = settings.intercept != "none"
    scaled[..., :1] = ones
    scaled *= factor[:, None]
    return scaled, Scaling(terms, shift, mean if centred else None, factor, rounding * factor * points**0.5)


def _rounding(rms: Floats, terms: Terms, shift: Floats, origin: Floats) -> Floats:
    """Return ε times the size of each shifted term before any cancellation, plus what it inherits from x.

    That is ε·|x| times the term's derivative. It counts a sixteenth, which leaves it 2 to 6 roundings.
    """
    sizes = terms.shift(np.stack([rms * (terms.orders > 0), rms], axis=1), np.abs(shift))
    inherited = np.abs(origin)[:, terms.factors] * sizes[:, 1, terms.lower] * (terms.factors >= 0)
    return np.asarray(EPS * (sizes[:, 0] + inherited.sum(axis=-1) / 16))


def _collinear(z: Floats, rounding: Floats) -> Bools:
    """Say which columns have a combination that is 0 but for rounding, and make it 0, in place.

    A total such as 1000.1 + 2000.2 differs from its parts by more than a learner, which sees only
    centred columns, can take for rounding. Least squares would fit that difference with huge weights.
    """
    if z.shape[1] < z.shape[2]:
        return np.zeros(z.shape[2], bool)
    norms = column_norms(z)[:, None]
    live, norms = norms > 0, np.where(norms > 0, norms, 1)
    spectrum = decompose(np.linalg.qr(z, mode="r") / norms, np.ones(z.shape[2]))
    modes = spectrum.right.mT  # (batch, modes, terms), for columns of unit length
    errors = np.linalg.norm(modes * rounding[:, None] / norms, axis=2) + EPS
    null = modes * (spectrum.singular <= COLLINEAR * errors)[..., None] * live
    involved: Bools = np.square(null).sum(axis=(0, 1)) > EPS**0.5  # halfway from rounding to 1, in digits
    if involved.any():
        z -= (z @ (null / norms).mT) @ (null * norms)
    return involved
