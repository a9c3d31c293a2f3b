"""Conditional logistic regression of matched or family case-control data."""

from dataclasses import replace

from riskwise.data.cohort import Cohort
from riskwise.models.driver import BinaryRegression
from riskwise.models.fittable import BINARY
from riskwise.models.problem import Problem
from riskwise.models.regressors import CauseData
from riskwise.models.spec import ModelSpec
from riskwise.solvers.conditional import ConditionalLikelihood


class _Conditional(Problem):
    def __init__(self, cohort: Cohort, spec: ModelSpec, cause: CauseData) -> None:
        super().__init__(cohort, spec, cause)
        assert cohort.matched is not None
        x, offset, sets = self.columns.x, self.columns.offset, cohort.matched.set
        self.objective = ConditionalLikelihood(x, cause.event, sets, cohort.design.weight, offset)


class ConditionalModel(BinaryRegression):
    """Relative risks exp(η) alone: matching removes the baseline, which `registry` can supply."""

    kind = "conditional-logistic"
    title = "Conditional logistic regression"
    takes = replace(
        BINARY, time="optional", late_entry=True, start_stop=True, corrections=("matching",)
    )
    problem = _Conditional
    no_risks = (
        "This model holds relative risks only, since matched sets say nothing of how common "
        "the event is. Combine it with population rates by `riskwise registry`; or, for a "
        "nested case-control sample, fit --model cox with --time and --at-risk."
    )
