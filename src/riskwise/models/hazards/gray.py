"""The K-sample test that groups have the same cumulative incidence.

Each group's score is its events less those expected were the subdistribution hazards equal. The
weight function is 1, and the variance allows for ties as a hypergeometric one does.

Source: Gray (1988), Annals of Statistics 16:1141-1154.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from riskwise.data import limits
from riskwise.data.cohort import Cohort
from riskwise.inference.arrays import Bools, Floats, Ints, blocks, rows_by_group, tail_sums
from riskwise.inference.design import Design
from riskwise.inference.policy import Statistic
from riskwise.outcomes.events import CAUSE
from riskwise.outcomes.timeline import ratio
from riskwise.solvers.risk_sets import RiskSets, risk_sets

_BLOCK = 128  # times


def gray_tests(cohort: Cohort, group: Ints, independent: bool) -> Iterator[Statistic]:
    """One for each cause."""
    events, weight, groups = cohort.events, cohort.design.weight, group.max() + 1
    assert events.time is not None
    failed = events.status > 0
    if not failed.any():
        return
    sets = risk_sets(events.time, failed, entry=events.entry)
    limits.check_limit("Event times by groups", sets.size * groups, limits.MATRIX_CELLS // 10)
    members = [(rows, _of_rows(sets, rows)) for rows in rows_by_group(group, groups)]

    def table(values: Floats, which: int) -> Floats:
        return np.array([own.totals(values[rows])[which] for rows, own in members]).T

    at_risk = table(weight, 0)
    at_risk[at_risk < 0.5 * weight.min()] = 0  # rounding, once all who entered have left
    for status, code in enumerate(events.causes, start=CAUSE):
        kinds = events.status == status, failed & (events.status != status)
        scores = _Scores(at_risk, *(table(weight * event, 1) for event in kinds))
        variance = scores.variance() if independent else scores.by(cohort.design, members, kinds)
        sizes, axes = np.linalg.eigh(variance[1:, 1:])
        if (kept := sizes > 1e-10 * sizes[-1].clip(0)).any():
            statistic = float((scores.values[1:] @ axes[:, kept]) ** 2 @ (1 / sizes[kept]))
            cause = code if events.causes[1:] else None
            yield Statistic("gray_test", {"cause": cause}, statistic, df=int(kept.sum()))
        del scores  # before the next cause's tables are made


def _of_rows(sets: RiskSets, rows: Ints) -> RiskSets:
    before = None if sets.before is None else sets.before[rows]
    return replace(sets, bin=sets.bin[rows], before=before)


def at_event(bins: Ints, table: Floats, event: Bools) -> Floats:
    """Each row's line of a table by risk set if it has the `event` there, and 0 if not."""
    return table[np.where(event, bins - len(table) - 1, 0)] * event[:, None]


