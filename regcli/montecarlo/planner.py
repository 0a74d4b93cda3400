"""From queries to plans, and from the plans' results back to answers."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise, product, starmap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regcli.config.settings import Config, Panel
from regcli.montecarlo.exact.nested import nests
from regcli.montecarlo.importance.pilot import Pilot
from regcli.montecarlo.job import Job, fits_table, models_of
from regcli.montecarlo.means import MAP_GROUPS, MEDIAN_TRIALS, MOST_GROUP, MeanPlan
from regcli.montecarlo.plans import LONE_CHUNK_MICROSECONDS, Plan, Result, allowance
from regcli.montecarlo.quantiles import QuantilePlan, ranked
from regcli.montecarlo.query import BACKED_BY_MEDIANS, Answer, Estimate, Query, Reason, Status
from regcli.montecarlo.tally import BATCHES
from regcli.problems.registry import make_problem
from regcli.selection.registry import selector_table, selectors_of
from regcli.tables.table import Arrays

# Of the sizes that share one design: updates cost the span squared, and a proposal suits a small ratio.
SPAN, RATIO = 28, 1.45
SOLVED_SPAN = 3  # where each size is solved anew: a span of 28 raised the lasso's errors by a fifth
OVERLAP = 5  # the most sizes over which one block's estimates give way to the next's
OTHER_TRIALS = 1 << 36  # where the trials of every second block start, so that overlaps are independent
# The numbers that one plan holds: 128 MB of batch means, or 32 MB of trials (256 MB under `max_se`).
PLAN_MEANS, PLAN_SAMPLES, MOST_KEPT = 1 << 24, 1 << 22, 1 << 25


class Planner:
    def __init__(self, queries: Sequence[Query], config: Config) -> None:
        kin: dict[Query, dict[int, Panel]] = {}
        for number, query in enumerate(queries):
            shared = replace(query.panel, title="", qf=(), sigma2=())
            kin.setdefault(Query(shared, query.measures), {})[number] = query.panel
        self._families = [_Family(panels, shared.measures, config) for shared, panels in kin.items()]
        self.plans = [placed.plan for family in self._families for placed in family.placed]
        # The most errors of single trials that the answers' samples hold.
        self.kept = sum(plan.job.cells * plan.most for plan in self.plans if "trials" in plan.job.measures)

    def answers(self, results: Sequence[Arrays]) -> list[Answer]:
        remaining = map(Result.unpacked, results)
        answers: dict[int, Answer] = {}
        for family in self._families:
            answers.update(family.answers([next(remaining) for _ in family.placed]))
        return [answers[number] for number in sorted(answers)]


class _Placed(NamedTuple):
    """A plan, and where its cells lie among its family's."""

    plan: Plan
    shared: slice  # the sizes that it shares with the block before
    own: slice  # its other sizes
    scenarios: slice


class _Family:
    """Queries, by number, that differ only in Q_f and σ², and so share their designs."""

    def __init__(self, panels: dict[int, Panel], measures: tuple[str, ...], config: Config) -> None:
        panel, *others = panels.values()
        self._panels, self._models, self._sizes = panels, models_of(panel), np.array(panel.n)
        for each in others:
            make_problem(each, each.target_sizes).check()
        pairs = sorted({pair for each in panels.values() for pair in product(each.target_sizes, each.sigma2)})
        self._scenarios = {pair: index for index, pair in enumerate(pairs)}
        targets, sigma2 = np.array(pairs, float).T.copy()
        self.placed: list[_Placed] = []
        means, ranks = _split(panel, measures, config)
        # A median that the query names is given in every cell, so it need not stand in for a mean as well.
        stand_ins = frozenset(f"{name}_median" for name in BACKED_BY_MEDIANS & means) - set(measures)
        for part in means, ranks:
            if part - {"influence"}:
                job = Job(panel, self._models, self._sizes, targets.astype(int), sigma2, part, config.seed)
                self.placed += _partition(job, config, part is ranks, stand_ins)

    def answers(self, results: list[Result]) -> Iterator[tuple[int, Answer]]:
        trials, precise = max(each.trials for each in results), all(each.precise for each in results)
        # Under `max_se` plans stop at different trials; samples keep the trials that all of them ran.
        kept = min((each.trials for each in results if each.samples), default=0)
        samples = self._joined(
            [{name: a[..., :kept] for name, a in each.samples.items()} for each in results]
        )
        estimates = self._joined([each.estimates for each in results])
        influence = self._joined([each.influence for each in results])
        shares = self._joined([each.shares for each in results])
        for number, panel in self._panels.items():
            fits, candidates = fits_table(panel, self._models), {}
            if selectors := selectors_of(panel):
                fits, candidates = selector_table(selectors), fits
            answer = Answer(
                fits,
                {name: Estimate.of(records) for name, records in self._cells_of(panel, estimates).items()},
                trials,
                precise,
                {name: np.moveaxis(errors, -1, 0) for name, errors in self._cells_of(panel, samples).items()},
                candidates,
                self._cells_of(panel, shares).get("chosen"),
                self._cells_of(panel, influence),
            )
            yield number, answer

    def _joined(self, pieces: list[Arrays]) -> Arrays:
        """Put each plan's arrays in their place among the family's: (sizes, fits, scenarios, …)."""
        whole: Arrays = {}
        for (_, shared, own, scenarios), piece in zip(self.placed, pieces, strict=True):
            overlap = shared.stop - shared.start
            for name, array in piece.items():
                if name not in whole:
                    shape = len(self._sizes), array.shape[1], len(self._scenarios), *array.shape[3:]
                    whole[name] = np.empty(shape, array.dtype)
                whole[name][own, :, scenarios] = array[overlap:]
                if overlap and array.dtype.names:
                    whole[name][shared, :, scenarios] = _blend(
                        whole[name][shared, :, scenarios], array[:overlap]
                    )
                elif overlap:
                    whole[name][shared, :, scenarios] = array[:overlap]
        return whole

    def _cells_of(self, panel: Panel, whole: Arrays) -> Arrays:
        """Return one panel's part of the family's arrays: (fits, n, target sizes, sigma2, …)."""
        places = [self._scenarios[pair] for pair in product(panel.target_sizes, panel.sigma2)]
        own = slice(None) if places == list(self._scenarios.values()) else places  # a slice is no copy
        grid = len(panel.n), len(panel.target_sizes), len(panel.sigma2)
        return {
            name: array[:, :, own].swapaxes(0, 1).reshape(array.shape[1], *grid, *array.shape[3:])
            for name, array in whole.items()
        }


