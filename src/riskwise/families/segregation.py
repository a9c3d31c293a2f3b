"""Segregation analysis: one major gene's frequency and penetrance, from pedigrees."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.flow import Flow
from riskwise.data.specs import FileSpec
from riskwise.data.status import read_marks
from riskwise.data.table import Table, read_table
from riskwise.errors import DataError
from riskwise.families.genotypes import is_typed, learn_gene
from riskwise.families.pedigree import (
    STANDARD,
    Layout,
    PedigreeFlags,
    Pedigrees,
    learn_layout,
    read_pedigrees,
    refuse_person,
    standard_names,
    with_header,
)
from riskwise.families.pedigree_fit import fit_pedigrees
from riskwise.families.pedigree_likelihood import Likelihood, cumulative_hazards
from riskwise.families.penetrance import FAMILIES, GROUPS, penetrances
from riskwise.inference.arrays import Bools, Floats, Ints, standard_errors
from riskwise.inference.design import Design
from riskwise.inference.intervals import POSITIVE
from riskwise.inference.links import expit
from riskwise.inference.policy import Known, Statistic
from riskwise.models.fittable import Fit, Fittable
from riskwise.models.reading import OwnData
from riskwise.models.risks import Risks, Span
from riskwise.models.spec import ModelSpec
from riskwise.outcomes.events import Events
from riskwise.specs import Source, probability

_NUDGE = 1e-6
_CERTAIN = 700.0  # log odds
# Columns that peeling adds to a table; the odds come once for each nudge of the parameters.
_NOW, _AT_BIRTH, _AT_RISK = "(odds now {})", "(odds at birth {})", "(at risk)"


@dataclass(frozen=True, eq=False, kw_only=True)
class PedigreeCohort(Cohort):
    """Everyone is kept, as those with gaps still link their relatives."""

    layout: Layout
    people: Pedigrees


@dataclass(frozen=True, kw_only=True)
class SegregationFlags(PedigreeFlags):
    allele_frequency: Annotated[float | None, probability] = None
    proband: str | None = None
    ascertainment: Literal["phenotype", "genotype", "none"] | None = None  # by phenotype, if safe
    inheritance: Literal["dominant", "recessive"] = "dominant"
    proportional: bool = False
    no_phenocopies: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class SegregationModel(Fittable, OwnData):
    kind = "segregation"
    title = "Segregation analysis"
    citation = "Elston and Stewart 1971"
    takes = FAMILIES
    flags = SegregationFlags
    predicts = frozenset({"age", "pure"})
    needs_relatives = True

    layout: Layout
    recessive: bool
    parameters: Floats  # as in `pedigree_likelihood`
    covariance: Floats
    oldest: float

    @property
    def columns(self) -> tuple[str, ...]:
        return self.layout.columns

    def read_people(
        self, source: Source, also: Iterable[str], file: FileSpec, *, keep_all: bool
    ) -> Iterator[Table]:
        """One batch, as a person's relatives may lie anywhere."""
        columns, named = [*self.columns, *also], self.layout.identifiers
        source = with_header(source)
        yield self._peeled(read_table(source, columns, file, keep_all=keep_all, identifiers=named))

    def gaps(self, table: Table) -> dict[str, Bools]:
        return {}

    def extrapolates(self, span: Span) -> Bools:
        return span.bounds()[1] > self.oldest

    def risks(self, table: Table, span: Span, *, se: bool = True) -> Risks:
        """Given the person's genotype, if known, and all that is known of the relatives.

        The person's own phenotype is replaced by being free of the disease at the span's start,
        so that `evaluate` never sees an outcome in its own prediction.
        """
        (start, end), table = span.bounds(), self._peeled(table)
        risks = []
        for nudge, parameters in enumerate(self._nudged):
            before = cumulative_hazards(parameters, start)
            odds = table.numbers(_AT_BIRTH.format(nudge)) + before[:, 0] - before[:, 1]
            onset = -np.expm1(before - cumulative_hazards(parameters, end))
            risk = expit(-odds) * onset[:, 0] + expit(odds) * onset[:, 1]
            risks.append(risk * table.numbers(_AT_RISK))
        return Risks.with_se(risks[0], self._se(risks))

    def other_figures(self, table: Table) -> dict[str, Risks]:
        """The chance of being a carrier, given all that is known, of the person too."""
        table = self._peeled(table)
        odds = [table.numbers(_NOW.format(nudge)) for nudge in range(len(self._nudged))]
        sure = np.abs(odds[0]) > _CERTAIN / 2
        chances = Risks.from_link("logit", odds[0], self._se(odds) * ~sure).figures
        return {"carrier_probability": Risks(*(np.where(sure, v.round(), v) for v in chances))}

    def _peeled(self, table: Table) -> Table:
        """With each person's log odds of being a carrier, after which rows stand alone."""
        if _AT_RISK in table:
            return table
        likelihood = Likelihood(read_pedigrees(table, self.layout), self.recessive)
        for nudge, parameters in enumerate(self._nudged):
            for name, odds in zip((_NOW, _AT_BIRTH), likelihood.log_odds(parameters), strict=True):
                table = table.with_numbers(name.format(nudge), odds.clip(-_CERTAIN, _CERTAIN))
        return table.with_numbers(_AT_RISK, likelihood.people.at_risk.astype(np.float64))

    @property
    def _nudged(self) -> Floats:
        """The parameters, and then the same with each moved a little."""
        return self.parameters + _NUDGE * np.eye(self.parameters.size + 1)[:, 1:]

    def _se(self, figures: Sequence[Floats]) -> Floats:
        """The delta method, from a figure's values at `_nudged`."""
        gradient = (np.array(figures[1:]) - figures[0]).T / _NUDGE
        return standard_errors(gradient, self.covariance)

    @classmethod
    def read(cls, source: Source, spec: ModelSpec) -> Cohort:
        flags, read = spec.own(SegregationFlags), spec.cohort
        named = filter(None, (*flags.roles.values(), *read.outcome.columns, flags.proband))
        usual = [name for pair in STANDARD.items() if not flags.roles[pair[0]] for name in pair]
        source, columns = with_header(source), [*named, *flags.genotype]
        # The first reading finds the columns, so that the second can take ids letter for letter.
        names = standard_names(read_table(source, columns, read.file, optional=usual), flags)
        identifiers = [name for role, name in names.items() if role != "sex"]
        table = read_table(source, [*names.values(), *columns], read.file, identifiers=identifiers)
        gene = learn_gene(
            table, flags.genotype, flags.variant, dominant=flags.inheritance == "dominant"
        )
        layout = learn_layout(table, read.outcome, flags, gene)
        people = read_pedigrees(table, layout)
        status = people.affected.astype(np.intp)
        return PedigreeCohort(
            spec=read,
            table=table,
            events=Events(status=status, causes=(layout.affected,), time=people.age),
            design=Design(weight=np.ones(len(table))),
            flow=Flow(len(table)),
            layout=layout,
            people=people,
        )

    @classmethod
    def infer(cls, cohort: Cohort, spec: ModelSpec) -> Fit:
        assert isinstance(cohort, PedigreeCohort)
        flags, people = spec.own(SegregationFlags), cohort.people
        probands = _probands(cohort, flags)
        if people.affected.sum() == people.affected[probands].sum():
            raise DataError(f"Column {cohort.layout.event!r} has nobody affected, probands apart.")
        recessive = flags.inheritance == "recessive"
        parameters, covariance, log_likelihood = fit_pedigrees(
            Likelihood(people, recessive),
            probands,
            by_genotype=flags.ascertainment == "genotype",
            frequency=flags.allele_frequency,
            proportional=flags.proportional,
            phenocopies=not flags.no_phenocopies,
        )
        model = cls(
            clock="age",
            causes=cohort.events.causes,
            layout=cohort.layout,
            recessive=recessive,
            parameters=parameters,
            covariance=covariance,
            oldest=float(np.ceil(people.age.max() / 10) * 10),
        )
        note = (
            f"{people.family.max() + 1:,} families, in which {(people.age > 0).sum():,} people "
            f"have a phenotype and age, and {is_typed(people.genotypes).sum():,} a genotype."
        )
        return Fit(
            model=model,
            log_likelihood=log_likelihood,
            statistics=tuple(model._statistics()),
            notes=(note,),
        )

    def _statistics(self) -> Iterator[Statistic]:
        se = np.sqrt(self.covariance.diagonal())
        if se[0]:
            frequency = Risks.from_link("logit", self.parameters[:1], se[:1])
            yield from frequency.statistics("allele_frequency", method="logit-wald")
        for group, place in zip(GROUPS, (2, 4), strict=True):
            if se[place - 1]:
                shape = math.exp(self.parameters[place])
                error = Known(float(shape * se[place]))
                yield Statistic("shape", {"group": group}, shape, POSITIVE, se=error)
        ages = np.arange(min(20, self.oldest), self.oldest + 1, 10)

        nudged = -np.expm1([-cumulative_hazards(each, ages).T for each in self._nudged])
        risks = [Risks.with_se(group[0], self._se(list(group))) for group in nudged.swapaxes(0, 1)]
        yield from penetrances(ages, risks)


