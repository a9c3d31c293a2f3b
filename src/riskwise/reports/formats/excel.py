"""A document as a workbook: the report on one sheet, and every estimate as a number on another."""

import io
import itertools
import math
from collections.abc import Sequence
from typing import Any

import polars as pl
import xlsxwriter

from riskwise.reports.document import (
    Document,
    Figure,
    Glossary,
    Paragraph,
    Section,
    Table,
    figures_in,
    walk,
)
from riskwise.reports.plots.canvas import rendered
from riskwise.reports.text import plain, printable

_FIRST_WIDTH, _OTHER_WIDTH, _PROSE_COLUMNS = 44, 27, 4  # widths are in characters
_LINE = 15  # points
_ROLES: dict[str, dict[str, Any]] = {
    "title": {"bold": True, "font_size": 15},
    "section": {"bold": True, "font_size": 13, "font_color": "#00466E", "bottom": 1},
    "caption": {"bold": True},
    "body": {},
    "verdict": {"bold": True, "font_color": "#00466E"},
    "warning": {"font_color": "#9C3A00"},
    "note": {"font_color": "#555555"},
    "code": {"font_name": "Consolas", "font_size": 9},
}


def workbook(document: Document, estimates: pl.DataFrame) -> bytes:
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        sheet = _ReportSheet(book, "Report")
        sheet.prose(document.title, "title")
        for block in walk(document.blocks):
            match block:
                case Section():
                    sheet.row += 1
                    sheet.prose(block.title, "section")
                case Paragraph():
                    sheet.prose(f"{block.lead} {block.text}".removeprefix(" "), block.role)
                case Glossary():
                    for term, meaning in block.entries:
                        sheet.prose(f"{term} {meaning}", "note")
                case Table():
                    sheet.table(block)
        if not estimates.is_empty():
            _add_estimates(book, estimates)
        if figures := figures_in(document.blocks):
            _add_figures(book, figures)
    return content.getvalue()


class _Sheet:
    def __init__(self, book: Any, name: str) -> None:
        self.book, self.cells, self.row = book, book.add_worksheet(name), 0
        self.cells.hide_gridlines(2)
        self.cells.set_paper(9)  # A4
        self.cells.fit_to_pages(1, 0)
        self.cells.set_column(0, 0, _FIRST_WIDTH)
        self.cells.set_column(1, 30, _OTHER_WIDTH)

    def prose(self, text: str, role: str) -> None:
        text = printable(text) if role == "code" else plain(text)
        self._across(text, _PROSE_COLUMNS, _ROLES[role])

    def _across(self, text: str, columns: int, look: dict[str, Any]) -> None:
        style = self._style(look)
        self.cells.merge_range(self.row, 0, self.row, columns - 1, "", style)
        _write_text(self.cells, self.row, 0, text, style)
        scale = look.get("font_size", 11) / 11
        width = (_FIRST_WIDTH + _OTHER_WIDTH * (columns - 1)) / scale
        self._end_row(_lines(text, width) * scale)

    def _style(self, look: dict[str, Any]) -> Any:
        # Formatted as text, a cell that starts with "=" stays text even after it is edited.
        return self.book.add_format({"text_wrap": True, "valign": "top", "num_format": "@", **look})

    def _end_row(self, lines: float) -> None:
        self.cells.set_row(self.row, _LINE * lines + 3)  # Excel fits no merged cell by itself
        self.row += 1


class _ReportSheet(_Sheet):
    def table(self, table: Table) -> None:
        self.row += 1
        self.prose(f"{table.label}. {table.caption}", "caption")
        self._line(table.header, table, {"bold": True, "top": 1, "bottom": 1})
        for index, line in enumerate(table.rows, start=1):
            if table.is_heading(line):
                look = {"bold": True, "bg_color": "#F2F2F2"}
                self._across(printable(line[0]), len(table.header), look)
            else:
                self._line(line, table, {"bottom": int(index == len(table.rows))})
        if table.note:
            self.prose(table.note, "note")
        self.row += 1

    def _line(self, line: Sequence[str], table: Table, look: dict[str, Any]) -> None:
        for column, text in enumerate(line):
            align = "left" if column < table.label_columns else "right"
            _write_text(self.cells, self.row, column, text, self._style({**look, "align": align}))
        widths = itertools.chain([_FIRST_WIDTH], itertools.repeat(_OTHER_WIDTH))
        self._end_row(max(map(_lines, line, widths)))


def _add_estimates(book: Any, frame: pl.DataFrame) -> None:
    frame = frame.select(column for column in frame if column.null_count() < len(frame))
    cells = book.add_worksheet("Estimates")
    header = book.add_format({"bold": True, "bottom": 1})
    text = book.add_format({"num_format": "@"})
    for place, column in enumerate(frame):
        _write_text(cells, 0, place, column.name, header)
        cells.set_column(place, place, 12 if column.dtype.is_numeric() else 24)
        for row, value in enumerate(column, start=1):
            if isinstance(value, str):
                _write_text(cells, row, place, value, text)
            elif value is not None:
                cells.write_number(row, place, value)
    cells.freeze_panes(1, 0)
    cells.autofilter(0, 0, frame.height, frame.width - 1)
    cells.set_landscape()
    cells.fit_to_pages(1, 0)
    cells.repeat_rows(0)


def _add_figures(book: Any, figures: list[Figure]) -> None:
    sheet, starts = _Sheet(book, "Figures"), []
    for figure in figures:
        starts.append(sheet.row)
        sheet.prose(f"{figure.label}. {figure.caption}", "body")
        drawn = figure.draw()
        image = {"image_data": io.BytesIO(rendered(drawn, "png")), "description": figure.name}
        sheet.cells.insert_image(sheet.row, 0, "figure.png", image)
        sheet.row += math.ceil(72 * drawn.get_figheight() / _LINE) + 2
    sheet.cells.set_h_pagebreaks(starts[1:])


def _write_text(cells: Any, row: int, column: int, text: str, style: Any) -> None:
    # XlsxWriter takes a string in <r> tags for its own markup, and would not escape it.
    guard = "\u200b" if text.startswith("<r>") else ""
    cells.write_string(row, column, guard + printable(text), style)


def _lines(text: str, width: float) -> int:
    return sum(max(math.ceil(len(line) / width), 1) for line in text.split("\n"))
