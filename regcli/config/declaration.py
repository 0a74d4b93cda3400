"""What the declaration of a setting holds."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, NamedTuple

from regcli.config.experiments import Trait, names_with
from regcli.config.kinds import Kind


class Need(NamedTuple):
    """When a setting has an effect, in words and as a test of its section."""

    words: str
    holds: Callable[[Any], bool]


@dataclass(frozen=True, eq=False)
class Setting:
    """The one declaration from which a setting's flag, help, check and line in the manual are made."""

    kind: Kind
    help: str
    trait: Trait = Trait.NONE  # which an experiment must have to take the setting
    need: Need | None = None

    @property
    def commands(self) -> tuple[str, ...]:
        """The names of the experiments that take the setting."""
        return names_with(self.trait)

    def applies(self, section: object) -> bool:
        return self.need is None or self.need.holds(section)


def declared(section: type[Any], experiment: str | None = None) -> dict[str, Setting]:
    """Return a section's settings by key: all of them, or those that an experiment takes."""
    key: Any = section  # mypy does not know that a class is hashable
    return _declared(key, experiment)


@cache
def _declared(section: Any, experiment: str | None) -> dict[str, Setting]:
    return {
        field.name.rstrip("_"): setting
        for field in fields(section)
        for setting in getattr(field.type, "__metadata__", ())
        if experiment is None or experiment in setting.commands
    }


def attribute(key: str) -> str:
    """Return the field that holds a key. `lambda` is a reserved word in Python."""
    return "lambda_" if key == "lambda" else key


def in_effect(section: object, experiment: str) -> dict[str, Any]:
    """Return the values, by key, that a resolved section sets and uses."""
    values = {
        key: getattr(section, attribute(key))
        for key, setting in declared(type(section), experiment).items()
        if setting.applies(section)
    }
    return {key: value for key, value in values.items() if value not in (None, (), "")}
