"""Time and peak memory of every feature, and its ratio to the best peer, all measured in this run.

    python benchmarks/speed.py [PART...]

The parts are headline, simulations, problems, toolbox, release, scaling, forecasts, paths and fitting.

A ratio is the peer's cost over ours, so larger is better. Run it on an idle machine. The part
`release` needs the git history.
"""

import compileall
import os
import re
import subprocess
import sys
import time
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import fitting
import numpy as np
import paths
import problems
import release
import toolbox
from clock import ONE_FIGURE, REGCLI, command_line, cost_of, from_python
from peers import TRIALS, time_cell

import regcli
from regcli.config.experiments import EXPERIMENTS
from regcli.experiments.resolve import resolve

SAMPLED_CELLS = 40
CUBE = {"qf": "1:100", "n": "20:120:5", "sigma2": "0:2:0.05"}
CURVE = {"qf": 15, "sigma2": 0.5, "lambda": "0.02:2:0.02"}
DOUBLE_DESCENT = {"degree": "0:40", "n": 20, "qf": 5, "sigma2": 0.1}
CLASSES = {"task": "classification", "qf": 10, "sigma2": 0.1}

# What is timed, the command, its settings, and the peer.
SIMULATIONS = [
    ("default", "twolearners", {}, "per-cell NumPy"),
    ("100,000 trials", "twolearners", {"trials": 100_000}, "per-cell NumPy"),
    ("default", "heatmap", {}, "per-cell NumPy"),
    ("one cell", "heatmap", {"n": 80, "qf": 20, "sigma2": 1}, "per-cell NumPy"),
    ("one N", "heatmap", {"n": 80}, "per-cell NumPy"),
    ("N = 300, 3,000, 30,000", "heatmap", {"n": "300,3000,30000"}, "per-cell NumPy"),
    ("degree 40", "heatmap", {"degree": "2,40", "n": "240:520:4"}, "per-cell NumPy"),
    ("Q_f to 500", "heatmap", {"qf": "5:500:5", "sigma2": 0.1}, "per-cell NumPy"),
    ("λ = 0.5", "heatmap", {"lambda": 0.5}, "per-cell NumPy"),
    ("Problem 4.4", "heatmap", CUBE, "per-cell NumPy"),
    ("Problem 4.4, medians", "heatmap", CUBE | {"statistic": "median"}, "per-cell NumPy"),
    ("win rates", "heatmap", {"statistic": "win-rate"}, "per-cell NumPy"),
    ("method plain", "heatmap", {"method": "plain"}, "per-cell NumPy"),
    ("classes", "heatmap", CLASSES | {"n": "20:120:5", "sigma2": "0:2:0.2"}, "per-cell NumPy"),
    ("default", "lambda-sweep", {}, "batched SVD"),
    ("5 λ, one curve", "lambda-sweep", CURVE | {"lambda": "0.2:1:0.2"}, "batched SVD"),
    ("2,001 λ", "lambda-sweep", {"lambda": "0:2:0.001"}, "batched SVD"),
    ("degree 40, N = 300", "lambda-sweep", {"degree": 40, "n": 300}, "batched SVD"),
    ("medians", "lambda-sweep", {"statistic": "median"}, "batched SVD"),
    ("lasso, one core", "lambda-sweep", CURVE | {"learner": "lasso", "jobs": 1}, "lars_path"),
    ("elastic net, one core", "lambda-sweep", CURVE | {"learner": "elastic-net", "jobs": 1}, "enet_path"),
    ("bridge", "lambda-sweep", CURVE | {"learner": "bridge"}, "L-BFGS-B"),
    (
        "subset",
        "lambda-sweep",
        {"learner": "subset", "degree": 10, "subset_size": "1:11", "qf": 15},
        "every subset",
    ),
    ("logistic", "lambda-sweep", CLASSES | {"lambda": "log:0.01:100:20"}, "LogisticRegression"),
    ("default", "learning-curve", {}, "batched SVD"),
    ("N = 30 to 400", "learning-curve", {"n": "30:400"}, "per-cell NumPy"),
    ("default", "degree-sweep", {}, "batched SVD"),
    ("means, N = 300", "degree-sweep", {"n": 300, "degree": "0:40", "statistic": "mean"}, "per-cell NumPy"),
    ("double descent", "degree-sweep", DOUBLE_DESCENT, "batched SVD"),
    ("default", "early-stopping", {}, "batched SVD"),
    ("loo", "select", {"selector": "loo"}, "RidgeCV"),
    ("loo, N = 300", "select", {"selector": "loo", "n": 300}, "RidgeCV"),
    ("cv and one-se", "select", {"selector": "cv,one-se"}, "RidgeCV, 10 folds"),
    ("holdout", "select", {"selector": "holdout"}, "Ridge, held out"),
    ("evidence", "select", {"selector": "evidence"}, "BayesianRidge"),
    ("default", "select", {}, "RidgeCV, 10 folds"),
]
FORECASTS = [
    "heatmap --trials 8000",
    "heatmap --learner lasso --lambda 0.5 --n 60:130:10",
    "lambda-sweep --learner subset",
    "lambda-sweep --n 20000 --degree 60 --qf 200 --sigma2 0.1 --lambda 0.1,1",
    "select --trials 20000",
    "run tree-depth.yaml",
    "run network-epochs.yaml --trials 24",
    "fit bakery.csv --degree 15",
]


