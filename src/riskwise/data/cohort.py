"""A table with its outcome and the way it was sampled."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Annotated, Self

import numpy as np

from riskwise.data.flow import Flow
from riskwise.data.follow_up import check_intervals, read_follow_up
from riskwise.data.landmarks import LANDMARK, LANDMARK_RULES, Records, checked_landmarks
from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.data.sampling.base import Sampling
from riskwise.data.sampling.matched import Matched, MatchedSets
from riskwise.data.specs import PLAIN_FILE, FileSpec, OutcomeSpec
from riskwise.data.status import read_status
from riskwise.data.table import Levels, Table, read_table
from riskwise.errors import DataError
from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.inference.design import Design
from riskwise.outcomes.events import CAUSE, Events
from riskwise.specs import Source, Spec, from_flag

STACKED = (".imp", "_mi_m", "_Imputation_", "Imputation_")  # from mice, Stata, SAS and SPSS


@dataclass(frozen=True, kw_only=True)
class CohortSpec(Spec):
    """All that is needed to read a cohort, but for its predictors."""

    outcome: OutcomeSpec
    sampling: Sampling = field(default_factory=Sampling)
    file: FileSpec = PLAIN_FILE
    imputation: str | None = None  # the column that numbers stacked imputations
    may_lack: tuple[str, ...] = ()  # columns that are read, but whose gaps leave nobody out
    landmarks: Annotated[tuple[float, ...], checked_landmarks] = from_flag(LANDMARK, ())

    rules = LANDMARK_RULES

    @property
    def columns(self) -> tuple[str, ...]:
        return (*self.outcome.columns, *self.sampling.columns)

    @property
    def fewest_rows(self) -> int:
        """That are sure to hold ten people, where each may have a record at every landmark."""
        return FEWEST_PEOPLE * max(len(self.landmarks), 1)


@dataclass(frozen=True, eq=False, kw_only=True)
class Cohort:
    """The rows that are complete in every column in use, except those that they may lack."""

    spec: CohortSpec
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
        table, name = self.table.take(rows), self.spec.outcome.time or ""
        if name in table and self.table.columns[name].values is self.events.time:  # one array still
            events = replace(self.events, time=None).take(rows)
            events = replace(events, time=table.columns[name].values)
        else:
            events = self.events.take(rows)
        return replace(
            self,
            table=table,
            events=events,
            design=self.design.take(rows),
            person=None if self.person is None else self.person[rows],
            matched=None if self.matched is None else self.matched.take(rows),
        )

    def reweighted(self, weight: Floats) -> Self:
        return replace(self, design=replace(self.design, weight=weight))

    def event_name(self, code: str | None = None) -> str:
        """An event in words, where labels give them. By default that of interest."""
        return self.table.labels.event(self.spec.outcome.event, code or self.events.causes[0])


def read_cohort(
    source: Source, spec: CohortSpec, columns: Iterable[str], levels: Levels | None = None
) -> Cohort:
    """Read the outcome, the design and `columns`. A row with a gap in any is left out."""
    optional = set(spec.may_lack)
    sampling, measured = spec.sampling, [n for n in (*spec.columns, *columns) if n not in optional]
    read = read_columns(source, spec, (*measured, *spec.may_lack), levels=levels)
    refuse_stacked(read)
    events = everyone = _read_events(read, spec)
    if spec.landmarks:
        return _at_landmarks(read, events, spec, measured)
    kept, flow = leave_out_rows(
        read, sampling, events, dict.fromkeys((*measured, *sampling.identifiers))
    )
    table = read
    if not kept.all():
        rows = np.flatnonzero(kept)
        table, events = read.take(rows), _without_absent_causes(events.take(rows))
    person, matched = table.groups(sampling.id) if sampling.id else None, None
    if isinstance(sampling, Matched):
        if table.lacks(spec.may_lack).any():
            raise DataError(
                "--missing impute cannot allow for what the members of a matched set have in "
                "common. Pass --missing drop."
            )
        matched = sampling.sets(table, spec.outcome, events, (*measured, *spec.may_lack))
    elif sampling.id and person is not None:
        check_intervals(table, sampling.id, person, events)
    design = sampling.design(read, everyone.status, kept)
    notes = _notes(read, table, spec.outcome.event, events, design)
    return Cohort(
        spec=spec,
        table=table,
        events=events,
        design=design,
        flow=flow,
        notes=(*read.notes, *flow.notes, *notes, *sampling.notes(design)),
        person=person,
        matched=matched,
        incomplete=None if kept.all() else _incomplete(read, sampling, everyone, kept),
    )


def _at_landmarks(read: Table, events: Events, spec: CohortSpec, measured: Iterable[str]) -> Cohort:
    """A gap in a latest value leaves the person out at that landmark alone."""
    records = Records.of(read, events, spec.landmarks, spec.outcome, spec.sampling)
    each = replace(spec.sampling, id=None)  # so that records are counted, and not people
    names = dict.fromkeys((*measured, *each.identifiers))
    kept, flow = leave_out_rows(records.table, each, records.events, names)
    rows, flow, design = np.flatnonzero(kept), records.flow(flow), records.design(kept)
    table, events = records.table.take(rows), _without_absent_causes(records.events.take(rows))
    notes = _notes(read, table, spec.outcome.event, events, design)
    return Cohort(
        spec=spec,
        table=table,
        events=events,
        design=design,
        flow=flow,
        notes=(*read.notes, *records.notes(kept), *flow.notes, *notes),
        person=records.person(kept),
        incomplete=None if kept.all() else _incomplete(records.table, each, records.events, kept),
    )


def read_columns(
    source: Source,
    spec: CohortSpec,
    columns: Iterable[str],
    if_present: Iterable[str] = (),
    levels: Levels | None = None,
) -> Table:
    """Every row of `columns`, and of those that hold the outcome and the design."""
    measured = dict.fromkeys((*spec.columns, *columns))
    if spec.landmarks:  # that column is made, so it is read only to refuse another of its name
        measured.pop(LANDMARK, None)
        if_present = (*if_present, LANDMARK)
    identifiers = [name for name in spec.sampling.identifiers if name not in measured]
    return read_table(
        source,
        (*measured, *identifiers),
        spec.file,
        identifiers=identifiers,
        if_present=(*STACKED, *if_present),
        levels=levels,
    )


def refuse_stacked(table: Table) -> None:
    for name in STACKED:
        if name in table and table.groups(name).max() > 0:
            raise DataError(
                f"Column {name!r} has several values, so these are stacked imputations. Read as "
                "one cohort, each person would count several times, and every interval would be "
                f"too narrow. Pass --imputation {name}, or keep the rows of one imputation."
            )


def _read_events(table: Table, spec: CohortSpec) -> Events:
    outcome, sampling = spec.outcome, spec.sampling
    matched = isinstance(sampling, Matched)
    entry, time = read_follow_up(table, outcome, sampling.id, dates=not matched)
    if isinstance(sampling, Matched) and sampling.own_event:
        outcome = OutcomeSpec(
            event=outcome.event
        )  # it only marks the case; the codes are the other's
    status, causes = read_status(table, outcome, competing=time is not None and not matched)
    return Events(status=status, causes=causes, time=time, entry=entry)


def leave_out_rows(
    table: Table, sampling: Sampling, events: Events, names: Iterable[str]
) -> tuple[Bools, Flow]:
    """Which rows are kept, and how many people each reason cost."""
    count, person = sampling.counts(table), table.groups(sampling.id) if sampling.id else None
    kept = np.ones(len(table), dtype=bool) if count is None else count != 0

    def people(kept: Bools) -> int:
        """A row whose count or identity is not known counts as one person."""
        if count is not None:
            return int(np.nan_to_num(count[kept], nan=1).sum())
        if person is not None:
            return np.unique(person[kept & (person >= 0)]).size + int((person[kept] < 0).sum())
        return int(np.count_nonzero(kept))

    counted, flow = kept.copy(), Flow(people(kept), noun=sampling.noun)

    def leave_out(reason: str, bad: Bools, among: Bools) -> Flow:
        every = people(among) - people(among & ~bad)
        kept[bad] = False
        newly = flow.analysed - people(kept)
        return flow.without(reason, max(every, newly), already=max(every - newly, 0))

    for reason, rows in table.ineligible.items():
        if sampling.by_outcome and rows.any():
            raise DataError(
                f"Some of these people are not eligible for {reason}, and the weights of "
                f"{sampling.title} are for all of them. Keep only those who are eligible, and "
                "describe the population from which they were sampled."
            )
        flow = leave_out(f"no risk, as not eligible for {reason}", rows, counted)
    counted &= kept
    for name in names:
        if (gaps := table.gaps(name)).any():
            flow = leave_out(f"a gap in {name!r}", gaps, counted)
    if events.entry is not None:
        flow = leave_out("no time between entry and exit", events.entry == events.time, kept)
    for reason, bad in sampling.unusable(table, events.status, kept):
        flow = leave_out(reason, bad, kept)
    if not kept.any():
        raise DataError(" ".join(("Nobody is left to analyse.", *flow.notes)))
    return kept, flow


def _incomplete(
    table: Table, sampling: Sampling, events: Events, kept: Bools
) -> tuple[Events, Design] | None:
    count, weight = sampling.counts(table), sampling.weights(table)
    known = ~kept & table.without(table.ineligible.values()) & (events.status >= 0) & (weight > 0)
    if events.time is not None:
        known &= events.time >= 0 if events.entry is None else events.time > events.entry
    rows = np.flatnonzero(known)
    design = Design(weight=weight, count=count).take(rows)
    comparable = design.people >= FEWEST_PEOPLE and not sampling.by_outcome
    return (events.take(rows), design) if comparable else None


def _without_absent_causes(events: Events) -> Events:
    present = np.bincount(events.status, minlength=len(events.causes) + 1) > 0
    present[: CAUSE + 1] = True
    causes = tuple(code for code, seen in zip(events.causes, present[1:], strict=True) if seen)
    return replace(events, status=(np.cumsum(present) - 1)[events.status], causes=causes)


def _notes(read: Table, table: Table, event: str, events: Events, design: Design) -> Iterator[str]:
    if design.person is not None and len(table) < len(read):
        yield f"Left out {len(read) - len(table):,} of {len(read):,} rows."
    if len(events.causes) > 1:
        labels = table.columns[event].labels
        named = {f"{code:.15g}": f"{code:.15g} = {label}" for code, label in labels.items()}
        counts = np.bincount(events.status, design.count)[CAUSE + 1 :]
        listed = ", ".join(
            f"{named.get(code, code)} ({count:,.0f})"
            for code, count in zip(events.causes[1:], counts, strict=True)
        )
        yield f"Codes in {event!r} taken as competing events, with counts: {listed}."
