"""Censoring that depends on covariates through a Cox model. See `censoring` for the conventions."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike

from riskwise.inference.arrays import BLOCK, Bools, Floats, Ints, blocks, sum_by, tail_sums
from riskwise.inference.design import Design
from riskwise.inference.precision import dot, for_errors, precision_for_errors
from riskwise.outcomes.censoring import accumulated, lost_by_slot
from riskwise.outcomes.events import CAUSE, CENSORED
from riskwise.outcomes.timeline import KINDS, Timeline, by_slot, later, ratio
from riskwise.runtime.lazy import lazy
from riskwise.solvers.cox import fit_cox

# A stretch of follow-up ends once it has lost this share of those at risk, or of the cases.
_STRETCH_OF_PEOPLE, _STRETCH_OF_CASES = 0.2, 0.125
_MANY_SLOTS = 20_000  # from which errors are worked out on runs of slots
_RUN = 2.5e-4  # the share of those at risk who leave in one


class _Period:
    """The fit in some consecutive slots. Its arrays run over those slots, along their last axis.

    The baseline is Efron's for finely divided ties, which is Kaplan-Meier's when β = 0.
    """

    def __init__(
        self,
        timeline: Timeline,
        design: Design,
        x: Floats,
        slots: slice,
        ridge: float,
        at: Floats | None = None,
    ) -> None:
        self.timeline, self.weight, self.slots = timeline, design.weight, slots
        count = lost_by_slot(timeline.tabulate(design.weight))
        count[: slots.start] = count[slots.stop :] = 0
        censors = np.zeros((count.size, KINDS), dtype=bool)
        censors[:, CENSORED] = count > 0
        is_set = np.sign(count)
        sets_joined = timeline.spread(accumulated(is_set, is_set))
        event = censors.ravel().take(timeline.cell)
        fit = fit_cox(x, sets_joined, event, design.weight, count=design.count, ridge=ridge, at=at)
        self.coefficients, self.covariance, self.sums = fit.coefficients, fit.covariance, fit.sums
        self.count = count[slots]

    def weigh(self, relative: Floats) -> Floats:
        """Find the baseline from the rows' relative hazards, and return their cumulative ones."""
        table = self.timeline.tabulate(self.weight * relative)
        lost, self.staying = lost_by_slot(table)[self.slots], later(table)[self.slots]
        mean_inverse, log_drop = ratio(self.count, lost), np.log1p(ratio(lost, self.staying))
        self.baseline = mean_inverse * log_drop  # the hazard in each slot, at x = 0
        # Its derivatives in a row's weight: per unit of relative hazard if the row outlives the
        # slot; and if it is lost there, per unit of that and per person.
        exposed, self.if_counted = ratio(mean_inverse, lost + self.staying), ratio(log_drop, lost)
        self.if_staying = exposed - ratio(mean_inverse, self.staying)
        self.if_lost = exposed - self.if_counted * mean_inverse
        return relative * self.by_row(self.baseline, 0 * self.baseline)

    def by_row(self, while_followed: Floats, when_lost: Floats) -> Floats:
        """Each row's sum of the first over the slots that it outlived, and the second if lost."""
        whole = np.zeros((2, self.timeline.times.size))
        whole[:, self.slots] = while_followed, when_lost
        return self.timeline.spread(accumulated(*whole))

    def residual(self, relative: Floats) -> Floats:
        """Each row's observed less expected censoring."""
        jump, tied = self._by_slot(self.sums.jump), self._by_slot(self.sums.jump_tied)
        lost = self.by_row(0 * jump, np.sign(self.count))
        return lost - relative * self.by_row(jump, jump - tied)

    @lazy
    def scores(self) -> tuple[Floats, Floats, Floats]:
        """A row's score beyond x × `residual`, in the same three parts as the baseline's slopes."""
        drift, tied = self._by_slot(self.sums.drift()), self._by_slot(self.sums.drift_tied())
        mean = self._by_slot(self.sums.weighted_mean()) * ratio(1.0, self.count)
        return drift, drift - tied, -mean

    @lazy
    def baseline_slopes(self) -> Floats:
        """The derivatives of `baseline` in the coefficients."""
        at_risk, tied = self._by_slot(self.sums.x_at_risk), self._by_slot(self.sums.x_tied)
        return self.if_staying * (at_risk - tied) + self.if_lost * tied

    def _by_slot(self, by_set: Floats) -> Floats:
        values = np.zeros((*by_set.shape[1:], self.count.size))
        values[..., np.flatnonzero(self.count)] = by_set.T
        return values


