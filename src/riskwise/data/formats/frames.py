"""Tables that come from Python: any that Narwhals knows, and dicts of arrays."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

from riskwise.data.formats.header import Wanted
from riskwise.data.formats.opened import LikeInput, Opened
from riskwise.errors import DataError
from riskwise.inference.arrays import Ints


def open_frame(source: Any, wanted: Wanted) -> Opened:
    """Only the columns in use are converted, and numeric ones are not copied."""
    like_input: LikeInput | None = None
    if isinstance(source, Mapping) or _is_one_row(source):
        given = _with_plain_values_repeated(dict(source.items()))
    elif nw.dependencies.is_pandas_like_dataframe(source):  # whose names may repeat
        given, like_input = list(source.items()), _AsPandas(source.index)
    else:
        if (arrow := nw.dependencies.get_pyarrow()) and isinstance(
            source, arrow.Table | arrow.RecordBatch
        ):
            source, like_input = arrow.table(source), _as_arrow
        try:
            frame = nw.from_native(source).lazy().collect()
        except (TypeError, nw.exceptions.NarwhalsError) as error:
            raise DataError(
                "The data must be a path, a dict of arrays, or a pandas, Polars or Arrow table "
                f"with distinct column names, not this {type(source).__name__}."
            ) from error
        given = [(column.name, column) for column in frame.iter_columns()]
    header = [str(name) for name, _ in given]
    names, held = wanted.select(header)
    columns = [_series(name, given[place][1]).alias(name) for name, place in held.items()]
    if len({len(column) for column in columns}) > 1:
        lengths = ", ".join(f"{column.name!r} has {len(column):,}" for column in columns)
        raise DataError(f"The columns differ in length: {lengths}.")
    dtypes = {name: getattr(given[place][1], "dtype", None) for name, place in held.items()}
    unranked = [name for name, dtype in dtypes.items() if not getattr(dtype, "ordered", True)]
    return Opened([pl.DataFrame(columns)], names, header, like_input=like_input, unranked=unranked)


def _is_one_row(source: Any) -> bool:
    return (
        bool(nw.dependencies.is_pandas_like_series(source))
        and source.index.inferred_type == "string"
    )


def _with_plain_values_repeated(columns: Mapping[Any, Any]) -> list[tuple[Any, Any]]:
    """So a dict of plain values is one person."""
    plain = {k for k, v in columns.items() if isinstance(v, str) or not hasattr(v, "__len__")}
    size = next((len(values) for name, values in columns.items() if name not in plain), 1)
    return [(name, [v] * size if name in plain else v) for name, v in columns.items()]


def _series(name: str, column: Any) -> pl.Series:
    if (arrow := nw.dependencies.get_pyarrow()) and isinstance(column, arrow.Array):
        column = arrow.chunked_array([column])
    column = nw.from_native(column, series_only=True, pass_through=True)
    if isinstance(column, nw.Series):
        return _from_library(name, column)
    if np.ma.isMaskedArray(column):
        return _series(name, column.data).scatter(np.flatnonzero(column.mask), None)
    array = np.asarray(column, dtype=object if isinstance(column, list | tuple) else None)
    if array.ndim != 1:
        raise DataError(f"Column {name!r} must hold one value for each row.")
    if array.dtype.kind == "M":
        return pl.Series(array.astype("datetime64[us]"))
    if array.dtype.kind in "biufU":
        return pl.Series(array.astype(array.dtype.newbyteorder("="), copy=False))
    return _from_objects(array.tolist())


def _from_library(name: str, column: nw.Series[Any]) -> pl.Series:
    if column.implementation.is_pandas_like():
        return _from_pandas(name, column.to_native())
    if column.implementation.is_polars() or not nw.is_ordered_categorical(column):
        return column.to_polars()
    levels = column.cat.get_categories().to_polars().cast(pl.String).drop_nulls()
    return column.cast(nw.String).to_polars().cast(pl.Enum(levels))


def _from_pandas(name: str, column: Any) -> pl.Series:
    """Narwhals' own conversion needs pyarrow, which pandas does not, and fails on mixed cells."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return _series(name, column.to_numpy())
    if dtype.name == "category":
        levels = pl.Series([str(level) for level in dtype.categories], dtype=pl.String)
        text = levels.gather(pl.Series(column.cat.codes.to_numpy()).replace(-1, None))
        # Left to itself pandas sorts the levels, so any other order is the user's.
        chosen = dtype.ordered or not dtype.categories.is_monotonic_increasing
        return text.cast(pl.Enum(levels.unique(maintain_order=True)) if chosen else pl.Categorical)
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        filled = column.to_numpy(dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return _series(name, np.ma.array(filled, mask=column.isna().to_numpy()))
    return _from_objects(column.to_numpy(object, na_value=None).tolist())


def _from_objects(cells: list[Any]) -> pl.Series:
    """Numbers if all are; otherwise text, which is read as a file's would be."""
    if all(
        isinstance(cell, float | None) or (type(cell) is int and abs(cell) < 1e15) for cell in cells
    ):
        return pl.Series(cells, dtype=pl.Float64, strict=False)
    return pl.Series([_as_text(cell) for cell in cells], dtype=pl.String)


def _as_text(cell: Any) -> str | None:
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return None
    return cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)


@dataclass(frozen=True, eq=False)
class _AsPandas:
    index: Any

    def __call__(self, frame: pl.DataFrame, rows: Ints | None = None) -> Any:
        import pandas

        columns = {column.name: column.to_numpy(writable=True) for column in frame}
        return pandas.DataFrame(columns, index=None if rows is None else self.index[rows])


def _as_arrow(frame: pl.DataFrame, rows: Ints | None = None) -> Any:
    return frame.to_arrow()
