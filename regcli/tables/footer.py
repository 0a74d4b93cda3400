"""The totals and notes that stand below the data in a file."""

import re
from collections.abc import Sequence

import numpy as np

from regcli.tables.cells import Cells
from regcli.tables.layout import Layout
from regcli.tables.spelling import NO_NUMBER, folded, is_number, is_prose, number, tidy
from regcli.tables.table import Floats

_MOST_ROWS = 20  # of a footer; each is compared with all the rows above it
_SUMMARY = re.compile(
    r"(?:(?:grand |sub-? ?)?total(?:s|e)?(?: \(.*\))?|sum|summe|gesamt|totaal|average|avg|mean|median):?"
)
_ROW_COUNT = re.compile(r"\(\d+ rows?\)")  # as a database client prints it


def footer(columns: Sequence[Cells], layout: Layout) -> list[str]:
    """Return the first words of each of the last rows that are not data."""
    labels: list[str] = []
    for row in reversed(range(1, len(columns[0].plain))[-_MOST_ROWS:]):
        cells = {at: tidy(column.text_at(row)) for at, column in enumerate(columns)}
        filled = {at: text for at, text in cells.items() if folded(text) not in NO_NUMBER}
        if not filled or not _is_footer(columns, layout, row, filled):
            break
        labels.insert(0, filled[min(filled)])
    return labels


@np.errstate(all="ignore")
def _is_footer(columns: Sequence[Cells], layout: Layout, row: int, filled: dict[int, str]) -> bool:
    words = [at for at, text in filled.items() if not is_number(text) or _ROW_COUNT.fullmatch(text)]
    # Columns are read one by one, the quickest first, since a row of data fails at the first.
    numbers = sorted((columns[at] for at in filled if at not in words), key=lambda each: len(each.texts))
    values = (_values(each, layout.decimal) for each in numbers)
    # Sums show a total in any language, or with no label. One column, or a few rows, could match by chance.
    may_total = len(numbers) > 1 and row >= 4
    if not words:
        return len(filled) < len(columns) and may_total and all(_is_total(each, row) for each in values)
    first = words[0]
    label = folded(filled[first])
    if label in map(folded, columns[first].head(row).texts):
        return False  # a label that earlier rows have too is a category like any other
    if _SUMMARY.fullmatch(label):
        if "total" in label or first in layout.numeric:
            return True
        # "average" is also a grade, so among categories the numbers must bear it out.
        return first == min(filled) and all(_summarises(each, row) for each in values)
    if len(columns) > 1 and first == 0 and not numbers:
        return is_prose(" ".join(filled.values())) or label.startswith(("*", "("))
    return may_total and all(_is_total(each, row) for each in values)


def _values(column: Cells, decimal: str | None) -> Floats:
    """Return a column's numbers, also those with a currency or groups of digits, and NaN for other cells."""
    read = [each.values.get(decimal or ".", np.nan) if each else np.nan for each in map(number, column.texts)]
    return column.filled_with(np.array(read))


def _summarises(values: Floats, row: int) -> bool:
    """Say whether a row holds the sum, mean or median of those above it, to three digits."""
    above = values[:row][np.isfinite(values[:row])]
    summaries = [above.sum(), above.mean(), np.median(above)] if len(above) else []
    return bool(np.isclose(values[row], summaries, rtol=0.005).any())


def _is_total(values: Floats, row: int) -> bool:
    """A sum of a million terms is good to 1e6·ε, which is below 1e-9."""
    return bool(values[row] != 0 and abs(values[row] - np.nansum(values[:row])) <= 1e-9 * abs(values[row]))
