"""The model as one SELECT. No value in a table can make it fail: what has no risk gets NULL."""

import math
import re
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import Annotated, Any

from sqlglot import exp

from riskwise.data.categories import YES_NO, place_of, plain_word
from riskwise.data.gaps import as_number
from riskwise.data.specs import named
from riskwise.errors import DataError
from riskwise.models.handover import DEFAULT_TITLE, Handover
from riskwise.models.symbolic.questions import Question
from riskwise.models.symbolic.tree import CHECKED, COMPARISONS, LARGEST, Expr, in_order, of
from riskwise.models.symbolic.worksheet import Worksheet
from riskwise.reports.exports.dialects import (
    TABLE,
    Database,
    Sql,
    Working,
    bracketed,
    function,
    when,
)
from riskwise.reports.text import plain, printable
from riskwise.specs import Spec
from riskwise.version import __version__

_TESTS = dict(zip(COMPARISONS, (exp.LT, exp.LTE, exp.GT, exp.GTE, exp.EQ, exp.NEQ), strict=True))
_TRUTHS = {*_TESTS, "is", "all", "known"}
_GAPS = ("", "na", "nan", "n/a", "#n/a", "<na>", "null", "nat", ".")
_WORDS = ("yes", "y", "true", "no", "n", "false")
_BOOLEANS = {"true": 1.0, "false": 0.0}
_LOG_HUGE = 230.0  # of 1e100. Products of a few such values neither overflow nor underflow
_REPEATED = 30  # the most nodes of a value that is written out twice, and not given a name
_RUN = 40  # the most terms that are added without brackets: SQLite limits an expression's depth
_LONGEST = {"bigquery": 1_024_000}  # characters in a query


@dataclass(frozen=True, kw_only=True)
class SqlSpec(Spec):
    table: str = "people"
    dialect: str = "postgres"
    name: str = "risk"
    column: Annotated[dict[str, str], named] = field(default_factory=dict)


def write(handover: Handover, options: Mapping[str, Any], path: Path) -> Iterator[str]:
    spec = SqlSpec.of(options)
    sheet, database = Worksheet(handover, spec.column), Database(spec.dialect)
    asked = list({one.name: one for one in sheet.answers.asked}.values())
    if not spec.name or spec.name.lower() in (one.name.lower() for one in asked):
        raise DataError(f"The risk cannot be called {spec.name!r} here. Name it with --name.")
    writer = _Writer(database)
    value = writer.whole(sheet.risk(handover.horizon).value)
    result = exp.Alias(this=value, alias=database.identifier(spec.name))
    query = database.query(database.table(spec.table), writer.layers, result)
    notes = [*_notes(sheet, spec), *handover.notes]
    text = _header(handover, spec, asked, notes)
    text += query.sql(database.dialect, copy=False, pretty=True, max_text_width=100) + "\n"
    if len(text) > _LONGEST.get(database.name, math.inf):
        raise DataError(f"This model's query is longer than {spec.dialect} allows. Use `predict`.")
    path.write_text(text, encoding="utf-8", newline="")
    yield f"It reads {spec.table} in {spec.dialect}, and adds the column {spec.name}."
    yield from notes


def _notes(sheet: Worksheet, spec: SqlSpec) -> Iterator[str]:
    for name, one in sheet.answers.inputs.items():
        if one.optional and not spec.column.keys() & {name, *one.conversions}:
            yield (
                f"It takes {name} to be {one.unknown} for everyone. To read that from the table, "
                f'pass --column "{name} = COLUMN".'
            )


