"""How and where a run is carried out. Nothing here changes a number."""

from dataclasses import dataclass
from pathlib import Path

from regcli.config.entries import Entry
from regcli.config.kinds import Number, Text


@dataclass(frozen=True)
class Options:
    out: Path | None = None
    force: bool = False
    jobs: int | None = None  # None: every usable core
    scheduler: str | None = None
    quiet: bool = False
    save_trials: bool = False


def read_jobs(value: object, place: str) -> int | None:
    return None if value is None else Number(1, 1_024, whole=True).read(Entry("jobs", str(value), place))


def read_scheduler(value: object, place: str) -> str | None:
    return None if value is None else Text().read(Entry("scheduler", str(value), place))
