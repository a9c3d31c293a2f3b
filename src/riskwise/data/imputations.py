"""Imputed data sets stacked in one table, as mice, Stata, SPSS and SAS write them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from riskwise.data.cohort import Cohort, CohortSpec, read_columns
from riskwise.data.sampling.base import Sampling
from riskwise.data.table import Table
from riskwise.errors import DataError, naming
from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.specs import Source

_ROW_NAMES = (".id", "_mi_id")  # which row of the original data each one is
_NOT_ALIGNED = (
    "Column {!r} differs between imputations, but a person's copies must have one outcome and one "
    "weight to be stacked or held out together. Give each imputation's rows in the same order, and "
    "leave out those whose outcome was imputed."
)
_ENOUGH_TO_DIFFER, _FEW_VALUES = 5, 10


def read_imputations(
    source: Source, spec: CohortSpec, columns: Iterable[str], build: Callable[[Table], Cohort]
) -> list[Cohort]:
    """Each imputation's cohort, made afresh by `build`. Number 0, the original data, is left."""
    name, (table, original, imputed) = str(spec.imputation), _read_stack(source, spec, columns)
    cohorts = {}  # in each the column is made constant, as mlong's rows have two numbers
    for label, rows in imputed.items():
        with naming(f"Imputation {label}"):
            cohorts[label] = build(table.take(rows).with_numbers(name, np.zeros(rows.size)))
    _refuse_different_people(cohorts)
    first, *others = cohorts.values()
    note = (
        f"{len(cohorts)} imputations in {name!r} are pooled by Rubin's rules"
        f"{'' if original is None else '; number 0 is taken as the original data, and not used'}. "
        "Counts of events and any table of characteristics describe the first."
    )
    return [replace(first, notes=(note, *first.notes)), *others]


def aligned_tables(cohorts: Sequence[Cohort]) -> list[Table]:
    """Each imputation's table, with its rows in the order of the first's."""
    first, tables = cohorts[0], [cohort.table for cohort in cohorts]
    for name in (name for name in _ROW_NAMES if name in first.table):
        ranks = first.table.columns[name].values.argsort(kind="stable").argsort()
        tables = [t.take(t.columns[name].values.argsort(kind="stable")[ranks]) for t in tables]
    for name in first.spec.columns:
        if np.ptp([table.columns[name].values for table in tables], axis=0).any():
            raise DataError(_NOT_ALIGNED.format(name))
    return tables


def read_unimputed(
    source: Source, spec: CohortSpec, predictors: Sequence[str], others: Iterable[str] = ()
) -> Table:
    """One row for each person, with the gaps in `predictors` put back, for validating a recipe.

    Values that were imputed given a person's outcome would betray it when they are held out. The
    gaps are those of number 0, and wherever the imputations differ.
    """
    table, original, imputed = _read_stack(source, spec, (*predictors, *others))
    stack = np.array([*imputed.values(), *([] if original is None else [original])])
    for name in (name for name in _ROW_NAMES if name in table):
        stack = np.take_along_axis(stack, table.columns[name].values[stack].argsort(axis=1), 1)

    def differs(name: str, rows: Ints) -> Bools:
        values = np.nan_to_num(table.columns[name].values[rows], nan=np.inf)
        return np.asarray((values != values[0]).any(axis=0))

    for name in (name for name in spec.columns if differs(name, stack[: len(imputed)]).any()):
        raise DataError(_NOT_ALIGNED.format(name))
    first = table.take(stack[0]).with_numbers(str(spec.imputation), np.zeros(stack.shape[1]))
    columns = dict(first.columns)
    for name in predictors:
        gaps, column = differs(name, stack), columns[name]
        too_few = original is None and len(imputed) < _ENOUGH_TO_DIFFER
        if too_few and gaps.any() and np.unique(column.values).size <= _FEW_VALUES:
            raise DataError(
                f"With only {len(imputed)} imputations, many imputed values of {name!r} agree by "
                "chance. They cannot be told from real ones, and would betray the outcome of "
                "someone who is held out. Add the original data as number 0 (in mice, include = "
                "TRUE), or give those data alone with --missing impute."
            )
        columns[name] = replace(column, values=np.where(gaps, np.nan, column.values))
    return replace(first, columns=columns)


def _read_stack(
    source: Source, spec: CohortSpec, columns: Iterable[str]
) -> tuple[Table, Ints | None, dict[str, Ints]]:
    """The table, the rows of any original data, and those of each imputation."""
    name = str(spec.imputation)
    table = read_columns(source, spec, (*columns, name), if_present=_ROW_NAMES)
    table.refuse(name, table.gaps(name), "is a gap, so the row belongs to no imputation")
    codes, labels = table.categories(name)
    parts = {label: np.flatnonzero(codes == code) for code, label in enumerate(labels)}
    original = next(
        (label for label, rows in parts.items() if table.spelt(name, rows[0]) == "0"), None
    )
    imputed = {label: rows for label, rows in parts.items() if label != original}
    if len(imputed) < 2:
        raise DataError(
            f"--imputation {name!r}: pooling needs at least two imputations besides number 0, the "
            f"original data, and there {'is one' if imputed else 'are none'}. A single one cannot "
            "show how uncertain the imputed values are, so impute several times."
        )
    if original is not None and "_mi_id" in table:
        imputed = _completed(table.columns["_mi_id"].values, parts[original], imputed)
    _refuse_unequal_sizes(table, parts | imputed, spec)
    return table, None if original is None else parts[original], imputed


def _completed(names: Floats, original: Ints, imputed: dict[str, Ints]) -> dict[str, Ints]:
    """Stata's mlong repeats only the rows that had gaps. The rest are those of the original."""
    repeated = np.concatenate([names[rows] for rows in imputed.values()])
    unchanged = original[~np.isin(names[original], repeated)]
    return {label: np.concatenate([unchanged, rows]) for label, rows in imputed.items()}


def _refuse_unequal_sizes(table: Table, parts: dict[str, Ints], spec: CohortSpec) -> None:
    people = Sampling(count=spec.sampling.count).weights(table)
    (first, size), *others = ((label, np.nansum(people[rows])) for label, rows in parts.items())
    for label, other in others:
        if other != size:
            raise DataError(
                f"--imputation {spec.imputation!r}: number {first} is of size {size:,.0f}, "
                f"and number {label} of size {other:,.0f}. Each must hold everyone. From Stata, "
                "keep the column _mi_id, or first run `mi convert flong`."
            )


def _refuse_different_people(cohorts: dict[str, Cohort]) -> None:
    def who(cohort: Cohort) -> list[bytes]:
        named = (cohort.table.columns[name] for name in _ROW_NAMES if name in cohort.table)
        return [np.sort(column.values).tobytes() for column in named]

    (first, one), *others = cohorts.items()
    for label, other in others:
        if one.flow != other.flow or who(one) != who(other):
            told = (f"In {k}: {note}" for k in (first, label) for note in cohorts[k].flow.notes)
            raise DataError(
                f"Imputations {first} and {label} do not hold the same people. Impute every gap, "
                f"or leave the same ones in each. {' '.join(told)}".strip()
            )
        if one.events.causes != other.events.causes:
            raise DataError(
                f"Imputations {first} and {label} do not have the same event codes. Merge the "
                "rare competing events."
            )
