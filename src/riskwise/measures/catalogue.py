"""The list of measures. To add one, write a function under `@measure` in the file of its topic.

It then has an interval, paired differences, differences between groups, a pool over centres and a
line in the report, for every kind of outcome and design. The files that are read for measures are
those that `__init__` imports.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

from riskwise.inference.estimate import Estimate
from riskwise.inference.intervals import Scale
from riskwise.inference.random_effects import PoolingScale
from riskwise.measures.subjects import Group, Scored

Topic = Literal["calibration", "discrimination", "overall", "decisions"]
Function = TypeVar("Function", bound=Callable[..., Estimate])


class Step(NamedTuple):
    """A regression coefficient after one step of Newton's method."""

    value: float
    information: float  # per person
    curvature: float  # `value` is too high by this times the square of the start's error


@dataclass(frozen=True)
class Measure:
    """`compute` takes a `Scored`, and the rate named by `at` if any. Under "decisions" it takes
    the high-risk `Group` and the threshold.
    """

    name: str
    compute: Callable[..., Estimate]
    topic: Topic
    scale: Scale | Callable[[float], Scale]  # a function of the threshold or rate, if need be
    label: str
    reading: str  # one line for a reader who has not met it
    at: Literal["fpr", "sensitivity"] | None = None
    needs_time: bool = False
    needs_risks: bool = True  # or any score that ranks people will do; at a cut, with no threshold
    between_people: bool = False  # it sets risks against each other, so folds must share a scale
    weighs_censoring: bool = True  # or it is the same under any model of censoring
    bulky: bool = False  # it takes so much memory that millions of people's models go in turn
    unit: Literal["%", "per 1,000"] | None = None  # in which a report shows it
    decimals: int = 3  # that a report shows, where it has no unit
    heavy_tailed: bool = False  # a few people can dominate it, so its intervals need more room
    # For an estimate that is biased upward: its lower limit, from the subject, value and SE.
    lower_limit: Callable[[Scored, float, float], float] | None = None
    best: Literal["higher", "lower"] | float | None = None  # the better direction, or the ideal
    # Any measure is pooled over large centres. To be pooled over small ones it needs either what
    # it is an average over, per person, with the numerator if that need not be zero along with it;
    denominator: Callable[[Any], float] | None = None
    numerator: Callable[..., float] | None = None
    # or a step from a given start, and whether that start was fitted to these same people.
    newton_step: Callable[[Scored, float, bool], Step] | None = None

    @property
    def suits_small_centres(self) -> bool:
        return bool(self.denominator or self.newton_step)

    @property
    def needs_many_events(self) -> bool:
        return self.between_people and not self.suits_small_centres

    def pooling_scale(self, level: float) -> PoolingScale:
        """Log odds for a proportion, the logarithm for a ratio, and otherwise the value itself."""
        return PoolingScale.suiting(self.scale_at(level))

    def scale_at(self, level: float) -> Scale:
        return self.scale if isinstance(self.scale, Scale) else self.scale(level)


def per_person(subject: Scored | Group) -> float:
    return 1.0


def per_case(subject: Scored | Group) -> float:
    return subject.outcome.risk.value


def per_noncase(subject: Scored | Group) -> float:
    return 1 - subject.outcome.risk.value


def per_pair(subject: Scored | Group) -> float:
    """Of a case and a non-case."""
    return per_case(subject) * per_noncase(subject)


MEASURES: dict[str, Measure] = {}


def measure(
    topic: Topic, scale: Scale | Callable[[float], Scale], label: str, reading: str, **more: Any
) -> Callable[[Function], Function]:
    def register(compute: Function) -> Function:
        name = compute.__name__
        MEASURES[name] = Measure(name, compute, topic, scale, label, reading, **more)
        return compute

    return register
