"""Array types, and the few operations that every layer needs."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from riskwise.runtime.threads import LARGE, threaded

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

BLOCK = 8192  # rows at a time, so that the working arrays stay in the cache
_PROBES, _RUN = 64, 12  # pairs of neighbouring rows that are tried, for runs of so many rows


def in_order(values: Floats) -> tuple[Ints, Floats]:
    """The order of finite values, and the values in it.

    Several times faster than `argsort`: a plain sort of integers that hold a rounded value in
    their high bits and its row in the low ones. What rounding leaves unsorted is mended after.
    """
    row_bits, low = values.size.bit_length(), values.min()
    span = max(float(values.max()) - float(low), 1e-280)
    packed = ((values - low) * (2.0 ** (62 - row_bits) / span)).astype(np.int64)
    packed <<= row_bits
    packed |= np.arange(values.size)
    packed.sort()
    packed &= (1 << row_bits) - 1
    ordered = values.take(packed)
    if (ordered[1:] >= ordered[:-1]).all():
        return packed, ordered
    mended = np.argsort(ordered, kind="stable")  # linear on what is nearly sorted
    return packed[mended], ordered[mended]


def dense_ranks(values: Floats) -> tuple[Floats, Ints]:
    """The distinct values in order, and each row's place among them."""
    low, high = float(values.min()), float(values.max())
    if high - low <= values.size and abs(low) < 2**52 and low == round(low):
        whole = values.astype(np.intp)
        if (whole == values).all():  # days and scores can be counted, which beats a sort
            whole -= int(low)
            seen = np.zeros(int(high - low) + 1, np.bool_)
            seen[whole] = True
            ranks = whole if seen.all() else (np.cumsum(seen) - 1).take(whole)
            return np.flatnonzero(seen) + np.float64(low), ranks
    if not np.isfinite(high - low):
        return np.unique(values, return_inverse=True)
    order, ordered = in_order(values)
    first = np.append(True, ordered[1:] != ordered[:-1])
    ranks = np.empty(values.size, dtype=np.intp)
    if first.all():
        ranks[order] = np.arange(values.size)
        return ordered, ranks
    ranks[order] = np.cumsum(first)
    ranks -= 1
    return ordered[first], ranks


class Bins:
    """Each row's bin. Rows that come in long runs of one bin go run by run, five times as fast.

    So does one long run at the end, such as that of all who reach a horizon.
    """

    def __init__(self, index: Ints) -> None:
        self.index, self.starts, self.last_run = index, None, 0
        if index.size < BLOCK:
            return
        step = index.size // _PROBES
        if (index[:-1:step] != index[1::step]).sum() * _RUN <= _PROBES:
            self.starts = np.flatnonzero(np.append(True, index[1:] != index[:-1]))
            self.index, self.lengths = index[self.starts], np.diff(self.starts, append=index.size)
        elif (index[-8 * step :: step] == index[-1]).all():
            self.last_run = int((index[::-1] != index[-1]).argmax())

    def totals(self, values: Floats, size: int) -> Floats:
        """Of a value, or of a few, in each of `size` bins."""
        values = values if self.starts is None else np.add.reduceat(values, self.starts)
        if values.ndim == 2:
            places = self.index + size * np.arange(values.shape[1])[:, None]
            return sum_by(places.ravel(), values.T.ravel(), size * len(places)).reshape(-1, size).T
        if not self.last_run:
            return _added(self.index, values, size)
        totals = _added(self.index[: -self.last_run], values[: -self.last_run], size)
        totals[self.index[-1]] += values[-self.last_run :].sum()
        return totals

    def spread(self, table: Floats) -> Floats:
        """Each row's line of `table`."""
        lines = table.take(self.index, axis=0)
        return lines if self.starts is None else lines.repeat(self.lengths, axis=0)


def sum_by(index: Ints, values: Floats, size: int) -> Floats:
    """The total of `values` at each of at least `size` indices. A matrix is summed by column."""
    if values.ndim > 1:
        return np.column_stack([sum_by(index, column, size) for column in values.T])
    return _added(index, values, size if index.size < BLOCK else max(size, index.max() + 1))


def _added(index: Ints, values: Floats, size: int) -> Floats:
    if index.size < BLOCK:
        return np.bincount(index, values, size).astype(np.float64, copy=False)
    totals = np.zeros(size)  # `at` is slower to start, but it neither scans nor copies
    np.add.at(totals, index, values.astype(np.float64, copy=False))
    return totals


def tail_sums(values: Floats) -> Floats:
    """The sum from each position to the end, along the first axis."""
    return np.cumsum(values[::-1], axis=0)[::-1]


def rows_by_group(group: Ints, size: int) -> list[Ints]:
    """The rows in each of `size` groups, in order."""
    order = np.argsort(group, kind="stable")
    return np.split(order, np.cumsum(np.bincount(group, minlength=size))[:-1])


