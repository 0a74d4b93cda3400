"""What a column means: numbers, categories, or something that the user must put right."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from regcli.tables.formulas import unguard
from regcli.tables.spelling import NO_CATEGORY, NO_NUMBER, Number, folded, is_date, number, tidy
from regcli.tables.stores import Cells
from regcli.tables.table import Bools, Floats

_ENOUGH_TEXTS = 2000  # different ones, to judge a column by


@dataclass(frozen=True)
class Column:
    name: str
    values: Floats | NDArray[np.str_]
    note: str = ""  # how it was read, where that is not obvious

    @property
    def numeric(self) -> bool:
        return self.values.dtype.kind == "f"


class Unreadable(Exception):
    """A column that dropping rows would not mend."""

    def __init__(self, row: int, problem: str) -> None:
        self.row, self.problem = row, problem


def holds_numbers(cells: Cells) -> bool:
    """Words are categories only if they outnumber the numbers, and in variety too. Dates are neither."""
    if not cells.texts:
        return True
    cells = cells.head(cells.first_row(_ENOUGH_TEXTS)) if len(cells.texts) > _ENOUGH_TEXTS else cells
    plain = len(cells.plain) - len(cells.rows)
    kinds = [_kind(text) for text in cells.texts]
    rows: Counter[str] = Counter(number=plain)
    for kind, count in zip(kinds, cells.counts(), strict=True):
        rows[kind] += count
    if rows["date"] and rows["date"] >= max(rows["word"], rows["number"]):
        code = kinds.index("date")
        raise Unreadable(
            cells.first_row(code),
            f'holds dates or times, such as "{tidy(cells.texts[code])}"; '
            "turn them into numbers, such as days since the first, or leave it out with --exclude",
        )
    distinct = Counter(kinds)
    if rows["number"] >= rows["word"]:
        return rows["number"] > 0 or not rows["word"]
    return distinct["number"] + len(np.unique(cells.plain[np.isfinite(cells.plain)])) > distinct["word"] + 1


def as_categories(name: str, cells: Cells) -> tuple[Column, Bools]:
    """Return the column and its missing cells. Spellings of one category become the commonest."""
    texts = [tidy(unguard(text)) for text in cells.texts]
    keys = [folded(text).removesuffix(".") for text in texts]
    uses: Counter[tuple[str, str]] = Counter()
    for key, text, count in zip(keys, texts, cells.counts(), strict=True):
        uses[key, text] += count
    spelling = dict(reversed([pair for pair, _ in uses.most_common()]))
    other = next(((key, text) for key, text in uses if spelling[key] != text), None)
    note = f'"{other[1]}" is read as "{spelling[other[0]]}"' if other else ""
    values = np.array([spelling[key] for key in keys], dtype=str)[cells.codes]
    missing = np.array([key in NO_CATEGORY for key in keys], dtype=bool)[cells.codes]
    return Column(name, values, note), missing


def as_numbers(name: str, cells: Cells, decimal: str | None, delimiter: str) -> tuple[Column, Bools]:
    """Return the column and the cells that are not finite numbers."""
    numbers = {code: found for code, text in enumerate(cells.texts) if (found := number(text))}
    if len(numbers) == 1 and len(cells.plain) > 2 * len(cells.rows):
        # One "12 approx" among bare numbers is a stray cell, not a second unit.
        numbers = {code: found for code, found in numbers.items() if not found.unit[-1:].isalpha()}
    if not numbers:
        return Column(name, cells.plain), ~np.isfinite(cells.plain)
    _check_units(cells, numbers)
    mark = _decimal_mark(cells, numbers, decimal, delimiter)
    read = np.full(len(cells.texts), np.nan)
    read[list(numbers)] = [found.values.get(mark, np.nan) for found in numbers.values()]
    values = cells.plain.copy()
    values[cells.rows] = read[cells.codes]
    shown = next((code for code, found in numbers.items() if found.unit or _is_ambiguous(found)), None)
    note = "" if shown is None else f'"{tidy(cells.texts[shown])}" is read as {read[shown]:.12g}'
    return Column(name, values, note), ~np.isfinite(values)


def _kind(text: str) -> str:
    if folded(text) in NO_NUMBER:
        return "missing"
    return "number" if number(text) else "date" if is_date(text) else "word"


def _is_ambiguous(found: Number) -> bool:
    return len(set(found.values.values())) > 1


def _check_units(cells: Cells, numbers: dict[int, Number]) -> None:
    """A bare number may stand among prices, but 12 among percentages or kilograms could mean anything."""
    rows = {}
    for code, found in reversed(numbers.items()):
        if found.unit or any(found.values.values()):  # zero is zero in any unit
            rows[found.unit.removesuffix("s") if len(found.unit) > 3 else found.unit] = code
    bare = np.flatnonzero(np.isfinite(cells.plain) & (cells.plain != 0))
    units = [unit for unit in rows if unit]
    priced = all(not unit[-1].isalpha() and unit[-1] not in "%°" for unit in units)
    if len(units) > 1 or (not priced and ("" in rows or len(bare))):
        code = max((rows[unit] for unit in units), key=cells.first_row)
        others = [tidy(cells.texts[each]) for each in rows.values() if each != code]
        other = others[0] if others else f"{cells.plain[bare[0]]:g}"
        raise Unreadable(
            cells.first_row(code),
            f'holds "{tidy(cells.texts[code])}", but also "{other}"; '
            "write all its numbers in one unit, or leave it out with --exclude",
        )


def _decimal_mark(cells: Cells, numbers: dict[int, Number], decimal: str | None, delimiter: str) -> str:
    """Ask the column, then the file, then the delimiter."""
    plain = cells.plain[np.isfinite(cells.plain)]
    if (plain != np.round(plain)).any():
        return decimal or "."
    votes = Counter(mark for found in numbers.values() if len(found.values) == 1 for mark in found.values)
    if votes:
        return max(".,", key=votes.__getitem__)
    unsure = [code for code, found in numbers.items() if _is_ambiguous(found)]
    if decimal or not unsure:
        return decimal or "."
    text, found = tidy(cells.texts[unsure[0]]), numbers[unsure[0]]
    if delimiter == "," or found.unit in ("$", "£") or (delimiter != ";" and "," not in text):
        return "."
    if delimiter == ";" and "," in text:
        return ","
    raise Unreadable(
        cells.first_row(unsure[0]),
        f'holds "{text}", which could be {min(found.values.values(), key=abs):g} or '
        f"{max(found.values.values(), key=abs):g}; save the file with commas between cells, "
        "decimal points and no thousands separators",
    )
