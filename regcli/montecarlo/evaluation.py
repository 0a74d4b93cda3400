"""How the fits of a job are evaluated on a batch of trials.

`evaluators` chooses once, from what the problem and the learners declare. The plans then ask each evaluator
for its trials or for its means, whichever kind it is.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from regcli.learners.base import Fault, LinearModel, WeightPath
from regcli.montecarlo.controls import RidgeControl
from regcli.montecarlo.decomposition import LEAST_GROUPS, from_all_fits, from_pairs
from regcli.montecarlo.exact.averaging import drawn_errors, exact_means, fits_to_functions
from regcli.montecarlo.exact.chain import is_chain
from regcli.montecarlo.exact.linear import LinearFits
from regcli.montecarlo.exact.vectors import CANCELLED
from regcli.montecarlo.job import Job, Model
from regcli.montecarlo.posterior import LEAST_NOISE, Posterior, posterior
from regcli.montecarlo.simulate import OF_WEIGHTS, DataSets, Scenarios, Scored, scored_fits
from regcli.montecarlo.tally import Groups, joined
from regcli.montecarlo.theory import Theory
from regcli.problems.draws import Draws
from regcli.problems.tasks import Errors, Task
from regcli.selection.batch import Batch, chained
from regcli.selection.simulated import outcomes
from regcli.tables.table import Arrays, Floats

OUT_OF_SAMPLE = ("e_out", "bias", "variance", "regret", "optimism")


@dataclass
class Trials:
    """A batch of trials, with what its evaluators share. Nothing is drawn until one of them needs it."""

    job: Job
    draws: Draws
    x: Floats
    _posteriors: dict[tuple[int, int], Posterior] = field(default_factory=dict)

    @cached_property
    def sets(self) -> DataSets:
        return DataSets.draw(self.job, self.draws, self.x)

    @cached_property
    def fits_to_functions(self) -> LinearFits:
        return fits_to_functions(self.job, self.x)

    def expected_e_out(self, scored: Scored, first_scenario: int) -> Floats:
        """Return the mean of each fit's E_out over the target's posterior."""
        tasks, y = scored.tasks, scored.data.y
        return scored.expected_e_out(
            [
                self._posterior(first_scenario + place, task, y[place :: len(tasks)])
                for place, task in enumerate(tasks)
            ]
        )

    def _posterior(self, scenario: int, task: Task, y: Floats) -> Posterior:
        """Return the posterior in one scenario, given y at the first points. Twins take their own target."""
        job, (count, n) = self.job, (len(self.x), y.shape[1])
        if (scenario, n) not in self._posteriors:
            mean, spread = task.target.copy(), np.zeros(len(y))
            if task.sigma2 >= LEAST_NOISE:
                functions = self.sets.linear.columns.functions(slice(n))
                variances = job.problem.squares[:, job.columns[scenario]]
                found = posterior(job.problem, functions, variances, task.sigma2, y[:count])
                mean[:count], spread[:count] = found
            self._posteriors[scenario, n] = Posterior(mean, spread)
        return self._posteriors[scenario, n]


class Evaluation(NamedTuple):
    trials: Arrays  # `fault` and whatever each trial measured: (trials, sizes, fits, scenarios)
    means: Arrays  # (groups, sizes, fits, scenarios)


class Evaluator(ABC):
    """Evaluates some of a job's fits."""

    def __init__(self, job: Job) -> None:
        self.job = job

    @abstractmethod
    def each_trial(self, trials: Trials) -> Arrays:
        """Return `fault`, E_out and the job's other measures: (trials, sizes, fits, scenarios)."""

    def evaluate(self, trials: Trials, groups: Groups) -> Evaluation:
        """Return the means of the groups, and the trials if they were drawn."""
        found = self.each_trial(trials)
        return Evaluation(found, self._averaged(found, groups))

    def _averaged(self, found: Arrays, groups: Groups) -> Arrays:
        faulty, means = found["fault"] > 0, {}
        for name in sorted(found.keys() & {"e_out", "ridge_control", *self.job.measures}):
            values = found[name]
            if name in ("e_out", "optimism"):
                values = values + found.get("posterior_shift", 0.0)
            if name in OUT_OF_SAMPLE and self.job.regression and faulty.any():
                # A fit that float64 cannot deliver counts as no error, which keeps lower bounds true.
                values = np.where(faulty & ~np.isnan(values), 0.0, values)
            means[name] = groups.mean(values)
        return means


