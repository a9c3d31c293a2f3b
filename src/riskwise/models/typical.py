"""A made-up person for a worked example. Only rounded summaries of the data go into them."""

import math
from collections.abc import Iterator, Mapping

from riskwise.models.base import Model
from riskwise.models.exporting import summary_of
from riskwise.models.symbolic.questions import Question

Person = dict[str, float | str]


def typical_people(model: Model, inputs: Mapping[str, Question]) -> Iterator[Person]:
    """The most typical first. The others serve where the model gives that one no risk."""
    for attempt, share in enumerate((0.5, 0.3, 0.7, 0.15, 0.85)):
        yield {name: _typical(model, one, attempt, share) for name, one in inputs.items()}


def has_two_values(model: Model, one: Question) -> bool:
    """Such as 0 and 1. Only then is the variance as great as the mean and the range allow."""
    summary, (low, high) = summary_of(model), one.range
    if high - low != 1 or low % 1 or summary is None or one.name not in summary.means:
        return False
    share = summary.means[one.name] - low
    return summary.sds[one.name] ** 2 >= 0.85 * share * (1 - share) > 0


def _typical(model: Model, one: Question, attempt: int, share: float) -> float | str:
    summary = summary_of(model)
    if one.levels:
        shares = summary.shares.get(one.name, {}) if summary else {}
        levels = sorted(one.levels, key=lambda level: -shares.get(level, 0))
        return one.unknown or levels[min(attempt // 2, len(levels) - 1)]
    low, high = one.range if math.isfinite(sum(one.range)) else one.possible
    if summary and one.name in summary.means:
        value, spread = summary.means[one.name], summary.sds[one.name]
        value += (2 * share - 1) * spread * (not has_two_values(model, one))
        spread = min(spread, abs(value)) if low >= 0 else spread
    elif one.kind == "yes/no" or not math.isfinite(high - low):
        value, spread = float(one.kind == "number"), 1
    else:
        value = low * (high / low) ** share if low > 0 else low + share * (high - low)
        spread = (abs(value) or high - low) / 4
    if one.kind == "yes/no" or has_two_values(model, one):
        return float(round(value))
    return round(value, -math.floor(math.log10(spread or 1))) + 0.0
