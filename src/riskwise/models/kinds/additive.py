"""Additive hazards with constant effects, one for each cause: h(t | x) = h₀(t) + xβ.

β = A⁻¹ Σ (x - x̄(T)) over the events, where A = Σ ∫ (x - x̄(t))(x - x̄(t))' dt over all follow-up
and x̄ is the mean of those at risk. H₀ is Nelson and Aalen's estimate less the drift ∫ x̄β dt.

Source: Lin and Ying (1994), Biometrika 81:61-71.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.inference.arrays import Bools, Floats, Ints, block_diagonal, sum_by, weighted_products
from riskwise.models.fittable import Fit, labels_of
from riskwise.models.hazards.blocks import ROUNDING, Blocks, lenders
from riskwise.models.hazards.cells import Cells, cut_times, round_times
from riskwise.models.hazards.clock import RiskClock
from riskwise.models.hazards.followed import WITHHELD, withheld_notes
from riskwise.models.hazards.linear import (
    LEAST_SQUARES,
    Influence,
    LinearHazardsModel,
    joint_covariance,
)
from riskwise.models.hazards.linear_hazard import CHECKPOINTS, LinearHazard
from riskwise.models.hazards.merging import MANY, Merging, allowed_shift, along, chords
from riskwise.models.regressors import CauseData, each_cause, naming_columns
from riskwise.models.spec import ModelSpec
from riskwise.solvers.newton import NoMaximum

_CELLS = 24
_MEANS = 32  # stretches of time over which the mean covariates are kept


@dataclass(frozen=True, eq=False, kw_only=True)
class AdditiveHazard(LinearHazard):
    drifts = True
    whose = "the follow-up in the fit"

    coefficients: Floats  # of the standardised columns
    drift_times: Floats
    drift: Floats  # ∫ x̄β dt, which is linear between those times
    # ∫ x̄ dt, coarsely, as only variances need it.
    mean_times: Floats = field(default_factory=lambda: np.zeros(0))
    mean_integrals: Floats = field(default_factory=lambda: np.zeros((0, 0)))

    @cached_property
    def knots(self) -> Floats:
        return np.union1d(self.times, self.drift_times)

    @property
    def cell_of_parameter(self) -> Ints:
        return np.append(np.full(self.scale.size, -1), np.arange(self.noise.size))

    @cached_property
    def corners(self) -> Floats:
        return np.outer([0, 1], np.append(0, self.coefficients))

    def position(self, at: Floats, passed: Floats) -> tuple[Floats, Floats]:
        return along(self.jumped, passed) - np.interp(at, self.drift_times, self.drift), at

    def gradient(self, slope: Floats, z: Floats, at: Floats) -> Floats:
        passed = np.interp(at, self.mean_times, np.arange(self.mean_times.size))
        return z[1:] * (np.diff(at) @ slope) - np.diff(along(self.mean_integrals, passed).T) @ slope

    def peaks(self, at: Floats, passed: Floats, ends: Bools) -> Ints:
        """The corners of the baseline's upper hull in each run, as a person only tilts that."""
        level = self.position(at, passed)[0]
        kept = np.flatnonzero(ends | (np.diff(at, append=0) > 0))
        while True:
            rise, run = np.diff(level[kept]), np.diff(at[kept])
            under = (rise[:-1] * run[1:] <= rise[1:] * run[:-1]) & ~ends[kept[1:-1]]
            if not under.any():
                return kept
            kept = kept[np.concatenate([[True], ~under, [True]])]


@dataclass(frozen=True, eq=False, kw_only=True)
class AdditiveModel(LinearHazardsModel):
    kind = "additive"
    title = "Additive hazards (Lin and Ying)"
    citation = "Lin and Ying 1994"

    hazards: tuple[AdditiveHazard, ...]

    @classmethod
    def estimate(cls, cohort: Cohort, spec: ModelSpec) -> Self:
        clock = RiskClock(cohort, spec, exact=True)
        hazards = tuple(LinYing(clock, cause).hazard() for cause in each_cause(cohort, spec))
        return cls.fitted_to(cohort, hazards=hazards, exact=spec.exact)

    @classmethod
    def infer(cls, cohort: Cohort, spec: ModelSpec) -> Fit:
        clock, causes = RiskClock(cohort, spec, exact=spec.exact), each_cause(cohort, spec)
        fits = [LinYing(clock, cause) for cause in causes]
        hazards = tuple(fit.hazard_with_errors() for fit in fits)
        scale = np.concatenate([hazard.scale for hazard in hazards])
        unlinked = np.concatenate([fit.unlinked_variances() for fit in fits])
        joint = joint_covariance(cohort.design, [fit.influence() for fit in fits])
        joint += np.diag(unlinked)
        whole = cls.fitted_to(cohort, hazards=hazards, covariance=joint)
        pairs = zip(whole.places, hazards, strict=True)
        own = np.concatenate([place.start + np.arange(h.scale.size) for place, h in pairs])
        covariance = sandwich = joint[np.ix_(own, own)] / np.outer(scale, scale)
        if cohort.design.has_likelihood:
            covariance = block_diagonal([fit.covariance() for fit in fits]) / np.outer(scale, scale)
        return Fit(
            model=whole,
            labels=sum((labels_of(c.columns.encoding, c.label) for c in causes), ()),
            coefficients=np.concatenate([hazard.coefficients for hazard in hazards]) / scale,
            covariance=covariance,
            robust=sandwich,
            methods=(LEAST_SQUARES,),
            notes=(
                "Each coefficient is a difference in hazard: events per person per unit of time.",
                *withheld_notes([""], [hazards[0].followed]),
            ),
        )


