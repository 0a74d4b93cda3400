"""The kinds of value that a setting can have: how each is read, checked, written and described."""

import os
import re
import unicodedata
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

import yaml

from regcli.config.entries import Entry
from regcli.config.spelling import find, listing, quote, suggest

MAX_TEXT = 255


class Kind(ABC):
    metavar: str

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
        if isinstance(entry.value, str):
            return [replace(entry, value=part.strip()) for part in entry.value.split(",")]
        items = entry.value if isinstance(entry.value, list) else [entry.value]
        return [Entry(entry.key, item, entry.place, entry.folder) for item in items]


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
        exact = self._decimal(entry, text)
        value = exact if self.whole else float(exact) + 0.0  # adding 0 turns −0 into 0
        if not self.low <= value <= self.high or (self.above and value == self.low):
            raise entry.refuse(f"{quote(text)} is out of range; give {self.describe()}")
        if self.whole and exact != exact.to_integral_value():
            raise entry.refuse(f"{quote(text)} is not a whole number; give {self.describe()}")
        return int(value) if self.whole else value

    def _decimal(self, entry: Entry, text: str) -> Decimal:
        try:
            exact = Decimal(text.replace("−", "-"))
        except InvalidOperation:
            exact = Decimal("nan")
        if exact.is_finite():
            return exact
        if re.fullmatch(r"-?\d+,\d+", text):
            raise entry.refuse(f"{quote(text)} has a comma; write {self._without_comma(text)}")
        raise entry.refuse(f"{quote(text)} is not a number; give {self.describe()}")

    def _without_comma(self, text: str) -> str:
        return text.replace(",", "" if self.whole else ".")

    def refuse_ambiguous_comma(self, entry: Entry) -> None:
        """On a flag commas make a list, unless a zero follows (1,000); in a file 0,5 may well mean 0.5."""
        text = entry.value
        if not isinstance(text, str):
            return
        found = re.search(r"\d+,0\d+", text)
        plainly_a_list = "." in text or re.fullmatch(r"-?\d+(,-?\d+){2,}", text)
        if entry.folder and not plainly_a_list:
            found = found or re.search(r"\d+,\d{3}\b" if self.whole else r"\d+,\d+", text)
        if found:
            one, two = self._without_comma(found[0]), found[0].replace(",", ", ")
            remedy = f"write {one} or [{two}]" if entry.folder else f"write {one}, or drop the leading zero"
            raise entry.refuse(f"{quote(found[0])} may be one number or two; {remedy}")

    def describe(self) -> str:
        return f"a {'whole ' * self.whole}number {self.bounds()}"

    def bounds(self) -> str:
        low, high = (f"{end:,}" if self.whole else self.write(end) for end in (self.low, self.high))
        return f"above {low}, up to {high}" if self.above else f"from {low} to {high}"

    def write(self, value: Any) -> str:
        short = f"{value:g}"
        text = short if not self.whole and float(short) == value else repr(value)
        return re.sub(r"e\+?(-?)0*", r"e\1", text)


@dataclass(frozen=True)
class Word(Kind):
    choices: tuple[str, ...]
    metavar = "WORD"

    def read(self, entry: Entry) -> Any:
        text = self.one(entry)
        word = find(text, self.choices)
        if word is None:
            raise entry.refuse(f"unknown value {quote(text)}; {suggest(text, self.choices)}")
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
        if len(text) > MAX_TEXT:
            raise entry.refuse(f"{quote(text)} is too long; keep it to {MAX_TEXT} characters")
        if any(unicodedata.category(char) in ("Cc", "Cs") for char in text.replace("\n", "")):
            raise entry.refuse(f"{quote(text)} holds a character that cannot be shown; remove it")
        return text

    def describe(self) -> str:
        return "text"

    def write(self, value: Any) -> str:
        if re.fullmatch(r"[\w./][\w ./=()-]*(?<! )", value):
            return str(value)
        return yaml.dump(value, default_style='"', allow_unicode=True, width=10**9).rstrip("\n")


class Columns(Text):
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
        if "\0" in text:
            raise entry.refuse(f"{quote(text)} is not a path; remove the null character")
        # Unlike Path's methods, these keep symbolic links and leave a name such as ~$data.csv alone.
        return os.path.abspath((entry.folder or Path()) / os.path.expanduser(text))  # noqa: PTH100, PTH111

    def describe(self) -> str:
        return "a path"


@dataclass(frozen=True)
class Mappings(Kind):
    """Nested settings. They have no flag, and are left for `resolve` to read."""

    most: int
    metavar = ""

    def read(self, entry: Entry) -> Any:
        items = [item.value for item in self.several(entry)]
        if not all(isinstance(item, dict) for item in items):
            raise entry.refuse(f"give {self.describe()}, such as [{{degree: 3}}, {{degree: 9}}]")
        if len(items) > self.most:
            raise entry.refuse(f"{len(items):,} items; give {self.describe()}")
        return items

    def describe(self) -> str:
        return f"a list of up to {self.most} mappings of settings"
