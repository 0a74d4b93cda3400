"""What a column means: numbers, categories, or something that the user must put right."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from regcli.config.fit import DateOrder
from regcli.tables.cells import Cells
from regcli.tables.dates import Calendar, in_days
from regcli.tables.saved import unguard
from regcli.tables.spelling import (
    NO_NUMBER,
    QUOTED_NA,
    Reading,
    Unreadable,
    commonest_mark,
    folded,
    is_date,
    number,
    tidy,
)
from regcli.tables.table import Bools, Floats, Ints
from regcli.tables.words import counted

_ENOUGH_TEXTS = 2000  # different ones: a sample that gives each kind's share to about ±2 %
FEW_VALUES = 12  # more whole numbers than there are months are a measurement, not labels
_NO_SLIP = 3  # a word that occurs so often was meant
_LONGEST_LABEL = 100  # characters
_RANGE = re.compile(r"[<>≤≥]=? ?\d+|\d+ ?(?:\+|(?:or |and )?(?:more|less|over|under)|(?:-|–|to) ?\d+)")
_NINES = frozenset({99, 999, 9999, 99_999, 999_999, 9_999_999, 99.9, 999.9, 9999.9, 99.99, 999.99})
_CODE_DISTANCE = 5  # in ranges of the other values
TRUTH = {"false": 0.0, "true": 1.0}

Kind = Literal["numbers", "categories", "dates"]
Codes = tuple[float, ...] | None  # numbers that stand for a missing value; None: look for them


class Format(NamedTuple):
    """How a column is read. What one file settles is kept, so that other files are read alike."""

    kind: Kind
    codes: Codes = None
    calendar: Calendar = Calendar()


@dataclass(frozen=True)
class Column:
    name: str
    values: Floats | NDArray[np.str_]  # dates are days since 1970; a missing number is NaN
    missing: Bools
    format: Format
    note: str = ""  # how it was read, where that is not obvious

    @property
    def numeric(self) -> bool:
        return self.values.dtype.kind == "f"

    def __getitem__(self, rows: Ints) -> "Column":
        return replace(self, values=self.values[rows], missing=self.missing[rows])


def kind_of(cells: Cells, missing: Collection[str]) -> Kind:
    """Judge what a column holds.

    A few words among numbers are stray cells, which are refused later. Words make a column categories
    only if they outnumber its numbers both in rows and in different values, or if all are a few labels.
    """
    if not cells.texts:
        return "numbers"
    if len(cells.texts) > _ENOUGH_TEXTS:
        cells = cells.head(cells.first_row(_ENOUGH_TEXTS))
    kinds = [_kind(text, missing) for text in cells.texts]
    rows: Counter[str] = Counter(number=len(cells.plain) - len(cells.rows))
    for kind, count in zip(kinds, cells.counts(), strict=True):
        rows[kind] += count
    if rows["date"] and rows["date"] >= max(rows["word"], rows["number"]):
        return "dates"
    plain = np.unique(cells.plain[np.isfinite(cells.plain)])
    if _are_labels(cells, kinds, plain):
        return "categories"
    if rows["number"] >= rows["word"] or kinds.count("number") + len(plain) > kinds.count("word") + 1:
        return "numbers"
    return "categories"


def _are_labels(cells: Cells, kinds: list[str], plain: Floats) -> bool:
    """Recognise "1 Low, 2 High", where each word has its own number, and "0, 1, 2+"."""
    found = list(zip(cells.texts, kinds, cells.counts(), strict=True))
    words = {text: count for text, kind, count in found if kind in ("word", "date")}
    numbers = [each for text, kind, _ in found if kind == "number" and (each := number(text))]
    distinct = len(words) + len(numbers) + len(plain)
    if 2 * distinct > len(cells.plain):
        return False
    units = {each.unit.removesuffix("s") for each in numbers if each.unit.isalpha()}
    if not len(plain) and len(units) == len(numbers):
        return distinct > 1
    values = np.array([*plain, *(value for each in numbers for value in each.values.values())])
    meant = all(count >= _NO_SLIP or _RANGE.fullmatch(tidy(text)) for text, count in words.items())
    return bool(words) and meant and distinct <= FEW_VALUES and not (values % 1).any()


def as_categories(name: str, cells: Cells, missing: Collection[str]) -> Column:
    """Read a column as categories. Spellings that differ in case or padding become the commonest one."""
    texts = [tidy(unguard(text)) for text in cells.texts]
    keys = [folded(text).removesuffix(".") for text in texts]
    uses: Counter[tuple[str, str]] = Counter()
    for key, text, count in zip(keys, texts, cells.counts(), strict=True):
        uses[key, text] += count
    spelling: dict[str, str] = {}
    for (key, text), _ in uses.most_common():
        spelling.setdefault(key, text)
    other = next(((key, text) for key, text in uses if spelling[key] != text), None)
    note = f'"{other[1]}" is read as "{spelling[other[0]]}"' if other else ""
    # An array of str gives every cell the room of the longest, which free text cannot afford.
    dtype = str if max(map(len, texts)) <= _LONGEST_LABEL else object
    values = np.array([spelling[key] for key in keys], dtype)[cells.codes]
    gaps = [key in missing and text != QUOTED_NA for key, text in zip(keys, cells.texts, strict=True)]
    return Column(name, values, np.array(gaps, dtype=bool)[cells.codes], Format("categories"), note)


def as_dates(
    name: str, cells: Cells, missing: Collection[str], known: Calendar, stated: DateOrder | None
) -> Column:
    """Read a column as dates. A cell that is no date is NaN, but is not marked as missing."""
    days, calendar, note = in_days([tidy(text) for text in cells.texts], known, stated)
    values = np.full(len(cells.plain), np.nan)
    values[cells.rows] = days[cells.codes]
    return Column(name, values, cells.among(missing, np.isnan(days)), Format("dates", (), calendar), note)


def as_numbers(
    name: str,
    cells: Cells,
    missing: Collection[str],
    codes: Codes,
    decimal: str | None,
    delimiter: str | None,
) -> Column:
    """Read a column as numbers. A cell that is no number is not finite, but is not marked as missing."""
    values, note, gaps = cells.plain, "", np.zeros(len(cells.plain), bool)
    if cells.texts:
        read, note = _read(cells, decimal, delimiter)
        values, gaps = cells.filled_with(read), cells.among(missing, np.isnan(read))
    codes = _missing_codes(values) if codes is None else codes
    if codes and (coded := np.isin(values, codes)).any():
        spelt = " and ".join(f"{code:g}" for code in np.unique(values[coded]))
        note = f"{spelt} is read as a missing value in {counted(int(coded.sum()), 'row')}"
        values, gaps = np.where(coded, np.nan, values), gaps | coded
    return Column(name, values, gaps, Format("numbers", codes), note)


def _read(cells: Cells, decimal: str | None, delimiter: str | None) -> tuple[Floats, str]:
    """Return the value of each text, and a note on one that is not obvious."""
    read = np.full(len(cells.texts), np.nan)
    numbers = {code: found for code, text in enumerate(cells.texts) if (found := number(text))}
    if len(numbers) == 1 and len(cells.plain) > 2 * len(cells.rows):
        # One "12 approx" among bare numbers is a stray cell, not a second unit.
        numbers = {code: found for code, found in numbers.items() if not found.unit[-1:].isalpha()}
    if not numbers:
        if len(cells.rows) == len(cells.plain):
            read[:] = [TRUTH.get(folded(text), np.nan) for text in cells.texts]
        return read, ""
    _check_units(cells, numbers)
    mark = _decimal_mark(cells, numbers, decimal, delimiter)
    read[list(numbers)] = [found.values.get(mark, np.nan) for found in numbers.values()]
    shown = next((code for code, found in numbers.items() if found.unit or _is_ambiguous(found)), None)
    return read, "" if shown is None else f'"{tidy(cells.texts[shown])}" is read as {read[shown]:.12g}'


def _missing_codes(values: Floats) -> tuple[float, ...]:
    """Return −999 or the like, if it is the only negative value, or lies far from all the others.

    A price may well be 999, so a positive code must also repeat.
    """
    codes = []
    for end in (np.fmin.reduce(values), np.fmax.reduce(values)):
        if abs(float(end)) in _NINES and len(rest := values[np.isfinite(values) & (values != end)]):
            far = np.abs(rest - end).min() > _CODE_DISTANCE * np.ptp(rest) > 0
            repeats = np.count_nonzero(values == end) > 1
            only_negative = end < 0 <= rest.min()
            if only_negative or (far and (end < 0 or repeats)):
                codes.append(float(end))
    return tuple(codes)


def _kind(text: str, missing: Collection[str]) -> str:
    if folded(text) in missing or folded(text) in NO_NUMBER:
        return "missing"
    if number(text):
        return "number"
    return "date" if is_date(text) else "word"


def _is_ambiguous(found: Reading) -> bool:
    return len(set(found.values.values())) > 1


def _check_units(cells: Cells, numbers: dict[int, Reading]) -> None:
    """Refuse mixed units. A bare 12 may stand among prices, but among percentages it could mean anything."""
    examples = {}  # the first text in each unit
    for code, found in reversed(numbers.items()):
        singular = found.unit.removesuffix("s") if len(found.unit) > 3 else found.unit
        if found.unit or any(found.values.values()):  # zero is zero in any unit
            examples[singular] = code
    bare = np.flatnonzero(np.isfinite(cells.plain) & (cells.plain != 0))
    units = [unit for unit in examples if unit]
    priced = all(not unit[-1].isalpha() and unit[-1] not in "%°" for unit in units)
    if len(units) > 1 or (not priced and ("" in examples or len(bare))):
        code = max(examples[unit] for unit in units)
        others = [tidy(cells.texts[each]) for each in examples.values() if each != code]
        other = others[0] if others else f"{cells.plain[bare[0]]:g}"
        raise Unreadable(
            code,
            f'holds "{tidy(cells.texts[code])}", but also "{other}"; '
            "write all its numbers in one unit, or give it to --categories or --exclude",
        )


def _decimal_mark(
    cells: Cells, numbers: dict[int, Reading], decimal: str | None, delimiter: str | None
) -> str:
    """Take the decimal mark from the column's own numbers, else from the file's, else from the delimiter."""
    plain = cells.plain[np.isfinite(cells.plain)]
    if (plain != np.round(plain)).any():
        return decimal or "."
    if mark := commonest_mark(numbers.values()):
        return mark
    unsure = [code for code, found in numbers.items() if _is_ambiguous(found)]
    if decimal or not unsure:
        return decimal or "."
    text, found = tidy(cells.texts[unsure[0]]), numbers[unsure[0]]
    if delimiter == "," or found.unit in ("$", "£") or (delimiter != ";" and "," not in text):
        return "."
    if delimiter == ";" and "," in text:
        return ","
    raise Unreadable(
        unsure[0],
        f'holds "{text}", which could be {min(found.values.values(), key=abs):g} or '
        f"{max(found.values.values(), key=abs):g}; save the file with commas between cells, "
        "decimal points and no thousands separators",
    )
