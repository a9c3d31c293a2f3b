"""A number cut into bands, at edges that are easy to read and are nobody's own value."""

import math
from collections.abc import Callable, Sequence
from itertools import count, pairwise

import numpy as np

from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.inference.arrays import Floats, Ints, dense_ranks, sum_by

_LEEWAY = 0.4  # of a band's people, by which an edge may stray from its centile to be rounder


def few_levels(values: Floats, people: Floats, most: int) -> Floats | None:
    """The distinct values, if they are few and none is a person's own measurement.

    That is so of whole or half points, and of any value that ten people share.
    """
    levels, place = dense_ranks(values)
    if levels.size > most:
        return None
    shared = sum_by(place, people, levels.size) >= FEWEST_PEOPLE
    return levels if (shared | (levels % 0.5 == 0)).all() else None


def round_edges(values: Floats, people: Floats, bands: int) -> tuple[float, ...]:
    """Those of at most so many bands of about equal size, each with ten people or more."""
    levels, place = dense_ranks(values)
    below = np.append(0, np.cumsum(sum_by(place, people, levels.size)))
    total = below[-1]
    bands = min(bands, int(total // (2 * FEWEST_PEOPLE)))
    edges, passed = [], 0.0
    for k in range(1, bands):
        shares = (k + _LEEWAY * np.array([-1, 0, 1])) / bands
        low, middle, high = np.searchsorted(below[1:], shares * total)
        if low == high:  # so many share this value that a band ends with it, or else starts
            low, high = (low, low + 1) if low + 1 < levels.size else (max(low - 1, 0), low)
        if low == high:
            break
        edge = _roundest(*levels[[low, middle, high]].tolist())
        under = below[np.searchsorted(levels, edge)]
        if min(under - passed, total - under) >= FEWEST_PEOPLE:
            edges.append(edge)
            passed = under
    return tuple(edges)


def _roundest(low: float, near: float, high: float) -> float:
    """The roundest number above `low` and up to `high`; of several, the closest to `near`."""
    largest = math.ceil(math.log10(max(abs(low), abs(high))))
    for power in count(largest, -1):
        for unit in (10, 5):
            nearest = round(near / (unit * 10.0 ** (power - 1)))
            around = (float(f"{(nearest + k) * unit}e{power - 1}") for k in (0, 1, -1))
            if inside := [edge for edge in around if low < edge <= high]:
                return min(inside, key=lambda edge: abs(edge - near))
        if power < largest - 16:  # they differ only by rounding
            break
    return high


def band_of(values: Floats, edges: Sequence[float]) -> Ints:
    """Numbered from 0. An edge belongs to the band above it."""
    return np.searchsorted(edges, values, side="right")


def plain_number(value: float) -> str:
    return f"{value + 0:.12g}"


def band_names(edges: Sequence[float], spell: Callable[[float], str] = plain_number) -> list[str]:
    if not edges:
        return ["all"]
    words = list(map(spell, edges))
    return [f"<{words[0]}", *(f"{a} to <{b}" for a, b in pairwise(words)), f"≥{words[-1]}"]
