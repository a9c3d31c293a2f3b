"""The equations that come with riskwise."""

from collections.abc import Mapping

from riskwise.models.base import Model
from riskwise.reports import equation
from riskwise.reports.document import Document, Paragraph, Table

_CHECKED = (
    "Each was checked against public programs, and not against the journal's own table. "
    "`riskwise published NAME` says how, and lists its inputs. Use one as `published:NAME`, "
    "wherever a model file may stand."
)


def catalogue(models: Mapping[str, Model]) -> Document:
    lines = [(name, one.about.title, one.about.outcome) for name, one in models.items()]
    table = Table("Published equations", ("Name", "Equation", "Outcome"), lines, label_columns=3)
    return Document("Published equations", [table, Paragraph(_CHECKED, "note")])


def document(name: str, model: Model, *, whole: bool) -> Document:
    """The whole report has the numbers too."""
    flags = "".join(f" --horizon {horizon:g}" for horizon in model.fixed_horizons)
    if model.inputs.age:
        flags = f" --age {model.inputs.age} --horizon 5"
    use = Paragraph(f"riskwise predict published:{name} people.csv{flags}", "code")
    numbers = equation.numbers(model, "The equation") if whole else ()
    heading = [] if whole else [Paragraph(model.about.title, "verdict")]  # a report has its title
    return Document(model.about.title, [*heading, *equation.description(model), use, *numbers])
