"""The plan for means: each batch of trials goes from its designs to the means of its groups."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, reduce

import numpy as np

from regcli.learners.base import Fault
from regcli.learners.registry import at_strength
from regcli.montecarlo.controls import draw_controls, gap_controls
from regcli.montecarlo.evaluation import Evaluator, Trials, evaluators
from regcli.montecarlo.importance.pilot import Pilot
from regcli.montecarlo.job import Job, Model
from regcli.montecarlo.plans import Allowance, Plan, Result
from regcli.montecarlo.quantiles import kept_measures, order_statistics, plain_trials, ranked, tally_of
from regcli.montecarlo.query import Estimate, Status
from regcli.montecarlo.selector_theory import theory_of
from regcli.montecarlo.status import Judge
from regcli.montecarlo.tally import BATCHES, Groups, Tally, dealt, joined, lined_up
from regcli.montecarlo.theory import Theory, deterministic
from regcli.problems.draws import Draws
from regcli.tables.table import Arrays, Bools, Floats, Ints

# More groups show a tail better. With many exact averages, tallying them would take most of the time.
MOST_GROUP, GROUPS, MAP_GROUPS, MAP_CELLS = 16, 250, 64, 256
MEDIAN_TRIALS = 2048  # the most from which a plan of means takes its medians
STAND_IN_TRIALS = 512  # that are drawn only for stand-ins, which adds 3 % to the default λ sweep


class MeanPlan(Plan):
    def __init__(
        self, job: Job, allowance: Allowance, first: int, pilot: Pilot, stand_ins: frozenset[str]
    ) -> None:
        """`stand_ins` names the medians that it gives where their means have no interval."""
        self._median_trials = allowance.usual
        if deterministic(job):
            allowance = Allowance(2, 2)
        super().__init__(job, allowance, first)
        self.pilot, self._stand_ins = pilot, stand_ins
        self._draws_every_fit = not any(map(job.exact, job.models))

    @cached_property
    def group(self) -> int:
        job, size = self.job, MOST_GROUP
        groups = MAP_GROUPS if job.all_exact and job.cells > MAP_CELLS else GROUPS
        largest, smallest = min(self.batch / 4, self.trials / groups), 2 if job.paired else 1
        while size > smallest and (self.most % size or size > largest):
            size //= 2
        return size

    @property
    def footprint(self) -> int:
        job = self.job
        kept = min(self.most, MEDIAN_TRIALS) * len(kept_measures(job)) if self._draws_every_fit else 0
        controls = 4 * job.controls_draws  # at most
        return 8 * job.cells * (kept + (len(job.measures) + controls) * min(self.most // self.group, BATCHES))

    def task(self, index: int) -> Callable[[], Arrays]:
        self.pilot.run()  # here, so that no worker has to
        return super().task(index)

    def designs(self, draws: Draws) -> tuple[Floats, Groups, Bools]:
        """Return the designs, their weights, and which of them follow the problem's own law."""
        job, proposal = self.job, self.pilot.proposal
        if proposal is None:
            groups = Groups(np.ones((draws.count, len(job.sizes))), self.group)
            return job.problem.inputs(draws, int(job.sizes[-1])), groups, np.ones(draws.count, bool)
        x, plain = proposal.inputs(draws, job.sizes, self.group, job.paired)
        return x, Groups(proposal.weights(x, job.sizes), self.group), plain

    def _tally(self, batches: list[Draws]) -> Tally:
        every = evaluators(self.job)
        return reduce(Tally.merge, (self._batch(every, draws) for draws in batches))

    def _batch(self, every: list[Evaluator], draws: Draws) -> Tally:
        job, (x, groups, plain) = self.job, self.designs(draws)
        trials = Trials(job, draws, x)
        found, pieces = zip(*(evaluator.evaluate(trials, groups) for evaluator in every), strict=True)
        means = joined(pieces, axis=2) | {"controls": self._controls(x, groups)}
        if job.controls_draws:
            means["draw_controls"] = groups.mean(draw_controls(trials.sets))
        if any("ridge_control" in each for each in pieces):
            controls = [each.get("ridge_control", np.zeros_like(each["e_out"])) for each in pieces]
            means["ridge_control"] = np.concatenate(controls, axis=2)
        batches = {name: dealt(rows[:0], 0, rows) for name, rows in means.items()}
        sums = joined((_sums(job, each, groups) for each in found), axis=1)
        keeps = self._draws_every_fit and draws.start - self._first < MEDIAN_TRIALS
        tally = tally_of(job, draws, found, plain if keeps else None)
        return replace(tally, groups=len(groups.ones), batches=batches, sums=sums)

    def _controls(self, x: Floats, groups: Groups) -> Floats:
        """Return 1, and averages whose expectation is 0: (groups, sizes, controls)."""
        job, weighted = self.job, self.pilot.proposal is not None
        controls = [np.ones_like(groups.ones)]
        if weighted:
            controls.append(groups.ones - 1)
        if weighted and job.paired:
            controls.append(groups.pairs().ones - 1)
        if job.importance and job.sizes[0] > 2 and job.regression:
            # High powers have a tail that only importance sampling tames.
            gaps = gap_controls((1 + x) / 2, job.sizes.tolist(), (2, 4, 8) if weighted else (1, 2))
            controls.append(groups.mean(gaps)[:, :, 0])
        return np.dstack(controls)

    @cached_property
    def _theory(self) -> Theory:
        self.pilot.run()  # a run that was resumed may have had no chunk left
        return theory_of(self.job, self.pilot.proposal is not None, self.pilot.unreached)

    def _judge(self, tally: Tally) -> Judge:
        return Judge(self.job, tally, self._theory)

    def _so_far(self, tally: Tally) -> Result:
        return Result.of(tally, self._judge(tally).estimates())

    def _e_out(self, tally: Tally) -> Estimate:
        return self._judge(tally).e_out

    def _conclude(self, tally: Tally) -> Result:
        judge = self._judge(tally)
        estimates = judge.estimates()
        result = self._medians(tally, estimates)
        result.estimates.update({name: each.records() for name, each in estimates.items()})
        if "influence" in self.job.measures:
            result.influence["e_out"] = lined_up(judge.regression.influence(judge.batches["e_out"]))
        if (chosen := tally.sums.get("chosen")) is not None:
            result.shares["chosen"] = chosen / chosen.sum(axis=-1, keepdims=True)
        return replace(result, trials=tally.trials)

    def _medians(self, tally: Tally, means: dict[str, Estimate]) -> Result:
        """Return the medians that were asked for, and those that stand in for means without an interval."""
        job, named = self.job, set(filter(ranked, self.job.measures))
        needed = {
            name: ~np.isin(means[name.removesuffix("_median")].status, (Status.OK, Status.ABSENT))
            for name in sorted(self._stand_ins)
        }
        fits = np.full(job.fits, bool(named))
        for cells in needed.values():
            fits |= cells.any(axis=(0, 2))  # overfit has one row, and so asks for both fits
        if not fits.any():
            return Result.of(tally, {name: Estimate.absent(cells.shape) for name, cells in needed.items()})
        rows = np.arange(job.fits)
        if not self._draws_every_fit:  # exact averaging drew no targets or noise, so they are drawn now
            if "overfit" not in job.measures:
                job, rows = _narrowed(job, fits)
            job = replace(job, measures=job.measures & {"influence", *kept_measures(job), *named})
            trials = min(self._median_trials, MEDIAN_TRIALS if named else STAND_IN_TRIALS)
            tally = plain_trials(job, self._batches(0, trials))
        result = order_statistics(job, tally, named | needed.keys())
        for name, cells in needed.items():
            found = Estimate.of(result.estimates[name][:, rows[: cells.shape[1]]])
            result.estimates[name] = found.but(~cells, Status.ABSENT).records()
        return result


