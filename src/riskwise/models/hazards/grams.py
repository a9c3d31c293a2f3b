"""Z'Z of those at risk, and the sums over time that least squares at each event needs.

Times are taken a block at a time, so that memory does not grow as times × squared columns.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from riskwise.inference.arrays import Bools, Floats, Ints, blocks, tail_sums
from riskwise.solvers.risk_sets import RiskSets

TIMES = 64  # in a block
_CELLS = 2_000_000  # rows × squared columns at a time
_ROWS = 1024


class Grams:
    """Z'WZ over each risk set."""

    def __init__(self, sets: RiskSets, z: Floats, weight: Floats) -> None:
        self.size, place, rows = sets.size, sets.bin % (sets.size + 1), np.arange(len(z))
        if sets.before is not None:  # whoever enters later is taken off again
            place, rows = np.append(place, sets.before), np.tile(rows, 2)
            weight = np.append(weight, -weight)
        order = np.argsort(place)
        self.z, self.weight = z[rows[order]], weight[order]
        self.firsts = np.searchsorted(place[order], np.arange(sets.size + 1))

    def by_block(self, chosen: Sequence[Ints]) -> Iterator[Floats]:
        """Sets × columns × columns, for each block of sets in rising order."""
        starts = [*(int(block[0]) for block in chosen), self.size]
        later = tail_sums(self._between([*starts[1:], self.size]))
        for block, stop, beyond in zip(chosen, starts[1:], later, strict=True):
            grams = self._between([*block.tolist(), stop])
            for gram in grams[::-1]:
                gram += beyond
                beyond = gram
            yield grams

    def full_rank(self, floor: float) -> Bools:
        """Whether each set's least eigenvalue is above `floor`, and not lost beside its largest."""
        full, every = [], np.arange(self.size)
        for grams in self.by_block([every[block] for block in blocks(self.size, TIMES)]):
            enough = 1e-9 * np.einsum("kii->k", grams) + floor
            try:  # far quicker than eigenvalues, and settles most blocks
                np.linalg.cholesky(grams - enough[:, None, None] * np.eye(grams.shape[1]))
                full.append(np.ones(len(grams), np.bool_))
            except np.linalg.LinAlgError:
                sizes = np.linalg.eigvalsh(grams)
                full.append(sizes[:, 0] > 1e-9 * sizes[:, -1] + floor)
        return np.concatenate(full)

    def _between(self, sets: Sequence[int]) -> Floats:
        """What each of these sets holds beyond the next."""
        firsts, width = self.firsts[sets], self.z.shape[1]
        rows = slice(firsts[0], firsts[-1])
        z, grams = self.z[rows], np.empty((len(sets) - 1, width, width))
        weighted = z * self.weight[rows, None]
        for gram, (first, stop) in zip(grams, pairwise((firsts - firsts[0]).tolist()), strict=True):
            np.dot(weighted[first:stop].T, z[first:stop], out=gram)
        return grams


def in_blocks(size: int, width: int) -> Iterator[slice]:
    """So many rows at a time as can each have a square matrix of this width."""
    return blocks(size, min(max(_CELLS // width**2, 1), _ROWS))


class Expected:
    """For each row and cell, Σ (Z'WZ)⁻¹ z z'ΔB over the cell's times at which it is at risk."""

    def __init__(self, z: Floats, passed: Sequence[Ints], cell: Ints) -> None:
        """`passed` counts the times up to each row's exit, and then up to any entry."""
        self.z, self.passed, self.cell, width = np.ascontiguousarray(z), passed, cell, z.shape[1]
        # From the start of its cell to each row's exit, and to any entry.
        self.partial = np.zeros((len(passed), len(z), width))
        self.so_far = np.zeros((width, width**2))  # Σ ΔB ⊗ (Z'WZ)⁻¹ since the cell began
        # The same for each whole cell that can be outlasted, by the products of two columns.
        self.stops = np.flatnonzero(np.diff(cell)) + 1
        self.whole = np.empty((width * (width + 1) // 2, self.stops.size, width))
        self.orders = [np.argsort(count) for count in passed]
        self.ordered = [count[order] for count, order in zip(passed, self.orders, strict=True)]

    def add(self, times: Ints, inverses: Floats, rises: Floats) -> None:
        """The next block of times, which lie in one cell."""
        stop, flat, width = times[-1] + 1, inverses.reshape(times.size, -1), rises.shape[1]
        for order, ordered, partial in zip(self.orders, self.ordered, self.partial, strict=True):
            ending = slice(*np.searchsorted(ordered, [times[0], stop], side="right"))
            for part in in_blocks(ending.stop - ending.start, width):
                z = self.z[order[ending][part]]
                matrices = (z @ rises.T * (times < ordered[ending][part, None])) @ flat
                if times[0] and times[0] not in self.stops:
                    matrices += z @ self.so_far
                partial[order[ending][part]] = np.einsum(
                    "ijk,ik->ij", matrices.reshape(*z.shape, -1), z
                )
        self.so_far += rises.T @ flat
        if stop in self.stops:
            cube, (left, right) = self.so_far.reshape(width, width, width), np.triu_indices(width)
            pairs = cube[left, right] + cube[right, left] * (left < right)[:, None]
            self.whole[:, self.cell[times[0]]], self.so_far[:] = pairs, 0

    def sums(self, rows: slice) -> Floats:
        """Rows × cells × columns, once every time has been added."""
        z, (exits, *entries) = self.z[rows], (count[rows] for count in self.passed)
        sums, whole = np.zeros((len(z), self.stops.size + 1, z.shape[1])), self.whole
        for part in in_blocks(len(z), z.shape[1]):
            columns = z[part].T.copy()
            pairs = np.concatenate([own * columns[k:] for k, own in enumerate(columns)])
            sums[part, :-1] = np.tensordot(pairs.T, whole, 1)
        staying = exits[:, None] > self.stops
        sums[:, :-1] *= (staying & (entries[0][:, None] <= self.stops if entries else True))[
            ..., None
        ]
        for count, partial, sign in zip((exits, *entries), self.partial, (1, -1), strict=False):
            sums[np.arange(len(z)), self.cell[count - 1]] += sign * partial[rows]
        return sums
