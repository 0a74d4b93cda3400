"""Forward selection of squares, cubes and products, to add to a linear model.

A candidate c is ranked by its score (cᵀr)²/cᵀWc against the residuals r, which two matrix products give for
all pairs of inputs. The best are then added one by one while Rao's score test passes a Bonferroni bound.
W is 1 for squared loss and p·(1 − p) for logistic loss.
"""

import math
from functools import reduce

import numpy as np

from regcli.config.fit import FitSettings
from regcli.fitting.schema import Rows
from regcli.fitting.terms import Monomial
from regcli.learners.base import Data
from regcli.learners.registry import make_learner
from regcli.tables.table import Floats, Ints

# These bound the time. Each round ranks all candidates, at rows × factors², and tests only the shortlist.
MOST_ROWS, MOST_FACTORS, SHORTLIST, ROUNDS = 4000, 120, 24, 3
_NO_RESIDUAL = 1e-9  # of a sum of squares: the rest is rounding, or the ridge that keeps `residuals` defined


def standardised(x: Floats) -> Floats:
    """Return z-scores, with 0 for a missing value and for a constant column."""
    gaps = np.isnan(x)
    z = np.where(gaps, 0, x)
    z /= np.maximum(np.abs(z).max(axis=0), 1e-300)
    z -= z.sum(axis=0) / np.maximum(len(x) - gaps.sum(axis=0), 1)
    z[gaps] = 0
    spread = np.sqrt(np.einsum("ij,ij->j", z, z) / len(z))
    z /= np.where(spread > 1e-14, spread, np.inf)  # the mean of values up to 1 is rounded by a few ε
    return z


def linear_terms(z: Floats, y: Floats, most: int = 300) -> tuple[Floats, Ints]:
    """Return a constant and the inputs most correlated with y, and their places.

    Four rows a term leave most of the noise in the residuals, and `most` terms bound the time.
    """
    used = np.sort(np.argsort(-np.square(y.T @ z).sum(axis=0), kind="stable")[: min(len(z) // 4, most)])
    return np.c_[np.ones(len(z)), z[:, used]], used


def coefficients(terms: Floats, y: Floats) -> Floats:
    """Return rough least-squares weights. A ridge far above rounding keeps collinear terms defined."""
    gram = terms.T @ terms
    return np.asarray(np.linalg.solve(gram + 1e-10 * gram.max() * np.eye(len(gram)), terms.T @ y), float)


def residuals(terms: Floats, y: Floats) -> Floats:
    return y - terms @ coefficients(terms, y)


def bound(factors: int) -> float:
    """Return the χ² that the best of all the candidates passes by chance about once in ten.

    χ² of one degree passes 2·log m + 2 with a chance of about 0.1/m, and there are m candidates.
    """
    return 2 * math.log(max(factors, 1) * (factors + 3) / 2) + 2


def select_products(rows: Rows, partners: Ints, most: int, loss: str) -> list[Monomial]:
    """Return at most `most` monomials, in order of degree. A cube brings its square."""
    rows = rows[:: math.ceil(len(rows) / MOST_ROWS)]
    z, chosen, outputs = standardised(rows.x), list[Monomial](), rows.y.shape[1]
    rounds = ROUNDS if outputs == 1 else 1
    for y in rows.y.T[:, :, None]:
        y = y if loss == "logistic" else standardised(y)
        linear, own = linear_terms(z, y)[0], list[Monomial]()
        for turn in range(1, rounds + 1):
            room = math.ceil(most * turn / (rounds * outputs)) - len(own)
            terms = np.column_stack([linear, *_columns(z, own)])
            if not (found := _best(z[:, : len(partners)], terms, y, partners, room, loss)):
                break
            own += found
        chosen += own
    closed = dict.fromkeys(each for term in chosen for each in (term[:2], term))
    return sorted(list(closed)[:most], key=lambda term: (len(term), term))


def _columns(z: Floats, monomials: list[Monomial]) -> list[Floats]:
    return [reduce(np.multiply, (z[:, each] for each in term)) for term in monomials]


def _pearson_residuals(terms: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Return (y − p)/√W for a lightly penalised logistic fit and y of 0 or 1, and √W."""
    default = FitSettings(lambda_=(1.0,))
    data = Data(terms[None], y.T, np.ones(terms.shape[1]), len(y))
    mean = np.tanh(make_learner(default.learner[0], default, "logistic").path(data).predict(data.z)[0].T / 2)
    # The floor keeps one confident mistake from passing the test alone.
    root = np.sqrt(np.maximum((1 - mean**2) / 4, 0.01))
    return (y - mean) / 2 / root, root


def _best(z: Floats, terms: Floats, y: Floats, partners: Ints, room: int, loss: str) -> list[Monomial]:
    """Add candidates to these terms one by one, each made orthogonal to those before it."""
    y, root = _pearson_residuals(terms, y) if loss == "logistic" else (y, np.ones_like(y))
    terms = terms * root
    left = residuals(terms, y)[:, 0]
    if not (shortlist := _shortlist(z, left * root[:, 0], root[:, 0] ** 2, partners)):
        return []
    columns = np.column_stack(_columns(z, shortlist)) * root
    sizes, columns = np.square(columns).sum(axis=0), residuals(terms, columns)
    found: list[Monomial] = []
    while len(found) < room and (spare := len(y) - terms.shape[1] - len(found) - 1) > 0:
        norms, total = np.square(columns).sum(axis=0), left @ left
        gains = np.square(left @ columns) / np.where(norms > _NO_RESIDUAL * sizes, norms, np.inf)
        best = int(gains.argmax())
        if total < _NO_RESIDUAL * len(y):
            break
        score = gains[best] if loss == "logistic" else -spare * math.log(max(1 - gains[best] / total, 1e-300))
        if not score > bound(z.shape[1]):
            break
        found.append(shortlist[best])
        unit = columns[:, best] / math.sqrt(norms[best])
        left, columns = left - unit * (unit @ left), columns - np.outer(unit, unit @ columns)
    return found


def _shortlist(z: Floats, r: Floats, weights: Floats, partners: Ints) -> list[Monomial]:
    """Return the products of pairs, squares among them, and the cubes that have the highest scores."""
    inputs, squares = np.arange(z.shape[1]), z * z
    if len(inputs) > MOST_FACTORS:
        # A factor of a product that was left out makes the residuals larger where it is large itself.
        hints = np.maximum(*(np.abs(standardised(each[:, None])[:, 0] @ squares) for each in (r, r * r)))
        inputs = np.sort(np.argsort(-hints, kind="stable")[:MOST_FACTORS])
        z, squares = z[:, inputs], squares[:, inputs]
    weighted = z * np.sqrt(weights)[:, None]
    means = weighted.T @ weighted
    weighted *= z
    spreads = weighted.T @ weighted - means**2 / weights.sum()
    pairs = np.square((z * r[:, None]).T @ z) / np.where(spreads > _NO_RESIDUAL * len(z), spreads, np.inf)
    pairs[inputs < partners[inputs, None]] = 0
    cubes = squares * z
    cubes -= z * (np.einsum("ij,ij->j", cubes, z) / len(z))
    alone = np.square(r @ cubes) / np.maximum(weights @ cubes**2, 1e-9) * (partners[inputs] == inputs)
    scores = np.c_[pairs, alone]
    best = np.argsort(-scores, axis=None, kind="stable")[: min(SHORTLIST, np.count_nonzero(scores))]
    names = inputs.tolist()
    places = (divmod(at, len(names) + 1) for at in best.tolist())
    return [(names[i], names[j]) if j < len(names) else (names[i],) * 3 for i, j in places]
