"""Follow-up to a horizon as a table of distinct times, on which all survival arithmetic runs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from riskwise.inference.arrays import Bools, Floats, Ints, dense_ranks, in_order, tail_sums
from riskwise.outcomes.events import CAUSE, CENSORED

COMPETING = 2
KINDS = 3  # CENSORED, CAUSE and COMPETING: the columns of a table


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
        return (self.cell % KINDS).astype(np.int8)

    @cached_property
    def lost(self) -> Bools:
        """Who was censored before the horizon."""
        return (self.kind == CENSORED) & (self.cell < (self.times.size - 1) * KINDS)

    @cached_property
    def order(self) -> Ints:
        """The rows by time, with cases first among ties."""
        return in_order(2.0 * self.slot + (self.kind != CAUSE))[0]

    def tabulate(self, values: Floats, rows: Ints | None = None) -> Floats:
        """The total of `values` in each cell, over all rows or some."""
        cell, values = (self.cell, values) if rows is None else (self.cell[rows], values[rows])
        totals = np.bincount(cell, values, self.times.size * KINDS)
        return totals.astype(np.float64, copy=False).reshape(-1, KINDS)

    def spread(self, table: Floats, rows: Ints | None = None) -> Floats:
        """Each row's entry in `table`."""
        return table.ravel().take(self.cell if rows is None else self.cell[rows])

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
    return np.append(tail_sums(by_slot(table)[1:]), 0.0)


def ratio(top: Floats, bottom: Floats) -> Floats:
    """0 where nobody is left to divide by."""
    return np.divide(top, bottom, out=np.zeros(bottom.shape), where=bottom > 0)


def reaches_horizon(table: Floats) -> bool:
    """Whether these people's risk is identified: the last of them must not be censored early."""
    occupied = np.flatnonzero(by_slot(table))
    return bool(table[-1, CENSORED] > 0 or (occupied.size and table[occupied[-1], CENSORED] == 0))


def aalen_johansen(table: Floats) -> tuple[float, Floats]:
    """The cumulative incidence at the horizon, and its derivative in each cell's weight.

    An event precedes a censoring at the same time. With one cause it is 1 - Kaplan-Meier.
    """
    events = table[:, CAUSE] + table[:, COMPETING]
    surviving = later(table) + table[:, CENSORED]
    per_person = ratio(np.ones(1), surviving + events)
    survival_before = np.append(1.0, np.cumprod(surviving * per_person)[:-1])
    own = survival_before * per_person  # what one more case adds directly
    jumps = own * table[:, CAUSE]
    risk = np.cumsum(jumps)
    forgone = ratio(risk[-1] - risk, surviving)  # the later risk that one more event removes
    from_being_at_risk = np.cumsum((forgone * events - jumps) * per_person)

    slopes = np.empty_like(table)
    slopes[:, CENSORED] = from_being_at_risk
    slopes[:, COMPETING] = from_being_at_risk - forgone
    slopes[:, CAUSE] = slopes[:, COMPETING] + own
    only_cases = table[-1, CENSORED] == 0 and not table[:, COMPETING].any()
    return (1.0 if only_cases and reaches_horizon(table) else float(risk[-1])), slopes
