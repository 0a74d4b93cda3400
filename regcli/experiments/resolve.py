"""From a config file and flags to one checked run.

A flag overrides a panel's setting, which overrides the top level of the file, which overrides the default.
"""

import os
from collections.abc import Mapping
from pathlib import Path

from regcli.config.drawing import Drawing
from regcli.config.entries import Entries, Entry, from_python
from regcli.config.errors import InputError, listing
from regcli.config.experiments import EXPERIMENTS, Experiment, Trait
from regcli.config.kinds import Word
from regcli.config.layers import arguments, overlay, read_layer
from regcli.config.settings import Config


def resolve(
    experiment: str | None,
    file: str | os.PathLike[str] | Mapping[str, object] | None,
    given: Mapping[str, object],
) -> Config:
    """Return the run, or raise InputError. `given` holds the texts of flags, or Python values."""
    if file is None or isinstance(file, Mapping):
        path, written = None, from_python(file or {})
    else:
        from regcli.config.document import read_document  # PyYAML is slow to import

        path = Path(file)
        written = read_document(path)
    flagged = from_python(given)
    chosen = _experiment(experiment, written | flagged, path)
    from_file, from_flags = read_layer(written, chosen.name), read_layer(flagged, chosen.name)
    top = overlay(from_file, from_flags)

    # This imports NumPy, which neither --help nor a mistyped value should have to wait for.
    from regcli.experiments.sections import resolve_fit, resolve_panels

    run = arguments(top, Config)
    run["experiment"] = chosen.name
    if chosen.has(Trait.SIMULATES):
        run["panels"] = resolve_panels(chosen, from_file, from_flags)
    else:
        run["fit"] = resolve_fit(chosen, top)
    source = path or Path(top["file"].value if "file" in top else "")
    run.setdefault("name", source.stem.strip() or chosen.name)
    return Config(**run, drawing=Drawing(**arguments(top, Drawing)))


def _experiment(command: str | None, entries: Entries, path: Path | None) -> Experiment:
    """Return the experiment that the command or the settings name. If both name one, they must agree."""
    names = Word(tuple(EXPERIMENTS))
    asked = None if command is None else names.read(Entry("experiment", command, "experiment"))
    entry = entries.get("experiment")
    named = names.read(entry) if entry else asked
    if named is None:
        raise InputError(f'{path or "config"}: no experiment; add "experiment:" with {listing(EXPERIMENTS)}')
    if entry and asked not in (None, named):
        raise entry.refuse(f"this is a config for {named}, not {asked}; use regcli run or regcli {named}")
    return EXPERIMENTS[named]
