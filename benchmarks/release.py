"""This checkout against version 0.2.0, at the same settings and in the same run.

    python benchmarks/release.py [WORD...]

Words choose the rows whose names contain them. Each row gives the CPU time in Python, and that time
multiplied by the main estimate's squared standard error, which is what a given precision costs. The last
column compares each error with the larger of the release's and 0.5 % of the value, in the median cell and
in the worst, and gives the share of cells in which it is larger. It needs the git history.
"""

import json
import subprocess
import sys
import tarfile
import tempfile
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

import numpy as np

ROOT, RELEASE = Path(__file__).parent.parent, "e7ae990"
# Runs one seed after another for a few seconds, and prints each one's CPU time, values and errors.
TIMER = """
import json, sys, time
sys.path.insert(0, sys.argv[1])
import numpy as np, regcli
experiment, settings, measure, seconds = json.loads(sys.argv[2])
regcli.run("lambda-sweep", trials=64, jobs=1)
if "sklearn" in str(settings):
    import sklearn.tree
found = []
while len(found) < 8 and sum(each[0] for each in found) < seconds:
    start = time.process_time()
    table = regcli.run(experiment, jobs=1, seed=len(found), **settings).tables[experiment]
    found.append([time.process_time() - start, table[measure].tolist(), table[measure + "_se"].tolist()])
print(json.dumps(found))
"""


class Row(NamedTuple):
    experiment: str
    settings: dict
    measure: str = "e_out"
    at_best: bool = False  # whether only the cell with the lowest value counts
    seconds: float = 3  # after which no further seed is started


TREE = {"learner": "sklearn.tree.DecisionTreeRegressor", "params": {"max_depth": 3}}
OLD_SELECTORS = "holdout,cv,loo,one-se,in-sample,oracle"
ROWS = {
    "heatmap": Row("heatmap", {}, "overfit"),
    "twolearners": Row("twolearners", {}, "e_out_median"),
    "lambda-sweep": Row("lambda-sweep", {}),
    "learning-curve": Row("learning-curve", {}),
    "degree-sweep": Row("degree-sweep", {}),
    "early-stopping": Row("early-stopping", {}),
    "select": Row("select", {"selector": OLD_SELECTORS}),
    "lasso sweep, at λ*": Row("lambda-sweep", {"learner": "lasso", "sigma2": 0.5}, at_best=True, seconds=10),
    "a tree's bias² on a fixed target": Row("bias-variance", TREE, "bias", seconds=10),
    "degree-sweep, 1 to 120 features": Row(
        "degree-sweep", {"features": "1:120", "relevant": 120, "n": 40, "sigma2": 0.25}
    ),
    "learning-curve, 100 features": Row("learning-curve", {"features": 100, "relevant": 10}),
    "lasso heatmap": Row("heatmap", {"learner": "lasso", "lambda": 0.1}, "overfit", seconds=60),
    "lasso select, 200 features": Row(
        "select", {"features": 200, "relevant": 5, "n": 100, "learner": "lasso", "selector": OLD_SELECTORS}
    ),
}


def measured(folder, row):
    """Return the least CPU time over seeds, and each cell's mean value and root mean square error."""
    request = json.dumps([row.experiment, row.settings, row.measure, row.seconds])
    printed = subprocess.run([sys.executable, "-c", TIMER, folder, request], capture_output=True, check=True)
    seconds, values, errors = map(np.array, zip(*json.loads(printed.stdout), strict=True))
    return seconds.min(), values.mean(axis=0), np.sqrt(np.mean(errors**2, axis=0))


def compared(release, row):
    (old_time, values, old_errors), (time, _, errors) = measured(release, row), measured(ROOT, row)
    cells = (old_errors > 0) & np.isfinite(old_errors) & np.isfinite(errors)
    if row.at_best:
        cells &= values == values[cells].min()
    with np.errstate(divide="ignore"):  # An exact mean has no error, so its gain is infinite.
        gain = old_time / time * np.median(old_errors[cells] ** 2 / errors[cells] ** 2)
    excess = errors[cells] / np.maximum(old_errors, 0.005 * np.abs(values))[cells]
    figures = [f"{each:.3g}" for each in (old_time, time, old_time / time, gain)]
    return [*figures, f"{np.median(excess):.2f}, {excess.max():.2f}, {np.mean(excess > 1):.0%}"]


def main(words=()):
    archive = subprocess.run(["git", "archive", RELEASE, "regcli"], cwd=ROOT, capture_output=True, check=True)
    print("| run | 0.2.0, CPU s | now | ratio | ratio of time × se² | error ÷ allowed |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as release, tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
        files.extractall(release, filter="data")
        for name, row in ROWS.items():
            if not words or any(word in name for word in words):
                print(f"| {name} | {' | '.join(compared(release, row))} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
