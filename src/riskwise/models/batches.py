"""Each person's risk, worked out a batch of rows at a time."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from riskwise.data.formats.opened import LikeInput
from riskwise.data.formulas.encoding import levels_in
from riskwise.data.meanings import Meaning, meanings_of
from riskwise.data.table import Table, read_table
from riskwise.errors import DataError
from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.models.base import Model
from riskwise.models.prediction import naming_unit, predict_risks
from riskwise.models.reading import file_for, reader_of
from riskwise.models.risks import Risks
from riskwise.models.spans import PredictionSpec, RiskCurve, RowSpans, curves, spans_of
from riskwise.specs import Source

_FIGURES = {"estimate": "", "se": "_se", "lower": "_lower", "upper": "_upper"}  # and their suffixes
_HELD_BESIDE_A_FILE = 1_000_000  # predictions; beyond this, memory stays bounded
_BINS = 10_000


@dataclass
class Predictions:
    """What is kept of the batches that have gone by."""

    model: Model
    spec: PredictionSpec
    held: list[pl.DataFrame] = field(default_factory=list)
    counts: dict[float | None, Floats] = field(default_factory=dict)
    totals: dict[float | None, float] = field(default_factory=dict)
    cautions: Counter[str] = field(default_factory=Counter)  # rows, by what is to be said of them
    read_notes: dict[str, None] = field(default_factory=dict)  # each once, in order
    curves: list[RiskCurve] = field(default_factory=list)
    rows: int = 0
    ineligible: bool = False  # whether anyone was
    like_input: LikeInput | None = None
    meanings: tuple[Meaning, ...] = ()

    def batches(self, data: Source) -> Iterator[pl.DataFrame]:
        """The risks of each batch, beside its own columns if they are to be written."""
        model, spec, keep_all = self.model, self.spec, self.spec.output is not None
        if model.no_risks:
            raise DataError(model.no_risks)
        if spec.time_unit and not model.scope.time_unit:
            raise DataError(
                "This model records no unit of time, so --time-unit cannot be converted to it. "
                "Leave that out, and give any times in the unit of the fit; or fit again with "
                "--time-unit."
            )
        file = file_for([model], spec.file, spec.age, spec.time_unit)
        tables = reader_of(model).read_people(data, spec.columns, file, keep_all=keep_all)
        if spec.id is not None:  # a person's rows may lie anywhere
            columns, levels = [*model.columns, *spec.columns], levels_in(model.encodings)
            whole = read_table(
                data, columns, file, keep_all=keep_all, identifiers=[spec.id], levels=levels
            )
            tables = iter([whole])
        for table in tables:
            with naming_unit(model, spec.time_unit):
                added = self._add(table)
            yield _beside(table.frame, added) if keep_all else added
        if not (self.counts or self.ineligible):
            raise DataError(" ".join(["No row has all that the model needs.", *self.notes]))
        if spec.row is not None and not self.curves:
            raise DataError(f"--row {spec.row} has no risk over time to draw.")
        if spec.band:
            self.held.append(self._band())

    def _add(self, table: Table) -> pl.DataFrame:
        """Predict for a batch, and return the columns to write beside it."""
        self.rows, self.like_input = self.rows + len(table), table.like_input
        self.read_notes |= dict.fromkeys(table.notes)
        self._describe(table)
        gaps = reader_of(self.model).gaps(table) | {
            name: table.gaps(name) for name in self.spec.columns
        }
        imputable = self.model.columns if self.spec.missing == "impute" else ()
        lacking = {name: gaps[name] for name in imputable if name not in self.spec.columns}
        gaps = {name: rows for name, rows in gaps.items() if name not in lacking}
        usable = ~self._flag(gaps, "No risk is given where there is a gap in {!r}", len(table))
        eligible = ~self._flag(
            table.ineligible, "No risk is given to those not eligible for {}", len(table)
        )
        usable, self.ineligible = usable & eligible, self.ineligible or not eligible.all()
        outside = {k: rows & eligible for k, rows in self.model.outside_range(table).items()}
        self._flag(
            outside, "Risk is extrapolated where {!r} is outside the fit's range", len(table)
        )
        lacking = {name: rows & usable for name, rows in lacking.items()}
        self._flag(
            lacking, "Risk is averaged over likely values of {!r} where that is a gap", len(table)
        )
        flags = {"outside_range": _named(outside, len(table))}
        flags |= {"imputed": _named(lacking, len(table))} if lacking else {}

        figures: dict[tuple[str, float | None], pl.DataFrame] = {}
        listed = {}
        for horizon in self.spec.horizons:
            asked = spans_of(table, usable, self.spec, horizon)
            span = self.model.in_own_time(asked.span, self.spec.time_unit)
            asked = replace(asked, span=replace(span, repeats=len(self.spec.horizons)))
            figures["risk", horizon] = self._answer(table, asked, horizon)
            listed[horizon] = asked.answered
            if horizon == max(self.spec.horizon, default=None):
                self._draw(table, asked)
        for measure, risks in reader_of(self.model).other_figures(table).items():
            figures[measure, None] = _columns(risks, np.arange(len(table)), len(table))

        if self.spec.output is not None and self.rows * len(figures) > _HELD_BESIDE_A_FILE:
            self.held.clear()
        else:
            parts = [
                self._long(table, frame.with_columns(**flags), *key, listed.get(key[1]))
                for key, frame in figures.items()
            ]
            self.held.append(pl.concat(parts).sort("row", maintain_order=True))
        return self._wide(figures, {k: v for k, v in flags.items() if outside or k == "imputed"})

    def _describe(self, table: Table) -> None:
        """How the columns were read, with the gaps of every batch so far."""
        spec, before = self.spec, {one.name: one for one in self.meanings}
        found = meanings_of(
            table, self.model.encodings, numbers=(spec.age, spec.until), identifiers=[spec.id]
        )
        self.meanings = tuple(
            replace(one, gaps=one.gaps + old.gaps, marks=Counter(one.marks) + Counter(old.marks))
            if (old := before.get(one.name))
            else one
            for one in found
        )

    def _band(self) -> pl.DataFrame:
        if not (self.held and self.curves and self.curves[0].simultaneous):
            raise DataError("--band needs an additive or aalen model, and one person (see --row).")
        curve = self.curves[-1 if self.spec.pure else 0]
        figures = {"estimate": curve.risk, "lower": curve.lower, "upper": curve.upper}
        return pl.DataFrame({"measure": "risk_band", "at": curve.times, **figures})

    def _answer(self, table: Table, asked: RowSpans, horizon: float | None) -> pl.DataFrame:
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

    def _draw(self, table: Table, asked: RowSpans) -> None:
        """The person whom --row names, or the only one."""
        rows = asked.rows[table.row_numbers[asked.rows] == self.spec.row]
        if self.spec.row is None and asked.answered.size == 1 and self.rows == asked.rows.size:
            rows = asked.rows
        if rows.size and asked.span.end is not None:
            per = self.model.scope.per(self.spec.time_unit)
            drawn = curves(self.model, table, asked, rows[0])
            self.curves = [replace(curve, times=curve.times / per) for curve in drawn]

    def _flag(self, marked: Mapping[str, Bools], caution: str, size: int) -> Bools:
        """Count the rows marked under each column, and return those marked under any."""
        self.cautions.update({caution.format(k): int(rows.sum()) for k, rows in marked.items()})
        return np.any([np.zeros(size, np.bool_), *marked.values()], axis=0)

    @property
    def notes(self) -> tuple[str, ...]:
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
        if paths is None or self.spec.id is None:
            return frame
        people = [table.spelt(self.spec.id, row) for row in paths]
        return frame[paths].insert_column(2, pl.Series("group", people, pl.String))

    def _wide(
        self, figures: dict[tuple[str, float | None], pl.DataFrame], flags: Mapping[str, pl.Series]
    ) -> pl.DataFrame:
        name = self.spec.name or ("pure_risk" if self.spec.pure else "risk")
        columns = []
        for (measure, horizon), frame in figures.items():
            stem = name if measure == "risk" else measure
            if horizon is not None and len(self.spec.horizons) > 1:
                stem += f"_{horizon:.15g}"
            columns += [frame[key].alias(stem + suffix) for key, suffix in _FIGURES.items()]
        return pl.DataFrame(columns + [one.alias(f"{name}_{key}") for key, one in flags.items()])


def _columns(risks: Risks, rows: Ints, size: int) -> pl.DataFrame:
    """The risks in their rows, and gaps in the others."""
    figures = np.full((len(_FIGURES), size), np.nan)
    for place, values in enumerate((risks.value, risks.se, risks.lower, risks.upper)):
        if values is not None:
            figures[place, rows] = values
    return pl.DataFrame(dict(zip(_FIGURES, figures, strict=True)), nan_to_null=True)


def _named(marked: dict[str, Bools], size: int) -> pl.Series:
    """For each row, the names under which it is marked."""
    some = np.flatnonzero(np.any([np.zeros(size, np.bool_), *marked.values()], axis=0))
    if not some.size:
        return pl.repeat(None, size, dtype=pl.String, eager=True)
    names = [pl.when(pl.Series(rows[some])).then(pl.lit(k)) for k, rows in marked.items()]
    joined = pl.select(pl.concat_str(names, separator=", ", ignore_nulls=True)).to_series()
    place = np.full(size, -1)
    place[some] = np.arange(some.size)
    return joined.extend_constant(None, 1).gather(place)


def _beside(given: pl.DataFrame, added: pl.DataFrame) -> pl.DataFrame:
    for name in (name for name in added.columns if name in given.columns):
        raise DataError(f"The input already has a column {name!r}. Choose another with --name.")
    return given.hstack(added)
