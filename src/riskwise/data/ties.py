"""Times that differ only by rounding, as 65.3 - 60.3 and 5 do, made equal."""

import math

import numpy as np
import polars as pl

from riskwise.inference.arrays import Floats

_TOLERANCE = math.sqrt(np.finfo(np.float64).eps)  # of a typical time, as in R's survival::aeqSurv
_FINEST = 1e-13  # of a typical time: a few hundred of a float's last bits
_CHANCE = 1e-4  # pairs of truly different times that may be expected to fall within the tolerance
_PIECE = 2**15  # values that stay in the cache
_LAST_BITS = 2**16 - 1


def tied(*columns: Floats) -> list[Floats]:
    """The columns, with times that are neighbours within the tolerance given one value. NaN stays.

    That value is a short decimal if one is as near, so that it also equals a horizon that the user
    types; otherwise it is the least. Among thousands of distinct times the tolerance narrows, so
    that chance makes no ties.
    """
    if all(map(_is_whole, columns)):
        return list(columns)
    times = np.concatenate(columns)
    times.sort()
    times = times[: np.searchsorted(times, np.inf)]
    steps = np.diff(times)
    if not steps.all():
        times, steps = times[np.append(True, steps > 0)], steps[steps > 0]
    scale = float(times[times.size // 2])  # R takes the mean, which one wild time would swamp
    widest = _TOLERANCE * scale
    apart = np.count_nonzero(steps > widest) + 1
    tolerance = min(widest, max(_CHANCE * scale / apart**2, _FINEST * scale))

    digits = np.clip(3 - math.floor(math.log10(scale)), 2, 20)

    def shortened(values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            short = values.round(digits)
        return np.where((np.abs(short - values) <= tolerance) & (short > 0), short, values)

    joined = np.flatnonzero(steps <= tolerance) + 1  # each is tied to the time before it
    starts_run = np.diff(joined, prepend=-1) > 1
    least = np.maximum.accumulate(np.where(starts_run, joined - 1, 0))
    untidy = np.concatenate([part[shortened(part) != part] for part in _pieces(times)])
    untidy = np.setdiff1d(untidy, times[joined])
    old = np.concatenate([untidy, times[joined]])
    new = shortened(np.concatenate([untidy, times[least]]))
    return [_replaced(column, old, new) if old.size else column for column in columns]


def tied_to(fixed: Floats, times: Floats) -> Floats:
    """`times`, with those that differ from one of `fixed` only by rounding made equal to it."""
    known = np.unique(fixed)
    tolerance = _TOLERANCE * known[known.size // 2]
    near = known[np.minimum(np.searchsorted(known, times - tolerance), known.size - 1)]
    return np.where(np.abs(near - times) <= tolerance, near, tied(times)[0])


def _replaced(times: Floats, old: Floats, new: Floats) -> Floats:
    """Few times move, so a table of their last bits finds the rows faster than a search does."""
    suspect = np.zeros(_LAST_BITS + 1, np.bool_)
    suspect[old.view(np.int64) & _LAST_BITS] = True
    rows = np.flatnonzero(
        np.concatenate([suspect[part.view(np.int64) & _LAST_BITS] for part in _pieces(times)])
    )
    result = times.copy()
    result[rows] = pl.Series(times[rows]).replace(pl.Series(old), pl.Series(new)).to_numpy()
    return result


def _pieces(values: Floats) -> list[Floats]:
    return np.array_split(values, values.size // _PIECE + 1)


def _is_whole(times: Floats) -> bool:
    """The first few settle most columns that are not."""
    return not any((np.floor(part) < part).any() for part in (times[:100], times))
