"""The statistics behind the figures, whose number does not grow with the number of people."""

from dataclasses import replace
from functools import partial

import numpy as np

from riskwise.errors import Undefined
from riskwise.inference.arrays import Floats, edges_passed, sum_by
from riskwise.inference.intervals import PROPORTION
from riskwise.inference.links import logit
from riskwise.inference.policy import Known, Omission, Statistic, Statistics, attempt
from riskwise.measures.discrimination import sensitivity_at_fpr
from riskwise.measures.smooth_calibration import fit_curve
from riskwise.measures.subjects import Scored
from riskwise.outcomes.totals import pooled
from riskwise.validation.estimates import at_cuts
from riskwise.validation.plan import Plan
from riskwise.validation.predictions import Sample, gathered

_ROC_RATES = (0.005, 0.01, 0.02, 0.035, *(step / 40 for step in range(2, 40)), 0.99)
_ROC_RISKS = 200  # distinct risks are cut to this many where that lets rows be pooled


def risk_grid(sample: Sample, points: int, reaching: float) -> Floats:
    """About so many round, even steps from 0 to past nearly everyone's risk and `reaching`."""
    highest = (sample.scored(risk).quantiles(0.995) for risk in sample.risks.values())
    top = min(max(*map(float, highest), 1.2 * reaching, 1e-6), 1.0)
    steps = np.array([1, 2, 2.5, 5, 10]) * 10 ** np.floor(np.log10(top / points))
    step = steps[np.argmin(np.abs(np.log(steps * points / top)))]
    return np.round(step * np.arange(np.ceil(top / step - 1e-9) + 1), 12)


def decision_curve(plan: Plan, sample: Sample) -> Statistics:
    return at_cuts(plan, replace(sample, outcome=sample.outcome.coarsened()))


def roc_curve(sample: Sample) -> Statistics:
    outcome = sample.outcome.coarsened()

    def of_model(model: str) -> Statistics:
        risk = sample.comparable[model]
        scored = replace(sample, outcome=outcome).scored(risk)
        if risk.size > 100 * _ROC_RISKS:
            tops = scored.quantiles(np.arange(1, _ROC_RISKS) / _ROC_RISKS)
            level = edges_passed(np.nextafter(tops, np.inf), risk)
            few, level = pooled(outcome, level, _ROC_RISKS)
            scored = Scored(level.astype(np.float64), few)
        for rate in _ROC_RATES:
            keys, point = {"model": model, "at": rate}, partial(sensitivity_at_fpr, scored, rate)
            yield attempt("sensitivity_at_fpr", keys, point, PROPORTION, scored.outcome.design)

    return gathered(of_model, sample.risks, sample)


def calibration_grids(sample: Sample) -> dict[str, Floats]:
    """For each model, risks across the range where it has enough people to say anything."""
    grids = {}
    for model, risk in sample.comparable.items():
        low, high = np.clip(sample.scored(risk).quantiles([0.01, 0.99]), 1e-6, 1 - 1e-6)
        grids[model] = np.unique(np.linspace(low, high, 60))
    return grids


def calibration_curve(grids: dict[str, Floats], sample: Sample) -> Statistics:
    """On the logit scale, where its band is symmetric."""

    def of_model(model: str) -> Statistics:
        try:
            curve = fit_curve(sample.scored(sample.comparable[model]))
        except Undefined as reason:
            yield Omission("calibrated_log_odds", {"model": model}, str(reason))
            return
        values, errors = curve.log_odds_at(logit(grids[model]))
        for at, value, error in zip(grids[model].tolist(), values, errors, strict=True):
            yield Statistic(
                "calibrated_log_odds", {"model": model, "at": at}, value, se=Known(error)
            )

    return gathered(of_model, sample.risks, sample)


def risk_distribution(edges: Floats, sample: Sample) -> Statistics:
    """The share of cases, and of non-cases, in each bin of risk. The last bin is open above."""
    coarse, bins = sample.outcome.coarsened(), edges.size - 1

    def of_model(model: str) -> Statistics:
        outcome, label = pooled(coarse, _bin(edges, sample.risks[model]), bins)
        for measure, among in (("case_share", outcome.case), ("noncase_share", ~outcome.case)):
            for index in range(bins):
                keys, share = (
                    {"model": model, "bin": index + 1},
                    partial(outcome.rate, label == index, among),
                )
                yield attempt(measure, keys, share, PROPORTION, outcome.design)

    return gathered(of_model, sample.risks, sample)


def joint_distribution(plan: Plan, edges: Floats, sample: Sample) -> Statistics:
    """The same for pairs of bins under two models: a scatter plot without its patients."""
    outcome, bins = sample.outcome, edges.size - 1
    for model, rival in plan.rivals(sample.risks).items():
        cell = _bin(edges, sample.risks[rival]) * bins + _bin(edges, sample.risks[model])
        for measure, among in (("case_share", outcome.case), ("noncase_share", ~outcome.case)):
            weight = sum_by(cell, outcome.known_weight * among, bins**2)
            for index, share in enumerate(weight / (weight.sum() or 1)):
                keys = {"from_": index // bins + 1, "to": index % bins + 1}
                yield Statistic(measure, {"model": model, "versus": rival, **keys}, share)


def _bin(edges: Floats, risk: Floats) -> np.ndarray:
    return edges_passed(edges[1:-1], risk)
