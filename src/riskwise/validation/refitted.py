"""Figures from cross-validation, with errors that allow for the fits as well as the people judged.

The error in question is the gap between an estimate and how the model that was fitted to everyone
does in new people. Influence, which takes the risks as given, misses one part of its variance: each
person helps to fit the model that judges the others, so their errors are correlated (Bates, Hastie
and Tibshirani 2024). That part is about the variance of the interaction between the weights under
which a model is fitted and those under which it is judged, and is measured as such.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from statistics import fmean
from typing import NamedTuple, TypeVar

import numpy as np

from riskwise.inference.intervals import student_factor
from riskwise.inference.policy import (
    DegreesOfFreedom,
    Findings,
    Key,
    Known,
    Omission,
    Statistic,
    Statistics,
    settle,
)
from riskwise.measures.catalogue import MEASURES
from riskwise.validation.predictions import ByHorizon, Predictions
from riskwise.validation.replicates import Compute, Replicates

T = TypeVar("T")
_ALONG_THE_CURVE = ("calibrated_log_odds", "calibration_bend")


class Repeat(NamedTuple):
    """One cross-validation. See `alignment` for its risks on the scale of the final model."""

    predictions: Predictions
    scaled: ByHorizon


class Rerun(NamedTuple):
    """A refit's risks, judged under random weights that it did not see, and their controls."""

    both: Predictions
    refit_alone: Predictions
    weights_alone: Predictions


@dataclass(frozen=True, eq=False, kw_only=True)
class CrossValidated(Replicates):
    """Predictions are made afresh for each use, so that none is kept."""

    repeats: Callable[[], Iterable[Repeat]]
    reruns: Callable[[], Iterable[Rerun]]

    def combine(
        self, compute: Compute[Predictions], freedom: DegreesOfFreedom, *, refitted: bool = True
    ) -> Findings:
        found, omissions = _average((_of_repeat(compute, one) for one in self.repeats()), freedom)
        if refitted and any(statistic.se for statistic in found):
            gaps = collect(_interactions(compute, one) for one in self.reruns())
            found = [_widened(one, _spread(gaps.get(one.key, [])), math.hypot) for one in found]
        return settle([*found, *omissions], freedom)


def _of_repeat(compute: Compute[Predictions], repeat: Repeat) -> Statistics:
    """How spread out risks are is judged on the final model's scale."""
    scaled: dict[Key, Statistic | Omission] = {}
    for found in compute(repeat.predictions):
        if _is_of_spread(found) and not scaled:
            others = compute(replace(repeat.predictions, aligned=repeat.scaled))
            scaled = {other.key: other for other in others if _is_of_spread(other)}
        yield scaled.get(found.key, found)


def _is_of_spread(found: Statistic | Omission) -> bool:
    if entry := MEASURES.get(found.measure):
        return entry.topic == "calibration" and entry.between_people
    return found.measure in _ALONG_THE_CURVE


def _interactions(compute: Compute[Predictions], rerun: Rerun) -> Iterator[Statistic]:
    """But for a constant, which changes no variance."""
    both, refit, weights = (collect([compute(one)]) for one in rerun)
    for measure, *keys in both.keys() & refit.keys() & weights.keys():
        key = measure, *keys
        yield Statistic(measure, dict(keys), both[key][0] - refit[key][0] - weights[key][0])


def with_refitting(
    compute: Compute[T], repeats: Iterable[T], reruns: Iterable[T], freedom: DegreesOfFreedom
) -> Findings:
    """For figures in sample: their error is their spread over `reruns` under random weights, and
    is never taken as less than that which their influence gives.
    """
    found, omissions = _average(map(compute, repeats), freedom)
    values = collect(map(compute, reruns))
    found = [_widened(one, _spread(values.get(one.key, [])), max) for one in found]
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


def _spread(values: list[float]) -> float:
    """Student's factor allows for the chance in a spread that few reruns measure."""
    return float(np.std(values, ddof=1)) * student_factor(len(values) - 1) if values[1:] else 0.0


def _widened(found: Statistic, spread: float, join: Callable[[float, float], float]) -> Statistic:
    if found.se is None or not spread:
        return found
    se = join(found.se(), spread)
    widened = replace(found, se=Known(se))
    if found.bounds:
        own, plain = found.bounds(math.inf), found.scale.interval(found.value, se)
        either = found.scale.clip(min(own[0], plain[0])), max(own[1], plain[1])
        widened = replace(widened, bounds=Known(either))
    return widened
