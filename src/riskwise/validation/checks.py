"""The statistical tests behind a verdict, each taken from a row and its interval."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import NormalDist
from typing import Any

import numpy as np

from riskwise.inference.arrays import Floats, Ints
from riskwise.inference.intervals import NO_EVENTS, REAL, Z
from riskwise.inference.policy import Statistics, attempt
from riskwise.inference.simultaneous import rejected
from riskwise.measures.decisions import odds
from riskwise.measures.subjects import finite_logit
from riskwise.rows import Row, find, select
from riskwise.validation.estimands import Estimand
from riskwise.validation.performance import Performance
from riskwise.validation.predictions import Sample

FEWEST_EVENTS = 10  # and non-events
_CLOSE = (0.9, 1.1)  # an O/E ratio or slope surely within these is as good as calibrated
_SAMPLE = 2000  # cases, and other people, from whom the tests' correlation is taken
_BENDS = (2, 3)  # the powers of the log odds along which a calibration curve may bend


@dataclass(frozen=True, eq=False)
class Check:
    """`z` is in standard errors from the null. To first order it is a multiple of the mean of
    weight × (case - expected), and `terms` gives those two for some rows of the sample.
    """

    part: Performance
    row: Row
    z: float
    terms: Callable[[Ints], tuple[Floats, Floats | float]]


def passing(family: Sequence[Check], alpha: float, *, sides: int) -> list[Check]:
    """The checks that reject. All are of the same people, at one horizon or several."""
    z = np.array([check.z for check in family])
    found = rejected(z, partial(_influence, family), alpha, sides=sides)
    return [check for check, sure in zip(family, found, strict=True) if sure]


def has_few_events(part: Performance) -> bool:
    counts = part.counts
    return min(counts.cases, counts.competing + counts.event_free) < FEWEST_EVENTS


def differences(part: Performance, models: Sequence[str]) -> Iterator[Check]:
    """Each model's net benefit less its rival's."""
    pairs = {pair for pair in part.rivals.items() if set(pair) <= set(models)}
    for row in _decisions(part):
        if row.measure == "net_benefit" and (row.model, row.versus) in pairs:
            yield _of_decision(part, row)


def against_policies(part: Performance, models: Sequence[str]) -> Iterator[tuple[Check, Check]]:
    """For each model and threshold, its gain over treating no one and over treating everyone."""
    own = (row for row in _decisions(part) if row.model in models and row.versus is None)
    rows = {(row.measure, row.model, row.threshold, row.at): row for row in own}
    for row in (row for row in rows.values() if row.measure == "net_benefit"):
        over_all = rows["interventions_avoided", row.model, row.threshold, row.at]
        yield _of_decision(part, row), _of_decision(part, over_all)


def against_best_policy(pair: tuple[Check, Check]) -> tuple[Check, ...]:
    """Treating everyone is the better policy if the overall risk is above the threshold."""
    risk, threshold = find(pair[0].part.rows, "observed_risk"), pair[0].row.threshold or 0
    if risk is None or abs(z := _z(risk, threshold)) < Z:
        return pair
    return (pair[z > 0],)


def of_harm(check: Check) -> Check:
    """The test that a rule is worse than a policy, with no less variance than if they were equal.

    A small group that by chance holds few cases also seems precise, and so would too often pass.
    """
    row, threshold = check.row, check.row.threshold or 0.0
    # The net benefit of treating those on whom the two disagree, and its variance's slope in that.
    benefit = row.estimate if row.measure == "net_benefit" else -row.estimate * odds(threshold)
    se = (row.se or 0) * (1 if row.measure == "net_benefit" else odds(threshold))
    slope = check.part.sample.outcome.risk.step * (1 - 2 * threshold) / (1 - threshold)
    lacking = max(-benefit * slope, 0)
    return replace(check, z=-check.z * (se / math.sqrt(se**2 + lacking) if se else 1))


def nearest_policies(part: Performance, models: Sequence[str]) -> dict[tuple[Any, ...], str]:
    """By model, cut and threshold: whom the policy treats against which it stands least surely."""
    return {
        (none.row.model, none.row.at, none.row.threshold): "no one"
        if none.z <= every.z
        else "everyone"
        for none, every in against_policies(part, models)
    }


def leads(part: Performance, model: str, threshold: float | None, at: float | None) -> bool:
    """Whether the model's estimated net benefit is above both simple policies' at a threshold."""
    own = select(_decisions(part), model=model, versus=None, threshold=threshold, at=at)
    return all(r.estimate > 0 for r in own if r.measure in ("net_benefit", "interventions_avoided"))


def calibration(part: Performance, model: str) -> Iterator[Check]:
    """Of the mean risk, of the slope, and of bends in the curve, which the ICI's row stands for."""
    ratio, slope, error = (
        part.get(name, model=model) for name in ("oe_ratio", "calibration_slope", "ici")
    )

    def terms(power: int, rows: Ints) -> tuple[Floats, Floats]:
        risk, weight = part.sample.risks[model][rows], part.sample.outcome.weight[rows]
        return _polynomials(risk, weight)[:, power], risk

    if ratio:
        yield Check(part, ratio, _z_of_ratio(ratio), partial(terms, 0))
    if slope and not has_few_events(part):
        yield Check(part, slope, _z(slope, 1), partial(terms, 1))
    if slope and error and not has_few_events(part):
        visible = (error.lower or 0) > error.estimate / 3  # the ICI must bear a bend out
        bends = part.ask(partial(_bends, model)).rows if visible else []
        z = {row.bin: _z(row, 0) for row in bends}
        yield from (Check(part, error, z.get(k, 0.0), partial(terms, k)) for k in _BENDS)


