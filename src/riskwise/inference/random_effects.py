"""Random-effects meta-analysis, of normal estimates and of counts."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from riskwise.inference.arrays import Floats
from riskwise.inference.intervals import Scale, chi_square_p
from riskwise.inference.links import expit, logit

_WIDEST = 25.0  # τ² of a log or log odds, which has no finite estimate if centres are all or none


@dataclass(frozen=True)
class PoolingScale:
    """A scale on which a figure has no bounds. Log odds are those of its share of `top`."""

    name: Literal["identity", "log", "logit"] = "identity"
    top: float = 1.0

    @classmethod
    def suiting(cls, scale: Scale) -> Self:
        if scale.low != 0:
            return cls()
        return cls("log") if scale.high == math.inf else cls("logit", scale.high)

    def of(self, value: Any) -> Any:
        if self.name == "identity":
            return value
        return np.log(value) if self.name == "log" else logit(value / self.top)

    def back(self, linked: Any) -> Any:
        if self.name == "identity":
            return linked
        return np.exp(np.minimum(linked, 300)) if self.name == "log" else self.top * expit(linked)

    def slope(self, value: Any) -> Any:
        """The derivative of `back` at this value, to which a count's variance is proportional."""
        if self.name == "identity":
            return np.ones_like(value)
        return value if self.name == "log" else value * (1 - value / self.top)

    def cumulant(self, linked: Floats) -> Floats:
        """The integral of `back`."""
        return self.back(linked) if self.name == "log" else self.top * np.logaddexp(0, linked)


class Pooled(NamedTuple):
    mean: float
    se: float
    between: float  # the variance of the true values, τ²
    doubt: float  # what noise within the studies adds to the standard error of τ²
    shares: Floats  # of the weight

    @property
    def confidence(self) -> Floats:
        return self._around(self.se, self.shares.size - 1)

    @property
    def prediction(self) -> Floats:
        """Higgins, Thompson and Spiegelhalter (2009)."""
        return self._around(math.sqrt(self.between + self.se**2), self.shares.size - 2)

    def with_doubt(self) -> "Pooled":
        """Student's t allows for few studies, but not for small ones, which often hide their τ².

        One `doubt` more in a new study's variance, and half of one in each pooled study's, bring
        both intervals to 95% in simulations. It vanishes as the studies grow.
        """
        se = math.sqrt(self.se**2 + self.doubt / 2 * (self.shares @ self.shares))
        return self._replace(se=se, between=self.between + self.doubt)

    def _around(self, spread: float, df: int) -> Floats:
        from scipy.special import stdtrit

        return self.mean + np.array([-1.0, 1.0]) * stdtrit(df, 0.975) * spread


def random_effects(values: Floats, errors: Floats, start: float | None = None) -> Pooled:
    """τ² by restricted maximum likelihood, from three or more independent estimates.

    That likelihood can have several maxima. This is the one uphill from `start`, which by default
    is a moment estimate. The standard error is Hartung and Knapp's,
    never less than it would be without their factor.
    """
    from scipy.optimize import brentq

    variances, k = errors**2, values.size

    def weights_and_residuals(between: float) -> tuple[Floats, Floats]:
        weight = 1 / (variances + between)
        return weight, values - weight @ values / weight.sum()

    def score(between: float) -> float:
        weight, residual = weights_and_residuals(between)
        return float(weight**2 @ (residual**2 + 1 / weight.sum()) - weight.sum())

    if start is None:
        weight, residual = weights_and_residuals(0)
        say, free = _say(weight), 1 - weight / weight.sum()
        start = float(say @ (weight * residual**2 - free) / (say @ (weight * free)))
    low = high = max(start, least := variances.min() / 100)
    while score(high) > 0:
        low, high = high, 4 * high
    while low and score(low) <= 0:
        low, high = (low / 4 if low > least else 0.0), low
    between = float(brentq(score, low, high, xtol=1e-12 * high)) if score(low) > 0 else 0.0
    weight, residual = weights_and_residuals(between)
    share, say = weight / weight.sum(), _say(weight)
    factor = say @ (weight * residual**2) / (say @ (1 - share))
    se = math.sqrt(max(1.0, factor) / weight.sum())
    doubt = math.sqrt(2 / (weight @ weight)) - between * math.sqrt(2 / k)
    return Pooled(float(share @ values), se, between, doubt, share)


