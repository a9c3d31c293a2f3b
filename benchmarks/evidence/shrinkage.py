"""Calibration in new people under each `--penalty`, and the coverage of Firth's limits.

    python -m benchmarks.evidence.shrinkage [--runs 200] [WORLD ...]

Each study has 16 correlated predictors, and by default 350 people with about 60 events. The slope
is that of the model's own likelihood, in 20,000 new people.
"""

import argparse
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

import riskwise
from riskwise.rows import select
from riskwise.solvers.cox import fit_cox
from riskwise.solvers.logistic import fit_logistic

COLUMNS = 16
NAMES = [f"x{place}" for place in range(COLUMNS)]
MIXED = np.array([1, -0.8, 0.7, 0.5, -0.4, 0.3, 0.3, -0.2, *[0] * 8])


class World(NamedTuple):
    effects: np.ndarray
    sd: float  # of the true linear predictor
    model: str = "logistic"
    people: int = 350
    correlation: float = 0.5  # of neighbouring columns


WORLDS = {
    "half the predictors matter": World(MIXED, 1.2),
    "all matter alike": World(np.ones(COLUMNS), 1.2),
    "two matter": World(np.eye(COLUMNS)[[2, 9]].sum(axis=0), 1.2),
    "weak signal": World(MIXED, 0.7),
    "strong signal": World(MIXED, 2.0),
    "highly correlated": World(MIXED, 1.2, correlation=0.85),
    "Cox": World(MIXED, 1.0, "cox"),
    "2,000 people": World(MIXED, 1.2, people=2000),
}


def draw(world, people, rng):
    apart = np.abs(np.subtract.outer(*[np.arange(COLUMNS)] * 2))
    root = np.linalg.cholesky(world.correlation**apart)
    x = rng.normal(size=(people, COLUMNS)) @ root.T
    eta = x @ world.effects * world.sd / np.linalg.norm(world.effects @ root)
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    risk = expit if world.model == "logistic" else lambda eta: -np.expm1(-np.exp(eta))
    level = brentq(lambda a: risk(a + world.sd * nodes) @ weights / weights.sum() - 60 / 350, -9, 0)
    if world.model == "logistic":
        return x, {"event": 1 * (rng.random(people) < expit(level + eta))}
    time = rng.exponential(np.exp(-level - eta))
    return x, {"event": 1 * (time < 1), "time": np.minimum(time, 1)}


def slope(eta, outcome):
    """Infinite for a model that gives everyone the same risk."""
    if not (spread := eta.std()) > 0:
        return np.inf
    x, ones = (eta - eta.mean())[:, None] / spread, np.ones(eta.size)
    if "time" in outcome:
        return fit_cox(x, outcome["time"], outcome["event"] == 1, ones).coefficients[0] / spread
    return fit_logistic(np.c_[ones, x], outcome["event"], ones).coefficients[1] / spread


def slopes(world, penalty, runs):
    new, outcome = draw(world, 20_000, np.random.default_rng(0))
    for seed in range(1, runs + 1):
        x, seen = draw(world, world.people, np.random.default_rng(seed))
        fitted = riskwise.fit(
            dict(zip(NAMES, x.T, strict=True)) | seen,
            model=world.model,
            formula=" + ".join(NAMES),
            penalty=penalty,
            **{name: name for name in seen},
        )
        found = {row.term: row.estimate for row in select(fitted.rows, measure="coefficient")}
        yield slope(new @ [found[name] for name in NAMES], outcome)


def firth(model, seed):
    """80 people, with a rare and strong factor that often separates them."""
    rng = np.random.default_rng(seed)
    x, rare = rng.normal(size=80), np.arange(80) < 8
    eta, truth = 0.7 * x + 2.0 * rare, {"x": 0.7, "rare": 2.0}
    time = rng.exponential(np.exp(-eta))
    seen = {"event": 1 * (time < 0.4), "time": np.minimum(time, 0.4)}
    if model == "logistic":
        seen = {"event": 1 * (rng.random(80) < expit(eta - 0.5))}
    options = {"formula": "x + rare", "penalty": "firth", **{name: name for name in seen}}
    rows = riskwise.fit({"x": x, "rare": 1 * rare, **seen}, model=model, **options).rows
    return [
        (name, true, row.estimate, row.lower, row.upper)
        for name, true in truth.items()
        for row in select(rows, measure="coefficient", term=name)
    ]


SCENARIOS = {f"Firth, {model}": partial(firth, model) for model in ("logistic", "cox")}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worlds", nargs="*", default=list(WORLDS))
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--penalties", nargs="+", default=["none", "auto", "ridge", "uniform"])
    asked = parser.parse_args()
    print("| median slope (5th to 95th centile) |", " | ".join(asked.penalties), "|")
    for name in asked.worlds:
        found = (list(slopes(WORLDS[name], penalty, asked.runs)) for penalty in asked.penalties)
        centiles = (np.quantile(each, [0.5, 0.05, 0.95], method="nearest") for each in found)
        cells = ("{:.2f} ({:.2f} to {:.2f})".format(*each) for each in centiles)
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
