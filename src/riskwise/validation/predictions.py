"""Models' risks for a cohort, and the sample that they make at one horizon or in one group."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Self, TypeVar

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.formulas.encoding import learn_encoding
from riskwise.data.formulas.formula import Formula
from riskwise.data.table import Table
from riskwise.errors import DataError, Undefined
from riskwise.inference.arrays import BLOCK, Floats, Ints, dense_ranks, quantiles
from riskwise.inference.design import Design
from riskwise.inference.policy import Omission, Statistic, Statistics
from riskwise.inference.splines import knot_levels, spline_basis
from riskwise.measures.subjects import Scored, finite_cloglog, finite_logit
from riskwise.outcomes.censoring import dependence_p
from riskwise.outcomes.dropout import Dropout
from riskwise.outcomes.events import CAUSE, CENSORED
from riskwise.outcomes.outcome import Censored, KnownCensoring, Outcome, censored_by, outcome_at
from riskwise.outcomes.timeline import COMPETING, Timeline
from riskwise.runtime.threads import LARGE, threaded
from riskwise.solvers.newton import NoMaximum
from riskwise.validation.groupings import Split
from riskwise.validation.plan import Plan
from riskwise.validation.scores import normal_scores
from riskwise.words import some

T = TypeVar("T")
ByHorizon = Mapping[float | None, Mapping[str, Floats]]  # by horizon and model
CLEAR_DEPENDENCE = 0.01  # the p-value below which censoring, or gaps, are taken to go with risk
_FEWEST_CENSORED = 20  # with fewer, there is nothing to adjust and no way to


@dataclass(frozen=True, eq=False)
class Sample:
    """An outcome at one horizon, and several models' risks of it in the same people."""

    outcome: Outcome
    risks: Mapping[str, Floats]
    aligned: Mapping[str, Floats] | None = None  # cross-validated risks on one scale for all folds
    # Where the same people are judged under two models of censoring: figures that need neither.
    unweighted: dict[Hashable, list[Statistic | Omission]] | None = None
    _kept: list[dict[Hashable, Any]] = field(default_factory=list)

    def scored(self, risk: Floats) -> Scored:
        """With all that was kept when these very risks were last scored."""
        if (kept := next((one for one in self._kept if one["risk"] is risk), None)) is None:
            kept = {"risk": risk}
            self._kept.append(kept)
        return Scored(risk, self.outcome, kept)

    @property
    def comparable(self) -> Mapping[str, Floats]:
        """The risks to use where one person's is set against another's."""
        return self.aligned or self.risks

    def of(self, models: Sequence[str]) -> "Sample":
        aligned = {model: self.aligned[model] for model in models} if self.aligned else None
        return replace(self, risks={model: self.risks[model] for model in models}, aligned=aligned)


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


