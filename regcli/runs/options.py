"""How and where a run is carried out. Nothing here changes a number."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Options:
    out: Path | None = None
    force: bool = False
    jobs: int | None = None  # None: every usable core
    scheduler: str | None = None
    quiet: bool = False
    save_trials: bool = False
