"""The exact conditional logistic likelihood of matched sets, with any number of cases in each.

A set with d cases contributes exp(Σ η over its cases), divided by the same summed over every
choice of d members. That sum, and the mean and covariance of Σ x under it, are built up one
member at a time (Gail, Lubin and Rubinstein 1981, Biometrika 68:703-707).
"""

import numpy as np

from riskwise.inference.arrays import Bools, Floats, Ints, sum_by
from riskwise.solvers.newton import NoMaximum, Objective, Point

_IMPOSSIBLE = -1e300  # the log of no ways to choose; -inf would turn differences into NaN


class ConditionalLikelihood(Objective):
    """A set weighs what its cases do on average. `scores` are by set."""

    def __init__(
        self, x: Floats, case: Bools, matched: Ints, weight: Floats, offset: Floats | None = None
    ) -> None:
        self.x, self.case, self.offset, sizes = x, case, offset, np.bincount(matched)
        self.cases = cases = np.bincount(matched, case).astype(np.intp)
        self.weight = np.bincount(matched, weight * case) / np.maximum(cases, 1)
        order, firsts = np.argsort(matched, kind="stable"), np.cumsum(sizes) - sizes
        informative = (cases > 0) & (cases < sizes)
        groups = (np.flatnonzero(informative & (sizes == size)) for size in set(sizes[informative]))
        self.groups = [(s, order[firsts[s, None] + np.arange(sizes[s[0]])]) for s in groups]
        self.observed = sum_by(matched, x * case[:, None], sizes.size) if x.size else x[firsts]
        self.by_set = np.zeros_like(self.observed)

    def __call__(self, beta: Floats) -> Point:
        eta = self.x @ beta if self.offset is None else self.x @ beta + self.offset
        value, information = 0.0, np.zeros((beta.size, beta.size))
        for sets, members in self.groups:
            w = self.weight[sets]
            log_total, mean, covariance = _choices(eta[members], self.x[members], self.cases[sets])
            value += w @ ((eta[members] * self.case[members]).sum(axis=1) - log_total)
            self.by_set[sets] = w[:, None] * (self.observed[sets] - mean)
            information += np.tensordot(w, covariance, 1)
        return Point(value, self.by_set.sum(axis=0), information)

    def scores(self, at: Floats, point: Point) -> Floats:
        return self.by_set

    def invert(self, information: Floats) -> Floats:
        return invert(information, self.weight.sum())


def set_scores(x: Floats, case: Bools, matched: Ints, weight: Floats) -> Floats:
    """Sets × columns: each set's score at the maximum."""
    likelihood = ConditionalLikelihood(x, case, matched, weight)
    at, point = likelihood.maximum()
    likelihood.invert(point.information)  # which refuses a maximum that is only rounding
    return likelihood.scores(at, point)


def invert(information: Floats, events: float) -> Floats:
    """The covariance. Where nothing varies within sets, rounding can pass for a maximum."""
    curvature, axes = np.linalg.eigh(information)
    if curvature.size and curvature[0] < 1e-12 * events:
        raise NoMaximum(axes[:, 0])
    return (axes / curvature) @ axes.T


def _choices(eta: Floats, x: Floats, cases: Ints) -> tuple[Floats, Floats, Floats]:
    """Over all choices of each set's number of cases: log Σ exp(Σ η), and the moments of Σ x."""
    sets, size, p = x.shape
    shape = sets, cases.max() + 1  # the second axis counts the members chosen so far
    log_total = np.full(shape, _IMPOSSIBLE)
    log_total[:, 0] = 0
    mean, covariance = np.zeros((*shape, p)), np.zeros((*shape, p, p))
    for member in range(size):
        log_with = log_total[:, :-1] + eta[:, member, None]
        log_total[:, 1:] = np.logaddexp(log_total[:, 1:], log_with)
        chosen = np.exp(log_with - log_total[:, 1:])[..., None]
        gap = mean[:, :-1] + x[:, member, None] - mean[:, 1:]
        mean[:, 1:] += chosen * gap
        spread = ((1 - chosen) * gap)[..., None] * gap[..., None, :]
        covariance[:, 1:] += chosen[..., None] * (covariance[:, :-1] - covariance[:, 1:] + spread)
    at = np.arange(sets), cases
    return log_total[at], mean[at], covariance[at]
