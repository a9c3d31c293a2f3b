"""What to do about gaps in predictors."""

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from riskwise.data.cohort import Cohort, CohortSpec
from riskwise.data.limits import check_limit
from riskwise.errors import DataError
from riskwise.specs import Spec, at_least, each, flag

_FEWEST, _MOST = 5, 50  # imputations, by default
_LIMIT = 1000


@dataclass(frozen=True, kw_only=True)
class MissingSpec(Spec):
    missing: Literal["drop", "impute"] = "drop"
    imputations: Annotated[int | None, at_least(2)] = None
    auxiliary: Annotated[tuple[str, ...], each()] = ()
    seed: Annotated[int, at_least(0)] = 0

    def __post_init__(self) -> None:
        for name in ("imputations", "auxiliary"):
            if getattr(self, name) and not self.imputes:
                raise DataError(f"{flag(name)} needs --missing impute.")
        check_limit("--imputations", self.imputations or 0, _LIMIT)

    @property
    def imputes(self) -> bool:
        return self.missing == "impute"

    def keeping_gaps(
        self, spec: CohortSpec, predictors: Iterable[str], needed: Collection[str] = ()
    ) -> CohortSpec:
        """How to read a cohort that keeps those who lack a predictor, unless that is `needed`."""
        if not self.imputes:
            return spec
        if spec.imputation:
            raise DataError(
                "--missing impute cannot be used with --imputation, whose data are imputed already."
            )
        own = {*spec.columns, *spec.sampling.identifiers}
        for name in (name for name in self.auxiliary if name in own):
            raise DataError(
                f"--auxiliary {name!r} is part of the outcome or the design, which imputation "
                "allows for already. Leave it out."
            )
        names = dict.fromkeys((*spec.may_lack, *predictors, *self.auxiliary))
        return replace(spec, may_lack=tuple(n for n in names if n not in own and n not in needed))

    def how_many(self, cohort: Cohort, columns: Iterable[str]) -> int:
        """By default the percentage of incomplete people (White, Royston and Wood 2011)."""
        people = cohort.design.sampled
        percentage = math.ceil(100 * (people @ cohort.table.lacks(columns)) / people.sum() - 1e-9)
        return self.imputations or min(max(percentage, _FEWEST), _MOST)


DROP = MissingSpec()
