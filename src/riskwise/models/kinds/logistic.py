"""Logistic regression of a binary outcome."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.errors import DataError
from riskwise.inference.arrays import Bools, Floats
from riskwise.models.driver import BinaryRegression, Solved
from riskwise.models.fittable import BINARY
from riskwise.models.problem import Problem
from riskwise.models.regressors import CauseData, with_intercept
from riskwise.models.shrinkage.spec import PENALTIES
from riskwise.models.spec import ModelSpec
from riskwise.solvers.logistic import LogisticLikelihood
from riskwise.solvers.losses import BinaryLoss


class _Logistic(Problem):
    """A case-control sample is fitted as it stands, and the known prevalence then moves the
    intercept alone (Prentice and Pyke 1979, Biometrika 66:403-411).
    """

    intercept = True

    def __init__(self, cohort: Cohort, spec: ModelSpec, cause: CauseData) -> None:
        super().__init__(cohort, spec, cause)
        design, case = cohort.design, cause.event
        if case.all():
            raise DataError(f"Everyone has the event in column {cohort.spec.outcome.event!r}.")
        weight, self.shift, self.fixed_by_design = design.weight, np.zeros(len(self.labels)), 0.0
        if design.retrospective:
            sampled = np.bincount(case, design.sampled)
            fraction = sampled / np.bincount(case, weight)
            weight = weight * fraction[case.astype(np.intp)]
            self.shift[0] = np.log(fraction[0] / fraction[1])
            self.fixed_by_design = (1 / sampled).sum()  # of the intercept's variance
        self.weight = weight

    def pose(self, x: Floats, offset: Floats | None) -> LogisticLikelihood:
        return LogisticLikelihood(with_intercept(x), self.cause.event, self.weight, offset)

    def loss(self, training: Bools) -> BinaryLoss:
        return BinaryLoss(self.cause.event, "logit", self.weight, training)

    def natural(self, solved: Floats) -> tuple[Floats, None]:
        return solved + self.shift, None


class LogisticModel(BinaryRegression):
    kind = "logistic"
    title = "Logistic regression"
    takes = replace(
        BINARY,
        corrections=("weights", "intercept"),
        without_baseline="conditional-logistic",
        penalties=(*PENALTIES, "firth"),
    )
    problem = _Logistic

    @classmethod
    def covariance_of(cls, solved: Solved[_Logistic]) -> Floats | None:
        covariance, fixed = solved.covariance(), solved.solutions[0].problem.fixed_by_design
        if covariance is not None:
            covariance[0, 0] = max(covariance[0, 0] - fixed, 0)
        return covariance

    @classmethod
    def methods(cls, spec: ModelSpec) -> Iterator[str]:
        if spec.shrinkage.penalty == "firth":
            yield "The intercept was refitted without a penalty (Puhr et al. 2017)."
        if spec.correction == "intercept":
            yield "The intercept was corrected to the known prevalence (Prentice and Pyke 1979)."