class LinYing:
    """One cause's estimates, on the standardised columns."""

    def __init__(self, clock: RiskClock, cause: CauseData) -> None:
        self.clock, self.cause, x, weight = clock, cause, cause.columns.x, clock.design.weight
        totals = np.reshape([clock.totals(weight * c) for c in x.T], (-1, clock.times.size)).T
        self.mean = totals * clock.per_weight[:, None]
        information = weighted_products(x, weight * clock.exposure)
        information -= (totals.T * clock.lengths) @ self.mean
        sizes, axes = np.linalg.eigh(information)
        with naming_columns(cause.columns.encoding.names, cause.competing):
            if sizes.size and sizes[0] <= 1e-10 * (weight @ clock.exposure):
                raise NoMaximum(axes[:, 0])
        self.inverse = (axes / sizes) @ axes.T

        self.rows = np.flatnonzero(cause.event)
        self.at = clock.exit[self.rows]
        self.scores = (x[self.rows] - self.mean[self.at]) * weight[self.rows, None]
        self.coefficients = self.inverse @ self.scores.sum(axis=0)
        self.events = sum_by(self.at, clock.design.sampled[self.rows], clock.times.size)
        self.cases = sum_by(self.at, clock.heads.cases[self.rows], clock.times.size)
        self.jumps = sum_by(self.at, weight[self.rows], clock.times.size) * clock.per_weight
        self.drift = self.mean @ self.coefficients * clock.lengths

    def hazard_with_errors(self) -> AdditiveHazard:
        noise = Cells.sharing(self.cell[self.events > 0], self._kept_variances)
        times, integrals = self._mean_integrals()
        hazard = replace(self.hazard(), noise=noise, mean_times=times, mean_integrals=integrals)
        return hazard if self.clock.exact else self._with_fewer_steps(hazard)

    def _with_fewer_steps(self, hazard: AdditiveHazard) -> AdditiveHazard:
        if hazard.knots.size <= MANY:
            return hazard
        times, drift, none = hazard.drift_times, hazard.drift, np.zeros(0, np.intp)
        limit = allowed_shift(hazard.times, self._kept_variances, late_entry=self.clock.late_entry)
        # The drift is smooth, so it needs little of the allowance.
        slack = np.append(0, limit / 10)[np.searchsorted(hazard.times, times, side="right")]
        kept = chords(times, drift, drift, slack, none)
        hazard = hazard.merged(
            Merging.within(hazard.times, hazard.jumps, hazard.events, limit, none)
        )
        return replace(hazard, drift_times=times[kept], drift=drift[kept])

    def hazard(self) -> AdditiveHazard:
        clock, columns, seen = self.clock, self.cause.columns, self.events > 0
        drift_times, drift = self._exact_drift() if clock.exact else self._pooled_drift
        hazard = AdditiveHazard(
            encoding=columns.encoding,
            centre=columns.centre,
            scale=columns.scale,
            followed=WITHHELD if clock.is_withheld else clock.followed,
            times=clock.times[seen],
            events=self.events[seen],
            jumps=self._kept_jumps,
            coefficients=self.coefficients,
            drift_times=drift_times,
            drift=drift,
        )
        if clock.horizon is None:
            return hazard
        ends, drift = self._pooled_drift
        pooled = replace(hazard, jumps=self._pooled_jumps, drift_times=ends, drift=drift)
        ends = ends[:: -(-ends.size // CHECKPOINTS)][1:]
        return hazard.checked_at(ends, pooled.cumulative_at(ends), clock.horizon)

    def _exact_drift(self) -> tuple[Floats, Floats]:
        """At every event, and at many times between."""
        times = self.clock.times
        even = times[:: max(times.size // 64, FEWEST_PEOPLE)]
        likely, ends = round_times(times[0], times[-1]), self.clock.followed.ravel()
        knots = np.unique(np.concatenate([times[self.events > 0], even, likely, ends]))
        return knots, np.interp(knots, times, np.cumsum(self.drift))

    @cached_property
    def _pooled_drift(self) -> tuple[Floats, Floats]:
        """At the ends of blocks, as the drift's slope changes by the xβ of each who leaves."""
        clock, ends = self.clock, self.clock.block_ends
        so_far = np.cumsum(self._mean_of_many @ self.coefficients * clock.lengths)
        drift = np.interp(ends, clock.times, so_far)
        step = ROUNDING / np.interp(ends[1:-1], clock.times, clock.people).clip(1).round()
        drift[1:-1] = np.rint(drift[1:-1] / step) * step
        return ends, drift

    @cached_property
    def _blocks(self) -> Blocks:
        seen = self.events > 0
        return Blocks.of(self.clock.times[seen], self.cases[seen], self.clock.people[seen])

    @cached_property
    def _kept_jumps(self) -> Floats:
        return self.jumps[self.events > 0] if self.clock.exact else self._pooled_jumps

    @cached_property
    def _pooled_jumps(self) -> Floats:
        """At each event time. Exact ones would show the sampling weight of each who leaves."""
        seen = self.events > 0
        if self.clock.design.is_simple:
            return self.jumps[seen]
        return self._blocks.jumps(self.jumps[seen], self.events[seen] / self.clock.records[seen])

    @cached_property
    def _kept_variances(self) -> Floats:
        clock, seen = self.clock, self.events > 0
        weight, people = clock.design.weight[self.rows], clock.design.sampled[self.rows]
        exact = (sum_by(self.at, weight**2 / people, seen.size) * clock.per_weight**2)[seen]
        if clock.exact or clock.design.is_simple:
            return exact
        return self._blocks.roughly(exact, self._kept_jumps**2 / self.events[seen])

    @cached_property
    def _linked(self) -> Bools:
        """The times whose noise enters the covariance, which would describe a few people."""
        if self.clock.exact:
            return np.ones(self.events.size, np.bool_)
        large = self.clock.people >= FEWEST_PEOPLE
        return large & bool(self.cases @ large >= FEWEST_PEOPLE)

    def unlinked_variances(self) -> Floats:
        """For each coefficient and cell, the variance that its influence leaves out."""
        seen = self.events > 0
        left_out = self._kept_variances * ~self._linked[seen]
        return np.pad(sum_by(self.cell[seen], left_out, 0), (self.coefficients.size, 0))

    @cached_property
    def _mean_of_many(self) -> Floats:
        """The mean of a few people would describe them, so it gives way to a larger neighbour's."""
        lender = lenders(self.clock.people)
        return np.zeros_like(self.mean) if lender is None else self.mean[lender]

    @cached_property
    def cell(self) -> Ints:
        """The cell of each of the clock's times."""
        times, seen = self.clock.times, self.events > 0
        fewest = max(FEWEST_PEOPLE, self.coefficients.size)
        cuts = cut_times(times[seen], (self.cases * self._linked)[seen], fewest, _CELLS)
        return np.searchsorted(np.sort(cuts), times)

    def covariance(self) -> Floats:
        """Lin and Ying's, of the coefficients."""
        terms = self.scores @ self.inverse / np.sqrt(self.clock.design.sampled[self.rows, None])
        return terms.T @ terms

    def influence(self) -> Influence:
        """Each row's exact influence on the coefficients, then on the baseline's rise in each
        cell, were the coefficients known.
        """
        clock, x, weight = self.clock, self.cause.columns.x, self.clock.design.weight
        excess, rises = x @ self.coefficients, self.jumps - self.drift

        def expected(values: Floats) -> Floats:
            """The integral of `values` over each row's fitted hazard."""
            return clock.spread(values * rises) + clock.spread(values * clock.lengths) * excess

        scores, hazard = np.empty(x.shape, order="F"), expected(np.ones(1))
        for score, mean, column in zip(scores.T, self.mean.T, x.T, strict=True):
            score[:] = weight * (expected(mean) - column * hazard)
        scores[self.rows] += self.scores
        per_weight = clock.per_weight * self._linked
        in_cells = clock.spread_by_cell(-per_weight * [rises, clock.lengths], self.cell)

        def influence(rows: slice) -> Floats:
            cells = in_cells(rows, np.column_stack([np.ones(excess[rows].size), excess[rows]]))
            at = clock.exit[rows]
            cells[np.arange(at.size), self.cell[at]] += per_weight[at] * self.cause.event[rows]
            return np.hstack([scores[rows] @ self.inverse, cells * weight[rows, None]])

        return influence

    def _mean_integrals(self) -> tuple[Floats, Floats]:
        """∫ x̄ dt from rounded means, over stretches in each of which many people leave."""
        clock = self.clock
        if clock.exact:
            leavers = sum_by(clock.exit, clock.design.sampled, clock.times.size)
            cuts = cut_times(clock.times, leavers, FEWEST_PEOPLE, _MEANS)
            times = np.unique([clock.times[0], *cuts, clock.times[-1]])
        else:
            ends = clock.block_ends
            times = np.union1d(ends[:: -(-ends.size // _MEANS)], ends[-1:])
        integrals = np.cumsum(self._mean_of_many * clock.lengths[:, None], axis=0)
        rises = np.diff(
            np.reshape([np.interp(times, clock.times, c) for c in integrals.T], (-1, times.size))
        ).T
        lengths = np.diff(times)[:, None]
        means = (rises / lengths).round(2)
        if not clock.exact:
            means = self.cause.columns.steady_where_rare(means)
        return times, np.pad(np.cumsum(means * lengths, axis=0), ((1, 0), (0, 0)))
