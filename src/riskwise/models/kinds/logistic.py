"""Logistic regression of a binary outcome."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.formulas.encoding import Encoding
from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats, standard_errors
from riskwise.inference.links import expit, logit
from riskwise.models.base import (
    CASE_COHORT,
    INTERCEPT,
    SAMPLED,
    Fit,
    Fittable,
    Spec,
    labels_of,
)
from riskwise.models.predictor import Predictor, naming_columns, regressors
from riskwise.models.risks import Risks, Span
from riskwise.outcomes.events import CAUSE
from riskwise.solvers.logistic import fit_logistic


@dataclass(frozen=True, eq=False, kw_only=True)
class LogisticModel(Fittable):
    """logit(risk) = η.

    A case-control sample is fitted as it stands, and the known prevalence then moves the
    intercept alone (Prentice and Pyke 1979, Biometrika 66:403-411).
    """

    title = "Logistic regression"
    model_based = True
    needs = frozenset({"formula"})
    supports = SAMPLED | CASE_COHORT | {"prevalence", "offset()"}

    predictor: Predictor
    covariance: Floats  # of the predictor's intercept, then its coefficients

    @property
    def encodings(self) -> tuple[Encoding, ...]:
        return (self.predictor.encoding,)

    def risks(self, table: Table, span: Span, *, se: bool = True) -> Risks:
        x, eta = self.predictor.terms(table)
        if not se:
            return Risks(expit(eta))
        gradient = np.column_stack([np.ones(eta.size), x])
        return Risks.from_logit(eta, standard_errors(gradient, self.covariance))

    @classmethod
    def fit(cls, cohort: Cohort, spec: Spec, *, quick: bool = False) -> Fit:
        design, case = cohort.design, cohort.events.status == CAUSE
        if case.all():
            raise DataError(f"Everyone has the event in column {spec.options.get('event')!r}.")
        weight, shift, fixed_by_design = design.weight, 0.0, 0.0
        if "prevalence" in spec.options:
            sampled = np.bincount(case, design.sampled)
            fraction = sampled / np.bincount(case, weight)
            weight = weight * fraction[case.astype(np.intp)]
            shift, fixed_by_design = np.log(fraction[0] / fraction[1]), (1 / sampled).sum()

        columns = regressors(spec.formula, cohort)
        x = columns.with_intercept()
        start = np.zeros(x.shape[1])
        start[0] = logit(weight @ case / weight.sum())
        with naming_columns(("intercept", *columns.encoding.names)):
            found = fit_logistic(x, case, weight, offset=columns.offset, start=start)
        predictor = columns.predictor(found.coefficients[1:], found.coefficients[0] + shift)

        def model(covariance: Floats) -> LogisticModel:
            causes = cohort.events.causes
            return cls(clock="none", causes=causes, predictor=predictor, covariance=covariance)

        if quick:
            return Fit(model=model(np.zeros((0, 0))))

        scale = np.append(1.0, columns.scale)

        def sandwich() -> Floats:
            influence = (x * found.residual[:, None]) @ (found.covariance / scale)
            if "prevalence" in spec.options:  # which undoes any chance in the number of cases
                influence[:, 0] -= np.where(case, 1 / sampled[1], -1 / sampled[0]) * weight
            return design.covariance(influence)

        if spec.has_likelihood:
            covariance = found.covariance / np.outer(scale, scale)
            covariance[0, 0] = max(covariance[0, 0] - fixed_by_design, 0)
        else:
            covariance = sandwich()
        uncentre = np.eye(scale.size)
        uncentre[0, 1:] = -columns.centre
        return Fit(
            model=model(covariance),
            labels=(INTERCEPT, *labels_of(columns.encoding)),
            coefficients=uncentre @ np.append(predictor.intercept, predictor.coefficients),
            covariance=uncentre @ covariance @ uncentre.T,
            sandwich=lambda: uncentre @ sandwich() @ uncentre.T,
            ratio="odds_ratio",
            log_likelihood=found.log_likelihood if spec.has_likelihood else None,
        )

    @classmethod
    def methods(cls, spec: Spec) -> Iterator[str]:
        if "prevalence" in spec.options:
            yield "The intercept was corrected to the known prevalence (Prentice and Pyke 1979)."
