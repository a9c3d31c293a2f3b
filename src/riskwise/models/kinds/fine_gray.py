"""Proportional hazards for the subdistribution: risk = 1 - exp(-H₀(t) exp(xβ)).

This is Cox's likelihood with those who had a competing event at T kept in the risk set, with
weight G(t-)/G(T-), where G is the Kaplan-Meier curve of censoring. Where censoring depends on
covariates, G is the curve among people with a similar score for it. Variances come from the exact
influence of each row, which includes its part in estimating G.

Source: Fine and Gray (1999), JASA 94:496-509.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.inference.arrays import Bools, Floats, block_diagonal
from riskwise.models.censoring_terms import TESTED, declared_covariates, detected
from riskwise.models.driver import Solved
from riskwise.models.fittable import Fit, Takes
from riskwise.models.hazards.baseline import MOST_CELLS
from riskwise.models.hazards.cox_cause import CauseFit
from riskwise.models.hazards.proportional import ProportionalModel
from riskwise.models.problem import Problem
from riskwise.models.regressors import CauseData
from riskwise.models.shrinkage.spec import PENALTIES
from riskwise.models.spec import CensoringFlags, ModelSpec, TiesFlags
from riskwise.outcomes.dropout import Dropout
from riskwise.outcomes.events import CENSORED
from riskwise.outcomes.subdistribution import Subdistribution
from riskwise.outcomes.timeline import COMPETING, Timeline
from riskwise.solvers.cox import PartialLikelihood
from riskwise.solvers.losses import CoxLoss

_BLOCK = 2048  # rows at a time, so that their influence stays in the cache


@dataclass(frozen=True, kw_only=True)
class FineGrayFlags(TiesFlags, CensoringFlags):
    pass


class _FineGray(Problem):
    def __init__(self, cohort: Cohort, spec: ModelSpec, cause: CauseData) -> None:
        super().__init__(cohort, spec, cause)
        time, design, columns = cohort.events.time, cohort.design, self.columns
        assert time is not None
        timeline = Timeline.until(float(time[cause.event].max()), time, cohort.events.status)
        formulas = [spec.censoring] if spec.censoring else spec.rivals
        evened = any(not set(one.columns) <= set(spec.formula.columns) for one in formulas)
        declared, table = declared_covariates(cohort, spec), timeline.tabulate(design.weight)
        dropout: Dropout | None = None  # what censoring depends on, if that can change the fit
        if table[:-1, CENSORED].any() and (evened or table[:, COMPETING].any()):
            if spec.censoring is None:
                dropout = detected(timeline, cohort, spec, columns)
            elif declared is not None:
                dropout = Dropout(declared, f"`{spec.censoring.text}`")
        self.group = dropout.groups(timeline, design) if dropout else None
        self.dropout = dropout and replace(dropout, covariates=np.zeros(0))  # for its words
        self.sets = Subdistribution(timeline, design, self.group, evened=evened)
        self.time = time

    def pose(self, x: Floats, offset: Floats | None) -> PartialLikelihood:
        return self.sets.likelihood(x, self.time, offset, self.spec.own(TiesFlags).ties)

    def loss(self, training: Bools) -> CoxLoss:
        return CoxLoss(self.pose(self.columns.x[:, :0], None), training)

    def weights_used(self) -> str:
        if self.dropout is None or self.group is None:
            return "Censoring weights came from one Kaplan-Meier curve."
        everyone = " They applied to everyone at risk, stabilised by the overall curve."
        return (
            f"Censoring weights came from Kaplan-Meier curves within {self.group.max() + 1} "
            "groups, formed by a Cox model of censoring on "
            f"{self.dropout.words}.{everyone * self.sets.evened}"
        )


class FineGrayModel(ProportionalModel):
    kind = "fine-gray"
    title = "Fine-Gray subdistribution hazards"
    citation = "Fine and Gray 1999"
    takes = Takes(offsets=True, penalties=PENALTIES)
    flags = FineGrayFlags
    problem = _FineGray
    is_likelihood = False
    ratio = "subdistribution_hazard_ratio"

    @classmethod
    def build(cls, solved: Solved[_FineGray]) -> Self:
        return cls.fitted_to(solved.cohort, hazards=(CauseFit.of(solved.solutions[0]).hazard(0),))

    @classmethod
    def report(cls, solved: Solved[_FineGray]) -> Fit:
        (solution,), part = solved.solutions, CauseFit.of(solved.solutions[0])
        problem, hazard = solution.problem, part.hazard(MOST_CELLS, exact=solved.spec.exact)
        covariance = None
        if solved.has_intervals:
            cells = hazard.baselines[0].cell_of(part.base.sets.times)
            scores = problem.sets.influence(part.base, cells)
            meat = solved.cohort.design.covariance_by_blocks(scores, _BLOCK)
            bread = block_diagonal([solution.per_score, np.eye(len(meat) - solution.at.size)])
            covariance = bread.T @ meat @ bread
        model = cls.fitted_to(solved.cohort, hazards=(hazard,), covariance=covariance)
        notes = [problem.dropout.note()] if problem.dropout and not solved.spec.censoring else []
        return solved.fit(
            model.without_thin_cells(),
            covariance,
            notes=(*notes, *model.withheld),
            methods=(problem.weights_used(),),
        )

    @classmethod
    def methods(cls, spec: ModelSpec) -> Iterator[str]:
        if spec.censoring is None:
            yield TESTED
