"""Closing in on a maximum by gradients alone, where they cost far less than the information."""

from collections.abc import Callable

import numpy as np

from riskwise.inference.arrays import Floats

_MOST_STEPS = 25


def approach(
    score: Callable[[Floats], Floats], start: Floats, inverse: Floats, tolerance: float
) -> Floats | None:
    """A start for Newton's method, by BFGS steps from a rough `inverse` of the information.

    It stops once the step after this one is expected to be within `tolerance`. None unless the
    steps close in steadily, which they do not under separation.
    """
    at, slope, last, length = start, score(start), np.inf, 0.0
    for _ in range(_MOST_STEPS):
        step = inverse @ slope
        before, length = length, np.abs(step).max()
        if length**2 <= tolerance * max(before, length):
            return at + step
        if not (gain := step @ slope) < last:
            break
        with np.errstate(all="ignore"):  # an overshoot may overflow
            fall = slope - score(at + step)
        if not (np.isfinite(fall).all() and (bend := step @ fall) > 0):
            break
        at, slope, last, guess = at + step, slope - fall, float(gain), inverse @ fall
        half = np.outer(step / bend, (1 + fall @ guess / bend) / 2 * step - guess)
        inverse = inverse + half + half.T
    return None
