"""A user's table. Only the columns that are taken from it are checked."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from regcli.config.errors import InputError
from regcli.config.fit import DateOrder
from regcli.tables.cells import Cells, text_cells
from regcli.tables.columns import Column, Format, as_categories, as_dates, as_numbers, kind_of
from regcli.tables.spelling import (
    NO_CATEGORY,
    NO_NUMBER,
    NO_VALUE,
    PLAIN,
    QUOTED_NA,
    Unreadable,
    commonest_mark,
    folded,
    is_number,
    number,
    tidy,
)
from regcli.tables.table import Bools, Ints
from regcli.tables.words import counted, listed

_REMARKS = ("note", "remark", "comment")


class Given(NamedTuple):
    """The Python objects from which a sheet was made. A user's estimator gets these, and not the cells."""

    table: Any
    columns: list[Any]  # the table's, and then y if it came separately


@dataclass(frozen=True)
class Taken:
    """Some columns of a sheet, read and checked, without the rows that were dropped."""

    columns: list[Column]
    kept: Ints  # rows of the sheet
    dropped: int
    gaps: dict[str, int]  # the cells of each column for which rows were dropped

    def without(self, bad: Bools) -> "Taken":
        if not bad.any():
            return self
        good = np.flatnonzero(~bad)
        columns = [column[good] for column in self.columns]
        return Taken(columns, self.kept[good], self.dropped + int(bad.sum()), self.gaps)

    @property
    def notes(self) -> list[str]:
        if not self.dropped:
            return []
        gaps = [f'{count:,} in "{name}"' for name, count in Counter(self.gaps).most_common()]
        where = f" ({listed(gaps, 4)})" if gaps else ""
        return [f"dropped {counted(self.dropped, 'row')} with missing cells{where}"]


