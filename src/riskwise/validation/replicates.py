"""The sets of predictions over which a study's figures are taken, and how they are combined.

Influence treats the risks as given. These add what it leaves out: imputation here, and
refitting in `refitted`.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from riskwise.inference.policy import (
    DegreesOfFreedom,
    Findings,
    Omission,
    Statistic,
    settle,
)
from riskwise.inference.pooling import pool_imputations
from riskwise.runtime.progress import tracked
from riskwise.validation.predictions import Predictions

T = TypeVar("T")
Compute = Callable[[T], Iterable[Statistic | Omission]]


@dataclass(frozen=True, eq=False, kw_only=True)
class Replicates:
    """One set of risks, which were not fitted to these people."""

    typical: Predictions
    apparent: frozenset[str] = frozenset()  # the models for which that is not so
    tests_differences: bool = True  # nested models get one test, and no other
    methods: tuple[str, ...] = ()  # sentences on how gaps in the predictors were met

    def combine(
        self, compute: Compute[Predictions], freedom: DegreesOfFreedom, *, refitted: bool = True
    ) -> Findings:
        """Figures that only describe the sample are not `refitted`."""
        return settle(tracked(compute(self.typical), "Measuring"), freedom)

    @property
    def imputations(self) -> int:
        return 0

    @property
    def each(self) -> tuple[Predictions, ...]:
        """Those of each imputation."""
        return (self.typical,)


@dataclass(frozen=True, eq=False, kw_only=True)
class Imputed(Replicates):
    """Rubin's rules over the imputations, of which `typical` is the first."""

    others: Sequence[Predictions]

    def combine(
        self, compute: Compute[Predictions], freedom: DegreesOfFreedom, *, refitted: bool = True
    ) -> Findings:
        every = tracked(self.each, "Imputations")
        people = self.typical.cohort.design.people
        return pool_imputations(
            map(compute, every), replace(freedom, clusters=min(freedom.clusters, people - 1))
        )

    @property
    def imputations(self) -> int:
        return 1 + len(self.others)

    @property
    def each(self) -> tuple[Predictions, ...]:
        return self.typical, *self.others


def over_imputations(each: Sequence[Predictions], **about: Any) -> Replicates:
    """Of one set of predictions, or of each imputation's."""
    first, *others = each
    return (
        Imputed(typical=first, others=others, **about)
        if others
        else Replicates(typical=first, **about)
    )
