"""Worker processes on this machine, from joblib's loky."""

import os
import signal
import threading
from concurrent.futures import BrokenExecutor, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing import Pipe, resource_tracker
from multiprocessing.connection import Connection
from typing import Any

from regcli.config.errors import RunError
from regcli.parallel.interrupts import uninterrupted
from regcli.parallel.machine import steady_arithmetic
from regcli.parallel.pool import Pending, Pool, Task, attempt, serialised
from regcli.parallel.tuning import ONE_THREAD, SAFE_IMPORTS
from regcli.tables.table import Arrays

# Starting workers takes about half a CPU second, which a run that ends sooner than this cannot win back.
START_AFTER_SECONDS = 1.0


class LocalPool(Pool):
    """Workers that start once a run has proved long, and that end when this process does.

    One thread feeds each worker, a task at a time. A task therefore stays in this process's queue until
    a worker is free for it, and the scheduler can take it back, as it does throughout a short run.
    """

    shares_work = True

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._feeders = ThreadPoolExecutor(workers, initializer=self._wait_for_workers)
        self._executor: Any = None
        self._failure: Exception | None = None
        self._starting = threading.Lock()
        self._closing = threading.Event()
        # Nothing is sent through this pipe. The workers see it close, even after kill -9.
        self._lifeline = Pipe(duplex=False)

    def submit(self, task: Task) -> Pending:
        return self._feeders.submit(self._send, task)

    def width(self) -> int:
        return self._workers + 1

    def close(self) -> None:
        """Stop the workers, also in the middle of a task."""
        self._closing.set()
        self._feeders.shutdown(wait=False, cancel_futures=True)
        with self._starting:
            if self._executor:
                self._executor.shutdown(kill_workers=True)
        self._feeders.shutdown()
        for end in self._lifeline:
            end.close()

    def _wait_for_workers(self) -> None:
        self._closing.wait(START_AFTER_SECONDS)
        try:
            with self._starting:
                if not (self._executor or self._closing.is_set()):
                    self._start()
            if self._executor:
                self._executor.submit(os.getpid).result()
        except Exception as error:
            self._failure = error

    def _start(self) -> None:
        from joblib.externals.loky import ProcessPoolExecutor

        self._executor = ProcessPoolExecutor(
            self._workers,
            initializer=_prepare_worker,
            initargs=(self._lifeline[0],),
            env=ONE_THREAD | SAFE_IMPORTS,
        )
        # The first task starts the workers. They inherit the blocked signals, so that Ctrl-C gets no
        # traceback from one that is still importing. Starting Python's tracker would unblock them.
        if os.name == "posix":
            resource_tracker.ensure_running()
        with uninterrupted():
            self._executor.submit(os.getpid)

    def _send(self, task: Task) -> Arrays | None:
        if self._failure:
            raise RunError(f"a worker could not be started ({self._failure}); use --jobs 1")
        if (message := serialised(task)) is None:
            return None
        try:
            result: Arrays | None = self._executor.submit(attempt, message).result()
        except BrokenExecutor as error:
            raise RunError("a worker process died; if memory ran out, use fewer --jobs") from error
        return result


def _prepare_worker(lifeline: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    steady_arithmetic()
    threading.Thread(target=_end_with_parent, args=(lifeline,), daemon=True).start()


def _end_with_parent(lifeline: Connection) -> None:
    import psutil

    with suppress(EOFError, OSError):
        lifeline.recv()
    psutil.Process().kill()
