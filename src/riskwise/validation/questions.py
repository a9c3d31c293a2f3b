"""Every measure of every model in a plan, with the differences between models."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial, reduce
from itertools import chain, groupby
from typing import Any

import numpy as np

from riskwise.errors import Undefined
from riskwise.inference.design import Design
from riskwise.inference.estimate import Estimate
from riskwise.inference.intervals import PROPORTION, Bounds, Scale, satterthwaite, student_factor
from riskwise.inference.policy import Omission, Statistic, Statistics, attempt
from riskwise.measures.catalogue import MEASURES, Measure
from riskwise.measures.subjects import Group, Scored
from riskwise.outcomes.outcome import Censored
from riskwise.runtime.threads import threaded
from riskwise.validation import reclassification, risk_groups
from riskwise.validation.findings import Panel, gathered
from riskwise.validation.plan import Plan

Pairs = Sequence[tuple[str, str]]  # a model, and an earlier one to subtract from it
TREAT_ALL = "treat all"
_POOLED_TOGETHER = 4  # thresholds; more would leave too few people alike
NAMES = ("n", "observed_risk", *MEASURES, *risk_groups.NAMES, *reclassification.NAMES)


def everything(plan: Plan, panel: Panel) -> Statistics:
    outcome = panel.outcome
    if plan.wants("n"):
        yield Statistic("n", {}, outcome.design.people)
    if plan.wants("observed_risk"):
        yield attempt("observed_risk", {}, lambda: outcome.risk, PROPORTION, outcome.design)
    yield from of_whole_models(plan, panel)
    yield from at_thresholds(plan, panel)
    for found in chain(risk_groups.findings(plan, panel), reclassification.findings(plan, panel)):
        if plan.wants(found.measure):
            yield found


def of_whole_models(plan: Plan, panel: Panel) -> Statistics:
    rates = {None: [None], "fpr": plan.at_fpr, "sensitivity": plan.at_sensitivity}
    outcome, timed = panel.outcome, isinstance(panel.outcome, Censored)
    in_threads = partial(threaded, rows=outcome.case.size)
    pairs = plan.pairs(panel.risks)
    wanted = _wanted(plan, "calibration", "discrimination", "overall")

    def shared_work(measure: Measure) -> tuple[str, bool]:
        return measure.compute.__module__, panel.risks_for(measure.name) is panel.risks

    for _, (first, *others) in groupby(wanted, shared_work):
        # Afresh for each file of measures, so that what they shared is let go.
        risks = panel.risks_for(first.name)
        subjects = {name: Scored(risk, outcome) for name, risk in risks.items()}
        for measure in (first, *others):
            for rate in rates[measure.at] if timed or not measure.needs_time else ():
                keys = {} if rate is None else {"at": rate}
                yield from _compared(measure, subjects, pairs, keys, outcome.design, in_threads)


def at_thresholds(plan: Plan, panel: Panel) -> Statistics:
    measures = _wanted(plan, "decisions")
    starts = range(0, len(plan.thresholds), _POOLED_TOGETHER) if measures else ()
    runs = (plan.thresholds[start : start + _POOLED_TOGETHER] for start in starts)
    pairs = plan.pairs(panel.risks)
    return gathered(lambda run: _at_few_thresholds(measures, run, pairs, panel), runs, panel)


def _at_few_thresholds(
    measures: list[Measure], thresholds: Sequence[float], pairs: Pairs, panel: Panel
) -> Statistics:
    """People are alike here if each model puts them past as many of these thresholds."""
    outcome, shape = panel.outcome, (len(thresholds) + 1,) * len(panel.risks)
    passed: list[Any] = [
        reduce(np.add, ((risk >= threshold).view(np.int8) for threshold in thresholds))
        for risk in panel.risks.values()
    ]
    if math.prod(shape) < outcome.case.size:
        label = reduce(lambda label, count: label * np.int32(shape[0]) + count, passed)
        pooled, label = outcome.pooled(label, math.prod(shape))
        if pooled is not outcome:
            outcome, passed = pooled, list(np.unravel_index(label, shape))
    everyone = {TREAT_ALL: Group(np.ones(outcome.case.size, dtype=bool), outcome)}
    for place, threshold in enumerate(thresholds):
        keys = {"threshold": threshold}
        groups = {
            m: Group(count > place, outcome) for m, count in zip(panel.risks, passed, strict=True)
        }
        for measure in measures:
            yield from _compared(measure, groups, pairs, keys, outcome.design)
            if measure.name in ("net_benefit", "relative_utility") and not panel.brief:
                yield from _compared(measure, everyone, (), keys, outcome.design)


def _wanted(plan: Plan, *topics: str) -> list[Measure]:
    return [m for m in MEASURES.values() if m.topic in topics and plan.wants(m.name)]


def _compared(
    measure: Measure,
    subjects: Mapping[str, Any],
    pairs: Pairs,
    keys: Mapping[str, float],
    design: Design,
    each: Callable[..., Iterable[Estimate | Undefined]] = map,
) -> Statistics:
    """One measure of each model, and its difference in each pair."""

    def compute(subject: Any) -> Estimate | Undefined:
        try:
            return measure.compute(subject, *keys.values())
        except Undefined as reason:
            return reason.with_traceback(None)

    scale = measure.scale_at(next(iter(keys.values()), math.nan))
    # Shares of people are pooled as they are, so that those of a table or a curve still add up.
    linked = not (keys or measure.lower_limit or measure.heavy_tailed)
    references: dict[str, tuple[Estimate, Statistic]] = {}
    for (name, subject), estimate in zip(
        subjects.items(), each(compute, subjects.values()), strict=True
    ):
        if isinstance(estimate, Undefined):
            yield Omission(measure.name, {"model": name, **keys}, str(estimate))
            continue
        found = Statistic.of(
            measure.name, {"model": name, **keys}, estimate, scale, design, linked=linked
        )
        if measure.lower_limit:
            limit = partial(measure.lower_limit, subject)
            found = replace(
                found, bounds=cache(partial(_with_lower_limit, found, limit)), method="simulated"
            )
        elif measure.heavy_tailed:
            found = replace(
                found,
                bounds=cache(partial(_with_room, estimate, scale, design)),
                method="satterthwaite",
            )
        yield found
        if any(name == versus for _, versus in pairs):
            references[name] = estimate, found
        for versus, reference in references.items():
            if (name, versus) not in pairs:
                continue
            pair, gap = {"model": name, "versus": versus, **keys}, estimate - reference[0]
            tested = measure.lower_limit is None
            difference = Statistic.of(
                measure.name,
                pair,
                gap,
                scale.of_difference,
                design,
                tested=tested,
                basis="difference" if tested else "sandwich",
            )
            if found.bounds:
                difference = replace(
                    difference,
                    bounds=partial(_recovered, found, reference[1], difference),
                    method="mover",
                )
            yield difference


def _with_lower_limit(
    found: Statistic, limit: Callable[[float, float], float], df: float
) -> Bounds:
    assert found.se
    se = found.se() * student_factor(df)
    return min(limit(found.value, se), found.value), found.scale.interval(found.value, se)[1]


def _with_room(estimate: Estimate, scale: Scale, design: Design, df: float) -> Bounds:
    df = min(satterthwaite(estimate.influence / design.sampled, design.sampled), df)
    return scale.interval(estimate.value, design.se(estimate.influence) * student_factor(df))


def _recovered(new: Statistic, old: Statistic, gap: Statistic, df: float) -> Bounds:
    """A difference's interval from the two lopsided ones (MOVER; Zou and Donner 2008)."""
    assert new.se and old.se and gap.se  # noqa: PT018
    se_new, se_old = new.se(), old.se()
    product = se_new * se_old
    correlation = (se_new**2 + se_old**2 - gap.se() ** 2) / (2 * product) if product else 0.0

    def reach(up: Statistic, down: Statistic) -> float:
        """How far the difference may rise as one distance does and the other falls."""
        assert up.bounds
        assert down.bounds
        rise, fall = up.bounds(df)[1] - up.value, down.value - down.bounds(df)[0]
        # A fall all the way to zero removes bias, which does not cancel as chance does.
        bias = fall * (fall / down.value) ** 2 if fall else 0.0
        fall -= bias
        return bias + math.sqrt(max(rise**2 + fall**2 - 2 * correlation * rise * fall, 0))

    return gap.scale.clip(gap.value - reach(old, new)), gap.scale.clip(gap.value + reach(new, old))
