"""The span of time over which each row of a table is to get its risk."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np

from riskwise.data.specs import FileSpec, TimeUnit
from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.models.base import Model
from riskwise.models.prediction import predict_risks, span_after
from riskwise.models.risks import Span
from riskwise.specs import FilePath, Spec, each, needs, positive


@dataclass(frozen=True, kw_only=True)
class PredictionSpec(Spec):
    file: FileSpec
    horizon: Annotated[tuple[float, ...], each(positive)] = ()
    time_unit: TimeUnit | None = None
    age: str | None = None
    until: str | None = None
    id: str | None = None
    pure: bool = False
    band: bool = False
    missing: Literal["drop", "impute"] = "drop"
    row: int | None = None
    output: FilePath | None = None
    name: str | None = None

    rules = (
        needs("name", "output", why="It names the columns that are added there."),
        needs("id", "age", "until", why="They are the start and end of each row of a path."),
    )

    def __post_init__(self) -> None:
        if self.horizon and self.until is not None and self.id is None:
            raise DataError("Give --horizon or --until, not both.")

    @property
    def horizons(self) -> list[float | None]:
        return [*dict.fromkeys(self.horizon)] or [None]

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.age, self.until, self.id) if name is not None]


@dataclass(frozen=True)
class RiskCurve:
    """One person's risk over time."""

    label: str
    times: Floats
    risk: Floats
    lower: Floats | None
    upper: Floats | None
    simultaneous: bool


@dataclass(frozen=True, eq=False)
class RowSpans:
    """A span for each of some rows of a table."""

    rows: Ints
    span: Span

    @property
    def answered(self) -> Ints:
        """The rows that get a risk: all, or the last of each path."""
        path = self.span.path
        return self.rows if path is None else self.rows[np.diff(path, append=-1) != 0]


def spans_of(table: Table, usable: Bools, spec: PredictionSpec, horizon: float | None) -> RowSpans:
    start = end = None
    pure, rows = spec.pure, np.flatnonzero(usable)
    if spec.age is not None:
        start = table.numbers(spec.age)
        table.refuse(spec.age, start < 0, "is negative")
    if spec.until is not None:
        end, after = table.numbers(spec.until), repr(spec.age or 0)
        table.refuse(spec.until, end <= (0 if start is None else start), f"is not after {after}")
    if spec.id is not None:
        return _paths(table, usable, Span(start=start, end=end, pure=pure), horizon, *spec.columns)
    if horizon is None:
        return RowSpans(rows, Span(start=start, end=end, pure=pure).take(rows))
    return RowSpans(rows, span_after(start, horizon, len(table), pure=pure).take(rows))


def _paths(
    table: Table, usable: Bools, span: Span, horizon: float | None, *columns: str
) -> RowSpans:
    """Each person's rows in order. A gap in any of them leaves that person without a risk."""
    age, until, who = columns
    table.refuse(who, table.gaps(who), "is a gap, so its path is unknown")
    person, (start, end) = table.groups(who), span.bounds()
    rows = np.flatnonzero(~np.isin(person, person[~usable]))
    rows = rows[np.lexsort((start[rows], person[rows]))]
    first = np.diff(person[rows], prepend=-1) != 0
    path, ordered = np.cumsum(first) - 1, table.take(rows)
    broken = ~first & (np.round(start[rows] - np.roll(end[rows], 1), 10) != 0)
    ordered.refuse(age, broken, "is not where the person's previous row ends")
    span = span.take(rows)
    if horizon is not None:
        stop = np.round(start[rows][first] + horizon, 10)[path]
        short = np.roll(first, -1) & (end[rows] < stop)
        ordered.refuse(until, short, f"ends the path before --horizon {horizon:g}")
        span, begun = replace(span, end=np.minimum(end[rows], stop)), start[rows] < stop
        rows, path, span = rows[begun], path[begun], span.take(np.flatnonzero(begun))
    return RowSpans(rows, replace(span, path=path))


def curves(model: Model, table: Table, asked: RowSpans, row: int) -> list[RiskCurve]:
    """The absolute and the pure risk over time of the person in this row of the table."""
    own = np.flatnonzero(asked.rows == row)
    if asked.span.path is not None:
        own = np.flatnonzero(asked.span.path == asked.span.path[own[0]])
    start, end = asked.span.take(own).bounds()
    times = model.curve_times(max(start[0], 0), end[-1])
    # The person is repeated for each time, with their rows up to that time.
    point, piece = np.nonzero(start < times[:, None])
    span = Span(
        start=None if asked.span.start is None else start[piece],
        end=np.minimum(end[piece], times[point]),
        path=point if own.size > 1 else None,
    )
    repeated = table.take(asked.rows[own[piece]])
    found = [_curve(model, repeated, span, times)]
    if "pure" in model.predicts:
        pure = _curve(model, repeated, replace(span, pure=True), times)
        if not np.allclose(pure.risk, found[0].risk, rtol=1e-9, atol=0):
            found.append(pure)
    return found


def _curve(model: Model, table: Table, span: Span, times: Floats) -> RiskCurve:
    band = model.band(table, span) if span.path is None else None
    risks = band.widened(model.df) if band else predict_risks(model, table, span)
    label = "Pure risk" if span.pure else "Absolute risk"
    return RiskCurve(label, times, risks.value, risks.lower, risks.upper, band is not None)
