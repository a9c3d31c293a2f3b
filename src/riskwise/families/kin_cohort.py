"""Kin-cohort: penetrance from the disease histories of genotyped probands' relatives."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np

from riskwise.data.cohort import Cohort, read_cohort
from riskwise.data.follow_up import ages_in_years
from riskwise.data.mapping import ColumnMap
from riskwise.data.sampling.survey import Survey
from riskwise.data.specs import FileSpec
from riskwise.data.table import Table, read_batches
from riskwise.errors import DataError
from riskwise.families import kin_estimators as estimators
from riskwise.families.genotypes import Gene, is_typed, learn_gene
from riskwise.families.kin_estimators import Relatives
from riskwise.families.mendel import relative_genotypes
from riskwise.families.penetrance import FAMILIES, GROUPS, GeneFlags, penetrances
from riskwise.families.relatives import read_relations
from riskwise.inference.arrays import Bools, Floats, Ints, standard_errors, sum_by
from riskwise.inference.intervals import Z
from riskwise.inference.policy import Known, Statistic
from riskwise.models.fittable import Fit, Fittable
from riskwise.models.hazards.piecewise import ages_within, overlaps
from riskwise.models.reading import OwnData
from riskwise.models.risks import Risks, Span
from riskwise.models.spec import ModelSpec
from riskwise.outcomes.events import CAUSE
from riskwise.specs import Source, at_least, each, probability

_FEWEST_FAMILIES = 10  # of each group: with fewer, resampling them says little


@dataclass(frozen=True, kw_only=True)
class KinCohortFlags(GeneFlags):
    family: str
    genotype: Annotated[tuple[str, ...], each()]
    relation: str
    allele_frequency: Annotated[float, probability]
    method: Literal["marginal", "moments"] = "marginal"
    knot: Annotated[tuple[float, ...], each()] = ()
    resamples: Annotated[int, at_least(50)] = 400
    seed: Annotated[int, at_least(0)] = 0


@dataclass(frozen=True, eq=False, kw_only=True)
class KinCohortModel(Fittable, OwnData):
    kind = "kin-cohort"
    title = "Kin-cohort"
    citation = "Wacholder et al. 1998"
    takes = FAMILIES
    flags = KinCohortFlags
    predicts = frozenset({"age", "pure"})

    gene: Gene
    relation: str
    allele_frequency: float
    ages: Floats  # the edges of the bands
    hazards: Floats  # (non-carrier, carrier) × bands
    covariance: Floats  # of the flattened hazards, over resamples of the families
    steps: Floats  # how fast each hazard's variance grows with it

    @property
    def columns(self) -> tuple[str, ...]:
        """`evaluate` reads only these, and needs the relation to know whose genotype it has."""
        return (*self.gene.columns, self.relation)

    def read_people(
        self, source: Source, also: Iterable[str], file: FileSpec, *, keep_all: bool
    ) -> Iterator[Table]:
        columns, view = [*self.gene.columns, *also], file.view
        if isinstance(view, ColumnMap) and self.relation not in view.given:  # so it may be absent
            file = replace(file, view=replace(view, others=self.gene.columns))
        return read_batches(source, columns, file, optional=[self.relation], keep_all=keep_all)

    def gaps(self, table: Table) -> dict[str, Bools]:
        return {name: table.gaps(name) for name in self.columns if name in table}

    def risks(self, table: Table, span: Span, *, se: bool = True) -> Risks:
        """The genotype is the person's own, unless the table says how they are related."""
        start, end = ages_within(table, span, 0, self.ages[-1], "the relatives' ages")
        shared = np.array([[0.0, 0, 1]])
        if self.relation in table:
            shared = read_relations(table, self.relation)
        own = relative_genotypes(self.gene.possible(table), shared, self.allele_frequency)
        return self._mixed_risks(1 - own[:, 0], start, end)

    def _mixed_risks(self, carrier: Floats, start: Floats, end: Floats) -> Risks:
        """For people with these chances, at birth, of being carriers."""
        before, during = overlaps(self.ages, 0 * start, start), overlaps(self.ages, start, end)
        prior = np.column_stack([1 - carrier, carrier])
        at_start = prior * np.exp(-before @ self.hazards.T)
        at_end = at_start * np.exp(-during @ self.hazards.T)
        hazard = np.log(at_start.sum(axis=1) / at_end.sum(axis=1))
        first, last = ((s / s.sum(axis=1, keepdims=True))[:, :, None] for s in (at_start, at_end))
        gradient = last * (before + during)[:, None] - first * before[:, None]
        variance = standard_errors(gradient.reshape(start.size, -1), self.covariance) ** 2

        def step(where: Floats) -> Floats:
            """If the hazard differs from its estimate in proportion to `where`."""
            change = last * during[:, None] * where
            growth = (change * last * during[:, None] * self.steps).sum(axis=(1, 2))
            return growth / np.maximum(change.sum(axis=(1, 2)), 1e-300)

        # A hazard can be too high only where it is above 0, but too low wherever anyone fell ill.
        down, up = step(self.hazards), step(self.hazards.sum(axis=0) + 1e-12)
        lower, upper = _limits(hazard, variance, down, up)
        se = np.exp(-hazard) * np.sqrt(variance)
        return Risks(-np.expm1(-hazard), se, -np.expm1(-lower), -np.expm1(-upper))

    @classmethod
    def read(cls, source: Source, spec: ModelSpec) -> Cohort:
        flags = spec.own(KinCohortFlags)
        by_family = replace(spec.cohort, sampling=Survey(cluster=flags.family))
        cohort = read_cohort(source, by_family, [*flags.genotype, flags.relation])
        typed = is_typed(_gene(cohort.table, flags).possible(cohort.table))
        if typed.all():
            return cohort
        flow = cohort.flow.without("a proband of unknown genotype", int((~typed).sum()))
        return replace(cohort.take(np.flatnonzero(typed)), flow=flow, notes=flow.notes)

    @classmethod
    def infer(cls, cohort: Cohort, spec: ModelSpec) -> Fit:
        flags = spec.own(KinCohortFlags)
        frequency, by_moments = flags.allele_frequency, flags.method == "moments"
        gene = _gene(cohort.table, flags)
        kin, kind = _relatives(cohort, gene, frequency, flags)
        weight = np.bincount(kind).astype(np.float64)
        family = cohort.table.groups(flags.family)
        _check_families(family, kin.of_carrier[kind])

        def resampled(estimate: Callable[[Floats], Floats]) -> Floats:
            return _resampled(estimate, family, kind, flags)

        if by_moments:
            raw = estimators.moment_risks(kin, weight, frequency)
            draws = resampled(lambda w: estimators.moment_risks(kin, w, frequency))
            rising = np.maximum.accumulate(np.maximum(raw, 0), axis=1)
            hazards = estimators.hazards_through(rising, kin.ages)
            spread = estimators.hazards_through(draws, kin.ages)
        else:
            hazards = estimators.marginal_hazards(kin, weight)
            spread = resampled(lambda w: estimators.marginal_hazards(kin, w, hazards))
        model = cls(
            clock="age",
            causes=cohort.events.causes,
            gene=gene,
            relation=flags.relation,
            allele_frequency=frequency,
            ages=kin.ages,
            hazards=hazards,
            covariance=np.cov(spread.reshape(len(spread), -1).T),
            steps=estimators.event_steps(kin, weight, hazards),
        )
        ends = kin.ages[1:]
        risks = [model._mixed_risks(np.full(ends.size, g), 0 * ends, ends) for g in (0.0, 1.0)]
        found = penetrances(ends, risks, "score")
        events = int(weight @ (kin.affected & kin.of_carrier))
        notes = [f"Carriers' risk rests on {events:,} events among the relatives of carriers."]
        if by_moments and (raw != rising).any():
            found += _unconstrained(ends, raw, draws.std(axis=0, ddof=1))
            notes.append(
                "The moment estimates (variant 'unconstrained') are negative or fall with age. "
                "The model takes their running maximum, from 0."
            )
        return Fit(model=model, statistics=tuple(found), notes=tuple(notes))


