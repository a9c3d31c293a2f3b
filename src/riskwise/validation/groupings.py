"""What `--by` names: columns whose values, bands or calendar years make groups of people."""

import datetime
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from riskwise.data import limits
from riskwise.data.bands import band_names, band_of, few_levels, plain_number, round_edges
from riskwise.data.cohort import Cohort
from riskwise.data.dates import DAYS_IN, holds_dates, read_dates
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats, Ints, rows_by_group
from riskwise.specs import listed

_WITH_EDGES = re.compile(r"(.*[^=<>!\s])\s*=\s*([-+.\d].*)")  # so that `age>=65` is a column
_FACTOR = re.compile(r"factor\((.+)\)")
_MOST_CODES, _BANDS = 20, 4
_EPOCH = datetime.date(1970, 1, 1)


class Split(NamedTuple):
    """The groups that one column makes."""

    column: str
    rows: dict[str, Ints]  # by the name that a group's figures carry
    levels: dict[str, str]  # each group's name within the column
    positions: dict[str, float]  # each one's mean of the column, if they are in order
    per: str = "unit"  # of those


@dataclass(frozen=True)
class Grouping:
    """`kind` is None until the data have been seen. Codes are numbers that each make a group."""

    column: str
    kind: Literal["categories", "codes", "bands", "years", "dates"] | None = None
    edges: tuple[Any, ...] = ()  # as given; then numbers, years, or days since 1970

    def settled(self, cohort: Cohort) -> Self:
        """With its kind and edges, which then hold in every imputation and resample."""
        table, name, people = cohort.table, self.column, cohort.design.sampled
        if self.kind:
            return self
        if self.edges:
            dated = holds_dates(table, name)
            edges = sorted({self._edge(given, dated=dated) for given in self.edges})
            limits.check_limit(f"Bands of {name!r}", len(edges) + 1, limits.CATEGORIES)
            return replace(self, kind="dates" if dated else "bands", edges=tuple(edges))
        column = table.columns[name]
        if holds_dates(table, name):
            try:
                years = _years(_days(cohort, name))
            except DataError:  # a few labels such as "Wave 2020" only look like dates
                if table.groups(name).max() < _MOST_CODES or _is_worded(cohort, name):
                    return replace(self, kind="categories")
                raise
            many = few_levels(years, people, _MOST_CODES) is None
            return replace(self, kind="years", edges=round_edges(years, people, _BANDS) * many)
        if column.kind == "text" or column.labels or not column.is_finite:
            return replace(self, kind="categories")
        if few_levels(values := table.numbers(name), people, _MOST_CODES) is not None:
            return replace(self, kind="codes")
        return replace(self, kind="bands", edges=round_edges(values, people, _BANDS))

    def split(self, cohort: Cohort, *, prefixed: bool) -> Split:
        """An empty band is no group."""
        table, name, values = cohort.table, self.column, None
        if self.kind == "bands":
            values = table.numbers(name)
            percent = table.columns[name].kind == "percent"
            spell = (lambda x: f"{plain_number(100 * x)}%") if percent else plain_number
            codes, levels = band_of(values, self.edges), band_names(self.edges, spell)
        elif self.kind == "dates":
            days = _days(cohort, name)
            values = days / DAYS_IN["years"]
            codes, levels = band_of(days, self.edges), band_names(self.edges, _date)
        elif self.kind == "years":
            years = _years(days := _days(cohort, name))
            values, starts = days / DAYS_IN["years"], np.unique(years).tolist()
            codes = band_of(years, self.edges or starts[1:])
            levels = band_names(self.edges) if self.edges else list(map(plain_number, starts))
        else:
            codes, (*levels,) = table.categories(name)
            values = table.numbers(name) if self.kind == "codes" and levels[2:] else None
        found = Split(name, {}, {}, {}, "year" if self.kind in ("years", "dates") else "unit")
        for level, rows in zip(levels, rows_by_group(codes, len(levels)), strict=True):
            if rows.size:
                group = f"{name}: {level}" if prefixed else level
                found.rows[group], found.levels[group] = rows, level
                if values is not None:
                    mean = np.average(values[rows], weights=cohort.design.weight[rows])
                    found.positions[group] = float(mean)
        return found

    def _edge(self, given: Any, *, dated: bool) -> float:
        text = str(given).strip()
        with suppress(ValueError):
            if not dated:
                return finite_number(text)
            day = f"{text}-01-01" if len(text) == 4 else text
            return float((datetime.datetime.fromisoformat(day).date() - _EPOCH).days)
        kind = "a year or a date such as 2020-03-31" if dated else "a number"
        raise DataError(f"--by {self.column!r}: the edge {text!r} is not {kind}.")


def groupings(name: str, given: Any) -> tuple[Grouping, ...]:
    """From COL, factor(COL) and `COL = EDGE, EDGE`, or a dict of each column's edges."""
    if isinstance(given, Mapping):
        return tuple(Grouping(str(column), edges=listed(given[column])) for column in given)
    found = tuple(_parsed(str(one)) for one in listed(given))
    if len({one.column for one in found}) < len(found):
        raise DataError("--by names a column twice.")
    return found


def finite_number(text: str) -> float:
    """A % sign divides by 100, as it does in a column."""
    number = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if not np.isfinite(number):
        raise ValueError(text)
    return number


def _parsed(text: str) -> Grouping:
    if found := _WITH_EDGES.fullmatch(text):
        return Grouping(found[1], edges=tuple(found[2].split(",")))
    if found := _FACTOR.fullmatch(text):
        return Grouping(found[1], "categories")
    return Grouping(text)


def _is_worded(cohort: Cohort, name: str) -> bool:
    column = cohort.table.columns[name]
    return column.kind == "text" and bool(column.words.str.contains(r"^\p{L}").any())


def _days(cohort: Cohort, name: str) -> Floats:
    return read_dates(cohort.table, [name], cohort.spec.outcome.date_order)[0]


def _years(days: Floats) -> Floats:
    dates = np.floor(days).astype(np.int64).astype("datetime64[D]")
    return dates.astype("datetime64[Y]").astype(np.float64) + 1970


def _date(days: float) -> str:
    return str(_EPOCH + datetime.timedelta(days))
