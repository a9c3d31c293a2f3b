"""One cause's baseline hazards by Breslow's or Efron's estimate, in the form that a model keeps."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from riskwise.data.cohort import Cohort
from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.inference.arrays import Floats, Ints, rows_by_group, sum_by
from riskwise.models.hazards.baseline import (
    Baseline,
    cell_means,
    cut_into_cells,
    cut_off_thin_cells,
    without_small_sets,
)
from riskwise.models.hazards.blocks import Blocks
from riskwise.models.hazards.followed import (
    WITHHELD,
    followed_intervals,
    too_few,
    without_lone_ends,
)
from riskwise.models.hazards.heads import Headcount, enters_late, headcount
from riskwise.models.hazards.proportional import Hazard
from riskwise.models.predictor import Predictor
from riskwise.models.problem import Solution
from riskwise.models.regressors import Regressors
from riskwise.outcomes.events import CAUSE
from riskwise.solvers.cox import CoxFit, PartialLikelihood


@dataclass(frozen=True, eq=False)
class CauseFit:
    cohort: Cohort
    columns: Regressors
    stratum: Ints | None  # each row's, by the formula
    predictor: Predictor
    base: CoxFit  # the partial likelihood's sums, at the predictor's coefficients

    @classmethod
    def of(
        cls,
        solution: Solution[Any],
        stratum: Ints | None = None,
        whole: PartialLikelihood | None = None,
    ) -> Self:
        """`whole` gives the baseline, where the solution's own objective does not."""
        problem = solution.problem
        columns, objective = solution.held or (problem.columns, problem.objective)
        if whole:
            base = whole.fit(solution.at)
        else:
            assert isinstance(objective, PartialLikelihood)
            base = objective.fit_at(solution.at[: columns.scale.size], solution.point)
        return cls(problem.cohort, columns, stratum, solution.predictor(), base)

    def hazard(self, most_cells: int, *, exact: bool = False) -> Hazard:
        """With no cells, the baselines are exact, and serve for risks but not for variances."""
        baseline = partial(self._baseline, most_cells, exact or not most_cells)
        baselines = tuple(map(baseline, self._sets_by_stratum, self._rows_by_stratum))
        return Hazard(predictor=self.predictor, baselines=baselines)

    def cell_influence(self, hazard: Hazard) -> list[Floats]:
        """Each row's influence on the noise in each cell of each of the hazard's baselines."""
        influence = []
        for baseline, sets in zip(hazard.baselines, self._sets_by_stratum, strict=True):
            times = self.base.sets.times[sets] if baseline.times.size else baseline.times
            for cell in rows_by_group(baseline.cell_of(times), baseline.cuts.size):
                if cell.size:
                    chosen = np.zeros(self.base.sets.size)
                    chosen[sets[cell]] = 1
                    influence.append(self.base.jump_influence(chosen))
        return influence

    def _baseline(self, most_cells: int, exact: bool, sets: Ints, rows: Ints | slice) -> Baseline:
        time, entry = self.cohort.events.time, self.cohort.events.entry
        assert time is not None
        followed = followed_intervals(time[rows], None if entry is None else entry[rows])
        if not exact:
            followed = without_lone_ends(followed, self.cohort, rows)
            if self.columns.encoding.columns and too_few(self.cohort, rows):
                # Beside a small stratum's name, even the event times would point at someone.
                followed, sets = WITHHELD, sets if self.stratum is None else sets[:0]
        times, jumps = self.base.sets.times[sets], self.base.sums.jump[sets]
        baseline = partial(Baseline, followed=followed, times=times)
        if not (most_cells and sets.size):
            none, means = np.zeros(0), np.zeros((0, self.columns.scale.size))
            return baseline(jumps=jumps, variances=none, cuts=none, means=means)

        events, typical_weight = (part[sets] for part in self._events)
        variances = self.base.sums.square[sets] * typical_weight
        at_risk, leavers = (people[sets] for people in self._people)
        cases, people = (events, at_risk) if exact else (part[sets] for part in self._different)
        drift = without_small_sets(self._drift[sets], jumps, people.clip(0, leavers.sum()))
        if exact:
            cuts = cut_into_cells(times, jumps, events, most_cells, leavers)
            means = cell_means(np.searchsorted(cuts, times), jumps, drift, self.columns.scale)
            return baseline(jumps=jumps, variances=variances, cuts=cuts, means=means)

        blocks = Blocks.of(times, cases, people, censored=self._censored_count)
        counted, squares = _by_counts(events, at_risk, efron=self._has_efron_ties)
        otherwise = 1.0 if blocks.events.any() else 1 / self._mean_relative_hazard(rows)
        pooled = blocks.jumps(jumps, counted, otherwise)
        cuts, thin = cut_off_thin_cells(times, pooled, blocks, most_cells)
        means = cell_means(np.searchsorted(cuts, times), jumps, drift, self.columns.scale)
        return baseline(
            jumps=pooled,
            variances=blocks.roughly(variances, squares * (pooled / counted) ** 2),
            cuts=cuts,
            means=self.columns.steady_where_rare(means),
            thin=thin,
        ).merged(late_entry=self._enters_late)

    def _mean_relative_hazard(self, rows: Ints | slice) -> float:
        eta, offset = self.columns.x[rows] @ self.base.coefficients, self.columns.offset
        relative = np.exp(eta if offset is None else eta + offset[rows])
        return float(np.average(relative, weights=self.cohort.design.weight[rows]))

    @cached_property
    def _censored_count(self) -> bool:
        """Whether the conditions of `Blocks.of` hold."""
        rows, design, status = self.base.events()[0], self.cohort.design, self.cohort.events.status
        weight = design.weight[rows] / design.sampled[rows]
        competing = np.flatnonzero(status > CAUSE)
        others = np.bincount(status[competing], headcount(self.cohort).cases[competing])
        return bool(
            status[rows[0]] == CAUSE
            and (others[others > 0] >= FEWEST_PEOPLE).all()
            and np.ptp(weight) <= 1e-9 * weight[0]
            and self.cohort.matched is None
            and self._heads.leave_once
        )

    @cached_property
    def _enters_late(self) -> bool:
        return enters_late(self.cohort)

    @cached_property
    def _heads(self) -> Headcount:
        return headcount(self.cohort, self.stratum)

    @cached_property
    def _different(self) -> tuple[Floats, Floats]:
        """As the first of `_events` and of `_people`, but with nobody counted twice."""
        if self._heads.leave_once:
            return self._events[0], self._people[0]
        (rows, own), sets = self.base.events(), self.base.sets
        return sum_by(own, self._heads.cases[rows], sets.size), sets.totals(self._heads.at_risk)[0]

    @cached_property
    def _has_efron_ties(self) -> bool:
        return bool(self.base.sums.jump_tied.any())

    @cached_property
    def _rows_by_stratum(self) -> list[Ints] | list[slice]:
        size = len(self.columns.encoding.stratum_names)
        return [slice(None)] if self.stratum is None else rows_by_group(self.stratum, size)

    @cached_property
    def _sets_by_stratum(self) -> list[Ints]:
        """In order of time, which matched sets are not."""
        rows, own = self.base.events()
        stratum = np.zeros(self.base.sets.size, np.intp)
        if self.stratum is not None:
            stratum[own] = self.stratum[rows]
        by_time = np.argsort(self.base.sets.times, kind="stable")
        groups = rows_by_group(stratum[by_time], len(self.columns.encoding.stratum_names))
        return [by_time[group] for group in groups]

    @cached_property
    def _events(self) -> tuple[Floats, Floats]:
        """For each set, the people with the event, and the factor that weights give a variance."""
        rows, own = self.base.events()
        people, weight = self.cohort.design.sampled[rows], self.base.weight[rows]
        squares = np.bincount(own, weight * weight / people)
        return sum_by(own, people, squares.size), squares / self.base.event_weight

    @cached_property
    def _people(self) -> tuple[Floats, Floats]:
        """For each set, the people at risk in it, and those for whom it is the last."""
        sets, design, matched = self.base.sets, self.cohort.design, self.cohort.matched
        leavers = np.bincount(sets.bin, design.count, 2 * sets.size + 2).reshape(2, -1).sum(axis=0)
        if matched is None or matched.at_risk is None:
            return sets.totals(design.sampled)[0], leavers
        rows, own = self.base.events()
        return matched.at_risk[rows[np.unique(own, return_index=True)[1]]], leavers

    @cached_property
    def _drift(self) -> Floats:
        return self.base.sums.drift()


def _by_counts(events: Floats, at_risk: Floats, *, efron: bool) -> tuple[Floats, Floats]:
    """The jumps and their variances, were everyone alike.

    Fine and Gray's fractions of a person are rounded away, as they carry others' weights.
    """
    at_risk = np.maximum(np.rint(at_risk), events)
    if not efron:
        return events / at_risk, events / at_risk**2
    tied = np.rint(events).astype(np.intp)
    firsts = np.cumsum(tied) - tied
    shares = 1 / ((at_risk + firsts).repeat(tied) - np.arange(tied.sum()))
    return np.add.reduceat(shares, firsts), np.add.reduceat(shares**2, firsts)