def matters(check: Check) -> bool:
    """Whether a fault of calibration may be large enough to change anything."""
    row = check.row
    if row.measure != "ici":
        return not is_close(row)
    risk = check.part.sample.outcome.risk.value
    return (row.upper or 0) > (_CLOSE[1] - 1) * min(risk, 1 - risk)


def is_close(ratio: Row) -> bool:
    return _CLOSE[0] < (ratio.lower or 0) <= (ratio.upper or 0) < _CLOSE[1]


def _decisions(part: Performance) -> list[Row]:
    """At the user's thresholds, or else along the curve. Groups are searched at the former only."""
    if part.plan.thresholds:
        return part.rows
    return [] if part.group or part.plan.categories else part.net_benefit_curve


def _of_decision(part: Performance, row: Row) -> Check:
    threshold = row.threshold or 0.0

    def treats(own: Estimand, rows: Ints) -> Floats:
        plan, start = part.plan, threshold if own.at is None else own.at
        if plan.categories:
            start = plan.edges[plan.thresholds.index(threshold)]
        return (part.sample.risks[str(own.model)][rows] >= start).astype(np.float64)

    def terms(rows: Ints) -> tuple[Floats, float]:
        one, other = Estimand.of(row).sides(part.plan)
        treated = treats(one, rows)
        if row.versus:
            return treated - treats(other, rows), threshold
        return treated - (row.measure == "interventions_avoided"), threshold

    return Check(part, row, _z(row, 0), terms)


def _z(row: Row, null: float) -> float:
    """By the limit on the null's side, so that it has every allowance that the interval has."""
    limit = row.lower if row.estimate > null else row.upper
    reach = 0.0 if limit is None else abs(row.estimate - limit)
    return Z * (row.estimate - null) / reach if reach else 0.0


def _z_of_ratio(row: Row) -> float:
    """A log ratio of few events is skewed, so it counts for no more than Poisson's deviance."""
    if not (row.lower and row.estimate):
        none_seen = math.exp(-NO_EVENTS / row.upper) if row.upper and not row.estimate else 0.5
        return NormalDist().inv_cdf(min(max(none_seen, 1e-300), 0.5))
    if row.interval == "poisson":  # whose limits are nearly even in the square root
        roots = replace(row, estimate=row.estimate**0.5, lower=row.lower**0.5)
        return _z(replace(roots, upper=(row.upper or 0) ** 0.5), 1)
    size, reach = math.log(row.estimate), math.log(row.estimate / row.lower)
    deviance = math.sqrt(max(2 * (size - 1 + 1 / row.estimate), 0))
    return Z * min(size, deviance) / reach if reach else 0.0


def _bends(model: str, sample: Sample) -> Statistics:
    risk, outcome = sample.comparable[model], sample.outcome
    shapes = _polynomials(risk, outcome.weight)
    for power in _BENDS:
        error = partial(outcome.mean, shapes[:, power] * (outcome.case - risk))
        yield attempt("calibration_bend", {"bin": power}, error, REAL, outcome.design)


def _polynomials(risk: Floats, weight: Floats) -> Floats:
    """Powers 0 to 3 of the log odds, each freed of the lower ones, so that each tests one fault."""
    information, x = weight * risk * (1 - risk) + 1e-300, finite_logit(risk)
    information /= information.sum()
    x -= information @ x
    x *= 1 / math.sqrt(information @ (x * x) + 1e-300)
    x.clip(-2.5, 2.5, out=x)
    powers = np.ones((max(_BENDS) + 1, x.size))
    for k in range(1, len(powers)):
        np.multiply(powers[k - 1], x, out=powers[k])
    for k, lower in enumerate(powers[:-1]):
        pull = information * lower
        for higher in powers[k + 1 :]:
            higher -= lower * ((pull @ higher) / (pull @ lower or 1))
    return powers.T


def _influence(family: Sequence[Check]) -> Floats:
    """Rows × checks, for an even sample of the cases and another of everyone else."""
    outcomes = [part.sample.outcome for part in dict.fromkeys(c.part for c in family)]
    ever, design = np.any([outcome.case for outcome in outcomes], axis=0), outcomes[0].design
    sides = [np.flatnonzero(side) for side in (ever, ~ever)]
    steps = [side.size // _SAMPLE + 1 for side in sides]
    rows = np.concatenate([side[::step] for side, step in zip(sides, steps, strict=True)])
    stands_for, weight = np.where(ever[rows], *steps), design.weight[rows]

    def of(check: Check) -> Floats:
        outcome, (factor, expected) = check.part.sample.outcome, check.terms(rows)
        values = outcome.known_weight[rows] * factor * (outcome.case[rows] - expected)
        return values - weight * (stands_for @ values) / (stands_for @ weight)

    return (
        np.column_stack(list(map(of, family))) * np.sqrt(stands_for / design.sampled[rows])[:, None]
    )
