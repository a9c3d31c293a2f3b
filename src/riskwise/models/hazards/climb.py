"""Running maxima of people's cumulative hazards, and the risk that they add up to.

`climb` is the plain way, and `climb_compiled` the same for large jobs. Both visit some `edges` in
order. Those marked in `closes` end a step, and the others only raise the maxima. They give the
maxima at the `runs` edges, as causes × runs × rows, and each row's risk.
"""

import math
from typing import NamedTuple

import numpy as np

from riskwise.inference.arrays import Bools, Floats, Ints, blocks
from riskwise.models.hazards.absolute import accumulate, running
from riskwise.runtime.compiled import machine_code

_CELLS = 65_536  # rows × edges at a time
_SMALL = 0.03  # a step's hazard, up to which five terms give (1 - exp(-h)) / h to within 4e-11


class Levels(NamedTuple):
    """Causes × edges: a hazard is `shared`, plus z times the point `part` of the way from one of
    the `corners` to the next.
    """

    shared: Floats
    corner: Ints
    part: Floats
    corners: Floats  # causes × corners × columns of z

    def table(self, edges: Ints | slice = slice(None)) -> Floats:
        """Causes × edges × columns of z."""
        causes, corner = np.arange(len(self.corner))[:, None], self.corner[:, edges]
        table = self.corners[causes, corner]
        table += self.part[:, edges, None] * (self.corners[causes, corner + 1] - table)
        table[..., 0] += self.shared[:, edges]
        return table


class People(NamedTuple):
    z: Floats  # causes × columns × rows
    first: Ints  # the last edge that is not after the span's start
    last: Ints  # and the first that has the whole span behind it
    begun: Floats  # causes × rows: the maxima at the start
    ended: Floats  # the hazards at the end
    ceiling: Floats  # and the most that a maximum may be


def climb(
    levels: Levels, people: People, edges: Ints, closes: Bools, runs: Ints
) -> tuple[Floats, Floats]:
    z, first, last, begun, ended, ceiling = people
    maxima, risk = np.empty((len(z), runs.size, first.size)), np.zeros(first.size)
    top = closed = maxima[:, 0] = begun
    for block in blocks(edges.size, max(_CELLS // first.size, 1)):
        some = edges[block]
        level, late = np.empty((some.size, *begun.shape)), some.searchsorted(last.min())
        np.matmul(levels.table(some), z, out=level.swapaxes(0, 1))
        np.copyto(level[late:], ended, where=some[late:, None, None] >= last)
        if some[0] <= first.max():
            np.copyto(level, -np.inf, where=some[:, None, None] <= first)
        np.maximum(level[0], top, out=level[0])
        running(np.maximum, level.reshape(some.size, -1).T)
        if np.isfinite(ceiling).any():
            np.minimum(level, ceiling, out=level)
        top, kept = level[-1], slice(*runs.searchsorted([some[0], some[-1] + 1]))
        maxima[:, kept] = level[some.searchsorted(runs[kept])].swapaxes(0, 1)
        if closes[some].any():
            ends = level if closes[some].all() else level[closes[some]]
            rises = np.empty((len(z), len(ends), first.size))
            np.subtract(ends[0], closed, out=rises[:, 0])
            np.subtract(ends[1:], ends[:-1], out=rises[:, 1:].swapaxes(0, 1))
            risk += np.exp((begun - closed).sum(axis=0)) * accumulate(list(rises.swapaxes(1, 2)))[0]
            closed = ends[-1]
    return maxima, risk


@machine_code
def climb_compiled(
    levels: Levels, people: People, edges: Ints, closes: Bools, runs: Ints
) -> tuple[Floats, Floats]:
    """Each loop over the rows is simple enough for the processor to take several at once."""
    shared, corner, part, corners = levels
    z, first, last, begun, ended, ceiling = people
    causes, columns, size = z.shape
    maxima, top, run = np.empty((causes, runs.size, size)), begun.copy(), 0
    all_begun, none_ended = first.max(), last.min()
    at_corner, low, high = np.full(causes, -2), np.zeros((causes, size)), np.zeros((causes, size))
    risk, free, rise, own = np.zeros(size), np.ones(size), np.zeros(size), top[0].copy()
    for place in range(-1, edges.size):
        edge = edges[place] if place >= 0 else runs[0]
        for k in range(causes if place >= 0 else 0):
            while at_corner[k] < corner[k, edge]:
                at_corner[k] = max(at_corner[k] + 1, corner[k, edge] - 1)
                for i in range(size):
                    low[k, i], high[k, i] = high[k, i], 0.0
                for column in range(columns):
                    factor = corners[k, at_corner[k] + 1, column]
                    for i in range(size):
                        high[k, i] += factor * z[k, column, i]
            base, way, whole = shared[k, edge], part[k, edge], all_begun < edge < none_ended
            for i in range(size):
                level = base + low[k, i] + way * (high[k, i] - low[k, i])
                if not whole:
                    level = ended[k, i] if edge >= last[i] else level
                    level = level if edge > first[i] else -np.inf
                level = level if level < ceiling[k, i] else ceiling[k, i]
                level = level if level > top[k, i] else top[k, i]
                rise[i] += level - top[k, i]
                top[k, i] = level
        if run < runs.size and edge == runs[run]:
            for k in range(causes):
                for i in range(size):
                    maxima[k, run, i] = top[k, i]
            run += 1
        if closes[edge]:
            large = 0
            for i in range(size):
                h = 0.0 if rise[i] > _SMALL else rise[i]
                per_hazard = free[i] * (
                    1 - h * (1 / 2 - h * (1 / 6 - h * (1 / 24 - h * (1 / 120))))
                )
                gain = 0.0 if rise[i] > _SMALL else top[0, i] - own[i]
                large += rise[i] > _SMALL
                risk[i] += per_hazard * gain
                free[i] -= per_hazard * h
                own[i] += gain
                rise[i] -= h
            for i in range(size if large else 0):
                if rise[i]:
                    failing = -free[i] * math.expm1(-rise[i])
                    risk[i] += failing * (top[0, i] - own[i]) / rise[i]
                    free[i] -= failing
                    own[i], rise[i] = top[0, i], 0.0
    return maxima, risk
