"""From a tally of means to estimates, each with the status that theorems and its own evidence allow.

Every mean goes through the same rules, of which a later one overrules an earlier. Those in `NO_INTERVAL`
leave at most a lower bound, those in `NO_VALUE` leave nothing, and a theorem that gives the value comes last.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from regcli.learners.base import Fault
from regcli.montecarlo.controls import Controls
from regcli.montecarlo.decomposition import adjusted_bias
from regcli.montecarlo.evaluation import OUT_OF_SAMPLE
from regcli.montecarlo.intervals import LEAST_TRIALS, RESOLUTION, Mean, Regression, standard_error
from regcli.montecarlo.job import Job
from regcli.montecarlo.query import Z95, Estimate, Reason, Status
from regcli.montecarlo.tally import Tally
from regcli.montecarlo.theory import Known, Theory, deterministic
from regcli.tables.table import Arrays, Bools, Floats

FAULT_SHARE = 0.25  # of the standard error, by which faulty fits may move a mean
STRAY_FAULTS = 0.01  # the share of faulty fits that a measure of the training rows can bear
COVER = 4  # the factor on an error that covers a heavy tail, where that costs next to nothing
SLIGHT = 1e-8  # the least error, as a share of E_out, of a bias² that cannot be told from 0
ROUNDING = 1e-14  # the share of E_out that a difference from it may have lost
TRAINING_ERRORS, COUNTS = ("e_in", "e_aug"), ("nonzero", "d_eff")
UNBOUNDED_LOSSES = ("log_loss", "e_aug", "lambda")  # of classes; their other measures are error rates
DIFFERENCES = ("variance", "regret", "optimism")  # E_out less something else


@dataclass(frozen=True)
class Evidence:
    """What is known of one measure. Arrays are (sizes, fits, scenarios)."""

    name: str
    mean: Mean
    known: Known
    blank: Bools  # whether the batches are NaN from first to last, as where the measure does not apply
    judge: "Judge"


def heavy_tail(case: Evidence) -> Any:
    """The run's own batches show a tail on which no interval holds."""
    value, se, heavy, _ = case.mean
    if case.name == "e_out":  # an interval that reaches below 0 shows that the mean is far from normal
        return heavy | (Z95 * se > value) & (value > RESOLUTION)
    if case.name in DIFFERENCES:  # these have the tail of E_out, whether or not this run shows it in them
        return heavy | np.isin(case.judge.e_out.reason, (Reason.HEAVY_TAIL, Reason.NO_MEAN)) & (se > 0)
    # So may bias², whose own batches show it last. Only for exact averages has the pilot judged it apart.
    if case.name == "bias" and not (case.judge.job.all_exact and case.judge.job.importance):
        return heavy | heavy_tail(case.judge.evidence_of_e_out) & (se > 0)
    return heavy


def few_trials(case: Evidence) -> Any:
    """There are too few trials to show a tail."""
    return case.judge.tally.trials < LEAST_TRIALS and not case.judge.deterministic


def infinite_variance(case: Evidence) -> Any:
    """A theorem says that the terms have no variance, whatever this run shows."""
    return case.known.no_variance


def moved_by_rounding(case: Evidence) -> Any:
    """Fits that float64 could not deliver might move the mean."""
    if case.name not in OUT_OF_SAMPLE:
        return case.judge.singular_weight > STRAY_FAULTS
    share = case.judge.shares[Fault.SINGULAR]
    # Under importance sampling every design carries about as much of the mean as any other.
    shift = share * np.abs(case.mean.value) if case.judge.job.regression else share
    return (shift > FAULT_SHARE * case.mean.se) | (share > 0.5)


def beyond_float64(case: Evidence) -> Any:
    """The value has overflowed, or rests mostly on fits that were lost."""
    value, judge = case.mean.value, case.judge
    if not judge.job.regression:
        return ~np.isfinite(value) | moved_by_rounding(case)
    lost = (judge.shares[Fault.SINGULAR] > 0.5) & moved_by_rounding(case)
    return ~np.isfinite(value) | lost


def separable(case: Evidence) -> Any:
    """Separable data sets have no finite fit, and there are enough of them to move the mean."""
    share = case.judge.shares[Fault.SEPARABLE]
    if case.name == "e_out":
        return share > FAULT_SHARE * case.mean.se
    return share > (0 if case.name == "log_loss" else STRAY_FAULTS)


def unconverged(case: Evidence) -> Any:
    """A solver gave up, so its error could be anything."""
    return case.judge.shares[Fault.UNCONVERGED] > 0


