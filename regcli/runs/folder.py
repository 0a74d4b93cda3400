"""Choosing a run's folder, holding it against other runs, and moving finished files into it.

Nothing in a folder is deleted, and a file is overwritten only if it is still what the folder's run wrote.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

from filelock import FileLock, Timeout

from regcli.config.errors import InputError, RunError, listing
from regcli.experiments.resolve import resolve
from regcli.parallel.interrupts import uninterrupted
from regcli.runs.hashes import file_hash, same_text
from regcli.runs.inputs import found_again, input_hashes, run_identity
from regcli.runs.manifest import CONFIG, MANIFEST, SUMMARY, Manifest, held_run, is_ordinary_file

RESULTS = Path("results")
_OUTPUT_ENDINGS = (".csv", ".json", ".html", ".png", ".svg", ".pdf")


class Claim:
    """A folder that this run alone may write. Until `commit`, all goes to a hidden folder beside it."""

    def __init__(self, folder: Path, work: Path) -> None:
        self.folder = folder
        self.work = work
        self.warnings: list[str] = []
        self._stage = work / f"{folder.resolve().name}.stage"
        self._hashes: dict[str, str] = {}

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

    def commit(self, manifest: Manifest, inputs: Collection[Path], redrawn: bool) -> None:
        """Move the staged files in. The run's `inputs` are never moved, and never listed as its own."""
        earlier = held_run(self.folder)
        earlier_files = earlier.files if earlier else {}
        known = sorted({*earlier_files, *(earlier.requested if earlier else ())})
        present = {name: self._hash_of(name) for name in {*self._hashes, *known}}
        data = {name for name in present if any(_same_file(self.folder / name, path) for path in inputs)}
        if clashes := sorted(data & {*manifest.results, CONFIG, SUMMARY}):
            raise InputError(
                f"{self.folder / clashes[0]}: the run would overwrite its own input; give another --out"
            )

        files = {name: digest for name, digest in self._hashes.items() if name not in data}
        if redrawn:
            files |= {name: manifest.files[name] for name in manifest.results}
        changed = [name for name, digest in self._hashes.items() if present[name] != digest]
        left_over = [name for name in known if present[name] and name not in {*files, *data}]
        # Beside new numbers, an earlier run's other tables and figures would pass for this run's.
        new_numbers = not set(changed).isdisjoint(manifest.results)
        stale = [name for name in left_over if new_numbers and name.endswith(_OUTPUT_ENDINGS)]
        kept = [name for name in left_over if name not in stale]

        # Only a file that is still what the folder's run wrote may be overwritten.
        replaceable = {name for name, digest in earlier_files.items() if present[name] == digest}
        if earlier:
            replaceable.add(MANIFEST)
        requested = set(kept)
        if redrawn:
            requested |= {*manifest.requested, *changed} - {SUMMARY}
        elif earlier:
            replaceable -= set(earlier.requested)

        manifest = replace(manifest, files=dict(sorted(files.items())), requested=sorted(requested))
        self.stage(MANIFEST, [manifest.text().encode()])
        if not self.folder.exists():
            self._stage.rename(self.folder.resolve())
            return
        # The manifest goes first, so that after a crash the same command knows the folder and mends it.
        self._swap([MANIFEST, *changed], replaceable, stale)
        if news := [name for name in kept if name in earlier_files]:
            self.warnings.append(f"{self.folder} keeps {listing(news, 'and')}, which this run does not write")

    def discard_stage(self) -> None:
        shutil.rmtree(self._stage, ignore_errors=True)

    def _hash_of(self, name: str) -> str | None:
        return file_hash(self.folder / name) if is_ordinary_file(self.folder / name) else None

    def _swap(self, names: list[str], replaceable: set[str], stale: list[str]) -> None:
        """Rename file by file, as the folder may be a shell's working folder. On a failure, undo it all."""
        with uninterrupted(), ExitStack() as undo:

            def move(source: Path, target: Path) -> None:
                source.replace(target)
                undo.callback(target.replace, source)

            for name in (*names, *stale):
                path = self.folder / name
                if name in replaceable and name not in stale:
                    move(path, self._stage / f".{name}")
                elif os.path.lexists(path):
                    spare = _spare_name(path)
                    move(path, spare)
                    whose = "belongs to an earlier run" if name in stale else "is yours"
                    self.warnings.append(f"{path} {whose}, and is kept as {spare.name}")
                if name in names:
                    move(self._stage / name, path)
            undo.pop_all()


def _spare_name(path: Path) -> Path:
    """Return the first of NAME.old.png, NAME.old1.png and so on that is free."""
    spares = (path.with_stem(f"{path.stem}.old{number or ''}") for number in count())
    return next(spare for spare in spares if not os.path.lexists(spare))


