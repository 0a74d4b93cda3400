"""Runs the chunks of many plans on any number of workers, and merges them strictly in order."""

import json
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

import numpy as np

from regcli.learners.estimator import counting_warnings
from regcli.parallel.interrupts import interruptible
from regcli.parallel.machine import steady_arithmetic, usable_cores
from regcli.parallel.pool import Pending, Pool, Task, unsent
from regcli.parallel.progress import progress_bar
from regcli.parallel.workload import Workload
from regcli.tables.table import Arrays


class Plan(Protocol):
    """Chunks that depend on the config alone and are merged in order, so workers never change a number."""

    @property
    def chunks(self) -> int:
        """The most chunks that this plan takes; huge under `max_se` with no cap."""

    @property
    def least_chunks(self) -> int:
        """The chunks that it takes whatever they show."""

    @property
    def workload(self) -> Workload:
        """The size of the work in those chunks."""

    @property
    def footprint(self) -> int:
        """About how many bytes its tally holds at the end."""

    def task(self, index: int) -> Task:
        """Return one chunk as a picklable call. The first use may take a moment to set up."""

    def merge(self, tally: Arrays, chunk: Arrays) -> Arrays:
        """Add the next chunk to the tally, which starts empty."""

    def enough(self, tally: Arrays) -> bool:
        """Say whether the precision that was asked for has been reached."""

    def finish(self, tally: Arrays) -> Arrays:
        """Turn the last tally into the plan's result."""


# Chunks sent ahead keep workers busy behind one that is up to 32 times slower. Their results wait in
# memory, where they may take about half of what a small run does.
_AHEAD_PER_WORKER = 32
_AHEAD_BYTES = 64 << 20
_WARNINGS = "estimators' warnings"  # the key under which a chunk brings them back, as JSON


@dataclass
class Progress:
    """All that a run needs in order to go on: plans finish in order, so only one is ever part done."""

    results: list[Arrays] = field(default_factory=list)
    merged: int = 0  # chunks in the tally
    tally: Arrays = field(default_factory=dict)
    mixed: bool = False  # whether a machine with other arithmetic took part
    warnings: Counter[str] = field(default_factory=Counter)  # how often estimators gave each one


Watcher = Callable[[Progress], object]


def run_plans(
    plans: Sequence[Plan],
    jobs: int | None = None,
    *,
    scheduler: str | None = None,
    libraries: Mapping[str, str] = {},
    open_ended: bool = False,
    progress: Progress | None = None,
    watchers: Sequence[Watcher] = (),
) -> list[Arrays]:
    """Return each plan's result.

    The run goes on from `progress`, and shows it to the watchers after each chunk. A cluster's workers
    must have the versions in `libraries`. An `open_ended` run may stop long before its last chunk, so its
    progress bar only counts.
    """
    progress = progress or Progress()
    left = sum(plan.chunks for plan in plans[len(progress.results) :]) - progress.merged
    total = None if open_ended else sum(plan.chunks for plan in plans)
    done = total - left if total else 0
    with (
        steady_arithmetic(),
        _pool(left, jobs, scheduler, libraries) as pool,
        progress_bar("chunks", total, initial=done) as advance,
    ):
        window = _Window(plans, progress, pool)
        for number in range(len(progress.results), len(plans)):
            plan = plans[number]
            while not _complete(plan, progress):
                with interruptible():
                    chunk = _packed(window.next_chunk())
                if _WARNINGS in chunk:
                    progress.warnings.update(json.loads(chunk.pop(_WARNINGS).item()))
                progress.tally = _packed(plan.merge(progress.tally, chunk))
                progress.merged += 1
                progress.mixed |= pool.mixed
                advance(1)
                for watcher in watchers:
                    watcher(progress)
            window.abandon(number)
            if total:
                advance(plan.chunks - progress.merged)
            progress.results.append(_packed(plan.finish(progress.tally)))
            progress.merged, progress.tally = 0, {}
    return progress.results


def _pool(
    chunks: int, jobs: int | None, scheduler: str | None, libraries: Mapping[str, str]
) -> AbstractContextManager[Pool]:
    if scheduler and chunks:
        from regcli.parallel.cluster import cluster_pool  # Dask is optional and slow to import.

        return cluster_pool(scheduler, libraries)
    if chunks > 1 and (processes := min(jobs or usable_cores(), chunks)) > 1:
        from regcli.parallel.workers import LocalPool

        return closing(LocalPool(processes - 1))
    return nullcontext(Pool())


def _with_warnings(task: Task) -> Arrays:
    """Run a chunk, and add to its result the warnings that estimators gave, wherever it is run."""
    with counting_warnings() as counts:
        result = task()
    return result | {_WARNINGS: np.array(json.dumps(counts))} if counts else result


def _packed(arrays: Arrays) -> Arrays:
    """A pipe or a checkpoint can change how an array lies in memory, and so the order of its sums."""
    return {name: np.asarray(array, order="C") for name, array in arrays.items()}


def _complete(plan: Plan, progress: Progress) -> bool:
    if progress.merged >= plan.chunks:
        return True
    return progress.merged >= max(plan.least_chunks, 1) and plan.enough(progress.tally)


@dataclass
class _Sent:
    plan: int
    footprint: int
    task: Task
    pending: Pending


class _Window:
    """The chunks that have been sent out, oldest first. It reaches across the ends of plans."""

    def __init__(self, plans: Sequence[Plan], progress: Progress, pool: Pool) -> None:
        self._plans, self._pool = plans, pool
        self._abandoned = -1
        self._unsent = self._chunks_from(len(progress.results), progress.merged)
        self._sent: deque[_Sent] = deque()

    def next_chunk(self) -> Arrays:
        """Return the result of the oldest chunk."""
        self._fill()
        if self._pool.shares_work:
            self._work_while_waiting()
        oldest = self._sent.popleft()
        result = oldest.pending.result()
        return oldest.task() if result is None else result

    def _fill(self) -> None:
        while self._has_room() and (chunk := next(self._unsent, None)):
            number, index = chunk
            plan = self._plans[number]
            task = partial(_with_warnings, plan.task(index))
            self._sent.append(_Sent(number, plan.footprint, task, self._pool.submit(task)))

    def _work_while_waiting(self) -> None:
        """Take back and run chunks that no worker has started, until the oldest one is done."""
        for sent in self._sent:
            if self._sent[0].pending.done():
                return
            if sent.pending.cancel():
                sent.pending = unsent()
                # A chunk that fails is run again in its turn, so that the error is the same every time.
                with suppress(Exception):
                    sent.pending = unsent(sent.task())

    def abandon(self, number: int) -> None:
        """Drop what is left of a plan that has had enough."""
        self._abandoned = number
        while self._sent and self._sent[0].plan == number:
            self._sent.popleft().pending.cancel()

    def _chunks_from(self, first_plan: int, first_chunk: int) -> Iterator[tuple[int, int]]:
        for number in range(first_plan, len(self._plans)):
            for index in range(first_chunk if number == first_plan else 0, self._plans[number].chunks):
                if number <= self._abandoned:
                    break
                yield number, index

    def _has_room(self) -> bool:
        width, sent = self._pool.width(), len(self._sent)
        if width == 1:
            return sent == 0
        if sent >= _AHEAD_PER_WORKER * width:
            return False
        return sent < 2 * width or sum(each.footprint for each in self._sent) < _AHEAD_BYTES
