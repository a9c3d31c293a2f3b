"""An outcome at a horizon: who is a case, and how much each known status weighs.

Measures see only this interface, so each is written once for binary, censored and competing
outcomes. A case has the event of interest by the horizon; everyone else is a non-case.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from riskwise.errors import Undefined
from riskwise.inference.arrays import Bools, Floats, Ints, dense_ranks, independent_columns
from riskwise.inference.design import Design
from riskwise.inference.estimate import Estimate, mean
from riskwise.inference.intervals import satterthwaite
from riskwise.inference.policy import DegreesOfFreedom
from riskwise.outcomes.censoring import GroupedCensoring, KaplanMeierCensoring
from riskwise.outcomes.cox_censoring import CoxCensoring
from riskwise.outcomes.events import CAUSE, CENSORED, Events
from riskwise.outcomes.timeline import KINDS, Timeline, aalen_johansen, reaches_horizon


class Outcome:
    """A binary outcome, and what time-to-event outcomes have in common with it."""

    def __init__(self, case: Bools, design: Design) -> None:
        self.case, self.design, self.weight = case, design, design.weight

    @cached_property
    def known_weight(self) -> Floats:
        """Weights under which those whose status is known stand for everyone."""
        return self.weight

    @cached_property
    def known(self) -> Bools:
        """Whose status at the horizon is known."""
        return np.ones(self.case.size, dtype=bool)

    def allow_for_censoring(self, estimate: Estimate) -> Estimate:
        """Add the censoring model's uncertainty to an estimate made with `known_weight`."""
        return estimate

    def mean(self, values: Floats | Bools, among: Bools | None = None) -> Estimate:
        """The population mean of something, in a group, where either depends on case status."""
        return self.allow_for_censoring(mean(values, self._known_among(among)))

    def rate(self, flags: Bools, among: Bools | None = None) -> Estimate:
        """The same for a yes or no."""
        return self.mean(flags, among).counting(self._size(among))

    def share(self, members: Bools) -> Estimate:
        """The fraction of the population in a group that is known at the start."""
        return mean(members, self.weight).counting(self.effective_size)

    def observed_risk(self, members: Bools | None = None) -> Estimate:
        return self._counting_cases(self.mean(self.case, members), members)

    @cached_property
    def risk(self) -> Estimate:
        """ρ, the observed risk of everyone."""
        return self.observed_risk()

    @cached_property
    def effective_size(self) -> float:
        return self.design.effective_size(self.weight)

    @cached_property
    def fewer_of_cases_and_noncases(self) -> float:
        """The number of people that limits what can be learnt."""
        known = self.design.sampled * self.known
        cases = float(known @ self.case)
        return min(cases, float(known.sum()) - cases)

    @cached_property
    def freedom(self) -> DegreesOfFreedom:
        return DegreesOfFreedom(
            events=self.fewer_of_cases_and_noncases - 1, clusters=self.design.df
        )

    def pooled(self, label: Ints, labels: int) -> tuple["Outcome", Ints]:
        """The same people in fewer rows, for measures that tell them apart only by `label`.

        Rows alike in label and outcome become one row with a count, which changes no estimate or
        standard error. Where that is not exact, or saves little, nothing is done.
        """
        cells = self._cells()
        if cells is None or not self.design.is_simple or cells[1] * labels * 2 > label.size:
            return self, label
        cell, size = cells
        key = label * np.intp(size)
        key += cell
        people = np.bincount(key, self.design.count)
        occupied = np.flatnonzero(people)
        count = people[occupied].astype(np.float64)
        return self._of_cells(occupied % size, Design(weight=count, count=count)), occupied // size

    def coarsened(self) -> "Outcome":
        """The outcome on a grid of times too fine for a figure to show the difference."""
        return self

    def _known_among(self, members: Bools | None) -> Floats:
        return self.known_weight if members is None else self.known_weight * members

    def _counting_cases(self, risk: Estimate, members: Bools | None) -> Estimate:
        """One more case moves a low risk less where cases were oversampled, and so weigh little."""
        size = self._size(members)
        return risk.counting(size / self._case_weight if risk.value < 0.5 else size)

    @cached_property
    def _case_weight(self) -> float:
        """A typical case's sampling weight over a typical person's, where that is less than 1."""
        if not (self.design.weighted and self.case.any()):
            return 1.0
        cases = self.weight * self.case
        typical = [w.sum() / self.design.effective_size(w) for w in (cases, self.weight)]
        return min(float(typical[0] / typical[1]), 1.0)

    def _size(self, members: Bools | None) -> float:
        return self.design.effective_size(self._known_among(members))

    def _cells(self) -> tuple[Ints | Bools, int] | None:
        return self.case, 2

    def _of_cells(self, cell: Ints, design: Design) -> "Outcome":
        return Outcome(cell == 1, design)


