"""From a user's files to training, validation and test rows, with an account of how they were read."""

import re
from collections import Counter
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from regcli.config.entries import Supplied
from regcli.config.errors import InputError
from regcli.config.fit import FitSettings
from regcli.fitting.schema import LARGEST, MISSING, Rows, Schema, Variable, class_of, value_of, with_y
from regcli.learners.estimator import Estimator, is_classifier
from regcli.learners.registry import learner_class
from regcli.tables.columns import Column, Format
from regcli.tables.read import read_sheet
from regcli.tables.sheet import Sheet, Taken
from regcli.tables.table import Bools, Floats, Ints
from regcli.tables.words import listed

# The names of identifiers, of row numbers and of individuals. A name only adds to what the values show.
_IDENTIFIER = re.compile(r"(?i:(?:.*[\W_])?(?:uu)?id|id[\W_].*|row[\W_]?names?|unnamed: ?0)|.*[a-z](?:Id|ID)")
_COUNTER = re.compile(
    r"(?i)|(?:.+[\W_])?(?:#|no\.?|nr\.?)|index|idx|key"
    r"|(?:row|line|obs|case|record|serial)s?(?:[\W_]?n[a-z]*\.?)?"
)
_INDIVIDUAL = re.compile(
    r"(?i)(?:subj(?:ect)?|patient|participant|person|individual|respondent|cust(?:omer)?|client|user|student"
    r"|employee|account|acct|e-?mail|animal|mouse|rat|chick|speaker|firm)"
    r"(?:[\W_]?(?:id|no\.?|nr|num|number|#|key|code|name))?"
)
# These names put rows in order wherever they stand, and those of other periods if the file is sorted by them.
_TIME = re.compile(r"(?i)t|time|timestamp|date|datetime|year")
_PERIOD = re.compile(
    r"(?i)t|datetime|(?:.*[\W_])?(?:time|timestamp|date|year|yr|quarter|month|week|day|hour|period)s?"
)
_FEW_ROWS = 8  # so few may count up, or all differ, by chance
_FEW_GROUPS = 5  # fewer give too few folds for a standard error
_MOST_CLASSES = 50  # the documented limit
_USE_IT, _GROUPS = "name it in --x to use it", "it groups the rows"
_LABELS = Format("categories")


@dataclass(frozen=True)
class Dataset:
    schema: Schema
    train: Rows
    validation: Rows | None
    test: Rows | None
    lines: Ints  # of the training rows, in the file or else in the arrays
    in_file: bool
    keys: list[Column]  # that name the groups of the training rows: --group, or else repeating identifiers
    time: Column | None  # that may put the rows in order
    left_out: dict[str, str]  # the reason, by column
    remarks: dict[str, str]  # on how a column's cells were read
    notes: list[str]
    warnings: list[str]

    @cached_property
    def classes(self) -> Ints | None:
        return class_of(self.train.y) if self.schema.target.levels else None

    @property
    def sets(self) -> dict[str, Rows]:
        sets = {"training": self.train, "validation": self.validation, "test": self.test}
        return {name: rows for name, rows in sets.items() if rows is not None}

    def place(self, row: int) -> str:
        return f"{'line' if self.in_file else 'row'} {self.lines[row]}"

    def without(self, names: list[str]) -> "Dataset | None":
        """Return the training and validation rows less some columns, if any input is left."""
        kept = np.array([each.name not in names for each in self.schema.inputs])
        if not (inputs := kept[self.schema.owners]).any():
            return None

        def fewer(rows: Rows) -> Rows:
            assert rows.origin
            taken = replace(
                rows.origin.taken, columns=list(compress(rows.origin.taken.columns, [*kept, True]))
            )
            return Rows(rows.x[:, inputs], rows.y, replace(rows.origin, taken=taken))

        schema = replace(self.schema, inputs=tuple(compress(self.schema.inputs, kept)))
        validation = fewer(self.validation) if self.validation else None
        return replace(self, schema=schema, train=fewer(self.train), validation=validation, test=None)


