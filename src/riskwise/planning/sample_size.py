"""Sample sizes for developing and for validating a risk model.

Sources: Riley et al. (2019), Statistics in Medicine 38:1276-1296, for development; Riley et al.
(2021), Statistics in Medicine 40:4230-4251, for validation. Expectations that those papers take by
simulation are taken here by quadrature, so that no answer depends on a seed.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Self

import numpy as np

from riskwise.inference.arrays import Floats
from riskwise.inference.intervals import Z
from riskwise.inference.links import expit
from riskwise.inference.overfitting import greatest_binary_r_squared

_GRID = np.linspace(-12, 12, 8001)  # in standard deviations


@dataclass(frozen=True, eq=False)
class RiskDistribution:
    """The distribution of a calibrated model's risks, on a rising grid of logits."""

    logit: Floats
    share: Floats

    @classmethod
    def normal(cls, mean: float, sd: float) -> Self:
        return cls._of(mean + sd * _GRID, -(_GRID**2) / 2)

    @classmethod
    def beta(cls, a: float, b: float) -> Self:
        logit = math.log(a / b) + math.sqrt(1 / a + 1 / a**2 + 1 / b + 1 / b**2) * _GRID
        return cls._of(logit, a * logit - (a + b) * np.logaddexp(0, logit))

    @classmethod
    def binormal(cls, prevalence: float, auc: float) -> Self:
        """Logits that are normal, with one variance, among cases and among non-cases."""
        gap = math.sqrt(2) * NormalDist().inv_cdf(auc)
        logit = math.log(prevalence / (1 - prevalence)) + gap * _GRID
        return cls._of(logit, np.logaddexp(0, logit) - (_GRID + gap / 2) ** 2 / 2)

    @classmethod
    def _of(cls, logit: Floats, log_density: Floats) -> Self:
        density = np.exp(log_density - log_density.max())
        return cls(logit, density / density.sum())

    @cached_property
    def risk(self) -> Floats:
        return expit(self.logit)

    @cached_property
    def prevalence(self) -> float:
        return float(self.share @ self.risk)

    @cached_property
    def cases(self) -> Floats:
        return self.share * self.risk / self.prevalence

    @cached_property
    def noncases(self) -> Floats:
        return self.share * (1 - self.risk) / (1 - self.prevalence)

    def accuracy(self, threshold: float) -> tuple[float, float]:
        """Sensitivity and specificity."""
        high = self.risk >= threshold
        return float(self.cases @ high), float(self.noncases @ ~high)


def size_for_proportion(prevalence: float, margin: float) -> float:
    return (Z / margin) ** 2 * prevalence * (1 - prevalence)


def size_for_rate(rate: float, horizon: float, follow_up: float, margin: float) -> float:
    """The size at which both 95% limits of 1 - exp(-rate × horizon) lie within `margin` of it."""
    reach = math.log1p(margin * math.exp(rate * horizon)) / horizon
    return (Z / reach) ** 2 * rate / follow_up


def binary_r_squared(prevalence: float, auc: float, /) -> float:
    """The Cox-Snell R² of a binormal score with this AUC."""
    people = RiskDistribution.binormal(prevalence, auc)
    fitted = people.share @ (people.risk * people.logit - np.logaddexp(0, people.logit))
    return 1 - (1 - greatest_binary_r_squared(prevalence)) * math.exp(-2 * fitted)


def survival_r_squared(events: float, concordance: float, /) -> float:
    """The Cox-Snell R², by way of Royston's D and O'Quigley's R², for `events` per person."""
    d = 5.50 * (concordance - 0.5) + 10.26 * (concordance - 0.5) ** 3
    return 1 - math.pow(1 + d**2 * math.pi / 8, -events)


@dataclass(frozen=True, eq=False)
class Precision:
    """A measure's variance times n without censoring, and its influence at each risk."""

    variance: float
    as_case: Floats
    as_noncase: Floats
    extra: float = 0.0  # people that pay for a term of the variance in 1/n²

    def size(self, width: float, people: RiskDistribution, censoring: float) -> float:
        """People needed for a 95% interval this wide."""
        return self.variance * self.inflation(people, censoring) * (2 * Z / width) ** 2 + self.extra

    def inflation(self, people: RiskDistribution, censoring: float) -> float:
        """How far censoring multiplies the variance of an estimate weighted by Kaplan-Meier.

        Time runs from 0 to 1 at the horizon. Each person's hazard is constant, as is the hazard
        c = `censoring`. For influence φ, censoring adds ∫ c exp(ct) P(T > t) var(φ | T > t) dt.
        """
        nodes, weights = np.polynomial.legendre.leggauss(48)
        time = np.append((nodes + 1) / 2, 0)
        free = np.exp(-np.outer(time, np.logaddexp(0, people.logit)))  # P(T > t) at each risk
        never = 1 - people.risk
        total, square = (
            ((free - never) * self.as_case**power + never * self.as_noncase**power) @ people.share
            for power in (1, 2)
        )
        spread = square - total**2 / (free @ people.share)
        added = weights / 2 @ (censoring * np.exp(censoring * time) * spread)[:-1]
        return float(1 + added / spread[-1]) if spread[-1] > 0 else 1.0


def log_oe_precision(people: RiskDistribution, prevalence: float) -> Precision:
    ones = np.ones_like(people.risk)
    return Precision((1 - prevalence) / prevalence, ones, 0 * ones)


def slope_precision(people: RiskDistribution) -> Precision:
    """From the information in a logistic regression on logit(risk), at a slope of 1."""
    information = people.share * people.risk * (1 - people.risk)
    centred = people.logit - information @ people.logit / information.sum()
    variance = float(1 / (information @ centred**2))
    return Precision(variance, centred * (1 - people.risk), -centred * people.risk)


def auc_precision(people: RiskDistribution, prevalence: float, auc: float) -> Precision:
    """By Newcombe's variance."""
    overlap = (1 - auc) / (2 - auc) + auc / (1 + auc)
    variance = auc * (1 - auc) * overlap / (2 * prevalence * (1 - prevalence))
    below = np.cumsum(people.noncases) - people.noncases / 2
    above = 1 - np.cumsum(people.cases) + people.cases / 2
    area = people.cases @ below
    influence = (below - area) / people.prevalence, (above - area) / (1 - people.prevalence)
    return Precision(variance, *influence, extra=2 * (1 - overlap) / overlap)


def benefit_precision(
    people: RiskDistribution,
    prevalence: float,
    threshold: float,
    sensitivity: float,
    specificity: float,
) -> Precision:
    """For standardized net benefit (Marsh et al. 2020)."""
    harm = threshold / (1 - threshold)
    odds = harm * (1 - prevalence) / prevalence
    variance = (
        sensitivity * (1 - sensitivity) / prevalence
        + odds**2 * specificity * (1 - specificity) / (1 - prevalence)
        + (odds * (1 - specificity)) ** 2 / (prevalence * (1 - prevalence))
    )
    high = (people.risk >= threshold).astype(np.float64)
    return Precision(variance, high - sensitivity + odds * (1 - specificity), -harm * high)
