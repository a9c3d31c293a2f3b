"""Matched sets of cases and controls."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from riskwise.data.follow_up import read_times
from riskwise.data.sampling.base import Sampling, varies
from riskwise.data.specs import OutcomeSpec
from riskwise.data.status import read_status
from riskwise.data.table import Table
from riskwise.data.ties import tied_to
from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.inference.design import Design
from riskwise.outcomes.events import CAUSE, Events
from riskwise.specs import excludes, needs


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


@dataclass(frozen=True, kw_only=True)
class Matched(Sampling):
    """The outcome's columns describe the set. A person's own follow-up has columns of its own."""

    correction = "matching"
    by_outcome = True

    matched_set: str
    at_risk: str | None = None
    own_time: str | None = None
    own_event: str | None = None

    rules = (
        excludes("matched_set", "count"),
        needs("at_risk", "time"),
        needs("own_time", "time", "own_event", "id"),
        needs("own_event", "own_time"),
    )

    @property
    def title(self) -> str:
        return "a nested case-control sample"

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.own_time, self.own_event, self.at_risk)))

    @property
    def identifiers(self) -> tuple[str, ...]:
        return (*super().identifiers, self.matched_set)

    def unusable(self, table: Table, status: Ints, kept: Bools) -> Iterator[tuple[str, Bools]]:
        name, case = self.matched_set, status == CAUSE
        sets = table.groups(name) + 1
        in_a_set = sets > 0
        possible = np.bincount(sets, case | (status < 0))[sets] > 0
        table.refuse(name, in_a_set & ~possible, "is a matched set with no case")
        has_case = np.bincount(sets, case & kept)[sets] > 0
        if self.at_risk:
            table.refuse(
                name,
                (in_a_set & ~has_case) | (case & ~kept),
                "is a matched set whose case has a gap. Leaving it out would lower every absolute "
                "risk, so fill the gap, or omit --at-risk to get relative risks only",
            )
        yield "no case left in their set", ~has_case

    def design(self, table: Table, status: Ints, kept: Bools) -> Design:
        return self.clustered(table.take(kept), self.matched_set)

    def sets(
        self, table: Table, outcome: OutcomeSpec, events: Events, columns: tuple[str, ...]
    ) -> MatchedSets:
        name, at_risk = self.matched_set, None
        sets = table.groups(name)
        if events.time is not None:
            problem = f"is a matched set whose rows differ in {outcome.time!r}"
            table.refuse(
                name, varies(events.time, sets), f"{problem}. Each carries its case's time"
            )
        if self.at_risk:
            at_risk = table.numbers(self.at_risk)
            problem = f"is a matched set whose rows differ in {self.at_risk!r}"
            table.refuse(name, varies(at_risk, sets), problem)
            problem = f"is a matched set with more rows than {self.at_risk!r} has at risk"
            table.refuse(name, at_risk < np.bincount(sets)[sets], problem)
        of_the_set = (outcome.event, outcome.time, self.at_risk)
        personal = tuple(name for name in columns if name not in of_the_set)
        own = _read_own(table, self.own_outcome(outcome), events) if self.own_time else None
        return MatchedSets(sets, at_risk, own, personal)

    def own_outcome(self, outcome: OutcomeSpec) -> OutcomeSpec:
        return replace(outcome, event=self.own_event or outcome.event, time=self.own_time)


def _read_own(table: Table, own: OutcomeSpec, events: Events) -> Events:
    assert events.time is not None
    time_column, event_column = str(own.time), own.event
    time, case = tied_to(events.time, read_times(table, time_column)), events.status == CAUSE
    status, causes = read_status(table, own, competing=True)
    same = time == events.time
    table.refuse(time_column, (time < events.time) & ~same, "is before the time of the row's set")
    table.refuse(time_column, case & ~same, "is a case's, but is not the time of its set")
    table.refuse(event_column, case & (status != CAUSE), "is a case's, but is not the event")
    return Events(status=status, causes=causes, time=time, entry=events.entry)
