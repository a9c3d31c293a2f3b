"""How each column in use was read, for showing to the user. It holds no measurement of anyone."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from riskwise.data.categories import categorise
from riskwise.data.dates import holds_dates
from riskwise.data.formulas.encoding import Encoding
from riskwise.data.formulas.readings import Reading
from riskwise.data.table import Table
from riskwise.inference.arrays import Floats, Ints
from riskwise.outcomes.events import CAUSE, CENSORED

Kind = Literal["outcome", "number", "percent", "yes/no", "date", "category", "groups", "identifier"]


class Code(NamedTuple):
    """One value of the outcome column."""

    code: str
    label: str  # empty if it has none
    status: Literal["event", "no event", "competing event"]
    rows: float  # or people, where rows have counts


class Coded(NamedTuple):
    """The outcome column, with each row's status and any number of people that it stands for."""

    name: str
    status: Ints
    people: Floats | None = None


@dataclass(frozen=True, kw_only=True)
class Meaning:
    name: str
    kind: Kind
    levels: tuple[str, ...] = ()  # of a category, the reference first; or of groups
    codes: tuple[Code, ...] = ()  # of the outcome
    gaps: int = 0  # rows of the source, whether or not they were then left out
    marks: Mapping[str, int] = field(default_factory=dict)  # those gaps that had a mark


def meanings_of(
    table: Table,
    encodings: Sequence[Encoding] = (),
    *,
    outcome: Coded | None = None,
    times: Iterable[str | None] = (),
    numbers: Iterable[str | None] = (),
    groups: Iterable[str | None] = (),
    identifiers: Iterable[str | None] = (),
) -> tuple[Meaning, ...]:
    """The outcome, `times`, the formulas' columns and the rest. A None among names is passed over.

    A column that two models read in different ways is described once for each way.
    """

    def readings() -> Iterator[tuple[str, Kind, tuple[str, ...]]]:
        if outcome is not None:
            yield outcome.name, "outcome", ()
        for name in filter(None, times):
            yield name, "date" if holds_dates(table, name) else "number", ()
        for encoding in encodings:
            for name in filter(table.__contains__, encoding.columns):
                if name in encoding.ranges:
                    reading = encoding.readings.get(name) or Reading.of_numbers(table, name)
                    yield name, reading.kind, ()
                if levels := encoding.levels_of(name):
                    yield name, "category" if name in encoding.levels else "groups", levels
        for name in filter(None, numbers):
            yield name, Reading.of_numbers(table, name).kind, ()
        for name in filter(None, groups):
            yield name, "groups", table.categories(name).levels
        for name in filter(None, identifiers):
            yield name, "identifier", ()

    return tuple(
        Meaning(
            name=name,
            kind=kind,
            levels=levels,
            codes=_codes(table, outcome) if outcome and kind == "outcome" else (),
            gaps=table.columns[name].gaps_at_source,
            marks=table.columns[name].marked,
        )
        for name, kind, levels in dict.fromkeys(readings())
    )


def _codes(table: Table, outcome: Coded) -> tuple[Code, ...]:
    """The event first, then no event, then the competing ones."""
    column = table.columns[outcome.name]
    places, levels = categorise(outcome.name, column)
    codes = []
    for place, level in enumerate(levels):
        rows = places == place
        first = int(rows.argmax())
        code = level if column.kind == "text" else table.spelt(outcome.name, first)
        people = float(np.sum(rows if outcome.people is None else outcome.people[rows]))
        status = outcome.status[first]
        label = "" if level == code else level
        if status == CAUSE:
            codes.append((0, Code(code, label, "event", people)))
        elif status == CENSORED:
            codes.append((1, Code(code, label, "no event", people)))
        else:
            codes.append((2, Code(code, label, "competing event", people)))
    return tuple(code for _, code in sorted(codes, key=lambda pair: pair[0]))
