"""Relative risks that may change with age, from a published table or from a fitted model."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from riskwise.data.formulas.encoding import Encoding
from riskwise.data.formulas.evaluation import absent_texts, evaluate
from riskwise.data.formulas.expression import (
    Expression,
    columns_in,
    parse_expression,
    spelt,
    texts_in,
)
from riskwise.data.limits import OLDEST
from riskwise.data.meanings import Coded, Meaning, meanings_of
from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.inference.arrays import Bools, Floats
from riskwise.models.published.coefficients import Coefficients
from riskwise.models.published.terms import expression_of
from riskwise.words import some

_AGE = re.compile(r"age[ _.]?(at[ _.]?)?(|group|grp|gp|cat|band|years|yrs|entry|baseline|dx)", re.I)
_WIDEST = 100.0  # a log relative risk that can only be a mistake


@dataclass(frozen=True, eq=False, kw_only=True)
class RelativeRisks:
    """log r(t) = Σ coefficient × x, over the terms whose [from_age, to_age) holds the age t."""

    terms: tuple[str, ...]  # as the table has them, or with an encoding the matrix's columns
    coefficients: Floats
    covariance: Floats | None
    from_age: Floats
    to_age: Floats
    encoding: Encoding | None = None
    age: str | None = None  # the encoding's column that rises as a person ages
    unused: tuple[str, ...] = ()  # the encoding's columns that are in none of `terms`
    expressions: tuple[str, ...] = ()  # of a table's terms; none if they are all columns
    # The texts that they compare with each column whose levels are not known.
    compared: dict[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def columns(self) -> tuple[str, ...]:
        if self.encoding is None:
            return tuple(dict.fromkeys(name for one in self._values for name in columns_in(one)))
        used = (name for factor in self.encoding.parsed.factors for name in factor.columns)
        return tuple(name for name in dict.fromkeys(used) if name not in (self.age, *self.unused))

    @property
    def _values(self) -> tuple[Expression, ...]:
        return tuple(map(parse_expression, self.expressions)) or self.terms

    def check(self, table: Table) -> None:
        """Refuse a column in another coding than the terms'."""
        list(absent_texts(self.compared, table))

    @cached_property
    def limits(self) -> Floats:
        """The ages at which a term starts or stops."""
        return np.union1d(self.from_age, self.to_age)

    @cached_property
    def changes(self) -> Floats:
        """The ages between which relative risks are constant."""
        return self.limits if self.age is None else np.arange(OLDEST + 1.0)

    def outside_range(self, table: Table) -> dict[str, Bools]:
        if self.encoding is None:
            return {}
        ranges = {k: v for k, v in self.encoding.ranges.items() if k in self.columns}
        return replace(self.encoding, ranges=ranges).outside_range(table)

    def meanings(
        self, table: Table, outcome: Coded | None, *numbers: str | None
    ) -> tuple[Meaning, ...]:
        """How a table's risk factors were read, beside any outcome and other numbers."""
        if self.encoding is None:
            own = (name for name in self.columns if name not in self.compared)
            return meanings_of(
                table, outcome=outcome, numbers=(*own, *numbers), groups=self.compared
            )
        return meanings_of(table, [self.encoding], outcome=outcome, numbers=numbers)

    def predictors(self, table: Table) -> Callable[[Floats | float], Floats]:
        """The rows' x as a function of age, which may be one for all or each row's own."""
        fixed = self._matrix(table) if self.age is None else None

        def at(age: Floats | float) -> Floats:
            ages = np.reshape(age, (-1, 1))
            x = fixed
            if x is None:
                middle = np.broadcast_to(np.floor(ages[:, 0]) + 0.5, len(table))
                x = self._matrix(table.with_numbers(str(self.age), middle))
            return x * ((self.from_age <= ages) & (ages < self.to_age))

        return at

    def _matrix(self, table: Table) -> Floats:
        if self.encoding is None:
            x = np.column_stack([evaluate(value, table) for value in self._values])
        else:
            filler = self._filler.take(np.zeros(len(table), dtype=np.intp))
            whole = self.encoding.matrix(
                replace(table, columns={**table.columns, **filler.columns})
            )
            x = whole[:, [self.encoding.names.index(name) for name in self.terms]]
        sizes = np.abs(x * self.coefficients)
        for row in np.flatnonzero(~(sizes.sum(axis=1) < _WIDEST)):
            raise DataError(
                f"Data row {table.row_numbers[row]}: {self.terms[sizes[row].argmax()]!r} puts the "
                f"log relative risk beyond {_WIDEST:g}. Check its units, or centre it."
            )
        return x

    @cached_property
    def _filler(self) -> Table:
        """One row of any valid values for the unused columns."""
        assert self.encoding is not None
        known = {**self.encoding.ranges, **self.encoding.levels}
        # A range's low end may have no logarithm, but only it is unambiguous without a % sign.
        percent = {name for name, read in self.encoding.readings.items() if read.kind == "percent"}
        values = {name: [known[name][0 if name in percent else -1]] for name in self.unused}
        return Table.of(values) if values else Table({}, np.ones(1, dtype=np.intp))


