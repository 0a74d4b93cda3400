"""Opening a user's file, and splitting its lines into cells."""

import csv
import io
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from regcli.config.errors import InputError
from regcli.tables.words import shown_path

SPACES = " "  # as a delimiter: any run of spaces and tabs

_PACKED = (".gz", ".zip", ".bz2", ".xz", ".zst")
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers")
_OTHER_FORMATS = (".parquet", ".feather", ".npy", ".npz", ".mat", ".sav", ".rds", ".pkl", ".json", ".jsonl")
_COMMENT = re.compile(r"\s*#(?:$|[\s#]|[^\d\s]+\s)")
_RULE = re.compile(r"[-=_+|:\s]*[-=_]{3}[-=_+|:\s]*|```\w*")


class Record(NamedTuple):
    line: int  # where it starts, from 1
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell.strip() for cell in self.cells if cell.strip()]

    @property
    def below(self) -> int:
        """The line after it; a quoted cell may take several."""
        return self.line + 1 + "".join(self.cells).count("\n")

    def is_blank(self) -> bool:
        """Say whether the cells are empty, or only draw a line such as Markdown's |---|---|."""
        text = "".join(self.cells).strip(" \t\xa0\x1a")
        return not text or _RULE.fullmatch(text) is not None

    def is_comment(self) -> bool:
        """Say whether the line starts with #, but not with a value such as #N/A, #12 or #ff0000."""
        return _COMMENT.match(self.cells[0]) is not None


class TextFile:
    def __init__(self, path: Path, encoding: str) -> None:
        self.path, self.encoding, self.name = path, encoding, shown_path(path)
        if (ending := path.suffix.lower()) in _PACKED + _WORKBOOKS + _OTHER_FORMATS:
            remedy = "unpack it first" if ending in _PACKED else "save it as CSV"
            raise InputError(f"{self.name}: regcli does not read {ending} files; {remedy}")
        try:
            "".encode(encoding)
        except LookupError:
            raise InputError(f'--encoding: "{encoding}" is unknown; try utf-8, cp1252 or utf-16') from None

    @contextmanager
    def lines(self, first: int) -> Iterator[TextIO]:
        """Open the file at a line, counted from 1."""
        try:
            source = self.path.open("rb") if self._piped is None else io.BytesIO(self._piped)
            with io.TextIOWrapper(source, self.encoding) as file:
                for _ in islice(file, first - 1):
                    pass
                yield file
        except UnicodeError as error:
            raise InputError(
                f"{self.name}: this is not {self.encoding.removesuffix('-sig')} text; save it as CSV in "
                "UTF-8, or name its encoding, such as --encoding cp1252 or --encoding utf-16"
            ) from error
        except (FileNotFoundError, IsADirectoryError, PermissionError, NotADirectoryError) as error:
            raise InputError(f"{self.name}: {error.strerror}") from error

    def long_cell(self, line: int) -> InputError:
        return InputError(
            f"{self.name}:{line}: a cell is longer than the limit of {csv.field_size_limit():,} characters; "
            "shorten it, or remove its column"
        )

    @cached_property
    def _piped(self) -> bytes | None:
        """A table is read in several passes, so what can be read only once is kept."""
        if self.path.as_posix() in ("-", "/dev/stdin"):
            return sys.stdin.buffer.read() if sys.stdin else b""
        is_regular = self.path.is_file() and not self.path.is_relative_to("/dev")
        return None if is_regular else self.path.read_bytes()


def cell_reader(lines: Iterable[str], delimiter: str, strict: bool = False) -> Any:
    """Return a `csv.reader` of these lines, which may be padded around their cells and quotes."""
    if delimiter == SPACES:
        lines = (" ".join(line.split()) + "\n" for line in lines)
    else:
        padding = re.compile(rf'(?<=[^"{delimiter} ]") +(?=[{delimiter}\n]|$)')
        lines = (padding.sub("", line) if '" ' in line else line for line in lines)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def records(lines: Iterable[str], delimiter: str, first: int) -> Iterator[Record]:
    """Split lines, of which the first has the number `first`, as far as they can be split."""
    reader, line = cell_reader(lines, delimiter), first
    with suppress(csv.Error):
        for cells in reader:
            yield Record(line, cells)
            line = first + reader.line_num
