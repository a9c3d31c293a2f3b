"""What models that are built on another have in common."""

from abc import abstractmethod
from dataclasses import dataclass

from riskwise.data.formulas.encoding import Encoding
from riskwise.data.inputs import About, Inputs
from riskwise.data.table import Table
from riskwise.inference.arrays import Bools
from riskwise.inference.links import LinkName
from riskwise.models.base import Model
from riskwise.models.risks import Span


@dataclass(frozen=True, eq=False, kw_only=True)
class Derived(Model):
    """A model that reads people just as the one it comes from does."""

    @property
    @abstractmethod
    def source(self) -> Model: ...

    @property
    def encodings(self) -> tuple[Encoding, ...]:
        return self.source.encodings

    @property
    def fixed_horizons(self) -> tuple[float, ...]:
        return self.source.fixed_horizons

    @property
    def columns(self) -> tuple[str, ...]:
        return self.source.columns

    @property
    def inputs(self) -> Inputs:
        return self.source.inputs

    @property
    def about(self) -> About:
        return self.source.about

    @property
    def origin(self) -> Model:
        return self.source.origin

    @property
    def no_risks(self) -> str | None:
        return self.source.no_risks

    @property
    def ranged(self) -> tuple[Encoding, ...]:
        return self.source.ranged

    def outside_range(self, table: Table) -> dict[str, Bools]:
        return self.source.outside_range(table)

    def extrapolates(self, span: Span) -> Bools:
        return self.source.extrapolates(self.source.in_own_time(span, self.scope.time_unit))


def link_of(model: Model) -> LinkName:
    """The scale on which a shift moves the model's intercept, or multiplies its baseline hazard."""
    equation = model.equation()
    return "logit" if model.clock == "none" else equation.link if equation else "cloglog"
