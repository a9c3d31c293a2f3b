"""What every model does.

A model is a frozen dataclass of numbers, text, arrays, tuples, dicts and other such dataclasses,
which `file` saves and loads. A new kind is one subclass that declares its `kind`.
"""

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from riskwise.data.codebook import Labels
from riskwise.data.dates import DAYS_IN
from riskwise.data.formulas.encoding import Encoding
from riskwise.data.inputs import About, Inputs
from riskwise.data.specs import TimeUnit
from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.models.equation import ONLY_AT, Equation, direct_risks
from riskwise.models.reading import reader_of
from riskwise.models.risks import Risks, Span
from riskwise.models.scope import Scope
from riskwise.specs import FilePath, Source

if TYPE_CHECKING:
    from riskwise.results import Prediction

# A binary outcome has no clock. "study" starts at 0 for most; on "age" each has their own start.
Clock = Literal["none", "study", "age"]

DECLARED: dict[str, type["Model"]] = {}  # the kinds imported so far, by name


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(ABC):
    """Anything that gives people risks. Call it through `prediction.predict_risks`."""

    kind: ClassVar[str]  # its name in `--model` and in saved models
    why_no_equation: ClassVar[str] = (
        "its risks do not follow from one fixed linear predictor, through a link or a proportional "
        "hazard"
    )

    clock: Clock
    causes: tuple[str, ...] = ()  # the event codes in the fit, that of interest first
    df: float = math.inf  # of Student's t for its limits, after a fit to few events or clusters
    exact: bool = False  # it keeps every step of its baseline, from which people can be read back
    scope: Scope = field(default_factory=Scope)

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            DECLARED[cls.kind] = cls

    @abstractmethod
    def risks(self, table: Table, span: Span, *, se: bool = True) -> Risks:
        """Each row's risk over its span. The table has no gaps. `se=False` skips variances."""

    def equation(self) -> Equation | None:
        """The model as plain data, if it has that form. See `exporting.equation_of`."""
        return None

    @property
    def predicts(self) -> frozenset[str]:
        """Which of "age" (a start), "pure" and "id" (a covariate path) a span may ask for."""
        return frozenset()

    @property
    def fixed_horizons(self) -> tuple[float, ...]:
        """The only lengths of time for which it gives a risk, if it has such."""
        return ()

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
    def labels(self) -> Labels:
        """What its columns and their codes are called."""
        return self.scope.labels if self.origin is self else self.origin.labels | self.scope.labels

    @property
    def inputs(self) -> Inputs:
        """What a published equation asks of people. `columns` lack those that may be unknown."""
        return Inputs()

    @property
    def about(self) -> About:
        return About()

    @property
    def origin(self) -> "Model":
        """The model from which this one was recalibrated or pooled, or else itself."""
        return self

    @property
    def ranged(self) -> tuple[Encoding, ...]:
        """The formulas that hold the range of each numeric column in the fit."""
        return self.encodings

    def followed_in(self, table: Table) -> Iterator[tuple[Ints, Floats]]:
        """Rows, and the k × 2 intervals outside which the model refuses people like them."""
        yield from ()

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
        if not self.fixed_horizons:
            return np.linspace(start, end, 201)[1:]
        times = np.round(start + np.sort(self.fixed_horizons), 10)
        return times[times <= end + 1e-9]

    def band(self, table: Table, span: Span) -> Risks | None:
        """Limits that hold at all times at once, where the rows are one person at rising ends."""
        return None

    def predict(self, people: Source, **options: Any) -> "Prediction":
        """As `riskwise.predict`. For an array of risks: `.predict(people, horizon=5).risk`."""
        from riskwise import predict  # a user's shortcut, and the one import from a later layer

        return predict(self, people, **options)

    def save(self, path: FilePath) -> None:
        """Write the model as JSON, for `predict`, `evaluate` or `riskwise.load`."""
        from riskwise.models.file import save

        save(self, path)
        warn_if_exact(self)


def warn_if_exact(model: Model) -> None:
    """Where there is no result to carry a note. Unlike a Python warning, this can stop nothing."""
    for caution in model.cautions():
        logging.getLogger("riskwise").warning(caution)


@dataclass(frozen=True, eq=False, kw_only=True)
class Direct(Model):
    """A model that predicts through its equation, link(risk) = η, with no hazard over time."""

    only_at: ClassVar[str] = ONLY_AT  # why it gives no risk at another horizon

    @abstractmethod
    def equation(self) -> Equation: ...

    @property
    def encodings(self) -> tuple[Encoding, ...]:
        return (self.equation().fits[0][0].predictor.encoding,)

    @property
    def fixed_horizons(self) -> tuple[float, ...]:
        return tuple(part.horizon for part in self.equation().fits[0] if part.horizon)

    def risks(self, table: Table, span: Span, *, se: bool = True) -> Risks:
        if self.no_risks:
            raise DataError(self.no_risks)
        equation = self.equation()
        return direct_risks(equation.link, equation.fits[0], table, span, se=se, why=self.only_at)
