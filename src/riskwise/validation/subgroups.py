"""Random-effects pooling across centres, and the names under which groups are compared."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from riskwise.errors import DataError, Undefined
from riskwise.inference.arrays import Bools, Floats
from riskwise.inference.intervals import PROPORTION, Scale
from riskwise.inference.policy import Findings, Omission
from riskwise.inference.random_effects import (
    Pooled,
    PoolingScale,
    heterogeneity,
    random_counts,
    random_effects,
)
from riskwise.measures.catalogue import MEASURES
from riskwise.outcomes.outcome import Censored
from riskwise.rows import Row
from riskwise.validation.centres import Centres, Terms
from riskwise.validation.estimands import Estimand
from riskwise.validation.performance import SMALL_CENTRE, Performance
from riskwise.validation.plan import Plan

# Those that a report shows of groups. The rows hold every measure.
COMPARED = (
    *("observed_risk", "oe_ratio", "calibration_slope", "auc", "scaled_brier"),
    *("sensitivity", "false_positive_rate", "net_benefit"),
)
BETWEEN_GROUPS, POOLED, NEW_CENTRE = "between-groups", "pooled", "new-centre"
BETWEEN_CENTRES, TREND = "between-centres", "trend"
FEWEST_CENTRES = 3

BIASED = "chance alone raises it, and the more so in a smaller group"
_EVENTS_FOR_OWN_VARIANCE = 500  # at which a centre's own variance counts for half


def check_centres(plan: Plan, centres: int) -> None:
    if plan.centre and centres < FEWEST_CENTRES:
        raise DataError(
            f"--centre {plan.centre!r} has {centres} centres, and pooling needs at least "
            f"{FEWEST_CENTRES}. Use --by."
        )


def pooled_over_centres(whole: Performance) -> Findings:
    """Of each measure: the typical centre, and the range for a new centre's true figure."""
    parts = whole.groups
    followed = [part for part in parts if _reaches_horizon(part)]
    centres, answer = Centres(whole, followed), Findings([], [])
    if lost := len(parts) - len(followed):
        reason = "nobody there was followed to the horizon"
        answer.omissions.append(Omission(f"{lost} of the {len(parts)} centres", {}, reason))
    for row in whole.rows:
        of_a_model = row.measure in MEASURES and row.model in whole.models
        if of_a_model or row.measure == "observed_risk":
            estimand = Estimand.of(row)
            try:
                for found in _pooled(row, centres):
                    if isinstance(found, Row):
                        answer.rows.append(found)
                    else:
                        answer.omissions.append(found)
            except Undefined as why:
                answer.omissions.append(Omission(row.measure, estimand.keys, str(why)))
    return answer


def _reaches_horizon(part: Performance) -> bool:
    outcome = part.sample.outcome
    return not isinstance(outcome, Censored) or outcome.reaches_horizon


def _pooled(whole: Row, centres: Centres) -> Iterator[Row | Omission]:
    """From the whole cohort's row, and with its keys."""
    estimand, entry = Estimand.of(whole), MEASURES.get(whole.measure)
    if entry and entry.lower_limit:
        raise Undefined(BIASED)
    terms = centres.terms(estimand)
    used = np.isfinite(terms.value) & (terms.size > 0)
    if entry and not entry.suits_small_centres:
        sound = _sound(whole, terms, used, centres.expected_events)
        not_given = entry.needs_many_events & (centres.expected_events < SMALL_CENTRE)
        if left := ((used | not_given) & ~sound).sum():
            name = f"{entry.name} in {left} of the {used.size} centres"
            yield Omission(name, {}, "it is biased in centres with few events")
        used = sound
    if used.sum() < FEWEST_CENTRES:
        raise Undefined(f"fewer than {FEWEST_CENTRES} centres define it")
    limits, scale = _scales(estimand)
    values = terms.value[used]
    row = replace(
        whole, p=None, df=int(used.sum()) - 1, interval="random-effects", interval_df=None
    )
    if np.ptp(values) < 1e-12:
        # Nothing varies, as when every case is treated. The totals say how sure that is.
        assert whole.lower is not None and whole.upper is not None  # noqa: PT018
        value = limits.clip(values[0])
        lower, upper = (limits.clip(e + value - whole.estimate) for e in (whole.lower, whole.upper))
        row = replace(row, estimate=value, lower=lower, upper=upper)
        yield replace(row, variant=POOLED)
        yield replace(row, variant=NEW_CENTRE, se=None, df=None)
        return

    sizes = 1 / _dispersions(whole, centres, terms, used, scale)
    found = _fitted(values, sizes, terms.curvature[used], scale)
    mean = float(scale.back(found.mean))
    lean = _lean(found, centres, estimand, terms, used) / (scale.slope(mean) or 1)
    found = found.with_doubt()
    found = found._replace(se=math.hypot(found.se, lean))
    # Shared fits, imputations and clusters move all centres together, which only the whole shows.
    if slope := float(scale.slope(whole.estimate)):
        found = found._replace(se=max(found.se, (whole.se or 0) / slope))
    row = replace(row, estimate=limits.clip(mean), se=float(found.se * scale.slope(mean)))
    lower, upper = map(limits.clip, scale.back(found.confidence))
    yield replace(row, variant=POOLED, lower=lower, upper=upper)
    lower, upper = map(limits.clip, scale.back(found.prediction))
    yield replace(row, variant=NEW_CENTRE, se=None, df=None, lower=lower, upper=upper)
    if entry and isinstance(entry.best, int | float) and not whole.versus:
        statistic, df, p = heterogeneity(values, sizes, scale)
        test = Row(measure="heterogeneity", estimate=statistic, df=df, p=p, **estimand.keys)
        yield replace(test, term=entry.name, variant=BETWEEN_CENTRES)


