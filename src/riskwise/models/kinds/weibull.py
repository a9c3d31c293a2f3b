"""Weibull proportional hazards, one for each cause."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.formulas.encoding import Encoding
from riskwise.data.table import Table
from riskwise.inference.arrays import Bools, Floats, Ints
from riskwise.inference.intervals import POSITIVE
from riskwise.inference.policy import Known, Statistic
from riskwise.models.driver import Regression, Solved
from riskwise.models.equation import Equation, Part, PowerBaseline
from riskwise.models.fittable import CAUSE_SPECIFIC, Fit, Label
from riskwise.models.hazards.absolute import Hazards, absolute_risks, consecutive, in_pieces
from riskwise.models.hazards.followed import without_lone_ends
from riskwise.models.predictor import Predictor
from riskwise.models.problem import Problem
from riskwise.models.regressors import SHAPE, CauseData, with_intercept
from riskwise.models.risks import Risks, Span
from riskwise.models.shrinkage.spec import PENALTIES
from riskwise.models.spec import ModelSpec
from riskwise.solvers.losses import WeibullLoss
from riskwise.solvers.weibull import WeibullLikelihood, safe_log

_STEPS = 128  # in the integral over competing hazards


@dataclass(frozen=True, eq=False, kw_only=True)
class WeibullHazard:
    """H = exp(η) (t / unit)^shape."""

    predictor: Predictor
    shape: float
    unit: float


class _Weibull(Problem):
    """Times are divided by the events' geometric mean, which is to centre log time."""

    intercept = True

    def __init__(self, cohort: Cohort, spec: ModelSpec, cause: CauseData) -> None:
        super().__init__(cohort, spec, cause)
        time, entry, weight = cohort.events.time, cohort.events.entry, cohort.design.weight
        assert time is not None
        at_zero = (time == 0) & (cohort.events.status > 0)
        problem = "is the time of an event, which a Weibull model cannot have at 0. Use cox"
        cohort.table.refuse(str(cohort.spec.outcome.time), at_zero, problem)
        centre = np.average(np.log(time[cause.event]), weights=weight[cause.event])
        self.labels += (Label(SHAPE, "", cause.label),)
        self.units[0, -1], self.unit = centre, float(np.exp(centre))
        self.constant = -float(weight @ cause.event * centre)
        self.time, self.entry = time / self.unit, None if entry is None else entry / self.unit

    def pose(self, x: Floats, offset: Floats | None) -> WeibullLikelihood:
        return WeibullLikelihood(
            with_intercept(x), self.time, self.cause.event, self.weight, self.entry, offset
        )

    def loss(self, training: Bools) -> WeibullLoss:
        return WeibullLoss(self.pose(self.columns.x[:, :0], None), training)

    def natural(self, solved: Floats) -> tuple[Floats, Floats]:
        shape, jacobian = solved[-1], np.eye(solved.size)
        jacobian[0, -1] = -1 / shape
        return np.append(solved[0] - np.log(shape), solved[1:]), jacobian


