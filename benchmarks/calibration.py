"""How often regcli's intervals and bounds hold, over cases drawn at random from the space of settings.

    python benchmarks/calibration.py [DRAW] [SETTINGS] [SEEDS]

A case is one measure at one choice of settings. Its reference value comes from this file's own importance
sampler, which shares nothing with regcli's but the scoring of a given data set. Where the reference is too
noisy to judge an interval and agrees with the seeds' own mean, that mean is the truth; where it disagrees,
the reference is. The table also compares error bars with the spread over seeds, since a bar that is too wide
is a fault too. Exits 1 if a target is missed.
"""

import math
import sys
import zlib
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import count, islice

import numpy as np
from scipy.stats import binom

from regcli.config.errors import InputError
from regcli.experiments.resolve import resolve
from regcli.montecarlo.evaluation import Trials, evaluators
from regcli.montecarlo.planner import Planner
from regcli.montecarlo.query import Query, Reason, Status
from regcli.montecarlo.tally import Groups, joined
from regcli.parallel.machine import steady_arithmetic
from regcli.parallel.schedule import run_plans
from regcli.problems.draws import Draws

REFERENCE_SEED = 10**6
REFERENCE_RUNS = 24  # the reference takes the trials of so many runs
PLAIN_RUNS = 10, 40  # of the textbook's method: for every case, and for those that regcli withholds
# Further seeds for a case that held under 85 % of the time. It gets a new reference too, of twice as many
# runs, since among hundreds of references a few are three errors off.
SECOND_LOOK = 80
WIDEST, WIDE_SHARE = 3, 0.02  # no more than this share of cases may have bars over three times their spread
# Version 0.2.0 gave intervals for these that did not hold, or that were five times too wide.
KNOWN_FAULTS = [
    ("other learners", {"learner": "subset", "subset_size": 1, "degree": 1, "n": 2, "qf": 4, "sigma2": 0.5}),
    (
        "linear learners",
        {"learner": "descent", "steps": 50, "lambda": 0.1, "scale": "terms", "degree": 2, "n": 3}
        | {"qf": 5, "sigma2": 0.5},
    ),
    (
        "selectors",
        {"features": 4, "relevant": 4, "screen": 3, "n": 5, "sigma2": 0.5, "lambda": "log:0.0001:10:4"}
        | {"selector": "holdout", "validation_size": 1, "trials": 256},
    ),
    (
        "selectors",
        {"features": 10, "relevant": 5, "target": "equal", "correlation": 0.35, "n": 100, "sigma2": 0.1667}
        | {"learner": "lasso,subset", "selector": "holdout", "validation_size": 20, "trials": 100},
    ),
]
ESTIMATORS = {
    "sklearn.tree.DecisionTree": ("max_depth", 1, 8),
    "sklearn.neighbors.KNeighbors": ("n_neighbors", 1, 3),
}


