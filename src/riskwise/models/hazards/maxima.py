"""The running maxima of cumulative hazards that are linear in the covariates.

A running maximum depends on every event, which a default model hides. So at a fit's own horizon
it is taken over checkpoints that default and exact models share, and no earlier one exceeds that.

Many people's risks take many steps in runs. The maxima at a run's end stay exact, so all that is
lost is the order in which the causes rise within it. That matters less the larger the fit, and the
runs are shortened until it is seen not to matter for a sample of the people. Where a risk depends
on one score for each cause, most of the loss is made good from a lattice of such scores.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from riskwise.data.table import Table
from riskwise.inference.arrays import Bools, Floats, Ints, blocks
from riskwise.models.hazards.absolute import PLAINLY
from riskwise.models.hazards.climb import People, climb, climb_compiled
from riskwise.models.hazards.linear_hazard import LinearHazard, levels_of, stacked
from riskwise.models.hazards.merging import along
from riskwise.models.risks import Span

# A standard error is worked out on at least so many runs of steps, and so many to a unit of hazard.
_RUNS = 24
_FEW_EVENTS = 10_000  # below which steps are so uneven that it takes more
_BRIEF = 100  # steps in a span, up to which it takes each of them
_ROWS = {climb: 2048, climb_compiled: 384}  # at a time
_CELLS = 131_072  # and at most so many of those times the runs
_COMPILED = 40_000_000  # rows × steps that repay loading Numba
_MANY_ROWS, _MANY_STEPS = 4000, 3000  # from which runs are tried for the risks too
_SAMPLE = 384  # people on whom they are tried, and about as many are in a lattice
_TOLERANCE = 3e-7  # in those people's risks, which leaves room for the others within 1e-6


class _Route(NamedTuple):
    """The edges at which a maximum can be, and those among them that end a step."""

    visits: Bools
    closes: Bools
    lost: Floats | None = None  # from the risk, at each point of the lattice


class Maxima:
    """Of each cause's hazard, from the start of each row's span.

    All rows share the edges `at`, where drift and a jump at one time are two steps. A row's own
    start and end cut its steps short, and nobody else's.
    """

    def __init__(
        self,
        used: tuple[LinearHazard, ...],
        table: Table,
        span: Span,
        *,
        se: bool,
        cut_at: Floats | None = None,
    ) -> None:
        self.used, self.z = used, [hazard.z(table) for hazard in used]
        self.start, self.end = start, end = span.bounds()
        self.varied = bool(start.min() < start.max() or end.min() < end.max())
        ends = np.array([start.min(), end.max(), *([] if cut_at is None else cut_at)])
        self.at, self.passed = at, _ = _edges(used, ends)
        self._levels = levels_of(used, at, self.passed)
        self.first, self.last = (at.searchsorted(bound, "right") - 1 for bound in (start, end))
        self.last += at[self.last] < end
        # How far each cause's hazard is below its running maximum as a row begins.
        self.shortfall = np.zeros((len(used), end.size))

        # The edges at which the maxima are wanted.
        self.runs = np.arange(at.size) if se else np.array([0, at.size - 1])
        if se and at.size > 4 * _RUNS and at.size * end.size > PLAINLY:
            few = sum(hazard.events.sum() for hazard in used) < _FEW_EVENTS
            # Where spans vary, each holds only some of the runs.
            parts = _RUNS * ((8 if few else 4) if self.varied else (4 if few else 1))
            self.runs = np.flatnonzero(self._run_ends(parts) | self._needed_for_errors(ends))
        self._is_brief = (self.last - self.first <= _BRIEF) & (se and self.runs.size < at.size)
        work = (self.last - self.first).mean() * min(end.size, 2 * _SAMPLE)  # to choose a route
        self._climb = climb_compiled if work * span.repeats > _COMPILED else climb
        self._route = route = self._shortest_route()
        cost = np.cumsum(route.visits + 3 * route.closes) / 4
        if (cost[self.last] - cost[self.first]).sum() * span.repeats > _COMPILED:
            self._climb = climb_compiled
        self._rows = min(_ROWS[self._climb], max(_CELLS // self.runs.size, 16))
        self.pieces = self._in_pieces(np.arange(end.size))
        if span.path is not None:
            self._carry_shortfall(span.path)

    def levels(self, rows: Ints) -> tuple[Ints, Floats, Floats | None]:
        """The `runs` edges that these rows need, and causes × rows × those: running maxima.

        And the risk, unless the runs are single steps, which give it.
        """
        people, route, runs = self._people(rows), self._route, self.runs
        if whole := runs.size == self.at.size or self._is_brief[rows].all():
            every = np.ones(self.at.size, np.bool_)
            route, runs = _Route(every, ~every), np.arange(self.at.size)
        low = runs[:-1].searchsorted(people.first.min(), "right") - 1
        runs = runs[low : max(runs.searchsorted(people.last.max()), low + 1) + 1]
        if self.varied and not (whole or route.closes.all()):
            # A run in which someone begins or ends is taken step by step.
            closes = np.flatnonzero(route.closes)
            cut, fine = np.zeros(closes.size, np.bool_), np.zeros(self.at.size, np.bool_)
            cut[closes[:-1].searchsorted([people.first + 1, people.last])] = True
            fine[1:] = cut[1:].repeat(np.diff(closes))
            route = route._replace(visits=route.visits | fine, closes=route.closes | fine)
        levels, risk = self._follow(people, route, runs)
        return runs, levels.swapaxes(1, 2), None if whole else risk

    def _follow(self, people: People, route: _Route, runs: Ints) -> tuple[Floats, Floats]:
        """The `runs` begin before anyone does, and end after."""
        low, high = people.first.min() + 1, people.last.max() + 1
        edges = np.concatenate([low + np.flatnonzero(route.visits[low:high]), runs[runs >= high]])
        edges = np.append(runs[1:][runs[1:] < low], edges)
        maxima, risk = self._climb(self._levels, people, edges, route.closes, runs)
        if route.lost is not None:
            risk += self._from_lattice(route.lost, people.z)
        return maxima, risk.clip(0, 1)

    def _people(self, rows: Ints, alike: Ints | None = None) -> People:
        """With `alike`, causes × rows, each cause's covariates are those of these other rows."""
        own = [rows] * len(self.z) if alike is None else alike
        z = stacked([columns[some].T for columns, some in zip(self.z, own, strict=True)])
        start, end = self.start[rows], self.end[rows]
        begun = self._own_levels(z, start, 0) + self.shortfall[:, rows]
        ended, ceiling = self._own_levels(z, end, -1), np.full(begun.shape, np.inf)
        for cause, hazard in enumerate(self.used):
            if points := hazard.checkpoints:
                ahead = points.cumulative @ z[cause, : points.cumulative.shape[1]]
                ahead[points.times[:, None] <= start] = -np.inf
                ceiling[cause] = np.maximum(ahead.max(axis=0), begun[cause])
                np.copyto(ended[cause], ceiling[cause], where=end >= points.times[-1] - 1e-9)
        return People(z, self.first[rows], self.last[rows], begun.copy(), ended, ceiling)

    def _own_levels(self, z: Floats, at: Floats, edge: int) -> Floats:
        """Each row's hazards at its own time, which is often the first or last `edge`."""
        if (at == self.at[edge]).all():
            return (self._levels.table(np.array([edge])) @ z)[:, 0]
        return _each(levels_of(self.used, at, [h.passed(at) for h in self.used]).table(), z)

    def _shortest_route(self) -> _Route:
        """The longest runs that leave the sample's risks as they are, or else every step."""
        plain = _Route(*np.ones((2, self.at.size), np.bool_))
        if self.end.size < _MANY_ROWS or not self.runs.size < self.at.size > _MANY_STEPS:
            return plain
        parts, sample, ends = 4 * _RUNS, self._sample(), np.array([0, self.at.size - 1])

        def risks(people: People, route: _Route) -> Floats:
            return self._follow(people, route, ends)[1]

        wanted, lattice = risks(sample, plain), None
        if self._axes:
            rows = np.reshape(np.meshgrid(*self._axes, indexing="ij"), (len(self.used), -1))
            exact = risks(lattice := self._people(rows[0], rows), plain)
        while True:
            closes = self._run_ends(parts)
            closes[self.runs] = closes[-2] = True  # a checkpoint may lift the last step
            route = _Route(closes.copy(), closes)
            for hazard, passed in zip(self.used, self.passed, strict=True):
                route.visits[hazard.peaks(np.maximum(self.at, 0), passed, closes)] = True
            if route.visits.mean() > 0.7:
                return plain
            if lattice is not None:
                route = route._replace(lost=exact - risks(lattice, route))
            if (error := np.abs(risks(sample, route) - wanted).max()) <= _TOLERANCE:
                return route
            parts *= 2 if error < 3 * _TOLERANCE else 4 if error < 30 * _TOLERANCE else 16

    def _sample(self) -> People:
        """Usual and unusual people, whose spans are widened to whole runs."""
        farthest = np.argsort(sum(np.vecdot(z, z) for z in self.z))[-_SAMPLE // 8 :]
        even = np.linspace(0, self.end.size - 1, _SAMPLE // 2).astype(np.intp)
        across = self._across(_SAMPLE // 2 // len(self.used))
        people = self._people(np.unique(np.concatenate([farthest, even, *across])))
        if not self.varied:
            return people
        edges = np.flatnonzero(self._run_ends(_RUNS))
        first = edges[edges.searchsorted(people.first, "right") - 1]
        last = edges[edges.searchsorted(people.last)]
        begun, ended = (_each(self._levels.table(own), people.z) for own in (first, last))
        return People(people.z, first, last, begun, ended, np.maximum(people.ceiling, begun))

    @cached_property
    def _axes(self) -> list[Ints]:
        """Of the lattice, if there can be one."""
        side = round(_SAMPLE ** (1 / len(self.used)))
        serves = self.used[0].drifts and not self.varied and 4 <= side < _SAMPLE
        return self._across(side) if serves else []

    def _across(self, count: int) -> list[Ints]:
        """For each cause, at most so many rows whose scores rise across the whole range."""
        found = []
        for scores, rows in self._scores:
            places = np.linspace(scores[0], scores[-1], scores.size) + scores  # rank and size alike
            wanted = np.linspace(places[0], places[-1], count)
            found.append(rows[np.unique(places[:-1].searchsorted(wanted))])
        return found

    @cached_property
    def _scores(self) -> list[tuple[Floats, Ints]]:
        pairs = zip(self.used, self.z, strict=True)
        return [np.unique(z @ hazard.corners[-1], return_index=True) for hazard, z in pairs]

    def _from_lattice(self, values: Floats, z: Floats) -> Floats:
        """Interpolated along each cause's score in turn."""
        values = values.reshape(1, -1)
        for hazard, own, everyone, axis in zip(self.used, z, self.z, self._axes, strict=True):
            slope, points = hazard.corners[-1], np.arange(axis.size)
            place = np.interp(slope @ own[: slope.size], everyone[axis] @ slope, points)
            nearness = np.maximum(1 - np.abs(place[:, None, None] - points), 0)
            values = nearness @ values.reshape(len(values), axis.size, -1)
        return values.ravel()

    def _run_ends(self, parts: int) -> Bools:
        """So many runs, and so many more to a unit of hazard. A large step stays alone."""
        progress, ends = self._progress * parts, np.ones(self.at.size, np.bool_)
        crossed = np.diff(np.floor(progress)) > 0
        ends[1:-1] = crossed[:-1] | (crossed & (np.diff(progress) > 0.5))[1:]
        return ends

    @cached_property
    def _progress(self) -> Floats:
        hazard = np.sum([*map(along, (one.jumped for one in self.used), self.passed)], axis=0)
        if self.used[0].drifts:  # runs that mostly ended just after a jump would all err one way
            hazard[:-1] = (hazard[:-1] + hazard[1:]) / 2
        return hazard + np.arange(self.at.size) / self.at.size

    def _needed_for_errors(self, ends: Floats) -> Bools:
        """A span takes its share of a run's error, so that run must lie within one cell."""
        needed = np.zeros(self.at.size, np.bool_)
        needed[self.at.searchsorted(ends, "right") - 1] = True
        if self.varied:
            for hazard, passed in zip(self.used, self.passed, strict=True):
                crossed = np.flatnonzero(np.diff(np.floor(along(hazard.noise.progress, passed))))
                needed[crossed] = needed[crossed + 1] = True
        return needed

    def _in_pieces(self, rows: Ints) -> list[Ints]:
        if self.varied:
            rows = rows[np.lexsort((self.end[rows], self.start[rows]))]
        brief = self._is_brief[rows]
        lots = (rows[brief], _BRIEF), (rows[~brief], self._rows)
        return [lot[block] for lot, size in lots for block in blocks(lot.size, size)]

    def _carry_shortfall(self, path: Ints) -> None:
        """So that cutting a path into more rows changes nothing."""
        place = np.arange(path.size) - np.searchsorted(path, path)
        for step in range(place.max()):
            for rows in self._in_pieces(np.flatnonzero(place == step + 1) - 1):
                reached = self._own_levels(self._people(rows).z, self.end[rows], -1)
                self.shortfall[:, rows + 1] = self.levels(rows)[1][:, :, -1] - reached


def _edges(used: Sequence[LinearHazard], ends: Floats) -> tuple[Floats, list[Floats]]:
    """The steps' edges between the `ends`, and how many of each cause's times each has passed."""
    knots = np.concatenate([hazard.knots for hazard in used])
    at = np.union1d(knots[(knots > ends.min()) & (knots < ends.max())], ends)
    at = at.repeat(2) if at.size == 1 else at
    passed = [hazard.passed(at) for hazard in used]
    if used[0].drifts:
        jumps = [_among(hazard.sudden, at) & (at > at[0]) for hazard in used]
        copies = 1 + np.any(jumps, axis=0)
        at, passed = at.repeat(copies), [count.repeat(copies) for count in passed]
        for count, jumped in zip(passed, jumps, strict=True):
            count[(np.cumsum(copies) - 2)[jumped]] -= 1
    return at, passed


def _each(table: Floats, z: Floats) -> Floats:
    """Causes × rows: hazards from a table that has a line for each row."""
    return np.einsum("kij,kji->ki", table, z, order="C")


def _among(ordered: Floats, values: Floats) -> Bools:
    return ordered.take(ordered.searchsorted(values), mode="clip") == values
