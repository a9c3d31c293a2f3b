"""Contrasts along a spline, and tests of whole terms. A true null is "covered" if it is kept."""

from functools import partial

import numpy as np

import riskwise
from riskwise.inference.splines import spline_basis

KNOTS, PLACES = [-1.5, -0.4, 0.4, 1.5], (-1.9, -0.7, 0.7, 1.9)
FORMULA = f"rcs(x, {KNOTS}) + rcs(u, 4) * z + site"
ASKED = [f"x = 0 to {place}" for place in PLACES]


def curve(x):
    return spline_basis(np.array(x, float), np.array(KNOTS)) @ [0.1, 0.9, -2.0]


def effects(seed, model, size, design=None):
    """The effect of u is straight, and the same for each z. The site has none."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=size), rng.integers(0, 2, size)
    u = 0.4 * x + rng.normal(size=size)
    eta = curve(x) + 0.4 * u + 0.3 * z
    data = {"x": x, "u": u, "z": z, "site": rng.choice(["a", "b", "c"], size)}
    options = {"model": model, "event": "y", "formula": FORMULA, "contrast": ASKED}
    if model == "logistic":
        data["y"] = rng.logistic(size=size) < eta - 1.3
    else:
        event, end = rng.exponential(np.exp(-eta)), rng.uniform(0, 1, size)
        data |= {"t": np.minimum(event, end), "y": event < end}
        options["time"] = "t"
    if design == "gaps":
        data["x"] = np.where(rng.logistic(size=size) < u - 1.3, np.nan, x)
        options |= {"missing": "impute", "imputations": 10}
    elif design:
        data[design] = rng.uniform(1, 4, size) if design == "weight" else np.arange(size) % 40
        options[design] = design
    fit = riskwise.fit(data, **options)
    for place, truth in zip(PLACES, curve(PLACES) - curve([0]), strict=True):
        row = fit.get("contrast", term="x", at=place)
        yield f"band at {place}", truth, row.estimate, row.lower, row.upper
    nulls = {"term_test": "site", "nonlinearity_test": "u", "interaction_test": "rcs(u):z"}
    for measure, term in nulls.items():
        p = fit.get(measure, term=term).p
        yield measure, 0.5, p, float(p < 0.05), 1.0


SCENARIOS = {
    "logistic, 500 people": partial(effects, model="logistic", size=500),
    "cox, 400 people": partial(effects, model="cox", size=400),
    "cox, weights": partial(effects, model="cox", size=600, design="weight"),
    "logistic, 40 clusters": partial(effects, model="logistic", size=800, design="cluster"),
    "logistic, imputed": partial(effects, model="logistic", size=500, design="gaps"),
}
