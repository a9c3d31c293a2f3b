"""What an export asks about a person, and what it checks in the answers."""

import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from riskwise.data.categories import YES_NO, place_of, plain_word
from riskwise.data.codebook import Labels
from riskwise.data.formats.header import nearest
from riskwise.data.formulas.expression import (
    Expression,
    Quoted,
    columns_in,
    numbers_in,
    parse_expression,
    texts_in,
)
from riskwise.data.gaps import as_number
from riskwise.data.inputs import Input
from riskwise.errors import DataError
from riskwise.models.base import Model
from riskwise.models.kinds.column import ColumnModel
from riskwise.models.symbolic.terms import Names, translated
from riskwise.models.symbolic.tree import GAP, Expr, between, call, case, every, held, of, total
from riskwise.words import some


@dataclass(frozen=True, kw_only=True)
class Question(Input):
    """One box of a form, or one column of a table."""

    name: str
    codes: dict[str, float] = field(default_factory=dict)  # the numbers that words stand for
    percent: bool = False  # the model holds it as a fraction
    open: bool = False  # any other text is one more level

    @property
    def other_units(self) -> tuple[str, ...]:
        """From the ends of the names in `conversions`: mg/dl, from hdl_mg_dl."""
        stem = self.name.rsplit("_", len(self.unit.split("/")))[0] + "_"
        return tuple(
            other.removeprefix(stem).replace("_", "/") if other.startswith(stem) else other
            for other in self.conversions
        )


class Check(NamedTuple):
    """Where it fails there is no risk (`needed`), this may be why not, or the risk is doubtful."""

    role: Literal["needed", "reason", "caution"]
    holds: Expr
    message: str
    columns: tuple[str, ...] = ()


def questions_of(
    model: Model, labels: Labels, only: Collection[str] | None = None
) -> dict[str, Question]:
    """A published equation's own inputs, or else the columns as the fit read them."""
    found = {
        name: Question(name=name, codes=YES_NO if one.kind == "yes/no" else {}, **vars(one))
        for name, one in model.inputs.each.items()
    } or {name: question_of(model, name) for name in model.columns if only is None or name in only}
    return {
        name: replace(
            one,
            label=labels.names.get(name) or one.label or name,
            unit=one.unit or labels.unit(name),
        )
        for name, one in found.items()
    }


def question_of(model: Model, name: str) -> Question:
    encodings = model.encodings
    levels = tuple(dict.fromkeys(level for e in encodings for level in e.levels_of(name)))
    texts = tuple(dict.fromkeys(text for e in encodings for text in e.parsed.texts.get(name, ())))
    reading = next((e.readings[name] for e in encodings if name in e.readings), None)
    codes, kind = (reading.codes, reading.kind) if reading else ({}, "number")
    if levels or texts:
        levels, is_open = levels or texts, not levels
        return Question(name=name, kind="category", levels=levels, codes=codes, open=is_open)
    ends = next((e.ranges[name] for e in encodings if name in e.ranges), Input.range)
    largest, origin = max(map(abs, ends)), model.origin
    if isinstance(origin, ColumnModel) and origin.certain:  # the column is itself a risk
        own = Question(name=name, range=ends, possible=(0, origin.certain))
        return replace(own, unit="%", percent=True) if kind == "percent" else own
    if kind == "percent":  # beyond this, a number without its sign is not a fraction
        most = min(10 * largest, max(1, 2 * largest))
        return Question(name=name, unit="%", range=ends, possible=(-most, most), percent=True)
    if not codes and ((ends[0] >= 0 and largest <= 1) or largest == math.inf):
        codes = YES_NO
    return Question(name=name, kind=kind, range=ends, codes=codes)


