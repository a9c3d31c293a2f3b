"""A made-up person for a worked example. Only rounded summaries of the data go into them."""

import math
from collections.abc import Iterator, Mapping

from riskwise.models.base import Model
from riskwise.models.symbolic.questions import Question

Person = dict[str, float | str]


def typical_people(model: Model, inputs: Mapping[str, Question]) -> Iterator[Person]:
    """The most typical first. The others serve where the model gives that one no risk."""
    for attempt, share in enumerate((0.5, 0.3, 0.7, 0.15, 0.85)):
        yield {name: _typical(model, one, attempt, share) for name, one in inputs.items()}


def _typical(model: Model, one: Question, attempt: int, share: float) -> float | str:
    summary = model.scope.summary or model.origin.scope.summary
    if one.levels:
        shares = summary.shares.get(one.name, {}) if summary else {}
        levels = sorted(one.levels, key=lambda level: -shares.get(level, 0))
        return one.unknown or levels[min(attempt // 2, len(levels) - 1)]
    low, high = one.range if math.isfinite(sum(one.range)) else one.possible
    if summary and one.name in summary.means:
        value, spread = summary.means[one.name], summary.sds[one.name]
    elif one.kind == "yes/no" or not math.isfinite(high - low):
        value, spread = float(one.kind == "number"), 1
    else:
        value = low * (high / low) ** share if low > 0 else low + share * (high - low)
        spread = (abs(value) or high - low) / 4
    if one.kind == "yes/no" or (high - low == 1 and not one.percent and spread > 0.2):
        return float(round(value))
    return round(value, -math.floor(math.log10(spread or 1))) + 0.0
