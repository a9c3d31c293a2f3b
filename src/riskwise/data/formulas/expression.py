"""Arithmetic inside a formula: its grammar and its spelling."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np

from riskwise.data import limits
from riskwise.errors import DataError

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "I": np.positive,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "abs": np.abs,
    "min": lambda *values: reduce(np.minimum, values),
    "max": lambda *values: reduce(np.maximum, values),
    "ifelse": np.where,
}
_COMPARISON = 1
# Each operator's precedence and action.
OPERATORS: dict[str, tuple[int, Callable[..., Any]]] = {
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
TOKEN = re.compile(rf"`[^`]+`|{_QUOTED}|{_NUMBER}|{_NAME}|\*\*|[<>=!]=|\S")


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
    noun = "expression"
    advice = "Put text in quotation marks, and a column's odd name in `backticks`."

    def __init__(self, text: str) -> None:
        self._text = text.strip()
        tokens = TOKEN.findall(unicodedata.normalize("NFC", text))
        self._tokens = ["", *("^" if token == "**" else token for token in reversed(tokens))]
        self._depth = 0

    def expression(self) -> Expression:
        """The whole text, as arithmetic."""
        value = self._arithmetic()
        self.expect("")
        return value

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
        if token == "columns":
            raise DataError(
                'columns() takes one pattern in quotation marks, as columns("prot_*") does, and '
                "is for the formula of a model that is fitted to a table."
            )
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
            while (sign := self._tokens[-1]) in OPERATORS and OPERATORS[sign][0] >= least:
                self._tokens.pop()
                self._deepen()  # a long chain is a deep tree too
                right = self._arithmetic(OPERATORS[sign][0] + (sign != "^"))
                if OPERATORS[sign][0] == _COMPARISON:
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
        place = f" at {token!r}" if token else ""
        raise DataError(
            f"Cannot read the {self.noun} {self._text[:200]!r}{place}. {self._advice(token)}"
        )

    def _advice(self, token: str) -> str:
        return {"": "It ends too soon.", "=": "Compare with ==."}.get(token, self.advice)


@lru_cache(maxsize=1024)
def parse_expression(text: str) -> Expression:
    """Arithmetic by itself, outside any formula. Its value may be text."""
    limits.check_limit("Characters in the expression", len(text), limits.FORMULA_LENGTH)
    value = Parser(text).expression()
    check_arithmetic(value, value, text=True)
    return value


def check_arithmetic(whole: Expression, value: Expression, *, text: bool = False) -> None:
    """Refuse wrong numbers of arguments, and text or a formula's own terms among numbers."""
    if isinstance(value, str | float) or (isinstance(value, Quoted) and text):
        return
    if isinstance(value, Quoted) or value.head not in (*FUNCTIONS, *OPERATORS, CHAIN):
        advice = f" Compare a column with it, as x == {spelt(value)}." * isinstance(value, Quoted)
        raise DataError(f"{spelt(value)} cannot be used inside {spelt(whole)}.{advice}")
    head, arguments = value
    if head == "ifelse":
        if len(arguments) != 3:
            raise DataError(f"{spelt(value)}: ifelse() takes a test, then a value for each answer.")
        check_arithmetic(whole, arguments[0])
        worded = text and is_text(value)
        for argument in arguments[1:]:
            if worded and not (isinstance(argument, str) or is_text(argument)):
                raise DataError(f"{spelt(value)} gives text in one case and a number in another.")
            check_arithmetic(whole, argument, text=worded)
    elif head in ("min", "max") and len(arguments) < 2:
        raise DataError(f"{spelt(value)}: {head}() takes two or more values, as {head}(age, 60).")
    elif head in FUNCTIONS.keys() - {"min", "max"} and len(arguments) != 1:
        raise DataError(f"{spelt(value)}: {head}() takes one argument.")
    elif not comparison_with_text(value):
        for argument in arguments:
            check_arithmetic(whole, argument)


def is_text(value: Expression) -> bool:
    match value:
        case Node("ifelse", (_, *answers)):
            return any(map(is_text, answers))
    return isinstance(value, Quoted)


def comparison_with_text(value: Expression) -> tuple[str, str] | None:
    """The column and the text of sex == "male" or sex != "male"."""
    match value:
        case Node("==" | "!=", (str(column), Quoted(text)) | (Quoted(text), str(column))):
            return column, text
    return None


def texts_in(values: Iterable[Expression]) -> dict[str, tuple[str, ...]]:
    """By column, the texts with which it is compared."""
    found: dict[str, tuple[str, ...]] = {}
    pairs = (comparison_with_text(part) for value in values for part in parts_in(value))
    for column, text in dict.fromkeys(filter(None, pairs)):
        found[column] = (*found.get(column, ()), text)
    return found


def numbers_in(value: Expression) -> tuple[str, ...]:
    """The columns that it takes as numbers."""
    if not isinstance(value, Node):
        return columns_in(value)
    parts = () if comparison_with_text(value) else value.arguments
    return tuple(dict.fromkeys(name for part in parts for name in numbers_in(part)))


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
        return f"'{value.text}'" if '"' in value.text else f'"{value.text}"'
    if not isinstance(value, Node):
        return f"({value:.15g})" if value < 0 and least > _NEGATION else f"{value:.15g}"
    head, arguments = value
    if head == CHAIN:
        links = [link for link in arguments if isinstance(link, Node)]
        rest = (f"{link.head} {spelt(link.arguments[1], _COMPARISON + 1)}" for link in links[1:])
        text = " ".join((spelt(links[0]), *rest))
        return f"({text})" if least > _COMPARISON else text
    if head not in OPERATORS:
        inside = ", ".join(map(spelt, arguments))
        return f"[{inside}]" if head == "[" else f"{head}({inside})"
    if len(arguments) == 1:
        rank, text = _NEGATION, "-" + spelt(arguments[0], _NEGATION)
    else:
        rank, power = OPERATORS[head][0], head == "^"
        left = spelt(arguments[0], rank + (power or rank == _COMPARISON))
        right = spelt(arguments[1], rank + (not power))
        text = f"{left}^{right}" if power else f"{left} {head} {right}"
    return f"({text})" if rank < least else text
