"""A table with columns that came apart from it."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from riskwise.data.formats.header import Wanted
from riskwise.data.formats.opened import Opened
from riskwise.errors import DataError
from riskwise.specs import Source


class Opener(Protocol):
    def __call__(self, source: Source, wanted: Wanted, /) -> Opened: ...


@dataclass(frozen=True, eq=False)
class Joined:
    """A constant stands only where the table has no column of its name."""

    table: Source
    arrays: Mapping[str, Any]
    constants: Mapping[str, float]

    def open(self, wanted: Wanted, open_table: Opener) -> Opened:
        from riskwise.data.formats.frames import open_frame

        apart, asked = {*self.arrays, *self.constants}, (*wanted.required, *wanted.optional)
        inside = replace(
            wanted,
            required=tuple(name for name in wanted.required if name not in apart),
            optional=tuple(name for name in wanted.optional if name not in apart),
            verbatim=(*wanted.verbatim, *self.constants),
        )
        opened = open_table(self.table, inside)
        own = open_frame(self.arrays, Wanted(tuple(self.arrays)))
        (arrays,) = own.frames
        constants = {k: value for k, value in self.constants.items() if k not in opened.names}
        added = [*self.arrays, *constants]

        def frames() -> Iterator[pl.DataFrame]:
            start, literals = 0, [pl.lit(float(v)).alias(k) for k, v in constants.items()]
            for frame in opened.frames:
                piece, start = arrays.slice(start, len(frame)), start + len(frame)
                if not self.arrays or len(piece) == len(frame):
                    yield frame.hstack(piece.get_columns()).with_columns(literals)
            if self.arrays and start != len(arrays):
                raise DataError(
                    f"The table has {start:,} rows, but {next(iter(self.arrays))} has "
                    f"{len(arrays):,} values."
                )

        return replace(
            opened,
            frames=frames(),
            names={**opened.names, **{name: name for name in added if name in asked}},
            header=[*opened.header, *self.arrays],
            unranked=[*opened.unranked, *own.unranked],
            added=added,
        )


def path_of(source: Source) -> Path | None:
    """The file, if any, from which a table is read."""
    table = source.table if isinstance(source, Joined) else source
    return Path(table).expanduser() if isinstance(table, str | os.PathLike) else None