def _narrowed(job: Job, wanted: Bools) -> tuple[Job, Ints]:
    """Return a job with fewer fits, and the row there of each fit that is wanted."""
    models: list[Model] = []
    rows, first = np.zeros(job.fits, int), 0
    for model in job.models:
        own, start = np.flatnonzero(wanted[first : first + model.fits]), sum(each.fits for each in models)
        if len(own) == 1 < model.fits:  # such as λ = 0 in a long grid
            models.append(Model(at_strength(model.learner, model.name, own[0]), model.basis))
            rows[first + own] = start
        elif len(own):
            models.append(model)
            rows[first + own] = start + own
        first += model.fits
    return replace(job, models=tuple(models)), rows


def _sums(job: Job, found: Arrays, groups: Groups) -> Arrays:
    """Return one evaluator's totals that need no error: (sizes, fits, scenarios)."""
    # Crowded designs are often singular, but a bounded measure gives them only their weight.
    singular = found["fault"] == Fault.SINGULAR
    sums = {"singular": np.zeros((*singular.shape[1:3], job.scenarios))}
    if singular.any():
        sums["singular"] += np.einsum("ts,tsfc->sfc", groups.weights, singular)
    if job.panel.method == "plain":
        sums |= {"e_out": found["e_out"].sum(axis=0), "squares": np.square(found["e_out"]).sum(axis=0)}
    if "index" in found:  # what the selectors chose, and what they risked
        index, candidates = found["index"], job.candidates
        weights = np.broadcast_to(groups.weights[:, :, None, None], index.shape)
        places = np.arange(job.cells).reshape(index.shape[1:]) * candidates + index
        counts = np.bincount(places.ravel(), weights.ravel(), job.cells * candidates)
        sums["chosen"] = counts.reshape(*index.shape[1:], candidates)
        sums |= {name: (weights * found[name]).sum(axis=0) for name in ("risk", "runner_up")}
    return sums
