"""One cause's Cox model, from a cohort or a sample of one."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from riskwise.inference.arrays import Bools, Floats, Ints, rows_by_group, sum_by
from riskwise.inference.conditional import ConditionalFit, fit_conditional
from riskwise.inference.cox import CoxFit, fit_cox
from riskwise.inputs.cohort import Cohort
from riskwise.inputs.status import read_marks
from riskwise.models.base import Spec
from riskwise.models.hazards.baseline import (
    Baseline,
    cell_means,
    cut_into_cells,
    without_small_sets,
)
from riskwise.models.hazards.followed import followed_intervals
from riskwise.models.hazards.proportional import Hazard
from riskwise.models.predictor import Regressors
from riskwise.outcomes.events import CAUSE

_ABSENT = -100.0  # an offset that keeps a case out of the denominators


@dataclass(frozen=True, eq=False)
class CauseFit:
    cohort: Cohort
    columns: Regressors
    stratum: Ints | None  # each row's, by the formula
    found: CoxFit | ConditionalFit  # the source of the coefficients
    base: CoxFit  # and of the baseline: the same, except for some samples of a cohort

    def hazard(self, most_cells: int, *, exact: bool = False) -> Hazard:
        """With no cells, the baselines serve for risks but not for their variances."""
        time, entry = self.cohort.events.time, self.cohort.events.entry
        assert time is not None
        followed = [
            followed_intervals(time[rows], None if entry is None else entry[rows])
            for rows in self._rows_by_stratum
        ]
        baselines = map(partial(self._baseline, most_cells), self._sets_by_stratum, followed)
        predictor = self.columns.predictor(self.found.coefficients)
        return Hazard(predictor=predictor, baselines=tuple(baselines))

    def cell_influence(self, hazard: Hazard) -> list[Floats]:
        """Each row's influence on the noise in each cell of each of the hazard's baselines."""
        influence = []
        for baseline, sets in zip(hazard.baselines, self._sets_by_stratum, strict=True):
            for cell in rows_by_group(baseline.cell_of(baseline.times), baseline.cuts.size):
                if cell.size:
                    chosen = np.zeros(self.base.sets.size)
                    chosen[sets[cell]] = 1
                    influence.append(self.base.jump_influence(chosen))
        return influence

    def _baseline(self, most_cells: int, sets: Ints, followed: Floats) -> Baseline:
        times, jumps = self.base.sets.times[sets], self.base.sums.jump[sets]
        variances, cuts, means = np.zeros(0), np.zeros(0), np.zeros((0, self.columns.scale.size))
        if most_cells and sets.size:
            events, typical_weight = self._events
            variances = (self.base.sums.square * typical_weight)[sets]
            at_risk, leavers = (people[sets] for people in self._people)
            cuts = cut_into_cells(times, jumps, events[sets], most_cells, leavers)
            drift = without_small_sets(self._drift[sets], jumps, at_risk.clip(0, leavers.sum()))
            means = cell_means(np.searchsorted(cuts, times), jumps, drift, self.columns.scale)
        return Baseline(
            followed=followed, times=times, jumps=jumps, variances=variances, cuts=cuts, means=means
        )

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


def fit_cause(cohort: Cohort, spec: Spec, columns: Regressors, event: Bools) -> CauseFit:
    events, design, encoding = cohort.events, cohort.design, columns.encoding
    assert events.time is not None
    stratum = encoding.strata(cohort.table) if encoding.stratum_levels else None
    cox = partial(
        fit_cox,
        columns.x,
        events.time,
        event,
        weight=design.weight,
        entry=events.entry,
        stratum=stratum,
        offset=columns.offset,
        ties=spec.options.get("ties", "efron"),
        count=design.count,
    )
    result = partial(CauseFit, cohort, columns, stratum)
    offset = 0.0 if columns.offset is None else columns.offset

    if cohort.matched is not None:
        # Each member stands for an equal share of the risk set (Langholz and Borgan 1997).
        sets, at_risk = cohort.matched.set, cohort.matched.at_risk
        assert at_risk is not None
        _refuse_mixed_sets(cohort, sets, encoding.parsed.strata)
        found = fit_conditional(columns.x, event, sets, design.weight, offset=columns.offset)
        offset = offset + np.log(at_risk / np.bincount(sets)[sets] / design.weight)
        return result(found, cox(stratum=sets, offset=offset, at=found.coefficients))

    method = spec.options.get("case_cohort", "lin-ying")
    case = events.status == CAUSE
    if method == "lin-ying" or not case[event].any():  # competing events were not oversampled
        fit = cox()
        return result(fit, fit)

    # Only the subcohort is in the risk sets, unweighted; Prentice adds each case at its own time.
    outside = read_marks(cohort.table, spec.options["subcohort"]) == 0
    typical = np.bincount(case, design.weight) / np.bincount(case, design.sampled)
    entry = np.full(event.size, -1.0) if events.entry is None else events.entry
    pseudo = partial(
        cox,
        weight=design.weight / typical[case.astype(np.intp)],
        entry=np.where(outside, np.nextafter(events.time, -np.inf), entry),
    )
    if method == "prentice":
        fit = pseudo()
    else:  # tied cases all share the one denominator
        fit = pseudo(offset=offset + _ABSENT * outside, ties="breslow")
    return result(fit, cox(at=fit.coefficients))


def _refuse_mixed_sets(cohort: Cohort, sets: Ints, strata: tuple[str, ...]) -> None:
    for name in strata:
        codes, one = cohort.table.categories(name).codes, np.zeros(sets.max() + 1, np.intp)
        one[sets] = codes
        problem = "differs within its matched set, so it cannot be in strata()"
        cohort.table.refuse(name, codes != one[sets], problem)
