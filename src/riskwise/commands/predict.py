"""`predict`: each person's risk, worked out a batch of rows at a time."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from riskwise.commands.result import Result
from riskwise.commands.spans import Question, curves, horizons_of, question
from riskwise.data.formats.writing import write_table
from riskwise.data.formulas.encoding import levels_in
from riskwise.data.specs import FileSpec
from riskwise.data.table import Table, read_table
from riskwise.errors import DataError
from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.models.base import Model
from riskwise.models.prediction import as_model, naming_unit, predict_risks
from riskwise.models.reading import reader_of
from riskwise.models.risks import Risks
from riskwise.options.model import PredictOptions
from riskwise.reports import predict as report
from riskwise.reports.document import Document
from riskwise.reports.plots.models import Curve
from riskwise.rows import FIELDS, Row
from riskwise.specs import Source

_FIGURES = {"estimate": "", "se": "_se", "lower": "_lower", "upper": "_upper"}  # and their suffixes
_HELD_BESIDE_A_FILE = 1_000_000  # predictions; beyond this, memory stays bounded
_BINS = 10_000
_SHOWN = 20


@dataclass(frozen=True, eq=False)
class _Rows(Sequence[Row]):
    """Predictions are held as columns, and become rows only when asked for. A gap is NaN."""

    held: pl.DataFrame  # empty if there were too many to hold as well as to write
    written: str

    @property
    def frame(self) -> pl.DataFrame:
        if self.held.is_empty():
            raise DataError(f"So many predictions are not held. Read {self.written}.")
        return self.held

    def __len__(self) -> int:
        return len(self.frame)

    def __getitem__(self, index: Any) -> Any:
        places = range(len(self))[index]
        if isinstance(places, range):
            return tuple(self[place] for place in places)
        cells = self.frame.row(places, named=True)
        given: Any = {name: cells[name] for name in FIELDS if cells.get(name) is not None}
        return Row(**{"estimate": math.nan} | given)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Prediction(Result):
    """Each person's risk, with its interval."""

    rows: _Rows
    overview: report.Overview

    def summary(self) -> Document:
        first, more = _records(self._frame().head(_SHOWN)), not 0 < len(self._frame()) <= _SHOWN
        return report.summary(self.overview, first, more, self.notes)

    def document(self) -> Document:
        return report.document(self.overview, self.notes)

    def table(self) -> Any:
        """One row for each row of the input and each horizon, in the kind of table that came in.

        Where there is one row for each person, it has their rows' pandas index.
        """
        frame = self.rows.frame
        like_input: Callable[..., Any] | None = self.like_input
        if like_input is None:
            return frame
        if frame["row"].null_count() or frame["row"].is_duplicated().any():
            return like_input(frame)
        return like_input(frame, frame["row"].to_numpy() - 1)

    def _records(self) -> Iterator[dict[str, Any]]:
        return _records(self._frame())

    def _frame(self) -> pl.DataFrame:
        return self.rows.held


def _records(frame: pl.DataFrame) -> Iterator[dict[str, Any]]:
    for row in frame.iter_rows(named=True):
        yield {key: value for key, value in row.items() if value is not None or key == "estimate"}


def run(source: Any, data: Source, options: PredictOptions) -> Prediction:
    model = as_model(source)
    if model.no_risks:
        raise DataError(model.no_risks)
    if "name" in options and "output" not in options:
        raise DataError("--name names the columns that --output adds, so give that too.")
    if "time_unit" in options and not model.scope.time_unit:
        raise DataError(
            "This model records no unit of time, so --time-unit cannot be converted to it. Leave "
            "that out, and give any times in the unit of the fit; or fit again with --time-unit."
        )
    work = _Work(model, options, horizons_of(options))
    also = [str(value) for key, value in options.items() if key in ("age", "until", "id")]
    keep_all = "output" in options
    tables = reader_of(model).read_people(data, also, FileSpec.of(options), keep_all=keep_all)
    if "id" in options:  # a person's rows may lie anywhere
        columns, named = [*model.columns, *also], [options["id"]]
        levels = levels_in(model.encodings)
        whole = read_table(
            data, columns, FileSpec.of(options), keep_all=keep_all, identifiers=named, levels=levels
        )
        tables = iter([whole])

    def batches() -> Iterator[pl.DataFrame]:
        for table in tables:
            with naming_unit(model, options.get("time_unit")):
                added = work.add(table, also)
            yield _beside(table.frame, added) if keep_all else added
        work.finish()

    if keep_all:
        write_table(batches(), options["output"])
    else:
        for _ in batches():
            pass
    return work.result()