@dataclass(frozen=True, eq=False, kw_only=True)
class WeibullModel(Regression):
    kind = "weibull"
    title = "Weibull proportional hazards"
    takes = replace(CAUSE_SPECIFIC, offsets=True, penalties=PENALTIES)
    problem = _Weibull
    ratio = "hazard_ratio"
    predicts = frozenset({"age", "pure", "id"})

    hazards: tuple[WeibullHazard, ...]  # the cause of interest first
    covariance: Floats | None = None  # of each cause's intercept, coefficients and shape in turn
    followed: tuple[float, float]  # the first entry and last exit, rounded outward

    @property
    def encodings(self) -> tuple[Encoding, ...]:
        return tuple(hazard.predictor.encoding for hazard in self.hazards)

    def equation(self) -> Equation:
        parts, whole = [], self.covariance
        for hazard, own in zip(self.hazards, self._places, strict=True):
            covariance = None if whole is None else whole[own, own][:-1, :-1]
            baseline = PowerBaseline(hazard.shape, hazard.unit)
            parts.append(Part(hazard.predictor, covariance, baselines=(baseline,), joint=whole))
        return Equation("cloglog", (tuple(parts),), self.ratio)

    @property
    def _places(self) -> list[slice]:
        return consecutive([hazard.predictor.centre.size + 2 for hazard in self.hazards])

    def extrapolates(self, span: Span) -> Bools:
        start, end = span.bounds()
        return (np.maximum(start, 0) < self.followed[0]) | (end > self.followed[1])

    def risks(self, table: Table, span: Span, *, se: bool = True) -> Risks:
        used = self.hazards[:1] if span.pure else self.hazards
        terms = [hazard.predictor.terms(table, competing=len(used) > 1) for hazard in used]
        if len(used) == 1:
            return self._in_steps(terms, span, 1, se)
        start, end = span.bounds()
        for hazard, (_, eta) in zip(used, terms, strict=True):
            end = np.minimum(end, PowerBaseline(hazard.shape, hazard.unit).spent_at(start, eta))
        # The error falls as the square of the step, so two sizes of step can cancel it.
        span = replace(span, end=end)
        fine = self._in_steps(terms, span, _STEPS, se)
        coarse = self._in_steps(terms, span, _STEPS // 2, False)
        value = np.clip(fine.value + (fine.value - coarse.value) / 3, 0, 1)
        return Risks(value) if fine.se is None else Risks.with_se(value, fine.se)

    def _in_steps(
        self, terms: Sequence[tuple[Floats, Floats]], span: Span, steps: int, se: bool
    ) -> Risks:
        """`terms` has x and η for each cause that is used."""
        used = self.hazards[: len(terms)]
        # Steps are even in this power of time, in which no hazard is infinite at 0.
        power = min(hazard.shape for hazard in used) / 2
        unit = used[0].unit
        start, end = ((np.maximum(bound, 0) / unit) ** power for bound in span.bounds())

        def hazards(rows: Ints) -> Hazards:
            ends = rows if np.ptp(start[rows]) or np.ptp(end[rows]) else rows[:1]
            edges = np.linspace(start[ends], end[ends], steps + 1, axis=1)
            logs = [safe_log(edges) / power + np.log(unit / hazard.unit) for hazard in used]
            cumulative = [
                np.exp(np.minimum(hazard.shape * log, 200)) * (edges > 0)
                for hazard, log in zip(used, logs, strict=True)
            ]
            relative = [np.exp(eta[rows, None]) for _, eta in terms]
            increments = [r * np.diff(h) for r, h in zip(relative, cumulative, strict=True)]

            def chain(slopes: Sequence[Floats]) -> tuple[Floats, float]:
                gradient, first = np.zeros((rows.size, self._places[-1].stop)), 0
                for k, slope in enumerate(slopes):
                    level = (slope * increments[k]).sum(axis=1)
                    tilt = (slope * relative[k] * np.diff(cumulative[k] * logs[k])).sum(axis=1)
                    own = np.column_stack([level, level[:, None] * terms[k][0][rows], tilt])
                    gradient[:, first : first + own.shape[1]] = own
                    first += own.shape[1]
                return gradient, 0.0

            return Hazards(increments, chain)

        pieces = in_pieces(np.argsort(end < end.max(), kind="stable"), steps)
        return absolute_risks(hazards, pieces, span, self.covariance if se else None)

    @classmethod
    def build(cls, solved: Solved[_Weibull]) -> Self:
        hazards = tuple(
            WeibullHazard(predictor=one.predictor(), shape=float(one.at[-1]), unit=one.problem.unit)
            for one in solved.solutions
        )
        time, entry = solved.cohort.events.time, solved.cohort.events.entry
        assert time is not None
        followed = 0.0 if entry is None else float(entry.min()), float(time.max())
        return cls.fitted_to(solved.cohort, hazards=hazards, followed=followed)

    @classmethod
    def report(cls, solved: Solved[_Weibull]) -> Fit:
        model, covariance = cls.build(solved), solved.covariance()
        first, last = without_lone_ends(np.array([model.followed]), solved.cohort)[0].tolist()
        model = replace(model, covariance=covariance, followed=(first, last))
        shapes = (
            Statistic(
                "shape",
                {"cause": one.problem.cause.label},
                float(one.at[-1]),
                POSITIVE,
                se=None
                if covariance is None
                else Known(float(covariance[own, own][-1, -1] ** 0.5)),
                basis="likelihood" if solved.model_based else "sandwich",
            )
            for one, own in zip(solved.solutions, model._places, strict=True)
        )
        return solved.fit(model, covariance, statistics=tuple(shapes))
