"""Additive hazards with effects that vary freely, one for each cause: H(t | x) = (1, x) B(t).

At each event time B rises by the least-squares regression of the events on the columns of those
at risk. That rise is the patient's covariates in a thin disguise, so a model keeps only sums over
steps of ten events. Steps end at round times, where B is exact. Within a step its rise is
shared among the event times as Nelson and Aalen's estimate is.

Source: Aalen (1989), Statistics in Medicine 8:907-925.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from riskwise.data import limits
from riskwise.data.cohort import Cohort
from riskwise.data.limits import FEWEST_PEOPLE
from riskwise.errors import Undefined
from riskwise.inference.arrays import (
    Bools,
    Floats,
    Ints,
    block_diagonal,
    blocks,
    rows_by_group,
    standard_errors,
    sum_by,
)
from riskwise.inference.policy import Known, Statistic
from riskwise.models.fittable import Fit, Label, labels_of
from riskwise.models.hazards.blocks import Blocks
from riskwise.models.hazards.cells import Cells, cut_times, spaced
from riskwise.models.hazards.grams import TIMES, Expected, in_blocks
from riskwise.models.hazards.linear import (
    LEAST_SQUARES,
    Influence,
    LinearHazardsModel,
    joint_covariance,
)
from riskwise.models.hazards.linear_hazard import CHECKPOINTS, LinearHazard
from riskwise.models.hazards.merging import MANY, Merging, allowed_shift, along
from riskwise.models.hazards.stretch import OR_EXACT, Stretch
from riskwise.models.regressors import CauseData, each_cause
from riskwise.models.spec import ModelSpec

_FEWEST_IF_EXACT = 5  # events in a step
_STEPS = 1000
_ERRORS = 200  # cells × columns for a cause, whose covariance grows as the square of this
_INFLUENCE = 2e7  # and that times the people, whose influence on each is worked out
_SHOWN = 4  # times at which the cumulative coefficients are reported and tested
_OR_FEWER = "Use fewer terms, or --model additive."


@dataclass(frozen=True, eq=False, kw_only=True)
class AalenHazard(LinearHazard):
    drifts = False
    whose = "the follow-up in which enough people were at risk to estimate every effect"

    steps: Cells
    totals: Floats  # B before the first step and after each, for the standardised columns

    @property
    def cell_of_parameter(self) -> Ints:
        return np.arange(self.noise.size).repeat(self.scale.size + 1)

    @property
    def corners(self) -> Floats:
        return self.totals

    def position(self, at: Floats, passed: Floats) -> tuple[Floats, Floats]:
        return np.zeros(at.size), along(self.steps.progress, passed)

    def peaks(self, at: Floats, passed: Floats, ends: Bools) -> Ints:
        """The ends of steps, within each of which everyone's hazard runs one way."""
        return 1 + np.flatnonzero(np.diff(np.floor(along(self.steps.progress, passed) + 1e-9)))

    def merged(self, runs: Merging) -> Self:
        return replace(super().merged(runs), steps=Cells(runs.at_edges(self.steps.progress)))

    def gradient(self, slope: Floats, z: Floats, at: Floats) -> Floats:
        return z[:0]


@dataclass(frozen=True, eq=False, kw_only=True)
class AalenModel(LinearHazardsModel):
    kind = "aalen"
    title = "Additive hazards with time-varying effects (Aalen)"
    citation = "Aalen 1989"

    hazards: tuple[AalenHazard, ...]

    @classmethod
    def estimate(cls, cohort: Cohort, spec: ModelSpec) -> Self:
        fits = _each_cause(cohort, spec, exact=True)
        hazards = tuple(fit.solve().hazard(fit.jumps) for fit in fits)
        return cls.fitted_to(cohort, hazards=hazards, exact=spec.exact)

    @classmethod
    def infer(cls, cohort: Cohort, spec: ModelSpec) -> Fit:
        fits = _each_cause(cohort, spec, exact=spec.exact)
        size = len(cohort.table) * sum((fit.cuts.size + 1) * fit.width for fit in fits)
        limits.check_limit("Rows times coefficients over time", size, limits.MATRIX_CELLS)
        covariance = robust = joint_covariance(cohort.design, [fit.influence() for fit in fits])
        hazards = tuple(fit.hazard_with_errors() for fit in fits)
        if cohort.design.has_likelihood:
            covariance = block_diagonal([fit.covariance() for fit in fits])
        shown = [fit.shown() for fit in fits]
        summed = block_diagonal([matrix for _, matrix in shown])
        first, last = hazards[0].followed[0, 0], min(hazard.followed[-1, 1] for hazard in hazards)
        digits = 1 - math.floor(math.log10(last - first or 1))  # an end may be one person's time
        about = round(first, digits), round(last, digits)
        return Fit(
            model=cls.fitted_to(cohort, hazards=hazards, covariance=robust),
            labels=tuple(label for labels, _ in shown for label in labels),
            coefficients=summed @ np.concatenate([fit.cell_totals.ravel() for fit in fits]),
            covariance=summed @ covariance @ summed.T,
            robust=summed @ robust @ summed.T,
            statistics=tuple(_cumulative(fits, covariance)),
            methods=(LEAST_SQUARES,),
            notes=(
                "Each coefficient is the difference in cumulative hazard up to the time shown.",
                f"Every effect could be estimated from about {about[0]:g} to {about[1]:g}. The "
                "model gives no risks outside that.",
            ),
        )


