"""manifest.json: what a folder holds, and the set-up that made it."""

import json
import re
from dataclasses import asdict, dataclass, field, fields
from operator import index
from pathlib import Path
from typing import Any, get_origin

from regcli.config.errors import InputError

MANIFEST = "manifest.json"
CONFIG = "config.yaml"
SUMMARY = "summary.md"
MODEL = "model.json"
PAGE = "index.html"
# Format 1 hashed the settings in another way. Format 3 has tables and models that format 2 lacks.
FORMAT = 3
_SINCE_FORMAT_1 = {"contenders": [], "details": [], "requested": [], "from_arrays": False}

# Folders are shared, so a listed name must not lead elsewhere.
_FILE_NAME = re.compile(r"\w[\w.-]*")


@dataclass(frozen=True, kw_only=True)
class Manifest:
    format: int = FORMAT
    experiment: str
    identity: str
    setup: dict[str, str]
    matplotlib: str = ""
    save_trials: bool
    from_arrays: bool = False
    inputs: dict[str, str]  # `lf_hash` by the setting that names the file
    contenders: list[str]  # their titles in the run, panel by panel
    finding: list[str]
    details: list[str]  # paragraphs that only summary.md has
    warnings: list[str]
    tables: list[str]  # without their ending; the first is the command's own
    texts: list[str]  # further results, such as model.json
    files: dict[str, str] = field(default_factory=dict)  # SHA-256 of all that regcli wrote, but for this
    # The user's files that regcli wrote: those that `plot` changed, and those that only an earlier run made.
    requested: list[str] = field(default_factory=list)

    @property
    def results(self) -> list[str]:
        return [*(f"{name}.csv" for name in self.tables), *self.texts]

    def text(self) -> str:
        return json.dumps(asdict(self), indent=2, ensure_ascii=False) + "\n"


def read_manifest(folder: Path) -> Manifest:
    """Read a folder's manifest, and make sure that the run's other files are safe to open."""
    path = folder / MANIFEST
    try:
        _refuse_special(path)
        stored = json.loads(path.read_bytes())
        if (found := index(stored["format"])) > FORMAT:
            raise InputError(f"{path}: it has format {found}, and this regcli reads {FORMAT}; upgrade regcli")
        manifest = _checked(_SINCE_FORMAT_1 | stored)
        for name in (CONFIG, SUMMARY, *manifest.results):
            _refuse_special(folder / name)
    except InputError:
        raise
    except (FileNotFoundError, NotADirectoryError) as error:
        raise InputError(f"{folder}: no {MANIFEST} here; name a folder that a run wrote") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise InputError(f"{path}: it is damaged, or regcli did not write it; repeat the run") from error
    return manifest


def is_ordinary_file(path: Path) -> bool:
    """Say whether a path is itself a file, and not a link, a pipe or a device."""
    return path.is_file() and not path.is_symlink()


def _refuse_special(path: Path) -> None:
    if path.is_symlink() or (path.exists() and not path.is_file()):
        raise InputError(f"{path}: this is a link or a special file; a run's own files are ordinary ones")


def _checked(stored: dict[str, Any]) -> Manifest:
    for each in fields(Manifest):
        value = stored[each.name]
        if type(value) is not (get_origin(each.type) or each.type):
            raise TypeError(each.name)
        items = list(value.values()) if isinstance(value, dict) else value
        if isinstance(items, list) and not all(isinstance(item, str) for item in items):
            raise TypeError(each.name)
    manifest = Manifest(**stored)
    if not all(map(_FILE_NAME.fullmatch, [*manifest.files, *manifest.tables, *manifest.requested])):
        raise ValueError("a file outside the folder")
    if not manifest.tables or not set(manifest.texts) <= {MODEL}:
        raise ValueError("not the results of a run")
    if not all(text.isprintable() for text in manifest.setup.values()):
        raise ValueError("control characters in text that is printed")
    manifest.text().encode()  # This fails on a lone surrogate, which JSON can hold.
    return manifest


def held_run(folder: Path) -> Manifest | None:
    try:
        return read_manifest(folder)
    except InputError:
        return None
