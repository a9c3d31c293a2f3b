"""A cohort's gaps filled in several times over, for fitting a model to it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.formulas.formula import Formula
from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.imputation.chained import Chain, Variable
from riskwise.imputation.columns import categories_in, logged_in, undefined
from riskwise.inference.arrays import Floats, Ints, dense_ranks, rows_by_group, sum_by, tail_sums
from riskwise.inference.design import Domain
from riskwise.outcomes.events import CAUSE, Events

_REDRAWS = 100


def completed_tables(
    cohort: Cohort,
    formulas: Sequence[Formula],
    auxiliary: Sequence[str],
    times: int,
    rng: np.random.Generator,
    *,
    outcome: Events | None,
    horizons: Sequence[float] = (),
) -> list[Table]:
    """The cohort's table, with a value that someone has in each gap of the formulas' columns.

    A model can be fitted only to values that were drawn given the `outcome`, and judged only on
    those that were not. Without gaps there is one table, as it stands.
    """
    table = cohort.table
    used = [name for formula in formulas for name in formula.columns]
    if not table.lacks(used).any():
        return [table]
    variables = _variables(table, formulas, tuple(dict.fromkeys((*used, *auxiliary))))
    known = [np.zeros((len(table), 0)), *_of_design(cohort, variables)]
    if outcome is not None:
        seen = np.column_stack([*_of_outcome(cohort, outcome, formulas, horizons)])
        modifiers = (*_weights(cohort), *_modifiers(formulas, variables))
        known += [seen, *(column[:, None] * seen for column in modifiers)]
    chain = Chain(list(variables.values()), np.column_stack(known))
    return [_completed(table, chain, formulas, rng) for _ in range(times)]


def stacked(cohort: Cohort, tables: Sequence[Table]) -> Cohort:
    """All the imputations as one cohort, in which a person's copies share their weight and stay in
    one fold (Wood, White and Royston 2008). Someone whose copies are alike has one row.
    """
    if len(tables) == 1:
        return replace(cohort, table=tables[0])
    design, first = cohort.design, tables[0].columns
    names, differs = [], np.zeros(len(cohort.table), np.bool_)
    for name, column in first.items():
        if others := [t.columns[name].values for t in tables if t.columns[name] is not column]:
            names.append(name)
            differs |= (np.array(others) != column.values).any(axis=0) & ~np.isnan(column.values)
    lacking = np.flatnonzero(differs)
    rows = np.concatenate([np.arange(len(cohort.table)), *[lacking] * (len(tables) - 1)])
    share, table = 1 / np.bincount(rows)[rows], tables[0].take(rows)
    columns = dict(table.columns)
    for name in names:
        copied = (one.columns[name].values[lacking] for one in tables[1:])
        columns[name] = replace(first[name], values=np.concatenate([first[name].values, *copied]))
    copies = Domain(
        weight=design.weight[rows] * share,
        count=design.sampled[rows] * share,
        weighted=design.weighted,
        retrospective=design.retrospective,
        person=None if design.person is None else design.person[rows],
        whole=design,
        rows=rows,
    )
    return replace(cohort.take(rows), table=replace(table, columns=columns), design=copies)


def _variables(
    table: Table, formulas: Sequence[Formula], names: Sequence[str]
) -> dict[str, Variable]:
    """A number is related to the others on the log scale, if a formula takes its logarithm."""
    categories, logged = categories_in(formulas, table, names), logged_in(formulas)
    variables = {}
    for name in names:
        if (seen := np.count_nonzero(~table.gaps(name))) < min(FEWEST_PEOPLE, len(table)):
            raise DataError(
                f"Column {name!r} has a value for only {seen} of {len(table):,} people, and "
                f"imputing it needs {FEWEST_PEOPLE}. Use a model without it."
            )
        if name in categories:
            values = np.where(table.gaps(name), np.nan, table.categories(name).codes)
        elif name in logged and np.nanmin(table.numbers(name)) > 0:
            values = np.log(table.numbers(name))
        else:
            values = table.numbers(name)
        variables[name] = Variable(name, values, categorical=name in categories)
    return variables


def _completed(
    table: Table, chain: Chain, formulas: Sequence[Formula], rng: np.random.Generator
) -> Table:
    """Rows that leave a term undefined are drawn again. If that fails, the fit will name them."""
    donors, gaps = chain.run(rng), {one.name: one.lacking for one in chain.incomplete}
    for _ in range(_REDRAWS):
        filled = _filled(table, gaps, donors)
        bad = undefined(formulas, filled)
        if not any(bad[rows].any() for rows in gaps.values()):
            break
        again = chain.cycle(rng)
        donors = {name: np.where(bad[gaps[name]], again[name], donors[name]) for name in gaps}
    return filled


def _filled(table: Table, gaps: Mapping[str, Ints], donors: Mapping[str, Ints]) -> Table:
    columns = dict(table.columns)
    for name, rows in gaps.items():
        values = columns[name].values.copy()
        values[rows] = values[donors[name]]
        columns[name] = replace(columns[name], values=values)
    return replace(table, columns=columns)


def _of_outcome(
    cohort: Cohort, events: Events, formulas: Sequence[Formula], horizons: Sequence[float]
) -> Iterator[Floats]:
    """Each cause's indicator and cumulative hazard (White and Royston 2009; Bonneville et al.
    2022), within any strata that are known for everyone.
    """
    table, stratum = cohort.table, np.zeros(len(cohort.table), np.intp)
    for name in (name for name in formulas[0].strata if not table.gaps(name).any()):
        stratum = dense_ranks(stratum * float(stratum.size) + table.categories(name).codes)[1]
    for status in range(CAUSE, len(events.causes) + CAUSE):
        yield (events.status == status).astype(np.float64)
        if events.time is not None:
            hazard = np.empty(stratum.size)
            for rows in rows_by_group(stratum, stratum.max() + 1):
                hazard[rows] = _nelson_aalen(events.take(rows), status, cohort.design.weight[rows])
            yield hazard
    if events.entry is not None:  # those who enter late have survived until then
        yield events.entry
    if (time := events.time) is not None:
        yield from (1.0 * (events.status == CAUSE) * (time <= horizon) for horizon in horizons)


def _nelson_aalen(events: Events, status: int, weight: Floats) -> Floats:
    """One cause's cumulative hazard over each row's own time at risk."""
    assert events.time is not None
    entry = np.full(weight.size, -1.0) if events.entry is None else events.entry
    times, slots = dense_ranks(np.append(entry, events.time))
    enters, leaves = slots.reshape(2, -1)
    at_risk = tail_sums(sum_by(leaves, weight, times.size) - sum_by(enters, weight, times.size))
    failing = sum_by(leaves, weight * (events.status == status), times.size)
    cumulative = np.cumsum(failing / np.maximum(at_risk, np.maximum(failing, 1e-300)))
    return cumulative[leaves] - cumulative[enters]


def _weights(cohort: Cohort) -> Iterator[Floats]:
    """Sampling weights, unless they follow from the outcome (Seaman et al. 2012)."""
    sampling = cohort.spec.sampling
    if cohort.design.weighted and np.ptp(weight := sampling.weights(cohort.table)) > 0:
        yield np.log(weight) - np.log(weight).mean()


def _of_design(cohort: Cohort, variables: Mapping[str, Variable]) -> Iterator[Floats]:
    """The weights, and each incomplete variable's mean among the others in a person's cluster."""
    yield from _weights(cohort)
    unit = cohort.design.units
    if cohort.spec.sampling.by_outcome or (size := unit.max() + 1) == unit.size:
        return
    for one in (one for one in variables.values() if one.lacking.size):
        totals = sum_by(unit[one.seen], one.x, size)[unit]
        others = np.bincount(unit[one.seen], minlength=size)[unit]
        totals[one.seen] -= one.x
        others[one.seen] -= 1
        yield totals / (others[:, None] + 1)


def _modifiers(formulas: Sequence[Formula], variables: Mapping[str, Variable]) -> Iterator[Floats]:
    """The complete columns that interact with an incomplete one. Their products with the outcome
    keep imputation from flattening the interaction (Tilling et al. 2016).
    """
    found: dict[str, None] = {}
    for term in (term for formula in formulas for term in formula.products):
        names = [name for factor in term for name in factor.columns]
        complete = [name for name in names if not variables[name].lacking.size]
        if len(complete) < len(names):
            found |= dict.fromkeys(complete)
    for name in found:
        yield from variables[name].x.T
