"""`regcli fit` against pandas and scikit-learn, as whole processes, and leave-one-out on simulated data.

Each peer reads the same file and searches the λ grid that regcli made; only regcli also draws figures,
a learning curve, checks and a diagnosis. RidgeCV does not scale, and gets leave-one-out from one
factorisation. Times are CPU seconds on one BLAS thread.
"""

import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from clock import REGCLI, cost_of
from paths import Row, timed
from sklearn.linear_model import RidgeCV
from threadpoolctl import threadpool_limits

import regcli
from regcli.config.learner import LearnerSettings
from regcli.learners.base import Data
from regcli.learners.registry import make_learner
from regcli.selection.batch import Batch
from regcli.selection.registry import make_selector
from regcli.selection.simulated import SimulatedCandidates

READ = """
import sys, warnings, pandas as pd
warnings.simplefilter("ignore")
X = pd.read_csv(sys.argv[1]); y = X.pop("y")
fits = pd.read_csv(sys.argv[2]); lam = sorted(set(fits["lambda"]) - {0})
"""
GRID = """
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, LeaveOneOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
steps, grid = [StandardScaler(), Ridge()], {"ridge__alpha": lam}
if fits["degree"].max() > 1:
    steps[:0] = StandardScaler(), PolynomialFeatures(include_bias=False)
    grid["polynomialfeatures__degree"] = sorted(set(fits["degree"]))
GridSearchCV(make_pipeline(*steps), grid, cv=%s, scoring="neg_mean_squared_error").fit(X, y)
"""
PREDICT = """
import sys, pandas as pd
X, w = pd.read_csv(sys.argv[1]), pd.read_csv(sys.argv[2], index_col="term")["weight"]
X.assign(prediction=w["intercept"] + X[w.index[1:]] @ w[1:]).to_csv(sys.stdout, index=False)
"""
# The job that regcli does: scaling inside each of ten folds. Its default solver is the quickest here.
FOLDS = """
import numpy as np
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold
from sklearn.preprocessing import StandardScaler
X, y, errors = X.to_numpy(), y.to_numpy(), 0
for a, b in KFold(10, shuffle=True, random_state=0).split(X):
    scaler = StandardScaler().fit(X[a])
    ridge = Ridge(np.array(lam)).fit(scaler.transform(X[a]), np.tile(y[a, None], len(lam)))
    errors += np.square(ridge.predict(scaler.transform(X[b])) - y[b, None]).sum(axis=0)
Ridge(lam[errors.argmin()]).fit(StandardScaler().fit_transform(X), y)
"""
# The comparisons of a default fit: a line, splines, a quadratic and boosted trees, on shuffled rows and, if
# there is a column of labels, on new labels too. Target encoding shrinks the labels.
COMPARISONS = """
import numpy as np
from sklearn import ensemble, linear_model, model_selection as ms, preprocessing as pp
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
classes, labels = y.nunique() <= 50, ["shop"] if "shop" in X else []
questions = [{"cv": ms.KFold(10, shuffle=True, random_state=0)}]
questions += [{"cv": ms.GroupKFold(10), "groups": X[each]} for each in labels]
scoring = "neg_log_loss" if classes else "neg_mean_squared_error"
def pipeline(numbers, model):
    encoded = make_column_transformer((pp.TargetEncoder(), labels), remainder=numbers)
    return make_pipeline(encoded, pp.StandardScaler(), model)
def tuned():  # RidgeCV searches a whole grid for the price of one fit
    if classes:
        return linear_model.LogisticRegressionCV(Cs=7, cv=3, scoring=scoring)
    return linear_model.RidgeCV(np.logspace(-3, 6, 30))
trees = getattr(ensemble, "HistGradientBoosting" + ("Classifier" if classes else "Regressor"))
terms = ["passthrough", pp.SplineTransformer(8, knots="quantile"), pp.PolynomialFeatures(2)]
models = [pipeline(each, tuned()) for each in terms[: 2 if classes else 3]]
models.append(pipeline("passthrough", trees(max_iter=50, max_depth=4, max_bins=63)))
errors = [[ms.cross_val_score(m, X, y, scoring=scoring, **q).mean() for q in questions] for m in models]
best = models[np.argmax(np.sum(errors, axis=1))]
ms.learning_curve(best, X, y, cv=2, scoring=scoring)
best.fit(X, y)
"""
SCALED = "from sklearn import linear_model as m, preprocessing as p; X = p.scale(X)\n"
PEERS = {
    "the same comparisons": COMPARISONS,
    "RidgeCV": "from sklearn.linear_model import RidgeCV; RidgeCV(lam).fit(X, y)",
    "SimpleImputer + RidgeCV": "from sklearn import impute, linear_model as m\n"
    "m.RidgeCV(lam).fit(impute.SimpleImputer(add_indicator=True).fit_transform(X), y)",
    "Ridge, scaled inside 10 folds": FOLDS,
    "GridSearchCV": GRID % "10",
    "GridSearchCV, leave-one-out": GRID % "LeaveOneOut()",
    "LassoCV": SCALED + "m.LassoCV(alphas=[each / 2 / len(y) for each in lam], cv=10).fit(X, y)",
    "LogisticRegressionCV": SCALED
    + "m.LogisticRegressionCV(Cs=[1 / each for each in lam[::-1]], cv=10, scoring='neg_log_loss').fit(X, y)",
}
# What, rows, inputs, the kind of data, flags, the peer.
JOBS = [
    ("fit, default", 3_000, 10, "", "", "the same comparisons"),
    ("fit, default, classes", 3_000, 10, "classes", "", "the same comparisons"),
    ("fit, 2,000 labels", 20_000, 5, "labels", "", "the same comparisons"),
    ("fit", 200_000, 30, "", "", "RidgeCV"),
    ("fit, small", 100, 8, "", "", "RidgeCV"),
    ("fit, wide", 200, 5_000, "", "", "RidgeCV"),
    ("fit, wide, same folds", 200, 5_000, "", "", "Ridge, scaled inside 10 folds"),
    ("fit, wide, lasso", 100, 2_000, "", "--learner lasso", "LassoCV"),
    ("fit, long", 2_000_000, 3, "", "", "RidgeCV"),
    ("fit, missing values", 100_000, 30, "gaps", "", "SimpleImputer + RidgeCV"),
    ("fit, degrees 1 to 3", 1_000, 1, "", "--degree 1:3", "GridSearchCV"),
    ("fit, lasso", 200_000, 30, "", "--learner lasso", "LassoCV"),
    ("fit, classes", 50_000, 20, "classes", "", "LogisticRegressionCV"),
    ("fit, leave-one-out", 30, 10, "", "--selector loo", "GridSearchCV, leave-one-out"),
]