@dataclass(frozen=True, eq=False)
class Sheet:
    source: str
    names: tuple[str, ...]
    headed: bool
    lines: Ints  # each row's line in the file, or its place in the arrays, from 1
    cells: list[Cells]
    rows: Callable[[], Iterator[list[str]]]  # the cells as they were written
    bare_lines: Callable[[], Iterator[str]] | None = None  # the rows as CSV, where the file has them so
    notes: tuple[str, ...] = ()
    ragged: dict[int, str] = field(default_factory=dict)  # what is wrong with a whole row
    unnamed: frozenset[int] = frozenset()  # columns whose cell in the header is blank
    decimal: str | None = "."
    delimiter: str | None = ","  # None for a single column
    dates: DateOrder | None = None  # if the user stated it
    header_guessed: bool = False  # whether the first row could just as well be data
    missing: tuple[str, ...] | None = None  # the words and numbers for a missing value, if not the usual ones
    categorical: tuple[str, ...] = ()  # the columns of a data frame that have such a type
    given: Given | None = None  # if it was made in Python

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def in_file(self) -> bool:
        return self.given is None

    @property
    def decimal_mark(self) -> str:
        """The mark of the file's numbers. Where none shows it, semicolons go with decimal commas."""
        numbers = filter(None, (number(text) for cells in self.cells for text in cells.texts))
        return self.decimal or commonest_mark(numbers) or ("," if self.delimiter == ";" else ".")

    def place(self, row: int) -> str:
        return f"{self.source}:{self.lines[row]}" if self.in_file else f"{self.source}, row {self.lines[row]}"

    def find(self, name: str) -> int:
        """Return the index of a column, given by its name in any case or by its number from 1."""
        exact = [at for at in self._by_key.get(folded(name), []) if self.names[at] == tidy(name)]
        found = exact or self._by_key.get(folded(name), [])
        if len(found) > 1:
            raise self._named_twice(*found[:2])
        if found:
            return found[0]
        if name.strip().isdecimal() and 1 <= int(name) <= len(self.names):
            return int(name) - 1
        near = get_close_matches(folded(name), self._by_key, n=1)
        hint = f"it has {listed(self.names, 12)}"
        if not self.headed:
            hint = f"no line gives each column one name, so {hint}"
        elif near:
            hint = f'did you mean "{self.names[self._by_key[near[0]][0]]}"?'
        raise InputError(f'{self.source}: no column "{name}" among its {len(self.names)}; {hint}')

    def is_empty(self, index: int) -> bool:
        return self.cells[index].holds_only(NO_NUMBER)

    def is_remark(self, index: int) -> bool:
        """Say whether a column holds text that most rows lack, or is text under a name such as Notes."""
        cells = self.cells[index]
        if len(cells.rows) < len(self):
            return False
        counts, words = zip(cells.texts, cells.counts(), strict=True), self._declared or NO_CATEGORY
        missing = sum(
            count for text, count in counts if count > 1 and text != QUOTED_NA and folded(text) in words
        )
        if 2 * missing <= len(self) and folded(self.names[index]).removesuffix("s") not in _REMARKS:
            return False
        values = len(cells.texts) - 1 if missing else len(cells.texts)
        return 2 * sum(map(is_number, cells.texts)) < values

    def take(
        self,
        indices: Iterable[int],
        *,
        drop_missing: bool | None = False,
        formats: Mapping[int, Format] = {},
        may_lack: Collection[int] = (),
    ) -> Taken:
        """Return these columns, typed by what they hold unless they have `formats`.

        Missing cells stay in the columns that `may_lack` them; any other bad cell is refused.
        `drop_missing` drops the rows of both. It is None for a caller that has no such option.
        """
        or_drop = "" if drop_missing is None else ", or leave such rows out with --drop-missing"
        indices = list(indices)
        self._check_names(indices)
        if self.ragged and not drop_missing:
            row = min(self.ragged)
            raise InputError(f"{self.place(row)}: {self.ragged[row]}{or_drop}")
        columns, gaps, bad = [], {}, np.zeros(len(self), dtype=bool)
        bad[list(self.ragged)] = True
        for index in indices:
            column = self.column(index, formats.get(index))
            columns.append(column)
            faulty = ~np.isfinite(column.values) if column.numeric else column.missing
            if not faulty.any():
                continue
            if index in may_lack and not drop_missing:
                faulty = faulty & ~column.missing
            if faulty.all() or (faulty.any() and not drop_missing):
                raise self._bad_cell(index, faulty, column, or_drop, settled=index in formats)
            if faulty.any():
                gaps[column.name] = int(faulty.sum())
                bad |= faulty
        if bad.all():
            raise InputError(f"{self.source}: --drop-missing leaves no row; --exclude the emptiest columns")
        return Taken(columns, np.arange(len(self)), 0, gaps).without(bad)

    def column(self, index: int, known: Format | None = None) -> Column:
        """Return a whole column, with its bad cells."""
        name, cells = self.names[index], self.cells[index]
        words = self._declared or NO_VALUE
        kind, codes, calendar = known or Format(kind_of(cells, words))
        if self.missing:
            codes = tuple(float(word) for word in self.missing if PLAIN.fullmatch(word))
        try:
            if kind == "dates":
                return as_dates(name, cells, words, calendar, self.dates)
            if kind == "numbers":
                return as_numbers(name, cells, words, codes, self.decimal, self.delimiter)
        except Unreadable as error:
            code, problem = error.args
            raise InputError(f'{self.place(cells.first_row(code))}: column "{name}" {problem}') from None
        if len(cells.rows) < len(self):  # some cells were parsed as numbers, and their spelling matters
            cells = text_cells([row[index] for row in self.rows()])
        return as_categories(name, cells, self._declared or NO_CATEGORY)

    @cached_property
    def _declared(self) -> set[str]:
        """The words that --missing declares, if it was given."""
        return set() if self.missing is None else {"", *map(folded, self.missing)}

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            found.setdefault(folded(name), []).append(index)
        return found

    def _check_names(self, indices: Sequence[int]) -> None:
        seen: dict[str, int] = {}
        for index in indices:
            if (first := seen.setdefault(self.names[index], index)) != index:
                raise self._named_twice(first, index)

    def _named_twice(self, first: int, second: int) -> InputError:
        return InputError(
            f'{self.source}: columns {first + 1} and {second + 1} are both called "{self.names[first]}"; '
            "rename one, or choose them by number"
        )

    def _bad_cell(self, index: int, faulty: Bools, column: Column, or_drop: str, settled: bool) -> InputError:
        """A column whose kind is `settled`, as by a model, cannot be left out or read in another way."""
        name, row = self.names[index], int(np.argmax(faulty))
        if self.is_empty(index):
            or_exclude = "" if settled else ", or --exclude it"
            return InputError(f'{self.source}: column "{name}" has no values; fill it{or_exclude}')
        value = tidy(self.cells[index].text_at(row))
        what = "a missing value" if column.missing[row] else f"not a {column.format.kind.removesuffix('s')}"
        problem, remedy = "is empty", "fill it in"
        if value:
            shown = value if len(value) <= 40 else f"{value[:39]}…"
            problem, remedy = f'holds "{shown}", which is {what}', "correct it"
        count = int(faulty.sum())
        if count < len(self):
            remedy += or_drop
        if count > 1:
            problem += f" (the first of {count:,} such cells)"
        may_choose = or_drop and not settled
        if may_choose and count > max(1, len(self) / 10):
            remedy += ", or the column with --exclude" if count < len(self) else ", or --exclude it"
        if may_choose and count > 1 and not column.missing[row]:
            remedy += "; or declare the word with --missing, or the column with --categories"
        elif self.in_file and or_drop and max(row, count) < 5 and folded(value) not in NO_NUMBER:
            remedy += "; if the table starts lower down, give --skip-rows"
        return InputError(f'{self.place(row)}: column "{name}" {problem}; {remedy}')
