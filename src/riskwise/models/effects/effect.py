"""One predictor's part in one linear predictor."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from riskwise.data.formulas.encoding import Encoding
from riskwise.data.formulas.evaluation import evaluate
from riskwise.data.formulas.expression import Expression
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats, Ints
from riskwise.models.effects.estimates import combinations
from riskwise.models.effects.spread import Spread
from riskwise.models.effects.variables import Product, Variable, columns_at, table_at
from riskwise.models.fittable import Fit
from riskwise.rows import Row

Held = tuple[tuple[Variable, float], ...]  # a value of each predictor that interacts with it

MOST_LINES = 6  # the commonest levels of another predictor, at each of which an effect is given
_POINTS = 121  # on a curve


class Contrast(NamedTuple):
    start: float
    end: float
    held: Held
    row: Row


class Curve(NamedTuple):
    """Against the reference, with one other predictor at `at`, if any is varied."""

    at: float | None
    values: Floats
    rows: list[Row]


@dataclass(frozen=True, eq=False, kw_only=True)
class Effect:
    fit: Fit
    encoding: Encoding
    keys: Mapping[str, Any]  # of its rows
    spread: Spread
    places: Ints  # in the fit, of every coefficient whose term holds it
    products: Sequence[Product]  # what those multiply
    offsets: Sequence[Expression]  # those that hold it
    partners: Sequence[Spread]  # the other columns in those terms
    holds: Mapping[str, Sequence[float]]  # where the user wants them

    @property
    def variable(self) -> Variable:
        return self.spread.variable

    @property
    def reference(self) -> float:
        """The formula's reference level, the lower of two values, or the median."""
        if own := self.encoding.levels.get(self.variable.name):
            return float(self.variable.levels.index(own[0]))
        return min(self.spread.choices, default=self.spread.typical)

    @property
    def usual(self) -> Held:
        return tuple(
            (one.variable, self.holds.get(one.variable.name, [one.typical])[0])
            for one in self.partners
        )

    def contrasts(self, pairs: Sequence[tuple[float, float]]) -> Iterator[Contrast]:
        """At each level of each category that interacts with it, with any others as usual."""
        varied = (held for one in self.partners for _, held in self._varying(one, [one.typical]))
        holdings, variable = list(dict.fromkeys(varied)) or [()], self.variable
        starts, ends = np.array(pairs).T
        each = [list(self._between(starts, ends, held)) for held in holdings]
        for (start, end), rows in zip(pairs, zip(*each, strict=True), strict=True):
            keys: dict[str, Any] = {"at": end, "versus_at": start}
            if variable.levels:
                keys = {"group": variable.code(end), "versus_group": variable.code(start)}
            for held, row in zip(holdings, rows, strict=True):
                where = ", ".join(f"{one.name}={one.code(value)}" for one, value in held)
                yield Contrast(start, end, held, replace(row, held=where or None, **keys))

    def usual_contrasts(self) -> list[Contrast]:
        """Each level against the reference, or across the quartiles.

        Where those are equal, or lie on one step of the formula, a wider range takes their place.
        """
        spread, choices = self.spread, sorted(set(self.spread.choices) - {self.reference})
        tried = [[(self.reference, value) for value in choices]]
        if not choices:
            tried = [[ends] for ends in (spread.quartiles, spread.ends, self.variable.range)]
        found: list[Contrast] = []
        for pairs in tried:
            try:
                found = list(self.contrasts(pairs))
            except DataError as error:  # the formula is undefined for such a person
                if any(variable.name in self.holds for variable, _ in self.usual):
                    raise DataError("--hold: the formula is undefined at those values.") from error
                continue
            if any(one.row.estimate or one.row.se for one in found) or self.is_zero:
                break
        return found

    @property
    def is_zero(self) -> bool:
        return not (self.fit.coefficients[self.places].any() or self.offsets)

    def curves(self, partner: Spread | None = None) -> list[Curve]:
        """One for each level or quartile of `partner`. None where the formula is undefined."""
        spread, curves = self.spread, []
        values = np.sort(spread.choices) if spread.choices else np.linspace(*spread.ends, _POINTS)
        values = np.union1d(values, [self.reference])
        lines: Sequence[tuple[float | None, Held]] = [(None, self.usual)]
        if partner:
            outer = partner.quartiles if len(set(partner.quartiles)) > 1 else partner.ends
            lines = self._varying(partner, [*outer, partner.typical])
        for at, held in lines:
            try:
                rows = list(self._between(np.full(values.size, self.reference), values, held))
            except DataError:
                continue
            curves.append(Curve(at, values, rows))
        return curves

    def _varying(self, partner: Spread, numbers: Sequence[float]) -> list[tuple[float, Held]]:
        variable, usual = partner.variable, dict(self.usual)
        values = self.holds.get(variable.name) or partner.choices[:MOST_LINES] or numbers
        return [(at, tuple((usual | {variable: at}).items())) for at in sorted(set(values))]

    def _between(self, starts: Floats, ends: Floats, held: Held) -> Iterator[Row]:
        table = table_at({self.variable: np.append(starts, ends), **dict(held)})
        x = columns_at(self.encoding, self.products, table)
        offset = sum((evaluate(value, table) for value in self.offsets), np.zeros(len(table)))
        vectors, shifts = (both[ends.size :] - both[: ends.size] for both in (x, offset))
        return combinations(self.fit, self.places, vectors, shifts, self.keys)
