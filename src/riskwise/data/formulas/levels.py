"""Holding a table's categories against a model's levels."""

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from riskwise.data import limits
from riskwise.data.categories import distinct, place_of, places_among
from riskwise.data.formulas.formula import Formula
from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.inference.arrays import Ints
from riskwise.words import some


def places_in(table: Table, name: str, levels: tuple[str, ...]) -> Ints:
    """Each row's place among a model's levels, or -1 at a gap. Any other value is refused."""
    codes = places_among(table.columns[name], levels)
    problem = f"is not a category that the fit saw. It had {some(levels)}"
    table.refuse_words(name, codes == -2, problem)
    return codes


def check_texts(
    formula: Formula, levels: Mapping[str, tuple[str, ...]], numbers: Collection[str]
) -> None:
    """Refuse a comparison with text that is none of the column's levels, where those are known."""
    for name, texts in formula.texts.items():
        if name in numbers:
            raise DataError(
                f"The formula takes {name!r} as a number, and compares it with text. Compare it "
                "with a number."
            )
        for text in (text for text in texts if levels[name] and place_of(text, levels[name]) < 0):
            raise DataError(f"Column {name!r} has no level {text!r}. It has {some(levels[name])}.")


def combinations_of(
    columns: Iterable[tuple[Ints, tuple[str, ...]]],
) -> tuple[Ints, tuple[tuple[str, ...], ...]]:
    """Each row's combination of these columns' levels (-1 at a gap), and those that occur."""
    rows = np.zeros(1, dtype=np.intp)
    combinations: tuple[tuple[str, ...], ...] = ()
    for codes, levels in columns:
        size, before = len(levels), combinations or ((),)
        found, rows = distinct(np.where((rows < 0) | (codes < 0), np.nan, rows * size + codes))
        limits.check_limit("Strata", found.size, limits.CATEGORIES)
        combinations = tuple((*before[int(k) // size], levels[int(k) % size]) for k in found)
    return rows, combinations
