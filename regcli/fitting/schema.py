"""How a file's columns become numbers, and how the same columns are found in another file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from regcli.config.errors import InputError
from regcli.config.fit import DateOrder
from regcli.fitting.terms import Monomial, Terms
from regcli.tables.columns import TRUTH, Column, Format, Kind
from regcli.tables.dates import Calendar
from regcli.tables.sheet import Sheet, Taken
from regcli.tables.spelling import PLAIN, STATA_MISSING
from regcli.tables.table import Floats, Ints
from regcli.tables.words import counted, listed

MISSING = "(missing)"  # the level of a category's missing cells
LARGEST = 1e140  # of a value, so that sums of squares and their multiples stay within float64's 1e308

# The documented limits. MOST_CELLS take 1.6 GB, and the SVD of each fold grows as the rank cubed.
MOST_DEGREE, MOST_TERMS, MOST_CELLS, MOST_RANK = 50, 25_000, 200_000_000, 2_500


def pieces(rows: int, width: int, fewest: int = 256) -> list[slice]:
    """Cut rows into pieces of about 256 kB, which stay in the cache."""
    step = max(2**15 // width, fewest)
    return [slice(start, start + step) for start in range(0, rows, step)]


def sample(rows: int, most: int) -> Ints:
    """Draw rows at random, since an even stride can fall in step with the file, but always the same."""
    return np.random.default_rng(0).choice(rows, min(rows, most), replace=False)


@dataclass(frozen=True)
class Origin:
    """Where rows came from, so that a user's estimator can be given them as they were."""

    sheet: Sheet
    taken: Taken  # the inputs, and then y if it was read
    at: Ints  # places among the rows that were taken

    @classmethod
    def of(cls, sheet: Sheet, taken: Taken) -> "Origin":
        return cls(sheet, taken, np.arange(len(taken.kept)))


@dataclass(frozen=True)
class Rows:
    x: Floats  # (rows, inputs), in the file's units; NaN where missing
    y: Floats  # (rows, outputs); ±1 for two classes, and for more a column of ±1 for each
    origin: Origin | None = None

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Ints | slice) -> "Rows":
        origin = self.origin and replace(self.origin, at=self.origin.at[rows])
        if isinstance(rows, slice):
            return Rows(self.x[rows], self.y[rows], origin)
        return Rows(self.x.take(rows, axis=0), self.y.take(rows, axis=0), origin)


def class_of(signal: Floats) -> Ints:
    """Return the place among y's levels, for (…, outputs). A signal of exactly 0 is negative."""
    return (signal[..., 0] > 0).astype(np.intp) if signal.shape[-1] == 1 else signal.argmax(axis=-1)


@dataclass(frozen=True)
class Variable:
    """A column of numbers or dates, or one of a few levels, of which the first is the baseline."""

    name: str
    levels: tuple[str, ...] | tuple[float, ...] = ()
    dates: bool = False
    day_first: bool | None = None
    codes: tuple[float, ...] = ()  # numbers that stand for a missing value
    gaps: bool = False  # whether it has an indicator of missing values
    year_first: bool = False
    # Two-digit years fall in the hundred years from this one. Version 0.2.0 saved none, and used these.
    first_year: int = 1977
    pooled: bool = False  # whether each of its values has an offset
    optional: bool = False  # whether a further file may lack it; its rows then have new values

    @classmethod
    def of_numbers(cls, column: Column) -> "Variable":
        """Return the variable that reads other files as this column of numbers or dates was read."""
        kind, codes, (order, first_year) = column.format
        return cls(
            column.name,
            dates=kind == "dates",
            day_first=None if order is None else order == "dmy",
            codes=codes or (),
            gaps=bool(column.missing.any()),
            year_first=order == "ymd",
            first_year=first_year or cls.first_year,
        )

    @property
    def format(self) -> Format:
        orders: dict[bool | None, DateOrder] = {True: "dmy", False: "ymd" if self.year_first else "mdy"}
        return Format(self.kind, self.codes, Calendar(orders.get(self.day_first), self.first_year))

    @property
    def is_text(self) -> bool:
        return bool(self.levels) and isinstance(self.levels[0], str)

    @property
    def is_label(self) -> bool:
        """Whether it has offsets in place of terms. Its one input is then the place of the level."""
        return self.pooled and bool(self.levels)

    @property
    def has_indicators(self) -> bool:
        return bool(self.levels) and not self.pooled

    @property
    def kind(self) -> Kind:
        return "categories" if self.is_text else "dates" if self.dates else "numbers"

    @property
    def input_names(self) -> list[str]:
        return [f"{self.name}={level}" for level in self.levels[1:]] if self.has_indicators else [self.name]

    @property
    def labels(self) -> list[str]:
        return [each if isinstance(each, str) else repr(each).removesuffix(".0") for each in self.levels]

    def places(self, column: Column) -> Ints:
        """Return the place of each cell among the levels, or −1."""
        levels: Sequence[str | float] = self.levels
        # "01" and "1" may both be levels, so a cell is taken for a number only if its spelling is new.
        known = {key(level): at for key in (value_of, _key) for at, level in enumerate(levels)}
        values, inverse = np.unique(column.values, return_inverse=True)
        found = [known.get(_key(value), known.get(value_of(value), -1)) for value in values.tolist()]
        places: Ints = np.array(found, np.intp)[inverse]
        if MISSING in known:
            # In a model saved by 0.2.0, Stata's missing codes may be levels of their own.
            own_level = np.isin(values, STATA_MISSING)[inverse] & (places >= 0)
            places[column.missing & ~own_level] = known[MISSING]
        return places


