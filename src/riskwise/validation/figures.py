"""The figures that a plan asks of each model, one by one."""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from riskwise.inference.arrays import Bools
from riskwise.measures.catalogue import MEASURES, Measure
from riskwise.measures.subjects import Group, Scored
from riskwise.outcomes.outcome import Censored, Outcome
from riskwise.rows import Row
from riskwise.validation.findings import Panel
from riskwise.validation.plan import Plan


class Figure(NamedTuple):
    """What is estimated, in whichever group."""

    measure: str
    model: str | None = None
    versus: str | None = None
    threshold: float | None = None
    at: float | None = None

    @classmethod
    def of(cls, row: Row) -> "Figure":
        return cls(row.measure, row.model, row.versus, row.threshold, row.at)

    @property
    def keys(self) -> dict[str, Any]:
        named = zip(self._fields[1:], self[1:], strict=True)
        return {name: value for name, value in named if value is not None}

    @property
    def levels(self) -> list[float]:
        """The threshold or rate, if the measure takes one."""
        return [level for level in (self.threshold, self.at) if level is not None]


def figures(
    plan: Plan, panel: Panel, treated: Callable[[Bools, Outcome], Group] = Group
) -> Iterator[tuple[Figure, Measure, Any]]:
    """Each with its measure and what that is computed from. A measure's models come together."""
    outcome, timed = panel.outcome, isinstance(panel.outcome, Censored)
    rates = {None: [None], "fpr": plan.at_fpr, "sensitivity": plan.at_sensitivity}
    wanted = [m for m in MEASURES.values() if plan.wants(m.name) and (timed or not m.needs_time)]

    def shared_work(entry: Measure) -> tuple[str, bool]:
        return entry.compute.__module__, panel.risks_for(entry.name) is panel.risks

    for _, (first, *others) in groupby((m for m in wanted if m.topic != "decisions"), shared_work):
        scored = {name: Scored(risk, outcome) for name, risk in panel.risks_for(first.name).items()}
        for entry in (first, *others):
            for rate in rates[entry.at]:
                for model, subject in scored.items():
                    yield Figure(entry.name, model, at=rate), entry, subject
    decisions = [entry for entry in wanted if entry.topic == "decisions"]
    for threshold in plan.thresholds if decisions else ():
        groups = {name: treated(risk >= threshold, outcome) for name, risk in panel.risks.items()}
        for entry in decisions:
            for model, group in groups.items():
                yield Figure(entry.name, model, threshold=threshold), entry, group
