"""Arithmetic as data. A value that is missing or undefined is a gap, and spreads to what uses it.

Each form of export knows these operations, and nothing of any model:

    number, gap      `value`; no value
    estimate         a number with the sampling error that `value`, an `Estimated`, describes
    input, blank     the answer to the question `value`, a category's by its place; if there is none
    unit             which of that question's units the answer is in
    time             since the start, in a risk that is drawn over time
    held             its argument, worked out once; `value` may name it
    is               whether a category has a level: as ==, with `value` the words for it
    sum, product, /, power, exp, log, abs, min, max, <, <=, >, >=, ==, !=
    decay            exp(-x), for x that is not negative
    bounded          its argument, or a gap if that is beyond `LARGEST`
    known, all       whether its argument is no gap; whether all its arguments hold
    case             test, value, test, value, ..., and the value if no test holds
    se, fixed        its argument's standard error, by the delta method; its argument, with none

Where `value` is `CHECKED`, the arguments come from a user's formula and may be out of bounds.
"""

import math
import operator
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from riskwise.inference.arrays import Floats

CHECKED = "checked"
LARGEST = 1e30

COMPARISONS: dict[str, Callable[..., Any]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
_ON_NUMBERS: dict[str, Callable[..., Any]] = COMPARISONS | {
    "/": operator.truediv,
    "power": math.pow,
    "exp": math.exp,
    "decay": lambda x: math.exp(-x),
    "log": math.log,
    "abs": abs,
    "min": min,
    "max": max,
    "held": float,
    "bounded": float,
    "known": lambda x: True,
}


class Estimated(NamedTuple):
    """value + Σ load × the error of each parameter from `first` on + noise of its own."""

    value: float
    covariance: Floats  # of the parameters
    first: int = 0
    loads: tuple[float, ...] = (1.0,)
    noise: float = 0.0  # a variance


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Expr:
    op: str
    args: "tuple[Expr, ...]" = ()
    value: Any = None

    __array_ufunc__ = None  # so that NumPy's numbers leave the arithmetic to it

    def equals(self, number: float) -> bool:
        return self.op == "number" and self.value == number

    def __add__(self, other: "Operand") -> "Expr":
        return total((self, other))

    def __radd__(self, other: float) -> "Expr":
        return total((other, self))

    def __sub__(self, other: "Operand") -> "Expr":
        return total((self, -other))

    def __rsub__(self, other: float) -> "Expr":
        return total((other, -self))

    def __neg__(self) -> "Expr":
        return product((-1, self))

    def __mul__(self, other: "Operand") -> "Expr":
        return product((self, other))

    def __rmul__(self, other: float) -> "Expr":
        return product((other, self))

    def __truediv__(self, other: "Operand") -> "Expr":
        return self if of(other).equals(1) else call("/", self, other)

    def __rtruediv__(self, other: float) -> "Expr":
        return call("/", other, self)

    def __pow__(self, other: "Operand") -> "Expr":
        return call("power", self, other)


Operand: TypeAlias = Expr | float
GAP = Expr("gap")


def of(value: Operand) -> Expr:
    return value if isinstance(value, Expr) else Expr("number", value=float(value))


def call(op: str, *args: Operand, value: Any = None) -> Expr:
    """The operation, or its result if the arguments are numbers."""
    parts = tuple(map(of, args))
    if op not in _ON_NUMBERS or any(part.op != "number" for part in parts):
        return Expr(op, parts, value)
    try:
        return of(_ON_NUMBERS[op](*(part.value for part in parts)))
    except (ArithmeticError, ValueError):
        return GAP


def held(value: Expr, name: str | None = None) -> Expr:
    return call("held", value, value=name) if name or (value.args and value.op != "held") else value


def total(terms: Iterable[Operand]) -> Expr:
    """Numbers are added up where the first of them stands."""
    parts = [part for part in map(of, terms) if not part.equals(0)]
    numbers = [place for place, part in enumerate(parts) if part.op == "number"]
    if numbers[1:]:
        parts[numbers[0]] = of(math.fsum(parts[place].value for place in numbers))
        parts = [p for place, p in enumerate(parts) if p.op != "number" or place == numbers[0]]
    return Expr("sum", tuple(parts)) if parts[1:] else parts[0] if parts else of(0)


def product(factors: Iterable[Operand]) -> Expr:
    """Any number comes first. A product with 0 is 0."""
    parts = [p for f in map(of, factors) for p in (f.args if f.op == "product" else [f])]
    scale = math.prod(part.value for part in parts if part.op == "number")
    parts = [part for part in parts if part.op != "number"]
    if not (scale and parts):
        return of(scale)
    parts = parts if scale == 1 else [of(scale), *parts]
    return Expr("product", tuple(parts)) if parts[1:] else parts[0]


def case(branches: Iterable[tuple[Expr, Operand]], otherwise: Operand = GAP) -> Expr:
    """The value beside the first test that holds. A test that is a gap does not hold."""
    args: list[Expr] = []
    for test, value in branches:
        if test.op != "number":
            args += test, of(value)
        elif test.value:
            otherwise = value
            break
    while args and args[-1] is otherwise:
        del args[-2:]
    return Expr("case", (*args, of(otherwise))) if args else of(otherwise)


def every(tests: Iterable[Expr]) -> Expr:
    parts = tuple(test for test in tests if not test.equals(1))
    if any(part.equals(0) for part in parts):
        return of(0)
    return Expr("all", parts) if parts[1:] else parts[0] if parts else of(1)


def between(value: Expr, low: float, high: float) -> Expr:
    ends = ((">=", low), ("<=", high))
    return every(call(op, value, end) for op, end in ends if math.isfinite(end))


def clipped(value: Expr, low: float, high: float) -> Expr:
    return case([(call("<", value, low), low), (call(">", value, high), high)], value)


def in_order(roots: Iterable[Expr]) -> Iterator[Expr]:
    """Each node once, after its arguments."""
    seen, waiting = set[Expr](), [(root, False) for root in roots][::-1]
    while waiting:
        node, ready = waiting.pop()
        if ready:
            yield node
        elif node not in seen:
            seen.add(node)
            waiting += [(node, True), *((part, False) for part in reversed(node.args))]
