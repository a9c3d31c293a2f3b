"""Cox's partial likelihood, with weights, late entry, strata and either rule for ties.

With Efron's rule, the l-th of d tied events has the denominator S - (l/d) E, where S and E sum
weight × exp(xβ) over the risk set and over the tied events. Each counts for the events' mean
weight, as in R's coxph. With Breslow's rule every denominator is S.

Sources: Efron (1977), JASA 72:557-565; Therneau and Grambsch (2000), Modeling Survival Data.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from riskwise.errors import Undefined
from riskwise.inference.arrays import (
    BLOCK,
    Bools,
    Floats,
    Ints,
    linear,
    sum_by,
    sum_over_blocks,
    weighted_products,
)
from riskwise.solvers.conditional import invert
from riskwise.solvers.newton import Objective, Point, maximise
from riskwise.solvers.risk_sets import Lingering, RiskSets, risk_sets
from riskwise.solvers.secant import approach

_PILOT = 40_000  # rows in the subsample that gives a large fit its start
_MANY_CELLS, _MANY_COLUMNS = 20_000, 6  # from which a score costs far less than the information


class SetSums(NamedTuple):
    """For each risk set, sums over its events' denominators D, with f = l/d and mean weight w."""

    jump: Floats  # Σ w/D: the rise in the cumulative hazard at x = 0
    jump_tied: Floats  # Σ w f/D: the part of it that the tied events themselves escape
    square: Floats  # Σ w/D²: the jump's variance at known coefficients
    square_tied: Floats  # Σ w f/D²
    square_tied_twice: Floats  # Σ w f²/D²
    x_at_risk: Floats  # Σ weight × exp(xβ) x over the set
    x_tied: Floats  # and over its events

    def weighted_mean(self) -> Floats:
        """The mean of x in each set, times the weight of its events."""
        return self.jump[:, None] * self.x_at_risk - self.jump_tied[:, None] * self.x_tied

    def drift(self) -> Floats:
        """Minus each jump's derivative in the coefficients."""
        return self.square[:, None] * self.x_at_risk - self.square_tied[:, None] * self.x_tied

    def after(self, step: Floats) -> "SetSums":
        """With the jumps moved by a last, small step in the coefficients."""
        fall = self.square * (self.x_at_risk @ step) - self.square_tied * (self.x_tied @ step)
        return self._replace(jump=self.jump - fall)

    def drift_tied(self) -> Floats:
        at_risk, tied = self.square_tied[:, None], self.square_tied_twice[:, None]
        return at_risk * self.x_at_risk - tied * self.x_tied

    def mean_products(self, factor: Floats | float = 1.0) -> Floats:
        """Σ factor × w × x̄ x̄' over all events."""
        at_risk, tied = self.x_at_risk, self.x_tied
        products = (at_risk.T * (factor * self.square)) @ at_risk
        if not self.square_tied.any():
            return products
        mixed = (tied.T * (factor * self.square_tied)) @ at_risk
        return products - mixed - mixed.T + (tied.T * (factor * self.square_tied_twice)) @ tied


@dataclass(frozen=True, eq=False)
class CoxFit:
    coefficients: Floats
    covariance: Floats  # model-based
    log_likelihood: float
    sets: RiskSets
    sums: SetSums
    event_weight: Floats  # of each set's events together
    x: Floats
    weight: Floats
    risk: Floats  # weight × exp(offset + xβ)

    def score_residuals(self, factor: Floats | None = None) -> Floats:
        """n × p: the derivative in each row's log weight of Σ `factor` × each set's score."""
        sets, sums = self.sets, self.sums
        g = np.ones(sets.size) if factor is None else factor
        mean = sums.weighted_mean() / self.event_weight[:, None]
        residuals = sets.spread(g[:, None] * sums.drift(), -g[:, None] * sums.drift_tied())
        residuals -= self.x * sets.spread(g * sums.jump, -g * sums.jump_tied)[:, None]
        residuals *= self.risk[:, None]
        events, own = self.events()
        residuals[events] += (self.weight[events] * g[own])[:, None] * (self.x[events] - mean[own])
        return residuals

    def influence(self) -> Floats:
        """n × p: the derivative of the coefficients in each row's log weight."""
        return self.score_residuals() @ self.covariance

    def jump_influence(self, contrast: Floats) -> Floats:
        """Each row's influence on `contrast` @ jumps, with the coefficients held fixed."""
        sums = self.sums
        influence = self.sets.spread(-contrast * sums.square, contrast * sums.square_tied)
        influence *= self.risk
        events, own = self.events()
        influence[events] += self.weight[events] * (contrast * sums.jump / self.event_weight)[own]
        return influence

    def events(self) -> tuple[Ints, Ints]:
        """The rows with an event, and the set in which each has it."""
        rows = np.flatnonzero(self.sets.bin > self.sets.size)
        return rows, self.sets.bin[rows] - (self.sets.size + 1)


