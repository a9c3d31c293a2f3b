"""Baseline hazards as a short table of steps.

The table is exact at chosen times, its marks. Between two marks it keeps only the order in
which the causes' hazards rise, which is all that a cumulative incidence depends on. A run of jumps
is merged into three steps: the competing causes alone, all together, and the competing causes alone
again. Their sizes make the path of the cumulative hazards the least-squares line through the true
one, so that the error is of second order. Runs are halved until it is within a tolerance.
"""

import heapq
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from riskwise.inference.arrays import Floats, Ints, sum_by
from riskwise.models.hazards.absolute import accumulate
from riskwise.models.hazards.baseline import Baseline, joint_knots

# The relative hazards at which the error is measured: of the first cause, and of the others.
_FIRST, _OTHERS = np.exp(list(itertools.product([-2.0, 0, 2, 4], repeat=2))).T[:, :, None]
_PER_VARIANCE = 5.0  # merging ties can leave a risk as it was, and still move its limits
_GRAIN = 5e-5  # of cumulative hazard
_FEWEST_MARKS = 15  # on the age scale
_INSTANT = 1e-9  # as a share of the greatest age


class Steps(NamedTuple):
    """Each is causes × steps, but for the edges. Hazards are constant within a step."""

    edges: Floats  # those that are no marks stand for no real time
    rises: Floats
    variances: Floats
    cells: Ints


def round_ages(baselines: Sequence[Baseline], horizon: float) -> Floats:
    """Marks for any round starting age, such as whole years, and for `horizon` later."""
    first = min(baseline.followed[0, 0] for baseline in baselines)
    last = max(baseline.followed[-1, 1] for baseline in baselines)
    unit = 10.0 ** math.floor(math.log10((last - first) / _FEWEST_MARKS))
    ages = unit * np.arange(math.floor(first / unit), math.ceil(last / unit) + 1)
    return np.unique(np.append(ages, (ages + horizon)[ages + horizon < ages[-1]]).round(10))


def every_age(baselines: Sequence[Baseline]) -> Floats:
    """Marks for any starting age at all: each jump rises within an instant that ends at its age."""
    jumps = np.concatenate([baseline.times for baseline in baselines])
    ends = np.concatenate([baseline.followed[[0, -1], [0, 1]] for baseline in baselines])
    instant = max(_INSTANT * ends.max(), 1e-7)
    return np.unique(np.concatenate([ends, jumps, jumps - instant]))


def steps_of(
    baselines: Sequence[Baseline],
    marks: Floats,
    tolerance: float,
    *,
    from_origin: bool,
    by_cell: bool = False,
) -> Steps:
    """The first baseline is the cause of interest's. `by_cell` keeps what a variance needs."""
    times = np.union1d(marks[1:], joint_knots(baselines))
    times = times[(times <= marks[-1]) & (from_origin | (times > marks[0]))]

    def at_times(one: Baseline, values: Floats) -> Floats:
        so_far = np.append(0, np.cumsum(values))
        bounds = np.append(-np.inf if from_origin else marks[0], times)
        return one.between(bounds, so_far) if values.size else np.zeros(times.size)

    jumps = np.array([at_times(one, one.jumps) for one in baselines])
    variances = np.array([at_times(one, one.variances) for one in baselines])
    cells = np.array([one.cell_of(times) * by_cell for one in baselines])
    stretch = np.searchsorted(marks[1:], times)
    # In a large cohort the order of neighbouring jumps is of no account, and costs time to keep.
    level = np.cumsum(jumps.sum(axis=0)) // _GRAIN
    small = jumps.sum(axis=0) < _GRAIN
    lumps = np.flatnonzero(np.diff([level, small, stretch, *cells], prepend=-1).any(axis=0))
    jumps, variances = (np.add.reduceat(x, lumps, axis=1) for x in (jumps, variances))
    stretch, cells = stretch[lumps], cells[:, lumps]
    changes = np.flatnonzero(np.diff([stretch, *cells], axis=1).any(axis=0)) + 1
    runs = list(itertools.pairwise([0, *changes.tolist(), lumps.size]))
    if baselines[1:]:
        runs = _halved(jumps, variances * by_cell, runs, tolerance, from_origin)

    shares = [_shares(jumps[:, slice(*run)]) for run in runs]
    firsts = np.array([first for first, _ in runs])
    run, share = np.repeat(np.arange(len(runs)), 3), np.hstack(shares)
    rises, noise = (np.add.reduceat(x, firsts, axis=1)[:, run] * share for x in (jumps, variances))
    stretch, kept = stretch[firsts[run]], rises.sum(axis=0) > 0
    empty = np.bincount(stretch, kept) == 0
    kept[np.searchsorted(stretch, np.flatnonzero(empty))] = True
    edges = _edges(marks, stretch[kept], rises[:, kept].sum(axis=0))
    return Steps(edges, rises[:, kept], noise[:, kept], cells[:, firsts[run][kept]])


