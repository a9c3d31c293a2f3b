"""A baseline hazard with its uncertainty, in a form that is small and shows nobody's covariates.

The jumps are those of `blocks`, and a large fit's are merged (`merging`), unless the fit is exact.

Time is cut into a few cells, in each of which at least ten people leave. The error in a
cell's hazard has two parts. One follows the coefficients, through the mean covariates of those at
risk, which are kept only by cell. The rest is noise, whose variance is kept for each jump.

Under a sampling design the cells' noise is correlated, with each other, with the coefficients
and across causes. That covariance is kept exactly for the cells' totals. Within a cell, noise is
taken to be independent from jump to jump given the total, as in a Brownian bridge.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.inference.arrays import Bools, Floats, Ints, sum_by
from riskwise.models.hazards.blocks import Blocks, lenders
from riskwise.models.hazards.followed import refuse_unfollowed
from riskwise.models.hazards.merging import MANY, Merging, allowed_shift, along, steps_passed
from riskwise.models.risks import Span

MOST_CELLS = 32
_SLIGHT = 1e-8  # the product of two rises in hazard, up to which their order is of no account


@dataclass(frozen=True, eq=False, kw_only=True)
class Baseline:
    """One cause's hazard in one stratum, where the linear predictor is 0."""

    followed: Floats  # k × 2: the intervals in which someone was at risk
    times: Floats
    jumps: Floats
    variances: Floats  # of each jump, were the coefficients known
    cuts: Floats  # the last event time in each cell
    means: Floats  # cells × p: minus the derivative of a cell's log hazard in the coefficients
    # The cells that rest on under ten people, whose noise is taken to be independent of all else.
    thin: Ints = field(default_factory=lambda: np.zeros(0, np.intp))
    # If any are: whether each jump is spread evenly over the time since the one before.
    gradual: Bools = field(default_factory=lambda: np.zeros(0, np.bool_))

    @cached_property
    def cumulative(self) -> Floats:
        return np.append(0, np.cumsum(self.jumps))

    @cached_property
    def cumulative_variance(self) -> Floats:
        return np.append(0, np.cumsum(self.variances))

    @cached_property
    def cell_variances(self) -> Floats:
        return sum_by(self.cell_of(self.times), self.variances, self.cuts.size)

    def cell_of(self, times: Floats) -> Ints:
        """Times after the last event count as in the last cell."""
        return np.searchsorted(self.cuts[:-1], times)

    def cumulative_at(self, times: Floats) -> Floats:
        return self._at(times, self.cumulative)

    def check_span(self, row_numbers: Ints, span: Span, stratum: str = "") -> None:
        refuse_unfollowed(
            self.followed,
            row_numbers,
            span,
            "the follow-up in the fit",
            where=stratum and f" in stratum {stratum}",
            or_else=", or fit a weibull model, which can extrapolate",
        )

    def between(self, edges: Floats, cumulative: Floats) -> Floats:
        """The rise in one of the cumulative sums from each edge to the next."""
        return np.diff(self._at(edges, cumulative))

    def _at(self, times: Floats, cumulative: Floats) -> Floats:
        if not self.gradual.size:
            return cumulative[np.searchsorted(self.times, times, side="right")]
        return along(cumulative, steps_passed(self.times, self.gradual, times))

    def merged(self, *, late_entry: bool) -> Self:
        """With a number of steps that hardly grows with the number of events."""
        if self.times.size <= MANY:
            return self
        limit = allowed_shift(self.times, self.variances, late_entry=late_entry)
        cell_ends = np.searchsorted(self.times, self.cuts, side="right") - 1
        events = self.jumps**2 / self.variances
        runs = Merging.within(self.times, self.jumps, events, limit, cell_ends)
        return replace(
            self,
            times=runs.times,
            jumps=runs.totals(self.jumps),
            variances=runs.shortened(runs.sums(self.variances), 3),
            gradual=runs.gradual,
        )

    def split_at(self, times: Floats) -> Self:
        """The same hazard, with its gradual steps cut at any of these times that they span."""
        if not self.gradual.size:
            return self
        times = np.union1d(self.times, times[steps_passed(self.times, self.gradual, times) % 1 > 0])
        edges = np.append(-np.inf, times)
        return replace(
            self,
            times=times,
            jumps=self.between(edges, self.cumulative),
            variances=self.between(edges, self.cumulative_variance),
            gradual=self.gradual[np.searchsorted(self.times, times)],
        )

    def one_event(self, at: Floats) -> Floats:
        """The hazard that one more event would add at about these times."""
        if not self.times.size:
            return np.full(at.size, np.inf)
        return (self.variances / self.jumps)[np.searchsorted(self.times[:-1], at)]


