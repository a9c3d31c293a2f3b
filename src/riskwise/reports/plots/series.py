"""A performance's rows as arrays to draw."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from riskwise.inference.arrays import Floats
from riskwise.rows import Row, select
from riskwise.validation.performance import Performance

MOST_BANDS = 3  # on one panel; more would hide each other


class Series(NamedTuple):
    """NaN marks what is undefined, so that a line breaks there."""

    x: Floats
    y: Floats
    lower: Floats
    upper: Floats

    def scaled(self, factor: float) -> "Series":
        return Series(self.x, factor * self.y, factor * self.lower, factor * self.upper)


def of_rows(x: Sequence[float], rows: Iterable[Row | None]) -> Series:
    values = [(r.estimate, r.lower, r.upper) if r else (None, None, None) for r in rows]
    return Series(np.array(x, float), *np.array(values, float).reshape(-1, 3).T)


def series(
    rows: Iterable[Row], measure: str, along: str, grid: Sequence[float] = (), **keys: Any
) -> Series:
    """A measure along one key: at each point of `grid`, or else wherever it has a row."""
    chosen = select(rows, measure=measure, **{"versus": None, **keys})
    at = {getattr(row, along): row for row in chosen}
    points = grid or sorted(at)
    return of_rows(points, map(at.get, points))


def across_cuts(part: Performance, measure: str, **keys: Any) -> Series:
    """By threshold, or by category where a score's cuts have none."""
    rows = select(part.decision_curve, measure=measure, **{"versus": None, **keys})
    at = {row.threshold or row.bin: row for row in rows}
    points = [cut.threshold or cut.at for cut in part.along_the_curve.cuts]
    return of_rows(points, map(at.get, points))


def extent(*arrays: Floats | Sequence[float]) -> tuple[float, float]:
    """The least and greatest of the values that are defined, and of 0."""
    values = np.concatenate([[0.0], *arrays])
    return float(np.nanmin(values)), float(np.nanmax(values))
