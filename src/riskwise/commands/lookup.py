"""Finding one figure among a result's, and laying them out wide."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from riskwise.errors import DataError
from riskwise.rows import KEYS
from riskwise.specs import probability
from riskwise.words import first_few

# A row with one of these is a variation on another, and is found only when it is asked for.
_VARIATIONS = ("variant", "versus_group", "group", "versus", "cause")
_FIGURES = ("estimate", "lower", "upper", "p")


def place_of(frame: pl.DataFrame, measure: str, keys: Mapping[str, Any]) -> int:
    """That of the one row that has these keys."""
    known = [key.rstrip("_") for key in KEYS[1:] if key.rstrip("_") in frame.columns]
    found = frame.with_row_index("place").filter(measure=measure)
    if found.is_empty():
        names = frame["measure"].unique(maintain_order=True).to_list()
        near = difflib.get_close_matches(measure, names) or names
        raise DataError(f"This result has no measure {measure!r}. Try: {first_few(near, 30)}.")
    asked = {key.rstrip("_"): value for key, value in keys.items()}
    for key, value in asked.items():
        if key not in known:
            raise DataError(f"{key!r} is no key of these rows. They have: {', '.join(known)}.")
        narrowed = found.filter(_equal(found[key], value))
        if narrowed.is_empty():
            raise DataError(f"No {measure} has {key}={value!r}. Try: {_values(found[key])}.")
        found = narrowed
    for key in (key for key in _VARIATIONS if key in known and key not in asked):
        found = plain if len(plain := found.filter(pl.col(key).is_null())) else found
    if len(found) > 1:
        telling = (f"{key} ({_values(found[key])})" for key in known if found[key].n_unique() > 1)
        raise DataError(f"{len(found):,} rows match. Tell them apart by {'; '.join(telling)}.")
    return int(found["place"][0])


def _equal(column: pl.Series, value: Any) -> pl.Series:
    if value is None:
        return column.is_null()
    if not column.dtype.is_numeric():
        return column == (f"{value:.15g}" if isinstance(value, float) else str(value))
    number = probability(column.name, value) if isinstance(value, str) else value
    return (column - number).abs() < 1e-9


def _values(column: pl.Series) -> str:
    return first_few(map(repr, column.unique(maintain_order=True).to_list()), 8)


def widened(frame: pl.DataFrame, across: Sequence[str], name: pl.Expr) -> pl.DataFrame:
    """A column `name` for each value of the keys `across`, and beside it its limits and any p."""
    keys = _used(frame, (key.rstrip("_") for key in KEYS if key not in across))
    wide = frame.select(keys or [pl.lit(None)]).unique(maintain_order=True)
    for (title,), part in frame.with_columns(title=name).group_by("title", maintain_order=True):
        names = {f: title if f == "estimate" else f"{title}_{f}" for f in _used(part, _FIGURES)}
        part = part.select(*keys, *(pl.col(figure).alias(to) for figure, to in names.items()))
        if keys:
            wide = wide.join(part, on=keys, how="left", nulls_equal=True, maintain_order="left")
        else:
            wide = wide.hstack(part)
    return wide if keys else wide.drop("literal")


def _used(frame: pl.DataFrame, names: Iterable[str]) -> list[str]:
    return [n for n in names if n in frame.columns and frame[n].null_count() < len(frame)]
