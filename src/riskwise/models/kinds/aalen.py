"""Additive hazards with effects that vary freely, one for each cause: H(t | x) = (1, x) B(t).

At each event time B rises by the least-squares regression of the events on the columns of those
at risk. That rise is the patient's covariates in a thin disguise, so a model keeps only sums over
steps of ten events. Steps end at round times, where B is exact. Within a step its rise is
shared among the event times as Nelson and Aalen's estimate is.

Source: Aalen (1989), Statistics in Medicine 8:907-925.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations_with_replacement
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
from riskwise.models.hazards.cells import Cells, cut_times
from riskwise.models.hazards.followed import followed_intervals, without_lone_ends
from riskwise.models.hazards.linear import LEAST_SQUARES, LinearHazard, LinearHazardsModel
from riskwise.models.regressors import CauseData, Regressors, each_cause
from riskwise.models.spec import ModelSpec
from riskwise.solvers.risk_sets import risk_sets

_FEWEST_IF_EXACT = 5  # events in a step
_STEPS = 1000
_ERRORS = 200  # cells × columns for a cause, whose covariance grows as the square of this
_INFLUENCE = 2e7  # and that times the people, whose influence on each is held
_BLOCK = 512  # rows at a time, so that the working arrays stay in the cache
_SHOWN = 4  # times at which the cumulative coefficients are reported and tested
_CHECKED = 5000  # about so many times without an event are checked for rank too
_OR_EXACT = "Use fewer terms or --model additive, or fit with --exact and keep the model private."


@dataclass(frozen=True, eq=False, kw_only=True)
class AalenHazard(LinearHazard):
    drifts = False
    whose = "the follow-up in which enough people were at risk to estimate every effect"

    steps: Cells
    totals: Floats  # B before the first step and after each, for the standardised columns

    @property
    def cell_of_parameter(self) -> Ints:
        return np.arange(self.noise.size).repeat(self.scale.size + 1)

    def cumulative(self, at: Floats, passed: Ints) -> Floats:
        progress, ends = self.steps.progress[passed], np.arange(len(self.totals))
        return np.column_stack([np.interp(progress, ends, column) for column in self.totals.T])

    def noisy(self, z: Floats) -> Floats:
        return z

    def gradient(self, slope: Floats, z: Floats, at: Floats) -> Floats:
        return z[:, :0]


@dataclass(frozen=True, eq=False, kw_only=True)
class AalenModel(LinearHazardsModel):
    kind = "aalen"
    title = "Additive hazards with time-varying effects (Aalen)"
    citation = "Aalen 1989"

    hazards: tuple[AalenHazard, ...]

    @classmethod
    def estimate(cls, cohort: Cohort, spec: ModelSpec) -> Self:
        fits = _each_cause(cohort, spec, exact=True)
        return cls.fitted_to(cohort, hazards=tuple(fit.hazard(fit.jumps) for fit in fits))

    @classmethod
    def infer(cls, cohort: Cohort, spec: ModelSpec) -> Fit:
        fits = _each_cause(cohort, spec, exact=spec.exact)
        hazards = tuple(fit.hazard_with_errors() for fit in fits)
        size = len(cohort.table) * sum(fit.cell_totals.size for fit in fits)
        limits.check_limit("Rows times coefficients over time", size, limits.MATRIX_CELLS)
        covariance = robust = cohort.design.covariance(np.hstack([f.influence() for f in fits]))
        if cohort.design.has_likelihood:
            covariance = block_diagonal([fit.covariance() for fit in fits])
        shown = [fit.shown() for fit in fits]
        summed = block_diagonal([matrix for _, matrix in shown])
        first, last = hazards[0].followed[0, 0], min(hazard.followed[-1, 1] for hazard in hazards)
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
                f"Every effect could be estimated from {first:g} to {last:g}. The model gives no "
                "risks outside that.",
            ),
        )


def _each_cause(cohort: Cohort, spec: ModelSpec, *, exact: bool) -> list["LeastSquares"]:
    causes = each_cause(cohort, spec)
    grams = {x: _Grams(cohort, x, exact=exact) for x in {cause.columns for cause in causes}}
    return [LeastSquares(grams[cause.columns], cause) for cause in causes]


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


class _Grams:
    """Z'Z of those at risk, over the longest stretch of time in which it has full rank."""

    def __init__(self, cohort: Cohort, columns: Regressors, *, exact: bool) -> None:
        self.design, self.z = cohort.design, columns.with_intercept()
        time, entry, width = cohort.events.time, cohort.events.entry, self.z.shape[1]
        assert time is not None
        self.follow_up = (time,) if entry is None else (time, entry)
        checked = (cohort.events.status > 0) | (time == time.max())
        checked[:: max(time.size // _CHECKED, 1)] = True
        self.sets = sets = risk_sets(time, checked, entry=entry)
        limits.check_limit(
            "Times by squared coefficients", sets.size * width**2, limits.MATRIX_CELLS
        )
        grams = np.empty((sets.size, width, width))
        for j, k in combinations_with_replacement(range(width), 2):
            products = self.design.weight * self.z[:, j] * self.z[:, k]
            grams[:, j, k] = grams[:, k, j] = sets.totals(products)[0]
        sizes = np.linalg.eigvalsh(grams)
        full = sizes[:, 0] > 1e-9 * sizes[:, -1] + 1e-14 * self.design.weight.sum()
        if not full.any():
            loadings = np.linalg.eigh(grams[grams[:, 0, 0].argmax()])[1][1:, 0]
            raise Undefined(
                f"{columns.encoding.names[np.abs(loadings).argmax()]!r} never varies among those "
                "at risk together, other than with the other columns. Leave it out."
            )
        self.exact, self.people = exact, sets.totals(self.design.sampled)[0]
        if not exact:
            full &= self.people >= FEWEST_PEOPLE
            if not full.any():
                raise Undefined(
                    f"Fewer than {FEWEST_PEOPLE} people are at risk while every effect can be "
                    f"estimated, and an aalen model would disclose them. {_OR_EXACT}"
                )
        self.run = _longest(full)
        self.weight_at_risk = grams[:, 0, 0]
        self.inverse = np.zeros_like(grams)
        self.inverse[self.run] = np.linalg.inv(grams[self.run])
        first = sets.times[self.run.start - 1] if self.run.start else 0.0
        if entry is not None:
            first = max(first, np.sort(entry)[min(width, entry.size) - 1])
        followed = followed_intervals(time, entry).clip(first, sets.times[self.run.stop - 1])
        self.followed = followed[(followed[:, 0] < followed[:, 1]) | (len(followed) == 1)]
        if not exact:
            self.followed = without_lone_ends(self.followed, cohort)


def _longest(marked: Bools) -> slice:
    starts, stops = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2).T
    best = (stops - starts).argmax()
    return slice(starts[best], stops[best])


class LeastSquares:
    """One cause's estimates, on the standardised columns."""

    def __init__(self, grams: _Grams, cause: CauseData) -> None:
        self.grams, self.cause, sets, design = grams, cause, grams.sets, grams.design
        own = sets.bin - (sets.size + 1)
        self.rows = np.flatnonzero(cause.event & (own >= grams.run.start) & (own < grams.run.stop))
        self.sets, self.at = np.unique(own[self.rows], return_inverse=True)
        self.times, self.events = (
            sets.times[self.sets],
            sum_by(self.at, design.sampled[self.rows], 0),
        )
        self.fewest = _FEWEST_IF_EXACT if grams.exact else FEWEST_PEOPLE
        if self.events.sum() < self.fewest:
            enough_if_exact = self.events.sum() >= _FEWEST_IF_EXACT
            raise Undefined(
                f"Event {cause.label or 'of interest'} happens only {self.events.sum():g} times "
                f"while every effect can be estimated, and an aalen model needs {self.fewest}. "
                + (_OR_EXACT if enough_if_exact else "Use fewer terms, or --model additive.")
            )
        weighted = grams.z[self.rows] * design.weight[self.rows, None]
        self.terms = np.zeros_like(weighted)  # each event's part of the rise
        for column, values in enumerate(weighted.T):
            self.terms += grams.inverse[own[self.rows], column] * values[:, None]
        self.rises = sum_by(self.at, self.terms, self.sets.size)
        self.jumps = sum_by(self.at, weighted[:, 0], 0) / grams.weight_at_risk[self.sets]

    def hazard_with_errors(self) -> AalenHazard:
        jumps = self.jumps
        variances = jumps * np.einsum("kii->k", self.grams.inverse)[self.sets]
        if self.grams.exact:
            variances = _two_digits(variances)
        else:  # exact ones would show the weight and the leverage of each who leaves
            people = self.grams.people[self.sets]
            blocks = Blocks.of(self.times, self.events, people)
            jumps = blocks.jumps(jumps, self.events / people)
            variances = blocks.roughly(variances, jumps / people)
        return replace(self.hazard(jumps), noise=Cells.sharing(self.cell, variances))

    def hazard(self, jumps: Floats) -> AalenHazard:
        cuts = np.sort(cut_times(self.times, self.events, self.fewest, _STEPS))
        step, columns = np.searchsorted(cuts, self.times), self.cause.columns
        totals = np.cumsum(sum_by(step, self.rises, cuts.size + 1), axis=0)
        return AalenHazard(
            encoding=columns.encoding,
            centre=columns.centre,
            scale=columns.scale,
            followed=self.grams.followed,
            times=self.times,
            events=self.events,
            jumps=jumps,
            steps=Cells.sharing(step, jumps),
            totals=np.pad(totals, ((1, 0), (0, 0))),
        )

    @cached_property
    def cuts(self) -> Floats:
        """Between the cells of the covariance, the roundest first.

        A cell's covariance gives its events away unless they far outnumber the columns. Cells are
        made of whole steps, or the difference between the two would hold too few events.
        """
        width, events = self.rises.shape[1], np.append(0, np.cumsum(self.events))
        errors = min(_ERRORS, _INFLUENCE / self.grams.design.people)
        fewest, most = max(FEWEST_PEOPLE, 2 * width), np.clip(errors // width, _SHOWN + 1, 24)
        taken, cuts = [0.0, events[-1]], list[float]()
        for cut in cut_times(self.times, self.events, self.fewest, _STEPS):
            passed = events[np.searchsorted(self.times, cut, side="right")]
            if len(cuts) + 1 < most and np.abs(passed - np.array(taken)).min() >= fewest:
                taken.append(passed)
                cuts.append(cut)
        return np.array(cuts)

    @cached_property
    def cell(self) -> Ints:
        return np.searchsorted(np.sort(self.cuts), self.times)

    @cached_property
    def cell_totals(self) -> Floats:
        return sum_by(self.cell, self.rises, self.cuts.size + 1)

    def covariance(self) -> Floats:
        """Aalen's, of each cell's rise in turn: the sum of its events' squared parts."""
        terms = self.terms / np.sqrt(self.grams.design.sampled[self.rows, None])
        cells = rows_by_group(self.cell[self.at], self.cuts.size + 1)
        return block_diagonal([terms[rows].T @ terms[rows] for rows in cells])

    def influence(self) -> Floats:
        """Each row's exact influence on the same."""
        grams, (cells, width) = self.grams, self.cell_totals.shape
        z, inverse = np.ascontiguousarray(grams.z), grams.inverse[self.sets]
        ends = np.cumsum(np.bincount(self.cell))
        bounds = [np.searchsorted(self.times, at, side="right") for at in grams.follow_up]
        expected = np.zeros((len(z), cells, width))  # up to the end of each cell
        for target in range(width):
            table = np.cumsum(inverse[:, target, :, None] * self.rises[:, None], axis=0)
            table = np.pad(table.reshape(-1, width**2), ((1, 0), (0, 0)))
            for rows in blocks(len(z), _BLOCK):
                squares = np.einsum("ij,ik->ijk", z[rows], z[rows], order="C").reshape(-1, width**2)
                at_ends = squares @ table[ends].T
                for passed, sign in zip(bounds, (1, -1), strict=False):
                    own = np.vecdot(table.take(passed[rows], axis=0), squares)[:, None]
                    inside = passed[rows, None] < ends
                    expected[rows, :, target] += sign * np.where(inside, own, at_ends)
        expected *= grams.design.weight[:, None, None]
        influence = -np.diff(expected, axis=1, prepend=0)
        influence[self.rows, self.cell[self.at]] += self.terms
        return influence.reshape(len(z), -1)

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
