"""Dates as people type them, in days since 1970."""

import datetime
import re
from collections.abc import Sequence

import numpy as np

from riskwise.data.categories import distinct
from riskwise.data.column import DATE_LIKE
from riskwise.data.table import Table
from riskwise.inference.arrays import Floats

DAYS_IN = {"years": 365.25, "months": 365.25 / 12, "days": 1.0}
_ORDERS = ("dmy", "mdy")
_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTHS = {name[:size]: n for n, name in enumerate(_MONTH_NAMES, 1) for size in (3, 4, None)}
_CLOCK = re.compile(
    r"[t\s:]\s*(\d\d?):(\d\d)(?::(\d\d)(?:\.\d+)?)?\s*([ap]m)?\s*(?:z|utc|([+-])(\d\d):?(\d\d))?$"
)
_FORMS = [
    re.compile(form)
    for form in (
        r"(?P<y>\d{4})[-/.](?P<m>\d\d?)[-/.](?P<d>\d\d?)",
        r"(?P<y>19\d\d|20\d\d)(?P<m>0\d|1[0-2])(?P<d>\d\d)",
        r"(?P<first>\d\d?)(?P<second>\d\d)(?P<y>19\d\d|20\d\d)",
        r"(?P<d>\d\d?)\. ?(?P<m>\d\d?)\. ?(?P<y>\d{4})",
        r"(?P<first>\d\d?)[-/](?P<second>\d\d?)[-/](?P<y>\d{4})",
        r"(?P<d>\d\d?)[-/. ]*(?P<m>[a-z]+)[-/., ]*(?P<y>\d{4})",
        r"(?P<m>[a-z]+)\.? (?P<d>\d\d?),? (?P<y>\d{4})",
    )
]
# Digits alone: 20150113, 13012015 or 1132015; and 201501, which has no day and so is refused.
_YEAR, _MONTH, _DAY = r"(19|20)\d\d", r"(0[1-9]|1[0-2])", r"([0-2]\d|3[01])"
_COMPACT = re.compile(rf"{_YEAR}{_MONTH}{_DAY}?|[0-3]?\d{_DAY}{_YEAR}")
_SAMPLED = 200  # rows that show whether numbers are dates
_EPOCH = datetime.date(1970, 1, 1).toordinal()


def holds_dates(table: Table, name: str) -> bool:
    column = table.columns[name]
    if column.kind == "number":
        sample = column.values[:: max(len(table) // _SAMPLED, 1)]
        sample = sample[~np.isnan(sample)]
        dated = sum(
            _COMPACT.fullmatch(column.spelt(value)) is not None for value in sample[sample >= 1e5]
        )
        return dated > 0.75 * sample.size
    if column.kind != "text" or table.is_numeric(name):
        return column.kind == "date"
    return bool(column.words.str.contains(DATE_LIKE).any())


def read_dates(table: Table, names: Sequence[str], order: str | None) -> list[Floats]:
    """Columns that share one order of day and month: that given, or the only one that fits."""
    readings = [[_days(table, name, o) for name in names] for o in ([order] if order else _ORDERS)]
    failures = [sum(int(np.isnan(days).sum()) for days in reading) for reading in readings]
    best = readings[int(np.argmin(failures))]
    for name, days in zip(names, best, strict=True):
        table.refuse(
            name,
            np.isnan(days) & ~table.gaps(name),
            "is not a date in the form of the others. Write it as 2020-03-31, with all four "
            "digits of the year",
        )
    if order is None and failures[0] == failures[1]:
        for name, one, other in zip(names, *readings, strict=True):
            table.refuse(
                name,
                np.abs(one - other) > 0,
                "may have the day or the month first. Pass --date-order dmy or --date-order mdy",
            )
    return best


def _days(table: Table, name: str, order: str) -> Floats:
    column = table.columns[name]
    if column.kind == "date":
        return column.values
    values, codes = distinct(column.values)
    days = [_day(column.spelt(value).casefold(), order) for value in values.tolist()]
    return np.array([*days, np.nan])[codes]


def _day(text: str, order: str) -> float:
    clock = _CLOCK.search(text)
    date = text[: clock.start()].strip(" ,") if clock else text
    found = next(filter(None, (form.fullmatch(date) for form in _FORMS)), None)
    if found is None:
        return np.nan
    parts = found.groupdict()
    if "first" in parts:
        parts |= {order[0]: parts["first"], order[1]: parts["second"]}
    try:
        month = _MONTHS.get(parts["m"]) or int(parts["m"])
        day = datetime.date(int(parts["y"]), month, int(parts["d"])).toordinal() - _EPOCH
    except ValueError:
        return np.nan
    return day + (_seconds(clock) / 86400 if clock else 0)


def _seconds(clock: re.Match[str]) -> int:
    hour, minute, second, half, sign, zone_hours, zone_minutes = clock.groups("0")
    hours = int(hour) if half == "0" else int(hour) % 12 + 12 * (half == "pm")
    zone = (60 * int(zone_hours) + int(zone_minutes)) * (-1 if sign == "-" else 1)
    return 60 * (60 * hours + int(minute) - zone) + int(second)
