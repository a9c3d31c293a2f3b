"""A recipe made from another package's estimator."""

import copy
import inspect
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.formulas.encoding import Encoding, learn_encoding
from riskwise.data.formulas.formula import Formula
from riskwise.errors import DataError
from riskwise.imputation.cohorts import completed_tables
from riskwise.imputation.spec import DROP, MissingSpec
from riskwise.inference.arrays import Bools, Floats
from riskwise.models.foreign import ForeignModel, blaming, inputs_for, models_survival
from riskwise.models.imputing import imputer_for
from riskwise.models.prediction import cohort_risks
from riskwise.models.scope import Scope
from riskwise.outcomes.dropout import allowing_for_dropout
from riskwise.outcomes.events import CAUSE
from riskwise.outcomes.outcome import Outcome, outcome_at
from riskwise.validation.predictions import censored_by_formula
from riskwise.validation.recipes import Horizons, Learnt

_TRIAL = 2000  # people, on whom an estimator is tried with gaps


@dataclass(frozen=True)
class Learner:
    """A classifier is fitted afresh for each horizon. It learns case status from those whose status
    is known, weighted for censoring. A survival model is fitted to the follow-up since entry, once
    for the event and once for all competing events.
    """

    estimator: Any
    formula: Formula
    censoring: Formula | None = None  # None for its own inputs, if censoring depends on them
    missing: MissingSpec = DROP
    takes_gaps: bool = False  # so that none is imputed

    @property
    def title(self) -> str:
        return type(self.estimator).__name__

    @property
    def is_flexible(self) -> bool:
        """Whether it may remember its people, as a linear model cannot."""
        last = getattr(self.estimator, "steps", [("", self.estimator)])[-1][1]
        return ".linear_model" not in type(last).__module__

    def suiting(self, cohort: Cohort, horizons: Horizons) -> Self:
        """Only a trial tells whether a pipeline, or a search over one, handles gaps."""
        lacks, rng = cohort.table.lacks(self.formula.columns), np.random.default_rng(0)
        if lacks.any():
            rows = np.union1d(rng.permutation(lacks.size)[:_TRIAL], np.flatnonzero(lacks)[:100])
            willing, some = replace(self, takes_gaps=True), cohort.take(rows)
            with suppress(DataError):
                willing.learn(some, horizons[:1], rng)(some, True)
                return willing
        return self

    def learn(self, cohort: Cohort, horizons: Horizons, rng: np.random.Generator) -> Learnt:
        filled, imputes = cohort, self.missing.imputes and not self.takes_gaps
        if imputes:
            (table,) = completed_tables(
                cohort, [self.formula], self.missing.auxiliary, 1, rng, outcome=cohort.events
            )
            filled = replace(cohort, table=table)
        encoding = self._encoding(filled)
        with blaming(self.estimator):
            fitted = (
                self._of_survival(filled, encoding, rng)
                if models_survival(self.estimator)
                else [self._of_status(filled, encoding, horizon, rng) for horizon in horizons]
            )
        model = ForeignModel(
            clock="none" if cohort.events.time is None else "study",
            causes=cohort.events.causes,
            scope=Scope(time_unit=cohort.spec.outcome.time_unit),
            encoding=encoding,
            horizons=tuple(filter(None, horizons)),
            estimators=tuple(fitted),
        )
        imputer = imputer_for(model, cohort.table, filled) if imputes else None
        model = replace(model, scope=replace(model.scope, imputer=imputer))
        return (
            Learnt(model, horizons, False, lambda: imputer)
            if imputes
            else _AsTheyAre(model, horizons, False)
        )

    def _encoding(self, cohort: Cohort) -> Encoding:
        if any(factor.kind == "spline" for factor in self.formula.factors):  # knots take no gaps
            cohort = cohort.take(np.flatnonzero(~cohort.table.lacks(self.formula.columns)))
        return learn_encoding(self.formula, cohort.table, cohort.design.weight)

    def _of_status(
        self, cohort: Cohort, encoding: Encoding, horizon: float | None, rng: np.random.Generator
    ) -> Any:
        outcome = self._outcome(cohort, encoding, horizon)
        case = outcome.case[outcome.known]
        if case.all() or not case.any():
            raise DataError("An estimator needs both cases and non-cases to learn from.")
        return self._fit(cohort, encoding, outcome.case.astype(np.intp), outcome.known_weight, rng)

    def _of_survival(
        self, cohort: Cohort, encoding: Encoding, rng: np.random.Generator
    ) -> list[Any]:
        events = cohort.events.since_entry()
        if events.time is None:
            raise DataError(f"{self.title} is a survival model, so it needs --time and --horizon.")

        def fit(event: Bools) -> Any:
            y = np.empty(event.size, [("event", np.bool_), ("time", np.float64)])
            y["event"], y["time"] = event, events.time
            return self._fit(cohort, encoding, y, cohort.design.weight, rng)

        competing = events.status > CAUSE
        return [fit(events.status == CAUSE), *([fit(competing)] if competing.any() else [])]

    def _outcome(self, cohort: Cohort, encoding: Encoding, horizon: float | None) -> Outcome:
        outcome = outcome_at(horizon, cohort.events, cohort.design)
        if self.censoring is None and horizon is not None:
            x = encoding.matrix(cohort.table)
            return allowing_for_dropout(outcome, np.where(np.isnan(x), np.nanmean(x, axis=0), x))
        if self.censoring and self.censoring.terms:
            return censored_by_formula(outcome, self.censoring, cohort.table)
        return outcome

    def _fit(
        self, cohort: Cohort, encoding: Encoding, y: Any, weight: Floats, rng: np.random.Generator
    ) -> Any:
        """One that takes no weights gets copies of people in proportion to theirs."""
        estimator, rows = self._fresh(rng), np.flatnonzero(weight)
        weight, more = weight[rows] / weight[rows].mean(), {}
        step, last = getattr(estimator, "steps", [("", estimator)])[-1]
        if np.ptp(weight) > 0 and "sample_weight" in inspect.signature(last.fit).parameters:
            more[f"{step}__sample_weight" if step else "sample_weight"] = weight
        elif np.ptp(weight) > 0:
            rows = np.repeat(rows, np.floor(weight + rng.random(weight.size)).astype(np.intp))
        estimator.fit(inputs_for(estimator, encoding, cohort.table.take(rows)), y[rows], **more)
        return estimator

    def _fresh(self, rng: np.random.Generator) -> Any:
        """An unfitted copy, seeded unless its owner has seeded it."""
        if not hasattr(self.estimator, "__sklearn_clone__"):
            return copy.deepcopy(self.estimator)
        fresh = self.estimator.__sklearn_clone__()
        given = fresh.get_params().items()
        unseeded = [key for key, value in given if key.endswith("random_state") and value is None]
        return fresh.set_params(**{key: int(rng.integers(2**31)) for key in unseeded})


class _AsTheyAre(Learnt):
    """It is given people with whatever gaps they have."""

    def __call__(self, people: Cohort, past_edges: bool) -> list[Floats]:
        return [cohort_risks(self.model, people, horizon) for horizon in self.horizons]
