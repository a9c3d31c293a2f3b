"""A document as terminal text."""

from collections.abc import Iterator
from typing import TextIO

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table as Grid
from rich.text import Text

from riskwise.reports.document import Document, Paragraph, Section, Table, walk
from riskwise.reports.text import printable

_STYLES = {"verdict": "bold", "warning": "yellow", "note": "dim", "code": "cyan", "body": ""}
_WIDEST = 100


def show(document: Document, stream: TextIO) -> None:
    console = Console(file=stream, highlight=False, force_jupyter=False)
    console.width = min(console.width, _WIDEST) if console.is_terminal else _WIDEST
    for index, part in enumerate(_parts(document, console.width)):
        if index:
            console.print()
        console.print(part, soft_wrap=isinstance(part, Text) and part.style == _STYLES["code"])


def _parts(document: Document, width: int) -> Iterator[RenderableType]:
    for block in walk(document.blocks):
        match block:
            case Section():
                yield _text(block.title, "bold underline")
            case Paragraph():
                yield _text(f"{block.lead} {block.text}".removeprefix(" "), _STYLES[block.role])
            case Table():
                yield _grid(block, width)


def _grid(table: Table, width: int) -> Grid:
    """Where the table is too wide, each interval goes beneath its estimate."""
    lines = [line for line in (table.header, *table.rows) if not table.is_heading(line)]
    crowded = sum(max(map(len, column)) + 2 for column in zip(*lines, strict=False)) - 2 > width
    grid = Grid(
        title=_text(table.caption, "bold"),
        title_justify="left",
        caption=_text(table.note, "dim") if table.note else None,
        caption_justify="left",
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        padding=(0, 0, 0, 1),
        min_width=min(width, max(len(table.caption), min(len(table.note), 60))),
    )
    for index, name in enumerate(table.header):
        is_label = index < table.label_columns
        grid.add_column(_text(name), justify="left" if is_label else "right", overflow="fold")
    for row in table.rows:
        labels, figures = row[: table.label_columns], row[table.label_columns :]
        stacked = (
            Text(printable(cell).replace(" (", "\n(") if crowded else printable(cell))
            for cell in figures
        )
        grid.add_row(
            *(_text(cell, "bold" if table.is_heading(row) else "") for cell in labels), *stacked
        )
    return grid


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)
