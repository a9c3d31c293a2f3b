"""A prevention trial that enrols only those at high risk (Kerr et al. 2017)."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from statistics import NormalDist
from typing import Annotated, Any

import numpy as np

from riskwise.data import limits
from riskwise.errors import DataError, Undefined
from riskwise.inference.arrays import Floats, quantiles
from riskwise.inference.estimate import Estimate
from riskwise.inference.intervals import POSITIVE, PROPORTION, Scale
from riskwise.inference.policy import Omission, Statistic, Statistics
from riskwise.outcomes.outcome import Outcome
from riskwise.specs import Spec, at_least, each, needs, probability
from riskwise.validation.predictions import Sample

_BOTH = "A total cost takes both."


def _screened_out(name: str, values: Any) -> tuple[float, ...]:
    levels = sorted(set(each(partial(probability, allow_zero=True))(name, values)))
    limits.check_limit("Values of --screen-out", len(levels), limits.THRESHOLDS)
    return tuple(levels)


@dataclass(frozen=True, kw_only=True)
class Trial(Spec):
    reduction: Annotated[float, probability]
    power: Annotated[float, probability] = 0.9
    alpha: Annotated[float, probability] = 0.05  # two-sided
    screen_out: Annotated[tuple[float, ...], _screened_out] = tuple(k / 10 for k in range(10))
    screening_cost: Annotated[float, at_least(0)] = 0.0  # of one person
    patient_cost: Annotated[float | None, at_least(0)] = None

    rules = (
        needs("screening_cost", "patient_cost", why=_BOTH),
        needs("patient_cost", "screening_cost", why=_BOTH),
    )

    def __post_init__(self) -> None:
        if self.power < 0.5 or self.alpha >= 0.5:
            raise DataError(
                f"--power {self.power:g} and --alpha {self.alpha:g} make no trial. Are they "
                "swapped?"
            )

    def size(self, event_rate: float) -> float:
        """Both arms together, by the pooled two-proportion formula, uncorrected for continuity."""
        control, treated = event_rate, event_rate * (1 - self.reduction)
        pooled, z = (control + treated) / 2, NormalDist().inv_cdf
        null = z(1 - self.alpha / 2) * math.sqrt(2 * pooled * (1 - pooled))
        true = z(self.power) * math.sqrt(max(control * (1 - control), 0) + treated * (1 - treated))
        return 2 * ((null + true) / (control - treated)) ** 2


def enriched(trial: Trial, sample: Sample) -> Statistics:
    design, first = sample.outcome.design, next(iter(sample.risks))
    for level in trial.screen_out:
        reference: dict[str, Estimate] = {}
        for model, risk in sample.risks.items():
            keys = {"model": model, "screen_out": level}
            try:
                for name, estimate, scale in _measures(trial, risk, level, sample.outcome):
                    yield Statistic.of(name, keys, estimate, scale, design)
                    if model == first:
                        reference[name] = estimate
                    elif name in reference:
                        gap, pair = estimate - reference[name], {**keys, "versus": first}
                        gap = gap if level else replace(gap, step=0.0)  # the same trial twice
                        yield Statistic.of(name, pair, gap, scale.of_difference, design)
            except Undefined as reason:
                yield Omission("trial_size", keys, str(reason))


def _measures(
    trial: Trial, risk: Floats, level: float, outcome: Outcome
) -> Iterator[tuple[str, Estimate, Scale]]:
    rate, kept = _enrolled(risk, level, outcome)
    yield "event_rate", rate, PROPORTION
    if rate.value == 0:
        raise Undefined("nobody who would be enrolled became a case")
    nudged = rate.value * (1 - 1e-6)
    slope = (trial.size(rate.value) - trial.size(nudged)) / (rate.value - nudged)
    size = rate.mapped(trial.size(rate.value), slope)
    yield "trial_size", size, POSITIVE
    yield "screened", size / kept, POSITIVE
    if trial.patient_cost is not None:
        screening = trial.screening_cost if level else 0.0  # to enrol everyone takes no test
        yield "total_cost", size / kept * screening + size * trial.patient_cost, POSITIVE


def _enrolled(risk: Floats, level: float, outcome: Outcome) -> tuple[Estimate, Estimate]:
    """The event rate and the share of those whose risk is above its quantile at `level`."""
    people = outcome.design.people
    # A risk is above the usual interpolated quantile exactly when it is above this order statistic.
    rank = math.floor((people - 1) * level + 1e-9) + 1
    reach = min(level, 1 - level, people**-0.2 / 2)
    below, cut, above = quantiles(
        risk, outcome.weight, [level - reach, rank / people, level + reach]
    )
    members = risk > cut if level else np.ones(risk.size, dtype=bool)
    rate, kept = outcome.observed_risk(members), outcome.share(members)
    on_the_cut = outcome.share(risk == cut).value
    if level == 0 or on_the_cut > 2 * math.sqrt(level * (1 - level) / people):
        return rate, kept  # so many tie there that another sample would make the same cut
    # Otherwise the share is fixed and the cut moves, trading people at the edge in and out.
    at_the_edge = outcome.observed_risk((risk >= below) & (risk <= above)).value
    moved = Estimate(0.0, kept.influence * (rate.value - at_the_edge) / kept.value)
    return rate + moved, Estimate(kept.value, np.zeros(risk.size))
