"""Fine and Gray's weighted likelihood, and each row's exact influence on it.

Someone who had a competing event at T stays in the risk set, with weight G(t-)/G(T-). G is the
Kaplan-Meier curve of censoring, in the whole sample or in the person's group.

Those weights leave each group thinned by its own G(t-), which is harmless only if the model knows
what sets the groups apart. If it does not, everyone's weight is `evened`: multiplied by the whole
sample's G(t-) over their group's.
"""

from collections.abc import Callable

import numpy as np

from riskwise.inference.arrays import Floats, Ints, sum_by, tail_sums
from riskwise.inference.design import Design
from riskwise.outcomes.censoring import GroupedCensoring, KaplanMeierCensoring
from riskwise.outcomes.events import CAUSE
from riskwise.outcomes.timeline import COMPETING, KINDS, Timeline, later, ratio
from riskwise.solvers.cox import CoxFit, PartialLikelihood, partial_likelihood
from riskwise.solvers.risk_sets import Lingering, risk_sets
from riskwise.solvers.weighted_sets import Spans, WeightedSets

Influence = Callable[[slice], Floats]


class Subdistribution:
    """The risk sets of `timeline`, weighted for censoring within each `group`."""

    def __init__(
        self, timeline: Timeline, design: Design, group: Ints | None = None, *, evened: bool = False
    ) -> None:
        self.timeline, self.design, self.evened = timeline, design, evened and group is not None
        self.grouped = None if group is None else GroupedCensoring(timeline, design.weight, group)
        self.overall = self.grouped or KaplanMeierCensoring(timeline, design.weight)

    def likelihood(
        self, x: Floats, time: Floats, offset: Floats | None, ties: str
    ) -> PartialLikelihood:
        event, weight, count = self.timeline.kind == CAUSE, self.design.weight, self.design.count
        if self.grouped is None:
            lingering = Lingering(_afterwards(self.overall), self._uncensored_before)
            return partial_likelihood(
                x, time, event, weight, offset=offset, ties=ties, count=count, lingering=lingering
            )
        plain = risk_sets(time, event & (weight > 0))
        common = self._common(plain.times)
        groups: list[Spans] = []
        span, (at_event, afterwards) = np.empty(time.size, np.intp), np.ones((2, time.size))
        for rows, curve in zip(self.grouped.rows, self.grouped.curves, strict=True):
            span[rows] = curve.timeline.slot + sum(group.passed.size for group in groups)
            groups.append(self._spans(curve, plain.times))
            at_event[rows] = _at_event(curve.timeline, groups[-1], common)
            afterwards[rows] = _afterwards(curve)
        sets = WeightedSets(
            **vars(plain),
            groups=tuple(groups),
            span=span,
            while_followed=1 / at_event,
            afterwards=afterwards,
            common=common,
        )
        return PartialLikelihood(np.asfortranarray(x), sets, weight * at_event, offset, ties, count)

    def influence(self, fit: CoxFit, cell: Ints) -> Influence:
        """Rows' influence on the score, then on the baseline's rise in each `cell` of event times.

        Both are at fixed coefficients and groups, and include each row's part in estimating G.
        """
        sums, member = fit.sums, cell[:, None] == np.arange(cell[-1] + 1)
        at_risk = np.hstack([sums.drift(), -sums.square[:, None] * member, sums.jump[:, None]])
        tied = [-sums.drift_tied(), sums.square_tied[:, None] * member, -sums.jump_tied[:, None]]
        own = np.hstack([-sums.weighted_mean(), sums.jump[:, None] * member])
        own /= fit.event_weight[:, None]
        so_far = np.zeros((cell.size + 1, at_risk.shape[1]))
        np.cumsum(at_risk * self._common(fit.sets.times)[:, None], axis=0, out=so_far[1:])
        by_set = so_far, np.hstack(tied), own
        if self.grouped is None:
            return self._in_group(fit, slice(None), self.overall, *by_set)
        whole = np.empty((fit.weight.size, own.shape[1]))
        for rows, curve in zip(self.grouped.rows, self.grouped.curves, strict=True):
            whole[rows] = self._in_group(fit, rows, curve, *by_set)(slice(None))
        if self.evened:  # the whole sample's G(t-) multiplies each set's score
            rows, sets = fit.events()
            slot = self.timeline.slot[rows]
            for column, x in enumerate(fit.x.T):
                scores = fit.weight[rows] * (x[rows] + own[sets, column])
                after = tail_sums(sum_by(slot, scores, self.timeline.times.size + 1))[1:]
                whole[:, column] -= self.overall.share_through(after)
        return lambda rows: whole[rows].copy()

    def _in_group(
        self,
        fit: CoxFit,
        rows: Ints | slice,
        curve: KaplanMeierCensoring,
        so_far: Floats,
        tied: Floats,
        own: Floats,
    ) -> Influence:
        """But for one term in x, a row's influence is its weight times one table and its risk
        times another, with a line for each distinct time and kind of outcome.
        """
        timeline, x, weight, risk = curve.timeline, fit.x[rows], fit.weight[rows], fit.risk[rows]
        occupied = np.bincount(timeline.cell) > 0
        line = (np.cumsum(occupied) - 1)[timeline.cell]
        lines = Timeline(timeline.times, np.flatnonzero(occupied))
        pooled = KaplanMeierCensoring(lines, sum_by(line, curve.weight, 0))
        spans, slot, event = self._spans(curve, fit.sets.times), lines.slot, lines.kind == CAUSE
        at_event = _at_event(lines, spans, self._common(fit.sets.times))
        own_set, afterwards = spans.passed[slot[event]] - 1, _afterwards(pooled)

        up_to, after = spans.exposure(so_far)
        per_risk = up_to[slot] / at_event[:, None] + after[slot] * afterwards[:, None]
        per_risk[event] += tied[own_set]
        per_risk, hazard = np.ascontiguousarray(per_risk[:, :-1]), per_risk[:, -1].copy()
        per_weight = np.zeros_like(per_risk)
        per_weight[event] = own[own_set]

        def influence(some: slice) -> Floats:
            at = line[some]
            total = per_weight.take(at, axis=0) * weight[some, None]
            total += per_risk.take(at, axis=0) * risk[some, None]
            residual = weight[some] * event[at] - risk[some] * hazard[at]
            total[:, : x.shape[1]] += x[some] * residual[:, None]
            return total

        # The derivatives in each slot's censoring hazard. Censoring at u thins those who linger
        # by then, in every later set; or, if evened, it inflates those followed past u instead.
        def moved(values: Floats) -> Floats:
            by_line = sum_by(line, values, 0)
            if self.evened:
                return later(lines.tabulate(by_line / at_event))
            return np.cumsum(sum_by(slot, by_line * afterwards, timeline.times.size))

        exposure = up_to if self.evened else after
        slopes = -moved(risk) * exposure[:, :-1].T
        for column, values in enumerate(x.T):
            slopes[column] += moved(risk * values) * exposure[:, -1]
        if self.evened:
            slopes += [later(timeline.tabulate(direct)) for direct in influence(slice(None)).T]
        through = np.array([pooled.share_through(column) for column in slopes])
        per_weight += (through / (pooled.weight * at_event)).T
        return influence

    def _spans(self, curve: KaplanMeierCensoring, set_times: Floats) -> Spans:
        passed = np.searchsorted(set_times, curve.timeline.times, side="right")
        uncensored = curve.uncensored_before
        followed = ratio(np.ones(1), uncensored) if self.evened else np.ones(passed.size)
        return Spans(passed, followed, followed * uncensored)

    def _common(self, set_times: Floats) -> Floats:
        return self._uncensored_before(set_times) if self.evened else np.ones(set_times.size)

    def _uncensored_before(self, times: Floats) -> Floats:
        return self.overall.uncensored_before[np.searchsorted(self.timeline.times, times)]


def _afterwards(curve: KaplanMeierCensoring) -> Floats:
    """1/G(T-) after a competing event, and otherwise 0."""
    table = np.zeros((curve.timeline.times.size, KINDS))
    table[:, COMPETING] = ratio(1.0, curve.uncensored_before)
    return curve.timeline.spread(table)


def _at_event(timeline: Timeline, spans: Spans, common: Floats) -> Floats:
    """The factor in a case's weight at its own time, and 1 for other rows."""
    factor = (spans.followed * common[spans.passed - 1])[timeline.slot]
    return np.where(timeline.kind == CAUSE, factor, 1.0)