def short(value):
    return f"{float(f'{value:.3g}'):,g}"


def peer_seconds(experiment, settings, peer, table):
    """Time a sample of the cells and scale up."""
    config = resolve(experiment, None, {key: value for key, value in settings.items() if key != "jobs"})
    cells = [
        (panel, n, qf, s) for panel in config.panels for n in panel.n for qf in panel.qf for s in panel.sigma2
    ]
    picked = np.random.default_rng(0).permutation(len(cells))[:SAMPLED_CELLS]
    is_sweep = EXPERIMENTS[experiment].module == "sweep"
    seconds, start = [], time.process_time()
    for panel, n, qf, sigma2 in (cells[index] for index in picked):
        each, errors = time_cell(peer, panel, n, qf, sigma2)
        trials = config.trials or (10_000 if experiment == "twolearners" else TRIALS)
        if is_sweep and "e_out_se" in table and peer in ("batched SVD", "per-cell NumPy"):
            rows = (table["panel"] == panel.title) & (table["n"] == n) & (table["qf"] == qf)
            se = table["e_out_se"][rows & (table["sigma2"] == sigma2)]
            trials = trials_to_match(errors, se) or trials
        elif experiment == "heatmap" and len(cells) == 1:
            trials = trials_to_match(np.diff(errors), table["overfit_se"])
        seconds.append(each * trials)
        if time.process_time() - start > 10:
            break
    return np.mean(seconds) * len(cells)


def trials_to_match(errors, se):
    """Return how many plain trials give our standard error in the median cell; 0 if no cell has one."""
    usable = se > 0
    return np.median(errors.var(axis=0, ddof=1)[usable] / se[usable] ** 2) if usable.any() else 0


def headline():
    print("| what | regcli | against | ratio |\n|---|---|---|---|")
    for experiment, peer in ("heatmap", "per-cell NumPy"), ("lambda-sweep", "batched SVD"):
        ours = cost_of([*REGCLI, experiment], repeats=5)
        theirs = peer_seconds(experiment, {}, peer, from_python(experiment, {})[1])
        what = f"{ours.cpu:.2f} CPU s, {ours.wall:.2f} s, {ours.megabytes:.0f} MB"
        print(f"| `regcli {experiment}` | {what} | {peer}, {theirs:.0f} CPU s | {theirs / ours.cpu:.0f} |")
    one, two = (cost_of([*REGCLI, "heatmap", "--trials", 50_000, "--jobs", jobs]).wall for jobs in (1, 2))
    print(f"| the map at 50,000 trials, two cores | {two:.1f} s | one core, {one:.1f} s | {one / two:.2f} |")
    numpy = cost_of([sys.executable, "-c", "import numpy"], repeats=20).wall
    for arguments, status in (["--help"], 0), (["heatmap", "--n", "12.5"], 2):
        ours = cost_of([*REGCLI, *arguments], status, repeats=20).wall
        against = f"`import numpy`, {numpy * 1e3:.0f} ms"
        print(f"| `regcli {' '.join(arguments)}` | {ours * 1e3:.0f} ms | {against} | {numpy / ours:.2f} |")


