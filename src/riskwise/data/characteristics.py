"""Plain summaries of who is in a cohort. None is an extreme, or drawn from only a few people."""

import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from riskwise.data.categories import Categories, distinct
from riskwise.data.cohort import Cohort
from riskwise.data.formulas.encoding import Encoding
from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.inference.arrays import Bools, Floats, Ints, dense_ranks, quantiles, sum_by, tail_sums
from riskwise.outcomes.events import CAUSE, CENSORED

_MOST_GRADES = 5


@dataclass(frozen=True)
class Spread:
    mean: float
    sd: float
    quartiles: tuple[float, ...]


@dataclass(frozen=True)
class Share:
    people: float  # in the sample
    share: float  # of the population that the sample stands for


@dataclass(frozen=True)
class Profile:
    """One group of people. If they are too few, only their number is given."""

    people: float
    spreads: dict[str, Spread]
    shares: dict[str, dict[str, Share]]  # by column and level
    time: Spread | None = None  # to the event or censoring
    follow_up: tuple[float, ...] = ()  # its quartiles, had nobody had an event


@dataclass(frozen=True)
class Gaps:
    """Who lacks what. The complete and the incomplete are described if each are ten or more."""

    people: float
    by_column: dict[str, float]
    groups: tuple[Profile, ...]
    cases: tuple[Share, ...]  # in each group


@dataclass(frozen=True)
class Characteristics:
    columns: tuple[str, ...]
    everyone: Profile
    by_outcome: dict[str, Profile]
    horizon: float | None = None  # of the outcome; None for the whole of follow-up
    weighted: bool = False
    development: Profile | None = None  # where these people validate a model fitted on others
    noun: str = "people"
    gaps: Gaps | None = None  # where people who lack a predictor were kept


def of_predictors(
    cohort: Cohort,
    encodings: Sequence[Encoding],
    horizon: float | None = None,
) -> Callable[[], Characteristics] | None:
    """The columns of some models' formulas, to be described only if a report is made."""
    columns = [name for encoding in encodings for name in encoding.columns]
    categorical = {name for encoding in encodings for name in encoding.categorical}
    return partial(describe, cohort, columns, categorical, horizon) if columns else None


def describe(
    cohort: Cohort,
    columns: Iterable[str],
    categorical: Collection[str] = (),
    horizon: float | None = None,
    development: Cohort | None = None,
) -> Characteristics:
    """Words, numbers with only a few values and the `categorical` columns are counted by level.

    Means, quartiles and shares use the design's weights. Someone with several rows is described by
    their first, and has the outcome of their last. A column describes those who have a value.
    """
    first, last = _first_and_last_rows(cohort)
    table, events = cohort.table.take(first), cohort.events
    weight, sampled = cohort.design.weight[first], cohort.design.sampled[first]
    status, time = events.status[last], None
    if events.time is not None and cohort.matched is None:  # a matched set's time is its case's
        time = np.round(
            events.time[last] - (0 if events.entry is None else events.entry[first]), 10
        )
        status = status if horizon is None else np.where(time <= horizon, status, CENSORED)

    names = tuple(dict.fromkeys(columns))
    numbers = {n: table.numbers(n) for n in names if n not in categorical and table.is_numeric(n)}
    numbers = {
        n: x for n, x in numbers.items() if _has_three_values(x) and not _are_grades(x, sampled)
    }
    levels = {name: table.categories(name) for name in names if name not in numbers}

    def profile(members: Bools) -> Profile:
        share, count = weight[members] / weight[members].sum(), sampled[members]
        people = float(count.sum())
        if people < FEWEST_PEOPLE:
            return Profile(people, {}, {})
        spreads, shares = {}, {}
        for name in names:
            seen = members & ~table.gaps(name)
            if (enough := float(sampled[seen].sum())) < FEWEST_PEOPLE:
                continue
            own = weight[seen] / weight[seen].sum()
            if name in numbers:
                spreads[name] = _spread(numbers[name][seen], own, enough)
            else:
                shares[name] = _shares(levels[name], seen, own, sampled[seen])
        return Profile(
            people,
            spreads,
            shares,
            None if time is None else _spread(time[members], share, people),
        )

    present = weight > 0
    outcomes = {
        "Cases": status == CAUSE,
        "Competing event": status > CAUSE,
        "Non-cases" if events.time is None else "No event seen": status == CENSORED,
    }
    by_outcome = {name: profile(of & present) for name, of in outcomes.items() if of[present].any()}
    before = describe(development, names, levels).everyone if development else None
    everyone = profile(present)
    if time is not None and everyone.time:
        lost = events.status[last] == CENSORED
        everyone = replace(everyone, follow_up=_reverse_kaplan_meier(time, lost, weight))
    weighted, noun = cohort.design.weighted, cohort.flow.noun
    if cohort.spec.landmarks[1:]:
        noun = "people, each at their first landmark"
    gaps = None
    if (lacking := table.lacks(names) & present).any():
        groups = [~lacking & present, lacking]
        groups *= bool(min(sampled[group].sum() for group in groups) >= FEWEST_PEOPLE)
        cases = [(group & (status == CAUSE), weight[group].sum()) for group in groups]
        gaps = Gaps(
            float(sampled @ lacking),
            {name: float(sampled @ table.gaps(name)) for name in names if table.gaps(name).any()},
            tuple(map(profile, groups)),
            tuple(Share(float(sampled @ case), float(weight @ case / of)) for case, of in cases),
        )
    return Characteristics(names, everyone, by_outcome, horizon, weighted, before, noun, gaps)


