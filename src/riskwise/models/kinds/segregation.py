"""Segregation analysis: one major gene's frequency and penetrance, from pedigrees."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from riskwise.data.cohort import Cohort, CohortSpec
from riskwise.data.flow import Flow
from riskwise.data.specs import FileSpec
from riskwise.data.status import read_marks
from riskwise.data.table import Table, read_table
from riskwise.errors import DataError
from riskwise.families.genotypes import is_typed, learn_gene
from riskwise.families.pedigree import (
    STANDARD,
    Layout,
    Pedigrees,
    learn_layout,
    read_pedigrees,
    refuse_person,
    standard_names,
    with_header,
)
from riskwise.families.pedigree_fit import estimate
from riskwise.families.pedigree_likelihood import Likelihood, cumulative_hazards
from riskwise.families.penetrance import GROUPS, penetrance_rows
from riskwise.inference.arrays import Bools, Floats, Ints, standard_errors
from riskwise.inference.design import Design
from riskwise.inference.intervals import POSITIVE
from riskwise.inference.links import expit
from riskwise.inference.policy import Known, Statistic, as_row
from riskwise.models.base import Fit, Fittable, Spec
from riskwise.models.reading import Reader
from riskwise.models.risks import Risks, Span
from riskwise.outcomes.events import Events
from riskwise.rows import Row
from riskwise.specs import Source, listed, probability

_NUDGE = 1e-6
_CERTAIN = 700.0  # log odds
# Columns that peeling adds to a table; the odds come once for each nudge of the parameters.
_NOW, _AT_BIRTH, _AT_RISK = "(odds now {})", "(odds at birth {})", "(at risk)"


@dataclass(frozen=True, eq=False, kw_only=True)
class PedigreeCohort(Cohort):
    """Everyone is kept, as those with gaps still link their relatives."""

    layout: Layout
    people: Pedigrees


@dataclass(frozen=True, eq=False, kw_only=True)
class SegregationModel(Fittable, Reader):
    title = "Segregation analysis"
    citation = "Elston and Stewart 1971"
    needs = frozenset({"time"})
    supports = frozenset(
        {*STANDARD, "genotype", "variant", "allele_frequency", "whole_years", "proband"}
        | {"ascertainment", "inheritance", "only_sex", "proportional", "no_phenocopies"}
    )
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
        chances = Risks.from_logit(odds[0], self._se(odds) * ~sure).figures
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
    def read(cls, source: Source, spec: Spec) -> Cohort:
        options: Any = spec.options
        genotype = listed(options.get("genotype"))
        named = [options[k] for k in (*STANDARD, "event", "time", "proband") if k in options]
        usual = [name for pair in STANDARD.items() if pair[0] not in options for name in pair]
        read = CohortSpec.of(options)
        source, columns = with_header(source), [*named, *genotype]
        # The first reading finds the columns, so that the second can take ids letter for letter.
        names = standard_names(read_table(source, columns, read.file, optional=usual), options)
        identifiers = [name for role, name in names.items() if role != "sex"]
        table = read_table(source, [*names.values(), *columns], read.file, identifiers=identifiers)
        dominant = options.get("inheritance") != "recessive"
        gene = learn_gene(table, genotype, options.get("variant"), dominant=dominant)
        layout = learn_layout(table, options, gene)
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
    def fit(cls, cohort: Cohort, spec: Spec, *, quick: bool = False) -> Fit:
        assert isinstance(cohort, PedigreeCohort)
        options, people = spec.options, cohort.people
        probands = _probands(cohort, options)
        if people.affected.sum() == people.affected[probands].sum():
            raise DataError(f"Column {options['event']!r} has nobody affected, probands apart.")
        frequency = None
        if "allele_frequency" in options:
            frequency = probability("allele_frequency", options["allele_frequency"])
        recessive = options.get("inheritance") == "recessive"
        parameters, covariance, log_likelihood = estimate(
            Likelihood(people, recessive),
            probands,
            by_genotype=options.get("ascertainment") == "genotype",
            frequency=frequency,
            proportional="proportional" in options,
            phenocopies="no_phenocopies" not in options,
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
        return Fit(model=model, log_likelihood=log_likelihood, rows=model._rows(), notes=(note,))

    def _rows(self) -> tuple[Row, ...]:
        se = np.sqrt(self.covariance.diagonal())
        rows = []
        if se[0]:
            rows += Risks.from_logit(self.parameters[:1], se[:1]).rows("allele_frequency")
        for group, place in zip(GROUPS, (2, 4), strict=True):
            if se[place - 1]:
                shape = math.exp(self.parameters[place])
                rows.append(
                    as_row(
                        Statistic(
                            "shape",
                            {"group": group},
                            shape,
                            POSITIVE,
                            se=Known(float(shape * se[place])),
                        )
                    )
                )
        ages = np.arange(min(20, self.oldest), self.oldest + 1, 10)

        nudged = -np.expm1([-cumulative_hazards(each, ages).T for each in self._nudged])
        risks = [Risks.with_se(group[0], self._se(list(group))) for group in nudged.swapaxes(0, 1)]
        return (*rows, *penetrance_rows(ages, risks))


def _probands(cohort: PedigreeCohort, options: Mapping[str, Any]) -> Ints:
    """The rows through which the families were found."""
    table, people = cohort.table, cohort.people
    ascertainment = options.get("ascertainment", "phenotype")
    if (ascertainment == "none") == ("proband" in options):
        raise DataError(
            "Give either --proband, the column that marks who brought each family into the study, "
            "or --ascertainment none for families drawn at random."
        )
    if ascertainment == "none":
        return np.zeros(0, dtype=np.intp)
    marked = read_marks(table, options["proband"]) == 1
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
    if all_carry and not options.keys() & {"ascertainment", "no_phenocopies"}:
        raise DataError(
            "Every genotyped proband has the variant. If they were chosen for that, pass "
            "--ascertainment genotype; if not, --ascertainment phenotype."
        )
    return np.flatnonzero(marked)
