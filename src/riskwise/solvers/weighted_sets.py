"""Risk sets in which a row's weight changes with time, in a way that its group shares.

A group's weights change only at its own rows' times, so its total is constant over each span
between two of them. Sums therefore stay linear in the rows, however many the groups.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskwise.inference.arrays import Bins, Floats, Ints, tail_sums
from riskwise.solvers.risk_sets import RiskSets


@dataclass(frozen=True, eq=False)
class Spans:
    """One group's spans of time. In each, a row's weight has one of two factors."""

    passed: Ints  # how many sets there are up to the end of each span
    followed: Floats  # the factor for rows whose time is at the span's end or later
    lingering: Floats  # and for those that stay on after an earlier time

    def totals(self, leaving: Floats, staying_on: Floats) -> Floats:
        """Each span's total, from the sums over the rows whose time ends each span."""
        totals = tail_sums(leaving).T * self.followed
        totals[..., 1:] += np.cumsum(staying_on[:-1], axis=0).T * self.lingering[1:]
        return totals.T

    def exposure(self, so_far: Floats) -> tuple[Floats, Floats]:
        """From running sums over the sets, the weighted sums up to and after each span's end."""
        within = np.diff(so_far.take(self.passed, axis=0), axis=0, prepend=0).T
        after = np.zeros(within.T.shape)
        after[:-1] = tail_sums((within * self.lingering).T[1:])
        return np.cumsum((within * self.followed).T, axis=0), after


@dataclass(frozen=True, eq=False)
class WeightedSets(RiskSets):
    """Without strata or late entry. A row's factors are its own, its span's and the set's."""

    groups: tuple[Spans, ...]
    span: Ints  # the span that each row's time ends, numbered through all the groups
    while_followed: Floats  # each row's own factor
    afterwards: Floats  # 0 for a row that leaves
    common: Floats  # each set's factor

    @cached_property
    def _edges(self) -> Ints:
        return np.cumsum([group.passed.size for group in self.groups])

    def file(self, values: Floats, rows: slice = slice(None)) -> Floats:
        span, spans = self.span[rows], self._edges[-1]
        return np.concatenate(
            [
                Bins(span).totals((values.T * self.while_followed[rows]).T, spans),
                Bins(span).totals((values.T * self.afterwards[rows]).T, spans),
                Bins(self.bin[rows]).totals(values, 2 * self.size + 1)[self.size + 1 :],
            ]
        )

    def gather(self, filed: Floats) -> tuple[Floats, Floats]:
        *sums, events = np.split(filed, [self._edges[-1], 2 * self._edges[-1]])
        leaving, staying_on = (np.split(part, self._edges[:-1]) for part in sums)
        totals = map(Spans.totals, self.groups, leaving, staying_on)
        drops = np.concatenate([-np.diff(total, axis=0, append=0) for total in totals])
        passed = np.concatenate([group.passed for group in self.groups])
        at_risk = tail_sums(Bins(passed).totals(drops, self.size + 1)[1:])
        return (at_risk.T * self.common).T, events

    def so_far(self, values: Floats) -> Floats:
        """Running sums over the sets, from 0 before the first, with each set's factor."""
        none = np.zeros((1, *values.shape[1:]))
        return np.concatenate([none, np.cumsum((values.T * self.common).T, axis=0)])

    def spreader(self, at_risk: Floats, at_event: Floats) -> Callable[[slice], Floats]:
        so_far = self.so_far(at_risk)
        by_group = [group.exposure(so_far) for group in self.groups]
        up_to, after = (np.concatenate(part) for part in zip(*by_group, strict=True))
        own = np.concatenate([np.zeros_like(so_far), at_event])

        def of(rows: slice) -> Floats:
            span = self.span[rows]
            sums = up_to[span].T * self.while_followed[rows] + after[span].T * self.afterwards[rows]
            return sums.T + own.take(self.bin[rows], axis=0)

        return of
