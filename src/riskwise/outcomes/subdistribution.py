"""Fine and Gray's weighted likelihood, and each row's exact influence on it.

Someone who had a competing event at T stays in the risk set, with weight G(t-)/G(T-). G is the
Kaplan-Meier curve of censoring, in the whole sample or in the person's group.

Those weights leave each group thinned by its own G(t-), which is harmless only if the model knows
what sets the groups apart. If it does not, everyone's weight is `evened`: multiplied by the whole
sample's G(t-) over their group's.
"""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from riskwise.inference.arrays import Bins, Floats, Ints, blocks, sum_by, tail_sums
from riskwise.inference.design import Design
from riskwise.outcomes.censoring import GroupedCensoring, KaplanMeierCensoring
from riskwise.outcomes.events import CAUSE
from riskwise.outcomes.timeline import COMPETING, KINDS, Timeline, later, ratio
from riskwise.solvers.cox import CoxFit, PartialLikelihood, partial_likelihood
from riskwise.solvers.risk_sets import Lingering, risk_sets
from riskwise.solvers.weighted_sets import Spans, WeightedSets

Influence = Callable[[slice], Floats]
_CELLS = 200_000  # lines × columns of a table at a time, unless it is nearly so small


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
        common, terms = self._common(fit.sets.times), fit.x.shape[1]
        pairs: Iterable[tuple[Ints | slice, KaplanMeierCensoring]] = [(slice(None), self.overall)]
        if self.grouped:
            pairs = zip(self.grouped.rows, self.grouped.curves, strict=True)
        groups = [
            _Lines(fit, rows, curve, self._spans(curve, fit.sets.times), common, self.evened)
            for rows, curve in pairs
        ]
        width, lines = terms + cell[-1] + 1, max(cell.size, *(g.slot.size for g in groups))
        at_once = lines * width <= 4 * _CELLS or width == 2  # halving two columns saves too little
        step = width if at_once else max(_CELLS // lines, 1)
        some = [np.arange(width)[part] for part in blocks(width, step)]
        tables = _by_set(fit, cell, common, some)
        if self.grouped is None and step == width:  # which spares holding every row's influence
            return groups[0].influence(some[0], *next(tables))
        whole = np.empty((fit.weight.size, width), order="F")
        for columns, by_set in zip(some, tables, strict=True):
            for group in groups:
                found = group.influence(columns, *by_set)(slice(None))
                whole[group.rows, columns[0] : columns[-1] + 1] = found
        if self.evened:  # the whole sample's G(t-) multiplies each set's score
            rows, sets = fit.events()
            slot, mean = self.timeline.slot[rows], fit.sums.weighted_mean().T / fit.event_weight
            for column, x in enumerate(fit.x.T):
                scores = fit.weight[rows] * (x[rows] - mean[column, sets])
                after = tail_sums(sum_by(slot, scores, self.timeline.times.size + 1))[1:]
                whole[:, column] -= self.overall.share_through(after)
        return lambda rows: whole[rows].copy(order="F")

    def _spans(self, curve: KaplanMeierCensoring, set_times: Floats) -> Spans:
        passed = np.searchsorted(set_times, curve.timeline.times, side="right")
        uncensored = curve.uncensored_before
        followed = ratio(np.ones(1), uncensored) if self.evened else np.ones(passed.size)
        return Spans(passed, followed, followed * uncensored)

    def _common(self, set_times: Floats) -> Floats:
        return self._uncensored_before(set_times) if self.evened else np.ones(set_times.size)

    def _uncensored_before(self, times: Floats) -> Floats:
        return self.overall.uncensored_before[np.searchsorted(self.timeline.times, times)]


def _by_set(
    fit: CoxFit, cell: Ints, common: Floats, some: Iterable[Ints]
) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Sets × each lot of the influence's columns, for a unit of a row's risk or weight.

    They are the running sum for being at risk, the correction for being a tied case, and the part
    for being a case.
    """
    sums, terms = fit.sums, fit.x.shape[1]
    drift, drift_tied, mean = sums.drift(), sums.drift_tied(), sums.weighted_mean()
    for columns in some:
        x, member = columns[columns < terms], cell[:, None] == columns[columns >= terms] - terms
        at_risk = np.hstack([drift[:, x], -sums.square[:, None] * member])
        tied = np.hstack([-drift_tied[:, x], sums.square_tied[:, None] * member])
        own = np.hstack([-mean[:, x], sums.jump[:, None] * member]) / fit.event_weight[:, None]
        yield _so_far(at_risk * common[:, None]), tied, own


def _so_far(by_set: Floats) -> Floats:
    sums = np.zeros((len(by_set) + 1, *by_set.shape[1:]))
    np.cumsum(by_set, axis=0, out=sums[1:])
    return sums


class _Lines:
    """One group's rows. But for one term in x, a row's influence is its weight times one table
    and its risk times another, with a line for each distinct time and kind of outcome.
    """

    def __init__(
        self,
        fit: CoxFit,
        rows: Ints | slice,
        curve: KaplanMeierCensoring,
        spans: Spans,
        common: Floats,
        evened: bool,
    ) -> None:
        self.fit, self.rows, self.spans, self.evened = fit, rows, spans, evened
        self.timeline, self.weight, self.risk = curve.timeline, fit.weight[rows], fit.risk[rows]
        occupied = np.zeros(self.timeline.times.size * KINDS, np.bool_)
        occupied[self.timeline.cell] = True
        self.line = self.timeline.spread(np.cumsum(occupied) - 1)
        self.bins = Bins(self.line)
        lines = Timeline(self.timeline.times, np.flatnonzero(occupied))
        self.pooled = KaplanMeierCensoring(lines, self.bins.totals(curve.weight, lines.cell.size))
        self.slot, self.event = lines.slot, np.flatnonzero(lines.kind == CAUSE)
        self.at_event, self.afterwards = _at_event(lines, spans, common), _afterwards(self.pooled)
        self.own_set = spans.passed[self.slot[self.event]] - 1
        so_far = _so_far(fit.sums.jump * common)[:, None]
        hazard, self.exposed = self._per_risk(so_far, -fit.sums.jump_tied[:, None])
        self.residual = self.bins.spread(-hazard[:, 0])
        self.residual *= self.risk
        np.add(self.residual, self.weight, out=self.residual, where=self.timeline.kind == CAUSE)
        self.risk_moved = self._moved(self.risk)

    def influence(self, columns: Ints, so_far: Floats, tied: Floats, own: Floats) -> Influence:
        x = self.fit.x[self.rows, columns[0] : columns[-1] + 1]
        per_risk, exposure = self._per_risk(so_far, tied)
        per_weight = np.zeros_like(per_risk)
        per_weight[self.event] = own[self.own_set]

        def influence(some: slice) -> Floats:
            total = per_weight.take(self.line[some], axis=0)
            total *= self.weight[some, None]
            total += per_risk.take(self.line[some], axis=0) * self.risk[some, None]
            total[:, : x.shape[1]] += x[some] * self.residual[some, None]
            return total

        # The derivatives in each slot's censoring hazard.
        slopes = np.multiply(exposure.T, -self.risk_moved, order="C")
        for column, values in enumerate(x.T):
            slopes[column] += self._moved(self.risk * values) * self.exposed[:, 0]
        if self.evened:
            slopes += [later(self.timeline.tabulate(own)) for own in influence(slice(None)).T]
        through = np.array([self.pooled.share_through(column) for column in slopes])
        per_weight += (through / (self.pooled.weight * self.at_event)).T
        return influence

    def _per_risk(self, so_far: Floats, tied: Floats) -> tuple[Floats, Floats]:
        """By line; and by slot, the part of that on which the slot's censoring bears."""
        up_to, after = self.spans.exposure(so_far)
        per_risk = up_to.take(self.slot, axis=0) / self.at_event[:, None]
        per_risk += after.take(self.slot, axis=0) * self.afterwards[:, None]
        per_risk[self.event] += tied[self.own_set]
        return per_risk, up_to if self.evened else after

    def _moved(self, values: Floats) -> Floats:
        """Censoring at u thins those who linger by then, in every later set; or, if evened, it
        inflates those followed past u instead.
        """
        by_line = self.bins.totals(values, self.slot.size)
        if self.evened:
            return later(self.pooled.timeline.tabulate(by_line / self.at_event))
        return np.cumsum(sum_by(self.slot, by_line * self.afterwards, self.timeline.times.size))


def _afterwards(curve: KaplanMeierCensoring) -> Floats:
    """1/G(T-) after a competing event, and otherwise 0."""
    table = np.zeros((curve.timeline.times.size, KINDS))
    table[:, COMPETING] = ratio(1.0, curve.uncensored_before)
    return curve.timeline.spread(table)


def _at_event(timeline: Timeline, spans: Spans, common: Floats) -> Floats:
    """The factor in a case's weight at its own time, and 1 for other rows."""
    factor = (spans.followed * common[spans.passed - 1])[timeline.slot]
    return np.where(timeline.kind == CAUSE, factor, 1.0)
