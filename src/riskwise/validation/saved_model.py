"""A saved model put to a cohort: on which clock and in which unit, and whether it belongs there."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, Self

import numpy as np

from riskwise.data.cohort import Cohort, CohortSpec, read_cohort
from riskwise.data.formats.joined import path_of
from riskwise.data.imputations import read_imputations
from riskwise.data.landmarks import before_reset
from riskwise.data.sampling.base import Sampling
from riskwise.data.specs import TimeUnit
from riskwise.data.table import Table
from riskwise.errors import DataError, Undefined
from riskwise.inference.arrays import Floats
from riskwise.models.base import Model
from riskwise.models.development import digest_for
from riskwise.models.prediction import (
    naming_unit,
    people_for,
    predict_risks,
    read_pedigrees_for,
    span_after,
)
from riskwise.models.reach import into_follow_up, refuse_far_outside
from riskwise.models.reading import reading_alone
from riskwise.models.risks import Span
from riskwise.models.scope import Digest
from riskwise.outcomes.events import Events
from riskwise.outcomes.outcome import outcome_at
from riskwise.specs import Source
from riskwise.validation.plan import Plan
from riskwise.words import listing

_NEARLY_ALL = 0.95
_OTHER_SCALE = 3  # one cohort's follow-up is so many times as long as the other's


@dataclass(frozen=True, eq=False, kw_only=True)
class SavedModel:
    """A model, with what the user has said of the cohort in which it is to be judged."""

    model: Model
    name: str = "the model"  # as notes call it
    spec: CohortSpec
    clock: Literal["model", "entry"] | None = None
    pedigrees: Table | None = None  # everyone, if risks depend on relatives
    source: Source = None  # from which the rows that a fit kept can be read again

    @classmethod
    def of(cls, model: Model, source: Source, spec: CohortSpec, plan: Plan, name: str = "") -> Self:
        is_stream = (path := path_of(source)) is not None and not path.is_file()
        return cls(
            model=model,
            name=repr(name) if name else cls.name,
            spec=spec,
            clock=plan.clock,
            pedigrees=read_pedigrees_for(model, source, spec.file),
            source=None if is_stream else source,
        )

    @property
    def time_unit(self) -> TimeUnit | None:
        return self.spec.outcome.time_unit

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that the cohort needs."""
        return () if self.pedigrees else self.model.columns

    def risks(self, cohort: Cohort, horizon: float | None) -> Floats:
        """Each person's risk within `horizon` of their entry. A model out of place is refused."""
        table = people_for(self.model, cohort, self.pedigrees)
        refuse_far_outside(self.model, table, cohort.design.sampled)
        span, _ = self.span(cohort, horizon)
        try:
            with naming_unit(self.model, self.time_unit):
                risk = predict_risks(self.model, table, span, se=False).value
        except DataError as error:
            of_time = isinstance(error, Undefined) or self.model.clock == "age"
            if of_time and _times_apart(self._relative_follow_up(cohort)) >= _OTHER_SCALE:
                raise DataError(f"{error} {self._other_scale(cohort)}") from error
            if isinstance(error, Undefined) and span.start is not None:
                raise DataError(f"With {self._start}: {error}") from error
            raise
        if horizon is not None and self._is_on_another_scale(cohort, horizon, risk):
            raise DataError(
                f"The risks of {self.name} within {horizon:g} are nowhere near what was observed. "
                f"{self._other_scale(cohort)}"
            )
        return risk

    def notes(self, cohort: Cohort, horizons: Iterable[float | None]) -> Iterator[str]:
        model, people = self.model, cohort.design.sampled
        yield from model.cautions(self.name)
        yield from model.about.notes

        def count(some: float) -> str:
            return f"{some:,.0f} of {people.sum():,.0f} {cohort.flow.noun}"

        if model.scope.per(self.time_unit) != 1:
            units = f"from {self.time_unit} to {model.scope.time_unit}"
            yield f"Times were converted {units}, the unit of {self.name}."
        own, here = model.scope.landmarks, self.spec.landmarks
        if own and not own[0] <= min(here, default=-1) <= max(here, default=-1) <= own[-1]:
            at = listing(f"{landmark:g}" for landmark in own)
            yield f"The landmarks of {self.name} were {at}, and here it may be put to other times."
        if model.clock == "study" and _enter_late(self._follow_up(cohort)):
            reading = "a time on" if self.counts_from_origin(cohort) else "the start of"
            start = "A landmark" if here else f"Entry in {self.spec.outcome.entry!r}"
            yield f"{start} is taken as {reading} the clock of {self.name}."
        for column, outside in model.outside_range(cohort.table).items():
            if outside.any():
                where = f"{column!r} is outside the range of {self.name}"
                yield f"Risk is extrapolated where {where} ({count(float(people @ outside))})."
        for horizon in filter(None, horizons):
            span, moved = self.span(cohort, horizon)
            beyond = model.extrapolates(span)
            if outside_fit := moved or (float(people @ beyond) if beyond.any() else 0):
                yield (
                    f"Risk within {horizon:g} is extrapolated beyond the follow-up of {self.name} "
                    f"({count(outside_fit)})."
                )

    def is_own_data(self, cohort: Cohort) -> bool:
        """Whether the model was fitted or recalibrated on these people."""
        alike = defaultdict(set)  # as those of several imputations are
        for digest in self.model.scope.digests:
            alike[replace(digest, value="")].add(digest.value)
        return any(
            digest_for(self.model, rows, digest.columns).value in values
            for digest, values in alike.items()
            for rows in self._candidates(cohort, digest)
        )

    def _candidates(self, cohort: Cohort, digest: Digest) -> Iterator[Cohort]:
        """The cohort; and, as gaps in other columns leave out other rows, those the fit kept."""
        flow = cohort.flow
        if flow.analysed == digest.people:
            yield cohort
        # A fit saw the matched sets, where the cohort holds their people.
        sets = self.spec.sampling.correction == "matching"
        same_rows = flow.analysed == flow.read == digest.people and not sets
        alike = not same_rows and flow.read in (digest.read, digest.people)
        if self.source is not None and (alike or digest.landmarks != self.spec.landmarks):
            with suppress(DataError):  # a column that the fit had is not here
                spec = replace(reading_alone(self.model, self.spec), may_lack=())
                yield _read_as_fitted(self.source, spec, digest)
                if self.model.scope.imputer and not spec.imputation:
                    yield _read_as_fitted(
                        self.source, replace(spec, may_lack=digest.columns), digest
                    )

    @property
    def _start(self) -> str:
        return "--landmark" if self.spec.landmarks else f"--entry {self.spec.outcome.entry!r}"

    def _follow_up(self, cohort: Cohort) -> Events:
        """To a model that was not fitted at landmarks, each is a time of entry."""
        if self.spec.landmarks and not self.model.scope.landmarks:
            return before_reset(cohort.table, cohort.events)
        return cohort.events

    def counts_from_origin(self, cohort: Cohort) -> bool:
        """Whether entry is a time on the model's clock, and not the moment at which it starts."""
        model, entry = self.model, self._follow_up(cohort).entry
        if entry is None and self.clock:
            raise DataError("--clock is for an --entry that holds numbers. Leave it out.")
        if model.clock != "study":
            return model.clock == "age"
        if entry is None or not entry.any() or self.clock == "entry":
            return False
        if self.clock is None:
            scope = model.scope
            beyond = entry * scope.per(self.time_unit) >= (scope.follow_up or math.inf)
            if np.average(beyond, weights=cohort.design.sampled) >= _NEARLY_ALL:
                return False
            if scope.late_entry or model.fixed_horizons:
                return scope.late_entry
            raise DataError(
                f"{self._start} can be read in two ways for {self.name}. If "
                "it is a time on the model's own clock, such as months since diagnosis, pass "
                "--clock model. If it is an age or a day on which that clock starts, pass "
                "--clock entry."
            )
        if "age" not in model.predicts:
            raise DataError(
                f"--clock model needs the risk from a later time, and a {model.kind} "
                "model gives it only from 0. Keep those who enter at 0, or use a cox model."
            )
        return True

    def on_its_clock(self, cohort: Cohort) -> Events:
        """The cohort's follow-up from the model's origin, in the cohort's unit."""
        events = self._follow_up(cohort)
        return events if self.counts_from_origin(cohort) else events.since_entry()

    def span(self, cohort: Cohort, horizon: float | None) -> tuple[Span, float]:
        """What the model is asked, and for how many people that was moved into its follow-up."""
        start = self.on_its_clock(cohort).entry
        if horizon is None:
            return Span(), 0
        span = self.model.in_own_time(span_after(start, horizon, len(cohort.table)), self.time_unit)
        return into_follow_up(self.model, cohort.table, span, cohort.design.sampled)

    def _relative_follow_up(self, cohort: Cohort) -> float:
        """The cohort's latest exit over the model's; 1 where units are known or nothing is."""
        scope, time = self.model.scope, self.on_its_clock(cohort).time
        own = scope.follow_up or max(self.model.fixed_horizons, default=0)
        if (scope.time_unit and self.time_unit) or time is None or not own:
            return 1.0
        return float(time.max()) / own or 1.0

    def _is_on_another_scale(self, cohort: Cohort, horizon: float, risk: Floats) -> bool:
        """Follow-up must differ in length, and the risks be far out in the way that would explain.

        Either alone is ordinary: a shorter study, or a miscalibrated model.
        """
        relative, own = self._relative_follow_up(cohort), self.model.scope.follow_up
        if (apart := _times_apart(relative)) < _OTHER_SCALE:
            return False
        try:
            observed = outcome_at(horizon, cohort.events, cohort.design).risk
        except DataError:
            return False  # the analysis itself will say why
        # Smaller units make follow-up longer and risks too high. Chance gets the benefit of doubt.
        margin = 2 * cohort.design.se(observed.influence) + 1 / cohort.design.people
        nearest = observed.value + math.copysign(margin, relative - 1)
        risks = np.array([np.average(risk, weights=cohort.design.weight), nearest])
        predicted, seen = -np.log1p(-risks.clip(1e-12, 1 - 1e-12))
        miss = predicted / seen if relative > 1 else seen / predicted  # in cumulative hazard
        if own is None:  # a published horizon says less of a study's length
            return bool(miss >= 6)
        if horizon > 2 * own or apart > 100:  # where risks level off, and so cannot miss by much
            return bool(miss >= 1.5)
        return bool(miss >= 3.5 and miss * apart >= 30)

    def _other_scale(self, cohort: Cohort) -> str:
        scope, time = self.model.scope, self.on_its_clock(cohort).time
        assert time is not None
        latest = float(time.max())
        own = latest / self._relative_follow_up(cohort)
        advice = (
            f"The model is in {scope.time_unit}: give the unit of these data with --time-unit."
            if scope.time_unit
            else "The model does not record its own: make it again with --time-unit and pass that "
            "here too, or convert these times to its unit."
        )
        return (
            f"Follow-up here runs to {latest:.4g}, and the model's to {own:.4g}, so the likely "
            f"cause is a different unit of time. {advice}"
        )


def check_clock(plan: Plan, models: Collection[Model]) -> None:
    """Refuse a --clock that would play no part."""
    clocks = {"study"} if plan.clock == "entry" else {"study", "age"}
    if plan.clock and not any(model.clock in clocks for model in models):
        raise DataError(
            f"--clock {plan.clock} is for a saved model whose clock starts at 0 for "
            "everyone, and there is none here. Leave it out."
        )


def _enter_late(events: Events) -> bool:
    return events.entry is not None and bool(events.entry.any())


def _times_apart(ratio: float) -> float:
    return max(ratio, 1 / ratio)


def _read_as_fitted(data: Source, spec: CohortSpec, digest: Digest) -> Cohort:
    if spec.sampling.correction != "matching":
        spec = replace(spec, sampling=Sampling(count=spec.sampling.count, id=spec.sampling.id))
    spec = replace(spec, landmarks=digest.landmarks)
    columns = (*digest.columns, *digest.complete_in)
    read = partial(read_cohort, spec=spec, columns=columns)
    return read_imputations(data, spec, columns, read)[0] if spec.imputation else read(data)
