"""Settings as they were written, in a file, on flags or in Python: text, lists and mappings."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from regcli.config.errors import InputError, squash

YAML_ENDINGS = (".yaml", ".yml")
MAX_DEPTH = 12
MAX_ITEMS = 250_000


class Supplied(str):
    """The name of a Python object that stands for a setting. Read from a file, it has no object."""

    PREFIX = "python:"
    object: Any = None

    @classmethod
    def of(cls, value: Any) -> "Supplied":
        label = getattr(value, "name", None) or getattr(value, "__name__", type(value).__name__)
        label = re.sub(r"[^\w.-]", "", str(label))
        if hasattr(value, "get_params") and not isinstance(value, type):
            # Estimators of one class differ in their parameters. An address would differ between runs.
            label = re.sub(r" at 0x\w+", "", " ".join(repr(value).split()))
            label = label if len(label) <= 100 else f"{label[:99]}…"
        name = cls(cls.PREFIX + label)
        name.object = value
        return name

    @classmethod
    def named(cls, text: str) -> "Supplied":
        """Return a name that has the prefix, with its object if it came with one."""
        return text if isinstance(text, Supplied) else cls(text)

    def __eq__(self, other: Any) -> bool:
        """Two different objects are unequal, even if they have the same name."""
        theirs = getattr(other, "object", None)
        return str.__eq__(self, other) is True and (
            theirs is None or self.object is None or theirs is self.object
        )

    def __ne__(self, other: Any) -> bool:
        return not self == other

    __hash__ = str.__hash__


@dataclass(frozen=True)
class Entry:
    """One key with its unread value, and where it was written."""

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

    def entries(mapping: Mapping[str, object], within: str, depth: int, exact: bool) -> Iterator[Entry]:
        for key, value in mapping.items():
            if value is not None or exact:
                place = f"{within}{key}"
                yield Entry(str(key), raw(value, place, depth + 1, exact or key == "params"), place)

    def raw(value: object, place: str, depth: int, exact: bool) -> Raw:
        """A learner's own parameters are `exact`: there None is a value, and 1.0 differs from 1."""
        allowance.spend(place, depth)
        if callable(value) or hasattr(value, "fit"):
            return Supplied.of(value)
        if isinstance(value, Mapping):
            return collect(entries(value, f"{place}: ", depth, exact))
        scalar = isinstance(value, str | bytes) or getattr(value, "ndim", None) == 0
        if isinstance(value, Iterable) and not scalar:
            return [raw(item, place, depth + 1, exact) for item in value]
        return _text(value, exact)

    return collect(entries(settings, "", 0, False))


def _text(value: object, exact: bool) -> str:
    if isinstance(value, Supplied):
        return value
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Real) and not isinstance(value, Integral):
        # numpy.arange's 0.30000000000000004 means 0.3, but 36/11 keeps all its digits.
        short = f"{float(value):.12g}"
        if short == f"{float(value):.15g}":
            return repr(float(short)) if exact else short
    return str(value)
