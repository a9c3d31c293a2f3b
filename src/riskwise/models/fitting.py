"""From options to a fit: the one place that refuses what a kind does not support."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.dates import holds_dates
from riskwise.data.formulas.formula import Formula, parse_formula
from riskwise.errors import DataError
from riskwise.inference.policy import DegreesOfFreedom
from riskwise.models.base import Fit, Fittable, Model, Spec, first_entry
from riskwise.models.development import digest_for, latest_exit, summary_for
from riskwise.models.kinds import class_of, fittable, kind_of
from riskwise.models.scope import Scope
from riskwise.options.cohort import FileOptions, OutcomeOptions
from riskwise.options.model import FitOptions
from riskwise.options.output import OutputOptions
from riskwise.outcomes.events import CAUSE, CENSORED
from riskwise.specs import flag, listed, positive

_FOR_EVERY_KIND = {
    *("model", "save", "imputation"),
    *(OutcomeOptions.__annotations__.keys() - {"time", "entry"}),
    *FileOptions.__annotations__,
    *OutputOptions.__annotations__,
}


def specify(options: Mapping[str, Any]) -> Spec:
    """What `options` ask to fit. Those that `fit` does not have are passed over.

    Unless the kind `needs` a horizon, giving one ends follow-up there.
    """
    name = options["model"]
    if name in ("logistic", "cox") and "matched_set" in options and "at_risk" not in options:
        name = "conditional-logistic"
    kind = class_of(name)
    if not issubclass(kind, Fittable):
        raise DataError(f"`fit` does not make {name!r} models. Choose: {', '.join(fittable())}.")
    given = {key: value for key, value in options.items() if key in FitOptions.__annotations__}
    formula = parse_formula(given.get("formula", "1"))
    cause_formulas = _cause_formulas(listed(given.get("cause_formula")))
    asked = set(given) - _FOR_EVERY_KIND
    if "formula" not in kind.needs | kind.supports:  # family models take ages, never dates
        asked |= given.keys() & {"time_unit", "date_order"}
    elif "time_unit" in given:
        asked.discard("entry")  # it may hold dates, which are no late entry: `fit_model` sees
    for part in (formula, *cause_formulas.values()):
        asked |= {"strata()" for _ in part.strata} | {"offset()" for _ in part.offsets}
    _refuse_unsupported(name, kind, asked)
    horizons = tuple(sorted({positive("horizon", h) for h in listed(given.get("horizon"))}))
    if len(horizons) > 1 and "horizon" not in kind.needs:
        raise DataError(f"--horizon ends follow-up for a {name} model, so give only one.")
    return Spec(
        kind=kind, formula=formula, cause_formulas=cause_formulas, horizons=horizons, options=given
    )


def fit_model(cohort: Cohort, spec: Spec, *, quick: bool = False) -> Fit:
    """Fit `spec`. With `quick` only the model is made, and it gives no standard errors."""
    if cohort.events.entry is not None and "entry" in spec.options:
        _refuse_unsupported(kind_of(spec.kind), spec.kind, {"entry", *spec.kind.needs})
    whole, cohort = cohort, as_fitted(cohort, spec)
    causes = cohort.events.causes
    for code in spec.cause_formulas:
        if code not in causes[1:]:
            competing = ", ".join(causes[1:]) or "none"
            raise DataError(f"--cause-formula: {code!r} is not a competing event ({competing}).")
    if "formula" in spec.kind.needs and not (cohort.events.status == CAUSE).any():
        by = f" by --horizon {spec.horizons[0]:g}" if spec.horizons else ""
        raise DataError(f"Column {spec.options.get('event')!r} has no event {causes[0]}{by}.")
    fit = spec.kind.fit(cohort, spec, quick=quick)
    if quick:
        scope = Scope(time_unit=spec.time_unit, late_entry=cohort.events.entry is not None)
        return replace(fit, model=replace(fit.model, scope=scope))
    df = _degrees_of_freedom(cohort, spec) if "formula" in spec.options else fit.model.df
    scope = _scope(fit.model, whole, spec)
    model = replace(fit.model, df=df, exact=spec.exact, scope=scope)
    notes = dict.fromkeys(note for encoding in model.encodings for note in encoding.notes)
    return replace(fit, model=model, notes=(*notes, *fit.notes))


def _scope(model: Model, cohort: Cohort, spec: Spec) -> Scope:
    """From the data as they were given, before any horizon ended follow-up."""
    entry, options = cohort.events.entry, spec.options
    late = entry is not None and bool(entry.any())
    sampling = (options[key] for key in ("weight", "strata", "cluster") if key in options)
    return Scope(
        time_unit=spec.time_unit,
        late_entry=late
        and not ("entry" in options and holds_dates(cohort.table, options["entry"])),
        follow_up=latest_exit(cohort.events.time),
        summary=summary_for(model, cohort),
    ).knowing(digest_for(model, cohort, also=(*spec.columns_read, *sampling)))


def _degrees_of_freedom(cohort: Cohort, spec: Spec) -> float:
    design = cohort.design
    events = float(design.sampled @ (cohort.events.status == CAUSE))
    if cohort.events.time is None:
        events = min(events, design.people - events)
    return DegreesOfFreedom(
        events=events - 1, clusters=np.inf if spec.has_likelihood else design.df
    ).of()


def as_fitted(cohort: Cohort, spec: Spec) -> Cohort:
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


def _refuse_unsupported(name: str, kind: type[Fittable], asked: set[str]) -> None:
    for option in sorted(asked - kind.needs - kind.supports):
        able = [key for key, other in fittable().items() if option in other.needs | other.supports]
        what = f"{option} in a formula" if option.endswith(")") else flag(option)
        advice = f" These models do: {', '.join(able)}." if able else ""
        raise DataError(f"--model {name} does not take {what}.{advice}")
    if missing := sorted(kind.needs - asked):
        raise DataError(f"--model {name} needs {' and '.join(map(flag, missing))}.")


def _cause_formulas(texts: tuple[str, ...]) -> dict[str, Formula]:
    formulas: dict[str, Formula] = {}
    for text in texts:
        code, equals, formula = (part.strip() for part in text.partition("="))
        if not equals or code in formulas:
            raise DataError(
                f"--cause-formula {text!r}: give each competing code once, as in '2 = age + sex'."
            )
        formulas[code] = parse_formula(formula)
    return formulas


def estimate(cohort: Cohort, spec: Spec) -> Model:
    """A model that gives risks, without standard errors."""
    return fit_model(cohort, spec, quick=True).model


def infer(cohort: Cohort, spec: Spec) -> Fit:
    """The model with its covariance and scope, and the rows that report it."""
    return fit_model(cohort, spec)
