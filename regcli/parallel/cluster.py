"""Sends chunks to the workers of a Dask scheduler."""

import logging
import math
import sys
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import regcli
from regcli.config.errors import InputError, RunError
from regcli.parallel.machine import arithmetic, steady_arithmetic
from regcli.parallel.pool import Pending, Pool, Task, attempt, serialised, unsent
from regcli.tables.table import Arrays

Reply = str | tuple[str, Arrays | None]  # the wrong versions that a worker has, or its arithmetic and result

_CONNECT_SECONDS = 5  # the wait that docs/reproducibility.md states
_RECOUNT_SECONDS = 2  # counting workers is a round trip to the scheduler, too slow for every chunk
_SILENCE = logging.Filter("regcli")  # passes only that logger's records


@contextmanager
def cluster_pool(address: str, libraries: Mapping[str, str]) -> Iterator[Pool]:
    """Connect to a scheduler whose workers must have this regcli, and these versions of libraries."""
    client = _connect(address)
    # A client that loses its scheduler logs a traceback, where `failures` has a message.
    logs = [logging.getLogger(f"distributed.{name}") for name in ("client", "batched")]
    for log in logs:
        log.addFilter(_SILENCE)
    try:
        yield _Cluster(client, address, libraries)
    finally:
        client.close()
        for log in logs:
            log.removeFilter(_SILENCE)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
        from distributed.versions import VersionMismatchWarning
    except ImportError as error:
        raise InputError(
            '--scheduler needs Dask, which is regcli\'s extra "cluster"; add it with pip install distributed'
        ) from error
    try:
        with warnings.catch_warnings(action="ignore", category=VersionMismatchWarning):  # checked below
            return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except ValueError as error:
        raise InputError(f'--scheduler: "{address}" is not an address such as tcp://HOST:8786') from error
    except OSError as error:
        raise RunError(
            f"--scheduler: no Dask scheduler answered at {address} within {_CONNECT_SECONDS} seconds; "
            "check the address, and that `dask scheduler` is running"
        ) from error


class _Cluster(Pool):
    def __init__(self, client: Any, address: str, libraries: Mapping[str, str]) -> None:
        self._client = client
        self._address = address
        self._entry = _entry(regcli.__version__, dict(libraries))
        self._told = False  # whether the user knows that some chunks are run here
        self._threads = 0
        self._counted = -math.inf  # when the threads were last counted
        self._checked: set[str] = set()
        self.width()
        if not self._threads:
            print(f"Waiting for workers to join {address}.", file=sys.stderr)
        while not self._threads:
            time.sleep(_RECOUNT_SECONDS)
            self.width()

    def submit(self, task: Task) -> Pending:
        if (message := serialised(task)) is None:
            self.keep_here()
            return unsent()
        with self.failures():
            return _Remote(self, self._client.submit(self._entry, message, pure=False))

    def keep_here(self) -> None:
        if not self._told:
            print(f"Chunks that the workers of {self._address} cannot run are run here.", file=sys.stderr)
        self._told = True

    def width(self) -> int:
        if time.monotonic() - self._counted > _RECOUNT_SECONDS:
            with self.failures():
                threads = self._client.nthreads()
                if joined := list(threads.keys() - self._checked):
                    self._check(joined)
            self._threads = sum(threads.values())
            self._counted = time.monotonic()
        return max(self._threads, 2)

    def _check(self, workers: list[str]) -> None:
        """Python's version comes first, since code from another can crash the process that loads it."""
        versions, ours = self._client.get_versions(), "{}.{}".format(*sys.version_info)
        machines = {f"the worker {name}": found for name, found in versions["workers"].items()}
        for machine, found in (machines | {"the scheduler": versions["scheduler"]}).items():
            if (theirs := ".".join(found["host"]["python"].split(".")[:2])) != ours:
                raise RunError(
                    f"--scheduler: {machine} has Python {theirs}, but this is Python {ours}; "
                    "install the same versions on every machine"
                )
        for worker, reply in self._client.run(self._entry, None, workers=workers, on_error="ignore").items():
            self.unpack(reply, f"the worker {worker}")
        self._checked.update(workers)

    def unpack(self, reply: Reply, worker: str) -> Arrays | None:
        if isinstance(reply, str):
            raise RunError(f"--scheduler: {worker} has {reply}; install the same versions on every machine")
        their_arithmetic, result = reply
        self.mixed |= their_arithmetic != arithmetic()
        if result is None:
            self.keep_here()
        return result

    @contextmanager
    def failures(self) -> Iterator[None]:
        from distributed import KilledWorker

        try:
            yield
        except KilledWorker as error:
            raise RunError("--scheduler: one chunk killed several workers; give them more memory") from error
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, CancelledError | OSError):
                raise
            lost = f"--scheduler: lost contact with {self._address}; the same command resumes the run"
            raise RunError(lost) from error


@dataclass(frozen=True)
class _Remote:
    cluster: _Cluster
    future: Any

    def result(self) -> Arrays | None:
        with self.cluster.failures():
            reply = self.future.result()
        return self.cluster.unpack(reply, "a worker")

    def done(self) -> bool:
        return bool(self.future.done())

    def cancel(self) -> bool:
        self.future.release()
        return True


def _entry(ours: str, libraries: dict[str, str]) -> Callable[[bytes | None], Reply]:
    """Return what workers call. Called with None, it only checks their versions.

    As a closure it travels by value, so it also runs where regcli is missing.
    """

    def regcli_chunk(task: bytes | None) -> Reply:
        from importlib.metadata import distributions

        try:
            import regcli
        except ImportError:
            return "no regcli"
        if regcli.__version__ != ours:
            return f"regcli {regcli.__version__} and not {ours}"
        for name, version in libraries.items():
            # A worker that lacks the library cannot run its chunks, so they come back.
            found = next(iter(distributions(name=name)), None)
            if found and found.version != version:
                return f"{name} {found.version} and not {version}"
        from regcli.parallel.cluster import run_on_worker

        return run_on_worker(task)

    return regcli_chunk


# Tasks share a worker's process, so the limit is set once and never lifted.
_hold_worker_steady = cache(steady_arithmetic)


def run_on_worker(task: bytes | None) -> Reply:
    _hold_worker_steady()
    return arithmetic(), attempt(task) if task else {}
