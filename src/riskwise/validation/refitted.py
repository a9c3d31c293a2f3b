"""Judges of risks that were fitted on the same people, for whom influence is not enough."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

import numpy as np

from riskwise.inference.intervals import student_factor
from riskwise.inference.policy import Findings, Key, Known, Omission, Statistic, settle
from riskwise.validation.findings import Panel, Question
from riskwise.validation.judges import Judge
from riskwise.validation.questions import TREAT_ALL

Panels = Callable[[], Iterable[Panel]]  # made afresh for each question, so that none is kept


@dataclass(frozen=True, eq=False)
class Resampled:
    """The mean over repeats of cross-validation, with the spread over reruns under random weights.

    A rerun refits both models in every fold, so its spread holds the chance in the fits as well
    as in the people judged. It is never taken as less than the latter alone: a model's mean risk
    follows the observed risk in every rerun, but would not follow that of new people.
    """

    repeats: Panels
    reruns: Panels

    @cached_property
    def panel(self) -> Panel:
        return next(iter(self.repeats()))

    def answer(self, question: Question) -> Findings:
        found, omissions = average(question, self.repeats())
        if any(finding.se for finding in found):
            values = collect(question, self.reruns())
            found = [_widened(finding, values.get(finding.key, [])) for finding in found]
        return settle([*found, *omissions], self.panel.outcome.freedom)


@dataclass(frozen=True, eq=False)
class Untested:
    """Another judge's answer, less the p-values of differences."""

    judge: Judge

    @property
    def panel(self) -> Panel:
        return self.judge.panel

    def answer(self, question: Question) -> Findings:
        rows, omissions = self.judge.answer(question)
        return Findings(
            [replace(row, p=None) if row.versus and not row.df else row for row in rows], omissions
        )


def collect(question: Question, panels: Iterable[Panel]) -> dict[Key, list[float]]:
    """Each figure's value in each panel that defines it."""
    values = defaultdict(list)
    for panel in panels:
        for found in question(replace(panel, brief=True)):
            if isinstance(found, Statistic):
                values[found.key].append(found.value)
    return values


def average(question: Question, panels: Iterable[Panel]) -> tuple[list[Statistic], list[Omission]]:
    """Each figure's mean, with its mean standard error, if most of the panels define it."""
    firsts: dict[Key, Statistic] = {}
    alike: dict[Key, list[tuple[float, float, float]]] = defaultdict(list)
    omissions: dict[Key, Omission] = {}
    total = 0
    for panel in panels:
        total += 1
        for found in question(panel):
            key = found.key
            if isinstance(found, Omission):
                omissions[key] = found
                continue
            if key not in firsts:
                firsts[key] = found = found.settled(panel.outcome.freedom.of(found.basis))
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
    if found.se is None or len(reruns) < 2 or found.keys.get("model") in (None, TREAT_ALL):
        return found
    # Student's factor allows for the chance in a spread that few reruns measure.
    se = max(found.se(), float(np.std(reruns, ddof=1)) * student_factor(len(reruns) - 1))
    widened = replace(found, se=Known(se))
    if found.bounds:
        own, spread = found.bounds(math.inf), found.scale.interval(found.value, se)
        either = found.scale.clip(min(own[0], spread[0])), max(own[1], spread[1])
        widened = replace(widened, bounds=Known(either))
    return widened
