"""SHA-256 hashes of files and text."""

import hashlib
from pathlib import Path


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def lf_hash(path: Path, line_end: bytes = b"\n") -> str:
    """Hash a file as if all its lines ended alike, since Git may change their ends."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20) + file.readline():
            if b"\r" in block:
                block = block.replace(b"\r\n", b"\n")
            if line_end != b"\n":
                block = block.replace(b"\n", line_end)
            digest.update(block)
    return digest.hexdigest()


def same_text(path: Path, recorded: str | None) -> bool:
    """Say whether a file has this hash, but perhaps for its line ends."""
    # The system's own files, such as those under /proc, have a size of 0 and may never end.
    if not path.is_file() or path.stat().st_size == 0:
        return False
    return lf_hash(path) == recorded or file_hash(path) == recorded or lf_hash(path, b"\r\n") == recorded


def text_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
