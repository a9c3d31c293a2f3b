"""Tables by age band: rates, attributable risks and relative risks. A band is [from, to)."""

from dataclasses import dataclass

import numpy as np

from riskwise.data.limits import OLDEST
from riskwise.data.table import Table, read_table
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats
from riskwise.specs import Source

_AGES = ("from_age", "to_age")


@dataclass(frozen=True, eq=False)
class Bands:
    ages: Floats  # the edges
    values: Floats

    def at(self, ages: Floats) -> Floats:
        return self.values[np.searchsorted(self.ages, ages, side="right") - 1]


def read_rates(source: Source) -> Bands:
    """Events per person-year."""
    table = read_table(source, (*_AGES, "rate"))
    rate = table.filled("rate")
    table.refuse("rate", rate < 0, "is negative")
    # Only mortality in extreme old age comes near one event a year.
    too_high = rate > np.where(table.filled("from_age") < 90, 0.5, 2)
    table.refuse(
        "rate",
        too_high,
        "is too high for a rate per person-year. If the rates are per 100,000, divide by 100,000",
    )
    return _bands(table, rate)


def read_attributable_risks(source: Source) -> Bands:
    table = read_table(source, (*_AGES, "attributable_risk"))
    share = table.filled("attributable_risk")
    table.refuse("attributable_risk", share >= 1, "is not below 1. Give a fraction, as 0.42")
    return _bands(table, share)


def band_edges(table: Table) -> Floats:
    """The edges of rows that must follow one another in age, with no gap or overlap."""
    start, end = (table.filled(name) for name in _AGES)
    table.refuse("from_age", start < 0, "is negative")
    table.refuse("to_age", end > OLDEST, "is too old for an age in years")
    table.refuse(
        "to_age", end <= start, "is not above from_age. A band runs up to to_age, as 50 to 51"
    )
    order = np.argsort(start)
    start, end, rows = start[order], end[order], table.row_numbers[order]
    for before in np.flatnonzero(end[:-1] != start[1:]):
        after = before + 1
        fault = "leave a gap" if end[before] < start[after] else "overlap"
        raise DataError(
            f"The age bands {start[before]:g} to {end[before]:g} (data row {rows[before]}) and "
            f"{start[after]:g} to {end[after]:g} (data row {rows[after]}) {fault}. Each band must "
            "end where the next starts, as in 50 to 55 and 55 to 60."
        )
    return np.append(start, end[-1])


def _bands(table: Table, values: Floats) -> Bands:
    return Bands(band_edges(table), values[np.argsort(table.numbers("from_age"))])
