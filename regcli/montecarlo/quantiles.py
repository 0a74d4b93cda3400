"""Quantiles and win rates, from the errors of single trials.

A regression fit that float64 cannot deliver is kept as NaN, and ranks as a huge error, which it is.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from functools import reduce

import numpy as np

from regcli.learners.base import Fault
from regcli.montecarlo.evaluation import Trials, evaluators
from regcli.montecarlo.intervals import RESOLUTION
from regcli.montecarlo.job import Job
from regcli.montecarlo.plans import Plan, Result
from regcli.montecarlo.query import BACKED_BY_MEDIANS, Z95, Estimate, Reason, Status
from regcli.montecarlo.selector_theory import theory_of
from regcli.montecarlo.status import FAULT_SHARE, share_error
from regcli.montecarlo.tally import Tally, count_faults, lined_up
from regcli.problems.draws import Draws
from regcli.tables.table import Arrays, Bools, Floats

TIE = 1e-12  # errors this close, as a share, differ only by rounding: 4,500·ε
RATES = ("win_rate", "tie_rate")


def level_of(measure: str) -> tuple[str, float] | None:
    """Return what a measure is a quantile of, and its level, for names such as e_out_q05 or e_in_median."""
    of, _, suffix = measure.rpartition("_")
    if suffix == "median":
        return of, 0.5
    if suffix.startswith("q") and suffix[1:].isdigit():
        return of, int(suffix[1:]) / 100
    return None


def ranked(measure: str) -> bool:
    return measure in (*RATES, "trials") or level_of(measure) is not None


def kept_measures(job: Job) -> list[str]:
    """Name the errors that are kept of each trial. E_out is the first, and overfit follows from it."""
    names = {level[0] for level in map(level_of, job.measures) if level} | job.measures & BACKED_BY_MEDIANS
    if "trials" in job.measures:
        names.add("e_in")
    return ["e_out", *sorted(names - {"e_out", "overfit"})]


def tally_of(job: Job, draws: Draws, found: Sequence[Arrays], keep: Bools | slice | None) -> Tally:
    """Count the faults among what each evaluator found in these trials, and keep the errors of some."""
    faults = np.dstack([count_faults(each["fault"], job.scenarios) for each in found])
    if keep is None:
        return Tally(draws.count, faults, {})
    pieces = []
    for each in found:
        errors, fault = np.stack([each[name] for name in kept_measures(job)]), each["fault"]
        if fault.any():
            unknown = (fault == Fault.UNCONVERGED) | (fault == Fault.SINGULAR) & job.regression
            errors = np.where(unknown, np.nan, errors)
        pieces.append(np.moveaxis(errors[:, keep], 1, -1))
    return Tally(draws.count, faults, {str(draws.start): np.concatenate(pieces, axis=2)})


def plain_trials(job: Job, batches: Iterable[Draws]) -> Tally:
    """Simulate these trials without importance sampling, and keep their errors."""
    every = evaluators(job)

    def tally(draws: Draws) -> Tally:
        trials = Trials(job, draws, job.problem.inputs(draws, int(job.sizes[-1])))
        return tally_of(job, draws, [evaluator.each_trial(trials) for evaluator in every], slice(None))

    return reduce(Tally.merge, map(tally, batches))


class QuantilePlan(Plan):
    """The plan that keeps every trial."""

    @property
    def footprint(self) -> int:
        kept = self.trials if self.chunks > 1 or "trials" in self.job.measures else 4
        return 8 * self.job.cells * kept * len(kept_measures(self.job))

    def _tally(self, batches: list[Draws]) -> Tally:
        return plain_trials(self.job, batches)

    def _e_out(self, tally: Tally) -> Estimate:
        return quantile(np.sort(tally.samples()[0]), 0.5)

    def _conclude(self, tally: Tally) -> Result:
        return order_statistics(self.job, tally, self.job.measures)


def order_statistics(job: Job, tally: Tally, measures: Collection[str]) -> Result:
    """Return those of these measures that come from the kept trials."""
    samples, theory = dict(zip(kept_measures(job), tally.samples(), strict=True)), theory_of(job)
    for name, values in samples.items():  # what a theorem makes 0 has come out as rounding error
        values[np.broadcast_to(theory.of(name).zero, values.shape[:3])] = 0.0
    levels = {measure: level for measure in sorted(measures) if (level := level_of(measure))}
    ordered = {of: _ordered(samples, of) for of in {of for of, _ in levels.values()}}
    estimates = {measure: quantile(ordered[of], level) for measure, (of, level) in levels.items()}
    if not set(RATES).isdisjoint(measures):
        estimates |= _rates(samples["e_out"])
    estimates = {name: _without_faults(job, tally, name, each) for name, each in estimates.items()}
    for measure, (of, _) in levels.items():
        if of in ("optimism", "e_val"):  # some selectors make no estimate
            estimates[measure] = estimates[measure].but(np.isnan(ordered[of][..., 0]), Status.ABSENT)
    result = Result.of(tally, estimates)
    if job.measures >= {"influence", "e_out_median"}:
        result.influence["e_out_median"] = _influence(samples["e_out"], estimates["e_out_median"])
    if "trials" in measures:
        result.samples.update(samples)
    return result


def _without_faults(job: Job, tally: Tally, measure: str, estimate: Estimate) -> Estimate:
    """Withhold a statistic that faulty fits, whose errors could lie anywhere, might move."""
    few = _few(tally.trials)
    limits = [(Fault.SEPARABLE, Reason.SEPARABLE, few), (Fault.UNCONVERGED, Reason.UNCONVERGED, 0.0)]
    if not job.regression or measure.startswith("e_in"):
        limits.append((Fault.SINGULAR, Reason.FLOAT64, few))
    compares_fits = measure in RATES or measure.startswith("overfit")
    counts = tally.faults.sum(axis=2, keepdims=True) if compares_fits else tally.faults
    for fault, reason, most in limits:
        estimate = estimate.but(counts[fault] > most, Status.UNRESOLVED, reason)
    return estimate


def _few(trials: int) -> float:
    """Return how many trials may have errors that could lie anywhere. A median's rank errs by √trials/2."""
    return FAULT_SHARE * math.sqrt(trials) / 2


