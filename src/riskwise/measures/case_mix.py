"""The discrimination that a model would reach in these people, if its risks were right."""

import numpy as np

from riskwise.errors import Undefined
from riskwise.inference.arrays import Floats, Ints, sum_by
from riskwise.inference.estimate import Estimate
from riskwise.inference.intervals import PROPORTION
from riskwise.measures.catalogue import measure
from riskwise.measures.subjects import Scored, ranks


def model_based_auc(values: Floats, rank: Ints, weight: Floats, people: Floats) -> Estimate:
    """Σ pᵢ(1 - pⱼ)[pᵢ > pⱼ] / Σ pᵢ(1 - pⱼ) over weighted pairs of different people; ties are half.

    `values` are the distinct risks, rising, and `rank` is each row's place among them.

    Source: van Klaveren et al. (2016), Statistics in Medicine 35:4136-4152.
    """
    mass = sum_by(rank, weight, values.size)
    cases = mass * values
    all_cases, all_noncases = cases.sum(), mass @ (1 - values)
    # For one person at each risk, their pairs that are in order, as the case or as the non-case.
    ordered = np.cumsum(mass)
    ordered -= mass / 2
    ordered -= all_cases
    ordered *= values
    ordered += all_cases
    ordered -= np.cumsum(cases)
    ordered += np.divide(cases, 2, out=cases)
    in_order = mass @ ordered
    del mass, cases
    with_self = (values * (1 - values)).take(rank)
    with_self *= weight * weight / people
    own = with_self.sum()
    total = all_cases * all_noncases - own
    if not total > 1e-12 * all_cases * all_noncases:
        raise Undefined("the risks imply no pair of a case and a non-case")
    value = float((in_order - own) / 2 / total)
    ordered -= values * (value * (all_noncases - all_cases))  # with the next, `value` × all pairs
    ordered -= value * all_cases
    ordered /= total
    influence = ordered.take(rank)
    influence *= weight
    with_self *= (2 * value - 1) / total
    influence += with_self
    return Estimate(value, influence)


def _per_expected_pair(scored: Scored) -> float:
    mean = float(np.average(scored.risk, weights=scored.outcome.weight))
    return mean * (1 - mean)


@measure(
    "discrimination",
    PROPORTION,
    "AUC expected from case mix",
    "The AUC that these people would give if the risks were right. It uses no outcomes.",
    denominator=_per_expected_pair,
    between_people=True,
    weighs_censoring=False,
    bulky=True,
)
def expected_auc(scored: Scored) -> Estimate:
    design, rank = scored.outcome.design, scored.shared(ranks).astype(np.intp)
    values = np.empty(rank.max() + 1)
    values[rank] = scored.risk
    return model_based_auc(values, rank, design.weight, design.sampled)
