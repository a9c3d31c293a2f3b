"""The K-sample test that groups have the same cumulative incidence.

Each group's score is its events less those expected were the subdistribution hazards equal. The
weight function is 1, and the variance allows for ties as a hypergeometric one does.

Source: Gray (1988), Annals of Statistics 16:1141-1154.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from riskwise.data import limits
from riskwise.data.cohort import Cohort
from riskwise.inference.arrays import Bools, Floats, Ints, tail_sums
from riskwise.inference.design import Design
from riskwise.inference.policy import Statistic
from riskwise.outcomes.events import CAUSE
from riskwise.outcomes.timeline import ratio
from riskwise.solvers.risk_sets import RiskSets, risk_sets

# From the scores' derivatives in one group's own and competing martingales to their covariance.
Covariance = Callable[[Floats, Floats], Floats]


def gray_tests(cohort: Cohort, group: Ints, independent: bool) -> Iterator[Statistic]:
    """One for each cause."""
    events, weight, groups = cohort.events, cohort.design.weight, group.max() + 1
    assert events.time is not None
    failed = events.status > 0
    if not failed.any():
        return
    sets = risk_sets(events.time, failed, entry=events.entry)
    limits.check_limit("Event times by squared groups", sets.size * groups**2, limits.MATRIX_CELLS)
    members = [weight * (group == index) for index in range(groups)]
    at_risk, any_cause = np.stack([sets.totals(member) for member in members], axis=-1)
    at_risk[at_risk < 0.5 * weight.min()] = 0  # rounding, once all who entered have left
    for status, code in enumerate(events.causes, start=CAUSE):
        case = events.status == status
        own = np.column_stack([sets.totals(member * case)[1] for member in members])
        kinds = (case, own), (failed & ~case, np.maximum(any_cause - own, 0))

        covariance = partial(_by_design, cohort.design, sets, members, at_risk, kinds)
        statistic, df = gray_statistic(
            at_risk, own, kinds[1][1], None if independent else covariance
        )
        if df:
            cause = code if events.causes[1:] else None
            yield Statistic("gray_test", {"cause": cause}, statistic, df=df)


def _by_design(
    design: Design,
    sets: RiskSets,
    members: Sequence[Floats],
    at_risk: Floats,
    kinds: Sequence[tuple[Bools, Floats]],
    *slopes: Floats,
) -> Floats:
    """The scores' covariance from each row's residuals, of its own and of competing events."""
    influence = np.zeros((design.weight.size, len(members)))
    for slope, (event, totals) in zip(slopes, kinds, strict=True):
        expected = slope * ratio(totals, at_risk)[:, :, None]
        for index, member in enumerate(members):
            residual = at_event(sets.bin, slope[:, index], event)
            influence += member[:, None] * (residual - sets.spread(expected[:, index], np.zeros(1)))
    return design.covariance(influence)


def at_event(bins: Ints, table: Floats, event: Bools) -> Floats:
    """Each row's line of a table by risk set if it has the `event` there, and 0 if not."""
    return table[np.where(event, bins - len(table) - 1, 0)] * event[:, None]


def gray_statistic(
    at_risk: Floats, own: Floats, competing: Floats, covariance: Covariance | None = None
) -> tuple[float, int]:
    """The chi-square and its degrees of freedom, from tables of times × groups.

    Under a sampling design, `covariance` replaces Gray's. It is given two arrays of times ×
    groups × scores: what one more event, and one more competing event, adds to each score.
    """
    hazard, groups = ratio(own, at_risk), at_risk.shape[1]
    survival = np.cumprod(1 - hazard - ratio(competing, at_risk), axis=0, dtype=np.float64)
    survival[survival < 1e-12] = 0
    survival_before = _lagged(survival, 1)
    uncensored = ratio(at_risk, survival_before)  # the group's size, had nobody had an event
    exposed = uncensored * (1 - _lagged(np.cumsum(survival_before * hazard, axis=0), 0))
    events, everyone = own.sum(axis=1), uncensored.sum(axis=1)
    score = (own - exposed * ratio(events, exposed.sum(axis=1))[:, None]).sum(axis=0)

    rise = ratio(events, everyone)  # in the common incidence
    free = 1 - np.cumsum(rise)
    share = uncensored * ratio(np.ones(1), everyone)[:, None]
    direct = (np.eye(groups) - share[:, :, None]) * uncensored[:, None, :]
    steps = direct * ratio(rise, _lagged(free, 1))[:, None, None]
    to_come = tail_sums(steps) - steps
    odds = ratio(free[:, None], survival)[:, :, None]
    by_own, by_competing = direct + (1 - odds) * to_come, -odds * to_come

    per_person = ratio(np.ones(1), uncensored)
    if covariance is None:
        untied = 1 - ratio(events[:, None] - 1, everyone[:, None] * survival_before - 1)
        variance = _products(by_own, untied * rise[:, None] * per_person)
        untied = 1 - ratio(competing - 1, at_risk - 1)
        variance += _products(by_competing, untied * competing * per_person**2)
    else:
        variance = covariance(by_own * per_person[..., None], by_competing * per_person[..., None])
    sizes, axes = np.linalg.eigh(variance[1:, 1:])
    kept = sizes > 1e-10 * sizes[-1].clip(0)
    return float((score[1:] @ axes[:, kept]) ** 2 @ (1 / sizes[kept])), int(kept.sum())


def _lagged(values: Floats, first: float) -> Floats:
    return np.concatenate([np.full_like(values[:1], first), values[:-1]])


def _products(terms: Floats, weight: Floats) -> Floats:
    flat = terms.reshape(weight.size, -1)
    return (flat.T * weight.ravel()) @ flat
