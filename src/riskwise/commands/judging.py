"""From a cohort with risks to a study: every horizon, group and censoring model."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from riskwise.commands.request import Request
from riskwise.data.cohort import Cohort
from riskwise.data.formulas.encoding import learn_encoding
from riskwise.errors import DataError, Undefined
from riskwise.inference.arrays import Floats, Ints, quantiles
from riskwise.inference.intervals import normal_p
from riskwise.inference.policy import Findings
from riskwise.inference.splines import knot_levels, spline_basis
from riskwise.measures.subjects import finite_logit
from riskwise.outcomes.censoring import dependence_p
from riskwise.outcomes.dropout import Dropout
from riskwise.outcomes.outcome import Censored, KnownCensoring, Outcome, censored_by, outcome_at
from riskwise.reports.numbers import p_is
from riskwise.reports.omissions import across_groups_notes, omission_notes
from riskwise.rows import Row
from riskwise.solvers.newton import NoMaximum
from riskwise.specs import listed
from riskwise.validation import subgroups
from riskwise.validation.assessment import Assessment, Counts
from riskwise.validation.findings import Panel
from riskwise.validation.judges import GivenRisks, Judge
from riskwise.validation.study import KAPLAN_MEIER, Study

_CLEAR_DEPENDENCE = 0.01  # the p-value below which censoring, or gaps, are taken to go with risk
_NEGLIGIBLE = 0.01  # a relative change in the overall risk
_FEWEST_CENSORED = 20  # with fewer, there is nothing to adjust and no way to


@dataclass(frozen=True, eq=False)
class Sample:
    """People, and each model's risks for them at each horizon."""

    cohort: Cohort
    risks: Mapping[float | None, Mapping[str, Floats]]
    aligned: Mapping[float | None, Mapping[str, Floats]] = field(default_factory=dict)  # see Panel
    # Everyone's weights under the adjusted model of censoring, kept for small groups to borrow.
    censoring_weights: dict[float | None, Floats] = field(default_factory=dict, init=False)

    def take(self, rows: Ints) -> "Sample":
        risks, aligned = (
            {h: {name: r[rows] for name, r in of.items()} for h, of in given.items()}
            for given in (self.risks, self.aligned)
        )
        return Sample(self.cohort.take(rows), risks, aligned)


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
        view, note = main_view(sample, request, horizon)
        notes += listed(note)
        whole, *parts = (_assessment(evidence, replace(view, group=g)) for g in (None, *groups))
        assessments += (whole, *parts)
        if view.adjusted:
            shown = (part for part in (whole, *parts) if not part.withheld)
            plain = (replace(view, adjusted=False, group=part.group) for part in shown)
            assessments += (replace(_assessment(evidence, v), variant=KAPLAN_MEIER) for v in plain)
        if groups:
            rows, omissions = _across(evidence, view, whole, parts)
            across_groups += (replace(row, horizon=horizon) for row in rows)
            notes += across_groups_notes(omissions, horizon if request.horizons[1:] else None)
    study = Study(
        setting=request.setting(sample.cohort),
        flow=sample.cohort.flow,
        assessments=tuple(assessments),
        across_groups=tuple(across_groups),
        selection={h: risks for h in request.horizons if (risks := _selection(sample.cohort, h))},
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
        if self.group is None:
            part, outcome = sample, self._outcome(sample)
            outcome = self._adjusted(outcome, sample) if self.adjusted else outcome
        else:
            rows = self.rows_of(sample, self.group)
            outcome = self._outcome(part := sample.take(rows))
            if self.adjusted:
                outcome = self._adjusted_within(outcome, part, sample, rows)
        # A centre that was left out is one fold, and its own baseline is what is being measured.
        one_fold = self.group is not None and self.request.grouping == "centre"
        aligned = None if one_fold else part.aligned.get(self.horizon)
        return Panel(outcome, part.risks[self.horizon], aligned=aligned)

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

    def _outcome(self, sample: Sample) -> Outcome:
        return outcome_at(self.horizon, sample.cohort.events, sample.cohort.design)

    def _adjusted(self, outcome: Outcome, sample: Sample) -> Outcome:
        formula, table = self.request.censoring, sample.cohort.table
        if formula is None:
            return _censored_by_risks(outcome, sample.risks[self.horizon])
        try:
            return censored_by(
                outcome, learn_encoding(formula, table, outcome.weight).matrix(table)
            )
        except NoMaximum as error:
            raise DataError(
                f"--censoring {formula.text!r} has no finite solution: before the horizon, some "
                "people are always or never censored. Use fewer terms, or merge rare categories."
            ) from error

    def _adjusted_within(
        self, outcome: Outcome, group: Sample, whole: Sample, rows: Ints
    ) -> Outcome:
        """A group that cannot bear a model of its own takes its weights from everyone's."""
        assert isinstance(outcome, Censored)
        if Counts.of(outcome).censored >= _FEWEST_CENSORED:
            with suppress(DataError):
                return self._adjusted(outcome, group)
        if self.horizon not in whole.censoring_weights:
            everyone = self._adjusted(self._outcome(whole), whole)
            assert isinstance(everyone, Censored)
            whole.censoring_weights[self.horizon] = everyone.censoring.inverse
        borrowed = KnownCensoring(whole.censoring_weights[self.horizon][rows])
        return Censored(outcome.timeline, outcome.design, borrowed)


def _censored_by_risks(outcome: Outcome, risks: Mapping[str, Floats]) -> Outcome:
    """Censoring by each model's log cumulative hazard, as a spline where the data can bear that.

    Log odds grow exponentially in that, and would give those at the highest risks wild weights.
    """
    assert isinstance(outcome, Censored)
    knots = knot_levels(3) if Counts.of(outcome).censored >= 50 * len(risks) else np.zeros(0)
    scores = (np.log(np.logaddexp(0, finite_logit(risk))) for risk in risks.values())
    columns = [spline_basis(x, np.unique(quantiles(x, outcome.weight, knots))) for x in scores]
    if not any(np.ptp(x) for x in columns):
        return outcome
    censoring = Dropout(np.hstack(columns), "the risks").censoring(outcome.timeline, outcome.design)
    return Censored(outcome.timeline, outcome.design, censoring)


def main_view(sample: Sample, request: Request, horizon: float | None) -> tuple[View, str | None]:
    """The view that gives the best estimates, and a note if the data called for adjusting it."""
    view = View(request, horizon)
    outcome = view(sample).outcome
    refuse_unless_informative(outcome, sample.cohort, view)
    censored = Counts.of(outcome).censored
    if request.censoring:
        return replace(view, adjusted=bool(request.censoring.terms and censored)), None
    if not isinstance(outcome, Censored) or censored < _FEWEST_CENSORED:
        return view, None
    log_odds = map(finite_logit, sample.risks[horizon].values())
    if (p := dependence_p(outcome.timeline, outcome.design, log_odds)) >= _CLEAR_DEPENDENCE:
        return view, None
    return replace(view, adjusted=True), (
        f"Censoring before horizon {horizon:g} depends on predicted risk ({p_is(p)}), so the "
        f"figures are adjusted for that. Those with variant {KAPLAN_MEIER!r} are not."
    )


def _selection(cohort: Cohort, horizon: float | None) -> tuple[float, float] | None:
    """The risks of those left out for gaps and of the rest, if that clearly skews the sample."""
    if cohort.incomplete is None:
        return None
    left, kept = (
        outcome_at(horizon, *x) for x in (cohort.incomplete, (cohort.events, cohort.design))
    )
    try:
        gap = left.risk.value - kept.risk.value
    except Undefined:
        return None
    share = left.weight.sum() / (left.weight.sum() + kept.weight.sum())
    # A few people's own variance may be near 0 by chance, so it is at least the binomial's.
    binomial = kept.risk.value * (1 - kept.risk.value) / left.effective_size
    variance = max(left.design.se(left.risk.influence) ** 2, binomial)
    p = normal_p(gap, math.sqrt(variance + kept.design.se(kept.risk.influence) ** 2)) or 0.0
    clear = p < _CLEAR_DEPENDENCE and share * abs(gap) > _NEGLIGIBLE * kept.risk.value
    return (left.risk.value, kept.risk.value) if clear else None


def _assessment(evidence: Evidence, view: View) -> Assessment:
    return Assessment(
        judge=evidence(view),
        plan=view.request.plan,
        horizon=view.horizon,
        group=view.group,
        adjusted=view.adjusted,
    )


def _across(evidence: Evidence, view: View, whole: Assessment, parts: list[Assessment]) -> Findings:
    if view.request.grouping == "centre":
        return subgroups.pooled_over_centres(whole, parts)
    question = partial(subgroups.between_groups, view.request.plan)
    return evidence(view.with_groups).answer(question)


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
            f"{view.request.options['time']!r}. Are they in the same units?"
        ) from None
    if risk in (0, 1):
        raise DataError(
            f"Column {event!r}: {'everyone' if risk else 'nobody'} has event {cause}{by_then}, so "
            "there is nothing to judge risks against."
        )
