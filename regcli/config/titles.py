"""Titles for panels that have none."""

from collections.abc import Sequence
from dataclasses import replace

from regcli.config.declaration import attribute, declared, in_effect
from regcli.config.grids import Grid
from regcli.config.settings import Panel

_SYMBOLS = {"qf": "Q_f", "sigma2": "σ²", "n": "N", "lambda": "λ"}
_WORLD = ("qf", "sigma2", "n")
_LONGEST = 200


def automatic_titles(panels: Sequence[Panel], experiment: str) -> list[str]:
    """Name what each panel holds fixed in its world, and whatever else sets it apart from the others."""
    settings = [in_effect(replace(panel, title="", contenders=()), experiment) for panel in panels]
    titles = []
    for own in settings:
        fixed = [key for key in _WORLD if len(own.get(key, ())) == 1]
        unusual = [key for key in ("target", "task") if own[key] != getattr(Panel, key)]
        apart = [key for key in own if any(_value(other, key) != own[key] for other in settings)]
        keys = dict.fromkeys([*fixed, *unusual, *apart]) or dict.fromkeys(_WORLD)
        titles.append(", ".join(_phrase(key, own[key]) for key in keys)[:_LONGEST].strip())
    return titles


def _value(settings: dict[str, object], key: str) -> object:
    return settings.get(key, getattr(Panel, attribute(key)))


def _phrase(key: str, value: tuple[object, ...] | str | float) -> str:
    kind = declared(Panel)[key].kind
    if key == "target":
        return {"sin": "f = sin(πx)", "legendre": "random target"}.get(str(value), "fixed target")
    if key in ("task", "learner"):
        return kind.write(value).strip("[]")
    if isinstance(kind, Grid) and isinstance(value, tuple) and len(value) > 3:
        return f"{_SYMBOLS.get(key, key)} = {kind.number.write(value[0])} to {kind.number.write(value[-1])}"
    return f"{_SYMBOLS.get(key, key)} = {kind.write(value).strip('[]')}"


def with_titles(panels: Sequence[Panel], experiment: str) -> tuple[Panel, ...]:
    """Give every panel a title of its own, since tables tell panels apart by it."""
    titled: dict[str, Panel] = {}
    for panel, automatic in zip(panels, automatic_titles(panels, experiment), strict=True):
        title, copies = panel.title or automatic, 1
        while title in titled:
            copies += 1
            title = f"{(panel.title or automatic)[:_LONGEST]} ({copies})"
        titled[title] = replace(panel, title=title)
    return tuple(titled.values())