def _ordered(samples: Arrays, measure: str) -> Floats:
    if measure != "overfit":
        return np.sort(samples[measure])
    simple, complex_ = samples["e_out"][:, :1], samples["e_out"][:, 1:]
    return np.sort(np.where(np.isnan(simple) & ~np.isnan(complex_), -np.inf, complex_ - simple))


def quantile(ordered: Floats, level: float) -> Estimate:
    """The error comes from the order statistics that hold the true quantile 95 times in 100."""
    trials = ordered.shape[-1]
    reach = Z95 * math.sqrt(trials * level * (1 - level))
    low, high = math.floor(level * trials - reach + 0.5) - 1, math.ceil(level * trials + reach - 0.5)
    if low < 0 or high >= trials:
        return Estimate.absent(ordered.shape[:-1]).but(True, Status.UNRESOLVED, Reason.FEW_TRIALS)
    place = level * (trials - 1)
    below, above = ordered[..., math.floor(place)], ordered[..., math.ceil(place)]
    value = below + (above - below) * (place % 1)
    se = (ordered[..., high] - ordered[..., low]) / (2 * Z95)
    # Faulty fits are the worst only roughly, so they must stay well clear of the quantile.
    clear = ordered[..., low // 2] + ordered[..., (high + trials) // 2]
    estimate = Estimate.ok(value, se).but(np.abs(value) + se < RESOLUTION, Status.OK, Reason.NONE, 0.0, 0.0)
    return estimate.but(~np.isfinite(clear), Status.UNRESOLVED, Reason.FLOAT64)


def _influence(errors: Floats, median: Estimate) -> Floats:
    """Each trial moves a median by the same amount, up or down (Bahadur, 1966)."""
    sides = np.sign(np.nan_to_num(errors - median.value[..., None], nan=1.0))
    return lined_up(sides) * (median.se / math.sqrt(errors.shape[-1]))[..., None]


def _rates(e_out: Floats) -> dict[str, Estimate]:
    """Return how often each fit has the lowest error, with ties shared equally, and how often it ties."""
    trials = e_out.shape[-1]
    best = e_out <= np.fmin.reduce(e_out, axis=1, keepdims=True) * (1 + TIE) + RESOLUTION
    winners = best.sum(axis=1, keepdims=True, dtype=np.int32)
    tied = best & (winners > 1)
    wins, ties = np.count_nonzero(best, axis=-1), np.count_nonzero(tied, axis=-1)
    if ties.any():
        wins = wins - ties + (tied / np.maximum(winners, 1)).sum(axis=-1)
    lost = np.count_nonzero(winners == 0, axis=-1) > _few(trials)
    return {
        name: Estimate.ok(share, share_error(share, trials)).but(lost, Status.UNRESOLVED, Reason.FLOAT64)
        for name, share in zip(RATES, (wins / trials, ties / trials), strict=True)
    }
