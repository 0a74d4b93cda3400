"""What a problem gives and declares.

A problem has a list of functions of the input, such as L_0, L_1, …, and its targets are sums of them. The
declarations say which shortcuts hold. With none, every trial is drawn, fitted and scored through `predict`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from regcli.bases.base import Basis
from regcli.config.learner import LearnerSettings
from regcli.config.settings import Panel
from regcli.problems.draws import Draws, Stream, normal
from regcli.tables.table import Floats, Ints


class Fits(NamedTuple):
    """One model's fits to a batch of data sets, as a task scores them."""

    predict: Callable[[Floats], Floats]  # from inputs to (trials, strengths, points)
    weights: Floats | None = None  # (trials, strengths, terms), if the fits are weighted sums of the terms
    basis: Basis | None = None

    @property
    def coefficients(self) -> Floats | None:
        """The fits as sums of the problem's functions, if they are such: (trials, strengths, functions)."""
        if self.weights is None or self.basis is None or not self.basis.nested:
            return None
        return self.basis.coefficients(self.weights)


class TestPoints(NamedTuple):
    """Inputs over which a weighted sum gives, or estimates without bias, the mean over their law."""

    x: Floats  # (trials or 1, points, …)
    shares: Floats  # (points,)


class Problem(ABC):
    """One law of inputs, and one law of targets for each target size: Q_f, or the relevant inputs.

    A subclass gives `inputs`, `test_points`, `basis` and `functions`, and sets `fixed` and `squares`. Pass it
    to `regcli.run` as `problem`. For another law of one input, it is enough to override `OneInput.quantile`.

    Parameters
    ----------
    panel
        The settings.
    target_sizes
        The values of `qf` or `relevant` that are simulated together.
    model_size
        The largest `degree` or `features` of any model.

    Examples
    --------
    An input whose density rises in a straight line from 0 at −1::

        class Lopsided(OneInput):
            def quantile(self, shares):
                return 2 * np.sqrt(shares) - 1

        regcli.run("lambda-sweep", problem=Lopsided)
    """

    nested_inputs = False  # the first n of a trial's inputs are its inputs at N = n
    fixed_inputs = False  # every trial has the same inputs
    uniform_inputs = False  # the inputs are independent and uniform on [−1, 1], as importance sampling needs
    known_covariance = False  # `orthogonal` and `norms` hold, so E_out of weights is a sum of squares
    polynomial = False  # there is one input, on [−1, 1], and the functions are its Legendre polynomials
    gaussian_inputs = False  # the functions are the constant and jointly normal inputs of mean 0
    isotropic_inputs = False  # those inputs are also independent, and reach the learner in the same units
    smooth_targets = False  # the targets are polynomials, or as smooth

    fixed: Floats | None  # the targets' coefficients, (functions, target sizes), unless each trial draws them
    squares: Floats  # the mean square of each coefficient, laid out alike; drawn ones are uncorrelated

    def __init__(self, panel: Panel, target_sizes: tuple[int, ...], model_size: int) -> None:
        self.panel, self.target_sizes, self.model_size = panel, target_sizes, model_size

    def in_domain(self, x: Floats) -> Floats:
        """Return inputs in the user's units."""
        return x

    def check(self) -> None:  # noqa: B027
        """Raise InputError if these settings do not go together."""

    @abstractmethod
    def inputs(self, draws: Draws, n: int) -> Floats:
        """Return each trial's training inputs: (trials, points, …)."""

    @abstractmethod
    def test_points(self, draws: Draws) -> TestPoints:
        """Return the inputs at which a fit is scored, where no exact integral is known."""

    @abstractmethod
    def basis(self, settings: LearnerSettings, size: int) -> Basis:
        """Return the terms of a model of this size."""

    @abstractmethod
    def functions(self, x: Floats) -> Floats:
        """Return the functions that the targets use, at these inputs: (trials, points, functions)."""

    @property
    def gaussian_targets(self) -> bool:
        """Whether y is a sum of the functions with independent normal coefficients, plus normal noise.

        The coefficients have mean 0 and the variances `squares`, so the target has a Gaussian posterior.
        """
        own_law = type(self).targets.__module__.startswith("regcli.")
        normal_targets = own_law and self.fixed is None and self.panel.sparsity is None
        return normal_targets and self.panel.noise == "gaussian" and self.panel.task == "regression"

    @property
    def last(self) -> int:
        """The number of the last function that any target uses."""
        return len(self.squares) - 1

    @property
    def tops(self) -> Ints:
        """The number of the last function in use, for each target size."""
        numbers = np.arange(self.last + 1)[:, None]
        tops: Ints = np.where(self.squares > 0, numbers, 0).max(axis=0)
        return tops

    def values_per_trial(self, n: int, tested: int) -> int:
        """Return the further numbers that a trial holds, where `tested` fits are scored at test points."""
        return tested * len(self.test_points(Draws(0, 0, 1)).shares) if tested else 0

    def targets(self, draws: Draws) -> Floats:
        """Return each trial's coefficients: (trials, functions, target sizes)."""
        if self.fixed is not None:
            return np.broadcast_to(self.fixed, (draws.count, *self.fixed.shape))
        spreads = np.ascontiguousarray(np.sqrt(self.squares).T)  # the long axis goes last, for speed
        return np.asarray(draws.take(Stream.TARGET, self.last + 1, normal)[:, None] * spreads).mT

    def span(self, basis: Basis) -> int:
        """Return the number of the last coefficient that `coefficients` gives for this basis."""
        return basis.size

    def coefficients(self, basis: Basis, weights: Floats) -> Floats:
        """Turn weights into coefficients of the problem's functions, along the last axis."""
        return basis.coefficients(weights)

    def orthogonal(self, coefficients: Floats) -> Floats:
        """Rewrite coefficients, along the last axis, for these functions after Gram–Schmidt."""
        return coefficients

    def norms(self, last: int) -> Floats:
        """Return the root mean square of each of those functions."""
        return np.ones(last + 1)

    def orthonormal(self, coefficients: Floats) -> Floats:
        """Rewrite coefficients so that the mean square of their function is the sum of their squares."""
        return self.orthogonal(coefficients) * self.norms(coefficients.shape[-1] - 1)

    def covariances(self, orthonormal: Floats) -> Floats:
        """Return the mean of g times each of the targets' functions, for g in orthonormal coefficients."""
        return resized(orthonormal, self.last + 1) * self.norms(self.last)

    def unexplained(self, size: int) -> Floats:
        """Return the mean square of each of the targets' functions outside the first `size` + 1."""
        return np.where(np.arange(self.last + 1) > size, self.norms(self.last) ** 2, 0.0)

    def infinite_moment(self, basis: Basis, free: Ints, n: int, power: float, noisy: bool = True) -> bool:
        """Say whether a theorem makes E[E_out^power] infinite for least squares on the `free` terms."""
        return False

    def finite_mean(self, basis: Basis, free: Ints, n: int) -> bool:
        """Say whether a theorem makes the mean of E_out finite, when only these terms are unpenalised."""
        return False

    def acts_as_noise(self, basis: Basis) -> Floats:
        """Return, for each target size, the variance of what the model cannot tell from stochastic noise."""
        return np.zeros(len(self.target_sizes))

    def deterministic_noise(self, basis: Basis) -> Floats:
        """Return, for each target size, the expected mean square of what the model cannot represent."""
        if not self.known_covariance:
            return np.full(len(self.target_sizes), np.nan)
        missing, span = self._missing(basis), self.span(basis)
        if self.fixed is None:
            parts: Floats = self.unexplained(span) + np.square(self.covariances(missing)).sum(axis=0)
            return parts @ self.squares
        targets = self.orthonormal(self.fixed.T)
        within = np.square(resized(targets, span + 1) @ missing.T).sum(axis=1)
        noise: Floats = within + np.square(targets[:, span + 1 :]).sum(axis=1)
        return noise

    def _missing(self, basis: Basis) -> Floats:
        """Return the orthonormal directions up to its span that a model lacks: (directions, span + 1)."""
        return np.eye(basis.size + 1 - len(basis.terms), basis.size + 1)


def resized(values: Floats, count: int) -> Floats:
    """Cut the last axis to this length, or pad it with zeros."""
    short = count - values.shape[-1]
    if short <= 0:
        return values[..., :count]
    return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, short)])
