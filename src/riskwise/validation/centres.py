"""What each centre brings to a pool: an unbiased value, and a size that its own luck leaves alone.

Weighting by each centre's own standard error would favour those that chance gave more events, and
drop those with none.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from riskwise.errors import Undefined
from riskwise.inference.arrays import Bools, Floats
from riskwise.inference.estimate import Estimate
from riskwise.inference.policy import Statistic, Statistics
from riskwise.measures.catalogue import MEASURES, Measure
from riskwise.measures.subjects import Group
from riskwise.outcomes.outcome import Censored, Outcome
from riskwise.runtime.lazy import lazy
from riskwise.validation.estimands import Estimand
from riskwise.validation.estimates import every_task
from riskwise.validation.performance import Performance
from riskwise.validation.plan import Plan
from riskwise.validation.predictions import Sample

ENOUGH_EVENTS = 20  # expected in a centre, for its own fits and variances to be trusted
_ENOUGH_TREATED = 30  # for a Kaplan-Meier curve of their own


class Terms(NamedTuple):
    """One estimand in each centre. A variance is inversely proportional to `size`."""

    value: Floats  # NaN where there is none
    size: Floats
    size_of_whole: float
    curvature: Floats  # `value` is too high by this times the square of its true deviation

    def __sub__(self, other: "Terms") -> "Terms":
        size = np.sqrt(self.size * other.size)
        whole = float(np.sqrt(self.size_of_whole * other.size_of_whole))
        return Terms(self.value - other.value, size, whole, np.zeros(size.size))


@dataclass(frozen=True, eq=False)
class Centres:
    whole: Performance
    parts: Sequence[Performance]

    @cached_property
    def expected_events(self) -> Floats:
        return np.array([self.whole.expected_events(part) for part in self.parts])

    @cached_property
    def large(self) -> Bools:
        return self.expected_events >= ENOUGH_EVENTS

    def own(self, estimand: Estimand) -> Floats:
        """Each centre's own estimate, and its standard error. NaN where it has none."""
        return self._own[estimand]

    @cached_property
    def mean_risks(self) -> dict[str, Floats]:
        samples = [part.sample for part in self.parts]
        return {
            model: np.array([np.average(p.risks[model], weights=p.outcome.weight) for p in samples])
            for model in self.whole.models
        }

    def terms(self, estimand: Estimand) -> Terms:
        if estimand.versus:
            one, other = estimand.sides(self.whole.plan)
            return self.terms(one) - self.terms(other)
        found, entry = self._terms[estimand], MEASURES.get(estimand.measure)
        value, flat = self.own(estimand)[0], np.zeros(len(self.parts))
        if entry is None or not entry.suits_small_centres:
            return Terms(value, self.people[1:], self.people[0], flat)
        size = np.nan_to_num(found["size"])
        of_whole, size = size[0], size[1:]
        if entry.numerator:
            value = self._ratios(found["numerator"][1:], size, of_whole)
            size = np.full(size.size, of_whole)
        else:
            value = np.where(np.isnan(found["value"][1:]), value, found["value"][1:])
        curvature = np.nan_to_num(found["curvature"][1:])
        return Terms(value, size * self.people[1:], of_whole * self.people[0], curvature)

    def _ratios(self, top: Floats, bottom: Floats, typical: float) -> Floats:
        """Linearised about the ratio of the totals, so that a centre with no cases counts."""
        people = self.people[1:] * ~np.isnan(top)
        with np.errstate(divide="ignore", invalid="ignore"):
            common = people @ np.nan_to_num(top) / (people @ bottom)
            trust = self.expected_events / (self.expected_events + ENOUGH_EVENTS)
            return common + (top - common * bottom) / (trust * bottom + (1 - trust) * typical)

    @cached_property
    def people(self) -> Floats:
        """Of the whole and each centre: its population, in units of a non-case's weight."""
        sizes = []
        for part in (self.whole, *self.parts):
            outcome = part.sample.outcome
            among = outcome.case if outcome.case.all() else ~outcome.case
            unit = (outcome.weight @ among) / (outcome.design.sampled @ among)
            sizes.append(outcome.weight.sum() / unit)
        return np.array(sizes)

    @cached_property
    def _own(self) -> dict[Estimand, Floats]:
        found: dict[Estimand, Floats] = defaultdict(partial(np.full, (2, len(self.parts)), np.nan))
        for place, part in enumerate(self.parts):
            for row in part.findings.rows:
                if row.se is not None and (row.measure in MEASURES or row.model is None):
                    found[Estimand.of(row)][:, place] = row.estimate, row.se
        return found

    @cached_property
    def _terms(self) -> dict[Estimand, dict[str, Floats]]:
        """By name, each term of the whole and then of each centre."""
        starts = {
            Estimand.of(row): row.estimate
            for row in self.whole.rows
            if row.measure in MEASURES and MEASURES[row.measure].newton_step and not row.versus
        }
        found = self._ask(self.whole.plan, starts)
        # The value within centres can be far from that of the whole, which ignores them.
        for estimand, start in starts.items():
            for _ in range(5):
                weight = np.nan_to_num(found[estimand]["size"] * self.people)[1:]
                if not weight.any():
                    break
                mean = weight @ np.nan_to_num(found[estimand]["value"][1:]) / weight.sum()
                if abs(mean - start) < 0.1 or self.large.all():
                    break
                start += np.clip(mean - start, -1, 1)
                plan = self.whole.plan.only(estimand.measure)
                found[estimand] = self._ask(plan, {estimand: start})[estimand]
        return found

    def _ask(
        self, plan: Plan, starts: Mapping[Estimand, float]
    ) -> dict[Estimand, dict[str, Floats]]:
        unknown = partial(np.full, 1 + len(self.parts), np.nan)
        found: dict[Estimand, dict[str, Floats]] = defaultdict(lambda: defaultdict(unknown))
        for place, part in enumerate((self.whole, *self.parts)):
            is_large = place and self.large[place - 1]
            own = {f: self.own(f)[0, place - 1] for f in starts} if is_large else {}
            for row in part.ask(partial(_terms_of, plan, starts, own)).rows:
                found[Estimand.of(row)][str(row.term)][place] = row.estimate
        return found


