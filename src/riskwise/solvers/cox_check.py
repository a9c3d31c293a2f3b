"""The score test of proportional hazards (Grambsch and Therneau 1994, Biometrika 81:515-526)."""

from collections.abc import Sequence

import numpy as np

from riskwise.inference.arrays import Floats, Ints, sum_over_blocks
from riskwise.inference.design import Design
from riskwise.solvers.cox import CoxFit
from riskwise.solvers.risk_sets import RiskSets


def drift_statistics(
    fit: CoxFit, pooled: RiskSets, terms: Sequence[Ints], design: Design | None
) -> list[float | None]:
    """For each group of columns, the chi-square for adding its product with g(t).

    As in R's cox.zph, g is one minus the Kaplan-Meier curve just before t, from the `pooled`
    sets of all strata. With a `design`, the score's variance is the design's. A test that the data
    cannot support gives None.
    """
    sets, sums, x = fit.sets, fit.sums, fit.x
    place = np.searchsorted(pooled.times, sets.times)
    surviving = np.cumprod(1 - np.bincount(place, fit.event_weight) / pooled.totals(fit.weight)[0])
    g = 1 - np.append(1, surviving[:-1])[place]
    g -= np.average(g, weights=fit.event_weight)

    # All that needs the rows comes from one pass over them, a block at a time.
    at_events = np.append(np.zeros(sets.size + 1), g)  # by bin
    exposures = [sets.spreader(f * sums.jump, -f * sums.jump_tied) for f in (g, g * g)]

    def moments(rows: slice) -> Floats:
        factors = np.array([fit.risk[rows] * exposure(rows) for exposure in exposures])
        block, at_event = x[rows], fit.weight[rows] * at_events.take(sets.bin[rows])
        left = np.empty((2 * x.shape[1] + 1, len(block)))  # one tall product is the quickest
        left[0] = at_event
        np.multiply(block.T, factors[:, None], out=left[1:].reshape(2, x.shape[1], -1))
        return left @ block

    totals = sum_over_blocks(moments, len(x))
    score, (shared, added) = totals[0] - g @ sums.weighted_mean(), np.split(totals[1:], 2)
    shared -= sums.mean_products(g)
    added -= sums.mean_products(g * g)

    explained = fit.covariance @ shared
    if design is None:
        variance = added - shared @ explained
    else:
        variance = design.covariance(fit.score_residuals(g) - fit.score_residuals() @ explained)
    negligible = 1e-10 * (fit.event_weight ** (1 if design is None else 2)).sum()

    def statistic(columns: Ints) -> float | None:
        block = variance[np.ix_(columns, columns)]
        if np.linalg.eigvalsh(block)[0] <= negligible:
            return None
        return float(score[columns] @ np.linalg.solve(block, score[columns]))

    return [statistic(columns) for columns in terms]
