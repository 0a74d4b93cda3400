"""How a target becomes data, and how a fit is scored against it.

Regression: y = f(x) + σε and E_out = σ² + E[(g − f)²]. Classes: y = sign(f(x) + σε), of which a share is
flipped, and E_out = P(sign g ≠ y). Means over x are exact where the problem allows, else over test points.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, cached_property, lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from regcli.problems.base import Fits, Problem, TestPoints, resized
from regcli.problems.draws import NOISES
from regcli.problems.legendre import gauss_rule
from regcli.problems.many_inputs import ManyInputs
from regcli.problems.one_input import OneInput
from regcli.tables.table import Floats, Ints

# With these, an error rate is right to a quarter of its standard error at the default trials.
LEAST_CELLS, CELLS_PER_ORDER = 512, 8
TINY_SD = 1e-150  # stands for the standard deviation of a constant fit, and can still be squared
_NODES, _WEIGHTS = gauss_rule(np.linspace(0, 1, 5))


class Task(ABC):
    """One target a trial, at one noise level. Scores are (trials, strengths)."""

    def __init__(
        self, problem: Problem, target: Floats, sigma2: float, points: Callable[[], TestPoints]
    ) -> None:
        self.problem, self.target, self.sigma2 = problem, target, sigma2  # the target is (trials, functions)
        self.test_points = points  # drawn only if a fit needs them

    def observe(self, f: Floats, noise: Floats, flips: Floats) -> Floats:
        """Return y, given the target's values, noise of variance 1, and −1 where a label is flipped."""
        y: Floats = np.sqrt(self.sigma2) * noise + f
        return y

    @abstractmethod
    def e_in(self, fitted: Floats, y: Floats) -> Floats: ...

    @cached_property
    def _tested(self) -> Floats:
        """The target at the test points: (trials, points)."""
        values: Floats = (self.problem.functions(self.test_points().x) @ self.target[..., None])[..., 0]
        return values


class Errors(NamedTuple):
    """g − f, in coordinates in which the mean of a product is a weighted sum."""

    misses: Floats  # (trials, strengths, coordinates)
    shares: Floats  # (coordinates,)
    beyond: Floats  # (trials, 1): the mean square that no fit reaches

    def take(self, trials: slice) -> "Errors":
        return Errors(self.misses[trials], self.shares, self.beyond[trials])

    def product(self, other: "Errors") -> Floats:
        """Return the mean of (g − f)·(h − f) over x, for fits g and h to one target."""
        product: Floats = (self.misses * other.misses) @ self.shares + self.beyond
        return product


class Regression(Task):
    @cached_property
    def _parts(self) -> Callable[[int], tuple[Floats, Floats]]:
        """Gives the target's first so many orthogonal coefficients, and the mean square of the rest."""
        target = self.problem.orthogonal(self.target)
        squares = self.problem.norms(target.shape[1] - 1) ** 2

        @cache
        def parts(width: int) -> tuple[Floats, Floats]:
            rest = target[:, width:]
            return resized(target, width).copy(), np.einsum("tk,tk,k->t", rest, rest, squares[width:])

        return parts

    def e_in(self, fitted: Floats, y: Floats) -> Floats:
        residuals = fitted - y[:, None]
        error: Floats = np.einsum("tfn,tfn->tf", residuals, residuals) / y.shape[1]
        return error

    def errors(self, fits: Fits) -> Errors:
        """Return g − f: as coefficients where the problem allows it, and otherwise at the test points."""
        problem = self.problem
        if fits.weights is None or fits.basis is None or not problem.known_covariance:
            points = self.test_points()
            misses = fits.predict(points.x) - self._tested[:, None]
            return Errors(misses, points.shares, np.zeros((len(misses), 1)))
        coefficients = problem.coefficients(fits.basis, fits.weights)
        width = coefficients.shape[2]
        within, beyond = self._parts(width)
        misses = problem.orthogonal(coefficients) - within[:, None]
        return Errors(misses, problem.norms(width - 1) ** 2, beyond[:, None])


class Agreement(NamedTuple):
    """Means over x and the noise, before any label is flipped."""

    product: Floats  # of sign(g)·y: (trials, strengths)
    predicted: Floats  # of sign(g); a score of exactly 0 is a toss of a coin
    label: Floats  # of y: (trials, 1)


