"""What the two family models share."""

from collections.abc import Sequence

from riskwise.inference.arrays import Floats
from riskwise.models.risks import Risks
from riskwise.rows import Row

GROUPS = ("non-carrier", "carrier")


def penetrance_rows(ages: Floats, risks: Sequence[Risks]) -> tuple[Row, ...]:
    """Each group's risk from birth to each age."""
    pairs = zip(GROUPS, risks, strict=True)
    return tuple(row for group, risk in pairs for row in risk.rows("penetrance", ages, group=group))
