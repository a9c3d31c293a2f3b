"""How often the verdict makes a false claim. "Coverage" is here the share of runs without one.

In each scenario the named kinds of claim are false, and as nearly true as they can be.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import expit

import riskwise
from benchmarks.evidence.judging import BINARY, COMPETING, TIMED
from benchmarks.evidence.truth import HORIZON, World

FIVE = (0.1, 0.15, 0.2, 0.3, 0.4)


def made(result, *kinds):
    said = [float(any(claim.claim == kind for claim in result.claims)) for kind in kinds]
    return [(f"false `{kind}`", 0.0, x, x, x) for kind, x in zip(kinds, said, strict=True)]


def noise(n, options, seed, *, models=1, spread=0.6):
    """The overall risk is 20%, where a useless model is exactly as good as either policy."""
    rng = np.random.default_rng(seed)
    people = COMPETING.follow(np.full(n, 0.2), rng)
    risks = {f"m{k}": expit(-1.4 + spread * rng.standard_normal(n)) for k in range(models)}
    result = riskwise.evaluate(people | risks, risk=list(risks), **options)
    return made(result, "useful", *["harmful"] * (options.get("threshold") == 0.2))


def equals(n, options, seed, *, models=5):
    """Each model is calibrated, and knows another of several equally strong markers."""
    rng = np.random.default_rng(seed)
    x, markers = rng.standard_normal(n), rng.standard_normal((models, n))
    people = COMPETING.follow(expit(-1.8 + 0.6 * x + 0.5 * markers.sum(axis=0)), rng)
    nodes, weights = np.polynomial.hermite_e.hermegauss(21)
    unknown = 0.5 * np.sqrt(models - 1) * nodes
    for k, marker in enumerate(markers):
        people[f"m{k}"] = expit((-1.8 + 0.6 * x + 0.5 * marker)[:, None] + unknown) @ weights
        people[f"m{k}"] /= weights.sum()
    result = riskwise.evaluate(people, risk=[f"m{k}" for k in range(models)], **options)
    return made(result, "better", "miscalibrated", "harmful")


def true_model(world, n, options, seed, *, groups=0):
    rng = np.random.default_rng(seed)
    people = world.draw(n, rng) | {"group": rng.integers(groups or 1, size=n)}
    return made(riskwise.evaluate(people, risk="new", **options), "miscalibrated", "harmful")


def twofold(n, seed):
    people = World().draw(n, np.random.default_rng(seed))
    result = riskwise.evaluate(people | {"half": people["new"] / 2}, risk="half", **BINARY)
    return made(result, "calibrated")


def thin(at_risk, seed, n=700):
    """Everyone is censored at an even rate, so that about `at_risk` reach the horizon."""
    rng = np.random.default_rng(seed)
    people = replace(World(), intercept=-0.3).draw(n, rng)
    leaves = rng.random(n) * HORIZON / (1 - at_risk / (n * (1 - people["true"].mean())))
    people["status"] = people["status"] * (people["time"] <= leaves)
    people["time"] = np.minimum(people["time"], leaves)
    result = riskwise.evaluate(people, risk="new", threshold=0.3, **TIMED)
    return made(result, "miscalibrated", "harmful")


SCENARIOS = {
    "noise, no threshold": partial(noise, 800, BINARY),
    "narrow noise, no threshold, censored": partial(noise, 800, TIMED, spread=0.15),
    "five noise models at the overall risk": partial(
        noise, 800, BINARY | {"threshold": 0.2}, models=5
    ),
    "five equal models, five thresholds": partial(equals, 1000, BINARY | {"threshold": FIVE}),
    "two equal models, no threshold, censored": partial(equals, 1000, TIMED, models=2),
    "true model": partial(true_model, World(), 1000, BINARY | {"threshold": FIVE}),
    "true model, 20 events": partial(true_model, World(), 100, BINARY | {"threshold": 0.2}),
    "true model in 4 groups": partial(
        true_model, COMPETING, 1200, TIMED | {"threshold": 0.2, "by": "group"}, groups=4
    ),
    "true model in 30 groups of 5 events": partial(
        true_model, World(), 750, BINARY | {"threshold": 0.2, "by": "factor(group)"}, groups=30
    ),
    "risks half the truth": partial(twofold, 200),
    **{f"thin follow-up, {k} at risk": partial(thin, k) for k in (12, 25, 35, 50)},
}