class Classification(Task):
    """Scored at the test points. Subclasses integrate where the problem allows."""

    def __init__(self, problem: Problem, target: Floats, sigma2: float, points: Callable[[], TestPoints]):
        super().__init__(problem, target, sigma2, points)
        self._threshold: Floats | float = 0.0
        self._kept = 1 - 2 * problem.panel.flip  # the factor by which flips shrink a mean label

    def observe(self, f: Floats, noise: Floats, flips: Floats) -> Floats:
        return np.where(super().observe(f, noise, flips) >= self._threshold, flips, -flips)

    def e_in(self, fitted: Floats, y: Floats) -> Floats:
        error: Floats = (1 - np.einsum("tfn,tn->tf", np.sign(fitted), y) / y.shape[1]) / 2
        return error

    def error_rate(self, agreement: Agreement) -> Floats:
        error: Floats = self.problem.panel.flip + self._kept * np.maximum(1 - agreement.product, 0.0) / 2
        return error

    def balanced_error(self, agreement: Agreement) -> Floats:
        """Return the mean of the two classes' error rates, or the error rate where one class never occurs."""
        product, label = self._kept * agreement.product, self._kept * agreement.label
        both = np.abs(label) < 1 - 1e-12
        informedness = (product - agreement.predicted * label) / np.where(both, 1 - label**2, 1)
        return np.where(both, np.clip((1 - informedness) / 2, 0, 1), self.error_rate(agreement))

    def agreement(self, fits: Fits) -> Agreement:
        points = self.test_points()
        signs = np.sign(fits.predict(points.x))
        labels = self._mean_label(self._tested) * points.shares
        return Agreement((signs @ labels[..., None])[..., 0], signs @ points.shares, labels.sum(1)[:, None])

    def log_loss(self, fits: Fits) -> Floats:
        points = self.test_points()
        return self._log_loss(fits.predict(points.x), self._mean_label(self._tested), points.shares)

    def _log_loss(self, scores: Floats, labels: Floats, shares: Floats) -> Floats:
        # log(1 + e^(−y·g)) = |g|/2 + log(1 + e^(−|g|)) − y·g/2
        sizes = np.abs(scores)
        even = (sizes / 2 + np.log1p(np.exp(-sizes))) @ shares
        loss: Floats = even - (scores @ (self._kept * labels * shares)[:, :, None])[..., 0] / 2
        return loss

    def _mean_label(self, f: Floats) -> Floats:
        if self.sigma2 == 0:
            return np.where(f >= self._threshold, 1.0, -1.0)
        return NOISES[self.problem.panel.noise].mean_sign((f - self._threshold) / np.sqrt(self.sigma2))


class Places(NamedTuple):
    """Fixed inputs, with the values there that every trial needs."""

    x: Floats  # (1, points)
    functions: Floats  # (functions, points)


@lru_cache(maxsize=2)
def _cells(problem: OneInput) -> tuple[Floats, Places, Places]:
    """Cut the domain into cells. Return the share of the law below each edge, the edges and the middles."""

    def places(shares: Floats) -> Places:
        x = problem.quantile(shares)
        return Places(x[None], problem.functions(x).T)

    below = problem.cell_edges(max(LEAST_CELLS, CELLS_PER_ORDER * problem.highest_degree))
    return below, places(below), places((below[1:] + below[:-1]) / 2)


def _roots(values: Floats) -> tuple[Ints, Ints, Floats, Floats]:
    """Return the row and cell of each change of sign, the share of the cell before it, and the sign there."""
    positive = values > 0
    rows, cells = np.divmod(np.flatnonzero(positive[:, 1:] != positive[:, :-1]), values.shape[1] - 1)
    left, right = values[rows, cells], values[rows, cells + 1]
    return rows, cells, left / (left - right), np.sign(left - right)


class IntervalClassification(Classification):
    """With one input, the mean of sign(g)·y needs only the integral of y up to each root of g.

    Roots are placed within their cells by linear interpolation.
    """

    def __init__(self, problem: OneInput, target: Floats, sigma2: float, points: Callable[[], TestPoints]):
        super().__init__(problem, target, sigma2, points)
        self._below, self._edges, self._middles = _cells(problem)
        self._shares = np.diff(self._below)

    def agreement(self, fits: Fits) -> Agreement:
        values = fits.predict(self._edges.x)
        labels, integrals = self._labels
        rows, cells, along, before = _roots(values.reshape(-1, values.shape[2]))
        trials, shares = rows // values.shape[1], self._shares[cells]
        inside = labels[trials, cells] * along
        if self.sigma2 == 0:  # the label may change in the same cell
            first = np.where(self._at_edges[trials, cells] > 0, 1.0, -1.0)
            inside = first * np.minimum(along, 1 + first * labels[trials, cells] - along)
        nonzero = (values if fits.weights is None else fits.weights).any(axis=2)
        last = np.where(values[..., -1] > 0, 1.0, -1.0)  # the sign of g at the right end
        last[~nonzero] = 0

        def integral(to_roots: Floats, whole: Floats | float) -> Floats:
            """Integrate sign(g)·h, given the integrals of h up to each root and over the whole domain."""
            turns = np.bincount(rows, 2 * before * to_roots, last.size)
            return np.asarray(turns.reshape(last.shape) + last * whole)

        label = integrals[:, -1:]
        product = integral(integrals[trials, cells] + inside * shares, label)
        predicted = integral(self._below[cells] + along * shares, 1.0)
        return Agreement(product, predicted, label)

    def log_loss(self, fits: Fits) -> Floats:
        return self._log_loss(fits.predict(self._middles.x), self._labels[0], self._shares)

    @cached_property
    def _at_edges(self) -> Floats:
        return self.target @ self._edges.functions

    @cached_property
    def _labels(self) -> tuple[Floats, Floats]:
        """The mean label in each cell before flips, (trials, cells), and its integral up to each edge."""
        if self.sigma2 > 0:
            labels = self._mean_label(self.target @ self._middles.functions)
        else:
            rows, cells, along, before = _roots(self._at_edges)
            labels = np.where(self._at_edges[:, 1:] > 0, 1.0, -1.0)
            labels[rows, cells] = before * (2 * along - 1)
        integrals = np.zeros((len(labels), len(self._below)))
        np.cumsum(labels * self._shares, axis=1, out=integrals[:, 1:])
        return labels, integrals


