"""A whole published model, from its groups' numbers and what is said of its inputs."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace

from riskwise.data import limits
from riskwise.data.categories import place_of
from riskwise.data.column import folded
from riskwise.data.formulas.expression import (
    Expression,
    columns_in,
    is_text,
    numbers_in,
    parse_expression,
    texts_in,
)
from riskwise.data.inputs import About, Input, Inputs
from riskwise.errors import DataError, naming
from riskwise.models.base import Model
from riskwise.models.kinds.published import Group, PublishedModel
from riskwise.models.published.terms import expression_of
from riskwise.words import some

When = dict[str, str]


def groups_of(by: Mapping[str, Sequence[str]], build: Callable[[When], Model]) -> list[Group]:
    """A model for every combination of these columns' levels, so that nobody is without one."""
    limits.check_limit("Groups", math.prod(map(len, by.values())), limits.CATEGORIES)
    groups = []
    for levels in itertools.product(*by.values()):
        when = dict(zip(by, levels, strict=True))
        with naming(f"For {', '.join(map('='.join, when.items()))}") if when else nullcontext():
            groups.append(Group(when=when, model=build(when)))
    if len({group.model.fixed_horizons for group in groups}) > 1:
        raise DataError("Every group needs the same horizons, in the same order.")
    if len({group.model.kind for group in groups}) > 1:
        raise DataError(
            "Only some groups have a recalibration. Give the others shift 0 and slope 1."
        )
    return groups


def assembled(groups: Sequence[Group], declared: Inputs, about: About) -> PublishedModel:
    """A column that is used and not declared is a number, or a category if its levels are known."""
    definitions = tuple((name, expression_of(text)) for name, text in declared.definitions)
    eligible, defined = tuple(map(expression_of, declared.eligible)), dict(definitions)
    values = [parse_expression(text) for text in (*defined.values(), *eligible)]
    _check_order(definitions, eligible, declared)
    levels: dict[str, tuple[str, ...]] = {}
    for group in groups:
        values += _expressions(group.model)
        found: dict[str, tuple[str, ...]] = {name: (level,) for name, level in group.when.items()}
        for encoding in group.model.encodings:
            found |= {name: own for name in encoding.columns if (own := encoding.levels_of(name))}
        levels |= {k: tuple(dict.fromkeys((*levels.get(k, ()), *found[k]))) for k in found}
    numbers, texts = {name for value in values for name in numbers_in(value)}, texts_in(values)
    used = dict.fromkeys((*levels, *(name for value in values for name in columns_in(value))))
    for name in (k for k in (*declared.each, *defined) if k not in used and k != declared.age):
        raise DataError(f"{name!r} is in no term, group or rule of eligibility. Is it misspelt?")
    each = {}
    for name in (k for k in {**declared.each, **used} if k not in defined):
        one = declared.each.get(name, Input())
        with naming(f"Input {name!r}"):
            one = replace(one, levels=one.levels or levels.get(name, ()))
            each[name] = _checked(
                one, name in numbers, (*texts.get(name, ()), *levels.get(name, ()))
            )
    for name in defined.keys() & {*texts, *levels}:
        raise DataError(f"{name!r} is defined as a number, so it has no levels.")
    first = groups[0].model
    if declared.age is not None and (first.clock != "age" or declared.age not in each):
        raise DataError("`age` names an input of a model on the age scale.")
    return PublishedModel(
        clock=first.clock,
        scope=first.scope,
        described=about,
        takes=Inputs(each=each, definitions=definitions, eligible=eligible, age=declared.age),
        groups=tuple(groups),
    )


def _expressions(model: Model) -> Iterator[Expression]:
    """What its terms compute, categories apart."""
    equation = model.equation()
    yield from map(parse_expression, equation.bands.terms if equation and equation.bands else ())
    for encoding in model.encodings:
        yield from (f.value for f in encoding.parsed.factors if f.name not in encoding.levels)
        yield from encoding.parsed.offsets


def _check_order(
    definitions: Sequence[tuple[str, str]], eligible: Sequence[str], declared: Inputs
) -> None:
    names = [name for name, _ in definitions]
    for place, (name, text) in enumerate(definitions):
        if name in declared.each:
            raise DataError(f"{name!r} is both an input and a definition.")
        for later in set(columns_in(parse_expression(text))) & set(names[place:]):
            raise DataError(f"The definition of {name!r} uses {later!r} before that is defined.")
    for rule in eligible:
        used = columns_in(parse_expression(rule))
        if not used or set(used) & set(names):
            raise DataError(f"The rule of eligibility {rule!r} must be written in the inputs.")


def _checked(one: Input, as_number: bool, named: Sequence[str]) -> Input:
    """`named` are the levels that the equation mentions."""
    if one.levels or named or one.kind == "category":
        if as_number or one.kind == "yes/no":
            raise DataError("It is taken both as a number and as a category.")
        if not one.levels:
            raise DataError(
                "Name all its levels, so that a misspelt one is refused: as `levels` in a file, or "
                "with --levels."
            )
        if len(set(map(folded, one.levels))) < len(one.levels):
            raise DataError("A level is given twice.")
        unknown = one.unknown if isinstance(one.unknown, str | None) else f"{one.unknown:g}"
        for level in (*named, *filter(None, [unknown])):
            if place_of(level, one.levels) < 0:
                raise DataError(f"It has no level {level!r}. It has {some(one.levels)}.")
        plain = Input(label=one.label, levels=one.levels, optional=one.optional)
        if replace(one, kind="number", unknown=None) != plain:
            raise DataError("A category has no unit, range or conversion.")
        one = replace(one, kind="category", unknown=unknown)
    elif isinstance(one.unknown, str) or not math.isfinite(one.unknown or 0):
        raise DataError(f"Its unknown value must be a number, not {one.unknown!r}.")
    if one.optional and one.unknown is None:
        raise DataError("It is optional, so it needs a value for `unknown`.")
    if not all(low <= high for low, high in (one.range, one.possible, one.possible_median)):
        raise DataError("A range is given as its low end, and then its high end.")
    for text in one.converted_from:
        if len(columns_in(value := parse_expression(text))) != 1 or is_text(value):
            raise DataError(f"The conversion {text!r} must be arithmetic on one column.")
    return one
