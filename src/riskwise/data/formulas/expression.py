"""Arithmetic inside a formula: its grammar, its spelling and its value."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np

from riskwise.data import limits
from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "I": np.positive,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "abs": np.abs,
}
_COMPARISON = 1
# Each operator's precedence and action.
_OPERATORS: dict[str, tuple[int, Callable[..., Any]]] = {
    "<": (_COMPARISON, np.less),
    "<=": (_COMPARISON, np.less_equal),
    ">": (_COMPARISON, np.greater),
    ">=": (_COMPARISON, np.greater_equal),
    "==": (_COMPARISON, np.equal),
    "!=": (_COMPARISON, np.not_equal),
    "+": (2, np.add),
    "-": (2, np.subtract),
    "*": (3, np.multiply),
    "/": (3, np.divide),
    "^": (5, np.power),
}
_NEGATION = 4
CHAIN = "chain"  # of comparisons, as in 0.7 <= x < 0.9, all of which must hold
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_NAME = r"(?:[^\W\d]|\.)[\w.]*"
_QUOTED = r"\"[^\"]*\"|'[^']*'"
_TOKEN = re.compile(rf"`[^`]+`|{_QUOTED}|{_NUMBER}|{_NAME}|\*\*|[<>=!]=|\S")


class Node(NamedTuple):
    head: str  # a function, an operator, CHAIN, or "[" for a list
    arguments: "tuple[Expression, ...]"


@dataclass(frozen=True)
class Quoted:
    text: str


Expression: TypeAlias = Node | Quoted | str | float  # bare text names a column


class Parser:
    """Precedence climbing over the tokens of one formula."""

    functions: tuple[str, ...] = tuple(FUNCTIONS)

    def __init__(self, text: str) -> None:
        self._text = text.strip()
        tokens = _TOKEN.findall(unicodedata.normalize("NFC", text))
        self._tokens = ["", *("^" if token == "**" else token for token in reversed(tokens))]
        self._depth = 0

    def accept(self, token: str) -> bool:
        found = self._tokens[-1] == token
        if found and token:
            self._tokens.pop()
        return found

    def expect(self, token: str) -> None:
        if not self.accept(token):
            self._fail()

    @contextmanager
    def nested(self) -> Iterator[None]:
        depth = self._depth
        self._deepen()
        yield
        self._depth = depth

    def named(self) -> Expression:
        """A column, or a call of a known function."""
        token = self._tokens[-1]
        if len(token) > 2 and token.startswith("`"):
            return str(self._tokens.pop()[1:-1])
        if token == "." or not re.fullmatch(_NAME, token):
            self._fail()
        self._tokens.pop()
        if not self.accept("("):
            return str(token)
        if token not in self.functions:
            raise DataError(
                f"A formula has no function {token!r}. It has: {', '.join(self.functions)}. "
                "Put a column's name in backticks if it holds spaces or signs."
            )
        return Node(token, self._arguments(")"))

    def _arguments(self, closing: str) -> tuple[Expression, ...]:
        arguments = [self._arithmetic()]
        while self.accept(","):
            arguments.append(self._arithmetic())
        self.expect(closing)
        return tuple(arguments)

    def _arithmetic(self, least: int = 1) -> Expression:
        with self.nested():
            left, links = self._operand(), list[Node]()
            while (sign := self._tokens[-1]) in _OPERATORS and _OPERATORS[sign][0] >= least:
                self._tokens.pop()
                self._deepen()  # a long chain is a deep tree too
                right = self._arithmetic(_OPERATORS[sign][0] + (sign != "^"))
                if _OPERATORS[sign][0] == _COMPARISON:
                    links.append(Node(sign, (links[-1].arguments[1] if links else left, right)))
                else:
                    left = Node(sign, (left, right))
        if len(links) < 2:
            return links[0] if links else left
        chain = Node(CHAIN, tuple(links))
        if {link.head[0] for link in links} not in ({"<"}, {">"}):
            raise DataError(
                f"{spelt(chain)}: a chain of comparisons runs one way, as 0.7 <= x < 0.9 does. "
                "Otherwise multiply them, each in its own brackets."
            )
        return chain

    def _operand(self) -> Expression:
        if self.accept("-"):
            value = self._arithmetic(_NEGATION)
            return -value if isinstance(value, float) else Node("-", (value,))
        if self.accept("["):
            return Node("[", self._arguments("]"))
        if self.accept("("):
            value = self._arithmetic()
            self.expect(")")
            return value
        if re.fullmatch(_NUMBER, self._tokens[-1]) and np.isfinite(float(self._tokens[-1])):
            return float(self._tokens.pop())
        if re.fullmatch(_QUOTED, self._tokens[-1]):
            return Quoted(self._tokens.pop()[1:-1])
        return self.named()

    def _deepen(self) -> None:
        self._depth += 1
        limits.check_limit("Depth of the formula", self._depth, limits.FORMULA_DEPTH)

    def _fail(self) -> NoReturn:
        token = self._tokens[-1]
        advice = {
            "": "It ends too soon; a formula with no predictors is 1.",
            "~": "Give only the predictors: the outcome is named by --event.",
            "^": "Write a power as I(age^2).",
            "0": "The intercept cannot be removed.",
        }.get(token, "Join terms with +, put arithmetic inside I(), and odd names in `backticks`.")
        place = f" at {token!r}" if token else ""
        raise DataError(f"Cannot read the formula {self._text[:200]!r}{place}. {advice}")


def columns_in(value: Expression) -> tuple[str, ...]:
    if isinstance(value, Node):
        return tuple(dict.fromkeys(name for part in value.arguments for name in columns_in(part)))
    return (value,) if isinstance(value, str) else ()


def parts_in(value: Expression) -> Iterator[Expression]:
    """The expression, and all those inside it."""
    yield value
    for argument in value.arguments if isinstance(value, Node) else ():
        yield from parts_in(argument)


def spelt(value: Expression, least: int = 0) -> str:
    """One spelling whatever the spacing typed, bracketed if it binds more loosely than `least`."""
    if isinstance(value, str):
        return value if re.fullmatch(_NAME, value) else f"`{value}`"
    if isinstance(value, Quoted):
        return f'"{value.text}"'
    if not isinstance(value, Node):
        return f"({value:.15g})" if value < 0 and least > _NEGATION else f"{value:.15g}"
    head, arguments = value
    if head == CHAIN:
        links = [link for link in arguments if isinstance(link, Node)]
        rest = (f"{link.head} {spelt(link.arguments[1], _COMPARISON + 1)}" for link in links[1:])
        text = " ".join((spelt(links[0]), *rest))
        return f"({text})" if least > _COMPARISON else text
    if head not in _OPERATORS:
        inside = ", ".join(map(spelt, arguments))
        return f"[{inside}]" if head == "[" else f"{head}({inside})"
    if len(arguments) == 1:
        rank, text = _NEGATION, "-" + spelt(arguments[0], _NEGATION)
    else:
        rank, power = _OPERATORS[head][0], head == "^"
        left = spelt(arguments[0], rank + (power or rank == _COMPARISON))
        right = spelt(arguments[1], rank + (not power))
        text = f"{left}^{right}" if power else f"{left} {head} {right}"
    return f"({text})" if rank < least else text


def evaluate(value: Expression, table: Table) -> Floats:
    """Its value on each row: NaN at a gap, and refused wherever else it is not finite."""
    if isinstance(value, str):
        return table.numbers(value)
    assert not isinstance(value, Quoted), "a formula's arithmetic holds no text"
    if not isinstance(value, Node):
        return np.full(len(table), value)
    parts = [evaluate(argument, table) for argument in value.arguments]
    if value.head == CHAIN:
        return np.prod(parts, axis=0)
    action = FUNCTIONS.get(value.head) or (
        np.negative if len(parts) == 1 else _OPERATORS[value.head][1]
    )
    with np.errstate(all="ignore"):
        result: Floats = action(*parts).astype(np.float64, copy=False)
    gaps = np.isnan(parts[0]) | np.isnan(parts[-1])
    bad = ~(np.isfinite(result) | gaps)
    if bad.any():
        if not columns_in(value):
            raise DataError(f"{spelt(value)} in the formula is not a finite number.")
        advice = ". A logarithm needs a positive value" if value.head.startswith("log") else ""
        table.refuse(columns_in(value)[0], bad, f"leaves {spelt(value)} undefined{advice}")
    result[gaps] = np.nan
    return result
