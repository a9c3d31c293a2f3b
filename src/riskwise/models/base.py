"""What every model does, and what a kind must add for `fit` to make it.

A model is a frozen dataclass of numbers, text, arrays, tuples, dicts and other such dataclasses,
which `file` saves and loads. A new kind is one subclass, in a new file of `kinds`.
"""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from riskwise.data.cohort import Cohort, CohortSpec, read_cohort
from riskwise.data.dates import DAYS_IN
from riskwise.data.formulas.encoding import Encoding
from riskwise.data.formulas.formula import Formula, parse_formula
from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.inference.arrays import Bools, Floats
from riskwise.models.reading import reader_of
from riskwise.models.risks import Risks, Span
from riskwise.models.scope import Scope
from riskwise.options.model import TimeUnit
from riskwise.rows import Row
from riskwise.specs import FilePath, Source

# A binary outcome has no clock. "study" starts at 0 for most; on "age" each has their own start.
Clock = Literal["none", "study", "age"]

# Sets of options, from which a kind builds `supports`.
SAMPLED = frozenset({"count", "weight", "strata", "cluster"})
CASE_COHORT = frozenset({"subcohort", "cohort_size"})
CAUSE_SPECIFIC = frozenset({"entry", "id", "horizon", "cause_formula"})


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(ABC):
    """Anything that gives people risks. Call it through `prediction.predict_risks`."""

    clock: Clock
    causes: tuple[str, ...] = ()  # the event codes in the fit, that of interest first
    df: float = math.inf  # of Student's t for its limits, after a fit to few events or clusters
    exact: bool = False  # it keeps every step of its baseline, from which people can be read back
    scope: Scope = field(default_factory=Scope)

    @abstractmethod
    def risks(self, table: Table, span: Span, *, se: bool = True) -> Risks:
        """Each row's risk over its span. The table has no gaps. `se=False` skips variances."""

    @property
    def predicts(self) -> frozenset[str]:
        """Which of "age" (a start), "pure" and "id" (a covariate path) a span may ask for."""
        return frozenset()

    @property
    def fixed_horizons(self) -> tuple[float, ...]:
        """The only lengths of time for which it gives a risk, in a kind that has `horizons`."""
        return getattr(self, "horizons", ())

    def in_own_time(self, span: Span, unit: TimeUnit | None) -> Span:
        """A span in `unit`, converted to the model's where both are known."""
        per = self.scope.per(unit)
        if per == 1 or span.end is None:
            return span
        if reader_of(self).needs_relatives:
            raise DataError("This model reads relatives' ages in years. Give all times in years.")
        start = None if span.start is None else np.round(span.start * per, 10)
        origin = 0.0 if start is None else start
        end = np.round(span.end * per, 10)
        # Five years are 1825 days or 1826, and a month is 30.
        half_a_day = 0.5 / DAYS_IN[self.scope.time_unit or "days"]
        for horizon in self.fixed_horizons:
            meant = np.abs(end - origin - horizon) <= max(half_a_day, horizon / 1000)
            end = np.where(meant, origin + horizon, end)
        return replace(span, start=start, end=end)

    def cautions(self, name: str = "this model") -> tuple[str, ...]:
        """What to say whenever the model is saved or loaded."""
        disclosure = (
            f"Do not share {name}: it keeps every step of its baseline, which discloses patients. "
            "A new fit without --exact can be shared."
        )
        return (disclosure,) if self.exact else ()

    @property
    def encodings(self) -> tuple[Encoding, ...]:
        """The model's formulas, from which `columns` and `outside_range` follow."""
        return ()

    @property
    def columns(self) -> tuple[str, ...]:
        """The columns that prediction reads."""
        return tuple(dict.fromkeys(name for part in self.encodings for name in part.columns))

    @property
    def origin(self) -> "Model":
        """The model from which this one was recalibrated or pooled, or else itself."""
        return self

    def outside_range(self, table: Table) -> dict[str, Bools]:
        """By column, the rows that lie beyond the range seen in the fit."""
        return {k: v for part in self.encodings for k, v in part.outside_range(table).items()}

    def extrapolates(self, span: Span) -> Bools:
        """The rows whose span leaves the fit's follow-up, for a kind that does not refuse them."""
        return np.zeros(0, np.bool_)

    @property
    def no_risks(self) -> str | None:
        """Why the model gives no absolute risks, if so, and what to do."""
        return None

    def curve_times(self, start: float, end: float) -> Floats:
        """The times at which to draw a person's risk."""
        return np.linspace(start, end, 201)[1:]

    def band(self, table: Table, span: Span) -> Risks | None:
        """Limits that hold at all times at once, where the rows are one person at rising ends."""
        return None

    def save(self, path: FilePath) -> None:
        """Write the model as JSON, for `predict`, `evaluate` or `riskwise.load`."""
        from riskwise.models.file import save

        save(self, path)
        warn_if_exact(self)


