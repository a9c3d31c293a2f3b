"""The one place where a statistic gets its interval and p-value, and its row records how."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Generic, Literal, NamedTuple, Self, TypeVar

from riskwise.errors import Undefined
from riskwise.inference.design import Design
from riskwise.inference.estimate import Estimate
from riskwise.inference.intervals import (
    REAL,
    Bounds,
    Scale,
    chi_square_p,
    normal_p,
    poisson,
    student_factor,
)
from riskwise.rows import Row

Key = tuple[Any, ...]
T = TypeVar("T")
_MANY = 100  # degrees of freedom, from which Student's limits are as good as normal ones
_FEW_EVENTS = 10


@dataclass(frozen=True, slots=True)
class Known(Generic[T]):
    """Stands where a value would be computed on demand."""

    value: T

    def __call__(self, *_: object) -> T:
        return self.value


@dataclass(frozen=True, slots=True, eq=False)
class Statistic:
    """A figure that has yet to get its interval. `se` and `bounds` cost nothing until called."""

    measure: str
    keys: Mapping[str, Any]
    value: float
    scale: Scale = REAL
    step: float = 0.0  # as in `Estimate`
    se: Callable[[], float] | None = None  # None for a count or a test statistic
    bounds: Callable[[float], Bounds] | None = None  # from the df, if the scale's limits won't do
    method: str = field(default="", kw_only=True)  # the name of those
    df: int | None = field(default=None, kw_only=True)  # of a chi-squared statistic
    tested: bool = field(default=False, kw_only=True)  # against zero
    # What the standard error is of: see `DegreesOfFreedom.of`.
    basis: Literal["sandwich", "difference", "likelihood"] = field(default="sandwich", kw_only=True)
    linked: bool = field(default=False, kw_only=True)  # imputations pool its log or log odds

    @classmethod
    def of(
        cls,
        measure: str,
        keys: Mapping[str, Any],
        estimate: Estimate,
        scale: Scale,
        design: Design,
        **more: Any,
    ) -> Self:
        se = partial(design.se, estimate.influence)
        return cls(measure, keys, estimate.value, scale, estimate.step, se, **more)

    @property
    def key(self) -> Key:
        return self.measure, *self.keys.items()

    def settled(self, df: float = math.inf) -> Self:
        """With its uncertainty worked out, so that it no longer holds an influence vector."""
        bounds = self.bounds and Known(self.bounds(df))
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


Statistics = Iterator[Statistic | Omission]


class Findings(NamedTuple):
    rows: list[Row]
    omissions: list[Omission]


def attempt(
    measure: str,
    keys: Mapping[str, Any],
    compute: Callable[[], Estimate],
    scale: Scale,
    design: Design,
) -> Statistic | Omission:
    try:
        return Statistic.of(measure, keys, compute(), scale, design)
    except Undefined as reason:
        return Omission(measure, keys, str(reason))


@dataclass(frozen=True, kw_only=True)
class DegreesOfFreedom:
    """What may make a variance rough, each as the degrees of freedom that it leaves."""

    events: float = math.inf  # the fewer of cases and non-cases, less one
    clusters: float = math.inf  # less their strata
    weights: float = math.inf  # Satterthwaite's, of uneven weights for censoring

    def of(self, basis: str = "sandwich", many: float = _MANY) -> float:
        """Those of Student's t for one kind of standard error; infinite from `many` on.

        Model-based errors hold up with few events, and keep the limits that every package gives. A
        paired difference is spared the allowance for events, so that its p-value is DeLong's.
        """
        if basis == "likelihood":
            return math.inf
        counted = self.clusters if basis == "difference" else min(self.clusters, self.events)
        return max(min(counted if counted < many else math.inf, self.weights), 1.0)


LARGE_SAMPLE = DegreesOfFreedom()


def settle(statistics: Iterable[Statistic | Omission], freedom: DegreesOfFreedom) -> Findings:
    findings = Findings([], [])
    for found in statistics:
        if isinstance(found, Omission):
            findings.omissions.append(found)
        else:
            findings.rows.append(as_row(found, freedom))
    return findings


def as_row(found: Statistic, freedom: DegreesOfFreedom = LARGE_SAMPLE) -> Row:
    value = found.scale.clip(found.value)
    if found.se is None:
        p = chi_square_p(value, found.df) if found.df else None
        return Row(measure=found.measure, estimate=value, df=found.df, p=p, **found.keys)
    se = found.se()
    return of_small_count(found, se, freedom) or with_interval(found, se, freedom.of(found.basis))


def of_small_count(found: Statistic, se: float, freedom: DegreesOfFreedom) -> Row | None:
    """Poisson's limits for a ratio or rate that rests on ten events or fewer; otherwise None.

    Student's t on so few degrees of freedom, in the logarithm, would span orders of magnitude. The
    count is that of the events, or a smaller one with the same relative error.
    """
    if not (found.scale.counts_events and found.value > 0 and 0 <= freedom.events < _FEW_EVENTS):
        return None
    if found.value**2 > 2.5 * (freedom.events + 1) * se**2:  # it is the non-cases that are few
        return None
    df = replace(freedom, events=math.inf).of(found.basis)
    count = min((found.value / (se * student_factor(df))) ** 2, freedom.events + 1)
    limits = Known(poisson(found.value, count))
    return with_interval(replace(found, bounds=limits, method="poisson"), se, df)


def with_interval(found: Statistic, se: float, df: float) -> Row:
    """The row of a statistic whose standard error has so many degrees of freedom."""
    scale, value, wider = found.scale, found.scale.clip(found.value), student_factor(df)
    lower, upper = (
        found.bounds(df) if found.bounds else scale.interval(value, wider * se, found.step)
    )
    return Row(
        measure=found.measure,
        estimate=value,
        se=float(se),
        lower=lower,
        upper=upper,
        p=normal_p(value, math.hypot(se, found.step / wider), df) if found.tested else None,
        interval=found.method if found.bounds else scale.method_name,
        interval_df=df if df < math.inf else None,
        **found.keys,
    )