class Answers:
    """Each input's value, as typed into a form or, given `columns`, as a table holds it."""

    def __init__(self, inputs: Mapping[str, Question], columns: Mapping[str, str] | None) -> None:
        self.inputs, self.columns = inputs, columns
        self.asked: list[Question] = []
        self.checks: list[Check] = []
        self.names = Names(self.number, self.has)
        known = [key for name, one in inputs.items() for key in (name, *one.conversions)]
        for name in (name for name in columns or () if name not in known):
            raise DataError(f"--column: {name!r} is no input of this model. {nearest(name, known)}")
        self._values = {name: self._checked(one, *self._given(one)) for name, one in inputs.items()}

    def define(self, name: str, text: str) -> None:
        value = call("bounded", translated(parse_expression(text), self.names))
        self._values[name] = held(value, name)

    def number(self, name: str) -> Expr:
        """A category that is used as a number too has the numbers that its levels spell."""
        one = self.inputs.get(name)
        if one is None or not one.levels:
            return self._values[name]
        numbers = (one.codes.get(plain_word(level), as_number(level)) for level in one.levels)
        pairs = zip(one.levels, numbers, strict=True)
        return case((self.has(name, level), x) for level, x in pairs if x is not None)

    def has(self, name: str, level: str) -> Expr:
        return _has(self.inputs[name], self._values[name], level)

    def _ask(self, question: Question) -> Expr:
        self.asked.append(question)
        return Expr("input", value=question)

    def _given(self, one: Question) -> tuple[Expr, Expr]:
        """The value, and whether it was left blank."""
        if self.columns is None:
            value = self._ask(one)
            converted = (
                (call("==", Expr("unit", value=one), place), _converted(text, value))
                for place, text in enumerate(one.converted_from, start=1)
            )
            value = held(case(converted, value / 100 if one.percent else value))
            return value, Expr("blank", value=one)
        origin = next((k for k in (one.name, *one.conversions) if k in self.columns), None)
        if origin is None and one.optional:  # a query cannot ask whether a table has a column
            return GAP, of(1)
        source = one.name if origin is None else _source(self.columns[origin], one)
        if isinstance(source, str):
            value = self._ask(replace(one, name=source))
            blank = Expr("blank", value=value.value)
        else:
            value = GAP if source is None else held(self._computed(source, one))
            blank = of(1) if source is None else 1 - call("known", value)
        if origin in one.conversions:
            value = held(_converted(one.conversions[origin], value))
        return value, blank

    def _computed(self, source: Expression, one: Question) -> Expr:
        """From the table's own columns."""
        if one.levels and numbers_in(source) and not _gives_only_text(source):
            raise DataError(f"--column {one.name!r} must be a column, or give one of its levels.")

        def place(text: str) -> Expr:
            if (found := place_of(text, one.levels)) < 0:
                raise DataError(f"--column: {text!r} is none of {some(one.levels)}.")
            return of(found)

        numbers = {k: self._ask(Question(name=k, codes=YES_NO)) for k in numbers_in(source)}
        texts = {
            name: self._ask(Question(name=name, kind="category", levels=levels, open=True))
            for name, levels in texts_in([source]).items()
        }
        names = Names(numbers.__getitem__, lambda k, t: _has(texts[k].value, texts[k], t), place)
        return call("bounded", translated(source, names))

    def _checked(self, one: Question, value: Expr, blank: Expr) -> Expr:
        checks = [*self._checks(one, value)]
        if one.unknown is not None:
            code = (
                place_of(one.unknown, one.levels) if isinstance(one.unknown, str) else one.unknown
            )
            checks = [c._replace(holds=case([(blank, 1)], c.holds)) for c in checks]
            value = held(case([(blank, code)], value))
        self.checks += checks
        return value

    def _checks(self, one: Question, value: Expr) -> Iterator[Check]:
        own, valid = (one.name,), [call("known", value)]
        if one.kind == "yes/no":
            valid.append(call("!=", total(call("==", value, code) for code in (0, 1)), 0))
        yield Check("needed", every(valid), "This value cannot be used.", own)
        if not (possible := between(value, *one.possible)).equals(1):
            yield Check("needed", possible, f"It must be {_span(one, one.possible)}.", own)
        if one.kind == "number" and not (usual := between(value, *one.range)).equals(1):
            message = f"The model was made on values {_span(one, one.range)}."
            yield Check("caution", usual, message, own)


def _has(one: Question, value: Expr, level: str) -> Expr:
    test = call("==", value, place_of(level, one.levels))
    return test if test.op == "number" else Expr("is", test.args, f"{one.name} = {level}")


def _converted(text: str, value: Expr) -> Expr:
    return translated(parse_expression(text), Names(lambda _: value, lambda *_: GAP))


def _source(text: str, one: Question) -> Expression | None:
    """A level, NA, an expression, or else a column's odd name. A shell strips a level's quotes."""
    if place_of(text, one.levels) >= 0:
        return Quoted(text)
    with suppress(DataError):
        value = parse_expression(text)
        if one.levels and not columns_in(value) and not isinstance(value, Quoted):
            return Quoted(text)
        return None if text == "NA" else value
    return text


def _gives_only_text(value: Expression) -> bool:
    match value:
        case ("ifelse", (_, *answers)):
            return all(map(_gives_only_text, answers))
    return isinstance(value, Quoted)


def _span(one: Question, ends: tuple[float, float]) -> str:
    low, high = (f"{end * (100 if one.percent else 1):.10g}" for end in ends)
    words = f"from {low} to {high}"
    if not all(map(math.isfinite, ends)):
        words = f"from {low} up" if math.isfinite(ends[0]) else f"up to {high}"
    return f"{words}{one.unit}" if one.unit == "%" else f"{words} {one.unit}".rstrip()
