"""Dates and times as days since 1970. A time of day alone is a share of a day.

A date such as 01/02/68 does not say which number is the day, nor which century is meant. Both are
settled once for a whole column, and never from today's date, so a file reads the same in any year.
"""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, timedelta
from functools import cache
from typing import NamedTuple

import numpy as np

from regcli.config.fit import DateOrder
from regcli.tables.spelling import DATE, Unreadable
from regcli.tables.table import Floats

_EPOCH = date(1970, 1, 1)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_THREE_NUMBERS = re.compile(r"(\d\d?)[-/.](\d\d?)[-/.]\d+")  # 01/02/24, which any order could explain
_DAY_OR_YEAR = re.compile(r"[^\W\d]+\.?[- ]\d\d?")  # Mar-24
_LATEST_YEAR = 2049  # of a column that has only two-digit years, as in RFC 5280
_NAME_THE_ORDER = "give the order with --dates dmy, mdy or ymd"
_REWRITE = "write dates as 2024-03-31, or give the column to --categories or --exclude"


class Calendar(NamedTuple):
    """What the dates of a column leave unsaid. A model keeps it, so that it reads later files alike."""

    order: DateOrder | None = None
    first_year: int | None = None  # of the hundred years in which a two-digit year falls


def in_days(texts: Sequence[str], known: Calendar, stated: DateOrder | None) -> tuple[Floats, Calendar, str]:
    """Return the days (NaN for other text), the calendar that was used, and a note on the reading.

    The order is the one `stated` by the user, else the one that the texts show, else the `known` one.
    """
    matches = {at: found for at, text in enumerate(texts) if (found := re.fullmatch(DATE, text))}
    # Each different day, with the first text that holds it.
    places = {found["day"]: at for at, found in reversed(matches.items()) if found["day"]}
    for day in filter(_DAY_OR_YEAR.fullmatch, places):
        raise Unreadable(places[day], f'holds "{day}", whose number may be the day or the year; {_REWRITE}')
    order = stated or _order(places, known.order)
    parts = {day: _year_month_day(day, order) for day in places}
    first_year = known.first_year or _first_year({year for year, _, _ in parts.values()})

    @cache
    def whole_days(text: str) -> int:
        year, month, day = parts[text]
        if len(year) not in (2, 4):
            raise ValueError(year)
        full_year = int(year) if len(year) == 4 else first_year + (int(year) - first_year) % 100
        return (date(full_year, int(month), int(day)) - _EPOCH).days

    days, share_of_day = np.full(len(texts), np.nan), cache(_share_of_day)
    for at, found in matches.items():
        day, time = found["day"], found["time"] or found["clock"]
        try:
            days[at] = (whole_days(day) if day else 0) + (share_of_day(time) if time else 0)
        except (ValueError, OverflowError):
            remedy = f"correct it, or {_NAME_THE_ORDER}" if _THREE_NUMBERS.match(texts[at]) else _REWRITE
            raise Unreadable(at, f'holds "{texts[at]}", which is not a date or a time; {remedy}') from None
    unclear = [at for day, at in places.items() if _THREE_NUMBERS.match(day) or len(parts[day][0]) == 2]
    note = ""
    if unclear:
        note = f'"{texts[min(unclear)]}" is read as {_EPOCH + timedelta(days[min(unclear)])}'
    return days, Calendar(order, first_year), note


def _order(places: dict[str, int], known: DateOrder | None) -> DateOrder | None:
    """A number above 12 is the day, and dates written with points have the day first."""
    dates = [found for day in places if (found := _THREE_NUMBERS.fullmatch(day))]
    if known == "ymd" and not any(re.search(r"\d{4}", found[0]) for found in dates):
        return known  # no date can show this order: in 24/03/15 either end could be the year
    day_first = next((found[0] for found in dates if int(found[1]) > 12), None)
    month_first = next((found[0] for found in dates if int(found[2]) > 12), None)
    if day_first and month_first:
        problem = f'holds "{month_first}", with the month first, but also "{day_first}"'
        raise Unreadable(places[month_first], f"{problem}; {_REWRITE}")
    if day_first or month_first:
        return "dmy" if day_first else "mdy"
    unsure = [found[0] for found in dates if int(found[1]) != int(found[2])]
    if known or not unsure:
        return known
    if "." in unsure[-1]:
        return "dmy"
    problem = f'holds "{unsure[-1]}", and no date shows if the day or the month is first'
    raise Unreadable(places[unsure[-1]], f"{problem}; {_NAME_THE_ORDER}")


def _year_month_day(text: str, order: DateOrder | None) -> tuple[str, str | int, str | int]:
    """Take a date apart. The year keeps its digits, since there may be only two."""
    text = text.lower()
    numbers = re.findall(r"\d+", text)
    if "q" in text:
        quarter, year = sorted(numbers, key=len)
        return year, 3 * int(quarter) - 2, 1
    if month := next((at for at, name in enumerate(_MONTHS, 1) if name in text), None):
        if len(numbers) == 1:  # Mar 2024, or 5 Mar
            return (numbers[0], month, 1) if len(numbers[0]) > 2 else (str(_EPOCH.year), month, numbers[0])
        day, year = numbers[::-1] if order == "ymd" and len(numbers[1]) == 2 else numbers
        return year, month, day
    if len(numbers) == 2:  # 2024-03, or 3/2024
        month_number, year = sorted(numbers, key=len)
        return year, month_number, 1
    first, second, third = numbers
    if len(first) == 4 or order == "ymd":
        return first, second, third
    return (third, second, first) if order == "dmy" else (third, first, second)


def _first_year(years: set[str]) -> int:
    """Return the start of the hundred years that are centred on these.

    Two-digit years lie on a circle, which is cut at its widest gap: 68, 99 and 03 are 1968 to 2003.
    """
    if full := [int(year) for year in years if len(year) == 4]:
        return (min(full) + max(full)) // 2 - 49
    short = sorted(_LATEST_YEAR - (_LATEST_YEAR - int(year)) % 100 for year in years) or [_LATEST_YEAR]
    gaps = np.diff(short, prepend=short[-1] - 100)  # the gap before each year
    widest = int(gaps.argmax())
    last, span = short[widest - 1], 100 - int(gaps[widest])
    return last - (span + 99) // 2


def _share_of_day(time: str) -> float:
    try:
        moment = datetime.fromisoformat(f"{_EPOCH} {time}")
    except ValueError:
        from dateutil.parser import parse  # it also reads 6:00 pm, but is slow to import and to run

        moment = parse(f"{_EPOCH} {time.upper()}")
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86400