class CoxCensoring:
    """Censoring whose hazard is proportional to exp(xβ), fitted up to the horizon.

    β may differ between periods, which begin at the slots in `starts`. `ridge` is as in `fit_cox`.

    The weights are exact. Where slots are many, errors are those of the same model with the slots
    in short runs, which are within 0.1% of its own.
    """

    def __init__(
        self,
        timeline: Timeline,
        design: Design,
        x: Floats,
        *,
        starts: Sequence[int] = (0,),
        ridge: float = 0.0,
    ) -> None:
        x, edges = np.asfortranarray(x), [*starts, timeline.times.size]
        self.periods = [
            _Period(timeline, design, x, slice(*ends), ridge) for ends in pairwise(edges)
        ]
        self.coefficients = np.array([period.coefficients for period in self.periods])
        hazard = self._hazards(x)
        self.inverse = np.exp(np.minimum(hazard.sum(axis=0), 700))
        self.inverse *= ~timeline.lost
        self._baselines = [(period.baseline, period.slots) for period in self.periods]

        if timeline.times.size >= _MANY_SLOTS:
            del hazard
            begins = _short_runs(timeline.tabulate(design.weight), starts)
            timeline, runs = timeline.merged(begins), np.append(0, np.cumsum(begins))[edges]
            self.periods = [
                _Period(timeline, design, x, slice(*ends), ridge, at)
                for ends, at in zip(pairwise(runs), self.coefficients, strict=True)
            ]
            hazard = self._hazards(x)
        self.timeline = timeline
        self.weight, self.x, self.hazard = map(for_errors, (design.weight, x, hazard))

    def _hazards(self, x: Floats) -> Floats:
        """Periods × rows: the cumulative hazards, which also gives each period its baseline."""
        hazard = _relative(self.coefficients, x)
        for period, row in zip(self.periods, hazard, strict=True):
            row[:] = period.weigh(row)
        return hazard

    def weighted_hazard(self, by_slot: Floats) -> Floats:
        """Each row's hazard, were it followed throughout, summed over slots with these weights."""
        baselines = np.array([baseline @ by_slot[slots] for baseline, slots in self._baselines])
        return baselines @ _relative(self.coefficients, self.x)

    def share(self, influence: Floats) -> Floats:
        own, outlived, residual = self._exposures
        size, precision = self.timeline.times.size, precision_for_errors(own.size)
        influence = influence.astype(precision, copy=False)
        table = self.timeline.tabulate(influence * own)
        ending, beyond = by_slot(table), np.append(dot(outlived, influence), 0.0)
        gradients = sum(
            (self.hazard[:, None, rows] * influence[rows]) @ self.x[rows]
            for rows in blocks(own.size, 4 * BLOCK)
        )
        # For each period: how far its coefficients move, and then what a row's exits add.
        moves, passed = np.empty_like(self.coefficients), np.empty(len(self.periods))
        per_relative, per_person = np.empty((size, KINDS)), np.zeros((size, KINDS))
        for place, period in enumerate(self.periods):
            slots = period.slots
            slopes = np.append(tail_sums(ending[slots][1:]), 0.0) + beyond[place]
            gradient = np.asarray(gradients)[place, 0] + period.baseline_slopes @ slopes
            moves[place] = period.covariance @ gradient
            staying, lost, counted = (moves[place] @ part for part in period.scores)
            so_far = _before(staying + slopes * period.if_staying)
            per_relative[slots], passed[place] = so_far[:-1, None], so_far[-1]
            per_relative[slots, CENSORED] += lost + slopes * period.if_lost
            per_person[slots, CENSORED] = counted + slopes * period.if_counted

        moves, passed = moves.astype(precision), passed.astype(precision)
        share = self.timeline.spread(per_relative.astype(precision))
        if_lost = self.timeline.spread(per_person.astype(precision))
        for rows in blocks(own.size, 4 * BLOCK):
            part, moved = share[rows], moves @ self.x[rows].T
            part *= own[rows]
            part += if_lost[rows]
            part += passed[:-1] @ outlived[:, rows]
            moved *= residual[:, rows]
            part += moved.sum(axis=0)
            part *= self.weight[rows]
        return share

    def factors(self, rows: slice) -> tuple[Floats, Floats]:
        """Two matrices, terms × rows, such that `share(u)` is nearly weight × first' (second u).

        That is exact in the coefficients. An estimate's sensitivity to the baseline is taken as
        constant within each of a few stretches of time, which errs only to second order.
        """
        slot, x = self.timeline.cell[rows] // KINDS, self.x[rows].T
        all_lost = np.flatnonzero(self.timeline.lost[rows])
        first, second = list[Floats](), list[Floats]()
        relatives = _relative(self.coefficients, x.T).clip(max=1e30).astype(x.dtype)
        residuals = self._exposures[2][:, rows]
        for place, (period, stretches) in enumerate(
            zip(self.periods, self._stretches, strict=True)
        ):
            relative, local = relatives[place], slot - period.slots.start
            lost = all_lost[(local[all_lost] >= 0) & (local[all_lost] < period.count.size)]
            when, own = local[lost], relative[lost]
            reached = stretches.so_far.take(local, axis=1, mode="clip")

            exposure = np.clip(reached[0], stretches.bounds[:-1], stretches.bounds[1:])
            exposure -= stretches.bounds[:-1]
            exposure *= relative
            martingale = -exposure
            jumps = own * period.if_lost[when] + period.if_counted[when]
            martingale[stretches.of_slot[when], lost] += jumps * period.staying[when]
            exposure *= stretches.precision

            score, gradient = np.split(reached[1:] * relative, 2)
            score += x * residuals[place]
            score[:, lost] += own * period.scores[1][:, when] + period.scores[2][:, when]
            gradient += x * self.hazard[place, rows]
            first += martingale, score
            second += exposure, period.covariance.astype(x.dtype) @ gradient
        return np.vstack(first, dtype=np.float64), np.vstack(second, dtype=np.float64)

    @lazy
    def _stretches(self) -> list["_Stretches"]:
        table = self.timeline.tabulate(self.weight)
        cases, at_risk = _before(table[:, CAUSE]), tail_sums(by_slot(table)) + 1e-300
        progress = cases[:-1] / (cases[-1] or 1) / _STRETCH_OF_CASES
        progress -= np.log(at_risk) / _STRETCH_OF_PEOPLE
        return [_Stretches(period, progress[period.slots], self.x.dtype) for period in self.periods]

    @lazy
    def _exposures(self) -> tuple[Floats, Floats, Floats]:
        """Each row's relative hazard in the period of its exit; that in each period but the last,
        or 0 if it did not outlive the period; and its residual in each period.
        """
        relative, cell = _relative(self.coefficients, self.x), self.timeline.cell
        residual = np.array([p.residual(r) for p, r in zip(self.periods, relative, strict=True)])
        own, outlived = relative[-1], relative[:-1]
        for period, row in zip(self.periods[-2::-1], outlived[::-1], strict=True):
            ended = cell < period.slots.stop * KINDS
            own[:] = np.where(ended, row, own)
            row *= ~ended
        return for_errors(own), for_errors(outlived), for_errors(residual)


