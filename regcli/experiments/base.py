"""What every experiment gives to the layer that runs it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import NamedTuple

from regcli.config.errors import InputError
from regcli.config.experiments import EXPERIMENTS, Trait
from regcli.config.settings import Config
from regcli.parallel.schedule import Plan
from regcli.parallel.workload import Workload
from regcli.tables.table import Arrays, Table


@dataclass(frozen=True)
class Report:
    tables: dict[str, Table]  # by the CSV's name without its ending; the first is the command's own
    finding: tuple[str, ...]  # paragraphs of plain text, which may hold users' text
    files: dict[str, str] = field(default_factory=dict)  # further text files, such as model.json
    warnings: tuple[str, ...] = ()
    precise: bool = True  # false when `max_se` was missed
    notes: tuple[str, ...] = ()  # sentences on how to read a panel's finding, which a run gives only once
    details: tuple[str, ...] = ()  # further paragraphs, for summary.md alone


class Study(NamedTuple):
    """A checked run that has not started: its plans, and how their results become a report."""

    plans: Sequence[Plan]
    report: Callable[[Sequence[Arrays]], Report]
    workload: Workload = Workload()  # what is done outside the plans


def prepare(config: Config, save_trials: bool = False) -> Study:
    """Check a run and plan it, without starting it."""
    experiment = EXPERIMENTS[config.experiment]
    plan: Callable[..., Study] = import_module(f"regcli.experiments.{experiment.module}").prepare
    if experiment.has(Trait.AVERAGES):
        return plan(config, save_trials)
    if save_trials:
        raise InputError(f"--save-trials: {experiment.name} has one data set and no trials; leave it out")
    return plan(config)
