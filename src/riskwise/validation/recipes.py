"""A recipe is data in, model out: every step that looks at the outcome, ready to be redone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Protocol

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.formulas.formula import Formula
from riskwise.data.table import Table
from riskwise.imputation.cohorts import stacked
from riskwise.imputation.imputer import Imputer
from riskwise.imputation.spec import DROP, MissingSpec
from riskwise.inference.arrays import Floats
from riskwise.models.base import Model
from riskwise.models.effects.explanation import explained
from riskwise.models.fittable import Fit
from riskwise.models.fitting import estimate
from riskwise.models.gaps import allowing_gaps, mean_over_draws
from riskwise.models.imputing import imputed_cohorts, imputer_for, infer_with_gaps
from riskwise.models.prediction import cohort_risks
from riskwise.models.spec import ModelSpec

Horizons = Sequence[float | None]
# From people, and whether they may enter past the edges of the fit's follow-up (see `Span`), to
# their risks at each horizon.
Predict = Callable[[Cohort, bool], list[Floats]]
_DRAWS = 16  # of each gap, for a risk that is only one of many


class Recipe(Protocol):
    def learn(self, cohort: Cohort, horizons: Horizons, rng: np.random.Generator) -> Predict: ...


@dataclass(frozen=True)
class Regression:
    """Those who are fitted have their gaps imputed given their outcomes. Those who are judged get
    theirs from an imputer that takes no outcome, as they would when the model is used.
    """

    spec: ModelSpec
    missing: MissingSpec = DROP
    imputations: int = 5  # at most, in a refit: its variance is not wanted

    @property
    def formula(self) -> Formula:
        return self.spec.formula

    def __str__(self) -> str:
        return f"{self.spec.kind.title} on {self.spec.formula.text}"

    def fit(self, cohort: Cohort) -> Fit:
        """The model to report and to save."""
        return explained(infer_with_gaps(cohort, self.spec, self.missing), cohort, self.spec)

    def learn(self, cohort: Cohort, horizons: Horizons, rng: np.random.Generator) -> "Learnt":
        late = cohort.events.entry is not None
        if not self.missing.imputes:
            return Learnt(estimate(cohort, self.spec), horizons, late)
        times = min(self.imputations, self.missing.imputations or self.imputations)
        each = imputed_cohorts(cohort, [self.spec], self.missing, rng, times)
        together = stacked(cohort, [one.table for one in each])
        model = estimate(together, self.spec)
        return Learnt(
            model, horizons, late, cache(lambda: imputer_for(model, cohort.table, together))
        )


@dataclass(frozen=True, eq=False)
class Learnt:
    """A refitted regression, which is a `Predict`."""

    model: Model
    horizons: Horizons
    late_entry: bool
    imputer: Callable[[], Imputer | None] = lambda: None  # learnt only if someone lacks a value

    def __call__(self, people: Cohort, past_edges: bool) -> list[Floats]:
        model, past_edges = self.model, past_edges and self.late_entry
        if people.table.lacks(model.columns).any():
            model = allowing_gaps(model, self.imputer(), _DRAWS)
        return [cohort_risks(model, people, h, past_edges=past_edges) for h in self.horizons]

    def averaged(self, figure: Callable[[Table], Floats], people: Cohort) -> Floats:
        """Some figure for each person, such as the linear predictor: its mean over their draws."""
        if not people.table.lacks(self.model.columns).any():
            return figure(people.table)
        return mean_over_draws(figure, self.model, self.imputer(), people.table, _DRAWS)


@dataclass(frozen=True)
class Established:
    """A model from elsewhere, which learns nothing. Its risks are in these columns."""

    columns: tuple[str, ...]

    def __str__(self) -> str:
        return "a saved model, not refitted"

    def learn(self, cohort: Cohort, horizons: Horizons, rng: np.random.Generator) -> Predict:
        return lambda people, _: [people.table.numbers(name) for name in self.columns]
