"""Many correlated tests at once, with a bound on the chance that any rejects wrongly."""

from collections.abc import Callable
from statistics import NormalDist

import numpy as np

from riskwise.inference.arrays import Bools, Floats
from riskwise.inference.intervals import Z

_DRAWS = 2000


def rejected(z: Floats, influence: Callable[[], Floats], alpha: float, *, sides: int) -> Bools:
    """Which statistics are too large for chance, by the step-down test of their maximum.

    `influence` (rows × statistics) gives their correlation, and is called only if that matters.
    With two `sides` a statistic may be too low as well. None under 1.96 is rejected, so that a
    rejection always agrees with its 95% interval. Source: Romano and Wolf (2005), JASA 100:94-108.
    """
    size = np.abs(z) if sides == 2 else z
    found = size > max(-NormalDist().inv_cdf(alpha / sides / max(z.size, 1)), Z)  # Bonferroni's
    if (found == (size > Z)).all():
        return found
    terms = influence()
    terms = terms / np.maximum(np.linalg.norm(terms, axis=0), 1e-300)
    correlation = terms.T @ terms
    np.fill_diagonal(correlation, 1)
    while not found.all():
        left = np.flatnonzero(~found)
        limit = critical_value(correlation[np.ix_(left, left)], alpha, sides)
        if not (more := size[left] > max(limit, Z)).any():
            break
        found[left[more]] = True
    return found


def critical_value(correlation: Floats, alpha: float, sides: int) -> float:
    """The value that the largest of these standard normal variables passes with chance `alpha`.

    That chance is Bonferroni's bound times the mean of 1/S, where S variables pass given that one
    does, which few draws estimate well however small it is. Fixed draws make it repeatable.
    Source: Owen, Maximov and Chertkov (2019), Electronic Journal of Statistics 13:231-254.
    """
    from scipy.special import ndtr, ndtri

    rng, count = np.random.default_rng(0), len(correlation)
    sizes, axes = np.linalg.eigh(correlation)
    draws = rng.standard_normal((_DRAWS, count)) @ (axes * np.sqrt(sizes.clip(0))) @ axes.T
    chosen, depth = rng.permutation(max(_DRAWS, count))[:_DRAWS] % count, 1 - rng.random(_DRAWS)
    value = -ndtri(alpha / sides / count)
    for _ in range(3):
        move = -ndtri(depth * ndtr(-value)) - draws[np.arange(_DRAWS), chosen]
        given = draws + correlation[chosen] * move[:, None]
        passing = ((np.abs(given) if sides == 2 else given) > value).sum(axis=1).clip(1)
        value = -ndtri(alpha / sides / (count * np.mean(1 / passing)))
    return float(value)
