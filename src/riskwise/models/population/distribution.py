"""How risk is spread in a population, and how many cases a cohort should have had."""

import math
from typing import Any

import numpy as np

from riskwise.inference.arrays import Floats, Ints, quantiles
from riskwise.rows import Row

_CENTILES = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)


def distribution(risk: Floats, weight: Floats, thresholds: tuple[float, ...]) -> list[Row]:
    """The mean and quantiles of risk, and the shares of people and of cases at each threshold."""
    share = weight / weight.sum()
    mean = float(share @ risk)
    rows = [Row(measure="mean_risk", estimate=mean)]
    for level, value in zip(_CENTILES, quantiles(risk, weight, _CENTILES).tolist(), strict=True):
        rows.append(Row(measure="risk_quantile", at=level, estimate=value))
    for threshold in thresholds if mean else ():
        high = share * (risk.round(12) >= threshold)
        for measure, value in (("high_risk", high.sum()), ("sensitivity", high @ risk / mean)):
            rows.append(Row(measure=measure, threshold=threshold, estimate=min(float(value), 1.0)))
    return rows


def observed_against_expected(
    people: int, observed: int, expected: float, **keys: Any
) -> list[Row]:
    """Counts and their ratio, with exact Poisson limits (Garwood). `expected` counts as known."""
    from scipy.special import gammaincinv

    lower = float(gammaincinv(observed, 0.025)) if observed else 0.0
    upper = float(gammaincinv(observed + 1, 0.975))

    def seen(measure: str, per: float) -> Row:
        spread: Any = {"se": math.sqrt(observed) / per, "lower": lower / per, "upper": upper / per}
        return Row(measure=measure, estimate=observed / per, **spread, **keys)

    return [
        Row(measure="n", estimate=float(people), **keys),
        Row(measure="expected_cases", estimate=expected, **keys),
        seen("observed_cases", 1),
        *([seen("oe_ratio", expected)] if expected else []),
    ]


def risk_groups(score: Floats, groups: int) -> Ints:
    """Each row's quantile group, from 1. Ties stay together, so there may be fewer groups."""
    score = score.round(12)
    cuts = quantiles(score, np.ones(score.size), np.arange(1, groups) / groups)
    return np.unique(np.searchsorted(cuts, score), return_inverse=True)[1] + 1