def draw_settings(rng):
    """Return a kind of case, and settings that regcli may still refuse."""

    def pick(*options):
        return options[rng.integers(len(options))]

    def decades(low, high):
        return float(f"{10 ** rng.uniform(low, high):.2g}")

    size, many, classes = int(rng.integers(1, 11)), rng.random() < 0.25, rng.random() < 0.12
    n = max(2, round((size + 1) * math.exp(rng.uniform(-0.4, 2.4))))
    learner = pick(
        *["ridge"] * 8, "descent", "descent", "lasso", "lasso", "elastic-net", "bridge", "subset", "sklearn"
    )
    settings = {"n": n, "sigma2": pick(0, 0.1, 0.5, 1), "learner": learner}
    if many:
        settings |= {"features": size, "relevant": pick(size, size // 2 + 1, 2 * size)}
        settings |= {"correlation": pick(0, 0.5, 0.9), "target": pick("random", "equal")}
        settings |= pick({}, {}, {}, {"units": 100}, {"scale": "terms"}, {"screen": size // 2 + 1})
    else:
        settings |= {"degree": size, "basis": pick("legendre", "legendre", "monomial")}
        settings |= pick(
            *({"qf": qf} for qf in (size, size, size + 3, 20, 50)),
            {"qf": 12, "sparsity": 2},
            {"target": pick("sin", "abs(x)", "sign(x)", "1/(1+25*x^2)")},
            {"target": pick("sin(2*pi*x)", "exp(x)"), "domain": [0, 1], "spacing": pick("random", "even")},
        )
        settings |= {"scale": "terms"} if rng.random() < 0.05 else {}
        if size > 1 and rng.random() < 0.15:
            settings["basis"] = pick("gaussian", "spline")
    if classes:
        settings |= {"task": "classification"} | pick({}, {}, {"flip": 0.1}, {"class_weight": "balanced"})
    elif settings["sigma2"]:
        settings["noise"] = pick("gaussian", "gaussian", "laplace", "student-t")

    if learner == "sklearn":
        name, (key, low, high) = pick(*ESTIMATORS.items())
        settings = {key: value for key, value in settings.items() if key not in ("degree", "basis")}
        settings["learner"] = name + ("Classifier" if classes else "Regressor")
        value = int(rng.integers(low, high + 1))
        if key == "n_neighbors":  # scikit-learn refuses more neighbours than points only once it predicts
            value = min(value, n)
        return "scikit-learn", settings | {"params": {key: value}, "trials": 64}
    settings["intercept"] = pick("penalised", "penalised", "free", "none")
    if learner == "subset":
        settings["subset_size"] = int(rng.integers(1, size + 1))
    else:
        slow = classes or learner == "bridge"  # at a small λ
        settings["lambda"] = decades(-2, 1) if slow else pick(0, decades(-8, 0), decades(-3, 2))
        weights = [pick(0, 1e-6, 1, 1) for _ in range(size + 1)]
        settings["penalty"] = pick(*["uniform"] * 4, "low-order", "high-order", weights)
    if learner == "descent":
        settings["steps"] = round(decades(1, 2 if classes else 4))
    linear = learner in ("ridge", "descent") and not classes and not {"scale", "screen"} & set(settings)
    settings |= (
        pick({}, {}, {"trials": pick(100, 256)}) if linear else pick({}, {"trials": 256}, {"trials": 256})
    )

    if learner in ("ridge", "lasso") and rng.random() < 0.3:
        rules = ("loo", "one-se", "evidence", "gcv", "bic", "holdout-no-refit") if linear else ()
        settings |= {"selector": pick("holdout", "holdout", "cv", "in-sample", "oracle", *rules)}
        settings |= {"folds": pick(2, 3, 5)} if settings["selector"] in ("cv", "one-se") else {}
        if settings["selector"].startswith("holdout"):
            settings["validation_size"] = max(1, round(n * pick(0.2, 0.5)))
        sizes = {"features" if many else "degree": sorted({1, size // 2 + 1, size})}
        settings |= pick(sizes, {"lambda": f"log:{decades(-2 if classes else -5, -1)}:10:4"})
        return "selectors", settings | {"trials": pick(500, 1000) if linear else 256}
    if classes:
        return "classes", settings
    if rng.random() < 0.12:
        return "`method: plain`", settings | {"method": "plain", "trials": 1000 if linear else 256}
    if many:
        return "many inputs", settings
    if linear and rng.random() < 0.25:  # two models at several N, as in a map
        return "maps", settings | {"degree": [size // 3, size], "n": list(range(n, n + 3))}
    return "linear learners" if linear else "other learners", settings


def measures_of(kind, settings):
    if kind == "selectors":
        return "e_out", "regret", "optimism", "e_val"
    if kind == "maps":
        return "e_out", "overfit"
    if settings.get("task") == "classification":
        return "e_out", "e_in", "balanced_error"
    if kind in ("`method: plain`", "other learners"):
        return "e_out", "e_in", "bias", "variance", "e_out_median"
    return "e_out", "e_in", "bias", "variance"


def planner_of(settings, measures):
    config = resolve("select" if "selector" in settings else "lambda-sweep", None, settings)
    return Planner([Query(config.panels[0], measures)], config)


def draw_cases(draw):
    """Yield kinds and settings that regcli takes."""
    for number in count():
        kind, settings = draw_settings(np.random.default_rng([draw, number]))
        try:
            planner_of(settings, measures_of(kind, settings))
        except InputError:
            continue
        yield kind, settings


def first_seed(settings):
    """Give each choice of settings data of its own."""
    return zlib.crc32(repr(settings).encode()) // 4


def estimates(settings, measures, seed):
    """Return the value, error, status and reason of each measure's last cell."""
    planner = planner_of(settings | {"seed": seed}, measures)
    found = planner.answers(run_plans(planner.plans, jobs=1))[0].estimates
    return {name: [part.flat[-1] for part in each.arrays] for name, each in found.items()}


def crowded_designs(job, draws):
    """Half the designs are uniform. The rest crowd into a stretch at the left, the right or the middle."""
    rng, n = np.random.default_rng([draws.seed, draws.start]), int(job.sizes[-1])
    trained = n - job.panel.validation_size[0] if job.panel.validation_size else n
    laws = [
        (rows, place * (1 - width), width, min(strays / rows, 1 - width))
        for rows in {n, trained}
        for width in np.maximum(np.exp(-(np.linspace(1, 7, 11) ** 2) / rows), 0.01)
        for place in (0, 0.5, 1)
        for strays in (0.2, 1.2)
    ]
    rows, low, width, outside = np.array(laws).T[..., None]
    law, u = rng.integers(2 * len(laws), size=draws.count), rng.random((draws.count, n))
    own = law % len(laws)
    stray = u * (1 - width[own])
    stray += width[own] * (stray > low[own])
    crowded = np.where(rng.random(u.shape) < outside[own], stray, low[own] + width[own] * u)
    u = np.where((law[:, None] < len(laws)) & (np.arange(n) < rows[own]), crowded, u)
    inside = (u[:, None] >= low) & (u[:, None] <= low + width)
    densities = np.where(inside, (1 - outside) / width, outside / (1 - width))
    ratio = densities.prod(axis=2, where=np.arange(n) < rows).mean(axis=1)
    return 2 * u - 1, 2 / (1 + ratio[:, None])


def plain_designs(job, draws):
    return job.problem.inputs(draws, int(job.sizes[-1])), np.ones((draws.count, 1))


def terms(job, designs, draws):
    """Return each measure's independent terms, which are means of two trials, and their weights."""
    x, weights = designs(job, draws)
    groups = Groups(weights, 2)
    trials = Trials(job, draws, x)
    means = joined((each.evaluate(trials, groups).means for each in evaluators(job)), axis=2)
    found = {name: rows.reshape(len(rows), -1) for name, rows in means.items()}
    if job.paired and job.all_exact:
        found["variance"] = found["e_out"] - found["bias"] - groups.ones * job.sigma2
    if "overfit" in job.measures:
        found["overfit"] = np.diff(found["e_out"])
    return {name: rows[:, -1] for name, rows in found.items()}, groups.ones[:, 0]


def simulated(settings, measures, runs, crowd):
    """Return each mean's terms and their weights, (runs, 2, terms), crowded or by the textbook's method."""
    plan = planner_of(settings | {"n": int(np.max(settings["n"]))}, measures).plans[0]
    job, trials = plan.job, plan.trials
    # The reference averages exactly where regcli does, but never over a posterior.
    job = replace(job, panel=replace(job.panel, method="auto" if crowd and job.all_exact else "plain"))
    if not crowd:
        trials = settings.get("trials", 2000)
    designs = crowded_designs if crowd and job.problem.uniform_inputs and job.regression else plain_designs
    found = defaultdict(list)
    for run in runs:
        seed, starts = first_seed(settings) + REFERENCE_SEED + 1000 * crowd + run, range(0, trials, 512)
        parts = [
            terms(replace(job, seed=seed), designs, Draws(seed, start, min(512, trials - start)))
            for start in starts
        ]
        for name in parts[0][0]:
            found[name].append([np.concatenate([part[0][name] for part in parts])])
            found[name][-1].append(np.concatenate([part[1] for part in parts]))
    return {name: np.array(each) for name, each in found.items()}


def references(settings, measures, runs):
    """Return each measure's reference value and its error."""
    means = tuple(name for name in measures if name != "e_out_median")
    found = {}
    for name, rows in simulated(settings, means, runs, crowd=True).items():
        values, weights = rows.swapaxes(0, 1).reshape(2, -1)
        if weights.std():
            values = values - np.cov(values, weights)[0, 1] / weights.var() * (weights - 1)
        found[name] = values.mean(), values.std() / math.sqrt(len(values))
    if means != measures:
        long = settings | {"trials": len(runs) * settings.get("trials", 1024) // 2}
        found["e_out_median"] = estimates(long, ("e_out_median",), REFERENCE_SEED)["e_out_median"][:2]
    return found


@dataclass
class Case:
    kind: str
    settings: dict
    measure: str
    runs: np.ndarray  # (seeds, 4), as from `estimates`
    reference: tuple[float, float]
    plain: np.ndarray | None = None  # (runs, 2): the textbook's average and its error
    second_look: np.ndarray | None = None

    @property
    def ok(self):
        return self.runs[:, 2] == Status.OK

    @property
    def withheld(self):
        """Separable data has no fit, so there is no mean to withhold."""
        return np.isin(self.runs[:, 2], (Status.AT_LEAST, Status.UNRESOLVED)) & (
            self.runs[:, 3] != Reason.SEPARABLE
        )

    @property
    def disagreement(self):
        """The seeds' mean less the reference, in standard errors."""
        values, (reference, error) = self.runs[self.ok, 0], self.reference
        spread = math.hypot(error, values.std() / math.sqrt(len(values)), 1e-9 * abs(reference), 1e-20)
        return (values.mean() - reference) / spread

    @property
    def pooled(self):
        """Whether the seeds' own mean is the truth."""
        if self.ok.mean() < 0.5:
            return False
        return self.reference[1] > self.runs[self.ok, 0].std() / 3 and abs(self.disagreement) < 3

    @property
    def truth(self):
        return self.runs[self.ok, 0].mean() if self.pooled else self.reference[0]

    def held(self, runs):
        """Say which `ok` intervals hold, allowing for the reference's error where most are withheld."""
        value, se = runs[runs[:, 2] == Status.OK, :2].T
        gaps = np.abs(value - self.truth)
        if self.pooled and runs is self.runs:  # each seed is judged by the others
            gaps *= math.sqrt(len(value) / (len(value) - 1))
        allowed = self.reference[1] * (self.ok.mean() < 0.5)
        return gaps <= 1.96 * np.hypot(se, allowed) + 1e-9 * abs(self.truth) + 1e-20

    @property
    def bounds_held(self):
        return self.runs[self.runs[:, 2] == Status.AT_LEAST, 0] <= self.truth + 1.96 * self.reference[1]

    @property
    def plain_holds(self):
        """Whether the textbook's intervals hold a truth that is sharp enough to tell."""
        if self.plain is None:
            return False
        value, se = self.plain.T
        sharp = self.pooled or self.reference[1] < np.median(se) / 2
        return sharp and np.mean(np.abs(value - self.truth) <= 1.96 * se) >= 0.9

    @property
    def width(self):
        """The typical error bar over the spread of the values, or NaN where most seeds give no interval."""
        value, se = self.runs[self.ok, :2].T
        if self.ok.mean() < 0.5 or value.std() <= 1e-12 * abs(self.truth):
            return np.nan
        return np.median(se) / value.std(ddof=1)

    @property
    def matters(self):
        """Whether the error bar shows in the three digits that a finding prints."""
        return np.median(self.runs[self.ok, 1]) > 1e-3 * abs(self.truth)

    @property
    def too_wide(self):
        return self.width > WIDEST and self.matters

    @property
    def too_low(self):
        if self.second_look is None:
            return False
        held = self.held(self.second_look)
        return binom.cdf(held.sum(), len(held), 0.85) < 0.05


def calibrate(kind, settings, seeds, second_look=SECOND_LOOK):
    """Return the cases of one choice of settings, but for those that a theorem or arithmetic settles."""
    measures = measures_of(kind, settings)
    first = first_seed(settings)
    runs = [estimates(settings, measures, first + seed) for seed in range(seeds)]
    with steady_arithmetic(), np.errstate(all="ignore"):
        cases = [
            Case(kind, settings, name, np.array([run[name] for run in runs], float), reference)
            for name, reference in references(settings, measures, range(REFERENCE_RUNS)).items()
            if name in runs[0]
            and np.isfinite(reference).all()
            and reference[1] > 1e-12 * abs(reference[0]) + 1e-22
        ]
        cases = [case for case in cases if (case.withheld | case.ok & (case.runs[:, 1] > 0)).any()]
        means = tuple(name for name in measures if name != "e_out_median")
        plain = simulated(
            settings, means, range(PLAIN_RUNS[any(case.withheld.any() for case in cases)]), crowd=False
        )
    for case in cases:
        if (found := plain.get(case.measure)) is not None:
            values = found[:, 0]
            case.plain = np.c_[values.mean(axis=1), values.std(axis=1, ddof=1) / math.sqrt(values.shape[1])]
    low = [case for case in cases if (held := case.held(case.runs)).sum() < 0.85 * len(held) - 1]
    if low and second_look:
        more = [estimates(settings, measures, first + seeds + seed) for seed in range(second_look)]
        with steady_arithmetic(), np.errstate(all="ignore"):
            fresh = references(settings, measures, range(REFERENCE_RUNS, REFERENCE_RUNS + 2 * second_look))
        for case in low:
            case.reference = fresh[case.measure]
            case.second_look = np.array([run[case.measure] for run in more], float).reshape(-1, 4)
    return cases


def shares(cases):
    """Return the shares of intervals that held, of bounds that held, and of needless refusals."""
    parts = (
        [case.held(case.runs) for case in cases],
        [case.bounds_held for case in cases],
        [case.withheld for case in cases if case.plain_holds],
    )
    return [np.concatenate([np.zeros(0), *part]) for part in parts]


def row(label, cases):
    cells = [f"{each.mean():.1%} of {len(each):,}" if len(each) else "" for each in shares(cases)]
    widths = [case.width for case in cases if case.width > 0]
    cells.append(f"{np.median(widths):.2f}" if widths else "")
    counts = sum(case.too_wide for case in cases), sum(case.too_low for case in cases)
    return f"| {label} | {len(cases)} | {' | '.join(cells)} | {counts[0]} | {counts[1]} |"


def report(cases):
    """Print the table and every doubtful case, and say whether the targets are met."""
    heads = "kind", "cases", "intervals held", "bounds held", "needlessly withheld", "bar ÷ spread"
    print(f"| {' | '.join(heads)} | cases over {WIDEST} times | cases under 85 % |")
    print("|---" * 8 + "|")
    for key in "kind", "measure":
        for label in sorted({getattr(case, key) for case in cases}):
            print(row(label, [case for case in cases if getattr(case, key) == label]))
    print(row("all", cases))
    judged = [case for case in cases if case.ok.mean() >= 0.5]
    apart = [case for case in judged if abs(case.disagreement) > 3]
    pooled = sum(case.pooled for case in judged)
    print(f"\nOf {len(judged)} cases that are mostly ok, {pooled} are judged by the seeds' own mean,")
    print(f"and {len(apart)} lie over 3 standard errors from the reference.")
    for case in cases:
        if case.too_low:
            held = case.held(case.second_look)
            print(
                f"held {held.sum()} of {len(held)} in {len(case.second_look)} seeds:",
                case.measure,
                case.settings,
            )
        if case.too_wide:
            print(f"a bar {case.width:.1f} times the spread:", case.measure, case.settings)
    held, bounds, refusals = shares(cases)
    met = 0.93 <= held.mean() <= 0.97 and bounds.mean() >= 0.95 and refusals.mean() <= 0.05
    met = met and np.mean([case.too_wide for case in cases]) <= WIDE_SHARE
    return met and not any(case.too_low for case in cases)


def main(draw=1, settings=200, seeds=24):
    chosen = [*KNOWN_FAULTS, *islice(draw_cases(draw), settings)]
    cases = [case for drawn in chosen for case in calibrate(*drawn, seeds)]
    sys.exit(not report(cases))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
