"""What a run's numbers depend on: its settings and, in a fit, its data files."""

import json
import shutil
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import fields, is_dataclass, replace
from pathlib import Path
from typing import Any

from regcli.config.dump import PATHS
from regcli.config.entries import Supplied
from regcli.config.errors import InputError
from regcli.config.settings import Config
from regcli.runs.hashes import lf_hash, same_text, text_hash
from regcli.tables.words import shown_path


def identity(config: Config) -> str:
    """Return canonical text of the settings that change a number. Files count by content, so not here."""
    return json.dumps(config, default=_changing_numbers, sort_keys=True)


def _changing_numbers(section: Any) -> object:
    """Settings at their defaults are left out, so that a new setting changes no identity."""
    if not is_dataclass(section):
        return str(section)
    values = {}
    for each in fields(section):
        value = getattr(section, each.name)
        if each.compare and each.name not in ("name", "drawing", "title") and value != each.default:
            values[each.name] = True if each.name in PATHS else value
    return values


def python_objects(value: Any) -> list[Supplied]:
    """Return the Python objects among settings, which a folder has by name alone."""
    if isinstance(value, Supplied):
        return [value]
    if is_dataclass(value):
        value = tuple(vars(value).values())
    if not isinstance(value, tuple):
        return []
    return list(dict.fromkeys(found for part in value for found in python_objects(part)))


def run_identity(config: Config, hashes: Mapping[str, str]) -> str:
    return text_hash(identity(config) + json.dumps(hashes, sort_keys=True))


def input_paths(config: Config) -> dict[str, Path]:
    return {key: Path(path) for key in PATHS if (path := getattr(config.fit, key, None))}


def input_hashes(config: Config, but: Collection[str] = ()) -> dict[str, str]:
    hashes = {}
    for key, path in input_paths(config).items():
        if key not in but:
            with _reading(path):
                hashes[key] = lf_hash(path)
    return hashes


def with_inputs(config: Config, paths: Mapping[str, Path]) -> Config:
    changes: dict[str, Any] = {key: str(path.absolute()) for key, path in paths.items()}
    return replace(config, fit=config.fit and replace(config.fit, **changes))


def data_name(key: str) -> str:
    """Name the file in a run's folder that keeps an input which had no file of its own."""
    return "data.csv" if key == "file" else f"data-{key}.csv"


@contextmanager
def spooled(config: Config) -> Iterator[tuple[Config, dict[str, Path]]]:
    """Copy piped inputs, which can be read only once, to files. Give a config of those, and the copies."""
    pipes = {
        key: path
        for key, path in input_paths(config).items()
        if str(path) == "-" or (path.exists() and not path.is_file() and not path.is_dir())
    }
    if not pipes:
        yield config, {}
        return
    from tempfile import TemporaryDirectory

    if len(set(pipes.values())) < len(pipes):
        raise InputError(f"{' and '.join(pipes)}: a pipe can be read only once; save one of them in a file")
    if "file" in pipes and config.name == pipes["file"].stem:
        config = replace(config, name=config.experiment)
    with TemporaryDirectory() as folder:
        copies = {key: Path(folder, data_name(key)) for key in pipes}
        for key, path in pipes.items():
            with _reading(path), _opened(path) as pipe, copies[key].open("wb") as copy:
                shutil.copyfileobj(pipe, copy)
        try:
            yield with_inputs(config, copies), copies
        except InputError as error:
            message = str(error)
            for key, path in pipes.items():
                message = message.replace(shown_path(copies[key]), "stdin" if str(path) == "-" else str(path))
            raise InputError(message) from None


def _opened(path: Path) -> Any:
    if str(path) != "-":
        return path.open("rb")
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("-: nothing is piped in; write, say, cat data.csv | regcli fit -")
    return nullcontext(sys.stdin.buffer)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{shown_path(path)}: {error.strerror}") from error


def found_again(folder: Path, config: Config, hashes: Mapping[str, str]) -> Config:
    """Point a saved config at the files that it was run on, which may have been moved since."""
    paths = input_paths(config)
    return with_inputs(config, {key: _find(folder, path, hashes.get(key)) for key, path in paths.items()})


def _find(folder: Path, path: Path, wanted: str | None) -> Path:
    """If the folder has moved without the file, the end of the path may still lead to it."""
    tails = [Path(*path.parts[start:]) for start in range(1, len(path.parts))]
    for place in (path, folder / path.name, *tails, *(path.anchor / tail for tail in tails)):
        with _reading(place):
            if same_text(place, wanted):
                return place
    if path.is_file():
        raise InputError(f"{shown_path(path)}: this input file has changed since the run")
    raise InputError(f"{shown_path(path)}: this input file is missing; put it back, or copy it into {folder}")
