"""The textbook formulas against which limits are checked. Nothing here comes from riskwise."""

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import brentq

Z = stats.norm.ppf(0.975)
NONE_SEEN = stats.chi2.ppf(0.975, 2) / 2  # the exact upper limit of a Poisson mean, given 0
SIDES = np.array([-1, 1])


def student(df):
    return stats.t.ppf(0.975, df)


def limits(row):
    return [row.lower, row.upper]


def close(values):
    return pytest.approx(values, rel=1e-7, abs=1e-10)


def around(value, reach):
    return close(value + SIDES * reach)


def wilson(share, people, excess=0.0):
    """The two θ with (share - θ)² = Z² (θ(1 - θ) / people + excess), by search."""

    def gap(theta):
        return (share - theta) ** 2 - Z**2 * (theta * (1 - theta) / people + excess)

    inside = np.clip(share, 1e-12, 1 - 1e-12)
    return np.array([brentq(gap, inside, end, xtol=1e-15) for end in (-1, 2)])


def hazard_of(risk):
    return -np.log1p(-np.asarray(risk))


def risk_of(hazard):
    return -np.expm1(-np.asarray(hazard))


def two_models(cases, noncases, seed=0):
    """Cases first, with two sets of risks that tell them from the rest."""
    rng, y = np.random.default_rng(seed), np.repeat([1, 0], [cases, noncases])
    old = rng.uniform(0.1, 0.5, y.size) + 0.15 * y
    return {"y": y, "old": old, "new": old + rng.uniform(-0.05, 0.1, y.size) + 0.03 * y}


def mean_difference(values, y):
    """The cases' mean less the non-cases', and each person's influence on it."""
    means, sizes = np.bincount(y, values) / np.bincount(y), np.bincount(y)
    return means[1] - means[0], (2 * y - 1) * (values - means[y]) / sizes[y]


def se_of_sum(terms):
    """For independent terms: √n times their standard deviation, with n - 1."""
    return np.sqrt(len(terms) * np.var(terms, ddof=1))


def delong(risk, y):
    """The AUC and its standard error, from every pair of a case and a non-case."""
    wins = (np.sign(risk[y == 1, None] - risk[y == 0]) + 1) / 2
    parts = [wins.mean(axis=axis) for axis in (0, 1)]
    return wins.mean(), np.sqrt(sum(part.var(ddof=1) / part.size for part in parts))
