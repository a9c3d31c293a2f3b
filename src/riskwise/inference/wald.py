"""Wald tests that several coefficients are all zero."""

import math

import numpy as np

from riskwise.inference.arrays import Floats
from riskwise.inference.intervals import chi_square_p
from riskwise.inference.rubin import between_covariance, combine


def wald_p(statistic: float, df: int, design_df: float) -> float:
    """Few clusters give a rough covariance, so a Wald statistic is then Hotelling's T²."""
    if design_df == math.inf:
        return chi_square_p(statistic, df)
    from scipy.special import fdtrc

    left = max(design_df - df + 1, 1)
    return float(fdtrc(df, left, statistic * left / (design_df * df)))


def inverse_of(covariance: Floats) -> Floats | None:
    """None if it is singular, as with fewer clusters than coefficients."""
    errors = np.sqrt(covariance.diagonal().clip(0))
    if not (errors > 0).all():
        return None
    if errors.size == 1:
        return 1 / covariance
    sizes, axes = np.linalg.eigh(covariance / np.outer(errors, errors))
    axes /= errors[:, None]
    return (axes / sizes) @ axes.T if sizes[0] > 1e-13 else None


def pooled_wald(values: Floats, inverse: Floats, complete_df: float) -> tuple[float, float]:
    """k × D1 and its p, from imputations × k estimates and the inverse of their mean covariance.

    D1 is from Li, Raghunathan and Rubin (1991), JASA 86:1065-1073. One coefficient keeps the
    degrees of freedom of Barnard and Rubin, and so the p-value of its own row.
    """
    from scipy.special import fdtrc

    (m, k), mean = values.shape, values.mean(axis=0)
    increase = float(np.trace(between_covariance(values) @ inverse)) / k
    statistic = float(mean @ inverse @ mean) / (1 + increase)
    if k == 1:
        df = float(combine(values, inverse**-0.5, complete_df).df[0])
    else:
        df = _denominator_df(k, k * (m - 1), max(increase, 1e-12), complete_df)
    return statistic, float(fdtrc(k, df, statistic / k))


def _denominator_df(k: int, t: int, increase: float, complete_df: float) -> float:
    """Reiter (2007), Biometrika 94:502-508, where that is defined."""
    observed = (complete_df + 1) / (complete_df + 3) * complete_df
    if t <= 4:
        large = t * (1 + 1 / k) * (1 + 1 / increase) ** 2 / 2
        return max(min(large, observed / (1 + increase)), 1)
    a = increase * t / (t - 2)
    c1, c2 = observed - 2 * (1 + a), observed - 4 * (1 + a)
    if c2 <= 0:
        return max(observed / (1 + a), 1)
    terms = (
        c1 / ((1 + a) ** 2 * c2),
        8 * c1 / ((1 + a) * c2**2),
        4 / ((1 + a) * c2),
        4 / (c1 * c2),
        16 * c1 / c2**3,
        8 / c2**2,
    )
    return 4 + 1 / (1 / c2 + a**2 / (t - 4) * sum(terms))
