"""Observed against predicted risk in groups of people, and the test that they agree."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from riskwise.data.bands import band_of
from riskwise.inference.arrays import Bools, Floats, Ints, edges_passed, sum_by
from riskwise.inference.estimate import mean
from riskwise.inference.intervals import PROPORTION
from riskwise.inference.policy import Omission, Statistic, Statistics, attempt
from riskwise.measures.subjects import Scored
from riskwise.outcomes.outcome import Censored, Outcome
from riskwise.runtime.lazy import lazy
from riskwise.validation.plan import RISK_GROUPS, Plan
from riskwise.validation.predictions import Sample, finished, gathered

NAMES = (*RISK_GROUPS, "hosmer_lemeshow", "greenwood_nam_dagostino")
_FEWEST_FOR_A_VARIANCE = 5  # cases, and non-cases (Demler, Paynter and Cook 2015)


def by_tenth(plan: Plan, sample: Sample) -> Statistics:
    models = plan.risk_models(sample.risks) if plan.wants(*NAMES) else ()
    return gathered(lambda m: _by_tenth(m, sample.scored(sample.risks[m])), models, sample)


def by_level(plan: Plan, sample: Sample) -> Statistics:
    """Each score's levels or bands that hold anyone, with the value where each starts in `at`."""
    for model in (m for m in sample.risks if m in plan.scores and plan.wants(*RISK_GROUPS)):
        score = plan.scores[model]
        level, bins = band_of(sample.risks[model], score.edges), len(score.edges) + 1
        bands = Partition(sample.outcome, level, bins)
        for index, start in enumerate([*[None] * score.banded, *score.starts]):
            if bands.people[index]:
                keys = {"model": model, "bin": index + 1, "at": start}
                yield Statistic("bin_n", keys, bands.people[index])
                yield replace(bands.observed(index), measure="bin_observed_risk", keys=keys)


class Partition:
    """People in numbered groups, each of whose observed risks is estimated once."""

    def __init__(self, outcome: Outcome, label: Ints, size: int) -> None:
        self.outcome, self.label, self.size = outcome, label, size
        self.people = sum_by(label, outcome.weight, size)
        self.pooled, self.pooled_label = outcome.pooled(label, size)
        self._observed: dict[int, Statistic | Omission] = {}
        self._totals: list[tuple[Floats | Bools, Floats]] = []

    def total(self, values: Floats | Bools) -> Floats:
        if (found := next((total for of, total in self._totals if of is values), None)) is None:
            found = sum_by(self.label, self.outcome.weight * values, self.size)
            self._totals.append((values, found))
        return found

    def observed(self, group: int) -> Statistic | Omission:
        """Its risk, with no name or keys."""
        if group not in self._observed:
            self._observed[group] = self._among(self.pooled_label == group)
        return self._observed[group]

    def in_any(self, chosen: Bools) -> Statistic | Omission:
        """The same for several groups together."""
        return self._among(chosen[self.pooled_label])

    def _among(self, members: Bools) -> Statistic | Omission:
        risk = partial(self.pooled.observed_risk, members)
        return finished([attempt("", {}, risk, PROPORTION, self.pooled.design)])[0]

    @lazy
    def known_counts(self) -> Floats:
        """The non-cases and cases seen in each group."""
        seen = self.outcome.design.sampled * self.outcome.known
        return sum_by(2 * self.label + self.outcome.case, seen, 2 * self.size).reshape(-1, 2)


def _by_tenth(model: str, scored: Scored) -> Statistics:
    risk, outcome = scored.risk, scored.outcome
    test = "greenwood_nam_dagostino" if isinstance(outcome, Censored) else "hosmer_lemeshow"
    tenth = _tenths(scored)
    tenths = Partition(outcome, tenth, int(tenth.max()) + 1)
    for index, (people, expected) in enumerate(zip(tenths.people, tenths.total(risk), strict=True)):
        keys = {"model": model, "bin": index + 1}
        yield Statistic("bin_n", keys, people)
        yield Statistic("bin_mean_risk", keys, expected / people)
        yield replace(tenths.observed(index), measure="bin_observed_risk", keys=keys)
    merged = tenths if _is_binomial(outcome) else _merged(tenths)
    yield misfit(test, {"model": model}, risk, merged, range(merged.size))


def misfit(
    measure: str, keys: Mapping[str, Any], risk: Floats, parts: Partition, groups: Iterable[int]
) -> Statistic | Omission:
    """Σ (observed - mean risk)² / variance over groups, with one degree of freedom for each.

    None is taken off, as the risks were not fitted here. The variance is binomial (Hosmer and
    Lemeshow) or Greenwood's; in a sampled design it is the design's covariance of all the groups.
    """
    outcome, expected = parts.outcome, parts.total(risk)
    binomial = _is_binomial(outcome)
    gaps, variances, influences = [], [], []
    for group in groups:
        predicted = expected[group] / parts.people[group]
        if not (0 < predicted < 1 if binomial else _has_variance(parts.known_counts[group])):
            continue
        if isinstance(observed := parts.observed(group), Omission):
            continue
        gaps.append(observed.value - predicted)
        if binomial:
            variances.append(predicted * (1 - predicted) / parts.people[group])
        elif outcome.design.is_simple:
            assert observed.se
            variances.append(observed.se() ** 2)
        else:
            members = parts.label == group
            gap = outcome.observed_risk(members) - mean(risk, outcome.weight * members)
            influences.append(gap.influence)
    if not gaps:
        return Omission(measure, keys, "no group is large enough to test")
    covariance = (
        outcome.design.covariance(np.column_stack(influences)) if influences else np.diag(variances)
    )
    statistic = np.array(gaps) @ np.linalg.pinv(covariance, hermitian=True) @ np.array(gaps)
    return Statistic(measure, keys, float(statistic), df=len(gaps))


def _is_binomial(outcome: Outcome) -> bool:
    return outcome.design.is_simple and not isinstance(outcome, Censored)


def _tenths(scored: Scored) -> Ints:
    """Tenths of the people by risk. Equal risks stay together, so there may be fewer groups."""
    tops = np.unique(scored.quantiles(np.arange(1, 10) / 10))
    return edges_passed(np.nextafter(tops, np.inf), scored.risk)


def _has_variance(counts: Floats) -> Any:
    return counts.min(axis=-1) >= _FEWEST_FOR_A_VARIANCE


def _merged(parts: Partition) -> Partition:
    """Join neighbouring groups until each has enough cases and non-cases."""
    groups, closed, held = [], 0, np.zeros(2)
    for counts in parts.known_counts:
        groups.append(closed)
        held += counts
        if _has_variance(held):
            closed, held = closed + 1, np.zeros(2)
    if closed == parts.size:
        return parts
    size = max(closed, 1)
    return Partition(parts.outcome, np.minimum(groups, size - 1)[parts.label], size)
