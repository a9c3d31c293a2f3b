"""Where databases differ: in reading a column of unknown type, and in naming a working value."""

import csv
import re
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from sqlglot import exp
from sqlglot.dialects.dialect import Dialect

from riskwise.errors import DataError

Sql = Any  # an expression of SQLGlot's, whose base class has changed its name between versions

TABLE = "p"
_LATERAL = ("tsql", "spark")
_NUMERAL = (
    "^[-+]?(([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]{1,2})?|[1-9]([.][0-9]+)?e-[12][0-9]{2})$"
)
_LONGEST_NUMERAL = 100  # so that none is beyond a float
# So that neither case nor accents are ignored. Spark's and SQLite's results of TRIM have none.
_BINARY = {
    "postgres": exp.to_identifier("C", quoted=True),
    "duckdb": exp.to_identifier("C", quoted=True),
    "tsql": exp.var("Latin1_General_100_BIN2"),
    "snowflake": exp.Literal.string(""),
    "bigquery": exp.Literal.string(""),
}


class Working(NamedTuple):
    name: str
    value: Sql


def when(branches: Sequence[tuple[Sql, Sql]], otherwise: Sql | None = None) -> Sql:
    return exp.Case(
        ifs=[exp.If(this=test, true=value) for test, value in branches], default=otherwise
    )


def function(name: str, *arguments: Sql) -> Sql:
    """One that has this name and meaning everywhere, and that SQLGlot must not rewrite."""
    return exp.Anonymous(this=name, expressions=list(arguments))


def bracketed(value: Sql) -> Sql:
    """SQLGlot would give its own brackets three lines, however short their content."""
    return function("", value)


class Database:
    def __init__(self, name: str) -> None:
        self.name = "tsql" if name == "sqlserver" else name
        self.dialect = Dialect.get_or_raise(self.name)

    def identifier(self, name: str) -> Sql:
        """Quoted, and so exact. But Snowflake keeps a plain name in capitals."""
        if self.name == "snowflake" and re.fullmatch(r"[a-z_][a-z0-9_]*", name):
            name = name.upper()
        return exp.to_identifier(name, quoted=True)

    def table(self, text: str) -> Sql:
        """Up to three names joined by dots. One that holds a dot stands in double quotes."""
        parts = next(csv.reader([" ".join(text.splitlines())], delimiter="."), [])
        if not (0 < len(parts) <= 3 and all(parts)):
            raise DataError(f"--table {text!r} must be a name, such as people or clinic.people.")
        names = dict(
            zip(("this", "db", "catalog"), map(self.identifier, parts[::-1]), strict=False)
        )
        return exp.Table(**names, alias=_alias(TABLE))

    def literal(self, value: float) -> Sql:
        """With an exponent, or it would be an integer or a decimal, each with its own division."""
        text = f"{abs(value):.15g}"
        number = exp.Literal(this=text if "e" in text else f"{text}e0", is_string=False)
        return exp.Neg(this=number) if value < 0 else number

    def string(self, text: str) -> Sql:
        return exp.National(this=text) if self.name == "tsql" else exp.Literal.string(text)

    def as_float(self, value: Sql) -> Sql:
        """For a choice among literals, in the databases where even those are exact decimals."""
        return _cast(value, "double") if self.name in ("postgres", "snowflake") else value

    def text(self, column: Sql) -> Sql:
        text = _cast(column.copy(), "nvarchar(4000)" if self.name == "tsql" else "text")
        if self.name not in _BINARY:
            return function("TRIM", text)
        collated = exp.Collate(this=text, expression=_BINARY[self.name].copy())
        return function("TRIM", collated)

    def number(self, value: Sql) -> Sql:
        """NULL for whatever is no number, where a plain cast would fail or give 0."""
        text = self.text(value)
        match self.name:
            case "postgres":
                is_numeral = exp.RegexpLike(this=text.copy(), expression=self.string(_NUMERAL))
                most = exp.Literal.number(_LONGEST_NUMERAL)
                short = exp.LTE(this=function("LENGTH", text.copy()), expression=most)
                return when([(exp.And(this=is_numeral, expression=short), _cast(text, "double"))])
            case "sqlite":  # comparison converts text only if all of it is a number
                number = _cast(value.copy(), "double")
                return when([(exp.EQ(this=number.copy(), expression=value.copy()), number)])
            case "tsql":
                filled = exp.NEQ(this=text, expression=self.string(""))
                return when([(filled, _cast(value.copy(), "double", safe=True))])
            case "snowflake":
                return function("TRY_TO_DOUBLE", text)
        return _cast(text if self.name == "bigquery" else value.copy(), "double", safe=True)

    def working(self, name: str, layer: int) -> Sql:
        table = exp.Identifier(this=f"s{layer}") if self.name in _LATERAL else None
        return exp.Column(this=exp.Identifier(this=name), table=table)

    def query(self, table: Sql, layers: Sequence[Sequence[Working]], result: Sql) -> Sql:
        """Every column of the table and the result, but none of the working values in `layers`."""
        columns = [[exp.alias_(w.value, w.name, copy=False) for w in one] for one in layers]
        every = exp.Column(this=exp.Star(), table=exp.to_identifier(TABLE))
        query = exp.Select(expressions=[every, result])
        if self.name in _LATERAL:
            apply = {"cross_apply": True} if self.name == "tsql" else {}
            for layer, own in enumerate(columns):
                step = exp.Subquery(this=exp.Select(expressions=own))
                lateral = exp.Lateral(this=step, alias=_alias(f"s{layer}"), **apply)
                query.append("joins", exp.Join(this=lateral, kind=None if apply else "CROSS"))
        elif self.name in ("postgres", "sqlite"):
            result.set("this", exp.Subquery(this=_in_steps(layers, columns, result.this)))
        elif layers:
            for own in columns:
                inner = exp.Select(expressions=[exp.Star(), *own]).from_(table, copy=False)
                table = exp.Subquery(this=inner, alias=_alias(TABLE))
            hidden = [exp.column(working.name) for one in layers for working in one]
            query.set("expressions", [exp.Star(except_=hidden), result])
        return query.from_(table, copy=False)


def _in_steps(layers: Sequence[Sequence[Working]], columns: list[list[Sql]], value: Sql) -> Sql:
    """For one row. An offset stops a working value from being pasted into each place of use."""
    needed = {column.name for column in value.find_all(exp.Column)}
    last = later = exp.Select(expressions=[value])
    steps = []
    for layer in reversed(range(len(layers))):
        earlier = (w.name for one in layers[:layer] for w in one if w.name in needed)
        step = exp.Select(expressions=[*map(exp.column, earlier), *columns[layer]])
        needed |= {column.name for own in columns[layer] for column in own.find_all(exp.Column)}
        later.from_(f"s{layer}", copy=False)
        later = step.limit(1, copy=False).offset(0, copy=False)
        steps.append((f"s{layer}", step))
    for name, step in reversed(steps):
        last.with_(name, step, copy=False)
    return last


def _alias(name: str) -> Sql:
    return exp.TableAlias(this=exp.to_identifier(name))


@cache
def _type(name: str) -> Sql:
    return exp.DataType.build(name)


def _cast(value: Sql, to: str, *, safe: bool = False) -> Sql:
    return (exp.TryCast if safe else exp.Cast)(this=value, to=_type(to).copy(), safe=safe)
