"""A published equation's terms, matched to its formula by name and never by position."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from riskwise.data.categories import place_of
from riskwise.data.column import folded
from riskwise.data.formulas.encoding import Encoding
from riskwise.data.formulas.expression import (
    FUNCTIONS,
    Node,
    Quoted,
    columns_in,
    is_text,
    numbers_in,
    parse_expression,
    spelt,
)
from riskwise.data.formulas.formula import Factor, Formula
from riskwise.data.formulas.levels import check_texts
from riskwise.data.formulas.names import key_of, parts_of
from riskwise.data.formulas.readings import Reading
from riskwise.data.specs import named as by_name
from riskwise.data.table import read_table
from riskwise.errors import DataError, naming
from riskwise.specs import Source, flag, listed
from riskwise.words import some

Terms = dict[str, float]
_QUOTED_OR_LEVEL = re.compile(r"""(`[^`]+`|[\w.]+)\[([^\]]*)\]|`[^`]+`|"[^"]*"|'[^']*'""")


def is_intercept(term: str) -> bool:
    return term.strip("()").lower() in ("intercept", "_cons")


def expression_of(term: str) -> str:
    """A number for each person, in one spelling. `race[black]` is 1 for that level, and else 0."""

    def indicator(found: re.Match[str]) -> str:
        return f"({found[1]} == {spelt(Quoted(found[2].strip()))})" if found[1] else found[0]

    value = parse_expression(_QUOTED_OR_LEVEL.sub(indicator, term))
    if is_text(value):
        raise DataError(f"{term!r} gives text, where a number is needed.")
    return spelt(value)


def as_term(term: str) -> str:
    """An expression as a formula has it."""
    value = parse_expression(text := expression_of(term))
    if not columns_in(value):
        raise DataError(f"The term {term!r} uses no column.")
    is_call = isinstance(value, Node) and value.head in FUNCTIONS
    return text if is_call or (isinstance(value, str) and text == value) else f"I({text})"


def encoding_of(
    formula: Formula,
    terms: Iterable[str],
    references: Mapping[str, Any],
    limits: Mapping[str, Any],
    known: Mapping[str, tuple[str, ...]],
) -> Encoding:
    """A column is a category if some coefficient names a level of it, as `race[black]` does.

    `known` are all the levels of some columns.
    """
    if formula.strata:
        raise DataError("An equation cannot have strata(). Write one equation for each stratum.")
    references = dict(references)
    for name, level in formula.references:
        if folded(str(references.setdefault(name, level))) != folded(level):
            raise DataError(f"--reference-level and the formula differ on that of {name!r}.")
    parts = [part for term in terms for part in parts_of(term)]
    levels, knots, numeric = {}, {}, list[str]()
    for factor in formula.factors:
        variable = parts_of(factor.name)[0].variable
        named = [part.level for part in parts if part.variable == variable and part.level]
        if factor.kind == "category" or (factor.kind == "plain" and named):
            unnamed = [k for k in known.get(factor.name, ()) if place_of(k, named) < 0]
            reference = references.get(factor.name, unnamed or None)
            levels[factor.name] = _levels(factor, named, reference, formula)
            continue
        numeric += factor.numbers
        if factor.kind == "spline":
            if isinstance(factor.knots, int):
                raise DataError(f"{factor.name} needs its published knots, as rcs(x, [1, 3, 10]).")
            knots[factor.name] = factor.knots
    compared = {
        name: levels.get(name) or known.get(name) or _compared(texts, references.get(name))
        for name, texts in formula.texts.items()
    }
    for name in sorted(references.keys() - levels.keys() - compared.keys()):
        raise DataError(
            f"--reference-level: no coefficient names a category of {name!r}, as {name}[b]."
        )
    numeric += [name for offset in formula.offsets for name in numbers_in(offset)]
    check_texts(formula, compared, numeric)
    ranges = dict.fromkeys(numeric, (-math.inf, math.inf))
    for name, value in limits.items():
        if name not in ranges:
            raise DataError(f"--range {name!r}: name a numeric column, as in 'age = 30 to 74'.")
        ranges[name] = range_of(name, value)
    readings = {n: Reading("number" if n in ranges else "category") for n in formula.columns}
    encoding = Encoding(formula.text, levels, knots, ranges, readings=readings, compared=compared)
    keys = set(map(key_of, terms))
    return replace(encoding, omitted=tuple(n for n in encoding.redundant if key_of(n) not in keys))


