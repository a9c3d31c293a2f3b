"""What is estimated: a measure, of which model or pair, and at which threshold, cut or rate."""

import math
from typing import Any, NamedTuple

from riskwise.measures.catalogue import MEASURES
from riskwise.rows import Row
from riskwise.validation.plan import Cut, Plan


class Estimand(NamedTuple):
    """It is the same in whichever group."""

    measure: str
    model: str | None = None
    versus: str | None = None
    threshold: float | None = None
    at: float | None = None
    bin: int | None = None
    versus_at: float | None = None

    @classmethod
    def of(cls, row: Row) -> "Estimand":
        return cls(
            row.measure, row.model, row.versus, row.threshold, row.at, row.bin, row.versus_at
        )

    @classmethod
    def at_cut(cls, measure: str, cut: Cut) -> "Estimand":
        """What a score's cut does needs no threshold, but for the measures that price it."""
        priced = cut.at is None or MEASURES[measure].needs_risks
        return cls(measure, cut.model, None, cut.threshold if priced else None, cut.at, cut.bin)

    @property
    def keys(self) -> dict[str, Any]:
        named = zip(self._fields[1:], self[1:], strict=True)
        return {name: value for name, value in named if value is not None}

    @property
    def decides(self) -> bool:
        """Whether it is of a rule for treating, and not of a whole model."""
        return self.measure in MEASURES and MEASURES[self.measure].topic == "decisions"

    @property
    def rate(self) -> float | None:
        """That of a point on the ROC curve."""
        return None if self.decides else self.at

    @property
    def levels(self) -> list[float]:
        """The threshold or rate, if the measure takes one. A score's cut may have no threshold."""
        if self.decides:
            return [self.threshold or math.nan]
        return [] if self.at is None else [self.at]

    def less(self, other: "Estimand") -> "Estimand":
        return self._replace(
            versus=other.model,
            threshold=self.threshold or other.threshold,
            versus_at=None if other.at == self.at else other.at,
        )

    def own(self, plan: Plan, model: str | None) -> "Estimand":
        """One model's part in a difference, without the keys that are the other's."""
        if not self.decides or model is None or plan.categories:
            return self._replace(model=model, versus=None)
        at = self.versus_at if model == self.versus and self.versus_at is not None else self.at
        cut = Cut(model, math.nan, self.threshold, at if model in plan.scores else None)
        return self.at_cut(self.measure, cut)

    def sides(self, plan: Plan) -> tuple["Estimand", "Estimand"]:
        """The two of which it is the difference."""
        return self.own(plan, self.model), self.own(plan, self.versus)