def quantiles(values: Floats, weight: Floats, levels: ArrayLike) -> Floats:
    """The least value with each share of the weight at or below it."""
    # The shave keeps a level that falls exactly on a step from depending on rounding.
    shares = np.asarray(levels) * (1 - 1e-12)
    if weight.min() == weight.max():
        ranks = np.maximum(np.ceil(shares * values.size) - 1, 0).astype(np.intp)
        return _at_ranks(values.copy(), ranks)
    order, ordered = in_order(values)
    total = np.cumsum(weight.take(order))
    return ordered[np.searchsorted(total, shares * total[-1])]


def _at_ranks(values: Floats, ranks: Ints) -> Floats:
    """`np.sort(values)[ranks]`, shuffling `values`. For a few, selection takes half the time."""

    def settle(first: int, end: int, wanted: Ints) -> None:
        if half := (wanted.size + 1) // 2:
            middle = wanted[half - 1]
            values[first:end].partition(middle - first)
            settle(first, middle, wanted[: half - 1])
            settle(middle + 1, end, wanted[half:])

    if values.size < LARGE or ranks.size > 15:
        values.sort()
    else:
        settle(0, values.size, np.unique(ranks))
    return values[ranks]


def edges_passed(edges: Sequence[float] | Floats, values: Floats, dtype: Any = np.intp) -> Ints:
    """How many of the rising `edges` are at or below each finite value."""
    if values.size < BLOCK or len(edges) > 255:
        return np.searchsorted(edges, values, side="right")
    passed = np.zeros(values.size, np.uint8)
    for rows in blocks(values.size, 8 * BLOCK):  # comparing with all beats a search's branches
        for edge in edges:
            passed[rows] += (values[rows] >= edge).view(np.uint8)
    return passed.astype(dtype, copy=False)


def mean_and_sd(values: Floats, weight: Floats) -> tuple[Any, Any]:
    """Of a column, or of each of several, in one pass: about the mean of the first rows."""
    step = max(8 * BLOCK // max(values[0].size, 1), BLOCK // 2)
    near = weight[:step] @ values[:step] / (weight[:step].sum() or 1)

    def moments(rows: slice) -> Floats:
        deviation = values[rows] - near
        first = weight[rows] @ deviation
        return np.array([first, weight[rows] @ np.square(deviation, out=deviation)])

    shift, square = sum_over_blocks(moments, weight.size, step) / weight.sum()
    return near + shift, np.sqrt(np.maximum(square - shift**2, 0))


def independent_columns(matrix: Floats, weight: Floats) -> Floats:
    """Uncorrelated columns of unit variance that span what varies in `matrix`."""
    share = weight / weight.sum()
    centred = np.subtract(matrix, matrix[0], order="F")  # so that a constant column is exactly 0
    centred -= share @ centred
    covariance = weighted_products(centred, share)
    spread = np.sqrt(np.diag(covariance))
    spread[spread == 0] = np.inf
    variances, axes = np.linalg.eigh(covariance / np.outer(spread, spread))
    kept = variances > 1e-9
    return ((axes[:, kept] / np.sqrt(variances[kept]) / spread[:, None]).T @ centred.T).T


def blocks(size: int, step: int = BLOCK) -> Iterator[slice]:
    return (slice(first, first + step) for first in range(0, size, step))


def sum_over_blocks(work: Callable[[slice], Floats], size: int, step: int = BLOCK) -> Floats:
    """The total of `work` on each block of rows, on several threads if the rows are many."""
    if size <= step:
        return work(slice(0, step))
    every = list(blocks(size, step))
    batch = max(LARGE // step, 1)

    def subtotal(first: int) -> Floats:
        return reduce(np.add, map(work, every[first : first + batch]))

    return reduce(np.add, threaded(subtotal, range(0, len(every), batch), rows=min(size, LARGE)))


def linear(x: Floats, coefficients: Floats) -> Floats:
    """X β. With one column, `@` takes eight times as long as a product."""
    return x[:, 0] * coefficients[0] if coefficients.size == 1 else x @ coefficients


def weighted_products(x: Floats, weight: Floats) -> Floats:
    """X' diag(weight) X."""
    return sum_over_blocks(lambda rows: (x[rows].T * weight[rows]) @ x[rows], weight.size)


def block_diagonal(blocks: Sequence[Floats]) -> Floats:
    """The covariance of independent sets of parameters, or the Jacobian of separate maps."""
    whole = np.zeros(np.sum([block.shape for block in blocks], axis=0))
    row = column = 0
    for block in blocks:
        whole[row : row + block.shape[0], column : column + block.shape[1]] = block
        row, column = row + block.shape[0], column + block.shape[1]
    return whole


def quadratic(gradient: Floats, covariance: Floats) -> Floats:
    """The delta method's variance g'Vg, for each row g of `gradient`."""
    return np.einsum("ij,ij->i", gradient @ covariance, gradient)


def standard_errors(gradient: Floats, covariance: Floats) -> Floats:
    """The root of the same, which rounding may have put just below zero."""
    return np.sqrt(np.maximum(quadratic(gradient, covariance), 0))
