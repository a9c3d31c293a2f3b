"""Cox's proportional hazards, one for each cause, from a cohort or a sample of one."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, Self

import numpy as np

from riskwise.data import limits
from riskwise.data.cohort import Cohort
from riskwise.data.sampling.case_cohort import Subcohort
from riskwise.data.status import read_marks
from riskwise.errors import DataError
from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.inference.policy import Statistic
from riskwise.models.driver import Solved
from riskwise.models.fittable import CAUSE_SPECIFIC, Fit
from riskwise.models.hazards.baseline import MOST_CELLS
from riskwise.models.hazards.cox_cause import CauseFit
from riskwise.models.hazards.proportional import ProportionalModel
from riskwise.models.problem import Problem, Solution
from riskwise.models.regressors import CauseData
from riskwise.models.shrinkage.spec import PENALTIES
from riskwise.models.spec import ModelSpec, TiesFlags
from riskwise.solvers.conditional import ConditionalLikelihood
from riskwise.solvers.cox import PartialLikelihood, partial_likelihood
from riskwise.solvers.cox_check import drift_statistics
from riskwise.solvers.losses import CoxLoss
from riskwise.solvers.risk_sets import RiskSets, risk_sets
from riskwise.specs import needs

_ABSENT = -100.0  # an offset that keeps a case out of the denominators
_CELLS_IN_ALL = 96  # under a design, whose covariance grows as the square of this
_ONLY_CASES_SEEN = (
    "Matched sets show no competing events, so this model's risks are pure ones. To allow for "
    "competing mortality, give the model to `riskwise registry`."
)


def _not_for_matched_sets(given: Collection[str]) -> None:
    for name in (name for name in ("horizon", "ties") if name in given and "matched_set" in given):
        raise DataError(f"A Cox model of matched sets does not take --{name}.")


@dataclass(frozen=True, kw_only=True)
class CoxFlags(TiesFlags):
    case_cohort: Literal["lin-ying", "prentice", "self-prentice"] = "lin-ying"

    rules = (needs("case_cohort", "subcohort", "cohort_size"), _not_for_matched_sets)


class _Cox(Problem):
    """In some samples the baseline comes from `whole`, and not from the objective."""

    _sets: RiskSets | None = None

    def __init__(self, cohort: Cohort, spec: ModelSpec, cause: CauseData) -> None:
        super().__init__(cohort, spec, cause)
        flags, events, design, columns = (
            spec.own(CoxFlags),
            cohort.events,
            cohort.design,
            self.columns,
        )
        if flags.case_cohort != "lin-ying" and spec.horizons:
            raise DataError("--horizon needs the default --case-cohort lin-ying.")
        assert events.time is not None
        encoding, case, sampling = columns.encoding, cause.event, cohort.spec.sampling
        self.stratum = encoding.strata(cohort.table) if encoding.stratum_levels else None
        self._likelihood = cox = partial(
            partial_likelihood,
            time=events.time,
            event=case,
            weight=design.weight,
            entry=events.entry,
            stratum=self.stratum,
            ties=flags.ties,
            count=design.count,
        )
        cox = partial(cox, columns.x, offset=columns.offset)
        offset = 0.0 if columns.offset is None else columns.offset
        self.whole: PartialLikelihood | None = None
        if cohort.matched is not None:
            # Each member stands for an equal share of the risk set (Langholz and Borgan 1997).
            sets, at_risk = cohort.matched.set, cohort.matched.at_risk
            assert at_risk is not None
            _refuse_mixed_sets(cohort, sets, encoding.parsed.strata)
            self.objective = ConditionalLikelihood(
                columns.x, case, sets, design.weight, columns.offset
            )
            share = at_risk / np.bincount(sets)[sets] / design.weight
            self.whole = cox(stratum=sets, offset=offset + np.log(share))
            return
        # Competing events were not oversampled.
        if (
            flags.case_cohort != "lin-ying"
            and isinstance(sampling, Subcohort)
            and not cause.competing
        ):
            self.whole = cox()
            # Risk sets hold only the subcohort, unweighted. Prentice adds each case at its time.
            outside = read_marks(cohort.table, sampling.subcohort) == 0
            typical = np.bincount(case, design.weight) / np.bincount(case, design.sampled)
            entry = np.full(case.size, -1.0) if events.entry is None else events.entry
            if flags.case_cohort == "self-prentice":  # tied cases all share the one denominator
                cox = partial(cox, offset=offset + _ABSENT * outside, ties="breslow")
            self.objective = cox(
                weight=design.weight / typical[case.astype(np.intp)],
                entry=np.where(outside, np.nextafter(events.time, -np.inf), entry),
            )

    def pose(self, x: Floats, offset: Floats | None) -> PartialLikelihood:
        likelihood = self._likelihood(x, offset=offset, sets=self._sets)
        self._sets = likelihood.sets
        return likelihood

    def loss(self, training: Bools) -> CoxLoss:
        return CoxLoss(self.pose(self.columns.x[:, :0], None), training)


class CoxModel(ProportionalModel):
    kind = "cox"
    title = "Cox proportional hazards"
    citation = "Cox 1972"
    takes = replace(
        CAUSE_SPECIFIC,
        strata=True,
        offsets=True,
        corrections=("weights", "matching"),
        penalties=(*PENALTIES, "firth"),
        without_baseline="conditional-logistic",
    )
    flags = CoxFlags
    problem = _Cox
    ratio = "hazard_ratio"
    predicts = frozenset({"age", "pure", "id"})

    @classmethod
    def build(cls, solved: Solved[_Cox]) -> Self:
        hazards = tuple(_cause_fit(one).hazard(0) for one in solved.solutions)
        return cls.fitted_to(solved.cohort, hazards=hazards)

    @classmethod
    def report(cls, solved: Solved[_Cox]) -> Fit:
        cohort, cells = solved.cohort, MOST_CELLS
        parts = [_cause_fit(one) for one in solved.solutions]
        if solved.has_intervals and not solved.model_based:
            baselines = sum(len(part.columns.encoding.stratum_names) for part in parts)
            cells = min(max(_CELLS_IN_ALL // baselines, 1), cells)
            size = len(cohort.table) * baselines * cells
            limits.check_limit("Rows times strata under a design", size, limits.MATRIX_CELLS)
        hazards = tuple(part.hazard(cells, exact=solved.spec.exact) for part in parts)
        noise = (row for p, h in zip(parts, hazards, strict=True) for row in p.cell_influence(h))
        covariance = solved.covariance(noise)
        model = cls.fitted_to(cohort, hazards=hazards, covariance=covariance).without_thin_cells()
        checks = (
            found
            for part, one in zip(parts, solved.solutions, strict=True)
            if one.problem.whole is None and solved.has_intervals and not one.firth
            for found in _checks(part, one.problem.cause.label)
        )
        notes = (*model.withheld, *([_ONLY_CASES_SEEN] if cohort.matched else []))
        return solved.fit(model, covariance, statistics=tuple(checks), notes=notes)

    @classmethod
    def why_not_shrunk(cls, spec: ModelSpec) -> str | None:
        usual = spec.own(CoxFlags).case_cohort == "lin-ying"
        return None if usual else "that needs the default --case-cohort lin-ying"

    @classmethod
    def methods(cls, spec: ModelSpec) -> Iterator[str]:
        flags = spec.own(CoxFlags)
        if spec.correction != "matching":
            yield f"Ties were handled by {flags.ties.title()}'s method."
        if isinstance(spec.cohort.sampling, Subcohort):
            yield f"The case-cohort estimator was {flags.case_cohort.title()}."


def _cause_fit(solution: Solution[_Cox]) -> CauseFit:
    return CauseFit.of(solution, solution.problem.stratum, solution.problem.whole)


def _refuse_mixed_sets(cohort: Cohort, sets: Ints, strata: tuple[str, ...]) -> None:
    for name in strata:
        codes, one = cohort.table.categories(name).codes, np.zeros(sets.max() + 1, np.intp)
        one[sets] = codes
        problem = "differs within its matched set, so it cannot be in strata()"
        cohort.table.refuse(name, codes != one[sets], problem)


def _checks(part: CauseFit, cause: str | None) -> Iterator[Statistic]:
    """Tests of proportional hazards: one for each term, and then one of all terms together."""
    fit, term_of = part.base, np.array(part.columns.encoding.term_of)
    if not term_of.size:
        return
    events, design, pooled = part.cohort.events, part.cohort.design, fit.sets
    if part.stratum is not None and events.time is not None:
        pooled = risk_sets(events.time, fit.sets.bin > fit.sets.size, entry=events.entry)
    terms: dict[str | None, Ints] = {
        term: np.flatnonzero(term_of == term) for term in part.columns.encoding.term_of
    }
    terms[None] = np.arange(term_of.size)
    found = drift_statistics(
        fit, pooled, [*terms.values()], None if design.has_likelihood else design
    )
    for (term, columns), statistic in zip(terms.items(), found, strict=True):
        if statistic is not None:
            keys = {"term": term, "cause": cause}
            yield Statistic("proportional_hazards", keys, statistic, df=columns.size)
