"""Recipes made from other packages' estimators."""

import copy
import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.formulas.encoding import learn_encoding
from riskwise.data.formulas.formula import Formula
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats
from riskwise.outcomes.dropout import allowing_for_dropout
from riskwise.outcomes.outcome import Outcome, outcome_at
from riskwise.validation.predictions import censored_by_formula
from riskwise.validation.recipes import Horizons, Predict


@dataclass(frozen=True)
class Classifier:
    """A scikit-learn-style classifier on a formula's columns, fitted afresh for each horizon.

    It learns case status from those whose status is known, weighted for censoring.
    """

    estimator: Any
    formula: Formula
    censoring: Formula | None = None  # None for its own inputs, if censoring depends on them

    def __str__(self) -> str:
        return f"{type(self.estimator).__name__} on {self.formula.text}"

    @property
    def is_flexible(self) -> bool:
        """Whether it may remember its people, as a linear model cannot."""
        last = getattr(self.estimator, "steps", [("", self.estimator)])[-1][1]
        return not type(last).__module__.startswith("sklearn.linear_model")

    def learn(self, cohort: Cohort, horizons: Horizons, rng: np.random.Generator) -> Predict:
        encoding = learn_encoding(self.formula, cohort.table, cohort.design.weight)
        x = encoding.matrix(cohort.table)
        fitted = []
        for horizon in horizons:
            outcome = self._outcome(cohort, horizon, x)
            known = outcome.known
            fitted.append(
                self._fit(x[known], outcome.case[known], outcome.known_weight[known], rng)
            )
        return lambda people, _: [_risks(one, encoding.matrix(people.table)) for one in fitted]

    def _outcome(self, cohort: Cohort, horizon: float | None, x: Floats) -> Outcome:
        outcome = outcome_at(horizon, cohort.events, cohort.design)
        if self.censoring is None:
            return allowing_for_dropout(outcome, x)
        return (
            censored_by_formula(outcome, self.censoring, cohort.table)
            if self.censoring.terms
            else outcome
        )

    def _fit(self, x: Floats, case: Any, weight: Floats, rng: np.random.Generator) -> Any:
        if case.all() or not case.any():
            raise DataError("An estimator needs both cases and non-cases to learn from.")
        estimator, y = self._fresh(rng), case.astype(np.intp)
        weight = weight / weight.mean()
        if np.ptp(weight) == 0:
            estimator.fit(x, y)
        elif "sample_weight" in inspect.signature(estimator.fit).parameters:
            estimator.fit(x, y, sample_weight=weight)
        else:
            copies = np.floor(weight + rng.random(weight.size)).astype(np.intp)
            estimator.fit(np.repeat(x, copies, axis=0), np.repeat(y, copies))
        return estimator

    def _fresh(self, rng: np.random.Generator) -> Any:
        """An unfitted copy, seeded unless its owner has seeded it."""
        if not hasattr(self.estimator, "__sklearn_clone__"):
            return copy.deepcopy(self.estimator)
        fresh = self.estimator.__sklearn_clone__()
        given = fresh.get_params().items()
        unseeded = [key for key, value in given if key.endswith("random_state") and value is None]
        return fresh.set_params(**{key: int(rng.integers(2**31)) for key in unseeded})


def _risks(estimator: Any, x: Floats) -> Floats:
    risk = np.asarray(estimator.predict_proba(x), dtype=np.float64)[:, 1]
    if not ((risk >= 0) & (risk <= 1)).all():
        raise DataError(f"{type(estimator).__name__}.predict_proba gave values outside 0 to 1.")
    return risk