def _same_file(one: Path, other: Path) -> bool:
    return one.samefile(other) if one.exists() and other.exists() else one.resolve() == other.resolve()


@contextmanager
def claim(identity: str, name: str, out: Path | None, force: bool) -> Iterator[Claim]:
    """Hold `out` or, without it, the folder under results/ that is free or holds the same run."""
    home = out or RESULTS / _folder_name(name)
    with ExitStack() as stack:
        try:
            with suppress(FileNotFoundError):
                home.stat()  # finds a link that leads to itself
            folder = home if out or force else _free_folder(home, identity)
            if not out and (home.is_symlink() or folder.is_symlink()):
                raise InputError(f"{folder}: this is a link; to write where it leads, name it with --out")
            work = _work_folder(home)
            _refuse_links(work)
            stack.enter_context(_locked(work / f"{folder.resolve().name}.lock"))
            _check(folder, identity, force)
        except Timeout as error:
            raise InputError(
                f"{folder}: in use by another run; wait for it, or give another --out"
            ) from error
        except OSError as error:
            raise InputError(f"{home}: cannot write there ({error.strerror}); give another --out") from error
        place = Claim(folder, work)
        place.discard_stage()
        stack.callback(place.discard_stage)
        try:
            yield place
        except OSError as error:
            remedy = "mend that"
            if isinstance(error, PermissionError) and error.filename:
                remedy = f"close {Path(error.filename).name} if another program has it open,"
            raise RunError(
                f"{folder}: the run could not be saved ({error.strerror or error}); "
                f"{remedy} and repeat the command"
            ) from error


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Hold the file, or raise Timeout. It is removed afterwards, and its folder too if empty."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as afterwards, FileLock(path, timeout=0):
        afterwards.callback(_remove, path.parent.rmdir)
        try:
            yield
        finally:
            # POSIX lets another run lock a file that is about to go, and Windows keeps an open one.
            if not _remove(path.unlink):
                afterwards.callback(_remove, path.unlink)


def _remove(removal: Callable[[], None]) -> bool:
    with suppress(OSError):
        removal()
        return True
    return False


def _folder_name(name: str) -> str:
    """Keep a name as typed, but for what would leave results/, hide it or fail on some system."""
    safe = re.sub(r'[\x00-\x1f/\\:*?"<>|]+', "-", name).encode(errors="replace")[:120]
    return safe.decode(errors="ignore").lstrip(".- ").rstrip(". ") or "run"


def _work_folder(home: Path) -> Path:
    home = home.resolve()
    if home.is_dir() and (os.path.ismount(home) or not os.access(home.parent, os.W_OK)):
        return home / ".regcli.partial"  # nothing could be moved in from beside it
    return home.with_name(f".{home.name}.partial")


def _refuse_links(work: Path) -> None:
    """The hidden folder may have come with someone else's run, and lead to files elsewhere."""
    for path in chain([work], work.glob("*"), work.glob("*/*")):
        if path.is_symlink() or path.is_fifo() or path.is_block_device() or path.is_char_device():
            raise InputError(f"{path}: this is a link or a device that regcli did not make; remove it")


def _free_folder(home: Path, identity: str) -> Path:
    places = [home, *(home.with_name(f"{home.name}-{identity[:digits]}") for digits in (6, 12))]
    same = [place for place in places if _holds(place, identity)]
    empty = [place for place in places if _is_empty(place)]
    return [*same, *empty, places[-1]][0]


def _check(folder: Path, identity: str, force: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: this is a file; give a folder with --out")
    if folder.exists() and not os.access(folder, os.W_OK):
        raise InputError(f"{folder}: cannot write there (Permission denied); give another --out")
    if not (force or _is_empty(folder) or _holds(folder, identity)):
        held = "a run with other settings or data" if held_run(folder) else "other files"
        raise InputError(f"{folder}: it holds {held}; give another --out, or add --force")


def _holds(folder: Path, identity: str) -> bool:
    manifest = held_run(folder)
    if manifest is None:
        return False
    if manifest.identity == identity:
        return True
    # Another version may have hashed the same settings in another way.
    with suppress(InputError):
        if same_text(folder / CONFIG, manifest.files.get(CONFIG)):
            config = found_again(folder, resolve(None, folder / CONFIG, {}), manifest.inputs)
            return run_identity(config, input_hashes(config)) == identity
    return False


def _is_empty(folder: Path) -> bool:
    """Hidden files, such as those that a file manager leaves, are no one's work."""
    hidden = re.compile(r"\..*|Thumbs\.db|desktop\.ini")
    if not folder.exists():
        return True
    return folder.is_dir() and all(hidden.fullmatch(path.name) for path in folder.iterdir())
