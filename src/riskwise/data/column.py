"""One column, parsed once from whatever type it came in."""

import math
import re
import unicodedata
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np
import polars as pl

from riskwise.data.gaps import DASH, GAP, MARK, SIGN, as_number
from riskwise.data.numerals import read_numerals
from riskwise.errors import DataError
from riskwise.inference.arrays import BLOCK, Bools, Floats, blocks

TRUTHS = {"no": 0.0, "false": 0.0, "yes": 1.0, "true": 1.0}
DATE_LIKE = r"\d[-/.] ?\w+[-/.] ?\d|[A-Za-z].*\d{4}"
_GENOTYPE = re.compile(r"(?!ii$)(([a-z])/?\2)+", re.IGNORECASE)  # ii is a Roman numeral
_NUMERAL = r"^\P{L}*\d"
_GLANCE = 100  # rows that settle most columns
_FEWEST_VALUES = 4  # distinct numbers that show a measurement, however many rows hold a word


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers, days since 1970, or each row's place in `words`. A gap is NaN."""

    values: Floats
    kind: Literal["number", "percent", "date", "text"] = "number"
    labels: Mapping[float, str] = field(default_factory=dict)  # what numeric codes stand for
    words: pl.Series = field(default_factory=pl.Series)  # the distinct texts
    numerals: Floats | None = None  # of mostly numeric text: each word's value, or NaN
    ordered: bool = False  # `words`, or else `labels`, are in an order that the source declared
    unranked: bool = False  # but that order is not one from low to high
    gaps_at_source: int = 0  # rows, before any were left out
    marked: Mapping[str, int] = field(default_factory=dict)  # those that had a mark, by mark
    decimal: str | None = None  # the decimal mark, where cells had to prove it

    @cached_property
    def extent(self) -> tuple[float, float]:
        """The least and greatest value, or NaN if there is a gap."""
        parts = (self.values[rows] for rows in blocks(self.values.size, 8 * BLOCK))
        ends = np.array([(np.inf, -np.inf), *((part.min(), part.max()) for part in parts)])
        return float(ends[:, 0].min()), float(ends[:, 1].max())

    @property
    def is_complete(self) -> bool:
        return not math.isnan(self.extent[0])

    @cached_property
    def is_finite(self) -> bool:
        """Gaps apart."""
        return not np.isinf(self.extent if self.is_complete else self.values).any()

    def gaps(self) -> Bools:
        return np.zeros(self.values.size, np.bool_) if self.is_complete else np.isnan(self.values)

    def spelt(self, value: float) -> str:
        """One of `values` as the user knows it."""
        if np.isnan(value):
            return ""
        if self.kind == "text":
            return str(self.words[int(value)])
        if self.kind == "date":
            return str(np.datetime64(int(value // 1), "D"))
        return f"{value + 0:.15g}" + "%" * (self.kind == "percent")


def folded(word: str) -> str:
    """The form in which codes are compared. Case matters only in genotypes: AA, Aa and aa."""
    word = " ".join(unicodedata.normalize("NFKC", word).split()).removesuffix(".")
    return word if _GENOTYPE.fullmatch(word) else word.casefold()


def says_truth(code: float, label: str) -> bool:
    """Whether this is 1 for Yes or TRUE, or 0 for No or FALSE."""
    return TRUTHS.get(folded(label)) == code


def parse_column(
    cells: pl.Series,
    *,
    decimal: str | None = None,
    marks: str = ".",
    first_row: int = 1,
    declared: Collection[str] = (),
    levels: Collection[str] | None = None,
    labels: Mapping[float, str] | Mapping[str, str] | None = None,
) -> Column:
    """Decide what a column holds.

    `decimal` is the user's word on the decimal mark; `marks` are those that the file implies.
    `declared` are the user's marks for a gap. `levels` are the column's categories in a fitted
    model, which are none if the model takes it as a number. `labels` are the file's value labels.
    """
    named = {folded(mark) for mark in declared}
    coded = [code for code, label in (labels or {}).items() if folded(label) in named]
    cells, marked = _without(cells, [*declared, *map(str, coded)])
    column = _parse(cells, decimal, marks, first_row)
    if found := _marks_for_gaps(column, levels):
        cells, more = _without(cells, found)
        column, marked = _parse(cells, decimal, marks, first_row), marked | more
    return _labelled(replace(column, marked=marked), labels or {})


def _parse(cells: pl.Series, decimal: str | None, marks: str, first_row: int) -> Column:
    dtype = cells.dtype
    if dtype == pl.Boolean:
        return Column(_floats(cells), labels={0.0: "false", 1.0: "true"})
    if dtype == pl.Float32:  # by way of its digits, so that 0.7 still reaches a threshold of 0.7
        return Column(_floats(cells.cast(pl.String)))
    if dtype.is_numeric() or dtype == pl.Null:
        return Column(_floats(cells))
    if dtype in (pl.Date, pl.Datetime):
        moments = cells.cast(pl.Datetime("us")) if dtype == pl.Date else cells
        return Column(_floats(moments.dt.replace_time_zone(None).dt.epoch("s")) / 86400, "date")
    if dtype not in (pl.String, pl.Categorical, pl.Enum):
        raise DataError(
            f"Column {cells.name!r} holds values of type {dtype}. Give numbers, text or dates."
        )
    if dtype != pl.String:
        return _parse_categorical(cells)
    plain = as_numbers_if_plain(cells, decimal or marks)
    if plain.dtype != pl.String:
        has_point = cells.head(_GLANCE).str.contains(".", literal=True).any()
        return Column(plain.to_numpy(), decimal="." if has_point else None)
    if not cells.head(_GLANCE).str.contains(_NUMERAL).any():
        raw = _coded(cells, None)
        if not raw.words.str.contains(_NUMERAL).any():  # words alone: read each one once
            words = _parse_text(_tidy(raw.words), decimal, marks, first_row)
            places = np.nan_to_num(raw.values, nan=-1).astype(np.intp)
            return replace(words, values=np.append(words.values, np.nan)[places])
    return _parse_text(_tidy(cells), decimal, marks, first_row)


def as_numbers_if_plain(cells: pl.Series, marks: str) -> pl.Series:
    """Text that holds only numbers such as 1.5, and gaps, as floats. Anything else as it was."""
    if cells.dtype != pl.String or "." not in marks:
        return cells
    for part in (cells.head(_GLANCE), cells):
        numbers = part.cast(pl.Float64, strict=False)
        has_words = numbers.null_count() > part.null_count()
        if has_words and not part.filter(numbers.is_null()).unique().str.contains(GAP).all():
            return cells
    return numbers


def parse_identifiers(cells: pl.Series, declared: Collection[str] = ()) -> Column:
    """Names of people or groups, taken letter for letter: 1.10 is not 1.1, nor a1 A1."""
    if cells.dtype.is_float() or cells.dtype.is_nested() or cells.dtype == pl.Object:
        return parse_column(cells, declared=declared)
    if cells.dtype.is_integer() and not (np.abs(_floats(cells)) >= 1e15).any():
        return parse_column(cells, declared=declared)
    text = _tidy(cells.cast(pl.String))
    text, marked = _without(text, [*declared, *text.filter(text.str.contains(SIGN)).unique()])
    return replace(_coded(text, None), marked=marked)


def _without(cells: pl.Series, marks: Collection[str]) -> tuple[pl.Series, dict[str, int]]:
    """The cells with gaps for these marks, and the count of each that occurs. 999 is also 999.0."""
    if not marks or cells.dtype.is_nested() or cells.dtype == pl.Object:
        return cells, {}
    if cells.dtype.is_numeric():
        text, numbers = pl.Series(dtype=pl.String), cells
    else:
        text = (cells.dt.date() if cells.dtype == pl.Datetime else cells).cast(pl.String)
        text = text.str.strip_chars().str.to_lowercase()
        numbers = text.str.replace(r",(0+)$", ".$1").cast(pl.Float64, strict=False)
    counts = {}
    for mark in marks:
        value = as_number(mark)
        found = text == mark.lower() if value is None else numbers == value
        if found.any() and (found := found.fill_null(False) & cells.is_not_null()).any():
            counts[mark] = int(found.sum())
            cells = pl.select(pl.when(~found).then(cells)).to_series().alias(cells.name)
    return cells, counts


def _marks_for_gaps(column: Column, levels: Collection[str] | None) -> list[str]:
    """The marks for "unknown" that cannot be meant as categories: those among numbers or dates,
    and those that a fitted model does not have as levels."""
    if column.kind != "text" or not (is_mark := column.words.str.contains(MARK)).any():
        return []
    found, rest = column.words.filter(is_mark), column.words.filter(~is_mark)
    signs = found.filter(found.str.contains(f"{SIGN}|{DASH}"))
    if levels is not None:
        in_words = any(as_number(level) is None for level in levels)
        known = set(map(folded, levels))
        return [mark for mark in (signs if in_words else found) if folded(mark) not in known]
    if rest.is_empty():
        return []
    numeric = rest.str.contains(r"^[+−-]?[\d.,'’\s]*\d[.,]?([eE][+-]?\d+)?\s*%?$")
    return found.to_list() if numeric.all() or rest.str.contains(DATE_LIKE).all() else []


def _labelled(column: Column, labels: Mapping[float, str] | Mapping[str, str]) -> Column:
    """Text codes such as 1, 2, 3 take their labels as numeric ones do. Words keep their names."""
    if not labels:
        return column
    if column.kind == "text":
        all_labelled = set(column.words) <= set(labels)
        return replace(column, numerals=None) if all_labelled else column
    codes = {as_number(c) if isinstance(c, str) else c: label for c, label in labels.items()}
    numeric = {code: label for code, label in codes.items() if code is not None}
    return replace(column, labels=numeric or column.labels)


def _floats(cells: pl.Series) -> Floats:
    return cells.cast(pl.Float64).to_numpy()


def _tidy(text: pl.Series) -> pl.Series:
    stripped = pl.first().str.strip_chars()
    return (
        text.to_frame("")
        .select(pl.when(~stripped.str.contains(GAP)).then(stripped))
        .to_series()
        .alias(text.name)
    )


def _parse_categorical(cells: pl.Series) -> Column:
    """The source says that these are categories, so numeric codes are their own labels."""
    text = _tidy(cells.cast(pl.String))
    order = _tidy(cells.dtype.categories) if isinstance(cells.dtype, pl.Enum) else None
    column = _parse_text(text, None, ".", 1)
    if column.kind == "text":
        present = None if order is None else order.filter(order.is_in(column.words.implode()))
        return _coded(text, present)
    if column.labels:
        return column
    codes = np.unique(column.values[~np.isnan(column.values)]).tolist()
    if order is not None:
        place = {as_number(word): index for index, word in enumerate(order.drop_nulls())}
        codes.sort(key=lambda code: place.get(code, len(place)))
    labels = {code: column.spelt(code) for code in codes}
    return replace(column, labels=labels, ordered=order is not None)


def _parse_text(text: pl.Series, decimal: str | None, marks: str, first_row: int) -> Column:
    numbers, percent, proven = read_numerals(text, decimal, marks, first_row)
    filled = len(text) - text.null_count()
    if len(text) - numbers.null_count() == filled:
        return Column(numbers.to_numpy(), "percent" if percent else "number", decimal=proven)
    column = _coded(text, None)
    if column.words.str.to_lowercase().is_in(list(TRUTHS)).all():
        labels = {TRUTHS[word.lower()]: word for word in column.words}
        return Column(_floats(text.str.to_lowercase().replace_strict(TRUTHS)), labels=labels)
    numeric = numbers.is_finite().sum()  # among words, Inf is one too
    if not numeric:
        return column
    numerals = np.full(len(column.words), np.nan)
    seen = ~np.isnan(column.values)
    numerals[column.values[seen].astype(np.intp)] = numbers.to_numpy()[seen]
    numerals[np.isinf(numerals)] = np.nan
    words = int(np.isnan(numerals).sum())
    if 2 * numeric < filled and numerals.size - words < max(_FEWEST_VALUES, 2 * words):
        return column
    return replace(column, numerals=numerals)


def _coded(text: pl.Series, order: pl.Series | None) -> Column:
    words = (text if order is None else order).drop_nulls().unique(maintain_order=True)
    codes = text.cast(pl.Enum(words)).to_physical()
    return Column(_floats(codes), "text", words=words, ordered=order is not None)
