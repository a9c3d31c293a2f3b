"""A model fitted to multiply imputed data."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from riskwise.data.table import Table
from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.inference.links import LINKS, LinkName
from riskwise.inference.rubin import combine
from riskwise.models.base import Model
from riskwise.models.derived import Derived
from riskwise.models.equation import Equation, averaged
from riskwise.models.risks import Risks, Span


@dataclass(frozen=True, eq=False, kw_only=True)
class ImputedModel(Derived):
    """Each imputation's fit. A person's risks are pooled by Rubin's rules on the scale `link`.

    The model is linear on that scale, so for one cause this is the risk from the pooled
    coefficients and the pooled intercept or baseline.
    """

    kind = "imputed"

    link: LinkName
    complete_df: float
    fits: tuple[Model, ...]

    @property
    def source(self) -> Model:
        return self.fits[0]

    @property
    def predicts(self) -> frozenset[str]:
        return self.source.predicts

    def equation(self) -> Equation | None:
        each = [equation for fit in self.fits if (equation := fit.equation())]
        fits = tuple(one.fits[0] for one in each)
        return replace(each[0], fits=fits, complete_df=self.complete_df) if each else None

    def followed_in(self, table: Table) -> Iterator[tuple[Ints, Floats]]:
        return (found for fit in self.fits for found in fit.followed_in(table))

    def risks(self, table: Table, span: Span, *, se: bool = True) -> Risks:
        each = [fit.risks(table, span, se=se) for fit in self.fits]
        value, *spread = np.array([r.figures for r in each]).swapaxes(0, 1)  # imputations × people
        link, risk = LINKS[self.link], averaged(self.link, value)
        if not (se and spread):
            return Risks(risk)
        # Where a risk or a limit of 0 or 1 has no place on the scale, they are pooled as they are.
        with np.errstate(divide="ignore", invalid="ignore"):
            eta = link.of(value)
            error, lower, upper = spread
            linked = combine(eta, error / link.slope(value), self.complete_df)
            below, above = (linked.reach(link.of(limit) - eta) for limit in (lower, upper))
            limits = link.risk(linked.value - below).clip(0), link.risk(linked.value + above)
            usual = np.array([linked.se * link.slope(risk), *limits])
        plain = [combine(value, error, self.complete_df).se, lower.min(axis=0), upper.max(axis=0)]
        return Risks(risk, *np.where(np.isfinite(usual).all(axis=0), usual, plain))

    def outside_range(self, table: Table) -> dict[str, Bools]:
        each = [fit.outside_range(table) for fit in self.fits]
        return {name: np.all([outside[name] for outside in each], axis=0) for name in each[0]}
