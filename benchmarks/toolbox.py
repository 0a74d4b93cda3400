"""Bases, information criteria and grids of folds, against the same simulations in batched NumPy.

A peer returns E_out as (trials, rows of regcli's table), and is charged the trials that give the same median
standard error. By command line it is also charged for starting and for one plain figure. The target is
sin(πx) throughout.
"""

import sys
import time
from functools import partial

import numpy as np
from clock import ONE_FIGURE, command_line, cost_of, from_python
from numpy.polynomial.legendre import legvander
from problems import ridge
from scipy.interpolate import CubicSpline

SIGMA2, LAMBDAS = 0.1, np.geomspace(0.01, 100, 21)
# The peer's variance needs as many trials as regcli takes, since a few rare choices carry much of it.
PEER_TRIALS, BATCH = 2048, 128
GRID = (np.arange(256) + 0.5) / 128 - 1


def bumps(count, x):
    centres = np.linspace(-1, 1, count)
    terms = np.exp(-np.square((x[..., None] - centres) / (centres[1] - centres[0])) / 2)
    return np.concatenate([np.ones_like(terms[..., :1]), terms], axis=-1)


def spline(degree, x):
    """These terms span regcli's natural splines, so least squares gives the same fit."""
    return CubicSpline(np.linspace(-1, 1, degree + 1), np.eye(degree + 1), bc_type="natural")(x)


def data(rng, trials, n):
    x = rng.uniform(-1, 1, (trials, n))
    return x, np.sin(np.pi * x) + SIGMA2**0.5 * rng.normal(size=x.shape)


def e_out(weights, terms):
    return SIGMA2 + np.square(weights @ terms(GRID).T - np.sin(np.pi * GRID)).mean(axis=-1)


def sweep(terms, lambdas, n, rng, trials):
    x, y = data(rng, trials, n)
    return e_out(ridge(terms(x), y, lambdas), terms)


def bic(most, n, rng, trials):
    """One QR factorisation serves every degree."""
    x, y = data(rng, trials, n)
    q, r = np.linalg.qr(legvander(x, most))
    projections, sizes = (y[:, None] @ q)[:, 0], np.arange(1, most + 2)
    rss = np.square(y).sum(axis=1, keepdims=True) - np.cumsum(projections**2, axis=1)
    chosen = np.argmin(n * np.log(rss / n) + sizes * np.log(n), axis=1)
    weights = np.linalg.solve(r, np.where(sizes <= chosen[:, None] + 1, projections, 0)[..., None]).mT
    return e_out(weights, partial(legvander, deg=most))


def cross_validation(degree, counts, n, rng, trials):
    x, y = data(rng, trials, n)
    z, choices = legvander(x, degree), []
    for count in counts:
        errors = 0
        for held in np.array_split(np.arange(n), count):
            weights = ridge(np.delete(z, held, axis=1), np.delete(y, held, axis=1), LAMBDAS)
            errors += np.square(weights @ z[:, held].mT - y[:, None, held]).sum(axis=2)
        choices.append(errors.argmin(axis=1))
    weights = np.take_along_axis(ridge(z, y, LAMBDAS), np.transpose(choices)[..., None], axis=1)
    return e_out(weights, partial(legvander, deg=degree))


def jobs():
    """Yield what is timed, its command and settings, and its peer."""
    penalised = {"lambda": "log:0.01:100:21"}
    for n, size in (40, 8), (1000, 24):
        settings = {"n": n, "degree": size, "basis": "gaussian"} | penalised
        yield (
            f"{size} bumps, N = {n}",
            "lambda-sweep",
            settings,
            partial(sweep, partial(bumps, size), LAMBDAS, n),
        )
    for n, size in (100, 4), (1000, 24):
        settings = {"n": n, "degree": size, "basis": "spline", "lambda": 0}
        peer = partial(sweep, partial(spline, size), np.zeros(1), n)
        yield f"a spline of {size + 1} knots, N = {n}", "learning-curve", settings, peer
    for n, size in (100, 6), (1000, 24):
        settings = {"n": n, "degree": f"0:{size}", "lambda": 0, "selector": "bic"}
        yield f"BIC, degrees to {size}, N = {n}", "select", settings, partial(bic, size, n)
    for n, size in (40, 8), (400, 24):
        settings = {"n": n, "degree": size, "selector": "cv", "folds": "2,5,10,20"} | penalised
        peer = partial(cross_validation, size, (2, 5, 10, 20), n)
        yield f"2 to 20 folds, H{size}, N = {n}", "select", settings, peer


def rows():
    start_up = cost_of([sys.executable, "-c", ONE_FIGURE]).cpu
    for what, experiment, settings, peer in jobs():
        settings |= {"target": "sin", "sigma2": SIGMA2, "jobs": 1}
        from_python(experiment, settings | {"trials": 32})  # for the imports
        inside, table = from_python(experiment, settings)
        rng, start = np.random.default_rng(1), time.process_time()
        errors = np.vstack([peer(rng, BATCH) for _ in range(PEER_TRIALS // BATCH)])
        seconds, se = time.process_time() - start, errors.std(axis=0, ddof=1) / PEER_TRIALS**0.5
        theirs = seconds * np.median(np.sort(se) / np.sort(table["e_out_se"])) ** 2
        combined = np.hypot(se, table["e_out_se"])
        assert (np.abs(errors.mean(axis=0) - table["e_out"]) < 5 * combined).all(), f"{what}: they disagree"
        whole = cost_of(command_line(experiment, settings), repeats=2).cpu
        yield f"{what}: CPU s", whole, "batched NumPy", theirs + start_up
        yield f"{what}: CPU s in Python", max(inside, 0.01), "batched NumPy", theirs
