"""What a column meant at the fit, by which new data are read."""

from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np

from riskwise.data.categories import YES_NO, distinct, plain_word
from riskwise.data.column import says_truth
from riskwise.data.table import Table
from riskwise.inference.arrays import Floats
from riskwise.words import some

_LARGEST_FRACTION = 2.0  # a fit whose values went beyond this was in percentage points
_FEW_ROWS = 20  # too few to show by their spread whether 0.8 is 80% or 0.8%


@dataclass(frozen=True)
class Reading:
    """How a column was read. A percentage is held as a fraction, and Yes and No as 1 and 0."""

    kind: Literal["number", "percent", "yes/no", "category"]
    codes: dict[str, float] = field(default_factory=dict)  # the number that each label stood for

    @classmethod
    def of_numbers(cls, table: Table, name: str) -> Self:
        column = table.columns[name]
        if column.kind == "percent":
            return cls("percent")
        labels = {c: label for c, label in column.labels.items() if label != column.spelt(c)}
        if labels and all(says_truth(*pair) for pair in labels.items()):
            values = column.values
            if not ((values != 0) & (values != 1) & ~np.isnan(values)).any():
                return cls("yes/no", dict(YES_NO))
        codes = {plain_word(label): float(code) for code, label in labels.items()}
        return cls("number", codes if len(codes) == len(labels) else {})


def read_as(
    reading: Reading | None, ends: tuple[float, float], table: Table, name: str
) -> Floats | None:
    """A numeric column on the fit's scale, or None if it is on that scale as it stands.

    `ends` are the fit's range. A model of format 1 has no `reading`, and only they tell.
    """
    column, (low, high) = table.columns[name], ends
    kind, largest = reading.kind if reading else None, max(abs(low), abs(high))
    if column.kind == "percent":
        if kind == "percent" or not _LARGEST_FRACTION < largest < np.inf:
            return None
        if kind is None:
            problem = f"has a % sign, but the fit's values ran to {high:g}. Leave out the signs"
            table.refuse(name, ~table.gaps(name) & (largest > 10), problem)
            return None
        return column.values
    if kind == "percent":
        _refuse_unless_fractions(table, name, low, largest)
        return None
    codes = reading.codes if reading else {}
    if not codes and ((low >= 0 and high <= 1) or largest == np.inf):
        codes = YES_NO
    if column.kind == "text" and column.numerals is None and codes:
        known = [codes.get(plain_word(word), np.nan) for word in column.words]
        if not np.isnan(known).any():  # the labels themselves, or Y and N
            return np.append(known, np.nan)[np.nan_to_num(column.values, nan=-1).astype(np.intp)]
    values = _by_label(table, name, codes, ends) if column.labels else None
    if kind == "yes/no":
        found = table.numbers(name) if values is None else values
        problem = "is neither Yes (1) nor No (0), which the fit had. Recode it, or label the codes"
        table.refuse(name, (found != 0) & (found != 1) & ~np.isnan(found), problem)
    return values


def _refuse_unless_fractions(table: Table, name: str, low: float, high: float) -> None:
    """The fit had % signs. Without one, 0.45 is 45%; 45 is not guessed at."""
    size = np.abs(table.numbers(name))
    doubtful = size > min(10 * high, max(1, 2 * high))
    if len(table) < _FEW_ROWS and not table.from_workbook:
        doubtful |= (size > 0) & (size / 100 >= low) & (size != abs(low))
    table.refuse(
        name, doubtful, "has no % sign, as the fit's values had. Write 45% for 45 per cent"
    )


def _by_label(
    table: Table, name: str, codes: dict[str, float], ends: tuple[float, float]
) -> Floats | None:
    """Each labelled code as the number that its label stood for at the fit."""
    labels = table.columns[name].labels
    words = {code: plain_word(label) for code, label in labels.items()}
    if not codes and set(words.values()) <= YES_NO.keys():
        values = table.numbers(name)
        as_words = all(says_truth(*pair) for pair in labels.items())
        table.refuse(
            name,
            ~np.isnan(values) & (as_words and ends[0] > 0),
            f"stands for Yes or No, but the fit had numbers from {ends[0]:g} to {ends[1]:g}. "
            "Give the numbers that the fit had",
        )
    if all(codes.get(word, code) == code for code, word in words.items()):
        return None
    found, rows = distinct(table.numbers(name))
    recoded = np.array([*(codes.get(words.get(code, ""), np.nan) for code in found), np.nan])[rows]
    table.refuse(
        name,
        np.isnan(recoded) & (rows >= 0),
        f"has none of the fit's labels, {some(codes)}, and the codes differ from the fit's. "
        "Recode it, or make it a gap with --na",
    )
    return recoded
