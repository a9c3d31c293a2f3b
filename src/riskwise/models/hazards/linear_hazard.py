"""One cause's cumulative hazard that is linear in the covariates, as a model keeps it."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.formulas.encoding import Encoding
from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.data.table import Table
from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.models.hazards.cells import Cells
from riskwise.models.hazards.climb import Levels
from riskwise.models.hazards.heads import enters_late, headcount
from riskwise.models.hazards.merging import Merging, steps_passed
from riskwise.models.spec import ModelSpec

CHECKPOINTS = 32


@dataclass(frozen=True, eq=False)
class Checkpoints:
    """The hazard by the last of these times is its greatest at any, and none before is greater."""

    times: Floats
    cumulative: Floats  # times × columns of z


@dataclass(frozen=True, eq=False, kw_only=True)
class LinearHazard(ABC):
    """One cause's cumulative hazard, z @ cumulative_at(t), where z = (1, (x - centre) / scale)."""

    drifts: ClassVar[bool]  # whether it changes between events
    whose: ClassVar[str]  # what `followed` is, for a refusal

    encoding: Encoding
    centre: Floats
    scale: Floats
    followed: Floats  # k × 2: the intervals in which it was estimated
    times: Floats  # of the events
    events: Floats  # people with the event at each time
    jumps: Floats  # Nelson and Aalen's, which ignore the covariates
    # How the variance of each cell's error is shared among its times.
    noise: Cells = field(default_factory=lambda: Cells(np.zeros(1)))
    # If any are: whether each time's events are spread evenly since the time before.
    gradual: Bools = field(default_factory=lambda: np.zeros(0, np.bool_))
    checkpoints: Checkpoints | None = None  # up to the fit's horizon

    @property
    @abstractmethod
    def corners(self) -> Floats:
        """Corners × columns of z: a broken line along which the cumulative coefficients run."""

    @abstractmethod
    def position(self, at: Floats, passed: Floats) -> tuple[Floats, Floats]:
        """The rest of the hazard, which all people share, and how many corners are behind.

        The first `passed` event times are behind each time.
        """

    @abstractmethod
    def gradient(self, slope: Floats, z: Floats, at: Floats) -> Floats:
        """In any constant coefficients, from the derivative in each step between times `at`.

        Each person is a column of all three.
        """

    @abstractmethod
    def peaks(self, at: Floats, passed: Floats, ends: Bools) -> Ints:
        """The only times but the `ends` at which anyone's hazard is greatest within a run."""

    @property
    @abstractmethod
    def cell_of_parameter(self) -> Ints:
        """-1 for each constant coefficient, then the cell of each error in the first columns."""

    @property
    def knots(self) -> Floats:
        """Where steps must end."""
        return self.times

    @property
    def sudden(self) -> Floats:
        """The times at which it jumps."""
        return self.times[~self.gradual] if self.gradual.size else self.times

    @cached_property
    def jumped(self) -> Floats:
        """Nelson and Aalen's estimate, before the first time and after each."""
        return np.append(0, np.cumsum(self.jumps))

    def z(self, table: Table) -> Floats:
        x = (self.encoding.matrix(table) - self.centre) / self.scale
        return np.column_stack([np.ones(len(x)), x])

    def passed(self, at: Floats) -> Floats:
        return steps_passed(self.times, self.gradual, at)

    def cumulative_at(self, at: Floats) -> Floats:
        """Times × columns of z."""
        return levels_of([self], at, [self.passed(at)]).table()[0]

    def checked_at(self, times: Floats, cumulative: Floats, horizon: float) -> Self:
        """With these checkpoints, and then its own value at the horizon."""
        end, before = np.array([horizon]), times < horizon
        values = np.vstack([cumulative[before], self.cumulative_at(end)])
        return replace(self, checkpoints=Checkpoints(np.append(times[before], end), values))

    def merged(self, runs: Merging) -> Self:
        return replace(
            self,
            times=runs.times,
            events=runs.sums(self.events),
            jumps=runs.totals(self.jumps),
            noise=Cells(runs.at_edges(self.noise.progress)),
            gradual=runs.gradual,
        )


def levels_of(hazards: Sequence[LinearHazard], at: Floats, passed: Sequence[Floats]) -> Levels:
    positions = [h.position(np.maximum(at, 0), n) for h, n in zip(hazards, passed, strict=True)]
    shared, progress = map(np.array, zip(*positions, strict=True))
    corner = np.minimum(progress.astype(np.intp), [[len(h.corners) - 2] for h in hazards])
    return Levels(shared, corner, progress - corner, stacked([h.corners for h in hazards]))


def stacked(matrices: Sequence[Floats]) -> Floats:
    """One for each cause, filled out to the same shape with zeros."""
    whole = np.zeros((len(matrices), *map(max, zip(*(m.shape for m in matrices), strict=True))))
    for own, matrix in zip(whole, matrices, strict=True):
        own[: matrix.shape[0], : matrix.shape[1]] = matrix
    return whole


def reached_horizon(cohort: Cohort, spec: ModelSpec) -> float | None:
    """The fit's horizon, if it is the same time for everyone and ten people reach it."""
    horizon, time = spec.ended_at, cohort.events.time
    if horizon is None or time is None or enters_late(cohort):
        return None
    reaching = headcount(cohort).at_risk @ (time >= round(horizon, 10))
    return float(time.max()) if reaching >= FEWEST_PEOPLE else None
