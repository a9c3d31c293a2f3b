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
from riskwise.inference.precision import precision_for_errors
from riskwise.outcomes.censoring import GroupedCensoring, KaplanMeierCensoring
from riskwise.outcomes.cox_censoring import CoxCensoring
from riskwise.outcomes.events import CAUSE, CENSORED, Events
from riskwise.outcomes.timeline import KINDS, Timeline, aalen_johansen, reaches_horizon

_FEWEST_POOLED = 200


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

    def case_contrast(self, values: Floats | Bools) -> Estimate:
        """The mean in cases less that in non-cases. That of a yes or no is made by counting."""
        cases, noncases = (
            mean(values, self._known_among(side)) for side in (self.case, ~self.case)
        )
        gap = self.allow_for_censoring(cases - noncases)
        if values.dtype != bool:
            return gap
        return gap.counting(min(self._size(self.case), self._size(~self.case)))

    def share(self, members: Bools) -> Estimate:
        """The fraction of the population in a group that is known at the start."""
        return mean(members, self.weight).counting(self.effective_size)

    def observed_risk(self, members: Bools | None = None) -> Estimate:
        rows = slice(None) if members is None else members.nonzero()[0]
        risk = self._risk_of(rows)
        return self._counting_cases(risk, self.design.effective_size(self.known_weight[rows], rows))

    def _risk_of(self, rows: Ints | slice) -> Estimate:
        within = mean(self.case[rows], self.known_weight[rows])
        return self.allow_for_censoring(self._placed(within, rows))

    def _placed(self, within: Estimate, rows: Ints | slice) -> Estimate:
        """An estimate from some rows, on which the rest have no influence."""
        if isinstance(rows, slice):
            return within
        influence = np.zeros(self.case.size, precision_for_errors(self.case.size))
        influence[rows] = within.influence
        return Estimate(within.value, influence)

    @cached_property
    def risk(self) -> Estimate:
        """ρ, the observed risk of everyone."""
        risk = self.observed_risk()  # models share it, and each multiple must round alike
        return replace(risk, influence=risk.influence.astype(np.float64, copy=False))

    @cached_property
    def effective_size(self) -> float:
        return self.design.effective_size(self.weight)

    @cached_property
    def fewer_of_cases_and_noncases(self) -> float:
        """The number of people that limits what can be learnt."""
        return min(self.design.people_among(self.known & side) for side in (self.case, ~self.case))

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
        cells = self._cells() if label.size >= _FEWEST_POOLED else None
        if cells is None or not self.design.is_simple or cells[1] * labels > 8 * label.size:
            return self, label
        cell, size = cells
        if 2 * (size // KINDS) > label.size:  # each time has someone
            return self, label
        key = label * np.intp(size)
        key += cell
        people = np.bincount(key, self.design.count)
        occupied = np.flatnonzero(people > 0)
        if 2 * occupied.size > label.size:
            return self, label
        count = people[occupied].astype(np.float64)
        return self._of_cells(occupied % size, Design(weight=count, count=count)), occupied // size

    def timed(self) -> "Outcome":
        """An outcome for measures that need the times of exit and no weights, even if pooled."""
        return self

    def coarsened(self) -> "Outcome":
        """The outcome on a grid of times too fine for a figure to show the difference."""
        return self

    def _known_among(self, members: Bools | None) -> Floats:
        return self.known_weight if members is None else self.known_weight * members

    def _counting_cases(self, risk: Estimate, size: float) -> Estimate:
        """One more case moves a low risk less where cases were oversampled, and so weigh little."""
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


class Everyone(Outcome):
    """All the people of an outcome in one row, for measures that do not tell them apart."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(np.zeros(1, dtype=bool), Design(weight=np.ones(1)))
        self.outcome, self.effective_size = outcome, outcome.effective_size

    def observed_risk(self, members: Bools | None = None) -> Estimate:
        risk = self.outcome.risk
        return replace(risk, influence=np.array([self.outcome.design.se(risk.influence)]))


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
        self._require_follow_up(slice(None))
        if self.design.count is None and self.design.is_simple:
            return self.censoring.inverse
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
        precision = precision_for_errors(self.case.size)
        direct = estimate.influence.astype(precision, copy=False)
        influence = self.censoring.share(direct).astype(precision, copy=False)
        influence += direct
        return Estimate(estimate.value, influence, estimate.step)

    def _risk_of(self, rows: Ints | slice) -> Estimate:
        self._require_follow_up(rows)
        return super()._risk_of(rows)

    def timed(self) -> Outcome:
        return CensoredAtRandom(self.timeline, self.design, in_runs=False)

    @cached_property
    def reaches_horizon(self) -> bool:
        """Whether anyone was followed to the horizon, or everyone to an event.

        Otherwise the last few exits would stand for all who were censored, however long before.
        """
        table, times = self.timeline.tabulate(self.weight), self.timeline.times
        return bool(table[times == times[-1]].any() or not table[:, CENSORED].any())

    @cached_property
    def _survivors(self) -> Bools:
        """Who was still at risk at the horizon."""
        return (self.timeline.cell >= (self.timeline.times.size - 1) * KINDS) & (self.weight > 0)

    def _require_follow_up(self, rows: Ints | slice) -> None:
        if not self._survivors[rows].any():
            self._followed(self.timeline.take(rows).tabulate(self.weight[rows]))

    def _followed(self, table: Floats) -> Floats:
        if table[-1, CENSORED] > 0:
            return table
        if not table.any():
            raise Undefined("nobody is in the group")
        if not (self.reaches_horizon and reaches_horizon(table)):
            raise Undefined("nobody was followed to the horizon")
        return table

    def _cells(self) -> tuple[Ints | Bools, int] | None:
        return None


class CensoredAtRandom(Censored):
    """Kaplan-Meier censoring. A group's risk is then its own Aalen-Johansen estimate."""

    def __init__(self, timeline: Timeline, design: Design, *, in_runs: bool = True) -> None:
        self.runs = timeline.in_runs() if in_runs else timeline
        super().__init__(timeline, design, KaplanMeierCensoring(self.runs, design.weight))

    def _risk_of(self, rows: Ints | slice) -> Estimate:
        own, weight = self.runs.take(rows), self.weight[rows]
        value, slopes = aalen_johansen(self._followed(own.tabulate(weight)))
        influence = own.spread(slopes)
        influence *= weight
        return self._placed(Estimate(value, influence), rows)

    def coarsened(self) -> Outcome:
        timeline = self.timeline.coarsened(1024)
        return self if timeline is self.timeline else CensoredAtRandom(timeline, self.design)

    def _cells(self) -> tuple[Ints, int]:
        return self.runs.cell, self.runs.times.size * KINDS

    def _of_cells(self, cell: Ints, design: Design) -> Outcome:
        pooled = CensoredAtRandom(Timeline(self.runs.times, cell), design, in_runs=False)
        pooled.reaches_horizon = self.reaches_horizon
        return pooled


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
