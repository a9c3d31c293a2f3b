"""What the two family models share."""

from collections.abc import Sequence
from dataclasses import dataclass

from riskwise.inference.arrays import Floats
from riskwise.inference.policy import Statistic
from riskwise.models.fittable import Takes
from riskwise.models.risks import Risks
from riskwise.specs import Spec

GROUPS = ("non-carrier", "carrier")
FAMILIES = Takes(formula="refused", horizon="refused", corrections=(), ages=True)


@dataclass(frozen=True, kw_only=True)
class GeneFlags(Spec):
    variant: str | None = None
    whole_years: bool = False


def penetrances(ages: Floats, risks: Sequence[Risks], method: str = "log-log") -> list[Statistic]:
    """Each group's risk from birth to each age."""
    pairs = zip(GROUPS, risks, strict=True)
    return [
        one for g, risk in pairs for one in risk.statistics("penetrance", ages, method, group=g)
    ]
