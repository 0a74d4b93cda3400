"""Checking a folder against its manifest and against a rerun of its config. Nothing is written."""

import csv
import hashlib
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from regcli import __version__
from regcli.config.drawing import Drawing
from regcli.config.errors import InputError, RunError, listing
from regcli.config.layers import settings_taken_by
from regcli.config.settings import Config
from regcli.experiments.base import Report
from regcli.experiments.resolve import resolve
from regcli.parallel.schedule import Progress
from regcli.runs.compare import RELATIVE, Tolerance, estimates_difference, json_difference, table_difference
from regcli.runs.execute import Options, compute, study_of
from regcli.runs.hashes import file_hash
from regcli.runs.inputs import found_again, input_paths, python_objects, run_identity
from regcli.runs.manifest import CONFIG, MANIFEST, MODEL, SUMMARY, Manifest, is_ordinary_file, read_manifest
from regcli.runs.run import panel_titles
from regcli.runs.setup import changed_libraries, this_setup
from regcli.tables.saved import csv_blocks, read_csv, read_text
from regcli.tables.table import Floats, Table

_MARKDOWN = re.compile(r"[\s\\]")
_ROUNDING = 1e-10  # of the largest prediction: ε times a condition number of 1e6


class Verification(NamedTuple):
    folder: Path
    problems: tuple[str, ...]
    note: str  # which check a folder with no problems has passed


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


def verify(folder: Path, options: Options) -> Verification:
    problems: list[str] = []
    note = ""
    try:
        manifest = read_manifest(folder)
        problems += _against_manifest(folder, manifest)
        note = _against_rerun(folder, manifest, replace(options, save_trials=manifest.save_trials), problems)
    except InputError as error:
        problems.append(str(error))
    return Verification(folder, tuple(dict.fromkeys(problems)), note)


def _against_manifest(folder: Path, manifest: Manifest) -> Iterator[str]:
    for name, recorded in manifest.files.items():
        if not is_ordinary_file(folder / name):
            yield f"{folder / name}: it is missing, or is not an ordinary file"
        elif file_hash(folder / name) != recorded:
            yield f"{folder / name}: it has changed since the run; its hash is not the manifest's"
    for name in sorted({*manifest.results, CONFIG, SUMMARY} - set(manifest.files)):
        yield f"{folder / MANIFEST}: it does not list {name}"
    # Escapes and spaces aside, summary.md has the finding.
    finding = "\n".join(manifest.finding)
    if not finding or _MARKDOWN.sub("", finding) not in _MARKDOWN.sub("", read_text(folder / SUMMARY)):
        yield f"{folder / MANIFEST}: its finding is not that of {SUMMARY}"


def _against_rerun(folder: Path, manifest: Manifest, options: Options, problems: list[str]) -> str:
    """Add what is wrong to `problems`, and say which check was made."""
    config = found_again(folder, resolve(None, folder / CONFIG, {}), manifest.inputs)
    upgraded = manifest.setup.get("regcli") != __version__
    if not upgraded and run_identity(config, manifest.inputs) != manifest.identity:
        problems.append(f"{folder / CONFIG}: these are not the settings that the manifest records")
    if objects := python_objects(config):
        return f"only its hashes can be checked, and they hold; a rerun needs {listing(objects, 'and')}"

    config = replace(_with_saved_titles(config, folder, manifest), drawing=Drawing())
    progress = Progress()
    try:
        report = compute(config, study_of(config, options), options, progress)
    except InputError:
        if not (upgraded and config.fit):  # Today's defaults may refuse what an older fit took.
            raise
        report = Report({}, ())
    setup = this_setup(config, progress.mixed)
    same_setup = manifest.setup == setup and not progress.mixed
    tolerance = None if same_setup else Tolerance(simulated=config.fit is None)
    changed = list(_changed_files(folder, report))
    differences = list(_differences(folder, manifest, report, changed, tolerance))

    if differences and (makers := _other_makers(manifest.setup, setup)):
        made_by = f"made by {listing(makers, 'and')}"
        tables = {name: read_csv(folder / f"{name}.csv") for name in manifest.tables}
        check = _check_model if config.fit else _check_estimates
        disagreements: list[str] = []
        agreement = check(folder, config, tables, report, disagreements)
        problems += [f"{each}; the run was {made_by}" for each in disagreements]
        return f"{made_by}; its hashes hold, and {agreement}"
    problems += differences
    if changed:
        return f"equal within the tolerance for another set-up ({RELATIVE:g})"
    # A fit of arrays speaks of them, and its rerun of a file.
    if not (upgraded or manifest.from_arrays) and list(report.finding) != manifest.finding:
        problems.append(f"{folder / MANIFEST}: its finding is not the rerun's")
    return "identical"


def _differences(
    folder: Path, manifest: Manifest, report: Report, changed: list[str], tolerance: Tolerance | None
) -> Iterator[str]:
    """Yield each way in which the saved results differ from a rerun's."""
    for name in changed:
        if difference := _difference(folder / name, report, tolerance):
            yield f"{folder / name}: {difference}"
    made = {*(f"{name}.csv" for name in report.tables), *report.files}
    for name in sorted(set(manifest.results) - made):
        yield f"{folder / name}: the rerun does not make it"
    for name in sorted(made - set(manifest.results)):
        yield f"{folder / MANIFEST}: it does not list {name}"