def read_dataset(settings: FitSettings, given: Mapping[str, Sheet]) -> Dataset:
    """`given` holds the sheets that are not read from the files of the settings, by the setting's key."""
    paths = {"file": settings.file, "validation": settings.validation, "test": settings.test}
    files = {key: path for key, path in paths.items() if path and key not in given}
    sheets = {key: read_sheet(path, **settings.reading) for key, path in files.items()}
    sheets |= {key: replace(sheet, dates=settings.dates) for key, sheet in given.items()}
    if "file" not in sheets:
        raise InputError("fit needs data; write regcli fit FILE, or set file in the config")
    if settings.split and "test" in sheets:
        raise InputError("--split and --test both give the test rows; use one of them")
    sheet = replace(sheets.pop("file"), missing=settings.missing or None)
    roles = _Roles(settings, sheet)
    taken = roles.take()
    *columns, y = taken.columns
    target = _target(y, settings, sheet, roles.target in roles.labels)
    trains = roles.trains()[taken.kept]
    training, testing, kept = np.flatnonzero(trains), np.flatnonzero(~trains), taken.kept[trains]
    trained = [column[training] for column in columns] if len(testing) else columns
    keys = {sheet.names[place] for place in roles.keys if place in roles.labels}
    inputs = tuple(_input(column, column.name in keys, settings.max_levels) for column in trained)
    schema = Schema(inputs, target, tuple(sheet.names), sheet.headed, settings.missing)
    if not schema.input_names:
        raise InputError(f"{sheet.source}: every input has only one value; name others with --x")
    schema.check_size(len(taken.kept), 1, schema.count(1))
    rows = schema.rows(sheet, taken)
    sets = {"train": rows[training], "test": rows[testing]} if len(testing) else {"train": rows}
    _check_y(sets["train"], target, sheet)
    fills = len(_estimators(settings)) < len(settings.learner)  # an estimator has a note of its own
    notes = [
        *roles.notes(),
        *taken.notes,
        *(_filled(columns) if fills else ()),
        *sheet.notes,
        *_lone_categories(columns, inputs),
    ]
    for key, other in sheets.items():
        more = schema.take(other, labelled=True, drop_missing=settings.drop_missing)
        sets[key] = schema.rows(other, more)
        notes += [*other.notes, *(f"{key} rows: {note}" for note in more.notes)]
    notes += [
        f"{key} rows: {note}"
        for key in sets
        if fills and key != "train"
        for note in schema.unknown(sets[key].x)
    ]
    return Dataset(
        schema,
        sets["train"],
        sets.get("validation"),
        sets.get("test"),
        lines=sheet.lines[kept],
        in_file=sheet.in_file,
        keys=[sheet.column(place, _LABELS)[kept] for place in roles.keys],
        time=_time(settings, sheet, trained, kept),
        left_out={sheet.names[place]: why for place, why in sorted(roles.unused.items())},
        remarks={column.name: column.note for column in taken.columns if column.note},
        notes=notes,
        warnings=list(_warnings(settings, columns, taken.dropped / len(sheet))),
    )


