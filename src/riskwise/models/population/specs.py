"""Relative risks, a population's rates, the sample that links them, and a cohort to check them."""

from dataclasses import dataclass, field
from typing import Annotated

from riskwise.data.sampling.base import Sampling
from riskwise.errors import DataError
from riskwise.models.published.terms import levels_of
from riskwise.specs import (
    Source,
    Spec,
    each,
    exactly_one,
    excludes,
    needs,
    needs_one_of,
    positive,
    probability,
)

_BASELINES = ("attributable_risk", "reference", "case_control", "cases")
_OF_A_SAMPLE = ("count", "from_age", "to_age", "threshold")
_OF_VALIDATION = ("entry", "time", "event", "cause", "censored", "horizon", "groups")


@dataclass(frozen=True, kw_only=True)
class RegistrySpec(Spec):
    coefficients: Source  # or a model
    incidence: Source
    mortality: Source
    covariance: Source = None
    adjusted_for: Annotated[tuple[str, ...], each()] = ()
    age: str | None = None
    by: Annotated[tuple[str, ...], each()] = ()
    levels: Annotated[dict[str, tuple[str, ...]], levels_of] = field(default_factory=dict)

    attributable_risk: Source = None
    reference: Source = None
    case_control: Source = None
    cases: Source = None
    sampling: Sampling  # of the baseline's sample
    case: str | None = None
    age_cut: Annotated[tuple[float, ...], each()] = ()

    from_age: float | None = None
    to_age: float | None = None
    threshold: Annotated[tuple[float, ...], each(probability)] = ()

    horizon: Annotated[float | None, positive] = None
    groups: int = 5

    rules = (
        exactly_one(*_BASELINES),
        *(needs_one_of(name, "case_control") for name in ("case", "matched_set")),
        needs_one_of("age_cut", "case_control", "cases"),
        needs_one_of("weight", "reference", "cases"),
        *(needs_one_of(name, *_BASELINES[1:]) for name in _OF_A_SAMPLE),
        *(needs_one_of(name, "validation") for name in _OF_VALIDATION),
        needs("by", "attributable_risk", why="For another baseline, build each group's model."),
        needs("levels", "by"),
        needs("case_control", "case"),
        needs("validation", "entry", "time", "event"),
        excludes("count", "matched_set", why="Give each person a row."),
    )

    def __post_init__(self) -> None:
        if not 1 <= self.groups <= 100:
            raise DataError(f"--groups must be from 1 to 100, not {self.groups}.")

    @property
    def baseline(self) -> str:
        """Which source gives it."""
        return next(name for name in _BASELINES if getattr(self, name) is not None)

    @property
    def has_cases(self) -> bool:
        return self.case_control is not None or self.cases is not None
