"""How far a cohort lies from the people whom a model's fit saw: in predictors, and in time."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats
from riskwise.models.base import Model
from riskwise.models.risks import Span

_MOST_MOVED = 0.05  # on average over a cohort, as a share of the horizon
_NOWHERE = 1e100


def refuse_far_outside(model: Model, table: Table, people: Floats) -> None:
    """Far is a whole width of the range beyond it, or under half of a positive range's start."""
    for name, values, (low, high) in _ranges(model, table):
        width = high - low
        far = (values >= high + width) | (
            values <= max(low - width, low / 2 if low > 0 else -np.inf)
        )
        far &= (values < low) | (values > high)
        if 2 * (count := people @ far) > people.sum():
            raise DataError(
                f"Column {name!r} lies far outside the model's range, {low:g} to {high:g}, for "
                f"{count:,.0f} of {people.sum():,.0f} people: its median here is "
                f"{np.nanmedian(values):.3g}. Check its unit and coding. If they are right, the "
                "model is not for these people."
            )


def into_follow_up(model: Model, table: Table, span: Span, people: Floats) -> tuple[Span, float]:
    """Each span as the nearest of its length in which the fit followed anyone, and how many moved.

    A fit that began at age 40.003 can then be judged on someone of 40. If the cohort as a whole
    would move by more than a little, the spans stay as they are, for the model to refuse.
    """
    if span.start is None or span.end is None:
        return span, 0
    start, length = span.start.copy(), span.end - span.start
    strata = (name for encoding in model.encodings for name in encoding.parsed.strata)
    known = np.flatnonzero(~table.lacks(strata))
    found = model.followed_in(table if known.size == len(table) else table.take(known))
    stretches = [(known[rows], followed) for rows, followed in found if followed.size]
    for rows, followed in stretches:
        start[rows] = _nearest(followed, start[rows], length[rows])
    move = np.abs(start - span.start)
    if not (move.any() and people @ (move / length) <= _MOST_MOVED * people.sum()):
        return span, 0
    if any((_nearest(f, start[rows], length[rows]) != start[rows]).any() for rows, f in stretches):
        return span, 0  # two causes' strata pull different ways
    end = np.where(move > 0, start + length, span.end)
    # The spans fit, but for the last bit of a sum.
    return replace(span, start=start, end=end, past_edges=True), float(people @ (move > 1e-9))


def _nearest(followed: Floats, start: Floats, length: Floats) -> Floats:
    """The nearest start from which a span fits in one of the k × 2 intervals, or _NOWHERE."""
    first, last = followed[np.searchsorted(followed[1:, 0], start, side="right")].T
    outside = (start < first) | (start > last - length)
    nearest, start, length = start.copy(), start[outside], length[outside]
    best = np.full(start.size, _NOWHERE)
    for first, last in followed:
        moved = np.clip(start, first, last - length)
        nearer = (last - first >= length) & (np.abs(moved - start) < np.abs(best - start))
        best[nearer] = moved[nearer]
    nearest[outside] = best
    return nearest


def _ranges(model: Model, table: Table) -> Iterator[tuple[str, Floats, tuple[float, float]]]:
    """Each numeric column's name, its values as the fit would read them, and its range."""
    for encoding in {encoding.formula: encoding for encoding in model.ranged}.values():
        ranges = {name: ends for name, ends in encoding.ranges.items() if name in model.columns}
        scaled = replace(encoding, ranges=ranges).on_the_fits_scale(table)
        yield from ((name, scaled.numbers(name), ends) for name, ends in ranges.items())
