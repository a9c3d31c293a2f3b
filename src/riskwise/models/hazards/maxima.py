"""The running maxima of cumulative hazards that are linear in the covariates.

A running maximum depends on every event, which a default model hides. So at a fit's own horizon
it is taken over checkpoints that default and exact models share, and no earlier one exceeds that.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from riskwise.data.table import Table
from riskwise.inference.arrays import Bools, Floats, Ints, blocks
from riskwise.models.hazards.absolute import PLAINLY, accumulate, in_pieces, running
from riskwise.models.hazards.linear_hazard import LinearHazard
from riskwise.models.hazards.merging import along
from riskwise.models.risks import Span

# A standard error is worked out on at least so many runs of steps, and so many to a unit of hazard.
_RUNS = 64
_ROWS = 2048  # at a time, if they share their span
_ROWS_IF_VARIED = 400  # as each then brings two more edges
_CELLS = 32_768  # and those times the steps at a time
_OUTLINED = 400  # event times


class Grid(NamedTuple):
    """The edges of the steps that some rows share. Drift and a jump at one time are two steps."""

    at: Floats
    passed: list[Floats]  # for each cause
    cumulative: list[Floats]  # and its edges × columns of z
    runs: Ints  # the edges that are enough for a standard error


class Maxima:
    """Of each cause's hazard, from the start of each row's span."""

    def __init__(self, used: tuple[LinearHazard, ...], table: Table, span: Span) -> None:
        self.used = used
        self.z = [hazard.z(table) for hazard in self.used]
        self.start, self.end = span.bounds()
        self.knots = np.unique(np.concatenate([hazard.knots for hazard in self.used]))
        self.sudden = [hazard.sudden for hazard in self.used]
        self.in_runs = self.knots.size > 4 * _RUNS and self.knots.size * len(table) > PLAINLY
        order = np.lexsort((self.end, self.start))
        self.pieces = in_pieces(order, self.knots.size + 128)
        if self.in_runs:
            rows = _ROWS if _is_common(span) else _ROWS_IF_VARIED
            self.pieces = np.array_split(order, -(-order.size // rows))
        self._cut = lru_cache(maxsize=1)(self._cut_at)  # most pieces have the span of the last
        # How far each cause's hazard is below its running maximum as a row begins.
        self.shortfall = np.zeros((len(self.used), order.size))
        if span.path is not None:
            self._carry_shortfall(span.path)

    def grid(self, rows: Ints) -> Grid:
        return self._cut(np.union1d(self.start[rows], self.end[rows]).tobytes())

    def _cut_at(self, bounds: bytes) -> Grid:
        ends, knots = np.frombuffer(bounds), self.knots
        at = np.union1d(knots[(knots > ends[0]) & (knots < ends[-1])], ends)
        passed = [hazard.passed(at) for hazard in self.used]
        if self.used[0].drifts:
            jumps = [_among(sudden, at) & (at > at[0]) for sudden in self.sudden]
            copies = 1 + np.any(jumps, axis=0)
            at, passed = at.repeat(copies), [count.repeat(copies) for count in passed]
            for count, jumped in zip(passed, jumps, strict=True):
                count[(np.cumsum(copies) - 2)[jumped]] -= 1
        pairs = list(zip(self.used, passed, strict=True))
        cumulative = [h.cumulative(np.maximum(at, 0), count) for h, count in pairs]
        runs = np.arange(at.size)
        if self.in_runs:
            progress = runs / at.size + sum(along(h.jumped, count) for h, count in pairs)
            crossed = np.flatnonzero(np.diff(np.floor(progress * _RUNS)))
            large = crossed[np.diff(progress)[crossed] * _RUNS > 0.5]
            runs = np.unique([0, *large, *(crossed + 1), *(at.searchsorted(ends, "right") - 1)])
        return Grid(at, passed, cumulative, runs)

    def levels(self, rows: Ints, grid: Grid) -> tuple[Floats, Floats | None]:
        """Causes × rows × the runs' edges: running maxima. And the risk, if runs would not do."""
        start, end, at, runs = self.start[rows], self.end[rows], grid.at, grid.runs
        varied, first = start.max() > at[0] or end.min() < at[-1], at.searchsorted(start, "right")
        z = [columns[rows] for columns in self.z]
        begun = self.shortfall[:, rows] + [
            np.vecdot(own, table[first - 1]) for own, table in zip(z, grid.cumulative, strict=True)
        ]
        ceilings = list(map(_ceiling, self.used, z, begun, [start] * len(z)))
        levels = np.empty((len(z), runs.size, rows.size))
        levels[:, 0], so_far = begun, begun.copy()
        risk = np.zeros(rows.size) if runs.size < at.size else None
        for steps in blocks(at.size - 1, max(_CELLS // rows.size, 1)):
            edges, increments = slice(steps.start, steps.stop + 1), []
            kept = slice(*runs.searchsorted([steps.start, steps.stop], side="right"))
            reached = np.exp((begun - so_far).sum(axis=0))
            outside = varied and (at[edges, None] <= start) | (at[edges, None] > end)
            for cause, ceiling in enumerate(ceilings):
                level = grid.cumulative[cause][edges] @ z[cause].T
                if varied:
                    level[outside] = -np.inf
                level[0] = so_far[cause]
                running(np.maximum, level.T)
                if points := self.used[cause].checkpoints:
                    np.minimum(level, ceiling, out=level)
                    if edges.stop >= at.size:
                        np.copyto(level[-1], ceiling, where=end >= points.times[-1] - 1e-9)
                so_far[cause], levels[cause, kept] = level[-1], level[runs[kept] - steps.start]
                increments.append((level[1:] - level[:-1]).T)
            if risk is not None:
                risk += reached * accumulate(increments)[0]
        return levels.swapaxes(1, 2), None if risk is None else np.minimum(risk, 1)

    def _carry_shortfall(self, path: Ints) -> None:
        """So that cutting a path into more rows changes nothing."""
        place = np.arange(path.size) - np.searchsorted(path, path)
        for step in range(place.max()):
            for rows in in_pieces(np.flatnonzero(place == step + 1) - 1, self.knots.size + 128):
                for cause, level in enumerate(self.levels(rows, self.grid(rows))[0]):
                    ended = self.used[cause].cumulative_at(self.end[rows])
                    reached = np.vecdot(self.z[cause][rows], ended)
                    self.shortfall[cause, rows + 1] = level[:, -1] - reached


def _is_common(span: Span) -> bool:
    return all(bound.min() == bound.max() for bound in span.bounds())


def for_a_refit(hazards: tuple[LinearHazard, ...], span: Span) -> tuple[LinearHazard, ...]:
    """It is asked for everyone's risk by one horizon, for which outlines of many steps serve."""
    start, end = span.bounds()
    if not _is_common(span) or start[0] > 0 or span.path is not None:
        return hazards
    if sum(np.searchsorted(hazard.times, end[0]) for hazard in hazards) <= _OUTLINED:
        return hazards
    return tuple(hazard.outlined(float(end[0])) for hazard in hazards)


def _ceiling(hazard: LinearHazard, z: Floats, begun: Floats, start: Floats) -> Floats:
    """The greatest that each row's hazard is at the start or at any later checkpoint."""
    if not (points := hazard.checkpoints):
        return np.full(start.size, np.inf)
    ahead = np.where(points.times[:, None] > start, points.cumulative @ z.T, -np.inf)
    return np.maximum(ahead.max(axis=0), begun)


def _among(ordered: Floats, values: Floats) -> Bools:
    return ordered.take(ordered.searchsorted(values), mode="clip") == values
