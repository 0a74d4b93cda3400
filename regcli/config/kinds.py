"""The kinds of value that a setting can have: how each is read, checked, written and described."""

import os
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from typing import Any

from regcli.config.entries import MAX_ITEMS, Entry, Supplied
from regcli.config.errors import find, listing, quote, suggest

MAX_TEXT = 255  # the longest name that file systems take
_ONLY_BY_FLAG = "only the command line can name a pipe or a device"


class Kind(ABC):
    metavar: str
    has_flag = True

    @abstractmethod
    def read(self, entry: Entry) -> Any:
        """Return the resolved value, or raise InputError."""

    @abstractmethod
    def describe(self) -> str:
        """Say what values are allowed."""

    def write(self, value: Any) -> str:
        """Return one line of YAML that reads back as the value."""
        return str(value)

    def one(self, entry: Entry) -> str:
        """Return the text of an entry that must hold a single value."""
        value = entry.value[0] if isinstance(entry.value, list) and len(entry.value) == 1 else entry.value
        if not value or (isinstance(value, str) and value.isspace()):
            raise entry.refuse(f"no value; give {self.describe()}")
        if not isinstance(value, str):
            raise entry.refuse(f"takes one value, not several; give {self.describe()}")
        return value

    def several(self, entry: Entry) -> list[Entry]:
        """Return the items of a list, or of text with commas."""
        if not entry.value:
            raise entry.refuse(f"no value; give {self.describe()}")
        if isinstance(entry.value, str) and not isinstance(entry.value, Supplied):
            if entry.value.count(",") > MAX_ITEMS:
                raise entry.refuse(f"more than {MAX_ITEMS:,} items; give {self.describe()}")
            return [replace(entry, value=part.strip()) for part in entry.value.split(",")]
        items = entry.value if isinstance(entry.value, list) else [entry.value]
        return [replace(entry, value=item) for item in items]


def bracket(items: list[str]) -> str:
    return f"[{', '.join(items)}]"


@dataclass(frozen=True)
class Number(Kind):
    low: float
    high: float
    whole: bool = False
    above: bool = False  # `low` itself is not allowed
    metavar = "NUMBER"

    def read(self, entry: Entry) -> Any:
        text = self.one(entry).strip()
        if re.fullmatch(r"-?\d+,\d+", text):
            raise entry.refuse(f"{quote(text)} has a comma; write {self._without_comma(text)}")
        try:
            # A decimal keeps every digit of a seed, and unlike int it reads 1e4.
            value = (Decimal if self.whole else float)(text.replace("−", "-"))
            fault = self._fault(value)
        except (ValueError, ArithmeticError):
            fault = "is not a number"
        if fault:
            raise entry.refuse(f"{quote(text)} {fault}; give {self.describe()}")
        return int(value) if self.whole else float(value) + 0.0  # adding 0 turns −0 into 0

    def _fault(self, value: Decimal | float) -> str:
        if not Decimal(value).is_finite():
            return "is not a finite number"
        if not self.low <= value <= self.high or (self.above and value == self.low):
            return "is out of range"
        return "is not a whole number" if self.whole and value != int(value) else ""

    def _without_comma(self, text: str) -> str:
        return text.replace(",", "" if self.whole else ".")

    def refuse_ambiguous_comma(self, entry: Entry) -> None:
        """Refuse a comma that may be a decimal mark or a thousands separator.

        On a flag, commas make a list unless a zero follows, as in 1,000. In a file, 0,5 may well mean 0.5.
        """
        text = entry.value
        if not isinstance(text, str):
            return
        found = re.search(r"\b\d+,0\d+", text)
        plainly_a_list = "." in text or re.fullmatch(r"-?\d+(,-?\d+){2,}", text)
        if entry.folder and not plainly_a_list:
            found = found or re.search(r"\b\d+,\d{3}\b" if self.whole else r"\b\d+,\d+", text)
        if found:
            one, two = self._without_comma(found[0]), found[0].replace(",", ", ")
            remedy = f"write {one} or [{two}]" if entry.folder else f"write {one}, or drop the leading zero"
            raise entry.refuse(f"{quote(found[0])} may be one number or two; {remedy}")

    def describe(self) -> str:
        return f"a {self.noun} {self.bounds()}"

    @property
    def noun(self) -> str:
        return "whole number" if self.whole else "number"

    def bounds(self) -> str:
        low, high = (f"{end:,}" if self.whole else self.write(end) for end in (self.low, self.high))
        return f"above {low}, up to {high}" if self.above else f"from {low} to {high}"

    def write(self, value: Any) -> str:
        short = f"{value:g}"
        text = short if not self.whole and float(short) == value else repr(value)
        return re.sub(r"e\+?(-?)0*", r"e\1", text)


def whole(low: int, high: int) -> Number:
    return Number(low, high, whole=True)


@dataclass(frozen=True)
class Word(Kind):
    choices: tuple[str, ...]
    metavar = "WORD"

    def read(self, entry: Entry) -> Any:
        text = self.one(entry)
        word = find(text, self.choices)
        if word is None:
            remedy = suggest(text, self.choices, f"use {self.describe()}")
            raise entry.refuse(f"unknown value {quote(text)}; {remedy}")
        return word

    def describe(self) -> str:
        return listing(self.choices)


class Words(Word):
    """Keywords in the order given, without repeats."""

    metavar = "WORDS"

    def read(self, entry: Entry) -> Any:
        return tuple(dict.fromkeys(Word.read(self, item) for item in self.several(entry)))

    def describe(self) -> str:
        return f"one or more of {listing(self.choices, 'and')}"

    def write(self, value: Any) -> str:
        return value[0] if len(value) == 1 else bracket(list(value))


