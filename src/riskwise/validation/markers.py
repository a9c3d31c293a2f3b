"""The covariate-adjusted ROC curve of each new marker in a comparison."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from riskwise.data.formulas.encoding import learn_encoding
from riskwise.inference.arrays import Floats, independent_columns
from riskwise.outcomes.outcome import Outcome
from riskwise.rows import Row
from riskwise.validation import adjusted_roc
from riskwise.validation.contenders import Contenders
from riskwise.validation.curves import roc_curve
from riskwise.validation.internal import Validation
from riskwise.validation.predictions import Sample
from riskwise.validation.refitted import with_refitting
from riskwise.validation.replicates import Compute


@dataclass(frozen=True, eq=False)
class AdjustedMarkers:
    """On the cohort of the fit. Its reruns' weights carry the uncertainty of the adjustment."""

    validation: Validation
    contenders: Contenders

    def areas(self) -> Iterator[Row]:
        for horizon in self.contenders.horizons:
            for row in self._ask(adjusted_roc.areas, horizon):
                yield replace(row, model=None, term=row.model, horizon=horizon)

    def curves(self, horizon: float | None) -> list[Row]:
        return self._ask(roc_curve, horizon)

    @cached_property
    def _markers(self) -> dict[str, Floats]:
        """Each continuous main effect of a new column, as the formula transforms it."""
        cohort, contenders = self.validation.apparent.cohort, self.contenders
        if self.validation.study.plan.measures or contenders.baseline not in contenders.formulas:
            return {}
        formula = contenders.formulas["new"]
        encoding = learn_encoding(formula, cohort.table, cohort.design.weight)
        matrix, markers = encoding.matrix(cohort.table), {}
        for term, factors in zip(formula.terms, formula.products, strict=True):
            if term not in encoding.term_of:  # the strata absorb it
                continue
            values = matrix[:, encoding.term_of.index(term)]
            is_new = set(factors[0].columns) <= set(contenders.markers)
            if (
                len(factors) == 1
                and is_new
                and np.unique(values).size >= adjusted_roc.FEWEST_VALUES
            ):
                markers[term] = values
        return markers

    @cached_property
    def _predictors(self) -> Floats:
        cohort, contenders = self.validation.apparent.cohort, self.contenders
        formula, table = contenders.formulas[contenders.baseline], cohort.table
        encoding = learn_encoding(formula, table, cohort.design.weight)
        strata = np.eye(len(encoding.stratum_names))[encoding.strata(table)]
        return independent_columns(
            np.hstack([encoding.matrix(table), strata]), cohort.design.weight
        )

    def _ask(self, compute: Compute[Sample], horizon: float | None) -> list[Row]:
        if not self._markers:
            return []
        part = self.validation.in_development[self.contenders.horizons.index(horizon)]
        x, seen = self._predictors, part.sample.outcome
        markers = {k: adjusted_roc.straightened(v, x, seen) for k, v in self._markers.items()}

        def adjusted(outcome: Outcome) -> Sample:
            return Sample(
                outcome, {k: adjusted_roc.residuals(v, x, outcome) for k, v in markers.items()}
            )

        reweighted = (
            replace(part.replicates.typical, cohort=one)
            for one in self.validation.refits.reweighted()
        )
        reruns = (adjusted(part.sample_of(one).outcome) for one in reweighted)
        return with_refitting(compute, [adjusted(seen)], reruns, seen.freedom).rows