def _scales(estimand: Estimand) -> tuple[Scale, PoolingScale]:
    entry, level = MEASURES.get(estimand.measure), next(iter(estimand.levels), math.nan)
    if entry is None:
        return PROPORTION, PoolingScale("logit")
    if estimand.versus:
        return entry.scale_at(level).of_difference, PoolingScale()
    return entry.scale_at(level), entry.pooling_scale(level)


def _sound(whole: Row, terms: Terms, defined: Bools, events: Floats) -> Bools:
    """The centres to pool, for a measure that may be biased by one over the number of events.

    That bias does not shrink as centres are added, so it must be small beside the pool's error.
    The smallest centres are left out to make it so, if they hold under a fifth of the events.
    """
    if defined.all():
        mean = terms.size @ terms.value / terms.size.sum()
        if math.isclose(mean, whole.estimate, rel_tol=1e-9, abs_tol=1e-12):
            return defined  # it is a plain average over people
    for fewest in np.unique(events[defined & (events >= SMALL_CENTRE)]):
        sound = defined & (events >= fewest)
        total = events[sound].sum()
        if total < 0.8 * events.sum():
            break
        if np.mean(1 / events[sound]) < 0.7 / math.sqrt(total):
            return sound
    raise Undefined("it is biased in centres with so few events each")


def _dispersions(
    whole: Row, centres: Centres, terms: Terms, used: Bools, scale: PoolingScale
) -> Floats:
    """Each centre's variance over `scale.slope`: one constant over its size, unless it is huge.

    The constant comes from the large centres, and from the whole cohort for the share of the rest.
    """
    estimate, se = centres.own(Estimand.of(whole))[:, used]
    size, events, unit = terms.size[used], centres.expected_events[used], scale.slope(estimate)
    known = np.isfinite(se) & (unit > 0)

    def within(among: Bools) -> float:
        return (size * se)[among] @ (size * se)[among] / (size[among] @ unit[among] or 1)

    large = known & centres.large[used]
    share = size[large].sum() / size.sum()
    of_whole = (whole.se or 0) ** 2 * terms.size_of_whole / (scale.slope(whole.estimate) or 1)
    if of_whole < 1e-6 * within(large if share else known):  # as where a prevalence was given
        of_whole = within(large if share else known)
    dispersion = (share * within(large) + (1 - share) * of_whole) / size
    trust = events[large] / (events[large] + _EVENTS_FOR_OWN_VARIANCE)
    dispersion[large] += trust * (se[large] ** 2 / unit[large] - dispersion[large])
    values = terms.value[used]
    return np.maximum(dispersion, 1e-8 * values.var() / scale.slope(values.mean()))


def _lean(found: Pooled, centres: Centres, estimand: Estimand, terms: Terms, used: Bools) -> float:
    """How far the pool may lean to centres at higher risk, whose extra cases give them weight.

    It is the figure's slope on the centres' mean risk, times the gap between that risk under
    these weights and under those of centres as large, but alike in cases per person.
    """
    if estimand.model is None:
        return 0.0
    risk, people = centres.mean_risks[estimand.model], centres.people[1:]
    order = np.argsort(terms.size[used])
    sizes, shares = (np.append(0, of[order]) for of in (terms.size[used], found.shares))
    even = np.interp(people * terms.size.sum() / people.sum(), sizes, shares)
    risk = risk - found.shares @ risk[used]
    spread = found.shares @ risk[used] ** 2
    if spread < 1e-20:
        return 0.0
    return float(found.shares @ (risk * terms.value)[used] / spread * (even @ risk) / even.sum())


def _fitted(values: Floats, sizes: Floats, curvature: Floats, scale: PoolingScale) -> Pooled:
    if scale.name != "identity":
        return random_counts(values, sizes, scale)
    found = random_effects(values, sizes**-0.5)
    if curvature.any():
        return random_effects(values - np.clip(curvature * found.between, -1, 1), sizes**-0.5)
    return found
