"""How a target becomes data, and how a fitted polynomial is scored against it."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from regcli.config.settings import Panel
from regcli.tables.table import Floats
from regcli.world.draws import Draws, Stream
from regcli.world.legendre import norms, polynomials
from regcli.world.noise import NOISES

LEAST_CELLS = 512
CELLS_PER_ORDER = 8


@dataclass(frozen=True)
class Chance:
    """What happens to each point on its way from f(x) to y: (trials, points)."""

    noise: Floats
    flips: Floats  # −1 where the label is flipped

    @classmethod
    def draw(cls, panel: Panel, draws: Draws, n: int) -> "Chance":
        noise = draws.take(Stream.NOISE, n, NOISES[panel.noise].draw)
        if not panel.flip:
            return cls(noise, np.broadcast_to(1.0, noise.shape))
        return cls(noise, np.where(draws.take(Stream.FLIPS, n) < panel.flip, -1.0, 1.0))


@dataclass(frozen=True)
class Regression:
    """One target a trial, at one noise level. Fits are Legendre coefficients: (trials, fits, orders)."""

    panel: Panel
    target: Floats  # (trials, orders)
    sigma2: float

    def observe(self, f: Floats, chance: Chance) -> Floats:
        y: Floats = f + np.sqrt(self.sigma2) * chance.noise
        return y

    def e_in(self, fitted: Floats, y: Floats) -> Floats:
        residuals = fitted - y[:, None]
        error: Floats = np.einsum("tfn,tfn->tf", residuals, residuals) / y.shape[1]
        return error

    def e_out(self, fits: Floats) -> Floats:
        error: Floats = self.sigma2 + self.shared_error(fits, fits)
        return error

    def shared_error(self, fits: Floats, others: Floats) -> Floats:
        """Return the mean of (g − f)·(h − f) over x, for fits g and h to one target."""
        width = fits.shape[2]
        target = np.pad(self.target, ((0, 0), (0, max(width - self.target.shape[1], 0))))
        squares = norms(target.shape[1] - 1) ** 2
        inside = ((fits - target[:, None, :width]) * (others - target[:, None, :width])) @ squares[:width]
        error: Floats = inside + (target[:, width:] ** 2 @ squares[width:])[:, None]
        return error


@dataclass(frozen=True)
class _Grid:
    """Cells that crowd towards ±1, as roots do."""

    edges: Floats  # L_q there: (orders, cells + 1)
    middles: Floats  # (orders, cells)
    shares: Floats  # each cell's probability


@cache
def _grid(degree: int) -> _Grid:
    cells = max(LEAST_CELLS, CELLS_PER_ORDER * degree)
    x = -np.cos(np.linspace(0.0, np.pi, 2 * cells + 1))
    return _Grid(polynomials(x[0::2], degree).T, polynomials(x[1::2], degree).T, np.diff(x[0::2]) / 2)


def _values(coefficients: Floats, basis: Floats) -> Floats:
    width = coefficients.shape[-1]
    values: Floats = coefficients.reshape(-1, width) @ basis[:width]
    return values.reshape(*coefficients.shape[:-1], -1)


def _mean_sign(values: Floats) -> Floats:
    """Average the sign over each cell, placing a root inside it by linear interpolation."""
    sizes = np.abs(values)
    total = sizes[..., 1:] + sizes[..., :-1]
    total += 1e-300
    signs: Floats = values[..., 1:] + values[..., :-1]
    signs /= total
    return signs


@dataclass(frozen=True)
class Classification(Regression):
    """Labels are the sign of f + σε, some flipped; errors are rates, integrated by quadrature."""

    degree: int = 0  # the highest in play, which sets how fine the quadrature is

    def observe(self, f: Floats, chance: Chance) -> Floats:
        return np.where(super().observe(f, chance) >= 0, 1.0, -1.0) * chance.flips

    def e_in(self, fitted: Floats, y: Floats) -> Floats:
        # A score of exactly 0 is a toss of a coin, here and out of sample.
        error: Floats = (1 - np.einsum("tfn,tn->tf", np.sign(fitted), y) / y.shape[1]) / 2
        return error

    def e_out(self, fits: Floats) -> Floats:
        signs = _mean_sign(_values(fits, _grid(self.degree).edges))
        if self.sigma2 > 0:
            unflipped = (1 - (signs @ (self._labels * self._shares)[:, :, None])[..., 0]) / 2
        else:
            # Exact also where the fit and the target cross zero in one cell.
            signs -= self._labels[:, None]
            unflipped = np.abs(signs, out=signs) @ self._shares / 2
        error: Floats = self.panel.flip + (1 - 2 * self.panel.flip) * unflipped
        return error

    def log_loss(self, fits: Floats) -> Floats:
        scores = _values(fits, _grid(self.degree).middles)
        # log(1 + e^(−y·g)) = |g|/2 + log(1 + e^(−|g|)) − y·g/2
        sizes = np.abs(scores)
        even = (sizes / 2 + np.log1p(np.exp(-sizes))) @ self._shares
        odd = scores @ ((1 - 2 * self.panel.flip) * self._labels * self._shares)[:, :, None]
        loss: Floats = even - odd[..., 0] / 2
        return loss

    @property
    def _shares(self) -> Floats:
        return _grid(self.degree).shares

    @cached_property
    def _labels(self) -> Floats:
        """The mean label in each cell, before flips: (trials, cells)."""
        grid = _grid(self.degree)
        if self.sigma2 == 0:
            return _mean_sign(_values(self.target, grid.edges))
        return NOISES[self.panel.noise].mean_sign(_values(self.target / np.sqrt(self.sigma2), grid.middles))


def make_task(panel: Panel, target: Floats, sigma2: float, degree: int) -> Regression:
    if panel.task == "regression":
        return Regression(panel, target, sigma2)
    return Classification(panel, target, sigma2, max(degree, target.shape[1] - 1))
