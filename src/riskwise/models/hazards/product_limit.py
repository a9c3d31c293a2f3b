"""One group's Aalen-Johansen estimate, as a model keeps it, and the risk over any span from it.

At each event time a share a of those at risk has the event of interest, and a share b of the rest
has a competing one. The errors in -log(1 - a) and -log(1 - b) are uncorrelated, and each is
Greenwood's. A risk and its variance are differences of sums from the span's two ends to the last
time, so their cost does not grow with the span.

Source: Gaynor et al. (1993), JASA 88:400-409.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from riskwise.inference.arrays import Bools, Floats, blocks, quadratic, tail_sums
from riskwise.inference.intervals import NO_EVENTS
from riskwise.models.hazards.cells import Cells, beyond_noise, round_times
from riskwise.models.hazards.merging import (
    MANY,
    SHIFT,
    Merging,
    allowed_shift,
    along,
    chords,
    steps_passed,
)
from riskwise.models.risks import Risks, Span
from riskwise.outcomes.timeline import ratio

_CERTAIN = 40.0  # a hazard that leaves nobody, to the last bit
_AFRESH = 200  # after so much hazard, survival is counted from 1 again, lest it underflow
_ROUND_TIMES = 50  # at most so many of one spacing, at which the estimate stays as it is


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupCurve:
    followed: Floats  # k × 2: the intervals in which someone was at risk
    times: Floats
    own: Floats  # a
    competing: Floats  # b
    one_person: Floats  # the share of those at risk that one person is
    noise: tuple[Cells, ...]  # in -log(1 - a) and in -log(1 - b)
    covariance: Floats  # of the cells of those two errors
    # If any are: whether both causes' events are spread evenly since the time before.
    gradual: Bools = field(default_factory=lambda: np.zeros(0, np.bool_))

    def risks(self, span: Span, *, se: bool) -> Risks:
        first, last = (steps_passed(self.times, self.gradual, at) for at in span.bounds())
        own, competing = hazard_of(self.own), hazard_of(self.competing * (not span.pure))
        total, share = own + competing, self.own.copy()
        even = np.flatnonzero(self.gradual)
        share[even] = -np.expm1(-total[even]) * ratio(own[even], total[even])
        hazard = np.append(0, np.cumsum(total))
        begun, (risk, variance) = along(hazard, first), np.zeros((2, first.size))
        for base in np.unique(begun // _AFRESH).tolist():
            rows = np.flatnonzero(begun // _AFRESH == base)
            free = np.exp((base * _AFRESH - hazard[:-1]).clip(max=2 * _CERTAIN))
            to_come, reached = _from_each(free * share), np.exp(base * _AFRESH - begun[rows])
            beyond = along(to_come, last[rows])
            risk[rows] = ((along(to_come, first[rows]) - beyond) / reached).clip(0, 1)
            if se:
                slopes = [free * (1 - self.own) - to_come[1:], -to_come[1:]][: 2 - span.pure]
                variance[rows] = (
                    self._variance(slopes, beyond, first[rows], last[rows]) / reached**2
                )
        if not se:
            return Risks(risk)
        # A risk of 0 or 1 has no variance, but is not certain.
        is_zero, is_one = risk == 0, risk >= 1 - 1e-12
        errors = np.sqrt(variance.clip(0)) * ~(is_zero | is_one)
        lower, upper = Risks.with_se(risk, errors).figures[2:]
        room = -np.expm1(-NO_EVENTS * self.one_person.take(last.astype(np.intp), mode="clip"))
        lower[is_one] = self._least_if_all_fail(first[is_one], last[is_one])
        return Risks(risk, errors, lower, np.where(is_zero, room, upper))

    def _variance(
        self, slopes: list[Floats], beyond: Floats, first: Floats, last: Floats
    ) -> Floats:
        """Of sums from `first` to `last`, whose derivatives are `slopes` plus `beyond`."""
        between = beyond_noise(self.covariance, np.arange(len(self.covariance)))
        within = np.split(np.diag(self.covariance), [self.noise[0].size])
        variance, gradient = np.zeros(first.size), []
        for slope, cells, own in zip(slopes, self.noise, within, strict=False):
            noise = np.diff(along(np.append(0, np.cumsum(own)), cells.progress))
            sums = _from_each(noise[:, None] * slope[:, None] ** [2, 1, 0])
            squares, products, plain = (along(sums, first) - along(sums, last)).T
            variance += squares + beyond * (2 * products + beyond * plain)
            gradient.append((cells, _from_each(np.diff(cells.progress) * slope)))
        for rows in blocks(first.size if between.any() else 0):
            moved = np.hstack(
                [_by_cell(*one, beyond[rows], first[rows], last[rows]) for one in gradient]
            )
            variance[rows] += quadratic(moved, between[: moved.shape[1], : moved.shape[1]])
        return variance

    def _least_if_all_fail(self, first: Floats, last: Floats) -> Floats:
        """The exact binomial limit, for as many people as had events."""
        people = np.append(0, np.cumsum(self.own / self.one_person))
        return 0.025 ** (1 / np.maximum(along(people, last) - along(people, first), 1))

    def merged(self, *, late_entry: bool) -> Self:
        """With a number of steps that hardly grows with the number of events."""
        if self.times.size <= MANY:
            return self
        times, own, competing = self.times, hazard_of(self.own), hazard_of(self.competing)
        likely = round_times(times[0], times[-1], _ROUND_TIMES)
        fixed = np.append(times.searchsorted(likely, "right") - 1, times.searchsorted(likely))
        # A shift in the competing hazard changes a later risk by that part of itself.
        events, after = self.own / self.one_person, np.cumsum(competing)
        slack = SHIFT / 2 / np.sqrt(tail_sums(events) + 1)
        fixed = chords(times, after - competing, after, slack, fixed)
        # Where cases weigh little, the curve is far surer than a typical person's weight implies.
        cells = self.noise[0]
        reported = along(
            np.append(0, self.covariance.diagonal()[: cells.size].cumsum()), cells.progress
        )
        variances = np.minimum(self.own * self.one_person, np.diff(reported))
        limit = allowed_shift(times, variances, late_entry=late_entry)
        runs = Merging.within(times, own, events + self.competing / self.one_person, limit, fixed)
        # The causes share a gradual step's hazard so that the absolute risk at its end is kept.
        behind = np.cumsum(own + competing) - own - competing
        reached = np.exp(behind[runs.edges[:-1]].repeat(np.diff(runs.edges)) - behind)
        gain, own, competing = map(runs.sums, (reached * self.own, own, competing))
        total = own + competing
        moved = (ratio(gain * total, -np.expm1(-total)) - own).clip(-own, competing) * runs.gradual
        return replace(
            self,
            times=runs.times,
            own=runs.shortened(-np.expm1(-own - moved), 8),
            competing=runs.shortened(-np.expm1(moved - competing), 8),
            one_person=runs.shortened(self.one_person[runs.lasts], 3),
            noise=tuple(Cells(runs.at_edges(cells.progress)) for cells in self.noise),
            gradual=runs.gradual,
        )


def hazard_of(share: Floats) -> Floats:
    return np.where(share < 1, -np.log1p(-np.where(share < 1, share, 0)), _CERTAIN)


def _from_each(values: Floats) -> Floats:
    """The sum from each step on, and then 0."""
    return tail_sums(np.concatenate([values, np.zeros((1, *values.shape[1:]))]))


def _by_cell(cells: Cells, sums: Floats, beyond: Floats, first: Floats, last: Floats) -> Floats:
    """Rows × cells: the slopes within each span, weighted by their shares of the cell's error."""
    cuts = cells.progress.searchsorted(np.arange(1, cells.size) - 1e-9)
    edges = np.r_[0, cuts, cells.progress.size - 1].clip(first[:, None], last[:, None])
    return np.diff(beyond[:, None] * along(cells.progress, edges) - along(sums, edges))
