"""Where results go. `calling.command` acts on these, for every command."""

from typing import Annotated, TypedDict

from riskwise.specs import FilePath


class OutputOptions(TypedDict, total=False):
    report: Annotated[FilePath, "Write a report: .html, .docx or .xlsx."]
    figures: Annotated[FilePath, "Write each figure to this folder as SVG, PDF and 300 dpi PNG."]
