"""Ordinary requests drawn at random, each timed against a plain NumPy or scikit-learn loop at equal error.

    python benchmarks/random_requests.py [--seed 0] [--count 40] [--only 3,17]

The loop draws one data set at a time, and fits a whole grid of strengths with one SVD or one call of
scikit-learn's path function. It is timed on a few cells of the table, for a moment each, and then charged
for the trials that would match regcli's standard error, in every cell. A few trials rarely show a heavy tail,
which favours the loop. Both run in this process on one thread, without figures. The last column checks that
both did the same experiment: it is the largest gap between their estimates, in standard errors.

Neither side can shorten a tree's own `fit` and `predict`, so a second ratio leaves those out of both.
"""

import argparse
import time
import warnings
from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander
from sklearn.linear_model import LogisticRegression, enet_path
from sklearn.tree import DecisionTreeRegressor
from threadpoolctl import threadpool_limits

import regcli

COMMANDS = (
    "twolearners",
    "heatmap",
    "lambda-sweep",
    "degree-sweep",
    "learning-curve",
    "bias-variance",
    "early-stopping",
    "select",
)
SELECTORS = ("holdout", "cv", "oracle")
TEST_POINTS, TIMED_CELLS, SECONDS_A_CELL, LEAST_TRIALS = 1000, 3, 0.15, 12
# The loop need not match an error below this share of the value, such as the 0 of an exact formula.
FINEST = 1e-3


class TimedTree(DecisionTreeRegressor):
    seconds = 0.0  # that all such trees have spent in scikit-learn's own code

    def fit(self, x, y):
        return self._timed(super().fit, x, y)

    def predict(self, x):
        return self._timed(super().predict, x)

    @staticmethod
    def _timed(method, *arguments):
        start = time.process_time()
        result = method(*arguments)
        TimedTree.seconds += time.process_time() - start
        return result


def clocks():
    """Return the CPU time so far, with and without the trees' own."""
    return time.process_time() - np.array([0, TimedTree.seconds])


@dataclass
class Request:
    command: str
    kind: str  # ridge, lasso, elastic-net, descent, logistic or tree
    settings: dict
    strengths: np.ndarray

    @property
    def size_key(self):
        return "features" if "features" in self.settings else "degree"


