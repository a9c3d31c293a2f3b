"""Every measure of every model in a plan, with the differences between models."""

import math
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import chain, groupby, product
from typing import Any, NamedTuple

import numpy as np

from riskwise.errors import Undefined
from riskwise.inference.arrays import Bools, Ints, edges_passed
from riskwise.inference.design import Design
from riskwise.inference.estimate import Estimate
from riskwise.inference.intervals import PROPORTION, Bounds, Scale, satterthwaite, student_factor
from riskwise.inference.policy import Omission, Statistic, Statistics, attempt
from riskwise.inference.precision import double_precision, is_lost_to_rounding
from riskwise.measures.catalogue import MEASURES, Measure
from riskwise.measures.subjects import Group, Scored
from riskwise.outcomes.outcome import Everyone, Outcome
from riskwise.outcomes.totals import as_totals, repays_totals
from riskwise.runtime.threads import threaded
from riskwise.validation import reclassification, risk_groups
from riskwise.validation.estimands import Estimand
from riskwise.validation.plan import Cut, Plan
from riskwise.validation.predictions import Sample, finished, gathered

TREAT_ALL = "treat all"
_POOLED_TOGETHER = 4  # cuts; more would leave too few people alike
_TOTALLED_TOGETHER = 200  # cuts of all models, whose covariance grows as their square


class Task(NamedTuple):
    """One measure of several models, or of several cuts, with the differences between them."""

    subjects: Mapping[Estimand, Any]  # each one's `Scored` or `Group`
    pairs: Sequence[tuple[Estimand, Estimand]] = ()  # the second comes earlier in `subjects`
    borrowed: Container[Estimand] = ()  # here only for a difference: another task gives them

    @property
    def measure(self) -> Measure:
        return MEASURES[next(iter(self.subjects)).measure]


def estimates(plan: Plan, sample: Sample) -> Statistics:
    """The figures that depend on how the models were fitted."""
    rows = sample.outcome.case.size
    for task in of_whole_models(plan, sample):
        in_threads = partial(threaded, rows=rows, bulky=task.measure.bulky)
        compared = _compared(task, sample.outcome.design, in_threads)
        if task.measure.weighs_censoring or sample.unweighted is None:
            yield from compared
            continue
        if (key := (*task.subjects, *task.pairs)) not in sample.unweighted:
            sample.unweighted[key] = finished(compared)
        yield from sample.unweighted[key]
    yield from at_cuts(plan, sample)
    yield from reclassification.indices(plan, sample)


def overall(plan: Plan, sample: Sample) -> Statistics:
    outcome = sample.outcome
    if plan.wants("n"):
        yield Statistic("n", {}, outcome.design.people)
    if plan.wants("observed_risk"):
        yield attempt("observed_risk", {}, lambda: outcome.risk, PROPORTION, outcome.design)


def treating_all(plan: Plan, sample: Sample) -> Statistics:
    names = [name for name in ("net_benefit", "relative_utility") if plan.wants(name)]
    if not (names and plan.thresholds):
        return
    outcome = Everyone(sample.outcome)
    everyone = Group(np.ones(outcome.case.size, dtype=bool), outcome)
    for threshold, name in product(plan.thresholds, names):
        task = Task({Estimand(name, TREAT_ALL, threshold=threshold): everyone})
        yield from _compared(task, outcome.design)


def tables(plan: Plan, sample: Sample) -> Statistics:
    """The figures that describe the sample at hand."""
    parts = risk_groups.by_tenth, risk_groups.by_level, reclassification.tables
    cells = chain.from_iterable(part(plan, sample) for part in parts)
    return chain(
        treating_all(plan, sample), (found for found in cells if plan.wants(found.measure))
    )


def of_whole_models(plan: Plan, sample: Sample) -> Iterator[Task]:
    wanted = (m for m in MEASURES.values() if m.topic != "decisions" and plan.wants(m.name))

    def shares_work(entry: Measure) -> tuple[str, bool, bool]:
        by_pairs = entry.needs_time and entry.topic == "discrimination"
        return entry.topic, by_pairs, entry.between_people and bool(sample.aligned)

    plain = {model: sample.scored(risk) for model, risk in sample.risks.items()}
    on_one_scale = {m: sample.scored(risk) for m, risk in sample.comparable.items()}
    pairs = plan.pairs(plain)
    for (*_, aligned), entries in groupby(wanted, shares_work):
        for one in (*plain.values(), *on_one_scale.values()):
            one.let_go()
        scored = on_one_scale if aligned else plain
        for entry in entries:
            models = [model for model in scored if plan.gives(entry.name, model)]
            rates: Sequence[float | None] = plan.rates[entry.at] if entry.at else [None]
            for rate in rates if models else ():
                of = {model: Estimand(entry.name, model, at=rate) for model in models}
                yield Task(
                    {of[model]: scored[model] for model in models},
                    [(of[a], of[b]) for a, b in pairs if a in of and b in of],
                )


def compared_cuts(
    plan: Plan, pairs: Container[tuple[str, str]], cuts: Iterable[Cut]
) -> list[tuple[Cut, Cut]]:
    """Two scores with the same cuts are compared at each; any others, at every pair of cuts."""

    def matched(one: Cut, other: Cut) -> bool:
        if one.at is None or other.at is None:
            return True
        return one.at == other.at or plan.scores[one.model].cuts != plan.scores[other.model].cuts

    return [
        (a, b) for a, b in product(cuts, repeat=2) if (a.model, b.model) in pairs and matched(a, b)
    ]