def _header(handover: Handover, spec: SqlSpec, asked: Sequence[Question], notes: list[str]) -> str:
    within = f", within {handover.within}" if handover.within else ""
    lines = [
        f"Outcome: {handover.outcome}{within}",
        f"For: {handover.population}",
        f"The column {spec.name} is a probability. It is NULL where an input is missing, is no "
        "level that the model knows, or gives no risk. The table must have no column of that name.",
        *(f"{one.name}: {_holds(one)}" for one in asked),
        *map(plain, notes),
        f"Written by riskwise {__version__} for {spec.dialect}.",
    ]
    if handover.title != DEFAULT_TITLE:
        lines.insert(0, handover.title)
    # A line ends only where we end it, and Spark would carry one on past a backslash.
    safe = (printable(" ".join(line.split())) for line in lines)
    wrapped = (part for line in safe for part in textwrap.wrap(line, 96, subsequent_indent="  "))
    return "".join(f"-- {line}{' ' * line.endswith(chr(92))}\n" for line in wrapped)


def _holds(one: Question) -> str:
    said = [one.label] if one.label not in ("", one.name) else []
    said.append("a fraction, or a percentage with its sign" if one.percent else one.values)
    if one.kind == "number" and all(map(math.isfinite, one.range)):
        said.append("the model was made on {:.10g} to {:.10g}".format(*one.range))
    return "; ".join([*said, *["may be unknown"] * (one.unknown is not None)])


