"""A risk with its limits, through links, imputations and recalibration, as `Risks` has them."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from riskwise.inference.arrays import Floats
from riskwise.inference.intervals import Z, student_factor
from riskwise.inference.links import LinkName
from riskwise.models.equation import NEAREST, Recalibration, RefitVariance
from riskwise.models.predictor import WIDEST
from riskwise.models.symbolic.tree import (
    Estimated,
    Expr,
    call,
    case,
    clipped,
    every,
    held,
    of,
    total,
)


def risk_of(link: LinkName, eta: Expr) -> Expr:
    eta = clipped(held(eta), -WIDEST, WIDEST)
    if link == "logit":
        return 1 / (1 + call("exp", -eta))
    return 1 - call("decay", call("exp", eta))


def linked(link: LinkName, risk: Expr) -> Expr:
    risk = held(clipped(held(risk), NEAREST, 1 - NEAREST))
    return call("log", risk / (1 - risk) if link == "logit" else -call("log", 1 - risk))


def _slope(link: LinkName, risk: Expr) -> Expr:
    risk = clipped(risk, NEAREST, 1 - NEAREST)
    return (1 - risk) * (risk if link == "logit" else -call("log", 1 - risk))


def _inside(risk: Expr) -> Expr:
    return every([call(">", risk, NEAREST), call("<", risk, 1)])


class Risk(NamedTuple):
    value: Expr
    spread: tuple[Expr, ...] = ()  # the standard error and the limits, if there are any

    @classmethod
    def from_link(cls, link: LinkName, eta: Expr, se: Expr | None) -> Self:
        value = risk_of(link, eta)
        if se is None:
            return cls(value)
        limits = (risk_of(link, eta + side * Z * se) for side in (-1, 1))
        return cls(value, (se * _slope(link, value), *limits))

    @classmethod
    def with_se(cls, value: Expr, upper_at_zero: Expr) -> Self:
        se = call("se", value)
        lower, upper = cls.from_link(
            "cloglog", linked("cloglog", value), se / _slope("cloglog", value)
        ).spread[1:]
        inside = _inside(value)
        upper = case([(inside, upper), (call("<", value, 1), upper_at_zero)], value)
        return cls(value, (se, case([(inside, lower)], value), upper))

    @classmethod
    def among(cls, cases: Sequence[tuple[Expr, Self]]) -> Self:
        """That of the first test that holds."""
        figures = zip(*((risk.value, *risk.spread) for _, risk in cases), strict=False)
        value, *spread = (case(zip((t for t, _ in cases), own, strict=True)) for own in figures)
        return cls(value, tuple(spread))

    @classmethod
    def pooled(cls, link: LinkName, each: Sequence[Self], complete_df: float) -> Self:
        """By Rubin's rules. See `ImputedModel.risks`."""
        if len(each) == 1:
            return each[0]
        m, c, etas = len(each), complete_df, [linked(link, one.value) for one in each]
        mean = total(etas) / m
        value = risk_of(link, mean)
        if not each[0].spread:
            return cls(value)
        between = (1 + 1 / m) / (m - 1) * total((eta - mean) ** 2 for eta in etas)
        within = total((one.spread[0] / _slope(link, one.value)) ** 2 for one in each) / m
        share = between / (within + between + 1e-300)
        observed = (c + 1) / (c + 3) * c * (1 - share + 1e-300)
        quantile = _student(share**2 / (m - 1) + (1 / observed if math.isfinite(c) else 0))
        usual = every(_inside(limit) for one in each for limit in one.spread[1:])
        limits = []
        for place, side, extreme in (1, -1, "min"), (2, 1, "max"):
            ends = [one.spread[place] for one in each]
            squares = ((linked(link, end) - eta) ** 2 for end, eta in zip(ends, etas, strict=True))
            reach = quantile * (total(squares) / (m * Z**2) + between) ** 0.5
            limits.append(case([(usual, risk_of(link, mean + side * reach))], call(extreme, *ends)))
        return cls(value, ((within + between) ** 0.5 * _slope(link, value), *limits))

    def recalibrated(self, by: Recalibration, place: int) -> Self:
        """See `Update.applied`."""
        old, shift, slope = linked(by.link, self.value), by.shifts[place], by.slopes[place]
        if not (self.spread and by.covariances):
            return self.from_link(by.link, float(shift) + float(slope) * old, None)
        inherited = float(slope) * self.spread[0] / _slope(by.link, self.value)
        se = (_variance([old], by.covariances[place]) + inherited**2) ** 0.5
        return self.from_link(by.link, float(shift) + float(slope) * old, se)

    def refitted(self, by: RefitVariance, x: Sequence[Expr], length: Expr) -> Self:
        """See `RefittedModel.risks`."""
        pairs = zip(by.covariances, by.residuals.tolist(), strict=True)
        each = [_variance(x, covariance) + residual for covariance, residual in pairs]
        variance = each[0]
        if by.times:
            lines = [(call("<", length, by.times[0]), each[0] * by.times[0] / length)]
            for (a, first), (b, second) in pairwise(zip(by.times, each, strict=True)):
                share = call("log", length / a) / math.log(b / a)
                lines.append((call("<", length, b), first + share * (second - first)))
            variance = case(lines, each[-1])
        link: LinkName = "cloglog" if by.times else "logit"
        se, lower, upper = self.from_link(link, linked(link, self.value), variance**0.5).spread
        limits = call("min", lower, self.value), call("max", upper, self.value)
        return self._replace(spread=(se, *limits))

    def widened(self, df: float) -> Self:
        if df == math.inf or not self.spread:
            return self
        eta, (se, *ends) = linked("cloglog", self.value), self.spread
        wider = (
            risk_of("cloglog", eta + student_factor(df) * (linked("cloglog", end) - eta))
            for end in ends
        )
        limits = (case([(_inside(self.value), w)], end) for w, end in zip(wider, ends, strict=True))
        return self._replace(spread=(se, *limits))


def _variance(x: Sequence[Expr], covariance: Floats) -> Expr:
    """The quadratic form in 1 and x."""
    errors = (Expr("estimate", value=Estimated(0, covariance, k)) for k in range(len(covariance)))
    columns = (of(1), *(call("fixed", value) for value in x))
    return call("se", total(e * column for e, column in zip(errors, columns, strict=True))) ** 2


def _student(reciprocal: Expr) -> Expr:
    """Student's 97.5% point, whose logarithm is within 1e-6 of a polynomial in 1/df up to 1."""
    places = np.linspace(0.005, 1, 60)
    logs = np.log([Z * student_factor(1 / place) for place in places])
    value, reciprocal = of(0), call("min", reciprocal, 1)
    for coefficient in np.polyfit(places, logs, 10).tolist():
        value = value * reciprocal + coefficient
    return call("exp", value)