@dataclass(frozen=True)
class WordOrNumbers(Word):
    """A keyword, or numbers that keep their order and repeats."""

    number: Number
    most: int
    metavar = "WORD|LIST"

    def read(self, entry: Entry) -> Any:
        if isinstance(entry.value, str) and entry.value.strip()[:1].isalpha():
            return super().read(entry)
        self.number.refuse_ambiguous_comma(entry)
        items = self.several(entry)
        if len(items) > self.most:
            raise entry.refuse(f"{len(items):,} numbers; give at most {self.most:,}")
        return tuple(self.number.read(item) for item in items)

    def describe(self) -> str:
        return f"{', '.join(self.choices)}, or a list of up to {self.most:,} numbers {self.number.bounds()}"

    def write(self, value: Any) -> str:
        return value if isinstance(value, str) else bracket([self.number.write(item) for item in value])


@dataclass(frozen=True)
class Interval(Kind):
    number: Number
    metavar = "A,B"

    def read(self, entry: Entry) -> Any:
        if isinstance(entry.value, str):
            entry = replace(entry, value=entry.value.strip("[] ").replace(":", ","))
        ends = tuple(map(self.number.read, self.several(entry)))
        # Closer ends would leave under ten of float64's sixteen digits to tell points apart.
        if len(ends) != 2 or not ends[1] - ends[0] > 1e-6 * max(1e-6, *map(abs, ends)):
            raise entry.refuse(f"give {self.describe()}, such as [0, 1]")
        return ends

    def describe(self) -> str:
        return f"a lower and a clearly higher number {self.number.bounds()}"

    def write(self, value: Any) -> str:
        return bracket([self.number.write(end) for end in value])


class Switch(Kind):
    metavar = ""

    def read(self, entry: Entry) -> Any:
        return Word(("true", "false", "yes", "no", "on", "off")).read(entry) in ("true", "yes", "on")

    def describe(self) -> str:
        return "true or false"

    def write(self, value: Any) -> str:
        return str(value).lower()


class Text(Kind):
    metavar = "TEXT"

    def read(self, entry: Entry) -> Any:
        text = self.one(entry).strip()
        # Refuse control characters other than the line break, and surrogates, which are undecoded bytes.
        if re.search("[\0-\t\v-\x1f\x7f-\x9f\ud800-\udfff]", text):
            raise entry.refuse(f"{quote(text)} holds a character that cannot be shown; remove it")
        if len(text) > MAX_TEXT:
            raise entry.refuse(f"{quote(text)} is too long; give up to {MAX_TEXT} characters")
        return text

    def describe(self) -> str:
        return "text"

    def write(self, value: Any) -> str:
        if re.fullmatch(r"[\w./][\w ./=()-]*(?<! )", value) and value != "null":
            return str(value)
        import yaml  # slow to import, and seldom needed

        return yaml.dump(value, default_style='"', allow_unicode=True, width=10**9).rstrip("\n")


class ColumnNames(Text):
    metavar = "COLUMNS"

    def read(self, entry: Entry) -> Any:
        return tuple(Text.read(self, item) for item in self.several(entry))

    def describe(self) -> str:
        return "a list of names, or of numbers from 1"

    def write(self, value: Any) -> str:
        return bracket([Text.write(self, item) for item in value])


class File(Text):
    """A path, made absolute. In a config file it is relative to that file."""

    metavar = "FILE"

    def read(self, entry: Entry) -> Any:
        text = self.one(entry)
        if text == "-":  # standard input
            if entry.folder:
                raise entry.refuse(f'"-" is standard input; {_ONLY_BY_FLAG}')
            return text
        if "\0" in text:
            raise entry.refuse(f"{quote(text)} is not a path; remove the null character")
        # The folder is resolved first, so that ".." means what it does to the operating system. Unlike
        # Path's methods, os.path keeps the name of a linked file and leaves a name like ~$data.csv alone.
        folder = (entry.folder or Path()).resolve()
        path = os.path.normpath(folder / os.path.expanduser(text))  # noqa: PTH111
        if entry.folder and _may_be_endless(path):
            raise entry.refuse(f"{quote(text)} is not an ordinary file with content; {_ONLY_BY_FLAG}")
        return path

    def describe(self) -> str:
        return "a path"


def _may_be_endless(path: str) -> bool:
    """Recognise a pipe, a device or a file of the kernel's, all of which have no size."""
    try:
        status = Path(path).stat()
    except (OSError, ValueError):  # whatever opens the file will say what is wrong
        return False
    return not S_ISDIR(status.st_mode) and not (S_ISREG(status.st_mode) and status.st_size)


class PythonObject(Kind):
    """Given in Python alone. A saved run has only its name."""

    metavar, has_flag = "", False

    def read(self, entry: Entry) -> Any:
        text = self.one(entry)
        if not text.startswith(Supplied.PREFIX):
            raise entry.refuse(f"{quote(text)} cannot be named here; give {self.describe()}")
        return Supplied.named(text)

    def describe(self) -> str:
        return "a class, in Python"


@dataclass(frozen=True)
class Mappings(Kind):
    """Nested settings. They have no flag, and are left for `resolve` to read."""

    most: int
    metavar, has_flag = "", False

    def read(self, entry: Entry) -> Any:
        items = [item.value for item in self.several(entry)]
        if not all(isinstance(item, dict) for item in items):
            raise entry.refuse(f"give {self.describe()}, such as [{{degree: 3}}, {{degree: 9}}]")
        if len(items) > self.most:
            raise entry.refuse(f"{len(items):,} items; give {self.describe()}")
        return items

    def describe(self) -> str:
        return f"a list of up to {self.most} mappings of settings"
