"""Two columns of ordered categories, such as BI-RADS or a published table's bands of risk."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from riskwise.data.categories import alphabetical
from riskwise.data.column import folded
from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.inference.arrays import Ints
from riskwise.runtime.provenance import spelt


def ordered_categories(
    table: Table, columns: tuple[str, str], given: Iterable[Any]
) -> tuple[tuple[str, ...], list[Ints]]:
    """Both columns' categories together, lowest first, and each row's place among them."""
    found = [table.categories(name) for name in columns]
    order = tuple(map(spelt, given))
    if len(set(map(folded, order))) < len(order):
        raise DataError("A --category is given twice.")
    if not order and all(table.columns[name].kind != "text" for name in columns):
        _, first, codes = np.unique(
            np.concatenate([table.numbers(name) for name in columns]), True, True
        )
        sides, rows = np.divmod(first, len(table))
        order = tuple(found[s].levels[found[s].codes[r]] for s, r in zip(sides, rows, strict=True))
        return order, np.split(codes, 2)
    order = order or _order_of_words(table, columns, [part.levels for part in found])
    place = {folded(word): index for index, word in enumerate(order)}
    recoded = []
    for name, (codes, levels) in zip(columns, found, strict=True):
        recoded.append(np.array([place.get(folded(word), -1) for word in levels])[codes])
        table.refuse(name, recoded[-1] < 0, "is not among the values of --category")
    return order, recoded


def _order_of_words(
    table: Table, columns: tuple[str, str], levels: list[tuple[str, ...]]
) -> tuple[str, ...]:
    words = list({folded(word): word for side in levels for word in side}.values())
    if all(re.fullmatch(r"\d+[a-zA-Z]?", word) for word in words):  # as in BI-RADS: 3, 4a, 4b, 5
        return tuple(sorted(words, key=alphabetical))
    for name, side in zip(columns, levels, strict=True):
        column = table.columns[name]
        if column.ordered and not column.unranked and len(side) == len(words):
            return side
    raise DataError(
        f"Columns {columns[0]!r} and {columns[1]!r} hold words in no known order "
        f"({', '.join(words[:8])}). Give each, lowest first, with --category."
    )
