"""The question that a model is asked, and its answer."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from riskwise.inference.arrays import Floats, Ints
from riskwise.inference.intervals import Bounds, Scale, Z, student_factor
from riskwise.inference.links import LINKS, LinkName, expit
from riskwise.inference.policy import Known, Statistic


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
    repeats: int = 1  # of such a question, which share the cost of setting up a quicker way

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
    def from_link(cls, name: LinkName, eta: Floats, se: Floats | None) -> Self:
        """From η, with Wald limits if it has standard errors."""
        link = LINKS[name]
        if se is None:
            return cls(link.risk(eta))
        value = link.risk(eta)
        slope = value * expit(-eta) if name == "logit" else link.slope(value)  # exact near 1
        return cls(value, se * slope, link.risk(eta - Z * se), link.risk(eta + Z * se))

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

    def statistics(
        self, measure: str, times: Floats | None = None, method: str = "log-log", **keys: Any
    ) -> Iterator[Statistic]:
        """Each risk, with its time as `at`. Its limits are those that `predict` would give it."""
        at = [None] * self.value.size if times is None else times.tolist()
        for time, figures in zip(at, np.transpose(self.figures), strict=True):
            value, se = figures[:2].tolist()
            bounds = Risks(*figures[:, None])._bounds
            yield Statistic(
                measure,
                {"at": time, **keys},
                value,
                Scale(0, 1),
                se=Known(se),
                bounds=bounds,
                method=method,
            )

    def _bounds(self, df: float) -> Bounds:
        _, _, (lower,), (upper,) = self.widened(df).figures
        return float(lower), float(upper)
