"""Models of censoring: each row's inverse-probability weight, and the cost of estimating it.

A row's weight is 1/G just before the earlier of its time and the horizon, or 0 if it was censored
before the horizon. An event precedes a censoring at the same time.

`share(influence)` takes an estimate's derivatives in the log of those weights, and returns what
each row adds to them by having helped to estimate G.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import DTypeLike

from riskwise.inference.arrays import Floats, Ints, rows_by_group
from riskwise.inference.design import Design
from riskwise.inference.intervals import chi_square_p
from riskwise.outcomes.events import CENSORED
from riskwise.outcomes.timeline import COMPETING, KINDS, Timeline, later, ratio
from riskwise.runtime.lazy import lazy
from riskwise.runtime.threads import threaded


def lost_by_slot(table: Floats) -> Floats:
    """The amount censored in each slot before the horizon."""
    lost = table[:, CENSORED].copy()
    lost[-1] = 0
    return lost


def accumulated(while_followed: Floats, when_lost: Floats | None = None) -> Floats:
    """A table of `while_followed` summed over the slots outlived, plus `when_lost` if censored."""
    so_far = np.zeros(while_followed.size)
    np.add.accumulate(while_followed[:-1], out=so_far[1:])
    table = so_far.repeat(KINDS).reshape(-1, KINDS)
    if when_lost is not None:
        table[:-1, CENSORED] += when_lost[:-1]
    return table


def censored_within(timeline: Timeline, first: int, end: int) -> Timeline:
    """Only censoring from slot `first` up to `end` counts as such; at other times it competes."""
    cells = np.arange(timeline.times.size * KINDS).reshape(-1, KINDS)
    for outside in (cells[:first], cells[end:-1]):
        outside[:, CENSORED] = outside[:, COMPETING]
    return Timeline(timeline.times, cells.ravel().take(timeline.cell))


def censoring_residuals(timeline: Timeline, weight: Floats) -> tuple[Floats, Floats]:
    """Each row's observed less expected censoring under Kaplan-Meier, and the variance of that."""
    table = timeline.tabulate(weight)
    hazard = ratio(lost_by_slot(table), later(table) + lost_by_slot(table))
    residual, variance = accumulated(-hazard, 1 - hazard), hazard * (1 - hazard)
    return timeline.spread(residual), timeline.spread(accumulated(variance, variance))


class KaplanMeierCensoring:
    """Censoring that is the same for everyone."""

    def __init__(self, timeline: Timeline, weight: Floats) -> None:
        self.timeline, self.weight = timeline, weight
        table = timeline.tabulate(weight)
        self.staying = later(table)
        self.exposed = self.staying + lost_by_slot(table)
        self.uncensored_before = np.append(1.0, np.cumprod(ratio(self.staying, self.exposed))[:-1])

    @lazy
    def inverse(self) -> Floats:
        inverse = ratio(1.0, self.uncensored_before).repeat(KINDS).reshape(-1, KINDS)
        inverse[:-1, CENSORED] = 0
        return self.timeline.spread(inverse)

    @lazy
    def _slopes(self) -> tuple[Floats, Floats]:
        """Of -log(1 - hazard) in each slot, in the weight of one who stays and one who is lost."""
        if_lost = ratio(1.0, self.exposed)
        return if_lost - ratio(1.0, self.staying), if_lost

    def share(self, influence: Floats) -> Floats:
        return self.share_through(later(self.timeline.tabulate(influence)), influence.dtype)

    def share_through(self, slopes: Floats, precision: DTypeLike = np.float64) -> Floats:
        """The same, from derivatives in -log(1 - the censoring hazard) of each slot."""
        if_staying, if_lost = self._slopes
        table = accumulated(slopes * if_staying, slopes * if_lost)
        share = self.timeline.spread(table.astype(precision, copy=False))
        if self._is_weighted:
            share *= self.weight
        return share

    @lazy
    def _is_weighted(self) -> bool:
        return bool((self.weight != 1).any())


class GroupedCensoring(KaplanMeierCensoring):
    """Weights from a curve for each group, in place of the whole sample's."""

    def __init__(self, timeline: Timeline, weight: Floats, group: Ints) -> None:
        super().__init__(timeline, weight)
        self.rows = rows_by_group(group, group.max() + 1)
        horizon, time = float(timeline.times[-1]), timeline.times[timeline.slot]
        self.curves = [
            KaplanMeierCensoring(Timeline.until(horizon, time[r], timeline.kind[r]), weight[r])
            for r in self.rows
        ]
        self.inverse = self._joined(curve.inverse for curve in self.curves)

    def share(self, influence: Floats) -> Floats:
        pairs = zip(self.curves, self.rows, strict=True)
        return self._joined(curve.share(influence[rows]) for curve, rows in pairs)

    def _joined(self, parts: Iterable[Floats]) -> Floats:
        whole = np.empty(self.weight.size)
        whole[np.concatenate(self.rows)] = np.concatenate(list(parts))
        return whole


def dependence_p(timeline: Timeline, design: Design, covariates: Iterable[Floats]) -> float:
    """The robust score test that censoring before the horizon is unrelated to `covariates`."""
    table = timeline.tabulate(design.weight)
    exposed = later(table) + lost_by_slot(table)
    hazard = ratio(lost_by_slot(table), exposed)
    residual = timeline.spread(accumulated(-hazard, 1 - hazard))

    def residuals(values: Floats) -> Floats:
        totals = timeline.tabulate(design.weight * values)
        average = ratio(later(totals) + lost_by_slot(totals), exposed)
        expected = timeline.spread(accumulated(-hazard * average, (1 - hazard) * average))
        expected -= values * residual
        expected *= design.weight
        return expected  # with the sign turned, which the test does not mind

    varying = [values for values in covariates if np.ptp(values)]
    if not varying:
        return 1.0
    scores = np.empty((residual.size, len(varying)), order="F")
    is_long = 10 * timeline.times.size > residual.size  # so that its tables take memory too
    each = threaded(residuals, varying, rows=residual.size, bulky=is_long)
    for column, values in zip(scores.T, each, strict=True):
        column[:] = values
    score, covariance = scores.sum(axis=0), design.covariance(scores)
    df = np.linalg.matrix_rank(covariance, rtol=1e-9, hermitian=True)
    statistic = score @ np.linalg.pinv(covariance, rtol=1e-9, hermitian=True) @ score
    return chi_square_p(float(statistic), int(df)) if df else 1.0
