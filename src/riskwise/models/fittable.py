"""What a kind of model must add for `fit` to make it, and what a fit gives back."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.formulas.encoding import Encoding
from riskwise.data.sampling.base import Correction
from riskwise.inference.arrays import Floats
from riskwise.inference.policy import Known, Statistic
from riskwise.models.base import Clock, Model
from riskwise.rows import Row
from riskwise.specs import Spec

if TYPE_CHECKING:
    from riskwise.models.effects.explanation import Explanation
    from riskwise.models.spec import ModelSpec

Need = Literal["needed", "optional", "refused"]


@dataclass(frozen=True, kw_only=True)
class Takes:
    """The data to which a kind can be fitted. Anything else is refused before it is read."""

    formula: Need = "needed"
    time: Need = "needed"
    # A horizon that is needed is where the model is fitted. An optional one ends follow-up.
    horizon: Need = "optional"
    late_entry: bool = False
    start_stop: bool = False  # several rows for a person
    each_cause: bool = False  # it fits a hazard for each, which may have its own formula
    strata: bool = False
    offsets: bool = False
    corrections: tuple[Correction, ...] = ("weights",)  # for sampling, which it can make
    penalties: tuple[str, ...] = ()  # a kind with any also takes --select
    ages: bool = False  # its times are ages in years, in one data set
    without_baseline: str | None = None  # the kind that it becomes in matched sets alone

    @property
    def at_horizons(self) -> bool:
        return self.horizon == "needed"


CAUSE_SPECIFIC = Takes(late_entry=True, start_stop=True, each_cause=True)
BINARY = Takes(time="refused", horizon="refused", offsets=True)


class Label(NamedTuple):
    """What a coefficient multiplies."""

    name: str  # a column of the model matrix, or "intercept": the `term` of its row
    term: str  # the formula's term, which a category or a spline shares among several columns
    cause: str | None = None  # only where one hazard is fitted for each of several causes
    horizon: float | None = None  # only where the effect varies with time

    @property
    def keys(self) -> dict[str, Any]:
        """Those of the coefficient's row."""
        return {"term": self.name, "cause": self.cause, "horizon": self.horizon}


def labels_of(
    encoding: Encoding, cause: str | None = None, *, intercept: bool = False
) -> tuple[Label, ...]:
    pairs = [("intercept",) * 2] * intercept + [*zip(encoding.names, encoding.term_of, strict=True)]
    return tuple(Label(name, term, cause) for name, term in pairs)


class Pooled(NamedTuple):
    """What Rubin's rules need of the fits to several imputations."""

    coefficients: Floats  # imputations × coefficients
    within: Floats  # their mean covariance
    complete_df: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit:
    """A model and what was learnt in fitting it."""

    model: Model
    labels: tuple[Label, ...] = ()
    coefficients: Floats = field(default_factory=lambda: np.zeros(0))  # in the user's units
    covariance: Floats = field(default_factory=lambda: np.zeros((0, 0)))  # as reported
    model_based: bool = False  # whether that is the inverse of a likelihood's information
    has_intervals: bool = True  # not after shrinkage or selection, when `covariance` is empty
    # The standard errors of any cause that was then neither shrunk nor selected.
    unshrunk: Mapping[Label, float] = field(default_factory=dict)
    # By coefficient, the limits and the chi-square that take the place of Wald's.
    profiles: Mapping[Label, tuple[float, float, float]] = field(default_factory=dict)
    robust: Floats | None = None  # for a Wald test, if that needs another than `covariance`
    pooled: Pooled | None = None
    effects: tuple["Explanation", ...] = ()  # which `explanation.explained` adds
    ratio: str | None = None  # the measure that exp(coefficient) is, such as "hazard_ratio"
    log_likelihood: float | None = None  # None unless it is a true or partial likelihood
    statistics: tuple[Statistic, ...] = ()  # figures besides the coefficients
    notes: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()  # sentences on what ran
    rows: tuple[Row, ...] = ()  # all its figures with their intervals, which `fitting.infer` adds

    def all_statistics(self) -> Iterator[Statistic]:
        """Each coefficient, and then the other figures."""
        errors = np.sqrt(np.maximum(np.diag(self.covariance), 0)).tolist()
        values = self.coefficients.tolist()
        for place, (label, value) in enumerate(zip(self.labels, values, strict=True)):
            se = errors[place] if self.has_intervals else self.unshrunk.get(label)
            yield Statistic(
                "coefficient",
                label.keys,
                value,
                se=None if se is None else Known(se),
                tested=True,
                basis="likelihood" if self.model_based else "sandwich",
            )
        yield from self.statistics


@dataclass(frozen=True, eq=False, kw_only=True)
class Fittable(Model):
    """A kind that `fit` makes. Call it through `fitting`. Most are a `driver.Regression`."""

    title: ClassVar[str]  # such as "Cox proportional hazards"
    citation: ClassVar[str] = ""  # for the methods: a key of `references.SOURCES`
    takes: ClassVar[Takes]
    flags: ClassVar[type[Spec]] = Spec  # its own, with their defaults and rules
    additive: ClassVar[bool] = False  # effects add to the hazard, so imputations pool on that scale

    @classmethod
    def estimate(cls, cohort: Cohort, spec: "ModelSpec") -> Model:
        """A model that need give no standard errors, where that saves work."""
        return cls.infer(cohort, spec).model

    @classmethod
    @abstractmethod
    def infer(cls, cohort: Cohort, spec: "ModelSpec") -> Fit:
        """The model with its uncertainty, in a form that discloses nobody."""

    @classmethod
    def methods(cls, spec: "ModelSpec") -> Iterator[str]:
        """Sentences for a report's methods, on the kind's own options."""
        yield from ()

    @classmethod
    def why_not_shrunk(cls, spec: "ModelSpec") -> str | None:
        """Which of its own options rules out the penalties that it otherwise takes."""
        return None

    @classmethod
    def fitted_to(cls, cohort: Cohort, **fields: Any) -> Self:
        """A model on the cohort's clock, for its causes."""
        return cls(clock=_clock(cohort), causes=cohort.events.causes, **fields)


def first_entry(cohort: Cohort) -> Floats | float:
    """For each row, when its person's follow-up began."""
    entry, person = cohort.events.entry, cohort.person
    if entry is None or person is None:
        return 0.0 if entry is None else entry
    first = np.full(person.max() + 1, np.inf)
    np.minimum.at(first, person, entry)
    return first[person]


def _clock(cohort: Cohort) -> Clock:
    """The study's where most people enter at 0; otherwise each has their own start, as an age."""
    if cohort.events.time is None:
        return "none"
    if cohort.events.entry is None:
        return "study"
    weight, person = cohort.design.weight, cohort.person
    if person is not None:
        weight = weight / np.bincount(person)[person]
    return "study" if 2 * (weight @ (first_entry(cohort) == 0)) > weight.sum() else "age"
