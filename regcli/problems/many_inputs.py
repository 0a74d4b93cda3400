"""Many Gaussian inputs with unit variance and correlation ρ^|i−j|, and a linear target f = Σ β_j·x_j.

The inputs are a first-order autoregression, x_j = ρ·x_(j−1) + √(1 − ρ²)·e_j. Its innovations e_j are
orthonormal, so E_out = σ² + b² + (w − β)ᵀΣ(w − β) is a sum of squares and no matrix Σ is formed.
"""

import numpy as np

from regcli.bases.base import Basis, Domain, after
from regcli.config.errors import InputError
from regcli.config.learner import LearnerSettings
from regcli.config.settings import Panel
from regcli.problems.base import Problem, TestPoints, resized
from regcli.problems.draws import Draws, Stream
from regcli.tables.table import Floats, Ints

# For fits with no weights. Each trial has its own, so the mean is unbiased and its error allows for them.
TEST_POINTS = 1024  # blurs one trial's squared error by √(2/1024), or 4 %
MOST_ENTRIES = 20_000_000  # of one data set: 160 MB


class LinearBasis(Basis):
    """The first `size` inputs, of which every second reaches the learner multiplied by `units`."""

    unit = "input"
    nested = True

    def __init__(self, settings: LearnerSettings, size: int, units: float) -> None:
        super().__init__(settings, size, Domain())
        self._units = np.where(np.arange(size) % 2, units, 1.0)
        self.orders = np.minimum(self.terms, 1)

    def expand(self, x: Floats) -> Floats:
        return x[..., : self.size] * self._units

    def inputs(self, x: Floats) -> Floats:
        return self.expand(x)

    def features(self, x: Floats) -> Floats:
        return self.expand(x) if self.settings.intercept == "none" else after(1.0, self.expand(x))

    def coefficients(self, weights: Floats) -> Floats:
        if self.settings.intercept == "none":
            return after(0.0, weights * self._units)
        return np.asarray(weights * np.append(1.0, self._units))


class ManyInputs(Problem):
    """The problem's functions are 1, x_1, x_2, …"""

    known_covariance = smooth_targets = True

    def __init__(self, panel: Panel, target_sizes: tuple[int, ...], model_size: int) -> None:
        super().__init__(panel, target_sizes, model_size)
        self._rho = panel.correlation
        self.fixed = None
        places = np.arange(max(target_sizes) + 1)[:, None]
        relevant = ((places > 0) & (places <= np.array(target_sizes))).astype(float)
        if isinstance(panel.target, tuple):
            self.fixed = np.array([0.0, *panel.target])[:, None]
        elif panel.target == "equal":
            spread = np.linalg.norm(self.orthogonal(relevant.T), axis=1)
            self.fixed = relevant / np.where(spread > 0, spread, 1)
        self.squares = relevant / np.maximum(target_sizes, 1) if self.fixed is None else self.fixed**2
        self._width = max(model_size, self.last)
        self.gaussian_inputs = type(self).inputs is ManyInputs.inputs  # a subclass may draw others
        self.isotropic_inputs = not self._rho and panel.units == 1

    def check(self) -> None:
        panel = self.panel
        if (entries := max(panel.n) * self._width) > MOST_ENTRIES:
            raise InputError(
                f"n: {max(panel.n):,} points of {self._width:,} inputs are {entries:,} numbers, "
                f"and the limit is {MOST_ENTRIES:,}; lower n, features or relevant"
            )
        if panel.task == "classification" and not (min(panel.sigma2) or self.tops.all()):
            raise InputError("sigma2: a target of 0 without noise has no classes; raise sigma2 or relevant")
        if panel.task == "classification" and panel.noise != "gaussian":
            raise InputError("noise: with features, classes are defined for gaussian noise only; remove it")

    def inputs(self, draws: Draws, n: int, stream: Stream = Stream.INPUTS) -> Floats:
        innovations = draws.matrices(stream, self._width, n).mT
        return self._filtered(innovations * self._spreads(self._width) if self._rho else innovations)

    def test_points(self, draws: Draws) -> TestPoints:
        return TestPoints(self.inputs(draws, TEST_POINTS, Stream.TEST), np.full(TEST_POINTS, 1 / TEST_POINTS))

    def values_per_trial(self, n: int, tested: int) -> int:
        for_testing = TEST_POINTS * (2 * self._width + tested) if tested else 0
        return n * self._width + for_testing

    def basis(self, settings: LearnerSettings, size: int) -> Basis:
        return LinearBasis(settings, size, self.panel.units)

    def functions(self, x: Floats) -> Floats:
        return after(1.0, x[..., : self.last])

    def orthogonal(self, coefficients: Floats) -> Floats:
        """β·x has the coefficient s_k·Σ_(j≥k) ρ^(j−k)·β_j on e_k, where s_k is that innovation's spread."""
        if not self._rho:
            return coefficients
        sums = self._filtered(coefficients[..., :0:-1])[..., ::-1]
        return np.concatenate([coefficients[..., :1], sums * self._spreads(sums.shape[-1])], axis=-1)

    def covariances(self, orthonormal: Floats) -> Floats:
        parts = resized(orthonormal, self.last + 1)
        if not self._rho:
            return parts
        return np.concatenate([parts[..., :1], self._filtered(parts[..., 1:] * self._spreads(self.last))], -1)

    def unexplained(self, size: int) -> Floats:
        lags = np.arange(self.last + 1) - size
        # The last input that the model has explains a share ρ^(2·lag) of a later one's variance.
        rho = self._rho if size else 0.0
        return np.where(lags > 0, 1 - rho ** (2 * np.abs(lags)), 0.0)

    def acts_as_noise(self, basis: Basis) -> Floats:
        """The inputs that a model is not given leave a Gaussian remainder, independent of the others."""
        return self.deterministic_noise(basis)

    def infinite_moment(self, basis: Basis, free: Ints, n: int, power: float, noisy: bool = True) -> bool:
        """The k-th moment of an inverse Wishart matrix exists only for |N − p| + 1 > 2k.

        A constant term takes one from N.
        """
        inputs = int(np.count_nonzero(free))
        rows = n - (len(free) - inputs)
        return noisy and min(inputs, rows) > 0 and abs(rows - inputs) + 1 <= 2 * power

    def finite_mean(self, basis: Basis, free: Ints, n: int) -> bool:
        return not free.any() or n >= len(free) + 2

    def _spreads(self, count: int) -> Floats:
        """Return the standard deviation that each innovation adds to its input."""
        return np.where(np.arange(count) > 0, np.sqrt(1 - self._rho**2), 1.0)

    def _filtered(self, values: Floats) -> Floats:
        """Return Σ_(k≤j) ρ^(j−k)·values_k along the last axis, by doubling the lag (a prefix scan)."""
        sums, lag = np.array(values, order="C"), 1
        while lag < sums.shape[-1] and abs(self._rho) ** lag > 1e-17:  # a smaller term is lost in rounding
            sums[..., lag:] += self._rho**lag * sums[..., :-lag]
            lag *= 2
        return sums
