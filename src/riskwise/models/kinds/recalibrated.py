"""A model moved to a new population."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from riskwise.data.table import Table
from riskwise.errors import Undefined
from riskwise.inference.arrays import Floats, Ints, quadratic
from riskwise.inference.estimate import Estimate, mean
from riskwise.inference.links import LINKS, LinkName
from riskwise.inference.rubin import between_covariance
from riskwise.models.base import Model
from riskwise.models.derived import Derived
from riskwise.models.equation import Equation, Recalibration, horizon_places, inside, linked
from riskwise.models.risks import Risks, Span
from riskwise.outcomes.outcome import Outcome
from riskwise.solvers.newton import Point, maximise

_REFUSAL = "it was recalibrated for --horizon {} only. Recalibrate the original for this one too"


@dataclass(frozen=True, eq=False, kw_only=True)
class Update:
    """link(new risk) = shift + slope × link(old risk), at one horizon."""

    shift: float
    slope: float
    covariance: Floats  # of the two; zero for a slope that was held at 1

    @classmethod
    def fit(cls, risk: Floats, outcome: Outcome, name: LinkName, *, slope: bool) -> Self:
        """Make the mean risk equal the observed risk and, with `slope`, the errors trendless.

        That is, case - new risk has no covariance with link(old risk), under the censoring
        weights. For a binary outcome these are the equations of logistic regression (Cox 1958).
        """
        link, eta = LINKS[name], linked(name, risk)
        if slope and (np.ptp(eta) < 1e-9 or risk.min() == 0):
            problem = "some risks are exactly 0" if risk.min() == 0 else "all risks are the same"
            raise Undefined(f"There is no --slope to estimate, because {problem}.")
        everyone, known = (w / w.sum() for w in (outcome.weight, outcome.known_weight))
        centre, size = float(known @ eta), 1 + slope
        x = np.column_stack([np.ones(eta.size), eta - centre])[:, :size]

        def equations(change: Floats) -> tuple[list[Estimate], Floats]:
            """What should be 0, and minus its Jacobian."""
            new = link.risk(eta + x @ change)
            gaps = [outcome.risk - mean(new, outcome.weight)]
            if slope:
                error = outcome.case - new
                gaps.append(outcome.mean(error * eta) - outcome.mean(error) * outcome.mean(eta))
            return gaps, (x.T * np.array([everyone, known])[:size] * link.slope(new)) @ x

        def objective(change: Floats) -> Point:
            gaps, jacobian = equations(change)
            gap = np.array([one.value for one in gaps])
            return Point(-float(gap @ gap) / 2, jacobian.T @ gap, jacobian.T @ jacobian)

        start = np.array([link.of(np.array(outcome.risk.value)) - centre, 0.0])[:size]
        change = maximise(objective, start)[0]
        gaps, jacobian = equations(change)
        uncentre = np.array([[1, -centre], [0, 1]])[:, :size]
        solved = uncentre @ np.linalg.inv(jacobian)
        influence = np.column_stack([gap.influence for gap in gaps]) @ solved.T
        shift, stretch = (uncentre @ change).tolist()
        return cls(shift=shift, slope=1 + stretch, covariance=outcome.design.covariance(influence))

    @classmethod
    def of_score(cls, score: Floats, outcome: Outcome, name: LinkName) -> Self:
        """link(risk) = shift + slope × score, by way of mild risks that are linear in the score."""
        if np.ptp(score) == 0:
            raise Undefined("The score is the same for everyone, so it gives no risks.")
        centre = float(np.average(score, weights=outcome.weight))
        unit = 1 / np.abs(score - centre).max()
        start = -2 - unit * centre
        mild = cls.fit(LINKS[name].risk(start + unit * score), outcome, name, slope=True)
        back = np.array([[1, start], [0, unit]])
        shift, slope = (back @ [mild.shift, mild.slope]).tolist()
        return cls(shift=shift, slope=slope, covariance=back @ mild.covariance @ back.T)

    @classmethod
    def pooled(cls, each: Sequence[Self]) -> Self:
        """Over imputations, by Rubin's rules."""
        if len(each) == 1:
            return each[0]
        values = np.array([(one.shift, one.slope) for one in each])
        shift, slope = values.mean(axis=0).tolist()
        within = np.mean([one.covariance for one in each], axis=0)
        return cls(shift=shift, slope=slope, covariance=within + between_covariance(values))

    def applied(self, old: Risks, name: LinkName) -> Risks:
        """The variance on the link's scale is the update's own, plus slope² × the old risk's.

        That errs on the wide side, as the update corrects any error that all old risks share.
        """
        eta, se = linked(name, old.value), None
        if old.se is not None:
            inherited = old.se / LINKS[name].slope(inside(old.value))
            own = quadratic(np.column_stack([np.ones(eta.size), eta]), self.covariance)
            se = np.sqrt(np.maximum(own, 0) + (self.slope * inherited) ** 2)
        return Risks.from_link(name, self.shift + self.slope * eta, se)


@dataclass(frozen=True, eq=False, kw_only=True)
class RecalibratedModel(Derived):
    """Absolute risk at the horizons that were checked against the new population, and no others."""

    kind = "recalibrated"

    link: LinkName
    horizons: tuple[float, ...]  # none for a binary outcome
    updates: tuple[Update, ...]
    original: Model

    @property
    def source(self) -> Model:
        return self.original

    @property
    def predicts(self) -> frozenset[str]:
        return frozenset({"age"} if self.clock == "age" or self.scope.late_entry else ())

    @property
    def fixed_horizons(self) -> tuple[float, ...]:
        return self.horizons

    def equation(self) -> Equation | None:
        if (old := self.original.equation()) is None:
            return None
        unit = self.scope.time_unit
        ends = self.original.in_own_time(Span(end=np.array(self.horizons)), unit).bounds()[1]
        shifts, slopes = np.array([(update.shift, update.slope) for update in self.updates]).T
        per = self.original.scope.per(unit)
        covariances = tuple(update.covariance for update in self.updates)
        last = Recalibration(self.link, shifts, slopes, self.horizons, ends, per, covariances)
        return replace(old, ratio=None, recalibrations=(*old.recalibrations, last))

    def followed_in(self, table: Table) -> Iterator[tuple[Ints, Floats]]:
        per = self.original.scope.per(self.scope.time_unit)
        return ((rows, followed / per) for rows, followed in self.original.followed_in(table))

    def risks(self, table: Table, span: Span, *, se: bool = True) -> Risks:
        place = horizon_places(span, self.horizons, len(table), _REFUSAL)
        span = self.original.in_own_time(span, self.scope.time_unit)
        old = self.original.risks(table, span, se=se)
        error = old.se if se else None
        figures = np.empty((1 if error is None else 4, place.size))
        for index, update in enumerate(self.updates):
            rows = place == index
            part = Risks(old.value[rows], None if error is None else error[rows])
            figures[:, rows] = update.applied(part, self.link).figures
        return Risks(*figures)
