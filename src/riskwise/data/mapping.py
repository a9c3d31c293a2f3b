"""Finding a model's inputs in a table: under other names, in other units, or as expressions."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from operator import or_

import numpy as np

from riskwise.data.categories import place_of
from riskwise.data.codebook import Labels
from riskwise.data.column import Column
from riskwise.data.formats.header import Wanted, nearest
from riskwise.data.formulas.evaluation import absent_texts, column_of
from riskwise.data.formulas.expression import (
    Expression,
    Quoted,
    columns_in,
    parse_expression,
    texts_in,
)
from riskwise.data.inputs import ANY, Input, Inputs
from riskwise.data.table import Levels, Table
from riskwise.errors import DataError, naming
from riskwise.inference.arrays import Bools
from riskwise.words import first_few, listing, some

_UNKNOWN = "NA"  # for everyone, as the right side of --column
_COHORT = 50  # people, from whom a median says something


@dataclass(frozen=True, eq=False)
class ColumnMap:
    """Reads a table so that it holds each input under the models' own name for it."""

    given: Mapping[str, str]  # by input, a column or an expression of the table's own columns
    equations: Sequence[tuple[str, Inputs]]  # each with its title
    others: Collection[str]  # the inputs of any fitted models
    reserved: Collection[str] = ()  # the columns of the outcome and the design

    def __post_init__(self) -> None:
        for name in (name for name in self.given if name not in self._names):
            raise DataError(
                f"--column: {name!r} is no input of a model here. {nearest(name, self._names)}"
            )

    @cached_property
    def _inputs(self) -> list[tuple[str, Input]]:
        inputs = [pair for _, inputs in self.equations for pair in inputs.each.items()]
        return [*inputs, *((name, Input()) for name in self.others)]

    @cached_property
    def _names(self) -> list[str]:
        return [*(name for _, inputs in self.equations for name in inputs.names), *self.others]

    def sought(self, wanted: Wanted) -> Wanted:
        """Where several columns might serve, each is optional, and `check` sees that one does."""
        choices = {name: one.conversions for name, one in self._inputs if one.conversions}
        required = [k for k in wanted.required if k not in self.given and k not in choices]
        optional = [name for name in (*wanted.optional, *self._names) if name not in self.given]
        for text in self.given.values():
            value: Expression = text
            with suppress(DataError):  # it may be a column's odd name
                value = parse_expression(text)
            optional += (text, *columns_in(value)) if columns_in(value) else ()
        return replace(wanted, required=tuple(required), optional=tuple(dict.fromkeys(optional)))

    def levels(self, levels: Levels) -> Levels:
        """By the table's own names."""
        known = {name: one.levels for _, own in self.equations for name, one in own.each.items()}
        known |= {other: () for _, one in self._inputs for other in one.conversions}
        every = {**known, **levels}
        return {self.given.get(name, name): own for name, own in every.items()}

    def check(self, header: Sequence[str]) -> None:
        found = self.sought(Wanted(())).locate(header)
        for name in self.given:
            with naming(f"--column {name!r}"):
                if name in self.reserved and Wanted((), (name,)).locate(header):
                    raise DataError("That is also a column of the outcome or design. Rename it.")
                value = self._source(name, found)
                for column in (c for c in columns_in(value or 0.0) if c not in found):
                    raise DataError(f"There is no column {column!r}. {nearest(column, header)}")
        have = {*found, *self.given}
        lacking = {
            name: one
            for name, one in self._inputs
            if not (one.optional or have & {name, *one.conversions})
        }
        if lacking:
            first = next(iter(lacking))
            needs = first_few((_described(*pair) for pair in lacking.items()), 40)
            # The name most like age_years may well be years, the follow-up.
            offer = (
                nearest(first, header) if first in self.others else f"Found: {some(header, 30)}."
            )
            raise DataError(
                f"There is no column {first!r}. {offer} These inputs are lacking: {needs}. Say "
                f'where each comes from, as --column "{first} = COLUMN"; an expression of columns, '
                "or one value for everyone, will do too."
            )

    def applied(self, raw: Table, wanted: Wanted) -> Table:
        """The wanted columns and the inputs, with who is not eligible."""
        if not (self.given or self.equations):
            return raw
        columns, notes = dict(raw.columns), list(raw.notes)
        for name in self.given:
            with naming(f"--column {name!r}"):
                value = self._source(name, raw.columns)
                if value is None:
                    columns[name] = Column(np.full(len(raw), np.nan), gaps_at_source=len(raw))
                    continue
                notes += absent_texts(texts_in([value]), raw)
                columns[name] = column_of(value, raw)
        mapped, origins = replace(raw, columns=dict(columns)), dict[str, str]()
        for name, one in self._inputs:
            present = [other for other in (name, *one.conversions) if other in mapped]
            origin = origins[name] = min(present, key=lambda k: k not in self.given, default=name)
            if origin != name:
                columns[name] = column_of(parse_expression(one.conversions[origin]), mapped)
                notes.append(f"{name!r} is converted, as {one.conversions[origin]}.")
        table, ineligible = replace(raw, columns=columns), dict[str, Bools]()
        for title, inputs in self.equations:
            broken = inputs.ineligible(table)
            ineligible |= {f"{title} ({rule})": rows for rule, rows in broken.items() if rows.any()}
            notes += _unknowns(title, inputs, table)
        eligible = table.without(ineligible.values())
        for _, inputs in self.equations:
            for name in filter(table.__contains__, inputs.each):
                rows = eligible | (name in inputs.deciding)
                _check_values(name, inputs.each[name], table, rows, mapped, origins[name])
        kept = {*wanted.required, *wanted.optional, *wanted.verbatim, *origins}
        return replace(
            table,
            columns={name: column for name, column in columns.items() if name in kept},
            notes=tuple(dict.fromkeys(notes)),
            ineligible=ineligible,
            labels=reduce(or_, (inputs.labels for _, inputs in self.equations), Labels())
            | raw.labels.of(raw.columns.keys() - self.given.keys()),
        )

    def _source(self, name: str, found: Collection[str]) -> Expression | None:
        """A column if there is one of that name. A shell strips the quotes from a level."""
        text = self.given[name]
        if text in found:
            return text
        if any(place_of(text, one.levels) >= 0 for other, one in self._inputs if other == name):
            return Quoted(text)
        return None if text == _UNKNOWN else parse_expression(text)


