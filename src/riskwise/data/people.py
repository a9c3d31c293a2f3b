"""A cohort with one row for each person, as judging risks needs."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from riskwise.data import limits
from riskwise.data.cohort import Cohort, CohortSpec, read_cohort
from riskwise.data.sampling.base import varies
from riskwise.data.sampling.matched import Matched
from riskwise.data.table import Levels
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats, Ints, sum_by
from riskwise.inference.two_phase import risk_set_sample
from riskwise.outcomes.events import CAUSE
from riskwise.specs import Source

_MOST_WRITTEN_OUT = 10_000_000


def read_people(
    source: Source, spec: CohortSpec, columns: Iterable[str], levels: Levels | None = None
) -> Cohort:
    cohort = read_cohort(source, spec, columns, levels)
    if isinstance(spec.sampling, Matched):
        people = as_weighted_sample(cohort)
        return replace(people, spec=replace(spec, outcome=spec.sampling.own_outcome(spec.outcome)))
    person = None if spec.landmarks else cohort.person
    if person is not None and person.max() + 1 < person.size:
        raise DataError(
            f"--id {spec.sampling.id!r} repeats, and a risk is judged on one row for each person. "
            "Keep each person's row at the time of prediction, with their whole follow-up; or "
            "give that time as --landmark."
        )
    return cohort


def one_row_each(cohort: Cohort) -> Cohort:
    """A cohort with its counts written out, so that a row's people can go to different folds."""
    count, spec = cohort.design.count, cohort.spec
    if count is None:
        return cohort
    limits.check_limit("People to give a row each", int(count.sum()), _MOST_WRITTEN_OUT)
    table = cohort.table.take(np.repeat(np.arange(count.size), count.astype(np.intp)))
    uncounted = replace(spec, sampling=replace(spec.sampling, count=None))
    return replace(read_cohort(table, uncounted, ()), flow=cohort.flow, notes=cohort.notes)


def as_weighted_sample(cohort: Cohort) -> Cohort:
    """One row for each person, weighted by 1 / the chance of ever being sampled (Samuelsen 1997).

    Every case of the cohort must have a set, with controls drawn at random from all at risk.
    """
    matched, person, table = cohort.matched, cohort.person, cohort.table
    if matched is None or matched.own is None or matched.at_risk is None or person is None:
        raise DataError(
            "To judge risks, a nested case-control sample must stand for its cohort. That needs "
            "--time and --at-risk for each set, and --id, --own-time and --own-event for each "
            "person's identity, end of follow-up and status at that end."
        )
    own, set_time = matched.own, cohort.events.time
    assert own.time is not None
    assert set_time is not None
    for name in matched.personal:
        differs = varies(table.columns[name].values, person)
        table.refuse(name, differs, "differs from the same person's value in another set")

    case = cohort.events.status == CAUSE
    rows = np.sort(np.unique(person, return_index=True)[1])
    is_case = np.bincount(person, case)[person[rows]] > 0
    lacking = (own.status[rows] == CAUSE) & ~is_case
    if lacking.any():
        raise DataError(
            f"The person on data row {table.row_numbers[rows][lacking][0]} has the event, but is "
            "the case of no set. The weights need every case of the cohort."
        )
    first = np.unique(matched.set, return_index=True)[1]
    cases = sum_by(matched.set, case * 1.0, 0)[matched.set[first]]
    design = risk_set_sample(
        case=is_case,
        entry=None if own.entry is None else own.entry[rows],
        time=np.maximum(own.time, _latest(set_time, person))[rows],
        set_time=set_time[first],
        drawn=sum_by(matched.set, 1.0 - case, 0)[matched.set[first]],
        eligible=matched.at_risk[first] - cases,
    )
    note = (
        "Each control is weighted by 1 / its chance of being sampled. That holds only if "
        "controls were matched on time alone."
    )
    return replace(
        cohort,
        table=table.take(rows),
        events=own.take(rows),
        design=design,
        notes=(*cohort.notes, note),
        person=None,
        matched=None,
    )


def _latest(time: Floats, person: Ints) -> Floats:
    """The time of each row's person's last set, which rounding may put just past their own."""
    latest = np.zeros(person.max() + 1)
    np.maximum.at(latest, person, time)
    return latest[person]
