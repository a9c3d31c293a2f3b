"""What a model records of the data from which it is made."""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from riskwise.data.categories import Categories
from riskwise.data.cohort import Cohort
from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.data.table import Table
from riskwise.inference.arrays import Floats, dense_ranks, mean_and_sd
from riskwise.models.base import Model
from riskwise.models.digest import digest_of, one_row_a_person
from riskwise.models.reading import reader_of
from riskwise.models.scope import Digest, Distribution, Summary
from riskwise.outcomes.events import CAUSE

_FEWEST = FEWEST_PEOPLE - 1e-6  # as fractions of people are added up
_GROUPS = 40  # of the linear predictor: enough to give its model-based AUC to 0.001 or so
_ENOUGH = 30_000  # people, drawn at random, who give its mean and SD to under 1% of that SD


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
    """`described`, rounded, and with the distribution of the linear predictor."""
    cohort = one_row_a_person(cohort)
    if (exact := described(model, cohort)) is None:
        return None
    return replace(
        exact,
        means={name: _rounded(mean, exact.sds[name]) for name, mean in exact.means.items()},
        sds={name: _rounded(sd, sd) for name, sd in exact.sds.items()},
        shares={
            name: {level: float(f"{share:.2g}") for level, share in shares.items()}
            for name, shares in exact.shares.items()
        },
        linear_predictor=_distribution(model, cohort),
    )


def described(model: Model, cohort: Cohort) -> Summary | None:
    """The people at the start of follow-up, by the values seen of the model's columns."""
    people, categorical = _people(cohort), _categorical(model)
    if people.sum() < _FEWEST:
        return None
    table, weight = cohort.table, cohort.design.weight
    scaled = {encoding.formula: encoding.on_the_fits_scale(table) for encoding in model.encodings}
    means, sds, shares, whole = {}, {}, {}, list[str]()
    for name, encoding in {name: e for e in model.encodings for name in e.columns}.items():
        gaps = table.gaps(name)
        seen = ~gaps if gaps.any() else slice(None)
        if people[seen].sum() < _FEWEST:
            continue
        if name in categorical:
            codes, levels = table.categories(name)
            own = weight[seen] / weight[seen].sum()
            shares[name] = _shares(Categories(codes[seen], levels), own, people[seen])
        else:
            numbers = scaled[encoding.formula].numbers(name)
            means[name], sds[name] = map(float, mean_and_sd(numbers[seen], weight[seen]))
            if not any((np.floor(x) < x).any() for x in (numbers[:100], numbers)):
                whole.append(name)
    events = round(cohort.design.people_among(cohort.events.status == CAUSE))
    return Summary(
        people=cohort.flow.analysed,
        events=events,
        means=means,
        sds=sds,
        shares=shares,
        whole=tuple(whole),
    )


def linear_predictor(model: Model, table: Table) -> Floats | None:
    """That of the event of interest, before any recalibration, if the model has one."""
    equation = None if reader_of(model).needs_relatives else model.origin.equation()
    return equation.fits[0][0].predictor.terms(table)[1] if equation else None


def _distribution(model: Model, cohort: Cohort) -> Distribution | None:
    """In groups of about equal size, and of ten people or more. Equal values stay together."""
    table, weight, people = cohort.table, cohort.design.weight, _people(cohort)
    if not model.columns:
        return None
    if len(table) > _ENOUGH and cohort.design.is_simple and cohort.design.count is None:
        rows = np.sort(np.random.default_rng(0).choice(len(table), _ENOUGH, replace=False))
        table, weight, people = table.take(rows), weight[rows], people[rows]
    if (eta := linear_predictor(model, table)) is None:
        return None
    rank = dense_ranks(eta.round(9))[1]
    passed = np.cumsum(np.bincount(rank, people))
    size, ends, so_far = max(passed[-1] / _GROUPS - 1e-6, _FEWEST), [], 0.0
    while (end := np.searchsorted(passed, so_far + size)) < passed.size:
        if passed[-1] - (so_far := passed[end]) >= _FEWEST:
            ends.append(end)
    group = np.searchsorted(ends, rank)
    mean, sd = map(float, mean_and_sd(eta, weight))
    total = np.bincount(group, weight)
    values = np.bincount(group, weight * eta)[total > 0] / total[total > 0]
    return Distribution(
        mean=_rounded(mean, sd),
        sd=_rounded(sd, sd),
        values=tuple(_rounded(value, sd) for value in values.tolist()),
        shares=tuple(float(f"{share:.2g}") for share in total[total > 0] / total.sum()),
    )


def _people(cohort: Cohort) -> Floats:
    """In each row. Someone's records at several landmarks are one person between them."""
    if cohort.spec.landmarks and cohort.person is not None:
        return 1 / np.bincount(cohort.person)[cohort.person]
    return cohort.design.sampled


def _categorical(model: Model) -> set[str]:
    return {name for encoding in model.encodings for name in encoding.categorical}


def _rounded(value: float, sd: float) -> float:
    """To two digits of the standard deviation."""
    return round(value, 1 - math.floor(math.log10(sd)) if 0 < sd < math.inf else 2) + 0.0


def _shares(column: Categories, weight: Floats, people: Floats) -> dict[str, float]:
    """The rarest levels are left out, until those left out hold ten people between them."""
    size, share = (np.bincount(column.codes, each) for each in (people, weight))
    order = np.argsort(size, kind="stable")
    rarer = np.cumsum(size[order]) - size[order]
    shown = order[(size[order] >= _FEWEST) & ((rarer == 0) | (rarer >= _FEWEST))]
    return {column.levels[k]: float(share[k]) for k in np.sort(shown)}
