"""From defaults, a file and flags to one checked run. The order is defaults < file < panel < flag."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from regcli.config import rules
from regcli.config.declaration import EXPERIMENTS, declared
from regcli.config.document import read_document
from regcli.config.dump import dump, identity
from regcli.config.entries import Entries, Entry, from_python
from regcli.config.errors import InputError
from regcli.config.layers import Layer, Ledger, arguments, overlay, read_layer
from regcli.config.panels import resolve_panel
from regcli.config.presets import PRESETS
from regcli.config.settings import Config, Drawing, FitSettings, Panel
from regcli.config.spelling import listing
from regcli.config.titles import with_titles

__all__ = ["dump", "identity", "resolve"]


def resolve(
    experiment: str | None,
    file: str | os.PathLike[str] | Mapping[str, object] | None,
    given: Mapping[str, object],
) -> Config:
    """Return the run, or raise InputError. `given` holds flags' texts or Python values."""
    path = None if file is None or isinstance(file, Mapping) else Path(file)
    written = read_document(path) if path else from_python(file if isinstance(file, Mapping) else {})
    flagged = from_python(given)
    experiment = _experiment(experiment, written | flagged, path)
    from_file, from_flags = read_layer(written, experiment), read_layer(flagged, experiment)
    top = overlay(from_file, from_flags)

    ledger = Ledger()
    run: dict[str, Any] = arguments(top, Config) | {"experiment": experiment}
    if experiment == "fit":
        run["fit"] = _fit(top, ledger)
    else:
        layers = _panel_layers(experiment, from_file, from_flags)
        panels = [resolve_panel(experiment, layer, ledger) for layer in layers]
        rules.check_size(panels, layers, experiment)
        run["panels"] = with_titles(panels, experiment)
    ledger.refuse_unused()

    source = path or (Path(top["file"].value) if "file" in top else None)
    run.setdefault("name", (source.stem.strip() if source else "") or experiment)
    return Config(**run, drawing=Drawing(**arguments(top, Drawing)))


def _experiment(command: str | None, entries: Entries, path: Path | None) -> str:
    kind = declared(Config)["experiment"].kind
    entry = entries.get("experiment")
    asked: str | None = None if command is None else kind.read(Entry("experiment", command, "experiment"))
    named: str | None = kind.read(entry) if entry else asked
    if named is None:
        raise InputError(f'{path or "config"}: no experiment; add "experiment:" with {listing(EXPERIMENTS)}')
    if entry and asked not in (None, named):
        raise entry.refuse(f"this is a config for {named}, not {asked}; use regcli run or regcli {named}")
    return named


def _fit(layer: Layer, ledger: Ledger) -> FitSettings:
    fit = ledger.prune(FitSettings(**arguments(layer, FitSettings)), layer)
    rules.check_learner(fit, "fit", fit.task, layer)
    return fit


def _panel_layers(experiment: str, from_file: Layer, from_flags: Layer) -> list[Layer]:
    preset = PRESETS[experiment]
    built_in = [
        read_layer(from_python(preset.settings | own), experiment, default=True) for own in preset.panels
    ]
    top = from_file | from_flags
    changed = set(top)
    if "target" in top and top["target"].value != "legendre":
        changed.add("qf")  # a fixed target has none
    if changed.isdisjoint(["panels", *preset.panels[0]]):
        return [overlay(defaults, from_file, from_flags) for defaults in built_in]
    defaults = {key: value for key, value in built_in[0].items() if key != "title"}
    panels = top["panels"].value if "panels" in top else [{}]
    return [overlay(defaults, from_file, read_layer(own, experiment, Panel), from_flags) for own in panels]
