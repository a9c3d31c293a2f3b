"""When each row's follow-up starts and ends."""

import numpy as np

from riskwise.data.dates import DAYS_IN, holds_dates, read_dates
from riskwise.data.limits import OLDEST
from riskwise.data.specs import OutcomeSpec
from riskwise.data.table import Table
from riskwise.data.ties import tied
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats, Ints
from riskwise.outcomes.events import CENSORED, Events

# A typical entry beyond these is no age or calendar year, but the number of a spreadsheet's date.
_LATEST_ENTRY = {"years": 2200, "months": 2200, "days": 33_000}


def read_follow_up(
    table: Table, spec: OutcomeSpec, person: str | None = None, *, dates: bool = True
) -> tuple[Floats | None, Floats | None]:
    """Each row's entry and end, with NaN at gaps. Dates count from each person's first one."""
    names = [name for name in (spec.entry, spec.time) if name is not None]
    if any(holds_dates(table, name) for name in names):
        if not dates:
            raise DataError(
                "With --matched-set, give --time as a number on the matching time scale."
            )
        return _from_dates(table, names, spec, person)
    if spec.date_order:
        raise DataError(
            "--date-order is only for --entry and --time that hold dates. "
            "Numbers are taken as they are; in a spreadsheet, format dates as dates."
        )
    if not names:
        return None, None
    *entry, time = tied(*(read_times(table, name) for name in names))
    if spec.time_unit:
        _check_unit(names[0], entry[0] if entry else time, spec.time_unit, bool(entry))
    if entry:
        table.refuse(names[0], entry[0] > time, f"is after the end of follow-up in {names[1]!r}")
    return entry[0] if entry else None, time


def read_times(table: Table, name: str) -> Floats:
    times = table.numbers(name)
    table.refuse(name, times < 0, "is a negative time")
    return times


def _check_unit(name: str, times: Floats, unit: str, is_entry: bool) -> None:
    most = _LATEST_ENTRY[unit] if is_entry else OLDEST * DAYS_IN["years"] / DAYS_IN[unit]
    if (times > most).sum() > (times <= most).sum():
        raise DataError(
            f"Most of column {name!r} is above {most:,.0f}, so it is not in {unit}, as --time-unit "
            "says. If these are dates, as a spreadsheet's 43831 is, format them as dates. If they "
            "are times, name their own unit, or leave out --time-unit."
        )


def ages_in_years(table: Table, name: str, *, whole_years: bool) -> Floats:
    age = table.numbers(name)
    table.refuse(name, (age < 0) | (age > OLDEST), "is not an age in years")
    if whole_years:
        table.refuse(name, age % 1 > 0, "is not whole. Leave out --whole-years")
    return age + whole_years / 2


def _from_dates(
    table: Table, names: list[str], spec: OutcomeSpec, identifier: str | None
) -> tuple[Floats | None, Floats]:
    if len(names) < 2 or not all(holds_dates(table, name) for name in names):
        dated = next(name for name in names if holds_dates(table, name))
        raise DataError(
            f"Column {dated!r} holds dates. Give the first date of follow-up as --entry and the "
            "last as --time, with --time-unit years, months or days."
        )
    if spec.time_unit is None:
        raise DataError(
            f"Columns {names[0]!r} and {names[1]!r} hold dates. Say what the horizon is counted "
            "in, with --time-unit years, months or days."
        )
    start, end = read_dates(table, names, spec.date_order)
    table.refuse(names[0], start > end, f"is after the end of follow-up in {names[1]!r}")
    origin, unit = start, DAYS_IN[spec.time_unit]
    if identifier:
        person = table.groups(identifier)
        first = np.full(person.max() + 2, np.nan)
        np.fmin.at(first, person, start)
        origin = first[person]
    late = (start > origin).any()
    *entry, time = tied(*((days - origin) / unit for days in ([start, end] if late else [end])))
    return entry[0] if entry else None, time


def check_intervals(table: Table, name: str, person: Ints, events: Events) -> None:
    """A person's rows must not overlap, and only the last may end in an event."""
    if events.time is None or events.entry is None:
        repeats = np.bincount(person)[person] > 1
        advice = "Give each row's interval with --entry and --time, or use --cluster"
        table.refuse(name, repeats, f"is on several rows. {advice}")
        return
    order = np.lexsort((events.time, events.entry, person))
    before, after = order[:-1], order[1:]
    same = person[before] == person[after]
    for fault, problem in (
        (events.entry[after] < events.time[before] - 1e-9, "has intervals that overlap"),
        (events.status[before] != CENSORED, "is followed on after an event. End at the first one"),
    ):
        bad = np.zeros(len(table), dtype=bool)
        bad[after] = same & fault
        table.refuse(name, bad, problem)
