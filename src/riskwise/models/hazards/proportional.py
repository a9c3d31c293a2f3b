"""Prediction from hazards that are a baseline of jumps times exp(η)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple, Self

import numpy as np

from riskwise.data.formulas.encoding import Encoding
from riskwise.data.table import Table
from riskwise.inference.arrays import Floats, Ints, rows_by_group
from riskwise.inference.intervals import NO_EVENTS
from riskwise.models.driver import Regression
from riskwise.models.equation import Equation, Part
from riskwise.models.hazards.absolute import (
    PLAINLY,
    Hazards,
    absolute_risks,
    consecutive,
    in_pieces,
    sharing_strata,
)
from riskwise.models.hazards.baseline import MOST_CELLS, Baseline, joint_knots
from riskwise.models.hazards.course import Course, powers
from riskwise.models.hazards.followed import withheld_notes
from riskwise.models.predictor import Predictor
from riskwise.models.risks import Risks, Span


@dataclass(frozen=True, eq=False, kw_only=True)
class Hazard:
    """One cause's hazard."""

    predictor: Predictor
    baselines: tuple[Baseline, ...]  # one for each of the encoding's strata


class _People(NamedTuple):
    """What one cause's hazard needs to know of each row."""

    x: Floats
    relative: Floats
    stratum: Ints


@dataclass(frozen=True, eq=False, kw_only=True)
class ProportionalModel(Regression):
    """`covariance` is that of every cause's coefficients in turn.

    Where it comes from influence, it goes on to the noise in each cell of each cause's baselines.
    """

    hazards: tuple[Hazard, ...]  # the cause of interest first
    covariance: Floats | None = None

    @property
    def encodings(self) -> tuple[Encoding, ...]:
        return tuple(hazard.predictor.encoding for hazard in self.hazards)

    def equation(self) -> Equation:
        whole = self.covariance
        parts = (
            Part(h.predictor, None if whole is None else whole[own, own], None, h.baselines, whole)
            for h, (own, _) in zip(self.hazards, self._places, strict=True)
        )
        return Equation("cloglog", (tuple(parts),), self.ratio)

    def followed_in(self, table: Table) -> Iterator[tuple[Ints, Floats]]:
        for hazard in self.hazards:
            groups = rows_by_group(hazard.predictor.encoding.strata(table), len(hazard.baselines))
            yield from zip(groups, (one.followed for one in hazard.baselines), strict=True)

    @property
    def withheld(self) -> tuple[str, ...]:
        """Notes on the strata that are too small to be given a hazard."""
        notes = (
            withheld_notes(h.predictor.encoding.stratum_names, (b.followed for b in h.baselines))
            for h in self.hazards
        )
        return tuple(dict.fromkeys(note for own in notes for note in own))

    def without_thin_cells(self) -> Self:
        """The covariance of a thin cell with the coefficients gives its few people's covariates."""
        if self.covariance is None:
            return self
        covariance = self.covariance.copy()
        for hazard, (_, cells) in zip(self.hazards, self._places, strict=True):
            for baseline, place in zip(hazard.baselines, cells, strict=False):
                thin = place.start + baseline.thin
                covariance[thin] = covariance[:, thin] = 0
                covariance[thin, thin] = baseline.cell_variances[baseline.thin]
        return replace(self, covariance=covariance)

    def risks(self, table: Table, span: Span, *, se: bool = True) -> Risks:
        used = self.hazards[:1] if span.pure else self.hazards
        people = [_people(hazard.predictor, table, len(used) > 1) for hazard in used]
        start, end = span.bounds()
        # Runs move a standard error more than a risk, so for limits they must save more.
        plainly = PLAINLY * max(20 / span.repeats if se else 1, 1)
        pieces: list[Ints] = []
        grids, grid_of = list[_Grid](), np.empty(len(table), np.intp)
        for alike in sharing_strata([part.stratum for part in people]):
            strata = [part.stratum[alike[0]] for part in people]
            for hazard, stratum in zip(used, strata, strict=True):
                name, own = hazard.predictor.encoding.stratum_names[stratum], span.take(alike)
                hazard.baselines[stratum].check_span(table.row_numbers[alike], own, name)
            baselines = [h.baselines[s] for h, s in zip(used, strata, strict=True)]
            varied = np.ptp(end[alike]) or start[alike].min() < start[alike].max()
            if varied:
                alike = alike[np.lexsort((end[alike], start[alike]))]
            for rows, grid in _grids(baselines, people, alike, plainly):
                grid_of[rows] = len(grids)
                grids.append(grid)
                pieces += in_pieces(rows, grid.knots.size + 1 + 16 * MOST_CELLS * bool(varied))

        @lru_cache(maxsize=1)  # most pieces have the grid and span of the one before
        def cut(grid: int, bounds: bytes) -> tuple[Floats, list[_Steps], Floats | None]:
            (baselines, knots, course), ends = grids[grid], np.frombuffer(bounds)
            edges = np.union1d(knots[(knots > ends[0]) & (knots < ends[-1])], ends)
            steps = [_Steps(baseline, edges) for baseline in baselines]
            return edges[1:], steps, None if course is None else course.bends(edges)

        def hazards(rows: Ints) -> Hazards:
            strata = tuple(part.stratum[rows[0]] for part in people)
            bounds = np.union1d(start[rows], end[rows])
            times, steps, bends = cut(grid_of[rows[0]], bounds.tobytes())
            at = times[:, None]  # steps × rows is the quicker order in memory
            inside = bounds.size <= 2 or ((at > start[rows]) & (at <= end[rows])).T
            own = np.array([part.relative[rows] for part in people])
            relative = [each[:, None] * inside for each in own]

            def chain(slopes: Sequence[Floats]) -> tuple[Floats, Floats]:
                gradient, noise = (
                    np.zeros((rows.size, len(self.beyond_noise))),
                    np.zeros(rows.size),
                )
                for cause, step in enumerate(steps):
                    slope = slopes[cause] * relative[cause]  # in the baseline's jumps
                    by_coefficient, by_cell = self._places[cause]
                    gradient[:, by_coefficient] = step.gradient(slope, people[cause].x[rows])
                    if by_cell:
                        gradient[:, by_cell[strata[cause]]] = slope @ step.cell_shares
                    noise += (slope * slope) @ step.variances
                return gradient, noise

            increments = [
                (r.T * step.jumps[:, None]).T for r, step in zip(relative, steps, strict=True)
            ]
            return Hazards(increments, chain, None if bends is None else (bends.T @ powers(own)).T)

        if not se or self.covariance is None:
            return absolute_risks(hazards, pieces, span, None)
        return self._with_room_above_zero(
            absolute_risks(hazards, pieces, span, self.beyond_noise), people[0], span
        )

    @cached_property
    def _places(self) -> list[tuple[slice, list[slice]]]:
        """For each cause, where its coefficients and each baseline's cells are in `covariance`."""
        sizes = [hazard.predictor.coefficients.size for hazard in self.hazards]
        has_cells = self.covariance is not None and len(self.covariance) > sum(sizes)
        sizes += [baseline.cuts.size for hazard in self.hazards for baseline in hazard.baselines]
        slices = iter(consecutive(sizes))
        coefficients = [next(slices) for _ in self.hazards]
        cells = [[next(slices) for _ in h.baselines if has_cells] for h in self.hazards]
        return list(zip(coefficients, cells, strict=True))

    @cached_property
    def beyond_noise(self) -> Floats:
        """`covariance`, less the part that the jumps' own variances already count."""
        assert self.covariance is not None
        counted = np.zeros(len(self.covariance))
        for hazard, (_, cells) in zip(self.hazards, self._places, strict=True):
            for baseline, place in zip(hazard.baselines, cells, strict=False):
                counted[place] = baseline.cell_variances
        return self.covariance - np.diag(counted)

    def _with_room_above_zero(self, risks: Risks, people: _People, span: Span) -> Risks:
        """A span in which the fit saw no event has risk 0 and no variance, but is not certain."""
        if risks.upper is None or risks.value.all():
            return risks
        hazard, baselines = NO_EVENTS * people.relative, self.hazards[0].baselines
        for baseline, rows in zip(
            baselines, rows_by_group(people.stratum, len(baselines)), strict=True
        ):
            hazard[rows] *= baseline.one_event(span.bounds()[1][rows])
        if span.path is not None:
            hazard = np.maximum.reduceat(hazard, np.flatnonzero(np.diff(span.path, prepend=-1)))
        return replace(risks, upper=np.where(risks.value > 0, risks.upper, -np.expm1(-hazard)))


