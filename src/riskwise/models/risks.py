"""The question that a model is asked, and its answer."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from riskwise.inference.arrays import Floats, Ints
from riskwise.inference.intervals import Z, student_factor
from riskwise.inference.links import LINKS, expit
from riskwise.rows import Row


@dataclass(frozen=True, eq=False, kw_only=True)
class Span:
    """For each row, the interval (start, end] on the model's clock, begun free of any event."""

    end: Floats | None = None  # None for a binary outcome
    start: Floats | None = None  # None: from the origin, with time 0 included
    pure: bool = False  # with the competing causes removed
    # Numbers from 0 that join consecutive rows into paths. There is then one risk for each path.
    path: Ints | None = None
    # Take the baseline hazard as 0 where the fit followed nobody, which is otherwise refused.
    past_edges: bool = False

    def bounds(self) -> tuple[Floats, Floats]:
        """The start and end of a timed span. The origin is -inf, so that start < t holds at 0."""
        assert self.end is not None
        return np.full(self.end.size, -np.inf) if self.start is None else self.start, self.end

    def take(self, rows: Ints) -> Self:
        start, end = (None if part is None else part[rows] for part in (self.start, self.end))
        return replace(self, start=start, end=end, path=None)


@dataclass(frozen=True, eq=False)
class Risks:
    """Risks, with standard errors and 95% limits where the model has them and they were wanted."""

    value: Floats
    se: Floats | None = None
    lower: Floats | None = None
    upper: Floats | None = None

    @classmethod
    def with_se(cls, value: Floats, se: Floats) -> Self:
        """Limits that are symmetric in log(-log(1 - risk)), the log of a cumulative hazard."""
        inside = (value > 0) & (value < 1)
        risk = np.where(inside, value, 0.5)
        hazard = -np.log1p(-risk)
        factor = np.exp(np.minimum(Z * se / (1 - risk) / hazard, 50))
        lower = np.where(inside, -np.expm1(-hazard / factor), np.maximum(value - Z * se, 0))
        upper = np.where(inside, -np.expm1(-hazard * factor), np.minimum(value + Z * se, 1))
        return cls(value, se, lower, upper)

    @classmethod
    def from_logit(cls, logit: Floats, se: Floats) -> Self:
        """From log odds and their standard errors."""
        value = expit(logit)
        return cls(value, se * value * expit(-logit), expit(logit - Z * se), expit(logit + Z * se))

    def widened(self, df: float) -> Self:
        """With Student's limits for normal ones, by stretching them in log(-log(1 - risk))."""
        if df == np.inf or self.lower is None or self.upper is None:
            return self
        link, limits = LINKS["hazard"], np.array([self.lower, self.upper])
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            hazard = link.of(self.value)
            wider = link.risk(hazard * (link.of(limits) / hazard) ** student_factor(df))
        inside = (self.value > 0) & (self.value < 1)
        lower, upper = np.where(inside, wider, limits)
        return replace(self, lower=lower, upper=upper)

    @property
    def figures(self) -> list[Floats]:
        """The fields that are there, in order."""
        return [part for part in (self.value, self.se, self.lower, self.upper) if part is not None]

    def rows(self, measure: str, times: Floats | None = None, **keys: Any) -> list[Row]:
        """A row for each risk, which must have its limits, with its time as `at`."""
        at = [None] * self.value.size if times is None else times.tolist()
        figures = zip(at, *(part.tolist() for part in self.figures), strict=True)
        return [
            Row(measure=measure, at=time, estimate=value, se=se, lower=lower, upper=upper, **keys)
            for time, value, se, lower, upper in figures
        ]
