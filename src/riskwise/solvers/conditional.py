"""The exact conditional logistic likelihood of matched sets, with any number of cases in each.

A set with d cases contributes exp(Σ η over its cases), divided by the same summed over every
choice of d members. That sum, and the mean and covariance of Σ x under it, are built up one
member at a time (Gail, Lubin and Rubinstein 1981, Biometrika 68:703-707).
"""

from dataclasses import dataclass

import numpy as np

from riskwise.inference.arrays import Bools, Floats, Ints, sum_by
from riskwise.solvers.newton import NoMaximum, Point, maximise

_IMPOSSIBLE = -1e300  # the log of no ways to choose; -inf would turn differences into NaN


@dataclass(frozen=True, eq=False)
class ConditionalFit:
    coefficients: Floats
    covariance: Floats  # model-based
    log_likelihood: float
    scores: Floats  # sets × p

    def sandwich(self) -> Floats:
        """The covariance that takes only the sets to be independent."""
        influence = self.scores @ self.covariance
        return influence.T @ influence


def fit_conditional(
    x: Floats, case: Bools, matched: Ints, weight: Floats, *, offset: Floats | None = None
) -> ConditionalFit:
    """A set weighs what its cases do on average. The columns of `x` are on a scale near 1."""
    sizes = np.bincount(matched)
    cases = np.bincount(matched, case).astype(np.intp)
    set_weight = np.bincount(matched, weight * case) / np.maximum(cases, 1)
    order, firsts = np.argsort(matched, kind="stable"), np.cumsum(sizes) - sizes
    informative = (cases > 0) & (cases < sizes)
    groups = [np.flatnonzero(informative & (sizes == size)) for size in set(sizes[informative])]
    observed = sum_by(matched, x * case[:, None], sizes.size) if x.size else x[firsts]
    scores = np.zeros_like(observed)

    def objective(beta: Floats) -> Point:
        eta = x @ beta if offset is None else x @ beta + offset
        value, information = 0.0, np.zeros((beta.size, beta.size))
        for sets in groups:
            members, w = order[firsts[sets, None] + np.arange(sizes[sets[0]])], set_weight[sets]
            log_total, mean, covariance = _choices(eta[members], x[members], cases[sets])
            value += w @ ((eta[members] * case[members]).sum(axis=1) - log_total)
            scores[sets] = w[:, None] * (observed[sets] - mean)
            information += np.tensordot(w, covariance, 1)
        return Point(value, scores.sum(axis=0), information)

    beta, point = maximise(objective, np.zeros(x.shape[1]))
    return ConditionalFit(
        beta, invert(point.information, set_weight.sum()), float(point.value), scores
    )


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
