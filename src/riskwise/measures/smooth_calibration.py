"""The smooth calibration curve, and how far the risks lie from it (Austin and Steyerberg 2019).

The curve is a logistic regression of case status on a restricted cubic spline in logit(risk),
weighted for censoring. It is fitted as a departure from the diagonal, so zero is perfect.
"""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from riskwise.errors import Undefined
from riskwise.inference.arrays import BLOCK, Floats, Ints, blocks, quantiles, sum_over_blocks
from riskwise.inference.estimate import Estimate, mean
from riskwise.inference.intervals import Scale
from riskwise.inference.links import expit, logit
from riskwise.inference.precision import for_errors
from riskwise.inference.splines import knot_levels, spline_basis
from riskwise.measures.calibration import regress, require_cases_and_noncases
from riskwise.measures.catalogue import measure
from riskwise.measures.subjects import Scored, log_odds_of

_DISTANCE = Scale(0, 1)
_EVEN = (np.arange(50) + 0.5) / 50


@dataclass(frozen=True, eq=False)
class Curve:
    knots: Floats
    coefficients: Floats
    covariance: Floats
    typical: Floats  # log odds at even quantiles, which stand for everyone in a simulation

    def log_odds_at(self, log_odds: Floats) -> tuple[Floats, Floats]:
        """The curve on the logit scale, and its standard error."""
        x = _basis(log_odds, self.knots)
        variance = np.einsum("ij,jk,ik->i", x, self.covariance, x)
        return log_odds + x @ self.coefficients, np.sqrt(variance)


@dataclass(frozen=True, eq=False)
class _Fitted:
    """A curve with what its distances need, which is as long as the data."""

    curve: Curve
    distance: Floats  # of each row's risk from the curve
    mean_gradient: Floats  # of their mean, in the coefficients
    scores: Floats  # rows × coefficients
    inverse: Floats  # of the information


def fit_curve(scored: Scored) -> Curve:
    curve: Curve | None = scored.kept.get((Curve, scored.outcome))
    return curve or _fitted(scored).curve


def _fitted(scored: Scored) -> _Fitted:
    outcome = scored.outcome
    require_cases_and_noncases(scored)
    log_odds = scored.shared(log_odds_of)
    if (low := log_odds.min()) == (high := log_odds.max()):
        raise Undefined("the risk is constant")
    events = outcome.fewer_of_cases_and_noncases
    levels = knot_levels(3 if events < 200 else 4 if events < 1000 else 5)
    with np.errstate(divide="ignore"):
        typical, knots = (logit(scored.quantiles(at)).clip(low, high) for at in (_EVEN, levels))
    knots = np.unique(knots)
    if knots.size < 3:
        knots = np.array([low, high])
    fit = regress(scored, partial(_basis, knots=knots), log_odds, outcome.known_weight)

    # The fit's arrays are too large to copy, so each is overwritten as it is used.
    scores, distance = fit.x, fit.residual

    def overwrite(rows: slice) -> Floats:
        gap, slope = _gaps(scored, rows, scores[rows] @ fit.coefficients)
        gradient = slope @ scores[rows]
        scores[rows] *= fit.residual[rows, None]
        distance[rows] = np.abs(gap).round(14)  # so that people of equal risk stay tied
        return gradient

    gradient = sum_over_blocks(overwrite, distance.size, 2 * BLOCK)
    for column in scores.T:
        column[:] = outcome.allow_for_censoring(Estimate(0.0, column[:])).influence
    covariance = fit.covariance @ outcome.design.covariance(scores) @ fit.covariance
    curve = scored.kept[Curve, outcome] = Curve(knots, fit.coefficients, covariance, typical)
    return _Fitted(curve, distance, gradient / outcome.weight.sum(), scores, fit.covariance)


def _gaps(scored: Scored, rows: slice | Ints, departure: Floats) -> tuple[Floats, Floats]:
    """The curve less the risk; and the weighted derivative of its size, in the log odds."""
    observed = expit(scored.shared(log_odds_of)[rows] + departure)
    gap = observed - scored.risk[rows]
    return gap, np.copysign(observed * (1 - observed), gap) * scored.outcome.weight[rows]


def _distances(scored: Scored) -> dict[float | None, Estimate]:
    """Their mean, and two quantiles. Each varies with the people and with the fit."""
    fitted, weight = _fitted(scored), scored.outcome.weight
    reach = min(0.08, scored.outcome.design.people ** (-1 / 3))  # over which the density is taken
    around = quantiles(fitted.distance, weight, np.c_[[0.5, 0.9]] + [-reach, 0, reach])

    def with_fit(through_people: Estimate, gradient: Floats) -> Estimate:
        influence, slopes = for_errors(through_people.influence).copy(), fitted.inverse @ gradient
        for rows in blocks(influence.size, 8 * BLOCK):
            influence[rows] += fitted.scores[rows] @ slopes
        return Estimate(through_people.value, influence)

    def quantile(below: float, value: float, above: float) -> Estimate:
        near = np.flatnonzero((fitted.distance >= below) & (fitted.distance <= above))
        x = _basis(scored.shared(log_odds_of)[near], fitted.curve.knots)
        gradient = _gaps(scored, near, x @ fitted.curve.coefficients)[1] @ x / weight[near].sum()
        sparsity = (above - below) / (2 * reach)
        return with_fit(mean(fitted.distance > value, weight).mapped(value, sparsity), gradient)

    return {
        None: with_fit(mean(fitted.distance, weight), fitted.mean_gradient),
        0.5: quantile(*around[0]),
        0.9: quantile(*around[1]),
    }


