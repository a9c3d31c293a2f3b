"""Making risks from different folds of a cross-validation comparable.

A fold with many cases is predicted by a model that saw few, so pooled risks run against the
outcome: a constant model would get an AUC below a half (Parker, Günter and Bedo 2007). Each fold's
model is therefore also asked about one reference set of people, which shows how the models differ
without using any outcome.
"""

import numpy as np

from riskwise.errors import Undefined
from riskwise.inference.arrays import Floats, Ints
from riskwise.inference.links import LINKS, LinkName, expit, logit
from riskwise.measures.calibration import calibration_slope
from riskwise.measures.subjects import Scored
from riskwise.models.equation import linked
from riskwise.outcomes.outcome import Outcome

_MOST_IN_REFERENCE = 128  # the same people serve every fold, so their chance nearly cancels
_NEAREST = 1e-12  # to a risk of 0 or 1, at the precision to which risks are kept
_SPREAD_WITHOUT_MEMORY = 0.8  # the least variance of held-out ranks, as a share of all ranks'


def reference_rows(size: int, rng: np.random.Generator) -> Ints:
    return np.sort(rng.choice(size, min(size, _MOST_IN_REFERENCE), replace=False))


def comparable(
    risk: Floats, fold: Ints, reference: Floats, own_fold: Ints, weight: Floats
) -> tuple[Floats, Floats]:
    """Held-out risks, levelled for measures of one person at a time and aligned for the others.

    `reference` is folds × reference people, whose folds are `own_fold` and weights `weight`. Where
    risks cannot be aligned, or need not be, one array serves for both.
    """
    if (reference == reference[0]).all():  # the model learnt nothing from the folds
        return risk, risk
    level, common = (
        _levelled(risk, fold, reference, weight),
        _aligned(risk, fold, reference, own_fold),
    )
    return level, level if common is None else common


def scaled(
    risk: Floats, fold: Ints, reference: Floats, final: Floats, weight: Floats, link: LinkName
) -> Floats:
    """Held-out risks with the mean and spread that the `final` model gives the reference people.

    How extreme that model's risks are is known, so only the rest of it is left to the folds. Each
    keeps its own shape, so that an overfitted curve shows.
    """
    eta, seen = linked(link, risk), linked(link, np.vstack([reference, final]))
    seen -= (first := seen[:, :1].copy())  # so that a constant's spread is exactly 0
    means = np.average(seen, axis=1, weights=weight)
    spreads = np.sqrt(np.average((seen - means[:, None]) ** 2, axis=1, weights=weight))
    means += first[:, 0]
    stretch = np.divide(spreads[-1], spreads, out=np.zeros(spreads.size), where=spreads > 0)
    moved = LINKS[link].risk(means[-1] + (eta - means[fold]) * stretch[fold])
    return np.where((risk == 0) | (risk == 1), risk, moved.clip(_NEAREST, 1 - _NEAREST))


def unbiased(risk: Floats, final: Floats, outcome: Outcome, link: LinkName) -> Floats:
    """Scaled risks, moved toward the final model's by one coefficient's worth of overfitting.

    With p coefficients and a model chi-square of X, the slope in new people averages 1 - (p - 2)/X
    (Copas 1983), where that of scaled risks is 1 - (p - 1)/X. The gap matters in weak models.
    """
    try:
        held_out, apparent = (calibration_slope(Scored(one, outcome)) for one in (risk, final))
    except Undefined:
        return risk
    optimism = apparent.value * (apparent.value - held_out.value)
    if not optimism > 0:
        return risk
    share = min(outcome.design.se(held_out.influence) ** 2 / optimism, 0.5)
    moved = LINKS[link].risk((1 - share) * linked(link, risk) + share * linked(link, final))
    return moved.clip(_NEAREST, 1 - _NEAREST)


def _levelled(risk: Floats, fold: Ints, reference: Floats, weight: Floats) -> Floats:
    """Risks whose odds are moved by as much as their fold's mean risk is from the folds' average.

    The average level is kept, and with it any miscalibration in the large.
    """
    first = reference[:, :1]  # taken out so that a constant's mean is exactly itself
    means = first[:, 0] + np.average(reference - first, axis=1, weights=weight)
    if means.min() <= 0 or means.max() >= 1:
        return risk
    with np.errstate(divide="ignore"):
        moved = expit(logit(risk) - logit(means)[fold] + logit(means.mean()))
    return np.where(risk > 0, moved, 0.0)


def _aligned(risk: Floats, fold: Ints, reference: Floats, own_fold: Ints) -> Floats | None:
    """Risks mapped, in their order within each fold, onto the folds' average distribution.

    A risk at some quantile of what its fold's model gives the reference people becomes the mean of
    that quantile over folds, in log odds. Ties stay tied. None for a learner that remembers its
    training people: most of the reference is among them, and so is unlike anyone held out.
    """
    log_odds, seen = _log_odds(risk), _log_odds(reference)
    ordered = np.sort(seen, axis=1)
    totals = np.append(0, np.cumsum(ordered.mean(axis=0)))
    found, ranks = np.empty(risk.size), np.empty(seen.shape)
    for number, values in enumerate(ordered):
        below, through = values.searchsorted(values), values.searchsorted(values, "right")
        targets = (totals[through] - totals[below]) / (through - below)
        rows = np.flatnonzero(fold == number)
        found[rows] = np.interp(log_odds[rows], values, targets)
        ranks[number] = (below + through)[values.searchsorted(seen[number])]
    # Past either end of the reference, a risk keeps its distance from that end.
    found += log_odds - log_odds.clip(ordered[:, 0][fold], ordered[:, -1][fold])
    held_out = ranks[own_fold, np.arange(own_fold.size)]
    if held_out.var() < _SPREAD_WITHOUT_MEMORY * ranks.var():
        return None
    return np.where((risk == 0) | (risk == 1), risk, expit(found))


def _log_odds(risk: Floats) -> Floats:
    return logit(risk.clip(_NEAREST, 1 - _NEAREST))
