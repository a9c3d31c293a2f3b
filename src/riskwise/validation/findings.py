"""A figure before it has an interval, which depends on where the risks came from."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any, Generic, TypeVar

from riskwise.errors import Undefined
from riskwise.inference.arrays import Floats, Ints
from riskwise.inference.design import Design
from riskwise.inference.estimate import Estimate
from riskwise.inference.intervals import REAL, Bounds, Scale
from riskwise.outcomes.outcome import Outcome
from riskwise.runtime.threads import LARGE, threaded

Key = tuple[Any, ...]
T = TypeVar("T")

# These set one person's risk against another's, so risks from different folds must be aligned.
_BETWEEN_PEOPLE = frozenset(
    ("auc", "partial_auc", "sensitivity_at_fpr", "fpr_at_sensitivity", "aard", "harrell_c", "uno_c")
) | {"calibration_slope", "calibrated_log_odds", "ici", "e50", "e90"}


@dataclass(frozen=True, slots=True)
class Known(Generic[T]):
    """Stands where a value would be computed on demand."""

    value: T

    def __call__(self) -> T:
        return self.value


@dataclass(frozen=True, eq=False)
class Panel:
    """Several models' risks for the same people. The first is the one to beat."""

    outcome: Outcome
    risks: Mapping[str, Floats]
    # For comparing groups: each one's rows here, and its own panel.
    groups: Mapping[str, tuple[Ints, "Panel"]] = field(default_factory=dict)
    # A rerun made only for its spread, in which tables of groups and cells are not wanted.
    brief: bool = False
    aligned: Mapping[str, Floats] | None = None  # cross-validated risks on one scale for all folds

    def risks_for(self, measure: str) -> Mapping[str, Floats]:
        return self.aligned if self.aligned and measure in _BETWEEN_PEOPLE else self.risks


@dataclass(frozen=True, slots=True, eq=False)
class Finding:
    """`se` and `bounds` treat the risks as given, and cost nothing until they are called."""

    measure: str
    keys: Mapping[str, Any]
    value: float
    scale: Scale = REAL
    step: float = 0.0
    se: Callable[[], float] | None = None  # None for a count or a test statistic
    bounds: Callable[[], Bounds] | None = None  # where the scale's own interval will not do
    df: int | None = None  # of a chi-squared statistic
    tested: bool = field(default=False, kw_only=True)  # against zero

    @classmethod
    def of(
        cls,
        measure: str,
        keys: Mapping[str, Any],
        estimate: Estimate,
        scale: Scale,
        design: Design,
        *,
        tested: bool = False,
    ) -> "Finding":
        se = partial(design.se, estimate.influence)
        return cls(measure, keys, estimate.value, scale, estimate.step, se, tested=tested)

    @property
    def key(self) -> Key:
        return self.measure, *self.keys.items()

    def settled(self, *, with_bounds: bool = True) -> "Finding":
        """With its uncertainty worked out, so that it no longer holds an influence vector."""
        bounds = Known(self.bounds()) if self.bounds and with_bounds else None
        return replace(self, se=self.se and Known(self.se()), bounds=bounds)


@dataclass(frozen=True, slots=True)
class Omission:
    """A figure that these data do not define."""

    measure: str
    keys: Mapping[str, Any]
    reason: str

    @property
    def key(self) -> Key:
        return self.measure, *self.keys.items()


Findings = Iterator[Finding | Omission]
Question = Callable[[Panel], Iterable[Finding | Omission]]


def attempt(
    measure: str,
    keys: Mapping[str, Any],
    compute: Callable[[], Estimate],
    scale: Scale,
    design: Design,
) -> Finding | Omission:
    try:
        return Finding.of(measure, keys, compute(), scale, design)
    except Undefined as reason:
        return Omission(measure, keys, str(reason))


def gathered(
    work: Callable[[T], Iterable[Finding | Omission]], items: Iterable[T], panel: Panel
) -> Findings:
    """The findings of each item in turn. On many rows threads do the work, errors included."""
    rows = panel.outcome.case.size
    if rows < LARGE:
        return chain.from_iterable(map(work, items))

    def finished(item: T) -> list[Finding | Omission]:
        return [found.settled() if isinstance(found, Finding) else found for found in work(item)]

    return chain.from_iterable(threaded(finished, items, rows=rows))