Rules = tuple[tuple[Callable[[Evidence], ArrayLike], Reason], ...]
NO_INTERVAL: Rules = (
    (heavy_tail, Reason.HEAVY_TAIL),
    (few_trials, Reason.FEW_TRIALS),
    (infinite_variance, Reason.HEAVY_TAIL),
    (moved_by_rounding, Reason.FLOAT64),
)
NO_VALUE: Rules = (
    (beyond_float64, Reason.FLOAT64),
    (separable, Reason.SEPARABLE),
    (unconverged, Reason.UNCONVERGED),
)


class Judge:
    """Turns one tally into estimates, which are (sizes, fits, scenarios)."""

    def __init__(self, job: Job, tally: Tally, theory: Theory) -> None:
        self.job, self.tally, self.theory = job, tally, theory
        self.deterministic, controls = deterministic(job), tally.batches["controls"]
        self.regression = Regression(controls)
        # Each group's weights add up to 1 plus the control that follows it.
        self._weights = controls[..., : 2 if theory.importance_sampled else 1].sum(axis=2)[..., None, None]
        self.shares = tally.faults / tally.trials  # of each kind of fault
        self.singular_weight = tally.sums["singular"] / tally.trials
        self.noise = job.sigma2 if job.regression else np.zeros(job.scenarios)  # the least that E_out can be

    def estimates(self) -> dict[str, Estimate]:
        """Return those of the job's measures that are means, or follow from them."""
        derived = {
            "e_out": lambda: self.e_out,
            "overfit": self._overfit,
            "separable": self._separable,
            "e_val_sd": self._spread_of_e_val,
            "e_out_average": lambda: _described(self._average),
            "overfit_average": lambda: _described(np.diff(self._average, axis=1)),
            "e_out_sd": self._spread_of_e_out,
        }
        batches = self.batches | (self._parts() if self.job.paired else {})
        return {
            name: derived[name]() if name in derived else self._judged(self._evidence(name, batches[name]))
            for name in sorted(self.job.measures & {*derived, *batches})
        }

    @cached_property
    def batches(self) -> Arrays:
        """The tally's batches, less what each cell's own controls explain of the errors on new points."""
        job, batches = self.job, dict(self.tally.batches)
        if "draw_controls" not in batches or len(batches["e_out"]) < LEAST_TRIALS:
            return batches
        totals = np.split(batches["draw_controls"], 3, axis=2)
        controls = Controls([*totals, batches["ridge_control"]] if "ridge_control" in batches else totals)
        drawn = np.ones((job.fits, 1), bool)
        if not job.selectors:
            drawn[:, 0] = np.hstack([np.full(model.fits, not job.exact(model)) for model in job.models])
        for name in batches.keys() & {*OUT_OF_SAMPLE, "e_val"}:
            adjusted = batches[name] - controls.explained(self.regression.residuals(batches[name]))
            before, after = self.regression.mean(batches[name]), self.regression.mean(adjusted)
            # Controls can add a tail of their own, or take away all but a tail that hardly mattered.
            helped = (after.se < before.se) & ~after.heavy
            batches[name] = np.where(helped & drawn, adjusted, batches[name])
        return batches

    @cached_property
    def e_out(self) -> Estimate:
        return self._judged(self.evidence_of_e_out)

    @cached_property
    def evidence_of_e_out(self) -> Evidence:
        return self._evidence("e_out", self.batches["e_out"])

    @cached_property
    def _mean_e_out(self) -> Floats:
        """A rough mean, without the controls."""
        return np.asarray(self.tally.batches["e_out"].sum(axis=0) / self.tally.groups)

    def _evidence(self, name: str, batches: Floats) -> Evidence:
        mean = self._with_allowances(name, self._mean(batches))
        return Evidence(name, mean, self.theory.of(name), np.isnan(batches[0]) & np.isnan(batches[-1]), self)

    def _judged(self, case: Evidence) -> Estimate:
        name, value = case.name, case.mean.value
        if name in ("bias", "variance", *TRAINING_ERRORS):  # none can be negative, nor told from rounding
            value = np.where(value < RESOLUTION, 0.0, value)
        estimate = Estimate.ok(value, case.mean.se)
        for rule, reason in NO_INTERVAL:
            estimate = estimate.but(rule(case), Status.UNRESOLVED, reason)
        if name in ("e_out", "regret") and (withheld := estimate.status != Status.OK).any():
            bound = self._bound(case, withheld)
            if name == "regret":  # a fit to fewer rows can beat the oracle, and then nothing bounds it below
                withheld = withheld & ~(self.tally.batches[name].sum(axis=0) < 0)
            estimate = estimate.but(withheld, Status.AT_LEAST, estimate.reason, bound)
        # Exact fits leave only rounding, whatever its tail. A selector's own estimate may still be large.
        if name in OUT_OF_SAMPLE and name != "optimism" and self.job.regression:
            exact = (np.abs(self._mean_e_out) < RESOLUTION) & np.equal(self.theory.of("e_out").infinite, 0)
            estimate = _by_theorem(estimate, Known(zero=exact))
        for rule, reason in NO_VALUE:
            estimate = estimate.but(rule(case), Status.UNRESOLVED, reason)
        absent = np.isnan(value) & (name != "e_out") & case.blank
        return _by_theorem(estimate.but(absent, Status.ABSENT), case.known)

    def _mean(self, batches: Floats) -> Mean:
        mean = self.regression.mean(batches)
        if self.deterministic:
            never = np.zeros_like(mean.heavy)
            return Mean(mean.value, 0 * mean.value, never, never)
        # A nearly constant measure's tail is covered by a wider error that is still under one trial's worth.
        slight = mean.heavy & (COVER * mean.se < np.abs(mean.value) / self.tally.trials)
        return mean._replace(se=np.where(slight, COVER * mean.se, mean.se), heavy=mean.heavy & ~slight)

    def _with_allowances(self, name: str, mean: Mean) -> Mean:
        """Widen the error by one more trial of a rare kind, which this run may not have seen."""
        job, trials = self.job, self.tally.trials
        se = np.hypot(mean.se, self._rare_step(name, mean) / trials)
        if job.selectors and name in OUT_OF_SAMPLE:  # a selector may take a badly overfitted candidate
            fallible = np.array([[selector.fallible] for selector in job.selectors])
            se = np.hypot(se, np.where(fallible, self.tally.sums["risk"] / trials, 0.0) / trials)
        if name == "bias":  # so small a part of E_out may rest on designs that are as rare
            se = np.where(Z95 * se > mean.value, np.hypot(se, SLIGHT * self._mean_e_out), se)
        if name == "variance" and not self.deterministic:  # it is what bias² leaves of E_out
            se = np.hypot(se, ROUNDING * self._mean_e_out)
        # A bounded measure has no tail of its own, only rare values.
        return mean._replace(se=se, heavy=mean.heavy & (not _is_bounded(job, name)))

    def _rare_step(self, name: str, mean: Mean) -> Floats:
        """Return how far from the mean such a trial would lie, where the run saw few or none of them."""
        job, (value, se, _, lumpy) = self.job, mean
        n, constant = job.sizes[:, None, None], se**2 < RESOLUTION
        if name == "regret":  # the second best is chosen or, if none ever was, a fit that is twice as bad
            runner_up = self.tally.sums["runner_up"] / self.tally.trials
            return np.where(se == 0, runner_up + self._mean_e_out - self.noise, runner_up)
        if name in COUNTS:  # those of a linear smoother may well be constant
            return np.where(constant & (not job.all_smoothers), 1.0, 0.0)
        if not job.regression:  # one more point is misclassified, or as many again
            return np.where(constant & _is_bounded(job, name), np.maximum(value, 1 / n), 0.0)
        if name in TRAINING_ERRORS and not self.deterministic:  # one more point is missed altogether
            targets = job.problem.unexplained(-1) @ job.problem.squares
            rare = lumpy & (10 * se > value) | (value < RESOLUTION)
            return np.where(rare, (job.sigma2 + targets[job.columns]) / n, 0.0)
        if name in ("e_out", "bias", "variance") and not job.all_smoothers:
            # One fit is unlike the others, as when a strong penalty makes nearly all of them 0.
            return np.where(lumpy | constant, self._mean_e_out - self.noise, 0.0)
        return np.zeros(1)

    def _bound(self, case: Evidence, where: Bools) -> Floats:
        """Return a lower bound in some cells: the larger of two that each fail 2.5 % of the time.

        Markov's needs no variance. The normal one is for the batches with their top twentieth cut down to
        the rest, which can only lower their mean, and leaves them no tail.
        """
        batches = self.tally.batches  # as they were drawn, since Markov's bound needs them to be positive
        means = np.sort(batches[case.name][:, where].T / batches["controls"][:, 0, 0])
        floor = self.noise[np.nonzero(where)[2]] if case.name == "e_out" else 0.0
        count, bounds = means.shape[1], np.full(where.shape, np.nan)
        bounds[where] = floor + np.maximum(means.mean(axis=1) - floor, 0.0) / 40
        if not few_trials(case):
            cut = np.minimum(means, means[:, [-1 - count // 20]])
            average = cut.mean(axis=1)
            normal = average - Z95 * standard_error((cut - average[:, None]) / (count - 1))
            bounds[where] = np.maximum(bounds[where], normal)
        return bounds

    def _parts(self) -> Arrays:
        """Return the batches of bias² and variance, which add up to those of E_out − σ²."""
        batches = self.batches
        bias = np.where(self.theory.of("bias").zero, 0.0, batches["bias"])
        total = batches["e_out"] - self._weights * self.noise
        if "variance" in batches:
            bias = adjusted_bias(bias, batches["variance"], total)
        return {"bias": bias, "variance": total - bias}

    def _overfit(self) -> Estimate:
        """E_out of the second fit less that of the first, on the same data."""
        mean = self._mean(np.diff(self.batches["e_out"], axis=2))
        simple, complex_ = self.e_out.take(np.s_[:, :1]), self.e_out.take(np.s_[:, 1:])
        estimate = Estimate.ok(mean.value, mean.se).but(mean.heavy, Status.UNRESOLVED, Reason.HEAVY_TAIL)
        difference = complex_.value - simple.value
        for exact, rival in (simple, complex_), (complex_, simple):  # a theorem's 0 is tallied as rounding
            estimate = estimate.but(exact.se == 0, Status.OK, Reason.NONE, difference, rival.se)
        for each in complex_, simple:
            estimate = estimate.but(each.status != Status.OK, Status.UNRESOLVED, each.reason)
        bounded = (complex_.status == Status.AT_LEAST) & (simple.status == Status.OK)
        estimate = estimate.but(bounded, Status.AT_LEAST, complex_.reason, difference - 2 * simple.se)
        heavy = np.isin(self.e_out.reason, (Reason.NO_MEAN, Reason.HEAVY_TAIL))
        estimate = estimate.but(heavy.all(axis=1, keepdims=True), Status.UNRESOLVED, Reason.TWO_TAILS)
        return _by_theorem(estimate, Known(infinite=self.theory.infinite_difference()))

    def _separable(self) -> Estimate:
        share = self.shares[Fault.SEPARABLE]
        return Estimate.ok(share, share_error(share, self.tally.trials))

    def _spread_of_e_val(self) -> Estimate:
        """The root of the mean square about the mean, with its error by the delta method."""
        first, second = self.tally.batches["e_val"], self.tally.batches["e_val_squared"]
        mean = self._mean(first).value
        variance = self._judged(
            self._evidence("e_val_sd", second - 2 * mean * first + mean**2 * self._weights)
        )
        sd = np.sqrt(np.maximum(variance.value, 0.0))
        return variance._replace(value=sd, se=variance.se / np.where(sd > 0, 2 * sd, 1))

    @property
    def _average(self) -> Floats:
        return self.tally.sums["e_out"] / self.tally.trials

    def _spread_of_e_out(self) -> Estimate:
        """The spread of this run's trials, unless a theorem says that the true one is infinite."""
        trials, e_out = self.tally.trials, self.e_out
        squares = np.maximum(self.tally.sums["squares"] - trials * self._average**2, 0.0)
        estimate = _described(np.sqrt(squares / max(trials - 1, 1)))
        estimate = estimate.but(e_out.status == Status.UNRESOLVED, Status.UNRESOLVED, e_out.reason)
        return _by_theorem(estimate, self.theory.of("e_out_sd"))._replace(se=estimate.se)


def _is_bounded(job: Job, name: str) -> bool:
    """Say whether a measure is bounded by the data, by the number of terms, by 1, or by E_out."""
    if job.regression:
        return name in (*TRAINING_ERRORS, *COUNTS, "regret", "variance")
    return name not in UNBOUNDED_LOSSES


def _by_theorem(estimate: Estimate, known: Known) -> Estimate:
    estimate = estimate.but(known.zero, Status.OK, Reason.NONE, 0.0, 0.0)
    return estimate.but(known.infinite, Status.INFINITE, Reason.NO_MEAN, np.copysign(np.inf, known.infinite))


def _described(values: Floats) -> Estimate:
    """Return a statistic of this run's trials, which claims nothing and so has no error."""
    return Estimate.ok(values, np.full_like(values, np.nan))


def share_error(share: Floats, trials: int) -> Floats:
    """Return Agresti and Coull's standard error, which is not 0 when nothing or everything was counted."""
    padded = (share * trials + 2) / (trials + 4)
    return np.sqrt(padded * (1 - padded) / trials)
