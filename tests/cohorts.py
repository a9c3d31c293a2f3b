"""Made-up cohorts, and the reference data, for tests of judging risks."""

from pathlib import Path

import numpy as np

from riskwise.inference.design import Design
from riskwise.outcomes.events import Events
from riskwise.outcomes.outcome import censored_by, outcome_at
from riskwise.rows import find

DATA = Path(__file__).parent / "reference" / "data"
HORIZON = 5.0
KINDS = ("binary", "censored", "competing", "cox-censored")


def cohort(n, seed=0, *, competing=0.05, dropout=0.07, dependence=0.0, step=None):
    """Exponential hazards, so that `new` is each person's true 5-year risk."""
    rng = np.random.default_rng(seed)
    x, marker = rng.standard_normal((2, n))
    hazard = 0.06 * np.exp(0.7 * x + 0.6 * marker)
    leaving = dropout * np.exp(dependence * (0.7 * x + 0.6 * marker))
    times = rng.exponential(size=(3, n)) / np.maximum(
        [leaving, hazard, np.full(n, competing)], 1e-9
    )
    time = times.min(axis=0)

    def risk(rate):
        return rate / (rate + competing) * -np.expm1(-HORIZON * (rate + competing))

    return {
        "time": np.ceil(time / step) * step if step else time,
        "status": times.argmin(axis=0),
        "case": (times[1] <= np.minimum(times[2], HORIZON)).astype(int),
        "x": x,
        "marker": marker,
        "old": risk(0.068 * np.exp(0.63 * x)),
        "new": risk(hazard),
    }


def outcome_of(kind, data, weight):
    design = Design(weight=weight, weighted=True)
    if kind == "binary":
        return outcome_at(None, Events(status=data["case"]), design)
    status = data["status"] * (data["status"] == 1) if kind == "censored" else data["status"]
    events = Events(status=status, time=data["time"])
    outcome = outcome_at(HORIZON, events, design)
    if kind == "cox-censored":
        return censored_by(outcome, np.column_stack([data["x"], data["marker"]]))
    return outcome


def row(result, measure, **keys):
    found = find(result.rows, measure, **keys)
    assert found is not None, (measure, keys)
    return found
