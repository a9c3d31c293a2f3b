"""Models of censoring: each row's inverse-probability weight, and the cost of estimating it.

A row's weight is 1/G just before the earlier of its time and the horizon, or 0 if it was censored
before the horizon. An event precedes a censoring at the same time.

`share(influence)` takes an estimate's derivatives in the log of those weights, and returns what
each row adds to them by having helped to estimate G.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property, reduce
from itertools import pairwise

import numpy as np

from riskwise.inference.arrays import Floats, Ints, rows_by_group
from riskwise.inference.design import Design
from riskwise.inference.intervals import chi_square_p
from riskwise.outcomes.events import CENSORED
from riskwise.outcomes.timeline import COMPETING, KINDS, Timeline, later, ratio
from riskwise.solvers.cox import fit_cox


def _lost(table: Floats) -> Floats:
    """The amount censored in each slot before the horizon."""
    return np.append(table[:-1, CENSORED], 0.0)


def _accumulated(while_followed: Floats, when_lost: Floats | float = 0.0) -> Floats:
    """A table of `while_followed` summed over the slots outlived, plus `when_lost` if censored."""
    table = np.repeat(np.append(0.0, np.cumsum(while_followed[:-1]))[:, None], KINDS, axis=1)
    table[:-1, CENSORED] += np.broadcast_to(when_lost, while_followed.shape)[:-1]
    return table


def _known(timeline: Timeline, inverse: Floats) -> Floats:
    lost = (timeline.kind == CENSORED) & (timeline.cell < (timeline.times.size - 1) * KINDS)
    return np.where(lost, 0.0, inverse)


def censored_within(timeline: Timeline, first: int, end: int) -> Timeline:
    """Only censoring from slot `first` up to `end` counts as such; at other times it competes."""
    cells = np.arange(timeline.times.size * KINDS).reshape(-1, KINDS)
    for outside in (cells[:first], cells[end:-1]):
        outside[:, CENSORED] = outside[:, COMPETING]
    return Timeline(timeline.times, cells.ravel().take(timeline.cell))


def censoring_residuals(timeline: Timeline, weight: Floats) -> tuple[Floats, Floats]:
    """Each row's observed less expected censoring under Kaplan-Meier, and the variance of that."""
    table = timeline.tabulate(weight)
    hazard = ratio(_lost(table), later(table) + _lost(table))
    residual, variance = _accumulated(-hazard, 1 - hazard), hazard * (1 - hazard)
    return timeline.spread(residual), timeline.spread(_accumulated(variance, variance))


class KaplanMeierCensoring:
    """Censoring that is the same for everyone."""

    def __init__(self, timeline: Timeline, weight: Floats) -> None:
        self.timeline, self.weight = timeline, weight
        table = timeline.tabulate(weight)
        self.staying = later(table)
        self.exposed = self.staying + _lost(table)
        self.uncensored_before = np.append(1.0, np.cumprod(ratio(self.staying, self.exposed))[:-1])
        inverse = np.repeat(ratio(np.ones(1), self.uncensored_before)[:, None], KINDS, axis=1)
        inverse[:-1, CENSORED] = 0
        self.inverse = timeline.spread(inverse)

    def share(self, influence: Floats) -> Floats:
        return self.share_through(later(self.timeline.tabulate(influence)))

    def share_through(self, slopes: Floats) -> Floats:
        """The same, from derivatives in -log(1 - the censoring hazard) of each slot."""
        exposed = ratio(slopes, self.exposed)
        table = _accumulated(exposed - ratio(slopes, self.staying), exposed)
        return self.weight * self.timeline.spread(table)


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


class CoxCensoring:
    """Censoring whose hazard is proportional to exp(xβ), fitted up to the horizon.

    β may differ between periods, which begin at the slots in `starts`. `ridge` is as in `fit_cox`.
    """

    def __init__(
        self,
        timeline: Timeline,
        design: Design,
        x: Floats,
        *,
        starts: Sequence[int] = (0,),
        ridge: float = 0.0,
    ) -> None:
        self.periods = [
            _CoxPeriod(censored_within(timeline, *slots), design, x, ridge)
            for slots in pairwise((*starts, timeline.times.size))
        ]
        hazard = reduce(np.add, (period.hazard for period in self.periods))
        self.inverse = _known(timeline, np.exp(np.minimum(hazard, 700)))

    def share(self, influence: Floats) -> Floats:
        return reduce(np.add, (period.share(influence) for period in self.periods))


class _CoxPeriod:
    """The baseline is Efron's for finely divided ties, which is Kaplan-Meier's when β = 0."""

    def __init__(
        self,
        timeline: Timeline,
        design: Design,
        x: Floats,
        ridge: float,
    ) -> None:
        self.timeline, self.x = timeline, x
        self.weight = weight = design.weight
        lost = _known(timeline, np.ones(1)) == 0
        time = 2.0 * timeline.slot + lost
        self.fit = fit_cox(x, time, lost, weight, count=design.count, ridge=ridge)
        self.relative = np.exp(x @ self.fit.coefficients)

        table = timeline.tabulate(weight * self.relative)
        self.lost, self.staying = _lost(table), later(table)
        self.mean_inverse = ratio(_lost(timeline.tabulate(weight)), self.lost)
        self.log_drop = np.log1p(ratio(self.lost, self.staying))
        self.baseline = self.mean_inverse * self.log_drop  # the hazard in each slot, at x = 0
        self.hazard = self.relative * timeline.spread(_accumulated(self.baseline))

    @cached_property
    def coefficient_influence(self) -> Floats:
        return self.fit.influence()

    def share(self, influence: Floats) -> Floats:
        slopes = later(self.timeline.tabulate(influence * self.relative))
        exposed = ratio(slopes * self.mean_inverse, self.lost + self.staying)
        per_lost = ratio(slopes * self.log_drop, self.lost)
        through_relative = _accumulated(
            exposed - ratio(slopes * self.mean_inverse, self.staying),
            exposed - per_lost * self.mean_inverse,
        )
        through_relative = self.timeline.spread(through_relative) * self.relative * self.weight
        through_count = self.timeline.spread(_accumulated(np.zeros(slopes.size), per_lost))
        gradient = (through_relative + influence * self.hazard) @ self.x
        return (
            through_relative + self.weight * through_count + self.coefficient_influence @ gradient
        )


def dependence_p(timeline: Timeline, design: Design, covariates: Iterable[Floats]) -> float:
    """The robust score test that censoring before the horizon is unrelated to `covariates`."""
    table = timeline.tabulate(design.weight)
    exposed = later(table) + _lost(table)
    hazard = ratio(_lost(table), exposed)
    residual = timeline.spread(_accumulated(-hazard, 1 - hazard))

    def residuals(values: Floats) -> Floats:
        totals = timeline.tabulate(design.weight * values)
        average = ratio(later(totals) + _lost(totals), exposed)
        expected = timeline.spread(_accumulated(-hazard * average, (1 - hazard) * average))
        return design.weight * (values * residual - expected)

    scores = np.stack(
        [residuals(values) for values in covariates if np.ptp(values)] or [0 * residual]
    ).T
    score, covariance = scores.sum(axis=0), design.covariance(scores)
    df = np.linalg.matrix_rank(covariance, rtol=1e-9, hermitian=True)
    statistic = score @ np.linalg.pinv(covariance, rtol=1e-9, hermitian=True) @ score
    return chi_square_p(float(statistic), int(df)) if df else 1.0
