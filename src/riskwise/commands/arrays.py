"""Values given in place of a column's name, as in `evaluate(risk=p, event=y)`."""

import os
from collections.abc import Mapping
from itertools import combinations
from numbers import Real
from typing import Any, Literal

import narwhals.stable.v2 as nw
import numpy as np

from riskwise.data.formats.joined import Joined
from riskwise.data.gaps import as_number
from riskwise.errors import DataError
from riskwise.runtime.provenance import spelt
from riskwise.specs import Source, flag, listed

# Besides a name, an option takes one column's values; those or one number; or several columns'.
Takes = Literal["values", "number", "several"]


def with_values_as_columns(
    table: Source, options: Mapping[str, Any], takes: Mapping[str, Takes]
) -> tuple[Source, dict[str, Any]]:
    """The table with any such values, and the options that name them there."""
    columns = _Columns(alone=table is None, horizons=len(listed(options.get("horizon"))))
    named = {}
    for name in filter(takes.__contains__, options):
        value = options[name]
        if takes[name] == "several":
            named[name] = columns.of_several(name, value)
        elif _is_array(value):
            named[name] = columns.add(name, value)
        elif not isinstance(value, str | Real):
            raise DataError(
                f"{flag(name)} takes a column's name or its values, not {spelt(value)}."
            )
        else:
            named[name] = columns.of_number(value) if takes[name] == "number" else str(value)
    _check_order({**columns.arrays, "the table": table})
    series = next(filter(nw.dependencies.is_pandas_like_series, columns.arrays.values()), None)
    if table is None and series is not None:  # so that results come back as pandas
        table = series.to_frame("<index>")
    if table is None:
        table = columns.arrays or None
    elif columns.arrays or columns.constants:
        table = Joined(table, columns.arrays, columns.constants)
    return table, {**options, **named}


class _Columns:
    def __init__(self, *, alone: bool, horizons: int) -> None:
        self.alone, self.horizons = alone, horizons
        self.arrays: dict[str, Any] = {}
        self.constants: dict[str, float] = {}

    def add(self, name: str, values: Any) -> str:
        """Beside a table, under a name that none of its columns will have."""
        name = name if self.alone and name not in self.arrays else f"<{name}>"
        self.arrays[name] = values if hasattr(values, "__len__") else np.asarray(values)
        return name

    def of_number(self, value: Any) -> str:
        name = f"{value:.15g}" if isinstance(value, Real) else str(value)
        if (number := as_number(name)) is not None:
            self.constants[name] = number
        return name

    def of_several(self, option: str, value: Any) -> Any:
        """One array, a list of them or a dict of them by name, among any names of columns."""
        if isinstance(value, list | tuple) and not value:
            return value
        if isinstance(value, Mapping):
            if option == "by":  # whose values are the edges of bands
                return value
            return {k: self._of_one(option, str(k), v) for k, v in value.items()}
        is_list = isinstance(value, list | tuple) and not all(map(_is_cell, value))
        given = list(value) if is_list or nw.dependencies.is_pandas_like_index(value) else [value]
        if not any(map(_is_array, given)):
            return value
        stem = "group" if option == "by" else option
        labels = [
            _label(one, f"{stem} {k}" if given[1:] else stem) for k, one in enumerate(given, 1)
        ]
        if len(set(labels)) < len(labels):
            raise DataError(f"{flag(option)} has two of one name. Give them as a dict, by name.")
        found = {k: self._of_one(option, k, one) for k, one in zip(labels, given, strict=True)}
        return tuple(found.values()) if option == "by" else found

    def _of_one(self, option: str, label: str, values: Any) -> Any:
        if not _is_array(values):
            return values
        if np.ndim(values) == 2 and option == "risk":
            if (width := np.shape(values)[1]) != max(self.horizons, 1):
                raise DataError(
                    f"--risk has {width} columns. Give one for each horizon; or from "
                    "predict_proba, only the event's: [:, 1]."
                )
            each = enumerate(np.asarray(values).T, start=1)
            return tuple(self.add(f"{label} {place}", column) for place, column in each)
        return self.add(label, values)


def _is_array(value: Any) -> bool:
    is_sequence = isinstance(value, list | tuple | range)
    return is_sequence or (hasattr(value, "__array__") and not isinstance(value, np.generic))


def _is_cell(value: Any) -> bool:
    return value is None or isinstance(value, Real | np.bool_)


def _label(given: Any, otherwise: str) -> str:
    own = given if isinstance(given, str | os.PathLike) else getattr(given, "name", None)
    return os.fspath(own) if own and isinstance(own, str | os.PathLike) else otherwise


def _check_order(parts: Mapping[str, Any]) -> None:
    """Values are matched by position, which must not contradict pandas' own labels."""
    kinds = nw.dependencies.is_pandas_like_dataframe, nw.dependencies.is_pandas_like_series
    indexes = {name: part.index for name, part in parts.items() if any(of(part) for of in kinds)}
    for (one, index), (other, others) in combinations(indexes.items(), 2):
        if len(index) == len(others) and not index.equals(others) and index.isin(others).all():
            raise DataError(
                f"{one} and {other} have the same pandas index in different orders. Put them in "
                "one order, or pass .to_numpy() to match them by position."
            )
