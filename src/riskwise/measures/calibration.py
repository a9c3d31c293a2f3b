"""Whether risks are right on average, and as spread out as they should be."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from riskwise.errors import Undefined
from riskwise.inference.arrays import Bools, Floats, blocks, sum_by
from riskwise.inference.estimate import Estimate, mean
from riskwise.inference.intervals import PROPORTION, RATE, REAL
from riskwise.inference.links import expit, logit
from riskwise.measures.catalogue import Step, measure, per_person
from riskwise.measures.subjects import Scored, finite_cloglog, log_odds_of
from riskwise.outcomes.outcome import Censored
from riskwise.outcomes.subdistribution import Subdistribution
from riskwise.outcomes.timeline import COMPETING, Timeline
from riskwise.solvers.cox import fit_cox
from riskwise.solvers.logistic import LogisticFit, fit_logistic

_BINS = 8192
_LAST_STEP = 5e-5  # which leaves an error of its square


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
    log_odds = log_odds - weight @ log_odds / weight.sum()
    offset, ones = start * log_odds, np.ones((weight.size, 1))
    guess = logit(np.array([scored.outcome.risk.value]))
    fit = fit_logistic(ones, scored.outcome.case, weight, offset=offset, start=guess)
    fitted = expit(fit.coefficients[0] + offset)
    spread = weight * fitted * (1 - fitted)
    x = log_odds - spread @ log_odds / spread.sum()
    leverage = spread * (1 / spread.sum() + own * x**2 / (spread @ x**2))
    step = _step(scored, start, x, weight, fitted, leverage)
    # Fitting the intercept has taken each person's leverage on it from their fitted variance.
    squares, taken = spread * x**2, spread / spread.sum() / scored.outcome.design.sampled
    restored = 1 + float(squares @ taken / squares.sum())
    return Step(
        start + (step.value - start) / restored, step.information * restored, step.curvature
    )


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
    fit = regress(scored, lambda at: np.ones((at.size, 1)), offset, outcome.known_weight)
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
    centre = weight @ log_odds / weight.sum()

    def line(at: Floats) -> Floats:
        x = np.ones((at.size, 2), order="F")
        np.subtract(at, centre, out=x[:, 1])
        return x

    fit = regress(scored, line, log_odds, weight, start=np.array([centre, 0.8]))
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
    weighs_censoring=False,
    bulky=True,
)
def hazard_slope(scored: Scored) -> Estimate:
    """The coefficient of log(-log(1 - risk)) in a Cox model up to the horizon, with Efron's ties.

    With competing events the model is Fine and Gray's, weighted by the Kaplan-Meier curve of
    censoring. A risk of 0 or 1 is put halfway to its nearest neighbour.
    """
    outcome = scored.outcome
    if not isinstance(outcome, Censored):
        raise Undefined("it needs follow-up times")
    _for_slope(scored)
    x = finite_cloglog(scored.risk)
    x -= outcome.weight @ x / outcome.weight.sum()
    timeline = outcome.timeline.in_runs(cases_apart=True)
    design, column = outcome.design, x[:, None]
    time = timeline.slot.astype(np.float64)  # only order matters, and whole numbers sort soonest
    if not (timeline.kind == COMPETING).any():
        fit = fit_cox(column, time, outcome.case, design.weight, count=design.count)
        return Estimate(fit.coefficients[0], fit.influence()[:, 0])
    sets = Subdistribution(Timeline(np.arange(1.0 * timeline.times.size), timeline.cell), design)
    fit = sets.likelihood(column, time, None, "efron").fit()
    del time
    scores, influence = sets.influence(fit, np.zeros(fit.sets.size, np.intp)), np.empty(x.size)
    for rows in blocks(x.size):
        influence[rows] = scores(rows)[:, 0] * fit.covariance[0, 0]
    return Estimate(fit.coefficients[0], influence)


def regress(
    scored: Scored,
    basis: Callable[[Floats], Floats],
    log_odds: Floats,
    weight: Floats,
    start: Floats | None = None,
) -> LogisticFit:
    """The logistic regression of case status on functions of the log odds.

    Without a `start`, those are also its offset. Many people are first fitted in narrow bins,
    which comes so close that one pass over them all will usually finish the fit.
    """
    is_offset = start is None

    def fit(at: Floats, case: Bools, weight: Floats, **more: float) -> LogisticFit:
        offset = at if is_offset else None
        return fit_logistic(basis(at), case, weight, offset=offset, start=start, **more)

    if log_odds.size > 8 * _BINS:
        with suppress(Undefined):
            start = fit(*scored.shared(_binned)).coefficients
            return fit(log_odds, scored.outcome.case, weight, tolerance=_LAST_STEP)
    return fit(log_odds, scored.outcome.case, weight)


def _binned(scored: Scored) -> tuple[Floats, Bools, Floats]:
    """The mean log odds, status and weight of the cases and the non-cases in each bin."""
    x, weight = scored.shared(log_odds_of), scored.outcome.known_weight
    low = x.min()
    place = ((x - low) * (_BINS / (x.max() - low or 1))).astype(np.intp)
    place *= 2
    place += scored.outcome.case
    totals = sum_by(place, weight, 0)
    held = np.flatnonzero(totals)
    return sum_by(place, weight * x, 0)[held] / totals[held], held % 2 == 1, totals[held]


def _offset(scored: Scored) -> Floats:
    risk = scored.risk
    if risk.min() >= 1e-15 and risk.max() <= 1 - 1e-15:
        return scored.shared(log_odds_of)
    return logit(np.clip(risk, 1e-15, 1 - 1e-15))


def _for_slope(scored: Scored) -> tuple[Floats, Floats]:
    """Each row's weight and log odds."""
    risk, outcome = scored.risk, scored.outcome
    require_cases_and_noncases(scored)
    certain, weight = (risk == 0) | (risk == 1), outcome.known_weight
    if certain.any():
        weight = weight * ~certain
        if (certain & (risk != outcome.case) & outcome.known).any():
            raise Undefined("a risk of exactly 0 or 1 proved wrong")
    counted = weight > 0
    if not (counted & (risk != risk[counted.argmax()])).any():
        raise Undefined("the risk is constant")
    return weight, scored.shared(log_odds_of)


def require_cases_and_noncases(scored: Scored) -> None:
    if not 0 < scored.outcome.risk.value < 1:
        raise Undefined("it needs both cases and non-cases")
