"""Tables of published numbers whose rows are for one group of people or another."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from riskwise.data.categories import place_of, places_among
from riskwise.data.table import Table, read_table
from riskwise.errors import DataError, naming
from riskwise.specs import Source, flag


@dataclass(frozen=True, eq=False)
class GroupedTables:
    """A table without one of the columns `by`, or a row with a gap there, serves all its levels."""

    tables: Mapping[str, Table]  # by the flag that gave each
    by: Sequence[str]

    @classmethod
    def read(
        cls,
        sources: Mapping[str, Source],
        columns: Mapping[str, tuple[Sequence[str], Iterable[str]]],
        by: Sequence[str],
    ) -> Self:
        """`columns` are those that each flag's table must have, and those that it may."""
        tables = {}
        for name in filter(sources.__contains__, columns):
            required, optional = columns[name]
            with naming(flag(name)):
                tables[name] = read_table(
                    sources[name], required, optional=(*optional, *by), identifiers=["term"]
                )
        return cls(tables, by)

    @property
    def levels(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {name: [] for name in self.by}
        for name, levels in found.items():
            for table in (table for table in self.tables.values() if name in table):
                levels += [k for k in table.categories(name).levels if place_of(k, levels) < 0]
            if not levels:
                flags = ", ".join(map(flag, self.tables)) or "a table"
                raise DataError(f"--by {name!r} is no column of {flags}.")
        return found

    def of(self, when: Mapping[str, str]) -> dict[str, Table]:
        """Each table's rows for one group."""
        found = {}
        for option, table in self.tables.items():
            rows = np.ones(len(table), np.bool_)
            for name in filter(table.__contains__, when):
                rows &= places_among(table.columns[name], [when[name]]) != -2
            if not rows.any():
                raise DataError(f"{flag(option)} has no row.")
            found[option] = table.take(rows)
        return found
