"""What a model records of the data from which it is made."""

import math
from collections.abc import Iterable

import numpy as np

from riskwise.data.categories import Categories
from riskwise.data.cohort import Cohort
from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.inference.arrays import Floats
from riskwise.models.base import Model
from riskwise.models.digest import digest_of, one_row_a_person
from riskwise.models.reading import reader_of
from riskwise.models.scope import Digest, Summary
from riskwise.outcomes.events import CAUSE


def digest_for(
    model: Model, cohort: Cohort, columns: Iterable[str] | None = None, also: Iterable[str] = ()
) -> Digest:
    """By default of the model's own columns. `also` are others that had to be complete."""
    if columns is None:
        columns = () if reader_of(model).needs_relatives else model.columns
    columns = tuple(columns)
    by_age = model.clock == "age"
    return Digest(
        value=digest_of(cohort, columns, categorical=_categorical(model), by_age=by_age),
        people=cohort.flow.analysed,
        columns=columns,
        read=cohort.flow.read,
        complete_in=tuple(name for name in also if cohort.flow.left_out and name not in columns),
        landmarks=cohort.spec.landmarks,
    )


def latest_exit(time: Floats | None) -> float | None:
    """Rounded up to two digits, as it is one person's."""
    if time is None or not (latest := float(time.max())) > 0:
        return None
    digits = 1 - math.floor(math.log10(latest))
    return round(math.ceil(round(latest * 10.0**digits, 9)) / 10.0**digits, digits)


def summary_for(model: Model, cohort: Cohort) -> Summary | None:
    """The people at the start of follow-up, in the columns of the model's formulas."""
    if cohort.flow.analysed < FEWEST_PEOPLE:
        return None
    cohort, categorical = one_row_a_person(cohort), _categorical(model)
    table, people = cohort.table, cohort.design.sampled
    weight = cohort.design.weight / cohort.design.weight.sum()
    scaled = {encoding.formula: encoding.on_the_fits_scale(table) for encoding in model.encodings}
    means, sds, shares = {}, {}, {}
    for name, encoding in {name: e for e in model.encodings for name in e.columns}.items():
        if name in categorical:
            shares[name] = _shares(table.categories(name), weight, people)
        else:
            means[name], sds[name] = _mean_and_sd(scaled[encoding.formula].numbers(name), weight)
    events = int(people @ (cohort.events.status == CAUSE))
    return Summary(people=cohort.flow.analysed, events=events, means=means, sds=sds, shares=shares)


def _categorical(model: Model) -> set[str]:
    return {name for encoding in model.encodings for name in encoding.categorical}


def _mean_and_sd(values: Floats, weight: Floats) -> tuple[float, float]:
    """Both to two digits of the standard deviation."""
    mean = float(weight @ values)
    deviation = values - mean
    sd = math.sqrt(weight @ np.square(deviation, out=deviation))
    digits = 1 - math.floor(math.log10(sd)) if 0 < sd < math.inf else 2
    return round(mean, digits) + 0.0, round(sd, digits)


def _shares(column: Categories, weight: Floats, people: Floats) -> dict[str, float]:
    """The rarest levels are left out, until those left out hold ten people between them."""
    size, share = (np.bincount(column.codes, each) for each in (people, weight))
    order = np.argsort(size, kind="stable")
    rarer = np.cumsum(size[order]) - size[order]
    shown = order[(size[order] >= FEWEST_PEOPLE) & ((rarer == 0) | (rarer >= FEWEST_PEOPLE))]
    return {column.levels[k]: float(f"{share[k]:.2g}") for k in np.sort(shown)}
