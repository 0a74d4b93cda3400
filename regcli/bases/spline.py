"""A natural cubic spline: cubic between its knots, with two continuous derivatives, and straight beyond them.

The first term is the line, with the domain mapped onto [−1, 1]. The others are curved, and are scaled so that
the sum of their squared weights is proportional to ∫f″². Ridge on them is therefore a smoothing spline. They
are orthogonal at the knots and come smoothest first (the basis of Demmler and Reinsch, 1975).
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from regcli.bases.base import Basis
from regcli.tables.table import Floats

# The root mean square of the first curved term at the knots. It is about that of L_2 where the line is L_1,
# so that one λ means much the same for splines and polynomials.
LEADING_SIZE = 0.45


class Spline(Basis):
    """It has `size` + 1 knots, at evenly spaced quantiles of the input, with both ends included."""

    unit = "spline"
    smooths = True

    def expand(self, x: Floats) -> Floats:
        line = self.domain.standardised(x)
        if self.size < 2:
            return line[..., None][..., : self.size]
        inside = np.clip(line, -1, 1)
        curved = self._curves(inside)
        if (line != inside).any():
            curved += (line - inside)[..., None] * self._curves(inside, 1)
        return np.concatenate([line[..., None], curved], axis=-1)

    def describe(self) -> str:
        return f"{self.size + 1} knots" if self.size else "a constant"

    @classmethod
    def axis_label(cls) -> str:
        return "Spline terms (knots − 1)"

    @cached_property
    def _curves(self) -> Callable[..., Any]:
        """The curved terms on [−1, 1], as a function of the input and the order of the derivative."""
        from scipy.interpolate import CubicSpline, make_interp_spline

        quantiles = self.domain.standardised(np.array(self.domain.quantiles))
        knots = np.interp(np.linspace(0, 1, self.size + 1), np.linspace(0, 1, len(quantiles)), quantiles)
        # f″ is linear between the knots and 0 at the ends. With its values s at the inner knots,
        # ∫f″² = sᵀ·roughness·s (Green and Silverman, 1994, section 2.1).
        gaps = np.diff(knots)
        roughness = np.diag(gaps[:-1] + gaps[1:]) / 3 + (np.diag(gaps[1:-1], 1) + np.diag(gaps[1:-1], -1)) / 6
        second_derivatives = np.pad(np.linalg.inv(np.linalg.cholesky(roughness)).T, ((1, 1), (0, 0)))
        values = make_interp_spline(knots, second_derivatives, k=1).antiderivative(2)(knots)
        line = np.linalg.qr(np.vander(knots, 2))[0]
        shapes, sizes, _ = np.linalg.svd(values - line @ (line.T @ values), full_matrices=False)
        # The sign of a singular vector is arbitrary, and a saved model needs the same one everywhere.
        signs = np.sign(np.exp(knots) @ shapes**3)
        scales = signs * sizes / sizes[0] * LEADING_SIZE * np.sqrt(len(knots))
        curves: Callable[..., Any] = CubicSpline(knots, shapes * scales, bc_type="natural")
        return curves