def _short_runs(table: Floats, starts: Sequence[int]) -> Bools:
    """The slots that begin a run. Each period does, and so does the horizon."""
    progress = np.log(tail_sums(by_slot(table)) + 1e-300) / _RUN
    begins = np.diff(np.floor(progress), prepend=np.inf) < 0
    begins[[*starts, -1]] = True
    return begins


def _relative(coefficients: Floats, x: Floats) -> Floats:
    linear = coefficients @ x.T
    return np.exp(linear, out=linear)


class _Stretches:
    """A period's slots in runs, with a new one wherever `progress` passes a whole number."""

    def __init__(self, period: _Period, progress: Floats, dtype: DTypeLike) -> None:
        begins = np.diff(np.floor(progress - progress[0]), prepend=-1) > 0
        self.of_slot: Ints = np.cumsum(begins) - 1
        drop = -period.if_staying * period.staying
        by_time = np.vstack([drop, period.scores[0], period.baseline_slopes])
        self.so_far = _before(by_time).astype(dtype)
        self.bounds = self.so_far[0, np.flatnonzero(np.append(begins, True)), None]
        expected = sum_by(self.of_slot, drop * period.staying, 0)
        self.precision = ratio(1.0, expected)[:, None].astype(dtype)


def _before(values: Floats) -> Floats:
    """Along the last axis, the sum of those before each, and then of all."""
    sums = np.zeros((*values.shape[:-1], values.shape[-1] + 1))
    np.cumsum(values, axis=-1, out=sums[..., 1:])
    return sums