class _Grid(NamedTuple):
    """Where some rows' steps must end. With a `course`, each step is a run of finer ones."""

    baselines: Sequence[Baseline]
    knots: Floats
    course: Course | None = None


def _grids(
    baselines: Sequence[Baseline], people: Sequence[_People], rows: Ints, plainly: float
) -> Iterator[tuple[Ints, _Grid]]:
    """Those with higher hazards need shorter runs."""
    cuts = np.unique(np.concatenate([baseline.cuts for baseline in baselines]))
    if len(baselines) == 1:  # one cause's jumps can be merged within a cell at no loss
        yield rows, _Grid(baselines, cuts)
        return
    knots = joint_knots(baselines)
    if rows.size * knots.size <= plainly or min(rows.size, knots.size // 2) < MOST_CELLS:
        yield rows, _Grid(baselines, knots)
        return
    course = Course(baselines, knots)
    grades = course.grades(np.array([part.relative[rows] for part in people]))
    for grade in np.unique(grades).tolist():
        ends = np.union1d(course.knots_for(grade), cuts)
        if 2 * ends.size > knots.size:
            yield rows[grades >= grade], _Grid(baselines, knots)
            return
        yield rows[grades == grade], _Grid(baselines, ends, course)


class _Steps:
    """A baseline between given edges, none of whose steps straddles two cells' jumps."""

    def __init__(self, baseline: Baseline, edges: Floats) -> None:
        self.baseline, self.edges = baseline, edges
        self.jumps = baseline.between(edges, baseline.cumulative)

    @cached_property
    def variances(self) -> Floats:
        return self.baseline.between(self.edges, self.baseline.cumulative_variance)

    @cached_property
    def cell_shares(self) -> Floats:
        """steps × cells: the share of a cell's noise that falls in each step."""
        whole = self.baseline.cell_variances
        return (self._cells[:, None] == np.arange(whole.size)) * self.variances[:, None] / whole

    def gradient(self, slope: Floats, x: Floats) -> Floats:
        """In the coefficients, which move both a person's relative hazard and the baseline."""
        return (slope @ self.jumps)[:, None] * x - slope @ self._drift

    @cached_property
    def _cells(self) -> Ints:
        return self.baseline.cell_of(self.edges[1:])

    @cached_property
    def _drift(self) -> Floats:
        means = self.baseline.means
        if not len(means):  # a stratum without events
            return np.zeros((self.jumps.size, means.shape[1]))
        return self.jumps[:, None] * means[self._cells]


def _people(predictor: Predictor, table: Table, competing: bool) -> _People:
    x, eta = predictor.terms(table, competing=competing)
    return _People(x, np.exp(eta), predictor.encoding.strata(table))