class _Roles:
    """Which column is y, which are inputs, and why each other one is not used."""

    def __init__(self, settings: FitSettings, sheet: Sheet) -> None:
        self.settings, self.sheet = settings, sheet
        self.labels = set(map(sheet.find, (*settings.categories, *sheet.categorical)))
        self.marker = sheet.find(_split(settings)[0]) if settings.split else None
        self.group = sheet.find(settings.group) if settings.group else None
        self.unused = unused = dict.fromkeys(map(sheet.find, settings.exclude), "excluded")
        named = dict.fromkeys(map(sheet.find, settings.x))
        # An estimator that comes with the user's own table is given all of its columns.
        self.as_given = bool(sheet.given) and any(
            isinstance(name, Supplied) for name in _estimators(settings)
        )
        if self.marker is not None:
            unused[self.marker] = "it splits the rows"
        grouping = set() if self.group is None else {self.group}
        unused |= {
            place: "empty" for place in self._free(named) if sheet.is_empty(place) and not self.as_given
        }
        remarks = {at for at in self._free(named) if at not in self.labels and sheet.is_remark(at)}
        self.target = self._target(self._free({*named, *remarks, *grouping}), named)
        wanted = {self.target, self.marker, *named, *map(sheet.find, settings.categories)}
        self.keys = list(grouping) or self._keys({self.target, self.marker})
        others = self._free({*named, self.target})
        if named:
            unused |= dict.fromkeys(set(others) - grouping, "not named by --x")
        elif not self.as_given:
            unused |= dict.fromkeys(
                remarks - {self.target, *self.keys}, "remarks, or text that most rows lack"
            )
            for place in self._free({*wanted, *self.keys}) if len(others) > 1 else ():
                if self._numbers_rows(place):
                    unused[place] = f"a label for each row; {_USE_IT}"
        # A key gets offsets from regcli's own learners. Any other learner would take it for a measurement.
        own_learners = all(kind and not kind.takes_inputs for kind in map(learner_class, settings.learner))
        for place in set(self.keys) - {*named, *unused}:
            if own_learners and not named:
                self.labels.add(place)
            elif place == self.group or not self.as_given:
                unused[place] = _GROUPS
        self.inputs = [place for place in named or others if place not in unused]
        if not self.inputs:
            raise InputError(
                f'{sheet.source}: no column is left from which to predict "{sheet.names[self.target]}"; '
                f"name the inputs with --x (the columns are {listed(sheet.names, 8)})"
            )

    def notes(self) -> Iterator[str]:
        """Point out the choices that a user may not expect."""
        names = self.sheet.names
        if self.sheet.header_guessed:
            yield f"the first row ({listed(names, 4)}) is read as names; if it is data, give --no-header"
        if self.settings.y is None and self.group is not None and self.group > self.target:
            yield (
                f'"{names[self.group]}" groups the rows, so the column to predict is "{names[self.target]}"; '
                "name another with --y"
            )

    def _free(self, but: Container[int | None]) -> list[int]:
        """Return the columns that are still in use, but for some."""
        return [at for at in range(len(self.sheet.names)) if at not in self.unused and at not in but]

    def trains(self) -> Bools:
        """Say which rows of the sheet train. Under --split, the others test."""
        if self.marker is None:
            return np.ones(len(self.sheet), bool)
        name, value = _split(self.settings)
        column = self.sheet.take([self.marker], formats={self.marker: _LABELS}).columns[0]
        cells, inverse = np.unique(column.values, return_inverse=True)
        matches = np.array([value_of(cell) == value_of(value) for cell in cells.tolist()])
        if matches.all() or not matches.any():
            raise InputError(
                f'--split: {"every" if matches.any() else "no"} row has "{value}" in column "{name}", which '
                f"holds {listed(cells.tolist(), 8)}; give the value that marks the training rows"
            )
        return np.asarray(matches[inverse])

    def take(self) -> Taken:
        """Read the inputs and y. Text in which most rows have a value of their own is no input after all."""
        formats = dict.fromkeys(self.labels - {self.target}, _LABELS)
        drop = self.settings.drop_missing
        while True:
            places = [*self.inputs, self.target]
            taken = self.sheet.take(places, drop_missing=drop, formats=formats, may_lack={*places})
            most = max(_FEW_ROWS, 0.6 * len(taken.kept))
            names = [
                place
                for place, column in zip(self.inputs, taken.columns, strict=False)
                if not column.numeric and place not in formats and len(set(column.values.tolist())) >= most
            ]
            if self.settings.x or self.as_given or not names:
                return with_y(taken, self.sheet)
            if names == self.inputs:
                labels = listed([f'"{self.sheet.names[place]}"' for place in names], 4)
                raise InputError(
                    f"{self.sheet.source}: the only input, {labels}, is text that differs in all or most "
                    "rows, so it cannot predict a new row; write it as numbers or as dates such as "
                    "2024-03, or name it in --x to use it anyway"
                )
            self.unused |= dict.fromkeys(names, f"a label for each row; {_USE_IT}")
            self.inputs = [place for place in self.inputs if place not in names]

    def _target(self, data: list[int], named: Container[int]) -> int:
        sheet, name = self.sheet, self.settings.y
        if name is None and not data:
            raise InputError(f"{sheet.source}: no column is left to predict; name one with --y")
        target = data[-1] if name is None else sheet.find(name)
        if target in named or target in self.unused or target == self.group:
            reason = self.unused.get(target, _GROUPS if target == self.group else "named by --x")
            raise InputError(f'--y: "{sheet.names[target]}" cannot be predicted ({reason}); name another')
        return target

    def _keys(self, but: Container[int | None]) -> list[int]:
        """Return the columns whose names say whom a row is about, and whose labels repeat."""
        found = {}
        for place, name in enumerate(self.sheet.names):
            if place not in but and (_IDENTIFIER.fullmatch(name) or _INDIVIDUAL.fullmatch(name)):
                column, numbers = self.sheet.column(place, _LABELS), self.sheet.cells[place].plain
                count = len(np.unique(column.values[~column.missing]))
                if _FEW_GROUPS <= count < np.count_nonzero(~column.missing) and not (numbers % 1 > 0).any():
                    found[place] = count
        return sorted(found, key=found.__getitem__)

    def _numbers_rows(self, place: int) -> bool:
        """Say whether a column is named like an identifier, and has a whole number of its own in each row."""
        name = "" if self.sheet.headed and place in self.sheet.unnamed else self.sheet.names[place]
        if not any(pattern.fullmatch(name) for pattern in (_IDENTIFIER, _INDIVIDUAL, _COUNTER)):
            return False
        column = self.sheet.take([place], drop_missing=True).columns[0]
        values = column.values
        whole = not column.numeric or not (column.values.astype(float) % 1).any()
        return whole and column.format.kind != "dates" and len(np.unique(values)) == len(values)