@dataclass(frozen=True, eq=False)
class Predictions:
    cohort: Cohort
    risks: ByHorizon
    aligned: ByHorizon = field(default_factory=dict)
    # Kept for the many groups that need them: each one's rows, and everyone's censoring weights.
    _splits: list[Split] = field(default_factory=list, init=False)
    _groups: dict[str, Ints] = field(default_factory=dict, init=False)
    _weights: dict[float | None, Floats] = field(default_factory=dict, init=False)
    # And for everyone's adjusted and unadjusted samples, once censoring has been looked into.
    _unadjusted: dict[float | None, Sample] = field(default_factory=dict, init=False)

    def take(self, rows: Ints) -> Self:
        risks, aligned = (
            {h: {name: r[rows] for name, r in of.items()} for h, of in given.items()}
            for given in (self.risks, self.aligned)
        )
        return type(self)(self.cohort.take(rows), risks, aligned)

    def with_scores(self, plan: Plan) -> Self:
        """With the plan's scores, from their columns, after the risks."""
        values = {name: self.cohort.table.numbers(s.column) for name, s in plan.scores.items()}
        return replace(self, risks={h: {**risks, **values} for h, risks in self.risks.items()})

    def splits(self, plan: Plan) -> list[Split]:
        """The groups of each column in turn."""
        if not self._splits:
            several = len(plan.groupings) > 1
            self._splits.extend(one.split(self.cohort, prefixed=several) for one in plan.groupings)
        return self._splits

    def groups(self, plan: Plan) -> dict[str, Ints]:
        """The rows of each."""
        for split in () if self._groups else self.splits(plan):
            self._groups.update(split.rows)
        return self._groups

    def sample(
        self, plan: Plan, horizon: float | None, group: str | None = None, *, adjusted: bool = False
    ) -> Sample:
        """`adjusted` weights by a Cox model of censoring, and not by Kaplan-Meier."""
        if group is not None and group not in self.groups(plan):
            raise DataError(f"Group {group!r} of {some(plan.grouped_by)} is sometimes empty.")
        if group is None and (plain := self._unadjusted.get(horizon)):
            outcome = self._adjusted(plain.outcome, plan, horizon) if adjusted else plain.outcome
            return replace(plain, outcome=outcome)
        part = self if group is None else self.take(self.groups(plan)[group])
        outcome = outcome_at(horizon, part.cohort.events, part.cohort.design)
        if adjusted and group is None:
            outcome = self._adjusted(outcome, plan, horizon)
        elif adjusted and group is not None:
            outcome = self._adjusted_within(part, outcome, plan, horizon, self.groups(plan)[group])
        # A centre that was left out is one fold, and its own baseline is what is being measured.
        one_fold = group is not None and plan.centre
        return Sample(outcome, part.risks[horizon], None if one_fold else part.aligned.get(horizon))

    def dependent_censoring(self, plan: Plan, horizon: float | None) -> tuple[bool, str | None]:
        """Whether the best estimates are adjusted ones, with a note if the data called for that."""
        outcome = informative_outcome(self.cohort, horizon)
        self._unadjusted[horizon] = Sample(
            outcome, self.risks[horizon], self.aligned.get(horizon), {}
        )
        censored = Counts.of(outcome).censored
        if plan.censoring:
            return bool(plan.censoring.terms and censored), None
        if not isinstance(outcome, Censored) or censored < _FEWEST_CENSORED:
            return False, None
        scores = self._covariates(plan, horizon, finite_logit)
        if (landmark := self.cohort.events.landmark) is not None:  # each has its own curve already
            scores = [_centred_within(dense_ranks(landmark)[1], x, outcome.weight) for x in scores]
        if dependence_p(outcome.timeline, outcome.design, scores) >= CLEAR_DEPENDENCE:
            return False, None
        on = "predicted risk" if plan.has_risks else "the score"
        return True, (
            f"Censoring before horizon {horizon:g} clearly depends on {on}, so the "
            "figures are adjusted for that. Those with variant 'kaplan-meier' are not."
        )

    def _covariates(
        self, plan: Plan, horizon: float | None, of_risk: Callable[[Floats], Floats]
    ) -> list[Floats]:
        """Of censoring. A score may be on any scale, so only the order of its values is used."""

        def of_score(values: Floats) -> Floats:
            return values if plan.categories else normal_scores(values, self.cohort.design.weight)

        given = self.risks[horizon].items()
        return [(of_score if model in plan.scores else of_risk)(x) for model, x in given]

    def _adjusted(self, outcome: Outcome, plan: Plan, horizon: float | None) -> Outcome:
        if plan.censoring:
            return censored_by_formula(outcome, plan.censoring, self.cohort.table)
        # Log odds grow exponentially in the log cumulative hazard, and would give wild weights.
        scores = self._covariates(plan, horizon, finite_cloglog)
        assert isinstance(outcome, Censored)
        knots = knot_levels(3) if Counts.of(outcome).censored >= 50 * len(scores) else np.zeros(0)
        x = [spline_basis(x, np.unique(quantiles(x, outcome.weight, knots))) for x in scores]
        if not any(np.ptp(columns) for columns in x):
            return outcome
        if (landmark := self.cohort.events.landmark) is not None:
            x.append(1.0 * (landmark[:, None] == np.unique(landmark)[1:]))
        censoring = Dropout(np.hstack(x), "the risks").censoring(outcome.timeline, outcome.design)
        return Censored(outcome.timeline, outcome.design, censoring)

    def _adjusted_within(
        self, group: Self, outcome: Outcome, plan: Plan, horizon: float | None, rows: Ints
    ) -> Outcome:
        """A group that cannot bear a model of its own takes its weights from everyone's."""
        assert isinstance(outcome, Censored)
        if Counts.of(outcome).censored >= _FEWEST_CENSORED:
            with suppress(DataError):
                return group._adjusted(outcome, plan, horizon)
        if horizon not in self._weights:
            everyone = self.sample(plan, horizon, adjusted=True).outcome
            assert isinstance(everyone, Censored)
            self._weights[horizon] = everyone.censoring.inverse
        borrowed = KnownCensoring(self._weights[horizon][rows])
        return Censored(outcome.timeline, outcome.design, borrowed)


