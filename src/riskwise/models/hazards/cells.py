"""Sums over event times, pooled so that a model file describes nobody in it."""

from bisect import bisect
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from riskwise.inference.arrays import Floats, Ints
from riskwise.models.hazards.merging import along

# Five years, a year and parts of one, in days and in months.
_CALENDAR = (1826.25, 1825, 365.25, 365, 180, 60, 30, 12, 6)


def round_times(first: float, last: float, most: int = 200) -> Floats:
    """The times in (first, last] that people are likely to ask about, the roundest first."""
    if last <= first:
        return np.array([last])
    decades = 10.0 ** (np.floor(np.log10(last - first)) - np.arange(4))
    steps = sorted({*decades, *(5 * decades), *_CALENDAR}, reverse=True)
    steps = [step for step in steps if last - first <= most * step]
    times = np.concatenate([s * np.arange(first // s, last // s + 2) for s in steps]).round(10)
    times = times[np.sort(np.unique(times, return_index=True)[1])]
    return times[(times > first) & (times <= last)]


def cut_times(times: Floats, events: Floats, fewest: float, most: int) -> Floats:
    """Inner cuts that leave `fewest` events in each of at most `most` cells, the roundest first."""
    fillers = times[:: max(times.size // most, 1)]
    wanted = np.append(round_times(times[0], times[-1]), fillers)
    return spaced(wanted, times, np.append(0, np.cumsum(events)), fewest, most)


def spaced(wanted: Floats, times: Floats, so_far: Floats, fewest: float, most: float) -> Floats:
    """Each `wanted` cut in turn, if it leaves room. `so_far` counts from before the first time."""
    passed = so_far[np.searchsorted(times, wanted, side="right")]
    cuts: list[float] = []
    taken = [0.0, float(so_far[-1])]
    for time, count in zip(wanted.tolist(), passed.tolist(), strict=True):
        place = bisect(taken, count, hi=len(taken) - 1)
        if len(cuts) + 1 < most and min(count - taken[place - 1], taken[place] - count) >= fewest:
            taken.insert(place, count)
            cuts.append(time)
    return np.array(cuts)


@dataclass(frozen=True, eq=False)
class Cells:
    """How each cell's total is shared among its event times."""

    progress: Floats  # before any event and after each: the cells passed, with a fraction of one

    @classmethod
    def sharing(cls, cell: Ints, amount: Floats) -> Self:
        """In proportion to each time's `amount`. `cell` never falls."""
        total = np.bincount(cell, amount, 1)
        before = (np.cumsum(total) - total)[cell]
        share = np.divide(
            np.cumsum(amount) - before, total[cell], out=np.ones(cell.size), where=total[cell] > 0
        )
        return cls(np.append(0, cell + share.clip(0, 1)))

    @cached_property
    def size(self) -> int:
        return max(round(self.progress[-1]), 1)

    def shares(self, passed: Floats) -> Floats:
        """Steps × cells, for steps between points at which `passed` event times are behind."""
        progress = along(self.progress, passed)[:, None]
        return np.diff((progress - np.arange(self.size)).clip(0, 1), axis=0)


def beyond_noise(covariance: Floats, cell: Ints) -> Floats:
    """`covariance` less the part within each `cell`, which a risk adds back step by step.

    Errors are then exact for the cells' totals, and within a cell independent but for their sum:
    a Brownian bridge. A parameter that belongs to no cell has -1.
    """
    return np.where((cell[:, None] == cell) & (cell >= 0), 0, covariance)