def _basis(log_odds: Floats, knots: Floats) -> Floats:
    centre, width = knots.mean(), np.ptp(knots)
    x = np.empty((log_odds.size, knots.size), order="F")
    x[:, 0] = 1
    for rows in blocks(log_odds.size):
        x[rows, 1:] = spline_basis((log_odds[rows] - centre) / width, (knots - centre) / width)
    return x


def _odds(log_odds: Floats) -> Floats:
    return np.exp(np.minimum(np.maximum(log_odds, -300), 300))


@cache
def _normal_draws(dimensions: int) -> Floats:
    """Fixed draws make a simulation a numerical integral: the same data give the same limit."""
    normal = np.random.default_rng(0).standard_normal((200, dimensions))
    normal = normal @ np.linalg.inv(np.linalg.cholesky(normal.T @ normal / len(normal))).T
    return np.vstack([normal, -normal])


def _departure_and_noise(scored: Scored) -> tuple[Floats, Floats]:
    """At typical risks: the curve's log odds ratio, and draws of the odds ratio of its error."""
    curve = fit_curve(scored)
    x = _basis(curve.typical, curve.knots)
    variances, axes = np.linalg.eigh(curve.covariance)
    noise = _normal_draws(x.shape[1]) @ (x @ axes * np.sqrt(np.maximum(variances, 0))).T
    return x @ curve.coefficients, _odds(noise)


def _lower_limit(level: float | None, scored: Scored, value: float, se: float) -> float:
    """The least true distance that could plausibly have shown as much as `value`.

    Noise alone puts a fitted curve off the diagonal, so a Wald interval would call a perfect model
    imperfect. This shrinks the departure until simulated estimates seldom reach the one seen.
    """
    departure, noise = scored.shared(_departure_and_noise)
    log_odds = fit_curve(scored).typical
    risk = 1 / (1 + _odds(-log_odds))

    def summary(departure: Floats, odds_ratio: Floats | float = 1.0) -> Floats:
        distance = _odds(-log_odds - departure) * odds_ratio
        distance += 1
        np.reciprocal(distance, out=distance)
        distance -= risk
        np.abs(distance, out=distance)
        if level is None:
            return distance.mean(axis=-1)
        distance.sort(axis=-1)
        return distance[..., round(level * _EVEN.size - 0.5)]

    seen = float(summary(departure))
    if 0 in (seen, se, value):
        return 0.0
    shrinks = np.linspace(max(0.0, 1 - 6 * se / value), 1, 9)
    truths = value / seen * summary(shrinks[:, None] * departure)
    # Near zero the upper limit cannot miss, so this side may take most of the 5%.
    places = np.rint(np.interp(truths / se, [0, 2], [0.96, 0.975]) * len(noise)).astype(int)
    reach: list[float] = []
    for shrink, place in zip(shrinks, places, strict=True):
        reach.append(max([*reach[-1:], np.sort(summary(shrink * departure, noise))[place]]))
        if reach[-1] > seen:
            break
    return float(np.interp(seen, reach, truths[: len(reach)]))


@measure(
    "calibration",
    _DISTANCE,
    "Mean calibration error (ICI)",
    "0 is ideal. How far a person's risk is from the calibration curve, on average.",
    lower_limit=partial(_lower_limit, None),
    unit="%",
    best="lower",
    between_people=True,
    bulky=True,
)
def ici(scored: Scored) -> Estimate:
    return scored.shared(_distances)[None]


@measure(
    "calibration",
    _DISTANCE,
    "Median calibration error (E50)",
    "Half of people's risks are this close to the calibration curve.",
    lower_limit=partial(_lower_limit, 0.5),
    unit="%",
    best="lower",
    between_people=True,
    bulky=True,
)
def e50(scored: Scored) -> Estimate:
    return scored.shared(_distances)[0.5]


@measure(
    "calibration",
    _DISTANCE,
    "90th percentile error (E90)",
    "Nine in ten people's risks are this close to the calibration curve.",
    lower_limit=partial(_lower_limit, 0.9),
    unit="%",
    best="lower",
    between_people=True,
    bulky=True,
)
def e90(scored: Scored) -> Estimate:
    return scored.shared(_distances)[0.9]
