"""Opening a path, standard input or a frame."""

import gzip
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from riskwise.data import limits
from riskwise.data.formats.delimited import open_delimited
from riskwise.data.formats.header import Wanted
from riskwise.data.formats.joined import Joined, path_of
from riskwise.data.formats.opened import Opened
from riskwise.data.formats.statistical import READERS, open_statistical
from riskwise.data.formats.workbook import open_workbook
from riskwise.data.specs import PLAIN_FILE, FileSpec
from riskwise.errors import DataError
from riskwise.specs import Source

BLOCK_BYTES = 8 * 2**20
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_PARQUET_ROWS = 500_000


def is_workbook(source: Source) -> bool:
    return (path := path_of(source)) is not None and path.suffix.lower() in _WORKBOOKS


def open_source(source: Source, wanted: Wanted, spec: FileSpec = PLAIN_FILE) -> Opened:
    """A file's format goes by its extension. Any that is not known is delimited text."""
    if isinstance(source, Joined):
        return source.open(wanted, partial(open_source, spec=spec))
    if not isinstance(source, str | os.PathLike):
        from riskwise.data.formats.frames import open_frame  # a file need not wait for Narwhals

        return open_frame(source, wanted)
    path = Path(source).expanduser()
    suffix = path.suffix.lower()
    if str(path) != "-" and (path.is_dir() or not path.exists()):
        raise DataError(f"There is no file {str(path)!r}.")
    if suffix in (".rds", ".rdata", ".rda"):
        raise DataError(f"Cannot read R's own format, {str(path)!r}. Save it as CSV or Parquet.")
    if spec.sheet and not is_workbook(path):
        raise DataError(f"--sheet is for a workbook, and {str(path)!r} is not one.")
    with _reading(path):
        if suffix in _WORKBOOKS:
            return open_workbook(path, wanted, spec.sheet)
        if suffix in READERS:
            return open_statistical(path, wanted)
        if suffix in (".parquet", ".pq"):
            opened = _open_parquet(path, wanted)
        else:
            opened = open_delimited(_blocks(path), wanted)
    return replace(opened, frames=_guarded(opened.frames, path))


def _open_parquet(path: Path, wanted: Wanted) -> Opened:
    scan = pl.scan_parquet(path, glob=False)
    header = scan.collect_schema().names()
    names, held = wanted.select(header)
    rows = scan.select(pl.len()).collect().item()
    scan = scan.select(pl.nth(place).alias(name) for name, place in held.items())
    starts = range(0, max(rows, 1), _PARQUET_ROWS)
    return Opened((scan.slice(start, _PARQUET_ROWS).collect() for start in starts), names, header)


def _blocks(path: Path) -> Iterator[bytes]:
    with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as stream:
        packed = path.suffix.lower() == ".gz" or (
            hasattr(stream, "peek") and stream.peek(2).startswith(b"\x1f\x8b")
        )
        unpacked = gzip.GzipFile(fileobj=stream) if packed else stream
        while block := unpacked.read(BLOCK_BYTES):
            if packed:
                limits.check_limit("Unpacked bytes", unpacked.tell(), limits.UNPACKED_BYTES)
            yield block


def _guarded(frames: Iterable[pl.DataFrame], path: Path) -> Iterator[pl.DataFrame]:
    with _reading(path):
        yield from frames


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, UnicodeError, zlib.error, pl.exceptions.PolarsError) as error:
        reason = getattr(error, "strerror", None) or str(error).partition("\n")[0]
        raise DataError(f"Cannot read {str(path)!r}: {reason}.") from error
