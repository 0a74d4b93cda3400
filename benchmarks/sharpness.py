"""CPU time × squared standard error, in this checkout and in version 0.2.0, at default settings.

    python benchmarks/sharpness.py [SEEDS]

The product is what a given precision costs, so lower is better. It needs the git history, and exits 1 if a
gain falls short of its target.
"""

import json
import subprocess
import sys
import tarfile
import tempfile
from io import BytesIO
from pathlib import Path

import numpy as np

ROOT, RELEASE = Path(__file__).parent.parent, "e7ae990"
# Prints each seed's CPU seconds, value and standard error, for the row with the lowest E_out.
TIMER = """
import json, sys, time
sys.path.insert(0, sys.argv[1])
import numpy as np, regcli
experiment, settings, measure, seeds = json.loads(sys.argv[2])
regcli.run(experiment, jobs=1, trials=32, **settings)
found, row = [], None
for seed in range(seeds):
    start = time.process_time()
    table = regcli.run(experiment, jobs=1, seed=seed, **settings).tables[experiment]
    row = np.argmin(np.where(table["status"] == "ok", table["e_out"], np.inf)) if row is None else row
    found.append([time.process_time() - start, table[measure][row], table[measure + "_se"][row]])
print(json.dumps(found))
"""
TREE = {"learner": "sklearn.tree.DecisionTreeRegressor", "params": {"max_depth": 3}}
# The experiment, its settings, the measure and the gain that is aimed at.
ROWS = {
    "lasso sweep, E_out at λ*": ("lambda-sweep", {"learner": "lasso", "sigma2": 0.5}, "e_out", 6),
    "a tree's bias² on a fixed target": ("bias-variance", TREE, "bias", 20),
}


def measured(folder, *run):
    """Return the median CPU seconds, the mean value, the root mean square error, and the spread of values."""
    command = [sys.executable, "-c", TIMER, folder, json.dumps(run)]
    printed = subprocess.run(command, capture_output=True, check=True).stdout
    seconds, values, errors = np.array(json.loads(printed)).T
    return np.median(seconds), values.mean(), np.sqrt(np.mean(errors**2)), values.std(ddof=1)


def main(seeds=8):
    archive = subprocess.run(["git", "archive", RELEASE, "regcli"], cwd=ROOT, capture_output=True, check=True)
    met = True
    print("| what | version | CPU s | value | standard error | spread over seeds | gain (target) |")
    print("|---" * 7 + "|")
    with tempfile.TemporaryDirectory() as release, tarfile.open(fileobj=BytesIO(archive.stdout)) as files:
        files.extractall(release, filter="data")
        for what, (*run, target) in ROWS.items():
            old, new = (measured(folder, *run, seeds) for folder in (release, ROOT))
            gain = old[0] * old[2] ** 2 / (new[0] * new[2] ** 2)
            met &= gain >= target
            for version, figures, note in ("0.2.0", old, ""), ("this", new, f"{gain:.1f} ({target})"):
                print(f"| {what} | {version} | {' | '.join(f'{each:.3g}' for each in figures)} | {note} |")
    sys.exit(not met)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
