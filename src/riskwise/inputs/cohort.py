"""A table with its outcome and the way it was sampled."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from riskwise.errors import DataError
from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.inference.design import Design
from riskwise.inference.two_phase import CaseCohort
from riskwise.inputs.flow import Flow
from riskwise.inputs.follow_up import check_intervals, read_follow_up
from riskwise.inputs.limits import FEWEST_PEOPLE
from riskwise.inputs.matched import MatchedSets, read_matched, sets_with_a_case
from riskwise.inputs.sampling import check_flags, read_count, read_design, read_weight
from riskwise.inputs.status import read_status
from riskwise.inputs.table import Table, read_table
from riskwise.options.cohort import CohortOptions
from riskwise.options.values import Source
from riskwise.outcomes.events import CAUSE, Events

_IDENTIFIERS = ("id", "strata", "cluster", "matched_set")
_PERSONAL = ("entry", "own_time", "own_event")
_MEASURED = ("event", "time", *_PERSONAL, "count", "weight", "subcohort", "at_risk")
_IMPUTATION = (".imp", "_mi_m", "_Imputation_", "Imputation_")  # from mice, Stata, SAS and SPSS


@dataclass(frozen=True, eq=False, kw_only=True)
class Cohort:
    """The rows that are complete in every column in use."""

    table: Table
    events: Events
    design: Design
    flow: Flow
    notes: tuple[str, ...] = ()
    person: Ints | None = None  # from --id, numbered from 0
    matched: MatchedSets | None = None
    # The outcomes of those left out for gaps, where they are known and were sampled like the rest.
    incomplete: tuple[Events, Design] | None = None

    def take(self, rows: Ints) -> Self:
        return replace(
            self,
            table=self.table.take(rows),
            events=self.events.take(rows),
            design=self.design.take(rows),
            person=None if self.person is None else self.person[rows],
            matched=None if self.matched is None else self.matched.take(rows),
        )

    def reweighted(self, weight: Floats) -> Self:
        return replace(self, design=replace(self.design, weight=weight))


def read_cohort(source: Source, options: CohortOptions, columns: Iterable[str]) -> Cohort:
    """Read the outcome, the design and `columns`. A row with a gap in any is left out."""
    measured, identifiers = (*_named(options, _MEASURED), *columns), _named(options, _IDENTIFIERS)
    read = read_columns(source, options, measured)
    _refuse_stacked(read)
    events = everyone = _read_events(read, options)
    kept, flow = _leave_out(read, options, events, dict.fromkeys((*measured, *identifiers)))
    table, status = read, events.status
    if not kept.all():
        rows = np.flatnonzero(kept)
        table, events = read.take(rows), _without_absent_causes(events.take(rows))

    person = table.groups(options["id"]) if "id" in options else None
    matched = None
    if "matched_set" in options:
        of_the_set = _named(options, ("event", "time", "at_risk"))
        personal = tuple(name for name in measured if name not in of_the_set)
        matched = read_matched(table, options, events, personal)
    elif person is not None:
        check_intervals(table, options["id"], person, events)
    design = read_design(read, options, status, kept)
    notes = (*read.notes, *flow.notes, *_notes(read, table, options, events, design))
    return Cohort(
        table=table,
        events=events,
        design=design,
        flow=flow,
        notes=notes,
        person=person,
        matched=matched,
        incomplete=None if kept.all() else _incomplete(read, options, everyone, kept),
    )


def read_columns(
    source: Source, options: CohortOptions, columns: Iterable[str], if_present: Iterable[str] = ()
) -> Table:
    """Every row of `columns`, and of those that hold the outcome and the design."""
    check_flags(options)
    measured = dict.fromkeys((*_named(options, _MEASURED), *columns))
    identifiers = [name for name in _named(options, _IDENTIFIERS) if name not in measured]
    return read_table(
        source,
        (*measured, *identifiers),
        options,
        identifiers=identifiers,
        if_present=(*_IMPUTATION, *if_present),
    )


def _refuse_stacked(table: Table) -> None:
    for name in _IMPUTATION:
        if name in table and table.groups(name).max() > 0:
            raise DataError(
                f"Column {name!r} has several values, so these are stacked imputations. Read as "
                "one cohort, each person would count several times, and every interval would be "
                f"too narrow. Pass --imputation {name}, which `fit` and `evaluate` take; for "
                "another command, keep the rows of one imputation."
            )


def _named(options: Mapping[str, Any], keys: Iterable[str]) -> tuple[str, ...]:
    """The columns that these flags name."""
    return tuple(options[key] for key in keys if key in options)


def _read_events(table: Table, options: CohortOptions) -> Events:
    entry, time = read_follow_up(table, options)
    competing = time is not None and "matched_set" not in options
    # Beside --own-event, which --cause and --censored then describe, --event just marks the case.
    coding: CohortOptions = {"event": options["event"]} if "own_event" in options else options
    status, causes = read_status(table, options["event"], coding, competing=competing)
    return Events(status=status, causes=causes, time=time, entry=entry)


def _leave_out(
    table: Table, options: CohortOptions, events: Events, names: Iterable[str]
) -> tuple[Bools, Flow]:
    """Which rows are kept, and how many people each reason cost."""
    count = read_count(table, options["count"]) if "count" in options else None
    person = table.groups(options["id"]) if "id" in options else None
    kept = np.ones(len(table), dtype=bool) if count is None else count != 0

    def people(kept: Bools) -> int:
        """A row whose count or identity is not known counts as one person."""
        if count is not None:
            return int(np.nan_to_num(count[kept], nan=1).sum())
        if person is not None:
            return np.unique(person[kept & (person >= 0)]).size + int((person[kept] < 0).sum())
        return int(np.count_nonzero(kept))

    def reasons() -> Iterator[tuple[str, Bools]]:
        for name in names:
            yield f"a gap in {name!r}", table.gaps(name)
        if "weight" in options:
            yield "a weight of 0", read_weight(table, options["weight"]) == 0
        if events.entry is not None:
            yield "no time between entry and exit", events.entry == events.time
        if "matched_set" in options:
            yield (
                "no case left in their set",
                ~sets_with_a_case(table, options, events.status, kept),
            )

    counted, is_person = kept.copy(), "cluster" not in options or person is not None
    flow = Flow(people(kept), noun="people" if is_person else "records")
    for reason, bad in reasons():
        if bad.any():
            kept &= ~bad
            newly = flow.analysed - people(kept)
            every = flow.read - people(counted & ~bad) if reason.startswith("a gap") else newly
            flow = flow.without(reason, max(every, newly), already=max(every - newly, 0))
    if not kept.any():
        raise DataError(" ".join(("Nobody is left to analyse.", *flow.notes)))
    return kept, flow


def _incomplete(
    table: Table, options: CohortOptions, events: Events, kept: Bools
) -> tuple[Events, Design] | None:
    if options.keys() & {"prevalence", "subcohort", "matched_set"}:
        return None
    count = table.numbers(options["count"]) if "count" in options else np.ones(len(table))
    weight = table.numbers(options["weight"]) if "weight" in options else 1.0
    known = ~kept & (events.status >= 0) & (count * weight > 0)
    if events.time is not None:
        known &= events.time >= 0 if events.entry is None else events.time > events.entry
    rows = np.flatnonzero(known)
    design = Design(weight=(count * weight)[rows], count=count[rows], weighted="weight" in options)
    return (events.take(rows), design) if design.people >= FEWEST_PEOPLE else None


def _without_absent_causes(events: Events) -> Events:
    present = np.bincount(events.status, minlength=len(events.causes) + 1) > 0
    present[: CAUSE + 1] = True
    causes = tuple(code for code, seen in zip(events.causes, present[1:], strict=True) if seen)
    return replace(events, status=(np.cumsum(present) - 1)[events.status], causes=causes)


def _notes(
    read: Table, table: Table, options: CohortOptions, events: Events, design: Design
) -> Iterator[str]:
    if design.person is not None and len(table) < len(read):
        yield f"Left out {len(read) - len(table):,} of {len(read):,} rows."
    if len(events.causes) > 1:
        labels = table.columns[options["event"]].labels
        named = {f"{code:.15g}": f"{code:.15g} = {label}" for code, label in labels.items()}
        counts = np.bincount(events.status, design.count)[CAUSE + 1 :]
        listed = ", ".join(
            f"{named.get(code, code)} ({count:,.0f})"
            for code, count in zip(events.causes[1:], counts, strict=True)
        )
        yield f"Codes in {options['event']!r} taken as competing events, with counts: {listed}."
    if isinstance(design, CaseCohort):
        complete, cases = design.sampled @ design.group, design.population[1]
        if complete < cases:
            yield f"The {complete:,.0f} complete cases are weighted to stand for all {cases:,.0f}."
