"""Making risks from different folds of a cross-validation comparable.

A fold with many cases is predicted by a model that saw few, so pooled risks run against the
outcome: a constant model would get an AUC below a half (Parker, Günter and Bedo 2007). Each fold's
model is therefore also asked about one reference set of people, which shows how the models differ
without using any outcome.
"""

import numpy as np

from riskwise.inference.arrays import Floats, Ints
from riskwise.inference.logistic import expit, logit

_MOST_IN_REFERENCE = 500
_SPREAD_WITHOUT_MEMORY = 0.9


def reference_rows(size: int, rng: np.random.Generator) -> Ints:
    return np.sort(rng.choice(size, min(size, _MOST_IN_REFERENCE), replace=False))


def comparable(
    risk: Floats, fold: Ints, reference: Floats, own_fold: Ints, weight: Floats
) -> tuple[Floats, Floats]:
    """Held-out risks, levelled for measures of one person at a time and aligned for the others.

    `reference` is folds × reference people, whose folds are `own_fold` and weights `weight`.
    """
    if (reference == reference[0]).all():  # the model learnt nothing from the folds
        return risk, risk
    level, common = (
        _levelled(risk, fold, reference, weight),
        _aligned(risk, fold, reference, own_fold),
    )
    return level, level if common is None else common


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
    common = ordered.mean(axis=0)
    found = np.empty(risk.size)
    ranks = np.empty(seen.shape)
    for number, quantiles in enumerate(ordered):
        values, first, ties = np.unique(quantiles, return_index=True, return_counts=True)
        targets = np.add.reduceat(common, first) / ties
        rows = fold == number
        own = log_odds[rows]
        found[rows] = np.interp(own, values, targets) + (own - own.clip(values[0], values[-1]))
        ranks[number] = (first + ties / 2)[np.searchsorted(values, seen[number])]
    held_out = ranks[own_fold, np.arange(own_fold.size)]
    if held_out.var() < _SPREAD_WITHOUT_MEMORY * ranks.var():
        return None
    return np.where((risk == 0) | (risk == 1), risk, expit(found))


def _log_odds(risk: Floats) -> Floats:
    return logit(risk.clip(1e-12, 1 - 1e-12))
