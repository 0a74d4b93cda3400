"""Reading a saved run's settings and model, once they are shown to be what the run wrote."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from warnings import warn

from regcli.config.errors import InputError, listing
from regcli.config.settings import Config
from regcli.experiments.resolve import resolve
from regcli.runs.hashes import same_text
from regcli.runs.inputs import found_again, run_identity
from regcli.runs.manifest import CONFIG, MODEL, Manifest, read_manifest
from regcli.runs.setup import changed_libraries, this_setup
from regcli.tables.saved import read_text

if TYPE_CHECKING:
    from regcli.fitting.model import FittedModel


def unchanged(folder: Path, name: str, manifest: Manifest) -> Path:
    """Return the path of one of a run's results, or refuse it if it is not as the run wrote it."""
    path = folder / name
    if not same_text(path, manifest.files.get(name)):
        state = "has changed since the run" if path.exists() else "is missing"
        raise InputError(f"{path}: it {state}; put the original back, or repeat the run")
    return path


def saved_config(folder: Path, manifest: Manifest) -> Config:
    """Read a folder's settings, in which the user may have edited only titles and drawing settings."""
    path = folder / CONFIG
    config = resolve(None, path, {})
    # Format 1 hashed the settings in another way, so that the kinds of edit cannot be told apart.
    edited = manifest.format > 1 and not same_text(path, manifest.files.get(CONFIG))
    other_numbers = edited and run_identity(config, manifest.inputs) != manifest.identity
    if other_numbers or config.experiment != manifest.experiment:
        raise InputError(
            f"{path}: a setting that changes the numbers has been edited; undo that, "
            f"or get new numbers with regcli run {path}"
        )
    return config


def saved_model(folder: Path) -> "FittedModel":
    """Read the model of a saved fit, without its tables."""
    from regcli.experiments.fit import load_model

    manifest = read_manifest(folder)
    if MODEL not in manifest.texts:
        raise InputError(f"{folder}: there is no {MODEL} here; name a folder that regcli fit wrote")
    path = unchanged(folder, MODEL, manifest)
    training = partial(training_data, folder, saved_config(folder, manifest), manifest)
    return load_model(read_text(path), str(path), training)


def training_data(folder: Path, config: Config, manifest: Manifest) -> tuple[Config, None]:
    """Return what `load_model` needs to refit a learner that has no weights."""
    assert config.fit
    if changes := changed_libraries(manifest.setup, this_setup(config)):
        warn(
            f"the model was fitted with {listing(changes, 'and')}, and has been fitted again, so its "
            "predictions may differ; install that version, or run regcli fit again",
            stacklevel=2,
        )
    only_training = replace(config, fit=replace(config.fit, validation=None, test=None))
    return found_again(folder, only_training, manifest.inputs), None
