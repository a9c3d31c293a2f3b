"""Every case of a cohort, and a random subcohort."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from riskwise.data.sampling.base import Sampling
from riskwise.data.status import read_marks
from riskwise.data.table import Table
from riskwise.errors import DataError
from riskwise.inference.arrays import Bools, Ints
from riskwise.inference.design import Design
from riskwise.inference.two_phase import CaseCohort
from riskwise.outcomes.events import CAUSE

_LARGEST_COHORT = 1e12


@dataclass(frozen=True, kw_only=True)
class Subcohort(Sampling):
    by_outcome = True

    subcohort: str
    cohort_size: int

    @property
    def title(self) -> str:
        return "a case-cohort sample"

    @property
    def columns(self) -> tuple[str, ...]:
        return (*super().columns, self.subcohort)

    def design(self, table: Table, status: Ints, kept: Bools) -> Design:
        """Lin and Ying's weights. Complete cases also stand for any that were left out for gaps."""
        name, size, people = self.subcohort, self.cohort_size, np.nan_to_num(self.weights(table))
        if not people[kept].sum() <= size <= _LARGEST_COHORT or size < people[status >= 0].sum():
            raise DataError(
                f"--cohort-size {size} must be at least the {people[status >= 0].sum():,.0f} "
                "people sampled from the cohort."
            )
        cases = people[status == CAUSE].sum()
        table, group = table.take(kept), (status[kept] == CAUSE).astype(np.intp)
        plain = self.clustered(table)
        if plain.person is not None:
            raise DataError("--subcohort needs one row for each person, but --id repeats.")
        subcohort = read_marks(table, name) == 1
        table.refuse(name, ~subcohort & (group == 0), "puts a non-case outside the subcohort")
        drawn, population = np.bincount(group, plain.sampled, 2), np.array([size - cases, cases])
        if drawn[0] < 2 or drawn[1] < 1:
            raise DataError("--subcohort needs at least one case and two non-cases.")
        return CaseCohort(
            weight=plain.weight * (population / drawn)[group],
            count=plain.count,
            weighted=True,
            group=group,
            population=population,
            subcohort=subcohort,
        )

    def notes(self, design: Design) -> Iterator[str]:
        assert isinstance(design, CaseCohort)
        complete, cases = design.sampled @ design.group, design.population[1]
        if complete < cases:
            yield f"The {complete:,.0f} complete cases are weighted to stand for all {cases:,.0f}."
