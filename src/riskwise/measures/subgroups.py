"""Differences between groups, and random-effects pooling across centres."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from riskwise.errors import Undefined
from riskwise.inference.arrays import Ints
from riskwise.inference.estimate import Estimate
from riskwise.inference.intervals import REAL
from riskwise.inference.logistic import expit, logit
from riskwise.inference.random_effects import random_effects
from riskwise.measures.assessment import Assessment
from riskwise.measures.catalogue import MEASURES
from riskwise.measures.findings import Finding, Findings, Key, Panel
from riskwise.measures.judges import Answer
from riskwise.measures.plan import Plan
from riskwise.measures.subjects import Group, Scored
from riskwise.rows import Row

OF_MODELS = ("oe_ratio", "calibration_slope", "auc", "scaled_brier")
AT_THRESHOLDS = ("sensitivity", "false_positive_rate", "net_benefit")
COMPARED = ("observed_risk", *OF_MODELS, *AT_THRESHOLDS)

BETWEEN_GROUPS, POOLED, NEW_CENTRE = "between-groups", "pooled", "new-centre"
FEWEST_CENTRES = 3


def between_groups(plan: Plan, panel: Panel) -> Findings:
    """Each later group less the first. The whole sample's design allows for shared clusters."""

    def in_whole(rows: Ints, estimate: Estimate) -> Estimate:
        influence = np.zeros(panel.outcome.case.size)
        influence[rows] = estimate.influence
        return Estimate(estimate.value, influence, estimate.step)

    (first, (first_rows, first_panel)), *others = panel.groups.items()
    reference = dict(_estimates(plan, first_panel))
    for group, (rows, part) in others:
        for key, estimate in _estimates(plan, part):
            if key in reference:
                gap = in_whole(rows, estimate) - in_whole(first_rows, reference[key])
                keys = dict(key, group=group, versus_group=first, variant=BETWEEN_GROUPS)
                yield Finding.of(
                    keys.pop("measure"), keys, gap, REAL, panel.outcome.design, tested=True
                )


def _estimates(plan: Plan, panel: Panel) -> Iterator[tuple[Key, Estimate]]:
    outcome = panel.outcome
    tasks: dict[Key, Callable[[], Estimate]] = {
        (("measure", "observed_risk"),): lambda: outcome.risk
    }
    for model, risk in panel.risks.items():
        for name in OF_MODELS:
            key: Key = (("measure", name), ("model", model))
            tasks[key] = partial(MEASURES[name].compute, Scored(risk, outcome))
        for threshold in plan.thresholds:
            treated = Group(risk >= threshold, outcome)
            for name in AT_THRESHOLDS:
                key = (("measure", name), ("model", model), ("threshold", threshold))
                tasks[key] = partial(MEASURES[name].compute, treated, threshold)
    for key, compute in tasks.items():
        try:
            if plan.wants(key[0][1]):
                yield key, compute()
        except Undefined:
            continue  # the group's own notes say why


def pooled_over_centres(whole: Assessment, parts: Iterable[Assessment]) -> Answer:
    return Answer(list(_pooled_rows(parts)), [])


def _pooled_rows(parts: Iterable[Assessment]) -> Iterator[Row]:
    """The average centre, and the range in which a new centre's true figure should lie.

    Proportions are pooled as log odds and ratios as logs (Snell et al. 2018).
    """
    alike = defaultdict(list)
    for row in (row for part in parts for row in part.rows):
        if row.measure in COMPARED and row.se:
            alike[replace(row, group=None).key].append(row)
    for centres in alike.values():
        link, slope, back = _scale_of(centres[0])
        values, errors = np.array([(row.estimate, row.se) for row in centres]).T
        with np.errstate(divide="ignore"):
            values, errors = link(values), errors * slope(values)
        usable = np.isfinite(values)
        if usable.sum() < FEWEST_CENTRES:
            continue
        found = random_effects(values[usable], errors[usable])
        mean = float(back(found.mean))
        row = replace(centres[0], group=None, estimate=mean, se=None, p=None)
        lower, upper = map(float, back(found.confidence))
        se = float(found.se / slope(mean))
        yield replace(
            row, variant=POOLED, se=se, lower=lower, upper=upper, df=int(usable.sum()) - 1
        )
        lower, upper = map(float, back(found.prediction))
        yield replace(row, variant=NEW_CENTRE, lower=lower, upper=upper)


def _scale_of(row: Row) -> tuple[Callable[[Any], Any], ...]:
    """A link, its derivative and its inverse."""
    if row.versus is None and row.measure == "oe_ratio":
        return np.log, np.reciprocal, np.exp
    if row.versus is None and row.measure in ("observed_risk", "auc", *AT_THRESHOLDS[:2]):
        return logit, lambda p: 1 / (p * (1 - p)), expit
    return np.asarray, np.ones_like, np.asarray
