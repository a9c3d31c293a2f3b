"""Statistics from each of several imputed data sets, pooled by Rubin's rules."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import fmean

import numpy as np

from riskwise.inference.policy import (
    DegreesOfFreedom,
    Findings,
    Key,
    Known,
    Omission,
    Statistic,
    as_row,
    of_small_count,
    with_interval,
)
from riskwise.inference.random_effects import PoolingScale
from riskwise.inference.rubin import combine, combine_tests
from riskwise.rows import Row


def pool_imputations(
    imputations: Iterable[Iterable[Statistic | Omission]], complete: DegreesOfFreedom
) -> Findings:
    """A figure must exist in every imputation: those in which it does are no random sample.

    `complete` is what data without gaps would have, and must be finite.
    """
    alike: dict[Key, list[Statistic]] = defaultdict(list)
    omissions: dict[Key, Omission] = {}
    total = 0
    for statistics in imputations:
        total += 1
        for found in statistics:
            if isinstance(found, Omission):
                omissions[found.key] = found
            else:
                alike[found.key].append(found.settled(complete.of(found.basis)))
    rows = []
    for key, group in alike.items():
        if len(group) == total:
            basis = "difference" if group[0].basis == "difference" else "sandwich"
            row = _pooled(group, complete.of(basis, many=math.inf))
            pooled = replace(group[0], value=row.estimate)
            rows.append(of_small_count(pooled, row.se or 0.0, complete) or row)
        else:
            omissions[key] = Omission(key[0], group[0].keys, "not every imputation defines it")
    return Findings(rows, list(omissions.values()))


def _pooled(alike: Sequence[Statistic], complete_df: float) -> Row:
    first, values = alike[0], np.array([found.value for found in alike], dtype=float)
    if first.df:
        statistic, terms, tail = combine_tests(values, np.array([found.df for found in alike]))
        return Row(measure=first.measure, estimate=statistic, df=terms, p=tail, **first.keys)
    if not any(found.se for found in alike):
        return as_row(replace(first, value=fmean(values)))

    errors = np.array([found.se() if found.se else 0.0 for found in alike])
    inside = first.scale.low < values.min() and values.max() < first.scale.high
    on = PoolingScale.suiting(first.scale) if first.linked and inside else PoolingScale()
    combined = combine(on.of(values), errors / on.slope(values), complete_df)
    value, df = float(on.back(combined.value)), float(combined.df)
    pooled = replace(first, value=value, step=fmean(found.step for found in alike))
    if first.bounds:
        distances = np.array([np.subtract(f.bounds(math.inf), f.value) for f in alike if f.bounds])
        below, above = combined.reach(distances)
        pooled = replace(
            pooled, bounds=Known((first.scale.clip(value - below), first.scale.clip(value + above)))
        )
    return with_interval(pooled, float(combined.se * on.slope(value)), df)
