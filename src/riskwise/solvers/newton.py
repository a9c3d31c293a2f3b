"""Newton's method, for every likelihood in the package."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from riskwise.errors import Undefined
from riskwise.inference.arrays import Floats


class Point(NamedTuple):
    """A concave objective, its gradient, and minus its Hessian."""

    value: float
    score: Floats
    information: Floats


class NoMaximum(Undefined):
    """The objective is flat, or rises for ever. `direction` shows along which parameters."""

    def __init__(self, direction: Floats) -> None:
        super().__init__("the regression has no finite solution")
        self.direction = direction


class Objective(ABC):
    """A log-likelihood, or any concave function whose gradient is some estimating equations.

    It may keep working arrays, which describe the last point at which it was called.
    """

    x: Floats  # the columns, on a scale near 1
    tolerance = 1e-9

    @abstractmethod
    def __call__(self, at: Floats, /) -> Point: ...

    @abstractmethod
    def scores(self, at: Floats, point: Point) -> Floats:
        """Rows × parameters: the derivative of the gradient in each row's log weight."""

    def firth_score(self, at: Floats, root: Floats) -> Floats:
        """The gradient of log|I|/2, just after a call at `at`. I⁻¹ is `root` @ `root`'."""
        raise NotImplementedError

    def start(self) -> Floats:
        return np.zeros(self.x.shape[1])

    def maximum(self) -> tuple[Floats, Point]:
        return maximise(self, self.start(), self.tolerance)

    def invert(self, information: Floats) -> Floats:
        return np.linalg.inv(information).astype(np.float64)


def maximise(
    objective: Callable[[Floats], Point], start: Floats, tolerance: float = 1e-9
) -> tuple[Floats, Point]:
    """The maximum and the objective there. Parameters must be on a scale near 1.

    Convergence is judged on the step and not on the gain, because under separation the gain
    vanishes while the steps stay long. The point is within `tolerance` of the maximum, which is
    itself right to about the square of that.
    """
    at, point = start, objective(start)
    if at.size == 0:
        return at, point
    flat = 1e-12 * np.abs(point.information).max()
    for _ in range(60):
        curvature, axes = _axes(point.information)
        if curvature[0] <= flat:
            raise NoMaximum(axes[:, 0])
        step = axes @ (axes.T @ point.score / curvature)
        if np.abs(step).max() < tolerance:
            return at + step, point
        for _ in range(40):
            with np.errstate(all="ignore"):  # an overshoot may overflow; it is then halved
                trial = objective(at + step)
            gained = trial.value >= point.value - 1e-12 * (abs(point.value) + 1)
            if gained and np.isfinite(trial.information).all():
                break
            step = step / 2
        else:
            break
        at, point = at + step, trial
    raise NoMaximum(step)


def _axes(information: Floats) -> tuple[Floats, Floats]:
    """For one parameter, calling LAPACK would take longer than a small likelihood does."""
    return (
        (information[0], np.ones((1, 1))) if information.size == 1 else np.linalg.eigh(information)
    )
