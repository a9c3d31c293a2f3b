"""Start-stop rows as one record for each person and landmark, with the clock reset there.

Source: van Houwelingen (2007), Scandinavian Journal of Statistics 34:70-85.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from riskwise.data import limits
from riskwise.data.flow import Flow
from riskwise.data.follow_up import check_intervals
from riskwise.data.sampling.base import Sampling, varies
from riskwise.data.sampling.survey import Survey
from riskwise.data.specs import OutcomeSpec
from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.inference.design import Design
from riskwise.outcomes.events import CENSORED, Events
from riskwise.specs import Rule, at_least, each, excludes, needs
from riskwise.words import listing

LANDMARK = "landmark"  # the column that is made, for formulas and groups
_PERSON = "`person`"  # made too; no formula can name it
_MOST = 100
_DIGITS = 10  # to which times are compared, or 0.3 - 0.1 would fall short of a horizon of 0.2


def checked_landmarks(name: str, values: Any) -> tuple[float, ...]:
    landmarks = sorted(set(map(float, each(at_least(0))(name, values))))
    limits.check_limit("Values of --landmark", len(landmarks), _MOST)
    return tuple(landmarks)


def _rows_need_a_person(given: Collection[str]) -> None:
    if "entry" in given:
        needs(LANDMARK, "id", why="It joins each person's start-stop rows.")(given)


LANDMARK_RULES: tuple[Rule, ...] = (
    needs(LANDMARK, "time", "horizon", why="The risk runs from each landmark for that long."),
    _rows_need_a_person,
    excludes(
        LANDMARK,
        *("count", "prevalence", "subcohort", "cohort_size", "matched_set"),
        why="It needs each person's own rows, from a cohort or a survey.",
    ),
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Records:
    """Those at risk at each landmark in turn, with the values of the row that covers it.

    A row covers T if entry <= T < time. So a visit at T counts, and an event at T is past.
    """

    landmarks: tuple[float, ...]
    sampling: Sampling
    visits: Table  # the start-stop rows
    rows: Ints  # each record's, among those
    table: Table
    events: Events  # from the landmark to the end of unbroken follow-up
    broken: Bools  # whether that end is a break, after which the person came back
    people: int  # whether or not they were ever at risk
    unplaced: int  # rows with a gap in their times or person

    @classmethod
    def of(
        cls,
        visits: Table,
        events: Events,
        landmarks: tuple[float, ...],
        outcome: OutcomeSpec,
        sampling: Sampling,
    ) -> Self:
        if LANDMARK in visits:
            raise DataError(
                f"--landmark makes a column {LANDMARK!r}, and the data have their own. Rename it."
            )
        assert events.time is not None
        person = visits.groups(sampling.id) if sampling.id else np.arange(len(visits))
        people = int(person.max()) + 1
        limits.check_limit("People times landmarks", people * len(landmarks), limits.ROWS)
        visits = visits.with_numbers(_PERSON, np.where(person < 0, np.nan, person))
        entry, time = np.zeros(len(visits)) if events.entry is None else events.entry, events.time

        placed = np.flatnonzero((person >= 0) & ~np.isnan(entry + time))
        order = placed[
            np.lexsort((events.status[placed], time[placed], entry[placed], person[placed]))
        ]
        if sampling.id:
            seen = replace(events, status=np.maximum(events.status, CENSORED)).take(order)
            check_intervals(visits.take(order), sampling.id, person[order], seen)
        covering = [_covering(entry[order], time[order], at, outcome) for at in landmarks]
        last, broken = _ends(person[order], entry[order], time[order], events.status[order])

        places = np.concatenate(covering)
        rows, ends = order[places], order[last[places]]
        which = np.repeat(np.arange(len(landmarks)), [part.size for part in covering])
        at = np.array(landmarks)[which]
        table = visits.take(rows).with_numbers(LANDMARK, at)
        final = {
            name: replace(visits.columns[name], values=visits.columns[name].values[ends])
            for name in (outcome.event, str(outcome.time))
        }
        return cls(
            landmarks=landmarks,
            sampling=sampling,
            visits=visits,
            rows=rows,
            table=replace(table, columns={**table.columns, **final}),
            events=Events(
                status=events.status[ends],
                causes=events.causes,
                time=np.round(time[ends] - at, _DIGITS),
                landmark=at if landmarks[1:] else None,
            ),
            broken=broken[places],
            people=people,
            unplaced=len(visits) - placed.size,
        )

    @property
    def are_several(self) -> bool:
        """Whether a person may have more than one."""
        return len(self.landmarks) > 1

    def person(self, kept: Bools) -> Ints:
        return np.unique(self.table.numbers(_PERSON)[kept], return_inverse=True)[1]

    def flow(self, at_risk: Flow) -> Flow:
        """From everyone at every landmark, through the flow of those who were at risk."""
        everyone = self.people * len(self.landmarks)
        flow = Flow(everyone, noun="records" if self.are_several else self.sampling.noun)
        flow = flow.without("no follow-up past the landmark", everyone - at_risk.read)
        return replace(
            flow, lost=flow.lost + at_risk.lost, left_out=flow.left_out + at_risk.left_out
        )

    def design(self, kept: Bools) -> Design:
        """A person's records lie in one cluster. Weights are those at the landmark."""
        given, rows = self.sampling, self.rows[kept]
        survey = replace(given, id=None) if isinstance(given, Survey) else Survey()
        if not (survey.strata or survey.cluster):
            table = self.visits.take(rows)
            if self.are_several:
                return survey.clustered(table, _PERSON, weighted=True)
            return survey.clustered(table, weighted=bool(survey.weight))
        # Those who are not at risk still show how many clusters were drawn.
        gaps = [self.visits.gaps(name) for name in (_PERSON, *survey.identifiers)]
        placed = ~np.any(gaps, axis=0)
        drawn = self.visits.take(placed)
        whole = survey.clustered(drawn, survey.cluster or _PERSON, survey.strata, weighted=True)
        if given.id:
            moved = varies(whole.units, drawn.groups(_PERSON))
            drawn.refuse(given.id, moved, "is a person in more than one cluster or stratum")
        return whole.take((np.cumsum(placed) - 1)[rows])

    def notes(self, kept: Bools) -> Iterator[str]:
        at = listing(f"{landmark:g}" for landmark in self.landmarks)
        if self.are_several:
            yield (
                f"A record is one person at one of the landmarks {at}, with their latest values. "
                f"Counts are of the {kept.sum():,} records, which come from "
                f"{self.person(kept).max() + 1:,} people. Errors are clustered by person."
            )
        else:
            yield f"Time runs from landmark {at}, for those then at risk, with their latest values."
        if self.unplaced:
            yield f"Left out {self.unplaced:,} of {len(self.visits):,} rows with no time or person."
        if broken := int(self.broken[kept].sum()):
            yield (
                f"Follow-up is censored at its first break after the landmark ({broken:,} of "
                f"{kept.sum():,}), as an event in a break would not have been seen."
            )


