"""What validation asks of a refitted regression: the terms that it kept, and its slope."""

from itertools import compress

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.table import Table
from riskwise.errors import Undefined
from riskwise.inference.arrays import Floats
from riskwise.models.base import Model
from riskwise.models.driver import Regression
from riskwise.models.fitting import as_fitted
from riskwise.models.predictor import Predictor
from riskwise.models.regressors import each_cause
from riskwise.models.spec import ModelSpec
from riskwise.solvers.newton import maximise


def kept_terms(model: Regression) -> list[tuple[str, ...]]:
    """For each cause, that of interest first, the terms with any coefficient that is not zero."""
    return [
        tuple(dict.fromkeys(compress(one.encoding.term_of, one.coefficients != 0)))
        for one in _predictors(model)[0]
    ]


def linear_predictor(model: Model, table: Table) -> Floats:
    """That of the cause of interest, with any offset. Over imputations, it is their mean."""
    return np.mean([fit[0].terms(table)[1] for fit in _predictors(model)], axis=0)


class SlopeIn:
    """The coefficient of a linear predictor in these people, by the likelihood of the spec's kind.

    The baseline is refitted, as in R's `rms::validate`. Make one for many models.
    """

    def __init__(self, cohort: Cohort, spec: ModelSpec) -> None:
        if spec.why_not_shrunk or not issubclass(spec.kind, Regression):
            raise Undefined(f"this {spec.kind.kind} model has no slope of its own")
        self.cohort = as_fitted(cohort, spec)
        self.problem = spec.kind.problem(self.cohort, spec, each_cause(self.cohort, spec)[0])

    def __call__(self, model: Model) -> float:
        return self.of(linear_predictor(model, self.cohort.table))

    def of(self, eta: Floats) -> float:
        """From a value for each row of `self.cohort`."""
        if not (spread := float(eta.std())) > 1e-10:
            raise Undefined("the model gives everyone the same risk")
        objective = self.problem.pose(((eta - eta.mean()) / spread)[:, None], None)
        start, place = objective.start(), int(self.problem.intercept)
        start[place] = min(spread, 2)  # a slope of 1, unless that would be far out
        return float(maximise(objective, start, 1e-4)[0][place] / spread)


def _predictors(model: Model) -> list[list[Predictor]]:
    if (equation := model.equation()) is None:
        raise Undefined(f"a {model.kind} model has no linear predictor")
    return [[part.predictor for part in fit] for fit in equation.fits]