def _shares(jumps: Floats) -> Floats:
    """Causes × 3: the share of each one's total that comes before, with and after the first's."""
    totals = jumps.sum(axis=1, keepdims=True)
    parts = jumps / np.where(totals > 0, totals, 1)
    middles = np.cumsum(parts, axis=1) - parts / 2
    mean = (middles @ parts[0]).clip(0, 1)
    slope = 12 * ((middles * middles[0] + parts * parts[0] / 12) @ parts[0] - mean / 2)
    joint = slope.clip(0, 2 * np.minimum(mean, 1 - mean))
    shares = np.column_stack([mean - joint / 2, joint, 1 - mean - joint / 2]).round(11) + 0.0
    shares[0] = 0, 1, 0
    return shares


def _halved(
    jumps: Floats,
    variances: Floats,
    runs: Sequence[tuple[int, int]],
    tolerance: float,
    from_origin: bool,
) -> list[tuple[int, int]]:
    before = (np.cumsum(jumps, axis=1) - jumps) * from_origin

    def scaled(own: Floats) -> list[Floats]:
        return [_FIRST * own[0], _OTHERS * own[1:].sum(axis=0)]

    def figures(rises: Floats, noise: Floats) -> Floats:
        """The risk over a run, and its variance in units that weigh as a risk's do."""
        risk, slopes = accumulate(scaled(rises), slopes=True)
        parts = zip(slopes, scaled(noise), (_FIRST, _OTHERS), strict=True)
        return np.array(
            [risk, sum((s * s * v * r).sum(axis=1) for s, v, r in parts) * _PER_VARIANCE]
        )

    def ranked(first: int, stop: int) -> tuple[float, int, int]:
        exact = jumps[:, first:stop], variances[:, first:stop]
        shares = _shares(exact[0])
        merged = (shares * own.sum(axis=1, keepdims=True) for own in exact)
        error = np.abs(figures(*exact) - figures(*merged)).sum(axis=0)
        reached = np.exp(-np.sum(scaled(before[:, [first]]), axis=0))[:, 0]
        return -float((error * reached).max()) * (stop - first > 1), first, stop

    waiting = sorted(itertools.starmap(ranked, runs))
    while -math.fsum(error for error, _, _ in waiting) > tolerance:
        _, first, stop = heapq.heappop(waiting)
        for run in itertools.pairwise([first, (first + stop) // 2, stop]):
            heapq.heappush(waiting, ranked(*run))
    return sorted((first, stop) for _, first, stop in waiting)


def _edges(marks: Floats, stretch: Ints, rises: Floats) -> Floats:
    """The steps of each stretch between two marks share it out, much as they do its hazard."""
    size = marks.size - 1
    totals = sum_by(stretch, rises, size)[stretch]
    weight = 1e-2 + rises / np.where(totals > 0, totals, 1)
    weight /= sum_by(stretch, weight, size)[stretch]
    last = np.diff(stretch, append=size) > 0
    progress = np.where(last, stretch + 1, np.cumsum(weight).round(4))
    return np.append(marks[0], np.interp(progress, np.arange(marks.size), marks).round(10))
