"""`regcli fit` against pandas and scikit-learn, as whole processes, and leave-one-out on simulated data.

Each peer reads the same file and searches the λ grid that regcli made; only regcli also draws figures,
a learning curve and a diagnosis. Times are CPU seconds on one BLAS thread.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.linear_model import RidgeCV
from threadpoolctl import threadpool_limits

from regcli.config.settings import LearnerSettings
from regcli.learners.base import Problem
from regcli.learners.catalogue import make_learner
from regcli.selection.batch import Batch, select

Row = tuple[str, float, str, float]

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
SCALED = "from sklearn import linear_model as m, preprocessing as p; X = p.scale(X)\n"
PEERS = {
    "RidgeCV": "from sklearn.linear_model import RidgeCV; RidgeCV(lam).fit(X, y)",
    "GridSearchCV": GRID % "10",
    "GridSearchCV, leave-one-out": GRID % "LeaveOneOut()",
    "LassoCV": SCALED + "m.LassoCV(alphas=[each / 2 / len(y) for each in lam], cv=10).fit(X, y)",
    "LogisticRegressionCV": SCALED
    + "m.LogisticRegressionCV(Cs=[1 / each for each in lam[::-1]], cv=10, scoring='neg_log_loss').fit(X, y)",
}
# What, rows, inputs, whether y has classes, flags, peers.
JOBS = [
    ("fit", 200_000, 30, False, "", ["RidgeCV", "GridSearchCV"]),
    ("fit, small", 100, 8, False, "", ["RidgeCV"]),
    ("fit, wide", 200, 5_000, False, "", ["RidgeCV"]),
    ("fit, long", 2_000_000, 3, False, "", ["RidgeCV"]),
    ("fit, degrees 1 to 10", 1_000, 1, False, "", ["GridSearchCV"]),
    ("fit, lasso", 200_000, 30, False, "--learner lasso", ["LassoCV"]),
    ("fit, classes", 50_000, 20, True, "", ["LogisticRegressionCV"]),
    ("fit, leave-one-out", 200, 10, False, "--selector loo", ["GridSearchCV, leave-one-out"]),
]


def rows() -> Iterator[Row]:
    """Yield what, our seconds, the peer and its seconds; memory as rows of MB."""
    yield leave_one_out()
    for job in JOBS:
        yield from compare(*job)


def compare(what: str, n: int, inputs: int, classes: bool, flags: str, peers: list[str]) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        file, folder, what = Path(scratch, "data.csv"), Path(scratch, "run"), f"{what}, {n:,} × {inputs:,}"
        write_data(file, n, inputs, classes)
        seconds, memory = measure("-m", "regcli", "fit", file, "--out", folder, *flags.split())
        for peer in peers:
            peer_seconds, peer_memory = measure("-c", READ + PEERS[peer], file, folder / "fit.csv")
            yield what, seconds, f"pandas + {peer}", peer_seconds
            if peer == peers[0]:
                yield f"{what} (MB)", memory, f"pandas + {peer}", peer_memory


def write_data(file: Path, n: int, inputs: int, classes: bool) -> None:
    """Correlated inputs, a third of which matter."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, inputs)) + rng.normal(size=(n, 1))
    y = x[:, ::3] @ rng.normal(size=-(-inputs // 3)) + 2 * rng.normal(size=n)
    header = ",".join([*(f"x{at}" for at in range(inputs)), "y"])
    np.savetxt(file, np.c_[x, y > 0 if classes else y], "%.6g", ",", header=header, comments="")


def measure(*arguments: object) -> tuple[float, float]:
    """Return the CPU seconds and the peak MB of a Python process.

    A small go-between starts it, since a child's peak is never reported below its parent's size.
    """
    code = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(used.ru_utime + used.ru_stime, used.ru_maxrss)"
    )
    command = [sys.executable, "-c", code, sys.executable, *map(str, arguments)]
    output = subprocess.check_output(command, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    seconds, peak = map(float, output.split())
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


def leave_one_out(trials: int = 256, n: int = 30, degree: int = 15) -> Row:
    rng, lam = np.random.default_rng(0), np.geomspace(0.01, 100, 41)
    x = rng.uniform(-1, 1, (trials, n))
    z, y = np.polynomial.legendre.legvander(x, degree), np.sin(3 * x) + rng.normal(size=x.shape) / 2
    learner = make_learner("ridge", LearnerSettings(lambda_=tuple(lam)), "squared")
    np.ones(1 << 21)  # so that neither side pays for the allocator's first large block
    with threadpool_limits(1):
        start = time.process_time()
        (choice,) = select(
            [Batch(learner, Problem(z, y, np.ones(degree + 1), n))], ["loo"], 10, [], np.empty(0)
        )
        middle = time.process_time()
        theirs = [RidgeCV(lam, fit_intercept=False).fit(*trial).alpha_ for trial in zip(z, y, strict=True)]
        end = time.process_time()
    assert lam[choice.index].tolist() == theirs
    return "select, leave-one-out, one trial", (middle - start) / trials, "RidgeCV", (end - middle) / trials


if __name__ == "__main__":
    for what, ours, peer, theirs in rows():
        print(f"{what:48} {ours:9.3g}   {peer:38} {theirs:9.3g} {theirs / ours:7.1f}×", flush=True)
