"""Sums over risk sets, in time linear in the rows and without putting the rows in order."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from riskwise.inference.arrays import Bins, Bools, Floats, Ints, dense_ranks
from riskwise.runtime.lazy import lazy

_LONG = 3000  # rows, from which several columns are filed sooner one at a time


class Lingering(NamedTuple):
    """Rows that stay in the risk set after their time, with weight `row` × `at(t)`.

    For Fine and Gray's model, `row` is 1/G(T-) after a competing event and `at` is G(t-).
    """

    row: Floats  # 0 for a row that leaves
    at: Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False)
class RiskSets:
    """One set for each distinct event time within each stratum, ordered by stratum and time.

    A row is in a run of consecutive sets. It is filed under the last of them, in one bin if it
    has its event there and in another if not. The index `size` stands for no set.
    """

    times: Floats
    strata: Ints
    runs: tuple[slice, ...]  # the strata that have several sets
    bin: Ints  # a row's last set, plus size + 1 if it has the event
    before: Ints | None  # the last set at or before a row's entry
    after: Ints | None  # the first set after a row's time, for the rows that linger
    lingering: Floats | None  # each row's factor
    fading: Floats | None  # each set's factor

    @property
    def size(self) -> int:
        return self.times.size

    @lazy
    def _known_bins(self) -> dict[Hashable, Bins]:
        return {}

    def _bins(self, of: str, rows: slice) -> Bins:
        """Those of `bin`, `before` or `after`. Each pass over the rows has the same blocks."""
        if (key := (of, rows.start, rows.stop)) not in self._known_bins:
            self._known_bins[key] = Bins(getattr(self, of)[rows])
        return self._known_bins[key]

    def file(self, values: Floats, rows: slice = slice(None)) -> Floats:
        """The sums of a value, or of k, for each of `rows`, by bin. Those of blocks add up."""
        slots = self.size + 1
        filed = self._bins("bin", rows).totals(values, 2 * slots)
        if self.before is not None:
            filed[:slots] -= self._bins("before", rows).totals(values, slots)
        if self.after is None or self.lingering is None:
            return filed
        staying = (values.T * self.lingering[rows]).T
        return np.concatenate([filed, self._bins("after", rows).totals(staying, slots)])

    def gather(self, filed: Floats) -> tuple[Floats, Floats]:
        """From filed sums (bins first), each set's total over those at risk and its events."""
        slots = self.size + 1
        events = filed[slots : 2 * slots - 1]
        at_risk = self.running(filed[: slots - 1] + events, backward=True)
        if self.fading is not None:
            at_risk += (self.running(filed[2 * slots : -1]).T * self.fading).T
        return at_risk, events

    def totals(self, values: Floats) -> tuple[Floats, Floats]:
        """Each set's total of `values` (n, or n × k) over those at risk, and over its events."""
        if values.ndim == 1 or len(values) < _LONG:
            return self.gather(self.file(values))
        return self.gather(np.column_stack([self.file(column) for column in values.T]))

    def spread(self, at_risk: Floats, at_event: Floats) -> Floats:
        """Each row's sum of `at_risk` over its sets, plus `at_event` where it has its event.

        This is the transpose of `totals`. The arguments hold one value, or k, for each set.
        """
        return self.spreader(at_risk, at_event)(slice(None))

    def spreader(self, at_risk: Floats, at_event: Floats) -> Callable[[slice], Floats]:
        """`spread`, for a block of rows at a time."""
        none = np.zeros((1, *at_risk.shape[1:]))
        so_far = self.running(at_risk)
        table = np.concatenate([so_far, none, so_far + at_event])
        to_come = none
        if self.fading is not None:
            to_come = np.concatenate(
                [self.running((at_risk.T * self.fading).T, backward=True), none]
            )

        def of(rows: slice) -> Floats:
            sums = self._bins("bin", rows).spread(table)
            if self.before is not None:
                sums -= table.take(self.before[rows], axis=0)
            if self.after is not None and self.lingering is not None:
                sums += (self._bins("after", rows).spread(to_come).T * self.lingering[rows]).T
            return sums

        return of

    def running(self, values: Floats, *, backward: bool = False) -> Floats:
        """Running sums over the sets, begun afresh in each stratum."""
        sums, way = values.copy(), -1 if backward else 1
        for run in self.runs:
            np.add.accumulate(values[run][::way], axis=0, out=sums[run][::way])
        return sums


def risk_sets(
    time: Floats,
    event: Bools,
    *,
    entry: Floats | None = None,
    stratum: Ints | None = None,
    lingering: Lingering | None = None,
) -> RiskSets:
    """The sets of those with entry < t <= time. `stratum` numbers the strata from 0."""
    events = np.flatnonzero(event)
    distinct = np.unique(time[events])
    ticks = distinct.size + 1

    def key(at: Floats) -> Floats:
        """A number that orders by stratum, then time."""
        return at if stratum is None else stratum * float(ticks) + _count_up_to(distinct, at)

    exits = key(time)
    keys = distinct if stratum is None else np.unique(exits[events])
    strata = np.zeros(keys.size, np.intp) if stratum is None else (keys // ticks).astype(np.intp)
    times = distinct if stratum is None else distinct[(keys % ticks).astype(np.intp) - 1]

    def within_stratum(sets: Ints) -> Ints:
        sets[sets < 0] = keys.size
        if stratum is not None:
            sets[np.append(strata, -1)[sets] != stratum] = keys.size
        return sets

    passed = _count_up_to(keys, exits)
    bins = within_stratum(passed - 1)
    bins[events] += keys.size + 1
    edges = np.flatnonzero(np.diff(strata, prepend=-1, append=-1))
    several = np.flatnonzero(np.diff(edges) > 1)
    return RiskSets(
        times=times,
        strata=strata,
        runs=tuple(map(slice, edges[several], edges[several + 1])),
        bin=bins,
        before=None if entry is None else within_stratum(_count_up_to(keys, key(entry)) - 1),
        after=None if lingering is None else within_stratum(passed),
        lingering=None if lingering is None else lingering.row,
        fading=None if lingering is None else lingering.at(times),
    )


def _count_up_to(ordered: Floats, values: Floats) -> Ints:
    """How many of `ordered` are at or below each value. Searching in order spares the cache."""
    distinct, rank = dense_ranks(values)
    return np.searchsorted(ordered, distinct, side="right")[rank]