def _blend(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """Fade the records of one block's estimates into the next's, over the sizes that they share.

    The shares are fixed and the blocks independent, so the blend is unbiased and its error is exact.
    """
    earlier, later = Estimate.of(first), Estimate.of(second)
    share = np.linspace(0, 1, len(first) + 2)[1:-1, None, None]
    both = (earlier.status == Status.OK) & (later.status == Status.OK) & (earlier.value != later.value)
    with np.errstate(invalid="ignore"):
        value = (1 - share) * earlier.value + share * later.value
    se = np.hypot((1 - share) * earlier.se, share * later.se)
    return later.but(both, Status.OK, Reason.NONE, value, se).records()


def _split(panel: Panel, measures: tuple[str, ...], config: Config) -> tuple[frozenset[str], frozenset[str]]:
    """Part the means from the ranks, add what each rests on, and drop what does not apply."""
    ranks = set(filter(ranked, measures))
    means = set(measures) - ranks
    if means & {"bias", "variance"}:
        means |= {"bias", "variance"}
    if panel.task == "classification" or panel.selector:
        means -= {"bias", "variance"}
    if panel.method != "plain":
        means -= {"e_out_sd", "e_out_average", "overfit_average"}
    if "e_val_sd" in means:
        means.add("e_val")
    # The trials of a mean give its median too, unless more of them are asked for than it keeps.
    medians = {name for name in ranks if name.endswith("_median") and name.removesuffix("_median") in means}
    if ranks - {"trials"} == medians and (config.trials or 0) <= MEDIAN_TRIALS and config.max_se is None:
        means, ranks = means | medians, ranks - medians
    if "trials" in ranks:
        ranks |= {"e_in", "e_val"} if panel.selector else {"e_in"}
    if any(name.startswith("e_in") for name in ranks):
        ranks.add("e_in")
    return frozenset(means), frozenset(ranks | means & {"influence"})


def _partition(job: Job, config: Config, ranks: bool, stand_ins: frozenset[str]) -> Iterator[_Placed]:
    """Cut a job into blocks of sizes, and those into as many scenarios as one plan holds."""
    first = stop = 0
    for sizes in _blocks(job, overlapping=job.importance and job.regression and not ranks):
        shared, own, stop = slice(sizes.start, stop), slice(stop, sizes.stop), sizes.stop
        first = OTHER_TRIALS - first if shared.start < shared.stop else 0
        block = replace(job, sizes=job.sizes[sizes])
        allowed = allowance(job, int(block.sizes[0]), config, ranks)
        if ranks:  # under `max_se`, leave room for enough trials to quarter the error
            cells = PLAN_SAMPLES // (allowed.usual if config.max_se is None else 16 * allowed.usual)
        elif job.all_exact:
            cells = (
                PLAN_MEANS // len(job.measures) // np.clip(allowed.most // MOST_GROUP, MAP_GROUPS, BATCHES)
            )
        else:
            cells = PLAN_MEANS // (len(job.measures) * BATCHES + min(allowed.most, MEDIAN_TRIALS))
        # Fits that are made for each scenario take few scenarios a plan, so that 256 trials stay quick.
        quick = LONE_CHUNK_MICROSECONDS / 256 / block.scenario_cost * len(block.sizes)
        count = -(-job.scenarios // max(1, int(min(cells / (len(block.sizes) * job.fits), quick))))
        edges = np.linspace(0, job.scenarios, count + 1).round().astype(int)
        pilot = Pilot(block, allowed.usual)
        for scenarios in starmap(slice, pairwise(edges)):
            part = replace(block, target_sizes=job.target_sizes[scenarios], sigma2=job.sigma2[scenarios])
            if ranks:
                most = config.trials or max(allowed.usual, min(allowed.most, MOST_KEPT // part.cells))
                plan: Plan = QuantilePlan(part, allowed._replace(most=most), first, part.cells == job.cells)
            else:
                plan = MeanPlan(part, allowed, first, pilot, stand_ins)
            yield _Placed(plan, shared, own, scenarios)


def _blocks(job: Job, overlapping: bool) -> Iterator[slice]:
    """Group sizes that are close enough to share a proposal, where sharing designs saves work."""
    sizes, start = job.sizes, 0
    shares = job.problem.nested_inputs and job.fits <= SPAN and not job.selectors
    span = SPAN if job.all_smoothers else SOLVED_SPAN

    def end(start: int) -> int:
        first = sizes[start]
        if shares and (nests(job.model_size, first) or not job.regression):
            return int(np.searchsorted(sizes, min(first + span - 1, RATIO * first), side="right"))
        return start + 1

    while start < len(sizes):
        stop = end(start)
        yield slice(start, stop)
        earlier = stop - min(OVERLAP, (stop - start) // 4)
        start = earlier if overlapping and stop < len(sizes) and end(earlier) > stop else stop
