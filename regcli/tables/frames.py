"""Arrays and data frames as a `Sheet`, so that they pass the same checks as a file.

The frames of pandas, polars, pyarrow and others are read through narwhals.
"""

import csv
import io
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray

from regcli.config.errors import InputError
from regcli.tables.cells import Cells, Store, text_cells
from regcli.tables.saved import guard
from regcli.tables.sheet import Given, Sheet
from regcli.tables.spelling import QUOTED_NA, folded, tidy

_BLOCK_ROWS = 4096
_MOST_SPARSE_CELLS = 50_000_000  # 400 MB for each dense copy
# A frame has missing values of its own, so its "NA" is text.
_SPELLINGS = {"nan": "", "NaT": "", "<NA>": "", "NA": QUOTED_NA}


def sheet_of(data: Any, source: str = "X", target: Any = None, name: str = "y") -> Sheet:
    """Read a data frame, a dict of columns or an array, and put `target` after them under this `name`.

    Columns without labels are x1, x2, …, and are matched by position. Series are matched by their index.
    """
    data = _collected(data)
    columns, headed = _columns(data, source)
    if target is not None:
        if folded(name) in map(folded, columns):
            raise InputError(
                f'{source}: it has a column "{name}", as y is called; drop it, or give y="{name}"'
            )
        columns[name] = target
    index = next((each.index for each in columns.values() if nw.dependencies.is_pandas_series(each)), None)
    columns = {key: _aligned(each, index, key) for key, each in columns.items()}
    arrays = [_column(each, key, source) for key, each in columns.items()]
    lengths = dict(zip(map(len, arrays), columns, strict=True))
    if len(lengths) > 1:
        found = " but ".join(f'"{name}" has {length:,}' for length, name in list(lengths.items())[:2])
        raise InputError(f"{source}: {found} rows; give every column the same number")
    if not any(lengths):
        raise InputError(f"{source}: there are no rows of data")
    return Sheet(
        source=source,
        names=tuple(map(tidy, columns)),
        headed=headed,
        lines=np.arange(1, max(lengths) + 1),
        cells=list(map(_cells, arrays)),
        rows=partial(_rows, arrays),
        given=Given(data, list(columns.values())),
        categorical=tuple(tidy(key) for key, each in columns.items() if _is_categorical(each)),
    )


def sheet_with(inputs: Any, target: Any) -> tuple[Sheet, str | None]:
    """Return the sheet of `regcli.fit(X, y)` and, if `y` named a column of `X`, that name."""
    if target is None or isinstance(target, str):
        return replace(sheet_of(inputs), headed=True), target
    name = getattr(target, "name", None)
    name = name if isinstance(name, str) and name.strip() else "y"
    return replace(sheet_of(inputs, "X", target, name), headed=True), None


def sheet_like(data: Any, training: Sheet, source: str, y: str | None = None) -> Sheet:
    """Return test or validation rows, given as a frame with y among its columns, or as a pair (X, y)."""
    if isinstance(data, tuple) and len(data) == 2:
        at = training.find(y) if y else len(training.names) - 1
        sheet = sheet_of(data[0], source, data[1], training.names[at])
        names = (*training.names[:at], *training.names[at + 1 :], training.names[at])
    else:
        sheet, names = sheet_of(data, source), training.names
    if sheet.headed:
        return sheet
    if len(names) != len(sheet.names):
        raise InputError(f"{source}: it has {len(sheet.names)} columns with y; give {len(names)}, as for X")
    return replace(sheet, names=names, headed=True)


