"""Scores at their cuts, trends over bands, small counts, and centres that differ.

A trend's true slope is 0 here, so 100 less its coverage is the test's size. So it is for a claim.
"""

from functools import cache, partial

import numpy as np
from scipy.special import logit

import riskwise
from benchmarks.evidence import truth
from benchmarks.evidence.claims import made
from benchmarks.evidence.judging import BINARY, COMPETING, DEPENDENT, TIMED
from benchmarks.evidence.truth import World

CUT, THRESHOLD = 3, 0.2


def points(people):
    return np.round(2.5 + 1.5 * (logit(people["true"]) + 1.65)).clip(0, 6)


def at_cut(treated, p):
    return {
        "sensitivity": p[treated].sum() / p.sum(),
        "specificity": (1 - p)[~treated].sum() / (1 - p).sum(),
        "ppv": p[treated].mean(),
        "npv": 1 - p[~treated].mean(),
        "net_benefit": np.mean(treated * (p - THRESHOLD)) / (1 - THRESHOLD),
    }


@cache
def true_figures(world):
    """By model and measure, or by level of the score."""
    people = truth.everyone(world)
    p, score = people["true"], points(people)
    fpr, tpr = (
        np.r_[0, np.cumsum(np.bincount(score.astype(int), w)[::-1]) / w.sum()] for w in (1 - p, p)
    )
    below = np.r_[fpr[fpr < 0.2], 0.2]
    of_score = {
        "auc": np.trapezoid(tpr, fpr),
        "partial_auc": np.trapezoid(np.interp(below, fpr, tpr), below),
        "sensitivity_at_fpr": np.interp(0.2, fpr, tpr),
        "fpr_at_sensitivity": np.interp(0.9, tpr, fpr),
        **{level: p[score == level].mean() for level in range(7)},
    }
    return {
        "points": of_score | at_cut(score >= CUT, p),
        "old": {"auc": truth.auc(people["old"], p)} | at_cut(people["old"] >= THRESHOLD, p),
        "new": at_cut(people["new"] >= THRESHOLD, p),
    }


def figure(label, true, row):
    return label, true, row.estimate, row.lower, row.upper


def scored(world, n, options, seed):
    people, true = world.draw(n, np.random.default_rng(seed)), true_figures(world)
    names = [name for name in true["points"] if isinstance(name, str)]
    result = riskwise.evaluate(
        people | {"points": points(people)},
        risk="old",
        score="points",
        cut=CUT,
        threshold=THRESHOLD,
        measure=[*names, "bin_observed_risk"],
        **options,
    )
    found = []
    for row in (row for row in result.rows if row.variant is None and row.model in true):
        key = row.at if row.measure == "bin_observed_risk" else row.measure
        if all(key in true[model] for model in (row.model, row.versus) if model):
            value = true[row.model][key] - (true[row.versus][key] if row.versus else 0)
            found.append(figure(f"{key} {'difference' if row.versus else row.model}", value, row))
    return found


def trend(world, n, options, seed):
    """Nothing changes with the year. With x, which raises risk, calibration does not."""
    rng = np.random.default_rng(seed)
    people = world.draw(n, rng) | {"year": 2015 + rng.integers(5, size=n)}
    always = ["oe_ratio", "calibration_slope"]
    names = [*always, "observed_risk", "auc", "scaled_brier", "sensitivity", "net_benefit"]
    result = riskwise.evaluate(
        people, risk="new", threshold=THRESHOLD, by=["year", "x"], measure=names, **options
    )
    rows = (r for r in result.rows if r.variant == "trend")
    return [
        figure(f"{r.measure} by {r.term}", 0, r)
        for r in rows
        if r.term == "year" or r.measure in always
    ]


def small_groups(world, options, seed):
    """Groups in which 1, 3 and 8 cases are expected."""
    sizes = {"1": 20, "3": 60, "8": 160}
    people = world.draw(240, np.random.default_rng(seed))
    people["group"] = np.repeat(list(sizes), list(sizes.values()))
    result = riskwise.evaluate(people, risk="new", by="group", measure="oe_ratio", **options)
    rows = (r for r in result.rows if r.group and r.variant is None)
    return [figure(f"O/E with {row.group} expected", 1, row) for row in rows]


def noise(options, seed, n=800):
    """Two useless scores, at an overall risk of 20%, where each ties with both simple policies."""
    rng = np.random.default_rng(seed)
    people = World().follow(np.full(n, 0.2), rng)
    scores = {name: rng.binomial(6, 0.5, n) for name in "ab"}
    result = riskwise.evaluate(people | scores, score=["a", "b"], cut=[3, 4, 5], **options)
    return made(result, "useful", "better", *["harmful"] * ("threshold" in options))


def alike_centres(centres, size, seed):
    """The model is right in all of them."""
    people = World().draw(centres * size, np.random.default_rng(seed))
    people["centre"] = np.arange(centres * size) % centres
    result = riskwise.evaluate(people, risk="new", centre="centre", threshold=THRESHOLD, **BINARY)
    uneven = float(any(claim.reason == "it differs between centres" for claim in result.claims))
    pooled = (
        r for r in result.rows if r.variant == "pooled" and r.measure in ("npv", "specificity")
    )
    return [
        ("false `it differs between centres`", 0.0, uneven, uneven, uneven),
        *made(result, "miscalibrated"),
        *(
            figure(f"pooled {r.measure}", true_figures(World())["new"][r.measure], r)
            for r in pooled
        ),
    ]


SCENARIOS = {
    "points, binary": partial(scored, World(), 500, BINARY),
    "points, competing": partial(scored, COMPETING, 1000, TIMED),
    "points, dependent censoring": partial(scored, DEPENDENT, 1500, TIMED),
    "trend, binary": partial(trend, World(), 500, BINARY),
    "trend, competing": partial(trend, COMPETING, 1500, TIMED),
    "small groups, binary": partial(small_groups, World(intercept=-3.4), BINARY),
    "small groups, censored": partial(small_groups, World(intercept=-3.4, dropout=0.08), TIMED),
    "noise at three cuts": partial(noise, BINARY | {"threshold": THRESHOLD}),
    "noise at three cuts, no threshold": partial(noise, BINARY),
    "20 alike centres of 10 events": partial(alike_centres, 20, 50),
}
