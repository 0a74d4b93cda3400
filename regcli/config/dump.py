"""A resolved run as text: YAML that repeats it, and its identity."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from regcli.config.declaration import attribute, declared, in_effect
from regcli.config.entries import Supplied
from regcli.config.fit import FitSettings
from regcli.config.grids import Grid
from regcli.config.kinds import File, Mappings
from regcli.config.layers import settings_taken_by
from regcli.config.learner import Contender, LearnerSettings
from regcli.config.settings import Config, Panel

_SYMBOLS = {"qf": "Q_f", "sigma2": "σ²", "n": "N", "lambda": "λ"}
_TARGETS = {"sin": "f = sin(πx)", "legendre": "random target", "random": "random target", "equal": "equal β"}
_SCENARIO = ("qf", "features", "relevant", "sigma2", "n")
_LONGEST = 200  # of a title: with its number, it must stay within the 255 characters that are read back


def automatic_titles(panels: Sequence[Panel], experiment: str) -> list[str]:
    """Name what each panel holds fixed in its scenario, and whatever else sets it apart from the others."""
    settings = [in_effect(replace(panel, title=""), experiment) for panel in panels]
    for own in settings:
        own.pop("contenders", None)
    titles = []
    for own in settings:
        fixed = [key for key in _SCENARIO if len(own.get(key, ())) == 1]
        unusual = [key for key in ("target", "task") if own[key] not in (getattr(Panel, key), "random")]
        apart = [key for key in own if any(_value(other, key) != own[key] for other in settings)]
        keys = dict.fromkeys([*fixed, *unusual, *apart]) or [key for key in _SCENARIO if key in own]
        titles.append(", ".join(_phrase(key, own[key]) for key in keys)[:_LONGEST].strip())
    return titles


def _value(settings: dict[str, object], key: str) -> object:
    return settings.get(key, getattr(Panel, attribute(key)))


def _phrase(key: str, value: tuple[object, ...] | str | float) -> str:
    kind = declared(Panel)[key].kind
    if key == "target":
        formula = f"f = {str(value).removeprefix(Supplied.PREFIX)}"
        return _TARGETS.get(value, formula) if isinstance(value, str) else "fixed target"
    if key in ("task", "learner"):
        return kind.write(value).strip("[]")
    symbol = _SYMBOLS.get(key, key)
    if isinstance(kind, Grid) and isinstance(value, tuple) and len(value) > 3:
        return f"{symbol} = {kind.number.write(value[0])} to {kind.number.write(value[-1])}"
    return f"{symbol} = {kind.write(value).strip('[]')}"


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


PATHS = [key for key, setting in declared(FitSettings).items() if isinstance(setting.kind, File)]


def dump(config: Config, folder: str | os.PathLike[str] | None = None) -> str:
    """Return YAML that resolves to this config. Paths are absolute, or relative to the folder it is for."""
    experiment = config.experiment
    run = in_effect(config, experiment)
    run.pop("panels", None)
    lines = _lines(run, experiment)
    lines += _lines(_fit(config.fit, folder), experiment) if config.fit else _panels(config)
    lines += _lines(in_effect(config.drawing, experiment), experiment)
    return "\n".join(lines) + "\n"


def _fit(fit: FitSettings, folder: str | os.PathLike[str] | None) -> dict[str, Any]:
    values = in_effect(fit, "fit")
    for key in PATHS:
        # On Windows no relative path leads to another drive.
        if key in values and folder is not None and Path(values[key]).drive == Path(folder).resolve().drive:
            values[key] = Path(os.path.relpath(values[key], Path(folder).resolve())).as_posix()
    return {key: values[key] for key in sorted(values, key=lambda key: key in declared(LearnerSettings))}


def _panels(config: Config) -> list[str]:
    experiment = config.experiment
    titles = automatic_titles(config.panels, experiment)
    panels = [_panel(panel, title, experiment) for panel, title in zip(config.panels, titles, strict=True)]
    shared = {key: value for key, value in panels[0].items() if all(own.get(key) == value for own in panels)}
    lines = _lines(shared, experiment)
    if len(panels) > 1:
        lines.append("panels:")
        for own in panels:
            first, *rest = _lines({key: own[key] for key in own if key not in shared}, experiment) or ["{}"]
            lines += [f"  - {first}", *(f"    {line}" for line in rest)]
    return lines


def _panel(panel: Panel, automatic_title: str, experiment: str) -> dict[str, Any]:
    values = in_effect(panel, experiment)
    # An automatic title is left out, so that it follows edits to the file.
    if values.get("title") == automatic_title:
        del values["title"]
    learner = {key: values.pop(key) for key in declared(LearnerSettings) if key in values}
    return values if panel.contenders else values | learner


def _lines(values: dict[str, Any], experiment: str) -> list[str]:
    settings = settings_taken_by(experiment)
    lines = []
    for key, value in values.items():
        kind = settings[key].kind
        if isinstance(kind, Mappings):
            lines += [f"{key}:", *(f"  - {_contender(contender, experiment)}" for contender in value)]
        else:
            lines.append(f"{key}: {kind.write(value)}")
    return lines


def _contender(contender: Contender, experiment: str) -> str:
    blank = Contender(loss="squared", intercept="free" if contender.features else "penalised")
    values = in_effect(contender, experiment)
    own = {key: value for key, value in values.items() if value != getattr(blank, attribute(key))}
    return f"{{{', '.join(_lines(own, experiment))}}}"