def sheet_text(sheet: Sheet) -> str:
    """Return a CSV file that reads as this sheet does."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(guard, sheet.names))
    writer.writerows(map(guard, row) for row in sheet.rows())
    return text.getvalue().replace(QUOTED_NA, '"NA"')


def _collected(data: Any) -> Any:
    """Return the rows of a lazy frame, or any other data as they are."""
    if nw.dependencies.is_pandas_dataframe(data):  # narwhals would refuse repeated names in its own words
        return data
    frame = nw.from_native(data, pass_through=True)
    return frame.collect().to_native() if isinstance(frame, nw.LazyFrame) else data


def _columns(data: Any, source: str) -> tuple[dict[str, Any], bool]:
    """Return the columns by name, and whether the names are the data's own."""
    if nw.dependencies.is_into_dataframe(data):
        try:
            data = {series.name: series.to_native() for series in nw.from_native(data).iter_columns()}
        except nw.exceptions.DuplicateError:
            raise InputError(f"{source}: two columns have the same name; rename one") from None
    if isinstance(data, Mapping):
        if set(data) != set(range(len(data))):
            return {str(name): column for name, column in data.items()}, True
        columns = [data[at] for at in range(len(data))]
    elif (array := _array(data, source)).ndim == 2:
        columns = list(array.T)
    elif array.ndim == 1:
        name = getattr(data, "name", None)
        return {name if isinstance(name, str) else "x1": data}, False
    else:
        raise InputError(
            f"{source}: it has the shape {array.shape}; give one row a point and one column an input"
        )
    return {f"x{number}": column for number, column in enumerate(columns, 1)}, False


def _aligned(values: Any, index: Any, name: str) -> Any:
    """Put a pandas Series in the order of the `index`. One of another length is refused later."""
    if not hasattr(values, "reindex") or index is None:
        return values
    if values.index.equals(index) or len(values) != len(index):
        return values
    if not (index.is_unique and index.isin(values.index).all()):
        raise InputError(
            f'"{name}" and the other columns have different indexes, so their rows cannot be paired; '
            "give them one index, or pair them by position with .to_numpy()"
        )
    return values.reindex(index)


def _is_categorical(values: Any) -> bool:
    if not nw.dependencies.is_into_series(values):
        return False
    return nw.from_native(values, series_only=True).dtype in (nw.Categorical, nw.Enum)


def _array(values: Any, name: str) -> NDArray[Any]:
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, values.data)
    if hasattr(values, "toarray"):  # one of SciPy's sparse matrices
        if np.prod(values.shape) > _MOST_SPARSE_CELLS:
            raise InputError(
                f"{name}: a sparse matrix may have up to {_MOST_SPARSE_CELLS:,} cells, zeros included, and "
                f"this one has the shape {values.shape}; give fewer rows or columns"
            )
        values = values.toarray()
    try:
        return np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name}: its rows differ in length; give a rectangular array") from error


def _column(values: Any, name: str, source: str) -> NDArray[Any]:
    """Return a copy, as numbers or as the text that a file would hold."""
    if _is_categorical(values):  # pyarrow's own conversion gives a missing cell the value of a category
        values = np.array(nw.from_native(values, series_only=True).to_list(), dtype=object)
    array = _array(values, name)
    if array.ndim != 1 and array.shape[1:] != (1,):
        raise InputError(f'{source}: "{name}" has the shape {array.shape}; give one value a row')
    if array.dtype.kind in "cm":
        raise InputError(f'{source}: "{name}" has the type {array.dtype}; turn it into real numbers')
    array = array.reshape(-1)
    if array.dtype.kind in "fiub":
        return array.astype(float if array.dtype.kind == "f" else np.int64)
    texts = ("" if cell is None else str(cell) for cell in array)
    return np.array([_SPELLINGS.get(text, text) for text in texts], dtype=object)


def _cells(array: NDArray[Any]) -> Cells:
    if array.dtype == object:
        return text_cells(array.tolist())
    store = Store(numeric=True)
    store.add_numbers(array.astype(float, copy=False), lambda row: _text(array[row]))
    return store.cells()


def _text(cell: object) -> str:
    return str(cell) if cell == cell else ""  # only NaN differs from itself


def _rows(arrays: list[NDArray[Any]]) -> Iterator[list[str]]:
    for start in range(0, len(arrays[0]), _BLOCK_ROWS):
        block = [map(_text, array[start : start + _BLOCK_ROWS].tolist()) for array in arrays]
        yield from map(list, zip(*block, strict=True))
