"""Whether risks are right on average, and as spread out as they should be."""

from dataclasses import replace

import numpy as np

from riskwise.errors import Undefined
from riskwise.inference.arrays import Floats
from riskwise.inference.estimate import Estimate, mean
from riskwise.inference.intervals import PROPORTION, RATE, REAL
from riskwise.inference.links import expit, logit
from riskwise.measures.catalogue import Step, measure, per_person
from riskwise.measures.subjects import Scored, finite_logit
from riskwise.outcomes.outcome import Censored
from riskwise.outcomes.subdistribution import Subdistribution
from riskwise.outcomes.timeline import COMPETING
from riskwise.solvers.cox import fit_cox
from riskwise.solvers.logistic import fit_logistic


@measure(
    "calibration",
    PROPORTION,
    "Mean predicted risk",
    "Should match the observed risk.",
    unit="%",
    denominator=per_person,
)
def mean_risk(scored: Scored) -> Estimate:
    return mean(scored.risk, scored.outcome.weight)


@measure(
    "calibration",
    RATE,
    "Observed / expected",
    "1 is ideal. Above 1 the risks are too low on average; below 1, too high.",
    decimals=2,
    best=1.0,
    denominator=lambda scored: mean_risk(scored).value,
)
def oe_ratio(scored: Scored) -> Estimate:
    ratio = scored.outcome.risk / mean_risk(scored)
    # Models share the observed count, so one more case does not move their difference.
    return replace(ratio, step=0.0) if ratio.value else ratio


def _intercept_step(scored: Scored, start: float, own: bool) -> Step:
    """It needs no cases. A start that was fitted here has its bias removed (Firth 1993)."""
    fitted = expit(start + _offset(scored))
    weight, ones = scored.outcome.known_weight, np.ones(fitted.size)
    spread = weight * fitted * (1 - fitted)
    return _step(scored, start, ones, weight, fitted, own * spread / spread.sum())


def _slope_step(scored: Scored, start: float, own: bool) -> Step:
    """With an intercept of its own, whose fitting is allowed for (Cox and Reid 1987)."""
    weight, log_odds = _for_slope(scored)
    log_odds -= np.average(log_odds, weights=weight)
    offset, ones = start * log_odds, np.ones((weight.size, 1))
    guess = logit(np.array([scored.outcome.risk.value]))
    fit = fit_logistic(ones, scored.outcome.case, weight, offset=offset, start=guess)
    fitted = expit(fit.coefficients[0] + offset)
    spread = weight * fitted * (1 - fitted)
    x = log_odds - np.average(log_odds, weights=spread)
    leverage = spread * (1 / spread.sum() + own * x**2 / (spread @ x**2))
    return _step(scored, start, x, weight, fitted, leverage)


def _step(
    scored: Scored, start: float, x: Floats, weight: Floats, fitted: Floats, leverage: Floats
) -> Step:
    """For the coefficient of `x`. `leverage` is that of whatever was fitted to these people."""
    outcome = scored.outcome
    residual, spread = outcome.case - fitted, weight * fitted * (1 - fitted)
    information, squares = float(spread @ x**2), weight * residual**2
    if not information > 0:
        raise Undefined("every risk is 0 or 1")
    typical_weight = squares @ (weight / outcome.design.sampled) / (squares.sum() or 1)
    score = float(x @ (weight * residual + typical_weight * leverage * (0.5 - fitted)))
    curvature = float((spread * x * x) @ (x * (0.5 - fitted))) / information
    return Step(start + score / information, information / outcome.weight.sum(), curvature)


@measure(
    "calibration",
    REAL,
    "Calibration intercept",
    "0 is ideal. The shift in log odds that would make the risks right on average.",
    decimals=2,
    best=0.0,
    newton_step=_intercept_step,
)
def calibration_intercept(scored: Scored) -> Estimate:
    """The `a` of logit P(case) = a + logit(risk). Risks of 0 and 1 enter as their limits."""
    outcome = scored.outcome
    require_cases_and_noncases(scored)
    offset = _offset(scored)
    ones = np.ones((offset.size, 1))
    fit = fit_logistic(ones, outcome.case, outcome.known_weight, offset=offset)
    return outcome.allow_for_censoring(Estimate(fit.coefficients[0], fit.influence(np.ones(1))))


@measure(
    "calibration",
    REAL,
    "Calibration slope",
    "1 is ideal. Below 1 the risks are too extreme; above 1, too alike.",
    decimals=2,
    best=1.0,
    newton_step=_slope_step,
    between_people=True,
)
def calibration_slope(scored: Scored) -> Estimate:
    """The `b` of logit P(case) = a + b logit(risk) (Cox 1958).

    In the limit a risk of 0 or 1 that came true adds nothing, and one that did not forces b to 0.
    """
    outcome = scored.outcome
    weight, log_odds = _for_slope(scored)
    centre = np.average(log_odds, weights=weight)
    x = np.ones((weight.size, 2), order="F")
    x[:, 1] = log_odds - centre
    fit = fit_logistic(x, outcome.case, weight, start=np.array([centre, 0.8]))
    return outcome.allow_for_censoring(Estimate(fit.coefficients[1], fit.influence(np.eye(2)[1])))


@measure(
    "calibration",
    REAL,
    "Hazard slope",
    "1 is ideal. The calibration slope over all the time up to the horizon, not at it alone.",
    needs_time=True,
    decimals=2,
    best=1.0,
    between_people=True,
)
def hazard_slope(scored: Scored) -> Estimate:
    """The coefficient of log(-log(1 - risk)) in a Cox model up to the horizon, with Efron's ties.

    With competing events the model is Fine and Gray's, weighted by the Kaplan-Meier curve of
    censoring. A risk of 0 or 1 is put halfway to its nearest neighbour.
    """
    outcome = scored.outcome
    if not isinstance(outcome, Censored):
        raise Undefined("it needs follow-up times")
    x = np.log(np.logaddexp(0, _for_slope(scored)[1]))
    x -= np.average(x, weights=outcome.weight)
    timeline, design, column = outcome.timeline, outcome.design, x[:, None]
    time = timeline.times[timeline.slot]
    if not (timeline.kind == COMPETING).any():
        fit = fit_cox(column, time, outcome.case, design.weight, count=design.count)
        return Estimate(fit.coefficients[0], fit.influence()[:, 0])
    sets = Subdistribution(timeline, design)
    fit = sets.likelihood(column, time, None, "efron").fit()
    scores = sets.influence(fit, np.zeros(fit.sets.size, np.intp))(slice(None))
    return Estimate(fit.coefficients[0], scores[:, 0] * fit.covariance[0, 0])


def _offset(scored: Scored) -> Floats:
    return logit(np.clip(scored.risk, 1e-15, 1 - 1e-15))


def _for_slope(scored: Scored) -> tuple[Floats, Floats]:
    """Each row's weight and log odds."""
    risk, outcome = scored.risk, scored.outcome
    require_cases_and_noncases(scored)
    certain = (risk == 0) | (risk == 1)
    weight = outcome.known_weight * ~certain
    if (certain & (risk != outcome.case) & outcome.known).any():
        raise Undefined("a risk of exactly 0 or 1 proved wrong")
    if not weight.any() or np.ptp(risk[weight > 0]) == 0:
        raise Undefined("the risk is constant")
    return weight, finite_logit(risk)


def require_cases_and_noncases(scored: Scored) -> None:
    if not 0 < scored.outcome.risk.value < 1:
        raise Undefined("it needs both cases and non-cases")
