"""What models that are built on another, or on a published equation, have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskwise.data.formulas.encoding import Encoding
from riskwise.data.table import Table
from riskwise.errors import Undefined
from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.inference.intervals import Z
from riskwise.inference.links import LINKS, LinkName
from riskwise.models.base import Model
from riskwise.models.risks import Risks, Span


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
        return super().fixed_horizons or self.source.fixed_horizons

    @property
    def columns(self) -> tuple[str, ...]:
        return self.source.columns

    @property
    def origin(self) -> Model:
        return self.source.origin

    @property
    def no_risks(self) -> str | None:
        return self.source.no_risks

    def outside_range(self, table: Table) -> dict[str, Bools]:
        return self.source.outside_range(table)

    def extrapolates(self, span: Span) -> Bools:
        return self.source.extrapolates(self.source.in_own_time(span, self.scope.time_unit))


def link_of(model: Model) -> LinkName:
    """The scale on which a shift moves the model's intercept, or multiplies its baseline hazard."""
    own = getattr(model, "link", None)
    return "logit" if model.clock == "none" or own == "logit" else "cloglog"


def from_link(link: LinkName, eta: Floats, se: Floats | None) -> Risks:
    """Risks from η, with limits if it has standard errors."""
    value = LINKS[link].risk(eta)
    if se is None:
        return Risks(value)
    error = se * LINKS[link].slope(value)
    return Risks(value, error, LINKS[link].risk(eta - Z * se), LINKS[link].risk(eta + Z * se))


def horizon_places(span: Span, horizons: Sequence[float], size: int, refusal: str) -> Ints:
    """Which horizon each row's span lasts for; 0 for a binary outcome. `refusal` has {} for all."""
    if span.end is None:
        return np.zeros(size, dtype=np.intp)
    length = span.end if span.start is None else span.end - span.start
    same = np.isclose(length[:, None], horizons, rtol=0, atol=1e-9)
    if not (known := same.any(axis=1)).all():
        listed = ", ".join(f"{horizon:.15g}" for horizon in horizons)
        raise Undefined(
            f"This model gives no risk within {length[known.argmin()]:g}: {refusal.format(listed)}."
        )
    return same.argmax(axis=1)


def horizon_times(horizons: Sequence[float], start: float, end: float) -> Floats:
    """The only times at which such a model's risk can be drawn."""
    times = np.round(start + np.sort(horizons), 10)
    return times[times <= end + 1e-9]
