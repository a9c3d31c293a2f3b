"""A registry model whose tables differ between groups, such as races."""

from dataclasses import replace

from riskwise.data.inputs import About, Input, Inputs
from riskwise.models.base import Model
from riskwise.models.kinds.published import PublishedModel
from riskwise.models.population import calibration
from riskwise.models.population.relative_risks import from_table
from riskwise.models.population.specs import RegistrySpec
from riskwise.models.published.assembly import When, assembled, groups_of
from riskwise.models.published.coefficients import read_coefficients
from riskwise.models.published.tables import GroupedTables

_AGES = ("from_age", "to_age")
_TABLES = {
    "coefficients": (("term", "estimate"), ("se", *_AGES)),
    "incidence": ((*_AGES, "rate"), ()),
    "mortality": ((*_AGES, "rate"), ()),
    "attributable_risk": ((*_AGES, "attributable_risk"), ()),
}


def build(spec: RegistrySpec) -> tuple[PublishedModel, list[str]]:
    """The model, and notes on how its tables were read."""
    tables, notes = GroupedTables.read(vars(spec), _TABLES, spec.by), dict[str, None]()

    def model(when: When) -> Model:
        own = replace(spec, **tables.of(when))  # type: ignore[arg-type]
        coefficients, said = read_coefficients(own.coefficients, None)
        notes.update(dict.fromkeys(said))
        return calibration.build(own, replace(from_table(coefficients), compared={}))[0]

    declared = Inputs(each={name: Input(levels=own) for name, own in spec.levels.items()})
    return assembled(groups_of(tables.levels, model), declared, About()), list(notes)