def _terms_of(
    plan: Plan, starts: Mapping[Estimand, float], own: Mapping[Estimand, float], sample: Sample
) -> Statistics:
    """With no standard errors, so that no reruns are needed."""
    for task in every_task(plan, sample, _treated):
        entry = task.measure
        for estimand, subject in task.subjects.items():
            if estimand in task.borrowed:
                continue
            try:
                if estimand in starts:
                    terms = _stepped(entry, subject, starts[estimand], own.get(estimand, np.nan))
                else:
                    terms = dict(_averaged(entry, subject, estimand.levels))
            except Undefined:
                continue
            for term, value in terms.items():
                yield Statistic(entry.name, estimand.keys | {"term": term}, value)


def _stepped(entry: Measure, subject: Any, common: float, own: float) -> dict[str, float]:
    assert entry.newton_step
    step = entry.newton_step(subject, common, False)
    if np.isnan(own):
        return {"value": step.value, "size": step.information, "curvature": step.curvature}
    return {"value": entry.newton_step(subject, own, True).value, "size": step.information}


def _averaged(entry: Measure, subject: Any, levels: Sequence[float]) -> Iterator[tuple[str, float]]:
    if entry.denominator is None:
        return
    yield "size", entry.denominator(subject)
    if entry.numerator:
        yield "numerator", entry.numerator(subject, *levels)
    elif isinstance(subject, Group) and _FewTreated in (type(subject), type(subject.rest)):
        yield "value", entry.compute(subject, *levels).value


class _InCentre(Group):
    @lazy
    def rest(self) -> Group:
        return _treated(~self.members, self.outcome)


def _treated(members: Bools, outcome: Outcome) -> Group:
    few = isinstance(outcome, Censored) and outcome.design.sampled @ members < _ENOUGH_TREATED
    return (_FewTreated if few else _InCentre)(members, outcome)


class _FewTreated(_InCentre):
    """Weighted by the centre's censoring: whether their own curve exists depends on their fate."""

    @lazy
    def cases(self) -> Estimate:
        return self.outcome.mean(self.members & self.outcome.case)

    @lazy
    def noncases(self) -> Estimate:
        return self.outcome.mean(self.members & ~self.outcome.case)

    @lazy
    def risk(self) -> Estimate:
        return self.cases / (self.cases + self.noncases)