class _Scores:
    """From tables of times × groups.

    Let U be the groups' sizes had nobody had an event, p their shares, and D = diag(U) - pU'. At
    time t, one more event in group g moves the scores by row g of D + (1 - odds) C, and one more
    competing event by that of -odds C, both over U. C is the sum of hazard × D over later times.
    """

    def __init__(self, at_risk: Floats, own: Floats, competing: Floats) -> None:
        self.at_risk, self.own, self.competing = at_risk, own, competing
        per_person = ratio(np.ones(1), at_risk)
        survival = np.cumprod(1 - (own + competing) * per_person, axis=0, dtype=np.float64)
        survival[survival < 1e-12] = 0
        self.before = _lagged(survival, 1)
        self.sizes = ratio(at_risk, self.before)
        exposed = self.sizes * (1 - _earlier(self.before * own * per_person))
        self.events, self.everyone = own.sum(axis=1), self.sizes.sum(axis=1)
        self.values = own.sum(axis=0) - ratio(self.events, exposed.sum(axis=1)) @ exposed

        self.rise = ratio(self.events, self.everyone)  # in the common incidence
        free = 1 - np.cumsum(self.rise)
        self.hazard, self.odds = ratio(self.rise, _lagged(free, 1)), ratio(free[:, None], survival)

    def variance(self) -> Floats:
        """Gray's. Summing by parts leaves products of D at one time and at two, and no C."""
        at = np.flatnonzero(self.rise)
        sizes, everyone, hazard = self.sizes[at], self.everyone[at, None], self.hazard[at, None]
        untied = 1 - ratio(self.events[at, None] - 1, everyone * self.before[at] - 1)
        own, carried = ratio(untied * self.rise[at, None], sizes), 1 - self.odds[at]

        where = np.nonzero(self.competing)
        competing, squares = self.competing[where], np.zeros_like(self.sizes)
        untied = 1 - ratio(competing - 1, self.at_risk[where] - 1)
        squares[where] = untied * competing * ratio(self.odds[where], self.sizes[where]) ** 2
        squares[at] += own * carried**2
        earlier = _earlier(squares)[at] * hazard  # the weight of C'C at all times before
        shares = sizes / everyone
        half = _at_one_time(sizes, shares, own + earlier * hazard) / 2
        half += _at_two_times(sizes, shares, own * carried + earlier, sizes * hazard)
        return half + half.T

    def by(
        self, design: Design, members: Sequence[tuple[Ints, RiskSets]], kinds: Sequence[Bools]
    ) -> Floats:
        """The covariance from each row's residuals, of its own and of competing events."""
        influence, at = np.zeros((design.weight.size, len(members))), np.flatnonzero(self.rise)
        sizes, own_share = self.sizes[at], self.sizes[at] / self.everyone[at, None]
        rises = sizes * self.hazard[at, None]
        for group, (rows, sets) in enumerate(members):
            totals = self.own[:, group], self.competing[:, group]
            times = np.flatnonzero(totals[0] + totals[1])  # only these move its residuals
            if not times.size:
                continue
            unit, size = np.arange(len(members)) == group, self.sizes[times, group]
            direct = (unit - ratio(size, self.everyone[times])[:, None]) * self.sizes[times]
            steps = np.vstack([(unit - own_share[:, [group]]) * rises, 0 * unit])
            to_come = tail_sums(steps)[np.searchsorted(at, times, side="right")]
            odds = self.odds[times, group, None]
            slopes = np.array([direct + (1 - odds) * to_come, -odds * to_come])
            slopes *= ratio(np.ones(1), size)[:, None]
            hazards = np.array(totals)[:, times] / self.at_risk[times, group]
            expected = np.cumsum((slopes * hazards[:, :, None]).sum(axis=0), axis=0)
            expected = np.vstack([0 * unit, expected])
            passed = np.append(np.searchsorted(times, np.arange(sets.size), side="right"), 0)
            last = passed[sets.bin % (sets.size + 1)]
            residual = (0 if sets.before is None else expected[passed[sets.before]]) - expected[
                last
            ]
            for slope, event in zip(slopes, kinds, strict=True):
                residual[event[rows]] += slope[last[event[rows]] - 1]
            influence[rows] = residual * design.weight[rows, None]
        return design.covariance(influence)


def _at_one_time(sizes: Floats, shares: Floats, weight: Floats) -> Floats:
    """Σ D diag(weight) D."""
    crossed = (weight * sizes * shares).T @ sizes
    outer = (sizes.T * (weight * shares**2).sum(axis=1)) @ sizes
    return np.diag((weight * sizes**2).sum(axis=0)) - crossed - crossed.T + outer


def _at_two_times(sizes: Floats, shares: Floats, weight: Floats, rises: Floats) -> Floats:
    """Σ D diag(weight) C, where `rises` is hazard × U."""
    so_far, shared = _earlier(sizes * weight), shares * weight
    total = np.diag((so_far * rises).sum(axis=0)) - (so_far * shares).T @ rises
    total -= sizes.T @ (shared * (tail_sums(rises) - rises))
    behind = np.zeros_like(total)
    for times in blocks(len(sizes), _BLOCK):
        within = np.triu(shared[times] @ shares[times].T, 1)
        total += (behind @ shares[times].T + sizes[times].T @ within) @ rises[times]
        behind += sizes[times].T @ shared[times]
    return total


def _lagged(values: Floats, first: float) -> Floats:
    lagged = np.empty_like(values)
    lagged[:1], lagged[1:] = first, values[:-1]
    return lagged


def _earlier(values: Floats) -> Floats:
    """The sum over all times before each."""
    return _lagged(np.cumsum(values, axis=0), 0)