def range_of(name: str, value: Any) -> tuple[float, float]:
    given = value.split(" to ") if isinstance(value, str) else listed(value)
    ends = [number("range", end) for end in given]
    if len(ends) != 2 or ends[0] > ends[1]:
        raise DataError(f"--range {name!r}: name a numeric column, as in 'age = 30 to 74'.")
    return ends[0], ends[1]


def levels_of(option: str, given: Any) -> dict[str, tuple[str, ...]]:
    """From a dict, or from texts such as 'race = white, black'."""
    found = given if isinstance(given, Mapping) else by_name(option, given)
    split = {k: v.split(",") if isinstance(v, str) else listed(v) for k, v in found.items()}
    return {name: tuple(str(level).strip() for level in own) for name, own in split.items()}


def matched(given: Iterable[str], names: Sequence[str], what: str) -> list[str]:
    """The user's name for each of `names`. Spaces, spare brackets and order do not matter."""
    given = list(given)
    _refuse_repeats(given)
    typed, expected = {key_of(term): term for term in given}, [key_of(name) for name in names]
    terms = f"The formula's terms are {some(names, 40)}."
    if stray := [term for key, term in typed.items() if key not in expected]:
        raise DataError(f"There is a {what} for {some(stray)}, which is no term. {terms}")
    if missing := [name for name, key in zip(names, expected, strict=True) if key not in typed]:
        raise DataError(f"There is no {what} for {some(missing)}. Give one, even if it is 0.")
    return [typed[key] for key in expected]


def number(option: str, value: Any) -> float:
    try:
        found = float(str(value).replace("\N{MINUS SIGN}", "-"))  # as pasted from a paper
    except ValueError:
        found = math.nan
    if not math.isfinite(found):
        raise DataError(f"{flag(option)}: {value!r} is not a number.")
    return found


def _levels(factor: Factor, named: list[str], reference: Any, formula: Formula) -> tuple[str, ...]:
    """The reference must be named: if any other value counted as it, so would a misspelling."""
    if reference is None and (factor,) in formula.products:
        raise DataError(
            f"{factor.name!r} is a category. Name the level that has no coefficient, as "
            f"--reference-level '{factor.name} = LEVEL'."
        )
    levels = tuple(dict.fromkeys([*map(str, listed(reference)), *named]))
    if len(set(map(folded, levels))) < max(len(levels), 2):
        raise DataError(f"{factor.name!r} needs two or more distinct levels, not {some(levels)}.")
    return levels


def _compared(texts: Sequence[str], reference: Any) -> tuple[str, ...]:
    """With a reference they are all the levels, and any other is refused."""
    levels = (*map(str, listed(reference)), *texts) if reference is not None else ()
    return tuple({folded(level): level for level in levels}.values())


def pairs(option: str, given: Any) -> dict[str, Any]:
    """From a dict, or from texts such as 'age = 0.03'. A term or a level may itself hold a `=`."""
    if isinstance(given, Mapping):
        return dict(given)
    split = str.partition if option == "reference_level" else str.rpartition
    parts = [split(str(text), "=") for text in listed(given)]
    for part in parts:
        if not all(part):
            raise DataError(f"{flag(option)} {''.join(part)!r}: write it as 'NAME = VALUE'.")
    _refuse_repeats([name for name, _, _ in parts])
    return {name.strip(): value.strip() for name, _, value in parts}


def numbers(option: str, given: Any) -> Terms:
    return {name: number(option, value) for name, value in pairs(option, given).items()}


@naming("--coefficients")
def read_terms(source: Source, means: Terms) -> tuple[Terms, Terms]:
    """A table's coefficients, and its centring means or else those given."""
    table = read_table(source, ("term", "estimate"), optional=["mean"], identifiers=["term"])
    table.refuse("term", table.gaps("term"), "is a gap, where a term's name is needed")
    terms = [table.spelt("term", row) for row in range(len(table))]
    _refuse_repeats(terms)
    if "mean" in table:
        if means:
            raise DataError("It has a column 'mean', so leave out --mean.")
        given = zip(terms, table.numbers("mean").tolist(), strict=True)
        means = {term: mean for term, mean in given if not math.isnan(mean)}
    return dict(zip(terms, table.filled("estimate").tolist(), strict=True)), means


def _refuse_repeats(terms: Sequence[str]) -> None:
    keys = list(map(key_of, terms))
    for term, key in zip(terms, keys, strict=True):
        if keys.count(key) > 1:
            raise DataError(f"{term.strip()!r} is given twice.")