def at_one_threshold(
    plan: Plan, pairs: Container[tuple[str, str]], treated: Mapping[Cut, Group]
) -> Iterator[Task]:
    rivals, threshold = compared_cuts(plan, pairs, treated), next(iter(treated)).threshold
    for entry in MEASURES.values():
        if entry.topic != "decisions" or (entry.needs_risks and not threshold):
            continue
        if plan.wants(entry.name):
            of = {cut: Estimand.at_cut(entry.name, cut) for cut in treated}
            borrowed = {one for one in of.values() if one.threshold != threshold}
            yield Task(
                {of[cut]: group for cut, group in treated.items()},
                [(of[a], of[b]) for a, b in rivals if not {of[a], of[b]} <= borrowed],
                borrowed,
            )


def every_task(
    plan: Plan, sample: Sample, group: Callable[[Bools, Outcome], Group] = Group
) -> Iterator[Task]:
    """On the sample's own rows, so that each estimate's influence is on those."""
    yield from of_whole_models(plan, sample)
    for cuts in plan.cuts(sample.risks):
        treated = {c: group(sample.risks[c.model] >= c.start, sample.outcome) for c in cuts}
        yield from at_one_threshold(plan, plan.pairs(sample.risks), treated)


def at_cuts(plan: Plan, sample: Sample) -> Statistics:
    wanted = plan.wants(*(m.name for m in MEASURES.values() if m.topic == "decisions"))
    sets = plan.cuts(sample.risks) if wanted else []
    step = _POOLED_TOGETHER
    if repays_totals(sample.outcome, sum(map(len, sets))):
        step = max(_TOTALLED_TOGETHER // len(sets[-1]), 1)
    runs = (sets[first : first + step] for first in range(0, len(sets), step))
    return gathered(partial(_at_few_cuts, plan, sample), runs, sample)


def _alike(outcome: Outcome, passed: list[Ints], shape: list[int]) -> list[tuple[Outcome, Ints]]:
    """For each model: an outcome in as few rows as may be, and how many cuts each has passed."""
    if repays_totals(outcome, sum(shape)):
        return as_totals(outcome, passed)
    if math.prod(shape) < outcome.case.size:
        label = passed[0].astype(np.min_scalar_type(math.prod(shape)))
        for count, size in zip(passed[1:], shape[1:], strict=True):
            label *= size
            label += count.astype(label.dtype, copy=False)
        pooled, label = outcome.pooled(label, math.prod(shape))
        if pooled is not outcome:
            return [(pooled, count) for count in np.unravel_index(label, shape)]
    return [(outcome, count) for count in passed]


def _at_few_cuts(plan: Plan, sample: Sample, sets: Sequence[Sequence[Cut]]) -> Statistics:
    """People are alike here if each model puts them past as many of these cuts."""
    starts: dict[str, list[float]] = {}
    for model, start in sorted({(cut.model, cut.start) for cut in chain(*sets)}):
        starts.setdefault(model, []).append(start)
    alike = _alike(
        sample.outcome,
        [edges_passed(own, sample.risks[model], np.uint8) for model, own in starts.items()],
        [len(own) + 1 for own in starts.values()],
    )
    pairs, by_model = plan.pairs(sample.risks), dict(zip(starts, alike, strict=True))

    @lru_cache(maxsize=len(sets[-1]))  # a score's cut treats the same people at every threshold
    def above(model: str, start: float) -> Group:
        outcome, passed = by_model[model]
        return Group(passed > starts[model].index(start), outcome)

    for cuts in sets:
        for task in at_one_threshold(plan, pairs, {c: above(c.model, c.start) for c in cuts}):
            yield from _compared(task, alike[0][0].design)


def _compared(
    task: Task, design: Design, each: Callable[..., Iterable[Estimate | Undefined]] = map
) -> Statistics:
    """One measure of each subject, and its difference in each pair."""
    measure, subjects, levels = task.measure, task.subjects, next(iter(task.subjects)).levels

    def compute(subject: Any) -> Estimate | Undefined:
        try:
            return measure.compute(subject, *levels)
        except Undefined as reason:
            return reason.with_traceback(None)

    scale = measure.scale_at(next(iter(levels), math.nan))
    # Shares of people are pooled as they are, so that those of a table or a curve still add up.
    linked = not (levels or measure.lower_limit or measure.heavy_tailed)
    references: dict[Estimand, tuple[Estimate, Statistic]] = {}
    for (own, subject), estimate in zip(
        subjects.items(), each(compute, subjects.values()), strict=True
    ):
        if isinstance(estimate, Undefined):
            if own not in task.borrowed:
                yield Omission(measure.name, own.keys, str(estimate))
            continue
        found = Statistic.of(measure.name, own.keys, estimate, scale, design, linked=linked)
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
        if own not in task.borrowed:
            yield found
        if any(own == other for _, other in task.pairs):
            references[own] = estimate, found
        for other, reference in references.items():
            if (own, other) not in task.pairs:
                continue
            pair, gap = own.less(other).keys, estimate - reference[0]
            if isinstance(subject, Scored) and is_lost_to_rounding(
                gap.influence, estimate.influence
            ):
                gap = _precise_difference(measure, subject, subjects[other], levels)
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


def _precise_difference(
    measure: Measure, one: Scored, other: Scored, levels: Sequence[float]
) -> Estimate:
    with double_precision():
        first, second = (measure.compute(each.afresh(), *levels) for each in (one, other))
    return first - second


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
