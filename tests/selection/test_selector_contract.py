"""Every selector against its definition, written out for one data set at a time."""

import numpy as np
import pytest
from pytest import approx

import regcli
from regcli.config.catalogue import SELECTORS, offered_in_fit
from regcli.config.learner import LearnerSettings
from regcli.learners.base import Data
from regcli.learners.registry import make_learner
from regcli.selection.batch import Batch
from regcli.selection.registry import make_selector
from regcli.selection.simulated import outcomes

N, DEGREES, LAMBDAS = 23, (1, 3, 6), (0.05, 0.5, 5.0)
FITS = [(degree, lam) for degree in DEGREES for lam in LAMBDAS]
ROWS, GRID = np.arange(N), np.linspace(-1, 1, 101)
SIZES = {"validation_size": 7, "folds": 4, "": None}


class Ridge:
    """One fit to one data set, from the normal equations."""

    def __init__(self, x, y, degree, lam):
        self.y, self.lam, self.degree = y, lam, degree
        self.z = np.polynomial.legendre.legvander(x, degree)
        self.mse = np.mean((self.z @ self.weights(ROWS) - y) ** 2)
        self.d = np.trace(self.z @ np.linalg.solve(self.z.T @ self.z + lam * np.eye(degree + 1), self.z.T))

    def weights(self, rows):
        z = self.z[rows]
        return np.linalg.solve(z.T @ z + self.lam * np.eye(self.degree + 1), z.T @ self.y[rows])

    def errors(self, parts):
        return [(self.z[part] @ self.weights(np.delete(ROWS, part)) - self.y[part]) ** 2 for part in parts]

    def held_out(self, parts):
        return np.concatenate(self.errors(parts)).mean()

    def e_out(self, rows=ROWS):
        return np.mean((np.polynomial.legendre.legval(GRID, self.weights(rows)) - np.sin(3 * GRID)) ** 2)

    def deviance_of_evidence(self):
        shape = np.eye(N) + self.z @ self.z.T / self.lam
        return N * np.log(self.y @ np.linalg.solve(shape, self.y)) + np.linalg.slogdet(shape)[1]


FOLDS = np.array_split(ROWS, 4)
# What each selector minimises, and whether that is its own estimate. A new selector needs a line here.
DEFINITIONS = {
    "holdout": (lambda fit: fit.held_out([ROWS[-7:]]), True),
    "holdout-no-refit": (lambda fit: fit.held_out([ROWS[-7:]]), True),
    "cv": (lambda fit: fit.held_out(FOLDS), True),
    "one-se": (lambda fit: fit.held_out(FOLDS), True),
    "loo": (lambda fit: fit.held_out(ROWS[:, None]), True),
    "evidence": (Ridge.deviance_of_evidence, False),
    "aic": (lambda fit: N * np.log(fit.mse) + 2 * fit.d, False),
    "bic": (lambda fit: N * np.log(fit.mse) + fit.d * np.log(N), False),
    "gcv": (lambda fit: fit.mse / (1 - fit.d / N) ** 2, True),
    "in-sample": (lambda fit: fit.mse, True),
    "oracle": (Ridge.e_out, False),
}


def by_hand(name, fits):
    """Return the place of the choice, and every fit's score."""
    scores = np.array([DEFINITIONS[name][0](fit) for fit in fits])
    best = scores.argmin()
    if name != "one-se":
        return best, scores
    means = np.array([each.mean() for each in fits[best].errors(FOLDS)])
    se = np.sqrt(np.average((means - scores[best]) ** 2, weights=list(map(len, FOLDS))) / 3)
    within = np.flatnonzero(scores <= scores[best] + se)
    return min(within, key=lambda place: (fits[place].degree, -fits[place].lam)), scores


def measure(batches):
    tested = [np.polynomial.legendre.legvander(GRID[None], degree) for degree in DEGREES]
    misses = np.hstack([each.path.predict(z) for each, z in zip(batches, tested, strict=True)]) - np.sin(
        3 * GRID
    )
    return {"e_out": np.mean(misses**2, axis=2), "fault": np.hstack([each.path.fault for each in batches])}


@pytest.fixture(scope="module")
def sets():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (12, N))
    return x, np.sin(3 * x) + 0.6 * rng.normal(size=x.shape)


@pytest.mark.parametrize("name", SELECTORS)
def test_in_a_simulation(name, sets):
    x, y = sets
    learner = make_learner("ridge", LearnerSettings(lambda_=LAMBDAS), "squared")
    batches = [
        Batch(learner, Data(np.polynomial.legendre.legvander(x, degree), y, np.ones(degree + 1), N))
        for degree in DEGREES
    ]
    found = outcomes([make_selector(name, SIZES[SELECTORS[name].reads])], batches, measure)
    for trial in range(len(x)):
        fits = [Ridge(x[trial], y[trial], *fit) for fit in FITS]
        index, scores = by_hand(name, fits)
        e_out = fits[index].e_out(ROWS[:-7] if name == "holdout-no-refit" else ROWS)
        e_val = scores[index] if DEFINITIONS[name][1] else np.nan
        expected = [index, e_out, e_val, e_out - e_val, e_out - min(fit.e_out() for fit in fits)]
        keys = "index", "e_out", "e_val", "optimism", "regret"
        assert [found[key][trial, 0] for key in keys] == approx(expected, nan_ok=True)


@pytest.mark.parametrize("name", offered_in_fit(SELECTORS))
def test_on_a_file(name, sets):
    """The Legendre terms are given as columns, and nothing is scaled or shuffled."""
    key = SELECTORS[name].reads
    settings = {"selector": name, "lambda_": LAMBDAS, "degree": 1, "scale": "none", "intercept": "penalised"}
    settings |= {"shuffle": False, "folds_by": "rows"} | ({key: SIZES[key]} if key else {})
    for x, y in zip(*(each[:3] for each in sets), strict=True):
        fits = [Ridge(x, y, 6, lam) for lam in LAMBDAS]
        chosen = fits[by_hand(name, fits)[0]]
        run = regcli.fit(chosen.z[:, 1:], y, **settings)
        assert run.model.predict(chosen.z[:, 1:]) == approx(chosen.z @ chosen.weights(ROWS))


@pytest.mark.parametrize("learner", ["subset", "sklearn.tree.DecisionTreeRegressor"])
def test_a_criterion_refuses_a_learner_without_effective_parameters(learner, sets):
    with pytest.raises(regcli.InputError, match="bic needs the effective number of parameters"):
        regcli.run("select", selector="bic", learner=learner, trials=64, jobs=1)
    with pytest.raises(regcli.InputError, match="bic needs the effective number of parameters"):
        regcli.fit(sets[0].T, sets[1][0], selector="bic", learner=learner)
