"""The scheduler, on plans whose right answers are plain."""

import os
import signal
import sys
import threading
import time
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cloudpickle
import numpy as np
import psutil
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from regcli import InputError, RunError
from regcli.parallel import workers
from regcli.parallel.schedule import Progress, run_plans

cloudpickle.register_pickle_by_value(sys.modules[__name__])  # Workers cannot import a test module.


@dataclass
class Listing:
    """Lists its chunks in the order in which they were merged."""

    chunks: int
    least_chunks: int
    wanted: int = 0
    footprint: int = 100
    work: object = None

    def task(self, index):
        return partial(self.work, index) if self.work else partial(dict, order=np.array([index]))

    def merge(self, tally, chunk):
        return {key: np.append(tally.get(key, []), value) for key, value in chunk.items()}

    def enough(self, tally):
        return len(tally["order"]) >= self.wanted

    def finish(self, tally):
        return tally


def uneven(index):
    """Take longer for some chunks, and do not end until two processes have taken part."""
    Path(f"pid-{os.getpid()}").touch()
    while len(list(Path().glob("pid-*"))) < 2:
        time.sleep(0.01)
    time.sleep(0.03 if index % 3 == 0 else 0)
    threads = max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")
    return {"order": np.array([index]), "pid": np.array([os.getpid()]), "threads": np.array([threads])}


def fatal(parent, index):
    if os.getpid() != parent:
        Path(f"pid-{os.getpid()}").touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return uneven(index)


def here(index):
    return {"pid": np.array([os.getpid()]), "order": np.array([index])}


def refused(index):
    raise InputError(f"chunk {index}")


def orders(results):
    return [result["order"].tolist() for result in results]


def live_workers():
    children = [child for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE]
    return {child for child in children if "--process-name" in child.cmdline()}


@pytest.fixture
def eager(monkeypatch):
    """Start workers at once, and check that they end with the run."""
    monkeypatch.setattr(workers, "START_AFTER_SECONDS", 0)
    before = live_workers()
    yield
    assert live_workers() <= before


@pytest.mark.parametrize("jobs", [1, 3])
def test_chunks_merge_in_order_and_stop_at_the_same_point(eager, jobs):
    work = uneven if jobs > 1 else here
    plans = [
        Listing(7, 7, work=work),
        Listing(10**15, 2, wanted=5, work=work),
        Listing(10**15, 4, wanted=1),
        Listing(3, 1, wanted=9),
        *(Listing(1, 1) for _ in range(200)),
    ]
    assert orders(run_plans(plans, jobs)) == [list(range(count)) for count in (7, 5, 4, 3, *[1] * 200)]


def test_workers_are_shared_across_plans_and_all_use_one_thread(eager):
    with threadpool_limits(2, "blas"):
        results = run_plans([Listing(1, 1, work=uneven)] * 9, 2)
        assert uneven(1)["threads"] == 2
    assert len({result["pid"][0] for result in results} - {os.getpid()}) == 1
    assert {result["threads"][0] for result in results} == {1}


def test_a_short_run_starts_no_worker(monkeypatch):
    started = []
    monkeypatch.setattr(workers, "START_AFTER_SECONDS", 200)
    monkeypatch.setattr(workers.LocalPool, "_start", started.append)
    (result,) = run_plans([Listing(99, 99, work=here)], 4)
    assert (set(result["pid"]), started) == ({os.getpid()}, [])


def test_a_run_goes_on_from_any_point():
    plans = [Listing(3, 3), Listing(10**15, 1, wanted=4), Listing(1, 1)]
    points = []
    whole = orders(run_plans(plans, 1, watchers=[lambda progress: points.append(deepcopy(progress))]))
    assert len(points) == 8
    for done, point in enumerate(points, 1):
        further = []
        assert orders(run_plans(plans, 1, progress=point, watchers=[further.append])) == whole
        assert len(further) == 8 - done


def test_large_results_keep_the_window_small():
    plan, progress, ahead = Listing(50, 50, footprint=1 << 30), Progress(), []
    plan.task = lambda index: ahead.append(index - progress.merged) or Listing.task(plan, index)
    run_plans([plan], 2, progress=progress)
    assert max(ahead) == 3


class Unloadable:
    """As an object is whose module the workers lack."""

    def __reduce__(self):
        return int, ("not a number",)


@pytest.mark.parametrize("held", [threading.Lock(), Unloadable()], ids=["cannot be sent", "cannot be loaded"])
def test_a_task_that_cannot_reach_a_worker_comes_back(eager, held):
    with closing(workers.LocalPool(1)) as pool:
        assert pool.submit(lambda: here(0)).result()["pid"] != os.getpid()
        assert pool.submit(lambda _=held: here(0)).result() is None


def test_a_dead_worker_ends_the_run_and_the_other_workers(eager):
    with pytest.raises(RunError, match="worker process died"):
        run_plans([Listing(9, 9, work=partial(fatal, os.getpid()))], 3)


def test_the_error_of_the_first_chunk_that_fails_reaches_the_caller(eager):
    with pytest.raises(InputError, match="chunk 0"):
        run_plans([Listing(4, 4, work=refused)], 2)


LIGHTGBM = """
import numpy as np, regcli, regcli.parallel.workers
from lightgbm import LGBMRegressor

regcli.parallel.workers.START_AFTER_SECONDS = 0
x = np.random.default_rng(0).normal(size=(200, 2))
LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=2).fit(x, x[:, 0])  # This starts OpenMP's threads.
settings = dict(learner=LGBMRegressor(n_estimators=3, verbose=-1), n=[50, 60], qf=2, trials=8)
runs = [regcli.run("learning-curve", jobs=jobs, **settings) for jobs in (1, 2)]
np.testing.assert_equal(runs[0].tables, runs[1].tables)
"""


def test_a_library_whose_threads_are_running_does_not_hang_the_workers(start):
    pytest.importorskip("lightgbm")
    process = start("-c", LIGHTGBM)
    assert (process.communicate(timeout=120)[1], process.returncode) == ("", 0)
