"""From `predict`'s options and a table to the questions that a model is asked."""

from dataclasses import dataclass, replace

import numpy as np

from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.models.base import Model
from riskwise.models.prediction import predict_risks, span_after
from riskwise.models.risks import Span
from riskwise.options.model import PredictOptions, TimeUnit
from riskwise.reports.plots.models import Curve
from riskwise.specs import listed, positive


@dataclass(frozen=True, eq=False)
class Question:
    """A span for each of some rows of a table."""

    rows: Ints
    span: Span

    @property
    def answered(self) -> Ints:
        """The rows that get a risk: all, or the last of each path."""
        path = self.span.path
        return self.rows if path is None else self.rows[np.diff(path, append=-1) != 0]

    def in_time_of(self, model: Model, unit: TimeUnit | None) -> "Question":
        return replace(self, span=model.in_own_time(self.span, unit))


def horizons_of(options: PredictOptions) -> list[float | None]:
    if "id" in options and not ("age" in options and "until" in options):
        raise DataError("--id needs --age and --until: the start and end of each row of a path.")
    if "horizon" in options and "until" in options and "id" not in options:
        raise DataError("Give --horizon or --until, not both.")
    horizons = dict.fromkeys(positive("horizon", h) for h in listed(options.get("horizon")))
    return [*horizons] or [None]


def question(
    table: Table, usable: Bools, options: PredictOptions, horizon: float | None
) -> Question:
    start = table.numbers(options["age"]) if "age" in options else None
    end = table.numbers(options["until"]) if "until" in options else None
    pure, rows = options.get("pure", False), np.flatnonzero(usable)
    if start is not None:
        table.refuse(options["age"], start < 0, "is negative")
    if end is not None:
        after = repr(options["age"]) if "age" in options else "0"
        table.refuse(
            options["until"], end <= (0 if start is None else start), f"is not after {after}"
        )
    if "id" in options and start is not None and end is not None:
        return _paths(table, usable, options, Span(start=start, end=end, pure=pure), horizon)
    if horizon is None:
        return Question(rows, Span(start=start, end=end, pure=pure).take(rows))
    return Question(rows, span_after(start, horizon, len(table), pure=pure).take(rows))


def _paths(
    table: Table, usable: Bools, options: PredictOptions, span: Span, horizon: float | None
) -> Question:
    """Each person's rows in order. A gap in any of them leaves that person without a risk."""
    table.refuse(options["id"], table.gaps(options["id"]), "is a gap, so its path is unknown")
    person, (start, end) = table.groups(options["id"]), span.bounds()
    rows = np.flatnonzero(~np.isin(person, person[~usable]))
    rows = rows[np.lexsort((start[rows], person[rows]))]
    first = np.diff(person[rows], prepend=-1) != 0
    path, ordered = np.cumsum(first) - 1, table.take(rows)
    broken = ~first & (np.round(start[rows] - np.roll(end[rows], 1), 10) != 0)
    ordered.refuse(options["age"], broken, "is not where the person's previous row ends")
    span = span.take(rows)
    if horizon is not None:
        stop = np.round(start[rows][first] + horizon, 10)[path]
        short = np.roll(first, -1) & (end[rows] < stop)
        ordered.refuse(options["until"], short, f"ends the path before --horizon {horizon:g}")
        span, begun = replace(span, end=np.minimum(end[rows], stop)), start[rows] < stop
        rows, path, span = rows[begun], path[begun], span.take(np.flatnonzero(begun))
    return Question(rows, replace(span, path=path))


def curves(model: Model, table: Table, asked: Question, row: int) -> list[Curve]:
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


def _curve(model: Model, table: Table, span: Span, times: Floats) -> Curve:
    band = model.band(table, span) if span.path is None else None
    risks = band.widened(model.df) if band else predict_risks(model, table, span)
    label = "Pure risk" if span.pure else "Absolute risk"
    return Curve(label, times, risks.value, risks.lower, risks.upper, band is not None)
