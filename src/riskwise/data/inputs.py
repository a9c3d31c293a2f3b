"""What a published equation asks of each person, and whom it is for, as plain data."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from riskwise.data.categories import YES_NO, place_of, places_among
from riskwise.data.codebook import Labels
from riskwise.data.column import Column
from riskwise.data.formulas.encoding import Encoding
from riskwise.data.formulas.evaluation import evaluate
from riskwise.data.formulas.expression import columns_in, parse_expression, spelt
from riskwise.data.formulas.readings import Reading, read_as
from riskwise.data.table import Table
from riskwise.inference.arrays import Bools, Floats
from riskwise.words import some

ANY = (-math.inf, math.inf)


@dataclass(frozen=True, kw_only=True)
class About:
    """The words that go with an equation. Any may be empty."""

    title: str = ""
    outcome: str = ""
    population: str = ""
    citation: str = ""
    checked: str = ""  # against what its numbers were held

    @property
    def notes(self) -> tuple[str, ...]:
        """What data cannot show to be right, so that the user must."""
        said = {"Outcome": self.outcome, "For": self.population, "Source": self.citation}
        parts = [f"{key}: {text.removesuffix('.')}." for key, text in said.items() if text]
        return (" ".join([f"{self.title or 'The equation'}.", *parts]),) if parts else ()


@dataclass(frozen=True, kw_only=True)
class Input:
    kind: Literal["number", "yes/no", "category"] = "number"
    label: str = ""
    unit: str = ""
    levels: tuple[str, ...] = ()
    range: tuple[float, float] = ANY  # beyond it a risk is given, and flagged
    possible: tuple[float, float] = ANY  # beyond it a value is refused
    possible_median: tuple[float, float] = ANY  # of a cohort, where one value cannot show its unit
    converted_from: tuple[str, ...] = ()  # expressions, each of one column in another unit
    unknown: float | str | None = None  # the value that stands for a gap
    optional: bool = False  # the whole column may be absent, and is then unknown

    @property
    def conversions(self) -> dict[str, str]:
        """By the column in the other unit."""
        return {columns_in(parse_expression(text))[0]: text for text in self.converted_from}

    @property
    def values(self) -> str:
        """What it holds, in a few words."""
        if self.kind == "category":
            return ", ".join(self.levels)
        return "1 or 0" if self.kind == "yes/no" else self.unit or "a number"

    def numbers(self, table: Table, name: str) -> Floats:
        """Yes as 1 whatever its code, and a category as its place in `levels`. A gap is NaN."""
        column = table.columns[name]
        if self.kind == "category":
            places = places_among(column, self.levels)
            if (places == -2).any():
                found = table.spelt(name, int((places == -2).argmax()))
                test = f"{spelt(name)} == " + (f'"{found}"' if column.kind == "text" else found)
                problem = (
                    f"is none of {some(self.levels)}. Recode it, in the manner of "
                    f"""--column '{name} = ifelse({test}, "LEVEL", "OTHER LEVEL")'"""
                )
                table.refuse_words(name, places == -2, problem)
            return np.where(places < 0, np.nan, places)
        if column.kind == "percent" and self.unit == "%":
            return column.values
        if self.kind == "yes/no":
            values = read_as(Reading("yes/no", YES_NO), (0, 1), table, name)
        else:
            values = read_as(Reading("number"), self.range, table, name)
        return table.numbers(name) if values is None else values

    def column(self, table: Table, name: str) -> Column:
        """As the equation takes it, with a gap as the unknown answer if it has one."""
        absent = self.optional and name not in table
        values = np.full(len(table), np.nan) if absent else self.numbers(table, name)
        if (unknown := self.unknown) is not None:
            code = place_of(unknown, self.levels) if isinstance(unknown, str) else unknown
            values = np.where(np.isnan(values), code, values)
        if self.kind == "category":
            return Column(values, "text", words=pl.Series(self.levels))
        return Column(values)


@dataclass(frozen=True, kw_only=True)
class Inputs:
    """A fitted model has none: its encodings say all that there is."""

    each: dict[str, Input] = field(default_factory=dict)
    # Names, each with an expression of the inputs and of the names before it.
    definitions: tuple[tuple[str, str], ...] = ()
    eligible: tuple[str, ...] = ()  # expressions of the inputs, none of which may be 0
    age: str | None = None  # on the age scale, the input that is the age at the start

    @cached_property
    def encoding(self) -> Encoding:
        """Of the inputs in which a gap leaves a person without a risk."""
        needed = {name: one for name, one in self.each.items() if one.unknown is None}
        levels = {name: one.levels for name, one in needed.items() if one.levels}
        return Encoding(
            " + ".join(map(spelt, needed)) or "1",
            levels,
            {},
            {name: one.range for name, one in needed.items() if name not in levels},
            readings={
                name: Reading(one.kind, dict(YES_NO) if one.kind == "yes/no" else {})
                for name, one in needed.items()
            },
        )

    @property
    def names(self) -> list[str]:
        """Those of the inputs, in their own units and in any others."""
        return [name for own, one in self.each.items() for name in (own, *one.conversions)]

    @property
    def labels(self) -> Labels:
        names = {name: one.label for name, one in self.each.items() if one.label}
        return Labels(names, {name: one.unit for name, one in self.each.items() if one.unit})

    def ineligible(self, table: Table) -> dict[str, Bools]:
        """By rule, the rows that break it. A gap breaks none."""
        table = self._answers(table, self.deciding)
        return {rule: evaluate(parse_expression(rule), table) == 0 for rule in self.eligible}

    @property
    def deciding(self) -> tuple[str, ...]:
        """The inputs on which eligibility depends."""
        used = (name for rule in self.eligible for name in columns_in(parse_expression(rule)))
        return tuple(dict.fromkeys(used))

    def completed(self, table: Table) -> Table:
        """The inputs and the definitions, from which the equation's terms follow."""
        table = self._answers(table, self.each)
        for name, text in self.definitions:
            table = table.with_numbers(name, evaluate(parse_expression(text), table))
        return table

    def rows_of(self, when: Mapping[str, str], completed: Table) -> Bools:
        """The rows that have all these levels."""
        rows = np.ones(len(completed), np.bool_)
        for name, level in when.items():
            rows &= completed.columns[name].values == self.each[name].levels.index(level)
        return rows

    def _answers(self, table: Table, names: Iterable[str]) -> Table:
        columns = {name: self.each[name].column(table, name) for name in names}
        return replace(table, columns=columns, kept=None, ineligible={})
