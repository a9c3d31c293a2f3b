"""Matched sets of cases and controls."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.inputs.follow_up import read_times
from riskwise.inputs.status import read_status
from riskwise.inputs.table import Table
from riskwise.inputs.ties import tied_to
from riskwise.options.cohort import CohortOptions
from riskwise.outcomes.events import CAUSE, Events


@dataclass(frozen=True, eq=False)
class MatchedSets:
    set: Ints  # each row's set, numbered from 0
    at_risk: Floats | None = None  # the size of the cohort's risk set at each row's case
    own: Events | None = None  # each row's person's whole follow-up
    personal: tuple[str, ...] = ()  # the columns that describe the person, not the set

    def take(self, rows: Ints) -> Self:
        at_risk = None if self.at_risk is None else self.at_risk[rows]
        own = None if self.own is None else self.own.take(rows)
        return replace(self, set=self.set[rows], at_risk=at_risk, own=own)


def sets_with_a_case(table: Table, options: CohortOptions, status: Ints, kept: Bools) -> Bools:
    """The rows whose set still has a case once those that are not `kept` are left out."""
    name, case = options["matched_set"], status == CAUSE
    sets = table.groups(name) + 1
    in_a_set = sets > 0
    possible = np.bincount(sets, case | (status < 0))[sets] > 0
    table.refuse(name, in_a_set & ~possible, "is a matched set with no case")
    has_case = np.bincount(sets, case & kept)[sets] > 0
    if "at_risk" in options:
        table.refuse(
            name,
            (in_a_set & ~has_case) | (case & ~kept),
            "is a matched set whose case has a gap. Leaving it out would lower every absolute "
            "risk, so fill the gap, or omit --at-risk to get relative risks only",
        )
    return has_case


def read_matched(
    table: Table, options: CohortOptions, events: Events, personal: tuple[str, ...]
) -> MatchedSets:
    name = options["matched_set"]
    sets = table.groups(name)
    if events.time is not None:
        problem = f"is a matched set whose rows differ in {options['time']!r}"
        table.refuse(name, varies(events.time, sets), f"{problem}. Each carries its case's time")
    at_risk = None
    if "at_risk" in options:
        at_risk = table.numbers(options["at_risk"])
        problem = f"is a matched set whose rows differ in {options['at_risk']!r}"
        table.refuse(name, varies(at_risk, sets), problem)
        problem = f"is a matched set with more rows than {options['at_risk']!r} has at risk"
        table.refuse(name, at_risk < np.bincount(sets)[sets], problem)
    own = _read_own(table, options, events) if "own_time" in options else None
    return MatchedSets(sets, at_risk, own, personal)


def varies(values: Floats | Ints, group: Ints) -> Bools:
    """The rows that differ from the first of their group."""
    first = np.zeros(group.max() + 1, values.dtype)
    first[group[::-1]] = values[::-1]
    return values != first[group]


def _read_own(table: Table, options: CohortOptions, events: Events) -> Events:
    assert events.time is not None
    time_column, event_column = options["own_time"], options["own_event"]
    time, case = tied_to(events.time, read_times(table, time_column)), events.status == CAUSE
    status, causes = read_status(table, event_column, options, competing=True)
    same = time == events.time
    table.refuse(time_column, (time < events.time) & ~same, "is before the time of the row's set")
    table.refuse(time_column, case & ~same, "is a case's, but is not the time of its set")
    table.refuse(event_column, case & (status != CAUSE), "is a case's, but is not the event")
    return Events(status=status, causes=causes, time=time, entry=events.entry)
