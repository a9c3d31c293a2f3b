"""A hazard's jumps, rebuilt from counts of people and one figure for each block of ten leavers.

A jump is the events' weight over the total relative hazard of those at risk, so two neighbouring
jumps differ by the one person who left between them. Here each jump is what the numbers of events
and of people at risk would alone make it, times a factor that changes smoothly from block to block
and keeps each block's total. Where fewer than ten are at risk, the nearest block lends its factor.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.inference.arrays import Bools, Floats, Ints, sum_by
from riskwise.models.hazards.cells import round_times, spaced

# In full, a block's total could be searched for the whole-number covariates that give it.
ROUNDING = 0.02  # of its standard error


@dataclass(frozen=True, eq=False)
class Blocks:
    """Runs of times that each see ten people or more leave, unless there are fewer in all."""

    cuts: Floats  # between blocks: round times where possible, and otherwise event times
    block: Ints  # of each time
    large: Bools  # whether ten or more are at risk. No other time counts towards a block
    events: Floats  # at each time, or 0 if it is not `large`

    @classmethod
    def of(cls, times: Floats, events: Floats, at_risk: Floats, *, censored: bool = False) -> Self:
        """From the people with an event, and those at risk, at each of these rising times.

        With `censored`, they too count towards a block's ten, as far as the number at risk falls.
        A block may then be one risk set, so it must hide no event's own weight or matched set,
        and no other cause may have such blocks, from which it could be subtracted.
        """
        large = at_risk > FEWEST_PEOPLE - 0.5
        events = leavers = events * large
        if censored:
            leavers = np.maximum(events, np.floor(1e-6 - np.diff(at_risk * large, append=0)))
        cuts = _cuts(times[leavers > 0], leavers[leavers > 0])
        return cls(cuts, np.searchsorted(cuts, times), large, events)

    @property
    def is_thin(self) -> bool:
        """Whether there are under ten events in all."""
        return bool(self.events.sum() < FEWEST_PEOPLE)

    def jumps(self, exact: Floats, counted: Floats, otherwise: float = 1.0) -> Floats:
        """`counted`, scaled to the `exact` jumps by block, or by `otherwise` if there is no block.

        Unless the blocks are thin, the total over the large sets is kept exactly.
        """
        if not self.events.any():
            return counted * _rounded(otherwise, ROUNDING)
        totals, expected, events = map(self._totals, (exact, counted, self.events))
        overall = 1.0 if self.is_thin else totals.sum() / expected.sum()
        factors = _rounded(totals / expected / overall, ROUNDING / np.sqrt(events))
        jumps = counted * np.exp(_trend(np.log(factors), events, self.events))
        jumps *= (factors * expected / self._totals(jumps))[self.block]
        return jumps if self.is_thin else jumps * (totals.sum() / self._totals(jumps).sum())

    def roughly(self, exact: Floats, guess: Floats) -> Floats:
        """`guess`, scaled by block to within 1% of `exact`: enough for a variance."""
        if not self.events.any():
            return guess
        return guess * _rounded(self._totals(exact) / self._totals(guess), ROUNDING)[self.block]

    def _totals(self, values: Floats) -> Floats:
        return sum_by(self.block, np.where(self.large, values, 0), 0)


def _cuts(times: Floats, leavers: Floats) -> Floats:
    """Round times first, and then as many event times between them as leave ten in each block."""
    if leavers.sum() < 2 * FEWEST_PEOPLE:
        return np.zeros(0)
    passed = np.append(0, np.cumsum(leavers))
    wanted = round_times(times[0], times[-1], int(np.clip(passed[-1] / FEWEST_PEOPLE, 20, 200)))
    cuts = np.sort(spaced(wanted, times, passed, FEWEST_PEOPLE, np.inf))
    # From each place between two distinct times, the first such place that is ten people on.
    following = np.searchsorted(passed, passed + FEWEST_PEOPLE)
    if (times[:-1] == times[1:]).any():  # as matched sets' times may be
        following = np.r_[0, np.searchsorted(times, times, side="right"), passed.size][following]
    ends, onward, places = np.searchsorted(times, cuts, side="right"), following.data, []
    for begun, end in pairwise([0, *ends.tolist(), times.size]):
        place = onward[begun]
        while onward[place] <= end:
            places.append(place - 1)
            place = onward[place]
    return np.union1d(cuts, times[places])


def _trend(values: Floats, block_events: Floats, events: Floats) -> Floats:
    """At each time, the broken line through the blocks' `values`, carried on to both ends."""
    middles, at = (np.cumsum(part) - part / 2 for part in (block_events, events))
    if values.size < 2:
        return np.zeros(at.size)
    piece = np.searchsorted(middles[1:-1], at)
    return values[piece] + (at - middles[piece]) * (np.diff(values) / np.diff(middles))[piece]


def _rounded(factor: Floats | float, step: Floats | float) -> Floats:
    return np.exp(np.rint(np.log(factor) / step) * step)


def lenders(at_risk: Floats) -> Ints | None:
    """For each time, itself if ten are at risk, or else the next such time or the last, if any."""
    large = np.flatnonzero(at_risk > FEWEST_PEOPLE - 0.5)
    return large[np.searchsorted(large[:-1], np.arange(at_risk.size))] if large.size else None
