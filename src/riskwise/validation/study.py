"""The assessments that one command made, and what a reader must know about their setting."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from riskwise.data.characteristics import Characteristics
from riskwise.data.flow import Flow
from riskwise.rows import Row
from riskwise.validation.assessment import Assessment

KAPLAN_MEIER = "kaplan-meier"  # the variant that is not adjusted, beside main rows that are


@dataclass(frozen=True, kw_only=True)
class Setting:
    event: str  # the column
    causes: tuple[str, ...]  # its code of interest, then any competing codes
    time: str | None  # the column; None for a binary outcome
    entry: str | None = None
    time_unit: str | None = None  # known only where follow-up came from dates
    sampling: str | None = None  # such as "a case-cohort sample"; None for a plain cohort
    censoring: str | None = None  # the user's formula
    grouping: Literal["by", "centre"] | None = None
    grouped_by: str | None = None  # the column
    imputations: int = 0
    # Where the models are ordinal scores and not risks: the categories, lowest first.
    categories: tuple[str, ...] = ()

    @property
    def why_adjusted(self) -> str:
        if self.censoring:
            return f"Censoring is taken to depend on `{self.censoring}`"
        return "Censoring depends on predicted risk here"


@dataclass(frozen=True, eq=False, kw_only=True)
class Study:
    setting: Setting
    flow: Flow
    assessments: tuple[Assessment, ...]
    across_groups: tuple[Row, ...] = ()  # differences between groups, or centres pooled
    no_verdict: str | None = None  # the reason, where none can be given
    unproven: str | None = None  # a nested model whose added terms the test does not support
    apparent: frozenset[str] = frozenset()  # the models that were fitted to these very people
    # By horizon, where those left out for gaps had clearly another risk: theirs, and the rest's.
    selection: Mapping[float | None, tuple[float, float]] = field(default_factory=dict)
    characteristics: Callable[[], Characteristics] | None = None  # where predictors are known

    @cached_property
    def _by_key(self) -> dict[tuple[float | None, str | None, str | None], Assessment]:
        return {(part.horizon, part.group, part.variant): part for part in self.assessments}

    @property
    def horizons(self) -> tuple[float | None, ...]:
        return tuple(dict.fromkeys(part.horizon for part in self.assessments))

    @property
    def groups(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(p.group for p in self.assessments if p.group is not None))

    def find(
        self, horizon: float | None, group: str | None = None, variant: str | None = None
    ) -> Assessment | None:
        return self._by_key.get((horizon, group, variant))

    def best(self, horizon: float | None, group: str | None = None) -> Assessment:
        """The one that gives the main rows."""
        found = self.find(horizon, group)
        assert found is not None
        return found

    def rows(self) -> Iterator[Row]:
        for part in self.assessments:
            yield from part.labelled_rows()
        yield from self.across_groups
