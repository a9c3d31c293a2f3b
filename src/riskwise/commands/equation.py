"""`equation`: a model from the numbers that a paper prints."""

from dataclasses import dataclass
from pathlib import Path

from riskwise.commands.options.updating import EquationOptions
from riskwise.commands.result import ModelResult
from riskwise.models.kinds.equation import EquationModel
from riskwise.models.published.equation import EquationSpec, build, notes_on, rows_of
from riskwise.reports import equation as report
from riskwise.reports.document import Document


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Equation(ModelResult):
    """A published model."""

    model: EquationModel
    kind: str
    saved: str

    def summary(self) -> Document:
        return report.document(self.kind, self.model, self.notes, self.saved)

    def document(self) -> Document:
        return report.document(self.kind, self.model, self.notes, Path(self.saved).name)


def run(options: EquationOptions) -> Equation:
    spec, saved = EquationSpec.of(options), str(options.get("save", ""))
    model = build(spec)
    if "save" in options:
        model.save(options["save"])
    rows, notes = tuple(rows_of(model)), tuple(notes_on(model))
    return Equation(rows=rows, notes=notes, model=model, kind=spec.model, saved=saved)