@dataclass
class _Work:
    """What is kept of the batches that have gone by."""

    model: Model
    options: PredictOptions
    horizons: list[float | None]
    held: list[pl.DataFrame] = field(default_factory=list)
    counts: dict[float | None, Floats] = field(default_factory=dict)
    totals: dict[float | None, float] = field(default_factory=dict)
    cautions: Counter[str] = field(default_factory=Counter)  # rows, by what is to be said of them
    read_notes: dict[str, None] = field(default_factory=dict)  # each once, in order
    curves: list[Curve] = field(default_factory=list)
    rows: int = 0
    like_input: Any = None

    def add(self, table: Table, also: list[str]) -> pl.DataFrame:
        """Predict for a batch, and return the columns to write beside it."""
        self.rows, self.like_input = self.rows + len(table), table.like_input
        self.read_notes |= dict.fromkeys(table.notes)
        gaps = reader_of(self.model).gaps(table) | {name: table.gaps(name) for name in also}
        usable = ~self._flag(gaps, "No risk is given where there is a gap in {!r}", len(table))
        outside = self.model.outside_range(table)
        self._flag(
            outside, "Risk is extrapolated where {!r} is outside the fit's range", len(table)
        )
        flags = _named(outside, len(table))

        figures: dict[tuple[str, float | None], pl.DataFrame] = {}
        listed = {}
        for horizon in self.horizons:
            asked = question(table, usable, self.options, horizon)
            asked = asked.in_time_of(self.model, self.options.get("time_unit"))
            figures["risk", horizon] = self._answer(table, asked, horizon)
            listed[horizon] = asked.answered if "id" in self.options else None
            if horizon is None or horizon == max(h or 0 for h in self.horizons):
                self._draw(table, asked)
        for measure, risks in reader_of(self.model).other_figures(table).items():
            figures[measure, None] = _columns(risks, np.arange(len(table)), len(table))

        if "output" in self.options and self.rows * len(figures) > _HELD_BESIDE_A_FILE:
            self.held.clear()
        else:
            parts = [
                self._long(table, frame.with_columns(flags), *key, listed.get(key[1]))
                for key, frame in figures.items()
            ]
            self.held.append(pl.concat(parts).sort("row", maintain_order=True))
        return self._wide(figures, flags if outside else None)

    def finish(self) -> None:
        if not self.counts:
            raise DataError(" ".join(["No row has all that the model needs.", *self._notes()]))
        if "row" in self.options and not self.curves:
            raise DataError(f"--row {self.options['row']} has no risk over time to draw.")
        if self.options.get("band"):
            self.held.append(self._band())

    def _band(self) -> pl.DataFrame:
        if not (self.held and self.curves and self.curves[0].simultaneous):
            raise DataError("--band needs an additive or aalen model, and one person (see --row).")
        curve = self.curves[-1 if self.options.get("pure") else 0]
        figures = {"estimate": curve.risk, "lower": curve.lower, "upper": curve.upper}
        return pl.DataFrame({"measure": "risk_band", "at": curve.times, **figures})

    def result(self) -> Prediction:
        overview = report.Overview(
            pure=self.options.get("pure", False),
            by_age=self.model.clock == "age",
            time_unit=self.options.get("time_unit", self.model.scope.time_unit),
            counts=self.counts,
            totals=self.totals,
            curves=self.curves,
            written=str(self.options.get("output", "")),
        )
        notes = (*self._notes(), *self.model.cautions())
        if not self.held:
            notes += ("There are too many predictions to list here as well as in the file.",)
        held = pl.concat(self.held, how="diagonal") if self.held else pl.DataFrame()
        rows = _Rows(held, overview.written)
        return Prediction(rows=rows, notes=notes, like_input=self.like_input, overview=overview)

    def _answer(self, table: Table, asked: Question, horizon: float | None) -> pl.DataFrame:
        if not asked.rows.size:
            return _columns(Risks(np.zeros(0)), asked.rows, len(table))
        whole = asked.span.path is None and asked.rows.size == len(table)
        risks = predict_risks(self.model, table if whole else table.take(asked.rows), asked.span)
        bins = np.minimum((risks.value * _BINS).astype(np.intp), _BINS - 1)
        self.counts[horizon] = self.counts.get(horizon, np.zeros(_BINS))
        np.add.at(self.counts[horizon], bins, 1.0)
        self.totals[horizon] = self.totals.get(horizon, 0.0) + float(risks.value.sum())
        within = "" if horizon is None else f" within {horizon:g}"
        beyond = int(self.model.extrapolates(asked.span).sum())
        self.cautions[f"Risk{within} is extrapolated beyond the fit's follow-up"] += beyond
        return _columns(risks, asked.answered, len(table))

    def _draw(self, table: Table, asked: Question) -> None:
        """The person whom --row names, or the only one."""
        rows = asked.rows[table.row_numbers[asked.rows] == self.options.get("row")]
        if "row" not in self.options and asked.answered.size == 1 and self.rows == asked.rows.size:
            rows = asked.rows
        if rows.size and asked.span.end is not None:
            per = self.model.scope.per(self.options.get("time_unit"))
            drawn = curves(self.model, table, asked, rows[0])
            self.curves = [replace(curve, times=curve.times / per) for curve in drawn]

    def _flag(self, marked: dict[str, Bools], caution: str, size: int) -> Bools:
        """Count the rows marked under each column, and return those marked under any."""
        self.cautions.update({caution.format(k): int(rows.sum()) for k, rows in marked.items()})
        return np.any([np.zeros(size, np.bool_), *marked.values()], axis=0)

    def _notes(self) -> tuple[str, ...]:
        found = (+self.cautions).items()
        counted = (f"{caution} ({rows:,} of {self.rows:,} rows)." for caution, rows in found)
        return (*self.read_notes, *counted)

    def _long(
        self,
        table: Table,
        figures: pl.DataFrame,
        measure: str,
        horizon: float | None,
        paths: Ints | None,
    ) -> pl.DataFrame:
        keys = pl.DataFrame({"row": table.row_numbers}).select(
            measure=pl.lit(measure), horizon=pl.lit(horizon, pl.Float64), row="row"
        )
        frame = keys.hstack(figures)
        if paths is None:
            return frame
        people = [table.spelt(self.options["id"], row) for row in paths]
        return frame[paths].insert_column(2, pl.Series("group", people, pl.String))

    def _wide(
        self, figures: dict[tuple[str, float | None], pl.DataFrame], flags: pl.Series | None
    ) -> pl.DataFrame:
        name = self.options.get("name", "pure_risk" if "pure" in self.options else "risk")
        columns = []
        for (measure, horizon), frame in figures.items():
            stem = name if measure == "risk" else measure
            if horizon is not None and len(self.horizons) > 1:
                stem += f"_{horizon:.15g}"
            columns += [frame[key].alias(stem + suffix) for key, suffix in _FIGURES.items()]
        return pl.DataFrame(
            columns + ([] if flags is None else [flags.alias(f"{name}_outside_range")])
        )


def _columns(risks: Risks, rows: Ints, size: int) -> pl.DataFrame:
    """The risks in their rows, and gaps in the others."""
    figures = np.full((len(_FIGURES), size), np.nan)
    for place, values in enumerate((risks.value, risks.se, risks.lower, risks.upper)):
        if values is not None:
            figures[place, rows] = values
    return pl.DataFrame(dict(zip(_FIGURES, figures, strict=True)), nan_to_null=True)


def _named(marked: dict[str, Bools], size: int) -> pl.Series:
    """For each row, the names under which it is marked."""
    names = [pl.when(pl.Series(rows)).then(pl.lit(k)) for k, rows in marked.items() if rows.any()]
    joined = (
        pl.concat_str(names, separator=", ", ignore_nulls=True).replace("", None)
        if names
        else pl.repeat(None, size, dtype=pl.String)
    )
    return pl.select(outside_range=joined).to_series()


def _beside(given: pl.DataFrame, added: pl.DataFrame) -> pl.DataFrame:
    for name in (name for name in added.columns if name in given.columns):
        raise DataError(f"The input already has a column {name!r}. Choose another with --name.")
    return given.hstack(added)