def joint_knots(baselines: Sequence[Baseline]) -> Floats:
    """Where competing hazards' steps end. A gradual rise comes before a jump at its end."""
    knots = np.unique(np.concatenate([baseline.times for baseline in baselines]))
    if len(baselines) == 1 or not any(baseline.gradual.size for baseline in baselines):
        return knots
    before = np.nextafter(knots, -np.inf)
    edges = np.append(-np.inf, np.column_stack([before, knots]))
    rises = np.sum([baseline.between(edges, baseline.cumulative) for baseline in baselines], axis=0)
    return np.union1d(knots, before[rises[::2] * rises[1::2] > _SLIGHT])


def cut_into_cells(
    times: Floats, jumps: Floats, events: Floats, most: int, leavers: Floats | None = None
) -> Floats:
    """The last time in each of at most `most` cells, even in a blend of events and hazard.

    `leavers` counts all who are last at risk at each time, and by default just the events.
    """
    if not times.size:
        return times
    so_far, hazard = np.cumsum(events), np.cumsum(jumps)
    progress = (so_far / so_far[-1] + hazard / hazard[-1]) / 2
    so_far = so_far if leavers is None else np.cumsum(leavers)
    lasts, passed = [], 0.0
    for last in np.searchsorted(progress, np.arange(1, most) / most):
        if passed + FEWEST_PEOPLE <= so_far[last] <= so_far[-1] - FEWEST_PEOPLE:
            lasts.append(last)
            passed = so_far[last]
    return np.unique(times[[*lasts, -1]])


def cut_off_thin_cells(
    times: Floats, jumps: Floats, blocks: Blocks, most: int
) -> tuple[Floats, Ints]:
    """`Baseline.cuts` and `thin`: cells of ten events, and at each end one for the small sets."""
    large = np.flatnonzero(blocks.large)
    if blocks.is_thin:
        return times[-1:], np.zeros(1, np.intp)
    inner = slice(large[0], large[-1] + 1)
    cuts = cut_into_cells(times[inner], jumps[inner], blocks.events[inner], most)
    cuts = np.unique([*times[: large[0]][-1:], *cuts, times[-1]])
    return cuts, np.unique(np.searchsorted(cuts, times[~blocks.large]))


def cell_means(cell: Ints, jumps: Floats, drift: Floats, scale: Floats) -> Floats:
    """`Baseline.means`, from minus each jump's derivative in the standardised coefficients.

    Rounding to a hundredth of a standard deviation costs nothing in a standard error, and stops
    a mean from being solved for the people behind it.
    """
    firsts = np.flatnonzero(np.diff(cell, prepend=-1))
    means = np.add.reduceat(drift, firsts) / np.add.reduceat(jumps, firsts)[:, None]
    return means.round(2) * scale


def without_small_sets(drift: Floats, jumps: Floats, people: Floats) -> Floats:
    """The mean of a few people would describe them, so such a set borrows a larger neighbour's.

    Noise swamps the error that this brings, since a small set's jump has a large variance.
    """
    lender = lenders(people)
    if lender is None:
        return np.zeros_like(drift)
    return drift[lender] * (jumps / jumps[lender])[:, None]
