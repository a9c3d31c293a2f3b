"""Cox's proportional hazards, one for each cause."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from riskwise.data import limits
from riskwise.data.cohort import Cohort
from riskwise.errors import DataError
from riskwise.inference.arrays import Floats, block_diagonal
from riskwise.inference.intervals import chi_square_row
from riskwise.models.base import (
    CASE_COHORT,
    CAUSE_SPECIFIC,
    SAMPLED,
    Fit,
    Fittable,
    Spec,
    clock_of,
    labels_of,
)
from riskwise.models.hazards.baseline import MOST_CELLS
from riskwise.models.hazards.cox_cause import CauseFit, fit_cause
from riskwise.models.hazards.proportional import ProportionalModel
from riskwise.models.predictor import each_cause, naming_columns
from riskwise.rows import Row
from riskwise.solvers.conditional import ConditionalFit
from riskwise.solvers.cox import CoxFit
from riskwise.solvers.cox_check import drift_statistics
from riskwise.solvers.risk_sets import risk_sets

_CELLS_IN_ALL = 96  # under a design, whose covariance grows as the square of this
_ONLY_CASES_SEEN = (
    "Matched sets show no competing events, so this model's risks are pure ones. To allow for "
    "competing mortality, give the model to `riskwise registry`."
)


@dataclass(frozen=True, eq=False, kw_only=True)
class CoxModel(ProportionalModel, Fittable):
    title = "Cox proportional hazards"
    citation = "Cox 1972"
    model_based = True
    needs = frozenset({"formula", "time"})
    supports = (
        SAMPLED
        | CASE_COHORT
        | CAUSE_SPECIFIC
        | {"ties", "case_cohort", "matched_set", "at_risk", "strata()", "offset()", "exact"}
    )
    predicts = frozenset({"age", "pure", "id"})

    @classmethod
    def fit(cls, cohort: Cohort, spec: Spec, *, quick: bool = False) -> Fit:
        _refuse_combinations(spec)
        fits: dict[str | None, CauseFit] = {}
        for cause in each_cause(cohort, spec):
            with naming_columns(cause.columns.encoding.names, cause.competing):
                fits[cause.label] = fit_cause(cohort, spec, cause.columns, cause.event)
        parts = list(fits.values())
        cells = 0 if quick else MOST_CELLS
        if cells and not spec.has_likelihood:
            baselines = sum(len(part.columns.encoding.stratum_names) for part in parts)
            cells = min(max(_CELLS_IN_ALL // baselines, 1), cells)
            size = len(cohort.table) * baselines * cells
            limits.check_limit("Rows times strata under a design", size, limits.MATRIX_CELLS)
        hazards = tuple(part.hazard(cells, exact=spec.exact) for part in parts)

        def model(covariance: Floats) -> CoxModel:
            clock, causes = clock_of(cohort), cohort.events.causes
            return cls(clock=clock, causes=causes, hazards=hazards, covariance=covariance)

        if quick:
            return Fit(model=model(np.zeros((0, 0))))

        scale = np.concatenate([part.columns.scale for part in parts])
        units = np.outer(scale, scale)

        def influence() -> Floats:
            found = [part.found for part in parts if isinstance(part.found, CoxFit)]
            return np.hstack([fit.influence() for fit in found]) / scale

        def sandwich() -> Floats:
            matched = [part.found for part in parts if isinstance(part.found, ConditionalFit)]
            if matched:
                return block_diagonal([fit.sandwich() for fit in matched]) / units
            return cohort.design.covariance(influence())

        if spec.has_likelihood:
            covariance = block_diagonal([part.found.covariance for part in parts]) / units
        else:
            noise = (
                row for p, h in zip(parts, hazards, strict=True) for row in p.cell_influence(h)
            )
            covariance = cohort.design.covariance(np.column_stack([influence(), *noise]))
        likelihood = sum(part.found.log_likelihood for part in parts)
        whole = model(covariance).without_thin_cells()
        return Fit(
            model=whole,
            labels=sum((labels_of(p.columns.encoding, cause) for cause, p in fits.items()), ()),
            coefficients=np.concatenate([hazard.predictor.coefficients for hazard in hazards]),
            covariance=covariance[: scale.size, : scale.size],
            sandwich=sandwich if spec.has_likelihood else None,
            ratio="hazard_ratio",
            log_likelihood=likelihood if spec.has_likelihood else None,
            rows=tuple(row for cause, p in fits.items() for row in _checks(p, cause, spec)),
            notes=(*whole.withheld, *([_ONLY_CASES_SEEN] if cohort.matched else [])),
        )

    @classmethod
    def methods(cls, spec: Spec) -> Iterator[str]:
        options = spec.options
        if "matched_set" not in options:
            yield f"Ties were handled by {options.get('ties', 'efron').title()}'s method."
        if "subcohort" in options:
            yield f"The case-cohort estimator was {options.get('case_cohort', 'lin-ying').title()}."


def _refuse_combinations(spec: Spec) -> None:
    if "case_cohort" in spec.options and "subcohort" not in spec.options:
        raise DataError("--case-cohort needs --subcohort and --cohort-size.")
    if spec.options.get("case_cohort", "lin-ying") != "lin-ying" and spec.horizons:
        raise DataError("--horizon needs the default --case-cohort lin-ying.")
    if "matched_set" in spec.options:
        for name in sorted(spec.options.keys() & {"horizon", "ties"}):
            raise DataError(f"A Cox model of matched sets does not take --{name}.")


def _checks(part: CauseFit, cause: str | None, spec: Spec) -> Iterator[Row]:
    """Tests of proportional hazards: one for each term, and then one of all terms together."""
    fit, term_of = part.base, np.array(part.columns.encoding.term_of)
    if part.found is not fit or not term_of.size:
        return
    events, pooled = part.cohort.events, fit.sets
    if part.stratum is not None and events.time is not None:
        pooled = risk_sets(events.time, fit.sets.bin > fit.sets.size, entry=events.entry)
    terms: dict[str | None, np.ndarray] = {
        term: np.flatnonzero(term_of == term) for term in part.columns.encoding.term_of
    }
    terms[None] = np.arange(term_of.size)
    design = None if spec.has_likelihood else part.cohort.design
    statistics = drift_statistics(fit, pooled, list(terms.values()), design)
    for (term, columns), statistic in zip(terms.items(), statistics, strict=True):
        if statistic is not None:
            yield chi_square_row(
                "proportional_hazards", statistic, columns.size, term=term, cause=cause
            )