def _described(name: str, one: Input) -> str:
    values = f" ({one.values})" if one != Input() else ""
    return " or ".join((name + values, *one.conversions))


def _unknowns(title: str, inputs: Inputs, table: Table) -> Iterator[str]:
    unknown = [name for name, one in inputs.each.items() if one.unknown is not None]
    for name in (name for name in unknown if name not in table):
        value = inputs.each[name].unknown
        shown = value if isinstance(value, str) else f"{value:g}"
        yield f"There is no column {name!r}, so {title} takes it to be {shown} for everyone."
    if gapped := [repr(name) for name in unknown if name in table and table.gaps(name).any()]:
        yield (
            f"For {title}, a gap in {listing(gapped)} is an unknown answer, and leaves nobody out."
        )


def _check_values(
    name: str, one: Input, table: Table, rows: Bools, mapped: Table, origin: str
) -> None:
    """Refuse values that are plainly in another unit. They are quoted as `origin` has them."""
    values, (low, high) = one.numbers(table, name), one.possible
    others = [other for other in (name, *one.conversions) if other != origin]
    advice = (
        f'If the column is in the unit of {others[0]}, map it as --column "{others[0]} = COLUMN"'
        if others
        else "Check its unit"
    )
    unit = f" {one.unit}".rstrip()
    mapped.refuse(
        origin,
        ((values < low) | (values > high)) & rows,
        f"{'is' if origin == name else 'converts to a value'} outside the possible {low:g} to "
        f"{high:g}{unit}. {advice}; if this is a slip or a code for unknown, pass it to --na",
    )
    if one.possible_median != ANY and (known := values[rows & ~np.isnan(values)]).size >= _COHORT:
        median, (low, high) = float(np.median(known)), one.possible_median
        if not low <= median <= high:
            raise DataError(
                f"Column {origin!r} gives a median of {median:.3g}{unit}, where any cohort's lies "
                f"between {low:g} and {high:g}. {advice}."
            )
