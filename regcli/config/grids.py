"""Grids: sorted, unique values from numbers, ranges and lists of them, and their shortest written form."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

from regcli.config.entries import Entry
from regcli.config.errors import quote, suggest
from regcli.config.kinds import Kind, Number, Word, bracket

MAX_VALUES = 100_000
_PARTS = ("from", "to", "step", "count", "scale")
_FORMS = "write A:B, A:B:STEP or log:A:B:COUNT"
_COUNT = Number(2, MAX_VALUES, whole=True)
_LONGEST_LIST = 100  # more are written as one text, which YAML reads far faster
_SHORTEST_RANGE = 5  # fewer values read better as a list


@dataclass(frozen=True)
class Grid(Kind):
    number: Number
    metavar = "GRID"

    def describe(self) -> str:
        return f"a grid of {self.number.noun}s {self.number.bounds()}"

    def read(self, entry: Entry) -> Any:
        values: set[float] = set()
        made = 0
        for piece in self._read_items(entry):
            values.update(piece)
            made += len(piece)
            # Repeats count too, or a short file of overlapping ranges could take minutes.
            if len(values) > MAX_VALUES or made > 3 * MAX_VALUES:
                raise entry.refuse(f"more than {MAX_VALUES:,} values; use a coarser grid")
        return tuple(sorted(values))

    def _read_items(self, entry: Entry) -> Iterator[Sequence[float]]:
        """Yield the values of each number and each range in an entry."""
        self.number.refuse_ambiguous_comma(entry)
        for item in self.several(entry):
            if isinstance(item.value, dict):
                yield self._range(item, _mapping_parts(item, item.value))
            elif isinstance(item.value, list) or "," in item.value:
                yield from self._read_items(item)
            elif ":" in item.value:
                yield self._range(item, _text_parts(item, item.value))
            else:
                yield [self._single(item, item.value)]

    def _single(self, entry: Entry, text: str) -> Any:
        for dash in ("..", "–", " to ", "-"):
            start, _, end = (part.strip() for part in text.partition(dash))
            if start.replace(".", "").isdigit() and end.replace(".", "").isdigit():
                raise entry.refuse(f"{quote(text)} is not a number; for a range write {start}:{end}")
        return self.number.read(entry)

    def _range(self, entry: Entry, parts: dict[str, Entry]) -> Sequence[float]:
        start, end = self.number.read(parts["from"]), self.number.read(parts["to"])
        span = f"from {self.number.write(start)} to {self.number.write(end)}"
        if start > end:
            raise entry.refuse(f"the range {span} runs backwards; put the smaller end first")
        log = "scale" in parts and Word(("linear", "log")).read(parts["scale"]) == "log"
        if "count" not in parts:
            if log:
                raise entry.refuse(f"the log grid {span} needs a count; write log:A:B:COUNT")
            return self._stepped(entry, span, start, end, parts.get("step"))
        count = _COUNT.read(_named(parts["count"], "count"))
        if log and start == 0:
            raise entry.refuse("a log grid cannot start at 0; list 0 beside it, as in 0,log:1e-4:10:40")
        if log:
            return self._logarithmic(start, end, count)
        step = (_exact(end) - _exact(start)) / (count - 1)
        if self.number.whole and step.denominator > 1:
            raise entry.refuse(f"{count} even values {span} are not whole numbers; give a step")
        return self._linear(start, step, count)

    def _stepped(self, entry: Entry, span: str, start: float, end: float, given: Entry | None) -> list[float]:
        sizes = replace(self.number, low=0, above=True)
        step = sizes.read(_named(given, "step")) if given else 1
        steps = (_exact(end) - _exact(start)) / _exact(step)
        problem = f"a step of {sizes.write(step)} {span}"
        if steps >= MAX_VALUES:
            raise entry.refuse(f"{problem} gives more than {MAX_VALUES:,} values; use a larger step")
        if steps.denominator > 1:
            raise entry.refuse(f"{problem} misses the end; write A:B:STEP with a step that reaches it")
        return self._linear(start, _exact(step), int(steps) + 1)

    def _linear(self, start: float, step: Fraction, count: int) -> list[float]:
        # Each value is one division of whole numbers, so that three steps of 0.1 give exactly 0.3.
        first = _exact(start)
        unit = math.lcm(first.denominator, step.denominator)
        origin, stride = int(first * unit), int(step * unit)
        ticks = (origin + index * stride for index in range(count))
        return list(ticks) if self.number.whole else [tick / unit for tick in ticks]

    def _logarithmic(self, start: float, end: float, count: int) -> list[float]:
        low, high = math.log10(start), math.log10(end)
        powers = (10 ** (low + (high - low) * index / (count - 1)) for index in range(1, count - 1))
        # Ten digits hide the last-place differences between maths libraries.
        inner = (round(power) if self.number.whole else float(f"{power:.10g}") for power in powers)
        return sorted({start, end, *(value for value in inner if start < value < end)})

    def write(self, value: Any) -> str:
        pieces = self.pieces(value)
        if len(pieces) >= _SHORTEST_RANGE and self._is_even(value):
            start, end = self.number.write(value[0]), self.number.write(value[-1])
            return f"{{from: {start}, to: {end}, count: {len(value)}}}"
        if len(pieces) > _LONGEST_LIST:
            return f'"{", ".join(pieces)}"'
        quoted = [f'"{piece}"' if ":" in piece else piece for piece in pieces]
        return quoted[0] if len(quoted) == 1 else bracket(quoted)

    def pieces(self, values: Sequence[float]) -> list[str]:
        """Return few numbers and ranges that give exactly these values."""
        runs = list(self._runs(values))
        zero = ["0"] if values[0] == 0 else []
        log = self._as_log(list(values[len(zero) :])) if len(runs) > len(zero) + 1 else None
        return [*zero, log] if log else runs

    def _is_even(self, values: Sequence[float]) -> bool:
        """Recognise even values whose step, such as 1/3, is no decimal."""
        step = (_exact(values[-1]) - _exact(values[0])) / (len(values) - 1)
        return not self.number.whole and self._linear(values[0], step, len(values)) == list(values)

    def _as_log(self, values: list[float]) -> str | None:
        """Return the logarithmic range that gives exactly these values, if there is one."""
        size = len(values)
        # Rounding drops repeats, so whole numbers may have come from a larger count.
        counts = range(size, 3 * size) if self.number.whole and size <= 200 else [size]
        for count in counts if size >= _SHORTEST_RANGE else ():
            if self._logarithmic(values[0], values[-1], count) == values:
                return f"log:{self.number.write(values[0])}:{self.number.write(values[-1])}:{count}"
        return None

    def _runs(self, values: Sequence[float]) -> Iterator[str]:
        """Write each long run of evenly spaced values as a range, and the other values one by one."""
        exact, write = [_exact(value) for value in values], self.number.write
        first = 0
        while first < len(values):
            last = min(first + 1, len(values) - 1)
            gap = exact[last] - exact[first]
            while last + 1 < len(values) and exact[last + 1] - exact[last] == gap:
                last += 1
            step = int(gap) if self.number.whole else float(gap)
            if last - first + 1 >= _SHORTEST_RANGE and _exact(step) == gap:
                ends = f"{write(values[first])}:{write(values[last])}"
                yield ends if step == 1 else f"{ends}:{write(step)}"
                first = last + 1
            else:
                yield write(values[first])
                first += 1


def _exact(value: float) -> Fraction:
    """Return the decimal that the user meant, not the binary fraction nearest to it."""
    return Fraction(value if isinstance(value, int) else repr(value))


def _named(entry: Entry, part: str) -> Entry:
    return replace(entry, place=f"{entry.place}: {part}")


def _text_parts(entry: Entry, text: str) -> dict[str, Entry]:
    words = [word.strip() for word in text.split(":")]
    log = words[0].lower() == "log"
    if len(words) not in ((4,) if log else (2, 3)) or not all(words):
        raise entry.refuse(f"{quote(text)} is not a range; {_FORMS}")
    names = ("scale", "from", "to", "count") if log else _PARTS
    return {name: replace(entry, value=word) for name, word in zip(names, words, strict=False)}


def _mapping_parts(entry: Entry, mapping: dict[str, Entry]) -> dict[str, Entry]:
    for name, part in mapping.items():
        if name not in _PARTS:
            remedy = (
                "write decimals with a point, and A:B with no space"
                if name.isdigit()
                else suggest(name, _PARTS)
            )
            raise entry.refuse(f"a range has no key {quote(part.key)}; {remedy}")
    if "from" not in mapping or "to" not in mapping:
        raise entry.refuse("a range needs both ends; write {from: A, to: B}")
    if "step" in mapping and "count" in mapping:
        raise entry.refuse("a range has both step and count; keep one")
    return {name: replace(entry, value=part.value) for name, part in mapping.items()}
