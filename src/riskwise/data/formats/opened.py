"""What every kind of source is turned into."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import polars as pl

from riskwise.inference.arrays import Ints


class LikeInput(Protocol):
    def __call__(self, frame: pl.DataFrame, rows: Ints | None = None) -> Any:
        """As the user's own kind of table, with the index of these input rows, counted from 0."""


@dataclass(frozen=True)
class Opened:
    frames: Iterable[pl.DataFrame]  # the rows in pieces; at least one piece
    names: Mapping[str, str]  # the frames' name for each column that was asked for
    header: Sequence[str]  # every column, as the source names it
    labels: Mapping[str, Mapping[float, str]] = field(default_factory=dict)  # of numeric codes
    text_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # of text codes
    variable_labels: Mapping[str, str] = field(default_factory=dict)
    marks: str = "."  # those that are decimal marks in a cell such as 1.234, which proves neither
    like_input: LikeInput | None = None
    unranked: Sequence[str] = ()  # categoricals whose order is not one from low to high
    is_workbook: bool = False
    added: Sequence[str] = ()  # columns that are not the source's own, and are never written back
    notes: Sequence[str] = ()  # on rows left out; complete once `frames` is used up


def whole_as_integers(column: pl.Series) -> pl.Series:
    """For formats whose every number is a float, so that an id of 7 is not written back as 7.0."""
    is_whole = column.dtype == pl.Float64 and ((column % 1 == 0) & (column.abs() < 2**53)).all()
    return column.cast(pl.Int64) if is_whole else column
