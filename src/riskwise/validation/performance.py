"""How some models' risks do in one set of people at one horizon."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.inference.arrays import Floats
from riskwise.inference.policy import Findings, Key
from riskwise.models.hazards.followed import too_few
from riskwise.rows import Row, relabelled, select
from riskwise.validation import curves
from riskwise.validation.estimates import estimates, overall, tables, treating_all
from riskwise.validation.groupings import Split
from riskwise.validation.plan import Cut, Plan, needs_of
from riskwise.validation.predictions import Counts, Predictions, Sample
from riskwise.validation.replicates import Compute, Replicates

KAPLAN_MEIER = "kaplan-meier"  # the variant that is not adjusted, beside main rows that are
SMALL_CENTRE = 10  # expected events, below which most figures of its own would be noise
_ON_THE_DECISION_CURVE = (
    *("high_risk", "true_positives", "false_positives", "sensitivity", "false_positive_rate"),
    *("net_benefit", "relative_utility"),
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Performance:
    """Its rows carry no horizon or group; `labelled_rows` adds them.

    Curves are rows too. All are computed when first asked for.
    """

    plan: Plan
    replicates: Replicates
    sample: Sample  # of the typical predictions
    horizon: float | None
    group: str | None = None
    adjusted: bool = False  # for censoring that depends on the risks or on covariates

    @classmethod
    def of(
        cls,
        plan: Plan,
        replicates: Replicates,
        horizon: float | None,
        group: str | None = None,
        *,
        adjusted: bool,
    ) -> Self:
        sample = replicates.typical.sample(plan, horizon, group, adjusted=adjusted)
        return cls(
            plan=plan,
            replicates=replicates,
            sample=sample,
            horizon=horizon,
            group=group,
            adjusted=adjusted,
        )

    def sample_of(self, predictions: Predictions) -> Sample:
        if predictions is self.replicates.typical:
            return self.sample
        return predictions.sample(self.plan, self.horizon, self.group, adjusted=self.adjusted)

    def ask(self, compute: Compute[Sample], *, refitted: bool = True) -> Findings:
        """Any statistics of a sample, with the uncertainty that its risks call for."""
        rows, omissions = self.replicates.combine(
            lambda each: compute(self.sample_of(each)),
            self.sample.outcome.freedom,
            refitted=refitted,
        )
        if not self.replicates.tests_differences:
            rows = [replace(row, p=None) if row.versus and not row.df else row for row in rows]
        return Findings(rows, omissions)

    @property
    def cohort(self) -> Cohort:
        """Everyone, even where this is of a group."""
        return self.replicates.typical.cohort

    @property
    def models(self) -> tuple[str, ...]:
        return tuple(self.sample.risks)

    @property
    def risk_models(self) -> list[str]:
        """Those that are not scores."""
        return self.plan.risk_models(self.models)

    @cached_property
    def cuts(self) -> list[list[Cut]]:
        return self.plan.cuts(self.models)

    @property
    def decides(self) -> bool:
        """Whether any model says whom to treat, as a score with no cut does not."""
        return self.plan.has_risks or bool(self.cuts)

    @property
    def splits(self) -> list[Split]:
        return self.replicates.typical.splits(self.plan)

    def groups_of(self, split: Split) -> list[Self]:
        return [part for part in self.groups if part.group in split.rows]

    @property
    def rivals(self) -> dict[str, str]:
        return self.plan.rivals(self.models)

    @property
    def observed_risk(self) -> float:
        """Known even where the plan leaves it out."""
        row = self.get("observed_risk")
        return row.estimate if row else self.sample.outcome.risk.value

    @property
    def withheld(self) -> bool:
        """A small group's figures would describe its members."""
        if self.group is None:
            return False
        return too_few(self.cohort, self.replicates.typical.groups(self.plan)[self.group])

    @cached_property
    def counts(self) -> Counts:
        return Counts.of(self.sample.outcome)

    @cached_property
    def groups(self) -> list[Self]:
        names = self.replicates.typical.groups(self.plan) if self.group is None else ()
        within = partial(self.of, self.plan, self.replicates, self.horizon, adjusted=self.adjusted)
        if not self.plan.centre or self.plan.measures:
            return list(map(within, names))
        brief = self.plan.for_small_centres()
        return [
            replace(part, plan=brief) if self.expected_events(part) < SMALL_CENTRE else part
            for part in map(within, names)
        ]

    def expected_events(self, part: Self) -> float:
        """A group's cases, or non-cases if those are rarer, at the rate of these people."""
        outcome = self.sample.outcome
        return part.counts.people * outcome.fewer_of_cases_and_noncases / outcome.design.people

    @cached_property
    def unadjusted(self) -> Self | None:
        if self.withheld or not self.adjusted:
            return None
        return self.of(self.plan, self.replicates, self.horizon, self.group, adjusted=False)

    @cached_property
    def findings(self) -> Findings:
        steps = (overall, estimates, tables)
        found = [self.ask(partial(step, self.plan), refitted=step is estimates) for step in steps]
        return Findings([r for f in found for r in f.rows], [o for f in found for o in f.omissions])

    @property
    def rows(self) -> list[Row]:
        """Those that may be shown."""
        return (
            [Row(measure="n", estimate=self.counts.people)] if self.withheld else self.findings.rows
        )

    def get(self, measure: str, **keys: Any) -> Row | None:
        """The row with these keys and no others, if the plan and the data give one."""
        needs_of(measure)
        return self._by_key.get(Row(measure=measure, estimate=0.0, **keys).key)

    def select(self, measure: str, **keys: Any) -> list[Row]:
        """The rows that have these keys, whatever their others."""
        needs_of(measure)
        return select(self.rows, measure=measure, **keys)

    def labelled_rows(self) -> Iterator[Row]:
        for variant, part in ((None, self), (KAPLAN_MEIER, self.unadjusted)):
            if part:
                yield from relabelled(
                    part.rows, horizon=self.horizon, group=self.group, variant=variant
                )

    @cached_property
    def threshold_grid(self) -> tuple[float, ...]:
        """Even steps over the risks, and the user's own thresholds."""
        grid = self._grid(45, *self._risks_above_cuts())
        return tuple(np.union1d(grid[(grid > 0) & (grid < 1)], self.plan.thresholds).tolist())

    @cached_property
    def along_the_curve(self) -> Plan:
        """A score's categories say nothing of the thresholds between their cuts."""
        return (
            self.plan
            if self.plan.categories
            else replace(self.plan, thresholds=self.threshold_grid)
        )

    @cached_property
    def net_benefit_curve(self) -> list[Row]:
        """All that a verdict needs of the decision curve."""
        plan = self.along_the_curve.only("net_benefit", "interventions_avoided")
        return self.ask(partial(curves.decision_curve, plan)).rows

    @cached_property
    def decision_curve(self) -> list[Row]:
        """At each cut: the decision measures of each model, their differences, and treating all."""
        plan = self.along_the_curve.only(*_ON_THE_DECISION_CURVE)
        everyone = partial(treating_all, replace(plan, thresholds=self.threshold_grid))
        return (
            self.ask(partial(curves.decision_curve, plan)).rows
            + self.ask(everyone, refitted=False).rows
        )

    @cached_property
    def roc_curve(self) -> list[Row]:
        """`sensitivity_at_fpr` by `at`."""
        return self.ask(curves.roc_curve).rows

    @cached_property
    def calibration_curve(self) -> list[Row]:
        """`calibrated_log_odds`, the logit of the observed risk, by predicted risk in `at`."""
        grids = curves.calibration_grids(self.sample.of(self.risk_models))
        return self._of_risks(partial(curves.calibration_curve, grids))

    @cached_property
    def bin_edges(self) -> Floats:
        return self._grid(18)

    @cached_property
    def risk_distribution(self) -> list[Row]:
        """`case_share` and `noncase_share` by `bin` of `bin_edges`, from 1."""
        return self._of_risks(partial(curves.risk_distribution, self.bin_edges))

    @cached_property
    def joint_distribution(self) -> list[Row]:
        """The same by bin under a model's rival (`from_`) and under the model (`to`)."""
        return self._of_risks(partial(curves.joint_distribution, self.plan, self.bin_edges))

    @cached_property
    def _by_key(self) -> dict[Key, Row]:
        return {row.key: row for row in self.rows}

    def _of_risks(self, compute: Compute[Sample]) -> list[Row]:
        return self.ask(lambda sample: compute(sample.of(self.risk_models))).rows

    def _risks_above_cuts(self) -> list[float]:
        """At a higher threshold than its own, a score's cut can only do harm."""
        if not self.plan.scores or self.plan.categories:
            return []
        rows = self.ask(partial(curves.decision_curve, self.plan.only("ppv"))).rows
        own = (row for row in rows if row.at is not None and row.versus is None)
        return [self.observed_risk, *(row.estimate for row in own)]

    def _grid(self, points: int, *reached: float) -> Floats:
        reaching = max([0, *self.plan.thresholds, *reached])
        return curves.risk_grid(self.sample.of(self.risk_models), points, reaching)