class Refitted(Evaluator):
    """Any model: it is fitted to every data set in turn."""

    def __init__(self, job: Job, model: Model) -> None:
        super().__init__(job)
        self.model = model

    def each_trial(self, trials: Trials) -> Arrays:
        fits = scored_fits(self.model, trials.sets, together=True)
        return _assembled(
            [[_unstacked(each, each.measures(self.job.measures)) for each in row] for row in fits]
        )

    def evaluate(self, trials: Trials, groups: Groups) -> Evaluation:
        job, count = self.job, len(trials.x)
        twins = job.paired and not self._shares_a_target(trials.sets)
        rows, splits, first = [], [], 0
        ridges: dict[int, RidgeControl] = {}  # by N
        for row in scored_fits(self.model, trials.sets.with_twins if twins else trials.sets, together=True):
            found = [_unstacked(each, self._measures(each, trials, first)) for each in row]
            if job.ridge_controls(self.model):
                for scored, each in zip(row, found, strict=True):
                    if (n := scored.data.points) not in ridges:
                        ridges[n] = RidgeControl(self.model, scored.data, trials.fits_to_functions.columns)
                    each["ridge_control"] = self._ridge_control(ridges[n], scored, trials, first)
            first += len(row[0].tasks)
            if twins:  # a faulty twin counts against the trial whose target it has
                for fault in (each["fault"] for each in found):
                    fault[:count:2] = np.maximum(fault[:count:2], fault[count:])
            rows.append([{name: values[:count] for name, values in each.items()} for each in found])
            if job.paired:
                splits.append([_split(each, groups, place, twins) for place, each in enumerate(row)])
        every = _assembled(rows)
        return Evaluation(every, self._averaged(every, groups) | (_assembled(splits) if splits else {}))

    def _measures(self, scored: Scored, trials: Trials, first_scenario: int) -> Arrays:
        found = scored.measures(self.job.measures)
        if self.job.averages_posterior:
            found["posterior_shift"] = trials.expected_e_out(scored, first_scenario) - found["e_out"]
        return found

    def _ridge_control(self, ridge: RidgeControl, scored: Scored, trials: Trials, first: int) -> Floats:
        """Score the ridge fit as the model's are scored, less its mean: (trials, scenarios, fits)."""
        data, scenarios = scored.data, len(scored.tasks)
        weights = ridge.weights(data.y.reshape(-1, scenarios, data.points)).reshape(len(data.y), 1, -1)
        fit = Scored(self.model, scored.scenarios, data, WeightPath.of(weights))
        e_out = trials.expected_e_out(fit, first) if self.job.averages_posterior else fit.e_out
        own = e_out.reshape(-1, scenarios)[: len(trials.x)]
        control = own - ridge.mean_e_out[:, first : first + scenarios]
        # A fixed target without noise leaves only rounding, whose mean need not be 0.
        control[np.abs(control) < CANCELLED * own] = 0.0
        return np.where(ridge.serves, control[..., None], 0.0)

    def _shares_a_target(self, sets: DataSets) -> bool:
        """Say whether all trials have one target and, if the fits are scored at any, the same test points."""
        problem, learner = self.job.problem, self.model.learner
        integrated = (
            isinstance(learner, LinearModel) and not learner.takes_inputs and problem.known_covariance
        )
        return problem.fixed is not None and (integrated or len(sets.test_points().x) == 1)


