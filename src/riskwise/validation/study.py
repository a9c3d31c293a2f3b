"""A validation study: some models' performance at every horizon, and the claims that it bears."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from riskwise.data.characteristics import Characteristics, describe
from riskwise.data.cohort import Cohort
from riskwise.data.formulas.encoding import Encoding
from riskwise.errors import Undefined
from riskwise.inference.intervals import normal_p
from riskwise.inference.policy import Findings
from riskwise.models.base import Model
from riskwise.outcomes.outcome import outcome_at
from riskwise.rows import Row
from riskwise.specs import listed
from riskwise.validation import subgroups
from riskwise.validation.between_groups import between_groups
from riskwise.validation.case_mix import case_mix
from riskwise.validation.claims import Claim, claims_of
from riskwise.validation.performance import Performance
from riskwise.validation.plan import Plan
from riskwise.validation.predictions import CLEAR_DEPENDENCE, Predictions
from riskwise.validation.replicates import Replicates

_NEGLIGIBLE = 0.01  # a relative change in the overall risk


@dataclass(frozen=True, eq=False, kw_only=True)
class Study:
    parts: tuple[Performance, ...]  # of everyone, at each horizon
    notes: tuple[str, ...] = ()
    no_verdict: str | None = None  # the reason, where none can be given
    unproven: frozenset[str] = frozenset()  # nested models whose added terms no test supports
    # What the models read, where that is known; and the people to whom they were fitted.
    predictors: tuple[str, ...] = ()
    encodings: tuple[Encoding, ...] = ()
    risk_columns: tuple[str, ...] = ()
    development: Cohort | None = None
    saved: Mapping[str, Model] = field(default_factory=dict)  # whose case mix is to be given

    @classmethod
    def of(cls, plan: Plan, replicates: Replicates, **more: Any) -> Self:
        """Adjusted for censoring at each horizon where that gives the best estimates."""
        plan = _settled(plan, replicates.typical)
        subgroups.check_centres(plan, len(replicates.typical.groups(plan)))
        parts, notes = [], list[str]()
        for horizon in plan.horizons:
            adjusted, note = replicates.typical.dependent_censoring(plan, horizon)
            parts.append(Performance.of(plan.at(horizon), replicates, horizon, adjusted=adjusted))
            notes += listed(note)
        if plan.idle_thresholds:
            notes.append("--threshold plays no part, as no measure in --measure depends on one.")
        if plan.measures and not more.get("no_verdict"):
            more["no_verdict"] = "--measure limits what was computed"
        return cls(parts=tuple(parts), notes=tuple(notes), **more)

    @property
    def plan(self) -> Plan:
        """That of the first horizon. Another's may have other thresholds."""
        return self.parts[0].plan

    @property
    def cohort(self) -> Cohort:
        return self.parts[0].cohort

    def at(self, horizon: float | None) -> Performance:
        return self.parts[self.plan.horizons.index(horizon)]

    def rows(self) -> Iterator[Row]:
        for whole in self.parts:
            for part in (whole, *whole.groups):
                yield from part.labelled_rows()
            yield from (replace(r, horizon=whole.horizon) for r in self.across_groups[whole].rows)
        yield from (row for row in self.case_mix if row.variant or row.term)  # its AUCs are above

    @cached_property
    def case_mix(self) -> list[Row]:
        return [row for name, one in self.saved.items() for row in case_mix(name, one, self.parts)]

    @cached_property
    def across_groups(self) -> dict[Performance, Findings]:
        """At each horizon: the differences between groups, or the centres pooled."""
        across = subgroups.pooled_over_centres if self.plan.centre else between_groups
        return {part: across(part) if part.groups else Findings([], []) for part in self.parts}

    @cached_property
    def claims(self) -> tuple[Claim, ...]:
        if self.no_verdict:
            return ()
        found = claims_of(self.across_groups, self.unproven)
        return tuple(c.of_complete_data() if c.horizon in self.selection else c for c in found)

    @cached_property
    def selection(self) -> dict[float | None, tuple[float, float]]:
        """Where those left out for gaps had clearly another risk: theirs, and the rest's."""
        return {h: risks for h in self.plan.horizons if (risks := _selection(self.cohort, h))}

    @cached_property
    def characteristics(self) -> Characteristics | None:
        if not self.predictors:
            return None
        categorical = {name for encoding in self.encodings for name in encoding.categorical}
        return describe(
            self.cohort, self.predictors, categorical, self.plan.horizons[-1], self.development
        )


def _settled(plan: Plan, typical: Predictions) -> Plan:
    """With the bands of any numbers, which are then the same in every replicate and group."""
    cohort, values = typical.cohort, typical.risks[plan.horizons[0]]
    scores = {m: s.with_levels(values[m], cohort.design.sampled) for m, s in plan.scores.items()}
    return replace(plan, by=tuple(one.settled(cohort) for one in plan.by), scores=scores)


def _selection(cohort: Cohort, horizon: float | None) -> tuple[float, float] | None:
    """The risks of those left out for gaps and of the rest, if that clearly skews the sample."""
    if cohort.incomplete is None:
        return None
    left, kept = (
        outcome_at(horizon, *x) for x in (cohort.incomplete, (cohort.events, cohort.design))
    )
    try:
        gap = left.risk.value - kept.risk.value
    except Undefined:
        return None
    share = left.weight.sum() / (left.weight.sum() + kept.weight.sum())
    # A few people's own variance may be near 0 by chance, so it is at least the binomial's.
    binomial = kept.risk.value * (1 - kept.risk.value) / left.effective_size
    variance = max(left.design.se(left.risk.influence) ** 2, binomial)
    p = normal_p(gap, math.sqrt(variance + kept.design.se(kept.risk.influence) ** 2)) or 0.0
    clear = p < CLEAR_DEPENDENCE and share * abs(gap) > _NEGLIGIBLE * kept.risk.value
    return (left.risk.value, kept.risk.value) if clear else None
