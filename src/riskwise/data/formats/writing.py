"""Writing a table piece by piece, whole or not at all. Text is never taken as a formula."""

import io
import itertools
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from riskwise.errors import DataError
from riskwise.runtime.files import replacing
from riskwise.specs import FilePath

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_SIGNED_NUMBER = r"^\s*[+-]([0-9.,]*([eE][+-]?[0-9]+)?\s?%?)\s*$"
# What a sheet can hold as a number without loss: not 007 or 1.10, nor a 16-digit identifier.
_PLAIN_NUMBER = r"^-?(0|[1-9][0-9]{0,14})(\.0|\.[0-9]*[1-9](e-[0-9]+)?|e-[0-9]+)?$"
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_LENGTH = 1_048_576, 16_384, 32_767


def write_table(frames: Iterable[pl.DataFrame], path: FilePath) -> None:
    """Write frames with the same columns as one CSV, TSV, Parquet or xlsx file."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".csv", ".tsv", ".parquet", ".xlsx"):
        raise DataError(f"The output {str(path)!r} must end in .csv, .tsv, .parquet or .xlsx.")
    with replacing(path) as scratch:
        if suffix == ".parquet":
            _write_parquet(frames, scratch)
        elif suffix == ".xlsx":
            _write_workbook(frames, scratch)
        else:
            _write_delimited(frames, scratch, "," if suffix == ".csv" else "\t")


def _write_delimited(frames: Iterable[pl.DataFrame], path: Path, separator: str) -> None:
    with path.open("wb") as stream:
        for index, frame in enumerate(frames):
            parts = [_defused(_flat(column)) for column in frame]
            if index == 0:
                header = pl.DataFrame([frame.columns], orient="row")
                header = pl.DataFrame([_defused(column) for column in header])
                header.write_csv(stream, separator=separator, include_header=False)
            pl.DataFrame(parts).write_csv(stream, separator=separator, include_header=False)


def _defused(column: pl.Series) -> pl.Series:
    """An apostrophe goes before text that a spreadsheet would run. Numbers stay as they are."""
    if column.dtype != pl.String:
        return column
    risky = column.str.contains(_FORMULA)
    if not risky.any():
        return column
    risky &= ~column.str.contains(_SIGNED_NUMBER)
    return ("'" + column).zip_with(risky.fill_null(False), column).alias(column.name)


def _flat(column: pl.Series) -> pl.Series:
    """As numbers, dates or text, with NaN as an empty cell."""
    dtype = column.dtype
    if dtype.is_float():
        return column.fill_nan(None)
    if dtype.is_numeric() or dtype in (pl.String, pl.Boolean, pl.Date, pl.Datetime):
        return column
    if dtype in (pl.Categorical, pl.Enum, pl.Null):
        return column.cast(pl.String)
    cells = [None if cell is None else str(cell) for cell in column.to_list()]
    return pl.Series(column.name, cells, pl.String)


def _write_parquet(frames: Iterable[pl.DataFrame], path: Path) -> None:
    parts = []
    for index, frame in enumerate(frames):
        parts.append(path.with_name(f"{index}.parquet"))
        with _unwrapped(pl.exceptions.ComputeError):
            frame.write_parquet(parts[-1], compression="uncompressed", statistics=False)
    with _unwrapped(pl.exceptions.ComputeError):
        pl.scan_parquet(parts, glob=False).sink_parquet(path, compression_level=1)


@contextmanager
def _unwrapped(wrapper: type[Exception]) -> Iterator[None]:
    """Polars and XlsxWriter report a full disk as errors of their own."""
    try:
        yield
    except wrapper as error:
        raise OSError(str(error).rpartition("IO error: ")[2]) from error


def _write_workbook(frames: Iterable[pl.DataFrame], path: Path) -> None:
    import xlsxwriter

    table = pl.DataFrame()
    for frame in frames:
        table = pl.concat([table, frame]) if table.width else frame
        if table.height >= _SHEET_ROWS or table.width > _SHEET_COLUMNS:
            raise DataError("The table is too large for a sheet. Write .csv or .parquet.")
    settings = {
        "constant_memory": True,
        "tmpdir": path.parent,  # private, and removed whatever happens
        "nan_inf_to_errors": True,
        "remove_timezone": True,
        "default_date_format": "yyyy-mm-dd",
    }
    rows = zip(*(_cells(_flat(column)) for column in table), strict=True)
    content = io.BytesIO()  # a zip left open on a full disk complains again when it is collected
    with (
        _unwrapped(xlsxwriter.exceptions.FileCreateError),
        xlsxwriter.Workbook(content, settings) as book,
    ):
        sheet = book.add_worksheet()
        for number, row in enumerate(itertools.chain([table.columns], rows)):
            for place, cell in enumerate(row):
                if not isinstance(cell, str):
                    sheet.write(number, place, cell)
                elif len(cell) > _CELL_LENGTH:
                    raise DataError(f"Data row {number} has text too long for a sheet's cell.")
                elif cell.startswith("<r>"):  # which in one piece would be taken as markup
                    sheet.write_rich_string(number, place, cell[0], cell[1], cell[2:])
                else:
                    sheet.write_string(number, place, cell)
    path.write_bytes(content.getbuffer())


def _cells(column: pl.Series) -> Iterable[object]:
    """A column's numerals become numbers only if all stay as they were, and so distinct."""
    if column.dtype.is_temporal() and (column.dt.year() < 1900).any():  # before a sheet's dates
        return column.cast(pl.String)
    if column.dtype.is_temporal() or column.dtype in (pl.Float64, pl.Boolean):
        return column
    text = column.cast(pl.String)
    numbers = text.cast(pl.Float64, strict=False).fill_nan(None)
    numerals = text.filter(numbers.is_not_null())
    merge = numbers.drop_nulls().n_unique() < numerals.n_unique()
    if not column.dtype.is_float() and (merge or not numerals.str.contains(_PLAIN_NUMBER).all()):
        return text
    return (cell if number is None else number for cell, number in zip(text, numbers, strict=True))
