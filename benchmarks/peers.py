"""The same simulations as people write them: one cell at a time, in batched NumPy or with scikit-learn.

A peer takes a panel's settings and a batch of data sets, and returns weights as (trials, fits, terms).
"""

import time
import warnings
from functools import partial

import numpy as np
import paths
from numpy.polynomial.legendre import legval, legvander
from sklearn.linear_model import BayesianRidge, RidgeCV

TRIALS = 2000
BATCH_VALUES = 3e7


def normal_equations(panel, z, y):
    gram = z.mT @ z + panel.lambda_[0] * np.eye(z.shape[2])
    return np.linalg.solve(gram, z.mT @ y[..., None]).mT


def one_svd(panel, z, y):
    """Ridge at every λ, or descent at every number of steps."""
    u, s, vt = np.linalg.svd(z, full_matrices=False)
    s = s[:, None]
    if panel.steps:
        filters = (1 - (1 - s**2 / z[0].size) ** np.array(panel.steps)[:, None]) / s
    else:
        filters = s / (s**2 + np.array(panel.lambda_)[:, None])
    return filters * (y[:, None] @ u) @ vt


def looped(fit, **fixed):
    """Make a peer of a function that fits one data set along a falling path of λ."""

    def peer(panel, z, y):
        lam = {"lam": np.array(panel.lambda_[::-1])} if panel.lambda_ else {}
        return np.array(list(map(partial(fit, **lam, **fixed), z, y)))

    return peer


def ridge_cv(z, y, lam, folds=None):
    return [RidgeCV(lam, fit_intercept=False, cv=folds).fit(z, y).coef_]


def holdout(z, y, lam):
    cut = len(y) * 4 // 5
    errors = np.square(paths.svd_ridge(z[:cut], y[:cut], lam) @ z[cut:].T - y[cut:]).sum(axis=1)
    return paths.svd_ridge(z, y, lam)[[errors.argmin()]]


def evidence(z, y, lam):
    return [BayesianRidge(fit_intercept=False).fit(z, y).coef_]


PEERS = {
    "per-cell NumPy": normal_equations,
    "batched SVD": one_svd,
    "lars_path": looped(paths.lars),
    "enet_path": looped(paths.coordinate_net),
    "L-BFGS-B": looped(paths.quasi_newton_bridge),
    "every subset": looped(paths.every_subset),
    "LogisticRegression": looped(paths.logistic, solver="newton-cholesky"),
    "RidgeCV": looped(ridge_cv),
    "RidgeCV, 10 folds": looped(ridge_cv, folds=10),
    "Ridge, held out": looped(holdout),
    "BayesianRidge": looped(evidence),
}


def simulate(peer, panel, n, qf, sigma2, trials, rng):
    """Return E_out of every trial and fit of one cell: exact, or for classes on a grid of 512 points."""
    top = max(qf, *panel.degree)
    squares = 1 / (2 * np.arange(top + 1) + 1)
    a = np.pad(rng.normal(size=(trials, qf + 1)), ((0, 0), (0, top - qf))) / np.sqrt(squares[: qf + 1].sum())
    x = rng.uniform(-1, 1, (trials, n))
    terms = legvander(x, max(panel.degree))
    y = legval(x, a.T[: qf + 1, :, None], tensor=False) + np.sqrt(sigma2) * rng.normal(size=x.shape)
    if classes := panel.task == "classification":
        grid = legvander(np.linspace(-1, 1, 512), top).T
        y, labels = np.sign(y), np.sign(a @ grid + np.sqrt(sigma2) * rng.normal(size=(trials, 512)))
        if panel.loss == "logistic":
            y[:, 0] = -y[:, 1]  # scikit-learn refuses a data set of one class
    errors = []
    for degree in panel.degree:
        w = peer(panel, np.ascontiguousarray(terms[..., : degree + 1]), y)
        if classes:
            errors.append(np.mean(w @ grid[: degree + 1] * labels[:, None] < 0, axis=2))
        else:
            beyond = a[:, degree + 1 :] ** 2 @ squares[degree + 1 :]
            errors.append(
                sigma2 + (w - a[:, None, : degree + 1]) ** 2 @ squares[: degree + 1] + beyond[:, None]
            )
    return np.hstack(errors)


def time_cell(name, panel, n, qf, sigma2):
    """Return the CPU seconds of one trial, and E_out of every trial and fit that was timed."""
    rng, trials = np.random.default_rng(0), 2
    most = int(np.clip(BATCH_VALUES / n / max(qf, *panel.degree), 2, TRIALS))
    while True:
        start = time.process_time()
        with warnings.catch_warnings(action="ignore"):
            errors = simulate(PEERS[name], panel, n, qf, sigma2, trials, rng)
        seconds = time.process_time() - start
        if trials == most or seconds > 0.25:
            return seconds / trials, errors
        trials = min(most, 10 * trials)
