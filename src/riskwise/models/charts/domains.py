"""The values of each input that a chart covers."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from riskwise.data.formats.header import nearest
from riskwise.data.formulas.evaluation import evaluate
from riskwise.data.formulas.expression import columns_in, parse_expression
from riskwise.data.gaps import as_number
from riskwise.errors import DataError
from riskwise.inference.arrays import Bools, Floats
from riskwise.models.effects.spec import assignment
from riskwise.models.effects.variables import Variable, numeral, table_at
from riskwise.models.handover import Handover
from riskwise.models.symbolic.worksheet import asked_by

_MOST_STEPS = 5000
_WITHIN = np.array([1e-7, 0.25, 0.5, 0.75, 1 - 1e-7])  # where an open interval is sampled


def multiples(low: float, high: float, step: float) -> Floats:
    """From low to high."""
    first, last = math.ceil(round(low / step, 9)), math.floor(round(high / step, 9))
    return np.array([float(f"{k * step:.12g}") for k in range(first, last + 1)])


def round_step(width: float, most: int, steps: Sequence[int] = (1, 2, 5)) -> float:
    """The least round step of which the width holds at most so many."""
    unit = 10.0 ** math.floor(math.log10(width / most))
    return next(k * unit for k in (*steps, 10) if width / (k * unit) <= most * (1 + 1e-9))


def round_grid(low: float, high: float, most: int, steps: Sequence[int] = (1, 2, 5)) -> Floats:
    """Both ends, and round numbers between them."""
    inner = multiples(low, high, round_step(high - low, most, steps)) if high > low else np.zeros(0)
    return np.union1d(inner, [low, high])


@dataclass(frozen=True, eq=False)
class Domain:
    """Named values; or numbers, in steps or else anywhere between those of the grid."""

    variable: Variable
    kind: Literal["named", "steps", "any"]
    grid: Floats
    stated: bool = False  # by the user

    @property
    def name(self) -> str:
        return self.variable.name

    @property
    def middle(self) -> float:
        return float(self.grid[self.grid.size // 2])

    @property
    def pieces(self) -> Floats:
        """Five samples of each grid value and, for any number, of each open interval between."""
        points = np.repeat(self.grid[:, None], _WITHIN.size, axis=1)
        if self.kind != "any":
            return points
        between = self.grid[:-1, None] + np.diff(self.grid)[:, None] * _WITHIN
        return np.insert(points, np.arange(1, self.grid.size), between, axis=0)

    def span(self, first: int, last: int) -> str:
        """Those pieces in words: 40 to <45."""
        spelt, grid = self.variable.spelt, self.grid
        if self.kind == "named" or (first == last and (self.kind == "steps" or first % 2 == 0)):
            return spelt(grid[first // 2 if self.kind == "any" else first])
        if self.kind == "steps":
            return f"{numeral(grid[first])} to {numeral(grid[last])}"
        low, high = numeral(grid[first // 2]), numeral(grid[(last + 1) // 2])
        return f"{'>' * (first % 2)}{low} to {'<' * (last % 2)}{high}"

    def finer(self, where: Bools) -> Self:
        """With round numbers inside those of its intervals."""
        ends = itertools.compress(itertools.pairwise(self.grid.tolist()), where)
        return self.holding(x for a, b in ends for x in round_grid(a, b, 5, (1, 5)).tolist())

    def holding(self, values: Iterable[float]) -> Self:
        """With any of these values that lie inside it."""
        inside = [x for x in values if self.kind == "any" and self.grid[0] < x < self.grid[-1]]
        return replace(self, grid=np.union1d(self.grid, inside))

    def defined(self, works: Callable[[float], bool]) -> Self:
        """A range is rounded outward, perhaps to the 0 of a logarithm. Such an end moves in."""
        if self.stated or self.kind == "named" or not works(self.middle):
            return self
        grid = self.grid
        if self.kind == "any":
            unit = 10.0 ** (math.floor(math.log10(grid[-1] - grid[0])) - 2)
            grid = np.union1d(grid, np.round([grid[0] + unit, grid[-1] - unit], 12))
        low, high = (next(filter(works, order), self.middle) for order in (grid, grid[::-1]))
        inner = self.grid[(self.grid > low) & (self.grid < high)]
        return replace(self, grid=np.union1d(inner, [low, high]))


class Domains:
    """By default the model's own ranges, within whom it is for."""

    def __init__(self, handover: Handover, ranges: Sequence[str]) -> None:
        self.variables = {
            k: Variable(one, handover.labels) for k, one in asked_by(handover).items()
        }
        summary = handover.model.origin.scope.summary
        self.whole = summary.whole if summary else ()
        self.rules = list(map(parse_expression, handover.equation.inputs.eligible))
        self.given: dict[str, list[str]] = {}
        for name, text in (assignment("range", text) for text in ranges):
            if name not in self.variables:
                advice = nearest(name, self.variables)
                raise DataError(f"--range: {name!r} is no input of this model. {advice}")
            self.given.setdefault(name, []).append(text)
        for name in self.given:
            self[name]

    def __getitem__(self, name: str) -> Domain:
        variable = self.variables[name]
        domain = _stated(variable, self.given[name]) if name in self.given else self._own(variable)
        if not (grid := domain.grid[self.eligible(domain)]).size:
            raise DataError(f"--range: the model is for nobody with those values of {name!r}.")
        if domain.kind == "any":
            grid = round_grid(grid[0], grid[-1], 100, (1, 5))
        return replace(domain, grid=grid, kind="named" if grid.size == 1 else domain.kind)

    def eligible(self, domain: Domain) -> Bools:
        """By the rules on this input alone. The open end of a range counts as in it."""
        near = np.array([0, -1e-9, 1e-9] if domain.kind == "any" else [0])
        table = table_at({domain.variable: domain.grid + near[:, None]})
        own = (rule for rule in self.rules if columns_in(rule) == (domain.name,))
        holds = table.without(evaluate(rule, table) == 0 for rule in own)
        return holds.reshape(near.size, -1).sum(axis=0) > 0

    def _own(self, variable: Variable) -> Domain:
        question, (low, high) = variable.question, variable.range
        if variable.levels or question.kind == "yes/no":
            return Domain(variable, "named", np.arange(len(variable.levels) or 2, dtype=np.float64))
        low = max(low, question.possible[0] * variable.scale)
        high = min(high, question.possible[1] * variable.scale)
        if not math.isfinite(high - low):
            raise DataError(
                f"The model holds no range for {variable.name!r}. Say what the chart is to cover, "
                f'as in --range "{variable.name} = 40 to 80".'
            )
        if variable.name in self.whole and not question.percent and high - low <= _MOST_STEPS:
            grid = multiples(low, high, 1)
            worded = grid.size < 20 and all(variable.spelt(x) != numeral(x) for x in grid)
            return Domain(variable, "named" if grid.size <= 2 or worded else "steps", grid)
        return Domain(variable, "any", round_grid(low, high, 1000, (1,)))


def _stated(variable: Variable, texts: Sequence[str]) -> Domain:
    """Single values, or one range with any step."""
    values = [variable.read(text) for text in texts]
    if None not in values:
        return Domain(variable, "named", np.unique(np.array(values, np.float64)), stated=True)
    text = texts[values.index(None)]
    if variable.levels or variable.question.kind == "yes/no":
        raise variable.unread("--range", text)
    ends, by, size = text.partition(" by ")
    low, high = map(variable.read, ends.partition(" to ")[::2])
    step = as_number(size) if by else math.inf
    if texts[1:] or low is None or high is None or not (low < high and step and step > 0):
        raise DataError(
            f"--range: cannot read {text!r}. Give {variable.name!r} one range, from low to high, "
            "as in '40 to 80' or '40 to 80 by 1'."
        )
    if not by:
        return Domain(variable, "any", round_grid(low, high, 1000, (1,)), stated=True)
    if (high - low) / step > _MOST_STEPS:
        raise DataError(f"--range: {text!r} has over {_MOST_STEPS:,} steps. Leave out the step.")
    return Domain(variable, "steps", (low + multiples(0, high - low, step)).round(12), stated=True)
