"""Who is at risk between the events too, which a hazard that drifts needs to know."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.inference.arrays import Floats, Ints, dense_ranks, sum_by, tail_sums
from riskwise.models.hazards.blocks import Blocks
from riskwise.models.hazards.cells import round_times
from riskwise.models.hazards.followed import followed_intervals, too_few, without_lone_ends
from riskwise.models.hazards.heads import enters_late, headcount
from riskwise.models.hazards.linear_hazard import reached_horizon
from riskwise.models.spec import ModelSpec
from riskwise.outcomes.timeline import ratio


class RiskClock:
    """Every time at which someone enters or leaves. Between two, those at risk stay the same."""

    def __init__(self, cohort: Cohort, spec: ModelSpec, *, exact: bool) -> None:
        time, entry, self.design = cohort.events.time, cohort.events.entry, cohort.design
        assert time is not None
        self.followed = followed_intervals(time, entry)
        self.times, rank = dense_ranks(np.append(time, 0.0 if entry is None else entry))
        self.exit, self.entry = rank[: time.size], None if entry is None else rank[time.size :]
        self.lengths = np.diff(self.times, prepend=self.times[0])
        self.exposure = time if entry is None else time - entry
        self.heads, self.failed = headcount(cohort), cohort.events.status > 0
        self.records = self.totals(self.design.sampled)
        self.people = self.records if self.heads.leave_once else self.totals(self.heads.at_risk)
        self.horizon, self.late_entry = reached_horizon(cohort, spec), enters_late(cohort)
        self.per_weight = ratio(np.ones(1), self.totals(self.design.weight) * (self.people > 0.5))
        self.exact, self.is_withheld = exact, not exact and too_few(cohort)
        if not exact:
            self.followed = without_lone_ends(self.followed, cohort)

    @cached_property
    def block_ends(self) -> Floats:
        """Event times and round times. Causes share them, or their drifts could be differenced."""
        likely, failed = round_times(self.times[0], self.times[-1]), self.failed
        at = np.union1d(self.times[self.exit[failed]], likely)
        place = np.searchsorted(at, self.times[self.exit[failed]])
        events = sum_by(place, self.heads.cases[failed], at.size)
        at_risk = self.people[np.searchsorted(self.times, at)]
        cuts = Blocks.of(at, events, at_risk, censored=self.heads.leave_once).cuts
        return np.unique([self.followed[0, 0], *cuts, self.followed[-1, 1]])

    def totals(self, values: Floats) -> Floats:
        """The sum over those at risk at each time."""
        filed = sum_by(self.exit, values, self.times.size)
        if self.entry is not None:
            filed -= sum_by(self.entry, values, self.times.size)
        return tail_sums(filed)

    def spread(self, values: Floats) -> Floats:
        """Each row's sum over the times at which it is at risk."""
        so_far = np.cumsum(values, axis=0)
        return so_far[self.exit] - (0 if self.entry is None else so_far[self.entry])

    def spread_by_cell(self, values: Floats, cell: Ints) -> Callable[[slice, Floats], Floats]:
        """The same within each cell of consecutive times, for some rows' blends of k × times."""
        totals = sum_by(cell, values.T, 0)
        so_far = np.cumsum(values, axis=1).T - (np.cumsum(totals, axis=0) - totals)[cell]

        def up_to(time: Ints, blend: Floats) -> Floats:
            sums = blend @ totals.T * (np.arange(len(totals)) < cell[time, None])
            sums[np.arange(time.size), cell[time]] = np.vecdot(blend, so_far[time])
            return sums

        def spread(rows: slice, blend: Floats) -> Floats:
            sums = up_to(self.exit[rows], blend)
            return sums if self.entry is None else sums - up_to(self.entry[rows], blend)

        return spread