def _reverse_kaplan_meier(time: Floats, censored: Bools, weight: Floats) -> tuple[float, ...]:
    """Quartiles of the time to censoring, infinite if not reached (Schemper and Smith 1996)."""
    times, slot = dense_ranks(time)
    leaving, lost = (sum_by(slot, w, times.size) for w in (weight, weight * censored))
    followed = np.cumprod(1 - lost / np.maximum(tail_sums(leaving), 1e-300))
    either_side = np.array([[0.75], [0.5], [0.25]]) + np.array([-1e-9, 1e-9])
    found = np.append(times, np.inf)[np.searchsorted(-followed, -either_side)]
    return tuple(found.mean(axis=1).tolist())


def _are_grades(values: Floats, people: Floats) -> bool:
    """Whether there are few values, and none is rare enough to disclose anyone."""
    if distinct(values[:100])[0].size > _MOST_GRADES:
        return False
    found, codes = distinct(values)
    return found.size <= _MOST_GRADES and bool(
        np.bincount(codes + 1, people)[1:].min() >= FEWEST_PEOPLE
    )


def _has_three_values(values: Floats) -> bool:
    return bool(((values > np.fmin.reduce(values)) & (values < np.fmax.reduce(values))).any())


def _first_and_last_rows(cohort: Cohort) -> tuple[Ints, Ints]:
    rows, time = np.arange(len(cohort.table)), cohort.events.time
    if cohort.person is None:
        return rows, rows
    if cohort.spec.landmarks:  # each person at their first, as each record has its own outcome
        first = np.unique(cohort.person, return_index=True)[1]
        return first, first
    order = np.lexsort((cohort.events.status, rows if time is None else time, cohort.person))
    starts = np.flatnonzero(np.diff(cohort.person[order], prepend=-1))
    return order[starts], order[np.r_[starts[1:], rows.size] - 1]


def _spread(values: Floats, share: Floats, people: float) -> Spread:
    """Quartiles average the two values at a step, as the usual median does (R's type 2)."""
    mean = float(share @ values)
    variance = share @ (values - mean) ** 2 * people / (people - 1)
    either_side = quantiles(
        values, share, np.array([[0.25], [0.5], [0.75]]) + np.array([-1e-9, 1e-9])
    )
    return Spread(mean, math.sqrt(variance), tuple(either_side.mean(axis=1).tolist()))


def _shares(found: Categories, members: Bools, share: Floats, count: Floats) -> dict[str, Share]:
    totals = (sum_by(found.codes[members], x, len(found.levels)).tolist() for x in (count, share))
    return dict(zip(found.levels, map(Share, *totals), strict=True))


def standardised_difference(one: Spread | Share, other: Spread | Share) -> float | None:
    """`other` less `one`, over the root of their mean variance (Austin 2009). None if that is 0."""
    (mean, variance), (other_mean, other_variance) = (
        (x.mean, x.sd**2) if isinstance(x, Spread) else (x.share, x.share * (1 - x.share))
        for x in (one, other)
    )
    pooled = (variance + other_variance) / 2
    return (other_mean - mean) / math.sqrt(pooled) if pooled > 1e-24 else None
