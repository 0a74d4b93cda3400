"""A resolved run as text: YAML that repeats it, and its identity."""

import json
import os
from pathlib import Path
from typing import Any

from regcli.config.declaration import attribute, declared, in_effect
from regcli.config.kinds import File, Mappings
from regcli.config.layers import keys_of
from regcli.config.settings import Config, FitSettings, LearnerSettings, Panel
from regcli.config.titles import automatic_titles

_PATHS = [key for key, setting in declared(FitSettings).items() if isinstance(setting.kind, File)]


def dump(config: Config, folder: str | os.PathLike[str] | None = None) -> str:
    """Return YAML that resolves to this config. Paths are absolute, or relative to the folder it is for."""
    experiment = config.experiment
    run = in_effect(config, experiment)
    run.pop("panels", None)
    lines = _lines(run, experiment)
    lines += _lines(_fit(config.fit, folder), experiment) if config.fit else _panels(config)
    lines += _lines(in_effect(config.drawing, experiment), experiment)
    return "\n".join(lines) + "\n"


def identity(config: Config) -> str:
    """Return canonical text of the settings that change a number. Files count by content, so not here."""
    return json.dumps(config, default=_changing_numbers, sort_keys=True)


def _changing_numbers(section: object) -> dict[str, Any]:
    return {
        key: value is not None if key in _PATHS else value
        for key, value in vars(section).items()
        if key not in ("name", "drawing", "title")
    }


def _fit(fit: FitSettings, folder: str | os.PathLike[str] | None) -> dict[str, Any]:
    values = in_effect(fit, "fit")
    for key in _PATHS:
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
    settings = keys_of(experiment)
    lines = []
    for key, value in values.items():
        kind = settings[key].kind
        if isinstance(kind, Mappings):
            lines += [f"{key}:", *(f"  - {_contender(contender, experiment)}" for contender in value)]
        else:
            lines.append(f"{key}: {kind.write(value)}")
    return lines


def _contender(contender: LearnerSettings, experiment: str) -> str:
    blank = LearnerSettings(loss="squared")
    values = in_effect(contender, experiment)
    own = {key: value for key, value in values.items() if value != getattr(blank, attribute(key))}
    return f"{{{', '.join(_lines(own, experiment))}}}"
