"""How text is spelt in regcli's own tables, so that any cell that is not empty shows its column's type."""

import re

from regcli.tables.formulas import guard, unguard

# These hold text whatever it looks like, so a panel called 1 needs no mark.
TEXT_COLUMNS = frozenset({"panel", "status", "reason", "term", "column", "baseline", "positive"})

INTEGER = re.compile(r"-?[0-9]+")
FLOAT = re.compile(r"-?(?:inf|[0-9]+\.?[0-9]*(?:e[+-]?[0-9]+)?)")
BOOLEAN = re.compile(r"true|false")
_NOT_TEXT = re.compile(rf"'*(?:(?!-inf){FLOAT.pattern}|{BOOLEAN.pattern})")


def spell(text: str, column: str) -> str:
    if column not in TEXT_COLUMNS and _NOT_TEXT.fullmatch(text):
        return f"'{text}"
    return guard(text)


def unspell(cell: str, column: str) -> str:
    if column not in TEXT_COLUMNS and _NOT_TEXT.fullmatch(cell):
        return cell.removeprefix("'")
    return unguard(cell)
