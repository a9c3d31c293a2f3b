"""Where a spline's knots go when the user gives only their number."""

import numpy as np

from riskwise.errors import DataError
from riskwise.inference.arrays import Floats
from riskwise.inference.splines import knot_levels


def default_knots(name: str, values: Floats, weight: Floats, count: int) -> tuple[float, ...]:
    """Interpolated quantiles at Harrell's levels, a row of weight w counting as w people.

    Under 100 people the outer knots are the fifth smallest and fifth largest values. Where ties
    make knots coincide, they go to the quantiles of the values strictly between the extremes.
    """
    order = np.argsort(values)
    values, weight = values[order], weight[order]
    if (weight != np.round(weight)).any():  # sampling weights have no scale of their own
        weight = weight / weight.mean()
    knots = _quantiles(values, weight, knot_levels(count))
    total = np.cumsum(weight)
    if 10 < total[-1] < 100:
        knots[[0, -1]] = _ranked(values, total, np.array([4, total[-1] - 5]))
    if np.unique(knots).size < count:
        inner = (values > values[0]) & (values < values[-1])
        if inner.any():
            knots = _quantiles(values[inner], weight[inner], knot_levels(count))
    if np.unique(knots).size < count:
        raise DataError(
            f"{name} has too few distinct values, or too many ties, for {count} knots. "
            "Use fewer, or place them yourself, as in rcs(x, [1, 3, 10])."
        )
    return tuple(np.sort(knots).tolist())


def _quantiles(values: Floats, weight: Floats, levels: Floats) -> Floats:
    total = np.cumsum(weight)
    rank = (total[-1] - 1) * levels
    below, above = (_ranked(values, total, np.floor(rank) + step) for step in (0, 1))
    return below + (rank % 1) * (above - below)


def _ranked(values: Floats, total: Floats, ranks: Floats) -> Floats:
    """The values of the people at these ranks, counted from 0."""
    return values[np.minimum(np.searchsorted(total, ranks, side="right"), values.size - 1)]
