"""An assessment's rows as arrays to draw."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from riskwise.inference.arrays import Floats
from riskwise.rows import Row, find, select
from riskwise.validation.assessment import Assessment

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


def thresholds_of(part: Assessment, *, ordinal: bool) -> tuple[float, ...]:
    """A score's categories say nothing of the thresholds between their cuts."""
    return part.plan.thresholds if ordinal else part.threshold_grid


def across_thresholds(
    part: Assessment, measure: str, *, ordinal: bool = False, **keys: Any
) -> Series:
    grid = thresholds_of(part, ordinal=ordinal)
    return series(part.decision_curve, measure, "threshold", grid, **keys)


def observed_risk(part: Assessment) -> float:
    """Known even where `--measure` left it out."""
    row = find(part.rows, "observed_risk")
    return row.estimate if row else part.judge.panel.outcome.risk.value


def extent(*arrays: Floats | Sequence[float]) -> tuple[float, float]:
    """The least and greatest of the values that are defined, and of 0."""
    values = np.concatenate([[0.0], *arrays])
    return float(np.nanmin(values)), float(np.nanmax(values))
