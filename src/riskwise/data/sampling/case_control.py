"""Cases and controls from a population whose risk is known."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np

from riskwise.data.sampling.base import Sampling
from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.inference.arrays import Bools, Ints
from riskwise.inference.design import Design, Stratified
from riskwise.specs import excludes, probability


@dataclass(frozen=True, kw_only=True)
class CaseControl(Sampling):
    correction = "intercept"
    by_outcome = True

    prevalence: Annotated[float, probability]

    rules = (*Sampling.rules, excludes("prevalence", "time"))

    @property
    def title(self) -> str:
        return "a case-control sample with known prevalence"

    def design(self, table: Table, status: Ints, kept: Bools) -> Design:
        """Cases and controls are strata, weighted to the prevalence and to the sample's size."""
        plain, status = super().design(table, status, kept), status[kept]
        drawn = np.bincount(status, plain.sampled, 2)
        if drawn.min() < 2:
            raise DataError("--prevalence needs at least two cases and two controls.")
        each = np.array([1 - self.prevalence, self.prevalence]) * drawn.sum() / drawn
        return Stratified(
            weight=plain.weight * each[status],
            count=plain.count,
            weighted=True,
            retrospective=True,
            cluster=np.arange(status.size),
            stratum=status,
            draws=plain.weight,
        )
