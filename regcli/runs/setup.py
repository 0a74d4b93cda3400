"""A run's set-up: everything besides its settings and data that can change its numbers."""

import platform
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.metadata import packages_distributions, version

import numpy as np

import regcli
from regcli.config.entries import Supplied
from regcli.config.settings import Config
from regcli.parallel.machine import arithmetic
from regcli.runs.hashes import text_hash

# The part of a set-up that moves only last digits, or that is checked in a way of its own.
_GENERAL = ("regcli", "python", "numpy", "scipy", "arithmetic", "draws")


def this_setup(config: Config, mixed: bool = False) -> dict[str, str]:
    """Describe the set-up of a run here and now. `mixed` says that other kinds of machine did some chunks."""
    return {
        "regcli": regcli.__version__,
        "python": platform.python_version(),
        **libraries(config),
        "arithmetic": "a cluster" if mixed else arithmetic(),
        "draws": _draws(),
    }


def libraries(config: Config) -> dict[str, str]:
    """Return the version of each library that a run's numbers come from, by the name that pip knows."""
    names = {"numpy", "scipy"}
    if config.fit:
        names.add("scikit-learn")  # Its boosted trees are a rival in every fit.
    sections = [config.fit] if config.fit else [*config.panels]
    rivals = [rival for panel in config.panels for rival in panel.contenders]
    for section in (*sections, *rivals):
        for learner in section.learner:
            names.update(_libraries_of(learner))
    return {name: _version(name) for name in sorted(names)}


def changed_libraries(saved: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    """Name each library of an estimator that has another version now than in a saved set-up."""
    return [
        f"{name} {saved[name]} (now {now[name]})"
        for name in now
        if name not in _GENERAL and saved.get(name, now[name]) != now[name]
    ]


def _libraries_of(learner: str) -> Iterator[str]:
    """Yield the libraries that define an estimator and its parts, such as the steps of a pipeline."""
    if learner.startswith("sklearn."):
        yield "scikit-learn"
    elif isinstance(learner, Supplied) and learner.object is not None:
        parts = [learner.object]
        if hasattr(learner.object, "get_params") and not isinstance(learner.object, type):
            parts += learner.object.get_params().values()
        for part in parts:
            for kind in (part if isinstance(part, type) else type(part)).__mro__:
                package = kind.__module__.partition(".")[0]
                if package != "regcli":
                    yield from _distributions().get(package, ())


# Both search the installed packages, which takes longer than a small run does.
_version = cache(version)
_distributions = cache(packages_distributions)


@cache
def _draws() -> str:
    """Hash some random numbers, since NumPy may change how it makes them."""
    rng = np.random.Generator(np.random.PCG64(np.random.SeedSequence(0, spawn_key=(1,))))
    size = 64
    samples = [
        rng.random(size),
        rng.uniform(-1, 1, size),
        rng.standard_normal(size),
        rng.standard_exponential(size),
        rng.standard_gamma(0.5, size),
        rng.standard_gamma(2.5, size),
        rng.beta(2, 3, size),
        rng.laplace(size=size),
        rng.standard_t(5, size),
        rng.integers(1000, size=size),
        rng.permutation(size),
    ]
    # Rounded, because another CPU may change the last digit of the same draws.
    return text_hash(" ".join(f"{value:.6g}" for value in np.concatenate(samples)))[:16]
