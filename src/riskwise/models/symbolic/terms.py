"""A formula's terms, written out."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from riskwise.data.formulas.encoding import Encoding
from riskwise.data.formulas.expression import (
    CHAIN,
    Expression,
    Node,
    Quoted,
    comparison_with_text,
)
from riskwise.data.formulas.formula import Factor
from riskwise.models.symbolic.tree import CHECKED, Expr, call, case, held, of, product, total

_BASES = {"log": math.e, "log2": 2, "log10": 10}


class Names(NamedTuple):
    """What a formula's names stand for."""

    number: Callable[[str], Expr]
    has: Callable[[str, str], Expr]  # whether a column has a level
    text: Callable[[str], Expr] | None = None  # the place of a level that is given as a result


def translated(value: Expression, names: Names) -> Expr:
    if isinstance(value, str):
        return names.number(value)
    if isinstance(value, Quoted):
        assert names.text is not None
        return names.text(value.text)
    if not isinstance(value, Node):
        return of(value)
    if pair := comparison_with_text(value):
        return names.has(*pair) if value.head == "==" else 1 - names.has(*pair)
    parts = [translated(argument, names) for argument in value.arguments]
    match value.head, parts:
        case "I", [x]:
            return x
        case "-", [x]:
            return -x
        case "-", [x, y]:
            return x - y
        case "+", _:
            return total(parts)
        case "sqrt", [x]:
            return call("power", x, 0.5, value=CHECKED)
        case "ifelse", [test, yes, no]:
            # Held, since databases limit how deeply choices may be nested.
            return held(case([(call("!=", test, 0), yes), (call("==", test, 0), no)]))
        case head, _ if head in ("*", CHAIN):
            return product(parts)
        case head, [x] if head in _BASES:
            return call("log", x, value=CHECKED) / math.log(_BASES[head])
        case head, _ if head in ("min", "max"):
            return reduce(lambda x, y: call(head, x, y), parts)
    return call("power" if value.head == "^" else value.head, *parts, value=CHECKED)


def spline_pieces(name: str, x: Expr, knots: Sequence[float]) -> Iterator[Expr]:
    """The columns of `splines.spline_basis`."""
    *inner, penultimate, last = knots
    cubes = {knot: call("max", x - knot, 0) ** 3 for knot in knots}
    yield x
    for order, knot in enumerate(inner, start=1):
        weights = (1, (knot - last) / (last - penultimate))
        weights_of = zip((knot, penultimate, last), (*weights, -sum(weights)), strict=True)
        piece = total(w * cubes[at] for at, w in weights_of) / (last - knots[0]) ** 2
        yield held(piece, name + "'" * order)


class Terms:
    """The columns of an encoding's matrix. Each is written out only when it is asked for."""

    def __init__(self, encoding: Encoding, names: Names) -> None:
        self.encoding, self.names, self.places = encoding, names, factors_of(encoding)
        self.computed: dict[Expression, Expr] = {}  # the arithmetic that may be undefined
        self._columns: dict[Factor, list[Expr]] = {}

    def __getitem__(self, column: int) -> Expr:
        return product(self._of(factor)[place] for factor, place in self.places[column])

    @property
    def offset(self) -> Expr:
        return total(map(self.arithmetic, self.encoding.parsed.offsets))

    def arithmetic(self, value: Expression) -> Expr:
        if isinstance(value, str):
            return self.names.number(value)
        if value not in self.computed:
            self.computed[value] = held(call("bounded", translated(value, self.names)))
        return self.computed[value]

    def _of(self, factor: Factor) -> list[Expr]:
        if factor not in self._columns:
            if self.encoding._is_category(factor):
                levels = self.encoding.levels[factor.name]
                own = [self.names.has(factor.name, level) for level in levels]
            else:
                own = [self.arithmetic(factor.value)]
            if factor.kind == "spline":
                own = list(spline_pieces(factor.name, own[0], self.encoding.knots[factor.name]))
            self._columns[factor] = own
        return self._columns[factor]


def factors_of(encoding: Encoding) -> list[tuple[tuple[Factor, int], ...]]:
    """For each column of the matrix, its factors, each with the place of its level or piece."""
    products = (
        each
        for term in encoding._plan
        for each in itertools.product(
            *([(f, k) for k in range(skip, len(encoding._suffixes(f, 0)))] for f, skip in term)
        )
    )
    return list(itertools.compress(products, encoding._kept))
