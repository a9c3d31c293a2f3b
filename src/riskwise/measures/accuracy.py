"""Measures of calibration and discrimination together."""

import numpy as np

from riskwise.errors import Undefined
from riskwise.inference.estimate import Estimate, mean
from riskwise.inference.intervals import AT_MOST_ONE, POSITIVE, PROPORTION
from riskwise.measures.calibration import require_cases_and_noncases
from riskwise.measures.catalogue import measure, per_pair, per_person
from riskwise.measures.subjects import Scored


@measure(
    "overall",
    PROPORTION,
    "Brier score",
    "The mean squared difference between outcome and risk. Lower is better.",
    best="lower",
    denominator=per_person,
)
def brier(scored: Scored) -> Estimate:
    return scored.shared(_squared_error)


def _squared_error(scored: Scored) -> Estimate:
    error = scored.outcome.case - scored.risk
    return scored.outcome.mean(np.square(error, out=error))


def _null_brier(scored: Scored) -> float:
    """ρ(1 - ρ), without the bias that a small sample gives it."""
    design, influence = scored.outcome.design, scored.outcome.risk.influence
    if design.people < 2:
        raise Undefined("one person shows no variation")
    variance = float(influence @ (influence / design.sampled))
    return per_pair(scored) + variance * design.people / (design.people - 1)


@measure(
    "overall",
    AT_MOST_ONE,
    "Scaled Brier score",
    "1 is perfect; 0 is no better than giving everyone the observed risk.",
    best="higher",
    denominator=_null_brier,
    numerator=lambda scored: _null_brier(scored) - brier(scored).value,
)
def scaled_brier(scored: Scored) -> Estimate:
    return 1 - brier(scored) / _outcome_variance(scored)


@measure(
    "overall",
    POSITIVE,
    "Explained variation",
    "The variance of the risks over that of the outcome. Meaningful only if they are calibrated.",
    heavy_tailed=True,
    best="higher",
)
def pev(scored: Scored) -> Estimate:
    weight = scored.outcome.weight
    deviation = scored.risk - scored.risk @ weight / weight.sum()
    return mean(np.square(deviation, out=deviation), weight) / _outcome_variance(scored)


@measure(
    "overall",
    AT_MOST_ONE,
    "Nagelkerke's R²",
    "From the likelihood of the risks as given. 1 is perfect; 0 is no better than the average.",
    best="higher",
)
def nagelkerke_r2(scored: Scored) -> Estimate:
    """(1 - exp(2 (l₀ - l))) / (1 - exp(2 l₀)), where l is the log-likelihood per person."""
    require_cases_and_noncases(scored)
    outcome, rho = scored.outcome, scored.outcome.risk.value
    chance = np.subtract(~outcome.case, scored.risk)
    np.maximum(np.abs(chance, out=chance), ~outcome.known, out=chance)  # 1 where unknown
    if not chance.all():
        raise Undefined("a risk of exactly 0 or 1 proved wrong")
    entropy = rho * np.log(rho) + (1 - rho) * np.log1p(-rho)
    fitted = outcome.mean(np.log(chance, out=chance))
    del chance
    unexplained, most = np.exp(2 * (entropy - fitted.value)), -np.expm1(2 * entropy)
    value = (1 - unexplained) / most
    in_entropy = 2 * (value * (1 - most) - unexplained) / most
    through_null = outcome.risk.mapped(0, in_entropy * np.log(rho / (1 - rho)))
    return Estimate(value, (fitted * (2 * unexplained / most) + through_null).influence)


def _outcome_variance(scored: Scored) -> Estimate:
    require_cases_and_noncases(scored)
    rho = scored.outcome.risk
    return Estimate(rho.value * (1 - rho.value), (1 - 2 * rho.value) * rho.influence)
