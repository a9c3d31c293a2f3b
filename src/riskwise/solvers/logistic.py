"""Weighted logistic regression."""

from dataclasses import dataclass

import numpy as np

from riskwise.inference.arrays import BLOCK, Bools, Floats, linear, sum_over_blocks
from riskwise.inference.links import expit, logit
from riskwise.solvers.newton import Objective, Point, maximise


@dataclass(frozen=True, eq=False)
class LogisticFit:
    coefficients: Floats
    covariance: Floats  # model-based
    log_likelihood: float
    x: Floats
    residual: Floats  # weight × (y - fitted)

    def influence(self, contrast: Floats) -> Floats:
        """Each row's influence on `contrast` @ coefficients."""
        return self.residual * linear(self.x, self.covariance @ contrast)


class LogisticLikelihood(Objective):
    """Its gradient is Σ weight × x (y - expit(offset + xβ)). `x` holds any intercept itself."""

    tolerance = 1e-6

    def __init__(self, x: Floats, y: Floats | Bools, weight: Floats, offset: Floats | None) -> None:
        self.x, self.y, self.weight, self.offset = x, y, weight, offset
        self.residual = np.empty(y.size)

    def __call__(self, beta: Floats) -> Point:
        def sums(rows: slice) -> Floats:
            block, y, w = self.x[rows], self.y[rows], self.weight[rows]
            eta = linear(block, beta)
            if self.offset is not None:
                eta += self.offset[rows]
            odds = np.exp(-np.abs(eta))  # of the less likely outcome, so it cannot overflow
            likelier = 1 / (1 + odds)
            self.residual[rows] = w * (y - np.where(eta > 0, likelier, odds * likelier))
            packed = np.empty((beta.size + 1,) * 2)  # the value, bordered by the score
            packed[0, 0] = w @ (y * eta - np.maximum(eta, 0) + np.log(likelier))
            packed[0, 1:] = packed[1:, 0] = self.residual[rows] @ block
            packed[1:, 1:] = (block.T * (w * odds * likelier * likelier)) @ block
            return packed

        total = sum_over_blocks(sums, self.y.size, 2 * BLOCK)
        return Point(total[0, 0], total[0, 1:], total[1:, 1:])

    def scores(self, at: Floats, point: Point) -> Floats:
        return self.x * self.residual[:, None]

    def firth_score(self, at: Floats, root: Floats) -> Floats:
        risk = expit(self.x @ at + (0 if self.offset is None else self.offset))
        leverage = self.weight * risk * (1 - risk) * np.square(self.x @ root).sum(axis=1)
        return (leverage * (0.5 - risk)) @ self.x

    def start(self) -> Floats:
        """The overall risk for everyone, where the first column is the intercept's."""
        return np.append(logit(self.weight @ self.y / self.weight.sum()), super().start()[1:])


def fit_logistic(
    x: Floats,
    y: Floats | Bools,
    weight: Floats,
    *,
    offset: Floats | None = None,
    start: Floats | None = None,
    tolerance: float = LogisticLikelihood.tolerance,
) -> LogisticFit:
    likelihood = LogisticLikelihood(x, y, weight, offset)
    start = np.zeros(x.shape[1]) if start is None else start
    beta, point = maximise(likelihood, start, tolerance)
    covariance = likelihood.invert(point.information)
    return LogisticFit(beta, covariance, float(point.value), x, likelihood.residual)
