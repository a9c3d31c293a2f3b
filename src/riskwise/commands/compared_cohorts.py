"""The people in whom a comparison's models are fitted, and those in whom they are judged."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

from riskwise.commands.contenders import OLD, Contenders
from riskwise.commands.request import Request
from riskwise.commands.saved_model import SavedModel, check_clock
from riskwise.data.cohort import Cohort, CohortSpec
from riskwise.data.formats.sources import is_workbook
from riskwise.data.formulas.encoding import Encoding, learn_encoding
from riskwise.data.people import one_row_each, read_people
from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats
from riskwise.models.base import Model
from riskwise.models.digest import same_data
from riskwise.models.fittable import Fit
from riskwise.models.reach import refuse_far_outside
from riskwise.models.risks import Risks, Span
from riskwise.specs import Source

_IN_VALIDATION = "In the validation cohort: "


@dataclass(frozen=True, eq=False, kw_only=True)
class Cohorts:
    development: Cohort
    validation: Cohort | None
    apparent: frozenset[str]  # the models that have seen the people in whom they are judged
    notes: tuple[str, ...]


def read_cohorts(data: Source, request: Request, contenders: Contenders) -> Cohorts:
    options: Any = request.options
    check_clock(options, [contenders.saved] if contenders.saved else [])
    # Groups and censoring belong to the cohort in which the models are judged.
    judged = (*contenders.columns, *request.columns)
    fitted = (*contenders.columns, *(request.censoring.columns if request.censoring else ()))
    external = "validation" in options
    people = one_row_each(read_people(data, _spec(data, options), fitted if external else judged))
    cohorts = _with_saved_model(people, data, options, contenders)
    if not external:
        return cohorts
    with _naming_validation():
        source = options["validation"]
        validation = read_people(source, _spec(source, options), judged)
        other = _with_saved_model(validation, source, options, contenders)
    if validation.flow.read == people.flow.read and validation.flow.left_out > people.flow.left_out:
        with suppress(DataError):  # gaps in a column of groups must not disguise the same people
            validation = read_people(source, _spec(source, options), fitted)
    refitted = contenders.learners.keys() - ({OLD} if contenders.saved else set())
    same = same_data(people, validation, contenders.columns)
    return Cohorts(
        development=cohorts.development,
        validation=other.development,
        apparent=other.apparent | refitted if same else other.apparent,
        notes=(*cohorts.notes, *(_IN_VALIDATION + note for note in other.notes)),
    )


def _spec(source: Source, options: Mapping[str, Any]) -> CohortSpec:
    """Of two files, only one need be a workbook."""
    spec = CohortSpec.of(options)
    if is_workbook(source) or "validation" not in options:
        return spec
    return replace(spec, file=replace(spec.file, sheet=None))


def _with_saved_model(
    people: Cohort, source: Source, options: Mapping[str, Any], contenders: Contenders
) -> Cohorts:
    """A model that is built on a saved one's score has seen whomever that has seen."""
    notes, apparent = people.notes, frozenset[str]()
    if contenders.saved:
        saved = SavedModel.of(contenders.saved, source, options, OLD)
        risks = [saved.risks(people, horizon) for horizon in contenders.horizons]
        notes += tuple(saved.notes(people, contenders.horizons))
        if saved.is_own_data(people):
            built_on_it = (name for name, one in contenders.formulas.items() if OLD in one.columns)
            apparent = frozenset((OLD, *built_on_it))
        people = contenders.with_saved_risks(people, risks)
    return Cohorts(development=people, validation=None, apparent=apparent, notes=notes)


def put_to_validation(
    fits: Mapping[str, Fit], contenders: Contenders, cohorts: Cohorts, options: Mapping[str, Any]
) -> tuple[dict[float | None, dict[str, Floats]], list[str]]:
    """The fitted models' risks as `evaluate` would give them, with its refusals and its notes."""
    people, development, horizons = cohorts.validation, cohorts.development, contenders.horizons
    if people is None:
        return {}, []
    risks: dict[float | None, dict[str, Floats]] = {horizon: {} for horizon in horizons}
    notes: list[str] = []
    # One --entry serves both cohorts, so it is on the clock of a model that is fitted here.
    clock: Any = None if people.events.entry is None else "model"
    for name, formula in contenders.formulas.items():
        if name in fits:
            model = fits[name].model
        else:
            encoding = learn_encoding(formula, development.table, development.design.weight)
            model = _Inputs(clock="none", encoding=encoding)
        one = replace(
            SavedModel.of(model, options["validation"], options), name="the fits", clock=clock
        )
        with _naming_validation():
            refuse_far_outside(model, people.table, people.design.sampled)
            for horizon in horizons if name in fits else ():
                risks[horizon][name] = one.risks(people, horizon).round(12)
            notes += one.notes(people, horizons if name in fits else ())
    return risks, [_IN_VALIDATION + note for note in dict.fromkeys(notes)]


@dataclass(frozen=True, eq=False, kw_only=True)
class _Inputs(Model):
    """All that is known of an estimator from outside: its columns, and their ranges."""

    encoding: Encoding

    @property
    def encodings(self) -> tuple[Encoding, ...]:
        return (self.encoding,)

    def risks(self, table: Table, span: Span, *, se: bool = True) -> Risks:
        raise TypeError("An estimator's risks come from its learner.")


@contextmanager
def _naming_validation() -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise DataError(f"--validation: {error}") from error
