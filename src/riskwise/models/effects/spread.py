"""Where a predictor's values lie, in round numbers that are no extreme person's."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.inference.arrays import Floats, Ints, quantiles
from riskwise.models.effects.variables import Variable

TAIL = 0.025  # the least share of people beyond each end of a curve
_ENOUGH = 50_000  # people, drawn at random, who give a quartile to a tenth of its rounding
_QUARTILES = (0.25, 0.5, 0.75)


@dataclass(frozen=True, eq=False)
class Spread:
    variable: Variable
    typical: float  # the median, or the commonest level
    choices: tuple[float, ...] = ()  # all its values, the commonest first, unless it is continuous
    quartiles: tuple[float, float] = (0, 0)
    ends: tuple[float, float] = (0, 0)


class Spreads:
    """Quartiles are weighted. Ends are not, as one extreme person may have a large weight."""

    def __init__(self, cohort: Cohort) -> None:
        self.table, self.weight, self.people = (
            cohort.table,
            cohort.design.weight,
            cohort.design.sampled,
        )
        if cohort.person is not None:
            self.people = self.people / np.bincount(cohort.person)[cohort.person]

    def of(self, variable: Variable) -> Spread:
        if variable.levels:
            codes, levels = self.table.categories(variable.name)
            totals = dict(zip(levels, np.bincount(codes + 1, self.weight)[1:], strict=False))
            return _discrete(variable, {k: totals.get(v, 0) for k, v in enumerate(variable.levels)})
        values, stored = self.table.numbers(variable.name), variable.question.range
        if np.isin(values[:50], stored).any():
            at_ends = [values == end for end in stored]
            if (at_ends[0] | at_ends[1] | np.isnan(values)).all():
                shares = [self.weight @ rows for rows in at_ends]
                return _discrete(variable, dict(zip(variable.range, shares, strict=True)))
        low, first, median, third, high = (self._centiles(variable.name) * variable.scale).tolist()
        width = third - first or high - low or variable.range[1] - variable.range[0] or 1

        def rounded(value: float, how: Callable[[float], Any] = round) -> float:
            """To two digits of the width; or of the value, so that a logarithm stays defined."""
            digits = 1 - math.floor(math.log10(min(width, value) if low > 0 else width))
            return round(float(how(round(value * 10.0**digits, 6))) / 10.0**digits, digits)

        ends = rounded(low, math.ceil), rounded(high, math.floor)
        ends = ends if ends[0] < ends[1] else variable.range
        first, median, third = (
            min(max(rounded(x), ends[0]), ends[1]) for x in (first, median, third)
        )
        return Spread(variable, median, (), (first, third), ends)

    @cached_property
    def _are_alike(self) -> bool:
        return not (np.ptp(self.weight) or np.ptp(self.people))

    def _centiles(self, name: str) -> Floats:
        """An end, the quartiles and the other end, of the values that were seen."""
        gaps = self.table.gaps(name)
        rows = ~gaps if gaps.any() else slice(None)
        values, people = self.table.numbers(name)[rows], self.people[rows]
        if self._are_alike:
            if values.size > 4 * _ENOUGH:
                values = values[_drawn(values.size)]
            tail = _tail(values.size * self.people[0])
            ranks = np.ceil(np.array([tail, *_QUARTILES]) * values.size * (1 - 1e-12))
            ranks = np.append(ranks - 1, values.size - ranks[0]).astype(np.intp)
            return np.sort(values)[ranks]
        tail = _tail(people.sum())
        low, high = quantiles(values, people, [tail, 1 - tail + 1e-9])
        return np.array([low, *quantiles(values, self.weight[rows], _QUARTILES), high])


@lru_cache(maxsize=1)
def _drawn(size: int) -> Ints:
    return np.sort(np.random.default_rng(0).integers(size, size=_ENOUGH))


def _tail(people: float) -> float:
    return min(max(FEWEST_PEOPLE / people, TAIL), _QUARTILES[0])


def _discrete(variable: Variable, totals: dict[float, float]) -> Spread:
    choices = tuple(map(float, sorted(totals, key=lambda value: -totals[value])))
    return Spread(variable, choices[0], choices)
