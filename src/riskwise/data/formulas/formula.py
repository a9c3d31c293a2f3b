"""Model formulas. The parser knows a fixed list of functions, and never runs the text as code."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Literal, TypeVar

from riskwise.data import limits
from riskwise.data.formulas.expression import (
    FUNCTIONS,
    Expression,
    Node,
    Parser,
    Quoted,
    check_arithmetic,
    columns_in,
    numbers_in,
    spelt,
    texts_in,
)
from riskwise.errors import DataError

_Part = TypeVar("_Part")
_CATEGORIES = ("factor", "C")
_SPECIALS = (*_CATEGORIES, "rcs", "strata", "offset")


@dataclass(frozen=True)
class Factor:
    """One variable of a term. A `plain` column is a number or a category, as its data say."""

    name: str
    kind: Literal["plain", "number", "category", "spline"]
    value: Expression
    knots: int | tuple[float, ...] = ()

    @cached_property
    def columns(self) -> tuple[str, ...]:
        return columns_in(self.value)

    @property
    def numbers(self) -> tuple[str, ...]:
        """Its columns, but for those that are only compared with text."""
        return numbers_in(self.value)


Term = tuple[Factor, ...]


@dataclass(frozen=True)
class Formula:
    text: str
    products: tuple[Term, ...]  # main effects first, then interactions by order
    strata: tuple[str, ...]
    offsets: tuple[Expression, ...]
    references: tuple[tuple[str, str], ...] = ()  # each column and level of factor(x, "level")

    @cached_property
    def terms(self) -> tuple[str, ...]:
        return tuple(":".join(factor.name for factor in term) for term in self.products)

    @cached_property
    def factors(self) -> tuple[Factor, ...]:
        return tuple(dict.fromkeys(factor for term in self.products for factor in term))

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """Every column that it uses, strata and offsets included."""
        used = (*(factor.value for factor in self.factors), *self.strata, *self.offsets)
        return tuple(dict.fromkeys(name for value in used for name in columns_in(value)))

    @cached_property
    def texts(self) -> dict[str, tuple[str, ...]]:
        """By column, the quoted texts with which it is compared."""
        return texts_in((*(factor.value for factor in self.factors), *self.offsets))


@lru_cache(maxsize=256)
def parse_formula(text: str) -> Formula:
    """Terms joined by `+`, `:` and `*`. A leading `~` is allowed; the outcome has its own flags."""
    limits.check_limit("Characters in the formula", len(text), limits.FORMULA_LENGTH)
    terms = _Terms(re.sub(r"^\s*~", "", text)).whole()
    products, strata, offsets, references = [], list[str](), [], dict[str, str]()
    for term in terms:
        calls = [part for part in term if isinstance(part, Node)]
        strata += (name for call in calls if call.head == "strata" for name in _column_names(call))
        for call in (call for call in calls if call.head in _CATEGORIES):
            column, level = _category(call)
            if level is not None and references.setdefault(column, level) != level:
                raise DataError(f"The formula gives {column} two reference levels.")
        if offset := next((call for call in calls if call.head == "offset"), None):
            if len(term) > 1:
                raise DataError(f"{spelt(offset)} cannot be part of an interaction.")
            offsets.append(_arithmetic(offset, _only_argument(offset)))
        elif len(term) > sum(call.head == "strata" for call in calls):
            products.append([factor for part in term for factor in _factors(part)])
    # A column whose strata have slopes of their own is a category throughout.
    crossed = {f.name for term in products for f in term if f.kind == "category"} & set(strata)
    settled = (
        tuple(dict.fromkeys(replace(f, kind="category") if f.name in crossed else f for f in term))
        for term in products
    )
    ordered = tuple(sorted(_distinct(settled), key=len))
    distinct_strata = tuple(dict.fromkeys(strata))
    return Formula(text, ordered, distinct_strata, tuple(offsets), tuple(references.items()))


_Product = tuple[Expression, ...]


class _Terms(Parser):
    """The top level of a formula, where operators combine terms and do no arithmetic."""

    functions = (*FUNCTIONS, *_SPECIALS)
    noun = "formula"
    advice = "Join terms with +, put arithmetic inside I(), and odd names in `backticks`."

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._most = limits.most_terms(len(self._tokens) // 2)

    def whole(self) -> list[_Product]:
        terms = self._added()
        self.expect("")
        return terms

    def _added(self) -> list[_Product]:
        terms = self._crossed()
        while self.accept("+"):
            terms += self._crossed()
            limits.check_limit("Terms in the formula", len(terms), self._most)
        return _distinct(terms)

    def _crossed(self) -> list[_Product]:
        terms = self._interacted()
        while self.accept("*"):
            others = self._interacted()
            terms = _distinct([*terms, *others, *self._products(terms, others)])
            limits.check_limit("Terms in the formula", len(terms), self._most)
        return terms

    def _interacted(self) -> list[_Product]:
        terms = self._single()
        while self.accept(":"):
            terms = _distinct(self._products(terms, self._single()))
        return terms

    def _single(self) -> list[_Product]:
        if self.accept("("):
            with self.nested():
                terms = self._added()
            self.expect(")")
            return terms
        if self.accept("1"):
            return [()]
        return [(self.named(),)]

    def _products(self, left: list[_Product], right: list[_Product]) -> Iterator[_Product]:
        limits.check_limit("Terms in the formula", len(left) * len(right), self._most)
        return (tuple(dict.fromkeys(a + b)) for a in left for b in right)

    def _advice(self, token: str) -> str:
        return {
            "": "It ends too soon; a formula with no predictors is 1.",
            "~": "Give only the predictors: the outcome is named by --event.",
            "^": "Write a power as I(age^2).",
            "0": "The intercept cannot be removed.",
        }.get(token) or super()._advice(token)


def _distinct(terms: Iterable[tuple[_Part, ...]]) -> list[tuple[_Part, ...]]:
    first: dict[frozenset[_Part], tuple[_Part, ...]] = {}
    for term in terms:
        first.setdefault(frozenset(term), term)
    return list(first.values())


def _factors(part: Expression) -> list[Factor]:
    if not isinstance(part, Node):
        return [Factor(str(part), "plain", part)]
    if part.head in (*_CATEGORIES, "strata"):
        columns = _column_names(part) if part.head == "strata" else [_category(part)[0]]
        return [Factor(column, "category", column) for column in columns]
    if part.head == "rcs":
        value = _arithmetic(part, part.arguments[0])
        return [Factor(f"rcs({spelt(value)})", "spline", value, _knots(part))]
    return [Factor(spelt(part), "number", _arithmetic(part, part))]


def _category(call: Node) -> tuple[str, str | None]:
    """The column, and any reference level."""
    match call.arguments:
        case (str(column),):
            return column, None
        case (str(column), Quoted(level)):
            return column, level
        case (str(column), float(code)):
            return column, spelt(code)
    raise DataError(
        f"{spelt(call)}: {call.head}() takes the name of a column, and then any reference level "
        'in quotation marks, as in factor(race, "white").'
    )


def _knots(call: Node) -> int | tuple[float, ...]:
    match call.arguments[1:]:
        case ():
            return 5
        case (float(count),) if count.is_integer() and 3 <= count <= limits.KNOTS:
            return int(count)
        case (Node("[", places),) if all(isinstance(place, float) for place in places):
            knots = tuple(sorted({place for place in places if isinstance(place, float)}))
            if 3 <= len(knots) == len(places) <= limits.KNOTS:
                return knots
    raise DataError(
        f"{spelt(call)} needs from 3 to {limits.KNOTS} distinct knots. "
        "Write rcs(age, 4), or rcs(age, [40, 55, 70])."
    )


def _only_argument(call: Node) -> Expression:
    if len(call.arguments) != 1:
        raise DataError(f"{spelt(call)}: {call.head}() takes one argument.")
    return call.arguments[0]


def _column_names(call: Node) -> list[str]:
    names = [argument for argument in call.arguments if isinstance(argument, str)]
    if len(names) < len(call.arguments):
        raise DataError(f"{spelt(call)}: {call.head}() takes the name of a column.")
    return names


def _arithmetic(call: Node, value: Expression) -> Expression:
    """`value`, once it is known to be plain arithmetic on at least one column."""
    if not columns_in(value):
        raise DataError(f"{spelt(call)} uses no column.")
    check_arithmetic(call, value)
    return value
