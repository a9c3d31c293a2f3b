"""Fewer steps for a cumulative hazard that has thousands.

A run of small jumps becomes one gradual step, which rises evenly from the time before the run to
the run's last. The hazard at those two times is unchanged. A step that stands for several events is
kept to no more digits than matter, which shortens a model file.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from riskwise.inference.arrays import Bools, Floats, Ints

MANY = 1000  # steps, up to which none are merged
SHIFT = 0.035  # of a standard error
_ROUNDING = 0.01  # of that, for rounding times
_SPANS = 10  # with late entry, that holds for any span of one such part of the follow-up


@dataclass(frozen=True, eq=False)
class Merging:
    lasts: Ints  # the last of the old steps in each new one
    times: Floats  # at which those end
    several: Bools  # whether each stands for more than one event

    @classmethod
    def within(
        cls, times: Floats, jumps: Floats, events: Floats, limit: Floats, fixed: Ints
    ) -> Self:
        """As few as keep the hazard within `limit` of itself. The `fixed` steps stay last ones."""
        after = np.cumsum(jumps)
        lasts = chords(times, after - jumps, after, (1 - _ROUNDING) * limit, fixed)
        ends, firsts = times[lasts], np.append(0, lasts[:-1] + 1)
        # The time between two gradual steps can be rounded too.
        gradual = (lasts > firsts) & (np.diff(ends, prepend=-np.inf) > 0)
        free = np.flatnonzero(gradual[:-1] & gradual[1:] & ~np.isin(lasts[:-1], fixed))
        near = np.array([free - 1, free])
        widths, rises = np.diff(ends)[near], np.diff(after[lasts])[near]
        slack = limit[lasts[free]] / np.maximum(rises, limit[lasts[free]] + 1e-100) * widths
        ends[free] = _to_places(ends[free], -np.log10(_ROUNDING * slack.min(axis=0) + 1e-100))
        return cls(lasts, ends, np.add.reduceat(events, firsts) > 1.5)

    @property
    def gradual(self) -> Bools:
        return np.diff(self.lasts, prepend=-1) > 1

    @property
    def edges(self) -> Ints:
        """How many old steps lie before the first new one, and after each."""
        return np.append(0, self.lasts + 1)

    def sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.edges[:-1])

    def shortened(self, values: Floats, digits: int) -> Floats:
        return np.where(self.several, _to_digits(values, digits), values)

    def totals(self, jumps: Floats) -> Floats:
        """The largest step takes up what rounding changes, so that the whole hazard is kept."""
        totals = self.shortened(exact := self.sums(jumps), 6)
        totals[totals.argmax()] += (exact - totals).sum()
        return totals

    def at_edges(self, so_far: Floats) -> Floats:
        """A count that rises from before the first step, and stays whole where it is whole."""
        return _to_digits(so_far.take(self.edges, mode="clip"), 7)


def _to_digits(values: Floats, digits: int) -> Floats:
    return _to_places(values, digits - 1 - np.log10(np.abs(values) + 1e-100))


def _to_places(values: Floats, places: Floats) -> Floats:
    """Rounded to at least so many decimal places."""
    factor = 10.0 ** np.ceil(places).clip(0)
    return np.rint(values * factor) / factor


def allowed_shift(times: Floats, variances: Floats, *, late_entry: bool) -> Floats:
    """At each time, a small part of the cumulative hazard's standard error."""
    so_far = np.cumsum(variances)
    if not late_entry:
        return SHIFT * np.sqrt(so_far - variances)
    width = (times[-1] - times[0]) / _SPANS
    starts = np.clip([times - width, times], times[0], times[-1] - width)
    spans = np.interp(starts + width, times, so_far) - np.interp(starts, times, so_far)
    return SHIFT / 2 * np.sqrt(np.minimum(spans.min(axis=0), so_far - variances))  # for each end


def chords(times: Floats, before: Floats, after: Floats, limit: Floats, fixed: Ints) -> Ints:
    """Points such that straight lines between them stay within `limit` of a curve.

    The curve has these values just before and at each time. Each line is as long as can be.
    """
    size, floor, ceiling = times.size, after - limit, before + limit
    kept, stops = np.ones(size, np.bool_), np.union1d(fixed, [size - 1])
    small = ceiling >= after
    worth_trying = np.flatnonzero(small[1:-1] & small[2:])
    first, reach = 0, 16
    while (place := worth_trying.searchsorted(first)) < worth_trying.size:
        first = int(worth_trying[place])
        stop = int(stops[stops.searchsorted(first, side="right")])
        while True:
            ahead = slice(first + 1, min(first + reach, stop) + 1)
            run, level = times[ahead] - times[first] + 1e-100, after[first]
            least = np.maximum.accumulate((floor[ahead] - level) / run)
            most = np.minimum.accumulate((ceiling[ahead] - level) / run)
            if least[-1] > most[-1] or first + reach >= stop:
                break
            reach *= 2
        slope = (after[ahead] - level) / run
        fitting = ((least <= slope) & (slope <= most)).nonzero()[0]
        length = int(fitting[-1]) + 1 if fitting.size else 1
        kept[first + 1 : first + length] = False
        first, reach = first + length, max(reach // 2, 3 * length + 32)
    return np.flatnonzero(kept)


def steps_passed(times: Floats, gradual: Bools, at: Floats) -> Floats:
    """How many steps lie at or before each time, with a fraction of one that is gradual."""
    whole = np.searchsorted(times, at, side="right")
    passed = whole.astype(np.float64)
    if gradual.any():
        within = np.append(gradual, False)[whole]
        begun, ended = times[whole[within] - 1], times[whole[within]]
        passed[within] += (at[within] - begun) / (ended - begun)
    return passed


def along(so_far: Floats, passed: Floats) -> Floats:
    """A cumulative sum, which starts before the first step, when so many steps have `passed`."""
    whole = passed.astype(np.intp)
    level, part = so_far[whole], (passed - whole).reshape(passed.shape + (1,) * (so_far.ndim - 1))
    return level + part * (so_far.take(whole + 1, axis=0, mode="clip") - level)