def _covering(entry: Floats, time: Floats, landmark: float, outcome: OutcomeSpec) -> Ints:
    begun, ended = (np.round(times - landmark, _DIGITS) <= 0 for times in (entry, time))
    if not (rows := np.flatnonzero(begun & ~ended)).size:
        span = f", which runs from {entry.min():g} to {time.max():g}" if time.size else ""
        raise DataError(
            f"Nobody is at risk at --landmark {landmark:g}. Give it on the scale of the follow-up "
            f"in {outcome.time!r}{span}."
        )
    return rows


def _ends(person: Ints, entry: Floats, time: Floats, status: Ints) -> tuple[Ints, Bools]:
    """For rows in order: the last that each reaches without a break, and whether more follow.

    A row whose outcome is unknown is a break too.
    """
    same = person[1:] == person[:-1]
    apart = same & (np.round(entry[1:] - time[:-1], _DIGITS - 1) > 0)
    if apart.sum() >= limits.FEWEST_PEOPLE and 2 * apart.sum() > same.sum():
        raise DataError(
            f"{apart.sum():,} of {same.sum():,} later rows start after the same person's previous "
            "row ends, so follow-up would be censored at most visits. For --landmark, start each "
            "row at the very time or date at which the one before it ends."
        )
    joined = same & ~apart & (status[1:] >= 0) & (status[:-1] >= 0)
    ends = np.flatnonzero(np.append(~joined, True))
    last = np.repeat(ends, np.diff(ends, prepend=-1))
    return last, np.append(same, False)[last]


def before_reset(table: Table, events: Events) -> Events:
    """Records' follow-up on the clock of the data, where each enters at its landmark."""
    assert events.time is not None
    landmark = table.numbers(LANDMARK)
    return replace(events, entry=landmark, time=np.round(events.time + landmark, _DIGITS))
