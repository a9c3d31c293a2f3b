"""Combining the analyses of multiply imputed data. The first axis runs over imputations."""

from typing import NamedTuple

import numpy as np

from riskwise.inference.arrays import Floats
from riskwise.inference.intervals import Z


class Combined(NamedTuple):
    value: Floats
    within: Floats  # the mean variance
    between: Floats  # what imputation adds to it: (1 + 1/m) × the variance of the m values
    df: Floats

    @property
    def se(self) -> Floats:
        return np.sqrt(self.within + self.between)

    @property
    def quantile(self) -> Floats:
        """The multiple of `se` that a 95% interval reaches."""
        from scipy.special import stdtrit

        return stdtrit(self.df, 0.975)

    def reach(self, distances: Floats) -> Floats:
        """How far to one limit, given how far each imputation's own lies from its value.

        Each side of a lopsided interval gets its own within-variance, (distance / Z)².
        """
        return self.quantile * np.sqrt((distances**2).mean(axis=0) / Z**2 + self.between)


def combine(values: Floats, errors: Floats, complete_df: float) -> Combined:
    """Rubin's (1987) rules, with the degrees of freedom of Barnard and Rubin (1999).

    With λ the share of the variance that is due to imputation and c the complete-data df,
    1/df = λ²/(m - 1) + (c + 3) / ((c + 1) c (1 - λ)). The last term is dropped where λ is 1.
    """
    m, c = len(values), complete_df
    within, between = (errors**2).mean(axis=0), (1 + 1 / m) * values.var(axis=0, ddof=1)
    share = between / np.maximum(within + between, np.finfo(float).tiny)
    observed = np.where(share < 1, (c + 1) / (c + 3) * c * (1 - share), np.inf)
    df = 1 / (share**2 / (m - 1) + 1 / observed)
    return Combined(values.mean(axis=0), within, between, np.maximum(df, 1))


def between_covariance(values: Floats) -> Floats:
    """What imputation adds to the covariance of k figures, from imputations × k of them."""
    m, centred = len(values), values - values.mean(axis=0)
    return centred.T @ centred * (1 + 1 / m) / (m - 1)


def combine_tests(statistics: Floats, dfs: Floats) -> tuple[float, int, float]:
    """The D2 rule for chi-squared statistics (Li, Meng, Raghunathan and Rubin 1991).

    Returns k × D2, which is on the scale of the statistics, their df k, and p from the F
    distribution. A statistic on more df than the others becomes one with the same p on theirs.
    """
    from scipy.special import chdtrc, chdtri, fdtrc

    m, k, statistics = statistics.size, int(dfs.min()), np.maximum(statistics, 0)
    same_p = chdtri(k, np.maximum(chdtrc(dfs, statistics), 1e-300))
    statistics = np.where(dfs == k, statistics, same_p)
    increase = (1 + 1 / m) * np.sqrt(statistics).var(ddof=1)
    d2 = max((statistics.mean() / k - (m + 1) / (m - 1) * increase) / (1 + increase), 0.0)
    if increase < 1e-6:  # F's second df is then as good as infinite
        return float(k * d2), k, float(chdtrc(k, k * d2))
    return float(k * d2), k, float(fdtrc(k, k ** (-3 / m) * (m - 1) * (1 + 1 / increase) ** 2, d2))
