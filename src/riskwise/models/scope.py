"""What a model is for: its unit of time, its follow-up, and the data from which it was made."""

from dataclasses import dataclass, field, replace
from typing import Self

from riskwise.data.codebook import Labels
from riskwise.data.dates import DAYS_IN
from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.data.specs import TimeUnit
from riskwise.errors import DataError
from riskwise.imputation.imputer import Imputer


@dataclass(frozen=True, kw_only=True)
class Digest:
    """One hash of a whole data set, by which it can be known again. It holds no row's own hash."""

    value: str
    people: int
    columns: tuple[str, ...]  # hashed beside the outcome
    read: int  # people, before any were left out
    complete_in: tuple[str, ...] = ()  # other columns, if gaps in them may have left people out
    landmarks: tuple[float, ...] = ()  # at which the data were read


@dataclass(frozen=True, kw_only=True)
class Distribution:
    """Of a linear predictor: also its mean in each of some groups, from low to high."""

    mean: float
    sd: float
    values: tuple[float, ...]
    shares: tuple[float, ...]  # of those groups


@dataclass(frozen=True, kw_only=True)
class Summary:
    """The development data. Each mean and share is weighted, and rests on ten people or more."""

    people: int
    events: int
    means: dict[str, float]
    sds: dict[str, float]
    shares: dict[str, dict[str, float]]  # by column and level
    whole: tuple[str, ...] = ()  # the columns that held only whole numbers
    linear_predictor: Distribution | None = None


@dataclass(frozen=True, kw_only=True)
class Scope:
    """None stands for what is not known."""

    time_unit: TimeUnit | None = None
    late_entry: bool = False  # people entered at times given on the model's own clock
    follow_up: float | None = None  # the latest exit on that clock, rounded up
    digests: tuple[Digest, ...] = ()  # of the development data, and any recalibration data
    summary: Summary | None = None
    outcome: str | None = None  # in words
    labels: Labels = field(default_factory=Labels)  # of the columns that the model reads
    imputer: Imputer | None = None  # for people who lack one of those
    landmarks: tuple[float, ...] = ()  # at which it was fitted; its clock starts afresh at each

    def knowing(self, *digests: Digest) -> Self:
        """With more digests. One of very few people is not kept, as guessing could undo it."""
        kept = (digest for digest in (*self.digests, *digests) if digest.people >= FEWEST_PEOPLE)
        return replace(self, digests=tuple(dict.fromkeys(kept)))

    def per(self, unit: TimeUnit | None) -> float:
        """How many of the model's units of time make one `unit`; 1 unless both are known."""
        if self.landmarks and unit and self.time_unit and unit != self.time_unit:
            raise DataError(
                f"This model's landmarks are in {self.time_unit}. Give all times in "
                f"{self.time_unit}, and not in {unit}."
            )
        return DAYS_IN[unit] / DAYS_IN[self.time_unit] if unit and self.time_unit else 1.0