@dataclass(frozen=True, eq=False)
class KnownCensoring:
    """Weights from a model of many more people, on which these few have no influence."""

    inverse: Floats

    def share(self, influence: Floats) -> Floats:
        return np.zeros(influence.size)


Censoring = KaplanMeierCensoring | CoxCensoring | KnownCensoring


class Censored(Outcome):
    """A time to event, with or without competing events, weighted by a model of censoring."""

    def __init__(self, timeline: Timeline, design: Design, censoring: Censoring) -> None:
        super().__init__(timeline.kind == CAUSE, design)
        self.timeline, self.censoring = timeline, censoring

    @cached_property
    def known_weight(self) -> Floats:
        self._followed(None)
        return self.weight * self.censoring.inverse

    @cached_property
    def known(self) -> Bools:
        return self.censoring.inverse > 0

    @cached_property
    def freedom(self) -> DegreesOfFreedom:
        if isinstance(self.censoring, KaplanMeierCensoring) or not self.case.any():
            return super().freedom
        uneven = satterthwaite(self.censoring.inverse[self.case], self.design.sampled[self.case])
        return replace(super().freedom, weights=uneven)

    def allow_for_censoring(self, estimate: Estimate) -> Estimate:
        influence = self.censoring.share(estimate.influence)
        influence += estimate.influence
        return Estimate(estimate.value, influence, estimate.step)

    def observed_risk(self, members: Bools | None = None) -> Estimate:
        self._followed(None if members is None else np.flatnonzero(members))
        return super().observed_risk(members)

    @cached_property
    def reaches_horizon(self) -> bool:
        """Whether anyone was followed to the horizon, or everyone to an event.

        Otherwise the last few exits would stand for all who were censored, however long before.
        """
        table, times = self.timeline.tabulate(self.weight), self.timeline.times
        return bool(table[times == times[-1]].any() or not table[:, CENSORED].any())

    def _followed(self, rows: Ints | None) -> Floats:
        table = self.timeline.tabulate(self.weight, rows)
        if not table.any():
            raise Undefined("nobody is in the group")
        if not (self.reaches_horizon and reaches_horizon(table)):
            raise Undefined("nobody was followed to the horizon")
        return table

    def _cells(self) -> tuple[Ints | Bools, int] | None:
        return None


class CensoredAtRandom(Censored):
    """Kaplan-Meier censoring. A group's risk is then its own Aalen-Johansen estimate."""

    def __init__(self, timeline: Timeline, design: Design) -> None:
        super().__init__(timeline, design, KaplanMeierCensoring(timeline, design.weight))

    def observed_risk(self, members: Bools | None = None) -> Estimate:
        rows = None if members is None else np.flatnonzero(members)
        value, slopes = aalen_johansen(self._followed(rows))
        influence = self.timeline.spread(slopes)
        influence *= self.weight
        if members is not None:
            influence *= members
        return self._counting_cases(Estimate(value, influence), members)

    def coarsened(self) -> Outcome:
        timeline = self.timeline.coarsened(1024)
        return self if timeline is self.timeline else CensoredAtRandom(timeline, self.design)

    def _cells(self) -> tuple[Ints, int]:
        return self.timeline.cell, self.timeline.times.size * KINDS

    def _of_cells(self, cell: Ints, design: Design) -> Outcome:
        return CensoredAtRandom(Timeline(self.timeline.times, cell), design)


def outcome_at(horizon: float | None, events: Events, design: Design) -> Outcome:
    """The outcome by `horizon` after each person's entry."""
    events = events.since_entry()
    if events.time is None or horizon is None:
        return Outcome(events.status == CAUSE, design)
    timeline = Timeline.until(horizon, events.time, events.status)
    if events.landmark is not None and np.ptp(events.landmark):
        # Less follow-up is left after a later landmark, so each has its own curve of censoring.
        # One that falls short of the horizon could not stand for its people, and needs the rest.
        within = GroupedCensoring(timeline, design.weight, dense_ranks(events.landmark)[1])
        if all(reaches_horizon(timeline.tabulate(design.weight, rows)) for rows in within.rows):
            return Censored(timeline, design, within)
    return CensoredAtRandom(timeline, design)


def censored_by(outcome: Outcome, covariates: Floats) -> Outcome:
    """The outcome under a Cox model of censoring up to the horizon."""
    assert isinstance(outcome, Censored)
    x = independent_columns(covariates, outcome.weight)
    if x.shape[1] == 0 or outcome.known.all():
        return outcome
    censoring = CoxCensoring(outcome.timeline, outcome.design, x)
    return Censored(outcome.timeline, outcome.design, censoring)