def _estimators(settings: FitSettings) -> list[str]:
    return [name for name in settings.learner if learner_class(name) is Estimator]


def _time(settings: FitSettings, sheet: Sheet, inputs: list[Column], kept: Ints) -> Column | None:
    """Return the column of --time, or else the first input of dates, or else one that is named for time."""
    if settings.time:
        place = sheet.find(settings.time)
        column = sheet.take([place], may_lack=[place], drop_missing=None).columns[0]
        if not column.numeric:
            raise InputError(f'--time: column "{column.name}" holds text; name one of dates or numbers')
        return column[kept]
    found = [column for column in inputs if column.format.kind == "dates"]
    for column in inputs:
        named = column.numeric and _PERIOD.fullmatch(column.name)
        if named and (_TIME.fullmatch(column.name) or is_sorted(column.values)):
            found.append(column)
    return next((column for column in found if len(np.unique(column.values)) >= _FEW_GROUPS), None)


def is_sorted(values: Floats | NDArray[np.str_]) -> bool:
    steps = np.diff(values)
    return not ((steps < 0).any() and (steps > 0).any())


def _warnings(settings: FitSettings, inputs: list[Column], dropped: float) -> Iterator[str]:
    for column in filter(_counts_rows, [] if settings.x or len(inputs) == 1 else inputs):
        yield (
            f'column "{column.name}" counts the rows and is used as an input; if it is only a row number, '
            "leave it out with --exclude"
        )
    if dropped > 0.5 and settings.drop_missing:
        yield "--drop-missing dropped most of the rows; leave it out to have missing inputs filled in"


def _counts_rows(column: Column) -> bool:
    values = column.values
    starts_so = column.format.kind == "numbers" and len(values) >= _FEW_ROWS and values[1] == values[0] + 1
    return bool(starts_so and not _PERIOD.fullmatch(column.name) and (np.diff(values) == 1).all())


