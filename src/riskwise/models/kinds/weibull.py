"""Weibull proportional hazards, one for each cause."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.formulas.encoding import Encoding
from riskwise.data.table import Table
from riskwise.inference.arrays import Bools, Floats, Ints, block_diagonal
from riskwise.inference.intervals import POSITIVE
from riskwise.inference.policy import Known, Statistic, as_row
from riskwise.models.base import (
    CASE_COHORT,
    CAUSE_SPECIFIC,
    INTERCEPT,
    SAMPLED,
    Fit,
    Fittable,
    Spec,
    clock_of,
    labels_of,
)
from riskwise.models.hazards.absolute import Hazards, absolute_risks, in_pieces
from riskwise.models.hazards.followed import without_lone_ends
from riskwise.models.predictor import SHAPE, Cause, Predictor, each_cause, naming_columns
from riskwise.models.risks import Risks, Span
from riskwise.solvers.weibull import WeibullFit, fit_weibull, safe_log

_STEPS = 128  # in the integral over competing hazards


@dataclass(frozen=True, eq=False, kw_only=True)
class WeibullHazard:
    """H = exp(η) (t / unit)^shape."""

    predictor: Predictor
    shape: float
    unit: float

    def in_user_units(self) -> tuple[Floats, Floats]:
        """(a, β, shape) of H = exp(a + xβ) t^shape, and their Jacobian in the stored ones."""
        part = self.predictor
        jacobian = np.eye(part.centre.size + 2)
        jacobian[0, 1:] = -np.append(part.centre, np.log(self.unit))
        return jacobian @ np.array([part.intercept, *part.coefficients, self.shape]), jacobian


@dataclass(frozen=True, eq=False, kw_only=True)
class WeibullModel(Fittable):
    title = "Weibull proportional hazards"
    model_based = True
    needs = frozenset({"formula", "time"})
    supports = SAMPLED | CASE_COHORT | CAUSE_SPECIFIC | {"offset()"}
    predicts = frozenset({"age", "pure", "id"})

    hazards: tuple[WeibullHazard, ...]  # the cause of interest first
    covariance: Floats  # of each cause's intercept, coefficients and shape in turn
    followed: tuple[float, float]  # the first entry and last exit, rounded outward

    @property
    def encodings(self) -> tuple[Encoding, ...]:
        return tuple(hazard.predictor.encoding for hazard in self.hazards)

    def extrapolates(self, span: Span) -> Bools:
        start, end = span.bounds()
        return (np.maximum(start, 0) < self.followed[0]) | (end > self.followed[1])

    def risks(self, table: Table, span: Span, *, se: bool = True) -> Risks:
        if span.pure or len(self.hazards) == 1:
            return self._in_steps(self.hazards[:1], table, span, 1, se)
        # The error falls as the square of the step, so two sizes of step can cancel it.
        fine = self._in_steps(self.hazards, table, span, _STEPS, se)
        coarse = self._in_steps(self.hazards, table, span, _STEPS // 2, False)
        value = np.clip(fine.value + (fine.value - coarse.value) / 3, 0, 1)
        return Risks(value) if fine.se is None else Risks.with_se(value, fine.se)

    def _in_steps(
        self, used: Sequence[WeibullHazard], table: Table, span: Span, steps: int, se: bool
    ) -> Risks:
        terms = [hazard.predictor.terms(table, competing=len(used) > 1) for hazard in used]
        # Steps are even in this power of time, in which no hazard is infinite at 0.
        power = min(hazard.shape for hazard in used) / 2
        unit = used[0].unit
        start, end = ((np.maximum(bound, 0) / unit) ** power for bound in span.bounds())
        alike = not (np.ptp(start) or np.ptp(end))

        def hazards(rows: Ints) -> Hazards:
            ends = rows[:1] if alike else rows
            edges = np.linspace(start[ends], end[ends], steps + 1, axis=1)
            logs = [safe_log(edges) / power + np.log(unit / hazard.unit) for hazard in used]
            cumulative = [
                np.exp(np.minimum(hazard.shape * log, 200)) * (edges > 0)
                for hazard, log in zip(used, logs, strict=True)
            ]
            relative = [np.exp(eta[rows, None]) for _, eta in terms]
            increments = [r * np.diff(h) for r, h in zip(relative, cumulative, strict=True)]

            def chain(slopes: Sequence[Floats]) -> tuple[Floats, float]:
                gradient, first = np.zeros((rows.size, len(self.covariance))), 0
                for k, slope in enumerate(slopes):
                    level = (slope * increments[k]).sum(axis=1)
                    tilt = (slope * relative[k] * np.diff(cumulative[k] * logs[k])).sum(axis=1)
                    own = np.column_stack([level, level[:, None] * terms[k][0][rows], tilt])
                    gradient[:, first : first + own.shape[1]] = own
                    first += own.shape[1]
                return gradient, 0.0

            return Hazards(increments, chain)

        pieces = in_pieces(np.arange(len(table)), steps)
        return absolute_risks(hazards, pieces, span, self.covariance if se else None)

    @classmethod
    def fit(cls, cohort: Cohort, spec: Spec, *, quick: bool = False) -> Fit:
        time, entry = cohort.events.time, cohort.events.entry
        assert time is not None
        at_zero = (time == 0) & (cohort.events.status > 0)
        problem = "is the time of an event, which a Weibull model cannot have at 0. Use cox"
        cohort.table.refuse(spec.options["time"], at_zero, problem)
        causes = each_cause(cohort, spec)
        hazards, fits = zip(*(_fit_cause(cohort, time, cause) for cause in causes), strict=True)

        followed = np.array([[0.0 if entry is None else entry.min(), time.max()]])
        first, last = (followed if quick else without_lone_ends(followed, cohort))[0].tolist()

        def model(covariance: Floats) -> WeibullModel:
            return cls(
                clock=clock_of(cohort),
                causes=cohort.events.causes,
                hazards=hazards,
                covariance=covariance,
                followed=(first, last),
            )

        if quick:
            return Fit(model=model(np.zeros((0, 0))))

        scale = np.concatenate([[1, *cause.columns.scale, 1] for cause in causes])

        def sandwich() -> Floats:
            return cohort.design.covariance(np.hstack([fit.influence() for fit in fits]) / scale)

        if spec.has_likelihood:
            covariance = block_diagonal([fit.covariance for fit in fits]) / np.outer(scale, scale)
        else:
            covariance = sandwich()
        values, jacobians = zip(*(hazard.in_user_units() for hazard in hazards), strict=True)
        to_coefficients = block_diagonal([jacobian[:-1] for jacobian in jacobians])
        shape_se = np.sqrt(np.diag(covariance))[np.cumsum([part.size for part in values]) - 1]
        # The density of a time is that of the rescaled time, over the unit.
        likelihood = sum(
            fit.log_likelihood - cohort.design.weight @ cause.event * np.log(hazard.unit)
            for cause, hazard, fit in zip(causes, hazards, fits, strict=True)
        )
        return Fit(
            model=model(covariance),
            labels=tuple(
                label._replace(cause=cause.label)
                for cause in causes
                for label in (INTERCEPT, *labels_of(cause.columns.encoding))
            ),
            coefficients=np.concatenate([part[:-1] for part in values]),
            covariance=to_coefficients @ covariance @ to_coefficients.T,
            sandwich=lambda: to_coefficients @ sandwich() @ to_coefficients.T,
            ratio="hazard_ratio",
            log_likelihood=float(likelihood) if spec.has_likelihood else None,
            rows=tuple(
                as_row(
                    Statistic(
                        "shape", {"cause": cause.label}, hazard.shape, POSITIVE, se=Known(float(se))
                    )
                )
                for cause, hazard, se in zip(causes, hazards, shape_se, strict=True)
            ),
        )


def _fit_cause(cohort: Cohort, time: Floats, cause: Cause) -> tuple[WeibullHazard, WeibullFit]:
    columns, entry, weight = cause.columns, cohort.events.entry, cohort.design.weight
    unit = float(np.exp(np.average(np.log(time[cause.event]), weights=weight[cause.event])))
    with naming_columns(("intercept", *columns.encoding.names, SHAPE), cause.competing):
        fit = fit_weibull(
            columns.with_intercept(),
            time / unit,
            cause.event,
            weight,
            entry=None if entry is None else entry / unit,
            offset=columns.offset,
        )
    predictor = columns.predictor(fit.parameters[1:-1], fit.parameters[0])
    return WeibullHazard(predictor=predictor, shape=float(fit.parameters[-1]), unit=unit), fit
