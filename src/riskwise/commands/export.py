"""`export`: a model as a calculator, a query or a chart."""

from dataclasses import dataclass, fields
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from riskwise.commands.options.export import ExportOptions
from riskwise.commands.result import Result
from riskwise.errors import DataError
from riskwise.models.handover import Handover, HandoverSpec
from riskwise.models.prediction import as_model
from riskwise.reports.document import Document, Paragraph
from riskwise.runtime.files import replacing
from riskwise.specs import flag, listed


class _Form(NamedTuple):
    """Its module in `reports.exports` has `write(handover, options, path)`, which yields notes."""

    noun: str
    module: str
    endings: tuple[str, ...]
    flags: tuple[str, ...] = ()  # its own, besides those of every form
    several: bool = False  # it may have several horizons, of which the handover has the longest


_FORMS = (
    _Form("calculator", "calculator", (".html", ".htm")),
    _Form("query", "sql", (".sql",), ("table", "dialect", "name", "column")),
    _Form("nomogram", "nomogram", (".svg", ".pdf", ".png"), ("range",), several=True),
    _Form("points chart", "points", (".docx", ".csv"), ("range", "points"), several=True),
)


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Export(Result):
    """What was written, and where."""

    path: Path
    said: str

    def summary(self) -> Document:
        notes = (Paragraph(note, "note") for note in self.notes)
        return Document("Export", [Paragraph(self.said), *notes])

    def document(self) -> Document:
        return self.summary()


def run(source: Any, options: ExportOptions) -> Export:
    path = Path(options["output"])
    form = next((form for form in _FORMS if path.suffix.lower() in form.endings), None)
    if form is None:
        choices = "; ".join(f"{', '.join(form.endings)} for a {form.noun}" for form in _FORMS)
        raise DataError(f"--output {str(path)!r} must end in {choices}.")
    taken = {"output", *form.flags, *(one.name for one in fields(HandoverSpec))}
    for name in sorted(options.keys() - taken):
        raise DataError(f"{flag(name)} does not apply to a {form.noun} ({path.suffix}).")
    horizons = sorted(set(listed(options.get("horizon"))))
    if horizons[1:] and not form.several:
        raise DataError(f"A {form.noun} is for one --horizon.")
    longest = {"horizon": horizons[-1]} if horizons else {}
    spec = HandoverSpec.of({k: v for k, v in options.items() if k != "horizon"} | longest)
    handover = Handover.of(as_model(source), spec)
    writer = import_module(f"riskwise.reports.exports.{form.module}")
    with replacing(path) as scratch:
        notes = tuple(writer.write(handover, options, scratch))
    within = (
        f" for the risk within {handover.within}" if handover.within and not horizons[1:] else ""
    )
    return Export(rows=(), notes=notes, path=path, said=f"The {form.noun}{within} is in {path}.")
