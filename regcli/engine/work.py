"""What the scheduler needs to know about a piece of Monte Carlo work."""

from collections.abc import Callable
from typing import Protocol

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
    def footprint(self) -> int:
        """About how many bytes its tally holds at the end."""

    def task(self, index: int) -> Callable[[], Arrays]:
        """Return one chunk as a picklable call. The first use may take a moment to set up."""

    def merge(self, tally: Arrays, chunk: Arrays) -> Arrays:
        """Add the next chunk to the tally, which starts empty."""

    def enough(self, tally: Arrays) -> bool:
        """Say whether the precision that was asked for has been reached."""

    def finish(self, tally: Arrays) -> Arrays:
        """Turn the last tally into the plan's result."""
