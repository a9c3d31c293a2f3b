"""A coefficient's name as a user types it."""

import re
from contextlib import suppress
from typing import NamedTuple

from riskwise.data.formulas.expression import Expression, Node
from riskwise.data.formulas.formula import parse_formula
from riskwise.errors import DataError

_ASSOCIATIVE = {"+": "+-", "*": "*/"}


class Part(NamedTuple):
    variable: str  # one spelling for all that mean the same
    level: str | None  # `black` of `race[black]`
    primes: int  # of a spline's column


def parts_of(name: str) -> list[Part]:
    """The variables whose product the name stands for."""
    name = name.strip()
    pieces = _split(name)
    if len(pieces) > 1:
        return [part for piece in pieces for part in parts_of(piece)]
    if name.startswith("(") and name.endswith(")") and _depths(name)[:-1].count(0) == 0:
        return parts_of(name[1:-1])
    levelled = re.fullmatch(r"(.+?)\[(.*)\]", name)
    text = levelled[1] if levelled else name.rstrip("' ")
    variable = re.sub(r"[\s`]", "", text)
    with suppress(DataError, ValueError):  # a column's name needs no backticks here
        ((factor,),) = parse_formula(text).products
        if isinstance(factor.value, Node) or factor.kind == "spline":
            variable = repr((factor.kind, _regrouped(factor.value)))
        else:
            variable = re.sub(r"\s", "", factor.name)
    if levelled:
        return [Part(variable, levelled[2].strip(), 0)]
    return [Part(variable, None, name[len(text) :].count("'"))]


def key_of(name: str) -> frozenset[Part]:
    """The same for names that differ only in spaces, spare brackets or the order of a product."""
    return frozenset(p._replace(level=p.level and "".join(p.level.split())) for p in parts_of(name))


def _depths(text: str) -> list[int]:
    """How many brackets are open after each character. A level such as (20,50] closes its own."""
    depth, depths = 0, []
    for character in text:
        depth = max(depth + (character in "([") - (character in ")]"), 0)
        depths.append(depth)
    return depths


def _split(name: str) -> list[str]:
    cuts = [at for at, depth in enumerate(_depths(name)) if name[at] == ":" and depth == 0]
    return [name[a + 1 : b] for a, b in zip([-1, *cuts], [*cuts, len(name)], strict=True)]


def _regrouped(value: Expression) -> Expression:
    """a + (b - c) as a + b - c, and a * (b / c) as a * b / c."""
    if not isinstance(value, Node):
        return value
    match tuple(map(_regrouped, value.arguments)):
        case (left, Node(sign, (middle, right))) if sign in _ASSOCIATIVE.get(value.head, ""):
            return Node(sign, (_regrouped(Node(value.head, (left, middle))), right))
        case arguments:
            return Node(value.head, arguments)
