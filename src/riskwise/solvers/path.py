"""Ridge, lasso and elastic-net fits of any loss, along a path of strengths and in many samples.

The objective is log-likelihood/n - λ Σ [mix × |b s| + (1 - mix)/2 × (b s)²], where s is a column's
standard deviation. Several strengths in every sample are solved together by proximal Newton steps
that share one information matrix, so each pass over the data is a matrix product. A fit ends when
its optimality conditions hold in every column.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from riskwise.errors import Undefined
from riskwise.inference.arrays import Bools, Floats, Ints, blocks
from riskwise.solvers.losses import Loss
from riskwise.solvers.newton import Point, maximise
from riskwise.solvers.quadratic import CELLS, Penalty, Quadratic, information

_NARROW = 200  # columns, up to which none is screened out
_LONG = 3000  # rows, from which a loss is quicker for one fit at a time
_SHARED_STEPS, _OWN_STEPS = 25, 60  # after the first, a fit gets its own information matrix
_FITS, _STRENGTHS = 60, 10  # at once
_EXACT = 1e-8  # of the penalty's slope
EVERYONE = np.zeros(1, np.intp)


@dataclass(frozen=True, eq=False, kw_only=True)
class Penalised:
    """A regression to be fitted with a penalty."""

    x: Floats  # centred, on a scale near 1
    spread: Floats  # each column's standard deviation; infinite for a constant
    free: Bools  # the columns without a penalty
    intercept: float | None  # a first guess, if there is one
    offset: Floats | None
    people: Floats  # each row's part of n
    mix: float


class Fits(NamedTuple):
    """A row for each fit. The columns are any intercept, and then x over its spread."""

    at: Floats
    score: Floats  # of log-likelihood/n

    def take(self, fits: Ints | slice) -> "Fits":
        return Fits(self.at[fits], self.score[fits])

    def beyond(self, earlier: "Fits", share: Floats) -> "Fits":
        """Extrapolated along the line from `earlier`."""
        return Fits(*(a + share * (a - b) for a, b in zip(self, earlier, strict=True)))


class PathSolver:
    """`training` marks the rows of each sample, as it does for the loss."""

    def __init__(self, problem: Penalised, loss: Loss, training: Bools) -> None:
        self.problem, self.loss, self.sizes = problem, loss, training @ problem.people
        self.first = int(problem.intercept is not None)
        self.is_free = np.append(np.ones(self.first, np.bool_), problem.free)
        self.free, rows = int(self.is_free.sum()), len(problem.x)
        # Single precision halves the time of a large product. Only columns in use take up memory.
        large = problem.x.size > CELLS
        self.noise = 2e-7 if large else 1e-13  # in a score
        self._store = np.empty((rows, self.is_free.size), "f4" if large else "f8", order="F")
        self.working = np.zeros(0, np.intp)  # the columns in the store, in its order
        self._quadratic: Quadratic | None = None
        self._wasted = 0.0  # evaluations that a fresher information matrix might have saved
        self._admit(self.is_free)
        self.null = self._without_penalised_columns()
        self.steepest = float(np.abs(self.null.score[0, ~self.is_free]).max(initial=0))
        if not problem.mix or problem.x.shape[1] <= _NARROW:
            self._admit(~self.is_free)

    def coefficients(self, at: Floats) -> Floats:
        """Those of the problem's own columns."""
        return at[..., self.first :] / self.problem.spread

    def evaluated(self, at: Floats, samples: Ints) -> Fits:
        """The same coefficients, with their score in each sample."""
        self._admit(at != 0)
        at = np.tile(at, (samples.size, 1))
        residuals = self.residuals(self.predictors(at[:, self.working]), samples)
        return Fits(at, self._scores(residuals, samples))

    def path(
        self, strengths: Floats, samples: Ints, tolerance: float
    ) -> Iterator[tuple[Floats, Floats]]:
        """For a few of the falling strengths at a time, coefficients and linear predictors.

        Each is strengths × samples × the rest. `tolerance` is a share of the penalty's slope.
        The path ends at the first fit that does not converge, as one with no maximum does not.
        """
        last = earlier = self.evaluated(self.null.at[0], samples)
        fits = min(_FITS, 8 * CELLS // len(self._store), CELLS // 2 // self.is_free.size)
        # A lasso's coefficients are nearly linear in the strength.
        place = strengths if self.problem.mix else np.log(strengths)
        reached, stride = place[0], np.inf
        for some in blocks(strengths.size, min(max(fits // samples.size, 1), _STRENGTHS)):
            count = strengths[some].size
            which = np.tile(np.arange(samples.size), count)
            ahead = ((place[some] - reached) / stride).repeat(samples.size)[:, None]
            start = last.take(which)
            guess = start.beyond(earlier.take(which), ahead)
            each = strengths[some].repeat(samples.size)
            found, eta, done = self._solve(start, guess, each, samples[which], tolerance)
            shape = count, samples.size, -1
            if good := np.append(done, False).argmin() // samples.size:
                yield found.at.reshape(shape)[:good], eta.reshape(shape)[:good]
            if good < count:
                return
            earlier, last = last, found.take(slice(-samples.size, None))
            reached, stride = place[some][-1], place[some][-1] - reached or np.inf

    def fit(self, strength: float, near: Floats | None = None, tolerance: float = _EXACT) -> Floats:
        """Everyone's coefficients at one strength, from others that are `near` or from none."""
        mix = self.problem.mix
        if near is None and self.working.size < self.is_free.size:
            # From far away, nearly every column of a panel would seem to be needed.
            falling = self.steepest / mix * 0.9 ** np.arange(200)
            if (falling := falling[falling > strength]).size:
                for at, _ in self.path(falling, EVERYONE, 0.03):
                    near = at[-1, 0]
        start = self.null if near is None else self.evaluated(near, EVERYONE)
        found, _, done = self._solve(start, start, np.array([strength]), EVERYONE, tolerance)
        if not done[0]:
            raise Undefined(
                f"The fit does not converge at strength {strength:g}. Give a greater --strength."
            )
        return found.at[0]

    def quadratic(self, at: Floats, sample: int = 0) -> Quadratic:
        """The model at these coefficients of the working columns, which later steps will use."""
        self._quadratic = None  # so that two are never held
        curvature = self.loss.curvature(self.predictors(at).astype(np.float64), sample)
        self._quadratic = Quadratic(self._x, self.free, curvature, self.sizes[sample])
        self._wasted = 0
        return self._quadratic

    def predictors(self, at: Floats) -> Floats:
        eta = at.astype(self._store.dtype) @ self._x.T
        if self.problem.offset is not None:
            eta += self.problem.offset
        return eta

    def residuals(self, eta: Floats, samples: Ints) -> Floats:
        with np.errstate(all="ignore"):  # an overshoot may overflow; it is then shortened
            if eta.shape[1] < _LONG:
                return self.loss.residuals(eta, samples).astype(eta.dtype, copy=False)
            residuals = np.empty_like(eta)
            for fit, sample in enumerate(samples.tolist()):
                residuals[fit] = self.loss.residuals(eta[fit], sample)
            return residuals

    @property
    def _x(self) -> Floats:
        return self._store[:, : self.working.size]

    def _admit(self, wanted: Bools) -> bool:
        """Add these columns to the working ones, and say whether any was new."""
        wanted = wanted.copy()
        wanted[self.working] = False
        new, problem = np.flatnonzero(wanted), self.problem
        for place, column in enumerate((new - self.first).tolist(), start=self.working.size):
            values = 1 if column < 0 else problem.x[:, column] * (1 / problem.spread[column])
            self._store[:, place] = values
        if new.size:
            self.working, self._quadratic = np.append(self.working, new), None
        return bool(new.size)

    def _scores(self, residuals: Floats, samples: Ints) -> Floats:
        """In every column, working or not."""
        each = residuals.astype(np.float64, copy=False) @ self.problem.x / self.problem.spread
        intercept = residuals.sum(axis=1, dtype=np.float64)[:, None][:, : self.first]
        return np.hstack([intercept, each]) / self.sizes[samples, None]

    def _without_penalised_columns(self) -> Fits:
        """Raises `NoMaximum`, with a direction among the free columns, if those alone have none."""
        x, loss, offset = self._x.astype(np.float64), self.loss, self.problem.offset

        def objective(at: Floats) -> Point:
            eta = x @ at + (0 if offset is None else offset)
            curvature = information(x, loss.curvature(eta, 0))
            return Point(float(loss.value(eta)), loss.residuals(eta, 0) @ x, curvature)

        at = np.zeros(self.is_free.size)
        at[: self.first] = self.problem.intercept or 0
        if self.free:
            at[self.is_free] = maximise(objective, at[self.is_free], 1e-6)[0]
        return self.evaluated(at, EVERYONE)

    def _solve(
        self, start: Fits, guess: Fits, strengths: Floats, samples: Ints, tolerance: float
    ) -> tuple[Fits, Floats, Bools]:
        """The fits, their predictors, and which converged. Only `start` need be exact."""
        mix, total = self.problem.mix, self.is_free.size
        penalty = Penalty(mix * strengths[:, None], (1 - mix) * strengths[:, None])
        found = Fits(start.at.copy(), start.score.copy())
        eta, residuals = np.empty((2, samples.size, len(self._store)), self._store.dtype)
        left, converged = np.arange(samples.size), np.ones(samples.size, np.bool_)
        wanted = np.abs(guess.score / np.maximum(penalty.lasso, 1e-300)).max(axis=0) > 0.9
        while left.size:
            wanted[self.working] = True
            self._admit(wanted | (2 * wanted.sum() > total and total < len(self._store)))
            cells = np.ix_(left, self.working)
            steps = _Steps(
                self,
                Fits(found.at[cells], found.score[cells]),
                Fits(guess.at[cells], guess.score[cells]),
                penalty.take(left),
                samples[left],
                tolerance,
            )
            converged[left] = steps.run(left, eta, residuals)
            residuals[~converged] = 0
            if self.working.size < total:
                found.score[left] = self._scores(residuals[left], samples[left])
            found.at[cells], found.score[cells] = steps.best
            excess = np.abs(found.score) / np.maximum(penalty.lasso, 1e-300)
            excess[:, self.working] = 0
            left, guess = np.flatnonzero((excess > 1 + tolerance).any(axis=1)), found
            wanted = excess.max(axis=0) > 0.9
        return found, eta, converged

    def shared_quadratic(self, at: Floats, wasted: int) -> Quadratic:
        """The last one, until the steps lost to it have cost as much as a new one would."""
        rows, columns = self._x.shape
        side = min(rows, columns)
        self._wasted += wasted
        if self._quadratic is None or self._wasted > side / 4 + 6 * side**3 / (rows * columns):
            return self.quadratic(at.mean(axis=0))
        return self._quadratic


class _Steps:
    """Proximal Newton steps in the working columns, for several fits."""

    def __init__(
        self,
        solver: PathSolver,
        best: Fits,
        guess: Fits,
        penalty: Penalty,
        samples: Ints,
        tolerance: float,
    ) -> None:
        self.solver, self.best, self.guess = solver, best, guess
        self.penalty, self.samples, self.tolerance = penalty, samples, tolerance
        self.reach = np.ones((samples.size, 1))  # the share of its next step that a fit takes
        self.careful = np.zeros(samples.size, np.bool_)  # once a rough step has failed to gain

    def run(self, places: Ints, eta: Floats, residuals: Floats) -> Bools:
        """Which fits converge. Their predictors and residuals are put at their `places`."""
        solver, live = self.solver, np.arange(places.size)
        done = np.zeros(places.size, np.bool_)

        def advance(live: Ints, quadratic: Quadratic) -> Ints:
            trial = self._proposed(live, quadratic)
            predicted = solver.predictors(trial)
            left = solver.residuals(predicted, self.samples[live])
            with np.errstate(all="ignore"):
                score = left @ solver._x / solver.sizes[self.samples[live], None]
                taken, done[live] = self._judge(live, Fits(trial, score))
            kept = slice(None) if taken.all() else taken
            eta[places[live[kept]]], residuals[places[live[kept]]] = predicted[kept], left[kept]
            return live[~done[live]]

        for step in range(_SHARED_STEPS):
            wasted = live.size * (step > 1)
            live = advance(live, solver.shared_quadratic(self.guess.at[live], wasted))
            if not live.size:
                return done
        for fit in live.tolist():
            self.reach[fit] = 1
            for step in range(_OWN_STEPS):
                if step % 2 == 0:
                    own = solver.quadratic(self.best.at[fit], int(self.samples[fit]))
                if not advance(np.array([fit]), own).size:
                    break
            else:
                break  # the later fits have weaker penalties still
        return done

    def _unmet(self, fits: Fits, penalty: Penalty) -> tuple[Floats, Floats]:
        """How far each optimality condition is from holding, and how far each fit's may be."""
        free = self.solver.free
        unmet, at = fits.score.copy(), fits.at[:, free:]
        unmet[:, free:] = penalty.unmet(at, fits.score[:, free:])
        slope = penalty.lasso[:, 0] + penalty.ridge[:, 0] * np.abs(at).max(axis=1, initial=0)
        return unmet, np.maximum(self.tolerance * slope, self.solver.noise)

    def _proposed(self, live: Ints, quadratic: Quadratic) -> Floats:
        guess, penalty, reach = self.guess.take(live), self.penalty.take(live), self.reach[live]
        unmet, allowed = self._unmet(guess, penalty)
        within = np.maximum(0.5 * allowed, 0.02 * np.abs(unmet).max(axis=1))
        within = np.where(self.careful[live], 0.2 * allowed, within)
        end = quadratic.maximum(*guess, penalty, within)
        return end if reach.min() == 1 else reach * end + (1 - reach) * self.best.at[live]

    def _judge(self, live: Ints, trial: Fits) -> tuple[Bools, Bools]:
        """Which steps are taken, and which end their fit. Scores at both ends tell the gain."""
        best, penalty, free = self.best.take(live), self.penalty.take(live), self.solver.free
        unmet, allowed = self._unmet(trial, penalty)
        done, step = np.abs(unmet).max(axis=1) <= allowed, trial.at - best.at
        bend = np.einsum("ij,ij->i", best.score - trial.score, step)
        linear = np.einsum("ij,ij->i", best.score, step)
        linear -= penalty.rise(best.at[:, free:], trial.at[:, free:])
        rounding = self.solver.noise * np.abs(step).max(axis=1)
        taken = done | (np.abs(bend) <= 1.8 * linear + rounding)
        self.careful[live] |= ~taken
        trial.at[~taken], trial.score[~taken] = best.at[~taken], best.score[~taken]
        # The next step starts from the best point on the line of this one.
        bend += penalty.ridge[:, 0] * np.einsum("ij,ij->i", step[:, free:], step[:, free:])
        further = np.einsum("ij,ij->i", unmet, step) / bend
        further = np.where(taken & (bend > 0), np.clip(further, -0.5, 2), 0)
        self.guess.at[live], self.guess.score[live] = trial.beyond(best, further[:, None])
        self.best.at[live], self.best.score[live] = trial
        change = np.where(taken, 3, np.where(linear > 0, 0.5, 1))  # only an overshoot is shortened
        self.reach[live] = np.minimum(self.reach[live] * change[:, None], 1)
        return taken, done
