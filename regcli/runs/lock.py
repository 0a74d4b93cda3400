"""A lock that the operating system releases when its process ends, however it ends."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

if sys.platform == "win32":
    import msvcrt

    def _take(descriptor: int) -> None:
        try:
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        except PermissionError as error:
            raise BlockingIOError from error

else:
    import fcntl

    def _take(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the file, or raise BlockingIOError. It is removed afterwards, and its folder too if empty."""
    while (descriptor := _open(path)) is None:
        pass
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()
            path.parent.rmdir()
        os.close(descriptor)


def _open(path: Path) -> int | None:
    """Return None if the last holder removed the file or its folder meanwhile."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileNotFoundError), path.open("ab") as file:
        _take(file.fileno())
        if os.path.samestat(os.fstat(file.fileno()), path.stat()):
            return os.dup(file.fileno())
    return None
