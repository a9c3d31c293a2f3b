"""How risk is spread in a population, and how many cases a cohort should have had."""

import math
from typing import Any

import numpy as np

from riskwise.data.cohort import Cohort, CohortSpec, read_cohort, read_columns
from riskwise.data.dates import holds_dates
from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats, Ints, quantiles
from riskwise.inference.policy import Known, Statistic, as_row
from riskwise.models.kinds.registry import RegistryModel
from riskwise.models.prediction import span_after
from riskwise.models.risks import Span
from riskwise.outcomes.events import CAUSE
from riskwise.rows import Row
from riskwise.specs import Source

_CENTILES = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)


def risks_between(model: RegistryModel, people: Table, ages: tuple[float, float]) -> Floats:
    if not model.ages[0] <= ages[0] < ages[1] <= model.ages[-1]:
        raise DataError(
            f"--from-age {ages[0]:g} and --to-age {ages[1]:g} must rise, and lie within the "
            f"tables' ages, {model.ages[0]:g} to {model.ages[-1]:g}."
        )
    start, end = (np.full(len(people), age) for age in ages)
    return model.risks(people, Span(start=start, end=end), se=False).value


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


def read_by_age(source: Source, spec: CohortSpec, columns: tuple[str, ...]) -> Cohort:
    table = read_columns(source, spec, columns)
    for name in filter(None, (spec.outcome.entry, spec.outcome.time)):
        if holds_dates(table, name):
            raise DataError(f"Column {name!r} holds dates. Give ages in years, as the rates have.")
    return read_cohort(table, spec, columns)


def validate(model: RegistryModel, cohort: Cohort, horizon: float | None, groups: int) -> list[Row]:
    """Expected cases are the hazard summed over each person's time at risk, so that censoring and
    death need no model. Groups are set at entry, so that they cannot depend on the outcome."""
    table, entry, exit_age = cohort.table, cohort.events.entry, cohort.events.time
    assert entry is not None
    assert exit_age is not None
    case = cohort.events.status == CAUSE
    if horizon:
        span = span_after(entry, horizon, len(table))
        score, end = model.risks(table, span, se=False).value, span.bounds()[1]
        case, exit_age = case & (exit_age <= end), np.minimum(exit_age, end)
    else:
        score = model.relative.predictors(table)(entry) @ model.relative.coefficients
    expected = model.expected_cases(table, Span(start=entry, end=exit_age))
    group = _risk_groups(score, groups)
    rows = []
    for number in (None, *range(1, group.max() + 1)):
        inside = np.full(group.size, True) if number is None else group == number
        counts = int(inside.sum()), int(case[inside].sum()), float(expected[inside].sum())
        rows += _observed_against_expected(*counts, bin=number)
    return rows


def _observed_against_expected(
    people: int, observed: int, expected: float, **keys: Any
) -> list[Row]:
    """Counts and their ratio, with exact Poisson limits (Garwood). `expected` counts as known."""
    from scipy.special import gammaincinv

    lower = float(gammaincinv(observed, 0.025)) if observed else 0.0
    upper = float(gammaincinv(observed + 1, 0.975))

    def seen(measure: str, per: float) -> Row:
        se, bounds = Known(math.sqrt(observed) / per), Known((lower / per, upper / per))
        return as_row(
            Statistic(measure, keys, observed / per, se=se, bounds=bounds, method="garwood")
        )

    return [
        Row(measure="n", estimate=float(people), **keys),
        Row(measure="expected_cases", estimate=expected, **keys),
        seen("observed_cases", 1),
        *([seen("oe_ratio", expected)] if expected else []),
    ]


def _risk_groups(score: Floats, groups: int) -> Ints:
    """Each row's quantile group, from 1. Ties stay together, so there may be fewer groups."""
    score = score.round(12)
    cuts = quantiles(score, np.ones(score.size), np.arange(1, groups) / groups)
    return np.unique(np.searchsorted(cuts, score), return_inverse=True)[1] + 1
