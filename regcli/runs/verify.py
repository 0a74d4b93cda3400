"""Checking a folder against its manifest and against a rerun of its config. Nothing is written."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from regcli.config.errors import InputError, RunError
from regcli.config.resolve import resolve
from regcli.engine.schedule import Progress
from regcli.experiments.base import Report
from regcli.runs.compare import Tolerance, json_difference, table_difference
from regcli.runs.compute import compute, study_of
from regcli.runs.inputs import found_again, run_identity
from regcli.runs.manifest import CONFIG, MANIFEST, SUMMARY, Manifest, file_hash, read_manifest, this_setup
from regcli.runs.options import Options
from regcli.runs.run import DATA
from regcli.tables.saved import read_csv, read_text
from regcli.tables.write import csv_blocks

ELSEWHERE = Tolerance(relative=1e-6, absolute=1e-10)


@dataclass(frozen=True)
class Verdict:
    folder: Path
    problems: tuple[str, ...]
    note: str  # how closely a folder with no problems agrees


def find_runs(paths: Sequence[Path]) -> list[Path]:
    """Return the run folders that these paths are, or hold."""
    found: list[Path] = []
    for path in paths:
        if not path.is_dir():
            raise RunError(
                f"{path}: {'this is not a' if path.exists() else 'no such'} folder, so no run to check"
            )
        if not (runs := list(_runs_under(path))):
            raise RunError(f"{path}: no run to check; name a folder that a run wrote, or one above it")
        found += runs
    return list(dict.fromkeys(found))


def _runs_under(path: Path) -> Iterator[Path]:
    # A run that has lost its manifest must fail, and not be passed over.
    if (path / MANIFEST).exists() or ((path / CONFIG).exists() and (path / SUMMARY).exists()):
        yield path
    for child in sorted(path.glob("*")):
        if child.is_dir() and not child.name.startswith(".") and not child.is_symlink():
            yield from _runs_under(child)


def verify(folder: Path, options: Options) -> Verdict:
    problems: list[str] = []
    try:
        manifest = read_manifest(folder)
        problems += _against_manifest(folder, manifest)
        config = found_again(folder, resolve(None, folder / CONFIG, {}), manifest.inputs)
        study = study_of(config, replace(options, save_trials=manifest.save_trials))
    except InputError as error:
        return Verdict(folder, (*problems, str(error)), "")
    progress = Progress()
    report = compute(study, options, progress)
    setup = this_setup(progress.mixed)
    same_setup = manifest.setup == setup and not progress.mixed
    changed = list(_changed_files(folder, report))
    differences = [
        f"{folder / name}: {what}"
        for name in changed
        if (what := _difference(folder / name, report, same_setup))
    ]
    problems += [*differences, *_unexpected(folder, manifest, report)]
    if differences:
        problems += _causes(manifest.setup, setup)
    if (
        manifest.setup.get("regcli") == setup["regcli"]
        and run_identity(config, manifest.inputs) != manifest.identity
    ):
        problems.append(f"{folder / CONFIG}: these are not the settings that the manifest records")
    close = f"equal to 1 part in {1 / ELSEWHERE.relative:,.0f}, having been made on another set-up"
    return Verdict(folder, tuple(dict.fromkeys(problems)), close if changed else "identical")


def _against_manifest(folder: Path, manifest: Manifest) -> Iterator[str]:
    for name, recorded in manifest.files.items():
        if not (folder / name).is_file():
            yield f"{folder / name}: it is missing"
        elif file_hash(folder / name) != recorded:
            yield f"{folder / name}: it has changed since the run; its hash is not the manifest's"


def _changed_files(folder: Path, report: Report) -> Iterator[str]:
    contents: dict[str, Iterable[str]] = {
        f"{name}.csv": csv_blocks(table) for name, table in report.tables.items()
    }
    for name, pieces in (contents | {name: [text] for name, text in report.files.items()}).items():
        digest = hashlib.sha256()
        for piece in pieces:
            digest.update(piece.encode())
        if not (folder / name).is_file() or file_hash(folder / name) != digest.hexdigest():
            yield name


def _difference(path: Path, report: Report, same_setup: bool) -> str | None:
    if not path.is_file():
        return "it is missing"
    tolerance = Tolerance() if same_setup else ELSEWHERE
    try:
        if path.name in report.files:
            found = json_difference(read_text(path), report.files[path.name], tolerance)
        else:
            found = table_difference(read_csv(path), report.tables[path.stem], tolerance)
    except InputError as error:
        return str(error).removeprefix(f"{path}: ")
    return found or ("its values are right, but it has been written anew" if same_setup else None)


def _unexpected(folder: Path, manifest: Manifest, report: Report) -> Iterator[str]:
    made = {*(f"{name}.csv" for name in report.tables), *report.files}
    listed = {*(f"{name}.csv" for name in manifest.tables), *manifest.texts} - {DATA}
    for name in sorted(listed - made):
        yield f"{folder / name}: the rerun does not make it"
    for name in sorted((made - listed) | ((made | {CONFIG}) - set(manifest.files))):
        yield f"{folder / MANIFEST}: it does not list {name}"


def _causes(then: dict[str, str], now: dict[str, str]) -> Iterator[str]:
    if then.get("draws") != now["draws"]:
        yield (
            f"the cause: NumPy {now['numpy']} makes other random draws than NumPy {then.get('numpy')}, "
            "which made this run; verify it with that version, or repeat the run"
        )
    elif then.get("regcli") != now["regcli"]:
        yield f"a possible cause: regcli {then.get('regcli')} made this run, and this is {now['regcli']}"