def in_order_of_exit(cohort: Cohort, horizons: Sequence[float | None]) -> Cohort:
    """Many independent people in the order in which sums over their follow-up are quickest."""
    events, design = cohort.events.since_entry(), cohort.design
    horizon = max(filter(None, horizons), default=None)
    if events.time is None or horizon is None or type(design) is not Design:
        return cohort
    if len(cohort.table) < BLOCK or design.person is not None:
        return cohort
    return cohort.take(Timeline.until(horizon, events.time, events.status).order())


def _centred_within(group: Ints, values: Floats, weight: Floats) -> Floats:
    return values - (np.bincount(group, weight * values) / np.bincount(group, weight))[group]


def censored_by_formula(outcome: Outcome, formula: Formula, table: Table) -> Outcome:
    try:
        return censored_by(outcome, learn_encoding(formula, table, outcome.weight).matrix(table))
    except NoMaximum as error:
        raise DataError(
            f"--censoring {formula.text!r} has no finite solution: before the horizon, some "
            "people are always or never censored. Use fewer terms, or merge rare categories."
        ) from error


def informative_outcome(cohort: Cohort, horizon: float | None) -> Outcome:
    """The unadjusted outcome. One against which no risk could be judged is refused."""
    outcome, named = outcome_at(horizon, cohort.events, cohort.design), cohort.spec.outcome
    try:
        risk = outcome.risk.value
    except Undefined:
        time = cohort.events.since_entry().time
        assert time is not None
        raise DataError(
            f"--horizon {horizon:g} lies beyond the last follow-up, {time.max():g} in column "
            f"{named.time!r}. Are they in the same units?"
        ) from None
    if risk in (0, 1):
        by_then = "" if horizon is None else f" by --horizon {horizon:g}"
        raise DataError(
            f"Column {named.event!r}: {'everyone' if risk else 'nobody'} has event "
            f"{cohort.events.causes[0]}{by_then}, so there is nothing to judge risks against."
        )
    return outcome


def gathered(
    work: Callable[[T], Iterable[Statistic | Omission]], items: Iterable[T], sample: Sample
) -> Statistics:
    """The statistics of each item in turn. On many rows threads do the work, errors included."""
    rows = sample.outcome.case.size
    if rows < LARGE:
        return chain.from_iterable(map(work, items))
    return chain.from_iterable(threaded(lambda item: finished(work(item)), items, rows=rows))


def finished(statistics: Iterable[Statistic | Omission]) -> list[Statistic | Omission]:
    """With their errors worked out, so that they hold nothing as long as the data."""
    return [found.settled() if isinstance(found, Statistic) else found for found in statistics]