def _say(weight: Floats) -> Floats:
    """How far each study's residual counts: less for a tiny one, which is far from normal."""
    return np.minimum(4 * weight / weight.mean(), 1)


def random_counts(values: Floats, sizes: Floats, scale: PoolingScale) -> Pooled:
    """A Poisson or binomial model with a normal random effect (Stijnen et al. 2010), on `scale`.

    A value has variance `scale.slope(its true value) / size`, and may be zero. Each study is
    replaced by the normal estimate that has the same score and information once its random effect
    is integrated out, until `random_effects` of those settles. For large studies they are the
    usual logs or log odds.
    """
    overall = sizes @ values / sizes.sum()
    own = scale.of(
        (sizes * values + overall / scale.slope(overall)) / (sizes + 1 / scale.slope(overall))
    )
    precision = sizes * scale.slope(scale.back(own))
    found = random_effects(own, precision**-0.5)
    mean, between = found.mean, min(found.between, _WIDEST)
    for turn in range(40):
        spread = max(between, 1e-6 / precision.max())
        start = mean + (own - mean) * spread / (spread + 1 / precision)
        score, information = _integrated(values, sizes, scale, mean, spread, start)
        variances = np.maximum(1 / information - spread, 1e-9 * spread)
        found = random_effects(mean + score / information, np.sqrt(variances), between)
        moves = found.mean - mean, min(found.between, _WIDEST) - between
        if abs(moves[0]) < 0.003 * found.se and abs(moves[1]) < 0.003 * (found.doubt + between):
            break
        pace = 1 if turn < 4 else 0.5  # which ends any swinging about the solution
        mean, between = mean + pace * np.clip(moves[0], -2, 2), between + pace * moves[1]
    return found


def _integrated(
    values: Floats, sizes: Floats, scale: PoolingScale, mean: float, between: float, mode: Floats
) -> tuple[Floats, Floats]:
    """Each study's score and information for the mean, by adaptive Gauss-Hermite quadrature."""
    for _ in range(50):
        fitted = scale.back(mode)
        curvature = sizes * scale.slope(fitted) + 1 / between
        step = (sizes * (values - fitted) - (mode - mean) / between) / curvature
        mode = mode + np.clip(step, -1, 1)
        if (step**2 * curvature).max() < 1e-4:
            break
    nodes, log_weights = _quadrature()
    effect = mode + nodes / np.sqrt(curvature)
    log_mass = sizes * (values * effect - scale.cumulant(effect))
    log_mass += log_weights - (effect - mean) ** 2 / (2 * between)
    mass = np.exp(log_mass - log_mass.max(axis=0))
    mass /= mass.sum(axis=0)
    expected = (mass * effect).sum(axis=0)
    rise = scale.back(effect) - scale.back(expected)
    information = sizes * (mass * (effect - expected) * rise).sum(axis=0) / between
    return (expected - mean) / between, np.maximum(information, 1e-12 * information.max())


@cache
def _quadrature() -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.hermite_e.hermegauss(15)
    return nodes[:, None], (np.log(weights) + nodes**2 / 2)[:, None]


def heterogeneity(values: Floats, sizes: Floats, scale: PoolingScale) -> tuple[float, float, float]:
    """Cochran's Q with every variance taken at the common value: the statistic, its df and p.

    It is scaled to the chi-squared distribution with its mean and variance, allowing for the
    kurtosis of a count, which is one over its information.
    """
    common = sizes @ values / sizes.sum()
    information = sizes * scale.slope(common)
    squares = sizes * (values - common) ** 2 / scale.slope(common)
    say, free = _say(information), 1 - sizes / sizes.sum()
    expected = say @ free
    variance = say**2 @ (2 * free + free**2 / information)
    statistic, df = 2 * expected / variance * np.array([say @ squares, expected])
    return float(statistic), float(df), chi_square_p(statistic, df)
