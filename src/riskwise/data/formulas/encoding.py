"""From a formula and a table to a matrix, in the same way at the fit and ever after."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce

import numpy as np

from riskwise.data import limits
from riskwise.data.categories import place_of, places_among
from riskwise.data.column import Column, says_truth
from riskwise.data.formulas.evaluation import absent_texts, evaluate
from riskwise.data.formulas.expression import CHAIN, Node, numbers_in, parts_in, spelt
from riskwise.data.formulas.formula import Factor, Formula, parse_formula
from riskwise.data.formulas.knots import default_knots
from riskwise.data.formulas.levels import check_texts, combinations_of, places_in
from riskwise.data.formulas.readings import Reading, read_as
from riskwise.data.formulas.redundancy import absorbed, redundant
from riskwise.data.gaps import WORD, advice, is_mark
from riskwise.data.table import Levels, Table
from riskwise.errors import DataError
from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.inference.splines import spline_basis
from riskwise.words import some

_LARGEST = 1e30  # so that cubes and products stay finite


@dataclass(frozen=True)
class Encoding:
    """What the fit's data said about the formula's columns. It holds no rows of them."""

    formula: str
    levels: dict[str, tuple[str, ...]]  # of each category; the first is the reference
    knots: dict[str, tuple[float, ...]]  # of each spline
    ranges: dict[str, tuple[float, float]]  # of each numeric column
    stratum_levels: tuple[tuple[str, ...], ...] = ()  # each stratum's level of each strata() column
    readings: dict[str, Reading] = field(default_factory=dict)  # of each column; none in format 1
    omitted: tuple[str, ...] = ()  # the terms' columns that others, or the strata, already hold
    # The levels of each column that is compared with text; none, if they are not known.
    compared: dict[str, tuple[str, ...]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """Refuse one that does not fit its formula, as in a model file that was edited."""
        parsed = self.parsed
        splines = [factor for factor in parsed.factors if factor.kind == "spline"]
        knots = [self.knots.get(factor.name, ()) for factor in splines]
        if not (
            all(f.name in self.levels for f in parsed.factors if f.kind == "category")
            and all(len(k) >= 3 and all(a < b for a, b in itertools.pairwise(k)) for k in knots)
            and self.ranges.keys() <= set(parsed.columns)
            and all(len(ends) == 2 for ends in self.ranges.values())
            and self.compared.keys() == parsed.texts.keys()
            and all(len(stratum) == len(parsed.strata) for stratum in self.stratum_levels)
            and bool(parsed.strata) == bool(self.stratum_levels)
        ):
            raise DataError(
                f"The levels and knots do not match the formula {self.formula[:200]!r}."
            )
        width = sum(math.prod(len(self._suffixes(*part)) for part in term) for term in self._plan)
        most = limits.most_terms(len(parsed.columns))
        limits.check_limit("Coefficients of the formula", width, most)

    @cached_property
    def parsed(self) -> Formula:
        return parse_formula(self.formula)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.parsed.columns

    @property
    def categorical(self) -> tuple[str, ...]:
        """The columns that are never used as numbers."""
        return tuple(name for name in self.columns if name not in self.ranges)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """One for each column of the matrix: `age`, `race[white]`, `rcs(age)'`, `nodes:hormon`."""
        return tuple(name for name, _ in itertools.compress(self._candidates, self._kept))

    @cached_property
    def term_of(self) -> tuple[str, ...]:
        """The formula's term that each column of the matrix belongs to."""
        return tuple(term for _, term in itertools.compress(self._candidates, self._kept))

    @property
    def redundant(self) -> tuple[str, ...]:
        """The terms' columns that would be sums of others in any data."""
        typed = {
            f: replace(f, kind="category") if self._is_category(f) else f
            for f in self.parsed.factors
        }
        plan = [[(typed[f], skip) for f, skip in term] for term in self._plan]
        sizes = {typed[f]: len(self._suffixes(f, 0)) for f in typed}
        flags = redundant(plan, sizes, self.parsed.strata)
        return tuple(itertools.compress((name for name, _ in self._candidates), flags))

    @property
    def notes(self) -> tuple[str, ...]:
        """What the user should know of how the formula was read."""
        kept = set(self.term_of)
        dropped = (
            f"{term!r} is left out, as the strata already hold its effect."
            for term in self.parsed.terms
            if term not in kept
        )
        unknown = (
            f"In column {name!r}, {level!r} is a category of its own. {advice(name, level)}."
            for name in self.categorical
            for level in self.levels_of(name)
            if is_mark(level, WORD)
        )
        return (*dropped, *unknown)

    def levels_of(self, name: str) -> tuple[str, ...]:
        """A column's levels as a category or as strata. A number has none."""
        if name in self.levels or name not in self.parsed.strata:
            return self.levels.get(name) or self.compared.get(name, ())
        place = self.parsed.strata.index(name)
        return tuple(dict.fromkeys(stratum[place] for stratum in self.stratum_levels))

    @cached_property
    def stratum_names(self) -> tuple[str, ...]:
        """`sex=F, centre=2`, and so on. Without strata there is one, with an empty name."""
        return tuple(
            ", ".join(map("=".join, zip(self.parsed.strata, levels, strict=True)))
            for levels in self.stratum_levels or [()]
        )

    def matrix(self, table: Table) -> Floats:
        """The predictors, without an intercept. A row with a gap holds NaN."""
        shape = len(table), len(self.names)
        limits.check_limit("Rows times coefficients", math.prod(shape), limits.MATRIX_CELLS)
        matrix = np.empty(shape, order="F")
        numbers = self.on_the_fits_scale(table)
        uses = Counter(factor for term in self._plan for factor, _ in term)
        held: dict[Factor, list[Floats]] = {}

        def values(factor: Factor) -> list[Floats]:
            """Held only until its last term, so that a wide table is not copied twice."""
            if factor not in held:
                held[factor] = self._values(factor, table if self._is_category(factor) else numbers)
            uses[factor] -= 1
            return held[factor] if uses[factor] else held.pop(factor)

        products = (
            product
            for term in self._plan
            for product in itertools.product(*(values(f)[skip:] for f, skip in term))
        )
        for place, product in enumerate(itertools.compress(products, self._kept)):
            matrix[:, place] = reduce(np.multiply, product)
        return matrix

    def offset(self, table: Table) -> Floats | None:
        if not self.parsed.offsets:
            return None
        table = self.on_the_fits_scale(table)
        return reduce(np.add, [evaluate(value, table) for value in self.parsed.offsets])

    def on_the_fits_scale(self, table: Table) -> Table:
        """The table with each numeric column as the fit read it: Yes as 1 whatever its code."""
        if not self.readings:
            self._refuse_chains()
        for name, levels in self.compared.items():
            if levels:
                places_in(table, name, levels)
            else:
                list(absent_texts({name: self.parsed.texts[name]}, table))
        read = (
            (k, read_as(self.readings.get(k), ends, table, k)) for k, ends in self.ranges.items()
        )
        changed = {name: Column(values) for name, values in read if values is not None}
        return replace(table, columns={**table.columns, **changed}) if changed else table

    def strata(self, table: Table) -> Ints:
        """Each row's place in `stratum_names`; -1 at a gap."""
        names = self.parsed.strata
        if not names:
            return np.zeros(len(table), dtype=np.intp)
        problem = f"is in a stratum that the fit never saw. It had {some(self.stratum_names)}"
        levels, places = [self.levels_of(name) for name in names], []
        for name, own in zip(names, levels, strict=True):
            places.append((places_among(table.columns[name], own), own))
            table.refuse_words(name, places[-1][0] == -2, problem)
        rows, combinations = combinations_of(places)
        known = {levels: place for place, levels in enumerate(self.stratum_levels)}
        strata = np.array([*(known.get(one, -2) for one in combinations), -1], np.intp)[rows]
        table.refuse(names[0], strata == -2, problem)
        return strata

    def outside_range(self, table: Table) -> dict[str, Bools]:
        """For each numeric column, the rows beyond what the fit saw."""
        table = self.on_the_fits_scale(table)
        return {
            name: (table.numbers(name) < low) | (table.numbers(name) > high)
            for name, (low, high) in self.ranges.items()
        }

    @cached_property
    def _plan(self) -> list[list[tuple[Factor, int]]]:
        """Each term's factors, with how many of their columns to skip: a reference level, or none.

        As in R, a category keeps every level in a term whose other part is not in the model.
        """
        present = {frozenset(term) for term in self.parsed.products} | {frozenset[Factor]()}
        return [
            [(f, int(self._is_category(f) and frozenset(term) - {f} in present)) for f in term]
            for term in self.parsed.products
        ]

    @cached_property
    def _candidates(self) -> list[tuple[str, str]]:
        """The name and the term of each column, before any is omitted."""
        terms = zip(self.parsed.terms, self._plan, strict=True)
        return [(column, name) for name, term in terms for column in self._names(term)]

    @cached_property
    def _kept(self) -> list[bool]:
        omitted = set(self.omitted)
        return [name not in omitted for name, _ in self._candidates]

    def _refuse_chains(self) -> None:
        """Format 1 was fitted to another term than the one it names, so neither risk is right."""
        values = (*(factor.value for factor in self.parsed.factors), *self.parsed.offsets)
        for part in (part for value in values for part in parts_in(value)):
            if isinstance(part, Node) and part.head == CHAIN:
                raise DataError(
                    f"This model was made by riskwise 0.1.0, which did not read {spelt(part)} as "
                    "a range, so its risks are wrong. Make it again, with the same formula."
                )

    def _is_category(self, factor: Factor) -> bool:
        return factor.kind in ("plain", "category") and factor.name in self.levels

    def _suffixes(self, factor: Factor, skip: int) -> list[str]:
        if self._is_category(factor):
            return [f"[{level}]" for level in self.levels[factor.name][skip:]]
        if factor.kind == "spline":
            return ["'" * order for order in range(len(self.knots[factor.name]) - 1)]
        return [""]

    def _names(self, term: list[tuple[Factor, int]]) -> Iterator[str]:
        parts = ([f.name + suffix for suffix in self._suffixes(f, skip)] for f, skip in term)
        return map(":".join, itertools.product(*parts))

    def _values(self, factor: Factor, table: Table) -> list[Floats]:
        if self._is_category(factor):
            levels = self.levels[factor.name]
            codes = places_in(table, factor.name, levels)
            return [np.where(codes < 0, np.nan, codes == level) for level in range(len(levels))]
        values = evaluate(factor.value, table)
        column = table.columns[factor.columns[0]]
        if not (values is column.values and max(map(abs, column.extent)) <= _LARGEST):
            too_large = np.abs(values) > _LARGEST
            table.refuse(factor.columns[0], too_large, f"makes {factor.name} too large")
        if factor.kind == "spline":
            return list(spline_basis(values, np.array(self.knots[factor.name])).T)
        return [values]


