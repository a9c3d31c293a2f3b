"""The people in whom a comparison's models are fitted, and those in whom they are judged."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from riskwise.data.cohort import Cohort, CohortSpec
from riskwise.data.formats.sources import is_workbook
from riskwise.data.imputations import read_imputations, read_unimputed
from riskwise.data.people import one_row_each, read_people
from riskwise.data.specs import PLAIN_FILE
from riskwise.errors import DataError, naming
from riskwise.inference.arrays import Floats
from riskwise.models.digest import same_data
from riskwise.models.fittable import Fit
from riskwise.models.gaps import allowing_gaps
from riskwise.models.kinds.revised import OLD
from riskwise.models.reading import reading_for
from riskwise.specs import Source, listed
from riskwise.validation import saved_gaps
from riskwise.validation.contenders import Contenders
from riskwise.validation.plan import Plan
from riskwise.validation.recipes import Learnt
from riskwise.validation.saved_model import SavedModel, check_clock

_IN_VALIDATION = "In the validation cohort: "
_IMPUTED_ELSEWHERE = (
    "The imputed values were taken out and imputed afresh in each fit, since values that were "
    "imputed given the outcome would flatter the models. Only a test pools the imputations given."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Cohorts:
    contenders: Contenders  # as they suit these people
    development: Cohort
    validation: Cohort | None = None
    imputed: Sequence[Cohort] = ()  # the user's own imputations of the development cohort
    apparent: frozenset[str]  # the models that have seen the people in whom they are judged
    notes: tuple[str, ...]


def read_cohorts(
    data: Source,
    other: Source,
    spec: CohortSpec,
    plan: Plan,
    contenders: Contenders,
    *,
    keep_gaps: bool = True,
) -> Cohorts:
    """`other` holds the validation cohort, if there is one. With `keep_gaps`, nobody is left out
    for a gap in a column that only estimators read, if they can handle it.
    """
    check_clock(plan, listed(contenders.saved))
    spec = reading_for(listed(contenders.saved), spec)
    if spec.imputation:
        return _from_stacked(data, spec, plan, contenders)
    # Groups and censoring belong to the cohort in which the models are judged.
    censoring = plan.censoring.columns if plan.censoring else ()
    if other is None:
        people, contenders = _people(data, spec, contenders, plan.columns, keep_gaps)
        return _with_saved_model(people, data, plan, contenders)
    # Of two files, only one need be a workbook.
    no_sheet = replace(spec, file=replace(spec.file, sheet=None))
    spec, its_spec = (
        spec if is_workbook(a) or not is_workbook(b) else no_sheet
        for a, b in ((data, other), (other, data))
    )
    people, contenders = _people(data, spec, contenders, censoring, keep_gaps)
    development = _with_saved_model(people, data, plan, contenders)
    lacking = (name for name in contenders.columns if name in people.spec.may_lack)
    if not contenders.missing.imputes:  # an estimator that has seen no gap may not take one
        lacking = (name for name in lacking if people.table.gaps(name).any())
    its_spec = replace(its_spec, may_lack=tuple(n for n in lacking if n not in plan.columns))
    with naming("--validation"):
        validation = read_people(other, its_spec, (*contenders.columns, *plan.columns))
        judged_in = _with_saved_model(validation, other, plan, contenders)
    if validation.flow.read == people.flow.read and validation.flow.lost > people.flow.lost:
        with suppress(DataError):  # gaps in a column of groups must not disguise the same people
            validation = read_people(other, its_spec, (*contenders.columns, *censoring))
    same = same_data(people, validation, contenders.columns)
    return replace(
        development,
        validation=judged_in.development,
        apparent=judged_in.apparent | (contenders.formulas.keys() if same else set()),
        notes=(*development.notes, *(_IN_VALIDATION + note for note in judged_in.notes)),
    )


def _people(
    data: Source, spec: CohortSpec, contenders: Contenders, needed: Sequence[str], keep_gaps: bool
) -> tuple[Cohort, Contenders]:
    def read(lenient: Collection[str]) -> Cohort:
        """`lenient` are the models that may be given gaps."""
        strict = contenders.columns_of(name for name in contenders.fitted if name not in lenient)
        free = set(contenders.columns) - {
            *strict,
            *needed,
            *spec.columns,
            *spec.sampling.identifiers,
        }
        own = replace(spec, may_lack=tuple(name for name in contenders.columns if name in free))
        own = contenders.missing.keeping_gaps(own, contenders.columns, needed)
        return one_row_each(read_people(data, own, (*contenders.columns, *needed)))

    people = read(contenders.learners if keep_gaps else ())
    if contenders.saved:  # an estimator that is tried on gaps may want the score
        people = replace(
            people, table=people.table.with_numbers(OLD, np.arange(len(people.table), dtype=float))
        )
    suited = contenders.suiting(people)
    able = [
        name
        for name, one in suited.learners.items()
        if one.takes_gaps or not people.table.lacks(one.formula.columns).any()
    ]
    if len(able) == len(suited.learners) or contenders.missing.imputes:
        return people, suited
    return read(able), suited


def _from_stacked(data: Source, spec: CohortSpec, plan: Plan, contenders: Contenders) -> Cohorts:
    columns, single = (*contenders.columns, *plan.columns), replace(spec, imputation=None)
    table = read_unimputed(data, spec, contenders.columns, plan.columns)
    people, contenders = _people(
        table, replace(single, file=PLAIN_FILE), contenders, plan.columns, True
    )
    found = _with_saved_model(people, None, plan, contenders)
    each = read_imputations(data, spec, columns, partial(read_people, spec=spec, columns=columns))
    imputed = [_with_saved_model(one, None, plan, contenders).development for one in each]
    return replace(found, imputed=imputed, notes=(*found.notes, _IMPUTED_ELSEWHERE))


def _with_saved_model(
    people: Cohort, source: Source, plan: Plan, contenders: Contenders
) -> Cohorts:
    """A model that is built on a saved one's score has seen whomever that has seen."""
    notes, apparent = people.notes, frozenset[str]()
    if contenders.saved:
        saved = SavedModel.of(contenders.saved, source, people.spec, plan, OLD)
        each = saved_gaps.for_cohort(contenders.saved, people, contenders.missing)
        risks = [
            np.mean([replace(saved, model=one).risks(people, horizon) for one in each], axis=0)
            for horizon in plan.horizons
        ]
        notes += tuple(replace(saved, model=each[0]).notes(people, plan.horizons))
        if saved.is_own_data(people):
            built_on_it = (name for name, one in contenders.formulas.items() if OLD in one.columns)
            apparent = frozenset((OLD, *built_on_it))
        people = contenders.with_saved_risks(people, risks)
    return Cohorts(contenders=contenders, development=people, apparent=apparent, notes=notes)


def put_to_validation(
    fits: Mapping[str, Fit], final: Mapping[str, Learnt], cohorts: Cohorts
) -> tuple[dict[float | None, dict[str, Floats]], list[str]]:
    """The fitted models' risks as `evaluate` would give them, with its refusals and its notes."""
    people, horizons = cohorts.validation, cohorts.contenders.horizons
    if people is None:
        return {}, []
    risks: dict[float | None, dict[str, Floats]] = {horizon: {} for horizon in horizons}
    notes: list[str] = []
    for name, learnt in final.items():
        model = fits[name].model if name in fits else learnt.model
        if model.scope.imputer:
            model = allowing_gaps(model)
        # One --entry serves both cohorts, so it is on the clock of a regression fitted here.
        clock: Any = None if people.events.entry is None else "model" if name in fits else "entry"
        one = SavedModel(model=model, name="the fits", spec=people.spec, clock=clock)
        with naming("--validation"):
            for horizon in horizons:
                risks[horizon][name] = one.risks(people, horizon).round(12)
            notes += one.notes(people, horizons)
    return risks, [_IN_VALIDATION + note for note in dict.fromkeys(notes)]
