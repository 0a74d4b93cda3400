"""Carrying out a run: from its config to its report, and on to its folder by way of checkpoints."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple
from warnings import catch_warnings

from regcli.config.drawing import STYLES
from regcli.config.entries import Entry
from regcli.config.errors import InputError, quote
from regcli.config.experiments import EXPERIMENTS, Trait
from regcli.config.kinds import Text, whole
from regcli.config.settings import Config
from regcli.experiments import chart
from regcli.experiments.base import Report, Study, prepare
from regcli.experiments.resolve import resolve
from regcli.parallel.interrupts import interruptible
from regcli.parallel.machine import steady_arithmetic
from regcli.parallel.progress import showing_progress
from regcli.parallel.schedule import Progress, Watcher, run_plans
from regcli.plots import import_matplotlib
from regcli.runs.checkpoint import Checkpoint
from regcli.runs.folder import claim
from regcli.runs.inputs import input_hashes, input_paths, run_identity, spooled, with_inputs
from regcli.runs.manifest import CONFIG, read_manifest
from regcli.runs.run import Run
from regcli.runs.setup import libraries, this_setup
from regcli.tables.words import counted

_MOST_WARNINGS = 5  # A warning that quotes a number may have a different text for every fit.


@dataclass(frozen=True)
class Options:
    """How and where a run is carried out. Nothing here changes a number."""

    out: Path | None = None
    force: bool = False
    jobs: int | None = None  # None: every usable core
    scheduler: str | None = None
    quiet: bool = False
    save_trials: bool = False

    @classmethod
    def read(cls, values: Mapping[str, Any], hyphens: str = "") -> "Options":
        """Check flags or keywords, of which those that are None are not set."""
        given = {each.name: values[each.name] for each in fields(cls) if values.get(each.name) is not None}
        for key, kind in ("jobs", whole(1, 1_024)), ("scheduler", Text()):
            if key in given:
                given[key] = kind.read(Entry(key, str(given[key]), hyphens + key))
        return cls(**given)


class Outcome(NamedTuple):
    folder: Path
    warnings: tuple[str, ...]
    finding: tuple[str, ...] = ()
    figures: tuple[Path, ...] = ()  # those that were redrawn
    precise: bool = True  # false when `max_se` was missed


def study_of(config: Config, options: Options) -> Study:
    """Check a run and plan it."""
    chart.check(config)
    with interruptible(), steady_arithmetic(), showing_progress(not options.quiet, "Preparing"):
        return prepare(config, options.save_trials)


def compute(config: Config, study: Study, options: Options, progress: Progress, *watchers: Watcher) -> Report:
    """Run a study's plans, going on from `progress`, and turn their results into its report."""
    with showing_progress(not options.quiet):
        results = run_plans(
            study.plans,
            options.jobs,
            scheduler=options.scheduler,
            libraries=libraries(config),
            open_ended=config.max_se is not None,
            progress=progress,
            watchers=watchers,
        )
    doing = "Summing up" if results else "Fitting"
    with interruptible(), steady_arithmetic(), showing_progress(not options.quiet, doing):
        report = study.report(results)
    counted_warnings = (
        f"the estimator gave this warning {counted(count, 'time')}: {text}"
        for text, count in progress.warnings.most_common(_MOST_WARNINGS)
    )
    return replace(report, warnings=(*report.warnings, *counted_warnings))


def check_drawing(config: Config) -> None:
    """Refuse, before a long run, what would stop it from being drawn."""
    config.drawing.check()
    if config.drawing.style not in STYLES:
        import_matplotlib()
        # Its warnings are given when the figures are drawn.
        with catch_warnings(action="ignore"):
            import_module("regcli.plots.theme").settings_of(config.drawing.style)
    if EXPERIMENTS[config.experiment].has(Trait.WRITES_PAGE):
        import_matplotlib()
        import_module("regcli.page.build").library()


def execute(config: Config, options: Options) -> Outcome:
    """Carry out a run, or resume it, and save it in its folder."""
    with spooled(config) as (config, copies):
        hashes = input_hashes(config)
        study = study_of(config, options)
        identity = run_identity(config, hashes)
        with claim(identity, config.name, options.out, options.force) as place:
            _check_names(config, place.folder)
            # Chunks from another set-up would end in bytes that no uninterrupted run gives.
            checkpoint = Checkpoint(place.work, f"{identity} {options.save_trials} {this_setup(config)}")
            progress = checkpoint.restore()
            if options.scheduler and not study.plans:
                place.warnings.append(f"--scheduler was not used; {config.experiment} runs on this machine")
            if progress.results or progress.merged:
                print("Resuming from the checkpoint of an interrupted run.", file=sys.stderr)
            report = compute(config, study, options, progress, checkpoint)
            run = Run.of(config, report, hashes, options.save_trials, progress.mixed)
            del study, progress  # data and tallies need not share memory with the figures
            run = replace(run, _data={key: copy.read_bytes for key, copy in copies.items()})
            import_matplotlib()
            with showing_progress(not options.quiet):
                run.write(place)
            checkpoint.remove()
    finding = (*report.finding, *run.drawn_numbers)
    if fit := with_inputs(config, {key: place.folder / copy.name for key, copy in copies.items()}).fit:
        from regcli.fitting.finding import as_typed

        finding = tuple(as_typed(paragraph, fit) for paragraph in finding)
    return Outcome(place.folder, (*report.warnings, *place.warnings), finding, precise=report.precise)


def redraw(folder: Path, given: Mapping[str, object]) -> Outcome:
    """Draw a saved run with these drawing options. The formats that it already has are redrawn too."""
    read_manifest(folder)
    with claim("", "", folder, force=True) as place, showing_progress(True):
        run = Run.load(folder)
        drawing = resolve(None, folder / CONFIG, given).drawing
        formats = tuple(dict.fromkeys([*run.config.drawing.format, *drawing.format]))
        run = replace(run, config=replace(run.config, drawing=replace(drawing, format=formats)))
        check_drawing(run.config)
        chart.check(run.config, run.tables)
        import_matplotlib()
        figures = tuple(folder / name for name in run.write(place, redraw=True))
    return Outcome(folder, tuple(place.warnings), run.drawn_numbers, figures)


def _check_names(config: Config, folder: Path) -> None:
    """config.yaml is UTF-8, and holds the run's name and the way from its folder to each input."""
    ways = [
        os.path.relpath(path, folder.resolve()) for path in input_paths(config).values() if not path.drive
    ]
    for text in (*ways, config.name):
        if text.encode(errors="replace").decode() != text:
            raise InputError(f"{quote(Path(text).name)}: this file's name or path is not UTF-8; rename it")
