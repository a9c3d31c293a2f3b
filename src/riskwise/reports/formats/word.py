"""A document for Word, with tables that can be edited."""

import io
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import docx
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Inches, Mm, Pt, RGBColor

from riskwise.reports.document import (
    Beside,
    Block,
    Document,
    Figure,
    Glossary,
    Paragraph,
    Section,
    Table,
)
from riskwise.reports.formats.fitting import fitted
from riskwise.reports.plots.canvas import rendered
from riskwise.reports.text import plain, printable, spans

_TEXT_WIDTH = Mm(170)  # fits both A4 and Letter
_MONOSPACE = "Courier New"
# Each style's size in points, colour, and space after.
_STYLES = {
    "Body": (10, "000000", 6),
    "Verdict": (10, "00466E", 6),
    "Warning": (10, "9C3A00", 6),
    "Note": (8.5, "444444", 4),
    "Code": (8, "000000", 6),
    "Cell": (8.5, "000000", 2),
}


def manuscript(document: Document) -> bytes:
    writer = _Writer(plain(document.title))
    writer.add(document.blocks, depth=1)
    content = io.BytesIO()
    writer.file.save(content)
    return content.getvalue()


class _Writer:
    def __init__(self, title: str) -> None:
        self.file: Any = docx.Document()
        properties = self.file.core_properties
        properties.title, properties.author, properties.comments = title[:255], "riskwise", ""
        properties.last_modified_by = "riskwise"
        properties.created = properties.modified = datetime.now(UTC)
        self._set_page()
        self._set_styles()
        self.file.add_heading(title, 0)

    def add(self, blocks: Sequence[Block], depth: int) -> None:
        for block in blocks:
            match block:
                case Section():
                    heading = self.file.add_heading(plain(block.title), depth)
                    heading.paragraph_format.page_break_before = block.role == "supplement" or None
                    self.add(block.blocks, depth + 1)
                case Beside():
                    self.add([*block.left, *block.right], depth)
                case Paragraph(role="code"):
                    self.file.add_paragraph(printable(block.text), "Code")
                case Paragraph():
                    self._prose(block.text, block.role.title(), block.lead)
                case Glossary():
                    for term, meaning in block.entries:
                        self._prose(meaning, "Note", lead=term)
                case Table():
                    self._caption(block).paragraph_format.keep_with_next = True
                    self._table(block)
                case Figure():
                    self._figure(block)

    def _set_page(self) -> None:
        page = self.file.sections[0]
        page.page_width, page.page_height = Mm(210), Mm(297)
        page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(20)
        footer = page.footer.paragraphs[0]
        footer.alignment = WD_ALIGN_PARAGRAPH.CENTER
        footer._p.append(_xml("fldSimple", 'w:instr="PAGE"', "<w:r><w:t>1</w:t></w:r>"))

    def _set_styles(self) -> None:
        styles = self.file.styles
        styles["Normal"].font.name = "Arial"
        styles["Normal"].paragraph_format.line_spacing = 1
        for name, (size, colour, after) in _STYLES.items():
            style = styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
            style.base_style = styles["Normal"]
            style.font.size, style.font.color.rgb = Pt(size), RGBColor.from_string(colour)
            style.paragraph_format.space_after = Pt(after)
        styles["Cell"].paragraph_format.space_before = Pt(2)
        styles["Note"].paragraph_format.space_before = Pt(3)
        styles["Code"].font.name = _MONOSPACE
        styles["Verdict"].font.bold = True
        for name in ("Title", "Heading 1", "Heading 2", "Heading 3"):
            styles[name].paragraph_format.space_after = Pt(6)
        styles["Title"].font.size = Pt(18)
        caption = styles["Caption"]
        caption.font.bold, caption.font.color.rgb = False, RGBColor(0, 0, 0)
        caption.paragraph_format.space_before, caption.paragraph_format.space_after = Pt(10), Pt(5)

    def _prose(self, text: str, style: str, lead: str = "") -> Any:
        paragraph = self.file.add_paragraph(style=style)
        if lead:
            paragraph.add_run(f"{printable(lead)} ").bold = True
        for piece, code in spans(text):
            paragraph.add_run(piece).font.name = _MONOSPACE if code else None
        return paragraph

    def _caption(self, block: Table | Figure) -> Any:
        return self._prose(block.caption, "Caption", lead=f"{block.label}.")

    def _figure(self, figure: Figure) -> None:
        drawn = figure.draw()
        width, height = drawn.get_size_inches()
        shown = min(Inches(width), _TEXT_WIDTH, int(Mm(225) * width / height))
        picture = self.file.add_picture(io.BytesIO(rendered(drawn, "png")), width=shown)
        picture._inline.docPr.set("descr", plain(figure.caption))
        layout = self.file.paragraphs[-1].paragraph_format
        layout.keep_with_next, layout.space_before, layout.space_after = True, Pt(10), Pt(0)
        self._caption(figure)

    def _table(self, table: Table) -> None:
        """Ruled as journals do: above, under the header, and below."""
        layout = fitted(table)
        grid = self.file.add_table(0, len(layout.widths))
        grid.autofit = False
        for column, share in zip(grid.columns, layout.widths, strict=True):
            column.width = int(_TEXT_WIDTH * share)
        for piece in layout.pieces:
            self._rows(grid, piece, repeats=len(layout.pieces) == 1)
        self._prose(table.note, "Note")

    def _rows(self, grid: Any, table: Table, *, repeats: bool) -> None:
        """`repeats` says whether the header heads each later page too."""
        style_id, lines = self.file.styles["Cell"].style_id, [table.header, *table.rows]
        for index, line in enumerate(lines):
            row, heading = grid.add_row(), table.is_heading(line)
            row._tr.get_or_add_trPr().append(_xml("cantSplit"))
            if index == 0 and repeats:
                row._tr.trPr.append(_xml("tblHeader"))
            if heading:
                row.cells[0].merge(row.cells[-1])
            sides = {0: ("top", "bottom"), len(table.rows): ("bottom",)}.get(index, ())
            stays = index < len(table.rows) and (len(lines) <= 16 or heading or index < 3)
            stays |= index == len(table.rows) and bool(table.note)
            for place, (cell, text) in enumerate(zip(row.cells, line, strict=False)):
                paragraph = cell.paragraphs[0]
                paragraph._p.style = style_id  # by name, python-docx searches all styles each time
                paragraph.add_run(printable(text)).bold = heading or index == 0 or None
                paragraph.paragraph_format.keep_with_next = stays or None
                if place >= table.label_columns:
                    paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
                if sides:
                    rules = "".join(f'<w:{side} w:val="single" w:sz="6"/>' for side in sides)
                    cell._tc.get_or_add_tcPr().append(_xml("tcBorders", inside=rules))


def _xml(tag: str, attributes: str = "", inside: str = "") -> Any:
    return parse_xml(f"<w:{tag} {nsdecls('w')} {attributes}>{inside}</w:{tag}>")
