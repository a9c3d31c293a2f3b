"""Building a model from relative risks and population rates, and checking it in a cohort."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from riskwise.commands.registry_baseline import Calibrated, calibrate, cut
from riskwise.commands.result import ModelResult, Result
from riskwise.data.cohort import CohortSpec, read_cohort, read_columns
from riskwise.data.dates import holds_dates
from riskwise.data.specs import OutcomeSpec
from riskwise.errors import DataError, naming
from riskwise.inference.arrays import Floats, quantiles
from riskwise.inference.intervals import REAL
from riskwise.inference.policy import Known, Statistic, as_row
from riskwise.models.base import Model
from riskwise.models.exporting import relative_risks_of
from riskwise.models.kinds.registry import RegistryModel
from riskwise.models.population import distribution as population
from riskwise.models.population.baseline import midpoints
from riskwise.models.population.relative_risks import RelativeRisks, from_fit, from_table
from riskwise.models.prediction import as_model, span_after
from riskwise.models.published.coefficients import labelled, read_coefficients
from riskwise.models.published.rates import read_rates
from riskwise.models.risks import Span
from riskwise.models.scope import Scope
from riskwise.outcomes.events import CAUSE
from riskwise.reports import registry as report
from riskwise.reports.document import Document
from riskwise.rows import Row
from riskwise.specs import flag, listed, positive, probability

_BASELINES = ("attributable_risk", "reference", "case_control", "cases")
_SAMPLES = _BASELINES[1:]
# Options that mean something only beside one of these others.
_GOES_WITH = {
    "case": ("case_control",),
    "matched_set": ("case_control",),
    "age_cut": ("case_control", "cases"),
    "weight": ("reference", "cases"),
    **dict.fromkeys(("count", "from_age", "to_age", "threshold"), _SAMPLES),
    **dict.fromkeys(("entry", "time", "event", "cause", "censored"), ("validation",)),
    **dict.fromkeys(("horizon", "groups"), ("validation",)),
}
_NEEDS = {"case_control": ("case",), "validation": ("entry", "time", "event")}


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Registry(ModelResult):
    """A model for `predict` and `evaluate`, with what it says of the population."""

    model: RegistryModel
    setting: report.Setting

    def summary(self) -> Document:
        return report.document(self.setting, self.rows, self.notes, whole=False)

    def document(self) -> Document:
        return report.document(self.setting, self.rows, self.notes, whole=True)


def run(options: Mapping[str, Any]) -> Registry:
    source = _checked_source(options)
    relative, notes = _relative_risks(options)
    with naming("--incidence"):
        incidence = read_rates(options["incidence"])
    with naming("--coefficients"):
        ages = cut(incidence.ages, relative.changes, *relative.limits[[0, -1]])
    with naming("--mortality"):
        mortality = read_rates(options["mortality"])
        ages = cut(ages, mortality.ages, *mortality.ages[[0, -1]])
    with naming(flag(source)):
        found = calibrate(source, options, relative, incidence, ages)
    ages = found.baseline.ages
    model = RegistryModel(
        clock="age",
        scope=Scope(time_unit="years", late_entry=True, follow_up=float(ages[-1])),
        relative=relative,
        ages=ages,
        baseline=found.baseline.hazard,
        mortality=mortality.at(midpoints(ages)),
        slopes=found.baseline.slopes,
        noise=found.baseline.noise,
    )

    described = float(options.get("from_age", ages[0])), float(options.get("to_age", ages[-1]))
    spread, curve = _distribution(model, found, described, options)
    rows, notes = [*_coefficient_rows(relative), *found.rows, *spread], [*notes, *found.notes]
    if "validation" in options:
        with naming("--validation"):
            checked, left_out = _validation(model, options)
        rows, notes = rows + checked, notes + left_out
    if "save" in options:
        model.save(options["save"])
    setting = report.Setting(source, (ages[0], ages[-1]), described, curve, options.get("horizon"))
    return Registry(rows=tuple(rows), notes=tuple(notes), model=model, setting=setting)


def _checked_source(options: Mapping[str, Any]) -> str:
    """Which option gives the baseline. Any that would be ignored is refused."""
    given = [name for name in _BASELINES if name in options]
    if len(given) != 1:
        raise DataError(f"The baseline needs exactly one of {', '.join(map(flag, _BASELINES))}.")
    for name, others in _GOES_WITH.items():
        if name in options and not options.keys() & others:
            raise DataError(f"{flag(name)} goes only with {' or '.join(map(flag, others))}.")
    for name, others in _NEEDS.items():
        if name in options and (missing := [flag(k) for k in others if k not in options]):
            raise DataError(f"{flag(name)} needs {' and '.join(missing)}.")
    if {"count", "matched_set"} <= options.keys():
        raise DataError("--count cannot go with --matched-set. Give each person a row.")
    return given[0]


def _relative_risks(options: Mapping[str, Any]) -> tuple[RelativeRisks, list[str]]:
    given = options["coefficients"]
    is_file = isinstance(given, str | os.PathLike) and os.fspath(given).lower().endswith(".json")
    if not (is_file or isinstance(given, Model | Result)):
        if "adjusted_for" in options:
            raise DataError("--adjusted-for is for a saved model. Leave such terms out of a table.")
        if "age" in options and not options.keys() & {"cases", "case_control"}:
            raise DataError("--age goes only with a saved model, --case-control or --cases.")
        table, notes = read_coefficients(given, options.get("covariance"))
        return from_table(table), notes
    if "covariance" in options:
        raise DataError("--covariance is for a table of coefficients. A saved model has its own.")
    fitted = as_model(given)
    encoding, coefficients, covariance = relative_risks_of(fitted)
    age, adjusted_for = options.get("age"), listed(options.get("adjusted_for"))
    if age not in (None, *encoding.columns) and not options.keys() & {"cases", "case_control"}:
        raise DataError(f"--age {age!r} is not a column of the model in --coefficients.")
    relative = from_fit(encoding, coefficients, covariance, age=age, adjusted_for=adjusted_for)
    dropped = ", ".join(name for name in encoding.names if name not in relative.terms)
    notes = [f"The population's rates take the place of: {dropped}."] if dropped else []
    return relative, [*notes, *fitted.cautions("the model in --coefficients")]


def _coefficient_rows(relative: RelativeRisks) -> list[Row]:
    names, values = labelled(relative.terms, relative.from_age), relative.coefficients.tolist()
    if relative.covariance is None:
        pairs = zip(names, values, strict=True)
        return [Row(measure="coefficient", term=name, estimate=value) for name, value in pairs]
    triples = zip(names, values, np.sqrt(relative.covariance.diagonal()).tolist(), strict=True)
    return [
        as_row(Statistic("coefficient", {"term": name}, value, REAL, se=Known(float(se))))
        for name, value, se in triples
    ]


def _distribution(
    model: RegistryModel, found: Calibrated, ages: tuple[float, float], options: Mapping[str, Any]
) -> tuple[list[Row], Floats | None]:
    """Rows on the population's risk, and that risk at each of the figure's levels."""
    if found.people is None or found.weight is None:
        return [], None
    if not model.ages[0] <= ages[0] < ages[1] <= model.ages[-1]:
        raise DataError(
            f"--from-age {ages[0]:g} and --to-age {ages[1]:g} must rise, and lie within the "
            f"tables' ages, {model.ages[0]:g} to {model.ages[-1]:g}."
        )
    start, end = (np.full(len(found.people), age) for age in ages)
    risk = model.risks(found.people, Span(start=start, end=end), se=False).value
    thresholds = tuple(probability("threshold", t) for t in listed(options.get("threshold")))
    rows = population.distribution(risk, found.weight, thresholds)
    return rows, quantiles(risk, found.weight, report.LEVELS)


def _validation(model: RegistryModel, options: Mapping[str, Any]) -> tuple[list[Row], list[str]]:
    """Expected cases are the hazard summed over each person's time at risk, so that censoring and
    death need no model. Groups are set at entry, so that they cannot depend on the outcome."""
    outcome = CohortSpec(outcome=OutcomeSpec.of(options))
    table = read_columns(options["validation"], outcome, model.columns)
    for name in (options["entry"], options["time"]):
        if holds_dates(table, name):
            raise DataError(f"Column {name!r} holds dates. Give ages in years, as the rates have.")
    cohort = read_cohort(table, outcome, model.columns)
    table, entry, exit_age = cohort.table, cohort.events.entry, cohort.events.time
    assert entry is not None
    assert exit_age is not None
    case = cohort.events.status == CAUSE
    if "horizon" in options:
        span = span_after(entry, positive("horizon", options["horizon"]), len(table))
        score, end = model.risks(table, span, se=False).value, span.bounds()[1]
        case, exit_age = case & (exit_age <= end), np.minimum(exit_age, end)
    else:
        score = model.relative.predictors(table)(entry) @ model.relative.coefficients
    expected = model.expected_cases(table, Span(start=entry, end=exit_age))
    if not 1 <= options.get("groups", 5) <= 100:
        raise DataError(f"--groups must be from 1 to 100, not {options['groups']}.")
    group = population.risk_groups(score, options.get("groups", 5))
    rows = []
    for number in (None, *range(1, group.max() + 1)):
        inside = np.full(group.size, True) if number is None else group == number
        counts = int(inside.sum()), int(case[inside].sum()), float(expected[inside].sum())
        rows += population.observed_against_expected(*counts, bin=number)
    return rows, [f"--validation: {note}" for note in cohort.notes]
