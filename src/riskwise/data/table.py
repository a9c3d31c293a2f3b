"""The columns that a command asked for, checked and held as plain arrays."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from operator import itemgetter
from typing import Any, Self

import numpy as np
import polars as pl

from riskwise.data import limits
from riskwise.data.categories import Categories, categorise, distinct
from riskwise.data.codebook import Labels, labels_in
from riskwise.data.column import (
    TRUTHS,
    Column,
    as_numbers_if_plain,
    parse_column,
    parse_identifiers,
)
from riskwise.data.formats.header import MissingColumn, Wanted
from riskwise.data.formats.opened import LikeInput, Opened
from riskwise.data.formats.pieces import joined, rebatched
from riskwise.data.formats.sources import open_source
from riskwise.data.gaps import DASH, SIGN, DeclaredGaps, advice, is_mark
from riskwise.data.specs import PLAIN_FILE, FileSpec, View
from riskwise.errors import DataError
from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.runtime.threads import LARGE, threaded
from riskwise.specs import Source
from riskwise.words import listing

BATCH_ROWS = 250_000
_FEW_CODES = 20

# By column, the categories that a fitted model has for it: none, if it takes it as a number.
Levels = Mapping[str, Collection[str]]


@dataclass(frozen=True, eq=False)
class Table:
    columns: Mapping[str, Column]
    row_numbers: Ints  # each row's place among the source's data rows, from 1
    like_input: LikeInput | None = None  # to the user's own kind of table
    kept: pl.DataFrame | None = None
    from_workbook: bool = False
    notes: tuple[str, ...] = ()  # on rows left out, and on what was taken as a gap
    labels: Labels = field(default_factory=Labels)
    # The rows that a published equation is not for, by its name and the rule that they break.
    ineligible: Mapping[str, Bools] = field(default_factory=dict)

    @staticmethod
    def of(arrays: Mapping[str, Any]) -> "Table":
        """A table of data made in code."""
        return read_table(arrays, list(arrays))

    def __len__(self) -> int:
        return self.row_numbers.size

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    @property
    def frame(self) -> pl.DataFrame:
        """Every column of the source as it came, for writing back. Needs `keep_all`."""
        assert self.kept is not None, "the table was read without keep_all"
        return self.kept

    def gaps(self, name: str) -> Bools:
        return self.columns[name].gaps()

    def lacks(self, names: Iterable[str]) -> Bools:
        """The rows that have a gap in any of these columns."""
        return reduce(np.logical_or, map(self.gaps, names), np.zeros(len(self), np.bool_))

    def without(self, marked: Iterable[Bools]) -> Bools:
        """The rows that are in none of these."""
        return ~np.any([np.zeros(len(self), np.bool_), *marked], axis=0)

    def is_numeric(self, name: str) -> bool:
        """Whether most cells are numbers. If so, `numbers` refuses the rest."""
        column = self.columns[name]
        return column.kind in ("number", "percent") or column.numerals is not None

    def numbers(self, name: str) -> Floats:
        """Finite numbers, with NaN at gaps. They may be the source's own: never write to them."""
        column = self.columns[name]
        values = column.values
        if column.kind == "date":
            self.refuse(name, ~self.gaps(name), "is a date, not a number")
        if column.kind == "text":
            values = self._numerals(name)
            truths = column.words.str.to_lowercase().is_in(list(TRUTHS)).to_numpy()
            if truths.any() and column.numerals is None:
                self._refuse_among(name, ~truths, "is neither Yes nor No")
            self.refuse_words(name, np.isnan(values) & ~self.gaps(name), "is not a number")
        if not column.is_finite:
            self.refuse(name, np.isinf(values), "is not a finite number")
        return values / 100 if column.kind == "percent" else values

    def filled(self, name: str) -> Floats:
        """The numbers of a column that may have no gap."""
        self.refuse(name, self.gaps(name), "is a gap, where a number is needed")
        return self.numbers(name)

    def risks(self, name: str, *, percent: bool = False) -> Floats:
        """Probabilities, rounded to the 12 decimals at which they are compared."""
        values, marked = self.numbers(name), self.columns[name].kind == "percent"
        if percent and self.from_workbook and not marked and not (values > 1).any():
            raise DataError(
                f"Column {name!r} has no value above 1, and a workbook's cell that shows 12.5% "
                "holds 0.125, which --percent would divide by 100 again. Leave out --percent. If "
                "every risk really is 1% or less, first divide the column by 100."
            )
        with np.errstate(over="ignore"):
            risk = (values / 100 if percent and not marked else values).round(12)
        self.refuse(
            name,
            (risk < 0) | (risk > 1),
            "is not a risk between 0% and 100%"
            if percent or marked
            else "is not a risk between 0 and 1. If these are percentages, pass --percent. "
            "`evaluate` takes points, or another score, as --score",
        )
        return values if np.array_equal(risk, values) else risk  # which spares a copy

    def categories(self, name: str) -> Categories:
        """The levels that occur. Among a few numeric codes, 4a, 3+ or X is a level; `?` never."""
        column = self.columns[name]
        if column.kind == "text":
            words = column.words
            signs = SIGN if words.str.contains("+", literal=True).any() else f"{SIGN}|{DASH}"
            self._refuse_among(name, words.str.contains(signs).to_numpy(), "names no category")
        if column.numerals is not None:
            stray = np.isnan(column.numerals)
            if (~stray).sum() <= _FEW_CODES:
                stray &= ~column.words.str.contains(r"\d|^\p{L}[\p{L} ./-]*$").to_numpy()
            self._refuse_among(name, stray, "is not a number, as the rest of the column is")
        return categorise(name, column)

    def groups(self, name: str) -> Ints:
        """Each row's group, numbered from 0, however many there are; -1 at a gap."""
        return distinct(self.columns[name].values)[1]

    def spelt(self, name: str, row: int) -> str:
        """One cell, for a message."""
        column = self.columns[name]
        return column.spelt(column.values[row])

    def take(self, rows: Ints | Bools) -> Self:
        arrays = (self.row_numbers, *(column.values for column in self.columns.values()))
        row_numbers, *taken = threaded(itemgetter(rows), arrays, rows=min(rows.size, LARGE))
        pairs = zip(self.columns.items(), taken, strict=True)
        columns = {name: replace(column, values=values) for (name, column), values in pairs}
        kept = None if self.kept is None else self.kept[np.arange(len(self))[rows]]
        ineligible = {reason: marked[rows] for reason, marked in self.ineligible.items()}
        return replace(
            self,
            columns=columns,
            row_numbers=row_numbers,
            kept=kept,
            ineligible=ineligible,
        )

    def with_numbers(self, name: str, values: Floats) -> Self:
        return replace(self, columns={**self.columns, name: Column(np.asarray(values, float))})

    def refuse(self, name: str, bad: Bools, problem: str) -> None:
        """Raise if any row is bad. `problem` follows the first bad value: "is negative"."""
        if not bad.any():
            return
        row = self._first(bad)
        value = self.spelt(name, row)
        if self.columns[name].kind == "text" or not value:
            value = repr(value[:80])
        fault, stop, advice = problem.rstrip(".").partition(". ")
        raise DataError(
            f"Column {name!r}, data row {self.row_numbers[row]}: {value} {fault} "
            f"({bad.sum():,} of {len(self):,} rows){stop}{advice}."
        )

    def refuse_words(self, name: str, bad: Bools, problem: str) -> None:
        """`refuse`, and say how to make a gap of a cell that holds no number at all."""
        if bad.any():
            word = self.spelt(name, self._first(bad))
            is_value = any(map(str.isdigit, word)) and not is_mark(word)
            self.refuse(name, bad, problem if is_value else f"{problem}. {advice(name, word)}")

    def _first(self, bad: Bools) -> int:
        """In the source, whatever the order here."""
        rows = np.flatnonzero(bad)
        return int(rows[self.row_numbers[rows].argmin()])

    def _refuse_among(self, name: str, words: Bools, problem: str) -> None:
        if words.any():
            bad = np.isin(self.columns[name].values, np.flatnonzero(words))
            self.refuse_words(name, bad, problem)

    def _numerals(self, name: str) -> Floats:
        column = self.columns[name]
        if column.numerals is None:
            return np.full(len(self), np.nan)
        places = np.nan_to_num(column.values, nan=-1).astype(np.intp)
        return np.append(column.numerals, np.nan)[places]


