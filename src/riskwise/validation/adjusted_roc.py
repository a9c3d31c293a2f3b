"""A marker's ROC curve among people alike in the old predictors (Janes and Pepe 2009).

Among non-cases the marker, on a scale found for it, is taken to be linear in those predictors, with
errors of one distribution. Each case is placed against that, so the curve is that of the residuals.
"""

from functools import partial

import numpy as np

from riskwise.inference.arrays import Floats, dense_ranks, quantiles, sum_by, weighted_products
from riskwise.inference.intervals import PROPORTION
from riskwise.inference.policy import Statistics, attempt
from riskwise.measures.discrimination import auc
from riskwise.measures.subjects import Scored
from riskwise.outcomes.outcome import Outcome
from riskwise.validation.predictions import Sample

FEWEST_VALUES = 10  # a coarser marker's errors cannot share one distribution
_ROUNDS = 20
_EVEN = (np.arange(200) + 0.5) / 200


def straightened(marker: Floats, predictors: Floats, outcome: Outcome) -> Floats:
    """The marker on the rising scale that makes it linear in the predictors, with normal errors.

    Only its ranks count, as for any ROC curve. On its own scale, a skewed marker's few large
    values would set the adjustment for everyone. Each round fits the line, and then gives each
    rank its quantile in the distribution that the line implies.
    """
    from scipy.special import ndtr, ndtri

    share = outcome.known_weight / outcome.known_weight.sum()
    distinct, rank = dense_ranks(marker)
    mass = sum_by(rank, share, distinct.size)
    levels = (np.cumsum(mass) - mass / 2).clip(0.5 / marker.size, 1 - 0.5 / marker.size)
    x = np.column_stack([np.ones(marker.size), outcome.case, predictors])
    solver = np.linalg.pinv(weighted_products(x, share)) @ (x.T * share)
    values = ndtri(levels)[rank]
    for _ in range(_ROUNDS):
        fitted = x @ (solver @ values)
        spread = max(np.sqrt(share @ (values - fitted) ** 2), 1e-6)
        means = quantiles(fitted, share, _EVEN) / spread
        grid = np.linspace(means[0] - 5, means[-1] + 5, 200)
        values = np.interp(levels, ndtr(grid[:, None] - means).mean(axis=1), grid)[rank]
    return values


def residuals(marker: Floats, predictors: Floats, outcome: Outcome) -> Floats:
    x = np.column_stack([np.ones(marker.size), predictors])
    root = np.sqrt(outcome.known_weight * ~outcome.case)
    return marker - x @ np.linalg.lstsq(x * root[:, None], marker * root)[0]


def areas(sample: Sample) -> Statistics:
    for marker, values in sample.risks.items():
        scored, design = Scored(values, sample.outcome), sample.outcome.design
        yield attempt("adjusted_auc", {"model": marker}, partial(auc, scored), PROPORTION, design)
