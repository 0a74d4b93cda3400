"""Settings as they were written, in a file, on flags or in Python: text, lists and mappings."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path

from regcli.config.errors import InputError
from regcli.config.spelling import squash

MAX_DEPTH = 12
MAX_ITEMS = 250_000


@dataclass(frozen=True)
class Entry:
    key: str  # as typed
    value: "Raw"
    place: str  # `file:line: key`, or the flag
    folder: Path | None = None  # that of the file in which it stands
    template: bool = False  # a YAML mapping that is merged in elsewhere

    def refuse(self, problem: str) -> InputError:
        return InputError(f"{self.place}: {problem}")


Entries = dict[str, Entry]  # by squashed key
Raw = str | list["Raw"] | Entries


class Allowance:
    """Stops aliases, cycles and endless iterables before they fill memory."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._items = 0

    def spend(self, place: str, depth: int) -> None:
        self._items += 1
        if depth > MAX_DEPTH:
            raise InputError(f"{place}: nested more than {MAX_DEPTH} deep; write a plain list of values")
        if self._items > self._most:
            raise InputError(f"{place}: more than {self._most:,} items in all; write long grids as ranges")


def collect(entries: Iterable[Entry]) -> Entries:
    found: Entries = {}
    for entry in entries:
        first = found.setdefault(squash(entry.key), entry)
        if first is not entry:
            raise entry.refuse(f"set twice, first at {first.place}; keep one")
    return found


def from_python(settings: Mapping[str, object]) -> Entries:
    """Write flags or Python values as text, so that one parser checks everything. None means not set."""
    allowance = Allowance(MAX_ITEMS)

    def entries(mapping: Mapping[str, object], within: str, depth: int) -> Iterator[Entry]:
        for key, value in mapping.items():
            if value is not None:
                place = f"{within}{key}"
                yield Entry(str(key), raw(value, place, depth + 1), place)

    def raw(value: object, place: str, depth: int) -> Raw:
        allowance.spend(place, depth)
        if isinstance(value, Mapping):
            return collect(entries(value, f"{place}: ", depth))
        scalar = isinstance(value, str | bytes) or getattr(value, "ndim", None) == 0
        if isinstance(value, Iterable) and not scalar:
            return [raw(item, place, depth + 1) for item in value]
        return _text(value)

    return collect(entries(settings, "", 0))


def _text(value: object) -> str:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Real) and not isinstance(value, Integral):
        # numpy.arange's 0.30000000000000004 means 0.3, but 36/11 keeps all its digits.
        short = f"{float(value):.12g}"
        if short == f"{float(value):.15g}":
            return short
    return str(value)