def rows() -> Iterator[Row]:
    """Yield what was measured, our cost, the peer and its cost."""
    yield leave_one_out()
    for job in JOBS:
        yield from compare(*job)


def compare(what: str, n: int, inputs: int, kind: str, flags: str, peer: str) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        file, folder, name = Path(scratch, "data.csv"), Path(scratch, "run"), f"{what}, {n:,} × {inputs:,}"
        write_data(file, n, inputs, kind)
        repeats = 3 if n * inputs < 10_000 and "Grid" not in peer else 1
        ours = cost_of([*REGCLI, "fit", file, "--out", folder, *flags.split()], repeats=repeats)
        theirs = cost_of(
            [sys.executable, "-c", READ + PEERS[peer], file, folder / "fit.csv"], repeats=repeats
        )
        yield f"{name}: CPU s", ours.cpu, f"pandas + {peer}", theirs.cpu
        yield f"{name}: MB", ours.megabytes, f"pandas + {peer}", theirs.megabytes
        if what in (
            "fit",
            "fit, small",
            "fit, wide",
            "fit, default",
        ):  # with the imports done and no figure drawn
            with patch("sys.argv", ["", file, folder / "fit.csv"]), warnings.catch_warnings(action="ignore"):
                peers, _ = timed(lambda: exec(READ + PEERS[peer], {}))
                own, _ = timed(lambda: regcli.fit(file))
            yield f"{name}: CPU s in Python", own, f"pandas + {peer}", peers
        if what == "fit":
            ours = cost_of([*REGCLI, "predict", folder, file], repeats=1)
            theirs = cost_of([sys.executable, "-c", PREDICT, file, folder / "weights.csv"], repeats=1)
            yield f"{name.replace('fit', 'predict')}: CPU s", ours.cpu, "pandas", theirs.cpu


def write_data(file: Path, n: int, inputs: int, kind: str) -> None:
    """Correlated inputs, a third of which matter."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, inputs)) + rng.normal(size=(n, 1))
    y = x[:, ::3] @ rng.normal(size=-(-inputs // 3)) + 2 * rng.normal(size=n)
    x[:, :5][rng.random(x[:, :5].shape) < 0.05 * (kind == "gaps")] = np.nan
    if kind == "labels":
        shop = rng.integers(2000, size=n)
        columns = {f"x{at}": each for at, each in enumerate(x.T)} | {"shop": [f"s{each}" for each in shop]}
        pd.DataFrame(columns | {"y": y + 3 * rng.normal(size=2000)[shop]}).to_csv(file, index=False)
        return
    table = np.c_[x, y > 0 if kind == "classes" else y]
    lines = (",".join(["%.6g"] * (inputs + 1)) + "\n") * n % tuple(table.ravel().tolist())
    header = ",".join([*(f"x{at}" for at in range(inputs)), "y\n"])
    file.write_text(header + lines.replace("nan", ""), encoding="utf-8")


def leave_one_out(trials: int = 256, n: int = 30, degree: int = 15) -> Row:
    rng, lam = np.random.default_rng(0), np.geomspace(0.01, 100, 41)
    x = rng.uniform(-1, 1, (trials, n))
    z, y = np.polynomial.legendre.legvander(x, degree), np.sin(3 * x) + rng.normal(size=x.shape) / 2
    learner = make_learner("ridge", LearnerSettings(lambda_=tuple(lam)), "squared")
    with threadpool_limits(1):
        start = time.process_time()
        batch = Batch(learner, Data(z, y, np.ones(degree + 1), n))
        choice = make_selector("loo").choose(SimulatedCandidates([batch], np.empty(0), False))
        middle = time.process_time()
        theirs = [RidgeCV(lam, fit_intercept=False).fit(*trial).alpha_ for trial in zip(z, y, strict=True)]
        end = time.process_time()
    assert lam[choice.index].tolist() == theirs
    return f"select, leave-one-out, {trials} trials: CPU s", middle - start, "RidgeCV", end - middle


if __name__ == "__main__":
    for job in (each for each in JOBS if all(word in each[0] for word in sys.argv[1:])):
        for what, ours, peer, theirs in compare(*job):
            print(f"{what}: {ours:.3g}, and {theirs:.3g} for {peer}", flush=True)
