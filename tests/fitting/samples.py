"""Small seeded data, and short ways to fit it, that several files of tests share."""

import numpy as np

import regcli

rng = np.random.default_rng(4)
A, B, C, NOISE = rng.normal(size=(4, 100)).round(3)
X, Y, LEVEL = np.c_[A, B, C], (2 * A - B + NOISE).round(2), rng.integers(4, size=100)
INPUTS, KIND = {"a": A, "b": B, "c": C}, np.array([*"pqrs"])[LEVEL]
IN_ORDER = {"folds": 4, "shuffle": False}


def orthogonal(rows, count):
    """Return columns with mean 0, variance 1 and no correlation at all, so that shares are exact."""
    values = np.random.default_rng(0).normal(size=(rows, count))
    return np.linalg.qr(values - values.mean(axis=0)).Q.T * rows**0.5


U, V, W, E = orthogonal(1000, 4)


def fit_of(inputs, y, **settings):
    return regcli.fit(inputs if isinstance(inputs, dict) else np.transpose(inputs), y, **settings)


def said(run, column="verdict"):
    return run.tables["diagnosis"][column].item()


def answers(run):
    """Return the error under each question that is shown, by its kind."""
    table = run.tables["new-rows"]
    return dict(zip(table["kind"].tolist(), table["e_new"].tolist(), strict=True))


def chosen(run, column):
    return run.tables["fit"][column][run.tables["fit"]["chosen"]].item()
