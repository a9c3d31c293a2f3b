"""Who moves between risk categories: Cook's and Pepe's tables, and the NRI."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from riskwise.errors import Undefined
from riskwise.inference.arrays import Bools, Floats, Ints, edges_passed, sum_by
from riskwise.inference.estimate import Estimate, mean
from riskwise.inference.intervals import PROPORTION, RATE, SIGNED_PROPORTION, Scale, score
from riskwise.inference.policy import Known, Omission, Statistic, Statistics, attempt
from riskwise.measures.subjects import Group
from riskwise.outcomes.outcome import Censored, Outcome
from riskwise.validation.plan import CELL_RISKS, CELLS, NRI, Plan
from riskwise.validation.predictions import Sample
from riskwise.validation.risk_groups import Partition, misfit

_FEWEST_IN_A_TESTED_CELL = 20  # Cook and Ridker (2009)


def indices(plan: Plan, sample: Sample) -> Statistics:
    """The share of people who change category, and the net reclassification indices."""
    outcome = sample.outcome
    for keys, old, new in _pairs(plan, sample):
        if plan.edges and plan.wants("reclassified", *NRI[0]):
            move = _categories(plan, new) - _categories(plan, old)
            if plan.wants("reclassified"):
                moved = partial(outcome.share, move != 0)
                yield attempt("reclassified", keys, moved, PROPORTION, outcome.design)
            yield from _nri(plan, NRI[0], keys, move, outcome) if plan.wants(*NRI[0]) else ()
        yield from _nri(plan, NRI[1], keys, new - old, outcome) if plan.wants(*NRI[1]) else ()


def tables(plan: Plan, sample: Sample) -> Statistics:
    size = len(plan.edges) + 1
    for keys, old, new in (
        _pairs(plan, sample) if size > 1 and plan.wants(*CELLS, *CELL_RISKS) else ()
    ):
        cell = _categories(plan, old) * size + _categories(plan, new)
        cells = Partition(sample.outcome, cell, size**2)
        yield from _table(keys, cells, size, old, new)
        if plan.wants(*CELL_RISKS):
            people = sum_by(cell, sample.outcome.design.sampled, 0)
            tested = np.flatnonzero(people >= _FEWEST_IN_A_TESTED_CELL)
            yield misfit("cook_ridker", keys, new, cells, tested)
            yield misfit("cook_ridker_versus", keys, old, cells, tested)


def _pairs(plan: Plan, sample: Sample) -> Iterator[tuple[dict[str, str], Floats, Floats]]:
    alike = set(plan.categorised(sample.risks))
    for model, versus in filter(alike.issuperset, plan.pairs(sample.risks)):
        yield {"model": model, "versus": versus}, sample.risks[versus], sample.risks[model]


def _categories(plan: Plan, risk: Floats) -> Ints:
    return edges_passed(plan.edges, risk)


def _table(
    keys: Mapping[str, Any], cells: Partition, size: int, old: Floats, new: Floats
) -> Statistics:
    """Every cell, then each row's and each column's total, which leave out `to` or `from`."""
    outcome, people = cells.outcome, cells.people.reshape(size, size)
    events, expected_old, expected_new = (
        cells.total(x).reshape(size, size) for x in (outcome.case, old, new)
    )
    timed, timed_cell = outcome.timed().pooled(cells.label, cells.size)
    every = slice(None)
    places: list[tuple[Any, Any]] = [(row, column) for row in range(size) for column in range(size)]
    places += [(row, every) for row in range(size)] + [(every, column) for column in range(size)]
    for place in places:
        at = {**keys} | {
            k: i + 1 for k, i in zip(("from_", "to"), place, strict=True) if i != every
        }
        total = float(people[place].sum())
        yield Statistic("cell_n", at, total)
        yield Statistic("cell_events", at, float(events[place].sum()))
        if total == 0:
            yield from (Statistic(name, at, 0.0) for name in ("cell_cases", "cell_noncases"))
            continue
        yield Statistic("cell_mean_risk", at, expected_new[place].sum() / total)
        yield Statistic("cell_mean_risk_versus", at, expected_old[place].sum() / total)
        chosen = np.zeros((size, size), dtype=bool)
        chosen[place] = True
        alone = every not in place
        risk = cells.observed(place[0] * size + place[1]) if alone else cells.in_any(chosen.ravel())
        yield from _observed(at, risk, total)
        if isinstance(timed, Censored):
            rate = partial(_event_rate, timed, chosen.ravel()[timed_cell])
            yield attempt("cell_rate", at, rate, RATE, timed.design)


def _observed(keys: Mapping[str, Any], risk: Statistic | Omission, people: float) -> Statistics:
    """Cases and non-cases are those expected among the people in the cell, taken as given."""
    yield replace(risk, measure="cell_observed_risk", keys=keys)
    for name, is_case in (("cell_cases", True), ("cell_noncases", False)):
        if isinstance(risk, Omission):
            yield Omission(name, keys, risk.reason)
            continue
        assert risk.se
        count = people * (risk.value if is_case else 1 - risk.value)
        se = Known(people * risk.se())
        yield Statistic(name, keys, count, Scale(0, people, score), people * risk.step, se)


def _event_rate(outcome: Censored, members: Bools) -> Estimate:
    """Events per horizon-length of follow-up, counting follow-up to the horizon only."""
    times, weight = outcome.timeline.times, outcome.weight * members
    followed = mean((times / times[-1])[outcome.timeline.slot], weight)
    if followed.value == 0:
        raise Undefined("nobody was followed for any time")
    return mean(outcome.case, weight).counting(outcome.design.effective_size(weight)) / followed


def _nri(
    plan: Plan,
    names: tuple[str, ...],
    keys: Mapping[str, Any],
    move: Floats | Ints,
    outcome: Outcome,
) -> Statistics:
    """From the observed risk of those who move up, and of those who move down (Pencina 2011)."""
    outcome, direction = outcome.pooled(np.sign(move).astype(np.intp) + 1, 3)
    down, up = Group(direction == 0, outcome), Group(direction == 2, outcome)

    def of_cases() -> Estimate:
        return (up.cases - down.cases) / outcome.risk

    def of_noncases() -> Estimate:
        return (down.noncases - up.noncases) / (1 - outcome.risk)

    scales = SIGNED_PROPORTION, SIGNED_PROPORTION, Scale(-2, 2)
    computes = of_cases, of_noncases, lambda: of_cases() + of_noncases()
    for name, compute, scale in zip(names, computes, scales, strict=True):
        if plan.wants(name):
            yield attempt(name, keys, compute, scale, outcome.design)