def levels_in(encodings: Iterable[Encoding]) -> Levels:
    """What `read_table` needs to read new data as these encodings' data were read."""
    found: dict[str, tuple[str, ...]] = {}
    for encoding in encodings:
        for name in encoding.columns:
            found[name] = (*found.get(name, ()), *encoding.levels_of(name))
    return found


def with_reference(formula: Formula, name: str, levels: tuple[str, ...]) -> tuple[str, ...]:
    """The levels, with first any that `factor(x, "level")` names."""
    wanted = dict(formula.references).get(name)
    if wanted is None:
        return levels
    place = place_of(wanted, levels)
    if place < 0:
        raise DataError(f"Column {name!r} has no level {wanted!r}. It has {some(levels)}.")
    return (levels[place], *levels[:place], *levels[place + 1 :])


def learn_encoding(formula: Formula, table: Table, weight: Floats) -> Encoding:
    """Decide what each column means, and find the levels, knots and ranges of complete rows."""
    levels, knots, numeric = {}, dict[str, tuple[float, ...]](), list[str]()
    for factor in formula.factors:
        if factor.kind == "category" or (factor.kind == "plain" and _is_category(table, factor)):
            found = table.categories(factor.name).levels
            levels[factor.name] = with_reference(formula, factor.name, found)
            if len(levels[factor.name]) < 2:
                raise DataError(
                    f"Column {factor.name!r} is constant: it holds only "
                    f"{some(levels[factor.name])}. Leave it out of the formula."
                )
            continue
        numeric += factor.numbers
        if factor.kind == "spline":
            if factor.name in knots:
                raise DataError(f"The formula gives {factor.name} two sets of knots.")
            knots[factor.name] = (
                default_knots(factor.name, evaluate(factor.value, table), weight, factor.knots)
                if isinstance(factor.knots, int)
                else factor.knots
            )
    categories = {factor.name for factor in formula.factors if factor.kind == "category"}
    for name in (factor.name for factor in formula.factors if factor.kind == "plain"):
        if name in categories:
            raise DataError(f"The formula has both {name} and factor({name}). Use one throughout.")
    numeric += [name for offset in formula.offsets for name in numbers_in(offset)]
    ranges = {name: _range(table, name) for name in numeric}
    readings = {
        name: Reading.of_numbers(table, name) if name in ranges else Reading("category")
        for name in formula.columns
    }
    stratum, strata = combinations_of(map(table.categories, formula.strata))
    compared = {name: table.categories(name).levels for name in formula.texts}
    check_texts(formula, compared, ranges)
    encoding = Encoding(formula.text, levels, knots, ranges, strata, readings, compared=compared)
    held = set()  # by the strata
    for term in (term for term in formula.products if strata and len(term) == 1):
        (factor,) = term
        is_category = encoding._is_category(factor)
        values = table.columns[factor.name].values if is_category else evaluate(factor.value, table)
        if absorbed(values, stratum):
            held.add(factor.name)
    omitted = [*encoding.redundant, *(name for name, of in encoding._candidates if of in held)]
    return replace(encoding, omitted=tuple(dict.fromkeys(omitted))) if omitted else encoding


def _is_category(table: Table, factor: Factor) -> bool:
    """Text is a category, and so are codes that all have labels, unless they are No and Yes."""
    name = factor.name
    column = table.columns[name]
    if column.kind == "text":
        return not table.is_numeric(name)
    if not column.labels or all(itertools.starmap(says_truth, column.labels.items())):
        return False
    labelled = np.isin(column.values, list(column.labels))
    if (labelled | table.gaps(name)).all():
        return True
    table.refuse(
        name,
        labelled,
        "has a value label, though other values have none. Write "
        f"factor({name}) for categories or I({name}) for numbers, or declare the code missing",
    )
    return False


def _range(table: Table, name: str) -> tuple[float, float]:
    values, column = table.numbers(name), table.columns[name]
    if values is column.values and column.is_complete:
        return column.extent
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    return float(low), float(high)