def warn_if_exact(model: Model) -> None:
    """Where there is no result to carry a note. Unlike a Python warning, this can stop nothing."""
    for caution in model.cautions():
        logging.getLogger("riskwise").warning(caution)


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


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit:
    """A model and what was learnt in fitting it. A quick fit sets only `model`."""

    model: Model
    labels: tuple[Label, ...] = ()
    coefficients: Floats = field(default_factory=lambda: np.zeros(0))  # in the user's units
    covariance: Floats = field(default_factory=lambda: np.zeros((0, 0)))  # as reported
    sandwich: Callable[[], Floats] | None = None  # where `covariance` is model-based
    ratio: str | None = None  # the measure that exp(coefficient) is, such as "hazard_ratio"
    log_likelihood: float | None = None  # None unless it is a true or partial likelihood
    rows: tuple[Row, ...] = ()  # figures besides coefficients, their ratios and the likelihood
    notes: tuple[str, ...] = ()
    methods: tuple[str, ...] = ()  # sentences on what the data decided in this fit

    def robust_covariance(self) -> Floats:
        """The covariance of `coefficients` that holds even if the model does not."""
        return self.covariance if self.sandwich is None else self.sandwich()

    def each_coefficient(self) -> Iterator[tuple[Label, float, float]]:
        """Its label, value and standard error."""
        errors = np.sqrt(np.maximum(np.diag(self.covariance), 0))
        return zip(self.labels, self.coefficients.tolist(), errors.tolist(), strict=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class Spec:
    """What to fit. `fitting.specify` makes it, having refused what the kind does not support."""

    kind: "type[Fittable]"
    formula: Formula  # "1" for a kind that takes none
    cause_formulas: Mapping[str, Formula]  # by event code, where they differ from `formula`
    horizons: tuple[float, ...]
    options: Mapping[str, Any]  # as the user gave them: ties, link, and a kind's own
    rivals: tuple[Formula, ...] = ()  # other formulas, on whose terms censoring may depend too

    @classmethod
    def of(
        cls,
        options: Mapping[str, Any],
        *,
        besides: Collection[str] = (),
        model: str | None = None,
        formula: str | None = None,
        horizons: Sequence[float] | None = None,
        as_people: bool = False,
    ) -> "Spec":
        from riskwise.models.fitting import specify
        from riskwise.models.kinds import fittable_kind

        kind = fittable_kind(model or options["model"])
        given = {k: v for k, v in options.items() if k not in besides or k in kind.supports}
        given |= {"model": model or options["model"]} | ({"formula": formula} if formula else {})
        if horizons is not None:
            given.pop("horizon", None)
            given |= {"horizon": horizons} if horizons else {}
        if as_people and "matched_set" in options:
            for name in ("id", "own_time", "own_event", "at_risk", "matched_set"):
                given.pop(name, None)
            given["weight"] = options["matched_set"]
        return specify(given)

    @property
    def columns(self) -> tuple[str, ...]:
        formulas = (self.formula, *self.cause_formulas.values())
        return tuple(dict.fromkeys(name for formula in formulas for name in formula.columns))

    @property
    def censoring(self) -> Formula:
        return parse_formula(self.options.get("censoring", "1"))

    @property
    def exact(self) -> bool:
        """Whether to keep every step of the baseline. A kind that can lists it in `supports`."""
        return bool(self.options.get("exact"))

    @property
    def time_unit(self) -> TimeUnit | None:
        """Family models take ages, in years."""
        takes_ages = "genotype" in self.kind.needs | self.kind.supports
        return "years" if takes_ages else self.options.get("time_unit")

    @property
    def columns_read(self) -> tuple[str, ...]:
        """`columns`, and those that only the model of censoring needs."""
        return tuple(dict.fromkeys((*self.columns, *self.censoring.columns)))

    @property
    def ended_at(self) -> float | None:
        """A horizon ends follow-up, unless the kind `needs` one and so is fitted at it."""
        return self.horizons[0] if self.horizons and "horizon" not in self.kind.needs else None

    @property
    def has_model_based_errors(self) -> bool:
        """Whether the coefficients' standard errors are model-based, and not a sandwich's."""
        return self.kind.model_based and self.has_likelihood

    @property
    def has_likelihood(self) -> bool:
        """Whether people are independent and unweighted, so that likelihood theory holds."""
        return not self.options.keys() & {"weight", "strata", "cluster", "subcohort"}

    def formula_of(self, cause: str) -> Formula:
        return self.cause_formulas.get(cause, self.formula)


@dataclass(frozen=True, eq=False, kw_only=True)
class Fittable(Model):
    """A kind of model that `fit` makes. Call it through `fitting.fit_model`."""

    title: ClassVar[str]  # such as "Cox proportional hazards"
    needs: ClassVar[frozenset[str]]  # options that must be given, such as "formula" and "time"
    supports: ClassVar[frozenset[str]]  # options that may be; "strata()" and "offset()" too
    citation: ClassVar[str] = ""  # for the methods: a key of `references.SOURCES`
    model_based: ClassVar[bool] = False  # its errors are, wherever `Spec.has_likelihood`
    additive: ClassVar[bool] = False  # effects add to the hazard, so imputations pool on that scale

    takes: ClassVar["Takes"]

    def __init_subclass__(cls) -> None:
        cls.takes = Takes(
            "needed"
            if "formula" in cls.needs
            else "optional"
            if "formula" in cls.supports
            else "refused",
            "horizon" in cls.needs,
        )

    @classmethod
    def read(cls, source: Source, spec: Spec) -> Cohort:
        """The data to fit. A kind with columns or a file format of its own overrides this."""
        return read_cohort(source, CohortSpec.of(spec.options), spec.columns_read)

    @classmethod
    @abstractmethod
    def fit(cls, cohort: Cohort, spec: Spec, *, quick: bool = False) -> Fit:
        """With `quick`, the model need only serve `risks(..., se=False)`."""

    @classmethod
    def methods(cls, spec: Spec) -> Iterator[str]:
        """Sentences for a report's methods, on the kind's own options."""
        yield from ()


class Takes(NamedTuple):
    formula: str
    at_horizons: bool


def first_entry(cohort: Cohort) -> Floats | float:
    """For each row, when its person's follow-up began."""
    entry, person = cohort.events.entry, cohort.person
    if entry is None or person is None:
        return 0.0 if entry is None else entry
    first = np.full(person.max() + 1, np.inf)
    np.minimum.at(first, person, entry)
    return first[person]


def clock_of(cohort: Cohort) -> Clock:
    """The study's where most people enter at 0; otherwise each has their own start, as an age."""
    if cohort.events.time is None:
        return "none"
    if cohort.events.entry is None:
        return "study"
    weight, person = cohort.design.weight, cohort.person
    if person is not None:
        weight = weight / np.bincount(person)[person]
    return "study" if 2 * (weight @ (first_entry(cohort) == 0)) > weight.sum() else "age"


def labels_of(encoding: Encoding, cause: str | None = None) -> tuple[Label, ...]:
    pairs = zip(encoding.names, encoding.term_of, strict=True)
    return tuple(Label(name, term, cause) for name, term in pairs)


INTERCEPT = Label("intercept", "intercept")
