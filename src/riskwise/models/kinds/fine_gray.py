"""Proportional hazards for the subdistribution: risk = 1 - exp(-H₀(t) exp(xβ)).

This is Cox's likelihood with those who had a competing event at T kept in the risk set, with
weight G(t-)/G(T-), where G is the Kaplan-Meier curve of censoring. Variances come from the exact
influence of each row, which includes its part in estimating G.

Source: Fine and Gray (1999), JASA 94:496-509.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from riskwise.errors import DataError
from riskwise.inference.arrays import Floats, Ints, sum_by, tail_sums
from riskwise.inference.cox import CoxFit, fit_cox
from riskwise.inference.risk_sets import Lingering, risk_sets
from riskwise.inputs.cohort import Cohort
from riskwise.models.base import CASE_COHORT, SAMPLED, Fit, Fittable, Spec, labels_of
from riskwise.models.hazards.baseline import MOST_CELLS
from riskwise.models.hazards.cox_cause import CauseFit
from riskwise.models.hazards.proportional import ProportionalModel
from riskwise.models.predictor import naming_columns, regressors
from riskwise.outcomes.censoring import KaplanMeierCensoring
from riskwise.outcomes.events import CAUSE
from riskwise.outcomes.timeline import COMPETING, KINDS, Timeline

_BLOCK = 2048  # rows at a time, so that their influence stays in the cache


@dataclass(frozen=True, eq=False, kw_only=True)
class FineGrayModel(ProportionalModel, Fittable):
    title = "Fine-Gray subdistribution hazards"
    citation = "Fine and Gray 1999"
    needs = frozenset({"formula", "time"})
    supports = SAMPLED | CASE_COHORT | {"horizon", "ties", "censoring", "exact", "offset()"}

    @classmethod
    def fit(cls, cohort: Cohort, spec: Spec, *, quick: bool = False) -> Fit:
        time, status, design = cohort.events.time, cohort.events.status, cohort.design
        assert time is not None
        if spec.censoring.terms:
            raise DataError("--model fine-gray takes only --censoring 1.")
        columns = regressors(spec.formula, cohort)
        timeline = Timeline.until(float(time.max()), time, status)
        censoring = KaplanMeierCensoring(timeline, design.weight)
        with naming_columns(columns.encoding.names):
            found = fit_cox(
                columns.x,
                time,
                status == CAUSE,
                design.weight,
                offset=columns.offset,
                ties=spec.options.get("ties", "efron"),
                count=design.count,
                lingering=_lingering(censoring),
            )
        hazard = CauseFit(cohort, columns, None, found, found).hazard(0 if quick else MOST_CELLS)

        def model(covariance: Floats) -> FineGrayModel:
            causes = cohort.events.causes
            return cls(clock="study", causes=causes, hazards=(hazard,), covariance=covariance)

        if quick:
            return Fit(model=model(np.zeros((0, 0))))

        size, cell = columns.scale.size, hazard.baselines[0].cell_of(found.sets.times)
        covariance = design.covariance_by_blocks(row_influence(found, censoring, cell), _BLOCK)
        solved = np.eye(len(covariance))
        solved[:size, :size] = found.covariance / columns.scale
        covariance = solved.T @ covariance @ solved
        return Fit(
            model=model(covariance),
            labels=labels_of(columns.encoding),
            coefficients=hazard.predictor.coefficients,
            covariance=covariance[:size, :size],
            ratio="subdistribution_hazard_ratio",
        )


def row_influence(
    fit: CoxFit, censoring: KaplanMeierCensoring, cell: Ints
) -> Callable[[slice], Floats]:
    """Rows' influence on the score, then on the baseline's rise in each `cell` of event times.

    Both are at fixed coefficients. But for one term in x, a row's influence is its weight times
    one table and its risk times another, with a line for each distinct time and kind of outcome.
    """
    timeline, sums = censoring.timeline, fit.sums
    occupied = np.bincount(timeline.cell) > 0
    line = (np.cumsum(occupied) - 1)[timeline.cell]
    lines = Timeline(timeline.times, np.flatnonzero(occupied))
    pooled = KaplanMeierCensoring(lines, sum_by(line, fit.weight, 0))
    event = lines.kind == CAUSE
    sets = risk_sets(lines.times[lines.slot], event, lingering=_lingering(pooled))

    member = cell[:, None] == np.arange(cell[-1] + 1)
    at_risk = np.hstack([sums.drift(), -sums.square[:, None] * member])
    at_event = np.hstack([-sums.drift_tied(), sums.square_tied[:, None] * member])
    per_risk, hazard = sets.spread(at_risk, at_event), sets.spread(sums.jump, -sums.jump_tied)
    per_weight = np.empty_like(per_risk)
    for column, slopes in enumerate(_censoring_slopes(fit, timeline, at_risk, pooled).T):
        per_weight[:, column] = pooled.share_through(slopes) / pooled.weight
    own = np.hstack([-sums.weighted_mean(), sums.jump[:, None] * member])
    per_weight[event] += own / fit.event_weight[:, None]

    def influence(rows: slice) -> Floats:
        at, weight, risk = line[rows], fit.weight[rows], fit.risk[rows]
        total = per_weight.take(at, axis=0) * weight[:, None]
        total += per_risk.take(at, axis=0) * risk[:, None]
        residual = weight * event[at] - risk * hazard[at]
        total[:, : fit.x.shape[1]] += fit.x[rows] * residual[:, None]
        return total

    return influence


def _lingering(censoring: KaplanMeierCensoring) -> Lingering:
    timeline = censoring.timeline
    return Lingering(
        row=censoring.inverse * (timeline.kind == COMPETING),
        at=lambda times: censoring.uncensored_before[np.searchsorted(timeline.times, times)],
    )


def _censoring_slopes(
    fit: CoxFit, timeline: Timeline, at_risk: Floats, censoring: KaplanMeierCensoring
) -> Floats:
    """The derivatives in each slot's censoring hazard.

    Censoring at u thins those who had a competing event by u, in every risk set after u.
    """
    rows = np.flatnonzero(timeline.kind == COMPETING)
    slot, slots = timeline.cell[rows] // KINDS, timeline.times.size
    risk = fit.risk[rows] / censoring.uncensored_before[slot]
    set_slot = np.searchsorted(timeline.times, fit.sets.times)

    def after(values: Floats) -> Floats:
        table = np.zeros((slots + 1, values.shape[1]))
        table[set_slot] = values * censoring.uncensored_before[set_slot, None]
        return tail_sums(table)[1:]

    slopes = -np.cumsum(sum_by(slot, risk, slots))[:, None] * after(at_risk)
    jumps = after(fit.sums.jump[:, None])[:, 0]
    for column, x in enumerate(fit.x.T):
        slopes[:, column] += np.cumsum(sum_by(slot, risk * x[rows], slots)) * jumps
    return slopes
