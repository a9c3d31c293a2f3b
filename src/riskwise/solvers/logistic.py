"""Weighted logistic regression."""

from dataclasses import dataclass

import numpy as np

from riskwise.inference.arrays import Bools, Floats, blocks
from riskwise.solvers.newton import Point, maximise


@dataclass(frozen=True, eq=False)
class LogisticFit:
    coefficients: Floats
    covariance: Floats  # model-based
    log_likelihood: float
    x: Floats
    residual: Floats  # weight × (y - fitted)

    def influence(self, contrast: Floats) -> Floats:
        """Each row's influence on `contrast` @ coefficients."""
        return self.residual * (self.x @ (self.covariance @ contrast))


def fit_logistic(
    x: Floats,
    y: Floats | Bools,
    weight: Floats,
    *,
    offset: Floats | None = None,
    start: Floats | None = None,
) -> LogisticFit:
    """Solve Σ weight × x (y - expit(offset + xβ)) = 0. `x` holds any intercept itself."""
    residual = np.empty(y.size)

    def objective(beta: Floats) -> Point:
        value, score, information = 0.0, np.zeros(beta.size), np.zeros((beta.size, beta.size))
        for rows in blocks(y.size):
            block, w = x[rows], weight[rows]
            eta = block @ beta if offset is None else block @ beta + offset[rows]
            odds = np.exp(-np.abs(eta))  # of the less likely outcome, so it cannot overflow
            likelier = 1 / (1 + odds)
            residual[rows] = w * (y[rows] - np.where(eta > 0, likelier, odds * likelier))
            value += w @ (y[rows] * eta - np.maximum(eta, 0) + np.log(likelier))
            score += residual[rows] @ block
            information += (block.T * (w * odds * likelier * likelier)) @ block
        return Point(value, score, information)

    beta, point = maximise(objective, np.zeros(x.shape[1]) if start is None else start, 1e-6)
    covariance = np.linalg.inv(point.information).astype(np.float64)
    return LogisticFit(beta, covariance, float(point.value), x, residual)
