"""A performance's rows as arrays to draw."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from riskwise.inference.arrays import Floats
from riskwise.rows import Row, select
from riskwise.validation.estimands import Estimand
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
    at, plan = {row.threshold or row.bin: row for row in rows}, part.along_the_curve
    points = plan.thresholds or plan.edges
    return of_rows(points, map(at.get, points))


def along_thresholds(
    part: Performance, measure: str, *, differences: bool = False
) -> dict[Estimand, Series]:
    """A curve for each model of risks and each cut of a score, or for each less its rival."""
    pairs = list(part.rivals.items()) if differences else [(m, None) for m in part.models]
    rows = (r for r in part.decision_curve if r.measure == measure and (r.model, r.versus) in pairs)
    rules = dict.fromkeys(Estimand.of(row)._replace(threshold=None) for row in rows)
    return {
        one: across_cuts(
            part, measure, model=one.model, versus=one.versus, at=one.at, versus_at=one.versus_at
        )
        for one in rules
    }


def extent(*arrays: Floats | Sequence[float]) -> tuple[float, float]:
    """The least and greatest of the values that are defined, and of 0."""
    values = np.concatenate([[0.0], *arrays])
    return float(np.nanmin(values)), float(np.nanmax(values))
