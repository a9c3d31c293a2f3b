"""Hazards that are constant within bands of age."""

import numpy as np

from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats
from riskwise.models.risks import Span


def overlaps(ages: Floats, start: Floats, end: Floats) -> Floats:
    """Rows × bands: the time that each row's (start, end] spends in each band."""
    return np.diff(np.clip(ages, start[:, None], end[:, None]))


def ages_within(
    table: Table, span: Span, first: float, last: float, source: str
) -> tuple[Floats, Floats]:
    """The span's start and end, which must lie within the ages that `source` covers."""
    start, end = span.bounds()
    beyond = (start < first) | (end > last)
    if beyond.any():
        row = beyond.argmax()
        raise DataError(
            f"Data row {table.row_numbers[row]}: ages {start[row]:g} to {end[row]:g} go "
            f"beyond {source}, which cover {first:g} to {last:g} ({beyond.sum():,} of "
            f"{beyond.size:,} rows). Shorten the interval, or leave those rows out."
        )
    return start, end