def _probands(cohort: PedigreeCohort, flags: SegregationFlags) -> Ints:
    """The rows through which the families were found."""
    table, people = cohort.table, cohort.people
    ascertainment = flags.ascertainment
    if (ascertainment == "none") == bool(flags.proband):
        raise DataError(
            "Give either --proband, the column that marks who brought each family into the study, "
            "or --ascertainment none for families drawn at random."
        )
    if flags.proband is None:
        return np.zeros(0, dtype=np.intp)
    marked = read_marks(table, flags.proband) == 1
    count = np.bincount(people.family, marked)[people.family]
    refuse = partial(refuse_person, table, cohort.layout)
    refuse(count == 0, "this person's family has no proband. Mark exactly one")
    refuse(marked & (count > 1), "is one of several probands in the family. Mark only the first")
    typed = marked & is_typed(people.genotypes)
    if ascertainment == "genotype":
        refuse(marked & ~typed, "is a proband with no genotype, under --ascertainment genotype")
    else:
        refuse(marked & people.at_risk & (people.age == 0), "is a proband with no phenotype or age")
    all_carry = typed.sum() >= 10 and not people.genotypes[typed, 0].any()
    if all_carry and not (ascertainment or flags.no_phenocopies):
        raise DataError(
            "Every genotyped proband has the variant. If they were chosen for that, pass "
            "--ascertainment genotype; if not, --ascertainment phenotype."
        )
    return np.flatnonzero(marked)
