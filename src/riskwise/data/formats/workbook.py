"""A sheet of an Excel or OpenDocument workbook."""

import datetime
import itertools
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from riskwise.data import limits
from riskwise.data.formats.header import SEARCHED_ROWS, Wanted, nearest
from riskwise.data.formats.opened import Opened, whole_as_integers
from riskwise.data.formats.people import SAMPLED_ROWS, People, Row
from riskwise.errors import DataError
from riskwise.words import some

_DAY_AND_MONTH = re.compile(r"\s*\d\d?[-/.] ?\d\d?[-/.] ?\d\d")
_RANGE = re.compile(rb'<dimension ref="\w+:([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>/]*><[^/]')


def open_workbook(path: Path, wanted: Wanted, sheet: str | None) -> Opened:
    """The one visible sheet that has the columns, unless told. An error cell is an empty one."""
    found = []
    try:
        for name, rows in _sheets(path, sheet):
            if head := list(itertools.islice(rows, SAMPLED_ROWS)):
                top = wanted.header_row(
                    texts := [list(map(_text, row)) for row in head[:SEARCHED_ROWS]]
                )
                found.append((name, texts[top], head[top + 1 :], rows))
    except (CalamineError, zipfile.BadZipFile) as error:
        raise DataError(f"Cannot read {str(path)!r} as a workbook: {error}.") from error
    if not found:
        raise DataError("The workbook is empty.")
    suitable = [one for one in found if wanted.all_in(one[1])]
    if len(suitable) > 1:
        which = some(name for name, *_ in suitable)
        raise DataError(f"Several sheets have these columns: {which}. Choose one with --sheet.")
    _, header, head, rows = max(suitable or found, key=lambda one: wanted.likeness(one[1]))

    # A table may start at C5, under a title in A1.
    filled = [p for p in range(len(header)) if header[p] or any(row[p] != "" for row in head)]
    left = filled[0] if filled else 0
    header, head = header[left:], [row[left:] for row in head]
    names, held = wanted.select(header)
    used = wanted.locate(header).values()
    people = People(head, len(header), used)
    body = itertools.chain(head, (row[left:] for row in rows) if left else rows)
    cells = [row[place] for row in people.among(body) for place in held.values()]
    columns = []
    for index, (name, place) in enumerate(held.items()):
        columns.append(_series(name, cells[index :: len(held)], in_use=place in used))
    # A workbook does not say in which locale a cell that is text was typed.
    return Opened(
        [pl.DataFrame(columns)], names, header, marks="", is_workbook=True, notes=people.notes
    )


def _sheets(path: Path, chosen: str | None) -> Iterator[tuple[str, Iterator[Row]]]:
    parts = []
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            parts = archive.infolist()
    limits.check_limit("Unpacked bytes", sum(p.file_size for p in parts), limits.UNPACKED_BYTES)
    with CalamineWorkbook.from_path(path) as book:
        if chosen is not None and str(chosen).casefold() not in map(str.casefold, book.sheet_names):
            raise DataError(
                f"There is no sheet {chosen!r}. {nearest(str(chosen), book.sheet_names)}"
            )
        for number, about in enumerate(book.sheets_metadata, start=1):
            shown = about.visible == SheetVisibleEnum.Visible
            if shown if chosen is None else about.name.casefold() == str(chosen).casefold():
                for part in parts:
                    if part.filename == f"xl/worksheets/sheet{number}.xml":
                        _refuse_stray_cell(path, part, about.name)
                sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
                yield about.name, sheet.iter_rows()


def _refuse_stray_cell(path: Path, part: zipfile.ZipInfo, sheet: str) -> None:
    """The reader would take 32 bytes for every cell between A1 and the furthest one."""
    with zipfile.ZipFile(path) as archive, archive.open(part) as stream:
        allowed = limits.EMPTY_CELLS + part.file_size // 20  # a filled cell takes more bytes
        block, corner = stream.read(2**16), (b"A", b"1")
        if (declared := _RANGE.search(block)) and _area(*declared.groups()) <= allowed:
            return
        while block:  # the declared range also takes in cells that have only a format
            letters, rows = zip(corner, *_FILLED_CELL.findall(block), strict=True)
            corner = max(set(letters), key=lambda name: (len(name), name)), rows[-1]
            block = (more := stream.read(2**22)) and block[-100:] + more
    if _area(*corner) > allowed:
        column, row = (text.decode() for text in corner)
        raise DataError(
            f"Sheet {sheet!r} of {str(path)!r} is mostly empty, but reaches column {column} and "
            f"row {row}. Delete the stray cells there, or copy the table to a new workbook."
        )


def _area(letters: bytes, row: bytes) -> int:
    return int(row) * sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1]))


def _series(name: str, cells: list[Any], *, in_use: bool) -> pl.Series:
    """Numbers, truths or dates if all are. Otherwise text, read as a file's would be."""
    cells = [None if cell == "" else cell for cell in cells]
    kinds = set(map(type, cells)) - {type(None)}
    if kinds in ({bool}, {datetime.date}):
        return pl.Series(name, cells)
    if kinds <= {float, int, bool}:
        return whole_as_integers(pl.Series(name, cells, pl.Float64, strict=False))
    if kinds <= {datetime.date, datetime.datetime}:
        return pl.Series(name, cells, pl.Datetime("us"), strict=False)
    if in_use and kinds & {datetime.date, datetime.datetime}:
        _refuse_half_converted(name, cells)
    return pl.Series(name, [None if cell is None else _text(cell) for cell in cells], pl.String)


def _refuse_half_converted(name: str, cells: list[Any]) -> None:
    """Opened in a month-first spreadsheet, 03/04/2020 becomes 4 March and 13/04/2020 stays text."""
    typed = [cell for cell in cells if isinstance(cell, str) and _DAY_AND_MONTH.match(cell)]
    dates = [cell for cell in cells if isinstance(cell, datetime.date)]
    early = [date for date in dates if date.day <= 12]  # by chance, two in five
    if typed and 3 * len(early) > 2 * len(dates) and any(d.day != d.month for d in early):
        raise DataError(
            f"Column {name!r} mixes date cells with dates as text, such as {typed[0]!r}, so the "
            "spreadsheet may have swapped day and month in the date cells. Read the file that "
            "the workbook was made from, or enter the dates again as 2020-03-31."
        )


def _text(cell: Any) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)
