"""What every way of sampling says, and the choice among them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np

from riskwise.data.categories import distinct
from riskwise.data.table import Table
from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.inference.design import Design, Stratified
from riskwise.specs import Rule, Spec, excludes, flag

# What an analysis must do to stand for the population: weight the rows; correct the intercept of a
# binary outcome; or condition on matched sets.
Correction = Literal["weights", "intercept", "matching"]
SAMPLINGS: list[type["Sampling"]] = []
_LARGEST = 1e12  # of a count or weight


@dataclass(frozen=True, kw_only=True)
class Sampling(Spec):
    """Independent people. A subclass is chosen when one of the flags that it adds is given."""

    correction: ClassVar[Correction] = "weights"
    by_outcome: ClassVar[bool] = False  # whether the chance of being sampled depends on it

    count: str | None = None
    id: str | None = None

    rules: ClassVar[tuple[Rule, ...]] = (excludes("id", "count"),)

    def __init_subclass__(cls) -> None:
        SAMPLINGS.append(cls)

    @classmethod
    def of(cls, options: Mapping[str, Any], who: str = "This", **known: Any) -> Self:
        if cls is not Sampling:
            return super().of(options, who, **known)
        given = {kind: [k for k in kind.own_flags() if k in options] for kind in SAMPLINGS}
        chosen = sorted((kind for kind in given if given[kind]), key=lambda k: not k.by_outcome)
        if not chosen:
            return super().of(options, who, **known)
        first = given[chosen[0]][0]
        excludes(first, *(name for kind in chosen[1:] for name in given[kind]))(options)
        return chosen[0].of(options, flag(first), **known)  # type: ignore[return-value]

    @classmethod
    def own_flags(cls) -> list[str]:
        return [name for name in cls.hints() if name not in Sampling.hints()]

    @property
    def title(self) -> str | None:
        """Such as "a case-cohort sample"."""
        return None

    @property
    def noun(self) -> str:
        """What is counted."""
        return "people"

    @property
    def columns(self) -> tuple[str, ...]:
        """Those that hold numbers or codes, in which a gap leaves a row out."""
        return tuple(filter(None, [self.count]))

    @property
    def identifiers(self) -> tuple[str, ...]:
        """The same for those that only tell groups apart, and are read letter for letter."""
        return tuple(filter(None, [self.id]))

    def unusable(self, table: Table, status: Ints, kept: Bools) -> Iterator[tuple[str, Bools]]:
        """Rows to leave out besides those that are not `kept`, each with its reason."""
        yield from ()

    def counts(self, table: Table) -> Floats | None:
        return read_count(table, self.count) if self.count else None

    def weights(self, table: Table) -> Floats:
        """The people in the population that each row stands for, where the row itself says."""
        return table.numbers(self.count) if self.count else np.ones(len(table))

    def design(self, table: Table, status: Ints, kept: Bools) -> Design:
        """The design of the `kept` rows. The others may still tell how those were sampled."""
        return self.clustered(table if kept.all() else table.take(kept))

    def notes(self, design: Design) -> Iterator[str]:
        yield from ()

    def clustered(
        self,
        table: Table,
        unit: str | None = None,
        strata: str | None = None,
        *,
        weighted: bool = False,
    ) -> Design:
        """Independent rows, or clusters within strata. A person's rows are a cluster too."""
        count, weight, rows = self.counts(table), self.weights(table), len(table)
        person = table.groups(self.id) if self.id else None
        if person is not None and person.max() + 1 == rows:
            person = None
        if unit is None and person is None and strata is None:
            return Design(weight=weight, count=count, weighted=weighted)

        stratum = table.groups(strata) if strata else np.zeros(rows, np.intp)
        within = table.groups(unit) if unit else np.arange(rows) if person is None else person
        cluster = distinct(stratum * float(rows) + within)[1]
        if person is not None and self.id and self.correction != "matching":
            table.refuse(
                self.id, varies(cluster, person), "is a person in more than one cluster or stratum"
            )
        stratum_of, draws = np.zeros(cluster.max() + 1, np.intp), np.ones(cluster.max() + 1)
        stratum_of[cluster] = stratum
        if unit is None and count is not None:
            draws[cluster] = count
        lonely = np.bincount(stratum_of, draws)[stratum] < 2
        if strata:
            problem = (
                "is a stratum with one cluster, and so no variance. Merge it with a similar one"
            )
            table.refuse(strata, lonely, problem)
        table.refuse(unit or self.id or "", lonely, "is the only one, so there is no variance")
        return Stratified(
            weight=weight,
            count=count,
            weighted=weighted,
            person=person,
            cluster=cluster,
            stratum=stratum_of,
            draws=draws,
        )


def read_count(table: Table, name: str) -> Floats:
    count = read_weight(table, name)
    problem = "is not a whole number of people. For sampling weights, use --weight"
    table.refuse(name, count % 1 > 0, problem)
    return count


def read_weight(table: Table, name: str) -> Floats:
    weight = table.numbers(name)
    table.refuse(name, weight < 0, "is negative")
    extreme = (weight > _LARGEST) | ((weight > 0) & (weight < 1 / _LARGEST))
    table.refuse(name, extreme, "is too extreme for a count or weight")
    return weight


def varies(values: Floats | Ints, group: Ints) -> Bools:
    """The rows that differ from the first of their group."""
    first = np.zeros(group.max() + 1, values.dtype)
    first[group[::-1]] = values[::-1]
    return values != first[group]