@dataclass(frozen=True)
class Schema:
    """The inputs are the numbers and the categories' indicators, then the indicators of missing values."""

    inputs: tuple[Variable, ...]
    target: Variable  # with levels for classes; of two, the second is positive
    columns: tuple[str, ...]  # all the names in the training file, for files that have no header
    headed: bool
    missing: tuple[str, ...] = ()  # the setting

    @cached_property
    def input_names(self) -> list[str]:
        names = [name for variable in self.inputs for name in variable.input_names]
        return names + [f"{variable.name}={MISSING}" for variable in self.inputs if variable.gaps]

    @cached_property
    def spans(self) -> list[slice]:
        """The inputs of each variable."""
        ends = np.cumsum([0, *(len(each.input_names) for each in self.inputs)]).tolist()
        return list(map(slice, ends, ends[1:]))

    @cached_property
    def categories(self) -> list[slice]:
        return [span for each, span in zip(self.inputs, self.spans, strict=True) if each.has_indicators]

    @cached_property
    def owners(self) -> Ints:
        """The variable of each input."""
        owners = np.repeat(np.arange(len(self.spans)), [span.stop - span.start for span in self.spans])
        return np.concatenate([owners, np.flatnonzero([each.gaps for each in self.inputs])])

    @cached_property
    def numbers(self) -> Ints:
        """The inputs that are numbers or dates."""
        return np.array([span.start for span in self.spans])[[not each.levels for each in self.inputs]]

    @cached_property
    def pooled(self) -> Ints:
        """The inputs whose values have offsets."""
        return np.array([span.start for span in self.spans])[[each.pooled for each in self.inputs]]

    @property
    def has_terms(self) -> bool:
        return len(self.input_names) > sum(each.is_label for each in self.inputs)

    @cached_property
    def gaps(self) -> Ints:
        """The inputs that have an indicator of missing values."""
        return np.array([span.start for span in self.spans])[[each.gaps for each in self.inputs]]

    @cached_property
    def partners(self) -> Ints:
        """For each input but those indicators, the first input by which it may be multiplied.

        A level's powers are itself, and its products with the other levels of its category are 0.
        """
        partners = np.arange(self.spans[-1].stop)
        for span in self.categories:
            partners[span] = span.stop
        return partners

    @property
    def outputs(self) -> int:
        return len(self.target.levels) if len(self.target.levels) > 2 else 1

    @property
    def is_curve(self) -> bool:
        return len(self.inputs) == len(self.numbers) == 1

    def terms(self, degree: int, products: Sequence[Monomial] = ()) -> Terms:
        return Terms.up_to(degree, self.partners, len(self.input_names), products)

    def count(self, degree: int) -> int:
        """Count the terms without building them: p numbers have C(p + d, d) monomials up to degree d."""
        ways = [1] + [0] * degree  # to multiply levels of k different categories
        for span in self.categories:
            ways[1:] = [here + (span.stop - span.start) * fewer for fewer, here in pairwise(ways)]
        p = len(self.numbers)
        products = sum(each * math.comb(p + degree - k, p) for k, each in enumerate(ways))
        return products + (len(self.gaps) if degree else 0)

    def take(self, sheet: Sheet, labelled: bool, drop_missing: bool | None, fill: bool = True) -> Taken:
        """Read the inputs, and then y if `labelled`, as the kinds that they were in training."""
        names = set(map(_key, sheet.names))
        absent = [
            each for each in self.inputs if each.optional and sheet.headed and _key(each.name) not in names
        ]
        variables = [each for each in self.inputs if each not in absent] + ([self.target] if labelled else [])
        places = self._find(sheet, [variable.name for variable in variables])
        formats = {at: variable.format for at, variable in zip(places, variables, strict=True)}
        sheet, may_lack = replace(sheet, missing=self.missing or None), set(places if fill else ())
        taken = sheet.take(places, drop_missing=drop_missing, formats=formats, may_lack=may_lack)
        for each in absent:
            blank = np.full(len(taken.kept), "")
            taken.columns.insert(self.inputs.index(each), Column(each.name, blank, blank == "", each.format))
        return with_y(taken, sheet) if labelled else taken

    def x(self, taken: Taken) -> Floats:
        """The indicators of a category that training did not see are missing."""
        x = np.empty((len(taken.kept), len(self.input_names)))
        found = list(zip(self.inputs, self.spans, taken.columns, strict=False))
        numbers = [(span.start, column.values) for variable, span, column in found if not variable.levels]
        for piece in pieces(len(x), 16):
            for at, values in numbers:
                x[piece, at] = values[piece]
        for variable, span, column in found:
            if variable.levels:
                places = variable.places(column)
                x[:, span] = (
                    places[:, None]
                    if variable.pooled
                    else places[:, None] == np.arange(1, len(variable.levels))
                )
                x[places < 0, span] = np.nan
        x[:, len(self.partners) :] = np.isnan(x[:, self.gaps])
        return x

    def rows(self, sheet: Sheet, taken: Taken) -> Rows:
        column, levels = taken.columns[-1], len(self.target.levels)
        origin = Origin.of(sheet, taken)
        if not levels:
            return Rows(self.x(taken), np.array(column.values, float)[:, None], origin)
        places = self.target.places(column)
        if places[row := int(places.argmin())] < 0:
            raise InputError(
                f'{sheet.place(taken.kept[row])}: "{column.values[row]}" in column "{column.name}" '
                f"was not in the training data, which had {listed(self.target.labels, 8)}; "
                "correct or remove the row"
            )
        signs = np.where(places[:, None] == np.arange(levels - self.outputs, levels), 1.0, -1.0)
        return Rows(self.x(taken), signs, origin)

    def unknown(self, x: Floats) -> list[str]:
        """Count the cells for which the training rows' average stands in."""
        counts, notes = np.isnan(x).sum(axis=0), []
        for is_text, what in (True, "a category that training did not see"), (False, "a missing value"):
            found = [
                f"{each.name} ({counted(int(counts[span.start]), 'row')})"
                for each, span in zip(self.inputs, self.spans, strict=True)
                if each.is_text == is_text and span.start < span.stop and counts[span.start]
            ]
            if found:
                notes.append(f"{what} is scored as the average, in {listed(found, 4)}")
        return notes

    def check_size(self, rows: int, degree: int, terms: int) -> None:
        """Refuse what is too large to fit, before it is built."""
        if degree > MOST_DEGREE:
            raise InputError(f"--degree: {degree} is past the limit of {MOST_DEGREE} for a fit; lower it")
        sizes = {
            "terms": (terms, MOST_TERMS),
            "rows × terms": (rows * terms, MOST_CELLS),
            "the smaller of rows and terms": (min(rows, terms), MOST_RANK),
        }
        for what, (size, limit) in sizes.items():
            if size > limit:
                remedy = "lower --degree, or use" if degree > 1 else "use"
                widest = max(self.inputs, key=lambda each: len(each.input_names))
                cause = f' (column "{widest.name}" has {len(widest.levels):,} categories)'
                cause = cause if widest.has_indicators else ""
                raise InputError(
                    f"degree {degree} makes {terms:,} terms{cause} on {rows:,} "
                    f"rows, and the limit for {what} is {limit:,}; {remedy} fewer inputs (--x, --exclude)"
                )

    def _find(self, sheet: Sheet, names: list[str]) -> list[int]:
        """Match by name; where either file has no header, by position."""
        places = {_key(name): at for at, name in enumerate(sheet.names)}
        places |= {name: at for at, name in enumerate(sheet.names)}
        lacking = [name for name in names if name not in places and _key(name) not in places]
        if sheet.headed and not lacking:
            return [places[name if name in places else _key(name)] for name in names]
        if sheet.headed and self.headed:
            or_no_header = ", or give --no-header if these are data" if sheet.header_guessed else ""
            raise InputError(
                f'{sheet.source}: the model needs a column "{lacking[0]}", but the columns are '
                f"{listed(sheet.names, 8)}; add or rename one{or_no_header}"
            )
        if sheet.header_guessed and len(lacking) == len(names):
            raise InputError(
                f"{sheet.source}: its first row ({listed(sheet.names, 8)}) could be names or data; "
                "say which with --header or --no-header"
            )
        without_y = [name for name in self.columns if name != self.target.name or name in names]
        for layout in (self.columns, without_y, names):
            if len(layout) == len(sheet.names):
                places = {name: place for place, name in enumerate(layout)}
                return [places[name] for name in names]
        raise InputError(
            f"{sheet.source}: its {len(sheet.names)} columns cannot be matched by name or by position; "
            f"give the {len(names)} that the model needs, in this order: {listed(names, 8)}"
        )


def with_y(taken: Taken, sheet: Sheet) -> Taken:
    """Drop the rows whose last column is missing."""
    y = taken.columns[-1]
    if y.missing.all():
        raise InputError(f'{sheet.source}: column "{y.name}" has no values; fill it, or give another --y')
    gaps = {y.name: int(y.missing.sum())} if y.missing.any() else {}
    return replace(taken, gaps=taken.gaps | gaps).without(y.missing)


def value_of(label: str | float) -> str | float:
    """Return a key under which 1, "1.0" and "True" are one."""
    key = _key(label)
    return key if not isinstance(key, str) else float(key) if PLAIN.fullmatch(key) else TRUTH.get(key, key)


def _key(value: str | float) -> str | float:
    return " ".join(value.split()).casefold() if isinstance(value, str) else value
