"""Newton's method within bounds, for mixture likelihoods, which need not be concave."""

from collections.abc import Callable

import numpy as np

from riskwise.errors import Undefined
from riskwise.inference.arrays import Bools, Floats
from riskwise.inference.intervals import Z
from riskwise.solvers.newton import Point


def maximise_within(
    objective: Callable[[Floats], Point], start: Floats, low: Floats, high: Floats
) -> tuple[Floats, Point]:
    """A local maximum between `low` and `high`, and the objective there.

    A parameter that presses on its bound is held for the step, and negative curvature is flipped
    so that each step climbs. The parameters' scales do not matter.
    """
    at, point = start, objective(start)
    for _ in range(200):
        free = ~(((at <= low) & (point.score <= 0)) | ((at >= high) & (point.score >= 0)))
        step = _step(point, free)
        while (blocked := ((at <= low) & (step < 0)) | ((at >= high) & (step > 0))).any():
            free &= ~blocked
            step = _step(point, free)
        if step @ point.score < 1e-10:
            return np.clip(at + step, low, high), point
        for _ in range(80):
            moved = np.clip(at + step, low, high)
            with np.errstate(all="ignore"):  # an overshoot may overflow; it is then halved
                trial = objective(moved)
            if trial.value > point.value and np.isfinite(trial.information).all():
                break
            # Stopping at the first bound in the way keeps the direction, which is sure to climb.
            reach = (moved - at)[moved != at + step] / step[moved != at + step]
            step = step * min(0.5, reach.max(initial=0) * (1 + 1e-9) or 0.5)
        else:
            return at, point  # rounding hides any further gain
        at, point = moved, trial
    raise Undefined("the likelihood has no clear maximum")


def profiled_covariance(
    objective: Callable[[Floats], Point], at: Floats, point: Point, low: Floats, high: Floats
) -> Floats:
    """The inverse information, stretched to reach each parameter's further profile limit.

    A mixture's likelihood can fall far more slowly on one side than its curvature suggests.
    """
    covariance = np.linalg.inv(point.information)
    stretch = np.ones(at.size)
    for held, column in enumerate(covariance):
        for side in (-Z, Z):
            start = np.clip(at + side * column / np.sqrt(column[held]), low, high)
            bounds = (np.where(np.arange(at.size) == held, start, end) for end in (low, high))
            fall = point.value - maximise_within(objective, start, *bounds)[1].value
            errors = abs(start[held] - at[held]) / np.sqrt(column[held])
            stretch[held] = max(stretch[held], errors / np.sqrt(max(2 * fall, 0.25)))
    return covariance * np.outer(stretch, stretch)


def _step(point: Point, free: Bools) -> Floats:
    information = point.information[free][:, free]
    scale = 1 / np.sqrt(np.abs(information.diagonal()) + 1e-12)
    curvature, axes = np.linalg.eigh(information * scale * scale[:, None])
    step = np.zeros(free.size)
    slopes = axes.T @ (scale * point.score[free])
    step[free] = scale * (axes @ (slopes / np.maximum(np.abs(curvature), 1e-8)))
    return step
