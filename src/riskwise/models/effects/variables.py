"""A model's inputs at chosen values, as the people whom nobody saw."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from riskwise.data.categories import place_of, plain_word
from riskwise.data.codebook import Labels
from riskwise.data.column import Column
from riskwise.data.formulas.encoding import Encoding
from riskwise.data.formulas.formula import Factor
from riskwise.data.gaps import as_number
from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats
from riskwise.models.symbolic.questions import Question
from riskwise.words import some

Product = tuple[tuple[Factor, int], ...]  # one column of a model matrix: see `factors_of`


def numeral(value: float) -> str:
    return np.format_float_positional(value + 0.0, 12, fractional=False, trim="-")


@dataclass(frozen=True, eq=False)
class Variable:
    """Its values are the places of a category's levels, or numbers in the user's own units."""

    question: Question
    labels: Labels

    @property
    def name(self) -> str:
        return self.question.name

    @property
    def levels(self) -> tuple[str, ...]:
        return self.question.levels

    @property
    def label(self) -> str:
        return self.question.label or self.labels.name(self.name)

    @property
    def title(self) -> str:
        """With its unit."""
        unit = self.question.unit or self.labels.unit(self.name)
        return f"{self.label}, {unit}" if unit else self.label

    @property
    def scale(self) -> float:
        """How many of the user's units make one of the model's."""
        return 100.0 if self.question.percent else 1.0

    @property
    def range(self) -> tuple[float, float]:
        """That which the model holds."""
        low, high = (round(end * self.scale, 12) for end in self.question.range)
        return low, high

    def code(self, value: float) -> str:
        """As the data have it."""
        return self.levels[int(value)] if self.levels else numeral(value)

    def spelt(self, value: float) -> str:
        """As a reader knows it."""
        code = self.code(value)
        named = self.labels.level(self.name, code)
        if named == code and self.question.kind == "yes/no":
            return "Yes" if value else "No"
        return named

    def read(self, text: str) -> float | None:
        """The value that a code, a label or a number stands for."""
        text, coded = text.strip().strip("\"'"), self.labels.levels.get(self.name, {})
        by_label = (code for code, word in coded.items() if plain_word(word) == plain_word(text))
        for code in (text, *by_label):
            if self.levels:
                if (place := place_of(code, self.levels)) >= 0:
                    return float(place)
                continue
            number = as_number(code.removesuffix("%") if self.question.percent else code)
            number = self.question.codes.get(plain_word(code)) if number is None else number
            if number is not None and math.isfinite(number):
                return number if self.question.kind != "yes/no" or number in (0, 1) else None
        return None

    def unread(self, flag: str, text: str) -> DataError:
        holds = some(self.levels) if self.levels else self.question.values
        return DataError(f"{flag}: cannot read {text!r}. {self.name!r} takes {holds}.")

    def column(self, values: Floats) -> Column:
        if not self.levels:
            return Column(values, "percent" if self.question.percent else "number")
        return Column(values, "text", words=self._words, numerals=self._numerals)

    @cached_property
    def _words(self) -> pl.Series:
        return pl.Series(self.levels)

    @cached_property
    def _numerals(self) -> Floats | None:
        """For a category that is used as a number too."""
        numbers = [self.question.codes.get(plain_word(k), as_number(k)) for k in self.levels]
        return None if None in numbers else np.array(numbers)


def table_at(values: Mapping[Variable, ArrayLike]) -> Table:
    """A row for each element, once the values are broadcast together."""
    arrays = np.broadcast_arrays(*(np.asarray(one, float) for one in values.values()))
    columns = {v.name: v.column(a.ravel()) for v, a in zip(values, arrays, strict=True)}
    return Table(columns, np.arange(arrays[0].size) + 1)


def columns_at(encoding: Encoding, products: Sequence[Product], table: Table) -> Floats:
    """Some columns of the model matrix, from a table that need hold only what they use."""
    factors = {factor for product in products for factor, _ in product}
    values = {factor: encoding._values(factor, table) for factor in factors}
    return np.column_stack([reduce(np.multiply, [values[f][k] for f, k in p]) for p in products])
