"""`published`: the equations that come with riskwise."""

from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from riskwise.commands.result import ModelResult, Result
from riskwise.models.base import Model
from riskwise.models.prediction import PUBLISHED
from riskwise.models.published import catalogue
from riskwise.models.published.listing import rows_of
from riskwise.reports import published as report
from riskwise.reports.document import Document


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Catalogue(Result):
    """Every equation, by name."""

    models: dict[str, Model]

    def summary(self) -> Document:
        return report.catalogue(self.models)

    def document(self) -> Document:
        return self.summary()

    def _frame(self) -> pl.DataFrame:
        return pl.from_dicts([{"name": k, **asdict(m.about)} for k, m in self.models.items()])

    def _beside_estimates(self) -> dict[str, Any]:
        return {"equations": [_facts(name, model) for name, model in self.models.items()]}


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Published(ModelResult):
    """One equation: its inputs, units, eligibility, outcome and source."""

    name: str

    def summary(self) -> Document:
        return report.document(self.name, self.model, whole=False)

    def document(self) -> Document:
        return report.document(self.name, self.model, whole=True)

    def _beside_estimates(self) -> dict[str, Any]:
        return {"equations": [_facts(self.name, self.model)]}


def run(name: str | None) -> Catalogue | Published:
    if name is None:
        return Catalogue(rows=(), models={k: catalogue.published(k) for k in catalogue.names()})
    model = catalogue.published(name := str(name).removeprefix(PUBLISHED))
    return Published(rows=tuple(rows_of(model)), model=model, name=name)


def _facts(name: str, model: Model) -> dict[str, Any]:
    inputs = {
        column: {"label": one.label, "values": one.values, "or": list(one.conversions)}
        for column, one in model.inputs.each.items()
    }
    asks = {"horizons": model.fixed_horizons, "eligible": model.inputs.eligible, "inputs": inputs}
    return {"name": name, **asdict(model.about), **asks}