def read_table(
    source: Source,
    columns: Iterable[str],
    spec: FileSpec = PLAIN_FILE,
    *,
    optional: Iterable[str] = (),
    keep_all: bool = False,
    identifiers: Iterable[str] = (),
    if_present: Iterable[str] = (),
    levels: Levels | None = None,
) -> Table:
    """The asked columns, under the names asked for. `identifiers` are among them.

    `if_present` are optional too, but are never matched to a name that is spelt otherwise.
    `levels` are a fitted model's, so that which marks are gaps does not depend on other rows.
    """
    if isinstance(source, Table):
        Wanted(tuple(columns)).locate(list(source.columns))
        return source
    wanted = Wanted(tuple(columns), tuple(optional), keep_all, tuple(if_present))
    reader = _Reader.of(source, wanted, spec, identifiers, levels)
    opened = reader.opened
    marks = reader.decimal or opened.marks
    verbatim = {opened.names[name] for name in reader.identifiers & opened.names.keys()}

    def converted(frame: pl.DataFrame) -> pl.DataFrame:
        """Numbers take a quarter of the memory of their text, so each piece is done at once."""
        measured = [] if keep_all else [cells for cells in frame if cells.name not in verbatim]
        return frame.with_columns(as_numbers_if_plain(cells, marks) for cells in measured)

    frames, rows = [], 0
    for frame in threaded(converted, opened.frames, rows=LARGE):
        rows += frame.height
        limits.check_limit("Rows", rows, limits.ROWS)
        frames.append(frame)
    return reader.table(joined(frames), first_row=1)


