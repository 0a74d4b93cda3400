"""Choosing a run's folder, holding it against other runs, and moving finished files into it."""

import hashlib
import os
import re
import shutil
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path

from regcli.config.errors import InputError, RunError
from regcli.runs.lock import locked
from regcli.runs.manifest import MANIFEST, Manifest, file_hash, held_run

RESULTS = Path("results")


class Claim:
    """A folder that this run alone may write. Until `commit`, all goes to a hidden folder beside it."""

    def __init__(self, folder: Path, work: Path) -> None:
        self.folder = folder
        self.work = work
        self.warnings: list[str] = []
        self._stage = work / f"{folder.resolve().name}.stage"
        self._hashes: dict[str, str] = {}
        self._kept: dict[str, str] = {}
        self._inputs: set[str] = set()

    def keep(self, hashes: dict[str, str]) -> None:
        """Leave these files of the folder's run as they are."""
        self._kept |= hashes

    def stage(self, name: str, pieces: Iterable[bytes]) -> None:
        self._stage.mkdir(exist_ok=True)
        digest = hashlib.sha256()
        with (self._stage / name).open("wb") as file:
            for piece in pieces:
                file.write(piece)
                digest.update(piece)
            file.flush()
            os.fsync(file.fileno())  # some file systems report a full disk only now
        self._hashes[name] = digest.hexdigest()

    def stage_input(self, name: str, content: bytes) -> None:
        """Add a user's data. The manifest does not list it as the run's, so no later run removes it."""
        self.stage(name, [content])
        self._inputs.add(name)

    def commit(self, manifest: Manifest) -> None:
        files = sorted((self._kept | self._hashes).items())
        manifest = replace(
            manifest, files={name: digest for name, digest in files if name not in self._inputs}
        )
        self.stage(MANIFEST, [manifest.text().encode()])
        with _uninterrupted():
            if self.folder.exists():
                self._replace_files()
            else:
                self._stage.rename(self.folder.resolve())

    def discard_stage(self) -> None:
        shutil.rmtree(self._stage, ignore_errors=True)

    def _replace_files(self) -> None:
        """Rename file by file: the folder may hold the user's files, or be a shell's working folder."""
        earlier = held_run(self.folder)
        ours = {MANIFEST, *earlier.files} if earlier else set()
        # The manifest goes first, so that after a crash the same command knows the folder and mends it.
        names = sorted(self._hashes, key=lambda name: name != MANIFEST)
        for name in sorted(set(names) - ours):
            path = self.folder / name
            if os.path.lexists(path) and not (path.is_file() and file_hash(path) == self._hashes[name]):
                self._set_aside(path)
        for name in ours.difference(names, self._kept):
            (self.folder / name).unlink(missing_ok=True)
        for name in names:
            (self._stage / name).replace(self.folder / name)

    def _set_aside(self, path: Path) -> None:
        spares = (path.with_stem(f"{path.stem}.old{number or ''}") for number in count())
        spare = path.rename(next(spare for spare in spares if not os.path.lexists(spare)))
        self.warnings.append(f"{path} was not written by this folder's run, and is kept as {spare.name}")


@contextmanager
def claim(identity: str, name: str, out: Path | None, force: bool) -> Iterator[Claim]:
    """Hold `out` or, without it, the folder under results/ that is free or holds the same run."""
    home = out or RESULTS / _folder_name(name)
    with ExitStack() as stack:
        try:
            work = _work_folder(home)
            folder = home if out or force else _free_folder(home, work, identity)
            stack.enter_context(locked(work / f"{folder.resolve().name}.lock"))
            _check(folder, work, identity, force)
        except BlockingIOError as error:
            raise InputError(
                f"{folder}: in use by another run; wait for it, or give another --out"
            ) from error
        except (PermissionError, NotADirectoryError, FileExistsError) as error:
            raise InputError(f"{home}: cannot write there ({error.strerror}); give another --out") from error
        except OSError as error:
            raise _unwritten(home, error) from error
        place = Claim(folder, work)
        place.discard_stage()
        stack.callback(place.discard_stage)
        try:
            yield place
        except OSError as error:
            raise _unwritten(folder, error) from error


def _unwritten(folder: Path, error: OSError) -> RunError:
    cause = error.strerror or error
    return RunError(f"{folder}: the run could not be saved ({cause}); mend that and repeat the command")


def _folder_name(name: str) -> str:
    """Keep a name as typed, but for what would leave results/, hide it or fail on some system."""
    safe = re.sub(r'[\x00-\x1f/\\:*?"<>|]+', "-", name).encode(errors="replace")[:120]
    return safe.decode(errors="ignore").lstrip(".- ").rstrip(". ") or "run"


def _work_folder(home: Path) -> Path:
    home = home.resolve()
    if home.is_dir() and (os.path.ismount(home) or not os.access(home.parent, os.W_OK)):
        return home / ".regcli.partial"  # nothing could be moved in from beside it
    return home.with_name(f".{home.name}.partial")


def _free_folder(home: Path, work: Path, identity: str) -> Path:
    places = [home, *(home.with_name(f"{home.name}-{identity[:digits]}") for digits in (6, 12))]
    same = (place for place in places if _holds(place, identity))
    return next(same, None) or next((place for place in places if _is_empty(place, work)), places[-1])


def _check(folder: Path, work: Path, identity: str, force: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: this is a file; give a folder with --out")
    if folder.exists() and not os.access(folder, os.W_OK):
        raise InputError(f"{folder}: cannot write there (Permission denied); give another --out")
    if not (force or _is_empty(folder, work) or _holds(folder, identity)):
        held = "a run with other settings or data" if held_run(folder) else "other files"
        raise InputError(f"{folder}: it holds {held}; give another --out, or add --force")


def _holds(folder: Path, identity: str) -> bool:
    manifest = held_run(folder)
    return manifest is not None and manifest.identity == identity


def _is_empty(folder: Path, work: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and set(folder.resolve().iterdir()) <= {work})


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Let Ctrl-C and a polite kill wait until the files have moved."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
