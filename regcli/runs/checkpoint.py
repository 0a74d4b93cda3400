"""Saving a run's progress, so that the same command resumes it."""

import shutil
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from regcli.parallel.schedule import Progress
from regcli.runs.hashes import text_hash
from regcli.tables.table import Arrays

_SECONDS_APART = 1.0  # about what starting again costs, so saving more often would spare nothing
_WORK_PER_SAVE = 10  # a large tally is saved less often, so that saving takes a tenth of the time at most


class Checkpoint:
    """A run's progress, in plain arrays, from which the same command resumes.

    There is one file for each save at which plans had finished, and one for the tally of the plan in hand.
    """

    def __init__(self, work: Path, key: str) -> None:
        """Only a run with the same `key` finds this checkpoint in the folder `work`."""
        self._folder = work / f"checkpoint-{text_hash(key)[:16]}"
        self._saved = 0  # how many plans have their results on disk
        self._due = time.monotonic() + _SECONDS_APART

    def restore(self) -> Progress:
        """Return as much progress as can be read; what is missing or damaged is computed again."""
        progress = Progress()
        while results := self._read(f"results-{len(progress.results)}"):
            progress.results += results
        self._saved = len(progress.results)
        if saved := self._read("tally"):
            place, tally, warnings = saved
            progress.mixed = bool(place["mixed"])
            progress.warnings.update(
                dict(zip(warnings["texts"].tolist(), warnings["counts"].tolist(), strict=True))
            )
            if place["plan"] == self._saved:
                progress.merged, progress.tally = int(place["merged"]), tally
        return progress

    def __call__(self, progress: Progress) -> None:
        if (start := time.monotonic()) < self._due:
            return
        if fresh := progress.results[self._saved :]:
            self._write(f"results-{self._saved}", fresh)
            self._saved += len(fresh)
        place = {"plan": self._saved, "merged": progress.merged, "mixed": progress.mixed}
        warnings = {"texts": list(progress.warnings), "counts": list(progress.warnings.values())}
        self._write("tally", [place, progress.tally, warnings])
        end = time.monotonic()
        self._due = end + max(_SECONDS_APART, _WORK_PER_SAVE * (end - start))

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _write(self, stem: str, groups: Sequence[Mapping[str, Any]]) -> None:
        self._folder.mkdir(exist_ok=True)
        flat = {f"{at}/{key}": array for at, group in enumerate(groups) for key, array in group.items()}
        draft = self._folder / "draft.npz"
        draft.unlink(missing_ok=True)
        try:
            np.savez(draft, groups=len(groups), **flat)
            draft.replace(self._folder / f"{stem}.npz")
        finally:
            draft.unlink(missing_ok=True)

    def _read(self, stem: str) -> list[Arrays]:
        try:
            with (self._folder / f"{stem}.npz").open("rb") as file:
                flat = dict(np.load(file, allow_pickle=False))
            groups: list[Arrays] = [{} for _ in range(flat.pop("groups"))]
        except (OSError, ValueError, EOFError, KeyError, BadZipFile):
            return []
        for name, array in flat.items():
            at, _, key = name.partition("/")
            groups[int(at)][key] = array
        return groups
