"""A target given as a function: its values, and its Legendre series by adaptive Gauss quadrature.

Panels are halved until a polynomial matches f on each, which finds kinks and steps wherever they are. The
series is then a_q = (2q + 1)·E[f·L_q], and what lies beyond it is integrated, not subtracted.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from regcli.bases.formulas import value_of, with_limits
from regcli.bases.polynomials import polynomials
from regcli.config.entries import Supplied
from regcli.config.errors import InputError, quote
from regcli.config.formula import parse
from regcli.problems.legendre import gauss_rule, norms
from regcli.tables.table import Floats

# As a share of f's size: a few hundred roundings, above the noise of evaluating and summing it.
TOLERANCE = 1e-13
MOST_PANELS = 8192  # a step takes about 35, so this allows some 200 steps, and refuses a pole in a moment
LARGEST = 1e50  # the fourth power of an error, which its standard error needs, stays finite
# A panel's 13 Chebyshev points, with its ends, and the map to their last three Chebyshev coefficients.
_POINTS = np.cos(np.linspace(0, np.pi, 13))
_LAST = np.linalg.inv(np.polynomial.chebyshev.chebvander(_POINTS, 12))[-3:].T


def evaluate(target: str, x: Floats) -> Floats:
    """Return the values of a target, which is a formula or a user's Python function."""
    with np.errstate(all="ignore"):
        if isinstance(target, Supplied):
            values = with_limits(partial(_called, target), x)
        else:
            formula = parse(target)
            values = with_limits(lambda at: value_of(formula, {"x": at}), x)
    return checked(f"target: {quote(target)}", x, values)


def checked(subject: str, x: Floats, values: Floats) -> Floats:
    """Return a function's values at x, or raise InputError if one of them is not finite or is too large."""
    unusable = ~(np.abs(values) <= LARGEST)
    if unusable.any():
        raise _refusal(subject, f"is {values[unusable][0]:g} at x = {x[unusable][0]:g}")
    return values


def _refusal(subject: str, fault: str) -> InputError:
    return InputError(f"{subject} {fault}; change it, or the domain")


def _called(target: str, x: Floats) -> Floats:
    if (function := getattr(target, "object", None)) is None:
        raise InputError(f"target: {target} was a Python function; pass it to regcli.run again")
    try:
        values = np.asarray(function(x.flatten())).astype(float, casting="same_kind")
        return np.broadcast_to(values, x.size).reshape(x.shape)
    except Exception as error:
        raise InputError(
            f"target: {target} must turn an array of inputs into as many real numbers, "
            f"but gave {type(error).__name__}: {error}"
        ) from error


def breaks(
    subject: str, f: Callable[[Floats], Floats], place: Callable[[Floats], Floats], edges: Floats
) -> Floats:
    """Return the further edges that make f smooth on every panel.

    Edges are shares of the input's law, which `place` turns into x. `subject` names f in a refusal.
    """
    low, high = edges[:-1], edges[1:]  # the panels that are still to be tested
    added = [np.zeros(0)]
    peaks = []  # the largest |f| in each round of halving
    while len(low):
        middle, half = (low + high) / 2, (high - low) / 2
        values = f(place(np.clip(middle[:, None] + half[:, None] * _POINTS, 0, 1)))
        peaks.append(np.abs(values).max())
        rough = np.abs(values @ _LAST).max(axis=1) * half > TOLERANCE * peaks[0] / len(edges)
        rough &= half > 1e-15
        added.append(middle[rough])
        # After thirty halvings, |f| still grows only near a pole or a logarithm.
        unbounded = len(peaks) > 30 and peaks[-1] > 1.1 * peaks[-11]
        if unbounded or sum(map(len, added)) > MOST_PANELS:
            where = place(middle[np.abs(values).max(axis=1).argmax()])
            raise _refusal(subject, f"is unbounded, or varies too fast to integrate, near x = {where:.4g}")
        low, high = np.append(low[rough], middle[rough]), np.append(middle[rough], high[rough])
    return np.concatenate(added)


def series(f: Callable[[Floats], Floats], edges: Floats, degree: int, most: int) -> tuple[Floats, float]:
    """Expand f on [−1, 1]: whole if that takes at most `most` + 1 terms, and otherwise up to `degree`.

    Return the coefficients of L_0, L_1, …, and the root mean square of what they leave of f.
    """
    x, weights = gauss_rule(edges)
    weights = weights / 2  # so that a sum is a mean over [−1, 1]
    values, terms = f(x), polynomials(x, most)
    rounding = TOLERANCE * np.sqrt(weights @ values**2)
    coefficients = (weights * values) @ terms / norms(most) ** 2
    coefficients[np.abs(coefficients) * norms(most) <= rounding / 10] = 0.0

    def rest(last: int) -> float:
        return float(np.sqrt(weights @ (values - terms[:, : last + 1] @ coefficients[: last + 1]) ** 2))

    if rest(most) <= rounding:
        return coefficients[: np.flatnonzero(coefficients).max(initial=0) + 1], 0.0
    return coefficients[: degree + 1], rest(degree)
