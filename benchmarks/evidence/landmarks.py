"""Stacked landmarks, and the AUC to expect from case mix."""

from functools import cache, partial

import numpy as np

import riskwise
from riskwise.rows import find

from .truth import auc

LANDMARKS, HORIZON, VISITS = (0, 1, 2, 3), 3.0, 7
AT = {"id": "id", "entry": "start", "time": "stop", "event": "status", "horizon": HORIZON}
MEASURES = ("observed_risk", "oe_ratio", "auc", "brier", "expected_auc")


def lives(rng, size, drift):
    """A marker that wanders from one yearly visit to the next, and drives a rising hazard.

    Without drift the hazard is exactly proportional at every landmark.
    """
    x = rng.normal(size=(size, 1)) + drift * rng.normal(0.3, 1, (size, VISITS)).cumsum(axis=1)
    waits = rng.exponential(size=x.shape) / (0.05 * np.exp(0.7 * x + 0.15 * np.arange(VISITS)))
    return x, np.where(waits < 1, np.arange(VISITS) + waits, np.inf).min(axis=1)


def risk_of(x):
    return -np.expm1(-0.2 * np.exp(0.6 * x))


def visits(seed, size, drift):
    """The study closes 3 to 7 years after entry, so later landmarks are far more censored."""
    rng = np.random.default_rng(seed)
    x, event = lives(rng, size, drift)
    end = np.minimum(event, rng.uniform(3, VISITS, size))
    person, start = np.nonzero(np.arange(VISITS) < end[:, None])
    stop, x = np.minimum(start + 1, end[person]), x[person, start]
    status = 1 * (stop == event[person])
    return {"id": person, "start": start, "stop": stop, "status": status, "x": x, "p": risk_of(x)}


@cache
def truth(drift):
    """From a million uncensored people, over all landmarks and at the last."""
    x, event = lives(np.random.default_rng(0), 10**6, drift)
    found = {}
    for group, landmarks in ((None, LANDMARKS), ("3", LANDMARKS[-1:])):
        p = np.concatenate([risk_of(x[event > at, at]) for at in landmarks])
        y = np.concatenate([1.0 * (event[event > at] <= at + HORIZON) for at in landmarks])
        values = y.mean(), y.mean() / p.mean(), auc(p, y), np.mean((y - p) ** 2), auc(p, p)
        found |= {(name, group): value for name, value in zip(MEASURES, values, strict=True)}
    return found


def judged(size, seed):
    data = visits(seed, size, 0.4)
    rows = riskwise.evaluate(data, risk="p", landmark=LANDMARKS, measure=MEASURES, **AT).rows
    for (name, group), true in truth(0.4).items():
        model = None if name == "observed_risk" else "p"
        if row := find(rows, name, model=model, horizon=HORIZON, group=group):
            yield f"{name} at {group or 'all'}", true, row.estimate, row.lower, row.upper


def fitted(size, seed):
    data, formula = visits(seed, size, 0), "x + strata(landmark)"
    fit = riskwise.fit(data, model="cox", formula=formula, landmark=LANDMARKS, **AT)
    row = find(fit.rows, "coefficient", term="x")
    yield "coefficient", 0.7, row.estimate, row.lower, row.upper
    people = {"x": [0.0, 1.0], "landmark": [0, 2]}
    rows = riskwise.predict(fit, people, horizon=HORIZON).rows
    for x, at, row in zip(*people.values(), rows, strict=True):
        hazard = 0.05 * np.exp(0.7 * x + 0.15 * np.arange(at, at + HORIZON)).sum()
        yield f"risk at landmark {at}", -np.expm1(-hazard), row.estimate, row.lower, row.upper


@cache
def expected_in_everyone():
    p = risk_of(1.5 * np.random.default_rng(0).normal(size=4 * 10**6) - 1)
    return auc(p, p)


def expected(size, weighted, seed):
    rng = np.random.default_rng(seed)
    p = risk_of(1.5 * rng.normal(size=size) - 1)
    data = {"p": p, "y": 1 * (rng.random(size) < p), "w": rng.uniform(1, 4, size)}
    design = {"weight": "w"} if weighted else {}
    (row,) = riskwise.evaluate(data, risk="p", event="y", measure="expected_auc", **design).rows
    yield "expected_auc", expected_in_everyone(), row.estimate, row.lower, row.upper


SCENARIOS = {
    "judging 500 people": partial(judged, 500),
    "cox, 300 people": partial(fitted, 300),
    "expected AUC, 200 people": partial(expected, 200, False),
    "expected AUC, 1,000 weighted": partial(expected, 1000, True),
}
