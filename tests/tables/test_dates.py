"""Dates against Python's own calendar."""

from datetime import date, timedelta

import numpy as np
import pytest

from regcli.tables.dates import Calendar, in_days
from regcli.tables.spelling import Unreadable

EPOCH = date(1970, 1, 1)
SPELLINGS = {
    "%Y-%m-%d": None,
    "%d/%m/%y": "dmy",
    "%m/%d/%y": "mdy",
    "%y.%m.%d": "ymd",
    "%d-%b-%y": None,
    "%y-%b-%d": "ymd",
    "%d %B %Y": None,
    "%a, %b %d, %Y": None,
}


@pytest.mark.parametrize(("spelling", "order"), SPELLINGS.items())
@pytest.mark.parametrize(("first", "last"), [(1950, 1998), (1935, 2005), (1968, 1972), (2019, 2040)])
def test_a_column_keeps_its_years_together(spelling, order, first, last):
    ends = [(date(year, 1, 1) - EPOCH).days for year in (first, last)]
    days = np.random.default_rng(first).integers(*ends, 200).tolist()
    texts = [f"{EPOCH + timedelta(day):{spelling}}" for day in days]
    read, calendar, _ = in_days(texts, Calendar(), order)
    assert read.tolist() == days
    for text, day in zip(texts[:20], days, strict=False):  # alone, each needs the column's calendar
        assert in_days([text], calendar, None)[0].tolist() == [day]


def test_full_years_give_the_century_of_short_ones():
    days, _, note = in_days(["25/03/24", "25/03/1920"], Calendar(), None)
    assert (EPOCH + timedelta(days[0]), note) == (date(1924, 3, 25), '"25/03/24" is read as 1924-03-25')


@pytest.mark.parametrize(
    ("text", "order"), [("32/03/24", None), ("29/02/23", None), ("13/03/202", None), ("03/25/24", "dmy")]
)
def test_what_is_no_date_is_refused(text, order):
    with pytest.raises(Unreadable, match=f'"{text}", which is not a date'):
        in_days(["25/03/24", text], Calendar(), order)