def draw_request(rng):
    def one_of(*options):
        return options[rng.integers(len(options))]

    command, many_inputs = one_of(*COMMANDS), one_of(False, True)
    size = one_of(10, 20, 50, 100) if many_inputs else one_of(3, 5, 10)
    n = one_of(size // 2 + 10, 2 * size, 4 * size) if many_inputs else size * one_of(6, 10)
    kinds = ["ridge", "ridge", "lasso", "elastic-net"]
    if command in ("lambda-sweep", "learning-curve", "degree-sweep"):
        kinds.append("logistic")
    if command in ("lambda-sweep", "learning-curve", "bias-variance"):
        kinds.append("tree")
    kind = "descent" if command == "early-stopping" else one_of(*kinds)

    sweeps = command in ("lambda-sweep", "select")
    strengths = np.geomspace(0.1, 100, one_of(10, 25)).round(4) if sweeps else np.array([one_of(0.3, 1, 5)])
    settings = {"learner": kind, "n": n, "sigma2": one_of(0.1, 0.5, 1)}
    if kind == "descent":
        strengths = np.array([1, 3, 10, 30, 100, 300, 1000])
        settings |= {"steps": strengths.tolist(), "lambda_": 0, "rate": 0.02}
    elif kind == "tree":
        strengths = np.arange(1, 7) if sweeps else np.array([3])
        settings |= {"learner": TimedTree, "params": {"max_depth": strengths.tolist()}}
    else:
        settings["lambda_"] = strengths.tolist()
    if kind == "logistic":
        settings |= {"learner": "ridge", "task": "classification", "loss": "logistic"}

    sizes = [size]
    if command in ("twolearners", "heatmap"):
        sizes = [max(1, size // 5), size]
    elif command == "degree-sweep":
        sizes = list(range(1, size + 1, 1 + size // 50))
    if many_inputs:
        settings |= {"features": sizes, "relevant": one_of(5, size)}
    else:
        settings |= {"target": "legendre", "qf": one_of(5, 15)} | (
            {} if kind == "tree" else {"degree": sizes}
        )

    if command == "heatmap":
        settings |= {"n": list(range(n, n + 50, 5)), "sigma2": [0.1, 0.25, 0.5, 1, 1.5, 2]}
    elif command == "learning-curve":
        settings["n"] = np.geomspace(n // 2, 5 * n, 10).round().astype(int).tolist()
    elif command == "select":
        settings["selector"] = ",".join(SELECTORS)
    return Request(command, kind, settings, strengths)


class DataSet:
    """One random target, and training points from it."""

    def __init__(self, request, rng, n, sigma2, size):
        self.request, self.rng, self.sigma2 = request, rng, sigma2
        self.many_inputs = request.size_key == "features"
        top = request.settings["relevant" if self.many_inputs else "qf"]
        orders = np.arange(max(size, top) + 1)
        self.squares = np.ones(len(orders)) if self.many_inputs else 1 / (2 * orders + 1)
        used = (orders <= top) & (orders >= (self.many_inputs or request.kind == "logistic"))
        self.target = used * rng.normal(size=len(orders)) / np.sqrt(used @ self.squares)
        self.z, self.y = self.points(n)

    def points(self, count):
        if self.many_inputs:
            z = self.rng.normal(size=(count, len(self.target)))
            z[:, 0] = 1
        else:
            z = legvander(self.rng.uniform(-1, 1, count), len(self.target) - 1)
        y = z @ self.target + np.sqrt(self.sigma2) * self.rng.normal(size=count)
        return z, np.sign(y) if self.request.kind == "logistic" else y

    def weights(self, z, y):
        """Return the fits at every strength, (terms, strengths). With many inputs the intercept is free."""
        if not self.many_inputs:
            return linear_fits(self.request, z, y)
        centre = z[:, 1:].mean(axis=0)
        slopes = linear_fits(self.request, z[:, 1:] - centre, y - y.mean())
        return np.vstack([y.mean() - centre @ slopes, slopes])

    def e_out(self, size):
        request, terms = self.request, slice(size + 1)
        if request.kind not in ("tree", "logistic"):
            errors = np.tile(self.target[:, None], len(request.strengths))
            errors[terms] -= self.weights(self.z[:, terms], self.y)
            return self.sigma2 + self.squares @ errors**2
        z, y = self.points(TEST_POINTS)
        if request.kind == "tree":
            inputs = slice(1, size + 1)
            trees = (TimedTree(max_depth=depth) for depth in request.strengths)
            fits = np.array([tree.fit(self.z[:, inputs], self.y).predict(z[:, inputs]) for tree in trees])
            return self.sigma2 + np.square(fits - z @ self.target).mean(axis=1)
        if len(set(self.y)) == 1:
            return np.full(len(request.strengths), np.mean(y != self.y[0]))
        inputs, errors = slice(int(self.many_inputs), size + 1), []
        for lam in request.strengths:
            model = LogisticRegression(C=1 / lam, fit_intercept=self.many_inputs)
            errors.append(1 - model.fit(self.z[:, inputs], self.y).score(z[:, inputs], y))
        return np.array(errors)

    def selected(self, size):
        """Return E_out for the choice of each of `SELECTORS`."""
        z, rows, e_out = self.z[:, : size + 1], np.arange(len(self.y)), self.e_out(size)

        def squared_errors(held):
            weights = self.weights(np.delete(z, held, axis=0), np.delete(self.y, held))
            return np.square(z[held] @ weights - self.y[held, None]).sum(axis=0)

        holdout = squared_errors(rows[-round(len(rows) / 5) :])
        folds = sum(map(squared_errors, np.array_split(rows, 10)))
        return e_out[[holdout.argmin(), folds.argmin(), e_out.argmin()]]


def linear_fits(request, z, y):
    strengths = request.strengths
    if request.kind in ("lasso", "elastic-net"):
        share = 1 if request.kind == "lasso" else 0.5
        alphas = strengths * (2 - share) / (2 * len(y))
        return enet_path(z, y, l1_ratio=share / (2 - share), alphas=alphas[::-1])[1][:, ::-1]
    if request.kind == "ridge" and len(strengths) == 1:
        return np.linalg.solve(z.T @ z + strengths[0] * np.eye(z.shape[1]), z.T @ y)[:, None]
    u, s, vt = np.linalg.svd(z, full_matrices=False)
    s = s[:, None]
    if request.kind == "ridge":
        filters = s / (s**2 + strengths)
    else:
        filters = (1 - (1 - request.settings["rate"] / len(y) * s**2) ** strengths) / np.maximum(s, 1e-12)
    return vt.T @ (filters * (y @ u)[:, None])


def one_trial(request, rng, n, sigma2, size):
    """Return the main estimate of each row that shares this cell."""
    data = DataSet(request, rng, n, sigma2, size)
    if request.command in ("twolearners", "heatmap"):
        both = np.concatenate([data.e_out(each) for each in request.settings[request.size_key]])
        return np.diff(both) if request.command == "heatmap" else both
    return data.selected(size) if request.command == "select" else data.e_out(size)


def cells_of(request, tables):
    """Return the main estimates and their errors, by N, σ² and the model's size."""
    measure = "overfit" if request.command == "heatmap" else "e_out"
    table = next(table for table in tables.values() if f"{measure}_se" in table)
    largest = max(request.settings.get(request.size_key, [1]))
    sizes = table[request.size_key] if request.command == "degree-sweep" else [largest] * len(table["n"])
    cells = {}
    for row, cell in enumerate(zip(table["n"], table["sigma2"], sizes, strict=True)):
        cells.setdefault(cell, []).append((table[measure][row], table[f"{measure}_se"][row]))
    return {cell: np.array(rows).T for cell, rows in cells.items()}


def loop_cost(request, cells, rng):
    """Return the `clocks` that the loop needs for the whole table, and its largest gap from regcli."""
    usable = [cell for cell, (_, se) in cells.items() if np.isfinite(se).any()]
    seconds, gap = [], 0.0
    for place in np.unique(np.linspace(0, len(usable) - 1, 2 * TIMED_CELLS + 1).round()[1::2].astype(int)):
        (value, se), trials, start = cells[usable[place]], [], clocks()
        while len(trials) < LEAST_TRIALS or (clocks() - start)[0] < SECONDS_A_CELL:
            trials.append(one_trial(request, rng, *usable[place]))
        each = (clocks() - start) / len(trials)
        variance = np.var(trials, axis=0, ddof=1)
        seconds.append(each * np.nanmedian(variance / np.maximum(se, FINEST * np.abs(value)) ** 2))
        errors = np.sqrt(se**2 + variance / len(trials))
        gap = max(gap, np.nanmax(np.abs(np.mean(trials, axis=0) - value) / errors))
    return len(cells) * np.mean(seconds, axis=0), gap


def described(request):
    def short(value):
        return f"{value[0]}…{value[-1]} ({len(value)})" if len(np.shape(value)) and len(value) > 2 else value

    shown = {key: value for key, value in request.settings.items() if key not in ("learner", "selector")}
    return " ".join([request.command, request.kind, *(f"{key}={short(each)}" for key, each in shown.items())])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=40)
    parser.add_argument("--only", type=lambda text: set(map(int, text.split(","))), help="request numbers")
    options = parser.parse_args()
    rng, ratios = np.random.default_rng(options.seed), []
    requests = [draw_request(rng) for _ in range(options.count)]
    regcli.run("lambda-sweep", trials=64, jobs=1)  # so that imports are not timed
    print(" #  regcli s    loop s    ratio  no trees   gap  request")
    for number, request in enumerate(requests):
        if options.only and number not in options.only:
            continue
        start = clocks()
        tables = regcli.run(request.command, jobs=1, **request.settings).tables
        ours = clocks() - start
        theirs, gap = loop_cost(request, cells_of(request, tables), np.random.default_rng(number))
        ratios.append(theirs / ours)
        times = f"{ours[0]:9.2f} {theirs[0]:9.2f} {ratios[-1][0]:8.1f} {ratios[-1][1]:9.1f}"
        print(f"{number:2} {times} {gap:5.1f}  {described(request)}", flush=True)
    slow, slow_without = (np.array(ratios) < 2).sum(axis=0)
    print(f"The median ratio is {np.median(ratios, axis=0)[0]:.1f}, and {slow} of {len(ratios)} are below 2.")
    print(f"Without the trees' own time, {slow_without} are.")


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        main()