def fit_cox(
    x: Floats, time: Floats, event: Bools, weight: Floats, *, at: Floats | None = None, **more: Any
) -> CoxFit:
    """The maximum of `partial_likelihood`; or the fit with the coefficients held `at`."""
    return partial_likelihood(x, time, event, weight, **more).fit(at)


def partial_likelihood(
    x: Floats,
    time: Floats,
    event: Bools,
    weight: Floats,
    *,
    entry: Floats | None = None,
    stratum: Ints | None = None,
    offset: Floats | None = None,
    ties: str = "efron",
    count: Floats | None = None,
    lingering: Lingering | None = None,
    ridge: float = 0.0,
    sets: RiskSets | None = None,
) -> "PartialLikelihood":
    """The columns of `x` must be centred, on a scale near 1.

    `count` is the whole number of people in each row, and is already part of `weight`. It makes
    Efron's rule treat them as tied. With `ridge`, the objective loses `ridge` × Σβ²/2.
    `sets` are those of an earlier call on the same rows.
    """
    event = event & (weight > 0)
    if not event.any():
        raise Undefined("there are no events")
    sets = sets or risk_sets(time, event, entry=entry, stratum=stratum, lingering=lingering)
    likelihood = PartialLikelihood(np.asfortranarray(x), sets, weight, offset, ties, count, ridge)
    if x.size and time.size >= 4 * _PILOT:
        rows = slice(None, None, time.size // _PILOT)

        def part(values: Any) -> Any:
            return None if values is None else np.asfortranarray(values[rows])

        likelihood.pilot = lambda: fit_cox(
            *map(part, (x, time, event, weight)),
            entry=part(entry),
            stratum=part(stratum),
            offset=part(offset),
            ties=ties,
            ridge=ridge,
            lingering=lingering and lingering._replace(row=lingering.row[rows]),
        )
    return likelihood


class PartialLikelihood(Objective):
    pilot: Callable[[], CoxFit] | None = None  # the fit to a subsample, where rows are many

    def __init__(
        self,
        x: Floats,
        sets: RiskSets,
        weight: Floats,
        offset: Floats | None,
        ties: str,
        count: Floats | None,
        ridge: float = 0.0,
    ) -> None:
        self.ridge, self.count = ridge, count
        self.x, self.sets, self.weight, self.offset = x, sets, weight, offset
        events = np.flatnonzero(is_event := sets.bin > sets.size)
        own = sets.bin[events] - (sets.size + 1)
        self.event_weight = sum_by(own, weight[events], sets.size)
        self.x_events = (weight * is_event) @ x
        self.offset_events = 0.0 if offset is None else weight[events] @ offset[events]
        self.risk, self._block = np.empty(weight.size), max(BLOCK, 8 * sets.size)

        # One term for each denominator: under Breslow's rule a set has only one.
        terms = np.ones(sets.size, np.intp)
        if ties == "efron":
            tied = np.bincount(own, None if count is None else count[events])
            terms = np.maximum(np.rint(tied), 1).astype(np.intp)
        self.terms, self.first_term = terms, np.cumsum(terms) - terms
        self.set_of = own = np.arange(sets.size).repeat(terms)
        self.fraction = (np.arange(own.size) - self.first_term.take(own)) / terms.take(own)
        self.term_weight = (self.event_weight / terms).take(own)

    def __call__(self, beta: Floats) -> Point:
        at_risk, tied = self._totals(beta, self.x)
        f, denominator = self.fraction, self._denominators(at_risk, tied)
        jump = self.term_weight / denominator
        square = jump / denominator
        a, b, c, d, e = map(self._by_set, (jump, jump * f, square, square * f, square * f * f))
        self.sums = sums = SetSums(a, b, c, d, e, at_risk[:, 1:], tied[:, 1:])
        self.summed_at = beta

        value = self.x_events @ beta + self.offset_events - self.term_weight @ np.log(denominator)
        score = self.x_events - sums.jump @ sums.x_at_risk + sums.jump_tied @ sums.x_tied
        hazard, x = self.sets.spreader(sums.jump, -sums.jump_tied), self.x
        information = sum_over_blocks(
            lambda rows: (x[rows].T * (self.risk[rows] * hazard(rows))) @ x[rows], len(x)
        )
        information -= sums.mean_products()
        information += self.ridge * np.eye(beta.size)
        value -= self.ridge * (beta @ beta) / 2
        return Point(float(value), score - self.ridge * beta, information)

    def score(self, beta: Floats) -> Floats:
        """The gradient alone, as X'(observed - expected), which needs no sums of x by set."""
        expected = self._expected(beta)
        total = sum_over_blocks(
            lambda rows: expected(rows) @ self.x[rows], len(self.x), self._block
        )
        return self.x_events - total - self.ridge * beta

    def _expected(self, beta: Floats) -> Callable[[slice], Floats]:
        jump = self.term_weight / self._denominators(*self._totals(beta, self.x[:, :0]))
        hazard = self.sets.spreader(self._by_set(jump), -self._by_set(jump * self.fraction))
        return lambda rows: hazard(rows) * self.risk[rows]

    def firth_score(self, at: Floats, root: Floats) -> Floats:
        """Half the sum over events of the risk set's covariance of x with |z - z̄|², z = x root."""
        z, f = self.x @ root, self.fraction[:, None]
        length = np.square(z).sum(axis=1)
        totals = self.sets.totals(self.risk[:, None] * np.c_[np.ones(len(z)), length, z])
        at_risk, tied = (total.repeat(self.terms, axis=0) for total in totals)
        means = at_risk - f * tied
        jump = self.term_weight / means[:, 0]
        means /= means[:, :1].copy()
        means[:, 1] -= 2 * np.square(means[:, 2:]).sum(axis=1)
        means *= jump[:, None]
        sums = self.sets.spread(self._by_set(means), -self._by_set(f * means))
        about = length * sums[:, 0] - sums[:, 1] - 2 * (z * sums[:, 2:]).sum(axis=1)
        return (self.risk * about) @ self.x / 2

    def _totals(self, beta: Floats, columns: Floats) -> tuple[Floats, Floats]:
        """Over each set and over its events: the sum of `risk`, then of `risk` × each column."""
        sets = self.sets

        def filed(rows: slice) -> Floats:
            r = linear(self.x[rows], beta)
            if self.offset is not None:
                r += self.offset[rows]
            r = np.exp(r, out=self.risk[rows])
            r *= self.weight[rows]
            products = (sets.file(r * column, rows) for column in columns[rows].T)
            return np.array([sets.file(r, rows), *products])

        return sets.gather(sum_over_blocks(filed, self.risk.size, self._block).T)

    def _denominators(self, at_risk: Floats, tied: Floats) -> Floats:
        return at_risk[:, 0].take(self.set_of) - self.fraction * tied[:, 0].take(self.set_of)

    def _by_set(self, terms: Floats) -> Floats:
        return terms if len(terms) == self.sets.size else sum_by(self.set_of, terms, self.sets.size)

    def scores(self, at: Floats, point: Point) -> Floats:
        return self.fit_at(at, point).score_residuals()

    def maximum(self) -> tuple[Floats, Point]:
        if self.pilot or (self.x.size >= _MANY_CELLS and self.x.shape[1] >= _MANY_COLUMNS):
            tolerance = 5e-5 if self.pilot else 1e-7
            with suppress(Undefined):  # a rare category may separate in the subsample alone
                near = approach(self.score, *self._rough(), tolerance / 4)
                if near is not None:
                    return maximise(self, near, tolerance)
        return super().maximum()

    def _rough(self) -> tuple[Floats, Floats]:
        """A start and its covariance: a subsample's; or zero, taking each set's mean x as zero."""
        if self.pilot:
            pilot = self.pilot()
            share = pilot.event_weight.sum() / self.event_weight.sum()
            return pilot.coefficients, share * pilot.covariance
        zero = self.start()
        information = weighted_products(self.x, self._expected(zero)(slice(None)))
        return zero, self.invert(information + self.ridge * np.eye(zero.size))

    def invert(self, information: Floats) -> Floats:
        return invert(information, self.event_weight.sum())

    def fit(self, at: Floats | None = None) -> CoxFit:
        """At the maximum, or at given coefficients. Raises `NoMaximum` if one is infinite."""
        return self.fit_at(*self.maximum()) if at is None else self.fit_at(at, self(at))

    def fit_at(self, beta: Floats, point: Point) -> CoxFit:
        """The fit, once `point` has been evaluated at `beta`."""
        return CoxFit(
            coefficients=beta,
            covariance=self.invert(point.information),
            log_likelihood=float(point.value),
            sets=self.sets,
            sums=self.sums.after(beta - self.summed_at) if self.pilot else self.sums,
            event_weight=self.event_weight,
            x=self.x,
            weight=self.weight,
            risk=self.risk,
        )
