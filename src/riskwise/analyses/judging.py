"""From a cohort with risks to a study: every horizon, group and censoring model."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from riskwise.analyses.request import Request
from riskwise.errors import DataError, Undefined
from riskwise.inference.arrays import Floats, Ints, quantiles
from riskwise.inference.newton import NoMaximum
from riskwise.inference.splines import knot_levels, spline_basis
from riskwise.inputs.cohort import Cohort
from riskwise.inputs.formulas.encoding import learn_encoding
from riskwise.inputs.formulas.formula import Formula
from riskwise.measures import subgroups
from riskwise.measures.assessment import Assessment, Counts
from riskwise.measures.findings import Panel
from riskwise.measures.judges import GivenRisks, Judge
from riskwise.measures.study import ADJUSTED, Study
from riskwise.measures.subjects import finite_logit
from riskwise.outcomes.censoring import CoxCensoring, dependence_p, disagreement_p
from riskwise.outcomes.outcome import Censored, Outcome, censored_by, outcome_at
from riskwise.reports.numbers import p_is
from riskwise.reports.omissions import omission_notes
from riskwise.rows import Row

_CLEAR_DEPENDENCE = 0.01  # the p-value below which the model of censoring is taken to be wrong
_FEWEST_CENSORED = 20  # with fewer, there is nothing to adjust and no way to


@dataclass(frozen=True, eq=False)
class Sample:
    """People, and each model's risks for them at each horizon."""

    cohort: Cohort
    risks: Mapping[float | None, Mapping[str, Floats]]

    def take(self, rows: Ints) -> "Sample":
        risks = {h: {name: r[rows] for name, r in of.items()} for h, of in self.risks.items()}
        return Sample(self.cohort.take(rows), risks)


# Given how to see a sample as a panel, the judge of all the samples that there are.
Evidence = Callable[[Callable[[Sample], Panel]], Judge]


def taken_as_given(sample: Sample) -> Evidence:
    return lambda view: GivenRisks(view(sample))


def assess(sample: Sample, evidence: Evidence, request: Request) -> tuple[Study, list[str]]:
    """The study, and notes on what was left out or adjusted. `sample` is a typical one."""
    groups = sample.cohort.table.categories(request.grouped_by).levels if request.grouped_by else ()
    request.check_groups(groups)
    assessments: list[Assessment] = []
    across_groups: list[Row] = []
    notes: list[str] = []
    for horizon in request.horizons:
        view = View(request, horizon)
        whole = _assessment(evidence, view)
        refuse_unless_informative(whole.judge.panel.outcome, sample.cohort, view)
        parts = [whole, *(_assessment(evidence, replace(view, group=name)) for name in groups)]
        assessments += parts
        if note := biased_by_censoring(whole.judge.panel, sample, view):
            notes.append(note)
            view = replace(view, adjusted=True)
            parts = [_assessment(evidence, replace(view, group=name)) for name in (None, *groups)]
            assessments += parts
        if groups:
            across_groups += (replace(r, horizon=horizon) for r in _across(evidence, view, parts))
    study = Study(
        setting=request.setting(sample.cohort),
        flow=sample.cohort.flow,
        assessments=tuple(assessments),
        across_groups=tuple(across_groups),
        no_verdict=None if request.plan.only is None else "--measure limits what was computed",
    )
    return study, [*notes, *omission_notes(assessments)]


