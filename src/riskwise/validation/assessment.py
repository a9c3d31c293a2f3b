"""All that is known of some models' risks in one set of people at one horizon."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.inference.arrays import Floats
from riskwise.inference.policy import Findings
from riskwise.outcomes.events import CAUSE, CENSORED
from riskwise.outcomes.outcome import Censored, Outcome
from riskwise.outcomes.timeline import COMPETING
from riskwise.rows import Row
from riskwise.validation import curves
from riskwise.validation.judges import Judge
from riskwise.validation.plan import Plan
from riskwise.validation.questions import everything

_ON_THE_DECISION_CURVE = frozenset(
    ("high_risk", "true_positives", "false_positives", "sensitivity", "false_positive_rate")
) | {"net_benefit", "relative_utility"}


@dataclass(frozen=True)
class Counts:
    """People in the sample, by what was seen of them up to the horizon."""

    people: float
    cases: float
    competing: float
    censored: float

    @property
    def event_free(self) -> float:
        """Those still at risk at the horizon, or the non-cases of a binary outcome."""
        return self.people - self.cases - self.competing - self.censored

    @classmethod
    def of(cls, outcome: Outcome) -> "Counts":
        design = outcome.design
        if not isinstance(outcome, Censored):
            return cls(design.people, float(design.sampled @ outcome.case), 0, 0)
        table = outcome.timeline.tabulate(design.sampled)[:-1].sum(axis=0)
        return cls(design.people, table[CAUSE], table[COMPETING], table[CENSORED])


@dataclass(frozen=True, eq=False, kw_only=True)
class Assessment:
    """Its rows carry no horizon, group or variant; `labelled_rows` adds them.

    Curves are rows too, and are computed when first asked for.
    """

    judge: Judge
    plan: Plan
    horizon: float | None = None
    group: str | None = None
    adjusted: bool = False  # for censoring that depends on the risks or on covariates
    variant: str | None = None

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(self.judge.panel.risks)

    @property
    def rivals(self) -> dict[str, str]:
        return self.plan.rivals(self.models)

    @property
    def withheld(self) -> bool:
        """A small group's figures would describe its members."""
        return self.group is not None and self.counts.people < FEWEST_PEOPLE

    @cached_property
    def counts(self) -> Counts:
        return Counts.of(self.judge.panel.outcome)

    @cached_property
    def answer(self) -> Findings:
        return self.judge.answer(partial(everything, self.plan))

    @property
    def rows(self) -> list[Row]:
        """Those that may be shown."""
        return (
            [Row(measure="n", estimate=self.counts.people)] if self.withheld else self.answer.rows
        )

    def labelled_rows(self) -> list[Row]:
        return [
            replace(row, horizon=self.horizon, group=self.group, variant=self.variant)
            for row in self.rows
        ]

    @cached_property
    def threshold_grid(self) -> tuple[float, ...]:
        """Even steps over the risks, and the user's own thresholds."""
        grid = curves.risk_grid(self.judge.panel, 45, max(self.plan.thresholds, default=0))
        return tuple(np.union1d(grid[(grid > 0) & (grid < 1)], self.plan.thresholds).tolist())

    @cached_property
    def net_benefit_curve(self) -> list[Row]:
        """All that a verdict needs of the decision curve."""
        return self._across_thresholds(frozenset({"net_benefit", "interventions_avoided"}))

    @cached_property
    def decision_curve(self) -> list[Row]:
        """By `threshold`: the decision measures of each model, and their differences."""
        return self._across_thresholds(_ON_THE_DECISION_CURVE)

    @cached_property
    def roc_curve(self) -> list[Row]:
        """`sensitivity_at_fpr` by `at`."""
        return self.judge.answer(curves.roc_curve).rows

    @cached_property
    def calibration_curve(self) -> list[Row]:
        """`calibrated_log_odds`, the logit of the observed risk, by predicted risk in `at`."""
        grids = curves.calibration_grids(self.judge.panel)
        return self.judge.answer(partial(curves.calibration_curve, grids)).rows

    @cached_property
    def bin_edges(self) -> Floats:
        return curves.risk_grid(self.judge.panel, 18, max(self.plan.thresholds, default=0))

    @cached_property
    def risk_distribution(self) -> list[Row]:
        """`case_share` and `noncase_share` by `bin` of `bin_edges`, from 1."""
        return self.judge.answer(partial(curves.risk_distribution, self.bin_edges)).rows

    @cached_property
    def joint_distribution(self) -> list[Row]:
        """The same by bin under a model's rival (`from_`) and under the model (`to`)."""
        return self.judge.answer(partial(curves.joint_distribution, self.plan, self.bin_edges)).rows

    def _across_thresholds(self, measures: frozenset[str]) -> list[Row]:
        plan = Plan(thresholds=self.threshold_grid, only=measures, baseline=self.plan.baseline)
        return self.judge.answer(partial(curves.decision_curve, plan)).rows
