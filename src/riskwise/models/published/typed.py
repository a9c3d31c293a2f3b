"""A published model from the flags of `equation`, where they say more than one set of numbers."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

import numpy as np

from riskwise.data.inputs import About, Input, Inputs
from riskwise.data.specs import named
from riskwise.data.table import Table
from riskwise.errors import DataError, naming
from riskwise.models.base import Model
from riskwise.models.published.assembly import When, assembled, groups_of
from riskwise.models.published.equation import EquationSpec, PublishedUpdate, build
from riskwise.models.published.tables import GroupedTables
from riskwise.models.published.terms import number, range_of
from riskwise.specs import Source, Spec, each, excludes

_BASELINE = ("horizon", "baseline_survival", "intercept", "mean_predictor")
_TABLES = {
    "coefficients": (("term", "estimate"), ("mean",)),
    "baselines": ((), _BASELINE),
    "recalibration": (("shift", "slope"), ("horizon",)),
}


@dataclass(frozen=True, kw_only=True)
class FullSpec(Spec):
    """All that may surround an equation's numbers."""

    by: Annotated[tuple[str, ...], each()] = ()
    baselines: Source = None
    recalibration: Source = None
    define: Annotated[dict[str, str], named] = field(default_factory=dict)
    eligible: Annotated[tuple[str, ...], each()] = ()
    unit: Annotated[dict[str, str], named] = field(default_factory=dict)
    unknown: Annotated[dict[str, Any], named] = field(default_factory=dict)
    title: str = ""
    citation: str = ""

    rules = (excludes("covariance", "by", why="Give each group's own in an equation file."),)


def from_flags(numbers: EquationSpec, full: FullSpec) -> Model:
    sources = {"coefficients": numbers.coefficients, **vars(full)}
    given = {name: source for name, source in sources.items() if source is not None}
    tables = GroupedTables.read(given, _TABLES, full.by)

    def model(when: When) -> Model:
        own, spec = tables.of(when), replace(numbers, range={})
        spec = replace(spec, coefficients=own.get("coefficients"))
        if "baselines" in own:
            spec = _with_baselines(spec, own["baselines"])
        if "recalibration" in own:
            spec = _with_recalibration(spec, own["recalibration"])
        return build(spec)

    groups = groups_of(tables.levels, model)
    categories = {*full.by, *numbers.levels, *numbers.reference_level}
    categories |= {k for group in groups for one in group.model.encodings for k in one.categorical}
    said: dict[str, dict[str, Any]] = defaultdict(dict)
    for name, levels in numbers.levels.items():
        said[name]["levels"] = levels
        if name in full.by and set(levels) != set(tables.levels[name]):
            raise DataError(f"--levels {name!r} differ from those that the tables have.")
    for name, ends in numbers.range.items():
        said[name]["range"] = range_of(name, ends)
    for name, unit in full.unit.items():
        said[name]["unit"] = unit
    for name, value in full.unknown.items():
        said[name]["unknown"] = str(value) if name in categories else number("unknown", value)
    declared = Inputs(
        each={name: Input(**facts) for name, facts in said.items()},
        definitions=tuple(full.define.items()),
        eligible=full.eligible,
    )
    return assembled(groups, declared, About(title=full.title, citation=full.citation))


@naming("--baselines")
def _with_baselines(spec: EquationSpec, table: Table) -> EquationSpec:
    """One row for each horizon."""
    found: dict[str, Any] = {k: tuple(table.filled(k).tolist()) for k in _BASELINE if k in table}
    if not found.keys() & {"baseline_survival", "intercept"}:
        raise DataError("It needs a column 'baseline_survival' or 'intercept'.")
    for name in (name for name in found if getattr(spec, name) not in (None, ())):
        raise DataError(f"It has a column {name!r}, so leave out that flag.")
    if "baseline_survival" in table:
        survival = table.filled("baseline_survival")
        table.refuse("baseline_survival", (survival <= 0) | (survival >= 1), "is not within 0 to 1")
    if "horizon" in table:
        table.refuse("horizon", table.filled("horizon") <= 0, "is not positive")
    for name in found.keys() & {"intercept", "mean_predictor"}:
        table.refuse(name, table.filled(name) != found[name][0], "differs from the group's first")
        found[name] = found[name][0]
    return replace(spec, **found)


@naming("--recalibration")
def _with_recalibration(spec: EquationSpec, table: Table) -> EquationSpec:
    if "horizon" in table:
        horizons = table.filled("horizon").tolist()
        if sorted(horizons) != sorted(spec.horizon):
            raise DataError("It needs one row for each of the equation's horizons.")
        table = table.take(np.array([horizons.index(horizon) for horizon in spec.horizon]))
    elif len(table) > 1:
        raise DataError("It has several rows. Name the columns that tell them apart with --by.")
    shift, slope = (tuple(table.filled(name).tolist()) for name in ("shift", "slope"))
    return replace(spec, update=PublishedUpdate(shift, slope))
