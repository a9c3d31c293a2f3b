"""Every measure of every model in a plan, with the differences between models."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial, reduce
from itertools import chain, groupby, product
from typing import Any, NamedTuple

import numpy as np

from riskwise.errors import Undefined
from riskwise.inference.arrays import Bools
from riskwise.inference.design import Design
from riskwise.inference.estimate import Estimate
from riskwise.inference.intervals import PROPORTION, Bounds, Scale, satterthwaite, student_factor
from riskwise.inference.policy import Omission, Statistic, Statistics, attempt
from riskwise.measures.catalogue import MEASURES, Measure
from riskwise.measures.subjects import Group, Scored
from riskwise.outcomes.outcome import Outcome
from riskwise.rows import Row
from riskwise.runtime.threads import threaded
from riskwise.validation import reclassification, risk_groups
from riskwise.validation.plan import Cut, Plan
from riskwise.validation.predictions import Sample, gathered

TREAT_ALL = "treat all"
_POOLED_TOGETHER = 4  # cuts; more would leave too few people alike


class Estimand(NamedTuple):
    """What is estimated, in whichever group."""

    measure: str
    model: str | None = None
    versus: str | None = None
    threshold: float | None = None
    at: float | None = None
    bin: int | None = None

    @classmethod
    def of(cls, row: Row) -> "Estimand":
        return cls(row.measure, row.model, row.versus, row.threshold, row.at, row.bin)

    @property
    def keys(self) -> dict[str, Any]:
        named = zip(self._fields[1:], self[1:], strict=True)
        return {name: value for name, value in named if value is not None}

    @property
    def levels(self) -> list[float]:
        """The threshold or rate, if the measure takes one. A score's cut may have no threshold."""
        return [math.nan] if self.bin else [x for x in (self.threshold, self.at) if x is not None]


Task = tuple[Estimand, Mapping[str, Any]]  # with no model, and each model's `Scored` or `Group`


def estimates(plan: Plan, sample: Sample) -> Statistics:
    """The figures that depend on how the models were fitted."""
    in_threads = partial(threaded, rows=sample.outcome.case.size)
    for task in of_whole_models(plan, sample):
        yield from _compared(task, plan.pairs(sample.risks), sample.outcome.design, in_threads)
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
    outcome, _ = sample.outcome.pooled(np.zeros(sample.outcome.case.size, np.intp), 1)
    everyone = {TREAT_ALL: Group(np.ones(outcome.case.size, dtype=bool), outcome)}
    for threshold, name in product(plan.thresholds, names):
        yield from _compared((Estimand(name, threshold=threshold), everyone), (), outcome.design)


def tables(plan: Plan, sample: Sample) -> Statistics:
    """The figures that describe the sample at hand."""
    cells = chain(risk_groups.by_tenth(plan, sample), reclassification.tables(plan, sample))
    return chain(
        treating_all(plan, sample), (found for found in cells if plan.wants(found.measure))
    )


def of_whole_models(plan: Plan, sample: Sample) -> Iterator[Task]:
    wanted = (m for m in MEASURES.values() if m.topic != "decisions" and plan.wants(m.name))

    def shares_work(entry: Measure) -> tuple[str, bool, bool]:
        return entry.topic, entry.needs_time, entry.between_people and bool(sample.aligned)

    for (*_, aligned), entries in groupby(wanted, shares_work):
        # Afresh for each, so that what the last measures shared is let go.
        risks = sample.comparable if aligned else sample.risks
        scored = {model: Scored(risk, sample.outcome) for model, risk in risks.items()}
        for entry in entries:
            for rate in plan.rates[entry.at] if entry.at else [None]:
                yield Estimand(entry.name, at=rate), scored


def at_one_cut(plan: Plan, cut: Cut, treated: Mapping[str, Group]) -> Iterator[Task]:
    for entry in MEASURES.values():
        if entry.topic == "decisions" and plan.wants(entry.name):
            yield Estimand(entry.name, **cut.keys), treated


def every_task(
    plan: Plan, sample: Sample, group: Callable[[Bools, Outcome], Group] = Group
) -> Iterator[Task]:
    """On the sample's own rows, so that each estimate's influence is on those."""
    yield from of_whole_models(plan, sample)
    for cut in plan.cuts:
        treated = {m: group(risk >= cut.at, sample.outcome) for m, risk in sample.risks.items()}
        yield from at_one_cut(plan, cut, treated)


def at_cuts(plan: Plan, sample: Sample) -> Statistics:
    wanted = plan.wants(*(m.name for m in MEASURES.values() if m.topic == "decisions"))
    cuts = plan.cuts if wanted else []
    runs = (
        cuts[first : first + _POOLED_TOGETHER] for first in range(0, len(cuts), _POOLED_TOGETHER)
    )
    return gathered(partial(_at_few_cuts, plan, sample), runs, sample)


def _at_few_cuts(plan: Plan, sample: Sample, cuts: Sequence[Cut]) -> Statistics:
    """People are alike here if each model puts them past as many of these cuts."""
    outcome, shape = sample.outcome, (len(cuts) + 1,) * len(sample.risks)
    passed: list[Any] = [
        reduce(np.add, ((risk >= cut.at).view(np.int8) for cut in cuts))
        for risk in sample.risks.values()
    ]
    if math.prod(shape) < outcome.case.size:
        label = reduce(lambda label, count: label * np.int32(shape[0]) + count, passed)
        pooled, label = outcome.pooled(label, math.prod(shape))
        if pooled is not outcome:
            outcome, passed = pooled, list(np.unravel_index(label, shape))
    pairs = plan.pairs(sample.risks)
    for place, cut in enumerate(cuts):
        treated = {m: Group(n > place, outcome) for m, n in zip(sample.risks, passed, strict=True)}
        for task in at_one_cut(plan, cut, treated):
            yield from _compared(task, pairs, outcome.design)


def _compared(
    task: Task,
    pairs: Sequence[tuple[str, str]],
    design: Design,
    each: Callable[..., Iterable[Estimate | Undefined]] = map,
) -> Statistics:
    """One measure of each model, and its difference in each pair."""
    estimand, subjects = task
    measure, keys, levels = MEASURES[estimand.measure], estimand.keys, estimand.levels

    def compute(subject: Any) -> Estimate | Undefined:
        try:
            return measure.compute(subject, *levels)
        except Undefined as reason:
            return reason.with_traceback(None)

    scale = measure.scale_at(next(iter(levels), math.nan))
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
