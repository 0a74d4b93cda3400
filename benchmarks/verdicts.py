"""How often `regcli fit` gives each verdict on data of known laws.

    python benchmarks/verdicts.py [SEEDS [WORD]]

cannot-tell is neither right nor wrong. The script fails if more than a tenth of a law's verdicts are wrong.
"""

import sys
import warnings
from collections import Counter

import numpy as np

import regcli

NOTHING, WELL, OVER, UNDER = "nothing-to-learn", "well-fitted", "overfitting", "underfitting"


def law(rows, inputs, signal, noise=1.0, classes=False):
    def draw(rng):
        x = rng.normal(size=(rows, inputs))
        y = signal(x.T) + noise * (rng.logistic if classes else rng.normal)(size=rows)
        return x, y > 0 if classes else y

    return draw


def sine(rows):
    x = np.linspace(0, 1, rows)
    return lambda rng: (x, np.sin(2 * np.pi * x) + 0.3 * rng.normal(size=rows))


def grouped(named):
    def draw(rng):
        rows = np.repeat(rng.normal(size=(30, 7)), 8, axis=0) + 0.1 * rng.normal(size=(240, 7))
        columns = {f"v{at}": column for at, column in enumerate(rows.T[1:])}
        return columns | ({"patient_id": np.arange(240) // 8} if named else {}), rows[:, 0]

    return draw


def twice(rng):
    rows = rng.permutation(np.tile(rng.normal(size=(40, 31)), (2, 1)))
    return rows[:, 1:], rows[:, 0]


def walks(rng):
    rows = rng.normal(size=(200, 6)).cumsum(axis=0)
    return rows[:, 1:], rows[:, 0]


def skewed(rng):
    x = rng.lognormal(size=(300, 4))
    return x, x.sum(axis=1) + x[:, 0] * rng.standard_t(4, size=300)


# The data, the settings, and the verdicts that are right.
LAWS = {
    "noise, 100 × 5": (law(100, 5, lambda x: 0), {}, [NOTHING]),
    "noise, 60 × 1": (law(60, 1, lambda x: 0), {}, [NOTHING]),
    "noise, 50 × 200": (law(50, 200, lambda x: 0), {}, [NOTHING]),
    "noise, classes, 150 × 4": (law(150, 4, lambda x: 0, classes=True), {}, [NOTHING]),
    "linear, 40 × 5": (law(40, 5, lambda x: x.sum(axis=0)), {}, [WELL]),
    "linear, 300 × 4": (law(300, 4, lambda x: x[0] - x[1]), {}, [WELL]),
    "linear, 50 × 1": (law(50, 1, lambda x: 2 * x[0]), {}, [WELL]),
    "linear, skewed, 300 × 4": (skewed, {}, [WELL]),
    "logistic, 300 × 3": (law(300, 3, lambda x: 2 * x[0] - x[1], classes=True), {}, [WELL]),
    "logistic, 60 × 1": (law(60, 1, lambda x: 1.5 * x[0], classes=True), {}, [WELL]),
    "sine, 40 points": (sine(40), {}, [WELL]),
    "a line through a sine, 10 points": (sine(10), {"degree": 1}, [UNDER]),
    "an unregularised line through it": (sine(10), {"degree": 1, "lambda_": 0}, [UNDER]),
    "a product among 15 inputs": (law(200, 15, lambda x: x[2] + 2 * x[0] * x[1]), {}, [UNDER]),
    "a product among 70 inputs": (law(300, 70, lambda x: x[2] + 2 * x[0] * x[1]), {}, [UNDER]),
    "a product among 1,000 inputs": (law(200, 1000, lambda x: x[2] + 2 * x[0] * x[1]), {}, [UNDER]),
    "a square, 80 × 5": (law(80, 5, lambda x: x[0] + x[1] ** 2), {"degree": 1}, [UNDER]),
    # Splines fit a square, though not as closely as the square itself.
    "the square, by default": (law(80, 5, lambda x: x[0] + x[1] ** 2), {}, [WELL, UNDER]),
    "a circle, classes": (
        law(300, 2, lambda x: 3 * (x[0] ** 2 + x[1] ** 2 - 1.4), classes=True),
        {"degree": 1},
        [UNDER],
    ),
    "a step in two inputs, 600 × 4": (law(600, 4, lambda x: 4 * (x[0] > 0.5) * (x[1] < 0)), {}, [UNDER]),
    "a full tree on a wave": (
        law(500, 3, lambda x: 2 * np.sin(2 * x[0]) * (x[1] > 0)),
        {"learner": "sklearn.tree.DecisionTreeRegressor"},
        [OVER],
    ),
    "too large a λ": (law(100, 3, lambda x: x[0] + x[1], 0.3), {"lambda_": 200}, [UNDER]),
    "degree 9 through 15 points": (sine(15), {"degree": 9, "lambda_": 0}, [OVER]),
    "least squares, 50 × 35": (law(50, 35, lambda x: x[0]), {"lambda_": 0}, [OVER]),
    "least squares, degree 3, 80 × 5": (law(80, 5, lambda x: x[0]), {"degree": 3, "lambda_": 0}, [OVER]),
    "named groups of noise": (grouped(True), {}, [NOTHING]),
    "unnamed groups of noise": (grouped(False), {}, [NOTHING]),
    "rows of noise, twice": (twice, {}, [NOTHING]),
    # Walks that drift together do predict each other's next values better than their past mean does.
    "unrelated random walks": (walks, {}, [NOTHING, WELL]),
}


def main(seeds="20", word=""):
    failed, verdicts = False, [NOTHING, WELL, OVER, UNDER, "cannot-tell"]
    print(f"| law | wrong | {' | '.join(verdicts)} |\n|{'---|' * 7}")
    for name, (draw, settings, right) in LAWS.items():
        if word in name:
            with warnings.catch_warnings(action="ignore"):
                runs = (
                    regcli.fit(*draw(np.random.default_rng(seed)), **settings) for seed in range(int(seeds))
                )
                counts = Counter(run.tables["diagnosis"]["verdict"].item() for run in runs)
            wrong = sum(counts[each] for each in verdicts[:-1] if each not in right)
            failed |= wrong > int(seeds) / 10
            print(f"| {name} | {wrong} | {' | '.join(str(counts[each]) for each in verdicts)} |", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
