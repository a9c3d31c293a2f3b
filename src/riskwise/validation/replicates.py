"""The sets of predictions over which a study's figures are taken, and how they are combined.

Influence treats the risks as given. These add what it leaves out: imputation, or refitting.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from statistics import fmean
from typing import TypeVar

import numpy as np

from riskwise.inference.intervals import student_factor
from riskwise.inference.policy import (
    DegreesOfFreedom,
    Findings,
    Key,
    Known,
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

    def combine(
        self, compute: Compute[Predictions], freedom: DegreesOfFreedom, *, refitted: bool = True
    ) -> Findings:
        """Figures that only describe the sample are not `refitted`."""
        return settle(tracked(compute(self.typical), "Measuring"), freedom)

    @property
    def imputations(self) -> int:
        return 0


@dataclass(frozen=True, eq=False, kw_only=True)
class Imputed(Replicates):
    """Rubin's rules over the imputations, of which `typical` is the first."""

    others: Sequence[Predictions]

    def combine(
        self, compute: Compute[Predictions], freedom: DegreesOfFreedom, *, refitted: bool = True
    ) -> Findings:
        every = tracked((self.typical, *self.others), "Imputations")
        people = self.typical.cohort.design.people
        return pool_imputations(
            map(compute, every), replace(freedom, clusters=min(freedom.clusters, people - 1))
        )

    @property
    def imputations(self) -> int:
        return 1 + len(self.others)


@dataclass(frozen=True, eq=False, kw_only=True)
class CrossValidated(Replicates):
    """Predictions are made afresh for each use, so that none is kept."""

    repeats: Callable[[], Iterable[Predictions]]  # of cross-validation, besides the typical one
    reruns: Callable[[], Iterable[Predictions]]  # of it under random weights

    def combine(
        self, compute: Compute[Predictions], freedom: DegreesOfFreedom, *, refitted: bool = True
    ) -> Findings:
        repeats = chain([self.typical], self.repeats())
        return with_refitting(compute, repeats, self.reruns() if refitted else (), freedom)


def with_refitting(
    compute: Compute[T], repeats: Iterable[T], reruns: Iterable[T], freedom: DegreesOfFreedom
) -> Findings:
    """The mean over repeats, with the spread over reruns under random weights.

    A rerun refits every model in every fold, so its spread holds the chance in the fits as well
    as in the people judged. It is never taken as less than the latter alone: a model's mean risk
    follows the observed risk in every rerun, but would not follow that of new people.
    """
    found, omissions = _average(map(compute, repeats), freedom)
    if any(statistic.se for statistic in found):
        values = collect(map(compute, reruns))
        found = [_widened(statistic, values.get(statistic.key, [])) for statistic in found]
    return settle([*found, *omissions], freedom)


def collect(replicates: Iterable[Iterable[Statistic | Omission]]) -> dict[Key, list[float]]:
    """Each figure's value in each replicate that defines it."""
    values = defaultdict(list)
    for found in chain.from_iterable(replicates):
        if isinstance(found, Statistic):
            values[found.key].append(found.value)
    return values


def _average(
    replicates: Iterable[Iterable[Statistic | Omission]], freedom: DegreesOfFreedom
) -> tuple[list[Statistic], list[Omission]]:
    """Each figure's mean, with its mean standard error, if most of the replicates define it."""
    firsts: dict[Key, Statistic] = {}
    alike: dict[Key, list[tuple[float, float, float]]] = defaultdict(list)
    omissions: dict[Key, Omission] = {}
    total = 0
    for statistics in replicates:
        total += 1
        for found in statistics:
            key = found.key
            if isinstance(found, Omission):
                omissions[key] = found
                continue
            if key not in firsts:
                firsts[key] = found = found.settled(freedom.of(found.basis))
            alike[key].append((found.value, found.step, found.se() if found.se else 0.0))
    means = {k: _mean(firsts[k], group) for k, group in alike.items() if 2 * len(group) > total}
    return [*means.values()], [omission for key, omission in omissions.items() if key not in means]


def _mean(first: Statistic, alike: list[tuple[float, float, float]]) -> Statistic:
    value, step, se = map(fmean, zip(*alike, strict=True))
    mean = replace(first, value=value, step=step, se=first.se and Known(se))
    if first.bounds:
        lower, upper = first.bounds(math.inf)
        at_floor = lower <= first.scale.low
        moved = lower if at_floor else lower + value - first.value, upper + value - first.value
        mean = replace(mean, bounds=Known(moved))
    return mean


def _widened(found: Statistic, reruns: list[float]) -> Statistic:
    if found.se is None or len(reruns) < 2:
        return found
    # Student's factor allows for the chance in a spread that few reruns measure.
    se = max(found.se(), float(np.std(reruns, ddof=1)) * student_factor(len(reruns) - 1))
    widened = replace(found, se=Known(se))
    if found.bounds:
        own, spread = found.bounds(math.inf), found.scale.interval(found.value, se)
        either = found.scale.clip(min(own[0], spread[0])), max(own[1], spread[1])
        widened = replace(widened, bounds=Known(either))
    return widened
