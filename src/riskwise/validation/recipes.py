"""A recipe is data in, model out: every step that looks at the outcome, ready to be redone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.formulas.formula import Formula
from riskwise.inference.arrays import Floats
from riskwise.models.fitting import estimate
from riskwise.models.prediction import cohort_risks
from riskwise.models.spec import ModelSpec

Horizons = Sequence[float | None]
# From people, and whether they may enter past the edges of the fit's follow-up (see `Span`), to
# their risks at each horizon.
Predict = Callable[[Cohort, bool], list[Floats]]


class Recipe(Protocol):
    def learn(self, cohort: Cohort, horizons: Horizons, rng: np.random.Generator) -> Predict: ...


@dataclass(frozen=True)
class Regression:
    spec: ModelSpec

    @property
    def formula(self) -> Formula:
        return self.spec.formula

    def __str__(self) -> str:
        return f"{self.spec.kind.title} on {self.spec.formula.text}"

    def learn(self, cohort: Cohort, horizons: Horizons, rng: np.random.Generator) -> Predict:
        model, late = estimate(cohort, self.spec), cohort.events.entry is not None
        return lambda people, past_edges: [
            cohort_risks(model, people, h, past_edges=past_edges and late) for h in horizons
        ]


@dataclass(frozen=True)
class Established:
    """A model from elsewhere, which learns nothing. Its risks are in these columns."""

    columns: tuple[str, ...]

    def __str__(self) -> str:
        return "a saved model, not refitted"

    def learn(self, cohort: Cohort, horizons: Horizons, rng: np.random.Generator) -> Predict:
        return lambda people, _: [people.table.numbers(name) for name in self.columns]