def simulations():
    start_up = cost_of([sys.executable, "-c", ONE_FIGURE]).cpu
    print(f"The peer's command line is charged {start_up:.2f} CPU s to start and to draw one plain figure.\n")
    print(
        "| command | what | command line, CPU s | MB | Python, CPU s | peer | its CPU s | ratio | in Python |"
    )
    print("|---|---|---|---|---|---|---|---|---|")
    for what, experiment, settings, peer in SIMULATIONS:
        whole = cost_of(command_line(experiment, settings), repeats=2)
        inside, table = from_python(experiment, settings)
        theirs = peer_seconds(experiment, settings, peer, table)
        ratios = f"{short((theirs + start_up) / whole.cpu)} | {short(theirs / max(inside, 0.01))}"
        ours = f"{whole.cpu:.2f} | {whole.megabytes:.0f} | {inside:.2f}"
        print(f"| {experiment} | {what} | {ours} | {peer} | {short(theirs)} | {ratios} |", flush=True)
    for experiment in "weight-paths", "explore":
        whole, inside = cost_of([*REGCLI, experiment]), from_python(experiment, {})[0]
        ours = f"{whole.cpu:.2f} | {whole.megabytes:.0f} | {inside:.2f}"
        print(f"| {experiment} | default | {ours} | none | | | |")


def scaling():
    print("| the map, with | CPU s | MB | time ÷ default |\n|---|---|---|---|")
    default = cost_of([*REGCLI, "heatmap"])
    sizes = {"defaults": {}, "10,240 trials": {"trials": 10_240}, "102,400 trials": {"trials": 102_400}}
    sizes |= {"10 × N": {"n": "600:1300:10"}, "10 × Q_f": {"qf": "1:1000", "sigma2": 0.1}}
    sizes |= {"five million cells": {"qf": "1:500", "sigma2": "0.01:1:0.01", "n": "61:160"}}
    for what, settings in sizes.items():
        cost = cost_of(command_line("heatmap", settings)) if settings else default
        print(
            f"| {what} | {cost.cpu:.1f} | {cost.megabytes:.0f} | {cost.cpu / default.cpu:.1f} |", flush=True
        )


def forecasts():
    """`--dry-run` against the run itself. Its time is on the clock, since that is what it forecasts."""
    print("| run | dry run, s | forecast | took, s | forecast | took, MB |\n|---|---|---|---|---|---|")
    configs = Path(__file__).parent.parent / "configs"
    for arguments in FORECASTS:
        words = [configs / word if word.endswith((".yaml", ".csv")) else word for word in arguments.split()]
        command, start = [*REGCLI, *words, "--jobs", "1"], time.perf_counter()
        said = subprocess.run([*command, "--dry-run"], capture_output=True, text=True).stderr
        dry, real = time.perf_counter() - start, cost_of(command, repeats=1)
        found = re.search(r"roughly (.*) and (.*) of memory", said)
        seconds = f"{dry:.1f} | {found[1]} | {real.wall:.1f}"
        print(f"| `{arguments}` | {seconds} | {found[2]} | {real.megabytes:.0f} |")


def races(rows):
    print("| what | regcli | peer | its cost | ratio |\n|---|---|---|---|---|")
    for what, ours, peer, theirs in rows:
        print(f"| {what} | {short(ours)} | {peer} | {short(theirs)} | {short(theirs / ours)} |", flush=True)


PARTS = {
    "headline": headline,
    "simulations": simulations,
    "problems": lambda: races(problems.rows()),
    "toolbox": lambda: races(toolbox.rows()),
    "release": release.main,
    "scaling": scaling,
    "forecasts": forecasts,
    "paths": lambda: races(
        (what, ours * 1e3, peer, theirs * 1e3) for what, ours, peer, theirs in paths.rows()
    ),
    "fitting": lambda: races(fitting.rows()),
}

if __name__ == "__main__":
    compileall.compile_dir(regcli.__path__[0], quiet=1)  # as an installation does
    np.ones(2**21 + 2**20)  # warm the peers: glibc stops mapping mid-sized arrays once a larger one is freed
    for name in sys.argv[1:] or PARTS:
        print(f"\n## {name}\n")
        PARTS[name]()
