"""`registry`: a model from relative risks and population rates, checked in a cohort."""

from dataclasses import dataclass, replace

from riskwise.commands.options.registry import RegistryOptions
from riskwise.commands.result import ModelResult, Result
from riskwise.data.cohort import CohortSpec
from riskwise.data.meanings import Coded, Meaning
from riskwise.data.sampling.base import Sampling
from riskwise.data.specs import OutcomeSpec
from riskwise.errors import DataError, naming
from riskwise.inference.arrays import quantiles
from riskwise.models.base import Model
from riskwise.models.exporting import relative_risks_of
from riskwise.models.kinds.published import PublishedModel
from riskwise.models.population import distribution as population
from riskwise.models.population import grouped
from riskwise.models.population.calibration import build
from riskwise.models.population.relative_risks import RelativeRisks, from_fit, from_table
from riskwise.models.population.specs import RegistrySpec
from riskwise.models.prediction import as_model, model_name
from riskwise.models.published.coefficients import coefficient_rows, labelled, read_coefficients
from riskwise.models.published.listing import rows_of
from riskwise.reports import equation
from riskwise.reports import registry as report
from riskwise.reports.document import Document
from riskwise.specs import Source, flag


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Registry(ModelResult):
    """A model for `predict` and `evaluate`, with what it says of the population."""

    overview: report.RegistryOverview | None  # None for a model by groups

    def summary(self) -> Document:
        return self._document(whole=False)

    def document(self) -> Document:
        return self._document(whole=True)

    def _document(self, *, whole: bool) -> Document:
        if self.overview is None:
            return equation.document("registry", self.model, self.notes, "")
        return report.document(self.overview, self.rows, self.notes, whole=whole)


def run(options: RegistryOptions) -> Registry:
    # The outcome's flags are the validation cohort's, and must not bear on the baseline's sample.
    sampled = {k: value for k, value in options.items() if k in ("weight", "count", "matched_set")}
    spec = RegistrySpec.of(options, sampling=Sampling.of(sampled))
    if _is_model(spec.coefficients):
        spec = replace(spec, coefficients=as_model(spec.coefficients))
    if spec.by or isinstance(spec.coefficients, PublishedModel):
        return _by_groups(spec, options)
    relative, notes = _relative_risks(spec)
    model, found = build(spec, relative)
    names = labelled(relative.terms, relative.from_age)
    rows = [*coefficient_rows(names, relative.coefficients, relative.covariance), *found.rows]
    notes += found.notes

    first, last = ages = float(model.ages[0]), float(model.ages[-1])
    described = (
        first if spec.from_age is None else spec.from_age,
        last if spec.to_age is None else spec.to_age,
    )
    curve, meanings = None, dict[str, tuple[Meaning, ...]]()
    if found.people is not None and found.weight is not None:
        risk = population.risks_between(model, found.people, described)
        rows += population.distribution(risk, found.weight, spec.threshold)
        curve = quantiles(risk, found.weight, report.LEVELS)
        meanings["baseline's sample"] = relative.meanings(
            found.people, None, *spec.sampling.columns
        )
    if "validation" in options:
        outcome = OutcomeSpec.of(options)
        with naming("--validation"):
            cohort = population.read_by_age(
                options["validation"], CohortSpec(outcome=outcome), model.columns
            )
            rows += population.validate(model, cohort, spec.horizon, spec.groups)
        notes += (f"--validation: {note}" for note in cohort.notes)
        coded = Coded(outcome.event, cohort.events.status)
        meanings["validation cohort"] = relative.meanings(
            cohort.table, coded, outcome.entry, outcome.time
        )
    if "save" in options:
        model.save(options["save"])
    overview = report.RegistryOverview(
        spec.baseline, ages, described, curve, spec.horizon, meanings
    )
    return Registry(rows=tuple(rows), notes=tuple(notes), model=model, overview=overview)


def _by_groups(spec: RegistrySpec, options: RegistryOptions) -> Registry:
    for name in sorted(options.keys() & {"adjusted_for", "age", "covariance", "validation"}):
        raise DataError(f"{flag(name)} cannot be used with --by, or with a published model.")
    if not spec.by:
        model, notes = grouped.with_other_rates(spec, spec.coefficients)
    elif isinstance(spec.coefficients, Model):
        raise DataError("--by takes a table of coefficients. A published model has its own groups.")
    else:
        model, notes = grouped.build(spec)
    if "save" in options:
        model.save(options["save"])
    return Registry(rows=tuple(rows_of(model)), notes=tuple(notes), model=model, overview=None)


def _is_model(given: Source) -> bool:
    return bool(model_name(given)) or isinstance(given, Model | Result)


def _relative_risks(spec: RegistrySpec) -> tuple[RelativeRisks, list[str]]:
    given, age = spec.coefficients, spec.age
    if not isinstance(given, Model):
        if spec.adjusted_for:
            raise DataError("--adjusted-for is for a saved model. Leave such terms out of a table.")
        if age is not None and not spec.has_cases:
            raise DataError("--age goes only with a saved model, --case-control or --cases.")
        table, notes = read_coefficients(given, spec.covariance)
        return from_table(table), notes
    if spec.covariance is not None:
        raise DataError("--covariance is for a table of coefficients. A saved model has its own.")
    encoding, coefficients, covariance = relative_risks_of(given)
    if age not in (None, *encoding.columns) and not spec.has_cases:
        raise DataError(f"--age {age!r} is not a column of the model in --coefficients.")
    relative = from_fit(encoding, coefficients, covariance, age=age, adjusted_for=spec.adjusted_for)
    dropped = ", ".join(name for name in encoding.names if name not in relative.terms)
    notes = [f"The population's rates take the place of: {dropped}."] if dropped else []
    return relative, [*notes, *given.cautions("the model in --coefficients")]
