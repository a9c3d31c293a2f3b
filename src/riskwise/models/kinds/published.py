"""A published equation in full: its inputs, whom it is for, and its numbers for each group."""

from dataclasses import dataclass

import numpy as np

from riskwise.data.codebook import Labels
from riskwise.data.formulas.encoding import Encoding
from riskwise.data.inputs import About, Inputs
from riskwise.data.table import Table
from riskwise.inference.arrays import Bools
from riskwise.models.base import Model
from riskwise.models.equation import Equation, Subequation, horizon_places
from riskwise.models.hazards.piecewise import ages_within
from riskwise.models.kinds.registry import RegistryModel
from riskwise.models.risks import Risks, Span


@dataclass(frozen=True, eq=False, kw_only=True)
class Group:
    when: dict[str, str]  # a level of each input that chooses the numbers; none for everyone
    model: Model

    @property
    def name(self) -> str:
        return ", ".join(map("=".join, self.when.items()))


@dataclass(frozen=True, eq=False, kw_only=True)
class PublishedModel(Model):
    """Each person is in one group. Those who are not eligible are set aside as they are read."""

    kind = "published"

    described: About
    takes: Inputs
    groups: tuple[Group, ...]

    @property
    def about(self) -> About:
        return self.described

    @property
    def inputs(self) -> Inputs:
        return self.takes

    @property
    def labels(self) -> Labels:
        return self.inputs.labels

    @property
    def encodings(self) -> tuple[Encoding, ...]:
        return (self.inputs.encoding,)

    @property
    def predicts(self) -> frozenset[str]:
        return self.groups[0].model.predicts - {"id"}  # a path might leave its group

    @property
    def fixed_horizons(self) -> tuple[float, ...]:
        return self.groups[0].model.fixed_horizons

    def outside_range(self, table: Table) -> dict[str, Bools]:
        outside = super().outside_range(table)
        for name, one in self.inputs.each.items():
            if name not in outside and name in table and not one.levels:  # it may be unknown
                values = one.numbers(table, name)
                outside[name] = (values < one.range[0]) | (values > one.range[1])
        return outside

    def equation(self) -> Equation | None:
        found = [Subequation(g.when, own) for g in self.groups if (own := g.model.equation())]
        if len(found) < len(self.groups):
            return None
        link = found[0].equation.link
        return Equation(link, (), about=self.about, inputs=self.inputs, groups=tuple(found))

    def risks(self, table: Table, span: Span, *, se: bool = True) -> Risks:
        if self.fixed_horizons:
            horizon_places(span, self.fixed_horizons, len(table))
        if self.clock == "age":  # so that a refusal counts the rows of every group
            ends = np.array(
                [g.model.ages[[0, -1]] for g in self.groups if isinstance(g.model, RegistryModel)]
            )
            ages_within(table, span, ends.min(), ends.max(), "the model's tables")
        table = self.inputs.completed(table)
        figures, count = np.full((4 if se else 1, len(table)), np.nan), 4
        for group in self.groups:
            if (rows := np.flatnonzero(self.inputs.rows_of(group.when, table))).size:
                own = group.model.risks(table.take(rows), span.take(rows), se=se).figures
                count = min(count, len(figures), len(own))
                figures[:count, rows] = own[:count]
        return Risks(*figures[:count])
