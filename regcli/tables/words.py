"""Numbers, settings and paths in words, for findings, figures and messages alike."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

MOST_DIGITS = 4  # significant ones, in anything that a person reads
SYMBOLS = {"lambda": "λ", "budget": "C", "sigma2": "σ²", "qf": "Q_f", "n": "N"}


def symbol(key: str) -> str:
    return SYMBOLS.get(key, key if "__" in key else key.replace("_", " "))  # a pipeline has step__parameter


def number(value: float, digits: int = 3) -> str:
    """Return 0.439, 1173, 796100 or 8.9e7. A whole number below a million, such as a count, is exact."""
    if math.isnan(value):
        return "unresolved"
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    if 10**digits - 1 < abs(value) < 1e6:
        rounded = value if value % 1 == 0 else float(f"{value:.{max(digits, MOST_DIGITS)}g}")
        return f"{rounded:.0f}".replace("-", "−")
    mantissa, _, power = f"{value + 0:.{digits}g}".partition("e")
    return (f"{mantissa}e{int(power)}" if power else mantissa).replace("-", "−")


def plus_minus(value: float, se: float) -> str:
    """Return "0.01590 ± 0.00011" or "1.6e6 ± 0.8e6": one notation, and one last decimal place for both.

    The error has one digit, or two if it starts below 2.5. The value has at most four, and an error that
    is smaller than its last place is rounded up to it.
    """
    if not 1e-6 * abs(value) < se < math.inf:
        return number(value, MOST_DIGITS)
    power = math.floor(math.log10(max(abs(value), se)))
    last_place = max(math.floor(math.log10(se / 2.5)), power - MOST_DIGITS + 1)
    exponent = 0 if -4 <= power < 6 else power
    decimals = exponent - last_place

    def spelt(amount: float) -> str:
        digits = f"{round(amount / 10.0**exponent, decimals) + 0:.{max(decimals, 0)}f}"
        return (f"{digits}e{exponent}" if exponent else digits).replace("-", "−")

    return f"{spelt(value)} ± {spelt(max(se, 10.0**last_place))}"


def percent(share: float) -> str:
    """Give a share in per cent, never rounding a part to none or all."""
    if math.isnan(share):
        return "unresolved"
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "under 0.1 %" if share < 0.5 else "over 99.9 %"
    return f"{100 * share:.1f}".removesuffix(".0") + " %"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[str], most: int | None = None) -> str:
    """Return "a, b and c", or "a, b and 7 more" where there are more than `most`."""
    if most and len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return " and ".join(filter(None, (", ".join(items[:-1]), *items[-1:])))


def shown_path(path: Path) -> str:
    """Return a path as the user is likely to have typed it."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def setting(key: str, value: Any, digits: int = 4) -> str:
    """Return "λ = 0.5", "H10" or "lasso", or nothing for a key that does not apply."""
    if key == "learner":
        # A class goes without its module, and a Python object without the mark that it is one.
        return re.sub(r"^(\w+\.)+(?=\w+$)|^python:", "", str(value))
    if isinstance(value, bool):
        return key if value else f"no {key}"
    if isinstance(value, str):
        return value if key in ("selector", "task") else f"{value} {symbol(key)}".replace("none", "no")
    if isinstance(value, tuple):
        return f"{key} = {','.join(map(number, value))}"
    if value is None or math.isnan(value):
        return ""
    if key == "features":
        return counted(int(value), "feature")
    return f"H{value:.0f}" if key == "degree" else f"{symbol(key)} = {number(value, digits)}"


def settings(row: Mapping[str, Any], keys: Iterable[str]) -> str:
    return ", ".join(filter(None, (setting(key, row[key]) for key in keys if key in row)))


def distinct(names: Sequence[str]) -> list[str]:
    """Number the repeats of a name."""
    given: list[str] = []
    for name in names:
        candidates = (name if copy == 1 else f"{name} ({copy})" for copy in range(1, len(names) + 2))
        given.append(next(candidate for candidate in candidates if candidate not in given))
    return given


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Lay out a table under its first row, without its empty columns. Four spaces mark it as a table."""
    columns = [[" ".join(text.split()) for text in each] for each in zip(*rows, strict=True) if any(each[1:])]
    padded = [[text + " " * (max(map(_width, each)) - _width(text)) for text in each] for each in columns]
    return "\n".join(f"    {'   '.join(row).rstrip()}" for row in zip(*padded, strict=True))


def _width(text: str) -> int:
    """Count the columns that text takes in a terminal: two for a wide character, and none for an accent."""
    spacing = (each for each in text if not unicodedata.combining(each))
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in spacing)
