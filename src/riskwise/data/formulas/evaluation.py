"""The value of an expression on each row of a table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np
import polars as pl

from riskwise.data.categories import distinct, place_of, places_among
from riskwise.data.column import Column, parse_column
from riskwise.data.formulas.expression import (
    CHAIN,
    FUNCTIONS,
    OPERATORS,
    Expression,
    Node,
    Quoted,
    columns_in,
    comparison_with_text,
    is_text,
    spelt,
)
from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.words import some


def evaluate(value: Expression, table: Table, used: Bools | bool = True) -> Floats:
    """NaN at a gap, and refused on any other of the `used` rows where it is not finite."""
    if isinstance(value, str):
        return table.numbers(value)
    assert not isinstance(value, Quoted), "text stands only in a comparison"
    if not isinstance(value, Node):
        return np.full(len(table), value)
    if pair := comparison_with_text(value):
        place = places_among(table.columns[pair[0]], [pair[1]])
        return np.where(place == -1, np.nan, (place == 0) == (value.head == "=="))
    if value.head == "ifelse":  # so that ifelse(x > 0, log(x), 0) is defined
        test = evaluate(value.arguments[0], table, used)
        cases = [np.abs(test) > 0, test == 0]
        answers = zip(value.arguments[1:], cases, strict=True)
        return np.select(cases, [evaluate(a, table, rows & used) for a, rows in answers], np.nan)
    parts = [evaluate(argument, table, used) for argument in value.arguments]
    if value.head == CHAIN:
        return np.prod(parts, axis=0)
    action = FUNCTIONS.get(value.head) or (
        np.negative if len(parts) == 1 else OPERATORS[value.head][1]
    )
    with np.errstate(all="ignore"):
        result: Floats = action(*parts).astype(np.float64, copy=False)
    gaps = reduce(np.logical_or, map(np.isnan, parts))
    bad = ~(np.isfinite(result) | gaps) & used
    if bad.any():
        if not columns_in(value):
            raise DataError(f"{spelt(value)} in the formula is not a finite number.")
        advice = ". A logarithm needs a positive value" if value.head.startswith("log") else ""
        table.refuse(columns_in(value)[0], bad, f"leaves {spelt(value)} undefined{advice}")
    result[gaps] = np.nan
    return result


def column_of(value: Expression, table: Table) -> Column:
    """As `evaluate`, where the value may be text, or a column with its labels."""
    if isinstance(value, str):
        return table.columns[value]
    if _gives_text(value, table):
        words: list[str] = []
        places = _places(value, table, words)
        distinct_words = parse_column(pl.Series(words, dtype=pl.String))
        column = replace(distinct_words, values=np.append(distinct_words.values, np.nan)[places])
    else:
        column = Column(evaluate(value, table))
    return replace(column, gaps_at_source=int(np.isnan(column.values).sum()))


def _gives_text(value: Expression, table: Table) -> bool:
    match value:
        case str(name):
            return table.columns[name].kind == "text" and not table.is_numeric(name)
        case Node("ifelse", (_, *answers)) if not is_text(value):
            return all(_gives_text(answer, table) for answer in answers)
    return is_text(value)


def _places(value: Expression, table: Table, words: list[str]) -> Ints:
    """Each row's place among `words`, to which its own are added; -1 at a gap."""
    if isinstance(value, Node):
        test = evaluate(value.arguments[0], table)
        answers = [_places(answer, table, words) for answer in value.arguments[1:]]
        return np.select([np.abs(test) > 0, test == 0], answers, -1)
    if isinstance(value, Quoted):
        codes, levels = np.zeros(len(table), np.intp), tuple[str, ...]([value.text])
    else:
        codes, levels = table.categories(str(value))
    words += levels
    return np.where(codes < 0, -1, codes + len(words) - len(levels))


def absent_texts(texts: Mapping[str, Sequence[str]], table: Table) -> Iterator[str]:
    """Notes on the texts that a column is compared with and never holds.

    Where a column's levels were never declared, only that can show another coding, such as M for
    male. So it is refused if a column has several values, or bare codes, and none of its texts.
    """
    for name, own in texts.items():
        column = table.columns[name]
        seen = replace(column, values=distinct(column.values)[0])
        absent = [text for text in own if not (places_among(seen, [text]) == 0).any()]
        if not (absent and seen.values.size):
            continue
        found = [column.labels.get(v) or column.spelt(v) for v in seen.values[:100].tolist()]
        said = f"Column {name!r} is compared with {some(absent)}, but holds only {some(found)}."
        coded = column.kind != "text" and not column.labels
        is_code = any(place_of(text, ["0", "1"]) >= 0 or text.isdigit() for text in own)
        if len(absent) == len(own) and (seen.values.size > 1 or (coded and not is_code)):
            raise DataError(f"{said} Check its coding.")
        yield said
