"""How the groups of a column differ: each less the first, and the trend if they are in order."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from riskwise.errors import Undefined
from riskwise.inference.arrays import Floats, Ints
from riskwise.inference.design import Design
from riskwise.inference.estimate import Estimate
from riskwise.inference.policy import Findings, Known, Omission, Statistic, Statistics
from riskwise.measures.catalogue import MEASURES, per_pair
from riskwise.validation.estimands import Estimand
from riskwise.validation.estimates import every_task
from riskwise.validation.groupings import Split
from riskwise.validation.performance import Performance
from riskwise.validation.plan import Plan
from riskwise.validation.predictions import Predictions, Sample
from riskwise.validation.subgroups import BETWEEN_GROUPS, BIASED, COMPARED, TREND


class _InGroup(NamedTuple):
    """Of independent groups, a standard error is all that is kept of the influence."""

    group: str
    rows: Ints
    estimate: Estimate
    se: float | None
    size: float  # to which its precision is proportional, whatever its own luck


def between_groups(whole: Performance) -> Findings:
    """Among the groups that are large enough to be shown."""
    shown = [part for part in whole.groups if not part.withheld]

    def compute(predictions: Predictions) -> Statistics:
        for entry in MEASURES.values() if shown[1:] else ():
            if entry.lower_limit and whole.plan.wants(entry.name):
                yield Omission(entry.name, {}, BIASED)
        for split in predictions.splits(whole.plan):
            if len(parts := [part for part in shown if part.group in split.rows]) > 1:
                yield from _within(split, parts, predictions)

    return whole.replicates.combine(compute, whole.sample.outcome.freedom)


def _within(split: Split, parts: Sequence[Performance], predictions: Predictions) -> Statistics:
    plan, design = parts[0].plan, predictions.cohort.design
    trended = (plan.measures or COMPARED) if split.positions else ()
    first: dict[Estimand, _InGroup] = {}
    in_order = defaultdict(list)
    for part in parts:
        sample, name = part.sample_of(predictions), str(part.group)
        for estimand, estimate, share in _estimates(plan, sample):
            size = share * sample.outcome.effective_size
            found = _InGroup(name, split.rows[name], estimate, None, size)
            if type(design) is Design:
                se = sample.outcome.design.se(estimate.influence)
                found = found._replace(estimate=replace(estimate, influence=np.empty(0)), se=se)
            if estimand.measure in trended and size > 0:
                in_order[estimand].append(found)
            if part is parts[0]:
                first[estimand] = found
            elif base := first.get(estimand):
                keys = {"group": name, "versus_group": base.group, "variant": BETWEEN_GROUPS}
                gap = _contrast(estimand, keys, design, [found, base], np.array([1.0, -1.0]))
                yield replace(gap, step=max(estimate.step, base.estimate.step))
    for estimand, groups in in_order.items():
        if groups[1:]:
            keys = {"term": split.column, "variant": TREND}
            yield _contrast(estimand, keys, design, groups, _slope(split, groups))


def _slope(split: Split, groups: Sequence[_InGroup]) -> Floats:
    """The coefficients that give the weighted least-squares slope on the groups' positions."""
    x, size = np.array([(split.positions[one.group], one.size) for one in groups]).T
    x = x - np.average(x, weights=size)
    coefficients: Floats = size * x / (size @ x**2)
    return coefficients


def _contrast(
    estimand: Estimand,
    keys: dict[str, Any],
    design: Design,
    groups: Sequence[_InGroup],
    coefficients: Floats,
) -> Statistic:
    values, steps = np.array([(one.estimate.value, one.estimate.step) for one in groups]).T
    errors = np.array([one.se or 0.0 for one in groups])
    return Statistic(
        estimand.measure,
        estimand.keys | keys,
        float(coefficients @ values),
        step=float(np.abs(coefficients * steps).max()),
        se=partial(_joint_se, design, groups, coefficients)
        if groups[0].se is None
        else Known(math.hypot(*coefficients * errors)),
        tested=True,
        basis="difference",
    )


def _joint_se(design: Design, groups: Sequence[_InGroup], coefficients: Floats) -> float:
    """The whole sample's design allows for clusters and strata that the groups share."""
    influence = np.zeros(design.weight.size)
    for one, coefficient in zip(groups, coefficients, strict=True):
        influence[one.rows] = coefficient * one.estimate.influence
    return design.se(influence)


def _estimates(plan: Plan, sample: Sample) -> Iterator[tuple[Estimand, Estimate, float]]:
    """Each with the share of people that it is an average over, such as the cases.

    What a group does not define is passed over: its own notes say why.
    """
    if plan.wants("observed_risk"):
        with suppress(Undefined):
            yield Estimand("observed_risk"), sample.outcome.risk, 1.0
    for task in every_task(plan, sample):
        entry, found, shares = task.measure, {}, {}
        for own, subject in () if entry.lower_limit else task.subjects.items():
            with suppress(Undefined):
                estimate = entry.compute(subject, *own.levels)
                shares[own], found[own] = (entry.denominator or per_pair)(subject), estimate
                if own not in task.borrowed:
                    yield own, estimate, shares[own]
        for one, other in task.pairs:
            if one in found and other in found:
                yield one.less(other), found[one] - found[other], shares[one]