def _each_cause(cohort: Cohort, spec: ModelSpec, *, exact: bool) -> list["LeastSquares"]:
    causes = each_cause(cohort, spec)
    columns = {cause.columns for cause in causes}
    stretches = {x: Stretch(cohort, spec, x, exact=exact) for x in columns}
    return [LeastSquares(stretches[cause.columns], cause) for cause in causes]


def _cumulative(fits: Sequence["LeastSquares"], covariance: Floats) -> Iterator[Statistic]:
    """B at the end of every cell but the last, which runs on to where few are left."""
    curves = [fit.sums_to(np.sort(fit.cuts)) for fit in fits]
    summed = block_diagonal([matrix for _, matrix in curves])
    values = summed @ np.concatenate([fit.cell_totals.ravel() for fit in fits])
    errors = standard_errors(summed, covariance)
    labels = (label for labels, _ in curves for label in labels)
    for label, value, se in zip(labels, values.tolist(), errors.tolist(), strict=True):
        keys = {"term": label.name, "cause": label.cause, "at": label.horizon}
        yield Statistic("cumulative_coefficient", keys, value, se=Known(se))


class LeastSquares:
    """One cause's estimates, on the standardised columns."""

    def __init__(self, stretch: Stretch, cause: CauseData) -> None:
        self.stretch, self.cause, sets, design = stretch, cause, stretch.sets, stretch.design
        own, run, self.width = sets.bin - (sets.size + 1), stretch.run, stretch.z.shape[1]
        rows = np.flatnonzero(cause.event & (own >= run.start) & (own < run.stop))
        self.rows = rows[np.argsort(own[rows], kind="stable")]
        self.sets, self.at = np.unique(own[self.rows], return_inverse=True)
        self.times = sets.times[self.sets]
        self.events, self.cases, weight = (
            sum_by(self.at, values[self.rows], 0)
            for values in (design.sampled, stretch.heads.cases, design.weight)
        )
        self.jumps = weight / stretch.weight_at_risk[self.sets]
        self.fewest = _FEWEST_IF_EXACT if stretch.exact else FEWEST_PEOPLE
        if (cases := round(self.cases.sum(), 6)) < self.fewest:
            raise Undefined(
                f"Event {cause.label or 'of interest'} happens only {cases:g} times "
                f"while every effect can be estimated, and an aalen model needs {self.fewest}. "
                + (OR_EXACT if cases >= _FEWEST_IF_EXACT else _OR_FEWER)
            )
        # What `solve` finds: each event's part of the rise, their sums, and each (Z'Z)⁻¹'s trace.
        self.terms = np.empty((self.rows.size, self.width))
        self.rises, self.traces = np.empty((self.sets.size, self.width)), np.empty(self.sets.size)

    def solve(self, expected: Expected | None = None) -> Self:
        """Each inverse is used at once for all that needs it, as they are too many to keep."""
        stretch, every = self.stretch, np.arange(self.sets.size)
        cells = [every] if expected is None else rows_by_group(self.cell, 0)
        each = [cell[block] for cell in cells for block in blocks(cell.size, TIMES)]
        weighted = stretch.z[self.rows] * stretch.design.weight[self.rows, None]
        firsts = np.searchsorted(self.at, np.arange(self.sets.size + 1))
        grams = stretch.grams.by_block([self.sets[times] for times in each])
        for times, matrices in zip(each, grams, strict=True):
            inverses = np.linalg.inv(matrices).astype(np.float64, copy=False)
            events = np.arange(firsts[times[0]], firsts[times[-1] + 1])
            for part in (events[block] for block in in_blocks(events.size, self.width)):
                own = inverses[self.at[part] - times[0]]
                self.terms[part] = np.einsum("ijk,ik->ij", own, weighted[part])
            self.rises[times] = np.add.reduceat(self.terms[events], firsts[times] - events[0])
            self.traces[times] = np.einsum("kii->k", inverses)
            if expected is not None:
                expected.add(times, inverses, self.rises[times])
        return self

    def hazard_with_errors(self) -> AalenHazard:
        stretch, jumps, variances = self.stretch, self.jumps, self.jumps * self.traces
        if stretch.exact:
            variances = _two_digits(variances)
        else:  # exact ones would show the weight and the leverage of each who leaves
            records = stretch.sets.totals(stretch.design.sampled)[0][self.sets]
            blocks = Blocks.of(self.times, self.cases, stretch.people[self.sets])
            jumps = blocks.jumps(jumps, self.events / records)
            variances = blocks.roughly(variances, jumps / records)
        hazard = replace(self.hazard(jumps), noise=Cells.sharing(self.cell, variances))
        if stretch.exact or self.times.size <= MANY:
            return hazard
        limit = allowed_shift(self.times, jumps**2 / self.events, late_entry=stretch.late_entry)
        # B stays exact where a step ends, even between two events. A slight one may wait till then.
        last, times = np.searchsorted(self.times, self._steps, side="right") - 1, self.times.copy()
        times[last] = np.where(jumps[last] < limit[last] / 2, self._steps, times[last])
        fixed = np.append(last, np.searchsorted(times, self._steps))
        return hazard.merged(Merging.within(times, jumps, self.events, limit, fixed))

    def hazard(self, jumps: Floats) -> AalenHazard:
        cuts, horizon = np.sort(self._steps), self.stretch.horizon
        step, columns = np.searchsorted(cuts, self.times), self.cause.columns
        totals = np.cumsum(sum_by(step, self.rises, cuts.size + 1), axis=0)
        hazard = AalenHazard(
            encoding=columns.encoding,
            centre=columns.centre,
            scale=columns.scale,
            followed=self.stretch.followed,
            times=self.times,
            events=self.events,
            jumps=jumps,
            steps=Cells.sharing(step, jumps),
            totals=np.pad(totals, ((1, 0), (0, 0))),
        )
        if horizon is None:
            return hazard
        ends = np.sort(cut_times(self.times, self.cases, FEWEST_PEOPLE, _STEPS)[:CHECKPOINTS])
        passed = np.searchsorted(self.times, ends, side="right")
        return hazard.checked_at(ends, np.cumsum(self.rises, axis=0)[passed - 1], horizon)

    @cached_property
    def _steps(self) -> Floats:
        """Between the steps, the roundest first."""
        return cut_times(self.times, self.cases, self.fewest, _STEPS)

    @cached_property
    def cuts(self) -> Floats:
        """Between the cells of the covariance, the roundest first.

        A cell's covariance gives its events away unless they far outnumber the columns. Cells are
        made of whole steps, or the difference between the two would hold too few events.
        """
        errors = min(_ERRORS, _INFLUENCE / self.stretch.design.people)
        fewest, most = max(FEWEST_PEOPLE, 2 * self.width), errors // self.width
        so_far = np.append(0, np.cumsum(self.cases))
        return spaced(self._steps, self.times, so_far, fewest, np.clip(most, _SHOWN + 1, 24))

    @cached_property
    def cell(self) -> Ints:
        return np.searchsorted(np.sort(self.cuts), self.times)

    @cached_property
    def cell_totals(self) -> Floats:
        return sum_by(self.cell, self.rises, self.cuts.size + 1)

    def covariance(self) -> Floats:
        """Aalen's, of each cell's rise in turn: the sum of its events' squared parts."""
        terms = self.terms / np.sqrt(self.stretch.design.sampled[self.rows, None])
        cells = rows_by_group(self.cell[self.at], self.cuts.size + 1)
        return block_diagonal([terms[rows].T @ terms[rows] for rows in cells])

    def influence(self) -> Influence:
        """Solve, and give each row's exact influence on the same."""
        stretch = self.stretch
        passed = [np.searchsorted(self.times, at, side="right") for at in stretch.follow_up]
        self.solve(expected := Expected(stretch.z, passed, self.cell))
        event = np.full(len(stretch.z), -1)
        event[self.rows] = np.arange(self.rows.size)

        def influence(rows: slice) -> Floats:
            sums, cases = expected.sums(rows), np.flatnonzero(event[rows] >= 0)
            sums *= -stretch.design.weight[rows, None, None]
            sums[cases, self.cell[self.at[event[rows][cases]]]] += self.terms[event[rows][cases]]
            return sums.reshape(len(sums), -1)

        return influence

    def shown(self) -> tuple[list[Label], Floats]:
        """B at a few round times."""
        so_far = np.cumsum(self.events)
        passed = so_far[np.searchsorted(self.times, self.cuts, side="right") - 1] / so_far[-1]
        # The roundest cut in each part of the events. The last of them are too noisy to test.
        part = np.rint(passed * (_SHOWN + 0.6))
        parts, roundest = np.unique(part, return_index=True)
        times = self.cuts[roundest[(parts > 0) & (parts <= _SHOWN)]]
        return self.sums_to(times if times.size else np.append(self.cuts, self.times[-1])[:1])

    def sums_to(self, times: Floats) -> tuple[list[Label], Floats]:
        """B in the user's units at the ends of some cells: its labels, and its matrix on them."""
        columns, ends = self.cause.columns, np.append(np.sort(self.cuts), self.times[-1])
        units = np.diag(1 / np.append(1, columns.scale))
        units[0, 1:] = -columns.centre / columns.scale
        terms = labels_of(columns.encoding, self.cause.label, intercept=True)
        labels = [label._replace(horizon=time) for time in times.tolist() for label in terms]
        return labels, np.kron(ends <= times[:, None], units)


def _two_digits(values: Floats) -> Floats:
    """Enough for sharing out a variance, and too little to solve for who left the risk set."""
    return np.exp(np.log(values).round(1))
