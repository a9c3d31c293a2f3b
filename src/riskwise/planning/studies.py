"""What is expected of a development or validation study, and the size that each aim asks for."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np

from riskwise.errors import DataError
from riskwise.inference.overfitting import (
    greatest_binary_r_squared,
    greatest_survival_r_squared,
    size_for_optimism,
    size_for_shrinkage,
)
from riskwise.planning import sample_size as sizes
from riskwise.planning.sample_size import RiskDistribution
from riskwise.specs import Rule, Spec, each, exactly_one, excludes, needs, positive, probability

Positive = Annotated[float | None, positive]
Share = Annotated[float | None, probability]


def _auc(name: str, value: float) -> float:
    if not 0.5 < value < 1:
        raise DataError(f"--auc must lie between 0.5 and 1, not {value:g}.")
    return value


def _together(first: str, second: str) -> tuple[Rule, Rule]:
    return needs(first, second), needs(second, first)


@dataclass(frozen=True, kw_only=True)
class PlannedStudy(Spec, ABC):
    prevalence: Share = None
    rate: Positive = None
    horizon: Annotated[float, positive] = 0.0  # 0 for a binary outcome

    rules: ClassVar[tuple[Rule, ...]] = (
        exactly_one("prevalence", "rate"),
        needs("rate", "horizon"),
    )

    @property
    def risk(self) -> float:
        """The overall risk."""
        risk = self.prevalence or -math.expm1(-(self.rate or 0) * self.horizon)
        if self.rate and risk > 0.999:
            raise DataError(
                f"--rate {self.rate:g} gives everyone the event by --horizon {self.horizon:g}. "
                "Give events per one person and unit of time."
            )
        return risk

    @property
    @abstractmethod
    def events(self) -> float:
        """The number seen for each person in the study."""

    @abstractmethod
    def sizes(self) -> dict[str, float]:
        """The people that each criterion asks for."""


@dataclass(frozen=True, kw_only=True)
class DevelopmentStudy(PlannedStudy):
    parameters: Annotated[float, positive]
    r_squared: Positive = None
    nagelkerke: Share = None
    auc: Annotated[float | None, _auc] = None
    follow_up: Annotated[float, positive] = 0.0
    shrinkage: Annotated[float, probability] = 0.9
    margin: Annotated[float, probability] = 0.05

    rules = (
        *_together("horizon", "follow_up"),
        *PlannedStudy.rules,
        exactly_one("r_squared", "nagelkerke", "auc"),
    )

    @property
    def hazard(self) -> float:
        return -math.log1p(-self.risk) / self.horizon

    @property
    def events(self) -> float:
        events = self.hazard * self.follow_up if self.horizon else self.risk
        if events > 1:
            raise DataError(
                f"A rate of {self.hazard:g} over --follow-up {self.follow_up:g} is more than one "
                "event a person. Give the rate, --horizon and --follow-up in one unit of time."
            )
        return events

    def cox_snell(self) -> tuple[float, float]:
        """The Cox-Snell R² that is expected, and the greatest possible."""
        greatest_for, from_auc = greatest_binary_r_squared, sizes.binary_r_squared
        if self.horizon:
            greatest_for, from_auc = greatest_survival_r_squared, sizes.survival_r_squared
        greatest = greatest_for(self.events)
        given, value = "--r-squared", self.r_squared or 0
        if self.nagelkerke:
            given, value = "--nagelkerke", self.nagelkerke * greatest
        elif self.auc:
            given, value = "--auc", from_auc(self.events, self.auc)
        if value >= (limit := min(greatest, self.shrinkage, 1 - 0.05 * greatest)):
            raise DataError(
                f"{given} means a Cox-Snell R² of {value:.3g}, but with this outcome and "
                f"shrinkage it must be below {limit:.3g}. Give Nagelkerke's R² as --nagelkerke."
            )
        return value, greatest

    def sizes(self) -> dict[str, float]:
        r_squared, greatest = self.cox_snell()
        overall = sizes.size_for_proportion(self.risk, self.margin)
        if self.horizon:
            overall = sizes.size_for_rate(self.hazard, self.horizon, self.follow_up, self.margin)
        return {
            "shrinkage": size_for_shrinkage(self.parameters, r_squared, self.shrinkage),
            "optimism": size_for_optimism(self.parameters, r_squared, greatest),
            "overall_risk": overall,
        }


@dataclass(frozen=True, kw_only=True)
class ValidationStudy(PlannedStudy):
    auc: Annotated[float, _auc]
    censoring_rate: float = 0.0
    logit_mean: float = 0.0
    logit_sd: Positive = None
    beta: Annotated[tuple[float, ...] | None, each(positive)] = None
    threshold: Share = None
    sensitivity: Share = None
    specificity: Share = None
    oe_width: Annotated[float, positive] = 0.2
    slope_width: Annotated[float, positive] = 0.2
    auc_width: Annotated[float, probability] = 0.1
    benefit_width: Annotated[float, positive] = 0.2

    rules = (
        *_together("horizon", "censoring_rate"),
        *PlannedStudy.rules,
        *_together("logit_mean", "logit_sd"),
        excludes("beta", "logit_sd"),
        *(needs(name, "threshold") for name in ("sensitivity", "specificity", "benefit_width")),
        *_together("sensitivity", "specificity"),
    )

    def __post_init__(self) -> None:
        if not 0 <= self.censoring < math.log(1000):
            raise DataError(
                f"--censoring-rate {self.censoring_rate:g} must be 0 or more, and leave some "
                "people followed to --horizon. Give both in one unit of time."
            )
        if not abs(self.logit_mean) < 20:
            raise DataError(
                f"--logit-mean {self.logit_mean:g} is not the logit of a plausible risk."
            )
        if self.beta is not None and len(self.beta) != 2:
            raise DataError("--beta takes two shapes: --beta 1.33 --beta 1.75.")

    @property
    def censoring(self) -> float:
        """Its cumulative hazard at the horizon."""
        return self.censoring_rate * self.horizon

    @cached_property
    def people(self) -> RiskDistribution:
        if self.logit_sd:
            return RiskDistribution.normal(self.logit_mean, self.logit_sd)
        if self.beta:
            return RiskDistribution.beta(*self.beta)
        return RiskDistribution.binormal(self.risk, self.auc)

    @property
    def decision(self) -> tuple[float, float, float] | None:
        """Any threshold, with the sensitivity and specificity there."""
        if self.threshold and self.sensitivity and self.specificity:
            return self.threshold, self.sensitivity, self.specificity
        return (self.threshold, *self.people.accuracy(self.threshold)) if self.threshold else None

    @property
    def events(self) -> float:
        hazard, censoring = np.logaddexp(0, self.people.logit) + 1e-300, self.censoring
        seen = self.people.share @ (hazard / (hazard + censoring) * -np.expm1(-hazard - censoring))
        return float(seen * self.risk / self.people.prevalence)

    def sizes(self) -> dict[str, float]:
        people, risk = self.people, self.risk
        log_oe = 2 * math.asinh(self.oe_width / 2)  # symmetric in log O/E, about an O/E of 1
        aims = {
            "oe_ratio": (sizes.log_oe_precision(people, risk), log_oe),
            "calibration_slope": (sizes.slope_precision(people), self.slope_width),
            "auc": (sizes.auc_precision(people, risk, self.auc), self.auc_width),
        }
        if self.decision:
            benefit = sizes.benefit_precision(people, risk, *self.decision)
            aims["relative_utility"] = benefit, self.benefit_width
        return {k: aim.size(width, people, self.censoring) for k, (aim, width) in aims.items()}
