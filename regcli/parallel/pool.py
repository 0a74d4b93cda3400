"""What the scheduler needs of a set of workers, and how a task travels to one."""

import pickle
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from typing import Protocol

from regcli.tables.table import Arrays

Task = Callable[[], Arrays]


class Pending(Protocol):
    """A task that has been submitted."""

    def result(self) -> Arrays | None:
        """Wait for the result. None means that this process has to run the task itself."""

    def done(self) -> bool:
        """Say whether the result has arrived."""

    def cancel(self) -> bool:
        """Drop the task if it has not started, and say whether it was dropped."""


class Pool:
    """A pool with no workers, so that this process runs every task. Subclasses have workers."""

    shares_work = False  # whether this process takes back tasks that no worker has started
    mixed = False  # whether any worker has had other arithmetic than this machine

    def submit(self, task: Task) -> Pending:
        return unsent()

    def width(self) -> int:
        """Return how many tasks can run at once."""
        return 1


def unsent(result: Arrays | None = None) -> Pending:
    """Stand for a task that no worker has, with its result if this process has already run it."""
    future: Future[Arrays | None] = Future()
    future.set_result(result)
    return future


def serialised(task: Task) -> bytes | None:
    """Return the task as bytes, or None if it holds something that cannot travel, such as an open file."""
    import cloudpickle  # type: ignore[import-untyped]

    with suppress(Exception):
        return bytes(cloudpickle.dumps(task))
    return None


def attempt(task: bytes) -> Arrays | None:
    """Run a task in a worker. If it fails, the caller runs it again, and so sees any error first hand."""
    with suppress(Exception):
        result: Arrays = pickle.loads(task)()
        return result
    return None
