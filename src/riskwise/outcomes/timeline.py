"""Follow-up to a horizon as a table of distinct times, on which all survival arithmetic runs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from riskwise.inference.arrays import Bins, Bools, Floats, Ints, dense_ranks, in_order
from riskwise.outcomes.events import CAUSE, CENSORED

COMPETING = 2
KINDS = 3  # CENSORED, CAUSE and COMPETING: the columns of a table
_FEW_SLOTS = 1000  # on which arithmetic takes no longer than on one


@dataclass(frozen=True, eq=False)
class Timeline:
    """Each row's cell in a table with a line (slot) for each time and a column for each kind.

    The last slot holds those known to be event-free at the horizon, in the CENSORED column.
    Someone censored exactly at the horizon is one of them.
    """

    times: Floats  # of each slot; the last is the horizon
    cell: Ints  # slot × KINDS + kind

    @classmethod
    def until(cls, horizon: float, time: Floats, status: Ints) -> Self:
        free = (time > horizon) | ((time == horizon) & (status == CENSORED))
        times, slot = dense_ranks(np.minimum(time, min(np.ceil(horizon), time.max())))
        times = times[times <= horizon]
        cell = np.where(free, times.size * KINDS, slot * KINDS + np.minimum(status, COMPETING))
        return cls(np.append(times, horizon), cell)

    @property
    def slot(self) -> Ints:
        return self.cell // KINDS

    @cached_property
    def kind(self) -> Ints:
        kinds: Ints = np.tile(np.arange(KINDS), self.times.size).astype(np.int8)
        return kinds.take(self.cell)

    @cached_property
    def lost(self) -> Bools:
        """Who was censored before the horizon."""
        return (self.kind == CENSORED) & (self.cell < (self.times.size - 1) * KINDS)

    def turn(self) -> Ints:
        """Numbers in the order of time, with cases first among ties. Only cases' are even."""
        turn = self.slot
        turn *= 2
        turn += self.kind != CAUSE
        return turn

    def order(self) -> Ints:
        """The rows by `turn`, with those of each cell together."""
        places = np.arange(self.times.size * KINDS).reshape(-1, KINDS)[:, [2, 0, 1]].ravel()
        if places.size <= 2**16:  # short integers are sorted by counting
            return np.argsort(places.astype(np.uint16).take(self.cell), kind="stable")
        return in_order(places.astype(np.float64).take(self.cell))[0]

    @cached_property
    def _bins(self) -> Bins:
        return Bins(self.cell)

    def tabulate(self, values: Floats, rows: Ints | None = None) -> Floats:
        """The total of `values` in each cell, over all rows or some."""
        bins, values = (
            (self._bins, values) if rows is None else (Bins(self.cell[rows]), values[rows])
        )
        return bins.totals(values, self.times.size * KINDS).reshape(-1, KINDS)

    def spread(self, table: NDArray[Any]) -> NDArray[Any]:
        """Each row's entry in `table`."""
        return self._bins.spread(table.ravel())

    def take(self, rows: Ints | slice) -> Self:
        """Of some rows, without the slots that they leave empty if those are most."""
        if isinstance(rows, slice) and rows == slice(None):
            return self
        cell = self.cell[rows]
        if self.times.size < max(_FEW_SLOTS, 2 * cell.size):
            return type(self)(self.times, cell)
        slot = cell // KINDS
        kept, place = dense_ranks(np.append(slot, self.times.size - 1.0))
        return type(self)(self.times[kept.astype(np.intp)], cell + (place[:-1] - slot) * KINDS)

    def in_runs(self, *, cases_apart: bool = False) -> Self:
        """With one slot for each run of events and the run of censoring after it, if that saves.

        Kaplan-Meier weights and the risk at the horizon, in any group, stay exactly as they were.
        With `cases_apart`, so do the risk sets of the cases, in Cox's sense or in Fine and Gray's.
        """
        if self.times.size < _FEW_SLOTS:
            return self
        seen = np.zeros((self.times.size, KINDS), np.bool_)
        seen.ravel()[self.cell] = True
        exits = np.flatnonzero(seen[:, CAUSE] | seen[:, COMPETING])
        censored = np.append(0, np.cumsum(seen[:, CENSORED]))[exits]
        begins = np.zeros(self.times.size, dtype=bool)
        begins[exits[np.diff(censored, prepend=0) > 0]] = begins[0] = begins[-1] = True
        if cases_apart:
            begins |= seen[:, CAUSE]
        return self if 2 * begins.sum() > begins.size else self.merged(begins)

    def merged(self, begins: Bools) -> Self:
        """With each slot that `begins` no run joined to the one before."""
        merged = (np.cumsum(begins) - 1)[self.slot]
        return type(self)(self.times[begins], merged * KINDS + self.kind)

    def coarsened(self, slots: int) -> Self:
        """At most about this many slots, by merging neighbours."""
        width = -(-self.times.size // slots)
        if width == 1:
            return self
        times = np.append(self.times[:-1:width][:-1], self.times[-2])  # which may be the horizon
        merged = np.append(np.arange(self.times.size - 1) // width, times.size)
        return type(self)(np.append(times, self.times[-1]), merged[self.slot] * KINDS + self.kind)


def by_slot(table: Floats) -> Floats:
    return table[:, CENSORED] + table[:, CAUSE] + table[:, COMPETING]


def later(table: Floats) -> Floats:
    """For each slot, the total of all the slots after it."""
    totals = np.zeros(len(table))
    np.add.accumulate(by_slot(table)[:0:-1], out=totals[-2::-1])
    return totals


def ratio(top: Floats | float, bottom: Floats) -> Floats:
    """0 where nobody is left to divide by."""
    return np.divide(top, bottom, out=np.zeros(bottom.shape), where=bottom > 0)


def reaches_horizon(table: Floats) -> bool:
    """Whether these people's risk is identified: the last of them must not be censored early."""
    if table[-1, CENSORED] > 0:
        return True
    occupied = np.flatnonzero(by_slot(table))
    return bool(occupied.size and table[occupied[-1], CENSORED] == 0)


def aalen_johansen(table: Floats) -> tuple[float, Floats]:
    """The cumulative incidence at the horizon, and its derivative in each cell's weight.

    An event precedes a censoring at the same time. With one cause it is 1 - Kaplan-Meier.
    """
    events = table[:, CAUSE] + table[:, COMPETING]
    surviving = later(table) + table[:, CENSORED]
    per_person = ratio(1.0, surviving + events)
    own = per_person.copy()  # what one more case adds directly: that, times survival so far
    own[1:] *= (surviving * per_person).cumprod()[:-1]
    jumps = own * table[:, CAUSE]
    risk = jumps.cumsum()
    forgone = ratio(risk[-1] - risk, surviving)  # the later risk that one more event removes
    from_being_at_risk = ((forgone * events - jumps) * per_person).cumsum()

    slopes = np.empty_like(table)
    slopes[:, CENSORED] = from_being_at_risk
    slopes[:, COMPETING] = from_being_at_risk - forgone
    slopes[:, CAUSE] = slopes[:, COMPETING] + own
    only_cases = table[-1, CENSORED] == 0 and not table[:, COMPETING].any()
    return (1.0 if only_cases and reaches_horizon(table) else float(risk[-1])), slopes
