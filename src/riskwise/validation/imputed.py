"""The judge of given risks in multiply imputed data."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

import numpy as np

from riskwise.inference.arrays import Floats
from riskwise.inference.intervals import POSITIVE, PROPORTION, Bounds, Z, normal_p
from riskwise.inference.links import expit, logit
from riskwise.inference.rubin import Combined, combine, combine_tests
from riskwise.measures.catalogue import MEASURES
from riskwise.rows import Row
from riskwise.runtime.progress import tracked
from riskwise.validation.findings import Finding, Key, Omission, Panel, Question
from riskwise.validation.judges import Answer
from riskwise.validation.refitted import Panels


@dataclass(frozen=True, eq=False)
class Imputed:
    """Rubin's rules over one panel for each imputation."""

    imputations: Panels

    @cached_property
    def panel(self) -> Panel:
        return next(iter(self.imputations()))

    def answer(self, question: Question) -> Answer:
        outcome = self.panel.outcome
        df = max(min(outcome.design.df, outcome.design.people - 1, outcome.weights_df), 1)
        own_df = max(min(df, outcome.fewer_of_cases_and_noncases - 1), 1)
        return pool(map(question, tracked(self.imputations(), "Imputations")), df, own_df)


def pool(imputations: Iterable[Iterable[Finding | Omission]], df: float, own_df: float) -> Answer:
    """A figure must exist in every imputation: those in which it does are no random sample.

    Complete data would have `df` for a figure that is tested, and `own_df` for any other.
    """
    alike: dict[Key, list[Finding]] = defaultdict(list)
    omissions: dict[Key, Omission] = {}
    total = 0
    for findings in imputations:
        total += 1
        for found in findings:
            if isinstance(found, Omission):
                omissions[found.key] = found
            else:
                alike[found.key].append(found.settled())
    rows = []
    for key, group in alike.items():
        if len(group) == total:
            rows.append(_pooled(group, df if group[0].tested else own_df))
        else:
            omissions[key] = Omission(key[0], group[0].keys, "not every imputation defines it")
    return Answer(rows, list(omissions.values()))


def _pooled(alike: Sequence[Finding], complete_df: float) -> Row:
    first, values = alike[0], np.array([found.value for found in alike], dtype=float)
    row = Row(measure=first.measure, estimate=first.scale.clip(fmean(values)), **first.keys)
    if first.df:
        statistic, df, tail = combine_tests(values, np.array([found.df for found in alike]))
        return replace(row, estimate=statistic, df=df, p=tail)
    if not any(found.se for found in alike):
        return row

    errors = np.array([found.se() if found.se else 0.0 for found in alike])
    value, se, combined = _on_its_scale(first, values, errors, complete_df)
    step, stretch = fmean(found.step for found in alike), float(combined.quantile) / Z
    lower, upper = (
        _widened(alike, combined)
        if first.bounds
        else first.scale.interval(value, stretch * se, step)
    )
    spread = math.hypot(se, step / stretch)
    p = normal_p(value, spread, float(combined.df)) if first.tested else None
    return replace(row, estimate=first.scale.clip(value), se=se, lower=lower, upper=upper, p=p)


def _on_its_scale(
    first: Finding, values: Floats, errors: Floats, complete_df: float
) -> tuple[float, float, Combined]:
    """The pooled value and SE. A summary such as O/E or the AUC is pooled as a log or log odds.

    Shares of people are pooled as they are, so that those of a table or a curve still add up.
    """
    entry, scale = MEASURES.get(first.measure), first.scale
    summary = entry and entry.topic != "decisions" and not entry.at and not first.bounds
    if summary and scale.low < values.min() and values.max() < scale.high:
        if scale == POSITIVE:
            logs = combine(np.log(values), errors / values, complete_df)
            value = math.exp(logs.value)
            return value, float(logs.se) * value, logs
        if scale == PROPORTION:
            log_odds = combine(logit(values), errors / (values * (1 - values)), complete_df)
            value = float(expit(log_odds.value))
            return value, float(log_odds.se) * value * (1 - value), log_odds
    plain = combine(values, errors, complete_df)
    return float(plain.value), float(plain.se), plain


def _widened(alike: Sequence[Finding], combined: Combined) -> Bounds:
    """For a measure that has limits of its own."""
    distances = np.array([np.subtract(f.bounds(), f.value) for f in alike if f.bounds])
    reach = combined.reach(distances)
    clip = alike[0].scale.clip
    return clip(combined.value - reach[0]), clip(combined.value + reach[1])