def _filled(inputs: list[Column]) -> Iterator[str]:
    gappy = [each for each in inputs if np.count_nonzero(each.missing)]
    ways = {True: "the mean inside each fold, with an indicator", False: "a category of their own"}
    for numeric, what in ways.items():
        if counts := [f"{each.name} ({each.missing.sum():,})" for each in gappy if each.numeric == numeric]:
            yield f"missing cells of {listed(counts, 4)} get {what}"


def _lone_categories(columns: list[Column], inputs: tuple[Variable, ...]) -> Iterator[str]:
    """A category of one row is often a slip of typing, and is always fitted by that row alone."""
    for column in compress(columns, (each.has_indicators for each in inputs)):
        counts = Counter(column.values[~column.missing].tolist())
        if lone := [f'"{level}"' for level, count in counts.items() if count == 1]:
            verb = "occurs" if len(lone) == 1 else "each occur"
            yield f'in column "{column.name}", {listed(lone, 4)} {verb} in only one row'


def _input(column: Column, is_key: bool, max_levels: int) -> Variable:
    if column.numeric:
        return Variable.of_numbers(column)
    levels = _levels(column) + ((MISSING,) if column.missing.any() else ())
    return Variable(column.name, levels, pooled=is_key or len(levels) > max_levels, optional=is_key)


def _levels(column: Column) -> tuple[str, ...]:
    levels = set(column.values[~column.missing].tolist())
    return tuple(sorted(levels, key=lambda level: (level.casefold(), level)))


def _target(column: Column, settings: FitSettings, sheet: Sheet, declared: bool) -> Variable:
    place = f'{sheet.source}: column "{column.name}"'
    if column.format.kind == "dates" or (not column.numeric and settings.task == "regression"):
        what = "dates" if column.numeric else f"text ({listed(_levels(column), 5)})"
        raise InputError(f"{place} holds {what}, and not numbers to predict; name another column with --y")
    target = Variable(column.name, codes=column.format.codes or ())
    asked = settings.loss == "logistic" or settings.score == "error-rate"
    asked |= bool(settings.positive or settings.class_weight)
    asked |= any(map(is_classifier, _estimators(settings)))
    if column.numeric and not asked and settings.task != "classification":
        two = ((column.values == column.values.min()) | (column.values == column.values.max())).all()
        regressors = len(_estimators(settings)) == len(settings.learner)
        if settings.task == "regression" or regressors or not (declared or two):
            return target
    levels = tuple(np.unique(column.values).tolist()) if column.numeric else _levels(column)
    if len(levels) > max(2, min(_MOST_CLASSES, len(column.values) / 2)):
        raise InputError(
            f"{place} has {len(levels):,} different values in {len(column.values):,} rows, too many "
            f"for classes{' (which these settings ask for)' if asked else ''}; name another column with --y"
        )
    target = replace(target, levels=levels)
    if settings.positive is None:
        return target
    matches = [value_of(level) == value_of(settings.positive) for level in levels]
    if len(levels) != 2 or not any(matches):
        raise InputError(
            f'--positive: "{settings.positive}" is not one of two classes; '
            f"{column.name} has {listed(target.labels, 8)}"
        )
    return replace(target, levels=levels[::-1] if matches[0] else levels)


def _check_y(train: Rows, target: Variable, sheet: Sheet) -> None:
    place = f'{sheet.source}: column "{target.name}"'
    if len(train) < 2 or (train.y == train.y[0]).all():
        raise InputError(
            f"{place} has the same value in every training row, so there is nothing to predict; "
            "add rows, or name another column with --y"
        )
    if not 1 / LARGEST < (largest := np.abs(train.y).max()) < LARGEST:
        raise InputError(f"{place} reaches {largest:g}, whose square float64 lacks; change its unit")


def _split(settings: FitSettings) -> tuple[str, str]:
    name, sign, value = (part.strip() for part in (settings.split or "").partition("="))
    if not (name and sign and value):
        raise InputError(f'--split: "{settings.split}" is not COLUMN=VALUE; write, say, train=T')
    return name, value
