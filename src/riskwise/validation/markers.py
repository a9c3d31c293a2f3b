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

_MOST = 10  # more are a panel, which is judged as a whole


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
        if self.validation.study.plan.measures or not contenders.baseline:
            return {}
        if len(contenders.markers) > _MOST or cohort.table.lacks(contenders.columns).any():
            return {}
        markers, new = {}, set(contenders.markers)
        for formula in (contenders.formulas[name] for name in contenders.challengers):
            encoding = learn_encoding(formula, cohort.table, cohort.design.weight)
            matrix = encoding.matrix(cohort.table)
            for term, (factor, *others) in zip(formula.terms, formula.products, strict=True):
                # The strata may absorb a term.
                if term in encoding.term_of and not others and set(factor.columns) <= new:
                    markers[term] = matrix[:, encoding.term_of.index(term)]
        return {k: x for k, x in markers.items() if np.unique(x).size >= adjusted_roc.FEWEST_VALUES}

    @cached_property
    def _predictors(self) -> Floats:
        cohort, contenders = self.validation.apparent.cohort, self.contenders
        formula, table = contenders.formulas[str(contenders.baseline)], cohort.table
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
