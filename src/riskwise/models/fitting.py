"""The two ways to fit any kind: `estimate` for risks alone, and `infer` for all of a report."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from riskwise.data.cohort import Cohort, read_cohort
from riskwise.data.dates import holds_dates
from riskwise.errors import DataError
from riskwise.inference.intervals import chi_square_p
from riskwise.inference.policy import LARGE_SAMPLE, DegreesOfFreedom, settle
from riskwise.models.base import Model
from riskwise.models.development import digest_for, latest_exit, summary_for
from riskwise.models.fittable import Fit, first_entry
from riskwise.models.reading import OwnData
from riskwise.models.scope import Scope
from riskwise.models.spec import ModelSpec, refuse_untaken
from riskwise.outcomes.events import CAUSE, CENSORED
from riskwise.rows import Row
from riskwise.specs import Source

_LARGEST_LOG = 300  # a ratio per unit beyond exp of this says only that the unit is unsuitable


def read_for(source: Source, spec: ModelSpec) -> Cohort:
    """The data to fit."""
    if issubclass(spec.kind, OwnData):
        return spec.kind.read(source, spec)
    return read_cohort(source, spec.cohort, spec.columns_read)


def estimate(cohort: Cohort, spec: ModelSpec) -> Model:
    """A model that gives risks, without standard errors. It may disclose people: never save it."""
    cohort = _checked(cohort, spec)
    scope = Scope(time_unit=spec.time_unit, late_entry=cohort.events.entry is not None)
    return replace(spec.kind.estimate(cohort, spec), scope=scope)


def infer(cohort: Cohort, spec: ModelSpec) -> Fit:
    """The model with its covariance and scope, and the rows that report it."""
    analysed = _checked(cohort, spec)
    fit, freedom = spec.kind.infer(analysed, spec), _freedom(analysed, spec)
    scope = _scope(fit.model, cohort, spec)
    model = replace(fit.model, df=freedom.of(), exact=spec.exact, scope=scope)
    notes = dict.fromkeys(note for encoding in model.encodings for note in encoding.notes)
    fit = replace(fit, model=model, notes=(*notes, *fit.notes))
    return with_rows(fit, analysed, _profiled(settle(fit.all_statistics(), freedom).rows, fit))


def with_rows(fit: Fit, analysed: Cohort, rows: Iterable[Row]) -> Fit:
    """The fit with the numbers analysed, then `rows` and their ratios, then any likelihood."""
    rows = (*_counts(analysed), *_with_ratios(rows, fit.ratio))
    if fit.log_likelihood is not None:
        rows += (Row(measure="log_likelihood", estimate=float(fit.log_likelihood)),)
    return replace(fit, rows=rows)


def as_fitted(cohort: Cohort, spec: ModelSpec) -> Cohort:
    """The cohort with follow-up ended at the horizon, counted from each person's entry."""
    events = cohort.events
    if spec.ended_at is None or events.time is None:
        return cohort
    end = np.round(first_entry(cohort) + spec.ended_at, 10)
    status = np.where(events.time > end, CENSORED, events.status)
    ended = replace(
        cohort, events=replace(events, time=np.minimum(events.time, end), status=status)
    )
    if events.entry is None or (events.entry < end).all():
        return ended
    return ended.take(np.flatnonzero(events.entry < end))


def _checked(cohort: Cohort, spec: ModelSpec) -> Cohort:
    """The cohort as it is fitted, unless it does not suit the spec."""
    if cohort.events.entry is not None and cohort.spec.outcome.entry:
        refuse_untaken(spec.kind, {"entry"})
    cohort = as_fitted(cohort, spec)
    causes = cohort.events.causes
    for code in spec.cause_formulas:
        if code not in causes[1:]:
            competing = ", ".join(causes[1:]) or "none"
            raise DataError(f"--cause-formula: {code!r} is not a competing event ({competing}).")
    if spec.kind.takes.formula == "needed" and not (cohort.events.status == CAUSE).any():
        by = f" by --horizon {spec.horizons[0]:g}" if spec.horizons else ""
        raise DataError(f"Column {cohort.spec.outcome.event!r} has no event {causes[0]}{by}.")
    return cohort


def _scope(model: Model, cohort: Cohort, spec: ModelSpec) -> Scope:
    """From the data as they were given, before any horizon ended follow-up."""
    entry, column, sampling = cohort.events.entry, cohort.spec.outcome.entry, cohort.spec.sampling
    late = entry is not None and bool(entry.any())
    # A model's own data are known again by reading them as a plain sample, with its counts and ids.
    surveyed = () if sampling.by_outcome else (*sampling.columns, *sampling.identifiers)
    also = (name for name in surveyed if name not in (sampling.count, sampling.id))
    return Scope(
        time_unit=spec.time_unit,
        late_entry=late and not (column and holds_dates(cohort.table, column)),
        follow_up=latest_exit(cohort.events.time),
        summary=summary_for(model, cohort),
        outcome=cohort.event_name(),
        labels=cohort.table.labels.of(model.columns),
        landmarks=cohort.spec.landmarks,
    ).knowing(digest_for(model, cohort, also=(*spec.columns_read, *also)))


def _freedom(cohort: Cohort, spec: ModelSpec) -> DegreesOfFreedom:
    """Family models have limits of their own, from resampling or a profile likelihood."""
    design = cohort.design
    if spec.kind.takes.formula == "refused":
        return LARGE_SAMPLE
    events = design.people_among(cohort.events.status == CAUSE)
    if cohort.events.time is None:
        events = min(events, design.people - events)
    return DegreesOfFreedom(
        events=events - 1,
        clusters=math.inf if design.has_likelihood else design.df,
    )


def _counts(cohort: Cohort) -> Iterator[Row]:
    """People and events in the sample, whatever their weights."""
    causes, design = cohort.events.causes, cohort.design
    yield Row(measure="n", estimate=float(cohort.flow.analysed))
    for status, code in enumerate(causes, start=CAUSE):
        count = design.people_among(cohort.events.status == status)
        yield Row(measure="events", cause=code if causes[1:] else None, estimate=count)


def _profiled(rows: list[Row], fit: Fit) -> list[Row]:
    """The rows, which begin with the coefficients', with any profile's limits and tests."""
    for place, label in enumerate(fit.labels if fit.profiles else ()):
        if label in fit.profiles:
            lower, upper, chi_square = fit.profiles[label]
            p = chi_square_p(chi_square, 1)
            rows[place] = replace(rows[place], lower=lower, upper=upper, p=p, interval="profile")
    return rows


def _with_ratios(rows: Iterable[Row], ratio: str | None) -> Iterator[Row]:
    """Each row, and after a coefficient the ratio that is its exponential."""
    for row in rows:
        yield row
        if ratio and row.measure == "coefficient" and row.term != "intercept":
            yield from as_ratio(row, ratio)


def as_ratio(row: Row, measure: str) -> Iterator[Row]:
    """Its exponential, unless that is too large to mean anything."""
    if row.se is None or row.lower is None or row.upper is None:
        if abs(row.estimate) < _LARGEST_LOG:
            yield replace(row, measure=measure, estimate=math.exp(row.estimate))
    elif max(-row.lower, row.upper) < _LARGEST_LOG:
        value, lower, upper = map(math.exp, (row.estimate, row.lower, row.upper))
        yield replace(
            row, measure=measure, estimate=value, se=value * row.se, lower=lower, upper=upper
        )