@dataclass(frozen=True)
class View:
    """One way to see a sample as a panel."""

    request: Request
    horizon: float | None
    group: str | None = None
    adjusted: bool = False  # censoring is modelled up to the horizon: by --censoring, or the risks

    def __call__(self, sample: Sample) -> Panel:
        if self.group is not None:
            sample = sample.take(self.rows_of(sample, self.group))
        cohort, risks = sample.cohort, sample.risks[self.horizon]
        outcome = outcome_at(self.horizon, cohort.events, cohort.design)
        if self.request.censoring:
            outcome = self._censored_by_formula(outcome, cohort, self.request.censoring)
        elif self.adjusted:
            outcome = _censored_by_risks(outcome, risks)
        return Panel(outcome, risks)

    def with_groups(self, sample: Sample) -> Panel:
        assert self.request.grouped_by
        names = sample.cohort.table.categories(self.request.grouped_by).levels
        groups = {g: (self.rows_of(sample, g), replace(self, group=g)(sample)) for g in names}
        return Panel(
            outcome_at(self.horizon, sample.cohort.events, sample.cohort.design), {}, groups
        )

    def rows_of(self, sample: Sample, group: str) -> Ints:
        assert self.request.grouped_by
        codes, levels = sample.cohort.table.categories(self.request.grouped_by)
        if group not in levels:
            raise DataError(f"Group {group!r} of {self.request.grouped_by!r} is sometimes empty.")
        return np.flatnonzero(codes == levels.index(group))

    def _censored_by_formula(self, outcome: Outcome, cohort: Cohort, formula: Formula) -> Outcome:
        covariates = learn_encoding(formula, cohort.table, outcome.weight).matrix(cohort.table)
        if self.adjusted:
            with suppress(NoMaximum):  # too few are censored early for a model of their own
                return censored_by(outcome, covariates)
        try:
            return censored_by(outcome, covariates, cohort.events)
        except NoMaximum as error:
            where = "" if self.group is None else f" in group {self.group!r}"
            raise DataError(
                f"--censoring {formula.text!r} has no finite solution{where}: some people are "
                "always or never censored. Use fewer terms, or merge rare categories."
            ) from error


def _censored_by_risks(outcome: Outcome, risks: Mapping[str, Floats]) -> Outcome:
    """Censoring by a spline in each model's log odds; by less where the data cannot bear that."""
    log_odds = [finite_logit(risk) for risk in risks.values()]
    curved = Counts.of(outcome).censored >= 50 * len(risks)
    for knots in (knot_levels(3), np.zeros(0))[0 if curved else 1 :]:
        columns = [
            spline_basis(x, np.unique(quantiles(x, outcome.weight, knots))) for x in log_odds
        ]
        try:
            return censored_by(outcome, np.hstack(columns))
        except NoMaximum:
            continue
    return outcome


def biased_by_censoring(panel: Panel, sample: Sample, view: View) -> str | None:
    """A note, if the model of censoring in `panel` is clearly wrong before the horizon."""
    outcome = panel.outcome
    if not isinstance(outcome, Censored) or Counts.of(outcome).censored < _FEWEST_CENSORED:
        return None
    if view.request.censoring:
        early = replace(view, adjusted=True)(sample).outcome
        if not (isinstance(early, Censored) and isinstance(early.censoring, CoxCensoring)):
            return None
        assert isinstance(outcome.censoring, CoxCensoring)
        p = disagreement_p(outcome.censoring, early.censoring, outcome.design)
        fault = (
            f"depends on the --censoring terms otherwise than later censoring does ({p_is(p)}), "
            "which biases figures from one model of all follow-up"
        )
    else:
        p = dependence_p(outcome.timeline, outcome.design, map(finite_logit, panel.risks.values()))
        fault = f"depends on predicted risk ({p_is(p)}), which biases Kaplan-Meier figures"
    if p >= _CLEAR_DEPENDENCE:
        return None
    return (
        f"Censoring before horizon {view.horizon:g} {fault}. Those with variant {ADJUSTED!r} allow "
        "for it, and any verdict rests on them."
    )


def _assessment(evidence: Evidence, view: View) -> Assessment:
    return Assessment(
        judge=evidence(view),
        plan=view.request.plan,
        horizon=view.horizon,
        group=view.group,
        variant=ADJUSTED if view.adjusted else None,
    )


def _across(evidence: Evidence, view: View, parts: list[Assessment]) -> list[Row]:
    if view.request.grouping == "centre":
        return subgroups.pooled_over_centres(parts[0], parts[1:]).rows
    question = partial(subgroups.between_groups, view.request.plan)
    return evidence(view.with_groups).answer(question).rows


def refuse_unless_informative(outcome: Outcome, cohort: Cohort, view: View) -> None:
    event, cause = view.request.options["event"], cohort.events.causes[0]
    by_then = "" if view.horizon is None else f" by --horizon {view.horizon:g}"
    try:
        risk = outcome.risk.value
    except Undefined:
        time = cohort.events.since_entry().time
        assert time is not None
        raise DataError(
            f"--horizon {view.horizon:g} lies beyond the last follow-up, {time.max():g} in column "
            f"{view.request.options['time']!r}, which is censored. Are they in the same units?"
        ) from None
    if risk in (0, 1):
        raise DataError(
            f"Column {event!r}: {'everyone' if risk else 'nobody'} has event {cause}{by_then}, so "
            "there is nothing to judge risks against."
        )