def _limits(hazard: Floats, variance: Floats, down: Floats, up: Floats) -> tuple[Floats, Floats]:
    """The cumulative hazards H with (H - Ĥ)² = Z² (variance + step × (H - Ĥ)).

    Like Wilson's, these keep their width when few events or none were seen. Below the estimate the
    step is taken at two thirds, which follows the exact Poisson limit down to one event. Resamples
    that stop at a hazard of 0 vary too little, so the variance is at least that of the counts.
    """
    spread = Z**2 * np.maximum(variance, down * hazard)
    below, above = Z**2 / 3 * down, Z**2 / 2 * up
    lower = np.maximum(hazard + below - np.sqrt(below**2 + spread), 0)
    return lower, hazard + above + np.sqrt(above**2 + spread)


def _gene(table: Table, flags: KinCohortFlags) -> Gene:
    return learn_gene(table, flags.genotype, flags.variant)


def _relatives(
    cohort: Cohort, gene: Gene, frequency: float, flags: KinCohortFlags
) -> tuple[Relatives, Ints]:
    """The distinct kinds of relative, and each row's kind."""
    table, status, outcome = cohort.table, cohort.events.status, cohort.spec.outcome
    table.refuse(
        outcome.event,
        status > CAUSE,
        "is a competing event. Kin-cohort gives the risk without them, so code them as censored",
    )
    if not status.any():
        raise DataError(f"Column {outcome.event!r} has no event.")
    age = ages_in_years(table, str(outcome.time), whole_years=flags.whole_years)
    proband, shared = gene.possible(table), read_relations(table, flags.relation)
    table.refuse(flags.relation, shared[:, 2] == 1, "is a proband. Leave the probands out")
    if flags.method == "moments":
        problem = "is not a first-degree relative, as --method moments needs"
        table.refuse(flags.relation, shared[:, 1] + 2 * shared[:, 2] < 1, problem)
    carrier = 1 - relative_genotypes(proband, shared, frequency)[:, 0]
    # A homozygote's child is sure to carry; the cap keeps log odds finite.
    described = np.column_stack([np.minimum(carrier, 1 - 1e-12), proband[:, 0] == 0, age, status])
    kinds, kind = np.unique(described, axis=0, return_inverse=True)
    carrier, of_carrier, age, affected = kinds.T
    of_carrier, affected = of_carrier > 0, affected > 0
    if of_carrier.all() or not of_carrier.any():
        raise DataError("Kin-cohort needs the relatives of both carriers and non-carriers.")

    followed = min(age[of_carrier].max(), age[~of_carrier].max())
    knots = np.unique(np.array(flags.knot, dtype=float))
    if not knots.size:
        # Wide bands understate a rising hazard a little, which shows once events are many.
        width = 5 if status @ (proband[:, 0] == 0) >= 200 else 10
        knots = np.arange(max(age[affected].min() // width, 1) * width, followed, width)
    for knot in knots[~((knots > 0) & (knots < followed))]:
        raise DataError(
            f"--knot {knot:g} must lie above 0 and below {followed:g}, the last age reached by "
            "the relatives of both carriers and non-carriers."
        )
    # The greatest age is one person's, so the last band ends at a round one.
    ages = np.concatenate([[0], knots, [np.ceil(age.max() / 5) * 5]])
    return Relatives(carrier, of_carrier, age, affected, ages), kind


def _check_families(family: Ints, of_carrier: Bools) -> None:
    for name, rows in zip(GROUPS, (~of_carrier, of_carrier), strict=True):
        if (found := np.unique(family[rows]).size) < _FEWEST_FAMILIES:
            raise DataError(
                f"Only {found} families have a {name} proband. Intervals that resample families "
                f"need at least {_FEWEST_FAMILIES}. Check --family and --genotype."
            )


def _resampled(
    estimate: Callable[[Floats], Floats], family: Ints, kind: Ints, flags: KinCohortFlags
) -> Floats:
    """Estimates under exponential weights on whole families, which leave no band empty."""
    rng, families = np.random.default_rng(flags.seed), family.max() + 1
    weights = (rng.exponential(size=families)[family] for _ in range(flags.resamples))
    return np.array([estimate(sum_by(kind, weight, 0)) for weight in weights])


def _unconstrained(ages: Floats, risks: Floats, se: Floats) -> Iterator[Statistic]:
    for g, i in np.ndindex(risks.shape):
        keys = {"group": GROUPS[g], "at": float(ages[i]), "variant": "unconstrained"}
        yield Statistic("penetrance", keys, float(risks[g, i]), se=Known(float(se[g, i])))
