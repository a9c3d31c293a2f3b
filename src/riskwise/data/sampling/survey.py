"""A survey: sampling weights, and clusters drawn within strata."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from riskwise.data.sampling.base import Sampling, read_weight
from riskwise.data.table import Table
from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.inference.design import Design


@dataclass(frozen=True, kw_only=True)
class Survey(Sampling):
    weight: str | None = None
    strata: str | None = None
    cluster: str | None = None

    @property
    def title(self) -> str:
        return (
            f"a {'survey' if self.strata else 'clustered' if self.cluster else 'weighted'} sample"
        )

    @property
    def noun(self) -> str:
        """A cluster's rows may be one person's admissions."""
        return "records" if self.cluster and not self.id else "people"

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.count, self.weight)))

    @property
    def identifiers(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.id, self.strata, self.cluster)))

    def unusable(self, table: Table, status: Ints, kept: Bools) -> Iterator[tuple[str, Bools]]:
        if self.weight:
            yield "a weight of 0", read_weight(table, self.weight) == 0

    def weights(self, table: Table) -> Floats:
        counts = super().weights(table)
        return counts * np.nan_to_num(table.numbers(self.weight)) if self.weight else counts

    def design(self, table: Table, status: Ints, kept: Bools) -> Design:
        """Rows with gaps still show how many clusters were drawn."""
        placed = kept
        if self.strata or self.cluster:
            placed = ~np.any([table.gaps(name) for name in self.identifiers], axis=0)
            placed &= super().weights(table) > 0
        drawn = table if placed.all() else table.take(placed)
        whole = self.clustered(drawn, self.cluster, self.strata, weighted=True)
        return whole if kept[placed].all() else whole.take(np.flatnonzero(kept[placed]))