def _split(scored: Scored, groups: Groups, size: int, twins: bool) -> Arrays:
    """Return each group's bias² and variance at one of the sizes: (groups, scenarios, fits)."""
    errors, fault = scored.errors, scored.path.fault
    scenarios, count = len(scored.tasks), len(groups.weights)
    misses = np.where(fault[..., None] > 0, 0.0, errors.misses) if fault.any() else errors.misses
    beyond = np.broadcast_to(errors.beyond, fault.shape)
    # Each scenario's fits become further fits of their trial.
    errors = Errors(
        misses.reshape(len(fault) // scenarios, -1, misses.shape[2]),
        errors.shares,
        beyond.reshape(len(fault) // scenarios, -1),
    )
    groups = Groups(groups.weights[:, [size]], groups.size)
    if twins or len(groups.ones) < LEAST_GROUPS:
        partners = slice(count, None) if twins else slice(1, count, 2)
        parts = from_pairs(errors.take(slice(0, count, 2)), errors.take(partners), groups)
    else:
        parts = from_all_fits(errors, groups)
    return {name: values.reshape(len(values), scenarios, -1) for name, values in parts.items()}


def _unstacked(scored: Scored, found: Arrays) -> Arrays:
    """Give the scenarios of a `Scored` an axis of their own: (trials, scenarios, fits)."""
    shape = -1, len(scored.tasks), scored.model.fits
    return {name: values.reshape(shape).copy() for name, values in found.items()}


def _assembled(rows: list[list[Arrays]]) -> Arrays:
    """Turn rows of sizes, each (trials, some scenarios, fits), into (trials, sizes, fits, scenarios)."""
    return {
        name: np.concatenate([np.stack([cell[name] for cell in row], axis=1) for row in rows], axis=2).mT
        for name in rows[0][0]
    }


class ClosedForm(Refitted):
    """A linear smoother: its fits to the targets and to the noise give every scenario's errors at once."""

    def each_trial(self, trials: Trials) -> Arrays:
        return joined(drawn_errors(self.model, trials.sets.linear), axis=1)

    def evaluate(self, trials: Trials, groups: Groups) -> Evaluation:
        if self.job.measures & {"bias", *OF_WEIGHTS}:  # these need the weights themselves
            return super().evaluate(trials, groups)
        return Evaluator.evaluate(self, trials, groups)


class ExactlyAveraged(ClosedForm):
    """A linear smoother whose means over targets and noise are exact, so that only designs are drawn."""

    def evaluate(self, trials: Trials, groups: Groups) -> Evaluation:
        job, means = self.job, self._means(trials, groups)
        found = {"fault": means.pop("fault")}
        if job.paired and not job.all_exact:  # to stand beside the drawn variances of other models
            means["variance"] = means["e_out"] - means["bias"] - groups.ones[..., None, None] * job.sigma2
        shape = len(groups.ones), len(job.sizes), self.model.fits, job.scenarios
        return Evaluation(found, {name: np.broadcast_to(rows, shape) for name, rows in means.items()})

    def _means(self, trials: Trials, groups: Groups) -> Arrays:
        return joined(exact_means(self.model, trials.fits_to_functions, groups), axis=1)


class Interpolating(ExactlyAveraged):
    """A model whose means need no trials: it passes through every point, and its E_out has no mean.

    This makes a sweep of degrees far past N two to three times as fast.
    """

    def _means(self, trials: Trials, groups: Groups) -> Arrays:
        job = self.job
        known = dict.fromkeys(["e_out", "bias", "e_in", "e_aug", "lambda"], np.zeros(1))
        known |= {"d_eff": job.sizes[:, None, None], "nonzero": np.array(len(self.model.basis.terms))}
        names = sorted(known.keys() & {"e_out", *job.measures})
        fault = np.full((1, len(job.sizes), self.model.fits, 1), Fault.NONE)
        return {name: groups.ones[..., None, None] * known[name] for name in names} | {"fault": fault}


class Selection(Evaluator):
    """Selectors, which choose among the fits of all the models. Each selector counts as one fit."""

    def each_trial(self, trials: Trials) -> Arrays:
        models = self.job.models
        if chain := is_chain(models, trials.x):
            z = models[-1].features(trials.x)
            features = [z[..., : len(model.gamma)] for model in models]
        else:
            features = [model.features(trials.x) for model in models]
        return _assembled(
            [
                [self._select(trials, features, chain, scenario, task, y[:, :n]) for n in self.job.sizes]
                for scenario, (task, y) in enumerate(trials.sets.scenarios())
            ]
        )

    def evaluate(self, trials: Trials, groups: Groups) -> Evaluation:
        found, means = super().evaluate(trials, groups)
        if "e_val_sd" in self.job.measures:
            means["e_val_squared"] = groups.mean(found["e_val"] ** 2)
        return Evaluation(found, means)

    def _select(
        self, trials: Trials, features: list[Floats], chain: bool, scenario: int, task: Task, y: Floats
    ) -> Arrays:
        job, n = self.job, y.shape[1]
        shifts: list[Floats] = []

        def measure(batches: Sequence[Batch]) -> Arrays:
            scored = [
                Scored(model, Scenarios(task), batch.data, batch.path)
                for model, batch in zip(job.models, batches, strict=True)
            ]
            found = joined((each.measures(job.measures | {"e_in"}) for each in scored), axis=1)
            found |= _risks(found)
            if job.averages_posterior and batches is whole:
                expected = np.hstack([trials.expected_e_out(each, scenario) for each in scored])
                best = np.nan_to_num(expected, nan=np.inf).argmin(axis=1, keepdims=True)
                shifts.append(np.take_along_axis(expected - found["e_out"], best, axis=1))
            return found

        whole = [
            Batch(
                model.learner,
                model.data(z[:, :n], y, n, trials.sets.seeds),
                "squared" if job.regression else "error-rate",
            )
            for model, z in zip(job.models, features, strict=True)
        ]
        whole = chained(whole) if chain else whole
        chosen = outcomes(job.selectors, whole, measure, job.panel.leak)
        # Every selector takes the shift of the fit that the posterior favours. That has a mean of 0 for the
        # oracle too, and it leaves the differences between selectors as they were.
        for shift in shifts:
            chosen["posterior_shift"] = shift
        return {name: values[:, None] for name, values in chosen.items()}


def _risks(found: Arrays) -> Arrays:
    """Return what a wrong choice would cost, for each fit that may be chosen.

    risk        how much worse is the worst of the fits that match the training rows as well. Noise can hide
                the error of an overfitted candidate from a selector, but not that of an underfitted one.
    runner_up   how much worse than the best is the second best
    """
    order = np.argsort(found["e_in"], axis=1)
    e_out = np.take_along_axis(np.where(found["fault"] > 0, 0.0, found["e_out"]), order, axis=1)
    risk = np.empty_like(e_out)
    np.put_along_axis(risk, order, np.maximum.accumulate(e_out, axis=1) - e_out, axis=1)
    runner_up = np.ptp(np.sort(e_out)[:, :2], axis=1, keepdims=True)
    return {"risk": risk, "runner_up": np.broadcast_to(runner_up, risk.shape)}


def evaluators(job: Job) -> list[Evaluator]:
    """Return the evaluators of all the job's fits, in their order."""
    if job.selectors:
        return [Selection(job)]
    settled = Theory(job).settled()

    def kind(model: Model) -> type[Refitted]:
        if job.exact(model):
            return Interpolating if model in settled else ExactlyAveraged
        return ClosedForm if job.linear(model) else Refitted

    return [kind(model)(job, model) for model in job.models]
