"""Naming files in messages."""

from pathlib import Path


def shown_path(path: Path) -> str:
    """Return a path as the user is likely to have typed it."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
