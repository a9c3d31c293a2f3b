"""How far a regression overfits, and how many people would keep that small.

Sources: van Houwelingen and le Cessie (1990), Statistics in Medicine 9:1303-1325; Riley et al.
(2019), Statistics in Medicine 38:1276-1296.
"""

import math

_SHRINKAGE = 0.9  # the least that Riley's first criterion accepts


def heuristic_shrinkage(chi_square: float, parameters: int) -> float:
    """1 - p/χ², or 0 if the likelihood ratio χ² is no more than chance would give."""
    return 1 - parameters / chi_square if chi_square > parameters else 0.0


def size_for_fit(chi_square: float, parameters: int, people: float, greatest: float) -> float:
    """The people needed by both criteria below, at a fit's own R² less its optimism."""
    r_squared = heuristic_shrinkage(chi_square, parameters) * -math.expm1(-chi_square / people)
    if r_squared <= 0:
        return math.inf
    r_squared = min(r_squared, 0.85)  # beyond which neither criterion is defined
    first = size_for_shrinkage(parameters, r_squared, _SHRINKAGE)
    return float(math.ceil(max(first, size_for_optimism(parameters, r_squared, greatest))))


def size_for_shrinkage(parameters: float, r_squared: float, shrinkage: float) -> float:
    """n = p / ((S - 1) log(1 - R²/S)), for a Cox-Snell R² and an expected shrinkage factor S."""
    return parameters / ((shrinkage - 1) * math.log1p(-r_squared / shrinkage))


def size_for_optimism(parameters: float, r_squared: float, greatest: float) -> float:
    """The size at which Nagelkerke's R² is overstated by 0.05."""
    return size_for_shrinkage(parameters, r_squared, r_squared / (r_squared + 0.05 * greatest))


def greatest_binary_r_squared(prevalence: float, /) -> float:
    null = prevalence * math.log(prevalence) + (1 - prevalence) * math.log1p(-prevalence)
    return -math.expm1(2 * null)


def greatest_survival_r_squared(events: float, /) -> float:
    """For `events` per person, by the exponential likelihood in units of the mean follow-up."""
    return -math.expm1(2 * events * (math.log(events) - 1))
