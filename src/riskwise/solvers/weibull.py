"""The Weibull proportional-hazards likelihood, with late entry: H = exp(xβ) t^shape."""

import numpy as np

from riskwise.inference.arrays import Bools, Floats, weighted_products
from riskwise.solvers.newton import Objective, Point


class WeibullLikelihood(Objective):
    """`x` begins with a column of ones. It and the times must be on a scale near 1.

    The parameters are those of the log hazard, xβ + log(shape) + (shape - 1) log t, with log(shape)
    taken into the intercept. That makes the likelihood concave even with late entry.
    """

    def __init__(
        self,
        x: Floats,
        time: Floats,
        event: Bools,
        weight: Floats,
        entry: Floats | None = None,
        offset: Floats | None = None,
    ) -> None:
        ends = [(1.0, time)] if entry is None else [(1.0, time), (-1.0, entry)]
        self.x, self.weight, self.offset, self.events = x, weight, offset, weight * event
        self.logs = [(sign * (t > 0), safe_log(t)) for sign, t in ends]
        self.exposure = sum(sign * (weight @ t) for sign, t in ends)

    def __call__(self, at: Floats) -> Point:
        x, weight, events, log_time = self.x, self.weight, self.events, self.logs[0][1]
        shape, eta = at[-1], x @ at[:-1] + (0.0 if self.offset is None else self.offset)
        plain, once, twice = self.integrals(eta, shape, weight)
        self.in_eta, self.in_shape = events - plain, events * log_time - once
        value = events @ (eta + (shape - 1) * log_time) - plain.sum() if shape > 0 else -np.inf
        information = np.empty((at.size, at.size))
        information[:-1, :-1] = weighted_products(x, plain)
        information[-1] = information[:, -1] = np.append(once @ x, twice.sum())
        return Point(value, np.append(self.in_eta @ x, self.in_shape.sum()), information)

    def integrals(self, eta: Floats, shape: Floats, weight: Floats) -> tuple[Floats, ...]:
        """Each row's integrals of its hazard times 1, log t and log² t, each by parts."""
        powers = [(sign * np.exp(eta + shape * log), log) for sign, log in self.logs]
        plain = sum(power for power, _ in powers) * weight / shape
        once = (sum(power * log for power, log in powers) * weight - plain) / shape
        twice = (sum(power * log * log for power, log in powers) * weight - 2 * once) / shape
        return plain, once, twice

    def scores(self, at: Floats, point: Point) -> Floats:
        return np.column_stack([self.x * self.in_eta[:, None], self.in_shape])

    def start(self) -> Floats:
        """A constant hazard."""
        return np.array([np.log(self.events.sum() / self.exposure), *super().start()[1:], 1])


def safe_log(time: Floats) -> Floats:
    """0 at time 0, where the power of t that it multiplies is 0 too."""
    return np.log(np.where(time > 0, time, 1))
