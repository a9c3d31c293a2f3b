"""The people in whom a comparison's models are fitted, and those in whom they are judged."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from riskwise.data.cohort import Cohort, CohortSpec
from riskwise.data.formats.sources import is_workbook
from riskwise.data.formulas.encoding import Encoding, learn_encoding
from riskwise.data.people import one_row_each, read_people
from riskwise.data.table import Table
from riskwise.errors import DataError, naming
from riskwise.inference.arrays import Floats
from riskwise.models.base import Model
from riskwise.models.digest import same_data
from riskwise.models.fittable import Fit
from riskwise.models.reach import refuse_far_outside
from riskwise.models.reading import reading_for
from riskwise.models.risks import Risks, Span
from riskwise.specs import Source, listed
from riskwise.validation.contenders import OLD, Contenders
from riskwise.validation.plan import Plan
from riskwise.validation.saved_model import SavedModel, check_clock

_IN_VALIDATION = "In the validation cohort: "


@dataclass(frozen=True, eq=False, kw_only=True)
class Cohorts:
    development: Cohort
    validation: Cohort | None
    apparent: frozenset[str]  # the models that have seen the people in whom they are judged
    notes: tuple[str, ...]


def read_cohorts(
    data: Source, other: Source, spec: CohortSpec, plan: Plan, contenders: Contenders
) -> Cohorts:
    """`other` holds the validation cohort, if there is one."""
    check_clock(plan, listed(contenders.saved))
    spec = reading_for(listed(contenders.saved), spec)
    # Groups and censoring belong to the cohort in which the models are judged.
    judged = (*contenders.columns, *plan.columns)
    fitted = (*contenders.columns, *(plan.censoring.columns if plan.censoring else ()))
    if other is None:
        return _with_saved_model(
            one_row_each(read_people(data, spec, judged)), data, spec, plan, contenders
        )
    # Of two files, only one need be a workbook.
    no_sheet = replace(spec, file=replace(spec.file, sheet=None))
    spec, its_spec = (
        spec if is_workbook(a) or not is_workbook(b) else no_sheet
        for a, b in ((data, other), (other, data))
    )
    people = one_row_each(read_people(data, spec, fitted))
    development = _with_saved_model(people, data, spec, plan, contenders)
    with naming("--validation"):
        validation = read_people(other, its_spec, judged)
        judged_in = _with_saved_model(validation, other, its_spec, plan, contenders)
    if validation.flow.read == people.flow.read and validation.flow.lost > people.flow.lost:
        with suppress(DataError):  # gaps in a column of groups must not disguise the same people
            validation = read_people(other, its_spec, fitted)
    same = same_data(people, validation, contenders.columns)
    return Cohorts(
        development=development.development,
        validation=judged_in.development,
        apparent=judged_in.apparent | (contenders.formulas.keys() if same else set()),
        notes=(*development.notes, *(_IN_VALIDATION + note for note in judged_in.notes)),
    )


def _with_saved_model(
    people: Cohort, source: Source, spec: CohortSpec, plan: Plan, contenders: Contenders
) -> Cohorts:
    """A model that is built on a saved one's score has seen whomever that has seen."""
    notes, apparent = people.notes, frozenset[str]()
    if contenders.saved:
        saved = SavedModel.of(contenders.saved, source, spec, plan, OLD)
        risks = [saved.risks(people, horizon) for horizon in plan.horizons]
        notes += tuple(saved.notes(people, plan.horizons))
        if saved.is_own_data(people):
            built_on_it = (name for name, one in contenders.formulas.items() if OLD in one.columns)
            apparent = frozenset((OLD, *built_on_it))
        people = contenders.with_saved_risks(people, risks)
    return Cohorts(development=people, validation=None, apparent=apparent, notes=notes)


def put_to_validation(
    fits: Mapping[str, Fit], contenders: Contenders, cohorts: Cohorts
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
        one = SavedModel(model=model, name="the fits", spec=people.spec, clock=clock)
        with naming("--validation"):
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
        raise TypeError("An estimator's risks come from its recipe.")
