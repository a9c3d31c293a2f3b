"""The Weibull proportional-hazards likelihood, with late entry: H = exp(xβ) t^shape."""

from dataclasses import dataclass

import numpy as np

from riskwise.inference.arrays import Bools, Floats, weighted_products
from riskwise.solvers.newton import Point, maximise


@dataclass(frozen=True, eq=False)
class WeibullFit:
    parameters: Floats  # β, then the shape
    covariance: Floats  # model-based
    log_likelihood: float
    x: Floats
    residuals: Floats  # 2 × n: each row's score in its linear predictor, and in the shape

    def influence(self) -> Floats:
        """The derivative of the parameters in each row's log weight."""
        in_predictor, in_shape = self.residuals
        return np.column_stack([self.x * in_predictor[:, None], in_shape]) @ self.covariance


def fit_weibull(
    x: Floats,
    time: Floats,
    event: Bools,
    weight: Floats,
    *,
    entry: Floats | None = None,
    offset: Floats | None = None,
) -> WeibullFit:
    """`x` begins with a column of ones. It and the times must be on a scale near 1.

    The solver works on the log hazard, xβ + log(shape) + (shape - 1) log t, taking log(shape)
    into the intercept. That makes the likelihood concave even with late entry.
    """
    ends = [(1.0, time)] if entry is None else [(1.0, time), (-1.0, entry)]
    logs = [(sign * (t > 0), safe_log(t)) for sign, t in ends]
    events, log_time = weight * event, logs[0][1]
    residuals = np.empty((2, time.size))

    def objective(at: Floats) -> Point:
        shape, eta = at[-1], x @ at[:-1] + (0.0 if offset is None else offset)
        # The integrals of t^(shape - 1) times 1, log t and log² t, each by parts from the last.
        powers = [(sign * np.exp(eta + shape * log), log) for sign, log in logs]
        plain = sum(power for power, _ in powers) * weight / shape
        once = (sum(power * log for power, log in powers) * weight - plain) / shape
        twice = (sum(power * log * log for power, log in powers) * weight - 2 * once) / shape
        residuals[:] = events - plain, events * log_time - once
        value = events @ (eta + (shape - 1) * log_time) - plain.sum() if shape > 0 else -np.inf
        information = np.empty((at.size, at.size))
        information[:-1, :-1] = weighted_products(x, plain)
        information[-1] = information[:, -1] = np.append(once @ x, twice.sum())
        return Point(value, np.append(residuals[0] @ x, residuals[1].sum()), information)

    start = np.zeros(x.shape[1] + 1)
    start[0], start[-1] = np.log(events.sum() / sum(sign * (weight @ t) for sign, t in ends)), 1
    found, point = maximise(objective, start)

    shape, jacobian = found[-1], np.eye(found.size)
    found[0], jacobian[0, -1] = found[0] - np.log(shape), -1 / shape
    residuals[1] += residuals[0] / shape
    covariance = jacobian @ np.linalg.inv(point.information) @ jacobian.T
    return WeibullFit(found, covariance, float(point.value), x, residuals)


def safe_log(time: Floats) -> Floats:
    """0 at time 0, where the power of t that it multiplies is 0 too."""
    return np.log(np.where(time > 0, time, 1))
