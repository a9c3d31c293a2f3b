"""`evaluate` and `enrich`, across outcomes, hard settings and sampling designs."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy.special import logit

import riskwise
from benchmarks.evidence import samples, truth
from benchmarks.evidence.truth import HORIZON, World
from riskwise.rows import select

BINARY = {"event": "case"}
TIMED = {"event": "status", "time": "time", "horizon": HORIZON}
CENSORED = World(dropout=0.08)
COMPETING = World(competing=0.2, dropout=0.09)
DEPENDENT = World(competing=0.2, dropout=0.08, dependence=0.7)


def true_value(world, row, threshold):
    """None for a count, a test, or a group that the sample itself defines."""
    if row.measure == "observed_risk":
        return truth.everyone(world)["true"].mean()
    if row.measure == "cell_observed_risk" and row.from_ and row.to:
        return truth.of_cell(world, threshold, row.from_, row.to)
    if row.measure in truth.of_pair(world, threshold):
        return truth.of_pair(world, threshold)[row.measure]

    def of(model):
        found = (
            truth.at_threshold(world, model, row.threshold)
            if row.threshold
            else truth.of_model(world, model)
        )
        return found.get(row.measure)

    value = of(row.model) if row.model else None
    return value - of(row.versus) if value is not None and row.versus else value


def checked(world, rows, threshold):
    for row in rows:
        is_known = (row.se or 0) < 1e-12  # as a given prevalence is
        if not is_known and (true := true_value(world, row, threshold)) is not None:
            who = (
                f"{row.from_} to {row.to}" if row.to else "difference" if row.versus else row.model
            )
            yield f"{row.measure} {who or ''}".strip(), true, row.estimate, row.lower, row.upper


def measures(world, n, options, seed, *, threshold=0.2, sample=samples.whole):
    rng = np.random.default_rng(seed)
    people, design = sample(world, n, rng)
    result = riskwise.evaluate(
        people, risk=["old", "new"], threshold=threshold, nri=True, **options | design
    )
    horizon = options.get("horizon")
    part = result.study.at(horizon)
    return list(checked(world, part.rows, threshold))


def bands(world, n, options, seed):
    """Pointwise, at a few places along each curve."""
    people = world.draw(n, np.random.default_rng(seed))
    result = riskwise.evaluate(people, risk="new", measure="n", **options)
    part, found = result.study.at(options.get("horizon")), []

    def add(label, true, row):
        found.append((label, true, row.estimate, row.lower, row.upper))

    for place in (3, 10, 25, 45):
        row = part.calibration_curve[place]
        add(f"calibration point {place}", logit(truth.calibrated(world, "new", row.at)), row)
    for row in part.roc_curve:
        if row.at in (0.05, 0.1, 0.5, 0.75):
            add(f"ROC at {row.at}", truth.of_roc(world, "new", row.at), row)
    for row in select(part.net_benefit_curve, measure="net_benefit", model="new"):
        if row.threshold in (0.06, 0.1, 0.3, 0.6):
            add(
                f"decision at {row.threshold}",
                truth.at_threshold(world, "new", row.threshold)["net_benefit"],
                row,
            )
    return found


@cache
def true_trial(world, model, level):
    p, r = truth.everyone(world)["true"], truth.everyone(world)[model]
    rate = p[r > np.quantile(r, level)].mean()
    treated, pooled = 0.7 * rate, 0.85 * rate
    spread = 1.959964 * np.sqrt(2 * pooled * (1 - pooled))
    spread += 1.281552 * np.sqrt(rate * (1 - rate) + treated * (1 - treated))
    size = 2 * (spread / (rate - treated)) ** 2
    screened = size / (1 - level)
    return {
        "event_rate": rate,
        "trial_size": size,
        "screened": screened,
        "total_cost": screened + 10 * size,
    }


def enrichment(world, n, options, seed):
    people = world.draw(n, np.random.default_rng(seed))
    trial = {"reduction": 0.3, "screen_out": [0.4, 0.8], "screening_cost": 1, "patient_cost": 10}
    found = []
    for row in select(
        riskwise.enrich(people, risk=["old", "new"], **trial, **options).rows, variant=None
    ):
        true = true_trial(world, row.model, row.screen_out)[row.measure]
        true -= true_trial(world, row.versus, row.screen_out)[row.measure] if row.versus else 0
        label = f"{row.measure} {'difference' if row.versus else row.model} at {row.screen_out}"
        found.append((label, true, row.estimate, row.lower, row.upper))
    return found


def sampled(world, n, options, sample):
    return partial(
        measures, world, n, options, sample=sample, threshold=0.2 if world.intercept > -2 else 0.08
    )


RARE, RARE_TIMED = World(intercept=-3.2), World(intercept=-3.2, competing=0.1, dropout=0.05)
SCENARIOS = {
    "binary": partial(measures, World(), 1000, BINARY),
    "censored": partial(measures, CENSORED, 1500, TIMED),
    "competing risks": partial(measures, COMPETING, 1500, TIMED),
    "50 events": partial(measures, COMPETING, 310, TIMED),
    "60% censored": partial(measures, World(competing=0.2, dropout=0.25), 1500, TIMED),
    "heavy ties": partial(
        measures, World(competing=0.2, dropout=0.1, whole_years=True), 1500, TIMED
    ),
    "threshold in the tail": partial(measures, COMPETING, 1500, TIMED, threshold=0.5),
    "miscalibrated model": partial(
        measures, World(competing=0.2, dropout=0.09, miscalibrated=True), 1500, TIMED
    ),
    "dependent censoring, default": partial(measures, DEPENDENT, 1500, TIMED),
    "weakly dependent censoring, default": partial(
        measures, replace(DEPENDENT, dependence=0.2), 1500, TIMED
    ),
    "dependent censoring, --censoring": partial(
        measures, DEPENDENT, 1500, TIMED | {"censoring": "x + marker"}
    ),
    "dependent censoring, Kaplan-Meier rows": partial(
        measures, DEPENDENT, 1500, TIMED | {"censoring": "1"}
    ),
    "late entry": sampled(COMPETING, 1500, TIMED, samples.late_entry),
    "bands, binary": partial(bands, World(miscalibrated=True), 1000, BINARY),
    "bands, competing risks": partial(bands, COMPETING, 1500, TIMED),
    "enrich": partial(enrichment, COMPETING, 1500, TIMED),
    "sampling weights": sampled(World(), 4000, BINARY, samples.weighted),
    "survey": sampled(CENSORED, 2400, TIMED, samples.survey),
    "case-control": sampled(RARE, 700, BINARY, samples.case_control),
    "case-cohort": sampled(RARE_TIMED, 5000, TIMED, samples.case_cohort),
    "nested case-control": sampled(RARE_TIMED, 5000, TIMED, samples.nested),
}
