"""A published table of log relative risks, and its covariance."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from riskwise.data.limits import OLDEST
from riskwise.data.table import read_table
from riskwise.errors import DataError, naming
from riskwise.inference.arrays import Floats
from riskwise.inference.policy import Known, Statistic, as_row
from riskwise.models.published.rates import band_edges
from riskwise.rows import Row
from riskwise.specs import Source


class Coefficients(NamedTuple):
    terms: tuple[str, ...]
    coefficients: Floats
    covariance: Floats | None
    from_age: Floats
    to_age: Floats


def read_coefficients(source: Source, covariance: Source | None) -> tuple[Coefficients, list[str]]:
    """The table, and notes on how it was read."""
    with naming("--coefficients"):
        optional = ("se", "from_age", "to_age")
        table = read_table(source, ("term", "estimate"), optional=optional, identifiers=["term"])
        table.refuse("term", table.gaps("term"), "is a gap, where a column's name is needed")
        terms = tuple(table.spelt("term", row) for row in range(len(table)))
        intercept = np.array([term.strip("()").lower() == "intercept" for term in terms])
        table.refuse("term", intercept, "is no risk factor. The rates take the intercept's place")
        for name, default in (("from_age", 0), ("to_age", OLDEST)):
            given = table.numbers(name) if name in table else np.full(len(table), np.nan)
            table = table.with_numbers(name, np.where(np.isnan(given), default, given))
        spans = {}
        for term in dict.fromkeys(terms):
            with naming(f"term {term!r}"):
                spans[term] = band_edges(table.take(np.array(terms) == term))[[0, -1]]
        estimates = table.filled("estimate")
        se = table.filled("se") if "se" in table and covariance is None else None
        if se is not None:
            table.refuse("se", se < 0, "is negative")

    first, last = table.numbers("from_age"), table.numbers("to_age")
    notes = [
        f"{term!r} has an effect only from age {start:g} to {end:g}."
        for term, (start, end) in spans.items()
        if start > first.min() or end < last.max()
    ]
    matrix = None if se is None else np.diag(se**2)
    if covariance is not None:
        matrix = read_covariance(covariance, labelled(terms, table.numbers("from_age")))
    elif se is None:
        notes.append(
            "Risks have no intervals, as the relative risks came with no uncertainty. Add a "
            "column 'se' to --coefficients, or give --covariance."
        )
    elif se.size > 1:
        notes.append("Intervals take the coefficients as uncorrelated. Give --covariance if not.")
    return Coefficients(terms, estimates, matrix, first, last), notes


def labelled(terms: tuple[str, ...], from_age: Floats) -> list[str]:
    """A name for each coefficient: `biopsies@50` where a term repeats."""
    pairs = zip(terms, from_age, strict=True)
    return [term if terms.count(term) == 1 else f"{term}@{age:g}" for term, age in pairs]


def coefficient_rows(names: Sequence[str], values: Floats, covariance: Floats | None) -> list[Row]:
    """With Wald limits, if there is a covariance."""
    errors = [None] * len(names) if covariance is None else map(Known, covariance.diagonal() ** 0.5)
    return [
        as_row(Statistic("coefficient", {"term": name}, value, se=se))
        for name, value, se in zip(names, values.tolist(), errors, strict=True)
    ]


@naming("--covariance")
def read_covariance(source: Source, names: list[str]) -> Floats:
    """From a table with a row and a column for each name, in any order."""
    table = read_table(source, ("term", *names), identifiers=["term"])
    rows = [table.spelt("term", row) for row in range(len(table))]
    for name in names:
        if rows.count(name) != 1:
            raise DataError(f"Column 'term' must hold {name!r} once, not {rows.count(name)} times.")
    table = table.take(np.array([rows.index(name) for name in names]))
    matrix = np.column_stack([table.filled(name) for name in names])
    scale = np.sqrt(np.abs(matrix.diagonal())) + 1e-100
    correlation = matrix / scale / scale[:, None]
    # Published matrices are rounded, hence the allowances.
    for row, column in np.argwhere(np.abs(correlation - correlation.T) > 0.01):
        raise DataError(f"The two cells for {names[row]!r} and {names[column]!r} differ.")
    if np.linalg.eigvalsh(correlation)[0] < -0.01:
        raise DataError("It is no covariance matrix: it gives some sum a negative variance.")
    return (matrix + matrix.T) / 2
