"""The covariate-adjusted ROC curve of each new marker in a comparison."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from riskwise.commands.refits import Refits
from riskwise.commands.request import Request
from riskwise.commands.weighting import Weighting
from riskwise.data.formulas.encoding import learn_encoding
from riskwise.inference.arrays import Floats, independent_columns
from riskwise.outcomes.outcome import Outcome
from riskwise.rows import Row
from riskwise.validation import adjusted_roc
from riskwise.validation.curves import roc_curve
from riskwise.validation.findings import Panel
from riskwise.validation.refitted import Resampled


@dataclass(frozen=True, eq=False)
class AdjustedMarkers:
    """On the cohort of the fit. Its reruns' weights carry the uncertainty of the adjustment."""

    refits: Refits
    request: Request
    weightings: Mapping[float | None, Weighting]  # by horizon

    def areas(self) -> Iterator[Row]:
        for horizon in self.request.horizons if self._markers else ():
            for row in self._judge(horizon).answer(adjusted_roc.areas).rows:
                yield replace(row, model=None, term=row.model, horizon=horizon)

    def curves(self, horizon: float | None) -> list[Row]:
        return self._judge(horizon).answer(roc_curve).rows if self._markers else []

    @cached_property
    def _markers(self) -> dict[str, Floats]:
        """Each continuous main effect of a new column, as the formula transforms it."""
        cohort, contenders = self.refits.refitter.cohort, self.refits.refitter.contenders
        if self.request.plan.only is not None or contenders.baseline not in contenders.formulas:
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
        cohort, contenders = self.refits.refitter.cohort, self.refits.refitter.contenders
        formula, table = contenders.formulas[contenders.baseline], cohort.table
        encoding = learn_encoding(formula, table, cohort.design.weight)
        strata = np.eye(len(encoding.stratum_names))[encoding.strata(table)]
        return independent_columns(
            np.hstack([encoding.matrix(table), strata]), cohort.design.weight
        )

    def _judge(self, horizon: float | None) -> Resampled:
        weighting, x = self.weightings[horizon], self._predictors
        seen = weighting.outcome
        markers = {k: adjusted_roc.straightened(v, x, seen) for k, v in self._markers.items()}

        def panel(outcome: Outcome) -> Panel:
            adjust = adjusted_roc.residuals
            return Panel(outcome, {k: adjust(v, x, outcome) for k, v in markers.items()})

        return Resampled(
            lambda: [panel(seen)],
            lambda: map(panel, map(weighting.refitted, self.refits.reweighted())),
        )