class _Writer:
    """From the tree to SQLGlot's. A held value becomes a column of the first layer that can."""

    def __init__(self, database: Database) -> None:
        self.to, self.layers = database, list[list[Working]]()
        self._held: dict[Any, tuple[str, int]] = {}
        self._sizes: dict[Expr, int] = {}
        self._needs: list[int] = [0]  # the layers that each value in hand draws on

    def whole(self, root: Expr) -> Sql:
        for node in in_order([root]):
            own = () if node.op == "held" else node.args
            self._sizes[node] = 1 + sum(self._sizes[part] for part in own)
            if node.op in ("held", "input", "blank"):  # in order, so that recursion stays shallow
                self.value(node)
        return self.value(root)

    def value(self, node: Expr) -> Sql:
        number, (x, y, *_) = self.to.literal, (*node.args, node, node)
        checked = node.value is CHECKED
        match node.op:
            case "number":
                return number(node.value)
            case "gap":
                return exp.Cast(this=exp.Null(), to=exp.DataType.build("double"))
            case "input" | "blank":
                read = self._blank if node.op == "blank" else self._answer
                key = (node.op, id(node.value))
                return self._hold(key, node.value.name, lambda: read(node.value))
            case "held":
                return self._hold(node, node.value, lambda: self.value(x))
            case "sum":
                return self._sum(node.args)
            case "product" if x.equals(-1):
                return exp.Neg(this=bracketed(self._product(node.args[1:])))
            case "product":
                return self._product(node.args)
            case "/":
                below = self._atom(y)
                if y.op != "number" or not y.value:
                    below = exp.Nullif(this=self.value(y), expression=number(0))
                return exp.Div(this=self._atom(x), expression=below, typed=True)
            case "power" if checked:
                return self._power(x, y)
            case "power":
                return function("POWER", self.value(x), self.value(y))
            case "log" if checked:
                return exp.Ln(this=when([(self._compare(">", x, 0), self._again(x))]))
            case "log":
                return exp.Ln(this=self.value(x))
            case "exp" if checked:
                tiny, usual = self._compare("<", x, -_LOG_HUGE), self._compare("<=", x, _LOG_HUGE)
                return when([(tiny, number(0)), (usual, function("EXP", self._again(x)))])
            case "exp" | "abs":
                return function(node.op.upper(), self.value(x))
            case "decay" if self.to.name == "postgres":  # where an underflow is an error
                tiny = exp.GT(this=self.value(x), expression=number(_LOG_HUGE))
                return when([(tiny, number(0))], function("EXP", exp.Neg(this=self._atom(x))))
            case "decay":
                return function("EXP", exp.Neg(this=self._atom(x)))
            case "min" | "max":  # LEAST and GREATEST skip a NULL in some databases
                x, y = (y, x) if x.op == "number" else (x, y)
                first, second = ("<", ">=") if node.op == "min" else (">", "<=")
                pairs = ((first, x), (second, y))
                return when([(self._compare(sign, x, y), self._again(z)) for sign, z in pairs])
            case "bounded":
                return self._bounded(self._again(x))
            case "case":
                *pairs_, last = node.args
                branches = zip(
                    map(self._test, pairs_[::2]), map(self.value, pairs_[1::2]), strict=True
                )
                choice = when([*branches], None if last.op == "gap" else self.value(last))
                exact = all(part.op in ("number", "gap") for part in (*pairs_[1::2], last))
                return self.to.as_float(choice) if exact else choice
        assert node.op in _TRUTHS, node.op  # SQL Server has no value for a truth, so all spell it
        sure = exp.Not(this=bracketed(self._test(node)))
        if node.op == "is":
            sure = self._compare("!=", x, y)
        return self.to.as_float(when([(self._test(node), number(1)), (sure, number(0))]))

    def _test(self, node: Expr) -> Sql:
        match node.op, node.args:
            case "all", parts:
                return self._chain([self._test(part) for part in parts], exp.And)
            case "known", (x,):
                return exp.Not(this=exp.Is(this=self._atom(x), expression=exp.Null()))
            case "!=", (x, y) if x.op in _TRUTHS and y.equals(0):
                return self._test(x)
            case "is", (x, y):
                return self._compare("==", x, y)
            case sign, (x, y) if sign in _TESTS:
                return self._compare(sign, x, y)
        return self._compare("!=", node, 0)

    def _compare(self, sign: str, x: Expr, y: Expr | float) -> Sql:
        return _TESTS[sign](this=self._again(x), expression=self._again(of(y)))

    def _again(self, node: Expr) -> Sql:
        """A value that is needed more than once."""
        if self._sizes.get(node, 1) <= _REPEATED:
            return self.value(node)
        return self._hold(node, None, lambda: self.value(node))

    def _hold(self, key: Any, hint: str | None, make: Any) -> Sql:
        if key not in self._held:
            self._needs.append(0)
            value, layer = make(), self._needs.pop()
            words = re.findall("[a-z0-9]+", (hint or "").lower()[:30])
            self._held[key] = "_".join([f"rw{len(self._held) + 1}", *words]), layer
            self.layers += [[]] if layer == len(self.layers) else []
            self.layers[layer].append(Working(self._held[key][0], value))
        name, layer = self._held[key]
        self._needs[-1] = max(self._needs[-1], layer + 1)
        return self.to.working(name, layer)

    def _atom(self, node: Expr) -> Sql:
        value = self.value(node)
        return bracketed(value) if isinstance(value, exp.Binary | exp.Neg) else value

    def _product(self, factors: Sequence[Expr]) -> Sql:
        first = self.value if factors[0].op == "number" else self._atom
        return self._chain([first(factors[0]), *map(self._atom, factors[1:])], exp.Mul)

    def _sum(self, terms: Sequence[Expr]) -> Sql:
        if len(terms) > _RUN:
            runs = (terms[first : first + _RUN] for first in range(0, len(terms), _RUN))
            return self._chain([bracketed(self._sum(run)) for run in runs], exp.Add)
        result = self.value(terms[0])
        for term in terms[1:]:
            lead = term.args[0] if term.op == "product" else term
            negative = lead.op == "number" and lead.value < 0
            term = -term if negative else term
            right = self._atom(term) if term.op == "sum" else self.value(term)
            result = (exp.Sub if negative else exp.Add)(this=result, expression=right)
        return result

    def _chain(self, parts: list[Sql], join: Any) -> Sql:
        if len(parts) > _RUN:
            runs = (parts[first : first + _RUN] for first in range(0, len(parts), _RUN))
            return self._chain([bracketed(self._chain(run, join)) for run in runs], join)
        return reduce(lambda left, right: join(this=left, expression=right), parts)

    def _power(self, x: Expr, y: Expr) -> Sql:
        """Each test is made only where those before it have left its logarithm defined."""
        number, size = self.to.literal, function("ABS", self._again(x))
        log = exp.Mul(this=bracketed(self._again(y)), expression=exp.Ln(this=size))
        whole = exp.EQ(this=function("FLOOR", self._again(y)), expression=self._again(y))
        signs = [(self._compare(">", y, 0), number(0)), (self._compare("==", y, 0), number(1))]
        power = function("POWER", self._again(x), self._again(y))
        tiny = exp.LT(this=log.copy(), expression=number(-_LOG_HUGE))
        usual = exp.LTE(this=log, expression=number(_LOG_HUGE))
        defined = exp.Or(this=self._compare(">", x, 0), expression=whole)
        sized = when([(tiny, number(0)), (usual, power)])
        return when([(self._compare("==", x, 0), when(signs)), (defined, sized)])

    def _bounded(self, value: Sql) -> Sql:
        """Without NaN or infinity, and with no value so small that a product would underflow."""
        number, size = self.to.literal, function("ABS", value.copy())
        tiny = exp.LT(this=size.copy(), expression=number(1 / LARGEST))
        return when([(tiny, number(0)), (exp.LTE(this=size, expression=number(LARGEST)), value)])

    def _column(self, one: Question) -> Sql:
        return exp.Column(this=self.to.identifier(one.name), table=exp.to_identifier(TABLE))

    def _among(self, text: Sql, words: Sequence[str]) -> Sql:
        return exp.In(this=text.copy(), expressions=[self.to.string(word) for word in words])

    def _blank(self, one: Question) -> Sql:
        text = function("COALESCE", self.to.text(self._column(one)), self.to.string(""))
        is_gap = self._among(function("LOWER", text), _GAPS)
        return when([(is_gap, self.to.literal(1))], self.to.literal(0))

    def _answer(self, one: Question) -> Sql:
        """As `predict` reads it. Whatever that would refuse is NULL."""
        column, number = self._column(one), self.to.literal
        if one.levels:
            return self.to.as_float(self._level(one, column))
        text = self.to.text(column)
        value, words = self.to.number(column), defaultdict(list)
        for word in dict.fromkeys((*one.codes, *_WORDS)):
            if (code := one.codes.get(plain_word(word))) is not None:
                words[code].append(word)
        lower = function("LOWER", text.copy())
        others = [when([(self._among(lower, w), number(c)) for c, w in words.items()])][
            : len(words)
        ]
        if one.percent or one.unit == "%":
            bare = self.to.number(function("REPLACE", text, *map(self.to.string, ("%", ""))))
            others.append(exp.Div(this=bare, expression=number(100**one.percent), typed=True))
        value = function("COALESCE", value, *others) if others else value
        return self._bounded(self._hold(("cell", id(one)), one.name, lambda: value))

    def _level(self, one: Question, column: Sql) -> Sql:
        """By its name, then whatever its case, then as a number. See `places_among`."""
        text = self._hold(("text", id(one)), one.name, lambda: self.to.text(column))
        levels, number, lower = one.levels, self.to.literal, function("LOWER", text.copy())
        # Some databases keep true and false as 1 and 0.
        codes = [_BOOLEANS.get(level.lower(), as_number(level)) for level in levels]
        branches = []
        for place, level in enumerate(levels):
            words = dict.fromkeys([level.lower(), *_WORDS])
            loose = [
                w for w in words if place_of(w, levels) == place_of(w.upper(), levels) == place
            ]
            if set(codes) == {0, 1}:
                loose += (
                    w for w in _WORDS if YES_NO[plain_word(w)] == codes[place] and w not in loose
                )
            if level.lower() not in loose or not level.isascii():
                branches.append((self._among(text, [level]), number(place)))
            if loose:
                branches.append((self._among(lower, loose), number(place)))
        for place, code in enumerate(codes):
            if code is not None and math.isfinite(code) and codes.count(code) == 1:
                cell = self._hold(("cell", id(one)), one.name, lambda: self.to.number(column))
                branches.append((exp.EQ(this=cell, expression=number(code)), number(place)))
        if one.open:
            branches.append((exp.Not(this=self._among(lower, _GAPS)), number(len(levels))))
        return when(branches)
