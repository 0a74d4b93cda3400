"""One input. Here x lies on [−1, 1], onto which the user's domain is mapped.

The random target is f = Σ a_q·L_q/√Z with standard normal a_q and Z = Σ 1/(2q + 1), so that E[f²] = 1
(Abu-Mostafa, Magdon-Ismail and Lin, Learning From Data, Problem 4.4). A target that is no polynomial is its
Legendre series up to the largest model's degree, and one more function: the rest.
"""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from regcli.bases.base import Basis, Domain
from regcli.bases.polynomials import Monomial, polynomials
from regcli.bases.registry import make_basis
from regcli.config.errors import InputError, quote
from regcli.config.learner import LearnerSettings
from regcli.config.settings import Panel
from regcli.problems.base import Problem, TestPoints
from regcli.problems.draws import Draws, Stream
from regcli.problems.function import breaks, checked, evaluate, series
from regcli.problems.legendre import gauss_rule, norms
from regcli.tables.table import Floats, Ints

SERIES_DEGREE = 60  # sums sin(8πx) and the like to rounding, and so gives them the theorems of polynomials
LEAST_PANELS = 64  # of the quadrature for fits with no weights: 512 nodes, under 0.5 % of the law apart


class OneInput(Problem):
    """An input that is uniform on the domain. For another law, override `quantile`."""

    polynomial = True

    def __init__(self, panel: Panel, target_sizes: tuple[int, ...], model_size: int) -> None:
        super().__init__(panel, target_sizes, model_size)
        self._domain = Domain(panel.domain)
        self.fixed_inputs = panel.spacing == "even"
        # A subclass may change the law of the inputs, so the declarations are checked on a few draws.
        probe = Draws(0, 0, 4)
        shares, x = probe.take(Stream.INPUTS, 16), self.inputs(probe, 16)
        self.known_covariance = np.allclose(self.quantile(shares), 2 * shares - 1, rtol=0, atol=1e-14)
        self.uniform_inputs = self.known_covariance and np.array_equal(x, self.quantile(shares))
        self.nested_inputs = np.array_equal(x[:, :8], self.inputs(probe, 8))
        self._formula = "sin(pi*x)" if panel.target == "sin" else panel.target
        self.fixed, self._breaks, self._rest = self._expand()
        self.smooth_targets = not self._rest
        self.squares = self._random_squares() if self.fixed is None else self.fixed**2
        self._expansions: dict[Basis, Floats] = {}
        self.highest_degree = max(model_size, self.last)

    def quantile(self, shares: Floats) -> Floats:
        """Return the inputs below which these shares of the law lie."""
        return 2.0 * shares - 1.0

    def in_domain(self, x: Floats) -> Floats:
        return np.clip(self._domain.middle + self._domain.half_width * x, *self.panel.domain)

    def check(self) -> None:
        panel, least = self.panel, min(self.target_sizes)
        if panel.target != "legendre":
            return
        terms = least + 1 if panel.task == "regression" else least
        if terms == 0:
            raise InputError("qf: a target for classes has no constant term, so qf must be at least 1")
        if panel.sparsity is not None and panel.sparsity > terms:
            raise InputError(
                f"sparsity: {panel.sparsity} is more than the number of coefficients at qf {least}, "
                f"which is {terms}; lower it or raise qf"
            )

    def inputs(self, draws: Draws, n: int) -> Floats:
        if not self.fixed_inputs:
            return self.quantile(draws.take(Stream.INPUTS, n))
        points = self.quantile(np.linspace(0, 1, n) if n > 1 else np.array([0.5]))
        if not self.panel.selector:
            return np.tile(points, (draws.count, 1))
        # Folds and held-out sets take points by position, so each trial has an order of its own.
        return points[draws.take(Stream.SHUFFLE, n).argsort(axis=1)]

    def test_points(self, draws: Draws) -> TestPoints:
        shares, weights = gauss_rule(self.cell_edges(max(LEAST_PANELS, self.highest_degree)))
        return TestPoints(self.quantile(shares)[None], weights)

    def cell_edges(self, cells: int) -> Floats:
        """Return the shares of the law at which to cut it: into so many cells, and at kinks and steps."""
        return np.union1d(_crowded(cells), self._breaks)

    def basis(self, settings: LearnerSettings, size: int) -> Basis:
        basis = make_basis(settings, size, self._domain)
        if not basis.nested:
            self._term_breaks(basis)  # refuses terms that cannot be integrated, before anything is run
        return basis

    def span(self, basis: Basis) -> int:
        return basis.size if basis.nested else self.last + len(basis.terms)

    def coefficients(self, basis: Basis, weights: Floats) -> Floats:
        return basis.coefficients(weights) if basis.nested else weights @ self._expansion(basis)

    def _expansion(self, basis: Basis) -> Floats:
        """Return the coefficients of each term of a basis that is not nested: (terms, span + 1).

        The first are its projections on the targets' functions, by quadrature. What those leave of the terms
        is orthogonal to every target, and its QR factor gives the others. They belong to functions of this
        basis alone, so they can be compared only with those of other fits on the same basis.
        """
        if basis not in self._expansions:
            edges = _crowded(4 * max(self.highest_degree, SERIES_DEGREE))
            shares, weights = gauss_rule(reduce(np.union1d, [edges, self._breaks, self._term_breaks(basis)]))
            x, roots = self.quantile(shares), np.sqrt(weights)[:, None]
            functions = roots * self.functions(x) / norms(self.last)
            terms = roots * basis.features(x[None])[0]
            projections = functions.T @ terms
            remainder = np.linalg.qr(terms - functions @ projections, mode="r")
            self._expansions[basis] = np.vstack([projections, remainder]).T / norms(self.span(basis))
        return self._expansions[basis]

    def _term_breaks(self, basis: Basis) -> Floats:
        """Return the kinks and steps of all the terms together, or refuse a term that is not finite."""
        subjects = [f"basis: {quote(name)}" for name in basis.names()]
        # No kinks cancel in a sum whose weights are unrelated to each other.
        mixture = np.sqrt(np.arange(2.0, basis.size + 2) + np.pi)
        x = self._round_inputs()
        probed = basis.expand(x)
        for subject, values in zip(subjects, probed.T, strict=True):
            checked(subject, x, values)
        sizes = np.abs(probed).max(axis=0)
        mixture /= np.where(sizes > 0, sizes, 1)
        subject = "basis: a term"
        return self._breaks_of(
            subject, lambda x: checked(subject, x, basis.expand(x) @ mixture), SERIES_DEGREE
        )

    def _round_inputs(self) -> Floats:
        """Formulas tend to fail at round numbers, which the quadrature's nodes never are."""
        return np.append(np.linspace(*self.panel.domain, 2001), np.clip(0.0, *self.panel.domain))

    def _breaks_of(self, subject: str, f: Callable[[Floats], Floats], degree: int) -> Floats:
        return breaks(subject, f, lambda shares: self.in_domain(self.quantile(shares)), _crowded(4 * degree))

    def functions(self, x: Floats) -> Floats:
        values = polynomials(x, self.last)
        if self._rest and self.fixed is not None:
            rest = self._target(x) - values[..., :-1] @ self.fixed[:-1, 0]
            values[..., -1] = rest / self.fixed[-1, 0]
        return values

    def targets(self, draws: Draws) -> Floats:
        """Under `sparsity`, keep that many coefficients at random, scaled to the same mean squares."""
        targets, size = super().targets(draws), self.panel.sparsity
        if size is None:
            return targets
        used = self.squares > 0
        keys = np.where(used, draws.take(Stream.SUPPORT, self.last + 1)[:, :, None], np.inf)
        cut = np.partition(keys, size - 1, axis=1)[:, size - 1 : size]
        sparse: Floats = targets * ((keys <= cut) * np.sqrt(used.sum(axis=0) / size))
        return sparse

    def norms(self, last: int) -> Floats:
        return norms(last)

    def infinite_moment(self, basis: Basis, free: Ints, n: int, power: float, noisy: bool = True) -> bool:
        """The error of a polynomial fit is large when all the inputs are close together.

        Some sum of k terms vanishes to order k − 1 at any given point. All N inputs lie within h of each
        other with probability h^(N−1), and noise then makes the squared error grow as h^(−2(k−1)).

        If the terms span x^k, which vanishes to order k at 0, the same follows from all N inputs lying within
        h of 0, which has probability h^N. There a power x^m that the target has and the terms lack acts like
        noise of size h^m.
        """
        k = len(free)
        if not (self.uniform_inputs and k):
            return False
        if noisy and basis.polynomial and 2 <= n <= 2 * power * (k - 1) + 1:
            return True
        if basis.powers is None:
            # L_1 … L_k span x^k if k is odd, since x^k then has mean 0.
            spans_power = basis.polynomial and free[0] == 1 and free[-1] == k and k % 2 == 1
            return bool(noisy and spans_power and (n >= 2 or k == 1) and n <= 2 * power * k)
        powers = np.sort(basis.powers[free])
        order = powers[min(n, k) - 1]  # with fewer points than terms, the fit leans on the lowest powers
        if not noisy:
            order = order - self._lowest_power_outside(powers)
        zero_in_domain = abs(self._domain.middle) <= self._domain.half_width
        return bool(zero_in_domain and n <= 2 * power * order)

    def _lowest_power_outside(self, powers: Ints) -> float:
        """Return 0 or 1 if every smooth target has that power of x and these lack it; else infinity."""
        if self.fixed is None:
            return next((m for m in (0, 1) if m not in powers and m <= min(self.target_sizes)), np.inf)
        if not self.smooth_targets:
            return np.inf
        target = np.polynomial.Legendre(self.fixed[:, 0], domain=self.panel.domain)
        rounding = 1e-6 * np.abs(self.fixed).max()  # far above that of the series' slope
        lacking = (m for m in (0, 1) if m not in powers and abs(target.deriv(m)(0)) > rounding)
        return next(lacking, np.inf)

    def finite_mean(self, basis: Basis, free: Ints, n: int) -> bool:
        if not free.any():  # a penalty bounds the weights of every term but the intercept
            return self.uniform_inputs
        return self.uniform_inputs and basis.polynomial and n > 2 * basis.size + 1

    def _missing(self, basis: Basis) -> Floats:
        if not basis.nested:
            from scipy.linalg import null_space

            terms = self.orthonormal(self._expansion(basis))
            sizes = np.linalg.norm(terms, axis=1, keepdims=True)
            return np.asarray(null_space(terms / np.where(sizes > 0, sizes, 1)).T)
        if not isinstance(basis, Monomial) or basis.terms[0] == 0:
            return super()._missing(basis)
        # Powers of x without the constant lack the direction that sets f(0).
        lost = polynomials(np.array([-self._domain.middle / self._domain.half_width]), basis.size) / norms(
            basis.size
        )
        return lost / float(np.linalg.norm(lost))

    def _random_squares(self) -> Floats:
        orders = np.arange(max(self.target_sizes) + 1)[:, None]
        used = orders <= np.array(self.target_sizes)
        if self.panel.task == "classification":
            used[0] = False  # with a constant term, many targets would have one class everywhere
        total = norms(len(orders) - 1) ** 2 @ used
        return np.asarray(used / np.where(total > 0, total, 1))  # `check` refuses a target with no terms

    def _target(self, x: Floats) -> Floats:
        assert isinstance(self._formula, str)
        return evaluate(self._formula, self.in_domain(x))

    def _expand(self) -> tuple[Floats | None, Floats, bool]:
        """Return a fixed target's coefficients, its kinks and steps, and whether its series leaves a rest."""
        target, most = self._formula, max(self.model_size, SERIES_DEGREE)
        if isinstance(target, tuple):
            return np.array(target, float)[:, None], np.zeros(0), False
        if target == "legendre":
            return None, np.zeros(0), False
        evaluate(target, self._round_inputs())
        edges = _crowded(4 * most)
        found = self._breaks_of(f"target: {quote(target)}", partial(evaluate, target), most)
        coefficients, rest = series(self._target, 2 * np.union1d(edges, found) - 1, self.model_size, most)
        # The rest is scaled to the size of the polynomial whose place it takes.
        last = [rest / norms(len(coefficients))[-1]] if rest else []
        return np.append(coefficients, last)[:, None], found, bool(rest)


def _crowded(cells: int) -> Floats:
    """Return edges on [0, 1] that crowd towards its ends, as the roots of polynomials do."""
    edges: Floats = (1 - np.cos(np.linspace(0.0, np.pi, cells + 1))) / 2
    return edges
