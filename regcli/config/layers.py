"""Reading entries as settings, laying them over each other, and noticing those that nothing uses."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from typing import Any, TypeVar

from regcli.config.declaration import Setting, attribute, declared
from regcli.config.drawing import Drawing
from regcli.config.entries import Entries, Entry
from regcli.config.errors import InputError, find, listing, suggest
from regcli.config.experiments import EXPERIMENTS, Trait
from regcli.config.fit import FitSettings
from regcli.config.learner import LearnerSettings
from regcli.config.settings import Config, Panel

_FLAGS_ONLY = ("out", "force", "jobs", "scheduler", "quiet", "dry-run", "save-trials")

Section = TypeVar("Section", bound=LearnerSettings)


@dataclass(frozen=True, eq=False)
class Value:
    """A setting's value, with the entry that it was read from and whether that is a built-in default."""

    value: Any
    entry: Entry
    default: bool


Layer = dict[str, Value]  # the settings from one source, such as a file or the flags


def section_of(experiment: str) -> type[LearnerSettings]:
    return Panel if EXPERIMENTS[experiment].has(Trait.SIMULATES) else FitSettings


def settings_taken_by(experiment: str) -> dict[str, Setting]:
    """Return every setting that an experiment takes."""
    sections = (Config, section_of(experiment), Drawing)
    return {key: setting for section in sections for key, setting in declared(section, experiment).items()}


def read_layer(
    entries: Entries, experiment: str, section: type | None = None, default: bool = False
) -> Layer:
    """Check entries that stand at the top level, or in a nested section."""
    settings = declared(section, experiment) if section else settings_taken_by(experiment)
    layer: Layer = {}
    for entry in entries.values():
        key = find(entry.key, settings)
        if key in declared(Drawing) and entry.value == "default":  # This undoes what a saved run has set.
            layer[key] = Value(getattr(Drawing, key), entry, default)
        elif key:
            layer[key] = Value(settings[key].kind.read(entry), entry, default)
        elif not entry.template:
            raise entry.refuse(why_refused(entry.key, experiment, settings))
    if "lambda" in layer and "budget" in layer:
        raise layer["budget"].entry.refuse("a budget takes the place of lambda; keep one of them")
    return layer


def experiments_taking(word: str) -> list[str]:
    """Return the experiments that have this key."""
    return [experiment for experiment in EXPERIMENTS if find(word, settings_taken_by(experiment))]


def why_refused(word: str, experiment: str, settings: dict[str, Setting]) -> str:
    """Explain why a key is not among the settings that are allowed where it was written."""
    if flag := find(word, _FLAGS_ONLY):
        in_python = ", or call the run's save() in Python" if flag in ("out", "force") else ""
        return f"not a setting; give it on the command line as --{flag}{in_python}"
    others = experiments_taking(word)
    if experiment in others:
        return "cannot be set at this level; move it to the top level"
    if others:
        remedy = suggest(word, settings, "remove it")
        return f"not used by {experiment}, only by {listing(others, 'and')}; {remedy}"
    return f"unknown key; {suggest(word, settings)}"


def overlay(*layers: Layer) -> Layer:
    """Let each layer replace the values of those before it.

    Lambda and budget replace each other. Parameters add up, until a layer names another learner.
    """
    merged: Layer = {}
    for layer in layers:
        if "lambda" in layer or "budget" in layer:
            merged.pop("lambda", None)
            merged.pop("budget", None)
        if "params" in merged and "params" in layer and "learner" not in layer:
            both = dict(merged["params"].value) | dict(layer["params"].value)
            layer = layer | {"params": replace(layer["params"], value=tuple(both.items()))}
        elif "learner" in layer and "learner" in merged and layer["learner"].value != merged["learner"].value:
            merged.pop("params", None)
        merged |= layer
    return merged


def arguments(layer: Layer, section: type) -> dict[str, Any]:
    """Return the keyword arguments with which a section's class is built."""
    return {attribute(key): layer[key].value for key in declared(section) if key in layer}


def is_set(layer: Layer, key: str) -> bool:
    """Say whether the user set this key."""
    return key in layer and not layer[key].default


def refuse(layer: Layer, keys: Iterable[str], problem: str) -> InputError:
    """Blame the first of these keys that the user set."""
    blamed = next((layer[key] for key in keys if is_set(layer, key)), None)
    return blamed.entry.refuse(problem) if blamed else InputError(problem)


class Ledger:
    """Records which of the user's values have an effect somewhere in the run, to refuse the others."""

    def __init__(self) -> None:
        self._used: set[Value] = set()
        self._idle: dict[Value, str] = {}

    def pass_over(self, value: Value, reason: str) -> None:
        self._idle.setdefault(value, reason)

    def prune(self, section: Section, layer: Layer) -> Section:
        """Return the section with each value that it does not use at its blank default."""
        idle = set()
        for key, setting in declared(type(section)).items():
            if setting.need and not setting.applies(section):
                idle.add(attribute(key))
                if key in layer:
                    self.pass_over(layer[key], f"it needs {setting.need.words}")
            elif key in layer:
                self._used.add(layer[key])
        blanks: dict[str, Any] = {
            field.name: field.default for field in fields(section) if field.name in idle
        }
        return replace(section, **blanks)

    def refuse_unused(self) -> None:
        for value, reason in self._idle.items():
            if not value.default and value not in self._used:
                raise value.entry.refuse(f"nothing in this run uses it, since {reason}; remove it")
