"""A whole run, from its config to its folder."""

import sys
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from regcli.config.settings import Config
from regcli.runs.checkpoint import Checkpoint
from regcli.runs.compute import compute, study_of
from regcli.runs.folder import claim
from regcli.runs.inputs import input_hashes, run_identity
from regcli.runs.options import Options
from regcli.runs.run import Run


@dataclass(frozen=True)
class Outcome:
    folder: Path
    finding: tuple[str, ...]
    warnings: tuple[str, ...]
    precise: bool  # false when `max_se` was missed


def execute(config: Config, options: Options) -> Outcome:
    hashes = input_hashes(config)
    study = study_of(config, options)
    identity = run_identity(config, hashes)
    with claim(identity, config.name, options.out, options.force) as place:
        checkpoint = Checkpoint(place.work, identity, options.save_trials)
        progress = checkpoint.restore()
        if options.scheduler and not study.plans:
            place.warnings.append(f"--scheduler was not used; {config.experiment} runs on this machine")
        if progress.results or progress.merged:
            print("Resuming from the checkpoint of an interrupted run.", file=sys.stderr)
        report = compute(study, options, progress, checkpoint, _load_plots)
        run = Run.of(config, report, hashes, options.save_trials, progress.mixed)
        del study, progress  # data and tallies need not share memory with the figures
        run.write(place)
        checkpoint.remove()
    return Outcome(place.folder, report.finding, (*report.warnings, *place.warnings), report.precise)


def _load_plots(_: object) -> None:
    """Import matplotlib while the workers are busy; afterwards, every other core would wait for it."""
    import_module("regcli.plots.catalogue")
