"""Conditional logistic regression of matched or family case-control data."""

from dataclasses import dataclass

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.formulas.encoding import Encoding
from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats
from riskwise.models.base import Fit, Fittable, Spec, labels_of
from riskwise.models.predictor import Predictor, naming_columns, regressors
from riskwise.models.risks import Risks, Span
from riskwise.outcomes.events import CAUSE
from riskwise.solvers.conditional import fit_conditional


@dataclass(frozen=True, eq=False, kw_only=True)
class ConditionalModel(Fittable):
    """Relative risks exp(η) alone: matching removes the baseline, which `registry` can supply."""

    title = "Conditional logistic regression"
    model_based = True
    needs = frozenset({"formula", "matched_set"})
    supports = frozenset({"time", "entry", "id", "offset()"})

    predictor: Predictor
    covariance: Floats  # of its coefficients

    @property
    def encodings(self) -> tuple[Encoding, ...]:
        return (self.predictor.encoding,)

    @property
    def no_risks(self) -> str:
        return (
            "This model holds relative risks only, since matched sets say nothing of how common "
            "the event is. Combine it with population rates by `riskwise registry`; or, for a "
            "nested case-control sample, fit --model cox with --time and --at-risk."
        )

    def risks(self, table: Table, span: Span, *, se: bool = True) -> Risks:
        raise DataError(self.no_risks)

    @classmethod
    def fit(cls, cohort: Cohort, spec: Spec, *, quick: bool = False) -> Fit:
        assert cohort.matched is not None
        columns, case = regressors(spec.formula, cohort), cohort.events.status == CAUSE
        with naming_columns(columns.encoding.names):
            found = fit_conditional(
                columns.x, case, cohort.matched.set, cohort.design.weight, offset=columns.offset
            )
        units = np.outer(columns.scale, columns.scale)
        model = cls(
            clock="none",
            causes=cohort.events.causes,
            predictor=columns.predictor(found.coefficients),
            covariance=found.covariance / units,
        )
        return Fit(
            model=model,
            labels=labels_of(columns.encoding),
            coefficients=model.predictor.coefficients,
            covariance=model.covariance,
            sandwich=lambda: found.sandwich() / units,
            ratio="odds_ratio",
            log_likelihood=found.log_likelihood,
            notes=(model.no_risks,),
        )