def read_batches(
    source: Source,
    columns: Iterable[str],
    spec: FileSpec = PLAIN_FILE,
    *,
    optional: Iterable[str] = (),
    keep_all: bool = False,
    rows: int = BATCH_ROWS,
    levels: Levels | None = None,
) -> Iterator[Table]:
    """`read_table` in pieces of about `rows` rows. Text and Parquet files are never held whole."""
    if isinstance(source, Table):
        yield read_table(source, columns, spec)
        return
    wanted = Wanted(tuple(columns), tuple(optional), keep_all)
    reader, first_row = _Reader.of(source, wanted, spec, (), levels), 1
    for frame in rebatched(reader.opened.frames, rows):
        yield reader.table(frame, first_row)
        first_row += frame.height


@dataclass(frozen=True, kw_only=True)
class _Reader:
    """Turns a source's rows into a table, or into batches that agree on the decimal mark."""

    opened: Opened
    names: tuple[str, ...]
    wanted: Wanted
    view: View | None
    identifiers: frozenset[str]
    levels: Levels
    decimal: str | None
    declared: DeclaredGaps
    labels: Labels
    proven: dict[str, str] = field(default_factory=dict)  # decimal marks, by earlier batches

    @classmethod
    def of(
        cls,
        source: Source,
        wanted: Wanted,
        spec: FileSpec,
        identifiers: Iterable[str],
        levels: Levels | None,
    ) -> Self:
        declared, view = DeclaredGaps.parse(spec.na), spec.view
        own = view.sought(wanted) if view else wanted
        looked_for = replace(own, optional=(*own.optional, *declared.by_column))
        try:
            opened = open_source(source, looked_for, spec)
        except MissingColumn as error:
            if view:
                view.check(error.header)
            raise
        for name in declared.by_column.keys() - opened.names.keys():
            raise DataError(f"--na: there is no column {name!r}.")
        if view:
            view.check(opened.header)
            levels = view.levels(levels or {})
        asked = {*own.required, *own.optional, *own.verbatim}
        names = tuple(name for name in opened.names if name in asked)
        return cls(
            opened=opened,
            names=names,
            labels=labels_in(opened, names, spec.codebook),
            wanted=wanted,
            view=view,
            identifiers=frozenset(identifiers),
            levels=levels or {},
            decimal=spec.decimal,
            declared=declared,
        )

    def table(self, frame: pl.DataFrame, first_row: int) -> Table:
        if frame.is_empty():
            raise DataError("The table has no rows of data.")
        opened = self.opened
        columns = {name: self._column(frame, name, first_row) for name in self.names}
        for name, column in columns.items():
            if not column.is_complete:
                columns[name] = replace(column, gaps_at_source=int(column.gaps().sum()))
        said = (
            f"In column {name!r}, {listing(map(repr, sorted(column.marked)))} "
            f"{'are' if len(column.marked) > 1 else 'is'} taken as a gap."
            for name, column in columns.items()
            if column.marked
        )
        row_numbers = np.arange(first_row, first_row + frame.height)
        kept = frame.drop(opened.added) if self.wanted.keep_all else None
        notes = (*opened.notes, *said)
        table = Table(
            columns, row_numbers, opened.like_input, kept, opened.is_workbook, notes, self.labels
        )
        return self.view.applied(table, self.wanted) if self.view else table

    def _column(self, frame: pl.DataFrame, name: str, first_row: int) -> Column:
        opened, held_as = self.opened, self.opened.names[name]
        cells = frame[held_as].alias(name)
        spellings = [other for other in self.declared.by_column if opened.names[other] == held_as]
        declared = self.declared.of(spellings, identifier=name in self.identifiers)
        if name in self.identifiers:
            column = parse_identifiers(cells, declared)
            return replace(column, labels=opened.labels.get(held_as, column.labels))
        column = parse_column(
            cells,
            decimal=self.decimal or self.proven.get(name),
            marks=opened.marks,
            first_row=first_row,
            declared=declared,
            levels=self.levels.get(name),
            labels=opened.labels.get(held_as) or opened.text_labels.get(held_as),
        )
        if column.decimal:
            self.proven[name] = column.decimal
        return replace(column, unranked=True) if held_as in opened.unranked else column
