"""What the declaration of a setting holds."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

from regcli.config.kinds import Kind

CONTESTS = ("twolearners", "heatmap")
SWEEPS = ("lambda-sweep", "learning-curve", "degree-sweep", "early-stopping")
SIMULATIONS = (*CONTESTS, *SWEEPS, "weight-paths", "select")
EXPERIMENTS = (*SIMULATIONS, "fit")


def other_than(*names: str, among: tuple[str, ...] = EXPERIMENTS) -> tuple[str, ...]:
    return tuple(name for name in among if name not in names)


@dataclass(frozen=True)
class Need:
    """When a setting has an effect, in words and as a test of its section."""

    words: str
    holds: Callable[[Any], bool]


@dataclass(frozen=True, eq=False)
class Setting:
    kind: Kind
    help: str
    commands: tuple[str, ...] = EXPERIMENTS
    need: Need | None = None

    def applies(self, section: object) -> bool:
        return self.need is None or self.need.holds(section)


def declared(section: type[Any], experiment: str | None = None) -> dict[str, Setting]:
    """Return a section's settings by key: all of them, or those that an experiment takes."""
    return {
        field.name.rstrip("_"): setting
        for field in fields(section)
        for setting in getattr(field.type, "__metadata__", ())
        if experiment is None or experiment in setting.commands
    }


def attribute(key: str) -> str:
    return "lambda_" if key == "lambda" else key


def in_effect(section: object, experiment: str) -> dict[str, Any]:
    """Return the values, by key, that a resolved section sets and uses."""
    values = {
        key: getattr(section, attribute(key))
        for key, setting in declared(type(section), experiment).items()
        if setting.applies(section)
    }
    return {key: value for key, value in values.items() if value not in (None, (), "")}
