"""A document as files."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import polars as pl

from riskwise.errors import DataError
from riskwise.reports.document import Document, figures_of, numbered
from riskwise.reports.manuscript.colophon import colophon
from riskwise.reports.plots.canvas import rendered
from riskwise.runtime.files import check_output, replacing
from riskwise.runtime.provenance import Call
from riskwise.specs import FilePath


def write_report(
    compose: Callable[[], Document],
    frame: Callable[[], pl.DataFrame],
    call: Call | None,
    path: FilePath,
) -> None:
    """HTML, Word or Excel, by extension. Excel also gets `frame`, less any person's own rows."""
    check_output("The report", path, call.inputs if call else ())
    with ThreadPoolExecutor(1) as beside:  # a large input's checksum takes seconds
        ending = beside.submit(colophon, call)
        document = compose().ending_with(ending.result())
    document = replace(document, blocks=numbered(document.blocks))
    match Path(path).suffix.lower():
        case ".html":
            from riskwise.reports.formats.html import page

            content = page(document).encode()
        case ".docx":
            from riskwise.reports.formats.word import manuscript

            content = manuscript(document)
        case ".xlsx":
            from riskwise.reports.formats.excel import workbook

            content = workbook(document, _without_people(frame()))
        case _:
            raise DataError(f"The report {str(path)!r} must end in .html, .docx or .xlsx.")
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def write_figures(document: Document, folder: FilePath) -> None:
    figures = figures_of(document)
    if not figures:
        raise DataError("This result has no figure to write.")
    try:
        Path(folder).mkdir(exist_ok=True)
    except OSError as error:
        raise DataError(f"Cannot make the folder {str(folder)!r}: {error.strerror}.") from error
    with ExitStack() as written:  # no figure takes its place until all are whole
        for figure in figures:
            drawn = figure.draw()
            # A name may hold a user's column, which must not lead out of the folder.
            stem = "".join(
                c if c.isalnum() or c in "-_." else f"%{ord(c):02X}" for c in figure.name
            )
            for kind in ("svg", "pdf", "png"):
                scratch = written.enter_context(replacing(Path(folder, f"{stem}.{kind}")))
                scratch.write_bytes(rendered(drawn, kind))


def _without_people(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.filter(pl.col("row").is_null()) if "row" in frame.columns else frame
