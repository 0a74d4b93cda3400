"""Finding the rows at the foot of a table that are not data: totals and notes."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from regcli.tables.header import is_prose
from regcli.tables.spelling import NO_NUMBER, folded, is_number, tidy
from regcli.tables.stores import Cells

_SUMMARY = re.compile(
    r"(?:(?:grand |sub-? ?)?total(?:s|e)?(?: \(.*\))?|sum|summe|gesamt|totaal|average|avg|mean|median):?"
)
_ROW_COUNT = re.compile(r"\(\d+ rows?\)")
_MOST_ROWS = 20


def data_rows(columns: Sequence[Cells], numeric: Collection[int]) -> tuple[int, list[tuple[int, str]]]:
    """Return how many rows are data, and each row after them with the words that it starts with."""
    length = len(columns[0].plain)
    footer: list[tuple[int, str]] = []
    for row in range(length - 1, max(length - 1 - _MOST_ROWS, 0), -1):
        cells = {at: tidy(column.text_at(row)) for at, column in enumerate(columns)}
        filled = {at: text for at, text in cells.items() if folded(text) not in NO_NUMBER}
        if not filled or not _is_footer(columns, numeric, row, filled):
            break
        footer.insert(0, (row, next(iter(filled.values()))))
    return length - len(footer), footer


def _is_footer(columns: Sequence[Cells], numeric: Collection[int], row: int, filled: dict[int, str]) -> bool:
    words = [at for at, text in filled.items() if not is_number(text) or _ROW_COUNT.fullmatch(text)]
    if not words:
        return len(filled) < len(columns) and _sums_the_rest([columns[at] for at in filled], row)
    first = words[0]
    label = folded(filled[first])
    numbers = [columns[at] for at in filled if at not in words]
    if _SUMMARY.fullmatch(label):
        # "average" is also a grade, so among categories it must be borne out by the numbers.
        meant = "total" in label or first in numeric or (first == min(filled) and _sums_up(numbers, row))
        return meant and _is_new(columns[first], row)
    if len(columns) > 1 and first == 0 and len(words) == len(filled):
        is_note = is_prose(" ".join(filled.values())) or label.startswith(("*", "("))
        return is_note and _is_new(columns[first], row)
    return _sums_the_rest(numbers, row) and _is_new(columns[first], row)


def _is_new(column: Cells, row: int) -> bool:
    """A label that earlier rows have too is a category like any other."""
    return folded(column.text_at(row)) not in map(folded, column.head(row).texts)


def _sums_up(columns: Sequence[Cells], row: int) -> bool:
    def matches(column: Cells) -> bool:
        rest = column.plain[:row][np.isfinite(column.plain[:row])]
        summaries = [rest.sum(), rest.mean(), np.median(rest)] if len(rest) else []
        return bool(np.isclose(column.plain[row], summaries, rtol=0.005).any())

    with np.errstate(all="ignore"):
        return all(map(matches, columns))


def _sums_the_rest(columns: Sequence[Cells], row: int) -> bool:
    """Recognise a total in any language, or with no label. One column could match by chance."""
    with np.errstate(all="ignore"):
        pairs = [(column.plain[row], np.nansum(column.plain[:row])) for column in columns]
        sums = [last != 0 and abs(last - rest) <= 1e-9 * abs(last) for last, rest in pairs]
    return row >= 4 and len(sums) > 1 and all(sums)
