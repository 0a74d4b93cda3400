"""What the cells of a user's file spell: a number, a date, a missing value or a word."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from string import ascii_lowercase
from typing import NamedTuple

# In a column of categories "-" and "none" can be meant, so they are missing only among numbers.
_SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
STATA_MISSING = [f".{letter}" for letter in ascii_lowercase]
NO_CATEGORY = frozenset({"", "na", "n/a", "nan", "null", "?", "<na>", *_SPREADSHEET_ERRORS, *STATA_MISSING})
NO_VALUE = NO_CATEGORY | {"none", "-", "--", "–", "—", ".", "..", "..."}
NO_NUMBER = NO_VALUE | {"inf", "-inf", "infinity", "-infinity"}
# R writes a missing value as NA, and North America as "NA". The second keeps this mark, which `tidy` drops.
QUOTED_NA = "NA\u200b"

PLAIN = re.compile(r"\s*[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?\s*")
SWAP_MARKS = str.maketrans(".,", ",.")

_CURRENCY = r"(?:[A-Z]{1,2})?[$¢£¥\u20a0-\u20bf]|(?:USD|EUR|GBP|CHF|JPY|INR|CAD|AUD)"
_UNIT = rf"\s?(?:{_CURRENCY}|%|[kKM]|bn|[km]?g|[kcm]?m|ms|°[CF]?)|\s[^\W\d_]+(?:[23]|/[^\W\d_]+[23]?)?"
_DRESSED = re.compile(
    rf"(?P<sign>[+-])?\s*(?P<before>{_CURRENCY})?\s*(?P<inner>[+-])?"
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?\.?)(?:[eEdD](?P<power>[+-]?[0-9]{{1,3}}))?"
    rf"(?P<after>{_UNIT})?(?P<late>-)?"
)
_ACCOUNTING = re.compile(rf"({_CURRENCY})\s*(?:\((.+)\)|-)")  # Excel's $ (49.95), and $ - for zero
# With a decimal point: no grouping, or groups of three (or, as in India, of two and then three).
_DIGITS = re.compile(r"(?:[0-9]*|[1-9][0-9]{0,2}(?:([,' ])(?:[0-9]{2,3}\1)*[0-9]{3}))(?:\.[0-9]*)?")
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_TIME = r"\d{1,3}:\d\d(?::\d\d(?:[.,]\d+)?)?\s?(?:[ap]m|z|utc|[+-]\d\d:?\d\d)?"
_DAY = (
    r"\d{4}[-/.]\d\d?(?:[-/.]\d\d?)?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d\d?/\d{4}|\d{4}[- ]?q[1-4]|q[1-4][- ]\d{4}"
    rf"|(?:\w+, )?(?:\d\d?\.?[- ]?{_MONTH}(?:[-, ]*\d{{2,4}})?|{_MONTH}[- ]\d{{1,4}}(?:,? \d{{4}})?)"
)
DATE = rf"(?i)(?P<day>{_DAY})(?:[T, ]+(?P<time>{_TIME}))?|(?P<clock>{_TIME})"  # compiled only if needed
_NO_GROUPS = str.maketrans("", "", ",' ")
_TYPOGRAPHY = str.maketrans({"−": "-", "–": "-", "’": "'", "\u200b": None, "\ufeff": None})


class Reading(NamedTuple):
    values: dict[str, float]  # by decimal mark: "1,200" has a value under each, "1,5" under one
    unit: str  # a currency, % or the like


class Unreadable(Exception):
    """A fault in a column that dropping rows would not mend. Its arguments: a text's code, the problem."""


def tidy(text: str) -> str:
    """Drop the differences that nobody sees: padding, and how accents are composed."""
    if text.isascii():
        return " ".join(text.split())
    return " ".join(unicodedata.normalize("NFC", text).split()).strip("\u200b\ufeff")


def folded(text: str) -> str:
    """Return the key under which two spellings count as one name or category."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold()


def is_prose(text: str) -> bool:
    """Say whether text reads as a title or a note: it has three words, a colon, or brackets around it."""
    return re.search(r"\S+\s+\S+\s+\S|:|^\(.*\)$", text) is not None


def is_date(text: str) -> bool:
    return re.fullmatch(DATE, tidy(text)) is not None


def is_number(text: str) -> bool:
    return PLAIN.fullmatch(text) is not None or number(text) is not None


def number(text: str) -> Reading | None:
    """Read a number with its dress, such as "$1,200", "(20)" or "12 %". Return None for other text."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    text = text.strip()
    if accounting := _ACCOUNTING.fullmatch(text):
        text = f"({accounting[1]}{accounting[2]})" if accounting[2] else f"{accounting[1]}0"
    bracketed = text.startswith("(") and text.endswith(")")  # an accountant's minus
    parts = _DRESSED.fullmatch(text[1:-1] if bracketed else text)
    if parts is None:
        return None
    sign, before, inner, digits, power, after, late = parts.groups("")
    sign += inner + late + ("-" if bracketed else "")
    unit = (before + after).strip()
    if len(sign) > 1 or (after[-1:].isalpha() and is_date(text)):
        return None
    exponent = int(power or 0) - (2 if unit == "%" else 0)
    values = {}
    for mark, spelt in (".", digits), (",", digits.translate(SWAP_MARKS)):
        if _DIGITS.fullmatch(spelt):
            values[mark] = float(f"{sign}{spelt.translate(_NO_GROUPS)}e{exponent}")
    return Reading(values, unit) if values else None


def commonest_mark(numbers: Iterable[Reading]) -> str | None:
    """Return the decimal mark that most numbers show, or None if each could be read with either."""
    votes = Counter(mark for each in numbers if len(each.values) == 1 for mark in each.values)
    return max(".,", key=votes.__getitem__) if votes else None