def _other_makers(saved: dict[str, str], now: dict[str, str]) -> list[str]:
    """Name the parts of a saved set-up that may give other numbers, and not just other last digits."""
    makers = changed_libraries(saved, now)
    if saved.get("regcli") != now["regcli"]:
        makers.insert(0, f"regcli {saved.get('regcli')}")
    elif saved.get("draws") != now["draws"]:
        makers.append(f"NumPy {saved.get('numpy')}, with other random draws")
    return makers


def _with_saved_titles(config: Config, folder: Path, manifest: Manifest) -> Config:
    """`plot` takes new titles from config.yaml, while the tables and the finding keep the run's."""
    panels, rivals = [], iter(manifest.contenders)
    with suppress(InputError, ValueError):  # the comparison will name the damage
        titles = panel_titles(read_csv(folder / manifest.results[0])) if config.panels else []
        for panel, title in zip(config.panels, titles, strict=True):
            contenders = tuple(replace(rival, title=next(rivals, "")) for rival in panel.contenders)
            panels.append(replace(panel, title=title, contenders=contenders))
        return replace(config, panels=tuple(panels))
    return config


def _check_estimates(
    folder: Path, config: Config, tables: dict[str, Table], report: Report, problems: list[str]
) -> str:
    """Compare a simulation's main table, and the optima taken from it, with the rerun's main table."""
    main, fresh = next(iter(report.tables.items()))
    keys, compared = ["panel", *settings_taken_by(config.experiment)], 0
    if main not in tables:
        problems.append(f"{folder / MANIFEST}: it does not list {main}.csv")
    for name in {main, "optimum"} & set(tables):
        difference, count = estimates_difference(tables[name], fresh, keys, whole=name == main)
        if difference:
            problems.append(f"{folder / name}.csv: {difference}")
        compared += count
    if not compared:
        return "none of its estimates can be compared with a rerun's"
    return f"{compared:,} main estimates agree with a rerun's within their combined errors"


def _check_model(
    folder: Path, config: Config, tables: dict[str, Table], report: Report, problems: list[str]
) -> str:
    """Check a fit against its own model, since another version may well choose another."""
    fitted = _fitted(read_text(folder / MODEL), str(folder / MODEL), config)
    points, weights = tables.get("points", {}).get("fitted"), tables.get("weights", {})
    if points is None or points.dtype.kind not in "fi":
        raise InputError(f"{folder / 'points.csv'}: it has no fitted values")
    # The points are a sample of the rows, so each must be near the prediction for some row.
    ordered, slack = np.sort(fitted), RELATIVE * np.ptp(fitted) + _ROUNDING * np.abs(fitted).max()
    absent = np.searchsorted(ordered, points - slack) == np.searchsorted(ordered, points + slack, "right")
    if absent.any():
        at = int(absent.argmax())
        problems.append(
            f"{folder / 'points.csv'}: row {at + 1} has {points[at]:.6g}, which {MODEL} predicts for no row"
        )
    note = f"{MODEL} gives its {len(points):,} saved predictions"
    # If the rerun came to the same model, its weights are the saved ones too.
    fresh = report.tables.get("weights", {})
    if fresh and np.array_equal(fresh["term"], weights.get("term", ())):
        again = _fitted(report.files[MODEL], MODEL, config)
        if again.shape == fitted.shape and np.abs(again - fitted).max() <= _ROUNDING * np.abs(fitted).max():
            shared = {name: fresh[name] for name in weights if name in fresh}
            if difference := table_difference(
                read_text(folder / "weights.csv").splitlines(True), shared, Tolerance(False)
            ):
                problems.append(f"{folder / 'weights.csv'}: {difference}")
            note += ", and a rerun the same weights"
    return note


def _fitted(text: str, place: str, config: Config) -> Floats:
    """Return a model's fitted values for the rows of all the input files."""
    from regcli.experiments.fit import load_model
    from regcli.fitting.predict import fitted_values

    assert config.fit
    model = load_model(text, place, lambda: (config, None))
    return np.hstack([fitted_values(model, path, config.fit) for path in input_paths(config).values()])


def _changed_files(folder: Path, report: Report) -> Iterator[str]:
    contents: dict[str, Iterable[str]] = {
        f"{name}.csv": csv_blocks(table) for name, table in report.tables.items()
    }
    for name, pieces in (contents | {name: [text] for name, text in report.files.items()}).items():
        digest = hashlib.sha256()
        for piece in pieces:
            digest.update(piece.encode())
        if not is_ordinary_file(folder / name) or file_hash(folder / name) != digest.hexdigest():
            yield name


def _difference(path: Path, report: Report, tolerance: Tolerance | None) -> str | None:
    if not is_ordinary_file(path):
        return "it is missing, or is not an ordinary file"
    try:
        with path.open(encoding="utf-8", newline="") as file:
            if path.name in report.files:
                found = json_difference(file.read(), report.files[path.name], tolerance)
            else:
                found = table_difference(file, report.tables[path.stem], tolerance)
    except (ValueError, csv.Error, RecursionError) as error:
        return f"it can no longer be read ({error})"
    return found or (None if tolerance else "its values are right, but it has been written anew")
