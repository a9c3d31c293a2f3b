"""Observed against predicted risk in groups of people, and the test that they agree."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from riskwise.data.bands import band_of
from riskwise.errors import Undefined
from riskwise.inference.arrays import Floats, Ints, quantiles, sum_by
from riskwise.inference.estimate import mean
from riskwise.inference.intervals import PROPORTION
from riskwise.inference.policy import Omission, Statistic, Statistics, attempt
from riskwise.outcomes.outcome import Censored, Outcome
from riskwise.validation.plan import RISK_GROUPS, Plan
from riskwise.validation.predictions import Sample, gathered

NAMES = (*RISK_GROUPS, "hosmer_lemeshow", "greenwood_nam_dagostino")
_FEWEST_FOR_A_VARIANCE = 5  # cases, and non-cases (Demler, Paynter and Cook 2015)


def by_tenth(plan: Plan, sample: Sample) -> Statistics:
    models = plan.risk_models(sample.risks) if plan.wants(*NAMES) else ()
    return gathered(lambda m: _by_tenth(m, sample.risks[m], sample.outcome), models, sample)


def by_level(plan: Plan, sample: Sample) -> Statistics:
    """Each score's levels or bands that hold anyone, with the value where each starts in `at`."""
    for model in (m for m in sample.risks if m in plan.scores and plan.wants(*RISK_GROUPS)):
        score = plan.scores[model]
        level, bins = band_of(sample.risks[model], score.edges), len(score.edges) + 1
        people = sum_by(level, sample.outcome.weight, bins)
        pooled, label = sample.outcome.pooled(level, bins)
        for index, start in enumerate([*[None] * score.banded, *score.starts]):
            if people[index]:
                keys = {"model": model, "bin": index + 1, "at": start}
                yield Statistic("bin_n", keys, people[index])
                observed = partial(pooled.observed_risk, label == index)
                yield attempt("bin_observed_risk", keys, observed, PROPORTION, pooled.design)


def _by_tenth(model: str, risk: Floats, outcome: Outcome) -> Statistics:
    test = "greenwood_nam_dagostino" if isinstance(outcome, Censored) else "hosmer_lemeshow"
    tenth = _tenths(risk, outcome.weight)
    bins = int(tenth.max()) + 1
    people = sum_by(tenth, outcome.weight, bins)
    expected = sum_by(tenth, outcome.weight * risk, bins)
    pooled, label = outcome.pooled(tenth, bins)
    for index in range(bins):
        keys = {"model": model, "bin": index + 1}
        yield Statistic("bin_n", keys, people[index])
        yield Statistic("bin_mean_risk", keys, expected[index] / people[index])
        observed = partial(pooled.observed_risk, label == index)
        yield attempt("bin_observed_risk", keys, observed, PROPORTION, pooled.design)
    merged = tenth if _is_binomial(outcome) else _merged(tenth, outcome)
    yield misfit(test, {"model": model}, risk, outcome, merged, range(int(merged.max()) + 1))


def misfit(
    measure: str,
    keys: Mapping[str, Any],
    risk: Floats,
    outcome: Outcome,
    label: Ints,
    groups: Iterable[int],
) -> Statistic | Omission:
    """Σ (observed - mean risk)² / variance over groups, with one degree of freedom for each.

    None is taken off, as the risks were not fitted here. The variance is binomial (Hosmer and
    Lemeshow) or Greenwood's; in a sampled design it is the design's covariance of all the groups.
    """
    size = int(label.max()) + 1
    people, expected = (sum_by(label, outcome.weight * x, size) for x in (1.0, risk))
    binomial, supported = _is_binomial(outcome), _has_variance(_known_counts(label, outcome))
    pooled, label = outcome.pooled(label, size)
    gaps, variances, influences = [], [], []
    for group in groups:
        predicted = expected[group] / people[group]
        if not (0 < predicted < 1 if binomial else supported[group]):
            continue
        try:
            observed = pooled.observed_risk(label == group)
        except Undefined:
            continue
        gaps.append(observed.value - predicted)
        if binomial:
            variances.append(predicted * (1 - predicted) / people[group])
        elif outcome.design.is_simple:
            variances.append(pooled.design.se(observed.influence) ** 2)
        else:
            influences.append((observed - mean(risk, outcome.weight * (label == group))).influence)
    if not gaps:
        return Omission(measure, keys, "no group is large enough to test")
    covariance = (
        outcome.design.covariance(np.column_stack(influences)) if influences else np.diag(variances)
    )
    statistic = np.array(gaps) @ np.linalg.pinv(covariance, hermitian=True) @ np.array(gaps)
    return Statistic(measure, keys, float(statistic), df=len(gaps))


def _is_binomial(outcome: Outcome) -> bool:
    return outcome.design.is_simple and not isinstance(outcome, Censored)


def _tenths(risk: Floats, weight: Floats) -> Ints:
    """Tenths of the people by risk. Equal risks stay together, so there may be fewer groups."""
    tops = np.unique(quantiles(risk, weight, np.arange(1, 10) / 10))
    return np.searchsorted(tops, risk)


def _known_counts(label: Ints, outcome: Outcome) -> Floats:
    """The non-cases and cases seen in each group."""
    seen = outcome.design.sampled * outcome.known
    return sum_by(2 * label + outcome.case, seen, 2 * int(label.max()) + 2).reshape(-1, 2)


def _has_variance(counts: Floats) -> Any:
    return counts.min(axis=-1) >= _FEWEST_FOR_A_VARIANCE


def _merged(label: Ints, outcome: Outcome) -> Ints:
    """Join neighbouring groups until each has enough cases and non-cases."""
    groups, closed, held = [], 0, np.zeros(2)
    for counts in _known_counts(label, outcome):
        groups.append(closed)
        held += counts
        if _has_variance(held):
            closed, held = closed + 1, np.zeros(2)
    return np.minimum(groups, max(closed - 1, 0))[label]