def from_table(given: Coefficients) -> RelativeRisks:
    """A term is an expression if it reads as one, and otherwise a column's name."""
    expressions = tuple(map(_expression_or_column, given.terms))
    values = tuple(map(parse_expression, expressions))
    for term, value in zip(given.terms, values, strict=True):
        if not all(map(_AGE.fullmatch, columns_in(value))):
            continue
        raise DataError(
            f"--coefficients has the term {term!r}, but the incidence already carries the effect "
            "of age. Leave it out; for an effect that changes with age, use from_age and to_age."
        )
    if values == given.terms:
        return RelativeRisks(**given._asdict())
    return RelativeRisks(**given._asdict(), expressions=expressions, compared=texts_in(values))


def _expression_or_column(term: str) -> str:
    with suppress(DataError):
        if not re.fullmatch(r"\w+(-\w+)*", term):  # ex-smoker is a name
            return expression_of(term)
    return spelt(term)


def from_fit(
    encoding: Encoding,
    coefficients: Floats,
    covariance: Floats,
    *,
    age: str | None,
    adjusted_for: tuple[str, ...],
) -> RelativeRisks:
    """Terms in age alone, or in what was only adjusted for, belong to the baseline and are dropped.

    Where age interacts with a risk factor it is the attained age, at the middle of each year.
    """
    formula = encoding.parsed
    if formula.offsets:
        raise DataError("--coefficients: a model with an offset() cannot give relative risks.")
    uses = {
        name: {column for factor in term for column in factor.columns}
        for name, term in zip(formula.terms, formula.products, strict=True)
    }
    columns = sorted(set[str]().union(*uses.values()))
    for name in set(adjusted_for) - set(columns):
        raise DataError(f"--adjusted-for {name!r} is not in the model, which has {some(columns)}.")
    ages = [name for name in columns if name == age or _AGE.fullmatch(name)]
    attained = next((n for n in ages if n not in encoding.levels and age in (n, None)), None)
    dropped = {*adjusted_for, *ages}
    kept = {name for name, used in uses.items() if used - dropped}
    needed = set[str]().union(*(uses[name] for name in kept))
    for name in sorted(needed & dropped - {attained}):
        raise DataError(
            f"{name!r} interacts with a risk factor in the model, so it cannot be left to the "
            "baseline. Only age in years, named by --age, can."
        )
    places = np.flatnonzero([term in kept for term in encoding.term_of])
    if not places.size:
        raise DataError("--coefficients: the model has no risk factor.")
    return RelativeRisks(
        terms=tuple(encoding.names[place] for place in places),
        coefficients=coefficients[places],
        covariance=covariance[np.ix_(places, places)],
        from_age=np.zeros(places.size),
        to_age=np.full(places.size, float(OLDEST)),
        encoding=encoding,
        age=attained if attained in needed else None,
        unused=tuple(sorted(dropped - needed)),
    )
