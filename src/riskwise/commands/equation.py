"""`equation`: a model from the numbers that a paper prints."""

from dataclasses import dataclass

from riskwise.commands.options.output import OutputOptions
from riskwise.commands.options.updating import EquationOptions
from riskwise.commands.result import ModelResult
from riskwise.errors import DataError
from riskwise.models.base import Model
from riskwise.models.prediction import PUBLISHED
from riskwise.models.published.catalogue import file_of
from riskwise.models.published.document import read_equation
from riskwise.models.published.equation import EquationSpec, build
from riskwise.models.published.listing import notes_on, rows_of
from riskwise.models.published.typed import FullSpec, from_flags
from riskwise.reports import equation as report
from riskwise.reports.document import Document
from riskwise.specs import FilePath, flag


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Equation(ModelResult):
    """A published model."""

    kind: str
    saved: str

    def summary(self) -> Document:
        return report.document(self.kind, self.model, self.notes, self.saved)

    def document(self) -> Document:
        return report.document(self.kind, self.model, self.notes, saved="")


def run(file: FilePath | None, options: EquationOptions) -> Equation:
    model: Model
    if file is None:
        spec, examples = EquationSpec.of(options, "Without an equation file, this"), 0
        is_full = options.keys() & FullSpec.hints().keys()
        model = from_flags(spec, FullSpec.of(options)) if is_full else build(spec)
    else:
        for name in sorted(options.keys() - {"save", *OutputOptions.__annotations__}):
            raise DataError(f"The file holds the whole equation, so leave out {flag(name)}.")
        if isinstance(file, str) and file.startswith(PUBLISHED):
            file = file_of(file.removeprefix(PUBLISHED))
        model, examples = read_equation(file)
    if "save" in options:
        model.save(options["save"])
    rows, notes = tuple(rows_of(model)), tuple(notes_on(model, examples))
    kind, saved = options.get("model", ""), str(options.get("save", ""))
    return Equation(rows=rows, notes=notes, model=model, kind=kind, saved=saved)
