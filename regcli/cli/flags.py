"""Flags: one for each declared setting, passed on as text, and those that say how a run is carried out."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import click
from click.shell_completion import CompletionItem

from regcli.config.declaration import Setting, attribute, declared
from regcli.config.drawing import Drawing
from regcli.config.errors import InputError, squash
from regcli.config.experiments import EXPERIMENTS
from regcli.config.fit import FitSettings
from regcli.config.grids import Grid
from regcli.config.kinds import ColumnNames, File, Switch, Word, Words
from regcli.config.layers import section_of
from regcli.config.learner import LearnerSettings, Params
from regcli.config.settings import Config, Panel

PATH = click.Path(path_type=Path, readable=False)
# For those settings of a panel or a fit that are not about its data.
_HEADINGS = {
    "Figures": "title",
    "The run": "method statistic",
    "Choosing and testing": "selector folds folds_by group time shuffle score leak "
    "validation validation_size test split",
    "Reading the file": "skip_rows encoding header dates missing drop_missing categories",
}


def flag(key: str) -> str:
    return "--param" if key == "params" else "--" + key.replace("_", "-")


@cache
def _spellings() -> dict[str, str]:
    names = [key for section in (Config, Panel, FitSettings, Drawing) for key in declared(section)]
    return {squash(name): name.replace("_", "-") for name in names}


@cache
def respell(token: str) -> str:
    """Let --Q_f, --N and --λ stand for their flags, as they do for their keys."""
    return _spellings().get(squash(token), token.lower().replace("_", "-"))


class SettingFlag(click.Option):
    """Its value is None unless given, so that a config file's value is not overridden by a default."""

    def __init__(self, key: str, setting: Setting, experiment: str | None = None) -> None:
        self.key, self.setting, self.experiment = key, setting, experiment
        if isinstance(setting.kind, Switch):
            super().__init__([f"{flag(key)}/{flag('no-' + key)}", key], default=None)
        else:
            super().__init__([flag(key), key], metavar=setting.kind.metavar, multiple=True)

    def text(self, value: Any) -> object:
        if not isinstance(value, tuple):
            return value
        if isinstance(self.setting.kind, Params):
            return dict(pair.partition("=")[::2] for pair in value) or None
        if len(value) > 1 and isinstance(self.setting.kind, Grid | Words | ColumnNames):
            name = flag(self.key)
            raise InputError(f"{name}: given more than once; for a list write {name} {','.join(value)}")
        return value[-1] if value else None

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        kind = self.setting.kind
        if isinstance(kind, File):
            return [CompletionItem(incomplete, type="file")]
        before, comma, last = incomplete.rpartition(",")
        words = kind.choices if isinstance(kind, Word) else ()
        return [CompletionItem(before + comma + word) for word in words if word.startswith(last)]

    @property
    def heading(self) -> str:
        if self.key in declared(Drawing):
            return "Figures"
        if self.key in declared(Config):
            return "The run"
        if self.key in declared(LearnerSettings):
            return "The learner"
        return next((heading for heading, keys in _HEADINGS.items() if self.key in keys.split()), "The data")

    def get_help_record(self, ctx: click.Context) -> tuple[str, str] | None:
        self.help = self._explanation()
        if self.experiment and (default := default_text(self.key, self.experiment)):
            self.help += f" [default: {default}]"
        return super().get_help_record(ctx)

    def _explanation(self) -> str:
        experiment = EXPERIMENTS.get(self.experiment or "")
        if experiment and self.key in experiment.flag_help:
            return experiment.flag_help[self.key]
        sentences = [self.setting.help]
        if isinstance(self.setting.kind, Word):
            sentences.append(f"Give {self.setting.kind.describe()}.")
        # A command's usual flags work with its defaults, so their conditions would only distract.
        if self.setting.need and not (experiment and self.key in experiment.usual_flags.split()):
            sentences.append(f"Needs {self.setting.need.words}.")
        return " ".join(sentences)


def default_text(key: str, name: str) -> str:
    """Write a setting's default in an experiment, with | between the values of its built-in panels."""
    experiment = EXPERIMENTS[name]
    if key in experiment.panels[0] and key != "title":
        return " | ".join(panel[key] for panel in experiment.panels)
    section = next(each for each in (Config, section_of(name), Drawing) if key in declared(each))
    blank = getattr(section, attribute(key), None)
    written = "" if blank in (None, (), "") else declared(section)[key].kind.write(blank)
    return experiment.defaults.get(key, written)


def setting_flags(settings: Mapping[str, Setting], experiment: str | None = None) -> list[click.Parameter]:
    return [
        SettingFlag(key, setting, experiment)
        for key, setting in settings.items()
        if key not in ("experiment", "file") and setting.kind.has_flag
    ]


def given(values: Mapping[str, Any]) -> dict[str, object]:
    """Return the settings on the command line, by flag, so that messages name the flag."""
    flags = click.get_current_context().command.params
    # The setting behind --param is called params.
    texts = {
        "--params" if item.key == "params" else flag(item.key): item.text(values[item.key])
        for item in flags
        if isinstance(item, SettingFlag)
    }
    return {name: text for name, text in texts.items() if text is not None}


def worker_flags() -> list[click.Parameter]:
    return [
        click.Option(["--jobs"], metavar="NUMBER", help="Processes to use. [default: one a core]"),
        click.Option(["--scheduler"], metavar="ADDRESS", help="Send the work to this Dask scheduler."),
        click.Option(["--quiet", "-q"], is_flag=True, help="Show no progress and no finding."),
    ]


def run_flags(simulates: bool) -> list[click.Parameter]:
    save_trials = click.Option(
        ["--save-trials"], is_flag=True, help="Also write each trial's E_in and E_out."
    )
    return [
        click.Option(["--out"], type=PATH, metavar="DIR", help="The run's folder. [default: results/NAME]"),
        click.Option(["--force"], is_flag=True, help="Replace another run that is in the folder."),
        click.Option(["--dry-run"], is_flag=True, help="Check the settings, print them as YAML, and stop."),
        *worker_flags(),
        *([save_trials] if simulates else []),
    ]
