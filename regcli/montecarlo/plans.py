"""What all plans share: how many trials they take, and how those are cut into batches and chunks.

All of it depends on the settings and the seed alone, never on timings, so it is the same on every machine.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from regcli.config.settings import Config
from regcli.learners.base import LinearModel
from regcli.montecarlo.exact.columns import SLAB
from regcli.montecarlo.intervals import RESOLUTION
from regcli.montecarlo.job import Job, Model
from regcli.montecarlo.query import Estimate, Status
from regcli.montecarlo.tally import Portable, Tally
from regcli.parallel.workload import Workload
from regcli.problems.draws import PACK, Draws
from regcli.tables.table import Arrays

# By default a plan stops at a cap, or once its E_out are known to this share in root mean square.
PRECISION = 0.005
FIRST_LOOK = 16  # the fewest groups of trials on which it stops early
# The cap is lowered, down to its least, if the whole run would solve more fits than `MOST_FITS`.
CAP, LEAST_CAP, MOST_FITS = 1024, 128, 1 << 19
MOST_REFITS = 12  # that count, so that adding leave-one-out does not cost the other selectors their precision
WEIGHTLESS = 100  # a fit that has no weights, such as a tree, counts as this many
ENTRIES_A_FIT = 256  # and so many entries of a design count as one
# Single trials and a selector's choices vary far more than averages, so their cap is what half a second buys.
QUICK_MICROSECONDS, MOST_QUICK = 500_000, 10_000
KEPT_MICROSECONDS = 0.25  # to keep and sort the errors of one cell in one trial
MOST_TRIALS = 10**9  # under `max_se`, where no limit is given

LEADS = ("e_out", "overfit", "regret", "e_out_median", "overfit_median", "win_rate")  # that `max_se` is about
BATCH_VALUES = 1 << 21  # in one batch's arrays, 16 MB: with half as many, NumPy's calls cost a tenth more
# A chunk is long enough to repay sending it to a worker, and short enough for a progress bar.
CHUNK_MICROSECONDS, LONE_CHUNK_MICROSECONDS = 100_000, 1_000_000


class Allowance(NamedTuple):
    """How many trials a plan may take."""

    usual: int  # which sets the sizes of batches and of the pilot
    most: int
    max_se: float | None = None
    stops_early: bool = False  # whether `PRECISION` may end it before the usual trials


def allowance(job: Job, n: int, config: Config, ranks: bool) -> Allowance:
    """Return the allowance for the sizes from n up."""
    cap = _cap(job, n)
    # The plain method is the textbook's, whose averages describe all the trials that can be saved.
    describes_trials = "trials" in job.measures or job.panel.method == "plain"
    if ranks or describes_trials or job.selectors:
        each = _trial_cost(job) * len(job.sizes) + KEPT_MICROSECONDS * job.cells
        cap = max(cap, min(int(QUICK_MICROSECONDS / each) // PACK * PACK, MOST_QUICK))
    most = config.trials or (cap if config.max_se is None else MOST_TRIALS)
    if job.paired:
        most += most % 2
    if config.max_se is not None:
        return Allowance(min(cap, most), most, config.max_se)
    has_e_out = ("e_out_median" if ranks else "e_out") in job.measures
    return Allowance(most, most, stops_early=has_e_out and not (config.trials or describes_trials))


def _cap(job: Job, n: int) -> int:
    solved = sum(_fits_solved(model) for model in job.models if not job.linear(model))
    work = (
        solved * job.scenarios * len(job.sizes) * min(job.refits, MOST_REFITS)
        + n * (job.model_size + 1) / ENTRIES_A_FIT
    )
    return int(np.clip(MOST_FITS / work // PACK * PACK, LEAST_CAP, CAP))


def _fits_solved(model: Model) -> int:
    if model.smoother:  # one factorisation serves all its strengths
        return 1
    return model.fits if isinstance(model.learner, LinearModel) else WEIGHTLESS * model.fits


@dataclass(frozen=True)
class Result(Portable):
    """What a plan concludes. Every array starts with (sizes, fits, scenarios)."""

    trials: int
    estimates: Arrays  # as `Estimate.records`
    influence: Arrays = field(default_factory=dict)
    samples: Arrays = field(default_factory=dict)
    shares: Arrays = field(default_factory=dict)  # with selectors: `chosen`
    precise: bool = True

    @classmethod
    def of(cls, tally: Tally, estimates: dict[str, Estimate]) -> "Result":
        return cls(tally.trials, {name: each.records() for name, each in estimates.items()})


class Plan(ABC):
    """The trials of one job, as `parallel.schedule` runs them."""

    def __init__(self, job: Job, allowance: Allowance, first: int, alone: bool = True) -> None:
        """Unless it is `alone`, other plans keep the other cores busy, and a short one is a single chunk."""
        self.job, self._first, self._max_se = job, first, allowance.max_se
        self.trials, self.most = allowance.usual, allowance.most
        self.batch, self._cost = _batch(job, self.trials), _trial_cost(job)
        worthwhile = min(CHUNK_MICROSECONDS / self._cost, self.trials / 4)
        self._chunk_size = self.batch * max(1, int(worthwhile / self.batch))
        if not alone and self._max_se is None and self._cost * self.most < LONE_CHUNK_MICROSECONDS:
            self._chunk_size = self.most
        self.chunks, self.least_chunks = self._chunks_for(self.most), self._chunks_for(self.trials)
        if allowance.stops_early:
            cheap = min(self.most // 2, int(CHUNK_MICROSECONDS / self._cost))  # too cheap to do without
            least = max(FIRST_LOOK * max(self.group, 2), cheap)
            self.least_chunks = min(self._chunks_for(least), self.chunks)

    @cached_property
    def group(self) -> int:
        """How many trials make one independent term of an estimate, or are worth as much as one."""
        return 4

    @property
    def workload(self) -> Workload:
        job = self.job
        fits = job.candidates * job.scenarios * len(job.sizes) * job.refits
        return Workload(self.trials * fits, self.trials * self._cost / 1e6, 3 * 8 * BATCH_VALUES)

    def task(self, index: int) -> Callable[[], Arrays]:
        return partial(self._chunk, index)

    def merge(self, tally: Arrays, chunk: Arrays) -> Arrays:
        if not tally:
            return chunk
        with np.errstate(all="ignore"):
            return Tally.unpacked(tally).merge(Tally.unpacked(chunk)).packed()

    def enough(self, tally: Arrays) -> bool:
        """Look at the precision each time that the trials have grown by a tenth, or by default doubled."""
        whole, growth = Tally.unpacked(tally), 1.1 if self._max_se else 2
        done, due = whole.trials // self._chunk_size, self.least_chunks
        while due < done:
            due = max(due + 1, int(due * growth))
        with np.errstate(all="ignore"):
            return due == done and self._is_precise(whole)

    def finish(self, tally: Arrays) -> Arrays:
        if "precise" in tally:  # a lone chunk is concluded where it was computed, to spare sending its tally
            return tally
        with np.errstate(all="ignore"):
            result = self._conclude(Tally.unpacked(tally))
        return replace(result, precise=self._meets_max_se(result)).packed()

    def _is_precise(self, tally: Tally) -> bool:
        if self._max_se is not None:
            return self._meets_max_se(self._so_far(tally))
        e_out = self._e_out(tally)  # where it has no interval its error is NaN, which never meets the target
        return bool(np.mean(np.square(e_out.se / np.maximum(e_out.value, RESOLUTION))) <= PRECISION**2)

    def _so_far(self, tally: Tally) -> Result:
        """Return the estimates that further trials would sharpen."""
        return self._conclude(tally)

    def _meets_max_se(self, result: Result) -> bool:
        leads = [Estimate.of(records) for name, records in result.estimates.items() if name in LEADS]
        return self._max_se is None or not any(
            (
                (each.status == Status.OK) & (each.se > self._max_se * np.maximum(1.0, np.abs(each.value)))
            ).any()
            for each in leads
        )

    def _chunks_for(self, trials: int) -> int:
        return -(-trials // self._chunk_size)

    def _batches(self, start: int, stop: int) -> list[Draws]:
        starts = range(start, stop, self.batch)
        return [Draws(self.job.seed, self._first + at, min(self.batch, stop - at)) for at in starts]

    def _chunk(self, index: int) -> Arrays:
        start = index * self._chunk_size
        with np.errstate(all="ignore"):  # what overflows is not finite, and is judged as beyond float64
            tally = self._tally(self._batches(start, min(start + self._chunk_size, self.most))).packed()
        return self.finish(tally) if self.chunks == 1 else tally

    @property
    @abstractmethod
    def footprint(self) -> int:
        """About how many bytes the tally holds at the end."""

    @abstractmethod
    def _tally(self, batches: list[Draws]) -> Tally: ...

    @abstractmethod
    def _e_out(self, tally: Tally) -> Estimate: ...

    @abstractmethod
    def _conclude(self, tally: Tally) -> Result: ...


def _batch(job: Job, trials: int) -> int:
    """Return how many trials are in memory at once: a power of 2, so that groups of trials stay whole."""
    n, terms, fits = int(job.sizes[-1]), job.model_size + 1, max(model.fits for model in job.models)
    for_each_fit = terms
    if not job.linear(job.models[0]):
        for_each_fit += n  # the fitted values
    if not job.regression:
        for_each_fit += 64  # the nodes of an error rate's integral
    tested = fits if any(model.learner.takes_inputs for model in job.models) else 0
    values = min(n * (job.problem.last + 1), SLAB) + 2 * n * terms + job.cells // 4
    values += fits * for_each_fit + job.problem.values_per_trial(n, tested)
    # A solver that iterates makes many small calls, which only a larger batch pays for.
    iterates = job.regression and not job.all_smoothers
    room, parts = (2 * BATCH_VALUES, 3) if iterates else (BATCH_VALUES, 8)
    largest = np.clip(np.log2(trials / parts), 8, 10)
    return 1 << int(np.clip(np.log2(room / values), 1, largest))


def _trial_cost(job: Job) -> float:
    """Guess the microseconds of one trial. The guess sizes plans and chunks."""
    n, orders, sizes = int(job.sizes[-1]), job.problem.last + 1, [model.size for model in job.models]
    design = sum(10 + n * min(n, d + 1) * (d + orders) / 8000 + min(n, d) ** 2 / 5 for d in sizes)
    return n * orders / 500 + design + job.scenarios * job.scenario_cost
