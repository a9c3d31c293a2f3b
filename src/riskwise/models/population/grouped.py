"""A registry model whose tables differ between groups, such as races."""

from dataclasses import replace

from riskwise.data.inputs import About, Input, Inputs
from riskwise.errors import DataError, naming
from riskwise.models.base import Model
from riskwise.models.kinds.published import PublishedModel
from riskwise.models.kinds.registry import RegistryModel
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


def with_other_rates(
    spec: RegistrySpec, source: PublishedModel
) -> tuple[PublishedModel, list[str]]:
    """A published model's relative risks, such as Gail's, in another population."""
    relative = [g.model.relative for g in source.groups if isinstance(g.model, RegistryModel)]
    if not relative:
        raise DataError(
            "--coefficients: this equation has its own baseline survival or intercept, and no "
            "relative risks that stand apart from age. Move it to your population with "
            "`recalibrate`."
        )
    if spec.attributable_risk is None:
        raise DataError("A published model's relative risks need --attributable-risk.")
    rates = {name: columns for name, columns in _TABLES.items() if name != "coefficients"}
    tables, groups = GroupedTables.read(vars(spec), rates, list(source.groups[0].when)), []
    for group, own in zip(source.groups, relative, strict=True):
        with naming(f"For {group.name or 'everyone'}"):
            local = replace(spec, **tables.of(group.when))  # type: ignore[arg-type]
            groups.append(replace(group, model=calibration.build(local, own)[0]))
    title = f"{source.about.title or 'An equation'} with other rates"
    about = replace(source.about, title=title, checked="")
    return replace(source, scope=groups[0].model.scope, described=about, groups=tuple(groups)), []
