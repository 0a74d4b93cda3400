"""The layout of a user's file, learnt from its head."""

from dataclasses import dataclass

from regcli.config.errors import InputError
from regcli.tables.delimiter import Split, best_split
from regcli.tables.header import find_top
from regcli.tables.records import Record, TextFile
from regcli.tables.spelling import NO_NUMBER, PLAIN, SWAP_MARKS, folded

_HEAD_LINES = 300
_HEAD_CHARACTERS = 1 << 16
_LEAST_LINES = 12  # however long they are


@dataclass(frozen=True)
class Layout:
    delimiter: str
    decimal: str | None  # None: the head does not show which mark it is
    width: int
    start: int  # the first line below the header
    header: Record | None
    plain: frozenset[int]  # columns of numbers with no unit or grouping, which a library can parse
    numeric: frozenset[int]  # those, and columns of numbers with them
    skipped: tuple[int, ...]  # lines above `start` that hold something, but not the names

    @property
    def swapped(self) -> bool:
        """Whether points and commas must change places before a library can parse the numbers."""
        return self.decimal == ","


def learn_layout(file: TextFile, skip_rows: int) -> Layout:
    first = skip_rows + 1
    head = _head(file, first)
    split = best_split(head, first)
    if not split.records:
        after = f" after --skip-rows {skip_rows}" if skip_rows else ""
        raise InputError(f"{file.name}: the file is empty{after}")
    top = find_top(split, dict(enumerate(head, first)), file.name)
    decimal = split.decimal_mark()
    above = (record.line for record in split.records if record.line < top.start)
    return Layout(
        delimiter=split.delimiter,
        decimal=decimal,
        width=len(top.header.cells) if top.header else split.width,
        start=top.start,
        header=top.header,
        plain=frozenset(at for at in top.numeric if _is_plain(split, at, decimal)),
        numeric=frozenset(top.numeric),
        skipped=tuple(line for line in above if not top.header or line != top.header.line),
    )


def _head(file: TextFile, first: int) -> list[str]:
    head: list[str] = []
    size = 0
    with file.lines(first) as lines:
        for line in lines:
            head.append(line)
            size += len(line)
            if len(head) >= _HEAD_LINES or (size > _HEAD_CHARACTERS and len(head) >= _LEAST_LINES):
                break
    return head


def _is_plain(split: Split, column: int, decimal: str | None) -> bool:
    cells = [row[column].translate(SWAP_MARKS) if decimal == "," else row[column] for row in split.rows]
    if decimal is None and split.delimiter == ";" and any("." in cell for cell in cells[1:]):
        return False  # 2.104 may be 2104, and only the rest of the column can tell
    others = [cell for cell in cells if not PLAIN.fullmatch(cell) and folded(cell) not in NO_NUMBER]
    return 2 * len(others) < len(cells)