class GaussianClassification(Classification):
    """With Gaussian inputs, a linear score g and t = f + σε are jointly normal. The label is t > z·sd(t)."""

    def __init__(self, problem: Problem, target: Floats, sigma2: float, points: Callable[[], TestPoints]):
        super().__init__(problem, target, sigma2, points)
        self._sd = np.sqrt(np.square(problem.orthonormal(target)).sum(axis=1, keepdims=True) + sigma2)  # of t
        self._cut = -NormalDist().inv_cdf(problem.panel.positives)
        self._threshold = self._cut * self._sd

    def agreement(self, fits: Fits) -> Agreement:
        """P(g > 0, y > 0) is a normal orthant: an integral over arcsin r (Drezner and Wesolowsky, 1990)."""
        if fits.coefficients is None:
            return super().agreement(fits)
        mean, sd, correlation = self._score(fits.coefficients)
        # The event is that two standard normals lie below h and k.
        h = _in_sds(mean, sd)[..., None]
        k = -self._cut
        top = np.arcsin(correlation)[..., None]
        angles = top * (1 - _NODES**3)  # crowded towards the top, where the integrand turns for |r| near 1
        exponents = (h - k) ** 2 / (2 * np.cos(angles) ** 2) + h * k / (1 + np.sin(angles))
        covariance = top[..., 0] * (np.exp(-exponents) @ (3 * _NODES**2 * _WEIGHTS)) / (2 * np.pi)
        predicted = NOISES["gaussian"].mean_sign(h[..., 0])
        label = np.full((len(mean), 1), 2 * self.problem.panel.positives - 1)
        return Agreement(4 * covariance + predicted * label, predicted, label)

    def log_loss(self, fits: Fits) -> Floats:
        """log(1 + e^(−y·g)) is even in g but for −y·g/2, whose mean has a closed form."""
        if fits.coefficients is None:
            return super().log_loss(fits)
        mean, sd, correlation = self._score(fits.coefficients)
        zero = _in_sds(-mean, sd)  # the standard score at which g is 0
        even = sd * _density(zero) - mean * NOISES["gaussian"].mean_sign(zero) / 2
        for end in -1, 1:  # e^(−|g|) has a kink at 0, and is lost in rounding past 36
            near, far = (np.clip(zero + end * each / np.maximum(sd, TINY_SD), -8, 8) for each in (0, 36))
            places = near[..., None] + (far - near)[..., None] * _NODES
            losses = np.log1p(np.exp(-np.abs(mean[..., None] + sd[..., None] * places)))
            even += np.abs(far - near) * ((losses * _density(places)) @ _WEIGHTS)
        odd = mean * (2 * self.problem.panel.positives - 1) + 2 * sd * correlation * _density(self._cut)
        loss: Floats = even - self._kept * odd / 2
        return loss

    def _score(self, coefficients: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the mean and standard deviation of g, and its correlation with t."""
        score = self.problem.orthonormal(coefficients)
        target = resized(self.problem.orthonormal(self.target), score.shape[2])
        sd = np.linalg.norm(score[..., 1:], axis=2)
        correlation = (score[..., 1:] @ target[:, 1:, None])[..., 0] / np.maximum(sd * self._sd, 1e-300)
        return score[..., 0], sd, np.clip(correlation, -1 + 1e-15, 1 - 1e-15)


def _in_sds(values: Floats, sd: Floats) -> Floats:
    """Divide by a standard deviation. Beyond 40 of them, the normal density underflows."""
    return np.clip(values / np.maximum(sd, TINY_SD), -40, 40)


def _density(z: Floats | float) -> Floats:
    return np.asarray(np.exp(-np.square(z) / 2) / np.sqrt(2 * np.pi))


def make_task(problem: Problem, target: Floats, sigma2: float, points: Callable[[], TestPoints]) -> Task:
    if problem.panel.task == "regression":
        return Regression(problem, target, sigma2, points)
    if isinstance(problem, OneInput):
        return IntervalClassification(problem, target, sigma2, points)
    kind = GaussianClassification if isinstance(problem, ManyInputs) else Classification
    return kind(problem, target, sigma2, points)
